// The AscendC calls that bcast prints, on a CPU, written from their documented behaviour.
// Work happens in program order. The trace lets a checker ask whether another order could differ.
#pragma once

#define __aicore__
#define __cube__
#define __global__
#define __gm__
#define __mix__(cubeCores, vectorCores)
#define __schedmode__(mode)
#define __simd_callee__
#define __simd_vf__
#define __ubuf__
#define __vector__

#include "model/copies.h"
#include "model/launch.h"
#include "model/spreading.h"
#include "model/sync.h"
#include "model/tensor_casts.h"
#include "model/tensor_masks.h"
#include "model/tensor_ops.h"
#include "model/words.h"

// A project holds these only if its kernels need them.
#if __has_include("model/cube_loads.h")
#include "model/cube_loads.h"
#include "model/cube_products.h"
#endif
#if __has_include("model/tensor_reductions.h")
#include "model/tensor_reductions.h"
#endif
#if __has_include("model/transposition.h")
#include "model/transposition.h"
#endif

#if BCAST_CPU_HAS_REGISTERS
#include "model/register_ops.h"
#if __has_include("model/register_gathers.h")
#include "model/register_gathers.h"
#endif
#if __has_include("model/register_reductions.h")
#include "model/register_reductions.h"
#endif
#endif
