"""Prints the host's scalar arithmetic, with its named constants and its rounding functions."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, i1
from xdsl.ir import Block, Operation, SSAValue

from bcast.backend.ascendc.scalars import Expression, Precedence, ScalarPrinter, cpp_type
from bcast.backend.identifiers import identifier_stem
from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast.primitives import Primitive
from bcast.dialects.elements import element_of, find_element
from bcast.dialects.utils.indices import constant_index
from bcast.dialects.utils.names import constant_name, name_of
from bcast.shapes.elements import F64, Kind

_SHORT_ENOUGH_TO_REPEAT = 30
_LONGEST_INLINED = 250
_CONDITIONS = arith.CmpiOp, arith.AndIOp, arith.OrIOp, arith.XOrIOp


def _is_library_call(primitive: Primitive) -> bool:
    """Returns whether `primitive` is declared as a call into `std::` or `bcast::`."""
    return primitive.cpp is not None and "::" in primitive.cpp


def _truncates(op: PrimitiveOp) -> bool:
    """Returns whether `op` casts an f64 to an integer."""
    is_integer = element_of(op.result.type).kind is Kind.INT
    return op.primitive.name == "cast" and op.element is F64 and is_integer


class HostScalars(ScalarPrinter):
    """Prints scalar arithmetic for the host, where the C++ standard library is available."""

    def declare_constants(self, block: Block) -> None:
        """Declares the block's named constants, in the order in which they were created."""
        by_name: dict[tuple[str, int], Expression] = {}
        for op in reversed([each for each in block.ops if isinstance(each, arith.ConstantOp)]):
            if (name := _name_of_constant(op.result)) and op.result.first_use:
                if (key := (name, constant_index(op.result) or 0)) not in by_name:
                    by_name[key] = Expression(self.namer.unique(name))
                    self.out.line(
                        f"constexpr int64_t {by_name[key].text} = {self.text(op.result)};"
                    )
                self.expressions[op.result] = by_name[key]
        if by_name:
            self.out.gap()

    def text(self, value: SSAValue, context: int = Precedence.CHOICE) -> str:
        if (expression := self.expressions.get(value)) is not None:
            return expression.within(context)
        return super().text(value, context)

    def bind(self, value: SSAValue) -> str:
        """Calls the formula's `M` `M_extent`, since a name in capitals could be a macro's."""
        if not (_is_index(value) and (name := name_of(value) or "").isupper()):
            return super().bind(value)
        self.expressions[value] = Expression(self.namer.unique(f"{identifier_stem(name)}_extent"))
        return self.expressions[value].text

    def declare_variable(self, value: SSAValue, expression: Expression) -> None:
        of, text = self.type_of(value), expression.text
        initializer = text.removeprefix(of) if isinstance(value.owner, ub.AxesOp) else f" = {text}"
        self.out.statement(f"const {of} {self.bind(value)}{initializer};")

    def spell(self, op: Operation) -> Expression | None:
        if (call := _as_call(op)) is not None:
            function, *arguments = call
            return Expression(f"{function}({', '.join(map(self.text, arguments))})")
        if isinstance(op, arith.MinSIOp | arith.MaxSIOp):
            function = "min" if isinstance(op, arith.MinSIOp) else "max"
            operands = ", ".join(map(self.text, op.operands))
            return Expression(f"std::{function}<{cpp_type(op.result.type)}>({operands})")
        if isinstance(op, PrimitiveOp) and (_is_library_call(op.primitive) or _truncates(op)):
            # This header takes longer to compile than all the rest of the host code.
            self.out.uses.includes.add("bcast/scalars.h")
            if _truncates(op):
                to, number = cpp_type(op.result.type), self.text(op.inputs[0])
                return Expression(f"bcast::truncate<{to}>({number})")
        return super().spell(op)

    def declare(self, value: SSAValue, expression: Expression) -> None:
        """Gives a bool or a narrow integer a variable, since C++ would leave it an `int`."""
        is_condition = value.type == i1 and not isinstance(value.owner, PrimitiveOp)
        is_tiling = _is_index(value) or isinstance(value.owner, _CONDITIONS)
        if value.name_hint is None and is_tiling and _reads_well_inline(value, expression):
            self.expressions[value] = expression
            return
        element = find_element(value.type)
        if element is None or element.bytes >= 4 or is_condition or value.first_use is None:
            super().declare(value, expression)
        else:
            self.declare_variable(value, expression)


def _is_index(value: SSAValue) -> bool:
    return isinstance(value.type, IndexType)


def _name_of_constant(value: SSAValue) -> str | None:
    return constant_name(value) if _is_index(value) else None


def _reads_well_inline(value: SSAValue, expression: Expression) -> bool:
    """Tells whether the expression is short, or is a step of a function that is printed whole."""
    if len(expression.text) <= (
        _LONGEST_INLINED if value.has_one_use() else _SHORT_ENOUGH_TO_REPEAT
    ):
        return True
    return all(_hides(use.operation, value) for use in value.uses)


def _hides(user: Operation, value: SSAValue) -> bool:
    if (call := _as_call(user)) is not None:
        return value not in call[1:]
    uses = (use.operation for use in user.results[0].uses) if isinstance(user, arith.AddiOp) else ()
    return any(
        (call := _as_call(each)) and call[0] == "DivideUp" and value not in call for each in uses
    )


def _as_call(op: Operation) -> tuple[str, SSAValue, SSAValue] | None:
    """Returns the function of `arithmetic.h` that computes the op's result, and its arguments."""
    if not isinstance(op, arith.SignlessIntegerBinaryOperation) or not _is_index(op.result):
        return None
    if isinstance(op, arith.MinSIOp | arith.MaxSIOp):
        return "Min" if isinstance(op, arith.MinSIOp) else "Max", op.lhs, op.rhs
    inner = op.lhs.owner if op.lhs.name_hint is None else None
    if isinstance(op, arith.DivSIOp) and isinstance(inner, arith.AddiOp):
        return ("DivideUp", inner.lhs, op.rhs) if _is_one_less(inner.rhs, op.rhs) else None
    if isinstance(op, arith.MuliOp) and isinstance(inner, arith.DivSIOp) and inner.rhs is op.rhs:
        return (divided := _as_call(inner)) and ("RoundUp", divided[1], op.rhs)
    return None


def _is_one_less(value: SSAValue, than: SSAValue) -> bool:
    """Tells whether `value` is `than - 1`, with no name that would then go unused."""
    if (number := constant_index(than)) is not None:
        return constant_index(value) == number - 1 and not _name_of_constant(value)
    op = value.owner
    is_less = isinstance(op, arith.SubiOp) and op.lhs is than and constant_index(op.rhs) == 1
    return is_less and value.name_hint is None
