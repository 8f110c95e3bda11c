// Vector functions: their registers and masks, and their loads and stores.
#pragma once

#include "core.h"

namespace bcast_cpu {

// A vector function is one piece of work, whose accesses are gathered while it runs.
// A load takes no mask, so what it needs of its bytes shows only when its register is used.
using LoadId = int;
inline constexpr LoadId kNoLoad = -1;

void BeginVectorFunction();
LoadId NoteLoad(Address start, Line line);
void NoteUse(LoadId load, int64_t bytes);
void NoteStore(Address start, int64_t bytes, Line line);
void EndVectorFunction(Line line);

template <typename T>
inline constexpr int kLanes = kRegisterBytes / sizeof(T);

// A call with a parameter pack can have no defaulted last argument, so its first brings the line.
template <typename T>
struct Located {
    Located(T value, Line line = __builtin_LINE()) : value(value), line(line) {}
    T value;
    Line line;
};

template <typename First, typename... Rest>
Located<First> FirstParameter(void (*)(First, Rest...));

}  // namespace bcast_cpu

template <auto function, typename... Rest>
void asc_vf_call(decltype(bcast_cpu::FirstParameter(function)) first, Rest... rest)
{
    bcast_cpu::BeginVectorFunction();
    function(first.value, rest...);
    bcast_cpu::EndVectorFunction(first.line);
}

namespace AscendC {

constexpr int32_t CeilDivision(int32_t a, int32_t b) { return b == 0 ? 0 : (int64_t{a} + b - 1) / b; }

namespace Reg {

template <typename T>
struct RegTensor {
    bcast_cpu::Value<T> lanes[bcast_cpu::kLanes<T>];
    bcast_cpu::LoadId load = bcast_cpu::kNoLoad;  // which filled it, if one did
};

// A bit for each byte of a register. A lane follows the bit of its first byte.
struct MaskReg {
    bool bits[bcast_cpu::kRegisterBytes] = {};

    template <typename T>
    bool Enables(int lane) const { return bits[lane * sizeof(T)]; }

    // Up to the end of the last enabled lane.
    template <typename T>
    int64_t Bytes() const
    {
        int lanes = bcast_cpu::kLanes<T>;
        while (lanes > 0 && !Enables<T>(lanes - 1)) {
            --lanes;
        }
        return lanes * sizeof(T);
    }
};

enum class MaskPattern { ALL };

// Enables the first `count` lanes, and takes them off `count`.
template <typename T>
MaskReg UpdateMask(uint32_t& count)
{
    MaskReg mask;
    for (int lane = 0; lane < bcast_cpu::kLanes<T> && count > 0; ++lane, --count) {
        mask.bits[lane * sizeof(T)] = true;
    }
    return mask;
}

template <typename T, MaskPattern = MaskPattern::ALL>
MaskReg CreateMask()
{
    uint32_t count = bcast_cpu::kLanes<T>;
    return UpdateMask<T>(count);
}

// Reads a whole register, however few lanes are wanted.
template <typename T>
void LoadAlign(RegTensor<T>& dst, T* src, bcast_cpu::Line line = __builtin_LINE())
{
    const bcast_cpu::Address start = bcast_cpu::InUb(src);
    const bool exists = start.Holds(bcast_cpu::kRegisterBytes);
    for (int lane = 0; lane < bcast_cpu::kLanes<T>; ++lane) {
        dst.lanes[lane] = exists ? start.Load<T>(lane) : bcast_cpu::Value<T>{};
    }
    dst.load = bcast_cpu::NoteLoad(start, line);
}

template <typename T>
void StoreAlign(T* dst, RegTensor<T>& src, MaskReg& mask, bcast_cpu::Line line = __builtin_LINE())
{
    const bcast_cpu::Address start = bcast_cpu::InUb(dst);
    const int64_t bytes = mask.Bytes<T>();
    bcast_cpu::NoteUse(src.load, bytes);
    bcast_cpu::NoteStore(start, bytes, line);
    if (start.Holds(bytes)) {
        for (int lane = 0; lane < bcast_cpu::kLanes<T>; ++lane) {
            if (mask.Enables<T>(lane)) {
                start.Store(lane, src.lanes[lane]);
            }
        }
    }
}

}  // namespace Reg
}  // namespace AscendC
