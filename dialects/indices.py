"""What is known of an index value at compile time."""

import math
import operator
from collections.abc import Callable

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import Operation, SSAValue

_RISING: dict[type[Operation], Callable[[int, int], int | None]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.DivSIOp: lambda a, b: a // b if b > 0 else None,
}


def constant_index(value: SSAValue) -> int | None:
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return op.value.value.data
    return None


def largest_size(value: SSAValue) -> int | None:
    """The most that a size can be, which is its value on a full tile."""
    op = value.owner
    if isinstance(op, arith.MinSIOp):
        return min(
            (n for each in op.operands if (n := largest_size(each)) is not None), default=None
        )
    if not isinstance(op, Operation) or (combine := _RISING.get(type(op))) is None:
        return constant_index(value)
    # Where more of the right operand gives less, it must be a constant.
    right = largest_size if isinstance(op, arith.AddiOp | arith.MuliOp) else constant_index
    a, b = largest_size(op.operands[0]), right(op.operands[1])
    return None if a is None or b is None else combine(a, b)


def known_divisor(value: SSAValue) -> int:
    """A number that it is always a multiple of. Only 0 gives 0."""
    op = value.owner
    if isinstance(op, arith.MuliOp):
        return known_divisor(op.lhs) * known_divisor(op.rhs)
    if isinstance(op, arith.AddiOp | arith.SubiOp | arith.MinSIOp | arith.MaxSIOp | arith.SelectOp):
        return math.gcd(*map(known_divisor, op.operands[-2:]))
    return 1 if (constant := constant_index(value)) is None else abs(constant)
