// Flags and barriers. Work already runs in program order here, so they are only recorded.
#pragma once

#include "core.h"

enum pipe_t { PIPE_V, PIPE_MTE2, PIPE_MTE3, PIPE_ALL };
enum event_t { EVENT_ID0, EVENT_ID1, EVENT_ID2, EVENT_ID3, EVENT_ID4, EVENT_ID5, EVENT_ID6, EVENT_ID7 };

namespace bcast_cpu {

// In the order of `pipe_t`, and of `HardEvent`.
inline constexpr const char* kPipeNames[] = {"V", "MTE2", "MTE3", "ALL"};
inline constexpr const char* kEventPipes[] = {
    "S V", "S MTE2", "S MTE3", "V S", "V MTE2", "V MTE3",
    "MTE2 S", "MTE2 V", "MTE2 MTE3", "MTE3 S", "MTE3 V", "MTE3 MTE2",
};

}  // namespace bcast_cpu

namespace AscendC {

enum class HardEvent {
    S_V, S_MTE2, S_MTE3, V_S, V_MTE2, V_MTE3,
    MTE2_S, MTE2_V, MTE2_MTE3, MTE3_S, MTE3_V, MTE3_MTE2,
};

template <HardEvent event>
void SetFlag(int32_t id, bcast_cpu::Line line = __builtin_LINE())
{
    bcast_cpu::Record("set %s %d %d", bcast_cpu::kEventPipes[static_cast<int>(event)], id, line);
}

template <HardEvent event>
void WaitFlag(int32_t id, bcast_cpu::Line line = __builtin_LINE())
{
    bcast_cpu::Record("wait %s %d %d", bcast_cpu::kEventPipes[static_cast<int>(event)], id, line);
}

template <pipe_t pipe>
void PipeBarrier()
{
    bcast_cpu::runningCore.isDrained |= pipe == PIPE_ALL;
    bcast_cpu::Record("barrier %s", bcast_cpu::kPipeNames[pipe]);
}

}  // namespace AscendC
