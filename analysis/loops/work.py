"""Finds the work in a loop and the memory that it accesses, by the `PipeWork` interface."""

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from bcast.analysis.loops.nests import rotates_versions_of
from bcast.analysis.sync.hazards import Conflict, Storage, WorkEffects, conflicts
from bcast.dialects import pipe, ub
from bcast.dialects.interfaces import PipeWork, work_in
from bcast.dialects.ub.launch import function_of
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import describe


def work_units(loop: pipe.ForOp) -> list[Operation]:
    """Returns the ops directly in the loop's body that are pipe work, or that contain some.

    It refuses a loop that already has flags or barriers.
    """
    for op in (op for op in loop.body.ops if not isinstance(op, pipe.ForOp)):
        syncing = (each for each in op.walk() if isinstance(each, pipe.FlagUse | pipe.BarrierOp))
        if own := next(syncing, None):
            cause = "this loop has flags or barriers of its own"
            raise error_at(
                own, cause, "remove them, or mark the loop {sync_state = #pipe<sync flags>}"
            )
    return [op for op in loop.body.ops if any(work_in(op))]


def has_stated_costs(work: Operation) -> bool:
    """Tells whether `work` contains a `pipe.work`, whose cost the user has given.

    Such a loop was written as input to the scheduler, and each of its ops is meant as one task.
    """
    return any(isinstance(op, pipe.WorkOp) for op in work_in(work))


def work_of(unit: Operation) -> WorkEffects:
    """Returns the combined reads and writes of the work in `unit`, which must use one pipe."""
    parts = list(map(_work, work_in(unit)))
    if len({part.pipe for part in parts}) > 1:
        raise error_at(unit, "this holds work for several pipes", "give each pipe an op of its own")
    return WorkEffects.merged(parts)


def _work(op: PipeWork) -> WorkEffects:
    return WorkEffects(
        op.pipe(), tuple(map(_storage, op.reads())), tuple(map(_storage, op.writes()))
    )


def conflicts_in(loop: pipe.ForOp) -> list[Conflict]:
    """Returns the hazards among the loop's tasks.

    Hazards on memory that only one inner loop accesses are left to that inner loop.
    """
    tasks = loop.tasks
    body = [WorkEffects.merged(list(map(_work, task.work))) for task in tasks]
    holders: dict[Storage, set[Operation]] = {}
    for task, work in zip(tasks, body, strict=True):
        for storage in work.reads + work.writes:
            holders.setdefault(storage, set()).add(task.holder)
    found = []
    for conflict in conflicts(body):
        src, dst = tasks[conflict.src], tasks[conflict.dst]
        if isinstance(src, pipe.PartOp) and len(holders[conflict.storage]) == 1:
            continue
        if src is not dst and src.holder is dst.holder:
            assert isinstance(conflict.storage.key, SSAValue)
            name, pipes = describe(conflict.storage.key), f"{src.pipe.data} and {dst.pipe.data}"
            cause = f"this loop uses '{name}' on both {pipes}, and shares it with work outside"
            raise error_at(src.holder, cause, "give the loop a buffer of its own")
        found.append(conflict)
    return found


def storage_value(value: SSAValue) -> SSAValue:
    """Returns the buffer of a tile. For a tensor in GM, it returns the one for its alias set."""
    if (tile := ub.tile_of(value)) is None:
        return ub.memory_of(value)
    if (buffer := tile.buffer) is None:
        raise error_at(tile, f"'{describe(value)}' has no buffer", "run ub-assign-buffers first")
    return buffer


def reuse_distance(loop: pipe.ForOp, storage: object) -> int:
    """Returns the number of iterations after which the loop reuses a version of the buffer."""
    assert isinstance(storage, SSAValue) and isinstance(storage.owner, ub.BufferOp)
    return storage.owner.version_count if rotates_versions_of(loop, storage.owner) else 1


def _storage(value: SSAValue) -> Storage:
    tile = ub.tile_of(value)
    is_reused = tile is not None and (not tile.is_always_invariant or restarts(tile))
    return Storage(storage_value(value), is_reused)


def restarts(op: Operation) -> bool:
    """Tells whether `op` is in a kernel that repeats its loop-invariant work for each member."""
    kernel = function_of(op)
    return kernel is not None and ub.is_batched(kernel)


def is_first_iteration_only(work: PipeWork) -> bool:
    """Tells whether `work` is loop-invariant, so that only the first iteration executes it.

    In a kernel that `restarts`, the first tile of each further member executes it again.
    """
    if (
        isinstance(holder := work.parent_op(), scf.IfOp)
        and pipe.FIRST_ITERATION in holder.attributes
    ):
        return True
    tiles = [ub.tile_of(value) for value in work.writes()]
    return bool(tiles) and all(tile is not None and tile.is_always_invariant for tile in tiles)
