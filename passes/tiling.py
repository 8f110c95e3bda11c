"""The geometry of tiles: how a frame is cut, and how an operand's part of a tile arrives."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bcast.dialects.records import Extent
from bcast.dialects.shapes import Shape
from bcast.dialects.signature import Input
from bcast.passes.formula import Formula
from bcast.support.numbers import ceil_div
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Target


class Axis(NamedTuple):
    size: int
    stride: int


@dataclass(frozen=True)
class Tiling:
    """A tile is whole on the inner axes, a piece of the split axis, and 1 on the outer axes."""

    frame: Shape
    tile: Shape

    @staticmethod
    def within(frame: Shape, elements: int) -> "Tiling":
        """The largest such tile of at most `elements`."""
        inner = (math.prod(frame[axis + 1 :]) for axis in range(len(frame)))
        tile = (max(1, min(n, elements // size)) for n, size in zip(frame, inner, strict=True))
        return Tiling(frame, tuple(tile))

    @cached_property
    def grid(self) -> Shape:
        return tuple(map(ceil_div, self.frame, self.tile))

    @property
    def split_axis(self) -> int:
        return max((axis for axis, pieces in enumerate(self.grid) if pieces > 1), default=0)

    @property
    def tiles(self) -> int:
        return math.prod(self.grid)

    @property
    def elements(self) -> int:
        return math.prod(self.tile)

    def source_axes(self, strides: Shape) -> list[Axis]:
        """The box that a full tile reads, outermost axis first, with contiguous axes merged."""
        axes: list[Axis] = []
        for axis in map(Axis, self.tile, strides):
            if axis.size == 1:
                continue
            if axes and axes[-1].stride == axis.size * axis.stride:
                axis = Axis(axes.pop().size * axis.size, axis.stride)
            axes.append(axis)
        return axes

    def is_contiguous(self, strides: Shape) -> bool:
        return [axis.stride for axis in self.source_axes(strides)] in ([], [1])

    def load_cost(self, strides: Shape, width: int, model: CostModel) -> Cost:
        timing = model.target.timing
        if self.is_contiguous(strides):
            return model.copy(timing.load, self.elements * width, self.elements * width)
        looped, boxed = split_transfer(self.source_axes(strides), model.target)
        written = math.prod(axis.size for axis in boxed)
        read = math.prod(axis.size for axis in boxed if axis.stride)
        transfers = math.prod(axis.size for axis in looped)
        return model.copy(timing.nddma, written * width, read * width).repeated(transfers)

    def elements_read(self, strides: Shape, target: Target) -> int:
        """Over the whole launch, counting what one transfer broadcasts once."""
        looped, boxed = split_transfer(self.source_axes(strides), target)
        if looped:
            return math.prod(self.frame) // math.prod(a.size for a in boxed if not a.stride)
        axes = zip(self.frame, self.grid, strides, strict=True)
        return math.prod(extent if stride else pieces for extent, pieces, stride in axes)


def split_transfer(axes: list[Axis], target: Target) -> tuple[list[Axis], list[Axis]]:
    """The outer axes that need a software loop, and the inner ones that one transfer covers."""
    return axes[: -target.transfer_max_dims], axes[-target.transfer_max_dims :]


def launch_extent(formula: Formula, tiling: Tiling, target: Target) -> Extent:
    sizes = {
        tensor.name: math.prod(map(int, tensor.shape)) * tensor.element.bytes
        for argument, tensor in zip(formula.func.args, formula.signature.parameters, strict=False)
        if isinstance(tensor, Input) and argument.first_use is not None and tiling.tiles
    }
    loaded = {load.tensor.name for load in formula.loads.values()}
    scalars = sum(size for name, size in sizes.items() if name not in loaded)
    stores = math.prod(tiling.frame) * sum(each.element.bytes for each in formula.signature.outputs)
    copies = sum(
        tiling.elements_read(load.strides, target) * load.tensor.element.bytes
        for load in formula.loads.values()
    )
    footprint = sum(sizes.values()) + stores
    return Extent(tiling.frame, tiling.tile, tiling.tiles, footprint, scalars + copies + stores)
