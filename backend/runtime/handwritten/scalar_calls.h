// The scalar unit's arithmetic, its caches and its special registers.
#pragma once

#include "core_state.h"
#include "model/rounding.h"
#include "model/tensors.h"
#include "model/vector_function.h"
#include "model/words.h"

namespace AscendC {

constexpr uint32_t DivCeil(uint32_t a, uint32_t b) { return (a + b - 1) / b; }
constexpr uint32_t Ceil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t ConstCeil(uint32_t a, uint32_t b) { return DivCeil(a, b); }
constexpr uint32_t AlignUp(uint32_t a, uint32_t b) { return DivCeil(a, b) * b; }

template <int bit> int64_t GetBitCount(uint64_t x) { return __builtin_popcountll(bit ? x : ~x); }
template <int bit> int64_t GetSFFValue(uint64_t x) { return __builtin_ffsll(bit ? x : ~x) - 1; }
inline int64_t CountLeadingZero(uint64_t x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline int64_t CountBitsCntSameAsSignBit(int64_t x) { return x == 0 || x == -1 ? -1 : __builtin_clrsbll(x); }

// With these two, a quotient is (the high half of x * magic, plus x) >> shift.
template <typename T>
void GetUintDivMagicAndShift(T& magic, T& shift, T divisor)
{
    shift = divisor <= 1 ? 0 : 64 - CountLeadingZero(divisor - 1);
    magic = divisor == 0 ? 0 : (((__uint128_t{1} << shift) - divisor) << 8 * sizeof(T)) / divisor + 1;
}

template <typename From, typename To, RoundMode mode>
To Cast(From x) { return bcast_cpu::lane::Cast<To>(x, mode, std::is_integral_v<To>); }

inline bfloat16_t ToBfloat16(float x) { return x; }
inline bfloat16_t Cast(float x) { return x; }
inline float Cast(bfloat16_t x) { return x; }

template <typename T, std::enable_if_t<!std::is_same_v<T, bfloat16_t>, int> = 0>
float ToFloat(T x) { return bcast_cpu::lane::Encoding<T>::Decode(x); }

// These are the earlier names of the same calls.
template <int bit> int64_t ScalarGetCountOfValue(uint64_t x) { return GetBitCount<bit>(x); }
template <int bit> int64_t ScalarGetSFFValue(uint64_t x) { return GetSFFValue<bit>(x); }
inline int64_t ScalarCountLeadingZero(uint64_t x) { return CountLeadingZero(x); }
template <typename From, typename To, RoundMode mode> To ScalarCast(From x) { return Cast<From, To, mode>(x); }

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

// The model has no data cache. It takes the next scalar read of GM as a look at another core's flag.
template <typename T, CacheLine, DcciDst = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const bcast_cpu::Tensor<T>&) { bcast_cpu::runningCore.hasInvalidatedCache = true; }

// These change only the speed.
template <typename T>
void DataCachePreload(const GlobalTensor<uint64_t>&, T) {}
inline void ICachePreLoad(int64_t) {}
#define PRELOAD(length) {}

// This register counts the bytes that have been stored after a Squeeze.
enum class SpecialPurposeReg { AR };

template <SpecialPurposeReg> int64_t GetSpr() { return bcast_cpu::coreState.addressRegister; }
template <SpecialPurposeReg> void ClearSpr() { bcast_cpu::coreState.addressRegister = 0; }

#if BCAST_CPU_HAS_REGISTERS
template <int8_t startBit, int8_t endBit>
void ResetCtrlSpr() { SetCtrlSpr<startBit, endBit>(startBit == 60); }
#endif

template <typename T>
T GetReduceRepeatSumSpr()
{
    T sum;
    memcpy(static_cast<void*>(&sum), &bcast_cpu::runningCore.accumulator, sizeof sum);
    return sum;
}

template <typename T>
T GetAccVal() { return GetReduceRepeatSumSpr<T>(); }

}  // namespace AscendC

// The vendor's compiler has `min` and `max` built in. A pack makes these yield to any that a program declares itself.
namespace bcast_built_ins {

template <typename T, typename... U, typename = std::enable_if_t<sizeof...(U) == 1>>
constexpr std::common_type_t<T, U...> min(T a, U... b) { return std::min<std::common_type_t<T, U...>>(a, b...); }

template <typename T, typename... U, typename = std::enable_if_t<sizeof...(U) == 1>>
constexpr std::common_type_t<T, U...> max(T a, U... b) { return std::max<std::common_type_t<T, U...>>(a, b...); }

}  // namespace bcast_built_ins

using namespace bcast_built_ins;
