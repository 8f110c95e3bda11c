#include "product_frame.h"

#include <assert.h>
#include <inttypes.h>

#include "status.h"

namespace bcast {

ProductFrame::ProductFrame(Span<Input> inputs, const bcast_shape& output)
    : inputs_(inputs), product_(inputs.back().product), output_(Layout::Dense(output))
{
    if (IsEmpty(output)) {
        rank_ = 2;
        return;
    }
    for (int onOutput = -output.rank; onOutput < -2; ++onOutput) {
        AddToBatch(onOutput);
    }
    Axis rows{product_.lhs.Rows(), -2}, columns{product_.rhs.Columns(), -1};
    for (Axis* axis : {&rows, &columns}) {
        if (axis->extent == 1) {
            AddToBatch(axis->onOutput);
            axis->onOutput = 0;
        }
    }
    if (rank_ > 0 && AreMoreRows(axes_[rank_ - 1], rows)) {
        const Axis outer = axes_[--rank_];
        rows = {outer.extent * rows.extent, rows.extent == 1 ? outer.onOutput : rows.onOutput};
    }
    axes_[rank_++] = rows;
    axes_[rank_++] = columns;
}

bcast_status ProductFrame::Check() const
{
    if (rank_ > BCAST_MAX_RANK) {
        return Fail(BCAST_BAD_SHAPE, "the matmul's frame has %d axes, and at most %d are supported", rank_,
                    BCAST_MAX_RANK);
    }
    if (const int64_t rows = axes_[rank_ - 2].extent; rows >= kExtentLimit) {
        return Fail(BCAST_BAD_SHAPE, "'%s' has %" PRId64 " rows in all, and M must be below 2^31",
                    product_.lhs.tensor->name, rows);
    }
    return BCAST_OK;
}

bool ProductFrame::IsBroadcast(const Input& input) const
{
    const Layout layout = PartInBroadcast(inputs_, input);
    for (int i = 0; i < rank_; ++i) {
        if (axes_[i].extent > 1 && StrideOn(layout, axes_[i]) == 0) {
            return true;
        }
    }
    return false;
}

// Where each matrix starts, in rows.
Layout ProductFrame::MatricesOf(const Factor& factor)
{
    bcast_shape rows = factor.tensor->given->shape;
    rows.extents[rows.rank - 1] = 1;
    Layout layout = Layout::Dense(rows);
    layout.shape.extents[rows.rank - 2] = 1;
    return layout;
}

int64_t ProductFrame::StrideOn(const Layout& layout, const Axis& axis)
{
    return axis.onOutput == 0 ? 0 : layout.StrideOn(axis.onOutput);
}

bool ProductFrame::Continues(const Layout& layout, const Axis& outer, const Axis& inner)
{
    return StrideOn(layout, outer) == StrideOn(layout, inner) * inner.extent;
}

bool ProductFrame::ElementsContinue(const Axis& outer, const Axis& inner) const
{
    for (const Input& input : inputs_) {
        if (!input.IsProduct() && !Continues(PartInBroadcast(inputs_, input), outer, inner)) {
            return false;
        }
    }
    return Continues(output_, outer, inner);
}

void ProductFrame::AddToBatch(int onOutput)
{
    Axis axis{ExtentOn(output_.shape, onOutput), onOutput};
    if (axis.extent == 1) {
        return;
    }
    if (rank_ > 0 && ElementsContinue(axes_[rank_ - 1], axis) &&
        Continues(MatricesOf(product_.lhs), axes_[rank_ - 1], axis) &&
        Continues(MatricesOf(product_.rhs), axes_[rank_ - 1], axis)) {
        axis.extent *= axes_[--rank_].extent;
    }
    axes_[rank_++] = axis;
}

bool ProductFrame::AreMoreRows(const Axis& outer, const Axis& rows) const
{
    return !product_.lhs.isTransposed && StrideOn(MatricesOf(product_.lhs), outer) == rows.extent &&
           StrideOn(MatricesOf(product_.rhs), outer) == 0 && (rows.extent == 1 || ElementsContinue(outer, rows));
}

void ProductFrame::WriteStrides(const Layout& layout, int steppingAxes, int64_t* strides, int rank) const
{
    assert(rank >= rank_);
    for (int slot = rank - 1, i = rank_ - 1; slot >= 0; --slot, --i) {
        strides[slot] = i < 0 || i >= steppingAxes ? 0 : StrideOn(layout, axes_[i]);
    }
}

}  // namespace bcast
