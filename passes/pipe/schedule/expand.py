"""Applies a modulo schedule: it selects buffer versions, and moves tasks to their stages.

Each use of a buffer with several versions selects the version for its iteration:

    ub.copy_in ... to %x              %slot = arith.remsi %i, %c2
                                      %x_1 = ub.version %x[%slot]
                                      ub.copy_in ... to %x_1

Pipes run ahead of each other by themselves, so a schedule matters only for the order of the tasks
on each pipe. If every pipe finishes one iteration before it begins the next, the loop keeps its
form. Otherwise, or if some op blocks the issue of all later work, the loop is skewed. Iteration n
of the new loop runs stage k of iteration n - k of the old one, if that iteration exists:

    pipe.for %i to %n {               pipe.for %i to %n + 1 {
      A(%i)   // stage 0                if %i < %n:  A(%i)
      B(%i)   // stage 1                if %i >= 1:  B(%i - 1)
    }                                 }

The guards are inside the tasks, so flags are set and waited for in every iteration, and the loop
needs no prologue or epilogue. This corresponds to MLIR's `scf::pipelineForLoop` with predication in
place of peeling, and to LLVM's `ModuloScheduleExpander`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial

from xdsl.dialects import scf
from xdsl.dialects.builtin import IntegerAttr, UnitAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.traits import is_side_effect_free

from bcast.analysis.loops.nests import is_in_nest, pipelined_loops, rotates_versions_of
from bcast.analysis.loops.work import conflicts_in, reuse_distance
from bcast.dialects import pipe, ub
from bcast.dialects.interfaces import work_in
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import describe
from bcast.passes.base import KernelPass
from bcast.passes.formula.cleanup import erase_dead_ops
from bcast.passes.pipe.counters import iterations_so_far
from bcast.passes.utils.index_builder import Index, IndexBuilder
from bcast.targets.model import Pipe


@dataclass(frozen=True)
class ExpandSchedule(KernelPass):
    """Applies the schedule that is recorded on each loop."""

    name = "pipe-expand-schedule"

    def run(self, kernel: FuncOp) -> None:
        for loop in pipelined_loops(kernel):
            if loop.ii is not None and loop.expanded is None:
                _expand(kernel, loop, loop.ii.value.data)
                erase_dead_ops(kernel)


def _expand(kernel: FuncOp, loop: pipe.ForOp, ii: int) -> None:
    if loop.sync_progress is not pipe.Sync.EVENTS:
        cause = "a schedule can be applied only to a loop that has an event for every hazard"
        raise error_at(loop, cause, "run pipe-insert-sync before this pass, and prune after it")
    if is_in_nest(loop):
        loop.expanded = UnitAttr()
        _select_versions_in_place(kernel, loop)
        return
    stages = _stages(loop, ii)
    depth = max(stages.values(), default=0)
    _check_order(loop, stages)
    if depth:
        _check_skewable(loop)
    distances = {
        event: event.distance.value.data + stages[event.ends[1]] - stages[event.ends[0]]
        for event in loop.events
    }

    for op in (*stages, *distances):
        op.detach()
        loop.body.block.add_op(op)
    for event, distance in distances.items():
        event.distance = IntegerAttr(distance, i64)
    loop.expanded = UnitAttr()
    if depth:
        _skew(IndexBuilder(kernel, InsertPoint.before(loop)), loop, stages, depth)
    else:
        _select_versions_in_place(kernel, loop)


def _select_versions_in_place(kernel: FuncOp, loop: pipe.ForOp) -> None:
    if holders := list(dict.fromkeys(task.holder for task in loop.tasks)):
        build = IndexBuilder(kernel, InsertPoint.before(holders[0]))
        _select_versions(loop, holders, cache(lambda: iterations_so_far(loop, build)))


def _stages(loop: pipe.ForOp, ii: int) -> dict[pipe.TaskLikeOp, int]:
    """Returns each task's stage in the expanded loop, in the order in which tasks are issued."""
    start = {task: pipe.int_of(task.start) or 0 for task in loop.tasks}
    queues = [[start[t] for t in start if t.pipe == each] for each in {t.pipe for t in start}]
    blocks_issue = any(op.awaits() for op in work_in(loop))
    if not blocks_issue and all(max(queue) - min(queue) < ii for queue in queues):
        in_source_order = all(queue == sorted(queue) for queue in queues)
        return dict.fromkeys(start if in_source_order else sorted(start, key=start.__getitem__), 0)
    first = min(start.values()) // ii
    # A transfer to another card goes first in its phase, as posting it waits for earlier stores.
    by_phase = sorted(start, key=lambda t: (start[t] % ii, t.pipe.data is not Pipe.LINK, -start[t]))
    return {task: start[task] // ii - first for task in by_phase}


def _check_order(loop: pipe.ForOp, stages: dict[pipe.TaskLikeOp, int]) -> None:
    """Raises an error if issuing the tasks in this order would break an event or a hazard."""
    position = {task: index for index, task in enumerate(stages)}

    def is_broken(src: pipe.TaskLikeOp, dst: pipe.TaskLikeOp, distance: int) -> bool:
        return (distance + stages[dst] - stages[src], position[dst]) <= (0, position[src])

    for event in loop.events:
        if is_broken(*event.ends, event.distance.value.data):
            raise error_at(event, "the schedule starts a task before one that it waits for")
    # A pipe that works in order has no events among its own tasks.
    tasks = loop.tasks
    for hazard, src, dst, storage, carried in conflicts_in(loop):
        if is_broken(tasks[src], tasks[dst], reuse_distance(loop, storage.key) if carried else 0):
            other = describe(tasks[src].token)
            cause = f"the schedule starts this task before {other}, despite a {hazard} hazard"
            raise error_at(tasks[dst], cause)


def _check_skewable(loop: pipe.ForOp) -> None:
    for op in loop.body.ops:
        if not isinstance(op, pipe.TaskOp | pipe.EventOp) and not is_side_effect_free(op):
            cause = f"'{op.name}' has a side effect but no stage, so this loop cannot be skewed"
            raise error_at(op, cause, "move it out of the loop, or schedule with reorder=false")


def _skew(
    outside: IndexBuilder, loop: pipe.ForOp, stages: dict[pipe.TaskLikeOp, int], depth: int
) -> None:
    """Extends the loop by `depth` iterations, and makes each task lag by its stage.

    Each task gets its own copy of the index arithmetic, for the iteration on which it works.
    """
    iterations = loop.trip_count
    loop.operands = [(outside.index(iterations) + depth).named("skewed_trip_count").value]
    if loop.max_trip_count is not None:
        loop.max_trip_count = IntegerAttr(loop.max_trip_count.value.data + depth, i64)
    arithmetic = [op for op in loop.body.ops if not isinstance(op, pipe.TaskOp | pipe.EventOp)]
    for task, stage in stages.items():
        task.stage = IntegerAttr(stage, i64)
        body = task.regions[0].block
        work = list(body.ops)
        build = outside.at(InsertPoint.before(work[0]))
        iteration = (build.index(loop.iteration) - stage).named("n")
        bounds = [build.compare(iteration, "sge", 0)] if stage > 0 else []
        bounds += [build.compare(iteration, "slt", iterations)] if stage < depth else []
        exists = build.all_of(bounds)

        mapping = {loop.iteration: iteration.value}
        own_arithmetic = [op.clone(mapping) for op in arithmetic]
        own_work = [op.clone(mapping) for op in work]
        guarded = Block([*own_arithmetic, *own_work, scf.YieldOp()])
        build.insert(scf.IfOp(exists, [], Region(guarded)))
        for op in reversed(work):
            body.erase_op(op)
        inside = build.at(InsertPoint.before(own_work[0]))
        _select_versions(loop, own_work, partial(inside.index, iteration))


def _select_versions(
    loop: pipe.ForOp, users: Sequence[Operation], iteration: Callable[[], Index]
) -> None:
    """Makes `users` access the current iteration's version of each buffer that has several.

    `iteration` builds IR, so it is called only if there is such a buffer.
    """
    versions: dict[SSAValue, SSAValue | None] = {}
    for op in (nested for user in users for nested in user.walk()):
        for position, operand in enumerate(op.operands):
            tile = operand.owner
            if not isinstance(tile, ub.TileOp) or isinstance(op, ub.VersionOp):
                continue
            if operand not in versions:
                rotates = tile.buffer_op.version_count > 1 and rotates_versions_of(
                    loop, tile.buffer_op
                )
                versions[operand] = _version(tile, iteration()) if rotates else None
            op.operands[position] = versions[operand] or operand


def _version(tile: ub.TileOp, iteration: Index) -> SSAValue:
    """Builds the tile's version for an iteration. A loop-invariant tile stays in version 0."""
    build, slot = iteration.builder, (iteration % tile.buffer_op.version_count).named("slot")
    if tile.kept is not None:
        slot = build.select(tile.kept, 0, slot)
    version = build.insert(ub.VersionOp(tile.tile, slot.value)).version
    version.name_hint = tile.tile.name_hint
    return version
