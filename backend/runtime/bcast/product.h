// An operator's matmul: which inputs multiply, and the shape that they give.
#pragma once

#include "abi.h"

namespace bcast {

struct Input;

// M, N and K are each below it.
constexpr int64_t kExtentLimit = int64_t{1} << 31;

struct Factor {
    constexpr Factor Transposed() const { return {tensor, scale, true}; }

    // Which of the stored axes is `axis` of the factor as it is multiplied. The last is -1.
    int StoredAxis(int axis) const { return isTransposed && axis >= -2 ? -3 - axis : axis; }

    // The next two are for an input that is given, and has at least two axes.
    int64_t Rows() const;
    int64_t Columns() const;

    const Input* tensor = nullptr;
    const Input* scale = nullptr;
    bool isTransposed = false;
};

struct Product {
    // Checks that the factors multiply. Each must have passed the checks on its own pattern.
    bcast_status FindShape(bcast_shape& shape) const;

    int64_t Depth() const { return lhs.Columns(); }

    Factor lhs, rhs;
};

}  // namespace bcast
