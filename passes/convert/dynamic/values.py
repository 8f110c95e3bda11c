"""Finds the current tile of a frame that is known only at launch, and each value's part of it."""

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.analysis.tiles.layout import TileLayout
from bcast.analysis.vector.loop_nest import Varies
from bcast.dialects import ub
from bcast.dialects.utils.indices import constant_index
from bcast.dialects.utils.names import set_name
from bcast.passes.convert.dynamic.groups import product
from bcast.passes.convert.dynamic.host import InputData
from bcast.passes.convert.dynamic.tile_rule import TileData
from bcast.passes.convert.loop_nest import (
    FLAT,
    LoopBounds,
    Placement,
    Repeat,
    SpreadAtLaunch,
    TileLoad,
    ValueTile,
    make_compact,
)
from bcast.passes.convert.tile_box import flattened
from bcast.passes.utils.index_builder import Index, IndexBuilder, named, unpack_axes
from bcast.passes.utils.regions import IndexAxis, make_region, make_run, region_at, span_of


class TiledFrame(NamedTuple):
    """Holds a frame as the kernel knows it: its tile, its extents, and how inputs are broadcast."""

    tile: TileData
    extents: SSAValue
    inputs: Mapping[str, InputData]
    strides: Mapping[str, SSAValue] = {}
    """These are the strides of any other operands that may have gaps."""
    origin: SSAValue | None = None
    """If the tiles form groups, this is the corner of the current group's first tile."""


def find_box(
    tile: Index, extents: SSAValue, shape: SSAValue, grid: SSAValue, origin: SSAValue | None = None
) -> ub.TileBoxOp:
    """Emits the op that locates tile number `tile`."""
    box = tile.builder.insert(ub.TileBoxOp(tile.value, extents, shape, grid, origin))
    for result, name in zip(box.results, ub.TileBoxOp.FIELDS, strict=True):
        set_name(result, name)
    return box


def find_origin(group: Index, extents: SSAValue, shape: SSAValue, grid: SSAValue) -> SSAValue:
    """Emits the corner of the first tile in a group. The groups form this `grid`."""
    box = group.builder.insert(ub.TileBoxOp(group.value, extents, shape, grid))
    return named(box.corner, "origin")


def dense_region(
    build: IndexBuilder, box: ub.TileBoxOp, extents: SSAValue, pitch: SSAValue | None
) -> ub.TileRegion:
    """Returns a dense tensor's part of a tile, which the host cuts into evenly spaced rows."""
    return _rows_region(build.index(box.offset), box, unpack_axes(build, extents)[-1], pitch)


def _rows_region(
    offset: Index, box: ub.TileBoxOp, stride: Index, pitch: SSAValue | None
) -> ub.TileRegion:
    index = offset.builder.index
    axes = IndexAxis(index(box.rows), stride), IndexAxis(index(box.columns), index(1))
    return make_region(offset, axes, pitch, is_plain=True)


class DynamicValues:
    """Describes the values in tile number `tile`. `declare` inserts ops before the loop."""

    def __init__(self, layout: TileLayout, data: TiledFrame, tile: Index, declare: IndexBuilder):
        self.layout, self.formula, self.plan = layout, layout.formula, layout.plan
        self.data, self.declare, self.build = data, declare, tile.builder
        self.box: ub.TileBoxOp | None = None
        """This is None at rank 1, where an input that is broadcast has one element."""
        if data.tile.grid is None:
            self._find_run(tile)
        else:
            self._find_box(tile)
        self._pitch = self.build.index(data.tile.pitch or self._bounds.columns)
        self._result = ValueTile(self.plan.tile_elems, self._bounds)
        if not layout.target.broadcast_in_transfer:
            self._result = self._result._replace(bounds=flattened(self._bounds, self._pitch))
        elif self._bounds.rows is not None:
            by_rows = Placement(FLAT | Varies.BY_ROW, data.tile.pitch)
            self._result = self._result._replace(placement=by_rows)
        self._small_inputs: dict[str, ValueTile] = {}

    def _find_run(self, tile: Index) -> None:
        """Locates the tile in a frame of one axis."""
        build, size = self.build, self.data.tile.tile_shape
        offset = (tile * size).named("offset")
        count = build.min((build.index(self.data.extents) - offset).named("left"), size)
        self._bounds = LoopBounds(None, count.named("count"))
        self.dense, self.invariant_columns = make_run(offset, count), build.index(size)
        self._full = LoopBounds(None, self.declare.index(size))

    def _find_box(self, tile: Index) -> None:
        """Locates the tile in a frame of several axes."""
        build, extents = self.build, self.data.extents
        shape, _, pitch, grid = self.data.tile
        assert grid is not None
        self.box = box = find_box(tile, extents, shape, grid, self.data.origin)
        rows, columns = build.index(box.rows), build.index(box.columns)
        self.dense = dense_region(build, box, extents, pitch)
        self.invariant_columns = build.index(self.plan.tile_elems)
        self._bounds = self._loop_bounds(rows, columns)
        self._bounds.columns.named("count")
        *outer, last = unpack_axes(self.declare, shape)
        self._full = LoopBounds(product(outer, "full_rows"), last.named("full_columns"))

    def _loop_bounds(self, rows: Index, columns: Index) -> LoopBounds:
        """Returns the bounds of vector work on a box with so many rows and columns."""
        build, by_rows = rows.builder, self.data.tile.by_rows
        if self.plan.fallback is not None:
            return LoopBounds(rows, columns)
        if by_rows is None:
            return LoopBounds(None, rows * columns)
        loop_rows = build.select(by_rows, rows, 1).named("rows")
        return LoopBounds(loop_rows, build.select(by_rows, columns, rows * columns))

    def rows_of(self, operand: str) -> ub.TileRegion:
        """Returns the region of an operand that is dense, or has evenly spaced rows in the tile."""
        if (strides := self.data.strides.get(operand)) is None:
            return self.dense
        build, box = self.build, self.box
        assert box is not None
        offset = build.index(region_at(build, box.corner, box.sizes, strides).offset)
        return _rows_region(offset, box, unpack_axes(build, strides)[-2], self._pitch.value)

    def tiles(self) -> list[ValueTile]:
        """Describes each value's part of the current tile."""
        values = list(map(self._tile_of, range(len(self.formula.values))))
        for value in self.layout.compact:
            make_compact(values, self.formula, value)
        for value, use in self.formula.spread_uses.items():
            if (origin := self.formula.origins[use.source]) is not None and origin.is_dynamic:
                self._spread(values, value, origin.tensor.name)
        return values

    def _tile_of(self, value: int) -> ValueTile:
        """Describes the part of the current tile that the value with this number has."""
        formula = self.formula
        if value in formula.origins:
            origin = formula.origins[value]
            if origin is None or not origin.is_dynamic:
                return self._uniform(value)
            return self._small(origin.tensor.name)
        if (load := formula.loads.get(value)) is None:
            return self._computed(value)
        if load.is_broadcast:
            return self._one_element(value)
        if not load.is_dynamic:
            return self._result._replace(load=self._never_broadcast(load.tensor.name))
        return self._maybe_broadcast(value, self.data.inputs[load.tensor.name])

    def _never_broadcast(self, name: str) -> TileLoad:
        """Returns the load of an input that fills the tile. A plan with a fallback has rows."""
        if (strides := self.data.strides.get(name)) is None or self.plan.fallback is not None:
            return TileLoad(self.rows_of(name))
        assert self.box is not None
        region = region_at(self.build, self.box.corner, self.box.sizes, strides)
        region = region._replace(pitch=self._pitch.value)
        return TileLoad(region, self.box.shape, self.build.truth(False))

    def _computed(self, value: int) -> ValueTile:
        """Describes a step's result, or the scratch of a broadcast."""
        access, spread = self.layout.access(value), self.formula.spread_of_scratch.get(value)
        tile = self._result._replace(is_invariant=access.is_invariant)
        if value in self.layout.compact:
            return tile._replace(capacity=access.span)
        return tile if spread is None else tile._replace(capacity=access.span)

    def _one_element(self, value: int) -> ValueTile:
        """Describes an input that is declared with one element, and is not read as a scalar."""
        access, zero = self.layout.access(value), self.build.index(0)
        tile = self._result._replace(is_invariant=access.is_invariant)
        if access.is_splat:
            load = TileLoad(make_run(zero, 1))
            return tile._replace(capacity=1, placement=Placement(access.varies), load=load)
        is_flat = self._bounds.rows is None and not access.is_invariant
        count = self._bounds.columns if is_flat else self.invariant_columns
        return tile._replace(load=TileLoad(make_run(zero, count, stride=0)))

    def _maybe_broadcast(self, value: int, data: InputData) -> ValueTile:
        """Describes a dynamic input, which its copy or its register loads may have to broadcast."""
        build, plan, placement = self.build, self.plan, self._result.placement
        is_adaptable = value in self.formula.adaptable_inputs
        may_hoist, may_repeat = (
            is_adaptable and plan.hoist_loads,
            is_adaptable and plan.in_registers,
        )
        is_invariant = repeats = data.is_broadcast
        if self.box is None:
            count = self.layout.target.lanes if may_repeat else self.invariant_columns
            fill = make_run(build.index(0), count, stride=0)
            load = TileLoad(self.dense, if_broadcast=(data.is_broadcast, fill))
        else:
            assert data.strides is not None
            if data.layout is not None:
                pitch, repeats = data.layout
                placement = placement._replace(pitch=pitch) if may_repeat else placement
                is_invariant = data.is_invariant or is_invariant
            region = region_at(build, self.box.corner, self.box.sizes, data.strides)
            region = region._replace(pitch=placement.pitch or self._pitch.value)
            load = TileLoad(region, self.box.shape, repeats if may_repeat else build.truth(False))
        (rows, columns), full = self._full, None
        if may_hoist and may_repeat:
            full = self._full if rows is None else self._loop_bounds(rows, columns)
        may_repeat &= constant_index(repeats) != 0
        return self._result._replace(
            placement=placement._replace(repeats=repeats if may_repeat else None),
            is_invariant=may_hoist and is_invariant,
            load=load,
            full_bounds=full,
        )

    def _uniform(self, value: int) -> ValueTile:
        """Describes a value of one element, which a later step repeats over the tile in UB."""
        build, access = self.build, self.layout.access(value)
        one, no = build.index(1), build.truth(False)
        count = build.index(self.plan.tile_elems if access.is_invariant else self._flat_count)
        return ValueTile(
            access.span,
            LoopBounds(None, one),
            is_invariant=access.is_invariant,
            load=TileLoad(make_run(build.index(0), one)),
            broadcast=Repeat(one, count, count, no, no),
        )

    def _small(self, name: str) -> ValueTile:
        """Describes a value that lies in UB as the named input does in GM, before its broadcast."""
        if name not in self._small_inputs:
            data = self.data.inputs[name]
            region, count = self._small_run(data) if self.box is None else self._small_box(name)
            is_invariant = data.is_broadcast if self.box is None else data.is_invariant
            self._small_inputs[name] = self._result._replace(
                bounds=LoopBounds(None, count.named(f"{name}_count")),
                load=TileLoad(region),
                is_invariant=(self.layout.may_hoist_at_launch and is_invariant) or False,
            )
        return self._small_inputs[name]

    def _small_run(self, data: InputData) -> tuple[ub.TileRegion, Index]:
        select = self.build.select
        count = select(data.is_broadcast, 1, self._bounds.columns)
        return make_run(select(data.is_broadcast, 0, self.dense.offset), count), count

    def _small_box(self, name: str) -> tuple[ub.TileRegion, Index]:
        build, box, by_rows, data = (
            self.build,
            self.box,
            self.data.tile.by_rows,
            self.data.inputs[name],
        )
        assert box and data.strides and data.pattern and self._bounds.rows
        down, across, *_ = data.pattern
        whole = region_at(build, box.corner, box.sizes, data.strides)
        span = span_of(build, whole)
        # An input with whole rows is loaded row by row, and any other from end to end.
        has_rows = named(build.all_of([*filter(None, [by_rows]), down, across]), f"{name}_has_rows")
        axes = [
            IndexAxis(
                build.select(has_rows, self._bounds.rows, 1), unpack_axes(build, data.strides)[-2]
            ),
            IndexAxis(build.select(has_rows, self._bounds.columns, span), build.index(1)),
        ]
        offset = build.index(named(whole.offset, f"{name}_part"))
        region = make_region(offset, axes, self._pitch, is_plain=True)
        return region, build.select(has_rows, self._flat_count, span)

    def _spread(self, values: list[ValueTile], value: int, name: str) -> None:
        """Completes the tiles of the spread that gives `value`, whose source lies as an input does.

        It does only what its readers cannot, which is nothing if the input fills the tile.
        """
        # What the host says of a list's member is known only inside the loop.
        build, use = self.declare if self.box else self.build, self.formula.spread_uses[value]
        repeat, spread = self._filling(name)
        source, (*_, down, across, _, is_compact) = values[use.source], spread
        if use.may_be_compact:
            is_ready, is_expanded = build.all_of([is_compact, across]), build.negation(is_compact)
            down, across = (
                each
                if constant_index(is_compact)
                else named(build.any_of([each, is_expanded]), role)
                for each, role in ((down, f"{name}_reads_down"), (across, f"{name}_reads_across"))
            )
            values[value] = values[value]._replace(
                compact=repeat._replace(down=down, across=across)
            )
        else:
            is_ready = build.all_of([is_compact, down, across])
            spread = spread._replace(is_compact=build.truth(False))
        is_needed = build.negation(is_ready) if value in self.layout.shortcuts.in_place else None
        values[use.source] = source._replace(broadcast=spread)
        values[value] = values[value]._replace(
            is_invariant=source.is_invariant, is_needed=is_needed
        )

    def _filling(self, name: str) -> tuple[Repeat, SpreadAtLaunch]:
        """Returns how an input repeats over this tile, and how a spread would fill one with it.

        A spread that may be hoisted fills a full tile, since later ones may be larger than this.
        """
        build, data, box = self.build, self.data.inputs[name], self.box
        is_hoisted = self.layout.may_hoist_at_launch
        if box is None:
            count, yes = self._bounds.columns, build.truth(True)
            filled = build.select(
                data.is_broadcast, self._full.columns if is_hoisted else count, count
            )
            varies = (named(build.negation(data.is_broadcast), f"{name}_varies"),) * 2
            axes = build.pack([filled.named(f"{name}_filled")]), build.pack([0])
            spread = SpreadAtLaunch(*axes, filled.value, *varies, yes, yes)
            return Repeat(build.index(1), count, count, *varies), spread
        assert data.strides and data.pattern
        shape, pitch = self.data.tile.tile_shape if is_hoisted else box.sizes, self._pitch
        repeat = Repeat(build.index(box.rows), build.index(box.columns), pitch, *data.pattern[:2])
        return repeat, SpreadAtLaunch(shape, data.strides, pitch.value, *data.pattern)

    @property
    def _flat_count(self) -> Index:
        return self._result.bounds.columns
