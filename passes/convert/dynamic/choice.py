"""Emits the host's choice between copying strided operands row by row, and moving their images."""

import math

from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula
from bcast.analysis.tiles.broadcast import MOST_ROW_STRIDE
from bcast.analysis.tiles.layout import row_multiple
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.passes.convert.dynamic.input_rules import fits_rows
from bcast.passes.convert.host_frame import HostFrame
from bcast.passes.utils.index_builder import named, unpack_axes
from bcast.shapes.signature import Input, Output

_SHORTEST_ROW_BYTES = 512
"""On shorter rows, the waste between two rows of a copy exceeds 3%."""
_SHORTEST_UNALIGNED_ROW = 48
"""Where parts move in slices, a tile holds too few slices of longer rows that are unaligned."""
_MOST_SHRINKING = 4
"""A tile of rows spans only two axes, which may make it smaller by at most this factor."""


def suits_rows(formula: Formula, plan: Plan, frame: HostFrame) -> SSAValue:
    """Emits the test that each operand has contiguous rows, which are long and evenly spaced."""
    target, host, loads = target_of(formula.func), frame.build, formula.loads.values()
    *outer, rows, length = frame.sizes
    operands: list[Input | Output] = [load.tensor for load in loads if load.is_dynamic]
    strided = formula.with_gaps
    shortest = host.constant(
        _SHORTEST_ROW_BYTES // min(each.element.bytes for each in strided), "kShortestRow"
    )
    if not target.register_chains:
        is_aligned = host.compare(
            length % host.constant(row_multiple(formula, target), "kRowMultiple"), "eq", 0
        )
        if_not = host.constant(_SHORTEST_UNALIGNED_ROW, "kShortestUnaligned")
        shortest = host.select(is_aligned, shortest, if_not).named("shortest")
    longest = host.constant(MOST_ROW_STRIDE, "kMostRowStride")
    tests = [host.compare(length, "sge", shortest), host.compare(length, "sle", longest)]
    if outer:
        is_one_plane = host.compare(math.prod(outer[1:], start=outer[0]), "eq", 1)
        most = rows * length * host.constant(_MOST_SHRINKING, "kMostShrinking")
        is_large = host.compare(most, "sge", host.constant(plan.tile_elems, "kLargestTile"))
        host.name_condition(is_one_plane, "is_one_plane")
        tests.append(host.name_condition(host.any_of([is_one_plane, is_large]), "fills_a_tile"))
    for each in strided if target.broadcast_in_transfer else dict.fromkeys(operands + strided):
        strides = frame.strides(each.name)
        *_, down, across = unpack_axes(host, strides)
        # A copy cannot take rows that overlap, as those of a sliding window do.
        lie_apart = named(host.compare(down, "sge", length), f"{each.name}_rows_lie_apart")
        repeats = named(host.compare(host.min(down, across), "eq", 0), f"{each.name}_repeats")
        has_rows = host.all_of([fits_rows(host, strides), host.any_of([lie_apart, repeats])])
        tests.append(named(has_rows, f"{each.name}_has_rows"))
    why = "Copy row by row if all rows are contiguous, long and evenly spaced, and else as images."
    return named(host.all_of(tests), "suits_rows", why)
