// What TPipe, TQue and TBufPool do, without their templates: they hand out buffers, and order pipes.
#pragma once

#include <optional>
#include <vector>

#include "model/tensors.h"
#include "pipe_sync.h"

namespace bcast_cpu {

// The vendor's library has two implementations. One gives each buffer a mutex, and the other takes flags as it goes.
inline constexpr bool kQueuesUseMutexes = __NPU_ARCH__ == 3510;

// An event that has been set and not yet waited for.
struct PendingEvent {
    void Set(const Call& call, PipePair between);
    void Wait(const Call& call);

    PipePair pipes{};
    int id = -1;
    bool isPending = false;
    bool keepsId = false;  // A queue of depth 0 takes its ids for good.
};

struct QueueBuffer {
    Address address{&kNowhere, 0};
    uint32_t bytes = 0;
    bool isFree = true;
    int mutex = 0;
    PendingEvent filled;   // EnQue sets this, and DeQue waits for it.
    PendingEvent emptied;  // FreeTensor sets this, and the next AllocTensor waits for it.
};

// Returns the pipes that write and then read a buffer of a queue between two positions.
constexpr PipePair PipesBetween(AscendC::TPosition src, AscendC::TPosition dst)
{
    return {dst == AscendC::TPosition::GM ? PIPE_V : PIPE_MTE2, src == AscendC::TPosition::GM ? PIPE_V : PIPE_MTE3};
}

// Returns those pipes for an EnQue or a DeQue that names positions of its own.
constexpr PipePair PipesOfCall(AscendC::TPosition src, AscendC::TPosition dst)
{
    const auto pipeAt = [](AscendC::TPosition here, AscendC::TPosition other) {
        if (here == AscendC::TPosition::GM) {
            return other == AscendC::TPosition::VECIN ? PIPE_MTE2 : PIPE_MTE3;
        }
        if (here == AscendC::TPosition::VECCALC || other == AscendC::TPosition::GM) {
            return PIPE_V;
        }
        return here == AscendC::TPosition::VECIN ? PIPE_MTE2 : PIPE_MTE3;
    };
    return kQueuesUseMutexes ? PipePair{pipeAt(src, dst), pipeAt(dst, src)} : PipesBetween(src, dst);
}

class BufferPool;

// The buffers of one TQue or TBuf.
class BufferSet {
public:
    void InitStartBufHandle(QueueBuffer* first, uint8_t count, uint32_t);

    template <typename Pool>
    void InitBufHandle(Pool* pool, uint32_t index, QueueBuffer*, uint32_t address, uint32_t bytes, BCAST_CALLER)
    {
        SetUp(*pool, index, address, bytes, line);
    }

protected:
    BufferSet(AscendC::TPosition position, PipePair pipes, int depth)
        : position_(position), pipes_(pipes), depth_(depth)
    {
    }

    AscendC::TPosition position_;
    PipePair pipes_;
    int depth_;  // This is negative for a TBuf.
    QueueBuffer* buffers_ = nullptr;
    int count_ = 0;
    int next_ = 0;

    // A DeQue does not clear its entry of this ring, so one too many finds an old tensor. Shipped kernels rely on that.
    std::vector<QueueBuffer*> ring_;
    int64_t pushes_ = 0;
    int64_t pops_ = 0;

private:
    void SetUp(BufferPool& pool, uint32_t index, uint32_t address, uint32_t bytes, Line line);
};

class Queue : public BufferSet {
public:
    bool VacantInQue() const { return GetTensorCountInQue() < depth_; }
    bool HasTensorInQue() const { return GetTensorCountInQue() > 0; }
    int32_t GetTensorCountInQue() const { return static_cast<int32_t>(pushes_ - pops_); }
    bool HasIdleBuffer() const;
    void FreeAllEvent(BCAST_CALLER);

protected:
    using BufferSet::BufferSet;

    QueueBuffer* Allocate(Line line);
    void Free(QueueBuffer* buffer, Line line);
    void Push(QueueBuffer* buffer, PipePair pipes, Line line);
    QueueBuffer* Pop(pipe_t reader, Line line);
    void PopInPlace(QueueBuffer* buffer, Line line);
};

// A range of UB from which buffers and further pools are cut, one after another.
class BufferPool {
public:
    // A pool reserves this many mutexes if it is cut from the TPipe, which itself has no number.
    explicit BufferPool(std::optional<int> mutexCount) : mutexCount_(mutexCount) {}

    bool InitBuffer(BufferSet& queue, uint8_t count, uint32_t bytes, BCAST_CALLER);
    bool InitBuffer(BufferSet& buffer, uint32_t bytes, BCAST_CALLER) { return InitBuffer(buffer, 1, bytes, line); }
    bool InitBufPool(BufferPool& pool, uint32_t bytes);
    bool InitBufPool(BufferPool& pool, uint32_t, const BufferPool& shared);

    // Starts again from the beginning of the range.
    void Reset(BCAST_CALLER);

    int TakeMutex();

    // A pool of the user's own is built from these.
    void Init() { used_ = 0, next_ = start_; }
    QueueBuffer* GetBufHandle(uint8_t offset) { return &buffers_[offset % kMostBuffers]; }
    uint32_t GetCurAddr() const { return next_; }
    void SetCurAddr(uint32_t address) { next_ = address; }
    uint8_t GetCurBufSize() const { return used_; }
    void SetCurBufSize(uint8_t count) { used_ = count; }

protected:
    // Waits for the flags of the buffers that have been freed, and forgets all buffers.
    void Clear(const Call& call);

private:
    static constexpr int kMostBuffers = 64;

    QueueBuffer buffers_[kMostBuffers];
    int used_ = 0;
    std::optional<int> mutexCount_;
    uint64_t freeMutexes_ = 0;  // This has a bit for each id.
    uint32_t start_ = 0;
    uint32_t next_ = 0;
};

}  // namespace bcast_cpu
