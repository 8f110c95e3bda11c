"""Lowers one step of a formula to a tensor-level instruction, or to vector functions."""

from collections.abc import Mapping

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import Operation, SSAValue

from bcast.analysis.formula import Formula
from bcast.analysis.steps import StepOp, aliased, tensor_operands
from bcast.analysis.vector.loop_nest import Varies, VectorLoopNest
from bcast.analysis.vector.selection import Selection
from bcast.analysis.vector.step_work import StepWork
from bcast.dialects import ub
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_type
from bcast.dialects.ub.storage import OnChipType, capacity_of
from bcast.dialects.utils.indices import constant_index, largest_size
from bcast.dialects.utils.names import name_of
from bcast.passes.convert.loop_nest import Iteration, LoopBounds, Placement
from bcast.passes.convert.vector_function import FunctionBuilder, PlacedTile
from bcast.passes.utils.index_builder import Index, IndexBuilder, named


def new_tile(
    build: IndexBuilder, of: OnChipType, name: str, is_invariant: SSAValue | bool
) -> SSAValue:
    """Declares a tile. If it `is_invariant`, it holds its value across iterations."""
    condition = build.truth(True) if is_invariant is True else is_invariant or None
    return named(build.insert(ub.TileOp(of, condition)).tile, name)


class StepBuilder:
    """Emits the vector work of each step, with its loop-invariant part hoisted.

    `declare` places the tiles of hoisted values, and `scalars` maps each scalar to its value in
    the kernel.
    """

    def __init__(
        self,
        formula: Formula,
        iteration: Iteration,
        declare: IndexBuilder,
        scalars: Mapping[SSAValue, SSAValue],
    ):
        self.formula, self.iteration = formula, iteration
        self.declare, self.scalars, self.target = declare, scalars, target_of(formula.func)
        self._adapted = {
            value: tile
            for value, tile in zip(formula.values, iteration.values, strict=True)
            if tile.full_bounds is not None
        }

    def build(self, step: StepOp, tiles: Mapping[int, SSAValue]) -> None:
        """Emits the step. `tiles` has those of its operands and results, by their numbers."""
        formula, values = self.formula, self.iteration.values
        numbers = {v: formula.number[v] for v in (*tensor_operands(step), *step.results)}
        placed = {v: PlacedTile(tiles[n], values[n].placement) for v, n in numbers.items()}
        if numbers[step.results[0]] in formula.reduced:
            # Only work on whole tiles broadcasts a reduced value. Other work takes it as one run.
            placed = {v: PlacedTile(each.tile, Placement()) for v, each in placed.items()}
        result = values[formula.number[step.results[0]]]
        # A hoisted function may compute a result too, and then places it in a tile of its own.
        outputs = [placed[each] for each in step.results]
        varies = {value: placed[value].placement.varies for value in tensor_operands(step)}
        repeats = any(each.placement.repeats for each in placed.values())
        is_flat = result.bounds.rows is None and not repeats
        work, hoisted, at_launch = StepWork.of(step, varies, self._adapted, is_flat, self.target)
        if hoisted is not None:
            hoist = self._hoist_at_launch if at_launch else self._hoist
            hoist(hoisted, placed, outputs[0]).location = step.location
        op: Operation
        if isinstance(work, Selection) and any(values[n].compact for n in numbers.values()):
            op = self._on_rows(work, tiles, outputs[0].tile, result.bounds.columns)
        elif isinstance(work, Selection):
            operands = map(aliased, work.operands)
            inputs = [placed[v].tile if v in placed else self.scalars[v] for v in operands]
            granule = work.instruction.granule
            name = f"count_by_{granule}" if granule > 1 else "count"
            count = result.bounds.columns.round_up(granule).named(name)
            op = ub.ComputeOp(work.instruction, inputs, outputs[0].tile, count.value)
        else:
            op = FunctionBuilder(work, placed, self.scalars).build(outputs, result.bounds)
        build = self.iteration.builder_for(result.is_invariant, result.is_needed)
        build.insert(op).location = step.location

    def _on_rows(
        self, work: Selection, tiles: Mapping[int, SSAValue], output: SSAValue, count: Index
    ) -> Operation:
        """Returns an instruction on `count` elements, which broadcasts its compact operands."""
        build, sources = self.iteration.build, []
        shape, whole = (build.index(1), count, count), (build.truth(True),) * 2
        for value in map(self.formula.number.__getitem__, work.operands):
            repeat = self.iteration.values[value].compact
            sources.append(ub.RowSource(tiles[value], *(whole if repeat is None else repeat[3:])))
            if repeat is not None and sources[-1].known != (False, False):
                shape = repeat[:3]
        return ub.ComputeRowsOp(work.instruction, sources, output, list(map(build.value, shape)))

    def _hoist(
        self,
        nest: VectorLoopNest,
        placed: dict[SSAValue, PlacedTile],
        like: PlacedTile,
    ) -> Operation:
        """Computes one row of loop-invariant values, in the first iteration."""
        columns = self.iteration.invariant_columns
        capacity = largest_size(columns.value) or capacity_of(like.tile)
        tiles = self._declare_results(nest, placed, capacity, True)
        outputs = [PlacedTile(tile, Placement(Varies.BY_LANE)) for tile in tiles]
        function = FunctionBuilder(nest, placed, self.scalars).build(
            outputs, LoopBounds(None, columns)
        )
        placed.update(zip(nest.chain.results, outputs, strict=True))
        return self.iteration.builder_for(True).insert(function)

    def _hoist_at_launch(
        self, nest: VectorLoopNest, placed: dict[SSAValue, PlacedTile], like: PlacedTile
    ) -> Operation:
        """Computes no more elements than the inputs turn out to have, and no more often.

        That may be one row, or one register's worth of each, and only in the first iteration.
        """
        build, varying = self.declare, nest.chain.varies.items()
        inputs = [self._adapted[value] for value, varies in varying if Varies.BY_LANE in varies]
        conditions = [
            build.truth(c) if isinstance(c := e.is_invariant, bool) else c for e in inputs
        ]
        is_invariant = build.all_of(conditions)
        repeats = build.all_of([each.placement.repeats or build.truth(False) for each in inputs])
        assert inputs[0].full_bounds is not None
        (rows, columns), (varies, pitch, _) = inputs[0].full_bounds, like.placement
        if rows is not None and pitch is not None:
            pitches = (build.index(each.placement.pitch or pitch) for each in inputs)
            is_one_row = build.compare(sum(pitches, build.index(0)), "eq", 0)
            rows = build.select(is_one_row, 1, rows).named("hoisted_rows")
            pitch = build.select(is_one_row, 0, pitch).named("hoisted_pitch").value
        columns = build.select(repeats, self.target.lanes, columns).named("hoisted_count")
        tiles = self._declare_results(nest, placed, capacity_of(like.tile), is_invariant)
        function = FunctionBuilder(nest, placed, self.scalars).build(
            [like._replace(tile=tile) for tile in tiles], LoopBounds(rows, columns)
        )
        placement = Placement(varies, pitch, None if constant_index(repeats) == 0 else repeats)
        for value, tile in zip(nest.chain.results, tiles, strict=True):
            placed[value] = PlacedTile(tile, placement)
        return self.iteration.builder_for(is_invariant).insert(function)

    def _declare_results(
        self,
        nest: VectorLoopNest,
        placed: Mapping[SSAValue, PlacedTile],
        capacity: int,
        is_invariant: SSAValue | bool,
    ) -> list[SSAValue]:
        """Declares a tile for each result of a hoisted vector function."""
        source = name_of(placed[next(iter(nest.chain.varies))].tile)
        tiles = []
        for value in nest.chain.results:
            of = ub.TileType(IntAttr(capacity), element_type(value.type))
            tiles.append(new_tile(self.declare, of, name_of(value) or f"of_{source}", is_invariant))
        return tiles
