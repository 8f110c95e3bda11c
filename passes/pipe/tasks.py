"""Groups the work in a loop into `pipe.task` ops, which events can then order."""

from collections.abc import Iterator
from itertools import groupby

from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from bcast.analysis.loops.short_tasks import shortened
from bcast.analysis.loops.work import has_stated_costs, work_of, work_units
from bcast.analysis.sync.hazards import task_runs
from bcast.dialects import pipe
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.dialects.interfaces import work_in
from bcast.dialects.ub.launch import function_of
from bcast.dialects.utils.locations import error_at


def form_tasks(loop: pipe.ForOp) -> list[pipe.TaskLikeOp]:
    """Wraps the loop's work in tasks, unless that has been done, and returns the tasks.

    The tasks go to the end of the body, after the index arithmetic that they use. An inner loop is
    not wrapped: it gets a `pipe.part` for each pipe that it uses.
    """
    units = work_units(loop)
    unwrapped = [unit for unit in units if not _is_formed(unit)]
    if not unwrapped:
        return loop.tasks
    if any(isinstance(unit, pipe.TaskOp) for unit in units):
        for unit in unwrapped:
            if not isinstance(unit, pipe.ForOp):
                raise error_at(unit, "this work is outside any task", "wrap it in a pipe.task too")
            Rewriter.insert_op(_parts_of(unit), InsertPoint.after(unit))
        return loop.tasks
    for is_loop, neighbours in groupby(units, lambda unit: isinstance(unit, pipe.ForOp)):
        alike = [loop.body.block.detach_op(unit) for unit in neighbours]
        if is_loop:
            loop.body.block.add_ops(op for inner in alike for op in (inner, *_parts_of(inner)))
        else:
            loop.body.block.add_ops(_tasks_of(alike, loop))
    for index, task in enumerate(loop.tasks):
        task.token.name_hint = f"{task.pipe.data.lower()}.{index}"
    return loop.tasks


def _is_formed(unit: Operation) -> bool:
    return isinstance(unit, pipe.TaskOp) or isinstance(unit.next_op, pipe.PartOp)


def _parts_of(inner: Operation) -> list[pipe.PartOp]:
    return list(map(pipe.PartOp, dict.fromkeys(op.pipe() for op in work_in(inner))))


def _tasks_of(units: list[Operation], loop: pipe.ForOp) -> Iterator[pipe.TaskOp]:
    kernel, in_order = function_of(loop), target_of(loop).in_order_pipes
    plan = None if kernel is None else Plan.of(kernel)
    if any(map(has_stated_costs, units)):
        runs = [[unit] for unit in units]
    else:
        runs = [units[run] for run in task_runs(list(map(work_of, units)), in_order)]
    if plan is not None and plan.short_tasks:
        runs = list(shortened(runs))
    for run in runs:
        task = pipe.TaskOp(work_of(run[0]).pipe)
        task.body.block.add_ops(run)
        yield task
