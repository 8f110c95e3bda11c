// Transfers between GM and UB. They never convert, so only an element's size matters.
#pragma once

#include "tensors.h"

namespace AscendC {

// Strides are gaps between rows: in bytes in GM, and in blocks in UB.
struct DataCopyExtParams {
    DataCopyExtParams() = default;
    DataCopyExtParams(uint16_t count, uint32_t len, bcast_cpu::CopyGap srcGap, bcast_cpu::CopyGap dstGap,
                      uint32_t reserved)
        : blockCount(count), blockLen(len), srcStride(srcGap), dstStride(dstGap), rsv(reserved)
    {
    }

    uint16_t blockCount = 1;
    uint32_t blockLen = 0;
    bcast_cpu::CopyGap srcStride = 0;
    bcast_cpu::CopyGap dstStride = 0;
    uint32_t rsv = 0;
};

template <typename T>
struct DataCopyPadExtParams {
    constexpr DataCopyPadExtParams() = default;
    constexpr DataCopyPadExtParams(bool pads, uint8_t left, uint8_t right, T value)
        : isPad(pads), leftPadding(left), rightPadding(right), paddingValue(value)
    {
    }

    bool isPad = false;
    uint8_t leftPadding = 0;
    uint8_t rightPadding = 0;
    T paddingValue{};
};

// In the compact mode, rows follow each other in UB with no padding to whole blocks.
enum class PaddingMode : uint8_t { Normal, Compact };

// The innermost loop comes first. Sizes and strides count elements, and strides are pitches.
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

// A padding that is set here replaces that of every loop.
struct NdDmaConfig {
    static constexpr uint16_t unsetPad = 0xffff;
    bool isNearestValueMode = false;
    uint16_t loopLpSize = unsetPad;
    uint16_t loopRpSize = unsetPad;
    bool ascOptimize = false;
};

inline constexpr NdDmaConfig kDefaultNdDmaConfig{};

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
    int left, right;  // These count the elements of padding.
};

// The padding on both sides of each row that is loaded, in elements.
struct RowPadding {
    int left, right;
    Value<uint64_t> bits;
};

template <typename T>
Value<uint64_t> BitsOf(const T& element, bool isDefined = true)
{
    Value<uint64_t> bits{0, isDefined};
    memcpy(&bits.value, &element, sizeof(T));
    return bits;
}

// Copies rows of whole blocks. The length of a row and both gaps count blocks.
void CopyBlocks(const char* pipe, const Transfer& transfer, int64_t rows, int64_t blocks, int64_t srcGap,
                int64_t dstGap);

// Copies the whole blocks among the first `count` elements, and drops the rest, as the chip does.
void CopyElements(const char* pipe, const Transfer& transfer, uint32_t count);
void LoadRows(const Transfer& transfer, const AscendC::DataCopyExtParams& rows, RowPadding padding, bool isCompact);
void StoreRows(const Transfer& transfer, const AscendC::DataCopyExtParams& rows, bool isCompact);

// Padding is `constant` if that is defined, and otherwise the nearest element.
void LoadLoops(const Transfer& transfer, const NdDmaLoop* loops, int count, Value<uint64_t> constant);

}  // namespace bcast_cpu

namespace AscendC {

template <typename T>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, uint32_t count, BCAST_CALLER)
{
    bcast_cpu::CopyElements("MTE2", {dst.address, src.address, sizeof(T), line}, count);
}

template <typename T>
void DataCopy(const GlobalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, BCAST_CALLER)
{
    bcast_cpu::CopyElements("MTE3", {dst.address, src.address, sizeof(T), line}, count);
}

// The load overwrites the rest of each row's last block.
template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const DataCopyExtParams& rows,
                 const DataCopyPadExtParams<T>& pad, BCAST_CALLER)
{
    const bcast_cpu::RowPadding padding{pad.leftPadding, pad.rightPadding,
                                        bcast_cpu::BitsOf(pad.paddingValue, pad.isPad)};
    bcast_cpu::LoadRows({dst.address, src.address, sizeof(T), line}, rows, padding, mode == PaddingMode::Compact);
}

template <typename T, PaddingMode mode = PaddingMode::Normal>
void DataCopyPad(const GlobalTensor<T>& dst, const LocalTensor<T>& src, const DataCopyExtParams& rows,
                 BCAST_CALLER)
{
    bcast_cpu::StoreRows({dst.address, src.address, sizeof(T), line}, rows, mode == PaddingMode::Compact);
}

#if BCAST_CPU_HAS_NDDMA
inline void NdDmaDci() { bcast_cpu::runningCore.isNdDmaCacheFresh = true; }

template <typename T, uint8_t dim, const NdDmaConfig& config = kDefaultNdDmaConfig>
void DataCopy(const LocalTensor<T>& dst, const GlobalTensor<T>& src, const NdDmaParams<T, dim>& params,
              BCAST_CALLER)
{
    static_assert(dim >= 1 && dim <= 5, "NDDMA has 1 to 5 loops");
    const NdDmaLoopInfo<dim>& info = params.loopInfo;
    bcast_cpu::NdDmaLoop loops[dim];
    for (int i = 0; i < dim; ++i) {
        const int left = config.loopLpSize == config.unsetPad ? info.loopLpSize[i] : config.loopLpSize;
        const int right = config.loopRpSize == config.unsetPad ? info.loopRpSize[i] : config.loopRpSize;
        loops[i] = {info.loopSrcStride[i], info.loopDstStride[i], info.loopSize[i], left, right};
    }
    bcast_cpu::LoadLoops({dst.address, src.address, sizeof(T), line}, loops, dim,
                         bcast_cpu::BitsOf(params.constantValue, !config.isNearestValueMode));
}
#endif

}  // namespace AscendC
