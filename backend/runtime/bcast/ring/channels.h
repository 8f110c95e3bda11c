// Asks HCCL for channels to a rank's neighbours, and for where their memory lies.
#pragma once

#include <map>
#include <vector>

#include "../abi.h"
#include "needs.h"

namespace bcast {

// Memory that peers may touch. It may have no bytes.
struct Region {
    const char* name;
    char* start;
    size_t bytes;
};

struct Neighbour {
    std::vector<uint64_t> channels;  // distinct, and at least one
    std::vector<char*> starts;       // of each region there, or null for an empty one
};

struct Neighbourhood {
    uint32_t rank = 0;
    uint32_t worldSize = 1;
    std::map<int64_t, Neighbour> neighbours;  // by rank
};

// Collective. From here on, peers can reach `regions`. A null `comm` is a ring of one rank.
bcast_status MeetNeighbours(void* comm, const Needs& needs, const std::vector<Region>& regions, Neighbourhood* found);

}  // namespace bcast
