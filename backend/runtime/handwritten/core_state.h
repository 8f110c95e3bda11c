// The registers and library variables of a core that only hand-written kernels use.
#pragma once

#include "model/sync.h"

namespace AscendC {

class TPipe;

}  // namespace AscendC

namespace bcast_cpu {

inline constexpr int kMutexes = 32;

// What the chip does with a buffer for which no mutex is left is unknown. It gets one of these, which it shares with
// no other buffer, so that the fewest orders are assumed.
inline constexpr int kSpareMutexes = 64;

struct MutexState {
    bool isAllocated = false;
    bool isLocked = false;
    pipe_t lastHolder = PIPE_ALL;
};

struct CoreState {
    AscendC::TPipe* pipe = nullptr;
    uint64_t takenEventIds[PIPE_ALL][PIPE_ALL] = {};  // This has a bit for each id, by source and destination.
    MutexState mutexes[kMutexes + kSpareMutexes];
    int spareMutexesTaken = 0;
    uint8_t compareMask[2][kBlockBytes] = {};  // These are its bits, and then the marks of the undefined ones.
    uint16_t mergedCounts[4] = {};
    int64_t squeezedBytes = 0;  // This is what the last Squeeze kept.
    int64_t addressRegister = 0;
    int64_t turnsTaken = 0;  // This counts the calls of WaitPreBlock.
    uint8_t* systemWorkspace = nullptr;
};

// A thread runs one core after another, and each core resets this when it starts.
inline thread_local CoreState coreState;

}  // namespace bcast_cpu
