#include "copies.h"

#include <inttypes.h>

#include <algorithm>

#include "footprint.h"

namespace bcast_cpu {
namespace {

int64_t WholeBlocks(int64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }

int64_t AlignmentOf(Address address) { return address.memory->id == kUbId ? kBlockBytes : 1; }

// The rows of a copy. A row is written `lead` bytes into its run, which has room for padding.
struct Rows {
    Runs read;
    Runs written;
    int64_t lead = 0;
};

bool CopyRowsOnce(const Work& work, Address to, Address from, const Rows& rows, int64_t elementBytes)
{
    const bool isStore = to.memory->id != kUbId;
    const auto combine = isStore ? runningCore.copyModes.combine : nullptr;
    const bool canRead = work.Reads(from, rows.read, AlignmentOf(from));
    const bool canWrite =
        combine ? work.UpdatesAtomically(to, rows.written) : work.Writes(to, rows.written, AlignmentOf(to));
    if (!canRead || !canWrite) {
        return false;
    }
    bool changesNothing = !kHasHouseRules && isStore && combine == nullptr;
    for (int64_t row = 0; row < rows.read.count; ++row) {
        const Address source = from + row * rows.read.step, target = to + (row * rows.written.step + rows.lead);
        changesNothing = changesNothing && memcmp(target.memory->data + target.offset,
                                                  source.memory->data + source.offset, rows.read.bytes) == 0;
        (combine ? combine : CopyBytes)(target, source, rows.read.bytes);
        const unsigned char* marks = source.memory->undefined + source.offset;
        if (const void* mark = isStore ? memchr(marks, 0xFF, rows.read.bytes) : nullptr) {
            work.Fail("undefined data", "stores undefined data, from element %" PRId64,
                      (static_cast<const unsigned char*>(mark) - marks) / elementBytes);
        }
    }
    if (changesNothing) {
        Record("changes-nothing");
    }
    return true;
}

// Copies the rows in each iteration of the two hardware loops, and hands each destination to `finish`.
template <typename Finish>
void CopyRows(const Work& work, const Transfer& transfer, const Rows& rows, Finish finish)
{
    const bool isInUb = transfer.to.memory == transfer.from.memory;
    const CopyModes modes = isInUb ? CopyModes{} : runningCore.copyModes;
    const auto& [inner, outer] = transfer.to.memory->id == kUbId ? modes.loadLoops : modes.storeLoops;
    for (int64_t i = 0; i < outer.size * inner.size && rows.read.count * rows.read.bytes != 0; ++i) {
        const Address to = transfer.to + (i / inner.size * outer.dstStep + i % inner.size * inner.dstStep);
        const Address from = transfer.from + (i / inner.size * outer.srcStep + i % inner.size * inner.srcStep);
        if (!CopyRowsOnce(work, to, from, rows, transfer.elementBytes)) {
            return;
        }
        finish(to);
    }
}

bool AreRowsValid(const Work& work, const AscendC::DataCopyExtParams& rows, int64_t elementBytes)
{
    // The hardware counts bytes, although the documents ask for whole elements.
    if (kHasHouseRules && rows.blockLen % elementBytes != 0) {
        work.Fail("bad field", "has blockLen = %u, which is not whole elements", rows.blockLen);
        return false;
    }
    return work.InRange("blockCount", rows.blockCount, kLeastCount, Below(12)) &&
           work.InRange("blockLen", rows.blockLen, kLeastCount, Below(21)) &&
           (!kHasHouseRules || work.InRange("rsv", rows.rsv, 0, 0));
}

// One row uses no stride, so hand-written code may leave any value there.
bool IsStrideValid(const Work& work, const char* field, int64_t stride, int64_t rows, int64_t least, int bits)
{
    return (rows <= 1 && !kHasHouseRules) || work.InRange(field, stride, least, Below(bits));
}

void Pad(Address start, int64_t bytes, Value<uint64_t> bits, int64_t elementBytes)
{
    Spoil(start, bytes);
    for (int64_t at = 0; bits.isDefined && at + elementBytes <= bytes; at += elementBytes) {
        SetWord(start + at, bits.value, elementBytes);
    }
}

// Fills `bytes` with copies of the `period` bytes at `from`.
void Repeat(Address to, Address from, int64_t period, int64_t bytes)
{
    CopyBytes(to, from, period);
    for (int64_t done = period; done < bytes; done *= 2) {
        CopyBytes(to + done, to, done < bytes - done ? done : bytes - done);
    }
}

int64_t PaddedSize(const NdDmaLoop& loop) { return int64_t{loop.left} + loop.size + loop.right; }

// Runs the first `count` loops. `isPadding` is set if an outer loop is in its padding.
void CopyLoops(const Transfer& at, const NdDmaLoop* loops, int count, Value<uint64_t> padding, bool isPadding)
{
    const int64_t width = at.elementBytes;
    if (count == 0) {
        return isPadding && padding.isDefined ? SetWord(at.to, padding.value, width) : CopyBytes(at.to, at.from, width);
    }
    const NdDmaLoop& loop = loops[count - 1];
    if (count == 1 && loop.dstStride == 1 && loop.srcStride <= 1 && !isPadding && PaddedSize(loop) == loop.size) {
        const int64_t bytes = loop.size * width;
        return Repeat(at.to, at.from, loop.srcStride == 0 ? width : bytes, bytes);
    }
    for (int64_t i = 0; i < PaddedSize(loop); ++i) {
        const int64_t nearest = std::clamp<int64_t>(i - loop.left, 0, loop.size - 1);
        const Transfer inner{at.to + i * loop.dstStride * width, at.from + nearest * loop.srcStride * width, width,
                             at.line};
        CopyLoops(inner, loops, count - 1, padding, isPadding || nearest != i - loop.left);
    }
}

// Adds the bytes that the loops touch on one side of the transfer.
void AddLoops(Footprint& bytes, int64_t offset, int64_t width, const NdDmaLoop* loops, int count, bool isWrite)
{
    if (count == 0) {
        return bytes.Add(offset, width);
    }
    const NdDmaLoop& loop = loops[count - 1];
    const int64_t stride = isWrite ? loop.dstStride : loop.srcStride;
    const int64_t size = stride == 0 ? 1 : isWrite ? PaddedSize(loop) : loop.size;
    for (int64_t i = 0; i < size; ++i) {
        AddLoops(bytes, offset + i * stride * width, width, loops, count - 1, isWrite);
    }
}

// Generated kernels own the gaps between the elements that they touch, but hand-written ones need not.
bool DeclareLoops(const Work& work, Address start, int64_t span, int64_t width, const NdDmaLoop* loops, int count,
                  bool isWrite)
{
    if (kHasHouseRules || !start.Holds(span * width)) {
        return isWrite ? work.Writes(start, span * width, width) : work.Reads(start, span * width, width);
    }
    Footprint bytes(start, width);
    AddLoops(bytes, 0, width, loops, count, isWrite);
    return bytes.Declare(work, isWrite);
}

}  // namespace

void CopyBlocks(const char* pipe, const Transfer& transfer, int64_t rows, int64_t blocks, int64_t srcGap,
                int64_t dstGap)
{
    const Work work(pipe, "DataCopy", transfer.line);
    const int64_t bytes = blocks * kBlockBytes;
    if (work.InRange("blockCount", rows, 0, Below(12))) {
        const Rows layout{{bytes, rows, bytes + srcGap * kBlockBytes}, {bytes, rows, bytes + dstGap * kBlockBytes}};
        CopyRows(work, transfer, layout, [](Address) {});
    }
}

void CopyElements(const char* pipe, const Transfer& transfer, uint32_t count)
{
    const int64_t bytes = count * transfer.elementBytes;
    if (const int rest = bytes % kBlockBytes; !kHasHouseRules && rest != 0) {
        Call{"DataCopy", transfer.line}.Fail(
            "partial copy", "drops its last %d bytes, because it moves only whole blocks of %d", rest, kBlockBytes);
    }
    CopyBlocks(pipe, transfer, 1, bytes / kBlockBytes, 0, 0);
}

void LoadRows(const Transfer& transfer, const AscendC::DataCopyExtParams& rows, RowPadding padding, bool isCompact)
{
    const Work work("MTE2", "DataCopyPad", transfer.line);
    const int64_t bytes = rows.blockLen, count = rows.blockCount, width = transfer.elementBytes;
    if (!AreRowsValid(work, rows, width) ||
        !IsStrideValid(work, "srcStride", rows.srcStride, count, -bytes, kCopyGapBits) ||
        !IsStrideValid(work, "dstStride", rows.dstStride, count, 0, 16) ||
        !work.InRange("leftPadding", padding.left, 0, kBlockBytes / width) ||
        !work.InRange("rightPadding", padding.right, 0, kBlockBytes / width)) {
        return;
    }
    const Runs read{bytes, count, bytes + rows.srcStride};
    // A chip without registers uses the value only if some padding is asked for.
    const bool hasValue = padding.bits.isDefined && (BCAST_CPU_HAS_REGISTERS || padding.left + padding.right != 0);
    const Value<uint64_t> fill = hasValue ? padding.bits : runningCore.copyModes.padding;
    if (isCompact) {
        const int64_t rest = WholeBlocks(count * bytes) - count * bytes;
        return CopyRows(work, transfer, {read, {bytes, count, bytes}}, [&](Address to) {
            if (rest != 0 && work.Writes(to + count * bytes, rest)) {
                Pad(to + count * bytes, rest, fill, width);
            }
        });
    }
    const int64_t lead = padding.left * width, written = WholeBlocks(lead + bytes + padding.right * width);
    const int64_t step = written + int64_t{rows.dstStride} * kBlockBytes;
    CopyRows(work, transfer, {read, {written, count, step}, lead}, [&](Address to) {
        for (int64_t row = 0; row < count; ++row, to.offset += step) {
            Pad(to, lead, fill, width);
            Pad(to + lead + bytes, written - lead - bytes, fill, width);
            // With no padding asked for, the hardware repeats the row's first element.
            for (int64_t at = bytes;
                 !kHasHouseRules && !fill.isDefined && padding.left + padding.right == 0 && at < written; ++at) {
                to.SetByte(at, to.Byte(at % width), to.UndefinedBits(at % width));
            }
        }
    });
}

void StoreRows(const Transfer& transfer, const AscendC::DataCopyExtParams& rows, bool isCompact)
{
    const Work work("MTE3", "DataCopyPad", transfer.line);
    const int64_t bytes = rows.blockLen, count = rows.blockCount;
    if (AreRowsValid(work, rows, transfer.elementBytes) &&
        IsStrideValid(work, "srcStride", rows.srcStride, count, 0, 16) &&
        IsStrideValid(work, "dstStride", rows.dstStride, count, 0, kCopyGapBits)) {
        const int64_t step = isCompact ? bytes : WholeBlocks(bytes) + int64_t{rows.srcStride} * kBlockBytes;
        CopyRows(work, transfer, {{bytes, count, step}, {bytes, count, bytes + rows.dstStride}}, [](Address) {});
    }
}

void LoadLoops(const Transfer& transfer, const NdDmaLoop* loops, int count, Value<uint64_t> constant)
{
    const Work work("MTE2", "DataCopy", transfer.line);
    if (!runningCore.isNdDmaCacheFresh) {
        work.Fail("missing call", "reads through a cache that no NdDmaDci has refreshed");
        runningCore.isNdDmaCacheFresh = true;
    }
    // These count the elements from the first that is touched to the last.
    int64_t read = 1, written = 1;
    for (const NdDmaLoop* loop = loops; loop != loops + count; ++loop) {
        if (!work.InRange("loopSrcStride", static_cast<int64_t>(loop->srcStride), 0, Below(40)) ||
            !work.InRange("loopDstStride", loop->dstStride, 0, Below(20)) ||
            !work.InRange("loopSize", loop->size, kLeastCount, Below(20)) || loop->size == 0) {
            return;
        }
        if (kHasHouseRules && loop->size > 1 && loop->dstStride < written) {
            return work.Fail("bad field", "has loopDstStride = %u, but the loops inside it span %" PRId64,
                             loop->dstStride, written);
        }
        read += (loop->size - 1) * static_cast<int64_t>(loop->srcStride);
        written += (PaddedSize(*loop) - 1) * loop->dstStride;
    }
    const int64_t width = transfer.elementBytes;
    if (work.InRange("its span in GM", read, 1, Below(40) / width)) {
        const bool canRead = DeclareLoops(work, transfer.from, read, width, loops, count, false);
        if (DeclareLoops(work, transfer.to, written, width, loops, count, true) && canRead) {
            CopyLoops(transfer, loops, count, constant, false);
        }
    }
}

}  // namespace bcast_cpu
