#include "core.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

namespace bcast_cpu {
namespace {

bool Access(const Call& call, char mode, Address start, int64_t bytes, int64_t alignment, int64_t overread)
{
    if (start.memory->id == kNowhereId) {
        call.Fail("bad pointer", "uses a tensor that is not in memory from aclrtMalloc");
        return false;
    }
    const bool exists = start.Holds(bytes + overread);
    if (IsTracing()) {
        // The checker knows more than the tests below: tensors' names, and the bounds of buffers.
        Record("access %c %d %" PRId64 " %" PRId64 " %" PRId64 " %" PRId64, mode, start.memory->id, start.offset,
               bytes, alignment, overread);
    } else if (!exists) {
        call.Fail("out of bounds", "touches %" PRId64 " bytes from byte %" PRId64 " of a memory that has %" PRId64,
                  bytes + overread, start.offset, start.memory->size);
    } else if (start.offset % alignment != 0) {
        call.Fail("misaligned", "starts at byte %" PRId64 ", not on a multiple of %" PRId64, start.offset, alignment);
    }
    return exists;
}

}  // namespace

void Call::Fail(const char* kind, const char* format, ...) const
{
    char problem[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    Fault(kind, "on core %" PRId64 ", %s at %s:%d %s", runningCore.index, name, runningCore.file, line, problem);
}

bool Call::InRange(const char* field, int64_t value, int64_t least, int64_t most) const
{
    if (value < least || value > most) {
        Fail("bad field", "has %s = %" PRId64 ", outside %" PRId64 " to %" PRId64, field, value, least, most);
        return false;
    }
    return true;
}

Work::Work(const char* pipe, const char* name, Line line) : Call{name, line}
{
    if (!runningCore.isInitialised) {
        Fail("missing call", "comes before InitSocState");
        runningCore.isInitialised = true;
    }
    runningCore.isDrained = false;
    Record("work %s %s %d", pipe, name, line);
}

bool Work::Reads(Address start, int64_t bytes, int64_t alignment, int64_t overread) const
{
    return Access(*this, 'r', start, bytes, alignment, overread);
}

bool Work::Writes(Address start, int64_t bytes, int64_t alignment) const
{
    return Access(*this, 'w', start, bytes, alignment, 0);
}

}  // namespace bcast_cpu
