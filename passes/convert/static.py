"""The kernel for shapes that are known at compile time, which fold into its arithmetic."""

import math
from collections.abc import Mapping

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.dialects import ub
from bcast.dialects.records import Plan, target_of
from bcast.dialects.shapes import Shape
from bcast.passes.canonicalize_shapes.frame import strides as dense_strides
from bcast.passes.convert.variant import (
    Transfers,
    Variant,
    call_tiling,
    finish_tiling,
    start_tiling,
)
from bcast.passes.formula import Formula, Load
from bcast.passes.index_builder import Index, IndexBuilder
from bcast.passes.tiling import Tiling, launch_extent, split_transfer
from bcast.targets.model import Target


class StaticVariant(Variant):
    def __init__(self, formula: Formula, plan: Plan):
        self.name, self.target = formula.signature.name, target_of(formula.func)
        self.geometry = Tiling.within(formula.frame, plan.tile_elems)
        self.extent = launch_extent(formula, self.geometry, self.target)
        self.max_trips = self.geometry.tiles
        self.tiling = tiling_function(self.name, self.geometry)

    def tiling_data(
        self, host: IndexBuilder, cores: SSAValue, tensors: Mapping[str, SSAValue]
    ) -> dict[str, SSAValue]:
        return call_tiling(host, self.tiling, [cores])

    def transfers(
        self, build: IndexBuilder, tile: Index, data: Mapping[str, SSAValue]
    ) -> Transfers:
        return _Transfers(build, self.geometry, tile, self.target)


def tiling_function(name: str, geometry: Tiling) -> FuncOp:
    func, build = start_tiling(name, {"cores": IndexType()})
    finish_tiling(func, build.index(geometry.tiles), func.args[0], {})
    return func


class _Transfers:
    """The copies of tile number `tile`, counted row-major over the grid of tiles."""

    def __init__(self, build: IndexBuilder, tiling: Tiling, tile: Index, target: Target):
        self.build, self.tiling, self.target = build, tiling, target
        self.corner: list[Index] = []
        for axis, pieces in enumerate(tiling.grid):
            piece = tile // math.prod(tiling.grid[axis + 1 :]) if pieces > 1 else build.index(0)
            if math.prod(tiling.grid[:axis]) > 1:
                piece %= pieces
            name = "offset" if len(tiling.frame) == 1 else f"start{axis}"
            self.corner.append((piece * tiling.tile[axis]).named(name))

        axis = tiling.split_axis
        extent, self.full_length = tiling.frame[axis], tiling.tile[axis]
        self.length = build.index(self.full_length)
        if extent % self.full_length:
            left = (build.index(extent) - self.corner[axis]).named("left")
            self.length = build.min(left, self.full_length)
        self.count = self._outermost(tiling.elements).named("count")
        self.length.named("length")
        self.dense_offset = self._offset(dense_strides(tiling.frame)).named("offset")

    def store(self, tile: SSAValue, tensor: SSAValue) -> None:
        self.build.insert(ub.CopyOutOp(tile, tensor, self.dense_offset.value, self.count.value))

    def load(self, source: Load, tensor: SSAValue, tile: SSAValue) -> None:
        offset = self._offset(source.strides).named(f"{source.tensor.name}_offset")
        if self.tiling.is_contiguous(source.strides):
            self.build.insert(ub.CopyInOp(tensor, offset.value, tile, self.count.value))
            return
        axes = self.tiling.source_axes(source.strides)
        sizes = [self._outermost(axes[0].size), *(self.build.index(a.size) for a in axes[1:])]
        looped, boxed = split_transfer(axes, self.target)
        build, at = self.build, self.build.index(0)
        for depth, axis in enumerate(looped):
            body = Block([scf.YieldOp()], arg_types=[IndexType()])
            build.insert(scf.ForOp(build.value(0), sizes[depth].value, build.value(1), [], body))
            build = build.at(InsertPoint.at_start(body))
            step = build.index(body.args[0]).named(f"j{depth}")
            offset = build.index(offset) + step * axis.stride
            at = build.index(at) + step * math.prod(inner.size for inner in axes[depth + 1 :])
        box = [size.value for size in sizes[len(looped) :]], [build.value(a.stride) for a in boxed]
        build.insert(ub.NdDmaOp(tensor, offset.value, tile, *box, at.value if looped else None))

    def _outermost(self, full_size: int) -> Index:
        """This tile's size on its outermost axis, which spans the split axis."""
        return self.length * (full_size // self.full_length)

    def _offset(self, strides: Shape) -> Index:
        terms = (start * stride for start, stride in zip(self.corner, strides, strict=True))
        return sum(terms, self.build.index(0))
