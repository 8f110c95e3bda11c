"""Reads the work in a loop through the pipe interface, and through nothing else."""

from collections.abc import Iterator

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from bcast.dialects import pipe, ub
from bcast.dialects.indices import largest_size
from bcast.dialects.interfaces import PipeWork, work_in
from bcast.dialects.locations import error_at
from bcast.dialects.names import describe
from bcast.dialects.records import Extent, target_of
from bcast.passes.sync.barriers import count_levels
from bcast.passes.sync.hazards import Storage, Work, task_runs
from bcast.scheduling.timing import TimedTask
from bcast.targets.costs import Cost, CostModel


def work_units(loop: pipe.ForOp) -> list[Operation]:
    """The ops of the body that are pipe work or hold some."""
    for op in loop.body.walk():
        if isinstance(op, pipe.FlagUse | pipe.BarrierOp):
            cause = "this loop has flags or barriers of its own"
            raise error_at(op, cause, 'remove them, or mark the loop {sync = "flags"}')
    return [op for op in loop.body.ops if any(work_in(op))]


def has_stated_costs(loop: pipe.ForOp) -> bool:
    """Then the loop was written to be scheduled, and each of its ops is meant as one task."""
    return any(isinstance(op, pipe.WorkOp) for op in work_in(loop))


def form_tasks(loop: pipe.ForOp) -> list[pipe.TaskOp]:
    """Wrap the loop's loose work in tasks, behind the index arithmetic that it uses."""
    units = work_units(loop)
    loose = [unit for unit in units if not isinstance(unit, pipe.TaskOp)]
    if not loose:
        return loop.tasks
    if len(loose) < len(units):
        raise error_at(loose[0], "this work stands beside tasks", "wrap it in a pipe.task too")
    body = [work_of(unit) for unit in units]
    if has_stated_costs(loop):
        runs = [slice(index, index + 1) for index in range(len(body))]
    else:
        runs = task_runs(body, target_of(loop).in_order_pipes)
    for index, run in enumerate(runs):
        task = pipe.TaskOp(body[run.start].pipe)
        task.token.name_hint = f"{task.pipe.data.lower()}.{index}"
        for unit in units[run]:
            unit.detach()
        task.body.block.add_ops(units[run])
        loop.body.block.add_op(task)
    return loop.tasks


def work_of(unit: Operation) -> Work:
    parts = [
        Work(op.pipe(), tuple(map(_storage, op.reads())), tuple(map(_storage, op.writes())))
        for op in work_in(unit)
    ]
    if len({part.pipe for part in parts}) > 1:
        raise error_at(unit, "this holds work for several pipes", "give each pipe an op of its own")
    return Work.merged(parts)


def storage_value(value: SSAValue) -> SSAValue:
    """The buffer behind a tile, or the memory behind a tensor in GM."""
    if (tile := ub.tile_of(value)) is None:
        return ub.memory_of(value)
    if tile.buffer is None:
        raise error_at(tile, f"'{describe(value)}' has no buffer", "run ub-assign-buffers first")
    return tile.buffer


def reuse_distance(storage: object) -> int:
    """After how many trips a loop is back at the same version of a buffer."""
    assert isinstance(storage, SSAValue) and isinstance(storage.owner, ub.BufferOp)
    return storage.owner.copies


def _storage(value: SSAValue) -> Storage:
    tile = ub.tile_of(value)
    return Storage(storage_value(value), is_reused=tile is not None and not tile.is_always_kept)


def cost_model(op: Operation) -> CostModel:
    """For the launch of the kernel that `op` is, or stands in."""
    kernel: Operation | None = op
    while kernel is not None and not ub.is_kernel(kernel):
        kernel = kernel.parent_op()
    if kernel is None or (extent := Extent.of(kernel)) is None:
        return CostModel(target_of(op))
    return extent.cost_model(target_of(op))


def timed(task: pipe.TaskOp, model: CostModel) -> TimedTask:
    def cost(is_first: bool) -> Cost:
        done = (op for op in _counted_work(task) if is_first or not is_done_once(op))
        levels = count_levels(map(work_of, done)) if model.has_barriers(task.pipe.data) else 0
        return model.with_barriers(_cost(task, model, is_first), levels)

    first = cost(is_first=True) if any(map(is_done_once, work_in(task))) else None
    return TimedTask(task.pipe.data, cost(is_first=False), pipe.int_of(task.stage) or 0, first)


def _counted_work(op: Operation) -> Iterator[PipeWork]:
    """Stated costs have their barriers in them."""
    if not isinstance(op, PipeWork):
        for each in _first_region(op):
            yield from _counted_work(each)
    elif not isinstance(op, pipe.WorkOp):
        yield op


def _first_region(op: Operation) -> Iterator[Operation]:
    """Of two branches, we count on the first."""
    return (each for region in op.regions[:1] for block in region.blocks for each in block.ops)


def is_done_once(work: PipeWork) -> bool:
    """Whether only a loop's first trip does it."""
    if isinstance(holder := work.parent_op(), scf.IfOp) and pipe.FIRST_TRIP in holder.attributes:
        return True
    tiles = [ub.tile_of(value) for value in work.writes()]
    return bool(tiles) and all(tile is not None and tile.is_always_kept for tile in tiles)


def _cost(op: Operation, model: CostModel, is_first: bool) -> Cost:
    if isinstance(op, PipeWork):
        return op.cost(model) if is_first or not is_done_once(op) else Cost(0, 0)
    once = Cost.of_sequence(_cost(each, model, is_first) for each in _first_region(op))
    return once.repeated(max(1, largest_size(op.ub) or 1)) if isinstance(op, scf.ForOp) else once
