"""Cuts a shape into slabs, so that arithmetic on large arrays keeps its temporaries in cache."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from bcast.shapes import Shape
from bcast.sim.arrays import Array

SLAB_ELEMENTS = 1 << 16


def keep_freed_memory() -> None:
    """Makes glibc reuse the memory of NumPy's temporaries, by freeing one large array.

    glibc returns free memory to the system when it exceeds twice the largest allocation that has
    been freed, so the temporaries of each slab would be paged in again. Without this call,
    `bcast run examples/adam.bcast` has 6 times the page faults and takes 1.3 times the CPU time.
    """
    np.empty(8 << 20, np.uint8)


class Slab(NamedTuple):
    """A slab is a box of an array's elements that are consecutive in row-major order."""

    shape: Shape
    ranges: tuple[slice, ...]

    @staticmethod
    def whole(shape: Shape) -> "Slab":
        return Slab(shape, (slice(None),) * len(shape))

    def of(self, array: Array) -> Array:
        """Returns the part of `array` that broadcasts to this slab."""
        if array.size == 1:
            return array
        ranges = zip(self.ranges[len(self.shape) - array.ndim :], array.shape, strict=True)
        return array[tuple(slice(None) if extent == 1 else each for each, extent in ranges)]


def slabs_of(shape: Shape, most: int = SLAB_ELEMENTS) -> list[Slab]:
    """Returns slabs of at most `most` elements that cover `shape`, in row-major order."""
    if (size := math.prod(shape)) <= most:
        return [Slab.whole(shape)] if size else []
    axis = next(axis for axis in range(len(shape)) if math.prod(shape[axis + 1 :]) <= most)
    inner, rows = Slab.whole(shape[axis + 1 :]), most // math.prod(shape[axis + 1 :])
    slabs = []
    for *outer, row in itertools.product(*map(range, shape[:axis]), range(0, shape[axis], rows)):
        extents = (*[1] * axis, min(rows, shape[axis] - row), *inner.shape)
        ranges = (*(slice(i, i + 1) for i in outer), slice(row, row + rows), *inner.ranges)
        slabs.append(Slab(extents, ranges))
    return slabs
