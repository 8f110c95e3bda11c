"""Emits the loads, the steps and the stores of one tile, into any loop nest and for any chip."""

from collections.abc import Mapping, Sequence
from functools import partial

from xdsl.dialects.builtin import IntAttr
from xdsl.ir import SSAValue

from bcast.analysis.capacity import granules
from bcast.analysis.formula import Formula
from bcast.analysis.images import ImageStep
from bcast.analysis.liveness.flow import ActionKind, flow
from bcast.analysis.spreads import Shortcuts
from bcast.analysis.steps import StepOp
from bcast.dialects import ub
from bcast.dialects.bcast import AllReduceOp
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.passes.convert.loop_nest import Gather, Iteration, Repeat, SpreadAtLaunch
from bcast.passes.convert.steps import StepBuilder, new_tile
from bcast.passes.utils.index_builder import IndexBuilder, named
from bcast.support.numbers import round_up


class TileEmitter:
    """Fills the body of the tile loop. Values are known by their numbers in the formula.

    `declare` places the tiles, and `scalars` maps each scalar to its value in the kernel.
    """

    def __init__(
        self,
        formula: Formula,
        iteration: Iteration,
        declare: IndexBuilder,
        tensors: Mapping[str, SSAValue],
        scalars: Mapping[SSAValue, SSAValue],
    ):
        self.formula, self.iteration, self.declare = formula, iteration, declare
        self.tensors, self.tiles = tensors, dict[int, SSAValue]()
        self.steps = StepBuilder(formula, iteration, declare, scalars)
        self._granules = granules(formula, target_of(formula.func))
        own = {value for each in formula.images for value in (each.value, each.aid)}
        self._images_and_scratch = own - formula.tables

    def emit(self, plan: Plan, shortcuts: Shortcuts) -> None:
        """Emits the loads, steps and stores in the order that the plan gives them."""
        formula, work = self.formula, self.formula.work
        actions = flow(formula.graph_for(plan, shortcuts))
        sources = {n: formula.spread_uses[n].source for n in shortcuts.skipped | shortcuts.in_place}
        written = (value for each in actions for value in each.writes if value not in sources)
        self.tiles = {value: self._declare(value, value in sources.values()) for value in written}
        self.tiles |= {value: self.tiles[source] for value, source in sources.items()}
        for kind, subject, reads, writes in actions:
            if kind is ActionKind.LOAD:
                self._load(subject)
            elif kind is ActionKind.STORE:
                self._store(subject)
            elif isinstance(step := work[subject], ImageStep):
                self._move_parts(step)
            elif isinstance(step, AllReduceOp):
                assert self.iteration.reduce is not None
                self.iteration.reduce(step, [self.tiles[value] for value in (*reads, *writes)])
            elif step in formula.scratch:
                self._broadcast(step, reads[0], writes)
            else:
                self.steps.build(step, self.tiles)

    def _declare(self, value: int, stands_for_spread: bool) -> SSAValue:
        formula, tile = self.formula, self.iteration.values[value]
        capacity = IntAttr(round_up(tile.capacity, self._granules[value]))
        of = ub.TileType(capacity, formula.tile_element(value).type, formula.is_mask(value))
        if tile.is_carried:
            return named(self.declare.insert(ub.TileOp(of, carried=True)).tile, formula.name(value))
        # A value that only feeds a broadcast is not needed again, even if it is loop-invariant. But
        # a `ub.spread` reads as much as a full tile has, which must be no other value's.
        is_transient = value in formula.origins or value in formula.spread_of_scratch
        is_transient &= not (stands_for_spread or isinstance(tile.broadcast, SpreadAtLaunch))
        is_transient |= value in self._images_and_scratch
        return new_tile(
            self.declare, of, formula.name(value), not is_transient and tile.is_invariant
        )

    def _load(self, value: int) -> None:
        iteration, tile = self.iteration, self.tiles[value]
        if value == self.formula.product:
            assert iteration.receive_product is not None
            return iteration.receive_product(tile)
        name, described = self.formula.loads[value].tensor.name, iteration.values[value]
        tensor, load, is_invariant = self.tensors[name], described.load, described.is_invariant
        inside_guards = partial(iteration.builder_for, is_invariant, described.is_needed)
        if name in iteration.copiers:
            return iteration.copiers[name](inside_guards, tensor, tile)
        assert load is not None
        op = ub.LoadTileOp(tensor, load.region, tile, load.shape, load.repeats)
        if load.if_broadcast is None:
            inside_guards().insert(op)
            return
        is_broadcast, one_element = load.if_broadcast
        dense, broadcast = iteration.build.branches(iteration.build.negation(is_broadcast))
        dense.insert(op)
        # Such an input is loop-invariant only if it is broadcast, which it is in this branch.
        inside = iteration._replace(build=broadcast).builder_for(is_invariant is not False)
        inside.insert(ub.LoadTileOp(tensor, one_element, tile))

    def _store(self, value: int) -> None:
        for output in self.formula.stores[value]:
            iteration, tile, tensor = self.iteration, self.tiles[value], self.tensors[output.name]
            inside = partial(iteration.builder_for, False, iteration.is_stored.get(output.name))
            if output.name in iteration.copiers:
                iteration.copiers[output.name](inside, tensor, tile)
            else:
                inside().insert(ub.StoreTileOp(tile, tensor, iteration.stores[output.name]))

    def _move_parts(self, step: ImageStep) -> None:
        """Emits the move of an image's parts, or the filling of its table."""
        image, tiles, described = step.image, self.tiles, self.iteration.values[step.image.value]
        assert described.image is not None
        shape, steps, slice_size, table_shape = described.image
        if step.fills_table:
            fill = ub.OffsetsOp(tiles[image.aid], table_shape or shape, steps)
            self.iteration.builder_for(True).insert(fill)
            return
        aids: dict[str, SSAValue | None] = {}
        if image.aid in self.formula.tables:
            aids = {"table": tiles[image.aid]}
        elif image.aid in tiles:
            aids = {"scratch": tiles[image.aid], "slice_size": slice_size}
        kind = ub.InsertPartsOp if image.is_stored else ub.ExtractPartsOp
        parts, count = [tiles[part] for part in image.parts], described.bounds.columns.value
        op = kind(tiles[image.value], parts, count, shape, steps, **aids)
        self.iteration.builder_for(described.is_invariant).insert(op)

    def _broadcast(self, step: StepOp, source: int, writes: Sequence[int]) -> None:
        """Emits a broadcast in UB. `writes` has its result, and then any tiles that it works in."""
        tiles, value = [self.tiles[n] for n in (source, *writes)], self.iteration.values[source]
        op: ub.UbBroadcastOp
        match value.broadcast:
            case Repeat(rows, columns, pitch, down, across):
                op = ub.RepeatOp(tiles, rows.value, columns.value, pitch.value, down, across)
            case Gather(sizes, strides):
                op = ub.GatherOp(tiles, sizes, strides)
            case layout:
                assert layout is not None
                op = ub.SpreadOp([tiles[0], *tiles[-2:]], layout, back=tiles[0] is tiles[1])
        is_needed = self.iteration.values[writes[0]].is_needed
        self.iteration.builder_for(value.is_invariant, is_needed).insert(
            op
        ).location = step.location
