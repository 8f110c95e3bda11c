// Cast on tensors in UB, between the types and in the modes that every chip has.
#pragma once

#include "tensor_ops.h"

namespace bcast_cpu {

template <typename To, typename From>
inline constexpr bool kHasCast =
    (kIsOneOf<From, int8_t, uint8_t> && kIsOneOf<To, half>) || (kIsOneOf<From, int16_t> && kIsOneOf<To, half, float>) ||
    (kIsOneOf<From, half> && kIsOneOf<To, int8_t, uint8_t, int16_t, int32_t, float>) ||
    (kIsOneOf<From, bfloat16_t, int64_t> && kIsOneOf<To, int32_t, float>) ||
    (kIsOneOf<From, int32_t> && kIsOneOf<To, int16_t, int64_t, float>) ||
    (kIsOneOf<From, float> && kIsOneOf<To, int16_t, int32_t, int64_t, half, bfloat16_t, float>);

template <typename To, typename From, AscendC::RoundMode mode>
To CastElement(From x)
{
    if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
        return x < lane::kLeast<To> ? lane::kLeast<To> : x > lane::kMost<To> ? lane::kMost<To> : x;
    } else if constexpr (std::is_integral_v<To>) {
        return lane::Cast<To, From, mode, true>(x);
    } else if constexpr (std::is_same_v<To, From>) {
        return lane::Whole<mode>(x);
    } else {
        const float wide = static_cast<float>(x);
        if (std::is_same_v<To, float> || !runningCore.saturatesFloats) {
            return wide;
        }
        const float most = std::is_same_v<To, half> ? 65504.0f : 0x1.fep127f;
        return __builtin_isnan(wide) ? 0.0f : __builtin_fminf(__builtin_fmaxf(wide, -most), most);
    }
}

}  // namespace bcast_cpu

namespace AscendC {

template <typename To, typename From>
void Cast(const LocalTensor<To>& dst, const LocalTensor<From>& src, RoundMode mode, uint32_t count,
          bcast_cpu::Line line = __builtin_LINE())
{
    using namespace bcast_cpu;
    static_assert(kHasCast<To, From>, "Cast does not take this pair of types here");
    constexpr bool isWhole = !std::is_integral_v<From> && (std::is_integral_v<To> || std::is_same_v<To, From>);
    constexpr bool rounds = isWhole || (!std::is_integral_v<To> && sizeof(To) <= sizeof(From));
    const Call call{"Cast", line};
    if (mode == (rounds ? RoundMode::CAST_RINT : RoundMode::CAST_NONE)) {
        return MapTensors<CastElement<To, From, RoundMode::CAST_RINT>>(call, count, dst, src);
    }
    if constexpr (isWhole) {
        switch (mode) {
            case RoundMode::CAST_FLOOR:
                return MapTensors<CastElement<To, From, RoundMode::CAST_FLOOR>>(call, count, dst, src);
            case RoundMode::CAST_CEIL:
                return MapTensors<CastElement<To, From, RoundMode::CAST_CEIL>>(call, count, dst, src);
            case RoundMode::CAST_TRUNC:
                return MapTensors<CastElement<To, From, RoundMode::CAST_TRUNC>>(call, count, dst, src);
            default:
                break;
        }
    }
    call.Fail("unsupported", "has a mode that the chip lacks for these types, or that the CPU build does not model");
}

}  // namespace AscendC
