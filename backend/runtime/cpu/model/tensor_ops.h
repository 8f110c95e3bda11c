// Vector instructions on the first `count` elements of tensors in UB.
#pragma once

#include "numerics.h"
#include "tensors.h"

namespace bcast_cpu {

// A source is a tensor, or a scalar that stands in every lane.
template <typename T>
bool ReadsSource(const Work& work, const AscendC::LocalTensor<T>& source, int64_t count)
{
    return work.Reads(source.address, count * sizeof(T), kBlockBytes);
}

template <typename T>
bool ReadsSource(const Work&, const T&, int64_t) { return true; }

template <typename T>
inline Value<T> ElementOf(const AscendC::LocalTensor<T>& source, int64_t i) { return source.address.template Load<T>(i); }

template <typename T>
inline Value<T> ElementOf(const T& scalar, int64_t) { return {scalar, true}; }

template <auto function, typename T, typename... Sources>
void MapTensors(Call call, int32_t count, const AscendC::LocalTensor<T>& dst, const Sources&... sources)
{
    const Work work("V", call.name, call.line);
    // The chip need not treat a count of 0 as no work.
    if (!work.InRange("count", count, 1, INT32_MAX)) {
        return;
    }
    const bool canRead = (ReadsSource(work, sources, count) && ...);
    if (work.Writes(dst.address, count * sizeof(T), kBlockBytes) && canRead) {
        for (int64_t i = 0; i < count; ++i) {
            dst.address.Store(i, lane::Apply<function>(ElementOf(sources, i)...));
        }
    }
}

}  // namespace bcast_cpu

// `parameters` stand between `dst` and `count`. The rest are the operands of the lane function.
#define BCAST_TENSOR_OP(Name, parameters, function, ...)                                           \
    template <typename T>                                                                          \
    void Name(const LocalTensor<T>& dst, BCAST_LIST parameters, const int32_t& count,              \
              bcast_cpu::Line line = __builtin_LINE())                                             \
    {                                                                                              \
        bcast_cpu::MapTensors<bcast_cpu::lane::function<T>>({#Name, line}, count, dst, __VA_ARGS__); \
    }

namespace AscendC {

BCAST_TENSOR_OP(Duplicate, (const T& scalar), Same, scalar)
BCAST_TENSOR_OP(Relu, (const LocalTensor<T>& src), Relu, src)
BCAST_TENSOR_OP(Abs, (const LocalTensor<T>& src), Abs, src)
BCAST_TENSOR_OP(Ln, (const LocalTensor<T>& src), Ln, src)
BCAST_TENSOR_OP(Sqrt, (const LocalTensor<T>& src), Sqrt, src)
BCAST_TENSOR_OP(Exp, (const LocalTensor<T>& src), Exp, src)
BCAST_TENSOR_OP(Adds, (const LocalTensor<T>& src, const T& scalar), Add, src, scalar)
BCAST_TENSOR_OP(Muls, (const LocalTensor<T>& src, const T& scalar), Mul, src, scalar)
BCAST_TENSOR_OP(Add, (const LocalTensor<T>& a, const LocalTensor<T>& b), Add, a, b)
BCAST_TENSOR_OP(Sub, (const LocalTensor<T>& a, const LocalTensor<T>& b), Sub, a, b)
BCAST_TENSOR_OP(Mul, (const LocalTensor<T>& a, const LocalTensor<T>& b), Mul, a, b)
BCAST_TENSOR_OP(Div, (const LocalTensor<T>& a, const LocalTensor<T>& b), Div, a, b)
BCAST_TENSOR_OP(AddRelu, (const LocalTensor<T>& a, const LocalTensor<T>& b), AddRelu, a, b)
BCAST_TENSOR_OP(SubRelu, (const LocalTensor<T>& a, const LocalTensor<T>& b), SubRelu, a, b)
BCAST_TENSOR_OP(MulAddDst, (const LocalTensor<T>& a, const LocalTensor<T>& b), MulAdd, a, b, dst)
BCAST_TENSOR_OP(FusedMulAdd, (const LocalTensor<T>& a, const LocalTensor<T>& b), MulAdd, a, dst, b)
BCAST_TENSOR_OP(MulAddRelu, (const LocalTensor<T>& a, const LocalTensor<T>& b), MulAddRelu, a, dst, b)

}  // namespace AscendC
