"""Gives the capacities of the tiles in a kernel that reduces, which follow from its plan."""

from dataclasses import replace
from typing import NamedTuple

from bcast.analysis.formula import Formula
from bcast.analysis.spreads import Shortcuts
from bcast.analysis.steps import tensor_operands
from bcast.analysis.tiles.layout import row_multiple
from bcast.dialects.bcast import AllReduceOp, PrimitiveOp
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of
from bcast.dialects.ub.images import OFFSET_TYPES
from bcast.shapes.elements import F32, Element
from bcast.shapes.frame.reduced import Direction
from bcast.shapes.views import Along
from bcast.support.numbers import ceil_div, round_up
from bcast.targets.image_costs import SLICES, offset_bytes
from bcast.targets.model import Level, Target

GRANULE = 128
"""Every capacity is a multiple of this, since no instruction rounds its count up to more."""
LONGEST_TILE = 32768
"""This bounds the number of roundings in the sum of one row."""
MOST_SWEPT_RESULTS = 256
"""A tile has at most so many results if it is one piece of several. Each needs running totals."""
_GATHERED_PER_CORE = 16
"""Cores that share rows have few results, so a tile for all their partial results is small."""
_ELEMENTS_PER_RESULT = 16
"""A tile has room for one result for each so many elements."""
_FEWER_ROWS = 4
"""A chip without registers has room for so many times fewer, if it reduces rows."""
_TABLE_ROWS = 64
"""A core merges the sweeps of at most so many pieces. That bounds the roundings in their sum."""
_MERGING_INSTRUCTIONS = {
    *((name, "vv") for name in ("add", "sub", "mul", "div")),
    *((name, "vs") for name in ("mul", "maximum", "minimum")),
    ("exp", "v"),
}


class ReductionCapacities(NamedTuple):
    """Holds the numbers of elements for which each kind of tile has room."""

    full: int
    reduced: int
    swept: int
    """Each row of a reduction's running totals has room for so many."""
    gathered: int
    """This many partial results of the cores that share a reduction fit one tile."""
    block: int
    """A block holds so many results. That is one row of a table."""
    table: int
    """A table holds the results of each piece of merged sweeps, or of each core of a team."""
    scratch: int
    """A chip without registers works in so many as it reduces a full tile of f32."""
    narrow: int
    """An input that `is_narrow` has so many elements in a tile, up to its spread."""

    @staticmethod
    def planned(
        plan: Plan, direction: Direction, target: Target, transposes: bool
    ) -> "ReductionCapacities":
        """Returns the capacities for the kernel of one direction."""
        full, reduced, is_by_rows = plan.tile_elems, plan.reduced_elems, direction is Direction.ROWS
        block = target.block_bytes // target.compute_bytes
        if is_by_rows and not target.register_chains:
            # There each result takes a whole block, both to be made and to be read.
            reduced = round_up(reduced // _FEWER_ROWS, GRANULE)
        swept = min(reduced, MOST_SWEPT_RESULTS)
        per_core = _GATHERED_PER_CORE if is_by_rows else target.lanes
        # All cores may share one member of a list, however small the tiles are.
        gathered = max(swept, min(full, per_core * target.cores), block * target.cores)
        # A row of 65 shrinks to two blocks and then to one. Columns need half the rows, rounded up.
        scratch = max(ceil_div(full, 3), block * reduced) if is_by_rows else (full + reduced) // 2
        tables = block, block * _TABLE_ROWS, round_up(scratch, GRANULE)
        narrow = (
            round_up(full // _FEWER_ROWS, GRANULE) if target.register_chains else block * reduced
        )
        narrow = min(full, narrow) if is_by_rows and not transposes else full
        return ReductionCapacities(full, reduced, swept, gathered, *tables, narrow)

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
        source = use.source if use and use.may_be_compact else value
        if (spread := formula.spread_of_scratch.get(value)) is not None:
            source = formula.source_of(spread)
        if is_narrow(formula, source):
            return min(self.full, self.narrow)
        if value not in formula.reduction_scratch.values():
            return self.full
        is_float = element_of(formula.values[value].type) is F32
        return min(self.full, self.scratch) if is_float else self.full + 2 * self.reduced


def is_narrow(formula: Formula, value: int) -> bool:
    """Tells whether a value is yet to be broadcast, and is constant along the rows of a usual call.

    A scale for each channel is. It gets little room, and any other call gets shorter tiles.
    """
    is_adapted = reads_in_registers(formula) and value in formula.adaptable_inputs - formula.reduced
    if (load := formula.loads[value] if is_adapted else formula.origins.get(value)) is None:
        return False
    if load.declared_strides is not None:
        assert formula.reduced_frame is not None
        return load.declared_strides[formula.reduced_frame.column_axes[-1]] == 0
    kinds = (each.derivation for each in formula.signature.lineage(load.tensor))
    return any(isinstance(kind, Along) and kind.axis != -1 for kind in kinds)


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


def may_merge(formula: Formula, direction: Direction, transposes: bool) -> bool:
    """Tells whether a kernel can merge two sweeps. Only long rows have few enough results."""
    if formula.sweeps.merged is None or direction is not Direction.ROWS or transposes:
        return False
    target = target_of(formula.func)
    level = Level.REGISTER if target.register_chains else Level.TENSOR
    own = {(e.level, e.computes, e.operands) for e in target.instructions if e.type == F32.name}
    return all((level, *each) in own for each in _MERGING_INSTRUCTIONS) and all(
        (Level.TENSOR, *each) in own for each in (("div", "vv"), ("mul", "vs"))
    )


def once_computed(formula: Formula) -> tuple[set[int], set[int]]:
    """Returns the reduced values that a sweep computes only at its first piece, and those it keeps.

    It keeps what the work on every piece reads, each in a buffer of its own with one version. So no
    instruction may tie such a value to another, and no store may make the next tile wait for it.
    """
    number, barred = formula.number, {*formula.stores, *formula.overwritten}
    writes = {step: {number[each] for each in step.results} for step in formula.steps}
    for step in formula.steps:
        if isinstance(step, PrimitiveOp) and step.overwritten is not None:
            barred |= writes[step]
    once, read = set[int](), set[int]()
    for step in reversed(formula.steps):
        is_small = writes[step] <= formula.reduced and not isinstance(step, AllReduceOp)
        if is_small and not writes[step] & read & barred:
            once |= writes[step]
        else:
            read.update(number[each] for each in tensor_operands(step))
    return once, once & read


def transposed_plan(plan: Plan) -> Plan:
    """Returns the plan of the kernel that transposes, whose rows may be of two elements."""
    results = round_up(plan.transposed_elems // 2, GRANULE)
    return replace(plan, tile_elems=plan.transposed_elems, reduced_elems=results, short_tasks=False)


def sized_plan(plan: Plan, elements: int) -> Plan:
    """Returns the plan whose tiles have room for so many elements."""
    results = round_up(elements // _ELEMENTS_PER_RESULT, GRANULE)
    return replace(plan, tile_elems=elements, reduced_elems=results)


def column_plan(plan: Plan) -> Plan:
    """Returns the plan of the kernel for columns, if there is one for rows too."""
    if not plan.column_elems:
        return plan
    return replace(sized_plan(plan, plan.column_elems), short_tasks=False)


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
