// The two 16-bit floats, for a CPU that has neither. Narrowing rounds to nearest, ties to even.
#pragma once

#include <stdint.h>

namespace bcast {

template <int kFractionBits>
class NarrowFloat {
public:
    NarrowFloat() = default;

    NarrowFloat(float value) : bits_(__builtin_signbit(value) ? kSign : 0)
    {
        const double size = __builtin_fabs(value);
        if (__builtin_isnan(size)) {
            bits_ |= kInfinity | kOne / 2;
        } else if (size >= __builtin_ldexp(1.0, kBias + 1)) {
            bits_ |= kInfinity;
        } else if (size != 0) {
            const int exponent = __builtin_ilogb(size) < 1 - kBias ? 1 - kBias : __builtin_ilogb(size);
            const int units = static_cast<int>(__builtin_nearbyint(__builtin_ldexp(size, kFractionBits - exponent)));
            // The leading 1 adds to the exponent's field, as does a carry from rounding.
            bits_ |= (exponent + kBias - 1) * kOne + units;
        }
    }

    explicit operator float() const
    {
        const int field = (bits_ & kInfinity) / kOne, fraction = bits_ % kOne;
        const float size = field == kInfinity / kOne ? (fraction == 0 ? __builtin_inff() : __builtin_nanf(""))
                           : field == 0              ? __builtin_ldexpf(fraction, 1 - kBias - kFractionBits)
                                                     : __builtin_ldexpf(kOne + fraction, field - kBias - kFractionBits);
        return bits_ & kSign ? -size : size;
    }

private:
    static constexpr int kSign = 0x8000;
    static constexpr int kOne = 1 << kFractionBits;
    static constexpr int kInfinity = kSign - kOne;
    static constexpr int kBias = kInfinity / kOne / 2;

    uint16_t bits_;
};

using Half = NarrowFloat<10>;
using BFloat16 = NarrowFloat<7>;

}  // namespace bcast
