// The workspace is device memory that the caller lends to one call, for what its kernels pass to each other.
#pragma once

#include "host.h"

namespace bcast {

class Workspace {
public:
    // Derives a dense tensor in the shape of `like`, and gives it the next place.
    void Add(const Tensor& like, size_t elementBytes, Tensor* temporary);

    // Raises `*bytes` to the size that the temporaries need.
    void Require(size_t* bytes) const { *bytes = std::max(*bytes, bytes_); }

    // Checks the caller's memory, which no tensor of the call may overlap, and takes it.
    bcast_status Bind(void* memory, size_t bytes, Span<Input> inputs, Span<Output> outputs,
                      const OverlapTests& tests = kDenseOverlap);

    // Returns the address of a temporary, or of a view of one.
    void* DataOf(const Tensor& tensor, size_t elementBytes) const;

private:
    char* memory_ = nullptr;
    size_t bytes_ = 0;
};

// Sets the result of <op>_workspace_size to 0, unless its pointer is null.
bcast_status ClearSize(size_t* bytes);

}  // namespace bcast
