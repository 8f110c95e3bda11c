// The ways to order the pipes of a core other than SetFlag and WaitFlag: event ids, mutexes and intrinsics.
#pragma once

#include "core_state.h"

namespace bcast_cpu {

constexpr PipePair PipesOf(AscendC::HardEvent event) { return kEventPipes[static_cast<int>(event)]; }

// Both return the lowest id that is free. There is no check that the hardware has it, as in the vendor's code.
int FreeEventId(PipePair pipes);
int TakeEventId(PipePair pipes);
void ReleaseEventId(PipePair pipes, int id);

void LockMutex(const Call& call, pipe_t pipe, int id);
void UnlockMutex(const Call& call, pipe_t pipe, int id);
void ReleaseAllMutexIds();

// Both lock a mutex and unlock it at once. The first holds up the pipe until all earlier unlocks have happened.
void AwaitMutex(const Call& call, pipe_t pipe, int id);
void SignalMutex(const Call& call, pipe_t pipe, int id);

}  // namespace bcast_cpu

inline void set_flag(pipe_t src, pipe_t dst, int id, BCAST_CALLER)
{
    bcast_cpu::UseFlag("set", {"set_flag", line}, {src, dst}, id);
}
inline void wait_flag(pipe_t src, pipe_t dst, int id, BCAST_CALLER)
{
    bcast_cpu::UseFlag("wait", {"wait_flag", line}, {src, dst}, id);
}
inline void pipe_barrier(pipe_t pipe, BCAST_CALLER) { bcast_cpu::Drain({"pipe_barrier", line}, pipe); }

namespace AscendC {

using TEventID = int8_t;
using MutexID = uint8_t;

template <pipe_t src, pipe_t dst>
struct TQueSync {
    void SetFlag(TEventID id, BCAST_CALLER) { bcast_cpu::UseFlag("set", {"SetFlag", line}, {src, dst}, id); }
    void WaitFlag(TEventID id, BCAST_CALLER) { bcast_cpu::UseFlag("wait", {"WaitFlag", line}, {src, dst}, id); }
};

// A lock holds up its pipe until the pipe that last held the mutex has finished its work under it.
struct Mutex {
    template <pipe_t pipe>
    static void Lock(MutexID id, BCAST_CALLER) { bcast_cpu::LockMutex({"Lock", line}, pipe, id); }

    template <pipe_t pipe>
    static void Unlock(MutexID id, BCAST_CALLER) { bcast_cpu::UnlockMutex({"Unlock", line}, pipe, id); }
};

MutexID AllocMutexID();
void ReleaseMutexID(MutexID id);

// This waits for the scalar unit's own accesses, which the model keeps in order anyway.
enum class MemDsbT { ALL, DDR, UB, SEQ };

template <MemDsbT>
void DataSyncBarrier() {}

template <int count = 1>
void Nop() { bcast_cpu::HiddenBarrier(PIPE_ALL); }

}  // namespace AscendC
