#include "queue_model.h"

#include <algorithm>
#include <utility>

#include "model/tasks.h"

namespace bcast_cpu {
namespace {

uint32_t RoundedToBlocks(uint32_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }

PipePair Reversed(PipePair pipes) { return {pipes.dst, pipes.src}; }

// What the hardware does next is undefined, so the core goes no further.
[[noreturn]] void Misuse(const Call& call, const char* problem)
{
    call.Fail("queue misuse", "%s", problem);
    GiveUpCore();
}

void RequireQueueBuffer(const Call& call, const QueueBuffer* buffer)
{
    if (buffer == nullptr) {
        Misuse(call, "is given a tensor that does not come from a queue");
    }
}

}  // namespace

void PendingEvent::Set(const Call& call, PipePair between)
{
    pipes = between;
    id = keepsId ? id : TakeEventId(pipes);
    isPending = true;
    UseFlag("set", call, pipes, id);
}

void PendingEvent::Wait(const Call& call)
{
    if (isPending) {
        isPending = false;
        UseFlag("wait", call, pipes, id);
        if (!keepsId) {
            ReleaseEventId(pipes, id);
        }
    }
}

void BufferSet::InitStartBufHandle(QueueBuffer* first, uint8_t count, uint32_t)
{
    buffers_ = first;
    count_ = count;
    next_ = 0;
    ring_.assign(std::max(depth_, 0), nullptr);
    pushes_ = pops_ = 0;
}

void BufferSet::SetUp(BufferPool& pool, uint32_t index, uint32_t address, uint32_t bytes, Line line)
{
    const Call call{"InitBuffer", line};
    QueueBuffer& buffer = buffers_[index] = {};
    buffer.bytes = RoundedToBlocks(bytes);
    buffer.address = Declare(call, position_, address, buffer.bytes, count_ > 1 ? static_cast<int>(index) : -1);
    if (kQueuesUseMutexes && depth_ >= 0) {
        buffer.mutex = pool.TakeMutex();
    } else if (depth_ == 0) {
        buffer.filled = {pipes_, TakeEventId(pipes_), false, true};
        buffer.emptied = {pipes_, TakeEventId(Reversed(pipes_)), false, true};
        buffer.emptied.Set(call, Reversed(pipes_));
    }
}

bool Queue::HasIdleBuffer() const
{
    return std::any_of(buffers_, buffers_ + count_, [](const QueueBuffer& buffer) { return buffer.isFree; });
}

void Queue::FreeAllEvent(Line line)
{
    std::for_each(buffers_, buffers_ + count_,
                  [&](QueueBuffer& buffer) { buffer.emptied.Wait({"FreeAllEvent", line}); });
}

QueueBuffer* Queue::Allocate(Line line)
{
    const Call call{"AllocTensor", line};
    if (count_ == 0) {
        Misuse(call, "comes before InitBuffer");
    }
    if (!HasIdleBuffer()) {
        call.Fail("deadlock", "waits forever, because all %d buffers of its queue are in use. A FreeTensor is missing",
                  count_);
        GiveUpCore();
    }
    QueueBuffer* buffer;
    do {
        buffer = &buffers_[next_];
        next_ = (next_ + 1) % count_;
    } while (!buffer->isFree);
    buffer->isFree = false;
    kQueuesUseMutexes ? AwaitMutex(call, pipes_.src, buffer->mutex) : buffer->emptied.Wait(call);
    return buffer;
}

void Queue::Free(QueueBuffer* buffer, Line line)
{
    const Call call{"FreeTensor", line};
    RequireQueueBuffer(call, buffer);
    if (buffer->emptied.isPending) {
        return call.Fail("queue misuse", "frees a tensor that is already free, and so leaves a flag set");
    }
    if (std::exchange(buffer->isFree, true)) {
        call.Fail("unpaired call", "frees a tensor that is already free");
    }
    kQueuesUseMutexes ? SignalMutex(call, pipes_.dst, buffer->mutex) : buffer->emptied.Set(call, Reversed(pipes_));
}

void Queue::Push(QueueBuffer* buffer, PipePair pipes, Line line)
{
    const Call call{"EnQue", line};
    RequireQueueBuffer(call, buffer);
    if (!ring_.empty()) {
        QueueBuffer*& entry = ring_[pushes_ % depth_];
        if (!VacantInQue() && kQueuesUseMutexes && entry == buffer) {
            call.Fail("unpaired call", "finds its queue full, and puts a tensor in its own place");
        } else if (!VacantInQue()) {
            Misuse(call, "finds its queue full. A DeQue is missing, or the queue needs a greater depth");
        }
        entry = buffer;
        ++pushes_;
    }
    kQueuesUseMutexes ? SignalMutex(call, pipes.src, buffer->mutex) : buffer->filled.Set(call, pipes);
}

QueueBuffer* Queue::Pop(pipe_t reader, Line line)
{
    const Call call{"DeQue", line};
    QueueBuffer* const buffer = ring_.empty() ? nullptr : ring_[pops_ % depth_];
    if (buffer == nullptr) {
        Misuse(call, "finds its queue empty. An EnQue is missing");
    }
    if (!HasTensorInQue()) {
        call.Fail("unpaired call", "finds its queue empty, and returns an earlier tensor again");
    }
    ++pops_;
    kQueuesUseMutexes ? AwaitMutex(call, reader, buffer->mutex) : buffer->filled.Wait(call);
    return buffer;
}

void Queue::PopInPlace(QueueBuffer* buffer, Line line)
{
    const Call call{"DeQue", line};
    RequireQueueBuffer(call, buffer);
    if (kQueuesUseMutexes) {
        return AwaitMutex(call, pipes_.dst, buffer->mutex);
    }
    buffer->filled.isPending = true;  // It waits even if no EnQue has set the flag.
    buffer->filled.Wait(call);
}

bool BufferPool::InitBuffer(BufferSet& queue, uint8_t count, uint32_t bytes, Line line)
{
    if (used_ + count > kMostBuffers) {
        Misuse({"InitBuffer", line}, "brings the number of buffers above 64");
    }
    queue.InitStartBufHandle(&buffers_[used_], count, bytes);
    for (int index = 0; index < count; ++index) {
        queue.InitBufHandle(this, index, &buffers_[used_++], next_, bytes, line);
        next_ += RoundedToBlocks(bytes);
    }
    return true;
}

bool BufferPool::InitBufPool(BufferPool& pool, uint32_t bytes)
{
    pool.start_ = pool.next_ = next_;
    next_ += RoundedToBlocks(bytes);
    pool.freeMutexes_ = freeMutexes_;
    if (kQueuesUseMutexes && !mutexCount_) {
        for (int taken = 0; taken < pool.mutexCount_; ++taken) {
            pool.freeMutexes_ |= uint64_t{1} << AscendC::AllocMutexID();
        }
    }
    return true;
}

bool BufferPool::InitBufPool(BufferPool& pool, uint32_t, const BufferPool& shared)
{
    pool.start_ = pool.next_ = shared.start_;
    pool.freeMutexes_ = shared.freeMutexes_;
    return true;
}

void BufferPool::Reset(Line line)
{
    if (kQueuesUseMutexes) {
        HiddenBarrier(PIPE_MTE2);
        HiddenBarrier(PIPE_MTE3);
    }
    Clear({"Reset", line});
}

int BufferPool::TakeMutex()
{
    const int id = mutexCount_ ? __builtin_ctzll(freeMutexes_ | uint64_t{1} << kMutexes) : AscendC::AllocMutexID();
    freeMutexes_ &= ~(uint64_t{1} << id);
    return id < kMutexes ? id : kMutexes + coreState.spareMutexesTaken++ % kSpareMutexes;
}

void BufferPool::Clear(const Call& call)
{
    for (int index = 0; index < std::min(used_, kMostBuffers); ++index) {
        buffers_[index].emptied.Wait(call);
    }
    Init();
}

}  // namespace bcast_cpu
