// The chores of a sample program that is one of several ranks: its options and its communicator.
#pragma once

#include "../sample.h"
#include "api.h"

namespace bcast {

class Rank {
public:
    // As Sample::Main, as one process for each card. The CPU build runs all ranks in this process.
    static int Main(int argc, char** argv, void (*run)(Sample&, Rank&));

    // Creates the communicator, which is null for one rank. Allocate first: the memory that is
    // registered with it must be freed after it.
    void* Join(Sample& sample, aclrtStream stream);

    // Waits for all ranks. From here on, any exit waits for them again, and then closes the ring.
    void Meet(Sample& sample, bcast_ring* ring);

    // That second wait, which also synchronises the stream.
    void Part();

    int32_t device = -1;
    int32_t launches = 1;

private:
    bool Parse(int& argc, char** argv);
    int Run(int argc, char** argv, void (*run)(Sample&, Rank&));
    void Barrier() const;

    int32_t number_ = -1;
    int32_t worldSize_ = 1;
    const char* rootInfoFile_ = nullptr;
    void* comm_ = nullptr;
    aclrtStream stream_ = nullptr;
    bool hasParted_ = false;
};

}  // namespace bcast
