"""Chooses II, each task's start and each buffer's versions, within capacity.

It only annotates; `pipe-expand-schedule` applies the result. Events order the pipes whatever is
chosen here, so a wrong cost can lose speed and nothing else.
"""

from collections import Counter
from dataclasses import dataclass

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from bcast.dialects import pipe, ub
from bcast.dialects.interfaces import work_in
from bcast.dialects.locations import error_at
from bcast.dialects.names import describe
from bcast.dialects.records import target_of
from bcast.passes.assign_addresses import check_capacity
from bcast.passes.base import KernelPass, innermost_loops
from bcast.passes.loop_work import cost_model, form_tasks, timed, work_of
from bcast.passes.schedule.problem import DEFAULT_MAX_VERSIONS, LoopProblem
from bcast.passes.sync.hazards import Storage, conflicts
from bcast.scheduling.model import Buffer
from bcast.scheduling.timing import Wait
from bcast.support.errors import UsageError


@dataclass(frozen=True)
class ModuloSchedule(KernelPass):
    name = "pipe-modulo-schedule"

    max_versions: int = DEFAULT_MAX_VERSIONS
    reorder: bool = True
    """Let a pipe's tasks leave their source order, and run in different stages."""

    def run(self, kernel: FuncOp) -> None:
        if self.max_versions < 1:
            raise UsageError("max-versions must be at least 1")
        for loop in innermost_loops(kernel):
            if loop.progress is pipe.Sync.PRUNED and loop.ii is None:
                cause = "this loop's events are pruned, and a new schedule may need those removed"
                raise error_at(loop, cause, "schedule before pipe-prune-events")
            if loop.ii is None and loop.progress is not pipe.Sync.FLAGS:
                self._schedule(kernel, loop)

    def _schedule(self, kernel: FuncOp, loop: pipe.ForOp) -> None:
        tasks = form_tasks(loop)
        work = [work_of(task) for task in tasks]
        check_capacity(kernel)
        buffers = [op for op in kernel.walk() if isinstance(op, ub.BufferOp)]
        free = _versionable(loop, buffers)
        taken = Counter[str]()
        for buffer in buffers:
            taken[buffer.memory.data] += 0 if buffer in free else buffer.bytes * buffer.copies

        most = max(1, min(self.max_versions, pipe.int_of(loop.max_trips) or self.max_versions))
        number = {task: index for index, task in enumerate(tasks)}
        model = cost_model(loop)
        problem = LoopProblem(
            [timed(task, model) for task in tasks],
            list(conflicts(work)),
            {
                Storage(op.buffer, True): Buffer(
                    describe(op.buffer), op.bytes, op.memory.data, most
                )
                if op in free
                else Buffer(describe(op.buffer), 0, op.memory.data, 1)
                for op in buffers
            },
            {name: size - taken[name] for name, size in target_of(loop).memories.items()},
            [
                Wait(number[event.ends[0]], number[event.ends[1]], event.distance.value.data)
                for event in loop.events
                if not event.storage
            ],
        )
        schedule = problem.schedule(self.reorder)
        assert schedule is not None, "the buffers fit, and source order is a schedule"

        loop.ii = IntegerAttr(schedule.ii, i64)
        for task, start in zip(tasks, schedule.starts, strict=True):
            task.start = IntegerAttr(start, i64)
        for buffer, versions in zip(buffers, schedule.versions, strict=True):
            if buffer in free:
                buffer.versions = IntegerAttr(versions, i64)
        for event in loop.events:
            owners = [value.owner for value in event.storage]
            copies = [each.copies if isinstance(each, ub.BufferOp) else 1 for each in owners]
            if event.distance.value.data and copies:
                event.distance = IntegerAttr(min(copies), i64)


def _versionable(loop: pipe.ForOp, buffers: list[ub.BufferOp]) -> set[ub.BufferOp]:
    """The buffers that carry nothing into a trip, and that nothing outside the loop uses."""
    written: set[SSAValue] = set()
    carrying: set[SSAValue] = set()
    for op in work_in(loop):
        carrying.update(value for value in op.reads() if value not in written)
        written.update(op.writes())

    def is_private(tile: SSAValue) -> bool:
        users = [use.operation for use in tile.uses]
        is_inside = all(loop.is_ancestor(op) and not isinstance(op, ub.VersionOp) for op in users)
        return is_inside and tile not in carrying

    return {
        op for op in buffers if op.address is None and all(is_private(t.tile) for t in op.tiles)
    }
