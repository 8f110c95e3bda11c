// Transfers between GM and UB. They never convert, so only an element's size matters.
#pragma once

#include "tensors.h"

namespace AscendC {

// Strides are gaps between rows: in bytes in GM, and in blocks in UB.
struct DataCopyExtParams {
    uint16_t blockCount;
    uint32_t blockLen;
    bcast_cpu::CopyGap srcStride;
    bcast_cpu::CopyGap dstStride;
    uint32_t rsv;
};

template <typename T>
struct DataCopyPadExtParams {
    bool isPad;
    uint8_t leftPadding;
    uint8_t rightPadding;
    T paddingValue;
};

// Innermost loop first, in elements. Strides are pitches.
template <uint8_t dim>
struct NdDmaLoopInfo {
    uint64_t loopSrcStride[dim];
    uint32_t loopDstStride[dim];
    uint32_t loopSize[dim];
    uint8_t loopLpSize[dim];
    uint8_t loopRpSize[dim];
};

template <typename T, uint8_t dim>
struct NdDmaParams {
    NdDmaLoopInfo<dim> loopInfo;
    T constantValue;
};

}  // namespace AscendC

namespace bcast_cpu {

struct Transfer {
    Address to;
    Address from;
    int64_t elementBytes;
    Line line;
};

struct NdDmaLoop {
    uint64_t srcStride;
    uint32_t dstStride;
    uint32_t size;
    bool isPadded;
};

void CopyBlocks(const char* pipe, const Transfer& transfer, uint32_t count);
void LoadRows(const Transfer& transfer, const AscendC::DataCopyExtParams& rows, bool isPadded);
void StoreRows(const Transfer& transfer, const AscendC::DataCopyExtParams& rows);
void LoadLoops(const Transfer& transfer, const NdDmaLoop* loops, int count);

}  // namespace bcast_cpu

namespace AscendC {

// Both directions round the size down to whole blocks, silently.
template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count,
              bcast_cpu::Line line = __builtin_LINE())
{
    bcast_cpu::CopyBlocks("MTE2", {dst.address, src.address, sizeof(T), line}, count);
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count,
              bcast_cpu::Line line = __builtin_LINE())
{
    bcast_cpu::CopyBlocks("MTE3", {dst.address, src.address, sizeof(T), line}, count);
}

// Overwrites the rest of each row's last block.
template <typename T>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& rows,
                 const DataCopyPadExtParams<T>& pad, bcast_cpu::Line line = __builtin_LINE())
{
    const bool isPadded = pad.isPad || pad.leftPadding != 0 || pad.rightPadding != 0;
    bcast_cpu::LoadRows({dst.address, src.address, sizeof(T), line}, rows, isPadded);
}

template <typename T>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& rows,
                 bcast_cpu::Line line = __builtin_LINE())
{
    bcast_cpu::StoreRows({dst.address, src.address, sizeof(T), line}, rows);
}

#if BCAST_CPU_HAS_NDDMA
inline void NdDmaDci() { bcast_cpu::runningCore.isNdDmaCacheFresh = true; }

template <typename T, uint8_t dim>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const NdDmaParams<T, dim>& params,
              bcast_cpu::Line line = __builtin_LINE())
{
    static_assert(dim >= 1 && dim <= 5, "NDDMA has 1 to 5 loops");
    const NdDmaLoopInfo<dim>& info = params.loopInfo;
    bcast_cpu::NdDmaLoop loops[dim];
    for (int i = 0; i < dim; ++i) {
        const bool isPadded = info.loopLpSize[i] != 0 || info.loopRpSize[i] != 0;
        loops[i] = {info.loopSrcStride[i], info.loopDstStride[i], info.loopSize[i], isPadded};
    }
    bcast_cpu::LoadLoops({dst.address, src.address, sizeof(T), line}, loops, dim);
}
#endif

}  // namespace AscendC
