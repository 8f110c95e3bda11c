// Vector instructions on the first `count` elements of tensors in UB.
#pragma once

#include "numerics.h"
#include "tensors.h"

namespace bcast_cpu {

// A tensor with one bit for each element, the first in the lowest bit of its first byte.
struct Bits {
    Address address;
};

template <typename T>
int64_t BytesOf(const AscendC::LocalTensor<T>&, int64_t count) { return count * sizeof(T); }

inline int64_t BytesOf(Bits, int64_t count) { return (count + 7) / 8; }

// A source is a tensor, or a scalar that stands in every lane.
template <typename Source>
bool ReadsSource(const Work& work, const Source& source, int64_t count)
{
    if constexpr (std::is_arithmetic_v<Source> || kIsOneOf<Source, half, bfloat16_t>) {
        return true;
    } else {
        return work.Reads(source.address, BytesOf(source, count), kBlockBytes);
    }
}

inline Value<bool> ElementOf(Bits source, int64_t i)
{
    const int bit = 1 << i % 8;
    return {(source.address.Byte(i / 8) & bit) != 0, (source.address.UndefinedBits(i / 8) & bit) == 0};
}

template <typename T>
inline Value<T> ElementOf(const AscendC::LocalTensor<T>& source, int64_t i) { return source.address.template Load<T>(i); }

template <typename T>
inline Value<T> ElementOf(const T& scalar, int64_t) { return {scalar, true}; }

// Records an instruction and its accesses, and says whether it can run.
template <typename Destination, typename... Sources>
bool Issue(Call call, int64_t count, const Destination& dst, const Sources&... sources)
{
    const Work work("V", call.name, call.line);
    // The chip need not treat a count of 0 as no work.
    if (!work.InRange("count", count, 1, INT32_MAX)) {
        return false;
    }
    const bool canRead = (ReadsSource(work, sources, count) && ...);
    return work.Writes(dst.address, BytesOf(dst, count), kBlockBytes) && canRead;
}

template <auto function, typename T, typename... Sources>
void MapTensors(Call call, int64_t count, const AscendC::LocalTensor<T>& dst, const Sources&... sources)
{
    if (Issue(call, count, dst, sources...)) {
        for (int64_t i = 0; i < count; ++i) {
            dst.address.Store(i, lane::Apply<function>(ElementOf(sources, i)...));
        }
    }
}

// Each bit of the result is defined if that bit of every source is, as the end of a mask needs.
template <auto function, typename T, typename... Sources>
void MapBits(Call call, int32_t count, const AscendC::LocalTensor<T>& dst, const Sources&... sources)
{
    static_assert(kIsOneOf<T, int16_t, uint16_t>, "this instruction takes only 16-bit integers");
    if (Issue(call, count, dst, sources...)) {
        for (int64_t i = 0; i < count * int64_t{sizeof(T)}; ++i) {
            dst.address.SetByte(i, function(sources.address.Byte(i)...), (sources.address.UndefinedBits(i) | ...));
        }
    }
}

// The type in which the CPU compares T.
template <typename T>
using Ordered = std::conditional_t<std::is_integral_v<T>, T, float>;

template <typename T> T MaxOf(T a, T b) { return lane::Max(Ordered<T>(a), Ordered<T>(b)); }
template <typename T> T MinOf(T a, T b) { return lane::Min(Ordered<T>(a), Ordered<T>(b)); }

}  // namespace bcast_cpu

// `parameters` stand between `dst` and `count`. The rest are the operands of the lane function.
#define BCAST_TENSOR_OP(Name, types, parameters, function, ...)                                       \
    template <typename T>                                                                             \
    void Name(const LocalTensor<T>& dst, BCAST_LIST parameters, const int32_t& count,                 \
              bcast_cpu::Line line = __builtin_LINE())                                                \
    {                                                                                                 \
        static_assert(bcast_cpu::kIsOneOf<T, BCAST_LIST types>, #Name " does not take this type here"); \
        bcast_cpu::MapTensors<bcast_cpu::function<T>>({#Name, line}, count, dst, __VA_ARGS__);        \
    }

#define BCAST_BIT_OP(Name, parameters, ...)                                                         \
    template <typename T>                                                                           \
    void Name(const LocalTensor<T>& dst, BCAST_LIST parameters, const int32_t& count,               \
              bcast_cpu::Line line = __builtin_LINE())                                              \
    {                                                                                               \
        bcast_cpu::MapBits<bcast_cpu::lane::Name<uint8_t>>({#Name, line}, count, dst, __VA_ARGS__); \
    }

// The types that every chip has, but for arithmetic on half, which the CPU build does not model.
#define BCAST_FLOAT (float)
#define BCAST_NUMBERS (float, int32_t, int16_t)
#define BCAST_ORDERED (float, half, int32_t, int16_t)
#define BCAST_INTEGERS (int32_t, uint32_t, int16_t, uint16_t)
#define BCAST_UNARY (const LocalTensor<T>& a)
#define BCAST_BINARY (const LocalTensor<T>& a, const LocalTensor<T>& b)
#define BCAST_WITH_SCALAR (const LocalTensor<T>& a, const T& b)

namespace AscendC {

BCAST_TENSOR_OP(Duplicate, (float, half, bfloat16_t, int32_t, uint32_t, int16_t, uint16_t), (const T& a), lane::Same, a)
BCAST_TENSOR_OP(Relu, (float, int32_t), BCAST_UNARY, lane::Relu, a)
BCAST_TENSOR_OP(Abs, BCAST_FLOAT, BCAST_UNARY, lane::Abs, a)
BCAST_TENSOR_OP(Ln, BCAST_FLOAT, BCAST_UNARY, lane::Ln, a)
BCAST_TENSOR_OP(Sqrt, BCAST_FLOAT, BCAST_UNARY, lane::Sqrt, a)
BCAST_TENSOR_OP(Exp, BCAST_FLOAT, BCAST_UNARY, lane::Exp, a)
BCAST_TENSOR_OP(Adds, BCAST_NUMBERS, BCAST_WITH_SCALAR, lane::Add, a, b)
BCAST_TENSOR_OP(Muls, BCAST_NUMBERS, BCAST_WITH_SCALAR, lane::Mul, a, b)
BCAST_TENSOR_OP(Maxs, BCAST_ORDERED, BCAST_WITH_SCALAR, MaxOf, a, b)
BCAST_TENSOR_OP(Mins, BCAST_ORDERED, BCAST_WITH_SCALAR, MinOf, a, b)
BCAST_TENSOR_OP(Add, BCAST_NUMBERS, BCAST_BINARY, lane::Add, a, b)
BCAST_TENSOR_OP(Sub, BCAST_NUMBERS, BCAST_BINARY, lane::Sub, a, b)
BCAST_TENSOR_OP(Mul, BCAST_NUMBERS, BCAST_BINARY, lane::Mul, a, b)
BCAST_TENSOR_OP(Max, BCAST_ORDERED, BCAST_BINARY, MaxOf, a, b)
BCAST_TENSOR_OP(Min, BCAST_ORDERED, BCAST_BINARY, MinOf, a, b)
BCAST_TENSOR_OP(Div, BCAST_FLOAT, BCAST_BINARY, lane::Div, a, b)
BCAST_TENSOR_OP(AddRelu, BCAST_FLOAT, BCAST_BINARY, lane::AddRelu, a, b)
BCAST_TENSOR_OP(SubRelu, BCAST_FLOAT, BCAST_BINARY, lane::SubRelu, a, b)
BCAST_TENSOR_OP(Axpy, BCAST_FLOAT, BCAST_WITH_SCALAR, lane::MulAdd, a, b, dst)
BCAST_TENSOR_OP(MulAddDst, BCAST_FLOAT, BCAST_BINARY, lane::MulAdd, a, b, dst)
BCAST_TENSOR_OP(FusedMulAdd, BCAST_FLOAT, BCAST_BINARY, lane::MulAdd, a, dst, b)
BCAST_TENSOR_OP(MulAddRelu, BCAST_FLOAT, BCAST_BINARY, lane::MulAddRelu, a, dst, b)
BCAST_TENSOR_OP(ShiftLeft, BCAST_INTEGERS, BCAST_WITH_SCALAR, lane::ShiftLeft, a, b)
BCAST_TENSOR_OP(ShiftRight, BCAST_INTEGERS, BCAST_WITH_SCALAR, lane::ShiftRight, a, b)
BCAST_BIT_OP(And, BCAST_BINARY, a, b)
BCAST_BIT_OP(Or, BCAST_BINARY, a, b)
BCAST_BIT_OP(Not, BCAST_UNARY, a)

}  // namespace AscendC
