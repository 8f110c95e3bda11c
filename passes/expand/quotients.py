"""Correctly rounded division, for a quotient from which an integer is computed."""

from xdsl.ir import SSAValue

from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.elements import F16, F32, element_of
from bcast.passes.expand.builder import Lanes


def exact_quotient(x: Lanes, y: Lanes) -> Lanes:
    if not (x.element is F32 and _is_f16(x.value) and _is_f16(y.value)):
        return x.apply("div_exact", y)
    # With 11 bits in y the remainder is exact, and no quotient is within 2^-12 ulp of a tie, so
    # one correction is enough. Nothing leaves the normal range.
    reciprocal = 1 / y
    rough = x * reciprocal
    remainder = rough.mul_add(-y, x)
    # A zero or an infinity is already right, and its remainder is 0 or NaN.
    return (abs(remainder) > 0).select(remainder.mul_add(reciprocal, rough), rough)


def _is_f16(value: SSAValue) -> bool:
    """Whether it is an f16, or was widened from one."""
    op, element = value.owner, element_of(value.type)
    if element is F32 and isinstance(op, PrimitiveOp) and op.primitive.name in ("cast", "splat"):
        return _is_f16(op.inputs[0])
    return element is F16
