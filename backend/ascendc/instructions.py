"""Prints tensor-level instructions, which work on whole tiles in UB and not on registers."""

from xdsl.dialects import arith
from xdsl.ir import SSAValue

from bcast.backend.ascendc.helpers import Helper
from bcast.backend.ascendc.scalars import Precedence, ScalarPrinter, float_literal
from bcast.dialects import ub
from bcast.dialects.elements import constant_value
from bcast.dialects.utils.indices import constant_index
from bcast.shapes.elements import BF16, BOOL, F16, F32, Element
from bcast.targets.model import Instruction, Target

_VIEW_BITS = {"uint16_t": 16, "uint32_t": 32, "int32_t": 32}
_BROADCAST_SOURCES: dict[tuple[bool | None, bool | None], str] = {
    (False, True): "OneRow",
    (True, False): "OneColumn",
    (False, False): "OneElement",
}
"""These functions mark a source that is known to vary so: down the rows, and across each."""


def print_instruction(op: ub.ComputeOp, scalars: ScalarPrinter, target: Target) -> None:
    """Prints the call of one tensor-level instruction."""
    instruction, (taken, given) = op.instruction(target), op.elements
    operands = [(op.output, given), *zip(op.inputs, taken, strict=True)]
    if instruction.overwrites is not None:
        del operands[1 + instruction.overwrites]
    arguments = [_operand(value, of, instruction.view, scalars) for value, of in operands]
    arguments += filter(None, [instruction.mode, _count(op.count, given, instruction, scalars)])
    scalars.out.call(instruction.name, *arguments)


def print_on_rows(op: ub.ComputeRowsOp, scalars: ScalarPrinter, target: Target) -> None:
    """Prints an instruction on rows as a call of the helper that cuts it into repeats."""
    instruction, (_, of) = op.instruction(target), op.elements

    def source(each: ub.RowSource) -> str:
        tile = _operand(each.tile, of, instruction.view, scalars)
        if function := _BROADCAST_SOURCES.get(each.known):
            return f"bcast::{function}({tile})"
        flags = () if all(each.known) else map(scalars.text, (each.down, each.across))
        return "{" + ", ".join([tile, *flags]) + "}"

    scalars.out.uses.helpers.add(Helper.ON_ROWS)
    scalars.out.uses.on_rows.add(instruction.name)
    scalars.out.call(
        f"bcast::{instruction.name}Rows",
        _operand(op.output, of, instruction.view, scalars),
        *map(source, op.sources),
        scalars.text(op.rows),
        *(_count(each, of, instruction, scalars) for each in (op.columns, op.pitch)),
    )


def _operand(value: SSAValue, of: Element, view: str | None, scalars: ScalarPrinter) -> str:
    """Returns the argument for `value`, which the call takes as `view` if given, or as `of`."""
    spelling, text = scalars.spelling, scalars.text(value)
    own_type = spelling.element(of)
    wanted = view or own_type
    if isinstance(value.type, ub.TileType):
        if spelling.element_of(value) == wanted:
            return text
        return spelling.reinterpret(scalars.text(value, Precedence.ATOM), value, wanted)
    if not isinstance(value.owner, arith.ConstantOp):
        return text if own_type == wanted else f"static_cast<{wanted}>({text})"
    # A scalar must have exactly the type of the tensors, and C++ has literals of only a few types.
    if of in (F16, BF16) and (number := constant_value(value.owner.value)) is not None:
        return f"{wanted}({float_literal(number, F32.type)})"
    return text if of.bytes >= 4 and own_type == wanted else f"{wanted}({text})"


def _count(count: SSAValue, of: Element, instruction: Instruction, scalars: ScalarPrinter) -> str:
    """Returns a number of elements of type `of`, in elements of the type that the call takes."""
    bits = 1 if of is BOOL else 8 * of.bytes
    view_bits = bits if instruction.view is None else _VIEW_BITS[instruction.view]
    if view_bits == bits:
        return scalars.text(count)
    if (known := constant_index(count)) is not None:
        return str(known * bits // view_bits)
    scale = f"* {bits // view_bits}" if bits > view_bits else f"/ {view_bits // bits}"
    return f"{scalars.text(count, Precedence.PRODUCT)} {scale}"
