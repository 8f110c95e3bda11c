// This header tells whether strided tensors share memory.
//
// The question is as hard as the knapsack problem, so a search that takes too long answers yes. Slices
// of one dense tensor, whether side by side or interleaved, take a few steps.
#pragma once

#include "host.h"

namespace bcast {

// The elements of a layout have so many bytes each, and its offset counts from the address `base`.
struct Memory {
    const Layout& layout;
    uintptr_t base = 0;
    int64_t elementBytes = 1;
};

bool MayOverlap(const Memory& a, const Memory& b);

bool MayOverlapItself(const Layout& layout);

// These apply the two functions to the tensors of a call.
extern const OverlapTests kStridedOverlap;

}  // namespace bcast
