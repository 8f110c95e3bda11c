// The earlier names of the calls on registers, which most shipped kernels still use.
#pragma once

#include "register_forms.h"
#include "register_transfers.h"

namespace bcast_cpu {

template <typename Operand>
inline constexpr bool kIsInRegister = std::is_base_of_v<Register, std::decay_t<Operand>> ||
                                      std::is_same_v<std::decay_t<Operand>, AscendC::Reg::MaskReg>;

// Returns a pointer to the element type that a call was given, or else to that of its pointer to UB.
template <typename Given, typename First, typename... Rest>
auto ElementPointer(First& first, Rest&... rest)
{
    if constexpr (!std::is_same_v<Given, AscendC::Reg::DefaultType>) {
        return static_cast<Given*>(nullptr);
    } else if constexpr (std::is_pointer_v<First>) {
        return first;
    } else {
        return ElementPointer<Given>(rest...);
    }
}

}  // namespace bcast_cpu

namespace AscendC {

namespace MicroAPI = Reg;

// Unlike `asc_vf_call`, this takes a plain device function. The first argument brings the line.
template <auto function, typename... Rest>
void VF_CALL(decltype(bcast_cpu::FirstParameter(function)) first, Rest&&... rest)
{
    const bcast_cpu::VectorScope scope({"VF_CALL", first.line});
    function(first.value, rest...);
}

}  // namespace AscendC

namespace AscendC::Reg {

// One earlier name stands for a load and a store, and the first argument tells them apart. A
// parameter pack cannot come before the line of the caller, so each number of arguments has an overload.
#define BCAST_TRANSFER_ALIAS(Earlier, Load, Store, types, parameters, ...)                                      \
    template <typename Given = DefaultType, auto... modes, BCAST_LIST types>                                    \
    std::enable_if_t<bcast_cpu::kIsInRegister<A> || bcast_cpu::kIsInRegister<B>> Earlier(BCAST_LIST parameters, \
                                                                                         BCAST_CALLER)          \
    {                                                                                                           \
        using T = std::remove_pointer_t<decltype(bcast_cpu::ElementPointer<Given>(__VA_ARGS__))>;               \
        if constexpr (bcast_cpu::kIsInRegister<A>) {                                                            \
            Load<T, modes...>(__VA_ARGS__, line);                                                               \
        } else {                                                                                                \
            Store<T, modes...>(__VA_ARGS__, line);                                                              \
        }                                                                                                       \
    }

#define BCAST_TRANSFER_ALIASES(...)                                                                            \
    BCAST_TRANSFER_ALIAS(__VA_ARGS__, (typename A, typename B), (A && a, B && b), a, b)                        \
    BCAST_TRANSFER_ALIAS(__VA_ARGS__, (typename A, typename B, typename C), (A && a, B && b, C && c), a, b, c) \
    BCAST_TRANSFER_ALIAS(__VA_ARGS__, (typename A, typename B, typename C, typename D),                        \
                         (A && a, B && b, C && c, D && d), a, b, c, d)                                         \
    BCAST_TRANSFER_ALIAS(__VA_ARGS__, (typename A, typename B, typename C, typename D, typename E),            \
                         (A && a, B && b, C && c, D && d, E && e), a, b, c, d, e)

BCAST_TRANSFER_ALIASES(DataCopy, LoadAlign, StoreAlign)
BCAST_TRANSFER_ALIASES(DataCopyUnAlign, LoadUnAlign, StoreUnAlign)

// These calls need no line. The first macro is for those that take an element type, and then modes.
#define BCAST_ALIAS(Earlier, Name)                                                                           \
    template <typename T = DefaultType, auto... modes, typename First, typename... Rest>                     \
    std::enable_if_t<bcast_cpu::kIsInRegister<First>> Earlier(First& first, Rest&&... rest)                  \
    {                                                                                                        \
        Name<T, modes...>(first, rest...);                                                                   \
    }

#define BCAST_MASK_ALIAS(Name)                                                                               \
    template <typename... Masks>                                                                             \
    void Mask##Name(Masks&&... masks) { Name(masks...); }

BCAST_ALIAS(Copy, Move)
BCAST_ALIAS(CompareScalar, Compares)
BCAST_ALIAS(GatherMask, Squeeze)
BCAST_ALIAS(PrefixSum, Unsqueeze)
BCAST_ALIAS(FusedAbsSub, AbsSub)
BCAST_ALIAS(FusedMulDstAdd, MulDstAdd)
BCAST_ALIAS(Mula, MulAddDst)
BCAST_ALIAS(MaskInterleave, Interleave)
BCAST_ALIAS(MaskDeInterleave, DeInterleave)
BCAST_MASK_ALIAS(And)
BCAST_MASK_ALIAS(Or)
BCAST_MASK_ALIAS(Xor)
BCAST_MASK_ALIAS(Not)

template <typename... Masks> void MaskSel(Masks&&... masks) { Select(masks...); }
template <typename... Masks> void MaskMov(Masks&&... masks) { Move(masks...); }
template <HighLowPart part = HighLowPart::LOWEST> void MaskPack(MaskReg& dst, const MaskReg& src)
{
    Pack<part>(dst, src);
}
template <HighLowPart part = HighLowPart::LOWEST> void MaskUnPack(MaskReg& dst, const MaskReg& src)
{
    UnPack<part>(dst, src);
}

template <typename T>
void DataCopyUnAlignPre(UnalignReg& rest, T* src, AddrReg offset = {}) { LoadUnAlignPre(rest, src, offset); }

template <typename T>
void DataCopyUnAlignPost(T* dst, UnalignReg& rest) { StoreUnAlignPost(dst, rest); }

template <typename T, PostLiteral mode = PostLiteral::POST_MODE_UPDATE>
void DataCopyUnAlignPost(T*& dst, UnalignReg& rest, int32_t stride) { StoreUnAlignPost<T, mode>(dst, rest, stride); }

template <typename T = DefaultType, typename U = DefaultType, RegLayout layout = RegLayout::ZERO, typename... Operands>
void FusedExpSub(Operands&&... operands) { ExpSub<T, U, layout>(operands...); }

#define BCAST_REDUCTION_ALIASES(Operation, type)                                           \
    template <typename = DefaultType, typename = DefaultType, typename R, typename Source> \
    bcast_cpu::IfRegister<R> Reduce##Operation(R& dst, Source& src, const MaskReg& mask)   \
    {                                                                                      \
        Reduce<type>(dst, src, mask);                                                      \
    }                                                                                      \
    template <typename = DefaultType, typename R>                                          \
    void Reduce##Operation##WithDataBlock(R& dst, R& src, const MaskReg& mask)             \
    {                                                                                      \
        ReduceDataBlock<type>(dst, src, mask);                                             \
    }

BCAST_REDUCTION_ALIASES(Sum, ReduceType::SUM)
BCAST_REDUCTION_ALIASES(Max, ReduceType::MAX)
BCAST_REDUCTION_ALIASES(Min, ReduceType::MIN)

}  // namespace AscendC::Reg
