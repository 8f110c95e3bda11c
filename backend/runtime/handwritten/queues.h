// The classes that give a kernel its buffers: TPipe with its queues and pools, and LocalMemAllocator.
#pragma once

#include <utility>

#include "queue_model.h"

// Gives a class of the user's own the members of a pool.
#define EXTERN_IMPL_BUFPOOL(Pool, position, buffers)                                       \
public:                                                                                    \
    operator bcast_cpu::BufferPool&() { return bcastPool_; }                               \
    void Init() { bcastPool_.Init(); }                                                     \
    void Reset(BCAST_CALLER) { bcastPool_.Reset(line); }                                   \
    AscendC::TBufHandle GetBufHandle(uint8_t offset) { return bcastPool_.GetBufHandle(offset); } \
    uint32_t GetCurAddr() { return bcastPool_.GetCurAddr(); }                              \
    void SetCurAddr(uint32_t address) { bcastPool_.SetCurAddr(address); }                  \
    uint8_t GetCurBufSize() { return bcastPool_.GetCurBufSize(); }                         \
    void SetCurBufSize(uint8_t count) { bcastPool_.SetCurBufSize(count); }                 \
                                                                                           \
private:                                                                                   \
    AscendC::TBufPool<position, buffers> bcastPool_

namespace AscendC {

using TBufHandle = bcast_cpu::QueueBuffer*;

// Only `consumerSize` and `enableLoopQueue` change what a queue on a vector core does.
struct TQueConfig {
    bool nd2nz = false, nz2nd = false, scmBlockGroup = false;
    uint32_t bufferLen = 0, bufferNumber = 0, consumerSize = 0;
    TPosition consumer[8] = {};
    bool enableStaticEvtId = false, enableLoopQueue = false;
};

// A queue carries buffers from the pipe that fills them to the pipe that empties them.
template <TPosition src, TPosition dst, int32_t depth, auto config = 0>
class TQueBind : public bcast_cpu::Queue {
public:
    TQueBind() : Queue(dst == TPosition::GM ? src : dst, bcast_cpu::PipesBetween(src, dst), depth)
    {
        if constexpr (std::is_pointer_v<decltype(config)>) {
            static_assert(config->consumerSize <= 1 && !config->enableLoopQueue,
                          "the CPU model has no loop queue, and no queue with several consumers");
        }
    }

    template <typename T>
    LocalTensor<T> AllocTensor(BCAST_CALLER) { return TensorOf<T>(Allocate(line)); }

    template <typename T>
    void AllocTensor(LocalTensor<T>& tensor, BCAST_CALLER) { tensor = AllocTensor<T>(line); }

    template <typename T>
    void FreeTensor(const LocalTensor<T>& tensor, BCAST_CALLER) { Free(tensor.buffer, line); }

    template <typename T>
    bool EnQue(const LocalTensor<T>& tensor, BCAST_CALLER)
    {
        Push(tensor.buffer, pipes_, line);
        return true;
    }

    template <TPosition from, TPosition to, typename T>
    bool EnQue(const LocalTensor<T>& tensor, BCAST_CALLER)
    {
        Push(tensor.buffer, bcast_cpu::PipesOfCall(from, to), line);
        return true;
    }

    template <typename T>
    LocalTensor<T> DeQue(BCAST_CALLER) { return TensorOf<T>(Pop(pipes_.dst, line)); }

    template <TPosition from, TPosition to, typename T>
    LocalTensor<T> DeQue(BCAST_CALLER) { return TensorOf<T>(Pop(bcast_cpu::PipesOfCall(from, to).dst, line)); }

    template <typename T>
    void DeQue(const LocalTensor<T>& tensor, BCAST_CALLER) { PopInPlace(tensor.buffer, line); }

private:
    template <typename T>
    static LocalTensor<T> TensorOf(TBufHandle buffer) { return {buffer->address, buffer->bytes, buffer}; }
};

template <TPosition pos, int32_t depth, auto config = 0>
class TQue : public TQueBind<pos == TPosition::VECOUT || pos == TPosition::VECCALC ? pos : TPosition::GM,
                             pos == TPosition::VECOUT ? TPosition::GM : pos, depth, config> {};

// A TBuf orders nothing, not even through the calls that it shares with a queue.
template <TPosition pos = TPosition::LCM>
class TBuf : public bcast_cpu::BufferSet {
public:
    TBuf() : BufferSet(pos, {}, -1) {}

    template <typename T>
    LocalTensor<T> Get()
    {
        // A kernel may take a tensor that it never uses from a buffer that it never set up.
        return count_ == 0 ? LocalTensor<T>() : LocalTensor<T>(buffers_->address, buffers_->bytes, buffers_);
    }

    template <typename T>
    LocalTensor<T> Get(uint32_t size) { return GetWithOffset<T>(size, 0); }

    template <typename T>
    LocalTensor<T> GetWithOffset(uint32_t size, uint32_t bytes)
    {
        return {Get<T>().address + bytes, int64_t{size} * bcast_cpu::kBits<T> / 8, buffers_};
    }

    template <typename T> LocalTensor<T> AllocTensor() { return Get<T>(); }
    template <typename T> LocalTensor<T> DeQue() { return Get<T>(); }
    template <typename T> void EnQue(const LocalTensor<T>&) {}
    template <typename T> void FreeTensor(const LocalTensor<T>&) {}
};

template <TPosition pos, uint32_t buffers = 4>
class TBufPool : public bcast_cpu::BufferPool {
public:
    TBufPool(BCAST_CALLER) : BufferPool(buffers), line_(line) {}
    ~TBufPool() { Clear({"~TBufPool", line_}); }

private:
    bcast_cpu::Line line_;
};

class TPipe : public bcast_cpu::BufferPool {
public:
    TPipe(BCAST_CALLER) : BufferPool(std::nullopt), line_(line) { Init(); }
    TPipe(const TPipe&) = delete;

    ~TPipe()
    {
        if (!isDestroyed_) {
            Destroy(line_);
        }
    }

    void Init()
    {
        InitSocState();
        BufferPool::Init();
        memset(bcast_cpu::coreState.takenEventIds, 0, sizeof bcast_cpu::coreState.takenEventIds);
        bcast_cpu::ReleaseAllMutexIds();
        bcast_cpu::coreState.pipe = this;
        isDestroyed_ = false;
    }

    // This is no full barrier.
    void Reset(BCAST_CALLER)
    {
        if (bcast_cpu::kQueuesUseMutexes) {
            bcast_cpu::SignalMutex({"Reset", line}, PIPE_V, 0);
            bcast_cpu::AwaitMutex({"Reset", line}, PIPE_MTE3, 0);
        }
        BufferPool::Reset(line);
        Init();
    }

    void DestroyWithoutPipeAll(BCAST_CALLER)
    {
        Clear({"Destroy", line});
        bcast_cpu::ReleaseAllMutexIds();
        isDestroyed_ = true;
    }

    void Destroy(BCAST_CALLER)
    {
        DestroyWithoutPipeAll(line);
        bcast_cpu::HiddenBarrier(PIPE_ALL);
    }

    // These are static, because kernels without a TPipe call them through a null pointer.
    static TEventID FetchEventID(HardEvent event) { return bcast_cpu::FreeEventId(bcast_cpu::PipesOf(event)); }
    template <HardEvent event> static TEventID FetchEventID() { return FetchEventID(event); }
    template <HardEvent event> static TEventID AllocEventID()
    {
        return bcast_cpu::TakeEventId(bcast_cpu::PipesOf(event));
    }
    template <HardEvent event> static void ReleaseEventID(TEventID id)
    {
        bcast_cpu::ReleaseEventId(bcast_cpu::PipesOf(event), id);
    }

private:
    bcast_cpu::Line line_;
    bool isDestroyed_ = false;
};

// Gives the tensor all of UB that the TPipe has not handed out.
template <typename T, TPosition pos>
bool PopStackBuffer(LocalTensor<T>& tensor, BCAST_CALLER)
{
    const int64_t start = bcast_cpu::coreState.pipe->GetCurAddr();
    const int64_t bytes = bcast_cpu::kUsableUbBytes - bcast_cpu::kSelectScratchBytes - start;
    tensor = LocalTensor<T>(pos, start, bytes > 0 ? bytes / sizeof(T) : 0, line);
    return bytes > 0;
}

enum class Hardware { UB };

// It hands out one tensor after another, and does not align them.
template <Hardware = Hardware::UB>
class LocalMemAllocator {
public:
    uint32_t GetCurAddr() const { return next_; }

    template <TPosition pos, typename T>
    LocalTensor<T> Alloc(uint32_t size, BCAST_CALLER)
    {
        return {pos, std::exchange(next_, next_ + size * bcast_cpu::kBits<T> / 8), size, line};
    }

    template <TPosition pos, typename T, uint32_t size>
    LocalTensor<T> Alloc(BCAST_CALLER) { return Alloc<pos, T>(size, line); }

    template <typename T>
    LocalTensor<T> Alloc(uint32_t size, BCAST_CALLER) { return Alloc<TPosition::VECCALC, T>(size, line); }

    template <typename T, uint32_t size>
    LocalTensor<T> Alloc(BCAST_CALLER) { return Alloc<T>(size, line); }

private:
    uint32_t next_ = 0;
};

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr() { return bcast_cpu::coreState.pipe; }

namespace AscendC {

using ::GetTPipePtr;

}  // namespace AscendC
