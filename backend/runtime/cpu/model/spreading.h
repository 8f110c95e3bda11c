// The calls that broadcast inside UB. Strides count blocks, and a repeat takes 8 of them.
#pragma once

#include "tensors.h"

namespace AscendC {

struct BrcbRepeatParams {
    uint16_t dstBlkStride, dstRepStride;
};

struct CopyRepeatParams {
    uint16_t dstStride, srcStride, dstRepeatSize, srcRepeatSize;
};

struct UnaryRepeatParams {
    uint16_t dstBlkStride, srcBlkStride;
    uint8_t dstRepStride, srcRepStride;
};

}  // namespace AscendC

namespace bcast_cpu {

void FillBlocks(Call call, Address dst, Address src, int64_t width, int64_t repeats,
                AscendC::BrcbRepeatParams params);
void CopyRepeats(Call call, Address dst, Address src, int64_t width, uint64_t lanes, int64_t repeats,
                 AscendC::CopyRepeatParams params);
void GatherElements(Call call, Address dst, Address src, Address offsets, int64_t width, int64_t count);
void AddToLanes(Call call, Address dst, Address src, float scalar, uint64_t lanes, int64_t repeats);

template <typename T>
inline constexpr bool kCanSpread = sizeof(T) == 2 || sizeof(T) == 4 || BCAST_CPU_HAS_REGISTERS;

}  // namespace bcast_cpu

namespace AscendC {

template <typename T>
void Brcb(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint8_t repeatTime, const BrcbRepeatParams& params,
          bcast_cpu::Line line = __builtin_LINE())
{
    static_assert(bcast_cpu::kCanSpread<T>, "this chip has no Brcb for the type");
    bcast_cpu::FillBlocks({"Brcb", line}, dst.address, src.address, sizeof(T), repeatTime, params);
}

// A bit for each lane. The second word is for 16-bit types, which bcast does not copy so.
template <typename T>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint64_t mask[], uint8_t repeatTime,
          const CopyRepeatParams& params, bcast_cpu::Line line = __builtin_LINE())
{
    static_assert(bcast_cpu::kCanSpread<T>, "this chip has no Copy for the type");
    if (const bcast_cpu::Call call{"Copy", line}; call.InRange("mask[1]", mask[1], 0, 0)) {
        bcast_cpu::CopyRepeats(call, dst.address, src.address, sizeof(T), mask[0], repeatTime, params);
    }
}

template <typename T>
void Copy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint64_t mask, uint8_t repeatTime,
          const CopyRepeatParams& params, bcast_cpu::Line line = __builtin_LINE())
{
    if (bcast_cpu::Call{"Copy", line}.InRange("mask", mask, 1, 64)) {
        uint64_t lanes[] = {~uint64_t{0} >> (64 - mask), 0};
        Copy(dst, src, lanes, repeatTime, params, line);
    }
}

template <typename T>
void Gather(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint32_t>& srcOffset,
            uint32_t srcBaseAddr, uint32_t count, bcast_cpu::Line line = __builtin_LINE())
{
    static_assert(bcast_cpu::kCanSpread<T>, "this chip has no Gather for the type");
    bcast_cpu::GatherElements({"Gather", line}, dst.address, src.address + srcBaseAddr, srcOffset.address, sizeof(T),
                              count);
}

// Only as far as one repeat goes, where the strides do not matter.
inline void Adds(const LocalTensor<float>& dst, const LocalTensor<float>& src, float scalar, uint64_t mask[],
                 uint8_t repeatTime, const UnaryRepeatParams& params, bcast_cpu::Line line = __builtin_LINE())
{
    const bcast_cpu::Call call{"Adds", line};
    if (call.InRange("dstBlkStride", params.dstBlkStride, 1, 1) && call.InRange("srcBlkStride", params.srcBlkStride, 1, 1) &&
        call.InRange("mask[1]", mask[1], 0, 0)) {
        bcast_cpu::AddToLanes(call, dst.address, src.address, scalar, mask[0], repeatTime);
    }
}

}  // namespace AscendC
