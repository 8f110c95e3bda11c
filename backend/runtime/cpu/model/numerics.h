// What a vector instruction computes in one lane. Build with -ffp-contract=off.
#pragma once

#include "memory.h"

// Strips the brackets from a macro argument, for the tables of instructions.
#define BCAST_LIST(...) __VA_ARGS__

namespace bcast_cpu::lane {

// Div, Sqrt and Exp take subnormals as zero, and give zero for them.
inline float Flushed(float x) { return __builtin_fabsf(x) < __FLT_MIN__ ? x * 0.0f : x; }

template <typename T> T Same(T x) { return x; }
template <typename T> T Neg(T x) { return -x; }
template <typename T> T Relu(T x) { return x <= T{0} ? T{0} : x; }
template <typename T> T Add(T a, T b) { return a + b; }
template <typename T> T Sub(T a, T b) { return a - b; }
template <typename T> T Mul(T a, T b) { return a * b; }
template <typename T> T Div(T a, T b) { return Flushed(Flushed(a) / Flushed(b)); }
template <typename T> T Sqrt(T x) { return Flushed(__builtin_sqrtf(Flushed(x))); }
template <typename T> T Exp(T x) { return Flushed(static_cast<float>(__builtin_exp(Flushed(x)))); }
template <typename T> T AddRelu(T a, T b) { return Relu(Add(a, b)); }
template <typename T> T SubRelu(T a, T b) { return Relu(Sub(a, b)); }

// These round once.
template <typename T> T MulAdd(T a, T b, T c) { return __builtin_fmaf(a, b, c); }
template <typename T> T MulAddRelu(T a, T b, T c) { return Relu(MulAdd(a, b, c)); }

// A result is defined if all its operands are.
template <auto function, typename... T>
auto Apply(Value<T>... operands) -> Value<decltype(function(operands.value...))>
{
    return {function(operands.value...), (operands.isDefined && ...)};
}

}  // namespace bcast_cpu::lane
