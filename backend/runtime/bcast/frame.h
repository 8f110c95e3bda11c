// The common frame of a call's inputs: padded, with unit axes dropped and like axes merged.
#pragma once

#include "axes.h"

namespace bcast {

class Frame : public MergedAxes {
public:
    // `output` is the shape that InferShape gave for `inputs`.
    Frame(Span<Input> inputs, const bcast_shape& output);

    // At least 1. An empty output has one axis of extent 0.
    int64_t Rank() const;
};

}  // namespace bcast
