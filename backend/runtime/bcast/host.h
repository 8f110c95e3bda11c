// The host code of every operator includes this header. It checks the memory of a call's tensors, and
// includes the parts of the runtime that all operators need.
#pragma once

#include <algorithm>

#include "arithmetic.h"
#include "dtypes.h"
#include "enqueue.h"
#include "frame.h"
#include "patterns.h"
#include "status.h"
#include "views.h"

namespace bcast {

struct Input {
    const Tensor* tensor;
    bcast_dtype dtype;
};

struct Output {
    const char* name;
    Argument given;
    bcast_dtype dtype;
    Tensor* tensor;  // The output has this tensor's shape, and becomes its memory.
    const Tensor* inPlaceOf = nullptr;
};

// These tell whether two tensors share memory, and whether two elements of one do. No tensor is empty.
struct OverlapTests {
    bool (*between)(const Tensor& a, const Tensor& b);
    bool (*within)(const Tensor& tensor);
};

// These are for dense tensors. overlap.h has the tests for strided ones.
extern const OverlapTests kDenseOverlap;

// Checks types, pointers, the outputs' shapes and overlap, and gives each output's tensor its memory.
bcast_status CheckTensors(Span<Input> inputs, Span<Output> outputs, const OverlapTests& tests = kDenseOverlap);

// Checks the pointer to a workspace that is not empty, and that no tensor overlaps it.
bcast_status CheckWorkspace(void* workspace, size_t bytes, Span<Input> inputs, Span<Output> outputs,
                            const OverlapTests& tests = kDenseOverlap);

// Stores the shape that all these outputs have.
bcast_status StoreShape(Tensors outputs, bcast_shape* shape);

// Stores the shape of each output, unless some pointer is null.
bcast_status StoreShapes(Tensors outputs, std::initializer_list<bcast_shape*> shapes);

// Finds `given` among a mode's choices.
bcast_status ChooseMode(const char* name, const char* given, std::initializer_list<const char*> choices,
                        int64_t* index);

// Takes a tensor whose type and shape are valid.
size_t ByteSize(const bcast_tensor& tensor);

}  // namespace bcast
