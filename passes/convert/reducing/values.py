"""Describes each value's part of the current tile, in a kernel that reduces."""

from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula, Load
from bcast.analysis.spreads import Shortcuts
from bcast.analysis.tiles.reducing import (
    GRANULE,
    ReductionCapacities,
    once_computed,
    pitch_multiple,
    reads_in_registers,
    varies_across,
)
from bcast.analysis.tiles.reduction_buffers import ReductionBuffers, TransposingBuffers
from bcast.analysis.vector.loop_nest import Varies
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.dialects.utils.indices import constant_index
from bcast.passes.convert.loop_nest import (
    FLAT,
    LoopBounds,
    Placement,
    Repeat,
    TileLoad,
    ValueTile,
    make_compact,
)
from bcast.passes.convert.reducing.position import ReducedBox, SweepPosition
from bcast.passes.convert.reducing.tile_rule import TileGrid
from bcast.passes.convert.tile_box import flattened
from bcast.passes.utils.index_builder import Index, named, pack_axes
from bcast.passes.utils.regions import IndexAxis, make_region, make_run
from bcast.shapes.frame.reduced import Direction
from bcast.support.numbers import round_up

_BY_ROW = Varies.BY_TILE | Varies.BY_ROW


class ReductionValues:
    """Describes the values in `box`, the tile of the current iteration of `loops`."""

    def __init__(
        self,
        formula: Formula,
        plan: Plan,
        direction: Direction,
        grid: TileGrid,
        loops: SweepPosition,
        box: ReducedBox,
        transposes: bool,
    ):
        self.formula, self.direction, self.grid = formula, direction, grid
        self.loops, self.box, self.build = loops, box, box.build
        self.target, self._may_hoist = target_of(formula.func), plan.hoist_loads
        self._in_registers = reads_in_registers(formula)
        self._transposes, multiple = transposes, pitch_multiple(formula, transposes)
        pitch = loops.before.index(box.full_columns).round_up(multiple).named("pitch")
        self.pitch = self.build.index(pitch)
        self.room = ReductionCapacities.planned(plan, direction, self.target, transposes)
        rows, columns = box.full_rows.known, self.pitch.known
        if isinstance(rows, int) and isinstance(columns, int):
            cut = self.room._replace(full=round_up(rows * columns, GRANULE))
            buffers = (TransposingBuffers if transposes else ReductionBuffers)(
                formula, plan, direction
            )
            self.room = cut if buffers.is_no_larger(cut, self.room) else self.room
        self._once, kept = (
            (set[int](), set[int]()) if constant_index(loops.is_whole) else once_computed(formula)
        )
        self._carried = {*formula.results, *kept}
        self._bounds, self._placement = LoopBounds(box.rows, box.columns), Placement()
        if self._in_registers:
            self._placement = Placement(FLAT | Varies.BY_ROW, self.pitch.value)
        else:
            self._bounds = flattened(self._bounds, self.pitch)

    def tiles(self, shortcuts: Shortcuts) -> list[ValueTile]:
        """Describes each value's part of the current tile."""
        formula, box = self.formula, self.box
        values = list(map(self.tile_of, range(len(formula.values))))
        for value in sorted(shortcuts.compact):
            broadcast = values[formula.spread_uses[value].source].broadcast
            assert isinstance(broadcast, Repeat)
            repeat = broadcast._replace(rows=box.rows, columns=box.columns)
            make_compact(values, formula, value, repeat)
        return values

    def tile_of(self, value: int) -> ValueTile:
        """Describes the part of the current tile that the value with this number has."""
        formula = self.formula
        tile = ValueTile(self.room.of(formula, value), self._bounds, self._placement)
        own = formula.number[formula.values[value]]
        use = formula.spread_uses.get(own)
        if formula.is_uniform(own if use is None else use.source):
            return self._uniform(tile)
        is_needed = self.loops.guard(formula.sweeps.needed_in.get(own, ()), value in self._once)
        tile = tile._replace(is_needed=is_needed, is_carried=value in self._carried)
        if self._is_hoisted(value):
            is_whole = constant_index(self.loops.is_whole)
            is_invariant = self.loops.is_whole if is_whole is None else bool(is_whole)
            tile = tile._replace(is_invariant=is_invariant)
        load = formula.loads.get(value)
        if value in formula.reduced:
            return self._reduced(tile, load)
        if (origin := formula.origins.get(value)) is not None:
            return self._small(tile, value, origin.tensor.name)
        if load is None:
            return tile
        if load.is_dynamic:
            return self._adapted(tile, value, load.tensor.name)
        return tile._replace(load=TileLoad(self.full_region(load.tensor.name)))

    def full_region(self, tensor: str) -> ub.TileRegion:
        """Returns the part of a tensor that has an element for each point of the tile."""
        return self._rows_of(tensor, self.box.rows, self.box.columns)

    def reduced_region(self, tensor: str) -> ub.TileRegion:
        """Returns the part of a tensor that has an element for each result."""
        return make_run(self.box.offset(tensor), self.box.results)

    def _rows_of(self, tensor: str, rows: Index, columns: Index) -> ub.TileRegion:
        stride = self.build.index(self.grid.operands[tensor].row_stride)
        axes = IndexAxis(rows, stride), IndexAxis(columns, self.build.index(1))
        return make_region(self.box.offset(tensor), axes, self.pitch, True, f"{tensor}_")

    def _is_hoisted(self, value: int) -> bool:
        """Tells whether the value is the same in all groups, or only serves to make such a one."""
        origin, frame = self.formula.origins.get(value), self.formula.reduced_frame
        feeds_one = origin and frame and frame.is_shared_by_results(origin.tensor)
        return self._may_hoist and (value in self.formula.kept or bool(feeds_one))

    def _reduced(self, tile: ValueTile, load: Load | None) -> ValueTile:
        """Describes a value that has one element for each result."""
        build, box = self.build, self.box
        down, across, placement = build.truth(False), build.truth(True), Placement()
        if self.direction is Direction.ROWS:
            is_block = self.grid.rows_are_reduced
            down, across = build.negation(is_block), build.truth(False)
            placement = Placement(_BY_ROW, build.select(is_block, 0, 1).named("step").value)
        return tile._replace(
            bounds=LoopBounds(None, box.results),
            placement=placement,
            load=None if load is None else TileLoad(self.reduced_region(load.tensor.name)),
            broadcast=Repeat(box.rows, box.columns, self.pitch, down, across),
        )

    def _uniform(self, tile: ValueTile) -> ValueTile:
        """Describes a value that is computed from scalars alone, or its spread.

        Steps on reduced values may read that too, so it fills its tile without gaps.
        """
        build = self.build
        one, count, no = build.index(1), build.index(self.room.full), build.truth(False)
        repeat = Repeat(one, count, count, no, no)
        return tile._replace(bounds=LoopBounds(None, one), is_invariant=True, broadcast=repeat)

    def _pattern(self, tensor: str) -> tuple[SSAValue, SSAValue]:
        *_, down, across = self.grid.operands[tensor]
        assert down is not None and across is not None
        return down, across

    def _small(self, tile: ValueTile, value: int, tensor: str) -> ValueTile:
        """Describes a value that lies in UB as the named input does in GM, before its broadcast."""
        build, box, (down, across) = self.build, self.box, self._pattern(tensor)
        if varies_across(self.formula, value, self.direction, self._transposes):
            across = build.truth(True)
        # An axis that broadcasts is filled completely, since a larger tile may reuse the result.
        rows = build.select(down, box.rows, box.full_rows)
        columns = build.select(across, box.columns, box.full_columns)
        has_rows = named(build.all_of([down, across]), f"{tensor}_has_rows")
        run = build.select(across, box.columns, build.select(down, box.rows, 1))
        loaded_rows = build.select(has_rows, box.rows, 1)
        count = ((loaded_rows - 1) * self.pitch + run).named(f"{tensor}_count")
        return tile._replace(
            bounds=LoopBounds(None, count),
            load=TileLoad(self._rows_of(tensor, loaded_rows, run)),
            broadcast=Repeat(rows, columns, self.pitch, down, across),
        )

    def _adapted(self, tile: ValueTile, value: int, tensor: str) -> ValueTile:
        """Describes an input that its copy or its register loads may have to broadcast."""
        build, box, (down, across) = self.build, self.box, self._pattern(tensor)
        own, offset = self.grid.operands[tensor], box.offset(tensor)
        is_adaptable = self._in_registers and value in self.formula.adaptable_inputs
        can_splat = self.formula.element_bytes[value] <= self.target.compute_bytes
        if is_adaptable and can_splat and constant_index(across) == 0:
            rows = build.select(down, box.rows, box.full_rows)
            region = make_region(offset, [IndexAxis(rows, build.index(own.row_stride))])
            return tile._replace(
                placement=Placement(_BY_ROW, build.value(1)), load=TileLoad(region)
            )
        if is_adaptable and constant_index(down) == 0 and constant_index(across):
            region = make_region(offset, [IndexAxis(box.columns, build.index(own.column_stride))])
            return tile._replace(placement=Placement(), load=TileLoad(region))

        pitch, repeats = self.pitch, build.truth(False)
        if is_adaptable:
            has_room = build.compare(pitch, "sge", self.target.lanes)
            is_constant = build.compare(own.column_stride, "eq", 0)
            repeats = named(build.all_of([is_constant, has_room]), f"{tensor}_repeats")
            pitch = build.select(down, build.select(repeats, self.target.lanes, pitch), 0)
            placement = self._placement._replace(pitch=pitch.named(f"{tensor}_pitch").value)
            is_never = constant_index(repeats) == 0
            tile = tile._replace(
                placement=placement._replace(repeats=None if is_never else repeats)
            )
        sizes = pack_axes([box.rows, box.columns], "sizes")
        shape = pack_axes([box.full_rows, box.full_columns], "shape")
        strides = pack_axes(list(map(build.index, own[:2])), f"{tensor}_strides")
        region = ub.TileRegion(offset.value, sizes, strides, pitch.value)
        return tile._replace(load=TileLoad(region, shape, repeats))
