// Applies a lane function to tensors in UB, either to their first elements or in masked repeats.
#pragma once

#include "numerics.h"
#include "repeats.h"
#include "tensors.h"

namespace bcast_cpu {

// This tensor has one bit for each element. The first is in the lowest bit of its first byte.
struct Bits {
    Address address;
};

// This is the size of an operand's elements. It is 0 for a scalar, which stands in every lane.
template <typename Operand> inline constexpr int kOperandBits = 0;
template <typename T> inline constexpr int kOperandBits<AscendC::LocalTensor<T>> = kBits<T>;
template <> inline constexpr int kOperandBits<Bits> = 1;

template <typename T>
inline Value<T> ElementOf(const T& scalar, int64_t) { return {scalar, true}; }

template <typename T>
inline Value<T> ElementOf(const AscendC::LocalTensor<T>& source, int64_t i)
{
    return source.address.template Load<T>(i);
}

inline Value<bool> ElementOf(Bits source, int64_t i)
{
    const int bit = 1 << i % 8;
    return {(source.address.Byte(i / 8) & bit) != 0, (source.address.UndefinedBits(i / 8) & bit) == 0};
}

template <typename T>
inline void SetElement(const AscendC::LocalTensor<T>& dst, int64_t i, Value<T> element)
{
    dst.address.Store(i, element);
}

inline void SetElement(Bits dst, int64_t i, Value<bool> element)
{
    const int bit = 1 << i % 8;
    dst.address.SetByte(i / 8, (dst.address.Byte(i / 8) & ~bit) | element.value * bit,
                        (dst.address.UndefinedBits(i / 8) & ~bit) | !element.isDefined * bit);
}

template <typename Source>
bool ReadsSource(const Work& work, const Source& source, int64_t count)
{
    if constexpr (kOperandBits<Source> == 0) {
        return true;
    } else {
        return work.Reads(source.address, (count * kOperandBits<Source> + 7) / 8, kBlockBytes);
    }
}

// Records an instruction on the first `count` elements, and returns whether it can run.
template <typename Destination, typename... Sources>
bool Issue(Call call, int64_t count, const Destination& dst, const Sources&... sources)
{
    const Work work("V", call.name, call.line);
    if (!BCAST_CPU_HAS_REGISTERS) {
        runningCore.mask = {};  // The call passes its count in the mask register, and then resets that.
    }
    if (!work.InRange("count", count, kLeastCount, INT32_MAX) || count == 0) {
        return false;
    }
    const bool canRead = (ReadsSource(work, sources, count) && ...);
    return work.Writes(dst.address, (count * kOperandBits<Destination> + 7) / 8, kBlockBytes) && canRead;
}

template <auto function, typename Destination, typename... Sources>
void MapTensors(Call call, int64_t count, const Destination& dst, const Sources&... sources)
{
    if (Issue(call, count, dst, sources...)) {
        for (int64_t i = 0; i < count; ++i) {
            SetElement(dst, i, lane::Apply<function>(ElementOf(sources, i)...));
        }
    }
}

// An operand of an instruction with repeats. A scalar has no layout.
template <typename Operand>
struct Strided {
    Strided(const Operand& operand, const Layout& layout) : operand(operand), layout(layout) {}

    Strided(const Operand& operand, int64_t blockStride = 1, int64_t repeatStride = kBlocksInARepeat) : operand(operand)
    {
        if constexpr (kOperandBits<Operand> != 0) {
            layout = Layout::InBlocks(operand.address, kOperandBits<Operand>, blockStride, repeatStride);
        }
    }

    auto Get(int64_t repeat, int lane) const { return ElementOf(operand, layout.Index(repeat, lane)); }
    bool IsReadBy(const Work& work, const Lanes& lanes) const
    {
        return kOperandBits<Operand> == 0 || layout.Declare(work, lanes, false);
    }

    Operand operand;
    Layout layout{{&kNowhere, 0}, 8, 0, 0};
};

// A repeat reads all its operands before it writes.
template <auto function, typename Destination, typename... Sources>
void MapRepeats(Call call, const Lanes& lanes, const Strided<Destination>& dst, const Strided<Sources>&... sources)
{
    const Work work("V", call.name, call.line);
    if (!work.InRange("repeatTime", lanes.repeats, kLeastCount, INT32_MAX)) {
        return;
    }
    const bool canRead = (sources.IsReadBy(work, lanes) && ...);
    if (!dst.layout.Declare(work, lanes, true) || !canRead) {
        return;
    }
    if (kHasHouseRules && !((kOperandBits<Sources> == 0 || sources.layout.MayPrecede(dst.layout, lanes)) && ...)) {
        return work.Fail("overlap", "writes over a part of a source before it has read that");
    }
    decltype(dst.Get(0, 0)) results[kMostLanes];
    for (int64_t repeat = 0; repeat < lanes.repeats; ++repeat) {
        for (int lane = 0; lane < lanes.perRepeat; ++lane) {
            if (lanes.Has(repeat, lane)) {
                results[lane] = lane::Apply<function>(sources.Get(repeat, lane)...);
            }
        }
        for (int lane = 0; lane < lanes.perRepeat; ++lane) {
            if (lanes.Has(repeat, lane)) {
                SetElement(dst.operand, dst.layout.Index(repeat, lane), results[lane]);
            }
        }
    }
}

}  // namespace bcast_cpu
