// The tiling functions are written with these. No number that they divide is negative.
#pragma once

#include <stdint.h>

namespace bcast::arithmetic {

constexpr int64_t Min(int64_t a, int64_t b) { return a < b ? a : b; }
constexpr int64_t Max(int64_t a, int64_t b) { return a > b ? a : b; }
constexpr int64_t DivideUp(int64_t a, int64_t b) { return (a + (b - 1)) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t multiple) { return DivideUp(a, multiple) * multiple; }

}  // namespace bcast::arithmetic
