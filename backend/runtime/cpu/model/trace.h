// Records what happens, in the file that BCAST_CPU_TRACE names, for bcast's checker to judge.
#pragma once

#include <stddef.h>
#include <stdint.h>

namespace bcast_cpu {

// A line of the kernel's file. Each call takes its own as a last, defaulted argument.
using Line = int;

bool IsTracing();

// One record: a line of fields with spaces between them.
[[gnu::format(printf, 1, 2)]] void Record(const char* format, ...);

// A fault that a trace of accesses would not show. With no trace, it goes to standard error.
[[gnu::format(printf, 2, 3)]] void Fault(const char* kind, const char* format, ...);

// The model remembers each instruction of a vector function until that returns. This ends the
// program, before memory runs out, if `remembered` is so many that the function must be endless.
void StopIfEndless(size_t remembered);

// Of the running rank.
int64_t& FaultCount();

}  // namespace bcast_cpu
