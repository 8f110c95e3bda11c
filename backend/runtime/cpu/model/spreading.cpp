#include "spreading.h"

#include <algorithm>
#include <vector>

namespace bcast_cpu {
namespace {

constexpr int64_t kBlocksInARepeat = 8;
constexpr int64_t kMostRepeats = 255;
constexpr int64_t kMostRepeatStride = 4095;

struct Move {
    int64_t to, from, bytes;
};

void Add(std::vector<Move>& moves, Move next)
{
    if (Move* last = moves.empty() ? nullptr : &moves.back();
        last && last->to + last->bytes == next.to && last->from + last->bytes == next.from) {
        last->bytes += next.bytes;
    } else {
        moves.push_back(next);
    }
}

// Declares runs of bytes from `base`, with those that touch as one access.
bool Declare(const Work& work, Address base, std::vector<std::pair<int64_t, int64_t>> runs, bool isWrite)
{
    if (base.offset % kBlockBytes != 0) {
        work.Fail("misaligned", "takes a tensor that does not start on a multiple of %d", kBlockBytes);
    }
    std::sort(runs.begin(), runs.end());
    bool exist = true;
    for (size_t first = 0, next; first < runs.size(); first = next) {
        int64_t end = runs[first].second;
        for (next = first + 1; next < runs.size() && runs[next].first <= end; ++next) {
            end = std::max(end, runs[next].second);
        }
        const Address start = base + runs[first].first;
        const int64_t bytes = end - runs[first].first;
        exist &= isWrite ? work.Writes(start, bytes) : work.Reads(start, bytes);
    }
    return exist;
}

void Perform(const Work& work, Address dst, Address src, const std::vector<Move>& moves)
{
    std::vector<std::pair<int64_t, int64_t>> read, written;
    for (const Move& move : moves) {
        read.push_back({move.from, move.from + move.bytes});
        written.push_back({move.to, move.to + move.bytes});
    }
    const bool canRead = Declare(work, src, read, false);
    if (Declare(work, dst, written, true) && canRead) {
        for (const Move& move : moves) {
            CopyBytes(dst + move.to, src + move.from, move.bytes);
        }
    }
}

bool AreApart(const Work& work, Address dst, Address src)
{
    if (dst.offset == src.offset) {
        work.Fail("overlap", "writes over its source");
    }
    return dst.offset != src.offset;
}

}  // namespace

void FillBlocks(Call call, Address dst, Address src, int64_t width, int64_t repeats, AscendC::BrcbRepeatParams params)
{
    const Work work("V", call.name, call.line);
    if (!work.InRange("repeatTime", repeats, 1, kMostRepeats) || !AreApart(work, dst, src) ||
        !work.InRange("dstRepStride", params.dstRepStride, 0, kMostRepeatStride)) {
        return;
    }
    std::vector<Move> moves;
    for (int64_t element = 0; element < repeats * kBlocksInARepeat; ++element) {
        const int64_t block = element / kBlocksInARepeat * params.dstRepStride +
                              element % kBlocksInARepeat * std::max<int64_t>(params.dstBlkStride, 1);
        for (int64_t at = 0; at < kBlockBytes; at += width) {
            moves.push_back({block * kBlockBytes + at, element * width, width});
        }
    }
    Perform(work, dst, src, moves);
}

void CopyRepeats(Call call, Address dst, Address src, int64_t width, uint64_t lanes, int64_t repeats,
                 AscendC::CopyRepeatParams params)
{
    const Work work("V", call.name, call.line);
    const int64_t count = lanes == 0 ? 0 : 64 - __builtin_clzll(lanes), inBlock = kBlockBytes / width;
    if (!work.InRange("mask", count, 1, kBlocksInARepeat * inBlock) ||
        !work.InRange("repeatTime", repeats, 1, kMostRepeats) ||
        !work.InRange("dstStride", params.dstStride, 1, UINT16_MAX) ||
        !work.InRange("dstRepeatSize", params.dstRepeatSize, 0, kMostRepeatStride) ||
        !work.InRange("srcRepeatSize", params.srcRepeatSize, 0, kMostRepeatStride)) {
        return;
    }
    std::vector<Move> moves;
    for (int64_t repeat = 0; repeat < repeats; ++repeat) {
        for (int64_t lane = 0; lane < count; ++lane) {
            const int64_t block = lane / inBlock, within = lane % inBlock * width;
            if (lanes >> lane & 1) {
                Add(moves, {(repeat * params.dstRepeatSize + block * params.dstStride) * kBlockBytes + within,
                            (repeat * params.srcRepeatSize + block * params.srcStride) * kBlockBytes + within, width});
            }
        }
    }
    Perform(work, dst, src, moves);
}

void GatherElements(Call call, Address dst, Address src, Address offsets, int64_t width, int64_t count)
{
    const Work work("V", call.name, call.line);
    // The vendor's code makes one call for the whole repeats and one for the rest. It counts the
    // repeats in 16 bits on a chip with registers, and else in 8.
    const int64_t inRepeat = kBlocksInARepeat * kBlockBytes / width;
    const int64_t most = BCAST_CPU_HAS_REGISTERS ? UINT16_MAX * inRepeat : (kMostRepeats + 1) * inRepeat - 1;
    if (!work.InRange("count", count, 1, most) || !AreApart(work, dst, src) || !AreApart(work, dst, offsets) ||
        !work.Reads(offsets, count * sizeof(uint32_t), kBlockBytes)) {
        return;
    }
    std::vector<Move> moves;
    for (int64_t i = 0; i < count; ++i) {
        const Value<uint32_t> offset = offsets.Load<uint32_t>(i);
        if (!offset.isDefined || offset.value % width != 0) {
            return work.Fail("bad field", "has an offset that is undefined, or within an element");
        }
        Add(moves, {i * width, offset.value, width});
    }
    Perform(work, dst, src, moves);
}

void AddToLanes(Call call, Address dst, Address src, float scalar, uint64_t lanes, int64_t repeats)
{
    const Work work("V", call.name, call.line);
    if (!work.InRange("repeatTime", repeats, 1, 1) || !work.InRange("mask", lanes != 0, 1, 1)) {
        return;
    }
    const int64_t count = 64 - __builtin_clzll(lanes);
    const bool canRead = work.Reads(src, count * sizeof(float), kBlockBytes);
    if (work.Writes(dst, count * sizeof(float), kBlockBytes) && canRead) {
        for (int64_t i = 0; i < count; ++i) {
            if (const Value<float> x = src.Load<float>(i); lanes >> i & 1) {
                dst.Store<float>(i, {x.value + scalar, x.isDefined});
            }
        }
    }
}

}  // namespace bcast_cpu
