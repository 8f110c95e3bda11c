"""The geometry of tiles: how a frame is cut, and how an operand's part of a tile arrives."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from bcast.dialects.records import Extent
from bcast.dialects.shapes import Shape
from bcast.dialects.signature import Input, Output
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
        if self.is_contiguous(strides):
            return model.load(self.elements * width)
        return model.box(self.source_axes(strides), width)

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
    arguments = zip(formula.func.args, formula.signature.parameters, strict=False)
    used = [each for value, each in arguments if isinstance(each, Input) and value.first_use]
    strides = {load.tensor.name: load.strides for load in formula.loads.values()}
    reads = [(tensor, strides.get(tensor.name)) for tensor in used]
    return extent_of(tiling, reads, formula.signature.outputs, target)


def extent_of(
    tiling: Tiling,
    reads: Sequence[tuple[Input, Shape | None]],
    outputs: Sequence[Output],
    target: Target,
) -> Extent:
    """`reads` has the strides of each input that is used, or None if it is read just once."""
    written = footprint = moved = math.prod(tiling.frame) * sum(
        output.element.bytes for output in outputs
    )
    for tensor, strides in reads if tiling.tiles else ():
        axes = zip(tiling.frame, strides or (), strict=False)
        footprint += tensor.element.bytes * math.prod(extent for extent, stride in axes if stride)
        moved += tensor.element.bytes * (
            1 if strides is None else tiling.elements_read(strides, target)
        )
    return Extent(
        tiling.frame, tiling.tile, tiling.tiles, footprint - written, written, moved - footprint
    )
