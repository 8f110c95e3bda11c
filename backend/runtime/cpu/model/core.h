// The core that is running, and each piece of work that it issues.
#pragma once

#include "memory.h"
#include "trace.h"

namespace bcast_cpu {

struct Core {
    const char* file;  // the kernel's
    int64_t index;
    int64_t count;
    bool isInitialised = false;
    bool isNdDmaCacheFresh = false;
    bool isDrained = true;
    bool isSaturationGlobal = true;  // CTRL[60]
    bool saturatesFloats = true;     // CTRL[48], inverted
};

inline Core runningCore{"", 0, 0};

// A call in the kernel, to which faults point.
struct Call {
    const char* name;
    Line line;

    [[gnu::format(printf, 3, 4)]] void Fail(const char* kind, const char* format, ...) const;

    // Whether a field is within the range that the hardware takes. If not, that is a fault.
    bool InRange(const char* field, int64_t value, int64_t least, int64_t most) const;
};

// A call that runs on a pipe. Its accesses must be declared before the next work starts.
struct Work : Call {
    Work(const char* pipe, const char* name, Line line);

    // Each records an access, and says whether its bytes exist. Otherwise they are left alone.
    // `overread` is the bytes past the end that a register load fetches and masks off.
    bool Reads(Address start, int64_t bytes, int64_t alignment = 1, int64_t overread = 0) const;
    bool Writes(Address start, int64_t bytes, int64_t alignment = 1) const;
};

}  // namespace bcast_cpu

namespace AscendC {

inline void InitSocState()
{
    bcast_cpu::runningCore.isInitialised = true;
    bcast_cpu::runningCore.isSaturationGlobal = true;
}

enum class SaturationMode { FLOAT };

template <SaturationMode>
bool GetSaturationFlag() { return bcast_cpu::runningCore.saturatesFloats; }

template <SaturationMode>
void SetSaturationFlag(bool enableSat) { bcast_cpu::runningCore.saturatesFloats = enableSat; }

// The bit that these model is about register instructions.
#if BCAST_CPU_HAS_REGISTERS
template <int8_t startBit, int8_t endBit>
int64_t GetCtrlSpr()
{
    static_assert(startBit == 60 && endBit == 60, "the CPU build models only CTRL[60]");
    return bcast_cpu::runningCore.isSaturationGlobal;
}

template <int8_t startBit, int8_t endBit>
void SetCtrlSpr(int64_t value, bcast_cpu::Line line = __builtin_LINE())
{
    static_assert(startBit == 60 && endBit == 60, "the CPU build models only CTRL[60]");
    if (bcast_cpu::Call{"SetCtrlSpr", line}.InRange("value", value, 0, 1)) {
        bcast_cpu::runningCore.isSaturationGlobal = value;
    }
}
#endif

inline int64_t GetBlockIdx() { return bcast_cpu::runningCore.index; }
inline int64_t GetBlockNum() { return bcast_cpu::runningCore.count; }

}  // namespace AscendC
