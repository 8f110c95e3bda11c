// The links between ranks, for the CPU build.
#pragma once

#include "hccl_res.h"

extern "C" {

struct CommLink {
    EndpointDesc srcEndpointDesc;
    EndpointDesc dstEndpointDesc;
    struct {
        CommProtocol linkProtocol;
    } linkAttr;
};

HcclResult HcclRankGraphGetLayers(HcclComm comm, uint32_t** netLayers, uint32_t* netLayerNum);
HcclResult HcclRankGraphGetLinks(HcclComm comm, uint32_t netLayer, uint32_t srcRank, uint32_t dstRank, CommLink** links,
                                 uint32_t* linkNum);

}  // extern "C"
