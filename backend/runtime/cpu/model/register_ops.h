// Vector instructions on registers. A lane that the mask disables becomes 0.
#pragma once

#include "numerics.h"
#include "registers.h"

namespace bcast_cpu {

// A source is a register, or a scalar that stands in every lane.
template <typename T>
void Use(const AscendC::Reg::RegTensor<T>& source, const AscendC::Reg::MaskReg& mask)
{
    NoteUse(source.load, mask.Bytes<T>());
}

template <typename T>
void Use(const T&, const AscendC::Reg::MaskReg&) {}

template <typename T>
Value<T> LaneOf(const AscendC::Reg::RegTensor<T>& source, int i) { return source.lanes[i]; }

template <typename T>
Value<T> LaneOf(const T& scalar, int) { return {scalar, true}; }

template <auto function, typename T, typename... Sources>
void MapRegisters(const AscendC::Reg::MaskReg& mask, AscendC::Reg::RegTensor<T>& dst, const Sources&... sources)
{
    (Use(sources, mask), ...);
    for (int i = 0; i < kLanes<T>; ++i) {
        // The 0 in a disabled lane is no result, so storing it to GM is a fault.
        dst.lanes[i] = mask.Enables<T>(i) ? lane::Apply<function>(LaneOf(sources, i)...) : Value<T>{};
    }
    dst.load = kNoLoad;
}

}  // namespace bcast_cpu

// `parameters` stand between `dst` and `mask`. The rest are the operands of the lane function.
#define BCAST_REGISTER_OP(Name, parameters, function, ...)                             \
    template <typename T>                                                              \
    void Name(RegTensor<T>& dst, BCAST_LIST parameters, MaskReg& mask)                 \
    {                                                                                  \
        bcast_cpu::MapRegisters<bcast_cpu::lane::function<T>>(mask, dst, __VA_ARGS__); \
    }

namespace AscendC::Reg {

BCAST_REGISTER_OP(Neg, (RegTensor<T>& src), Neg, src)
BCAST_REGISTER_OP(Relu, (RegTensor<T>& src), Relu, src)
BCAST_REGISTER_OP(Sqrt, (RegTensor<T>& src), Sqrt, src)
BCAST_REGISTER_OP(Exp, (RegTensor<T>& src), Exp, src)
BCAST_REGISTER_OP(Adds, (RegTensor<T>& src, T scalar), Add, src, scalar)
BCAST_REGISTER_OP(Muls, (RegTensor<T>& src, T scalar), Mul, src, scalar)
BCAST_REGISTER_OP(Add, (RegTensor<T>& a, RegTensor<T>& b), Add, a, b)
BCAST_REGISTER_OP(Sub, (RegTensor<T>& a, RegTensor<T>& b), Sub, a, b)
BCAST_REGISTER_OP(Mul, (RegTensor<T>& a, RegTensor<T>& b), Mul, a, b)
BCAST_REGISTER_OP(Div, (RegTensor<T>& a, RegTensor<T>& b), Div, a, b)

template <typename T>
void Duplicate(RegTensor<T>& dst, T scalar)
{
    bcast_cpu::MapRegisters<bcast_cpu::lane::Same<T>>(CreateMask<T>(), dst, scalar);
}

}  // namespace AscendC::Reg
