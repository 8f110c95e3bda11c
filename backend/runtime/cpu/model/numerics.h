// What a vector instruction computes in one lane, no better than the documentation promises.
#pragma once

#include <type_traits>

#include "../../bcast/narrow_floats.h"
#include "memory.h"

// Strips the brackets from a macro argument, for the tables of instructions.
#define BCAST_LIST(...) __VA_ARGS__

using half = bcast::Half;
using bfloat16_t = bcast::BFloat16;

namespace AscendC {

enum class CMPMODE { LT, GT, EQ, LE, GE, NE };
enum class RoundMode { UNKNOWN, CAST_NONE, CAST_RINT, CAST_FLOOR, CAST_CEIL, CAST_TRUNC };

inline float ToFloat(bfloat16_t x) { return static_cast<float>(x); }

}  // namespace AscendC

namespace bcast_cpu {

template <typename T, typename... Types>
inline constexpr bool kIsOneOf = (std::is_same_v<T, Types> || ...);

}  // namespace bcast_cpu

namespace bcast_cpu::lane {

// Where the hardware promises nothing, a lane gets a value that no one could want.
inline constexpr int kUnspecified = 85;

// The type in which arithmetic on T wraps around.
template <typename T>
using Wrapping = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;

template <typename T>
inline constexpr T kLeast = std::is_signed_v<T> ? static_cast<T>(uint64_t{1} << (8 * sizeof(T) - 1)) : 0;

template <typename T>
inline constexpr T kMost = static_cast<T>(~kLeast<T>);

// On some chips, Div, Sqrt, Exp and Ln take subnormals as zero, and give zero for them.
inline double Flushed(float x) { return kFlushesSubnormals && __builtin_fabsf(x) < __FLT_MIN__ ? x * 0.0f : x; }

// They are also only within 1 ulp. Of the two floats around `exact`, this is the even one.
inline float Approximate(double exact)
{
    const float nearest = static_cast<float>(exact);
    const double outward = __builtin_fabs(exact) - __builtin_fabsf(nearest);
    int32_t bits;
    memcpy(&bits, &nearest, sizeof bits);
    bits += (bits & 1) * ((outward > 0) - (outward < 0));
    float even;
    memcpy(&even, &bits, sizeof even);
    return static_cast<float>(Flushed(__builtin_isfinite(even) ? even : nearest));
}

template <typename T> T Same(T x) { return x; }
template <typename T> T Neg(T x) { return -Wrapping<T>(x); }
template <typename T> T Relu(T x) { return x <= T{0} ? T{0} : x; }
template <typename T> T Abs(T x) { return x < T{0} ? Neg(x) : x == T{0} ? T{0} : x; }
template <typename T> T Add(T a, T b) { return Wrapping<T>(a) + Wrapping<T>(b); }
template <typename T> T Sub(T a, T b) { return Wrapping<T>(a) - Wrapping<T>(b); }
template <typename T> T Mul(T a, T b) { return Wrapping<T>(a) * Wrapping<T>(b); }
template <typename T> T AddRelu(T a, T b) { return Relu(Add(a, b)); }
template <typename T> T SubRelu(T a, T b) { return Relu(Sub(a, b)); }

// These keep a NaN, and take -0 as less than 0.
template <typename T> bool IsNegative(T x) { return __builtin_signbit(static_cast<double>(x)); }
template <typename T> T Max(T a, T b) { return a > b || a != a || (a == b && IsNegative(b)) ? a : b; }
template <typename T> T Min(T a, T b) { return a < b || a != a || (a == b && IsNegative(a)) ? a : b; }

template <typename T> T And(T a, T b) { return a & b; }
template <typename T> T Or(T a, T b) { return a | b; }
template <typename T> T Xor(T a, T b) { return a ^ b; }
template <typename T> T Not(T x) { return x ^ static_cast<T>(-1); }

template <typename T> bool IsShift(T count) { return static_cast<uint64_t>(count) < 8 * sizeof(T); }
template <typename T> T ShiftRight(T x, T count) { return IsShift(count) ? x >> count : kUnspecified; }

// On a signed type, the sign bit stays where it is.
template <typename T>
T ShiftLeft(T x, T count)
{
    return IsShift(count) ? (Wrapping<T>(x) << count & kMost<T>) | (x & kLeast<T>) : kUnspecified;
}

template <typename T> T Sqrt(T x) { return Approximate(__builtin_sqrt(Flushed(x))); }
template <typename T> T Exp(T x) { return Approximate(__builtin_exp(Flushed(x))); }
template <typename T> T Ln(T x) { return Approximate(__builtin_log(Flushed(x))); }
template <typename T> T ExactDiv(T a, T b) { return a / b; }

template <typename T>
T Div(T a, T b)
{
    if constexpr (std::is_integral_v<T>) {
        return b == 0 || (a == kLeast<T> && b == -1) ? kUnspecified : a / b;
    } else {
        return Approximate(Flushed(a) / Flushed(b));
    }
}

template <typename T> T MulAdd(T a, T b, T c) { return kMulAddRoundings == 1 ? __builtin_fmaf(a, b, c) : Add(Mul(a, b), c); }
template <typename T> T MulAddRelu(T a, T b, T c) { return Relu(MulAdd(a, b, c)); }

template <AscendC::CMPMODE mode, typename T>
bool Compare(T a, T b)
{
    // In the order of CMPMODE.
    const bool results[] = {(a < b), (a > b), (a == b), (a <= b), (a >= b), (a != b)};
    return results[static_cast<int>(mode)];
}

// A result of zero loses its sign.
template <AscendC::RoundMode mode>
float Whole(float x)
{
    using AscendC::RoundMode;
    static_assert(mode != RoundMode::UNKNOWN, "rounding to a whole number needs a mode");
    const float whole = mode == RoundMode::CAST_FLOOR   ? __builtin_floorf(x)
                        : mode == RoundMode::CAST_CEIL  ? __builtin_ceilf(x)
                        : mode == RoundMode::CAST_TRUNC ? __builtin_truncf(x)
                                                        : __builtin_nearbyintf(x);
    return whole + 0.0f;
}

template <typename To, typename From, AscendC::RoundMode mode, bool saturates>
To Cast(From x)
{
    if constexpr (std::is_integral_v<To> && !std::is_integral_v<From>) {
        static_assert(saturates, "the CPU build models a cast from a float to an integer only with SAT");
        const float whole = Whole<mode>(static_cast<float>(x));
        if (whole >= static_cast<float>(kMost<To>)) {
            return kMost<To>;
        }
        return __builtin_isnan(whole) ? 0 : whole <= static_cast<float>(kLeast<To>) ? kLeast<To> : static_cast<To>(whole);
    } else {
        static_assert(!saturates && (mode == AscendC::RoundMode::UNKNOWN || mode == AscendC::RoundMode::CAST_RINT),
                      "the CPU build models this cast only with NO_SAT and CAST_RINT");
        return static_cast<To>(x);
    }
}

// A result is defined if all its operands are.
template <auto function, typename... T>
inline auto Apply(Value<T>... operands) -> Value<decltype(function(operands.value...))>
{
    return {function(operands.value...), (operands.isDefined && ...)};
}

}  // namespace bcast_cpu::lane
