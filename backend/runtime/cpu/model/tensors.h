// A kernel's views of GM and UB.
#pragma once

#include "core.h"

namespace AscendC {

enum class TPosition { VECIN, VECOUT, VECCALC };

enum class CacheMode : uint8_t { CACHE_MODE_DISABLE, CACHE_MODE_NORMAL };

template <typename T>
class GlobalTensor {
public:
    void SetGlobalBuffer(T* buffer) { address = bcast_cpu::InGm(buffer); }

    void SetL2CacheHint(CacheMode) {}  // it changes only the speed

    GlobalTensor operator[](uint64_t offset) const
    {
        GlobalTensor view = *this;
        view.address = address + offset * sizeof(T);
        return view;
    }

    T GetValue(uint64_t offset, bcast_cpu::Line line = __builtin_LINE()) const
    {
        const bcast_cpu::Work work("S", "GetValue", line);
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
    LocalTensor(TPosition, uint32_t addr, uint32_t tileSize, bcast_cpu::Line line = __builtin_LINE())
        : address(bcast_cpu::InUb(int64_t{addr}))
    {
        const long long end = addr + tileSize * static_cast<long long>(sizeof(T));
        bcast_cpu::Record("buffer %u %lld %d", addr, end, line);
        if (end > bcast_cpu::kUsableUbBytes) {
            bcast_cpu::Call{"LocalTensor", line}.Fail("UB capacity", "ends at byte %lld, and %d are usable", end,
                                                      bcast_cpu::kUsableUbBytes);
        }
    }

    LocalTensor operator[](uint32_t offset) const
    {
        LocalTensor view = *this;
        view.address = address + offset * sizeof(T);
        return view;
    }

    template <typename U>
    LocalTensor<U> ReinterpretCast() const { return LocalTensor<U>(address); }

    uint64_t GetPhyAddr() const { return reinterpret_cast<uintptr_t>(address.memory->data) + address.offset; }

    bcast_cpu::Address address;

private:
    template <typename>
    friend class LocalTensor;

    explicit LocalTensor(bcast_cpu::Address start) : address(start) {}
};

}  // namespace AscendC
