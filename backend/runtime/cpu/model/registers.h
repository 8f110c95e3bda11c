// Vector registers, and their loads and stores.
#pragma once

#include "masks.h"
#include "vector_function.h"

namespace bcast_cpu {

// A kernel casts a register to one of another element type, so all types have this one layout.
class Register {
public:
    Register() { memset(undefined_, 0xFF, sizeof undefined_); }

    template <typename T>
    Value<T> Get(int i) const { return LoadValue<T>(data_ + i * sizeof(T), undefined_ + i * sizeof(T)); }

    template <typename T>
    void Set(int i, Value<T> element) { StoreValue(data_ + i * sizeof(T), undefined_ + i * sizeof(T), element); }

    void Zero()
    {
        memset(data_, 0, sizeof data_);
        memset(undefined_, 0, sizeof undefined_);
    }

    Origin origin = kComputed;
    Lineage lineage = kFromScalars;

private:
    // Room for a pair.
    unsigned char data_[2 * kRegisterBytes] = {};
    unsigned char undefined_[2 * kRegisterBytes];
};

}  // namespace bcast_cpu

namespace AscendC::Reg {

enum RegTrait { RegTraitNumOne = 1, RegTraitNumTwo = 2 };

template <typename T, RegTrait registers = RegTraitNumOne>
struct RegTensor : bcast_cpu::Register {
    using Element = T;
    static constexpr int kLanes = registers * bcast_cpu::kRegisterBytes / sizeof(T);
    static constexpr int kWidth = bcast_cpu::kRegisterBytes / kLanes;  // of a lane, in a mask
};

// Each number is how many of a register's elements lie between one in memory and the next.
// A negative one is the size of the one element that a load broadcasts.
enum class LoadDist {
    DIST_NORM = 1, DIST_UNPACK_B16 = 2, DIST_UNPACK4_B8 = 4,
    DIST_BRC_B8 = -1, DIST_BRC_B16 = -2, DIST_BRC_B32 = -4,
};
enum class StoreDist { DIST_NORM = 1, DIST_PACK_B32 = 2, DIST_PACK4_B32 = 4 };

// Fills the whole register, however few lanes are wanted.
template <typename T, LoadDist dist = LoadDist::DIST_NORM, RegTrait n>
void LoadAlign(RegTensor<T, n>& dst, T* src, bcast_cpu::Line line = __builtin_LINE())
{
    constexpr int step = static_cast<int>(dist), lanes = RegTensor<T, n>::kLanes, size = sizeof(T);
    static_assert(step == 1 || step * size == 4 || step == -size, "this distribution is for another element size");
    constexpr int count = step < 0 ? 1 : lanes / step;
    const bcast_cpu::Address start = bcast_cpu::InUb(src);
    const bool exists = start.Holds(count * size);
    const auto element = [&](int i) { return exists ? start.Load<T>(i) : bcast_cpu::Value<T>{}; };
    if (step > 1) {
        dst.Zero();
    }
    for (int i = 0; i < lanes; i += step < 0 ? 1 : step) {
        dst.Set(i, element(step < 0 ? 0 : i / step));
    }
    dst.lineage = bcast_cpu::NewLineage({});
    dst.origin = step < 0 ? bcast_cpu::NoteBroadcast(start, size, dst.lineage, line)
                          : bcast_cpu::NoteLoad(start, count * size, dst.lineage, line);
}

template <typename T, StoreDist dist = StoreDist::DIST_NORM, RegTrait n>
void StoreAlign(T* dst, RegTensor<T, n>& src, MaskReg& mask, bcast_cpu::Line line = __builtin_LINE())
{
    constexpr int step = static_cast<int>(dist), width = RegTensor<T, n>::kWidth * step;
    static_assert(step == 1 || step * sizeof(T) == 4, "this distribution is for another element size");
    const bcast_cpu::Address start = bcast_cpu::InUb(dst);
    const int count = mask.Reach(width) / width;
    bcast_cpu::NoteUse(src.origin, count * width);
    bcast_cpu::NoteStore(start, count * sizeof(T), bcast_cpu::ComputedFrom(src, mask), line);
    if (start.Holds(count * sizeof(T))) {
        for (int i = 0; i < count; ++i) {
            if (const bcast_cpu::Value<bool> bit = mask.bits[i * width]; bit.value) {
                start.Store(i, bcast_cpu::Masked(bit, src.template Get<T>(i * step)));
            }
        }
    }
}

enum class MemType { VEC_LOAD, VEC_STORE };

template <MemType earlier, MemType later>
void LocalMemBar()
{
    static_assert(earlier == MemType::VEC_STORE || later == MemType::VEC_STORE, "no barrier orders two loads");
    bcast_cpu::NoteBarrier(earlier == MemType::VEC_STORE, later == MemType::VEC_STORE);
}

}  // namespace AscendC::Reg
