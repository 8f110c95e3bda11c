"""The frame of a call's inputs, found as the host finds it at launch."""

import math
from collections.abc import Mapping

from bcast.dialects.shapes import Shape


class Frame:
    def __init__(self, output: Shape, inputs: Mapping[str, Shape]):
        """`inputs` broadcast to `output` as in NumPy."""
        self.extents: list[int] = []
        self._has_axis: dict[str, list[bool]] = {name: [] for name in inputs}
        for axis in range(-len(output), 0) if 0 not in output else ():
            has = {name: len(shape) >= -axis and shape[axis] > 1 for name, shape in inputs.items()}
            if output[axis] == 1:
                continue
            if self.extents and all(has[name] == own[-1] for name, own in self._has_axis.items()):
                self.extents[-1] *= output[axis]
            else:
                self._add_axis(output[axis], has)
        if not self.extents:
            self._add_axis(math.prod(output), dict.fromkeys(inputs, True))

    def _add_axis(self, extent: int, has: Mapping[str, bool]) -> None:
        self.extents.append(extent)
        for name, own in self._has_axis.items():
            own.append(has[name])

    def is_broadcast(self, name: str) -> bool:
        return not all(self._has_axis[name])

    def padded_extents(self, rank: int) -> Shape:
        return (1,) * (rank - len(self.extents)) + tuple(self.extents)

    def padded_strides(self, name: str, rank: int) -> Shape:
        strides, step = [], 1
        for extent, has in reversed(list(zip(self.extents, self._has_axis[name], strict=True))):
            strides.append(step if has else 0)
            step *= extent if has else 1
        return (0,) * (rank - len(strides)) + tuple(reversed(strides))


def tile_box(
    tile: int, extents: Shape, shape: Shape, grid: Shape
) -> tuple[Shape, Shape, int, int, int]:
    """A tile's corner and sizes, and its offset in a dense tensor, and its rows and columns."""
    corner: list[int] = []
    for size, pieces in zip(reversed(shape), reversed(grid), strict=True):
        tile, piece = divmod(tile, pieces)
        corner.insert(0, piece * size)
    sizes = tuple(
        min(size, n - start) for n, size, start in zip(extents, shape, corner, strict=True)
    )
    offset = sum(start * math.prod(extents[axis + 1 :]) for axis, start in enumerate(corner))
    return tuple(corner), sizes, offset, math.prod(sizes[:-1]), sizes[-1]
