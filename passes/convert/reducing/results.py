"""Emits the work that makes the result of a reduction: in a tile, and over a core's pieces."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Operation, SSAValue

from bcast.analysis.formula import Formula
from bcast.dialects import ub
from bcast.dialects.bcast import AllReduceOp
from bcast.dialects.bcast.reductions import PairedTerms
from bcast.dialects.elements import constant_attr, element_of
from bcast.dialects.utils.names import describe
from bcast.passes.convert.reducing.values import ReductionValues
from bcast.passes.utils.index_builder import IndexBuilder, named
from bcast.shapes.elements import F32, I32, Element
from bcast.shapes.frame.reduced import Direction
from bcast.shapes.views import Combiner
from bcast.targets.model import Level
from bcast.targets.reduction_costs import LEVELS

_IDENTITIES: dict[Element, dict[Combiner, float]] = {
    F32: {Combiner.SUM: 0.0, Combiner.MAX: -math.inf, Combiner.MIN: math.inf},
    I32: {Combiner.SUM: 0, Combiner.MAX: I32.values[0], Combiner.MIN: I32.values[-1]},
}


def partials_of(formula: Formula, may_merge: bool) -> dict[str, Element]:
    """Returns the type of each tensor that a team needs in the workspace, by its name."""
    names = {partials_name(formula, n): formula.tile_element(n) for n in formula.results}
    for second in formula.sweeps.pairs if may_merge else ():
        if formula.results[second].terms is PairedTerms.DEVIATIONS:
            names[partials_name(formula, second, "terms")] = F32
    return names


def partials_name(formula: Formula, result: int, what: str = "") -> str:
    number = list(formula.results).index(result)
    return f"partials{number}_{what or formula.tile_element(result).name}"


class ResultEmitter(ABC):
    """Emits the reductions of one kernel. `declare` places the tiles that they need."""

    def __init__(self, values: ReductionValues, declare: IndexBuilder):
        self.values, self.formula, self._declare = values, values.formula, declare

    def emit(self, step: AllReduceOp, tiles: Sequence[SSAValue]) -> None:
        """Emits one reduction. `tiles` are its source, its result and any scratch."""
        for op in self.work_for(step, tiles):
            op.location = step.location

    @abstractmethod
    def work_for(self, step: AllReduceOp, tiles: Sequence[SSAValue]) -> list[Operation]:
        """Does what `emit` does, and returns the ops."""

    def reduce_tile(self, step: AllReduceOp, tiles: Sequence[SSAValue]) -> list[Operation]:
        """Emits the reduction of the current tile."""
        values, box, (_, result, *scratch) = self.values, self.values.box, tiles
        kind, of = step.combiner.value, element_of(step.result.type)
        layout = box.rows.value, box.columns.value, values.pitch.value
        by_rows = values.direction is Direction.ROWS
        reduce = (ub.ReduceRowsOp if by_rows else ub.ReduceColumnsOp)(kind, of, tiles, *layout)
        work: list[Operation] = [(self.in_sweep(step) or box.build).insert(reduce)]
        has_rows = values.grid.rows_are_reduced, box.build.compare(box.full_rows, "sgt", 1)
        if by_rows and (build := self.in_sweep(step, *has_rows)) is not None:
            pitch = build.index(box.rows.value).round_up(values.room.block)
            layout = build.value(1), box.rows.value, pitch.value
            in_place = ub.ReduceRowsOp(kind, of, [result, result, *scratch], *layout)
            work.append(build.insert(in_place))
        return work

    def accumulate(self, step: AllReduceOp, result: SSAValue, *only: SSAValue) -> list[Operation]:
        """Emits the work that combines the core's pieces, if there are several and `only` hold."""
        values, loops, of = self.values, self.values.loops, element_of(step.result.type)
        nth = loops.nth(self._sweep_of(step))
        is_swept = named(loops.build.negation(loops.is_whole), "is_swept")
        if (build := self.in_sweep(step, is_swept, *only)) is None:
            return []
        totals = self.tile(f"{describe(result)}_totals", LEVELS * values.room.swept, of, True)
        position = values.box.results.value, nth.value, loops.pieces.value
        return [build.insert(ub.AccumulateOp(step.combiner.value, of, [result, totals, *position]))]

    def fill(self, step: AllReduceOp, result: SSAValue, build: IndexBuilder) -> Operation:
        """Gives a reduction of no terms its identity."""
        of, count = element_of(step.result.type), build.value(self.values.room.reduced)
        identity = build.insert(arith.ConstantOp(constant_attr(_IDENTITIES[of][step.combiner], of)))
        splat, *_ = self.values.target.rows(Level.TENSOR, "splat", of.name)
        return build.insert(ub.ComputeOp(splat, [identity.result], result, count))

    def in_sweep(self, step: AllReduceOp, *conditions: SSAValue) -> IndexBuilder | None:
        """Returns a builder for work in the reduction's sweep, or None if that never runs."""
        build, guard = self.values.build, self.values.loops.guard([self._sweep_of(step)])
        return build.unless_never(build.all_of([*filter(None, [guard]), *conditions]))

    def _sweep_of(self, step: AllReduceOp) -> int:
        return self.formula.sweeps.reduced_in[self.formula.number[step.result]]

    def with_scratch(self, name: str) -> list[str]:
        """Returns the names of a tile and of any scratch that the chip needs for reducing it."""
        return [name, f"{name}_scratch"][: 1 + bool(self.formula.reduction_scratch)]

    def tile(self, name: str, capacity: int, of: Element, carried: bool = False) -> SSAValue:
        """Declares a tile."""
        op = ub.TileOp(ub.TileType(IntAttr(capacity), of.type), carried=carried)
        return named(self._declare.insert(op).tile, name)
