// Vector instructions on registers. A lane that the mask disables becomes 0, unless the mode is MERGING.
#pragma once

#include "registers.h"
#include "rounding.h"

namespace bcast_cpu {

// The algorithms from the first that keeps subnormals on are modelled as exact.
enum class Algorithm {
    INTRINSIC, FAST_INVERSE, DIFF_COMPENSATION, PRECISION_1ULP_FTZ_TRUE, PRECISION_0ULP_FTZ_TRUE,
    PRECISION_1ULP_FTZ_FALSE, PRECISION_0ULP_FTZ_FALSE,
};

// A source is a register, or a scalar that stands in every lane.
template <typename Source>
Origin OriginOf(const Source& source)
{
    if constexpr (std::is_base_of_v<Register, Source>) {
        return source.origin;
    } else {
        return kComputed;
    }
}

template <typename T, typename Source>
inline Value<T> LaneOf(const Source& source, int i)
{
    if constexpr (std::is_base_of_v<Register, Source>) {
        return source.template Get<T>(i);
    } else {
        return {static_cast<T>(source), true};
    }
}

// Hands each lane's result to `put`. `R` is the type of the source registers.
template <auto function, typename R, typename Put, typename... Sources>
void ForLanes(const AscendC::Reg::MaskReg& mask, Put put, const Sources&... sources)
{
    (NoteUse(OriginOf(sources), mask.Reach(R::kWidth)), ...);
    for (int i = 0; i < R::kLanes; ++i) {
        put(i, mask.bits[i * R::kWidth], lane::Apply<function>(LaneOf<typename R::ActualT>(sources, i)...));
    }
}

// A call's mode is a MaskMergeMode, or a pointer to a struct that also chooses an algorithm.
constexpr bool IsMerging(AscendC::Reg::MaskMergeMode mode) { return mode == AscendC::Reg::MaskMergeMode::MERGING; }
constexpr bool IsExact(AscendC::Reg::MaskMergeMode) { return false; }

template <typename Mode>
constexpr bool IsMerging(const Mode* mode) { return IsMerging(mode->mrgMode); }

template <typename Mode>
constexpr bool IsExact(const Mode* mode) { return mode->algo >= Algorithm::PRECISION_1ULP_FTZ_FALSE; }

template <auto function, bool isMerging = false, typename R, typename... Sources>
void MapRegisters(const AscendC::Reg::MaskReg& mask, R& dst, const Sources&... sources)
{
    using T = typename R::ActualT;
    const auto put = [&](int i, Value<bool> bit, Value<T> result) {
        dst.Set(i, isMerging ? Chosen(bit, result, dst.template Get<T>(i)) : Masked(bit, result));
    };
    ForLanes<function, R>(mask, put, sources...);
    dst.origin = isMerging ? dst.origin : kComputed;
    dst.lineage = isMerging ? ComputedFrom(mask, dst, sources...) : ComputedFrom(mask, sources...);
}

template <typename T, AscendC::CMPMODE mode>
bool CompareIn(T a, T b) { return lane::Compare(a, b, mode); }

template <typename T, AscendC::RoundMode mode>
T WholeIn(T x) { return lane::Whole(x, mode); }

template <AscendC::CMPMODE mode, typename R, typename Source>
void CompareLanes(const AscendC::Reg::MaskReg& mask, AscendC::Reg::MaskReg& dst, const R& a, const Source& b)
{
    const auto put = [&](int i, Value<bool> bit, Value<bool> result) {
        for (int byte = 0; byte < R::kWidth; ++byte) {
            dst.bits[i * R::kWidth + byte] = byte == 0 ? Masked(bit, result) : Value<bool>{false, true};
        }
    };
    ForLanes<CompareIn<typename R::ActualT, mode>, R>(mask, put, a, b);
    dst.lineage = ComputedFrom(mask, a, b);
}

// These keep the calls on registers apart from those of the same names on tensors.
template <typename R>
using IfRegister = std::enable_if_t<std::is_base_of_v<Register, R>>;

template <typename R, typename Scalar>
using IfScalarFor = std::enable_if_t<std::is_base_of_v<Register, R> && !std::is_base_of_v<Register, Scalar>>;

}  // namespace bcast_cpu

namespace AscendC {

using DivAlgo = bcast_cpu::Algorithm;

}  // namespace AscendC

namespace AscendC::Reg {

// This says which part of each lane holds the narrower type of a cast.
enum class RegLayout { UNKNOWN = -1, ZERO, ONE, TWO, THREE };
enum class SatMode { UNKNOWN, NO_SAT, SAT };

struct CastTrait {
    RegLayout layoutMode = RegLayout::UNKNOWN;
    SatMode satMode = SatMode::UNKNOWN;
    MaskMergeMode mrgMode = MaskMergeMode::UNKNOWN;
    RoundMode roundMode = RoundMode::UNKNOWN;
};

struct DivSpecificMode {
    MaskMergeMode mrgMode = MaskMergeMode::ZEROING;
    bool precisionMode = false;
    DivAlgo algo = DivAlgo::INTRINSIC;
};

// `parameters` stand between `dst` and `mask`. The last arguments are the operands of the lane function.
#define BCAST_APPROXIMATE_OP(Name, parameters, function, exact, ...)                                   \
    template <typename = DefaultType, auto mode = MaskMergeMode::ZEROING, typename R>                  \
    bcast_cpu::IfRegister<R> Name(R& dst, BCAST_LIST parameters, const MaskReg& mask)                  \
    {                                                                                                  \
        using namespace bcast_cpu;                                                                     \
        using T = typename R::ActualT;                                                                 \
        MapRegisters<IsExact(mode) ? lane::exact<T> : lane::function<T>, IsMerging(mode)>(mask, dst, __VA_ARGS__); \
    }

#define BCAST_REGISTER_OP(Name, parameters, function, ...) \
    BCAST_APPROXIMATE_OP(Name, parameters, function, function, __VA_ARGS__)

// The operand `b` has a type of its own: it is a scalar, or a register of shift counts.
#define BCAST_MIXED_OP(Name, function, ...)                                                                            \
    template <typename = DefaultType, typename = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename R, \
              typename B>                                                                                              \
    bcast_cpu::IfRegister<R> Name(R& dst, R& a, const B& b, const MaskReg& mask)                                       \
    {                                                                                                                  \
        using namespace bcast_cpu;                                                                                     \
        MapRegisters<lane::function<typename R::ActualT>, IsMerging(mode)>(mask, dst, __VA_ARGS__);                    \
    }

BCAST_REGISTER_OP(Neg, (R& src), Neg, src)
BCAST_REGISTER_OP(Abs, (R& src), Abs, src)
BCAST_REGISTER_OP(Relu, (R& src), Relu, src)
BCAST_REGISTER_OP(Not, (R& src), Not, src)
BCAST_REGISTER_OP(Add, (R& a, R& b), Add, a, b)
BCAST_REGISTER_OP(Sub, (R& a, R& b), Sub, a, b)
BCAST_REGISTER_OP(Mul, (R& a, R& b), Mul, a, b)
BCAST_REGISTER_OP(Max, (R& a, R& b), Max, a, b)
BCAST_REGISTER_OP(Min, (R& a, R& b), Min, a, b)
BCAST_REGISTER_OP(And, (R& a, R& b), And, a, b)
BCAST_REGISTER_OP(Or, (R& a, R& b), Or, a, b)
BCAST_REGISTER_OP(Xor, (R& a, R& b), Xor, a, b)
BCAST_REGISTER_OP(MulAddDst, (R& a, R& b), MulAdd, a, b, dst)
BCAST_REGISTER_OP(MulDstAdd, (R& a, R& b), MulAdd, dst, a, b)
BCAST_APPROXIMATE_OP(Sqrt, (R& src), Sqrt, ExactSqrt, src)
BCAST_APPROXIMATE_OP(Exp, (R& src), Exp, ExactExp, src)
BCAST_APPROXIMATE_OP(Ln, (R& src), Ln, ExactLn, src)
BCAST_APPROXIMATE_OP(Div, (R& a, R& b), Div, ExactDiv, a, b)
BCAST_MIXED_OP(Adds, Add, a, b)
BCAST_MIXED_OP(Muls, Mul, a, b)
BCAST_MIXED_OP(Maxs, Max, a, b)
BCAST_MIXED_OP(Mins, Min, a, b)
BCAST_MIXED_OP(ShiftLefts, ShiftLeft, a, b)
BCAST_MIXED_OP(ShiftRights, ShiftRight, a, b)
BCAST_MIXED_OP(ShiftLeft, ShiftLeft, a, b)
BCAST_MIXED_OP(ShiftRight, ShiftRight, a, b)
BCAST_MIXED_OP(Axpy, MulAdd, a, b, dst)

template <typename = DefaultType, RoundMode mode = RoundMode::CAST_NONE, MaskMergeMode merge = MaskMergeMode::ZEROING,
          typename R>
bcast_cpu::IfRegister<R> Truncate(R& dst, R& src, const MaskReg& mask)
{
    bcast_cpu::MapRegisters<bcast_cpu::WholeIn<typename R::ActualT, mode>, bcast_cpu::IsMerging(merge)>(mask, dst, src);
}

template <typename = DefaultType, CMPMODE mode = CMPMODE::EQ, typename R>
void Compare(MaskReg& dst, R& a, R& b, const MaskReg& mask) { bcast_cpu::CompareLanes<mode>(mask, dst, a, b); }

template <typename = DefaultType, CMPMODE mode = CMPMODE::EQ, typename R, typename Scalar>
void Compares(MaskReg& dst, R& src, Scalar scalar, const MaskReg& mask)
{
    bcast_cpu::CompareLanes<mode>(mask, dst, src, scalar);
}

inline constexpr CastTrait kDefaultCastTrait{};

template <typename = DefaultType, typename = DefaultType, const CastTrait& trait = kDefaultCastTrait,
          typename Destination, typename Source>
bcast_cpu::IfRegister<Destination> Cast(Destination& dst, Source& src, const MaskReg& mask, BCAST_CALLER)
{
    using namespace bcast_cpu;
    using To = typename Destination::ActualT;
    using From = typename Source::ActualT;
    if (kHasHouseRules && trait.satMode != SatMode::UNKNOWN && runningCore.isSaturationGlobal) {
        Call{"Cast", line}.Fail("missing call", "has a SatMode, which is ignored until CTRL[60] is cleared");
        runningCore.isSaturationGlobal = false;
    }
    constexpr int toWidth = Destination::kWidth, fromWidth = Source::kWidth,
                  width = toWidth > fromWidth ? toWidth : fromWidth;
    static_assert(toWidth == fromWidth || trait.layoutMode != RegLayout::UNKNOWN || !kHasHouseRules,
                  "this cast needs a layout");
    constexpr int part = trait.layoutMode == RegLayout::UNKNOWN ? 0 : static_cast<int>(trait.layoutMode);
    constexpr bool roundsToInteger = lane::Encoding<To>::kIsInteger && !lane::Encoding<From>::kIsInteger;
    const Value<bool> saturates{trait.satMode == SatMode::SAT || (trait.satMode == SatMode::UNKNOWN && roundsToInteger),
                                true};
    NoteUse(src.origin, mask.Reach(width));
    Destination result = dst;
    if (!IsMerging(trait.mrgMode)) {
        result.Zero();
        result.origin = kComputed;
    }
    for (int byte = 0; byte < kRegisterBytes; byte += width) {
        const int from = byte / fromWidth + (fromWidth < width ? part : 0),
                  to = byte / toWidth + (toWidth < width ? part : 0);
        const auto converted = lane::Apply<lane::Cast<To, From>>(src.template Get<From>(from),
                                                                 Value<RoundMode>{trait.roundMode, true}, saturates);
        result.Set(to, Chosen(mask.bits[byte], converted, result.template Get<To>(to)));
    }
    result.lineage = IsMerging(trait.mrgMode) ? ComputedFrom(mask, src, dst) : ComputedFrom(mask, src);
    dst = result;
}

template <typename = DefaultType, MaskMergeMode mode = MaskMergeMode::ZEROING, typename Scalar, typename R>
bcast_cpu::IfScalarFor<R, Scalar> Duplicate(R& dst, Scalar scalar, const MaskReg& mask)
{
    bcast_cpu::MapRegisters<bcast_cpu::lane::Same<typename R::ActualT>, bcast_cpu::IsMerging(mode)>(mask, dst, scalar);
}

// These three act on every lane.
template <typename = DefaultType, typename Scalar, typename R>
bcast_cpu::IfScalarFor<R, Scalar> Duplicate(R& dst, Scalar scalar) { Duplicate(dst, scalar, CreateMask<uint8_t>()); }

template <typename = DefaultType, typename R>
void Move(R& dst, R& src) { dst = src; }

template <typename = DefaultType, typename R>
bcast_cpu::IfRegister<R> Select(R& dst, R& ifSet, R& ifClear, const MaskReg& choice)
{
    using T = typename R::ActualT;
    for (int i = 0; i < R::kLanes; ++i) {
        dst.Set(i, bcast_cpu::Chosen(choice.bits[i * R::kWidth], ifSet.template Get<T>(i), ifClear.template Get<T>(i)));
    }
    dst.origin = bcast_cpu::NoteBlend(ifSet.origin, ifClear.origin);
    dst.lineage = bcast_cpu::ComputedFrom(choice, ifSet, ifClear);
}

}  // namespace AscendC::Reg
