/* This plain C header declares the types that all compiled operators share. No number in it ever changes. */
#ifndef BCAST_ABI_H
#define BCAST_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "version.h"

#ifdef __cplusplus
extern "C" {
#endif

#define BCAST_MAX_RANK 8

/* 0 is not a valid type, so a descriptor that was only zeroed is refused. */
typedef int32_t bcast_dtype;
enum {
    BCAST_F32 = 1,
    BCAST_F16 = 2,
    BCAST_BF16 = 3,
    BCAST_I64 = 4,
    BCAST_I32 = 5,
    BCAST_I16 = 6,
    BCAST_I8 = 7,
    BCAST_U8 = 8,
    BCAST_BOOL = 9, /* Each element is a byte that holds 0 or 1. */
    /* The rest are for a matmul's factors and scales. */
    BCAST_F8E4M3FN = 10,
    BCAST_F8E5M2 = 11,
    BCAST_F4E2M1FN = 12, /* A byte holds two, with the even index in the low bits. Shapes count elements. */
    BCAST_E8M0 = 13
};

/* A shape lists its outermost axis first. Extents past `rank` are ignored. */
typedef struct bcast_shape {
    int32_t rank;
    int64_t extents[BCAST_MAX_RANK];
} bcast_shape;

/* A tensor is dense and row-major, and lies in device memory. `data` may be null if there are no elements. */
typedef struct bcast_tensor {
    void* data;
    bcast_dtype dtype;
    bcast_shape shape;
} bcast_tensor;

/* This tensor has `strides[i]` elements from one index of axis i to the next. No stride is negative. */
typedef struct bcast_strided_tensor {
    bcast_tensor tensor;
    int64_t strides[BCAST_MAX_RANK];
} bcast_strided_tensor;

/* `tensors` may be null if the length is 0. */
typedef struct bcast_tensor_list {
    const bcast_tensor* tensors;
    int64_t length;
} bcast_tensor_list;

typedef int32_t bcast_status;
enum {
    BCAST_OK = 0,
    BCAST_NULL_POINTER = 1,
    BCAST_MISALIGNED = 2,
    BCAST_BAD_DTYPE = 3,
    BCAST_BAD_SHAPE = 4,
    BCAST_OVERLAP = 5,
    BCAST_ACL_FAILED = 6,
    BCAST_BAD_ATTRIBUTE = 7,
    /* The next six are for operators that reach other cards. */
    BCAST_HCCL_FAILED = 8,
    BCAST_BAD_RING = 9,
    BCAST_TRANSFER_FAILED = 10,
    BCAST_TIMEOUT = 11,
    BCAST_PEER_FAILED = 12,
    BCAST_RANKS_DIFFER = 13,
    BCAST_BAD_WORKSPACE = 14,
    BCAST_BAD_STRIDES = 15
};

/* Returns a name such as "BCAST_OVERLAP". Neither this function nor the next two ever returns null. */
const char* bcast_status_name(bcast_status status);

/* Returns a sentence that says what the status means. */
const char* bcast_status_message(bcast_status status);

/* Returns the details of this thread's latest failure, such as the tensor, or the ACL call and its code. */
const char* bcast_last_error(void);

/* Returns the latest ACL error that a launch has set aside, or 0, and clears it. To see whether its own
 * kernel is refused, a launch first takes any error that the thread has left unread out of aclrtGetLastError. */
int32_t bcast_take_earlier_acl_error(void);

#ifdef __cplusplus
}
#endif

#endif
