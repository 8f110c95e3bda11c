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

struct Needs {
    const char* op;
    Span<Peer> peers;
    Protocol protocol;
    uint32_t mostChannels;  // to each peer
    size_t wordBytes;
    size_t stagingBytes;  // for each core
};

}  // namespace bcast
