// Views of inputs: operands that the host derives from a caller's tensor, with no copy.
#pragma once

#include "abi.h"

namespace bcast {

struct Input;

// Where a tensor's elements lie in the memory that the caller passed, in elements.
struct Layout {
    static Layout Dense(const bcast_shape& shape);

    // The last axis is -1. It is 0 where the tensor has no such axis, or one of extent 1.
    int64_t StrideOn(int axis) const;

    bcast_shape shape;
    int64_t strides[BCAST_MAX_RANK];
    int64_t offset;
};

struct View {
    enum Kind { kNone, kSplit, kAlong, kIndex };

    // One of `parts` equal pieces of an axis.
    static constexpr View Split(const Input* source, int parts, int part, int64_t axis)
    {
        return {kSplit, source, axis, parts, part, nullptr};
    }

    // With its first axis on `axis` of the other operands' broadcast.
    static constexpr View Along(const Input* source, int64_t axis) { return {kAlong, source, axis, 0, 0, nullptr}; }

    // NumPy's indexing, with a character for each item: ':', 'N' for None, and '.' for "...".
    static constexpr View Index(const Input* source, const char* items) { return {kIndex, source, 0, 0, 0, items}; }

    // On another rank, where it lies as it does here.
    static constexpr View Remote(const Input* source) { return Index(source, "."); }

    // Turns the source's layout into the view's. Only an Along needs `others`.
    bcast_status Apply(const char* sourceName, const bcast_shape& others, Layout& layout) const;

    Kind kind;
    const Input* source;
    int64_t axis;
    int parts, part;
    const char* items;
};

}  // namespace bcast
