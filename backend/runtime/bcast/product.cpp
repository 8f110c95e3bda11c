#include "product.h"

#include <inttypes.h>

#include <utility>

#include "frame.h"
#include "status.h"

namespace bcast {
namespace {

// A pair of scales covers this many elements along K.
constexpr int64_t kScalePair = 64;

bcast_status CheckIsMatrix(const Tensor* input)
{
    return input == nullptr || input->shape.rank >= 2
               ? BCAST_OK
               : Fail(BCAST_BAD_SHAPE, "'%s' is %s, and a matmul takes at least two axes", input->name,
                      Show(input->shape).c_str());
}

bcast_status CheckLimit(char letter, int64_t extent)
{
    return extent < kExtentLimit ? BCAST_OK
                                 : Fail(BCAST_BAD_SHAPE, "%c is %" PRId64 ", and must be below 2^31", letter, extent);
}

bcast_status CheckExtents(const Factor& lhs, const Factor& rhs)
{
    const int64_t depth = lhs.Columns();
    if (depth != rhs.Rows()) {
        return Fail(BCAST_BAD_SHAPE, "K is %" PRId64 " in %s, but %" PRId64 " in %s", depth,
                    Show(*lhs.tensor).c_str(), rhs.Rows(), Show(*rhs.tensor).c_str());
    }
    if (lhs.tensor->given->dtype == BCAST_F4E2M1FN && depth % 2 != 0) {
        return Fail(BCAST_BAD_SHAPE, "K is %" PRId64 ", and f4e2m1fn needs it even: two elements share a byte", depth);
    }
    BCAST_TRY(CheckLimit('M', lhs.Rows()));
    BCAST_TRY(CheckLimit('K', depth));
    return CheckLimit('N', rhs.Columns());
}

bcast_status CheckScale(const Factor& factor, int64_t depth)
{
    bcast_shape wanted = factor.tensor->shape;
    wanted.extents[wanted.rank - 1] = 2 * ((depth + kScalePair - 1) / kScalePair);
    return factor.scale == nullptr || AreEqual(factor.scale->shape, wanted)
               ? BCAST_OK
               : Fail(BCAST_BAD_SHAPE, "the scale '%s' is %s, but %s needs %s", factor.scale->name,
                      Show(factor.scale->shape).c_str(), Show(*factor.tensor).c_str(), Show(wanted).c_str());
}

}  // namespace

int64_t Factor::Rows() const { return ExtentOn(tensor->shape, StoredAxis(-2)); }

int64_t Factor::Columns() const { return ExtentOn(tensor->shape, StoredAxis(-1)); }

bcast_status Product::CheckFactorsIn(const bcast_shape& output) const
{
    for (const Factor* factor : {&lhs, &rhs}) {
        const int depthAxis = factor == &lhs ? -1 : -2;
        for (int axis = -1; axis >= -output.rank; --axis) {
            const int64_t extent = axis == depthAxis ? 1 : ExtentOn(output, axis);
            BCAST_TRY(CheckNotStretched(*factor->tensor, factor->StoredAxis(axis), extent));
        }
    }
    return BCAST_OK;
}

bcast_status Multiply(const Factor& lhs, const Factor& rhs, Product* product)
{
    for (const Tensor* input : {lhs.tensor, rhs.tensor, lhs.scale, rhs.scale}) {
        BCAST_TRY(CheckIsMatrix(input));
    }
    BCAST_TRY(CheckExtents(lhs, rhs));
    BCAST_TRY(CheckScale(lhs, lhs.Columns()));
    BCAST_TRY(CheckScale(rhs, lhs.Columns()));

    const bcast_shape &left = lhs.tensor->shape, &right = rhs.tensor->shape;
    product->lhs = lhs;
    product->rhs = rhs;
    bcast_shape& shape = product->shape;
    shape = {left.rank > right.rank ? left.rank : right.rank, {}};
    for (int axis = -shape.rank; axis < -2; ++axis) {
        const int64_t ours = ExtentOn(left, axis), theirs = ExtentOn(right, axis);
        if (ours != theirs && ours != 1 && theirs != 1) {
            return Fail(BCAST_BAD_SHAPE, "cannot broadcast the leading axes of %s with those of %s",
                        Show(*rhs.tensor).c_str(), Show(*lhs.tensor).c_str());
        }
        shape.extents[shape.rank + axis] = ours == 1 ? theirs : ours;
    }
    shape.extents[shape.rank - 2] = lhs.Rows();
    shape.extents[shape.rank - 1] = rhs.Columns();
    return BCAST_OK;
}

bcast_status Frame::Find(const Product& product, Tensors tensors)
{
    const bcast_shape& shape = tensors.end()[-1]->shape;
    BCAST_TRY(product.CheckFactorsIn(shape));
    BCAST_TRY(AddAccesses(tensors, shape));
    depth_ = product.Depth();
    // Until AddMatmulAxes, the strides are those on the axes of the broadcast.
    for (Access& access : accesses_) {
        for (int i = 0; i < shape.rank && !IsEmpty(shape); ++i) {
            if (!access.layout.CutAxis(ExtentOn(shape, -1 - i), access.strides.at[i])) {
                return RefuseLayout(*access.tensor);
            }
        }
    }
    if (IsEmpty(shape)) {
        accesses_.insert(accesses_.end(), 2, {nullptr});
        rank_ = 2;
        isIdle_ = true;
        return BCAST_OK;
    }
    int64_t rowLengths[2];
    AddFactor(product.lhs, -2, &rowLengths[0]);
    AddFactor(product.rhs, -1, &rowLengths[1]);
    AddMatmulAxes(product, shape, rowLengths);
    if (rank_ > BCAST_MAX_RANK) {
        return Fail(BCAST_BAD_SHAPE, "the matmul's frame has %d axes, and at most %d are supported", rank_,
                    BCAST_MAX_RANK);
    }
    return extents_.at[1] < kExtentLimit
               ? BCAST_OK
               : Fail(BCAST_BAD_SHAPE, "'%s' has %" PRId64 " rows in all, and M must be below 2^31",
                      product.lhs.tensor->name, extents_.at[1]);
}

// Adds a factor as an operand that has its batch axes and `ownAxis`, which is -2 for M or -1 for N.
void Frame::AddFactor(const Factor& factor, int ownAxis, int64_t* rowLength)
{
    const bcast_shape& stored = factor.tensor->shape;
    PerAxis& strides = accesses_.emplace_back(Access{nullptr}).strides;
    int64_t stride = 1;
    for (int i = 0; i < stored.rank; ++i) {
        // An extent of 0 counts as 1, so that a factor keeps its strides when K is 0.
        const int64_t extent = ExtentOn(stored, -1 - i);
        strides.at[i] = extent > 1 ? stride : 0;
        stride *= extent > 1 ? extent : 1;
        *rowLength = i == 0 ? stride : *rowLength;
    }
    if (factor.isTransposed) {
        std::swap(strides.at[0], strides.at[1]);
    }
    strides.at[2 + ownAxis] = 0;
}

void Frame::AddMatmulAxes(const Product& product, const bcast_shape& shape, const int64_t* rowLengths)
{
    // `sources` has the axis of the broadcast, innermost first, whose strides each axis of the frame takes.
    // If the product has one row or one column, the broadcast's axis in that place is a batch axis.
    constexpr int kNone = BCAST_MAX_RANK;
    const int64_t m = product.lhs.Rows(), n = product.rhs.Columns();
    int sources[BCAST_MAX_RANK + 2] = {n == 1 ? kNone : 0, m == 1 ? kNone : 1};
    extents_ = {{n, m}};
    rank_ = 2;
    Access* factors = &accesses_.end()[-2];
    for (int i = 0; i < shape.rank; ++i) {
        const int64_t extent = ExtentOn(shape, -1 - i);
        if (extent == 1 || (i == 0 && n != 1) || (i == 1 && m != 1)) {
            continue;
        }
        const int last = rank_ - 1;
        bool merges = last > 1 || !product.lhs.isTransposed;
        if (sources[last] == kNone) {
            // Consecutive matrices of one row that share their right factor are one matrix.
            merges &= factors[0].strides.at[i] == rowLengths[0] && factors[1].strides.at[i] == 0;
            sources[last] = merges ? i : kNone;
        } else {
            for (const Access& access : accesses_) {
                merges &= access.strides.at[i] == access.strides.at[sources[last]] * extents_.at[last];
            }
        }
        if (merges) {
            extents_.at[last] *= extent;
        } else {
            sources[rank_] = i;
            extents_.at[rank_++] = extent;
        }
    }
    for (Access& access : accesses_) {
        const PerAxis broadcast = access.strides;
        for (int i = 0; i < rank_; ++i) {
            const int64_t stride = broadcast.at[sources[i]];
            access.strides.at[i] = &access < factors ? stride : i < 2 ? 0 : stride / rowLengths[&access - factors];
        }
    }
}

}  // namespace bcast
