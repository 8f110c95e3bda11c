// The keywords, built-in variables, constants and type traits of the AscendC language.
#pragma once

// Older kernels tell the chips apart by these macros, and newer ones by __NPU_ARCH__.
#if __NPU_ARCH__ == 2201
#define __CCE_AICORE__ 220
#define __DAV_C220_VEC__ 1
#elif __NPU_ARCH__ == 3510
#define __CCE_AICORE__ 310
#define __DAV_C310__ 1
#define __DAV_C310_VEC__ 1
#endif

#include <limits>
#include <tuple>
#include <type_traits>

#include "model/tensors.h"

// `bcast check` finds device functions by this word, and removes it.
#define __aicore__ __bcast_device__
#define __global__ __bcast_device__
#define __gm__
#define __launch_bounds__(threads)
#define LAUNCH_BOUND(threads)
#define __local_mem__
#define __no_simd_vf_fusion__
#define __schedmode__(mode)
#define __sync_alias__
#define __ubuf__
#define __vector__
#define __forceinline__ inline
#define __BLOCK_LOCAL__ thread_local

// It also finds `__simd_vf__`, `__simt_vf__`, `__cube__` and their like, so those are no macros.
#define __VEC_SCOPE__ if (const bcast_cpu::VectorScope bcastScope({"__VEC_SCOPE__", bcast_cpu::Line::OfCaller()}); true)

// The vendor's kernels write `if ASCEND_IS_AIV`, and sometimes `if constexpr`. Only vector cores are modelled.
#undef ASCEND_IS_AIC
#undef ASCEND_IS_AIV
#define ASCEND_IS_AIC (false)
#define ASCEND_IS_AIV (true)
#define ASCEND_IS_NOT_AIC (true)
#define ASCEND_IS_NOT_AIV (false)

#define likely(condition) (condition)
#define unlikely(condition) (condition)

// These number the element types, for the macros ORIG_DTYPE_<NAME> that a build defines.
#define DT_FLOAT 0
#define DT_FLOAT16 1
#define DT_INT8 2
#define DT_INT32 3
#define DT_UINT8 4
#define DT_INT16 6
#define DT_UINT16 7
#define DT_UINT32 8
#define DT_INT64 9
#define DT_UINT64 10
#define DT_DOUBLE 11
#define DT_BOOL 12
#define DT_COMPLEX64 16
#define DT_BF16 27
#define DT_INT4 29
#define DT_COMPLEX32 33
#define DT_HIFLOAT8 34
#define DT_FLOAT8_E5M2 35
#define DT_FLOAT8_E4M3FN 36
#define DT_FLOAT8_E8M0 37
#define DT_FLOAT4_E2M1 40
#define DT_FLOAT4_E1M2 41

// A thread runs one core after another, and each core sets these when it starts.
inline thread_local int64_t block_idx = 0;
inline thread_local int64_t block_num = 0;

inline int64_t get_block_idx() { return block_idx; }
inline int64_t get_block_num() { return block_num; }

namespace AscendC {

using QuePosition = TPosition;

inline constexpr int32_t AIC = 1, AIV = 2, g_coreType = AIV;
inline constexpr uint16_t ONE_BLK_SIZE = bcast_cpu::kBlockBytes;
inline constexpr uint32_t ONE_BLOCK_SIZE = bcast_cpu::kBlockBytes;
inline constexpr uint16_t ONE_REPEAT_BYTE_SIZE = 256;
inline constexpr uint8_t ONE_BYTE_BIT_SIZE = 8;
inline constexpr uint8_t MAX_REPEAT_TIMES = 255;
inline constexpr int32_t DEFAULT_BLK_NUM = 8;
inline constexpr int32_t DEFAULT_BLK_STRIDE = 1;
inline constexpr uint8_t DEFAULT_REPEAT_STRIDE = 8;
inline constexpr uint8_t HALF_DEFAULT_REPEAT_STRIDE = 4;
inline constexpr uint8_t DEFAULT_DATA_COPY_STRIDE = 0;
inline constexpr uint32_t BRCB_BROADCAST_NUMBER = 8;
inline constexpr uint8_t B8_BYTE_SIZE = 1, B16_BYTE_SIZE = 2, B32_BYTE_SIZE = 4, B64_BYTE_SIZE = 8;
inline constexpr int32_t DEFAULT_C0_SIZE = 32;
inline constexpr int32_t BLOCK_CUBE = 16;
inline constexpr int32_t B16_DATA_NUM_PER_BLOCK = 16, B32_DATA_NUM_PER_BLOCK = 8;
inline constexpr int32_t B16_DATA_NUM_PER_REPEAT = 128, B32_DATA_NUM_PER_REPEAT = 64;
inline constexpr int32_t ONE_BLK_HALF_NUM = 16, ONE_BLK_FLOAT_NUM = 8;
inline constexpr int32_t ONE_REPEAT_HALF_SIZE = 128, ONE_REPEAT_FLOAT_SIZE = 64;
inline constexpr uint64_t FULL_MASK = ~uint64_t{0};
inline constexpr int32_t K_MAX_DIM = 8, K_MAX_SHAPE_DIM = 8;
inline constexpr uint32_t TOTAL_UB_SIZE = bcast_cpu::kUsableUbBytes;
inline constexpr uint32_t VECTOR_REG_WIDTH = bcast_cpu::kRegisterBytes;
inline constexpr uint32_t VECTOR_REG_WIDTH_2XVL = 2 * VECTOR_REG_WIDTH;

constexpr uint32_t GetVecLen() { return VECTOR_REG_WIDTH; }
constexpr uint32_t GetUBSizeInBytes() { return TOTAL_UB_SIZE; }
constexpr int16_t GetDataBlockSizeInBytes() { return ONE_BLK_SIZE; }
inline uint32_t GetRuntimeUBSize() { return TOTAL_UB_SIZE; }
inline int64_t GetSubBlockNum() { return 1; }
inline int64_t GetTaskRatio() { return 1; }
inline int64_t GetTaskRation() { return 1; }

// The vendor's `Std` mirrors the standard library. Its `min` and `max` take and return values.
namespace Std {

using namespace std;

template <typename T, typename U>
constexpr T min(T a, U b) { return a < b ? a : b; }

template <typename T, typename U>
constexpr T max(T a, U b) { return a > b ? a : b; }

}  // namespace Std

// The model has no SIMT calls, but a header may open their namespace.
namespace Simt {}

template <typename T, typename U>
struct IsSameType : std::is_same<T, U> {};

template <bool condition, typename IfTrue, typename IfFalse>
struct Conditional : std::conditional<condition, IfTrue, IfFalse> {};

template <typename T, typename... Types>
constexpr bool SupportType() { return (std::is_same_v<T, Types> || ...); }

template <typename T>
using PrimT = T;

}  // namespace AscendC
