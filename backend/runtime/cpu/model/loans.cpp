// Lets a host lend its own memory to the model for one call, so that PyTorch's tensors need no copies.
#include <algorithm>
#include <functional>
#include <vector>

#include "../acl/acl.h"
#include "memory.h"

namespace bcast_cpu {
namespace {

struct Loan {
    unsigned char* start;
    unsigned char* end;
};

std::vector<Loan> loans;

// Tensors that overlap become one allocation, so that the model sees them as they lie.
void MergeOverlappingLoans()
{
    std::sort(loans.begin(), loans.end(), [](Loan a, Loan b) { return std::less<>()(a.start, b.start); });
    size_t kept = 0;
    for (const Loan loan : loans) {
        if (kept != 0 && std::less<>()(loan.start, loans[kept - 1].end)) {
            loans[kept - 1].end = std::max(loans[kept - 1].end, loan.end, std::less<>());
        } else {
            loans[kept++] = loan;
        }
    }
    loans.resize(kept);
}

}  // namespace

// Makes `count` stretches of memory global memory. Only the first `filled` of them hold anything.
extern "C" aclError bcast_cpu_lend(unsigned char* const* starts, const int64_t* bytes, int count, int filled)
{
    for (int i = 0; i < count; ++i) {
        if (starts[i] != nullptr && bytes[i] != 0) {
            // The model checks alignment by offsets, which must hold for a wider type that overlaps.
            const uintptr_t skew = reinterpret_cast<uintptr_t>(starts[i]) % sizeof(int64_t);
            loans.push_back({starts[i] - skew, starts[i] + bytes[i]});
        }
    }
    MergeOverlappingLoans();
    for (const Loan loan : loans) {
        if (!BorrowGm(loan.start, loan.end - loan.start)) {
            return ACL_ERROR_BAD_ALLOC;
        }
    }
    for (int i = filled; i < count; ++i) {
        if (bytes[i] != 0) {
            Spoil(InGm(starts[i]), bytes[i]);
        }
    }
    return ACL_SUCCESS;
}

// Runs the kernels that are queued, and gives back all that was lent. Returns the stream's result.
extern "C" aclError bcast_cpu_reclaim()
{
    const aclError code = aclrtSynchronizeStream(nullptr);
    for (const Loan loan : loans) {
        ReturnGm(loan.start);
    }
    loans.clear();
    return code;
}

}  // namespace bcast_cpu
