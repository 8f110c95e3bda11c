"""Builds an expansion, which is written as Python arithmetic, from the target's instructions."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias, TypeVar

from xdsl.ir import Operation, SSAValue

from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.bcast.constants import constant_ops, literal
from bcast.dialects.bcast.primitives import PRIMITIVES, Typing
from bcast.dialects.elements import constant_attr, element_of
from bcast.dialects.tensor_types import pattern_of, tensor_type
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import set_name
from bcast.passes.formula.expand.demands import Demands
from bcast.passes.formula.expand.magnitudes import MagnitudeAnalysis, Magnitudes
from bcast.shapes.elements import BOOL, F32, I32, I64, Element, Kind
from bcast.support.errors import InputError
from bcast.targets.model import Level, Target

Operand: TypeAlias = "Expr | float"
"""A Python number stands for a constant of the same type as the other operands."""

_Expansion = TypeVar("_Expansion", bound=Callable[..., "Expr"])

_EXPANSIONS: dict[tuple[str, Kind], Callable[..., Expr]] = {}


def expansion(primitive: str, kinds: Kind) -> Callable[[_Expansion], _Expansion]:
    """Registers how to compute a primitive on a target that has no instruction for it.

    The decorated function gets operands of type f32, i32, i64 or bool: narrower ones are widened
    first, and its result is narrowed again. A conversion gets its operand as it is, followed by the
    result's type.
    """

    def declare(function: _Expansion) -> _Expansion:
        _EXPANSIONS.update({(primitive, kind): function for kind in kinds})
        return function

    return declare


def _operator(primitive: str, reflected: bool = False) -> Callable[[Expr, Operand], Expr]:
    if reflected:
        return lambda self, other: self.builder.apply(primitive, other, self)
    return lambda self, other: self.builder.apply(primitive, self, other)


@dataclass(frozen=True, eq=False)
class Expr:
    """Wraps a tensor or a scalar, so that Python's operators and `apply` build primitives on it.

    `/`, sqrt, exp and log are the bare instructions, which may flush subnormals. Where subnormals
    matter, an expansion calls the functions in `subnormals` instead.
    """

    builder: ExpansionBuilder
    value: SSAValue

    @property
    def element(self) -> Element:
        return element_of(self.value.type)

    @property
    def constant(self) -> float | None:
        """Returns the value, if it is known at compile time."""
        return literal(self.value)

    @property
    def magnitudes(self) -> Magnitudes:
        """Returns what the range analysis knows about the value."""
        return self.builder.context.magnitudes.of(self.value)

    def named(self, name: str) -> Expr:
        """Gives the value a name for the reader of the printed kernel, and returns it."""
        set_name(self.value, name)
        return self

    def operands_of(self, primitive: str) -> list[Expr] | None:
        """Returns the operands of the defining op, if that is `primitive` on tensors."""
        op = self.value.owner
        if isinstance(op, PrimitiveOp) and op.primitive.name == primitive:
            is_vector = not is_scalar(self.value.type)
            return [Expr(self.builder, each) for each in op.inputs] if is_vector else None
        return None

    def apply(self, primitive: str, *others: Operand) -> Expr:
        """Builds `primitive` with this as its first operand, and expands it in turn if needed."""
        return self.builder.apply(primitive, self, *others)

    def select(self, if_true: Operand, if_false: Operand) -> Expr:
        """Builds `if_true` where this mask is set, and `if_false` elsewhere.

        If both are Python numbers, the result is f32 for floats and i32 for ints.
        """
        return self.apply("where", if_true, if_false)

    def mul_add(self, factor: Operand, addend: Operand) -> Expr:
        """Builds `self * factor + addend`, which rounds once only if the builder `has_fma`."""
        if self.builder.has_fma:
            return self.apply("mul_add", factor, addend)
        return self * factor + addend

    def round_to_integer(self, rounding: str) -> Expr:
        """Builds floor, ceil, trunc or round, for a use that ignores the sign of a zero."""
        unsigned = f"whole_{rounding}"
        return self.apply(unsigned if self.builder.has(unsigned, F32) else rounding)

    def cast(self, to: Element) -> Expr:
        """Converts the value to another element type."""
        return self if to is self.element else self.builder.apply("cast", self, to=to)

    def bitcast(self, to: Element) -> Expr:
        """Reinterprets the value's bits as another element type of the same size."""
        return self.builder.apply("bitcast", self, to=to)

    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("sub"), _operator("sub", reflected=True)
    __mul__, __rmul__ = _operator("mul"), _operator("mul", reflected=True)
    __truediv__, __rtruediv__ = _operator("div"), _operator("div", reflected=True)
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    # A shift count must be below the type's width. The right shift is arithmetic.
    __lshift__, __rshift__ = _operator("shift_left"), _operator("shift_right")
    __lt__, __le__ = _operator("lt"), _operator("le")
    __gt__, __ge__ = _operator("gt"), _operator("ge")
    equals, differs = _operator("eq"), _operator("ne")

    def __neg__(self) -> Expr:
        return self.apply("neg")

    def __abs__(self) -> Expr:
        return self.apply("abs")

    def __invert__(self) -> Expr:
        return self.apply("not")

    def __bool__(self) -> bool:
        raise TypeError("an expression has a truth value for each element: use select")


@dataclass(frozen=True)
class ExpansionContext:
    """Holds the state that all the expansions in one function share."""

    target: Target
    magnitudes: MagnitudeAnalysis
    demands: Demands
    may_flush: bool
    """This is set if the function lets instructions flush subnormals to 0."""
    cache: dict[object, SSAValue] = field(default_factory=dict)
    """This holds the constants and other values that have been built, so that they are reused."""


class ExpansionBuilder:
    """Collects the ops that replace the primitive `origin`, without inserting them.

    The ops on scalars go to `scalar_ops`, and those on tensors to `chain`.
    """

    def __init__(self, origin: PrimitiveOp, context: ExpansionContext):
        self.origin, self.context = origin, context
        self.target, self.cache = context.target, context.cache
        self.scalar_ops: list[Operation] = []
        self.chain: list[PrimitiveOp] = []
        self._in_progress: list[object] = []
        self.level = Level.REGISTER if self.target.register_chains else Level.TENSOR

    def has(self, primitive: str, of: Element, to: Element | None = None) -> bool:
        """Tells whether the target has an instruction for the primitive on these types."""
        return bool(self.target.rows(self.level, primitive, of.name, to.name if to else None))

    def flushes(self, primitive: str) -> bool:
        """Tells whether the f32 instruction flushes subnormal operands and results to 0."""
        rows = self.target.rows(self.level, primitive, F32.name)
        return any(row.flushes_subnormals for row in rows)

    def must_preserve_subnormals(self, primitive: str) -> bool:
        """Tells whether the instruction flushes subnormals, and the function forbids that."""
        return self.flushes(primitive) and not self.context.may_flush

    @property
    def negligible(self) -> float:
        """Returns the magnitude below which the result of `origin` may be replaced by 0."""
        return self.context.magnitudes.negligible(self.origin.result)

    @property
    def tolerance(self) -> float:
        """Returns the relative error in the result of `origin` that no output would show."""
        return self.context.demands.tolerance(self.origin.result)

    @property
    def has_fma(self) -> bool:
        """Tells whether the target has a multiply-add that rounds once."""
        rows = self.target.rows(Level.REGISTER, "mul_add", F32.name)
        return self.target.register_chains and any(row.roundings == 1 for row in rows)

    def unsupported(self, missing: str) -> InputError:
        """Returns the error for an `origin` that needs something `missing` from the target."""
        op, name = self.origin, self.target.name
        what = f"'{op.primitive.name}' on {op.element.name}"
        if op.primitive.typing is Typing.CONVERSION:
            what = f"a cast from {op.element.name} to {element_of(op.result.type).name}"
        fix = None
        if I64 in (op.element, element_of(op.result.type)):
            fix = "cast the operands to i32 if they fit, or to f32 if rounding will do"
        return error_at(op, f"{name} cannot compute {what} exactly: it has no {missing}", fix)

    def apply(self, primitive: str, *operands: Operand, to: Element | None = None) -> Expr:
        """Builds a primitive as an instruction, in a wider type, or by its expansion.

        `to` is the result's type, and is given only for a conversion.
        """
        element = operand_element(primitive, operands)
        inputs = self.as_exprs(operands, element)
        if to is not None and is_scalar(inputs[0].value.type) and _widens(element, to):
            return self._widen_scalar(inputs[0], to)
        if primitive != "splat":
            inputs = self._with_vector_operand(inputs)

        if self.has(primitive, element, to):
            return self._instruction(primitive, inputs, to)
        if to is None and element.widened is not element:
            first = first_data_operand(primitive)
            numbers = [each.cast(element.widened) for each in inputs[first:]]
            wide = self.apply(primitive, *inputs[:first], *numbers)
            return wide if wide.element is BOOL else wide.cast(element)
        return self.expanded(primitive, inputs, to)

    def expanded(self, primitive: str, inputs: list[Expr], to: Element | None = None) -> Expr:
        """Builds a primitive by its registered expansion."""
        element = inputs[-1].element
        expand, task = _EXPANSIONS.get((primitive, element.kind)), (primitive, element, to)
        # On a target with few instructions, two expansions may each need the other.
        if expand is None or task in self._in_progress:
            raise self.unsupported(f"'{primitive}' on {element.name}")
        self._in_progress.append(task)
        result = expand(*inputs) if to is None else expand(*inputs, to)
        self._in_progress.pop()
        return result

    def as_exprs(self, operands: tuple[Operand, ...], element: Element) -> list[Expr]:
        """Returns the operands, with each Python number made a constant of type `element`."""
        return [x if isinstance(x, Expr) else self.constant(x, element) for x in operands]

    def constant(self, number: float, element: Element) -> Expr:
        """Returns a scalar constant, which is built only once in a function."""
        attribute = constant_attr(number, element)
        if attribute not in self.cache:
            self.scalar_ops += constant_ops(number, element)
            self.cache[attribute] = self.scalar_ops[-1].results[0]
        return Expr(self, self.cache[attribute])

    def _with_vector_operand(self, inputs: list[Expr]) -> list[Expr]:
        """Splats scalars as needed: an instruction needs a vector operand, and no scalar mask."""
        inputs = [
            each.apply("splat") if each.element is BOOL and is_scalar(each.value.type) else each
            for each in inputs
        ]
        if all(is_scalar(each.value.type) for each in inputs):
            inputs[0] = inputs[0].apply("splat")
        return inputs

    def _widen_scalar(self, scalar: Expr, to: Element) -> Expr:
        if scalar.constant is not None:
            return self.constant(scalar.constant, to)
        self.scalar_ops.append(PrimitiveOp.get("cast", [scalar.value], to.type))
        self.scalar_ops[-1].results[0].name_hint = scalar.value.name_hint
        return Expr(self, self.scalar_ops[-1].results[0])

    def _instruction(self, primitive: str, inputs: list[Expr], to: Element | None) -> Expr:
        """Builds a primitive that the target has. A subclass may pick a cheaper form."""
        return self._emit(primitive, inputs, to)

    def _emit(self, primitive: str, inputs: list[Expr], to: Element | None) -> Expr:
        result_type = None if to is None else to.type
        if primitive == "splat":
            frame = pattern_of(self.origin.result.type)
            result_type = tensor_type(frame, inputs[0].element.type)
        self.chain.append(PrimitiveOp.get(primitive, [each.value for each in inputs], result_type))
        return Expr(self, self.chain[-1].result)


def _widens(element: Element, to: Element) -> bool:
    return to is (I32 if element is BOOL else element.widened)


def first_data_operand(primitive: str) -> int:
    """Returns the position of the primitive's first operand that is not a condition."""
    return 1 if PRIMITIVES[primitive].typing is Typing.CHOICE else 0


def operand_element(primitive: str, operands: tuple[Operand, ...]) -> Element:
    """Returns the element type of the operands, apart from a condition."""
    operands = operands[first_data_operand(primitive) :]
    for operand in operands:
        if isinstance(operand, Expr):
            return operand.element
    return I32 if all(isinstance(operand, int) for operand in operands) else F32
