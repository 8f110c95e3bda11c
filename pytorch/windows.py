"""Describes a strided access as slices of a dense tensor, so that no strided kernel is needed."""

import math
from itertools import pairwise
from typing import NamedTuple

from bcast.pytorch.indexing import AffineIndex, Extents
from bcast.pytorch.sizes import GraphSizes, LeftToPyTorch
from bcast.shapes import MAX_RANK
from bcast.shapes.extents import Extent, are_numbers, exact_quotient
from bcast.shapes.layout import IndexSpan

_OVERLAPPING = "an operand is no slice of a dense tensor"


class DenseWindow(NamedTuple):
    """A window is a dense tensor of this `shape` that begins at `start` in another's memory."""

    start: Extent
    shape: Extents
    axes: tuple[int | None, ...]
    """This has the frame's axis for each of the window's, or None if one index of it is read."""


class WindowSlice(NamedTuple):
    """This is the part of a window that an access reads, with a span for each axis."""

    window: DenseWindow
    spans: tuple[IndexSpan, ...]


def window_slice(sizes: GraphSizes, index: AffineIndex, box: Extents) -> WindowSlice:
    """Returns the elements that `index` reaches in the box.

    Accesses with the same strides get the same window where they can, as the two halves of a row
    do. The compiler then sees that they lie side by side.
    """
    axes = sorted(
        (axis for axis, stride in enumerate(index.strides) if stride),
        key=lambda axis: -sizes.hint(index.strides[axis]),
    )
    strides = [index.strides[axis] for axis in axes]
    pitches = [_common_divisor(strides[: n + 1]) for n in range(len(axes))]
    lengths = [box[axis] for axis in axes]
    own: list[int | None] = [*axes]
    if axes and pitches[-1] != 1:
        own, strides, pitches, lengths = [*own, None], [*strides, 1], [*pitches, 1], [*lengths, 1]
    steps = tuple(a // b for a, b in zip(strides, pitches, strict=True))
    if len(own) > MAX_RANK or not are_numbers(steps):
        raise LeftToPyTorch(_OVERLAPPING)
    shape = (*lengths[:1], *(a // b for a, b in pairwise(pitches)))
    for starts in _positions(sizes, index.offset, shape), [0] * len(own):
        spans = tuple(map(IndexSpan, starts, lengths, steps))
        ends = (start + (length - 1) * step + 1 for start, length, step in spans)
        if all(map(sizes.is_at_most, ends, shape)):
            skipped = sum(a * b for a, b in zip(starts, pitches, strict=True))
            return WindowSlice(DenseWindow(index.offset - skipped, shape, tuple(own)), spans)
    raise LeftToPyTorch(_OVERLAPPING)


def _common_divisor(strides: list[Extent]) -> Extent:
    if are_numbers(numbers := tuple(strides)):
        return math.gcd(*numbers)
    divides = all(exact_quotient(each, strides[-1]) is not None for each in strides)
    return strides[-1] if divides else 1


def _positions(sizes: GraphSizes, offset: Extent, shape: Extents) -> list[Extent]:
    """Returns where an offset lies in its row of the window, and so 0 on the first axis."""
    positions: list[Extent] = []
    for extent in reversed(shape[1:]):
        offset, position = sizes.divide(offset, extent)
        positions.insert(0, position)
    return [0, *positions][: len(shape)]
