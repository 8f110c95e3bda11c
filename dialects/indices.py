"""What is known of an index value at compile time."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import SSAValue


def constant_index(value: SSAValue) -> int | None:
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return op.value.value.data
    return None


def largest_size(value: SSAValue) -> int | None:
    """The most that a size can be, which is its value on a full tile."""
    op = value.owner
    if isinstance(op, arith.MinSIOp | arith.MuliOp):
        known = [size for operand in op.operands if (size := largest_size(operand)) is not None]
        if isinstance(op, arith.MinSIOp):
            return min(known, default=None)
        return known[0] * known[1] if len(known) == 2 else None
    return constant_index(value)
