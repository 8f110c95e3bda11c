#include "frame.h"

namespace bcast {

Frame::Frame(Span<Input> inputs, const bcast_shape& output) : MergedAxes(inputs, output)
{
    const bool isEmpty = IsEmpty(output);
    for (int onOutput = -output.rank; !isEmpty && onOutput < 0; ++onOutput) {
        Axis axis{ExtentOn(output, onOutput), onOutput};
        if (axis.extent == 1) {
            continue;
        }
        if (rank_ > 0 && ElementsContinue(axes_[rank_ - 1], axis)) {
            axis.extent *= axes_[--rank_].extent;
        }
        axes_[rank_++] = axis;
    }
    if (rank_ == 0) {
        axes_[rank_++] = {isEmpty ? 0 : 1, 0, 1};
    }
}

int64_t Frame::Rank() const
{
    // The kernel for one axis takes no strides, so an input with gaps needs another.
    for (const Input& input : inputs_) {
        if (rank_ == 1 && axes_[0].StrideIn(PartInBroadcast(inputs_, input)) > 1) {
            return 2;
        }
    }
    return rank_;
}

}  // namespace bcast
