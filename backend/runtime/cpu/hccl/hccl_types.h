/* The types of the HCCL calls that bcast makes, for the CPU build. */
#ifndef BCAST_CPU_HCCL_TYPES_H
#define BCAST_CPU_HCCL_TYPES_H

#include <stdint.h>

typedef enum { HCCL_SUCCESS = 0, HCCL_E_PARA = 1, HCCL_E_INTERNAL = 4, HCCL_E_TIMEOUT = 9 } HcclResult;

typedef void* HcclComm;

typedef struct HcclRootInfoDef {
    char internal[4108];
} HcclRootInfo;

#endif
