// What the host code of every operator needs: checks on a call, and the device's core count.
#pragma once

#include <stddef.h>

#include "abi.h"
#include "acl/acl.h"

#define BCAST_TRY(call)                                                  \
    do {                                                                 \
        if (const bcast_status bcastStatus = (call); bcastStatus != 0) { \
            return bcastStatus;                                          \
        }                                                                \
    } while (false)

namespace bcast {

struct Input {
    const char* name;
    const bcast_tensor* given;
    bcast_dtype dtype;
    bcast_shape shape;
};

// As the shape of an Input: one element of any rank, with no part in the output shape.
inline constexpr bcast_shape kScalar{-1, {}};

struct Output {
    const char* name;
    const bcast_tensor* given;
    bcast_dtype dtype;
    const Input* inPlaceOf;  // the one input whose memory it may share, or null
};

// A view of an array.
template <typename T>
class Span {
public:
    Span() = default;
    template <size_t size>
    Span(const T (&items)[size]) : begin_(items), end_(items + size) {}
    const T* begin() const { return begin_; }
    const T* end() const { return end_; }

private:
    const T* begin_ = nullptr;
    const T* end_ = nullptr;
};

// Checks the inputs' shapes. If they are right, `*shape` becomes `outputShape`.
bcast_status InferShape(Span<Input> inputs, const bcast_shape& outputShape, bcast_shape* shape);

// Checks shapes, types, pointers and overlap.
bcast_status CheckTensors(Span<Input> inputs, Span<Output> outputs, const bcast_shape& outputShape);

// Asks the calling thread's device, which must already be set.
bcast_status CoreCount(aclrtDevAttr kind, int64_t* cores);

// Of a tensor whose type and shape are valid.
size_t ByteSize(const bcast_tensor& tensor);

}  // namespace bcast
