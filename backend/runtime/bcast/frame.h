// The common frame of a call's inputs: padded, with unit axes dropped and like axes merged.
#pragma once

#include "shapes.h"

namespace bcast {

// A value for each axis of the frame, outermost first. The kernels' file has the same definition.
template <int rank>
struct Axes {
    int64_t at[rank];
};

class Frame {
public:
    // `output` is the shape that InferShape gave for `inputs`.
    Frame(Span<Input> inputs, const bcast_shape& output);

    // At least 1. An empty output has one axis of extent 0.
    int64_t Rank() const;

    static bool IsPresent(const Input& input) { return !input.IsAbsent(); }

    // Whether an input has fewer elements than the frame.
    bool IsBroadcast(const Input& input) const;

    // The rest take a rank of at least Rank(). The axes that it adds come first, and have extent 1.
    template <int rank>
    Axes<rank> Extents() const
    {
        Axes<rank> extents;
        WriteExtents(extents.at, rank);
        return extents;
    }

    // In elements, and 0 where the input is broadcast.
    template <int rank>
    Axes<rank> Strides(const Input& input) const
    {
        Axes<rank> strides;
        WriteStrides(PartInBroadcast(inputs_, input), strides.at, rank);
        return strides;
    }

    template <int rank>
    Axes<rank> OutputStrides() const
    {
        Axes<rank> strides;
        WriteStrides(output_, strides.at, rank);
        return strides;
    }

private:
    struct Axis {
        int64_t extent;
        int onOutput;  // the last of the output's axes that merged into it, from -1 down; or 0 for all
    };

    static int64_t StrideOn(const Layout& layout, const Axis& axis);
    void WriteExtents(int64_t* extents, int rank) const;
    void WriteStrides(const Layout& layout, int64_t* strides, int rank) const;

    Span<Input> inputs_;
    Layout output_;
    Axis axes_[BCAST_MAX_RANK] = {};
    int rank_ = 0;
};

}  // namespace bcast
