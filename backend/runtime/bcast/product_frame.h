// The frame of a call with a matmul: (batch axes..., M, N), with the product's M and N.
//
// Where the output stretches M or N from 1, that axis joins the batch. Batch axes of extent 1 are
// dropped, and neighbours merge if every tensor steps through the two as through one. The last batch
// axis merges into M on the same terms, so that [B, S, K] @ [K, N] is one matrix.
#pragma once

#include "axes.h"

namespace bcast {

class ProductFrame : public MergedAxes {
public:
    // The last of `inputs` is the product, and they broadcast to `output`.
    ProductFrame(Span<Input> inputs, const bcast_shape& output);

    // Whether a kernel can take it. InferShape asks this.
    bcast_status Check() const;

    // At least 2. An empty output has two axes of extent 0.
    int64_t Rank() const { return rank_; }

    int64_t Depth() const { return product_.Depth(); }

    // These two count the factor's rows as it is stored, and are 0 on M and N.
    template <int rank>
    Axes<rank> LhsStrides() const
    {
        return StridesOf<rank>(MatricesOf(product_.lhs), rank_ - 2);
    }

    template <int rank>
    Axes<rank> RhsStrides() const
    {
        return StridesOf<rank>(MatricesOf(product_.rhs), rank_ - 2);
    }

private:
    static Layout MatricesOf(const Factor& factor);

    void AddToBatch(int onOutput);
    bool AreMoreRows(const Axis& outer, const Axis& rows) const;

    Product product_;
};

}  // namespace bcast
