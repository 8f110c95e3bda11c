// How a vector instruction on tensors is laid out: it repeats over 8 blocks at a time, under a mask.
#pragma once

#include "core.h"

namespace bcast_cpu {

inline constexpr int kBlocksInARepeat = 8;
inline constexpr int kBlockBits = 8 * kBlockBytes;
inline constexpr int kRepeatBits = kBlocksInARepeat * kBlockBits;
inline constexpr int kMostLanes = kRepeatBits / 8;

// A call's mask is either the number of leading lanes, or an array with a bit for each lane.
struct MaskArgument {
    MaskArgument(uint64_t leading) : leading(leading) {}

    template <typename Word>
    MaskArgument(const Word* words) : words(words) {}

    uint64_t leading = 0;
    const uint64_t* words = nullptr;
};

void SetMask(MaskArgument mask);

// The elements that an instruction works on.
struct Lanes {
    // Returns the first `count` elements.
    static Lanes Counted(int64_t count, int elementBits);

    // Returns those that the mask register selects, after setting it if `isSetMask`. `elementBits`
    // is the size of the widest operand. A counter in the register overrides `repeats`.
    static Lanes Masked(bool isSetMask, MaskArgument mask, int64_t repeats, int elementBits);

    bool Has(int64_t repeat, int lane) const
    {
        return mask.isCounter ? static_cast<uint64_t>(repeat * perRepeat + lane) < mask.words[0]
                              : mask.words[lane / 64] >> lane % 64 & 1;
    }

    bool HasAny(int64_t repeat, int first, int count) const;

    template <typename Visit>
    void ForEach(Visit visit) const
    {
        for (int64_t repeat = 0; repeat < repeats; ++repeat) {
            for (int lane = 0; lane < perRepeat; ++lane) {
                if (Has(repeat, lane)) {
                    visit(repeat, lane);
                }
            }
        }
    }

    VectorMask mask;
    int64_t repeats;
    int perRepeat;
};

// Where each lane of each repeat lies in one operand.
struct Layout {
    // The two strides count blocks.
    static Layout InBlocks(Address start, int elementBits, int64_t blockStride = 1,
                           int64_t repeatStride = kBlocksInARepeat)
    {
        return {start, elementBits, blockStride, repeatStride * (kBlockBits / elementBits)};
    }

    // Returns the number of the element, from `start`.
    int64_t Index(int64_t repeat, int lane) const
    {
        const int perBlock = kBlockBits / elementBits;
        return repeat * repeatStep + lane / perBlock * blockStride * perBlock + lane % perBlock;
    }

    // Records the accesses of `work` to the selected lanes, and returns whether their bytes exist.
    bool Declare(const Work& work, const Lanes& lanes, bool isWrite) const;

    // Returns whether an instruction may read this source and write `dst`. Within a repeat the two
    // must coincide or lie apart, and no repeat may read what an earlier one has written.
    bool MayPrecede(const Layout& dst, const Lanes& lanes) const;

    Address start;
    int elementBits;
    int64_t blockStride;
    int64_t repeatStep;  // This counts elements.
};

}  // namespace bcast_cpu

namespace AscendC {

enum class MaskMode : uint8_t { NORMAL, COUNTER };

inline constexpr uint64_t MASK_PLACEHOLDER = 0;

struct UnaryRepeatParams {
    UnaryRepeatParams() = default;
    UnaryRepeatParams(uint16_t dstBlk, uint16_t srcBlk, uint8_t dstRep, uint8_t srcRep)
        : dstBlkStride(dstBlk), srcBlkStride(srcBlk), dstRepStride(dstRep), srcRepStride(srcRep)
    {
    }

    uint16_t dstBlkStride = 1, srcBlkStride = 1;
    uint8_t dstRepStride = 8, srcRepStride = 8;
};

struct BinaryRepeatParams {
    BinaryRepeatParams() = default;
    BinaryRepeatParams(uint8_t dstBlk, uint8_t src0Blk, uint8_t src1Blk, uint8_t dstRep, uint8_t src0Rep,
                       uint8_t src1Rep)
        : dstBlkStride(dstBlk),
          src0BlkStride(src0Blk),
          src1BlkStride(src1Blk),
          dstRepStride(dstRep),
          src0RepStride(src0Rep),
          src1RepStride(src1Rep)
    {
    }

    uint8_t dstBlkStride = 1, src0BlkStride = 1, src1BlkStride = 1;
    uint8_t dstRepStride = 8, src0RepStride = 8, src1RepStride = 8;
};

inline void SetMaskCount() { bcast_cpu::runningCore.mask.isCounter = true; }
inline void SetMaskNorm() { bcast_cpu::runningCore.mask.isCounter = false; }
inline void ResetMask() { memset(bcast_cpu::runningCore.mask.words, 0xFF, sizeof(bcast_cpu::VectorMask::words)); }

template <typename T, MaskMode = MaskMode::NORMAL>
void SetVectorMask(uint64_t maskHigh, uint64_t maskLow)
{
    const uint64_t words[] = {maskLow, maskHigh};
    bcast_cpu::SetMask(words);
}

template <typename T, MaskMode mode = MaskMode::NORMAL>
void SetVectorMask(int32_t len)
{
    mode == MaskMode::COUNTER ? SetVectorMask<T>(0, len) : bcast_cpu::SetMask(len);
}

}  // namespace AscendC
