// The element-wise instructions and reductions on tensors that generated kernels do not use.
#pragma once

#include "model/register_ops.h"
#include "model/tensor_casts.h"
#include "model/tensor_reductions.h"

namespace bcast_cpu {

namespace lane {

// The chip's own Reciprocal and Rsqrt are less accurate than these.
template <typename T> T Reciprocal(T x) { return Div(T(1), x); }
template <typename T> T Rsqrt(T x) { return Approximate(1 / __builtin_sqrt(Flushed(x))); }
template <typename T> T AbsSub(T a, T b) { return Abs(Sub(a, b)); }
template <typename T> T ExpSub(T a, T b) { return Exp(Sub(a, b)); }

}  // namespace lane

// Without registers, the vendor builds this from scalar writes and additions, with events and barriers between them.
template <typename T>
void FillProgression(Call call, const AscendC::LocalTensor<T>& dst, T first, T step, int64_t count)
{
    if (Issue(call, count, dst)) {
        for (int64_t i = 0; i < count; ++i) {
            dst.address.template Store<T>(i, {lane::MulAdd<T>(i, step, first), true});
        }
    }
    if (!BCAST_CPU_HAS_REGISTERS) {
        HiddenEvent(PIPE_S, PIPE_V);
        HiddenBarrier(PIPE_V);
    }
}

// The first element of a tensor, which stands in every lane. It is read before any result is written.
template <typename T>
struct FirstElement {
    Address address;
    Value<T> element = address.Holds(sizeof(T)) ? address.Load<T>(0) : Value<T>{};
};

template <typename T>
Value<T> ElementOf(const FirstElement<T>& source, int64_t) { return source.element; }

template <typename T>
bool ReadsSource(const Work& work, const FirstElement<T>& source, int64_t)
{
    work.AllowsOverlap();
    return work.Reads(source.address, sizeof(T), sizeof(T));
}

// Returns the scalar that an operand stands for.
template <typename T, typename Operand>
auto AsScalar(const Operand& operand)
{
    if constexpr (kOperandBits<Operand> == 0) {
        return static_cast<T>(operand);
    } else {
        return FirstElement<T>{operand.address};
    }
}

// Calls `use` with both operands, of which the one at `scalarIndex` is a scalar unless the other already is.
template <typename T, int scalarIndex, typename Left, typename Right, typename Use>
void WithScalar(const Left& a, const Right& b, Use use)
{
    if constexpr (kOperandBits<Left> == 0 || (kOperandBits<Right> != 0 && scalarIndex == 0)) {
        use(AsScalar<T>(a), b);
    } else {
        use(a, AsScalar<T>(b));
    }
}

// The common model has the form of most calls with a tensor and then a plain scalar.
template <typename Left, typename Right, bool isOnlyForm = false>
using IfFlexible = std::enable_if_t<isOnlyForm || kOperandBits<Left> == 0 || kOperandBits<Right> != 0>;

}  // namespace bcast_cpu

inline void set_mask_count() { AscendC::SetMaskCount(); }
inline void set_mask_norm() { AscendC::SetMaskNorm(); }
inline void set_vector_mask(uint64_t high, uint64_t low) { AscendC::SetVectorMask<half>(high, low); }

namespace AscendC {

// This class is not documented, but shipped kernels call it.
struct AscendCUtils {
    template <typename T> static void SetMask(int32_t lanes) { SetVectorMask<T>(lanes); }
    template <typename T> static void SetMask(uint64_t high, uint64_t low) { SetVectorMask<T>(high, low); }
    static void SetOverflow(uint64_t keepsInfinities)
    {
        SetSaturationFlag<SaturationMode::FLOAT>(keepsInfinities != 1);
    }
    static void ResetMask() { AscendC::ResetMask(); }
    static constexpr int32_t GetC0Count(int32_t elementBytes) { return bcast_cpu::kBlockBytes / elementBytes; }
    static constexpr int32_t GetBitSize(int32_t bytes) { return 8 * bytes; }
};

BCAST_TENSOR_OP(Reciprocal, SAME_TYPE, BCAST_FLOATS, UNARY, Reciprocal, x)
BCAST_TENSOR_OP(Rsqrt, SAME_TYPE, BCAST_FLOATS, UNARY, Rsqrt, x)
BCAST_TENSOR_OP(LeakyRelu, SAME_TYPE, BCAST_FLOATS, WITH_SCALAR, LeakyRelu, x, y)
BCAST_TENSOR_OP(FusedMulAddRelu, SAME_TYPE, BCAST_FLOATS, BINARY, MulAddRelu, x, z, y)

template <typename T>
void CreateVecIndex(const LocalTensor<T>& dst, bcast_cpu::Converted<T> first, uint32_t count, BCAST_CALLER)
{
    bcast_cpu::FillProgression<T>({"CreateVecIndex", line}, dst, first, 1, count);
}

#define BCAST_PROGRESSION(Name)                                                                                      \
    template <typename T>                                                                                            \
    void Name(const LocalTensor<T>& dst, bcast_cpu::Converted<T> first, bcast_cpu::Converted<T> step, int32_t count, \
              BCAST_CALLER)                                                                                          \
    {                                                                                                                \
        bcast_cpu::FillProgression<T>({#Name, line}, dst, first, step, count);                                       \
    }

BCAST_PROGRESSION(Arange)
BCAST_PROGRESSION(ArithProgression)

// These are the earlier names of the reductions, which take the repeats before the mask in part.
#define BCAST_EARLIER_REDUCTIONS(Operation, type)                                                                     \
    template <typename T, bool isSetMask = true>                                                                      \
    void WholeReduce##Operation(const LocalTensor<T>& dst, const LocalTensor<T>& src, bcast_cpu::MaskArgument mask,   \
                                int32_t repeatTime, int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride, \
                                ReduceOrder order = ReduceOrder::ORDER_VALUE_INDEX, BCAST_CALLER)                     \
    {                                                                                                                 \
        ReduceRepeat<type, T, T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride, srcRepStride,     \
                                            order, line);                                                             \
    }                                                                                                                 \
    template <typename T, bool isSetMask = true>                                                                      \
    void BlockReduce##Operation(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime,             \
                                bcast_cpu::MaskArgument mask, int32_t dstRepStride, int32_t srcBlkStride,             \
                                int32_t srcRepStride, BCAST_CALLER)                                                   \
    {                                                                                                                 \
        ReduceDataBlock<type, T, T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride, srcRepStride,  \
                                               line);                                                                 \
    }

BCAST_EARLIER_REDUCTIONS(Sum, ReduceType::SUM)
BCAST_EARLIER_REDUCTIONS(Max, ReduceType::MAX)
BCAST_EARLIER_REDUCTIONS(Min, ReduceType::MIN)

template <typename T, bool isSetMask = true>
void PairReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime,
                   bcast_cpu::MaskArgument mask, int32_t dstRepStride, int32_t srcBlkStride, int32_t srcRepStride,
                   BCAST_CALLER)
{
    ReducePairElem<ReduceType::SUM, T, T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride,
                                                     srcRepStride, line);
}

template <typename T, bool isSetMask = true>
void RepeatReduceSum(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t repeatTime, int32_t mask, int32_t,
                     int32_t srcBlkStride, int32_t dstRepStride, int32_t srcRepStride, BCAST_CALLER)
{
    WholeReduceSum<T, isSetMask>(dst, src, mask, repeatTime, dstRepStride, srcBlkStride, srcRepStride, {}, line);
}

#if BCAST_CPU_HAS_REGISTERS
// This says which of two tensors stands for a scalar.
struct BinaryConfig {
    int8_t scalarTensorIndex = 1;
};

struct BinaryDefaultType {};

inline constexpr BinaryConfig DEFAULT_BINARY_CONFIG{};

// Either operand of these may be the scalar, and it may be the first element of a tensor.
#define BCAST_FLEXIBLE_OP(Name, function, isOnlyForm)                                                                  \
    template <typename = BinaryDefaultType, bool isSetMask = true, const BinaryConfig& config = DEFAULT_BINARY_CONFIG, \
              typename T, typename Left, typename Right>                                                               \
    bcast_cpu::IfFlexible<Left, Right, isOnlyForm> Name(const LocalTensor<T>& dst, const Left& a, const Right& b,      \
                                                        int32_t count, BCAST_CALLER)                                   \
    {                                                                                                                  \
        bcast_cpu::WithScalar<T, config.scalarTensorIndex>(a, b, [&](const auto& x, const auto& y) {                   \
            bcast_cpu::MapTensors<bcast_cpu::lane::function<T>>({#Name, line}, count, dst, x, y);                      \
        });                                                                                                            \
    }

BCAST_FLEXIBLE_OP(Adds, Add, false)
BCAST_FLEXIBLE_OP(Muls, Mul, false)
BCAST_FLEXIBLE_OP(Maxs, Max, false)
BCAST_FLEXIBLE_OP(Mins, Min, false)
BCAST_FLEXIBLE_OP(Subs, Sub, true)
BCAST_FLEXIBLE_OP(Divs, Div, true)
BCAST_FLEXIBLE_OP(Ands, And, true)
BCAST_FLEXIBLE_OP(Ors, Or, true)

// These forms choose an algorithm.
struct DivConfig {
    bcast_cpu::Algorithm algo = bcast_cpu::Algorithm::INTRINSIC;
};

using ExpConfig = DivConfig;
using LnConfig = DivConfig;
using SqrtConfig = DivConfig;

#define BCAST_CONFIGURED_OP(Name, form, ...)                                                                 \
    template <typename T, const DivConfig& config, typename U>                                               \
    void Name(const LocalTensor<T>& dst, BCAST_##form##_PARAMETERS, int32_t count, BCAST_CALLER)             \
    {                                                                                                        \
        using namespace bcast_cpu;                                                                           \
        (IsExact(&config) ? MapTensors<lane::Exact##Name<T>>({#Name, line}, count, dst, __VA_ARGS__)         \
                          : MapTensors<lane::Name<T>>({#Name, line}, count, dst, __VA_ARGS__));              \
    }

BCAST_CONFIGURED_OP(Div, BINARY, a, b)
BCAST_CONFIGURED_OP(Exp, UNARY, a)
BCAST_CONFIGURED_OP(Ln, UNARY, a)
BCAST_CONFIGURED_OP(Sqrt, UNARY, a)

BCAST_COUNTED_OP(Neg, SAME_TYPE, BCAST_NUMBERS, UNARY, Neg, x)
BCAST_COUNTED_OP(Prelu, SAME_TYPE, BCAST_FLOATS, BINARY, LeakyRelu, x, y)
BCAST_COUNTED_OP(AbsSub, SAME_TYPE, BCAST_FLOATS, BINARY, AbsSub, x, y)
BCAST_COUNTED_OP(ExpSub, ANY_SOURCE, BCAST_FLOATS, BINARY, ExpSub, x, y)

#define BCAST_SHIFT_BY_TENSOR(Name)                                                                              \
    template <typename T, typename U>                                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<U>& shifts, int32_t count, \
              BCAST_CALLER)                                                                                      \
    {                                                                                                            \
        bcast_cpu::MapTensors<bcast_cpu::lane::Name<T>>({#Name, line}, count, dst, src, shifts);                 \
    }

BCAST_SHIFT_BY_TENSOR(ShiftLeft)
BCAST_SHIFT_BY_TENSOR(ShiftRight)

template <typename T>
void Duplicate(const LocalTensor<T>& dst, const LocalTensor<T>& src, int32_t count, BCAST_CALLER)
{
    bcast_cpu::MapTensors<bcast_cpu::lane::Same<T>>({"Duplicate", line}, count, dst, bcast_cpu::AsScalar<T>(src));
}

template <typename T, bool isSetMask = true>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, BCAST_CALLER)
{
    bcast_cpu::MapTensors<bcast_cpu::lane::Same<T>>({"Copy", line}, count, dst, src);
}
#endif

}  // namespace AscendC
