"""Gives the capacities of the tiles in a kernel that reduces, which follow from its plan."""

from dataclasses import replace
from typing import NamedTuple

from bcast.analysis.formula import Formula
from bcast.analysis.spreads import Shortcuts
from bcast.analysis.tiles.layout import row_multiple
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of
from bcast.dialects.ub.images import OFFSET_TYPES
from bcast.shapes.elements import F32, Element
from bcast.shapes.frame.reduced import Direction
from bcast.support.numbers import round_up
from bcast.targets.image_costs import SLICES, offset_bytes
from bcast.targets.model import Target

GRANULE = 128
"""Every capacity is a multiple of this, since no instruction rounds its count up to more."""
LONGEST_TILE = 32768
"""This bounds the number of roundings in the sum of one row."""
MOST_SWEPT_RESULTS = 256
"""A tile has at most so many results if it is one piece of several. Each needs running totals."""
_GATHERED_PER_CORE = 16
"""Cores that share rows have few results, so a tile for all their partial results is small."""


class ReductionCapacities(NamedTuple):
    """Holds the numbers of elements for which each kind of tile has room."""

    full: int
    reduced: int
    swept: int
    """Each row of a reduction's running totals has room for so many."""
    gathered: int
    """This many partial results of the cores that share a reduction fit one tile."""

    @staticmethod
    def planned(plan: Plan, direction: Direction, target: Target) -> "ReductionCapacities":
        """Returns the capacities for the kernel of one direction."""
        per_core = _GATHERED_PER_CORE if direction is Direction.ROWS else target.lanes
        swept = min(plan.reduced_elems, MOST_SWEPT_RESULTS)
        gathered = max(swept, min(plan.tile_elems, per_core * target.cores))
        return ReductionCapacities(plan.tile_elems, plan.reduced_elems, swept, gathered)

    def of(self, formula: Formula, value: int) -> int:
        """Returns the capacity of the tile for one of the formula's values."""
        if value in formula.reduced:
            return self.reduced
        if formula.is_uniform(value):
            return GRANULE
        if (use := formula.spread_uses.get(value)) is not None and use.may_be_compact:
            if formula.is_uniform(use.source):
                return GRANULE
            if use.source in formula.reduced:
                block = target_of(formula.func).block_bytes // formula.element_bytes[value]
                return min(self.full, self.reduced * block)
        is_scratch = value in formula.reduction_scratch.values()
        if is_scratch and element_of(formula.values[value].type) is not F32:
            return self.full + 2 * self.reduced
        return self.full


def varies_across(
    formula: Formula, value: int, direction: Direction, transposes: bool
) -> bool | None:
    """Tells whether a value that is yet to be spread varies along a row, if that is known."""
    if value in formula.reduced:
        return direction is Direction.COLUMNS
    if (origin := formula.origins[value]) is None:
        return False
    assert formula.reduced_frame is not None
    axes = [-2] if transposes else formula.reduced_frame.column_axes
    strides = origin.declared_strides
    return True if strides is not None and all(strides[axis] != 0 for axis in axes) else None


def reducing_shortcuts(formula: Formula, direction: Direction, transposes: bool) -> Shortcuts:
    """Returns what one kernel leaves out of its spreads. Its rows always start on blocks."""
    unused_scratch, compact, skipped = set[int](), set[int](), set[int]()
    for value, use in formula.spread_uses.items():
        across = varies_across(formula, use.source, direction, transposes)
        if across or (across is not None and use.may_be_compact):
            unused_scratch.add(formula.scratch[use.step])
        if use.may_be_compact:
            compact.add(value)
            skipped.update([value] * (bool(across) and use.may_be_skipped))
    return Shortcuts(frozenset(unused_scratch), frozenset(compact), frozenset(skipped))


def transposed_plan(plan: Plan) -> Plan:
    """Returns the plan of the kernel that transposes, whose rows may be of two elements."""
    results = round_up(plan.transposed_elems // 2, GRANULE)
    return replace(plan, tile_elems=plan.transposed_elems, reduced_elems=results)


def pitch_multiple(formula: Formula, transposes: bool) -> int:
    """Returns the number of which the pitch of a tile is a multiple."""
    target = target_of(formula.func)
    if not transposes:
        return row_multiple(formula, target)
    return target.lanes if target.register_chains else SLICES * row_multiple(formula, target)


def may_transpose(formula: Formula, elements: int) -> bool:
    """Tells whether there can be a kernel that transposes tiles of this size."""
    assert formula.reduced_frame is not None
    fits = elements % GRANULE == 0 and 2 * pitch_multiple(formula, True) <= elements <= LONGEST_TILE
    return fits and formula.reduced_frame.transposed_direction is not None


def transposition_aid(of: Element, elements: int, target: Target) -> tuple[Element, int]:
    """Returns the type and the capacity of the table or the scratch that transposes such a tile."""
    if target.register_chains:
        return OFFSET_TYPES[offset_bytes(of.bytes)], elements
    # The scratch holds the tile twice, and there each byte takes two.
    return of, elements * (4 if of.bytes == 1 else 2)


def reads_in_registers(formula: Formula) -> bool:
    """Tells whether vector work broadcasts its operands as it loads them into registers."""
    target = target_of(formula.func)
    return target.register_chains and target.broadcast_in_transfer
