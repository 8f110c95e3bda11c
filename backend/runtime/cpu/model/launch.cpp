#include "launch.h"

#include "core.h"

namespace bcast_cpu {

void Launch::Run() const
{
    Record("launch %s", file);
    for (uint32_t index = 0; index < blocks; ++index) {
        Record("core %u", index);
        runningCore = {file, index, blocks};
        Spoil(InUb(int64_t{0}), kPhysicalUbBytes);
        RunOnCore();
        if (!runningCore.isDrained) {
            Fault("missing call", "on core %u, the kernel in %s ends without PipeBarrier<PIPE_ALL>", index, file);
        }
    }
}

}  // namespace bcast_cpu
