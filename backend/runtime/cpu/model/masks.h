// Masks, which choose a register's lanes and hold the results of comparisons.
#pragma once

#include "access_order.h"
#include "numerics.h"

namespace AscendC::Reg {

// A bit for each byte of a register. A lane of `width` bytes follows the bit of its first.
struct MaskReg {
    bcast_cpu::Value<bool> bits[bcast_cpu::kRegisterBytes];
    bcast_cpu::Lineage lineage = bcast_cpu::kFromScalars;

    // The bytes up to the end of the last enabled lane.
    int Reach(int width) const
    {
        int end = bcast_cpu::kRegisterBytes;
        while (end > 0 && !bits[end - width].value) {
            end -= width;
        }
        return end;
    }
};

}  // namespace AscendC::Reg

namespace bcast_cpu {

// What a lane becomes under one bit of a mask: its result, or else 0.
template <typename T>
inline Value<T> Masked(Value<bool> bit, Value<T> result)
{
    return {bit.value ? result.value : T{}, bit.isDefined && (!bit.value || result.isDefined)};
}

template <typename T>
inline Value<T> Chosen(Value<bool> bit, Value<T> ifSet, Value<T> ifClear)
{
    const Value<T> chosen = bit.value ? ifSet : ifClear;
    return {chosen.value, bit.isDefined && chosen.isDefined};
}

template <auto function, typename... Masks>
void MapMasks(const AscendC::Reg::MaskReg& mask, AscendC::Reg::MaskReg& dst, const Masks&... sources)
{
    for (int i = 0; i < kRegisterBytes; ++i) {
        dst.bits[i] = Masked(mask.bits[i], lane::Apply<function>(sources.bits[i]...));
    }
    dst.lineage = ComputedFrom(mask, sources...);
}

}  // namespace bcast_cpu

namespace AscendC::Reg {

enum class MaskPattern { ALL };

// Enables the first `count` lanes, and takes them off `count`.
template <typename T>
MaskReg UpdateMask(uint32_t& count)
{
    MaskReg mask;
    for (int i = 0; i < bcast_cpu::kRegisterBytes; ++i) {
        mask.bits[i] = {i % sizeof(T) == 0 && count > 0, true};
        count -= mask.bits[i].value;
    }
    return mask;
}

template <typename T, MaskPattern = MaskPattern::ALL>
MaskReg CreateMask()
{
    uint32_t count = bcast_cpu::kRegisterBytes;
    return UpdateMask<T>(count);
}

#define BCAST_MASK_OP(Name, parameters, ...)                                      \
    inline void Name(MaskReg& dst, BCAST_LIST parameters, MaskReg& mask)          \
    {                                                                             \
        bcast_cpu::MapMasks<bcast_cpu::lane::Name<bool>>(mask, dst, __VA_ARGS__); \
    }

BCAST_MASK_OP(And, (MaskReg& a, MaskReg& b), a, b)
BCAST_MASK_OP(Or, (MaskReg& a, MaskReg& b), a, b)
BCAST_MASK_OP(Xor, (MaskReg& a, MaskReg& b), a, b)
BCAST_MASK_OP(Not, (MaskReg& src), src)

inline void Select(MaskReg& dst, MaskReg& ifSet, MaskReg& ifClear, MaskReg& choice)
{
    for (int i = 0; i < bcast_cpu::kRegisterBytes; ++i) {
        dst.bits[i] = bcast_cpu::Chosen(choice.bits[i], ifSet.bits[i], ifClear.bits[i]);
    }
    dst.lineage = bcast_cpu::ComputedFrom(choice, ifSet, ifClear);
}

}  // namespace AscendC::Reg
