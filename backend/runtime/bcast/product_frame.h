// The frame of a call with a matmul: (batch axes..., M, N), with the product's M and N.
//
// Where the output stretches M or N from 1, that axis joins the batch. Batch axes of extent 1 are
// dropped, and neighbours merge if every tensor steps through the two as through one. The last batch
// axis merges into M on the same terms, so that [B, S, K] @ [K, N] is one matrix.
#pragma once

#include "frame.h"

namespace bcast {

class ProductFrame {
public:
    // The last of `inputs` is the product, and they broadcast to `output`.
    ProductFrame(Span<Input> inputs, const bcast_shape& output);

    // Whether a kernel can take it. InferShape asks this.
    bcast_status Check() const;

    // At least 2. An empty output has two axes of extent 0.
    int64_t Rank() const { return rank_; }

    int64_t Depth() const { return product_.Depth(); }

    static bool IsPresent(const Input& input) { return !input.IsAbsent(); }

    // Whether an input has fewer elements than the frame.
    bool IsBroadcast(const Input& input) const;

    // The rest take a rank of at least Rank(). The axes that it adds come first, and have extent 1.
    template <int rank>
    Axes<rank> Extents() const
    {
        Axes<rank> extents;
        for (int slot = rank - 1, i = rank_ - 1; slot >= 0; --slot, --i) {
            extents.at[slot] = i < 0 ? 1 : axes_[i].extent;
        }
        return extents;
    }

    // In elements, and 0 where the input is broadcast.
    template <int rank>
    Axes<rank> Strides(const Input& input) const
    {
        return StridesOf<rank>(PartInBroadcast(inputs_, input), rank_);
    }

    template <int rank>
    Axes<rank> OutputStrides() const
    {
        return StridesOf<rank>(output_, rank_);
    }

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
    struct Axis {
        int64_t extent;
        int onOutput;  // the last of the output's axes that merged into it, from -1 down; or 0 for none
    };

    static Layout MatricesOf(const Factor& factor);
    static int64_t StrideOn(const Layout& layout, const Axis& axis);
    static bool Continues(const Layout& layout, const Axis& outer, const Axis& inner);

    bool ElementsContinue(const Axis& outer, const Axis& inner) const;
    void AddToBatch(int onOutput);
    bool AreMoreRows(const Axis& outer, const Axis& rows) const;
    void WriteStrides(const Layout& layout, int steppingAxes, int64_t* strides, int rank) const;

    template <int rank>
    Axes<rank> StridesOf(const Layout& layout, int steppingAxes) const
    {
        Axes<rank> strides;
        WriteStrides(layout, steppingAxes, strides.at, rank);
        return strides;
    }

    Span<Input> inputs_;
    Product product_;
    Layout output_;
    Axis axes_[BCAST_MAX_RANK + 2] = {};
    int rank_ = 0;
};

}  // namespace bcast
