"""The common frame of shapes that broadcast together: pad, drop, normalise, merge."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from bcast.dialects.shapes import Shape


class CanonicalShapes(NamedTuple):
    frame: Shape
    shapes: list[Shape]


def canonical_shapes(shapes: Sequence[Shape]) -> CanonicalShapes:
    """`shapes` must broadcast together."""
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    if any(0 in shape for shape in padded):
        return CanonicalShapes((0,), [(0,) if 0 in shape else (1,) for shape in padded])

    axes = [extents for extents in zip(*padded, strict=True) if max(extents) > 1]
    # Neighbouring axes merge when the same tensors are broadcast on them.
    merged = [
        tuple(map(math.prod, zip(*group, strict=True)))
        for _, group in groupby(axes, key=lambda extents: [extent == 1 for extent in extents])
    ] or [(1,) * len(shapes)]
    return CanonicalShapes(tuple(map(max, merged)), list(zip(*merged, strict=True)))


def strides(shape: Shape) -> Shape:
    """Row-major, in elements, and 0 on the axes that are broadcast."""
    return tuple(0 if n == 1 else math.prod(shape[axis + 1 :]) for axis, n in enumerate(shape))
