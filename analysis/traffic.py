"""Counts the bytes that a launch moves through GM, from the copy ops of its kernel.

Each copy is read as it runs on a full tile. Its bytes over the launch are then

    bytes of a full tile  *  times that it runs  *  how full the average tile is

A loop-invariant copy runs once for each core and group of tiles, and any other once for each tile.
Tiles at the edge of the frame are smaller, but only on the axes along which the tensor varies.
"""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from fractions import Fraction

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from bcast.analysis.loops.work import is_first_iteration_only
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of
from bcast.dialects.interfaces import PipeWork, work_in
from bcast.dialects.ub.attributes import LaunchSummary
from bcast.dialects.ub.copies import full_count, rows_of
from bcast.dialects.utils.indices import constant_index, largest_size
from bcast.dialects.utils.locations import error_at
from bcast.shapes import Shape, show
from bcast.shapes.frame.space import IterationSpace
from bcast.shapes.frame.static import elements_reached
from bcast.shapes.signature import Parameter
from bcast.support.numbers import ceil_div


def count_traffic(
    kernel: FuncOp,
    parameters: Mapping[SSAValue, Parameter],
    space: IterationSpace,
    tile: Shape,
    groups: int,
    cores: int,
    spans_groups: bool,
) -> LaunchSummary:
    """Returns the summary of a launch on `cores` cores, whose tiles form this many `groups`.

    `space` is the launch's frame, and `parameters` maps the kernel's arguments to its operands. The
    kernel's copies must have the constant sizes of a full `tile`.
    """
    frame = space.shape
    grid = list(map(ceil_div, frame, tile))
    if len(tile) != len(frame) or groups > max(1, math.prod(grid)):
        raise error_at(kernel, f"the host's tiling does not fit the frame {show(frame)}")
    summary = LaunchSummary(
        frame,
        tile,
        math.prod(grid),
        0,
        0,
        groups=groups,
        max_cores=cores,
        spans_groups=spans_groups,
    )
    if not summary.tiles:
        return summary
    first_tiles = summary.first_tiles(target_of(kernel).cores)
    fullness = [Fraction(n, size * count) for n, size, count in zip(frame, tile, grid, strict=True)]

    def strides(tensor: SSAValue) -> Shape:
        if (name := parameters[tensor].name) not in space.accesses:
            raise error_at(kernel, f"it copies '{name}', which is no operand of the formula")
        return space.strides(name)

    def bytes_moved(op: PipeWork, tensor: SSAValue) -> int:
        width = element_of(tensor.type).bytes
        if isinstance(op, ub.ReadScalarOp):
            return width
        steps = zip(fullness, strides(tensor), strict=True)
        average = elements_moved(op) * math.prod(part for part, step in steps if step)
        return width * int(
            average * (first_tiles if is_first_iteration_only(op) else summary.tiles)
        )

    # A peer's tensor has two copies in two branches. Only one of them names the tensor itself.
    loads = [(op, v) for op in work_in(kernel) for v in op.reads() if _is_tensor(v, parameters)]
    stores = [(op, v) for op in work_in(kernel) for v in op.writes() if _is_tensor(v, parameters)]
    distinct = {
        tensor: element_of(tensor.type).bytes * elements_reached(frame, strides(tensor))
        for op, tensor in loads
        if not isinstance(op, ub.ReadScalarOp)
    }
    parts = Counter(map(ub.copied_with, kernel.args))
    for op, tensor in (each for each in loads if parts[each[1]] > 1):
        # The parts of an image may overlap, and it holds their common elements once.
        distinct[tensor] = min(parts[tensor] * distinct[tensor], bytes_moved(op, tensor))
    distinct = {tensor: element_of(tensor.type).bytes for _, tensor in loads} | distinct
    return replace(
        summary,
        read=sum(distinct.values()),
        reread=sum(bytes_moved(*each) for each in loads) - sum(distinct.values()),
        written=sum(bytes_moved(*each) for each in stores),
        bypassed=sum(distinct.get(tensor, 0) for tensor in streamed_inputs(kernel)),
    )


def _is_tensor(value: SSAValue, parameters: Mapping[SSAValue, Parameter]) -> bool:
    return isinstance(value.type, ub.GmType) and value in parameters


def elements_moved(op: PipeWork) -> int:
    """Returns the elements of GM that a copy touches on a full tile.

    One NDDMA transfer reads an element once, however often it repeats it. A software loop of
    transfers reads it again in each iteration.
    """
    if isinstance(op, ub.CopyInOp | ub.CopyOutOp):
        rows = rows_of(op)
        return full_count(op.count, op.tile) * ((rows and largest_size(rows.number)) or 1)
    if isinstance(op, ub.NdDmaOp):
        axes = zip(op.sizes, op.strides, strict=True)
        return math.prod(full_count(n, op.tile) for n, step in axes if constant_index(step) != 0)
    if isinstance(op, ub.RunsOp) and (transfer := op.full_transfer()) is not None:
        return math.prod(size for size, _ in transfer.axes)
    if isinstance(op, ub.LoadBoxOp) and (transfer := op.full_transfer()) is not None:
        looped = transfer.looped_axes(target_of(op))
        return math.prod(n for axis, (n, step) in enumerate(transfer.axes) if step or axis < looped)
    raise error_at(op, f"a report cannot count the bytes that '{op.name}' moves")


def arguments_read(kernel: FuncOp) -> list[SSAValue]:
    """Returns the arguments whose elements the kernel reads, with all the parts of an image."""
    read = {op.members for op in kernel.walk() if isinstance(op, ub.ReadMemberOp)}
    read |= {ub.argument_of(value) for op in work_in(kernel) for value in op.reads()}
    return [each for each in kernel.args if ub.copied_with(each) in read]


def bypassing_inputs(kernel: FuncOp) -> list[SSAValue]:
    """Returns the arguments of the kernel whose loads may bypass the L2 cache."""
    found = []
    for op in kernel.walk():
        if isinstance(op, ub.BypassCacheOp):
            found.append(op.tensor)
        elif isinstance(op, ub.MemberOp) and op.bypass and constant_index(op.bypass) != 0:
            found.append(op.members)
    return found


def streamed_inputs(kernel: FuncOp) -> set[SSAValue]:
    """Returns the inputs that take no room of their own in the L2 cache.

    They bypass it, or they share their lines with the output that replaces them.
    """
    bypassing = set(bypassing_inputs(kernel))
    if not (Plan.of(kernel) or Plan()).bypass:
        return bypassing
    return bypassing | {ub.memory_of(each) for each in kernel.args if ub.memory_of(each) != each}
