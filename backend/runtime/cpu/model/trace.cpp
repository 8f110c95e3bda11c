#include "trace.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include <map>

#include "memory.h"

namespace bcast_cpu {
namespace {

constexpr int64_t kMostFaultsShown = 20;
int64_t faultsOfAllRanks = 0;

FILE* OpenTrace()
{
    const char* path = getenv("BCAST_CPU_TRACE");
    FILE* file = path == nullptr ? nullptr : fopen(path, "w");
    if (path != nullptr && file == nullptr) {
        perror(path);
        _Exit(EXIT_FAILURE);
    }
    return file;
}

// Never closed, so that leaks can still be recorded while the program exits.
FILE* TraceFile()
{
    static FILE* const file = OpenTrace();
    return file;
}

}  // namespace

bool IsTracing() { return TraceFile() != nullptr; }

void Record(const char* format, ...)
{
    if (IsTracing()) {
        va_list arguments;
        va_start(arguments, format);
        vfprintf(TraceFile(), format, arguments);
        va_end(arguments);
        fputc('\n', TraceFile());
    }
}

void Fault(const char* kind, const char* format, ...)
{
    ++FaultCount();
    if (++faultsOfAllRanks > kMostFaultsShown) {
        return;
    }
    FILE* file = IsTracing() ? TraceFile() : stderr;
    fprintf(file, "fault %s: ", kind);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file);
    fflush(file);
}

int64_t& FaultCount()
{
    static auto* const byRank = new std::map<int, int64_t>;
    return (*byRank)[runningRank];
}

}  // namespace bcast_cpu
