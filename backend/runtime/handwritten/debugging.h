// Printing and assertions in a kernel.
#pragma once

#include <stdio.h>

#include "model/registers.h"
#include "model/sync.h"
#include "model/tasks.h"
#include "model/tensors.h"
#include "tensor_operators.h"

#define ascendc_assert(condition, ...) ((condition) ? void() : bcast_cpu::FailAssertion("ascendc_assert", #condition))

// The vendor's build for the chip drops these, and shipped kernels rely on that.
#define ASSERT(...)
#define ASCENDC_ASSERT(...)
#define ASCENDC_DEBUG_ASSERT(...)
#define KERNEL_LOG(...)

namespace bcast_cpu {

template <typename T>
auto Printable(T value)
{
    return static_cast<std::conditional_t<kIsOneOf<T, half, bfloat16_t>, double, T>>(value);
}

template <typename T>
auto Printable(const ScalarReference<T>& element) { return Printable(element.Get()); }

template <typename Get>
void PrintElements(const char* title, uint32_t label, uint32_t count, Get get)
{
    ::printf("%s: desc=%u [", title, label);
    for (uint32_t i = 0; i < count; ++i) {
        ::printf(i == 0 ? "%.9g" : ", %.9g", static_cast<double>(get(i)));
    }
    ::printf("]\n");
}

// Prints as many of the elements as exist.
template <typename T>
void PrintMemory(const char* title, Address start, uint32_t label, uint32_t count)
{
    while (count > 0 && !start.Holds(count * sizeof(T))) {
        --count;
    }
    PrintElements(title, label, count, [&](uint32_t i) { return start.Load<T>(i).value; });
}

[[noreturn]] inline void FailAssertion(const char* name, const char* condition, BCAST_CALLER)
{
    Call{name, line}.Fail("assertion", "stops the kernel: %s", condition);
    GiveUpCore();
}

}  // namespace bcast_cpu

template <typename T>
void asc_dump_ubuf(const T* start, uint32_t label, uint32_t count)
{
    bcast_cpu::PrintMemory<T>("UB", bcast_cpu::InUb(start), label, count);
}

template <typename T>
void asc_dump_gm(const T* start, uint32_t label, uint32_t count)
{
    bcast_cpu::PrintMemory<T>("GM", bcast_cpu::InGm(start), label, count);
}

template <typename T>
void asc_dump_reg(const bcast_cpu::Register& source, uint32_t label, uint32_t count)
{
    const uint32_t lanes = bcast_cpu::kRegisterBytes / sizeof(T);
    bcast_cpu::PrintElements("register", label, count < lanes ? count : lanes,
                             [&](uint32_t i) { return source.Get<T>(i).value; });
}

template <typename T>
void asc_dump(const bcast_cpu::Register& source, uint32_t label, uint32_t count)
{
    asc_dump_reg<T>(source, label, count);
}

template <typename T>
void asc_dump(const T* start, uint32_t label, uint32_t count)
{
    (bcast_cpu::InGm(start).Holds(0) ? asc_dump_gm<T> : asc_dump_ubuf<T>)(start, label, count);
}

namespace AscendC {

template <typename... Values>
int printf(const char* format, Values... values) { return ::printf(format, bcast_cpu::Printable(values)...); }

template <typename... Values>
int PRINTF(const char* format, Values... values) { return AscendC::printf(format, values...); }

// A dump drains every pipe, so it can hide a race that appears once it is removed.
template <typename T>
void DumpTensor(const bcast_cpu::Tensor<T>& tensor, uint32_t label, uint32_t count)
{
    bcast_cpu::HiddenBarrier(PIPE_ALL);
    bcast_cpu::PrintMemory<T>("DumpTensor", tensor.address, label, count);
}

template <typename AnyTensor>
void DumpAccChkPoint(const AnyTensor& tensor, uint32_t label, uint32_t first, uint32_t count)
{
    DumpTensor(tensor[first], label, count);
}

[[noreturn]] inline void Trap(BCAST_CALLER) { bcast_cpu::FailAssertion("Trap", "it was reached", line); }

}  // namespace AscendC

// Kernels call this with and without its namespace.
using AscendC::PRINTF;
