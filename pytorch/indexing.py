"""Follows an access from a kernel's frame to the operands of the tensor that it reads.

Every tensor in the graph has the strides that it would have in eager mode, whether or not it is
ever stored. A view is then just another access to the same tensor, so no view needs a rule.
"""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from bcast.pytorch.sizes import GraphSizes, LeftToPyTorch
from bcast.shapes.extents import Extent, exact_quotient, product, total
from bcast.shapes.layout import Layout

Extents: TypeAlias = tuple[Extent, ...]

NO_STRIDES = "no strides walk its operands in step"


class AffineIndex(NamedTuple):
    """At each point of a frame, this index is `offset` plus the point's steps times `strides`."""

    offset: Extent
    strides: Extents

    @staticmethod
    def dense(extents: Sequence[Extent], counted: Sequence[bool]) -> "AffineIndex":
        """Returns the index that numbers the points in row-major order, on the `counted` axes."""
        own = [n if is_counted else 1 for n, is_counted in zip(extents, counted, strict=True)]
        return AffineIndex(0, tuple(product(own[n + 1 :]) * counted[n] for n in range(len(own))))

    def last(self, box: Extents) -> Extent:
        """Returns the largest value that the index has in a box of these extents."""
        return self.offset + total((n - 1) * s for n, s in zip(box, self.strides, strict=True) if s)

    def plus(self, other: "AffineIndex", factor: Extent = 1) -> "AffineIndex":
        """Returns this index plus `factor` times another."""
        strides = (a + factor * b for a, b in zip(self.strides, other.strides, strict=True))
        return AffineIndex(self.offset + factor * other.offset, tuple(strides))

    def starting_at(self, axis: int, start: Extent) -> "AffineIndex":
        """Returns the index in a box that begins at `start` on one axis."""
        return self._replace(offset=self.offset + start * self.strides[axis])


class NeedsFinerAxes(Exception):
    """An access has strides only if one `axis` of the frame becomes two, with this `inner` one."""

    def __init__(self, axis: int, inner: Extent):
        self.axis, self.inner = axis, inner


def digits(
    sizes: GraphSizes, index: AffineIndex, box: Extents, extents: Sequence[Extent]
) -> list[AffineIndex]:
    """Returns the position on each axis of the element that has this row-major index."""
    found: list[AffineIndex] = []
    for extent in reversed(extents[1:]):
        quotients, rests = zip(
            *(sizes.divide(each, extent) for each in (index.offset, *index.strides)), strict=True
        )
        index, digit = AffineIndex(quotients[0], quotients[1:]), AffineIndex(rests[0], rests[1:])
        # Without a carry into the next axis, each position is itself an affine index.
        if not sizes.is_at_most(digit.last(box) + 1, extent):
            for axis, stride in enumerate(digit.strides):
                inner = exact_quotient(extent, stride) or 1
                if inner != 1 and exact_quotient(box[axis], inner) not in (None, 1):
                    raise NeedsFinerAxes(axis, inner)
            raise LeftToPyTorch(NO_STRIDES)
        found.append(digit)
    return [index, *reversed(found)][: len(extents)]


def through(sizes: GraphSizes, index: AffineIndex, box: Extents, layout: Layout) -> AffineIndex:
    """Returns where the element lies that comes at `index` in the layout."""
    result = AffineIndex(layout.offset, (0,) * len(box))
    positions = digits(sizes, index, box, [each.extent for each in layout.loops])
    for position, loop in zip(positions, layout.loops, strict=True):
        result = result.plus(position, loop.stride)
    return result
