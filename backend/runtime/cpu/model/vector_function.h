// A vector function is one piece of work, whose accesses are gathered while it runs.
#pragma once

#include "access_order.h"
#include "core.h"

namespace bcast_cpu {

// The loads whose data a register holds. A load takes no mask, so how much of its data matters
// shows only when an instruction uses the register under one.
using Origin = int;
inline constexpr Origin kComputed = -1;

Origin NoteLoad(Address start, int64_t bytes, Lineage lineage, Line line);
Origin NoteBroadcast(Address start, int64_t bytes, Lineage lineage, Line line);
Origin NoteBlend(Origin a, Origin b);
void NoteUse(Origin origin, int reach);  // in bytes of the mask
void NoteStore(Address start, int64_t bytes, Lineage lineage, Line line);
void NoteBarrier(bool isAfterStores, bool isBeforeStores);

void BeginVectorFunction();
void EndVectorFunction(Line line);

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

}  // namespace AscendC
