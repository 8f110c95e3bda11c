// Compare and Select on tensors in UB, whose masks have one bit for each element.
#pragma once

#include "tensor_ops.h"

namespace AscendC {

enum class SELMODE : uint8_t { VSEL_TENSOR_SCALAR_MODE = 1, VSEL_TENSOR_TENSOR_MODE };

}  // namespace AscendC

namespace bcast_cpu {

template <typename T, typename Other>
void CompareTensors(Call call, Bits dst, const AscendC::LocalTensor<T>& a, const Other& b, AscendC::CMPMODE mode,
                    uint32_t count)
{
    static_assert(kIsOneOf<T, half, float, int32_t>, "Compare does not take this type here");
    if (std::is_integral_v<T> && mode != AscendC::CMPMODE::EQ) {
        return call.Fail("unsupported", "compares integers in a mode other than EQ");
    }
    // What is left after the whole granules is skipped.
    const int64_t done = count * sizeof(T) / kCompareGranuleBytes * kCompareGranuleBytes / sizeof(T);
    if ((done == 0 && count != 0) || !Issue(call, done, dst, a, b)) {
        return;
    }
    for (int64_t first = 0; first < done; first += 8) {
        uint8_t bits = 0, undefined = 0xFF;
        for (int bit = 0; bit < 8 && first + bit < done; ++bit) {
            const Value<T> left = ElementOf(a, first + bit), right = ElementOf(b, first + bit);
            const Ordered<T> x(left.value), y(right.value);
            // In the order of CMPMODE. Even NE is false for a NaN.
            const bool results[] = {(x < y), (x > y), (x == y), (x <= y), (x >= y), (x < y || x > y)};
            bits |= results[static_cast<int>(mode)] << bit;
            undefined ^= (left.isDefined && right.isDefined) << bit;
        }
        dst.address.SetByte(first / 8, bits, undefined);
    }
}

template <typename T>
T Chosen(bool bit, T a, T b) { return bit ? a : b; }

template <typename T, typename Other>
void SelectTensors(Call call, const AscendC::LocalTensor<T>& dst, Bits mask, const AscendC::LocalTensor<T>& a,
                   const Other& b, AscendC::SELMODE mode, uint32_t count)
{
    static_assert(kIsOneOf<T, half, float>, "Select does not take this type here");
    if (std::is_same_v<Other, T> != (mode == AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE)) {
        return call.Fail("bad field", "has a mode that does not suit its operands");
    }
    Spoil(InUb(int64_t{kPhysicalUbBytes - kSelectScratchBytes}), kSelectScratchBytes);
    MapTensors<Chosen<T>>(call, count, dst, mask, a, b);
}

}  // namespace bcast_cpu

namespace AscendC {

template <typename T>
void Compare(const LocalTensor<uint8_t>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, CMPMODE mode,
             uint32_t count, bcast_cpu::Line line = __builtin_LINE())
{
    bcast_cpu::CompareTensors({"Compare", line}, {dst.address}, a, b, mode, count);
}

template <typename T>
void Compares(const LocalTensor<uint8_t>& dst, const LocalTensor<T>& a, T b, CMPMODE mode, uint32_t count,
              bcast_cpu::Line line = __builtin_LINE())
{
    bcast_cpu::CompareTensors({"Compares", line}, {dst.address}, a, b, mode, count);
}

template <typename T>
void Select(const LocalTensor<T>& dst, const LocalTensor<uint8_t>& mask, const LocalTensor<T>& a,
            const LocalTensor<T>& b, SELMODE mode, uint32_t count, bcast_cpu::Line line = __builtin_LINE())
{
    bcast_cpu::SelectTensors({"Select", line}, dst, {mask.address}, a, b, mode, count);
}

template <typename T>
void Select(const LocalTensor<T>& dst, const LocalTensor<uint8_t>& mask, const LocalTensor<T>& a, T b, SELMODE mode,
            uint32_t count, bcast_cpu::Line line = __builtin_LINE())
{
    bcast_cpu::SelectTensors({"Select", line}, dst, {mask.address}, a, b, mode, count);
}

}  // namespace AscendC
