"""Decides whether a kernel can compute a reduction in the frame in which it needs the result.

It can if the result is broadcast straight back over the reduction's operand, as in
`x / sum(x, axis=-1, keepdims=True)`. The frame then holds each of the operand's elements once.

It also can if the outcome then meets a tensor that only some calls broadcast it to, such as a
`gamma : T[*]`. Such a call repeats the reduction along each axis that stretches.
"""

from collections.abc import Hashable, Sequence
from itertools import dropwhile
from typing import NamedTuple

from bcast.passes.formula.form_kernels.tensors import FormulaTensors
from bcast.shapes import views
from bcast.shapes.extents import Extent, product
from bcast.shapes.symbolic import SymbolicShape
from bcast.shapes.views import ViewKind

Path = tuple[ViewKind, ...]
"""A path is the views along which a value is read, in the order in which they apply."""


class InFrame(NamedTuple):
    """Says how a reduction lies in a frame."""

    path: Path
    """The reduction's operand is read along these views."""
    mask: str
    """This view of the reduction has stride 0 on the reduced axes of the frame."""
    may_stretch: bool = False
    """If this is true, the frame may be larger than the mask."""


def is_trivial(tensors: FormulaTensors, reduction: str, operand: str) -> bool:
    """Tells whether each element of the result combines just one of the operand."""
    return _count(tensors, reduction) == _count(tensors, operand)


def is_only_reshaped(tensors: FormulaTensors, reduction: str, path: Path) -> bool:
    """Tells whether the path keeps the result's elements as they are, without a broadcast."""
    return _after_reshapes(tensors, reduction, path)[1] == ()


def in_frame(tensors: FormulaTensors, reduction: str, operand: str, path: Path) -> InFrame | None:
    """Returns how a reduction that is read along `path` lies in the frame, if it can."""
    if (found := _in_own_frame(tensors, reduction, operand, path)) is not None:
        return found
    match path:
        case (views.BroadcastTo(frame),) if _covers(tensors, frame, operand):
            found = _in_own_frame(tensors, reduction, operand, (views.BroadcastTo(operand),))
        case (*before, views.BroadcastTo(frame)):
            found = _in_own_frame(tensors, reduction, operand, (*before,))
    if found is None or not _only_a_call_tells(tensors, found.mask, frame):
        return None
    return InFrame((*found.path, path[-1]), found.mask, may_stretch=True)


def _covers(tensors: FormulaTensors, name: str, operand: str) -> bool:
    """Tells whether the tensor's shape is a broadcast of the operand's, and perhaps of others."""
    shape, pending, seen = tensors.placement.shape, [name], {name}
    while pending:
        if shape(each := pending.pop()) == shape(operand):
            return True
        if isinstance(kind := tensors[each].virtual, views.Computed):
            pending += set(kind.like) - seen
            seen.update(kind.like)
    return False


def _only_a_call_tells(tensors: FormulaTensors, name: str, frame: str) -> bool:
    """Tells whether the declared shapes leave it open that the tensor stretches in the frame."""
    placement = tensors.placement
    own, whole = placement.shape(name), placement.shape(frame)
    pairs = zip(reversed(own.extents), reversed(whole.extents), strict=False)
    gains_axes = own.leading is None and len(whole.axes) > len(own.axes)
    if gains_axes or any(ours == 1 and theirs != 1 for ours, theirs in pairs):
        return False
    return placement.layout_in(tensors.terms_of(name), whole) is None


def _in_own_frame(
    tensors: FormulaTensors, reduction: str, operand: str, path: Path
) -> InFrame | None:
    """Returns how the reduction lies in a frame that has each element of its operand once."""
    shape = tensors.placement.shape
    result, left = _after_reshapes(tensors, reduction, path)
    match left:
        case (views.BroadcastTo(like), *rest) if shape(like) == shape(operand):
            is_aligned = _aligned(shape(result)) == _aligned(shape(reduction))
            if is_aligned and _keeps_each_element(tensors, operand, rest):
                mask = tensors.through(reduction, (views.BroadcastTo(operand), *rest))
                return InFrame((*rest,), mask)
    return None


def have_same_axes(tensors: FormulaTensors, a: str | None, b: str | None) -> bool:
    """Tells whether one kernel can serve two masks of its frame. None stands for no reduction."""
    if a is None or b is None:
        return True
    if tensors.placement.shape(a) != tensors.placement.shape(b):
        return False
    layout = tensors.placement.layout(a)
    is_alike = layout is not None and layout == tensors.placement.layout(b)
    return is_alike or _derivation(tensors, a) == _derivation(tensors, b)


def _derivation(tensors: FormulaTensors, mask: str) -> list[Hashable]:
    """Describes a mask by its shapes and its views, without the names of any tensors."""
    return [
        (
            tensors.placement.shape(each.name),
            each.derivation if _permutes(each.derivation) else None,
        )
        for each in tensors.placement.lineage(mask)
    ]


def _after_reshapes(tensors: FormulaTensors, name: str, path: Path) -> tuple[str, Path]:
    """Applies the first views, which keep all elements in order, and returns the rest too."""
    for n, kind in enumerate(path):
        viewed = tensors.through(name, [kind])
        is_whole = isinstance(kind, views.Reshaping) or _count(tensors, viewed) == _count(
            tensors, name
        )
        if _permutes(kind) or isinstance(kind, views.Embed) or not is_whole:
            return name, path[n:]
        name = viewed
    return name, ()


def _keeps_each_element(tensors: FormulaTensors, name: str, path: Sequence[ViewKind]) -> bool:
    while path:
        name, path = _after_reshapes(tensors, name, (*path,))
        if path:
            if not _permutes(path[0]):
                return False
            name, path = tensors.through(name, path[:1]), path[1:]
    return True


def _permutes(kind: object) -> bool:
    return isinstance(kind, views.Permute | views.Transpose)


def _count(tensors: FormulaTensors, name: str) -> Extent:
    return product(tensors.placement.shape(name).axes)


def _aligned(shape: SymbolicShape) -> SymbolicShape:
    """Drops the leading extents of 1, which do not matter to a broadcast."""
    if shape.leading is not None and shape.axes[0] != 1:
        return shape
    return SymbolicShape(tuple(dropwhile(lambda extent: extent == 1, shape.extents)))
