// The chores of a sample program: its data, its checks, and undoing its steps on every exit.
#pragma once

#include "abi.h"
#include "acl/acl.h"

// Each ends the sample if the call fails, and names it.
#define CHECK_ACL(function, ...) bcast::Sample::CheckAcl(#function, function(__VA_ARGS__))
#define CHECK_OP(function, ...) bcast::Sample::CheckOp(#function, function(__VA_ARGS__))

namespace bcast {

class Sample {
public:
    // Calls `run`, undoes its steps in reverse, and returns the exit status.
    // With no arguments the data is made up. `bcast run` passes two files, to read and to write.
    static int Main(int argc, char** argv, void (*run)(Sample&));

    static void CheckAcl(const char* call, aclError code);
    static void CheckOp(const char* call, bcast_status status);

    // Registers the call that undoes the step that has just succeeded.
    void OnExit(const char* call, aclError (*undo)(void*), void* handle = nullptr);

    bcast_tensor Allocate(bcast_dtype dtype, const bcast_shape& shape);

    // The next input, on the device. Made-up values lie between `low` and `high`.
    bcast_tensor Upload(bcast_dtype dtype, const bcast_shape& shape, double low, double high);

    // The next attribute.
    template <typename T>
    T Attribute(T madeUp)
    {
        Read(&madeUp, sizeof madeUp);
        return madeUp;
    }

    // Copies an output back, and saves it or shows how it starts.
    void Download(const char* name, const bcast_tensor& tensor);

private:
    struct State;
    explicit Sample(State& state) : state_(state) {}

    // False, with `data` left as it is, if there is no file to read.
    bool Read(void* data, size_t bytes);

    State& state_;
};

}  // namespace bcast
