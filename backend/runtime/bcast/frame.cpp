#include "frame.h"

#include <assert.h>

namespace bcast {

Frame::Frame(Span<Input> inputs, const bcast_shape& output) : inputs_(inputs), output_(Layout::Dense(output))
{
    const bool isEmpty = IsEmpty(output);
    for (int onOutput = -output.rank; !isEmpty && onOutput < 0; ++onOutput) {
        Axis axis{ExtentOn(output, onOutput), onOutput};
        if (axis.extent == 1) {
            continue;
        }
        // An axis joins the one before it if every input steps through the two as through one.
        bool merges = rank_ > 0;
        for (const Input* input = inputs.begin(); merges && input != inputs.end(); ++input) {
            const Layout layout = PartInBroadcast(inputs, *input);
            merges = StrideOn(layout, axes_[rank_ - 1]) == StrideOn(layout, axis) * axis.extent;
        }
        axis.extent *= merges ? axes_[--rank_].extent : 1;
        axes_[rank_++] = axis;
    }
    if (rank_ == 0) {
        axes_[rank_++] = {isEmpty ? 0 : 1, 0};
    }
}

int64_t Frame::Rank() const
{
    // The kernel for one axis takes no strides, so an input with gaps needs another.
    for (const Input& input : inputs_) {
        if (rank_ == 1 && StrideOn(PartInBroadcast(inputs_, input), axes_[0]) > 1) {
            return 2;
        }
    }
    return rank_;
}

int64_t Frame::StrideOn(const Layout& layout, const Axis& axis)
{
    return axis.onOutput == 0 ? 1 : layout.StrideOn(axis.onOutput);
}

bool Frame::IsBroadcast(const Input& input) const
{
    const Layout layout = PartInBroadcast(inputs_, input);
    for (int i = 0; i < rank_; ++i) {
        if (StrideOn(layout, axes_[i]) == 0) {
            return true;
        }
    }
    return false;
}

void Frame::WriteExtents(int64_t* extents, int rank) const
{
    assert(rank >= rank_);
    for (int slot = rank - 1, i = rank_ - 1; slot >= 0; --slot, --i) {
        extents[slot] = i < 0 ? 1 : axes_[i].extent;
    }
}

void Frame::WriteStrides(const Layout& layout, int64_t* strides, int rank) const
{
    assert(rank >= rank_);
    for (int slot = rank - 1, i = rank_ - 1; slot >= 0; --slot, --i) {
        strides[slot] = i < 0 ? 0 : StrideOn(layout, axes_[i]);
    }
}

}  // namespace bcast
