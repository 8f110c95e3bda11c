#include "frame.h"

#include <assert.h>

namespace bcast {

Frame::Frame(Span<Input> inputs, const bcast_shape& output)
{
    bool isEmpty = false;
    for (int i = 0; i < output.rank; ++i) {
        isEmpty |= output.extents[i] == 0;
    }
    for (int onOutput = -output.rank; !isEmpty && onOutput < 0; ++onOutput) {
        const Axis axis{ExtentOn(output, onOutput), onOutput};
        if (axis.extent == 1) {
            continue;
        }
        // Neighbouring axes merge when the same inputs are broadcast on them.
        bool merges = rank_ > 0;
        for (const Input& input : inputs) {
            const bcast_shape aligned = input.AlignedShape();
            merges = merges && Has(aligned, axis) == Has(aligned, axes_[rank_ - 1]);
        }
        if (merges) {
            axes_[rank_ - 1].extent *= axis.extent;
        } else {
            axes_[rank_++] = axis;
        }
    }
    if (rank_ == 0) {
        axes_[rank_++] = {isEmpty ? 0 : 1, 0};
    }
}

bool Frame::Has(const bcast_shape& aligned, const Axis& axis)
{
    return axis.onOutput == 0 || ExtentOn(aligned, axis.onOutput) > 1;
}

bool Frame::IsBroadcast(const Input& input) const
{
    const bcast_shape aligned = input.AlignedShape();
    for (int i = 0; i < rank_; ++i) {
        if (!Has(aligned, axes_[i])) {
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

void Frame::WriteStrides(const Input& input, int64_t* strides, int rank) const
{
    assert(rank >= rank_);
    const bcast_shape aligned = input.AlignedShape();
    int64_t step = 1;
    for (int slot = rank - 1, i = rank_ - 1; slot >= 0; --slot, --i) {
        const bool has = i >= 0 && Has(aligned, axes_[i]);
        strides[slot] = has ? step : 0;
        step *= has ? axes_[i].extent : 1;
    }
}

}  // namespace bcast
