"""Finds the shape that a reduction leaves, in which each reduced axis has extent 1."""

from collections.abc import Sequence

from bcast.shapes.symbolic import SymbolicShape, Unknowns
from bcast.shapes.views import AxisChoice, ViewError


def reduced_shape(
    source: SymbolicShape, axes: Sequence[AxisChoice] | None, unknowns: Unknowns
) -> SymbolicShape:
    """Returns the shape after a reduction along `axes`, which are in range, or along all axes."""
    rank, is_ranked = len(source.extents), source.leading is None
    if axes is None:
        leading = None if is_ranked else unknowns.symbol(source, "reduced")._replace(is_one=True)
        return SymbolicShape((1,) * rank, leading)
    literals = [each for each in axes if isinstance(each, int) and (is_ranked or each < 0)]
    from_end = {each - rank if each >= 0 else each for each in literals}
    if len(from_end) < len(literals):
        raise ViewError("a reduction cannot name an axis twice")
    if len(literals) < len(axes):
        return unknowns.shape(rank if is_ranked else None, source, "reduced", frozenset(axes))
    if (further := max((-each for each in from_end), default=0) - rank) > 0:
        # The axis lies among the leading ones, so the last of those are spelled out.
        spelled = (unknowns.extent(source.leading, axis) for axis in range(-further, 0))
        source = SymbolicShape(
            (*spelled, *source.extents), unknowns.symbol(source.leading, further)
        )
    numbered = enumerate(source.extents, -len(source.extents))
    return source._replace(extents=tuple(1 if axis in from_end else n for axis, n in numbered))
