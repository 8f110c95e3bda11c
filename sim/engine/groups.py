"""Runs a kernel that has a Cube core: each block is that core, with or without two vector cores."""

from collections.abc import Sequence
from typing import Any

from xdsl.dialects.func import FuncOp

from bcast.dialects import cube
from bcast.dialects.ub import CoreKind
from bcast.sim.engine.core import Core, CrossFlags
from bcast.sim.tasks import take_turns
from bcast.sim.trace import CoreId, Event, Finding
from bcast.support.progress import Progress, tracked


def run_groups(
    kernel: FuncOp, arguments: Sequence[Any], blocks: int, progress: Progress
) -> tuple[dict[CoreId, list[Event]], list[Finding]]:
    """The events of each core, and the faults that only the engine can see."""
    programs, flags, role = cube.programs(kernel), CrossFlags(), CoreId(0, is_cube=True)
    vector = programs.get(CoreKind.VECTOR)
    halves = [Core(vector, arguments, each, flags) for each in role.partners if vector is not None]
    devices = [each.device for each in halves]
    cores = [Core(programs[CoreKind.CUBE], arguments, role, flags, devices), *halves]
    records: dict[CoreId, list[Event]] = {}
    for block in tracked(range(blocks), "simulating", progress):
        take_turns([core.start(block) for core in cores])
        records |= {core.device.id: core.device.events for core in cores}
    return records, [finding for core in cores for finding in core.device.findings]
