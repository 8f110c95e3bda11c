"""Prints tensor-level instructions."""

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from bcast.backend.scalars import Binds, ScalarPrinter, float_literal
from bcast.dialects import ub
from bcast.dialects.elements import BF16, BOOL, F16, F32, Element, constant_value, element_of
from bcast.dialects.indices import constant_index
from bcast.targets.model import Instruction, Target

_VIEW_BITS = {"uint16_t": 16, "uint32_t": 32}


def print_instruction(op: ub.ComputeOp, scalars: ScalarPrinter, target: Target) -> None:
    instruction, (taken, given) = op.instruction(target), op.elements
    operands = [(op.output, given), *zip(op.inputs, taken, strict=True)]
    if instruction.overwrites is not None:
        del operands[1 + instruction.overwrites]
    arguments = [_operand(value, of, instruction.view or of.cpp, scalars) for value, of in operands]
    arguments += filter(None, [instruction.mode, _count(op, instruction, scalars)])
    scalars.out.call(instruction.name, *arguments)


def _operand(value: SSAValue, of: Element, cpp: str, scalars: ScalarPrinter) -> str:
    """`cpp` is the type that the call takes it as."""
    text = scalars.text(value)
    if isinstance(value.type, ub.TileType):
        if (held := element_of(value.type)).cpp == cpp:
            return text
        # A kernel may be a template on these two types.
        keyword = "template " if held in (F16, BF16) else ""
        return f"{scalars.text(value, Binds.ATOM)}.{keyword}ReinterpretCast<{cpp}>()"
    if not isinstance(value.owner, arith.ConstantOp):
        return text if of.cpp == cpp else f"static_cast<{cpp}>({text})"
    # A scalar must have the very type of the tensors, and C++ has literals of only a few.
    if of in (F16, BF16) and (number := constant_value(value.owner.value)) is not None:
        return f"{cpp}({float_literal(number, F32.type)})"
    return text if of.bytes >= 4 and of.cpp == cpp else f"{cpp}({text})"


def _count(op: ub.ComputeOp, instruction: Instruction, scalars: ScalarPrinter) -> str:
    """In elements of the type that the call sees."""
    of = op.elements[1]
    bits = 1 if of is BOOL else 8 * of.bytes
    seen = bits if instruction.view is None else _VIEW_BITS[instruction.view]
    if seen == bits:
        return scalars.text(op.count)
    if (count := constant_index(op.count)) is not None:
        return str(count * bits // seen)
    scale = f"* {bits // seen}" if bits > seen else f"/ {seen // bits}"
    return f"{scalars.text(op.count, Binds.PRODUCT)} {scale}"
