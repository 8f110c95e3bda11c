// What an operator needs before its first launch on a ring.
#pragma once

#include <stdint.h>

#include "../span.h"

namespace bcast {

// A rank by how far it lies round the ring, or by its own number.
struct Peer {
    static constexpr Peer Offset(int64_t offset) { return {offset, true}; }
    static constexpr Peer Rank(int64_t rank) { return {rank, false}; }

    int64_t SeenFrom(int64_t rank, int64_t worldSize) const
    {
        return isOffset ? ((rank + number) % worldSize + worldSize) % worldSize : number;
    }

    int64_t number;
    bool isOffset;
};

enum class Protocol { kUbcCtp, kRoce };

// A signal that a peer waits for in every launch. The word behind it takes the sender's failure.
struct Promise {
    Peer peer;
    int64_t word;
    int64_t after = -1;  // the word on this rank that must be signalled first, if any
};

struct Needs {
    const char* op;
    uint64_t build;  // a hash of its code
    Span<Peer> peers;
    Span<Promise> promises;
    Protocol protocol;
    uint32_t mostChannels;  // to each peer
    size_t wordBytes;
    size_t stagingBytes;  // for each core
};

}  // namespace bcast
