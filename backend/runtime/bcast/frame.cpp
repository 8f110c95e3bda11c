#include "frame.h"

#include "status.h"

namespace bcast {
namespace {

// Returns whether the tensor's shape is only a stand-in, because no strides select its elements.
bool IsUnplaced(const Tensor& tensor) { return tensor.step.kind == Tensor::Step::kNoStrides; }

const Tensor& BeforeBroadcast(const Tensor& tensor)
{
    return tensor.step.kind == Tensor::Step::kStretch ? *tensor.source : tensor;
}

const bcast_shape& OwnShape(const Tensor& tensor) { return tensor.given == nullptr ? tensor.shape : tensor.given->shape; }

}  // namespace

// An output is known by its own name, and a view by that of its root.
bcast_status Frame::RefuseLayout(const Tensor& tensor) const
{
    return Fail(refusal_, "no strides walk '%s' as the formula views it, so it needs a copy", tensor.Root().name);
}

bcast_status Frame::AddAccesses(Tensors tensors, const bcast_shape& shape)
{
    accesses_.reserve(tensors.size() + 2);
    for (const Tensor* tensor : tensors) {
        Layout& layout = accesses_.emplace_back(Access{tensor}).layout;
        if (!IsEmpty(shape) && (IsEmpty(tensor->shape) || !tensor->FindLayout(layout) ||
                                !layout.Stretch(tensor->shape, shape) || layout.ElementCount() != ElementCount(shape))) {
            return RefuseLayout(*tensor);
        }
    }
    return BCAST_OK;
}

bcast_status Frame::Find(Tensors tensors)
{
    const Tensor& written = *tensors.end()[-1];
    const int64_t count = ElementCount(written.shape);
    for (const Tensor* tensor : tensors) {
        refusal_ = tensor->Root().given.strides == nullptr ? refusal_ : BCAST_BAD_STRIDES;
    }
    // A reduction over no elements still has results to store. Only their destinations end in a broadcast.
    for (const Tensor* tensor : tensors) {
        const Tensor& results = BeforeBroadcast(*tensor);
        if (count == 0 && &results != tensor && !IsEmpty(results.shape) && !results.Root().isReduction) {
            BCAST_TRY(AddResults(tensors, results.shape));
            rank_ = 1;
            return AddAxes(ElementCount(results.shape), written);
        }
    }
    BCAST_TRY(IsUnplaced(written) ? RefuseLayout(written) : AddAccesses(tensors, written.shape));
    isIdle_ = count == 0;
    if (count <= 1) {
        extents_.at[rank_++] = count;
        for (Access& access : accesses_) {
            access.strides.at[0] = 1;
        }
    }
    return AddAxes(count, written);
}

// Adds the accesses of a kernel that reduces no elements. It reads only what is constant on the reduced axes.
bcast_status Frame::AddResults(Tensors tensors, const bcast_shape& results)
{
    bcast_shape aligned = {BCAST_MAX_RANK, {}};
    for (int axis = -aligned.rank; axis < 0; ++axis) {
        aligned.extents[aligned.rank + axis] = ExtentOn(results, axis);
    }
    for (const Tensor* tensor : tensors) {
        Layout& layout = accesses_.emplace_back(Access{tensor}).layout;
        const Tensor& own = BeforeBroadcast(*tensor);
        if (own.Root().isReduction || !BroadcastsTo(own.shape, aligned)) {
            layout.Append({ElementCount(results), own.Root().isReduction});
        } else if (!own.FindLayout(layout) || !layout.Stretch(own.shape, aligned)) {
            return RefuseLayout(*tensor);
        }
    }
    return BCAST_OK;
}

// Adds the fewest axes that walk all layouts in step, each of which has so many `steps` left.
bcast_status Frame::AddAxes(int64_t steps, const Tensor& written)
{
    for (; steps > 1; steps /= extents_.at[rank_++]) {
        if (rank_ == BCAST_MAX_RANK) {
            return Fail(refusal_, "the frame of '%s' has more than %d axes, so an input needs a copy",
                        written.Root().name, BCAST_MAX_RANK);
        }
        int64_t& shortest = extents_.at[rank_] = steps;
        for (const Access& access : accesses_) {
            shortest = access.layout.end()[-1].extent < shortest ? access.layout.end()[-1].extent : shortest;
        }
        for (Access& access : accesses_) {
            if (!access.layout.CutAxis(shortest, access.strides.at[rank_])) {
                return RefuseLayout(*access.tensor);
            }
        }
    }
    return BCAST_OK;
}

Frame::PerAxis Frame::StridesOf(const Tensor& tensor) const
{
    for (const Access& access : accesses_) {
        if (access.tensor == &tensor) {
            return access.strides;
        }
    }
    return {};
}

int64_t Frame::Rank() const
{
    for (const Access& access : accesses_) {
        if (rank_ == 1 && access.strides.at[0] > 1) {
            return 2;
        }
    }
    return rank_;
}

int64_t Frame::ExtentOf(const Tensor& tensor, int axis) const
{
    return isIdle_ ? 0 : ExtentOn(OwnShape(tensor), axis);
}

int64_t Frame::ExtentsUpTo(const Tensor& tensor, int axis) const
{
    bcast_shape leading = OwnShape(tensor);
    leading.rank += axis + 1;
    return isIdle_ ? 0 : ElementCount(leading);
}

bool Frame::IsBroadcast(const Tensor& tensor) const
{
    const PerAxis strides = StridesOf(tensor);
    for (int i = 0; i < rank_; ++i) {
        if (extents_.at[i] > 1 && strides.at[i] == 0) {
            return true;
        }
    }
    return false;
}

}  // namespace bcast
