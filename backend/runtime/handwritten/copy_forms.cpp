#include "copy_forms.h"

#include <algorithm>
#include <vector>

#include "queues.h"

namespace bcast_cpu {
namespace {

// A fill of GM stores one piece of UB again and again, and the piece has at most 255 repeats.
constexpr int64_t kMostFillBytes = 255 * kRepeatBits / 8;

// Two fills of one value need no event between them, so a write that changes nothing is not recorded.
void FillScratch(const Call& call, Address scratch, int64_t bytes, uint64_t bits, int elementBytes)
{
    bool changesNothing = true;
    for (int64_t at = 0; at < bytes; ++at) {
        const uint8_t byte = bits >> at % elementBytes * 8;
        changesNothing &= scratch.Byte(at) == byte && scratch.UndefinedBits(at) == 0;
        scratch.SetByte(at, byte, 0);
    }
    if (!changesNothing) {
        Work("V", call.name, call.line).Writes(scratch, bytes);
    }
}

// Returns the element at which each burst of a slice starts.
std::vector<int64_t> BurstsOf(const AscendC::SliceInfo* axes, int rank, int64_t burst)
{
    std::vector<int64_t> starts{0};
    int64_t pitch = 1;
    for (const AscendC::SliceInfo* axis = axes; axis != axes + rank; pitch *= axis++->shapeValue, burst = 1) {
        std::vector<int64_t> outer;
        for (int64_t index = axis->startIndex; index <= axis->endIndex; index += burst + axis->stride) {
            for (const int64_t start : starts) {
                outer.push_back(index * pitch + start);
            }
        }
        starts.swap(outer);
    }
    return starts;
}

}  // namespace

void CopySlices(const char* pipe, const Transfer& transfer, const AscendC::SliceInfo* to,
                const AscendC::SliceInfo* from, int rank)
{
    const Call call{"DataCopy", transfer.line};
    if (!call.InRange("dimValue", rank, 1, 8) || !call.InRange("burstLen", from->burstLen, 1, UINT16_MAX)) {
        return;
    }
    const int64_t width = transfer.elementBytes, burst = from->burstLen * kBlockBytes / width;
    const std::vector<int64_t> written = BurstsOf(to, rank, burst), read = BurstsOf(from, rank, burst);
    for (size_t i = 0; i < std::min(written.size(), read.size()); ++i) {
        CopyBlocks(pipe, {transfer.to + written[i] * width, transfer.from + read[i] * width, width, transfer.line}, 1,
                   from->burstLen, 0, 0);
    }
}

void FillGm(const Call& call, Address dst, int64_t count, uint64_t bits, int elementBytes)
{
    const int64_t start = coreState.pipe != nullptr ? coreState.pipe->GetCurAddr() : kUsableUbBytes;
    const int64_t scratchBytes = std::min({count * elementBytes, kUsableUbBytes - start, kMostFillBytes});
    if (scratchBytes > 0) {
        FillScratch(call, Declare(call, AscendC::TPosition::VECCALC, start, scratchBytes), scratchBytes, bits,
                    elementBytes);
    }
    HiddenEvent(PIPE_V, PIPE_MTE3);
    const Work work("MTE3", call.name, call.line);
    if ((scratchBytes <= 0 || work.Reads(InUb(start), scratchBytes)) && work.Writes(dst, count * elementBytes)) {
        bool changesNothing = true;
        for (int64_t at = 0; at < count * elementBytes; at += elementBytes) {
            changesNothing &= memcmp(dst.memory->data + dst.offset + at, &bits, elementBytes) == 0;
            SetWord(dst + at, bits, elementBytes);
        }
        if (changesNothing) {
            Record("changes-nothing");
        }
    }
}

}  // namespace bcast_cpu

#if BCAST_CPU_HAS_NDDMA
void AscendC::SetLoopModePara(const LoopModeParams& loops, DataCopyMVType direction)
{
    bcast_cpu::CopyModes& modes = bcast_cpu::runningCore.copyModes;
    auto& [inner, outer] = direction == DataCopyMVType::OUT_TO_UB ? modes.loadLoops : modes.storeLoops;
    inner = {loops.loop1Size, static_cast<int64_t>(loops.loop1SrcStride), static_cast<int64_t>(loops.loop1DstStride)};
    outer = {loops.loop2Size, static_cast<int64_t>(loops.loop2SrcStride), static_cast<int64_t>(loops.loop2DstStride)};
}
#endif
