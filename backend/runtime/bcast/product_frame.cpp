#include "product_frame.h"

#include <inttypes.h>

#include "status.h"

namespace bcast {

ProductFrame::ProductFrame(Span<Input> inputs, const bcast_shape& output)
    : MergedAxes(inputs, output), product_(inputs.back().product)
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

// Where each matrix starts, in rows.
Layout ProductFrame::MatricesOf(const Factor& factor)
{
    bcast_shape rows = factor.tensor->given->shape;
    rows.extents[rows.rank - 1] = 1;
    Layout layout = Layout::Dense(rows);
    layout.shape.extents[rows.rank - 2] = 1;
    return layout;
}

void ProductFrame::AddToBatch(int onOutput)
{
    Axis axis{ExtentOn(output_.shape, onOutput), onOutput};
    if (axis.extent == 1) {
        return;
    }
    if (rank_ > 0 && ElementsContinue(axes_[rank_ - 1], axis) &&
        axis.Continues(axes_[rank_ - 1], MatricesOf(product_.lhs)) &&
        axis.Continues(axes_[rank_ - 1], MatricesOf(product_.rhs))) {
        axis.extent *= axes_[--rank_].extent;
    }
    axes_[rank_++] = axis;
}

bool ProductFrame::AreMoreRows(const Axis& outer, const Axis& rows) const
{
    return !product_.lhs.isTransposed && outer.StrideIn(MatricesOf(product_.lhs)) == rows.extent &&
           outer.StrideIn(MatricesOf(product_.rhs)) == 0 && (rows.extent == 1 || ElementsContinue(outer, rows));
}

}  // namespace bcast
