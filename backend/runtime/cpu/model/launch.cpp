#include "launch.h"

#include "core.h"

namespace bcast_cpu {

void Launch::Run() const
{
    Record("launch %s %s", name.function, name.file);
    for (uint32_t index = 0; index < blocks; ++index) {
        Record("core %u", index);
        runningCore = {name.file, index, blocks};
        Spoil(InUb(int64_t{0}), kPhysicalUbBytes);
        RunOnCore();
        if (!runningCore.isDrained) {
            Fault("missing call", "on core %u, %s ends without PipeBarrier<PIPE_ALL>", index, name.function);
        }
    }
}

}  // namespace bcast_cpu
