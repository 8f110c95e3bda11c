// The element-wise functions of the vendor's high-level library, its Broadcast and its reductions of matrices.
//
// The vendor builds each from several instructions, with barriers between them and scratch of its
// own. The model computes the exact function, and keeps only what the caller can rely on.
#pragma once

#include <math.h>

#include "model/reduction_tree.h"
#include "model/sync.h"
#include "model/tensor_maps.h"

namespace bcast_cpu {

// The first instruction reads the sources, and barriers come before the last, which writes the result.
template <auto function, typename T, typename... Sources>
void MapInSteps(Call call, int64_t count, const AscendC::LocalTensor<T>& dst, const Sources&... sources)
{
    if (const Work first("V", call.name, call.line); count > 0 && (ReadsSource(first, sources, count) && ...)) {
        HiddenBarrier(PIPE_V);
        MapTensors<function>(call, count, dst, sources...);
    }
}

template <typename T, double (*function)(double)>
T InDouble(T x) { return static_cast<T>(function(x)); }

template <typename T> T PowerOf(T base, T exponent)
{
    return static_cast<T>(pow(static_cast<double>(base), static_cast<double>(exponent)));
}
template <typename T> T Clamped(T x, T least, T most) { return lane::Min(lane::Max(x, least), most); }
template <typename T> T Picked(T a, T b, bool condition) { return condition ? a : b; }
template <typename To, typename From> To IsFiniteAs(From x)
{
    return static_cast<To>(__builtin_isfinite(static_cast<double>(x)) != 0);
}
template <typename To, typename From> To IsNanAs(From x)
{
    return static_cast<To>(__builtin_isnan(static_cast<double>(x)) != 0);
}
template <typename To, typename From> To IsInfAs(From x)
{
    return static_cast<To>(__builtin_isinf(static_cast<double>(x)) != 0);
}
template <typename From> bool BothNonzero(From a, From b) { return a != From(0) && b != From(0); }
template <typename From> bool EitherNonzero(From a, From b) { return a != From(0) || b != From(0); }

inline double SignOf(double x) { return (x > 0) - (x < 0); }
inline double FractionOf(double x) { return x - trunc(x); }
inline double SigmoidOf(double x) { return 1 / (1 + exp(-x)); }
inline double SiluOf(double x) { return x * SigmoidOf(x); }
inline double GeluOf(double x) { return x * SigmoidOf(sqrt(8 / M_PI) * (x + 0.044715 * x * x * x)); }
inline double FasterGeluOf(double x) { return x * SigmoidOf(1.702 * x); }
template <typename T> T SwishOf(T x, T beta) { return static_cast<T>(x * SigmoidOf(double{beta} * x)); }

// Returns a tensor as it is, and a scalar as a T.
template <typename T, typename Operand>
std::conditional_t<kOperandBits<Operand> != 0, Operand, T> OperandOf(const Operand& operand) { return operand; }

// Reduces each row of a matrix, or each column. Its rows start `pitch` elements apart.
template <typename T>
void ReduceMatrix(Call call, AscendC::ReduceType type, Address dst, Address src, int64_t rows, int64_t columns,
                  int64_t pitch, bool alongRows)
{
    const int64_t results = alongRows ? rows : columns;
    const Runs matrix{columns * int64_t{sizeof(T)}, rows, pitch * int64_t{sizeof(T)}};
    if (rows * columns == 0 || !Work("V", call.name, call.line).Reads(src, matrix, kBlockBytes)) {
        return;
    }
    HiddenBarrier(PIPE_V);
    if (Work("V", call.name, call.line).Writes(dst, results * sizeof(T), sizeof(T))) {
        for (int64_t i = 0; i < results; ++i) {
            const auto element = [&](int64_t j) {
                return Reduced<T>{src.Load<T>(alongRows ? i * pitch + j : j * pitch + i), j};
            };
            dst.Store(i, ReduceTree(type, 0, alongRows ? columns : rows, element).element);
        }
    }
    HiddenBarrier(PIPE_V);
}

void BroadcastAxis(Call call, Address dst, Address src, int width, int rank, const uint32_t* dstShape,
                   const uint32_t* srcShape);

}  // namespace bcast_cpu

namespace AscendC {

// Each function takes a buffer for its scratch or not, and a count or else the size of its source.
// Its options choose a precision, or let it destroy its source.
#define BCAST_LIBRARY_FUNCTION(Name, function)                                                                   \
    template <typename T, bool = false, bool = false>                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, BCAST_CALLER)                \
    {                                                                                                            \
        bcast_cpu::MapInSteps<bcast_cpu::InDouble<T, function>>({#Name, line}, count, dst, src);                 \
    }                                                                                                            \
    template <typename T, bool = false, bool = false>                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, BCAST_CALLER)                                \
    {                                                                                                            \
        Name(dst, src, src.GetSize(), line);                                                                     \
    }                                                                                                            \
    template <typename T, bool = false, bool = false>                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, uint32_t count, \
              BCAST_CALLER)                                                                                      \
    {                                                                                                            \
        Name(dst, src, count, line);                                                                             \
    }                                                                                                            \
    template <typename T, bool = false, bool = false>                                                            \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, BCAST_CALLER)   \
    {                                                                                                            \
        Name(dst, src, line);                                                                                    \
    }

#define BCAST_LIBRARY_FUNCTIONS(X)          \
    X(Floor, ::floor)                       \
    X(Ceil, ::ceil)                         \
    X(Round, ::rint)                        \
    X(Rint, ::rint)                         \
    X(Trunc, ::trunc)                       \
    X(Frac, bcast_cpu::FractionOf)          \
    X(Sign, bcast_cpu::SignOf)              \
    X(Log, ::log)                           \
    X(Log2, ::log2)                         \
    X(Log10, ::log10)                       \
    X(Sin, ::sin)                           \
    X(Cos, ::cos)                           \
    X(Tan, ::tan)                           \
    X(Asin, ::asin)                         \
    X(Acos, ::acos)                         \
    X(Atan, ::atan)                         \
    X(Sinh, ::sinh)                         \
    X(Cosh, ::cosh)                         \
    X(Tanh, ::tanh)                         \
    X(Asinh, ::asinh)                       \
    X(Acosh, ::acosh)                       \
    X(Atanh, ::atanh)                       \
    X(Erf, ::erf)                           \
    X(Erfc, ::erfc)                         \
    X(Sigmoid, bcast_cpu::SigmoidOf)        \
    X(Silu, bcast_cpu::SiluOf)              \
    X(Gelu, bcast_cpu::GeluOf)              \
    X(FasterGelu, bcast_cpu::FasterGeluOf)

BCAST_LIBRARY_FUNCTIONS(BCAST_LIBRARY_FUNCTION)

template <typename T, bool isReuseSource = false, typename Base, typename Exponent>
void Power(const LocalTensor<T>& dst, const Base& base, const Exponent& exponent, uint32_t count, BCAST_CALLER)
{
    using namespace bcast_cpu;
    MapInSteps<PowerOf<T>>({"Power", line}, count, dst, OperandOf<T>(base), OperandOf<T>(exponent));
}

template <typename T, bool isReuseSource = false, typename Base, typename Exponent>
void Power(const LocalTensor<T>& dst, const Base& base, const Exponent& exponent, const LocalTensor<uint8_t>&,
           uint32_t count, BCAST_CALLER)
{
    Power(dst, base, exponent, count, line);
}

template <typename T, bool isReuseSource = false>
void Swish(const LocalTensor<T>& dst, const LocalTensor<T>& src, uint32_t count, bcast_cpu::Converted<T> beta,
           BCAST_CALLER)
{
    bcast_cpu::MapInSteps<bcast_cpu::SwishOf<T>>({"Swish", line}, count, dst, src, beta);
}

template <typename T, bool isReuseSource = false>
void Xor(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, uint32_t count, BCAST_CALLER)
{
    bcast_cpu::MapInSteps<bcast_cpu::lane::Xor<T>>({"Xor", line}, count, dst, a, b);
}

template <typename T, bool isReuseSource = false>
void Xor(const LocalTensor<T>& dst, const LocalTensor<T>& a, const LocalTensor<T>& b, const LocalTensor<uint8_t>&,
         uint32_t count, BCAST_CALLER)
{
    Xor(dst, a, b, count, line);
}

#define BCAST_BROADCAST(Name)                                                                                   \
    template <typename T, int32_t rank, int32_t axis, bool isReuseSource = false>                               \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t dstShape[],                  \
              const uint32_t srcShape[], const LocalTensor<uint8_t>& = {}, BCAST_CALLER)                        \
    {                                                                                                           \
        bcast_cpu::BroadcastAxis({#Name, line}, dst.address, src.address, sizeof(T), rank, dstShape, srcShape); \
    }

BCAST_BROADCAST(Broadcast)
BCAST_BROADCAST(BroadCast)

// A stands for an axis that is kept, and R for one that is reduced.
namespace Pattern::Reduce {

struct AR {};
struct RA {};

}  // namespace Pattern::Reduce

#define BCAST_REDUCE_MATRIX(Name, type)                                                                    \
    template <typename T, typename Axes, bool isReuseSource = false>                                       \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const uint32_t shape[], bool isPadded, \
              BCAST_CALLER)                                                                                \
    {                                                                                                      \
        constexpr int64_t perBlock = bcast_cpu::kBlockBytes / sizeof(T);                                   \
        const int64_t pitch = isPadded ? (shape[1] + perBlock - 1) / perBlock * perBlock : shape[1];       \
        bcast_cpu::ReduceMatrix<T>({#Name, line}, type, dst.address, src.address, shape[0], shape[1],      \
                                   pitch, std::is_same_v<Axes, Pattern::Reduce::AR>);                      \
    }                                                                                                      \
    template <typename T, typename Axes, bool isReuseSource = false>                                       \
    void Name(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&,           \
              const uint32_t shape[], bool isPadded, BCAST_CALLER)                                         \
    {                                                                                                      \
        Name<T, Axes>(dst, src, shape, isPadded, line);                                                    \
    }

BCAST_REDUCE_MATRIX(ReduceSum, ReduceType::SUM)
BCAST_REDUCE_MATRIX(ReduceMax, ReduceType::MAX)
BCAST_REDUCE_MATRIX(ReduceMin, ReduceType::MIN)

// There are `outter` rows of `n` elements, each padded to `inner`.
struct SumParams {
    uint32_t outter = 1;
    uint32_t inner;
    uint32_t n;
};

template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const SumParams& rows, BCAST_CALLER)
{
    bcast_cpu::ReduceMatrix<T>({"Sum", line}, ReduceType::SUM, dst.address, src.address, rows.outter, rows.n,
                               rows.inner, true);
}

template <typename T, int32_t reduceDim = -1, bool isReuseSource = false, bool isBasicBlock = false>
void Sum(const LocalTensor<T>& dst, const LocalTensor<T>& src, const LocalTensor<uint8_t>&, const SumParams& rows,
         BCAST_CALLER)
{
    Sum(dst, src, rows, line);
}

// On a chip with registers, each of these is one vector function.
#if BCAST_CPU_HAS_REGISTERS
#define BCAST_BINARY_FUNCTION(Name, function)                                                              \
    template <typename T, typename U>                                                                      \
    void Name(const LocalTensor<T>& dst, const LocalTensor<U>& a, const LocalTensor<U>& b, uint32_t count, \
              BCAST_CALLER)                                                                                \
    {                                                                                                      \
        bcast_cpu::MapTensors<bcast_cpu::function<U>>({#Name, line}, count, dst, a, b);                    \
    }

BCAST_BINARY_FUNCTION(BitwiseAnd, lane::And)
BCAST_BINARY_FUNCTION(BitwiseOr, lane::Or)
BCAST_BINARY_FUNCTION(BitwiseXor, lane::Xor)
BCAST_BINARY_FUNCTION(LogicalAnd, BothNonzero)
BCAST_BINARY_FUNCTION(LogicalOr, EitherNonzero)

#define BCAST_PREDICATE(Name)                                                                    \
    template <typename T, typename U>                                                            \
    void Name(const LocalTensor<U>& dst, const LocalTensor<T>& src, uint32_t count, BCAST_CALLER) \
    {                                                                                            \
        bcast_cpu::MapTensors<bcast_cpu::Name##As<U, T>>({#Name, line}, count, dst, src);        \
    }

BCAST_PREDICATE(IsFinite)
BCAST_PREDICATE(IsInf)
BCAST_PREDICATE(IsNan)

template <typename T, typename Least, typename Most>
void Clamp(const LocalTensor<T>& dst, const LocalTensor<T>& src, const Least& least, const Most& most, uint32_t count,
           BCAST_CALLER)
{
    using namespace bcast_cpu;
    MapTensors<Clamped<T>>({"Clamp", line}, count, dst, src, OperandOf<T>(least), OperandOf<T>(most));
}

template <typename T, typename Left, typename Right>
void Where(const LocalTensor<T>& dst, const Left& a, const Right& b, const LocalTensor<bool>& condition, uint32_t count,
           BCAST_CALLER)
{
    using namespace bcast_cpu;
    MapTensors<Picked<T>>({"Where", line}, count, dst, OperandOf<T>(a), OperandOf<T>(b), condition);
}
#endif

}  // namespace AscendC
