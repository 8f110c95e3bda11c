"""The frame of a call's inputs, found as the host finds it at launch."""

import math
import operator
from collections.abc import Callable, Mapping

from bcast.dialects import ub
from bcast.dialects.shapes import Shape
from bcast.dialects.views import Strided


class Frame:
    def __init__(self, output: Shape, inputs: Mapping[str, Strided]):
        """`inputs` broadcast to `output` as in NumPy."""
        self.extents: list[int] = []
        self.strides: dict[str, list[int]] = {name: [] for name in inputs}
        for axis in range(-len(output), 0) if 0 not in output else ():
            if (extent := output[axis]) == 1:
                continue
            steps = {
                name: strides[axis] if len(shape) >= -axis and shape[axis] > 1 else 0
                for name, (shape, strides, _) in inputs.items()
            }
            if self.extents and all(
                own[-1] == steps[n] * extent for n, own in self.strides.items()
            ):
                extent *= self.extents.pop()
                for own in self.strides.values():
                    own.pop()
            self._add_axis(extent, steps)
        if not self.extents:
            self._add_axis(math.prod(output), dict.fromkeys(inputs, 1))

    def _add_axis(self, extent: int, steps: Mapping[str, int]) -> None:
        self.extents.append(extent)
        for name, own in self.strides.items():
            own.append(steps[name])

    @property
    def rank(self) -> int:
        """The kernel for one axis takes no strides, so an input with gaps needs another."""
        has_gaps = any(own[-1] > 1 for own in self.strides.values())
        return max(len(self.extents), 1 + has_gaps)


def tile_box(
    tile: int, extents: Shape, shape: Shape, grid: Shape
) -> tuple[Shape, Shape, int, int, int]:
    """A tile's corner and sizes, and its offset in a dense tensor, and its rows and columns."""
    corner: list[int] = []
    for size, pieces in zip(reversed(shape), reversed(grid), strict=True):
        tile, piece = divmod(tile, max(pieces, 1))
        corner.insert(0, piece * size)
    sizes = tuple(
        min(size, n - start) for n, size, start in zip(extents, shape, corner, strict=True)
    )
    offset = sum(start * math.prod(extents[axis + 1 :]) for axis, start in enumerate(corner))
    return tuple(corner), sizes, offset, math.prod(sizes[:-1]), sizes[-1]


def footprint(corner: Shape, sizes: Shape, strides: Shape) -> tuple[int, int]:
    first = sum(map(operator.mul, corner, strides))
    return first, 1 + sum((size - 1) * step for size, step in zip(sizes, strides, strict=True))


PLACES: dict[type, Callable[..., tuple[object, ...]]] = {
    ub.TileBoxOp: tile_box,
    ub.FootprintOp: footprint,
}
