#include "tensors.h"

#include <inttypes.h>
#include <stdio.h>

namespace bcast_cpu {

Address Declare(AscendC::TPosition position, int64_t start, int64_t bytes, Line line)
{
    // In the order of `TPosition`.
    constexpr struct {
        MemoryId id;
        int usable;
    } homes[] = {
        {kUbId, kUsableUbBytes}, {kUbId, kUsableUbBytes}, {kUbId, kUsableUbBytes}, {kL1Id, kL1Bytes},
        {kL1Id, kL1Bytes},       {kL0AId, kL0ABytes},     {kL0BId, kL0BBytes},     {kL0CId, kL0CBytes},
    };
    const auto [id, usable] = homes[static_cast<int>(position)];
    Record("buffer %s %" PRId64 " %" PRId64 " %d", MemoryName(id), start, start + bytes, line);
    if (start + bytes > usable) {
        char kind[16];
        snprintf(kind, sizeof kind, "%s capacity", MemoryName(id));
        Call{"LocalTensor", line}.Fail(kind, "ends at byte %" PRId64 ", and %d are usable", start + bytes, usable);
    }
    return OnChip(id, start);
}

}  // namespace bcast_cpu
