"""What declared shapes say of the frame, when its extents are known only at launch."""

from itertools import zip_longest

from bcast.dialects import shapes
from bcast.dialects.shapes import Shape, ShapePattern
from bcast.dialects.signature import Input, Signature

_USUAL_RANK = 4


def known_strides(signature: Signature, tensor: Input) -> Shape | None:
    """In the flattened frame: (0,) for one element, (1,) if it is never broadcast, else None."""
    if set(tensor.shape) <= {1}:
        return (0,)
    if signature.may_have_gaps(tensor):
        return None
    others = [p.aligned_shape for p in signature.operands if p != tensor]
    others += [output.stretch for output in signature.outputs]
    return (1,) if all(_covers(tensor.aligned_shape, other) for other in others) else None


def _covers(pattern: ShapePattern, other: ShapePattern) -> bool:
    """Whether broadcasting with `other` never adds an element to `pattern`."""
    if not shapes.is_ranked(other) and (other[0] == "*" or other[:1] != pattern[:1]):
        return False
    axes = zip_longest(*(reversed(shapes.trailing(each)) for each in (pattern, other)), fillvalue=1)
    # Neither a named extent nor a number above 1 ever stretches.
    return all(theirs == 1 or ours not in (1, "?") for ours, theirs in axes)


def rank_tiers(signature: Signature) -> list[int]:
    """The ranks that get a kernel. A frame takes the first that it fits."""
    output = signature.output_shape
    most = len(output) if shapes.is_ranked(output) else shapes.MAX_RANK
    # An input that is never read still shapes the frame.
    may_broadcast = any(known_strides(signature, each) is None for each in signature.operands)
    return sorted({1, min(most, _USUAL_RANK), most}) if may_broadcast else [1]
