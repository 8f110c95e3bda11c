#include "memory.h"

#include <stdlib.h>

#include <map>

#include "rules.h"

namespace bcast_cpu {
namespace {

int nextId = 0;

uintptr_t Number(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

// The keys are their first bytes. The map is never destroyed, so that leaks can be counted while the program exits.
std::map<uintptr_t, Memory>& Allocations()
{
    static auto* const allocations = new std::map<uintptr_t, Memory>;
    return *allocations;
}

}  // namespace

void CopyBytes(Address to, Address from, int64_t bytes)
{
    memmove(to.memory->data + to.offset, from.memory->data + from.offset, bytes);
    memmove(to.memory->undefined + to.offset, from.memory->undefined + from.offset, bytes);
}

void SetWord(Address word, uint64_t bits, int bytes)
{
    memcpy(word.memory->data + word.offset, &bits, bytes);
    memset(word.memory->undefined + word.offset, 0, bytes);
}

void Spoil(Address start, int64_t bytes)
{
    memset(start.memory->data + start.offset, 0xFF, bytes);
    memset(start.memory->undefined + start.offset, 0xFF, bytes);
}

Address InGm(const void* pointer)
{
    auto found = Allocations().upper_bound(Number(pointer));
    if (found != Allocations().begin()) {
        const auto& [start, memory] = *--found;
        if (Number(pointer) - start <= static_cast<uintptr_t>(memory.size)) {
            return {&memory, static_cast<int64_t>(Number(pointer) - start)};
        }
    }
    return {&kNowhere, static_cast<int64_t>(Number(pointer))};
}

void* AllocateGm(size_t bytes)
{
    // The real runtime rounds a size up to whole blocks and adds one, and hand-written kernels stray there.
    bytes += kHasHouseRules || bytes > SIZE_MAX / 2 ? 0 : -bytes % kBlockBytes + kBlockBytes;
    // The marks of undefined bits follow the data.
    auto* data = static_cast<unsigned char*>(calloc(2, bytes));
    if (data != nullptr) {
        Allocations()[Number(data)] = {nextId++, static_cast<int64_t>(bytes), data, data + bytes};
        Spoil(InGm(data), bytes);
        if (!kHasHouseRules) {
            memset(data, 0, bytes);  // Hosts often compare bytes that no kernel writes with zeros.
        }
    }
    return data;
}

void FreeGm(void* pointer)
{
    Allocations().erase(Number(pointer));
    free(pointer);
}

bool BorrowGm(unsigned char* data, int64_t bytes)
{
    auto* undefined = static_cast<unsigned char*>(calloc(1, bytes));
    if (undefined != nullptr) {
        Allocations()[Number(data)] = {nextId++, bytes, data, undefined};
    }
    return undefined != nullptr;
}

void ReturnGm(unsigned char* data)
{
    if (const auto returned = Allocations().extract(Number(data))) {
        free(returned.mapped().undefined);
    }
}

size_t GmAllocations(int rank)
{
    size_t count = 0;
    for (const auto& allocation : Allocations()) {
        count += allocation.second.rank == rank;
    }
    return count;
}

}  // namespace bcast_cpu
