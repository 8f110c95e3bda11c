"""Finds a frame whose extents and strides are formulas of the declared names.

For `x : [M, 2 * H]` split in halves, the frame is [M, H], and each half has the strides [2 * H, 1].
It holds for every call, although a call's own frame may have fewer axes. If all shapes are static,
it is the static frame.
"""

from collections.abc import Mapping
from typing import NamedTuple
from weakref import WeakKeyDictionary

from bcast.shapes.access import StridedAccess
from bcast.shapes.extents import Extent, are_numbers
from bcast.shapes.frame.space import IterationSpace, Operand, SpaceAxis
from bcast.shapes.layout import EMPTY, Layout, NotStrided, common_loops
from bcast.shapes.placement import TensorPlacement
from bcast.shapes.signature import Signature
from bcast.shapes.symbolic import BroadcastOperand, SymbolicShape


class SymbolicFrame(NamedTuple):
    """Holds the frame's extents, and the strides and the offset of each operand and output."""

    extents: tuple[Extent, ...]
    strides: Mapping[str, tuple[Extent, ...]]
    offsets: Mapping[str, Extent]

    def static(self) -> IterationSpace | None:
        """Returns the same frame, if it has no symbols."""
        accesses: dict[Operand, StridedAccess] = {
            name: StridedAccess(strides, offset)
            for name, strides in self.strides.items()
            if are_numbers(strides) and isinstance(offset := self.offsets[name], int)
        }
        if not are_numbers(self.extents) or len(accesses) < len(self.strides):
            return None
        return IterationSpace(tuple(map(SpaceAxis, self.extents)), accesses)


_FRAMES = WeakKeyDictionary[TensorPlacement, SymbolicFrame | None]()


def symbolic_frame(signature: Signature) -> SymbolicFrame | None:
    """Returns the frame of an element-wise kernel, if the declared shapes determine it.

    They do not if a call may or may not broadcast some operand, or gives a view its axis.
    """
    # Equal signatures may have other strides, but each has a placement of its own.
    if signature.placement not in _FRAMES:
        _FRAMES[signature.placement] = _find_frame(signature)
    return _FRAMES[signature.placement]


def _find_frame(signature: Signature) -> SymbolicFrame | None:
    placement, shape = signature.placement, _broadcast_shape(signature)
    roots = (placement.shape(signature.root(p).name) for p in signature.operands)
    if signature.is_strided and any(each.leading is not None for each in roots):
        return None  # Each of the leading axes has a stride of its own.
    found = {
        p.name: placement.layout_in(p.name, shape) for p in signature.inputs if not p.is_viewed
    }
    for output in signature.outputs:
        found[output.name] = Layout.dense(shape.axes) if output.into is None else found[output.into]
    layouts = {name: each for name, each in found.items() if each is not None and each != EMPTY}
    if len(layouts) < len(found):
        return None
    try:
        extents, strides = common_loops([*layouts.values()])
    except NotStrided:
        return None
    return SymbolicFrame(
        (*extents,) or (1,),
        {name: (*own,) or (0,) for name, own in zip(layouts, strides, strict=True)},
        {name: each.offset for name, each in layouts.items()},
    )


def _broadcast_shape(signature: Signature) -> SymbolicShape:
    placement = signature.placement
    if (into := signature.outputs[0].into) is not None:
        return placement.shape(into)
    operands = [placement.operand(each.name) for each in signature.operands]
    operands += [BroadcastOperand(SymbolicShape(each.stretch)) for each in signature.outputs]
    return placement.unknowns.broadcast(operands).shape
