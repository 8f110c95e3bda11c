#include "repeats.h"

#include <algorithm>
#include <unordered_set>

#include "footprint.h"

namespace bcast_cpu {

void SetMask(MaskArgument mask)
{
    VectorMask& target = runningCore.mask;
    if (mask.words != nullptr) {
        target = {{mask.words[0], mask.words[1]}, target.isCounter};
    } else if (target.isCounter) {
        target.words[0] = mask.leading;
    } else {
        for (uint64_t& word : target.words) {
            const uint64_t lanes = std::min<uint64_t>(mask.leading, 64);
            word = lanes == 0 ? 0 : ~uint64_t{0} >> (64 - lanes);
            mask.leading -= lanes;
        }
    }
}

Lanes Lanes::Counted(int64_t count, int elementBits)
{
    const int perRepeat = kRepeatBits / std::max(elementBits, 8);
    return {{{static_cast<uint64_t>(count)}, true}, (count + perRepeat - 1) / perRepeat, perRepeat};
}

Lanes Lanes::Masked(bool isSetMask, MaskArgument mask, int64_t repeats, int elementBits)
{
    if (isSetMask) {
        SetMask(mask);
    }
    if (runningCore.mask.isCounter) {
        // A larger count leaves UB in any case, and would take long to find that out.
        return Counted(std::min<uint64_t>(runningCore.mask.words[0], 8 * kPhysicalUbBytes), elementBits);
    }
    return {runningCore.mask, repeats, kRepeatBits / std::max(elementBits, 8)};
}

bool Lanes::HasAny(int64_t repeat, int first, int count) const
{
    int lane = first;
    while (lane < first + count && !Has(repeat, lane)) {
        ++lane;
    }
    return lane < first + count;
}

bool Layout::Declare(const Work& work, const Lanes& lanes, bool isWrite) const
{
    Footprint footprint(start);
    lanes.ForEach(
        [&](int64_t repeat, int lane) { footprint.Add(Index(repeat, lane) * elementBits / 8, (elementBits + 7) / 8); });
    return footprint.Declare(work, isWrite);
}

bool Layout::MayPrecede(const Layout& dst, const Lanes& lanes) const
{
    const auto blockOf = [](const Layout& of, int64_t repeat, int lane) {
        return (of.start.offset + of.Index(repeat, lane) * of.elementBits / 8) / kBlockBytes;
    };
    const int64_t last = lanes.repeats - 1;
    if (elementBits != dst.elementBits || blockOf(*this, last, lanes.perRepeat - 1) < blockOf(dst, 0, 0) ||
        blockOf(dst, last, lanes.perRepeat - 1) < blockOf(*this, 0, 0)) {
        return true;
    }
    const int inBlock = kBlockBits / elementBits;
    std::unordered_set<int64_t> written;
    for (int64_t repeat = 0; repeat < lanes.repeats; ++repeat) {
        for (int lane = 0; lane < lanes.perRepeat; lane += inBlock) {
            if (lanes.HasAny(repeat, lane, inBlock)) {
                written.insert(blockOf(dst, repeat, lane));
            }
        }
        for (int lane = 0; lane < lanes.perRepeat; lane += inBlock) {
            // A result that is accumulated in place coincides in every repeat, which the chip allows.
            const int64_t read = blockOf(*this, repeat, lane);
            const bool isInPlace = read == blockOf(dst, repeat, lane) && blockStride == dst.blockStride &&
                                   repeatStep == dst.repeatStep;
            if (lanes.HasAny(repeat, lane, inBlock) && written.count(read) != 0 && !isInPlace &&
                (lanes.repeats > 1 || read != blockOf(dst, repeat, lane))) {
                return false;
            }
        }
    }
    return true;
}

}  // namespace bcast_cpu
