"""Emits the work by which one sweep computes a pair of reductions.

Each piece takes both reductions as if it were the whole row, and appends its results to tables.
After the last piece, the first results are combined as usual. Each piece's sum is then corrected
from its own first result to that of all pieces, and those sums are added:

    powers:      s = sum(s_k * exp(m_k - m))                  where m is the largest m_k
    deviations:  s = sum(s_k + n_k * (t_k / n_k - t / n)^2)   where t and n sum the t_k and the n_k

The cores of a team merge their results in the same way, with a row of the tables for each core.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Block, Operation, SSAValue

from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast.reductions import PairedTerms
from bcast.dialects.elements import constant_attr
from bcast.dialects.tensor_types import vector_type
from bcast.dialects.utils.names import describe
from bcast.passes.convert.reducing.position import SweepLoops
from bcast.passes.convert.reducing.values import ReductionValues
from bcast.passes.utils.index_builder import Index, IndexBuilder, named
from bcast.shapes.elements import F32
from bcast.targets.model import Level

_LARGEST = float.fromhex("0x1.fffffep127")

_Step = tuple[str, SSAValue | float | None]
"""A step is a primitive, and its second operand if it has one."""


class Tabled(NamedTuple):
    """Holds a tile of results, and the table that has a row of them for each piece or core."""

    tile: SSAValue
    table: SSAValue


class PairMerger:
    """Emits the work for one pair, whose first result is in `first`.

    `new_tile` declares a carried tile of f32, given its name and its capacity. `scratch` has one
    such tile, and a second on a chip that needs that for reducing.
    """

    def __init__(
        self,
        values: ReductionValues,
        loops: SweepLoops,
        terms: PairedTerms,
        first: SSAValue,
        new_tile: Callable[[str, int], SSAValue],
        scratch: Sequence[SSAValue],
    ):
        self._values, self._terms, self._new_tile = values, terms, new_tile
        sweep = values.formula.sweeps.merged
        assert sweep is not None
        self._loops, self._row, self._is_last = loops, loops.nth(sweep).value, loops.ends(sweep)
        self._block, self._rebased, self._scratch = values.room.block, scratch[0], scratch[1:]
        self.tabled = [self._with_table(first)]
        """These are the first result, the number of terms if that is needed, and the second."""
        if terms is PairedTerms.DEVIATIONS:
            self.tabled.append(self._with_table(new_tile("terms", self._block)))

    def after_first(self, build: IndexBuilder) -> list[Operation]:
        """Records a piece's first result, and leaves what the second reduction's terms need."""
        first, box = self.tabled[0], self._values.box
        ops = [self._append(build, first)]
        if self._terms is PairedTerms.POWERS:
            # A piece that is all -inf must give terms of 0, and not of NaN.
            ops += self._compute(build, box.results, first.tile, ("maximum", -_LARGEST))
        elif self._terms is PairedTerms.DEVIATIONS:
            # The formula divides by the terms of the whole row, and so gets the piece's own mean.
            grid, row = self._values.grid, self._row
            own = build.select(grid.rows_are_reduced, box.rows, 1) * box.columns
            counts = box.results.value, row, own.named("piece_terms").value, self._loops.terms
            ops.append(build.insert(ub.ExtrapolateOp([first.tile, self.tabled[1].table, *counts])))
        return ops

    def after_second(self, build: IndexBuilder, second: SSAValue) -> list[Operation]:
        """Records a piece's second result, and merges all after the last piece."""
        loops = self._loops
        self.tabled.append(self._with_table(second))
        append = self._append(build, self.tabled[-1])
        at_end = build.only_if(self._is_last)
        return [
            append,
            *self.merge(at_end, loops.pieces, self._values.box.results, loops.is_shared),
        ]

    def merge(
        self, build: IndexBuilder, rows: Index, results: Index, is_partial: SSAValue
    ) -> list[Operation]:
        """Merges the tables' rows. If that `is_partial`, the outcome will be merged with others."""
        (first, firsts), *_, (second, seconds) = self.tabled
        rebased, ops = self._rebased, list[Operation]()
        layout = rows.value, results.value, build.value(self._block)
        count = (build.index(rows) - 1) * self._block + results

        def reduce(kind: str, table: SSAValue, result: SSAValue) -> None:
            tiles = table, result, *self._scratch
            ops.append(build.insert(ub.ReduceColumnsOp(kind, F32, tiles, *layout)))

        def repeat(row: SSAValue) -> None:
            down, across = build.truth(False), build.truth(True)
            ops.append(build.insert(ub.RepeatOp([row, rebased], *layout, down, across)))

        if self._terms is PairedTerms.DEVIATIONS:
            terms, weights = self.tabled[1]
            reduce("sum", firsts, first)
            reduce("sum", weights, terms)
            # The second result's tile is free until the end, and holds the mean of all rows.
            ops += self._compute(build, results, first, ("div", terms), to=second)
            repeat(second)
            steps = ("div", weights), ("sub", rebased), ("mul", firsts), ("mul", weights)
            ops += self._compute(build, count, firsts, *steps, ("add", seconds), to=seconds)
        else:
            reduce("max", firsts, first)
            repeat(first)
            # An infinite maximum gives NaN, unless the formula guards against that. A later merge
            # may yet replace a maximum of -inf.
            floor = "maximum", -_LARGEST
            if self._terms is PairedTerms.GUARDED_POWERS:
                ops += self._compute(build, count, rebased, floor, ("minimum", _LARGEST))
            elif (inside := build.unless_never(is_partial)) is not None:
                ops += self._compute(inside, count, rebased, floor)
            factor = ("sub", rebased), ("exp", None)
            ops += self._compute(build, count, firsts, *factor, ("mul", seconds), to=seconds)
        reduce("sum", seconds, second)
        return ops

    def _with_table(self, tile: SSAValue) -> Tabled:
        return Tabled(tile, self._new_tile(f"{describe(tile)}_table", self._values.room.table))

    def _append(self, build: IndexBuilder, tabled: Tabled) -> Operation:
        position = self._values.box.results.value, self._row
        return build.insert(ub.AppendOp([*tabled, *position]))

    def _compute(
        self,
        build: IndexBuilder,
        count: Index,
        tile: SSAValue,
        *steps: _Step,
        to: SSAValue | None = None,
    ) -> list[Operation]:
        """Applies the steps to the tile in place, and puts the last one's result in `to`."""
        target, ops = self._values.target, list[Operation]()
        lanes, registers = Block(), dict[SSAValue, SSAValue]()
        register_type = vector_type((target.lanes,), F32.type)

        def operand(each: SSAValue | float) -> SSAValue:
            if not isinstance(each, SSAValue):
                return build.insert(arith.ConstantOp(constant_attr(each, F32))).result
            if target.register_chains and each not in registers:
                lanes.add_op(load := ub.LoadOp(each, register_type))
                registers[each] = named(load.register, describe(each))
            return registers.get(each, each)

        for number, (primitive, other) in enumerate(steps, 1):
            inputs = [operand(each) for each in (tile, other) if each is not None]
            if target.register_chains:
                lanes.add_op(op := PrimitiveOp.get(primitive, inputs, register_type))
                registers[tile] = op.result
                continue
            rows = target.rows(Level.TENSOR, primitive, F32.name)
            row = next(each for each in rows if each.operands == ub.operand_kinds(inputs))
            output = to if to and number == len(steps) else tile
            ops.append(build.insert(ub.ComputeOp(row, inputs, output, count.value)))
        if not target.register_chains:
            return ops
        lanes.add_op(ub.StoreOp(registers[tile], to or tile))
        return [build.insert(ub.VectorFunctionOp(Block([ub.ForLanesOp(count.value, lanes)])))]
