// What every kind of frame has: axes merged from the output's, and each tensor's strides along them.
#pragma once

#include <assert.h>

#include "shapes.h"

namespace bcast {

// A value for each axis of the frame, outermost first. The kernels' file has the same definition.
template <int rank>
struct Axes {
    int64_t at[rank];
};

class MergedAxes {
public:
    static bool IsPresent(const Input& input) { return !input.IsAbsent(); }

    // Whether an input has fewer elements than the frame.
    bool IsBroadcast(const Input& input) const
    {
        const Layout layout = PartInBroadcast(inputs_, input);
        for (int i = 0; i < rank_; ++i) {
            if (axes_[i].extent > 1 && axes_[i].StrideIn(layout) == 0) {
                return true;
            }
        }
        return false;
    }

    // The rest take a rank of at least the frame's. The axes that it adds come first, and have extent 1.
    template <int rank>
    Axes<rank> Extents() const
    {
        return Padded<rank>(1, [&](int i) { return axes_[i].extent; });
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

protected:
    struct Axis {
        int64_t StrideIn(const Layout& layout) const { return onOutput == 0 ? commonStride : layout.StrideOn(onOutput); }

        // Whether the tensor steps through `outer` and this as through one axis.
        bool Continues(const Axis& outer, const Layout& layout) const
        {
            return outer.StrideIn(layout) == StrideIn(layout) * extent;
        }

        int64_t extent;
        int onOutput;              // the last of the output's axes that merged into it, from -1 down; or 0 for none
        int64_t commonStride = 0;  // of every tensor, if there is none
    };

    MergedAxes(Span<Input> inputs, const bcast_shape& output) : inputs_(inputs), output_(Layout::Dense(output)) {}

    // Whether it continues `outer` in the output, and in every input but a matmul's product.
    bool ElementsContinue(const Axis& outer, const Axis& inner) const
    {
        for (const Input& input : inputs_) {
            if (!input.IsProduct() && !inner.Continues(outer, PartInBroadcast(inputs_, input))) {
                return false;
            }
        }
        return inner.Continues(outer, output_);
    }

    // They are 0 past the first `steppingAxes`.
    template <int rank>
    Axes<rank> StridesOf(const Layout& layout, int steppingAxes) const
    {
        return Padded<rank>(0, [&](int i) { return i < steppingAxes ? axes_[i].StrideIn(layout) : 0; });
    }

    Span<Input> inputs_;
    Layout output_;
    Axis axes_[BCAST_MAX_RANK + 2] = {};  // a matmul's M and N may be further axes
    int rank_ = 0;

private:
    template <int rank, typename ValueOn>
    Axes<rank> Padded(int64_t padding, ValueOn valueOn) const
    {
        assert(rank >= rank_);
        Axes<rank> values;
        for (int slot = 0, i = rank_ - rank; slot < rank; ++slot, ++i) {
            values.at[slot] = i < 0 ? padding : valueOn(i);
        }
        return values;
    }
};

}  // namespace bcast
