#include "copies.h"

#include <inttypes.h>

namespace bcast_cpu {
namespace {

int64_t WholeBlocks(int64_t bytes) { return (bytes + kBlockBytes - 1) / kBlockBytes * kBlockBytes; }

int64_t AlignmentOf(Address address) { return address.memory->id == kUbId ? kBlockBytes : 1; }

// `written` is more than `bytes` where the hardware writes on to the end of a block.
bool CopyRow(const Work& work, Address to, Address from, int64_t bytes, int64_t written, int64_t elementBytes)
{
    const bool canRead = work.Reads(from, bytes, AlignmentOf(from));
    if (!work.Writes(to, written, AlignmentOf(to)) || !canRead) {
        return false;
    }
    CopyBytes(to, from, bytes);
    if (to.memory->id != kUbId) {
        const unsigned char* marks = from.memory->undefined + from.offset;
        if (const auto* mark = static_cast<const unsigned char*>(memchr(marks, 0xFF, bytes))) {
            work.Fail("undefined data", "stores undefined data, from element %" PRId64, (mark - marks) / elementBytes);
        }
    }
    return true;
}

// The chip need not treat a count of 0 as no work.
bool AreRowsValid(const Work& work, const AscendC::DataCopyExtParams& rows, int64_t elementBytes)
{
    if (rows.blockLen % elementBytes != 0) {
        work.Fail("bad field", "has blockLen = %u, which is not whole elements", rows.blockLen);
        return false;
    }
    return work.InRange("blockCount", rows.blockCount, 1, Below(12)) &&
           work.InRange("blockLen", rows.blockLen, 1, Below(21)) && work.InRange("rsv", rows.rsv, 0, 0);
}

// Fills `bytes` with copies of the `period` bytes at `from`.
void Repeat(Address to, Address from, int64_t period, int64_t bytes)
{
    CopyBytes(to, from, period);
    for (int64_t done = period; done < bytes; done *= 2) {
        CopyBytes(to + done, to, done < bytes - done ? done : bytes - done);
    }
}

void CopyLoops(Address to, Address from, int64_t elementBytes, const NdDmaLoop* loops, int count)
{
    if (count == 0) {
        return CopyBytes(to, from, elementBytes);
    }
    const NdDmaLoop& loop = loops[count - 1];
    if (count == 1 && loop.dstStride == 1 && loop.srcStride <= 1) {
        const int64_t bytes = loop.size * elementBytes;
        return Repeat(to, from, loop.srcStride == 0 ? elementBytes : bytes, bytes);
    }
    for (uint64_t i = 0; i < loop.size; ++i) {
        CopyLoops(to + i * loop.dstStride * elementBytes, from + i * loop.srcStride * elementBytes, elementBytes,
                  loops, count - 1);
    }
}

}  // namespace

void CopyBlocks(const char* pipe, const Transfer& transfer, uint32_t count)
{
    const Work work(pipe, "DataCopy", transfer.line);
    const int64_t bytes = count * transfer.elementBytes / kBlockBytes * kBlockBytes;
    CopyRow(work, transfer.to, transfer.from, bytes, bytes, transfer.elementBytes);
}

void LoadRows(const Transfer& transfer, const AscendC::DataCopyExtParams& rows, bool isPadded)
{
    const Work work("MTE2", "DataCopyPad", transfer.line);
    const int64_t bytes = rows.blockLen, written = WholeBlocks(bytes), width = transfer.elementBytes;
    if (!AreRowsValid(work, rows, width) || !work.InRange("srcStride", rows.srcStride, -bytes, Below(kCopyGapBits)) ||
        !work.InRange("dstStride", rows.dstStride, 0, Below(16)) || !work.Lacks("padding", isPadded)) {
        return;
    }
    for (int64_t row = 0; row < rows.blockCount; ++row) {
        const Address to = transfer.to + row * (written + rows.dstStride * kBlockBytes);
        if (CopyRow(work, to, transfer.from + row * (bytes + rows.srcStride), bytes, written, width)) {
            Spoil(to + bytes, written - bytes);
        }
    }
}

void StoreRows(const Transfer& transfer, const AscendC::DataCopyExtParams& rows)
{
    const Work work("MTE3", "DataCopyPad", transfer.line);
    const int64_t bytes = rows.blockLen, width = transfer.elementBytes;
    if (!AreRowsValid(work, rows, width) || !work.InRange("srcStride", rows.srcStride, 0, Below(16)) ||
        !work.InRange("dstStride", rows.dstStride, 0, Below(kCopyGapBits))) {
        return;
    }
    for (int64_t row = 0; row < rows.blockCount; ++row) {
        const Address from = transfer.from + row * (WholeBlocks(bytes) + rows.srcStride * kBlockBytes);
        CopyRow(work, transfer.to + row * (bytes + rows.dstStride), from, bytes, bytes, width);
    }
}

void LoadLoops(const Transfer& transfer, const NdDmaLoop* loops, int count)
{
    const Work work("MTE2", "DataCopy", transfer.line);
    if (!runningCore.isNdDmaCacheFresh) {
        work.Fail("missing call", "reads through a cache that no NdDmaDci has refreshed");
        runningCore.isNdDmaCacheFresh = true;
    }
    // The elements from the first that is touched to the last.
    int64_t read = 1, written = 1;
    for (const NdDmaLoop* loop = loops; loop != loops + count; ++loop) {
        if (!work.InRange("loopSrcStride", static_cast<int64_t>(loop->srcStride), 0, Below(40)) ||
            !work.InRange("loopDstStride", loop->dstStride, 0, Below(20)) ||
            !work.InRange("loopSize", loop->size, 1, Below(20)) || !work.Lacks("padding", loop->isPadded)) {
            return;
        }
        if (loop->size > 1 && loop->dstStride < written) {
            return work.Fail("bad field", "has loopDstStride = %u, but the loops inside it span %" PRId64,
                             loop->dstStride, written);
        }
        read += (loop->size - 1) * static_cast<int64_t>(loop->srcStride);
        written += (loop->size - 1) * int64_t{loop->dstStride};
    }
    const int64_t width = transfer.elementBytes;
    if (work.InRange("its span in GM", read, 1, Below(40) / width)) {
        const bool canRead = work.Reads(transfer.from, read * width, width);
        if (work.Writes(transfer.to, written * width, width) && canRead) {
            CopyLoops(transfer.to, transfer.from, width, loops, count);
        }
    }
}

}  // namespace bcast_cpu
