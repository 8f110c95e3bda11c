"""How large a value can be, as far as types and constants tell."""

import math
from collections.abc import Callable, Iterable

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from bcast.dialects.bcast import FusedOp, PrimitiveOp
from bcast.dialects.elements import F16, F32, Kind, constant_value, element_of

_LARGEST_F16 = 65504.0
_DEPTH = 6
"""Enough for a scale and a shift after a cast. It keeps the work for one value constant."""

_FROM_OPERANDS: dict[str, Callable[[Iterable[float]], float]] = {
    **dict.fromkeys(("add", "sub"), sum),
    **dict.fromkeys(("abs", "neg", "relu", "splat", "cast"), max),
    "mul": math.prod,
}


def largest_finite(value: SSAValue, depth: int = _DEPTH) -> float:
    """A bound, but for roundings, on the magnitude of the value wherever that is finite."""
    op, element = value.owner, element_of(value.type)
    if isinstance(op, arith.ConstantOp) and (number := constant_value(op.value)) is not None:
        return abs(number)
    if isinstance(op, arith.TruncFOp):
        return largest_finite(op.input, depth)
    if isinstance(op, FusedOp):
        return largest_finite(op.yielded[op.results.index(value)], depth)
    if element is F16:
        return _LARGEST_F16
    of_type = math.inf if element.kind is Kind.FLOAT else element.values.stop
    if not (depth and isinstance(op, PrimitiveOp) and op.primitive.name in _FROM_OPERANDS):
        return of_type
    # Integers wrap, and take infinities to their limits, so only a widening says more than a type.
    is_widening = op.element is not element and op.element.widened is element
    if element.kind is not Kind.FLOAT and not is_widening:
        return of_type
    operands = (largest_finite(operand, depth - 1) for operand in op.inputs)
    return _FROM_OPERANDS[op.primitive.name](operands)


def is_f16(value: SSAValue) -> bool:
    """Whether it is an f16, or was widened from one."""
    while element_of(value.type) is F32:
        op = value.owner
        if not (isinstance(op, PrimitiveOp) and op.primitive.name in ("cast", "splat")):
            return False
        value = op.inputs[0]
    return element_of(value.type) is F16
