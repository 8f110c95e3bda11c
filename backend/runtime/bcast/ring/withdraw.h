// A kernel that sends one signal in the name of a launch that the host has refused.
#pragma once

#include <stdint.h>

namespace bcast {

// Addresses are in GM.
struct Withdrawal {
    uint64_t channel;
    uint64_t signal;   // on the peer
    uint64_t failure;  // this rank's word, which goes with the signal
    int64_t reason;    // what to leave in that word, unless it has an earlier failure
    uint64_t awaited;  // a word on this rank that must first reach `launchNumber`, or 0
    int64_t launchNumber;
    int64_t timeoutCycles;
};

void EnqueueWithdrawal(void* stream, Withdrawal withdrawal);

}  // namespace bcast
