// The order of the loads and stores inside a vector function, which the chip issues out of order.
// Two that touch the same bytes are ordered if a LocalMemBar of their kinds runs between them, or if
// the first is a load and the second stores a register that is computed from it.
#pragma once

#include <initializer_list>
#include <vector>

#include "core.h"

namespace bcast_cpu {

// Numbers the instruction that last wrote a register or a mask, in the function's dataflow graph.
using Lineage = int;
inline constexpr Lineage kFromScalars = -1;

Lineage NewLineage(std::initializer_list<Lineage> operands);
void ForgetLineages();

template <typename Operand>
Lineage LineageOf(const Operand& operand)
{
    if constexpr (std::is_arithmetic_v<Operand>) {
        return kFromScalars;
    } else {
        return operand.lineage;
    }
}

template <typename... Operands>
Lineage ComputedFrom(const Operands&... operands) { return NewLineage({LineageOf(operands)...}); }

// The barriers so far, by whether the earlier accesses are stores and whether the later ones are.
struct BarrierCounts {
    int between[2][2];
};

// One run of a load or a store.
struct RegisterAccess {
    bool isStore;
    Line line;
    int64_t start;
    int64_t needed;   // bytes, from `start`
    int64_t fetched;  // as many, or more
    Lineage lineage;
    BarrierCounts barriers;
    int64_t alignment = kBlockBytes;
};

// Reports the first race among a function's accesses, which are in program order.
void CheckOrder(const std::vector<RegisterAccess>& accesses);

}  // namespace bcast_cpu
