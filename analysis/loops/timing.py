"""Converts the tasks of a loop to the input of the timing model, `bcast.scheduling.timing`."""

from collections.abc import Iterator

from xdsl.dialects import scf
from xdsl.ir import Operation

from bcast.analysis.loops.work import has_stated_costs, is_first_iteration_only, work_of
from bcast.analysis.sync.barriers import count_levels
from bcast.dialects import pipe
from bcast.dialects.bcast.target import target_of
from bcast.dialects.interfaces import PipeWork, work_in
from bcast.dialects.ub.attributes import LaunchSummary
from bcast.dialects.ub.launch import function_of
from bcast.dialects.utils.indices import largest_size
from bcast.scheduling.timing import TimedTask
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Pipe


def cost_model(op: Operation) -> CostModel:
    """Returns the cost model for the launch of a kernel, given the kernel or an op in it."""
    kernel = function_of(op)
    if kernel is None or (summary := LaunchSummary.of(kernel)) is None:
        return CostModel(target_of(op))
    return summary.cost_model(target_of(op))


def full_trip_count(loop: pipe.ForOp) -> int:
    """Returns the trip count of an inner loop when the tile is full."""
    return max(1, largest_size(loop.trip_count) or pipe.int_of(loop.max_trip_count) or 1)


def timed_task(task: pipe.TaskLikeOp, model: CostModel) -> TimedTask:
    """Returns the pipe, the cost and the stage of a task, for the timing model."""
    if isinstance(task, pipe.PartOp):
        return TimedTask(task.pipe.data, _part_cost(task.loop, task.pipe.data, model))

    def cost(is_first: bool) -> Cost:
        done = (op for op in _counted_work(task) if is_first or not is_first_iteration_only(op))
        levels = count_levels(map(work_of, done)) if model.has_barriers(task.pipe.data) else 0
        found = model.with_barriers(_cost(task, model, is_first), levels)
        if task.pipe.data is Pipe.LINK:
            return model.with_link_latency(found)
        return found if has_stated_costs(task) else model.with_flags(found, task.pipe.data)

    first = cost(is_first=True) if any(map(is_first_iteration_only, work_in(task))) else None
    return TimedTask(task.pipe.data, cost(is_first=False), pipe.int_of(task.stage) or 0, first)


def _part_cost(loop: pipe.ForOp, on: Pipe, model: CostModel) -> Cost:
    """Returns the cost of all the work that an inner loop does on the pipe `on`.

    The pipe runs at the pace of the whole loop. So it counts as occupied for a full initiation
    interval in each iteration but the last, in which only its own work counts.
    """
    once = Cost.of_sequence(
        timed_task(task, model).cost for task in loop.tasks if task.pipe.data is on
    )
    trip_count = full_trip_count(loop)
    earlier = (trip_count - 1) * (pipe.int_of(loop.ii) or once.hold)
    return Cost(earlier + once.latency, earlier + once.hold, trip_count * once.memory, once.lead)


def _counted_work(op: Operation) -> Iterator[PipeWork]:
    """Yields the work whose barriers must be priced. The cost of a `pipe.work` includes them."""
    if not isinstance(op, PipeWork):
        for each in _first_region(op):
            yield from _counted_work(each)
    elif not isinstance(op, pipe.WorkOp):
        yield op


def _first_region(op: Operation) -> Iterator[Operation]:
    """Yields the ops of the first region, since estimates assume that a condition is true."""
    return (each for region in op.regions[:1] for block in region.blocks for each in block.ops)


def _cost(op: Operation, model: CostModel, is_first: bool) -> Cost:
    if isinstance(op, PipeWork):
        return op.cost(model) if is_first or not is_first_iteration_only(op) else Cost(0, 0)
    once = Cost.of_sequence(_cost(each, model, is_first) for each in _first_region(op))
    return once.repeated(max(1, largest_size(op.ub) or 1)) if isinstance(op, scf.ForOp) else once
