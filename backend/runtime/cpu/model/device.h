// Each rank's device, as the calls of ACL and HCCL see it.
//
// BCAST_CPU_CORES is the number of vector cores that a device reports.
// BCAST_CPU_FAIL_CALL=N makes the Nth such call of rank BCAST_CPU_FAIL_RANK fail, counting from 1.
#pragma once

#include <functional>
#include <list>
#include <set>
#include <vector>

#include "launch.h"

namespace bcast_cpu {

// From the environment.
long long Setting(const char* name, long long otherwise);

// The setting of that name, for the running rank. Only one rank is made to fail.
long long FailureSetting(const char* name);

// Each piece of work says whether it succeeded.
using Stream = std::vector<std::function<bool()>>;

enum class Stage { kFresh, kInitialised, kDeviceSet, kFinalised };

struct Device {
    // The running rank's.
    static Device& Own();

    ~Device();

    // A null handle is the default stream.
    Stream* Find(void* handle);

    bool IsBusy() const;

    // An AI core has one Cube core and two vector cores.
    long long CoresFor(KernelKind kind) const { return kind == kVectorKernel || vectorCores == 1 ? vectorCores : vectorCores / 2; }

    const int rank = runningRank;
    const long long vectorCores = Setting("BCAST_CPU_CORES", kVectorCores);
    const long long failingCall = FailureSetting("BCAST_CPU_FAIL_CALL");
    long long calls = 0;
    Stage stage = Stage::kFresh;
    bool wasAskedFor[kKernelKinds] = {};
    bool hasFaulted = false;  // in a way that the next synchronisation reports
    Stream defaultStream;
    std::list<Stream> streams;
    int communicators = 0;
    std::multiset<int> registered;  // allocations, once for each registration with a communicator
};

// A library of calls, with its results for one that is refused and for one that is made to fail.
struct Library {
    const char* record;
    const char* misuse;
    int refused;
    int injected;
};

// One call to a library. The first of its requirements that is not met refuses it.
class HostCall {
public:
    HostCall(const Library& library, const char* name, Stage needed);

    HostCall& Require(bool condition, const char* problem);
    HostCall& RequireIdle() { return Require(!Device::Own().IsBusy(), "comes before aclrtSynchronizeStream"); }

    // For a call that has no effect when it fails.
    template <typename Effect>
    int Do(Effect effect)
    {
        return isInjected_ ? library_.injected : Release(effect);
    }

    // An injected failure still releases, so whatever leaks afterwards is the caller's doing.
    template <typename Effect>
    int Release(Effect effect)
    {
        if (!isRefused_) {
            effect();
        }
        return isRefused_ ? library_.refused : isInjected_ ? library_.injected : 0;
    }

private:
    const Library& library_;
    const char* name_;
    bool isInjected_;
    bool isRefused_ = false;
};

inline constexpr const char* kNullPointer = "is given a null pointer";
inline constexpr const char* kUnknownStream = "is given a stream that does not exist";

}  // namespace bcast_cpu
