// A kernel's views of GM, and of the memories on chip.
#pragma once

#include "core.h"

using GM_ADDR = uint8_t*;

namespace AscendC {

enum class TPosition { VECIN, VECOUT, VECCALC, A1, B1, A2, B2, CO1 };

}  // namespace AscendC

namespace bcast_cpu {

// Of one element. A type that packs two into a byte says otherwise.
template <typename T>
inline constexpr int kBits = 8 * sizeof(T);

template <typename T>
Address Advanced(Address start, uint64_t elements)
{
    if constexpr (kBits<T> < 8) {
        if (elements % 2 != 0) {
            Fault("misaligned", "a tensor of 4-bit elements is given an odd offset, which is inside a byte");
        }
        return start + elements / 2;
    }
    return start + elements * sizeof(T);
}

Address Declare(AscendC::TPosition position, int64_t start, int64_t bytes, Line line);

}  // namespace bcast_cpu

namespace AscendC {

enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };

template <typename T>
class GlobalTensor {
public:
    void SetGlobalBuffer(T* buffer) { address = bcast_cpu::InGm(buffer); }

    void SetL2CacheHint(CacheMode) {}  // it changes only the speed

    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor view = *this;
        view.address = bcast_cpu::Advanced<T>(address, offset);
        return view;
    }

    T* GetPhyAddr(uint64_t offset) const
    {
        const uint64_t start = reinterpret_cast<uintptr_t>(address.memory->data);
        return reinterpret_cast<T*>(start + bcast_cpu::Advanced<T>(address, offset).offset);
    }

    T GetValue(uint64_t offset, bcast_cpu::Line line = __builtin_LINE()) const
    {
        const bcast_cpu::Work work("S", "GetValue", line, bcast_cpu::Side::kEither);
        const bcast_cpu::Address at = address + offset * sizeof(T);
        if (!work.Reads(at, sizeof(T), sizeof(T))) {
            return T{};
        }
        // A plain scalar cannot carry the mark any further.
        const bcast_cpu::Value<T> element = at.Load<T>(0);
        if (!element.isDefined) {
            work.Fail("undefined data", "reads an element that nothing has written");
        }
        return element.value;
    }

    bcast_cpu::Address address = bcast_cpu::InGm(nullptr);
};

template <typename T>
class LocalTensor {
public:
    LocalTensor(TPosition pos, uint32_t addr, uint32_t tileSize, bcast_cpu::Line line = __builtin_LINE())
        : address(bcast_cpu::Declare(pos, addr, int64_t{tileSize} * bcast_cpu::kBits<T> / 8, line)), size_(tileSize)
    {
    }

    LocalTensor operator[](uint32_t offset) const
    {
        LocalTensor view = *this;
        view.address = bcast_cpu::Advanced<T>(address, offset);
        view.size_ -= offset;
        return view;
    }

    uint32_t GetSize() const { return size_; }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const { return LocalTensor<U>(address, size_ * bcast_cpu::kBits<T> / bcast_cpu::kBits<U>); }

    uint64_t GetPhyAddr() const { return reinterpret_cast<uintptr_t>(address.memory->data) + address.offset; }

    bcast_cpu::Address address;

private:
    template <typename>
    friend class LocalTensor;

    LocalTensor(bcast_cpu::Address start, uint32_t size) : address(start), size_(size) {}

    uint32_t size_;
};

}  // namespace AscendC
