"""Emits the host's tiling of a matmul, and tells the kernel the shapes that are dynamic."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType, IntAttr
from xdsl.ir import SSAValue

from bcast.analysis.matmul.problem import FULL, MatmulProblem
from bcast.analysis.vector.loop_nest import Varies
from bcast.dialects import ub
from bcast.dialects.cube.attributes import CubePlan
from bcast.dialects.utils.names import set_name
from bcast.passes.convert.core_split import USED_CORES
from bcast.passes.convert.tiling_data import (
    TilingFunction,
    finish_function,
    named_values,
    start_function,
)
from bcast.passes.utils.index_builder import Index, IndexBuilder, named, unpack_axes
from bcast.shapes.frame.dynamic import rank_tiers

_LEAST_SIDES = {
    "large": (64, "Fill that room with more tiles, but keep their sides long."),
    "small": (16, "Take shorter sides only if cores would still be idle."),
}


class MatmulTile(NamedTuple):
    """Holds the tile that the host has chosen, if shapes are dynamic, and the number of tiles."""

    tile_heads: SSAValue | None = None
    tile_rows: SSAValue | None = None
    tile_columns: SSAValue | None = None
    tiles: SSAValue | None = None


class MatmulSizes(NamedTuple):
    """Holds the sizes of the product. One that is known at compile time is None."""

    batch: SSAValue | None = None
    m: SSAValue | None = None
    n: SSAValue | None = None
    k: SSAValue | None = None


class BatchData(NamedTuple):
    """Locates a head of a dynamic batch. A factor that all heads share has no strides."""

    extents: SSAValue
    output_strides: SSAValue
    lhs_strides: SSAValue | None
    rhs_strides: SSAValue | None


class MatmulData(NamedTuple):
    """Holds the tiling data of a kernel with a matmul."""

    cores: SSAValue
    tile: MatmulTile
    sizes: MatmulSizes
    batch: BatchData | None
    strides: dict[str, SSAValue]
    """An element-wise input has these if they do not follow from the output's."""


class _Results(NamedTuple):
    used_cores: SSAValue
    tile: MatmulTile


class MatmulTiling:
    """Builds the tiling function of a matmul, and emits the call to it.

    If shapes are dynamic, the host shrinks the planned tile until the cores have even shares.
    """

    def __init__(self, problem: MatmulProblem, plan: CubePlan):
        self.problem, self.plan = problem, plan
        self.function = self._function()

    def compute(
        self, host: IndexBuilder, cores: SSAValue, tensors: Mapping[str, SSAValue]
    ) -> MatmulData:
        """Emits the host's call of the tiling function, and returns the tiling data."""
        problem = self.problem
        if problem.frame is not None:
            return MatmulData(*self.function.call(host, [cores]), MatmulSizes(), None, {})
        (rank,) = rank_tiers(problem.signature)
        axes = ub.AxesType(IntAttr(rank))
        frame = named(host.insert(ub.FrameExtentsOp(axes)).result, "extents")
        *outer, m, n = unpack_axes(host, frame)
        k = host.insert(ub.FrameDepthOp(IndexType())).result
        found = [each.value for each in (math.prod(outer, start=host.index(1)), m, n)]
        tiling = self.function.call(host, [*found, cores])
        pairs = zip((*found, k), problem.known, strict=True)
        sizes = MatmulSizes(*(value if known is None else None for value, known in pairs))

        def strides_of(name: str) -> SSAValue:
            return host.insert(ub.FrameStridesOp(axes, tensors[name])).result

        batch = None
        if outer:
            output_strides = strides_of(problem.signature.outputs[0].name)
            lhs, rhs = (
                host.insert(ub.FactorStridesOp(axes, side)).result if factor.is_batched else None
                for factor, side in zip(problem.sides, ub.Side, strict=True)
            )
            batch = BatchData(frame, output_strides, lhs, rhs)
        implied = (FULL, Varies(0)) if outer else (FULL, Varies(0), Varies.BY_LANE)
        needed = (each.name for each in problem.loaded if problem.variation(each) not in implied)
        data = MatmulData(*tiling, sizes, batch, {name: strides_of(name) for name in needed})
        for name, value in named_values(data):
            set_name(value, value.name_hint or name)
        return data

    def _function(self) -> TilingFunction[_Results]:
        problem, plan = self.problem, self.plan
        names = ["cores"] if problem.frame else ["batch", "m", "n", "cores"]
        name = f"{problem.signature.name}.tiling"
        comment = "Counts the tiles of the product, which the cores take in turn."
        if problem.frame is None:
            comment = "Cuts `batch` products of m by n into tiles, which the cores take in turn."
        func, build = start_function(name, dict.fromkeys(names, IndexType()), comment)
        *given, cores = map(build.index, func.args)
        batch, m, n = given or map(build.index, problem.sizes[:3])
        heads = build.constant(plan.heads, "kPlannedHeads")
        rows, columns = (
            build.constant(plan.rows, "kPlannedRows"),
            build.constant(plan.columns, "kPlannedColumns"),
        )
        if problem.frame is None:
            if plan.heads > 1:
                heads = build.min(build.max(batch // cores, 1), heads).named(
                    "tile_heads",
                    "A tile takes several small products, if every core still gets one.",
                )
            groups = build.max(batch.ceil_div(heads), 1).named("groups")
            rows, columns = self._shrunk(m, n, rows, columns, groups, cores)
        tiles = batch.ceil_div(heads) * m.ceil_div(rows) * n.ceil_div(columns)
        if isinstance(tiles.known, int):
            tiles = build.constant(tiles.known, "kTiles")
        tiles.named("tiles", "Each side of a tile is an even piece, in whole blocks of the Cube.")
        used = build.min(cores, build.max(tiles, 1)).named("used_cores", USED_CORES)
        if problem.frame is not None:
            return finish_function(func, _Results(used.value, MatmulTile()))
        shape = rows.named("tile_rows"), columns.named("tile_columns"), tiles
        tile = MatmulTile(heads.value if plan.heads > 1 else None, *(each.value for each in shape))
        return finish_function(func, _Results(used.value, tile))

    def _shrunk(
        self, m: Index, n: Index, rows: Index, columns: Index, groups: Index, cores: Index
    ) -> tuple[Index, Index]:
        """Returns a tile's rows and columns, so that the tiles fill the last round of the cores.

        The rounds stay as many as the planned tile needs, and no tile becomes long and thin.
        """
        build = m.builder
        down = build.max(m.ceil_div(rows), 1).named("least_down")
        across = build.max(n.ceil_div(columns), 1).named("least_across")
        rounds = (groups * down * across).ceil_div(cores).named("rounds")
        room = (rounds * cores // groups).named(
            "room",
            "The rounds that the planned tile needs have room for so many tiles of each product.",
        )
        for size, (number, why) in _LEAST_SIDES.items():
            side = build.constant(number, f"k{size.title()}Side")
            down = build.max(down, build.min(room // across, m // side)).named(f"{size}_down")
            across = build.max(across, build.min(room // down, n // side)).named(
                f"{size}_across", why
            )
        left, right = (side.granule for side in self.problem.sides)
        return (
            _piece(m, down, build.constant(left, "kRowGranule")),
            _piece(n, across, build.constant(right, "kColumnGranule")),
        )


def _piece(extent: Index, count: Index, granule: Index) -> Index:
    """Returns the size of each of `count` even pieces, as a positive multiple of `granule`."""
    return extent.builder.max(extent.ceil_div(count).round_up(granule), granule)
