"""Computes where a tile lies in a frame of several axes, and in a tensor with any strides."""

import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from bcast.dialects import ub
from bcast.shapes import Shape
from bcast.sim.arrays import Array
from bcast.targets.transfers import MOST_ROWS


def compute_box(op: ub.TileBoxOp | ub.FootprintOp, values: dict[SSAValue, Any]) -> None:
    """Evaluates `op` on its operands in `values`, and stores its results there."""
    operands = [values[each] for each in op.operands]
    results = tile_box(*operands) if isinstance(op, ub.TileBoxOp) else _footprint(*operands)
    values.update(zip(op.results, results, strict=True))


def tile_box(
    tile: int, extents: Shape, shape: Shape, grid: Shape, origin: Shape = ()
) -> tuple[Shape, Shape, int, int, int]:
    """Returns a tile's corner, sizes, offset in a dense tensor, rows and columns."""
    corner: list[int] = []
    for size, pieces in zip(reversed(shape), reversed(grid), strict=True):
        tile, piece = divmod(tile, max(pieces, 1))
        corner.insert(0, piece * size)
    if origin:
        corner = list(map(operator.add, corner, origin))
    sizes = tuple(
        min(size, n - start) for n, size, start in zip(extents, shape, corner, strict=True)
    )
    offset = sum(start * math.prod(extents[axis + 1 :]) for axis, start in enumerate(corner))
    return tuple(corner), sizes, offset, math.prod(sizes[:-1]), sizes[-1]


def _footprint(corner: Shape, sizes: Shape, strides: Shape) -> tuple[int, int]:
    return offset_of(corner, strides), span_of(sizes, strides)


def offset_of(index: Shape, strides: Shape) -> int:
    """Returns the offset of the element at `index` in a tensor with these strides."""
    offset: int = sum(map(operator.mul, index, strides))
    return offset


def offsets_in(sizes: Shape, strides: Shape) -> Array:
    """Returns the offset of each element of a box, in row-major order."""
    offsets = np.zeros(1, np.int64)
    for size, stride in zip(sizes, strides, strict=True):
        offsets = np.add.outer(offsets, np.arange(size) * stride).ravel()
    return offsets


def span_of(sizes: Shape, strides: Shape) -> int:
    """Returns the number of elements from a box's first to its last, including gaps."""
    return 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))


def row_stride(axes: Sequence[tuple[int, int]]) -> int:
    """Returns the distance between a box's first two rows, or the length of its only one."""
    return next((apart for size, apart in reversed(axes[:-1]) if size > 1), axes[-1][0])


def is_plain_box(axes: Sequence[tuple[int, int]], pitch: int, width: int, block_bytes: int) -> bool:
    """Returns whether `bcast::LoadBox` loads these sizes and strides by a plain copy."""
    *outer, (columns, step) = axes
    rows, stride = 1, row_stride(axes)
    for size, apart in reversed(outer):
        if size > 1 and (not stride or apart != rows * stride):
            return False
        rows *= size
    adjoin = rows == 1 or columns == stride == pitch
    return step == 1 and (adjoin or (rows <= MOST_ROWS and pitch * width % block_bytes == 0))
