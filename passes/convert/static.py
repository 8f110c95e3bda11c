"""Builds the loop nest of an element-wise operator whose tile the planner has chosen.

Known extents and strides fold into the kernel's arithmetic. In a static frame, the host only shares
the tiles among the cores. If outer extents are open, it passes them too, and shortens the tile when
there would be too few.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType, IntAttr
from xdsl.ir import Attribute, SSAValue

from bcast.analysis.formula import Formula
from bcast.analysis.images import Image
from bcast.analysis.tiles.access import TileAccess
from bcast.analysis.tiles.imaged_layout import ImagedLayout, layout_for
from bcast.analysis.tiles.shortening import planning_frame, shortened_axes, shortened_sizes
from bcast.analysis.tiles.tiling import Tiling
from bcast.analysis.vector.loop_nest import Varies
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import Plan
from bcast.passes.convert.core_split import (
    CoreSplit,
    TilePosition,
    build_tile_loops,
    split_over_cores,
)
from bcast.passes.convert.dynamic.bypass import bypass_cache, overflows_cache
from bcast.passes.convert.dynamic.tile_rule import COUNTING_TILES, grid_of
from bcast.passes.convert.host_frame import name_extents
from bcast.passes.convert.loop_nest import (
    FLAT,
    Gather,
    ImageOperands,
    Iteration,
    LaunchSite,
    LoopBounds,
    LoopNest,
    Placement,
    Repeat,
    TileLoad,
    ValueTile,
    make_compact,
)
from bcast.passes.convert.tile_box import TileBox, flattened
from bcast.passes.convert.tiling_data import TilingFunction, finish_function, start_function
from bcast.passes.utils.index_builder import Index, IndexBuilder, IndexLike, pack_axes, unpack_axes
from bcast.passes.utils.regions import axes_of, make_run, span_of
from bcast.shapes import Shape, show
from bcast.shapes.signature import Input, Output


class _Results(NamedTuple):
    used_cores: SSAValue
    split: CoreSplit
    tile_shape: SSAValue | None = None
    grid: SSAValue | None = None


class OpenData(NamedTuple):
    """Describes a frame with open extents. Only the indices that are not constants are passed."""

    extents: SSAValue
    tile_shape: SSAValue
    grid: SSAValue
    strides: dict[str, SSAValue]
    overflows_cache: SSAValue | None


class StaticData(NamedTuple):
    """Holds the tiling data of a kernel whose tile is planned."""

    split: CoreSplit
    open: OpenData | None


class _Cut(NamedTuple):
    """Holds, for each axis, the frame's extent, the size of a full tile and the number of tiles."""

    extents: Sequence[Index]
    tile: Sequence[Index]
    grid: Sequence[Index]

    @staticmethod
    def of(tiling: Tiling, data: OpenData | None, build: IndexBuilder) -> "_Cut":
        if data is None:
            planned = tiling.frame, tiling.tile, tiling.grid
            return _Cut(*([*map(build.index, each)] for each in planned))
        extents, sizes, grid = (unpack_axes(build, each) for each in data[:3])
        # The host's size is never the larger, but later passes read the bound off this minimum.
        bounded = enumerate(map(build.min, sizes, tiling.tile))
        return _Cut(extents, [each.named(f"full{axis}") for axis, each in bounded], grid)


class StaticNest(LoopNest[StaticData]):
    """This nest loops over planned tiles, whose layout in UB is known at compile time."""

    def __init__(self, formula: Formula, plan: Plan):
        super().__init__(formula, plan)
        self.tiling = tiling = Tiling.planned(planning_frame(formula), plan)
        self.layout = layout_for(formula, tiling, plan, self.target)
        self._images = {image.value: image for image in formula.images}
        self.launch_summary, self.shortcuts = self.layout.launch_summary, self.layout.shortcuts
        if formula.declared is not None:
            self.launch_summary = replace(self.launch_summary, frame=formula.declared.shape)
        self._shortened = shortened_axes(self.layout)
        self._walked = sorted({*tiling.walked_axes, *self._shortened})
        self._open_strides: Mapping[str, SSAValue] = {}
        self._tiling = self._tiling_function()
        self.host_functions = [self._tiling.func]

    def _tiling_function(self) -> TilingFunction[_Results]:
        tiling, open_axes = self.tiling, self.formula.open_axes
        arguments: dict[str, Attribute] = {"cores": IndexType()}
        if open_axes:
            arguments = {"extents": ub.AxesType(IntAttr(len(tiling.frame)))} | arguments
        func, build = start_function(f"{self.name}.tiling", arguments, self._comment())
        cores, core_groups = func.args[-1], None
        if tiling.groups > 1:
            core_groups = build.min(cores, build.constant(tiling.groups, "kTileGroups")).named(
                "core_groups", "The tiles of a group reuse an input, so each goes to its own cores."
            )
        if not open_axes:
            name = "kTilesInAGroup" if tiling.groups > 1 else "kTiles"
            tiles = build.constant(tiling.tiles // tiling.groups, name)
            return finish_function(func, _Results(*split_over_cores(tiles, cores, core_groups)))

        given = [
            each if axis in open_axes else build.constant(tiling.frame[axis], f"kExtent{axis}")
            for axis, each in enumerate(unpack_axes(build, func.args[0]))
        ]
        name_extents(given, self.formula.declared)
        total = math.prod(given[1:], start=given[0]).named("total")
        why = "An empty frame is cut as if it had elements, so that nothing is divided by 0."
        extents = [
            build.max(each, 1).named(f"extent{axis}", why * (axis == open_axes[0]))
            for axis, each in enumerate(given)
        ]
        shorter = shortened_sizes(build, self.layout, self.plan, extents, total, build.index(cores))
        sizes = [
            shorter.get(axis, build.constant(size, f"kPlannedSize{axis}")).named(f"size{axis}")
            for axis, size in enumerate(tiling.tile)
        ]
        grid = grid_of(extents, sizes)
        tiles = math.prod((grid[axis] for axis in self._walked), start=build.min(total, 1))
        used, split = split_over_cores(tiles.named("tiles", COUNTING_TILES), cores, core_groups)
        results = _Results(used, split, pack_axes(sizes, "tile_shape"), pack_axes(grid, "grid"))
        return finish_function(func, results)

    def _comment(self) -> str:
        declared, tile = self.formula.declared, show(self.tiling.tile)
        frame = f"[{', '.join(map(str, declared.extents if declared else self.tiling.frame))}]"
        if self.formula.open_axes:
            return f"Cuts the frame {frame} into tiles of at most {tile}, which the cores share."
        return f"Shares the tiles of {tile}, which make up the frame {frame}, among the cores."

    def prepare_launch(self, site: LaunchSite) -> tuple[LaunchSite, StaticData]:
        formula, tiling, host, frame = self.formula, self.tiling, site.build, site.frame
        if formula.declared is None:
            cores, split, *_ = self._tiling.call(host, [site.cores])
            return site._replace(cores=cores), StaticData(split, None)
        arguments = [frame.extents, site.cores] if formula.open_axes else [site.cores]
        cores, split, *results = self._tiling.call(host, arguments)

        def packed(result: SSAValue | None, planned: Shape, axes: set[int], name: str) -> SSAValue:
            found = unpack_axes(host, result) if result else [*map(host.index, planned)]
            indices = enumerate(_merged(found, planned, axes))
            return pack_axes([each.named(f"{name}{axis}") for axis, each in indices], name)

        shorter = {axis for axis in self._shortened if tiling.tile[axis] > 1}
        data = OpenData(
            frame.extents,
            packed(results[0], tiling.tile, shorter, "size"),
            packed(results[1], tiling.grid, {*shorter, *formula.open_axes}, "pieces"),
            {name: frame.strides(name) for name in formula.declared.strides},
            overflows_cache(formula, self.plan, frame.sizes, {}) if formula.open_axes else None,
        )
        return site._replace(cores=cores), StaticData(split, data)

    def bypass_cache(
        self, build: IndexBuilder, tensors: Mapping[str, SSAValue], data: StaticData
    ) -> None:
        if data.open and data.open.overflows_cache:
            return bypass_cache(self.formula, build, tensors, data.open.overflows_cache, {})
        for value in self.layout.bypassing:
            build.insert(ub.BypassCacheOp(tensors[self.formula.loads[value].tensor.name]))

    def build_loops(
        self, core: Index, declare: IndexBuilder, tensors: Mapping[str, SSAValue], data: StaticData
    ) -> Iteration:
        formula, tiling = self.formula, self.tiling
        most = None if formula.open_axes else tiling.tiles // tiling.groups
        cut = _Cut.of(tiling, data.open, declare)
        self._open_strides = data.open.strides if data.open else {}
        position = build_tile_loops(core, data.split, tiling.groups, most, self.plan.versions)
        box, invariant_box = self._boxes(position, cut)
        stores = {}
        for value, outputs in formula.stores.items():
            dense = self.layout.dense(value)
            for output in outputs:
                strides = self._strides(output, box)
                stores[output.name] = (
                    self._image_region(self._images[value], box)
                    if value in self._images
                    else box.region(strides, dense.varies, dense.pitch)
                )
        accesses = map(self.layout.access, range(len(formula.values)))
        values = [
            self._value_tile(value, access, invariant_box if access.is_invariant else box, cut)
            for value, access in enumerate(accesses)
        ]
        for value in self.layout.compact:
            source = formula.spread_uses[value].source
            make_compact(values, formula, value, self._repeat(source, box))
        return Iteration(box.build, position.is_first, values, stores, invariant_box.bounds.columns)

    def _boxes(self, position: TilePosition, cut: _Cut) -> tuple[TileBox, TileBox]:
        """Returns the box of the current tile, and that of its loop-invariant values.

        Those must also serve the later tiles of the loop, which may be longer than the first.
        """
        tiling, build = self.tiling, position.tile.builder
        corner, is_1d = [build.index(0)] * len(tiling.frame), len(tiling.frame) == 1
        one = build.index(1)
        # The groups, and the tiles in one, are both numbered row-major.
        for number, axes in (
            (position.group, tiling.group_axes),
            (position.tile, self._walked),
        ):
            for depth, axis in enumerate(axes):
                later = math.prod((cut.grid[each] for each in axes[depth + 1 :]), start=one)
                piece = number // later
                start = (piece % cut.grid[axis] if depth else piece) * cut.tile[axis]
                corner[axis] = build.index(start.named("offset" if is_1d else f"start{axis}"))

        sizes, invariant_sizes = [], []
        for axis, (extent, full) in enumerate(zip(cut.extents, cut.tile, strict=True)):
            size = build.index(full)
            is_known = isinstance(extent.known, int) and isinstance(full.known, int)
            if full.known != 1 and not (is_known and (extent % full).known == 0):
                left = (build.index(extent) - corner[axis]).named(
                    "left" if is_1d else f"left{axis}"
                )
                size = build.min(left, full)
            sizes.append(size)
            invariant_sizes.append(build.index(full) if axis in self._walked else size)
        box = TileBox(
            build, corner, sizes, tiling.by_rows, tiling.tile * (len(self._shortened) > 1)
        )
        # Reading `bounds` names the row and column counts, so "length" goes only to another size.
        _ = box.bounds
        sizes[tiling.split_axis].named("length")
        return box, box._replace(sizes=invariant_sizes)

    def _strides(self, operand: Input | Output, box: TileBox) -> Sequence[IndexLike]:
        """Returns an operand's strides, of which the host passes those that are open."""
        if operand.name in self._open_strides:
            return unpack_axes(box.build, self._open_strides[operand.name])
        return self.formula.access_of(operand).strides

    def _value_tile(self, value: int, access: TileAccess, box: TileBox, cut: _Cut) -> ValueTile:
        formula, varies = self.formula, self.layout.varies(value)
        pitch = box.build.value(access.pitch) if Varies.BY_ROW in varies else None
        bounds, placement = box.bounds, Placement(varies, pitch)
        if not self.layout.loops_over_rows:
            bounds = flattened(bounds, self.layout.pitch(value))
        tile = ValueTile(access.capacity(self.target), bounds, placement, access.is_invariant)
        if value in self._images:
            return self._image(self._images[value], box, tile, cut)
        if value in formula.origins:
            return self._small(value, box, tile)
        if value not in formula.loads:
            return tile
        prefix, strides = f"{formula.name(value)}_", self._strides(formula.loads[value].tensor, box)
        return tile._replace(
            load=TileLoad(box.region(strides, access.varies, access.pitch, prefix))
        )

    def _image(self, image: Image, box: TileBox, tile: ValueTile, cut: _Cut) -> ValueTile:
        """Completes the tile of an image."""
        assert isinstance(self.layout, ImagedLayout)
        build, region = box.build, self._image_region(image, box)
        assert region.steps is not None
        shape = pack_axes(
            list(map(build.index, self.layout.box_of(image)[0])), f"{image.name}_shape"
        )
        slice_size = build.value(self.layout.images[image.value].slice)
        load = None if image.is_stored else TileLoad(region)
        used = pack_axes([build.index(len(image.parts)), *cut.tile], f"{image.name}_used")
        return tile._replace(load=load, image=ImageOperands(shape, region.steps, slice_size, used))

    def _image_region(self, image: Image, box: TileBox) -> ub.TileRegion:
        assert isinstance(self.layout, ImagedLayout)
        layout, (_, strides) = self.layout.images[image.value], self.layout.box_of(image)
        build, prefix = box.build, f"{image.name}_"

        def packed(indices: Sequence[IndexLike], name: str) -> SSAValue:
            return pack_axes(list(map(build.index, indices)), prefix + name)

        def within_tile(numbers: Sequence[int]) -> list[int]:
            """Leaves out those of the outer axes, which are nominal if the frame is open."""
            outer = range(1, 1 + max(self.formula.open_axes, default=0))
            return [0 if axis in outer else each for axis, each in enumerate(numbers)]

        steps = packed(within_tile(layout.steps), "steps")
        return ub.TileRegion(
            box.offset(self._strides(image.operands[0], box), prefix).value,
            packed([len(image.parts), *box.sizes], "sizes"),
            packed(within_tile(strides), "strides"),
            build.value(layout.pitch),
            steps=steps,
        )

    def _small(self, value: int, box: TileBox, tile: ValueTile) -> ValueTile:
        """Completes the tile of a value that lies in UB as it does in GM, until it is broadcast."""
        build, name, pattern = box.build, self.formula.name(value), self.layout.pattern(value)
        whole = self._whole_region(value, box)
        broadcast = Gather(whole.sizes, whole.strides) if pattern.axes else self._repeat(value, box)
        if pattern.down and pattern.across:
            return tile._replace(load=TileLoad(whole), broadcast=broadcast)
        span = span_of(build, whole).named(f"{name}_span")
        load = TileLoad(make_run(build.index(whole.offset), span))
        return tile._replace(bounds=LoopBounds(None, span), load=load, broadcast=broadcast)

    def _whole_region(self, value: int, box: TileBox) -> ub.TileRegion:
        """Returns a small value's part of the box, with a stride of 0 where it is broadcast."""
        origin, prefix = self.formula.origins[value], f"{self.formula.name(value)}_"
        strides = [0] * len(box.sizes) if origin is None else self._strides(origin.tensor, box)
        return box.region(strides, FLAT | Varies.BY_ROW, self.layout.pitch(value), prefix)

    def _repeat(self, value: int, box: TileBox) -> Repeat:
        """Returns the repeat that fills the box with a small value."""
        build, pattern, pitch = box.build, self.layout.pattern(value), self.layout.pitch(value)
        rows, columns = box.bounds.rows or build.index(1), box.bounds.columns
        if pattern.row_length:
            (rows, _), (columns, _) = axes_of(build, self._whole_region(value, box))
            pitch = pattern.row_length
        directions = build.truth(pattern.down), build.truth(pattern.across)
        return Repeat(rows, columns, build.index(pitch), *directions)


def _merged(found: Sequence[Index], planned: Shape, axes: Collection[int]) -> list[Index]:
    """Returns what was `found` at launch on those `axes`, and what was planned on the others."""
    build = found[0].builder
    return [found[axis] if axis in axes else build.index(n) for axis, n in enumerate(planned)]
