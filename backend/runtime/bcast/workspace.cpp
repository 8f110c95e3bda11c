#include "workspace.h"

namespace bcast {

void Workspace::Add(const Tensor& like, size_t elementBytes, Tensor* temporary)
{
    constexpr size_t kCacheLine = 512;
    temporary->shape = like.shape;
    temporary->isPresent = true;
    temporary->startInWorkspace = bytes_;
    bytes_ += (ElementCount(like.shape) * elementBytes + kCacheLine - 1) / kCacheLine * kCacheLine;
}

bcast_status Workspace::Bind(void* memory, size_t bytes, Span<Input> inputs, Span<Output> outputs,
                             const OverlapTests& tests)
{
    if (bytes < bytes_) {
        return Fail(BCAST_BAD_WORKSPACE, "the workspace has %zu bytes, and this call needs %zu", bytes, bytes_);
    }
    memory_ = static_cast<char*>(memory);
    return bytes_ == 0 ? BCAST_OK : CheckWorkspace(memory, bytes_, inputs, outputs, tests);
}

void* Workspace::DataOf(const Tensor& tensor, size_t elementBytes) const
{
    return bytes_ == 0 ? nullptr : memory_ + tensor.Root().startInWorkspace + tensor.Offset() * elementBytes;
}

bcast_status ClearSize(size_t* bytes)
{
    if (bytes == nullptr) {
        return Fail(BCAST_NULL_POINTER, "the pointer for the workspace's size is null");
    }
    *bytes = 0;
    return BCAST_OK;
}

}  // namespace bcast
