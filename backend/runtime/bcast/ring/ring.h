// What the host code of an operator on a ring calls: to connect, and around each launch.
#pragma once

#include "../host.h"
#include "api.h"
#include "needs.h"

namespace bcast {

// A kernel's argument. Its own file has the same definition.
struct Ring {
    int64_t rank, worldSize, launchNumber, channelCount;
    int64_t timeoutCycles;
    uint64_t channels;  // in GM: a handle for each rank and each number
    uint64_t failure;   // in GM: the first Failure, or 0
    uint64_t staging;   // in GM: a part for each core
};

// A tensor that peers touch.
struct Shared {
    const char* name;
    const bcast_tensor* given;
};

bcast_status WorkspaceSize(const Needs& needs, size_t* bytes);

bcast_status Connect(const Needs& needs, void* comm, Span<Shared> shared, void* workspace, size_t workspaceBytes,
                     bcast_ring** ring);

// Unless EndLaunch follows, the ring refuses all later launches: they would meet the peers' earlier ones.
bcast_status BeginLaunch(const Needs& needs, bcast_ring* ring);
bcast_status EndLaunch(bcast_ring* ring);

// For tensors that CheckTensors has passed: they lie where peers look for them, and clear of the workspace.
bcast_status CheckPlaces(const bcast_ring* ring, Span<Shared> shared, Span<Input> inputs, Span<Output> outputs);

const Ring& ForKernel(const bcast_ring* ring);
void* WordsOf(const bcast_ring* ring);
void* FailureOf(const bcast_ring* ring);

// Where a peer has the words, or what lies `here` in the shared tensor of that number.
void* WordsOn(const bcast_ring* ring, Peer peer);
void* TensorOn(const bcast_ring* ring, Peer peer, size_t shared, void* here);

}  // namespace bcast
