"""The C++ that kernels on a ring share."""

from bcast.backend.comm import failure_name
from bcast.dialects.comm import Failure

_RING = """\
struct Ring {
    int64_t rank, worldSize, launchNumber, channelCount;
    int64_t timeoutCycles;
    int64_t digest;     // equal on two ranks that launch alike
    uint64_t channels;  // in GM: a handle for each rank and each number
    uint64_t failure;   // in GM: the first Failure, or 0
    uint64_t staging;   // in GM: a part for each core
};

enum Failure : int64_t { FAILURES };

// Leaves the first failure for the host. The kernel goes on, so that no core waits for this one.
__aicore__ inline bool Check(const Ring& ring, Failure failure, int32_t result)
{
    __gm__ int64_t* word = reinterpret_cast<__gm__ int64_t*>(ring.failure);
    if (result != 0 && ReadGmByPassDCache(word) == 0) {
        WriteGmByPassDCache<int64_t>(word, failure);
    }
    return result == 0;
}

template <typename T>
__aicore__ inline GM_ADDR At(const GlobalTensor<T>& tensor, int64_t offset)
{
    return reinterpret_cast<GM_ADDR>(tensor.GetPhyAddr(offset));
}

template <typename T>
__aicore__ inline GM_ADDR At(__gm__ T* remote, int64_t offset)
{
    return reinterpret_cast<GM_ADDR>(remote + offset);
}"""

CHANNEL = """\
__aicore__ inline ChannelHandle ChannelTo(const Ring& ring, int64_t rank, int64_t number)
{
    const int64_t peer = (rank % ring.worldSize + ring.worldSize) % ring.worldSize;
    __gm__ uint64_t* table = reinterpret_cast<__gm__ uint64_t*>(ring.channels);
    return ReadGmByPassDCache(table + peer * ring.channelCount + number);
}"""

AWAIT = """\
// The data cache would not show a peer's write.
__aicore__ inline int32_t Await(const Ring& ring, __gm__ int64_t* word, int64_t value)
{
    const int64_t deadline = GetSystemCycle() + ring.timeoutCycles;
    while (ReadGmByPassDCache(word) < value) {
        if (GetSystemCycle() > deadline) {
            return -1;
        }
    }
    return 0;
}"""


def ring_definition() -> str:
    first, *others = map(failure_name, Failure)
    return _RING.replace("FAILURES", ", ".join([f"{first} = 1", *others]))
