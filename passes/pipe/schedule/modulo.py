"""Chooses a modulo schedule for each pipelined loop, within the capacity of the memories.

A schedule consists of the initiation interval (II), the start time of each task, and the number of
versions of each buffer. Two versions are double buffering.

    %b0 = ub.buffer 1000 bytes            %b0 = ub.buffer 1000 bytes {versions = 2}
    pipe.for %i to %n {                   pipe.for %i to %n attributes {ii = 28} {
      pipe.task MTE2 { ... }                pipe.task MTE2 attributes {start = 0} { ... }
      pipe.task MTE1 { ... }                pipe.task MTE1 attributes {start = 40} { ... }
    }                                     }

The pass only annotates the loop, and `pipe-expand-schedule` applies the result. Events order the
pipes whatever is chosen here, so a wrong cost can lose speed but never correctness. In a nest, the
inner loops are scheduled first, and tasks keep their source order.

LLVM's counterpart is `MachinePipeliner`. The solver is in `bcast.scheduling`.
"""

import math
from dataclasses import dataclass

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from bcast.analysis.capacity import check_capacity, usable_memories
from bcast.analysis.loops.nests import (
    enclosing,
    is_in_nest,
    max_total_trip_count,
    pipelined_loops,
    rotates_versions_of,
)
from bcast.analysis.loops.short_tasks import may_be_invariant
from bcast.analysis.loops.timing import cost_model, full_trip_count, timed_task
from bcast.analysis.loops.work import (
    conflicts_in,
    has_stated_costs,
    is_first_iteration_only,
    reuse_distance,
    storage_value,
)
from bcast.analysis.sync.hazards import Conflict, Storage
from bcast.dialects import pipe, ub
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.interfaces import work_in
from bcast.dialects.ub.attributes import LaunchSummary
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import describe
from bcast.passes.base import KernelPass
from bcast.passes.pipe.schedule.problem import DEFAULT_MAX_VERSIONS, LoopProblem
from bcast.passes.pipe.schedule.slack import with_slack, with_version_per_pipe
from bcast.passes.pipe.tasks import form_tasks
from bcast.passes.ub.legalize_transfers import LegalizeTransfers
from bcast.scheduling.model import Buffer
from bcast.scheduling.solver import QUICK, THOROUGH
from bcast.scheduling.timing import TimedWait
from bcast.support.errors import UsageError
from bcast.targets.model import Pipe


@dataclass(frozen=True)
class ModuloSchedule(KernelPass):
    """Records a modulo schedule on each pipelined loop that has none."""

    name = "pipe-modulo-schedule"
    requires = (LegalizeTransfers,)

    max_versions: int | None = None
    """Limit each buffer's versions. A loop's own limit applies too; with neither, it is 3."""
    reorder: bool = True
    """Let the tasks of one pipe leave their source order, and run in different stages."""

    def run(self, kernel: FuncOp) -> None:
        if self.max_versions is not None and self.max_versions < 1:
            raise UsageError("max-versions must be at least 1")
        for loop in pipelined_loops(kernel):
            if loop.sync_progress is pipe.Sync.PRUNED and loop.ii is None:
                cause = "this loop's events are pruned, but a new schedule may need all of them"
                raise error_at(loop, cause, "schedule before pipe-prune-events")
            if loop.ii is None and loop.sync_progress is not pipe.Sync.FLAGS:
                self._schedule(kernel, loop)

    def _schedule(self, kernel: FuncOp, loop: pipe.ForOp) -> None:
        tasks = form_tasks(loop)
        found = conflicts_in(loop)
        check_capacity(kernel)
        buffers = [op for op in kernel.walk() if isinstance(op, ub.BufferOp)]
        versionable = _versionable(loop, buffers)
        may_reorder = self.reorder and not is_in_nest(loop)
        has_short_tasks = (plan := Plan.of(kernel)) is not None and plan.short_tasks
        if has_short_tasks:
            # The costs are a first iteration's. By those, the loads that later ones skip would take
            # the others' room, and might go before them.
            may_reorder = False
            loads = (op for op in work_in(loop) if op.pipe() is Pipe.MTE2 and may_be_invariant(op))
            filled = {storage_value(value) for op in loads for value in op.writes()}
            versionable = {op for op in versionable if op.buffer not in filled}
        room, problem_buffers, most = usable_memories(kernel), {}, self._most_versions(loop)
        for op in buffers:
            name, memory = describe(op.buffer), op.memory.data
            if op in versionable:
                problem_buffers[Storage(op.buffer, True)] = Buffer(name, op.bytes, memory, most)
            else:
                problem_buffers[Storage(op.buffer, True)] = Buffer(name, 0, memory, 1)
                room[memory] -= op.bytes * op.version_count
        model = cost_model(loop)
        stated = _stated_waits(loop, found)
        problem = LoopProblem(
            [timed_task(task, model) for task in tasks],
            _extended_to_whole_loops(found, tasks),
            problem_buffers,
            room,
            [*stated.values(), *_waits_for_drains(found, tasks)],
            _awaited_pipes(tasks),
        )
        # Our own costs are estimates, so only costs that the user has stated merit a proof.
        wants_proof = has_stated_costs(loop)
        solution = problem.solve(may_reorder, THOROUGH if wants_proof else QUICK)
        schedule, bound = solution.schedule, solution.lower_bound
        assert schedule and bound, "the buffers fit, and source order is a schedule"
        versions = schedule.versions
        if (summary := LaunchSummary.of(kernel)) is not None:
            *inner, _ = enclosing(loop)
            tiles = summary.work_split(model.target.cores).iterations
            trip_count = tiles * math.prod(map(full_trip_count, inner))
            competes = is_in_nest(loop) and not summary.is_dynamic
            versions = with_slack(problem, versions, trip_count if competes else None)
        if plan is not None and (plan.short_tasks or plan.reduced_elems):
            versions = with_version_per_pipe(problem, versions)

        loop.ii = IntegerAttr(schedule.ii, i64)
        if wants_proof:
            loop.ii_bound = IntegerAttr(bound, i64)
        for task, start in zip(tasks, schedule.starts, strict=True):
            task.start = IntegerAttr(start, i64)
        for buffer, version_count in zip(buffers, versions, strict=True):
            if buffer in versionable:
                buffer.versions = IntegerAttr(version_count, i64)
        for event in loop.events:
            if event not in stated and event.distance.value.data:
                distance = min(reuse_distance(loop, each) for each in event.storage)
                event.distance = IntegerAttr(distance, i64)

    def _most_versions(self, loop: pipe.ForOp) -> int:
        limits = filter(None, (self.max_versions, pipe.int_of(loop.max_versions)))
        most = min(limits, default=DEFAULT_MAX_VERSIONS)
        return max(1, min(most, max_total_trip_count(loop) or most))


def _extended_to_whole_loops(found: list[Conflict], tasks: list[pipe.TaskLikeOp]) -> list[Conflict]:
    """Extends each conflict that leads into an inner loop to all the pipes of that loop.

    The pipes of an inner loop depend on each other, so stalling one soon stalls the others.
    """
    tasks_by_holder: dict[Operation, list[int]] = {}
    for number, task in enumerate(tasks):
        tasks_by_holder.setdefault(task.holder, []).append(number)
    return [
        each._replace(dst=dst)
        for each in found
        for dst in tasks_by_holder[tasks[each.dst].holder]
        if dst == each.dst or tasks[each.src].holder is not tasks[dst].holder
    ]


def _waits_for_drains(found: list[Conflict], tasks: list[pipe.TaskLikeOp]) -> list[TimedWait]:
    """Returns waits that keep each drain ahead of the next iteration's transfers.

    A drain waits for all transfers that have been posted, so it would wait for those too.
    """
    pairs = dict.fromkeys((each.src, each.dst) for each in found if not each.carried)
    return [
        TimedWait(dst, src, 1)
        for src, dst in pairs
        if tasks[src].pipe.data is Pipe.LINK
        and any(Pipe.LINK in op.awaits() for op in tasks[dst].work)
    ]


def _awaited_pipes(tasks: list[pipe.TaskLikeOp]) -> dict[int, list[Pipe]]:
    """Returns, by task number, the pipes for which a task waits by itself in every iteration."""
    steady = ([op for op in task.work if not is_first_iteration_only(op)] for task in tasks)
    pipes = ([each for op in work for each in op.awaits()] for work in steady)
    return {number: each for number, each in enumerate(pipes) if each}


def _stated_waits(loop: pipe.ForOp, found: list[Conflict]) -> dict[pipe.EventOp, TimedWait]:
    """Returns the events that were written by hand, and that no memory access explains.

    The number of versions does not change their distance.
    """
    explained = {(each.src, each.dst, each.carried, each.storage.key) for each in found}
    number = {task: index for index, task in enumerate(loop.tasks)}
    stated = {}
    for event in loop.events:
        src, dst = (number[task] for task in event.ends)
        distance = event.distance.value.data
        hazards = {(src, dst, distance > 0, value) for value in event.storage}
        if not hazards or not hazards <= explained:
            stated[event] = TimedWait(src, dst, distance)
    return stated


def _versionable(loop: pipe.ForOp, buffers: list[ub.BufferOp]) -> set[ub.BufferOp]:
    """Returns the buffers that this loop may give several versions.

    Such a buffer has no address yet, carries no value into an iteration, and is not used outside
    the loop.
    """
    written: set[ub.TileOp | None] = set()
    carrying: set[ub.TileOp | None] = set()
    for op in work_in(loop):
        carrying.update(tile for tile in map(ub.tile_of, op.reads()) if tile not in written)
        written.update(map(ub.tile_of, op.writes()))

    def is_private(tile: ub.TileOp) -> bool:
        users = [use.operation for use in tile.tile.uses]
        is_inside = all(loop.is_ancestor(op) and not isinstance(op, ub.VersionOp) for op in users)
        outlives = tile in carrying or tile.carried is not None or tile.is_always_invariant
        return is_inside and not outlives

    unplaced = (op for op in buffers if op.address is None and rotates_versions_of(loop, op))
    return {op for op in unplaced if all(map(is_private, op.tiles))}
