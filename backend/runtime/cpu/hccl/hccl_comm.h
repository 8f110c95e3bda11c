/* Communicators, for the CPU build. */
#ifndef BCAST_CPU_HCCL_H
#define BCAST_CPU_HCCL_H

#include "../acl/acl.h"
#include "hccl_types.h"

#ifdef __cplusplus
extern "C" {
#endif

HcclResult HcclGetRootInfo(HcclRootInfo* rootInfo);
HcclResult HcclCommInitRootInfo(uint32_t nRanks, const HcclRootInfo* rootInfo, uint32_t rank, HcclComm* comm);
HcclResult HcclCommDestroy(HcclComm comm);

HcclResult HcclGetRankId(HcclComm comm, uint32_t* rank);
HcclResult HcclGetRankSize(HcclComm comm, uint32_t* rankSize);
HcclResult HcclBarrier(HcclComm comm, aclrtStream stream);

/* Not HCCL's. Runs `body` as the process of each rank, whose device has the rank's number. They take
 * turns, from rank 0, and hand over only in the calls of ACL and HCCL. Gives the first result that is not 0. */
int bcast_cpu_run_ranks(uint32_t worldSize, int (*body)(uint32_t rank, void* context), void* context);

#ifdef __cplusplus
}
#endif

#endif
