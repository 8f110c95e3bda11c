// Vector instructions on registers. A lane that the mask disables becomes 0.
#pragma once

#include "registers.h"

namespace bcast_cpu {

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
        put(i, Masked(mask.bits[i * R::kWidth], lane::Apply<function>(LaneOf<typename R::Element>(sources, i)...)));
    }
}

template <auto function, typename R, typename... Sources>
void MapRegisters(const AscendC::Reg::MaskReg& mask, R& dst, const Sources&... sources)
{
    ForLanes<function, R>(mask, [&](int i, auto result) { dst.Set(i, result); }, sources...);
    dst.origin = kComputed;
    dst.lineage = ComputedFrom(mask, sources...);
}

template <AscendC::CMPMODE mode, typename R, typename Source>
void CompareLanes(const AscendC::Reg::MaskReg& mask, AscendC::Reg::MaskReg& dst, const R& a, const Source& b)
{
    const auto put = [&](int i, Value<bool> result) {
        for (int byte = 0; byte < R::kWidth; ++byte) {
            dst.bits[i * R::kWidth + byte] = byte == 0 ? result : Value<bool>{false, true};
        }
    };
    ForLanes<lane::Compare<mode, typename R::Element>, R>(mask, put, a, b);
    dst.lineage = ComputedFrom(mask, a, b);
}

}  // namespace bcast_cpu

namespace AscendC {

enum class DivAlgo { PRECISION_0ULP_FTZ_FALSE };

}  // namespace AscendC

namespace AscendC::Reg {

enum class MaskMergeMode { ZEROING };
enum class RegLayout { UNKNOWN, ZERO };
enum class SatMode { UNKNOWN, NO_SAT, SAT };

struct CastTrait {
    RegLayout layoutMode;
    SatMode satMode;
    MaskMergeMode mrgMode;
    RoundMode roundMode;
};

struct DivSpecificMode {
    MaskMergeMode mrgMode;
    bool precisionMode;
    DivAlgo algo;
};

// `parameters` stand between `dst` and `mask`. The rest are the operands of the lane function.
#define BCAST_REGISTER_OP(Name, parameters, function, ...)                                             \
    template <typename R, typename Scalar = void>                                                      \
    void Name(R& dst, BCAST_LIST parameters, MaskReg& mask)                                            \
    {                                                                                                  \
        bcast_cpu::MapRegisters<bcast_cpu::lane::function<typename R::Element>>(mask, dst, __VA_ARGS__); \
    }

BCAST_REGISTER_OP(Duplicate, (Scalar scalar), Same, scalar)
BCAST_REGISTER_OP(Neg, (R& src), Neg, src)
BCAST_REGISTER_OP(Abs, (R& src), Abs, src)
BCAST_REGISTER_OP(Relu, (R& src), Relu, src)
BCAST_REGISTER_OP(Sqrt, (R& src), Sqrt, src)
BCAST_REGISTER_OP(Exp, (R& src), Exp, src)
BCAST_REGISTER_OP(Ln, (R& src), Ln, src)
BCAST_REGISTER_OP(Not, (R& src), Not, src)
BCAST_REGISTER_OP(Adds, (R& src, Scalar scalar), Add, src, scalar)
BCAST_REGISTER_OP(Muls, (R& src, Scalar scalar), Mul, src, scalar)
BCAST_REGISTER_OP(Maxs, (R& src, Scalar scalar), Max, src, scalar)
BCAST_REGISTER_OP(Mins, (R& src, Scalar scalar), Min, src, scalar)
BCAST_REGISTER_OP(ShiftLefts, (R& src, int16_t count), ShiftLeft, src, count)
BCAST_REGISTER_OP(ShiftRights, (R& src, int16_t count), ShiftRight, src, count)
BCAST_REGISTER_OP(Axpy, (R& src, Scalar scalar), MulAdd, src, scalar, dst)
BCAST_REGISTER_OP(Add, (R& a, R& b), Add, a, b)
BCAST_REGISTER_OP(Sub, (R& a, R& b), Sub, a, b)
BCAST_REGISTER_OP(Mul, (R& a, R& b), Mul, a, b)
BCAST_REGISTER_OP(Div, (R& a, R& b), Div, a, b)
BCAST_REGISTER_OP(Max, (R& a, R& b), Max, a, b)
BCAST_REGISTER_OP(Min, (R& a, R& b), Min, a, b)
BCAST_REGISTER_OP(And, (R& a, R& b), And, a, b)
BCAST_REGISTER_OP(Or, (R& a, R& b), Or, a, b)
BCAST_REGISTER_OP(Xor, (R& a, R& b), Xor, a, b)
BCAST_REGISTER_OP(ShiftLeft, (R& a, Scalar& counts), ShiftLeft, a, counts)
BCAST_REGISTER_OP(ShiftRight, (R& a, R& b), ShiftRight, a, b)
BCAST_REGISTER_OP(MulAddDst, (R& a, R& b), MulAdd, a, b, dst)
BCAST_REGISTER_OP(MulDstAdd, (R& a, R& b), MulAdd, dst, a, b)

template <typename T, const DivSpecificMode*>
void Div(RegTensor<T>& dst, RegTensor<T>& a, RegTensor<T>& b, MaskReg& mask)
{
    bcast_cpu::MapRegisters<bcast_cpu::lane::ExactDiv<T>>(mask, dst, a, b);
}

template <typename T, RoundMode mode>
void Truncate(RegTensor<T>& dst, RegTensor<T>& src, MaskReg& mask)
{
    bcast_cpu::MapRegisters<bcast_cpu::lane::Whole<mode>>(mask, dst, src);
}

template <typename T, CMPMODE mode, RegTrait n>
void Compare(MaskReg& dst, RegTensor<T, n>& a, RegTensor<T, n>& b, MaskReg& mask)
{
    bcast_cpu::CompareLanes<mode>(mask, dst, a, b);
}

template <typename T, CMPMODE mode, RegTrait n, typename Scalar>
void Compares(MaskReg& dst, RegTensor<T, n>& src, Scalar scalar, MaskReg& mask)
{
    bcast_cpu::CompareLanes<mode>(mask, dst, src, scalar);
}

// The narrower type lies in the low bits of the wider one's lanes.
template <typename To, typename From, const CastTrait& trait, RegTrait m, RegTrait n>
void Cast(RegTensor<To, m>& dst, RegTensor<From, n>& src, MaskReg& mask, bcast_cpu::Line line = __builtin_LINE())
{
    if (trait.satMode != SatMode::UNKNOWN && bcast_cpu::runningCore.isSaturationGlobal) {
        bcast_cpu::Call{"Cast", line}.Fail("missing call", "has a SatMode, which is ignored until CTRL[60] is cleared");
        bcast_cpu::runningCore.isSaturationGlobal = false;
    }
    constexpr int toWidth = RegTensor<To, m>::kWidth, fromWidth = RegTensor<From, n>::kWidth;
    constexpr int width = toWidth > fromWidth ? toWidth : fromWidth;
    static_assert(toWidth == fromWidth || trait.layoutMode == RegLayout::ZERO, "this cast needs a layout");
    constexpr auto convert = bcast_cpu::lane::Cast<To, From, trait.roundMode, trait.satMode == SatMode::SAT>;
    bcast_cpu::NoteUse(src.origin, mask.Reach(width));
    RegTensor<To, m> result;
    result.Zero();
    for (int byte = 0; byte < bcast_cpu::kRegisterBytes; byte += width) {
        const auto converted = bcast_cpu::lane::Apply<convert>(src.template Get<From>(byte / fromWidth));
        result.Set(byte / toWidth, bcast_cpu::Masked(mask.bits[byte], converted));
    }
    result.lineage = bcast_cpu::ComputedFrom(mask, src);
    dst = result;
}

// These three act on every lane.
template <typename T, RegTrait n, typename Scalar>
void Duplicate(RegTensor<T, n>& dst, Scalar scalar)
{
    bcast_cpu::MapRegisters<bcast_cpu::lane::Same<T>>(CreateMask<uint8_t>(), dst, scalar);
}

template <typename T, RegTrait n>
void Move(RegTensor<T, n>& dst, RegTensor<T, n>& src)
{
    dst = src;
}

template <typename T, RegTrait n>
void Select(RegTensor<T, n>& dst, RegTensor<T, n>& ifSet, RegTensor<T, n>& ifClear, MaskReg& choice)
{
    for (int i = 0; i < dst.kLanes; ++i) {
        const bcast_cpu::Value<bool> bit = choice.bits[i * dst.kWidth];
        dst.Set(i, bcast_cpu::Chosen(bit, ifSet.template Get<T>(i), ifClear.template Get<T>(i)));
    }
    dst.origin = bcast_cpu::NoteBlend(ifSet.origin, ifClear.origin);
    dst.lineage = bcast_cpu::ComputedFrom(choice, ifSet, ifClear);
}

}  // namespace AscendC::Reg
