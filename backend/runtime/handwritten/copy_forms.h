// The forms of copies that generated kernels do not use, and the registers that modify copies.
#pragma once

#include "model/copies.h"
#include "model/sync.h"

namespace AscendC {

// DataCopy counts the length and both gaps in blocks. DataCopyPad takes the units of DataCopyExtParams.
struct DataCopyParams {
    DataCopyParams() : srcStride(0), dstStride(0) {}
    DataCopyParams(uint16_t count, uint16_t len, uint16_t srcGapIn, uint16_t dstGapIn)
        : blockCount(count), blockLen(len), srcStride(srcGapIn), dstStride(dstGapIn)
    {
    }

    DataCopyExtParams Extended() const { return {blockCount, blockLen, srcStride, dstStride, 0}; }

    uint16_t blockCount = 1;
    uint16_t blockLen = 0;
    union { uint16_t srcStride, srcGap; };
    union { uint16_t dstStride, dstGap; };
};

using DataCopyPadParams = DataCopyPadExtParams<uint64_t>;

// From `startIndex` to `endIndex`, a slice takes a burst and then skips `stride` elements. A burst is
// `burstLen` blocks on the innermost axis, which comes first, and one element on the others.
struct SliceInfo {
    uint32_t startIndex = 0;
    uint32_t endIndex = bcast_cpu::kBlockBytes - 1;
    uint32_t stride = 0;
    uint32_t burstLen = bcast_cpu::kBlockBytes;
    uint32_t shapeValue = 0;
};

}  // namespace AscendC

namespace bcast_cpu {

void CopySlices(const char* pipe, const Transfer& transfer, const AscendC::SliceInfo* to,
                const AscendC::SliceInfo* from, int rank);

// Stores `count` copies of an element. It reads them from the UB that the TPipe has not yet handed out, so a buffer
// that is set up afterwards must wait for the store.
void FillGm(const Call& call, Address dst, int64_t count, uint64_t bits, int elementBytes);

}  // namespace bcast_cpu

namespace AscendC {

#define BCAST_BLOCK_COPY(Destination, Source, pipe)                                                                 \
    template <typename T>                                                                                           \
    void DataCopy(const Destination<T>& dst, const Source<T>& src, const DataCopyParams& rows, BCAST_CALLER)        \
    {                                                                                                               \
        bcast_cpu::CopyBlocks(pipe, {dst.address, src.address, sizeof(T), line}, rows.blockCount, rows.blockLen,    \
                              rows.srcStride, rows.dstStride);                                                      \
    }                                                                                                               \
    template <typename T>                                                                                           \
    void DataCopy(const Destination<T>& dst, const Source<T>& src, const SliceInfo dstSlices[],                     \
                  const SliceInfo srcSlices[], uint32_t rank = 1, BCAST_CALLER)                                     \
    {                                                                                                               \
        bcast_cpu::CopySlices(pipe, {dst.address, src.address, sizeof(T), line}, dstSlices, srcSlices, rank);       \
    }

BCAST_BLOCK_COPY(LocalTensor, GlobalTensor, "MTE2")
BCAST_BLOCK_COPY(GlobalTensor, LocalTensor, "MTE3")
BCAST_BLOCK_COPY(LocalTensor, LocalTensor, "V")

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, BCAST_CALLER)
{
    bcast_cpu::CopyElements("V", {dst.address, src.address, sizeof(T), line}, count);
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyParams& rows,
                 const DataCopyPadParams& pad, BCAST_CALLER)
{
    const bcast_cpu::RowPadding padding{pad.leftPadding, pad.rightPadding, {pad.paddingValue, pad.isPad}};
    bcast_cpu::LoadRows({dst.address, src.address, sizeof(T), line}, rows.Extended(), padding,
                        mode == PaddingMode::Compact);
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyParams& rows, BCAST_CALLER)
{
    DataCopyPad<T, mode>(dst, src, rows.Extended(), line);
}

template <typename T, TPosition = TPosition::MAX>
void SetPadValue(T value) { bcast_cpu::runningCore.copyModes.padding = bcast_cpu::BitsOf(value); }

template <typename T>
void InitOutput(const GlobalTensor<T>& dst, uint64_t count, std::remove_cv_t<T> value = {}, BCAST_CALLER)
{
    bcast_cpu::FillGm({"InitOutput", line}, dst.address, count, bcast_cpu::BitsOf(value).value, sizeof(T));
}

#define BCAST_FILL(Name)                                                                                 \
    template <typename T>                                                                                \
    void Name(const GlobalTensor<T>& dst, uint64_t count, std::remove_cv_t<T> value, BCAST_CALLER)       \
    {                                                                                                    \
        bcast_cpu::FillGm({#Name, line}, dst.address, count, bcast_cpu::BitsOf(value).value, sizeof(T)); \
        bcast_cpu::HiddenBarrier(PIPE_MTE3);                                                             \
    }

BCAST_FILL(Fill)
BCAST_FILL(InitGlobalMemory)

#if BCAST_CPU_HAS_NDDMA
// These are the earlier names of NDDMA's parameters.
using MultiCopyConfig = NdDmaConfig;
template <uint8_t dim> using MultiCopyLoopInfo = NdDmaLoopInfo<dim>;
template <typename T, uint8_t dim> using MultiCopyParams = NdDmaParams<T, dim>;

enum class DataCopyMVType { UB_TO_OUT, OUT_TO_UB };

// The first loop is the inner one. Strides are pitches, in bytes.
struct LoopModeParams {
    uint32_t loop1Size = 0, loop2Size = 0;
    uint64_t loop1SrcStride = 0, loop1DstStride = 0, loop2SrcStride = 0, loop2DstStride = 0;
};

void SetLoopModePara(const LoopModeParams& loops, DataCopyMVType direction);
inline void ResetLoopModePara(DataCopyMVType direction) { SetLoopModePara({1, 1, 0, 0, 0, 0}, direction); }
#endif

}  // namespace AscendC
