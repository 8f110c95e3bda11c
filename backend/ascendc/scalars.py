"""Prints scalar and index arithmetic, for both the host and kernels.

A value that has a name or several uses gets a variable. Any other is inlined into its use.
"""

import math
import re
import struct
from enum import IntEnum
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, i1
from xdsl.ir import Attribute, Operation, SSAValue, Use

from bcast.backend.ascendc.helpers import Helper
from bcast.backend.ascendc.spelling import PLAIN, Spelling
from bcast.backend.identifiers import Namer
from bcast.backend.writer import Writer
from bcast.dialects import comm, ub
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of, find_element
from bcast.dialects.utils.indices import constant_index
from bcast.dialects.utils.locations import error_at
from bcast.shapes.elements import BOOL, F32, F64, I32, I64, Kind
from bcast.targets.model import Level


class Precedence(IntEnum):
    """Orders C++ operators from the loosest to the tightest, to decide where parentheses go."""

    CHOICE = 0
    LOGIC = 1
    COMPARISON = 2
    SUM = 3
    PRODUCT = 4
    ATOM = 5


class Expression(NamedTuple):
    """Holds the text of a C++ expression, and the precedence of its outermost operator."""

    text: str
    precedence: Precedence = Precedence.ATOM

    def within(self, context: int) -> str:
        """Returns the text, in parentheses if its precedence is lower than `context` requires."""
        return self.text if self.precedence >= context else f"({self.text})"


_INFIX: dict[type[Operation], tuple[str, Precedence]] = {
    arith.AddiOp: ("+", Precedence.SUM),
    arith.SubiOp: ("-", Precedence.SUM),
    arith.MuliOp: ("*", Precedence.PRODUCT),
    arith.DivSIOp: ("/", Precedence.PRODUCT),
    arith.RemSIOp: ("%", Precedence.PRODUCT),
}
_LOGIC: dict[type[Operation], str] = {arith.AndIOp: " && ", arith.OrIOp: " || "}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")
"""These operators are indexed by the predicate number of `arith.cmpi`."""
_PLAIN_CALL = re.compile(r"[\w:]+\([{}, ]*\)")
_TOO_LONG_TO_INLINE = 60
_F32_OVERFLOW = 2.0**128 - 2.0**103
"""This is the least magnitude that rounds to infinity in f32."""


def cpp_type(of: Attribute, spelling: Spelling = PLAIN) -> str:
    """Returns the C++ type of a scalar value of this IR type."""
    if isinstance(of, comm.RingType):
        return "bcast::Ring"
    if isinstance(of, ub.AxesType):
        return f"bcast::Axes<{of.rank.data}>"
    if isinstance(of, ub.MembersType):
        entry = "uint64_t" if isinstance(of.entry, ub.GmType) else cpp_type(of.entry, spelling)
        return f"bcast::Members<{entry}, {of.capacity.data}>"
    if isinstance(of, IndexType):
        return "int64_t"
    return "bool" if of == i1 else spelling.element(element_of(of))


def float_literal(value: float, of: Attribute) -> str:
    """Returns a C++ expression for a float constant, which may be NaN or infinite."""
    suffix = "f" if of == F32.type else ""
    if math.isnan(value):
        return f'__builtin_nan{suffix}("")'
    if math.isinf(value):
        return f"{'-' if value < 0 else ''}__builtin_inf{suffix}()"
    return f"{_shortest_f32(value)!r}f" if suffix else repr(value)


def _shortest_f32(value: float) -> float:
    """Returns the shortest decimal that rounds to the same f32. Nine digits always suffice."""
    exact = struct.pack("<f", value)
    decimals = (float(f"{value:.{digits}g}") for digits in range(1, 10))
    return next(d for d in decimals if abs(d) < _F32_OVERFLOW and struct.pack("<f", d) == exact)


class ScalarPrinter:
    """Maps the SSA values of one function to C++ expressions, and declares their variables."""

    def __init__(self, out: Writer, namer: Namer, spelling: Spelling = PLAIN):
        self.out, self.namer, self.spelling = out, namer, spelling
        self.expressions: dict[SSAValue, Expression] = {}

    def bind(self, value: SSAValue) -> str:
        """Gives the scalar `value` a new variable, and returns its name. The caller declares it."""
        is_condition = value.type == i1 and not isinstance(
            value.owner, PrimitiveOp | ub.ReadScalarOp | ub.ReadMemberOp
        )
        role = "val" if find_element(value.type) and not is_condition else ""
        stem = self.spelling.name_of(value) or ("scalar" if role else "index")
        role = "list" if isinstance(value.type, ub.MembersType) else role
        name = self.namer.name(stem, role)
        self.expressions[value] = Expression(name)
        return name

    def bind_as(self, value: SSAValue, role: str) -> str:
        """Gives a tensor, a buffer or a counter a new variable, whose name ends in `role`."""
        name = self.namer.name(self.spelling.name_of(value) or "unnamed", role)
        self.expressions[value] = Expression(name)
        return name

    def type_of(self, value: SSAValue) -> str:
        return cpp_type(value.type, self.spelling)

    def text(self, value: SSAValue, context: int = Precedence.CHOICE) -> str:
        """Returns the C++ for `value`, in parentheses if its precedence is below `context`."""
        if isinstance(value.owner, arith.ConstantOp):
            return _constant(value.owner).within(context)
        return self.expressions[value].within(context)

    def cast(self, value: SSAValue, to: str) -> str:
        """Returns `value` as the type `to`. In a braced initializer, only a constant may narrow."""
        text = self.text(value)
        return text if constant_index(value) is not None else f"static_cast<{to}>({text})"

    def define(self, op: Operation) -> None:
        """Prints a pure scalar op, or records it for inlining. Any other op is an error."""
        is_known = all(
            isinstance(v.type, IndexType | ub.AxesType)
            or (is_scalar(v.type) and find_element(v.type))
            for v in (*op.operands, *op.results)
        )
        if is_known and isinstance(op, arith.ConstantOp):
            return
        if not is_known or (expression := self.spell(op)) is None:
            raise error_at(op, f"'{op.name}' cannot be printed as AscendC here")
        self.declare(op.results[0], expression)

    def declare(self, value: SSAValue, expression: Expression) -> None:
        """Binds `value` to `expression`, either directly or through a new variable."""
        is_short = len(expression.text) < _TOO_LONG_TO_INLINE
        is_plain = isinstance(value.owner, ub.AxisOp) or _is_tiny(expression)
        if value.name_hint is None and (value.has_one_use() or is_plain) and is_short:
            self.expressions[value] = expression
        elif is_printed(value):
            self.declare_variable(value, expression)

    def declare_variable(self, value: SSAValue, expression: Expression) -> None:
        self.out.line(f"const {self.type_of(value)} {self.bind(value)} = {expression.text};")

    def spell(self, op: Operation) -> Expression | None:
        """Returns the expression that computes the result of `op`, or None if C++ has none."""

        def operands(context: int) -> list[str]:
            return [self.text(value, context) for value in op.operands]

        if type(op) in _LOGIC and op.results[0].type == i1:
            is_alike = type(op.operands[0].owner) is type(op)
            left = self.text(
                op.operands[0], Precedence.LOGIC if is_alike else Precedence.COMPARISON
            )
            right = self.text(op.operands[1], Precedence.COMPARISON)
            return Expression(left + _LOGIC[type(op)] + right, Precedence.LOGIC)
        if type(op) in _INFIX and op.results[0].type != i1:
            symbol, precedence = _INFIX[type(op)]
            left, right = (
                self.text(op.operands[0], precedence),
                self.text(op.operands[1], precedence + 1),
            )
            return Expression(f"{left} {symbol} {right}", precedence)
        if isinstance(op, arith.CmpiOp) and op.predicate.value.data < len(_COMPARISONS):
            symbol = _COMPARISONS[op.predicate.value.data]
            return Expression(f" {symbol} ".join(operands(Precedence.SUM)), Precedence.COMPARISON)
        if isinstance(op, arith.MinSIOp | arith.MaxSIOp):
            a, b = operands(Precedence.SUM)
            symbol = "<" if isinstance(op, arith.MinSIOp) else ">"
            return Expression(f"{a} {symbol} {b} ? {a} : {b}", Precedence.CHOICE)
        if isinstance(op, arith.XOrIOp) and op.result.type == i1 and constant_index(op.rhs):
            return Expression(f"!{self.text(op.lhs, Precedence.ATOM)}")
        if isinstance(op, ub.AxesOp):
            self.out.uses.helpers.add(Helper.AXES)
            indices = ", ".join(operands(Precedence.CHOICE))
            return Expression(self.type_of(op.result) + "{{" + indices + "}}")
        if isinstance(op, ub.AxisOp):
            return Expression(f"{self.text(op.axes)}.at[{op.position.value.data}]")
        if isinstance(op, arith.SelectOp):
            return Expression("{} ? {} : {}".format(*operands(Precedence.LOGIC)), Precedence.CHOICE)
        if isinstance(op, arith.TruncFOp):
            return Expression(f"static_cast<{self.type_of(op.result)}>({self.text(op.input)})")
        if isinstance(op, PrimitiveOp) and op.primitive.name == "cast":
            return self._conversion(op)
        if isinstance(op, PrimitiveOp) and (form := op.primitive.cpp) is not None:
            if _PLAIN_CALL.fullmatch(form):
                return Expression(form.format(*operands(Precedence.CHOICE)))
            return Expression(form.format(*operands(Precedence.ATOM)), Precedence.CHOICE)
        return None

    def _conversion(self, op: PrimitiveOp) -> Expression | None:
        source, to = op.inputs[0], element_of(op.result.type)
        if to is BOOL:
            return Expression(f"{self.text(source, Precedence.SUM)} != 0", Precedence.COMPARISON)
        # C++ would not saturate, and the host has no 16-bit floats.
        if op.element.kind is Kind.FLOAT and to not in (F32, F64):
            return None
        named = (row.name for row in op.rows(target_of(op), Level.SCALAR) if row.name)
        function = next(named, f"static_cast<{self.spelling.element(to)}>")
        return Expression(f"{function}({self.text(source)})")


def _is_tiny(expression: Expression) -> bool:
    """Tells whether repeating the expression reads better than naming it, as for `(i + 1) % 2`."""
    return len(expression.text) <= len("(tiles + 1) % 2")


def _constant(op: arith.ConstantOp) -> Expression:
    if isinstance(op.value, FloatAttr):
        text = float_literal(op.value.value.data, op.result.type)
    elif isinstance(op.value, IntegerAttr):
        number = op.value.value.data
        text = str(bool(number)).lower() if op.result.type == i1 else str(number)
        if number in (I32.values[0], I64.values[0]):
            # C++ has no literal for the least value: it negates one that is too large.
            text = f"{number + 1} - 1"
        if op.result.type == I64.type:
            text = f"int64_t({text})"
    else:
        raise error_at(op, "this constant cannot be printed as AscendC")
    return Expression(text, Precedence.SUM if text.startswith("-") else Precedence.ATOM)


def is_printed(value: SSAValue) -> bool:
    """Returns whether any printed code refers to `value`.

    A `comm.drain` lists the tiles that it frees only for the passes, so that use does not count.
    Nor does the shape of an image whose parts move by a table.
    """
    for use in value.uses:
        # A slot may be selected on its way to a version.
        is_selected = isinstance(use.operation, arith.SelectOp)
        if any(map(_prints, use.operation.results[0].uses if is_selected else [use])):
            return True
    return False


def _prints(use: Use) -> bool:
    user = use.operation
    if isinstance(user, ub.VersionOp):
        return is_printed(user.version)
    if isinstance(user, ub.PartsOp) and user.table is not None:
        return user.operands[use.index] is not user.shape or user.shape is user.steps
    return not (isinstance(user, comm.DrainOp) and user.operands[use.index] in user.freed)
