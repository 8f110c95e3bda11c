#include "pipe_sync.h"

#include <utility>

#include "model/tasks.h"

namespace bcast_cpu {
namespace {

uint64_t& TakenIds(PipePair pipes) { return coreState.takenEventIds[pipes.src][pipes.dst]; }

void Lock(const Call& call, pipe_t pipe, int id, bool waits)
{
    MutexState& mutex = coreState.mutexes[id];
    if (mutex.isLocked) {
        call.Fail("deadlock", "locks mutex %d, which %s has not unlocked", id, PipeName(mutex.lastHolder));
        GiveUpCore();
    }
    // A mutex does not order a pipe's own work.
    if (waits && mutex.lastHolder != pipe) {
        Record("lock %s %d", PipeName(pipe), id);
    }
    mutex.isLocked = true;
    mutex.lastHolder = pipe;
}

void Unlock(pipe_t pipe, int id)
{
    coreState.mutexes[id].isLocked = false;
    Record("unlock %s %d", PipeName(pipe), id);
}

}  // namespace

int FreeEventId(PipePair pipes) { return __builtin_ctzll(~TakenIds(pipes) | uint64_t{1} << 63); }

int TakeEventId(PipePair pipes)
{
    const int id = FreeEventId(pipes);
    TakenIds(pipes) |= uint64_t{1} << id;
    return id;
}

void ReleaseEventId(PipePair pipes, int id) { TakenIds(pipes) &= ~(uint64_t{1} << (id & 63)); }

void LockMutex(const Call& call, pipe_t pipe, int id)
{
    if (call.InRange("id", id, 0, kMutexes - 1)) {
        Lock(call, pipe, id, true);
    }
}

void UnlockMutex(const Call& call, pipe_t pipe, int id)
{
    if (!call.InRange("id", id, 0, kMutexes - 1)) {
        return;
    }
    const MutexState& mutex = coreState.mutexes[id];
    if (!mutex.isLocked || mutex.lastHolder != pipe) {
        return call.Fail("mutex misuse", "unlocks mutex %d, which %s has not locked", id, PipeName(pipe));
    }
    Unlock(pipe, id);
}

void ReleaseAllMutexIds()
{
    for (MutexState& mutex : coreState.mutexes) {
        mutex.isAllocated = false;
    }
}

void AwaitMutex(const Call& call, pipe_t pipe, int id)
{
    Lock(call, pipe, id, true);
    Unlock(pipe, id);
}

void SignalMutex(const Call& call, pipe_t pipe, int id)
{
    Lock(call, pipe, id, false);
    Unlock(pipe, id);
}

}  // namespace bcast_cpu

namespace AscendC {

MutexID AllocMutexID()
{
    MutexID id = 0;
    while (id < bcast_cpu::kMutexes && std::exchange(bcast_cpu::coreState.mutexes[id].isAllocated, true)) {
        ++id;
    }
    return id;
}

void ReleaseMutexID(MutexID id) { bcast_cpu::coreState.mutexes[id % bcast_cpu::kMutexes].isAllocated = false; }

}  // namespace AscendC
