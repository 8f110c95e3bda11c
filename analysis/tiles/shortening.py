"""Shortens a planned tile for a launch whose open extents leave too few tiles for the cores.

A shorter tile takes a piece of one axis, and 1 on the axes before it. In UB it is then the start of
a full tile, as a tail is, so everything that was planned still holds. The rule is written once, for
numbers and for IR alike: the planner tunes it, and the host runs it.
"""

import math
from collections.abc import Sequence
from typing import TypeVar

from bcast.analysis.formula import Formula
from bcast.analysis.tiles.imaged_layout import ImagedLayout
from bcast.analysis.tiles.layout import TileLayout, row_multiple
from bcast.analysis.tiles.numbers import Arithmetic, IndexNumber, divided_up, rounded_up
from bcast.analysis.tiles.run_time_tile import (
    SMALLEST_USEFUL_TILE,
    TYPICAL_ELEMENTS,
    balanced_pieces,
    least_tile,
    run_time_tile,
)
from bcast.dialects.bcast.attributes import Plan
from bcast.shapes import Shape

_N = TypeVar("_N", bound=IndexNumber)


def planning_frame(formula: Formula) -> Shape:
    """Returns the static frame, or else a typical one that is large enough for full tiles."""
    if formula.declared is None or not formula.open_axes:
        return formula.frame
    return formula.declared.typical(TYPICAL_ELEMENTS[-1], least_run=TYPICAL_ELEMENTS[0])


def shortened_axes(layout: TileLayout) -> range:
    """Returns the axes on which the host may shorten the tile."""
    formula, tiling = layout.formula, layout.tiling
    if not formula.open_axes or layout.plan.equal_slots:
        return range(0)
    hoisted = [each.strides for each in layout.inputs.values() if each.is_invariant]
    first = stop = tiling.split_axis
    # An input stays loop-invariant only if the tiles do not move along its axes.
    while stop < len(tiling.tile) and not any(strides[stop] for strides in hoisted):
        stop += 1
        if math.prod(tiling.tile[stop:]) <= SMALLEST_USEFUL_TILE or not _takes_pieces(layout, stop):
            break
    return range(first, stop)


def _takes_pieces(layout: TileLayout, axis: int) -> bool:
    """Tells whether the moves in UB can take a piece of an axis that is whole in a planned tile."""
    if not isinstance(layout, ImagedLayout):
        # A repeat packs rows that do not start on blocks, and then needs them whole.
        multiple = row_multiple(layout.formula, layout.target)
        return not any(
            layout.pattern(each).row_length % multiple for each in layout.formula.origins
        )
    # The piece must leave no gap in a run, and only a table moves less than whole inner axes.
    boxes = (layout.box_of(image)[1] for image in layout.formula.images)
    return bool(layout.formula.tables) and all(
        not strides[axis] or strides[axis] > max([spacing, *strides[axis + 1 :]])
        for spacing, *strides in boxes
    )


def shortened_sizes(
    numbers: Arithmetic[_N],
    layout: TileLayout,
    plan: Plan,
    extents: Sequence[_N],
    total: _N,
    cores: _N,
) -> dict[int, _N]:
    """Returns new sizes, by axis, that cut a frame of `total` elements evenly for the cores."""
    tile, constant, named, sizes = layout.tiling.tile, numbers.constant, numbers.named, {}
    wanted = run_time_tile(numbers, named(divided_up(total, cores), "share"), plan, 1)
    for axis in (each for each in shortened_axes(layout) if tile[each] > 1):
        extent = extents[axis]
        inner = constant(math.prod(tile[axis + 1 :]), f"kElementsInside{axis}")
        planned = constant(tile[axis], f"kPlannedSize{axis}")
        # This rounds towards fewer tiles, since a few too many cost a core a further iteration.
        aim = divided_up(wanted - 1, inner)
        pieces = named(
            numbers.max(extent // aim, divided_up(extent, planned)),
            f"fewest_pieces{axis}",
            f"Cut axis {axis} into pieces near that aim, and no longer than those of the plan.",
        )
        if len(tile) > 1 and math.prod(tile[:axis]) == 1:
            others = named(numbers.max(divided_up(total, extent * inner), 1), "outer_tiles")
            pieces = balanced_pieces(
                numbers, pieces, extent, inner, others, cores, least_tile(plan)
            )
        sizes[axis] = even = divided_up(extent, pieces)
        if axis == len(tile) - 1:
            line = constant(layout.target.aligned_elements, "kAlignedElements")
            sizes[axis] = named(
                numbers.min(rounded_up(even, line), planned),
                f"size{axis}",
                "A piece of a row starts at an aligned address, where copies are fastest.",
            )
    return sizes
