// The frame of a kernel is its iteration space with as few axes as possible, and each tensor's strides in it.
//
// For element-wise work, that is the fewest loops that walk the layouts of all operands in step, once they
// are broadcast. A matmul's kernel needs the space to end in (M, N), so it starts from the axes of the
// broadcast, and merges only the batch axes, with each other or into M. That makes [B, S, K] @ [K, N] one
// matrix.
//
// A kernel that reduces has a *mask* among its tensors, which is a broadcast of a reduction's result. The
// reduced axes are those on which the mask has stride 0, and along which the frame does not stretch it.
#pragma once

#include <assert.h>

#include <vector>

#include "tensor.h"

namespace bcast {

// The kernels' file has a copy of this definition, so that it needs no header.
#include "axes.inc"

struct Factor;
struct Product;

class Frame {
public:
    // Finds the frame of the tensors. The last is written, and all others broadcast to its shape.
    bcast_status Find(Tensors tensors);

    // Does the same for an operator with a matmul. It is defined in product.cpp.
    bcast_status Find(const Product& product, Tensors tensors);

    // Returns the number of axes, which is at least 1, or 2 with a matmul. In an empty frame, they have extent 0.
    // The kernel for one axis takes no strides, so a tensor with gaps counts as two.
    int64_t Rank() const;

    // Returns the matmul's K.
    int64_t Depth() const { return depth_; }

    // These return an extent of a tensor's own shape, and its product with all before it. The last axis is -1.
    // An empty tensor may have huge extents, so both are 0 if the kernel has nothing to store.
    int64_t ExtentOf(const Tensor& tensor, int axis) const;
    int64_t ExtentsUpTo(const Tensor& tensor, int axis) const;

    // Returns whether a tensor has fewer elements than the frame.
    bool IsBroadcast(const Tensor& tensor) const;

    // The remaining methods take a rank of at least the frame's. Extra axes come first, and have extent 1.
    template <int rank>
    Axes<rank> Extents() const
    {
        return Padded<rank>(extents_, 1);
    }

    // Returns the tensor's strides in elements, which are 0 where it is broadcast.
    template <int rank>
    Axes<rank> Strides(const Tensor& tensor) const
    {
        return Padded<rank>(StridesOf(tensor), 0);
    }

    // These two return the strides between a factor's matrices, counted in its stored rows. They are 0 on M and N.
    template <int rank>
    Axes<rank> LhsStrides() const
    {
        return Padded<rank>(accesses_.end()[-2].strides, 0);
    }

    template <int rank>
    Axes<rank> RhsStrides() const
    {
        return Padded<rank>(accesses_.end()[-1].strides, 0);
    }

private:
    // This has a value for each axis, innermost first. Before they are checked, M and N may add to the rank.
    using PerAxis = Axes<BCAST_MAX_RANK + 2>;

    struct Access {
        const Tensor* tensor;  // This is null for the factors of a matmul, which come last.
        Layout layout = {};    // The axes of the frame are cut from it, until nothing is left.
        PerAxis strides = {};
    };

    bcast_status AddAccesses(Tensors tensors, const bcast_shape& shape);
    bcast_status AddResults(Tensors tensors, const bcast_shape& results);
    bcast_status AddAxes(int64_t steps, const Tensor& written);
    bcast_status RefuseLayout(const Tensor& tensor) const;
    void AddFactor(const Factor& factor, int ownAxis, int64_t* rowLength);
    void AddMatmulAxes(const Product& product, const bcast_shape& shape, const int64_t* rowLengths);
    PerAxis StridesOf(const Tensor& tensor) const;

    template <int rank>
    Axes<rank> Padded(const PerAxis& values, int64_t padding) const
    {
        assert(rank >= rank_);
        Axes<rank> padded;
        for (int i = 0; i < rank; ++i) {
            padded.at[rank - 1 - i] = i < rank_ ? values.at[i] : padding;
        }
        return padded;
    }

    std::vector<Access> accesses_;
    PerAxis extents_ = {};
    int rank_ = 0;
    bcast_status refusal_ = BCAST_BAD_SHAPE;
    bool isIdle_ = false;
    int64_t depth_ = 0;
};

}  // namespace bcast
