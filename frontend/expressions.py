"""Lowers expressions to `bcast` ops.

A value is a tensor, or a host scalar in f64: an attribute, a literal, or arithmetic on those
alone. A host scalar is rounded once, where it meets a tensor.
"""

import math
import struct
from typing import TypeAlias, TypeVar

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, f32, f64
from xdsl.ir import Operation, SSAValue

from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.locations import location_attr
from bcast.dialects.names import name_of, set_name
from bcast.dialects.primitives import PRIMITIVES
from bcast.frontend import syntax
from bcast.support.errors import InputError, suggest
from bcast.support.source import Source

Value: TypeAlias = SSAValue | syntax.Number
_OperationT = TypeVar("_OperationT", bound=Operation)

_OPERATORS = {("+", 2): "add", ("-", 2): "sub", ("*", 2): "mul", ("/", 2): "div", ("-", 1): "neg"}
_WORDS = {"add": "plus", "sub": "minus", "mul": "times", "div": "over"}
_NUMERALS: dict[float, str] = {1: "one", 2: "two"}
_FUNCTIONS = [name for name, primitive in PRIMITIVES.items() if primitive.is_function]
_LONGEST_DERIVED_NAME = 32


class ExpressionLowering:
    def __init__(self, source: Source, builder: Builder, assigned_later: set[str]):
        self.source = source
        self.builder = builder
        self.scope: dict[str, Value] = {}
        self._assigned_later = assigned_later
        self._rounded: dict[SSAValue | str, SSAValue] = {}

    def lower(self, root: syntax.Expression) -> Value:
        # A sum of thousands of terms is deeper than Python's stack.
        values: list[Value] = []
        pending = [(root, False)]
        while pending:
            node, has_operands = pending.pop()
            if isinstance(node, syntax.Number):
                values.append(node)
            elif isinstance(node, syntax.Name):
                values.append(self._look_up(node))
            elif has_operands:
                first = len(values) - len(node.operands)
                values[first:] = [self._apply(node, values[first:])]
            else:
                pending += [(node, True), *((each, False) for each in reversed(node.operands))]
        return values[0]

    def emit(self, op: _OperationT, at: int) -> _OperationT:
        op.location = location_attr(self.source.location(at))
        return self.builder.insert(op)

    def on_device(self, value: Value, at: int) -> SSAValue:
        """A tensor as it is, or a host scalar rounded to f32."""
        if isinstance(value, SSAValue) and not is_scalar(value.type):
            return value
        key = value if isinstance(value, SSAValue) else repr(float(value.value))
        if key not in self._rounded:
            if isinstance(value, SSAValue):
                self._rounded[key] = self.emit(arith.TruncFOp(value, f32), at).result
                set_name(self._rounded[key], name_of(value))
            else:
                constant = arith.ConstantOp(FloatAttr(self._to_f32(value), f32))
                self._rounded[key] = self.emit(constant, value.at).result
        return self._rounded[key]

    def _error(self, at: int, cause: str, fix: str | None = None) -> InputError:
        return InputError(cause, self.source.location(at), fix)

    def _look_up(self, name: syntax.Name) -> Value:
        if name.text in self.scope:
            return self.scope[name.text]
        if name.text in self._assigned_later:
            cause = f"'{name.text}' is used before it is assigned"
            raise self._error(name.at, cause, "assign it on an earlier line")
        raise self._error(name.at, f"unknown name '{name.text}'", suggest(name.text, self.scope))

    def _apply(self, node: syntax.Apply, operands: list[Value]) -> Value:
        if node.operator == "**":
            base, exponent = operands
            if not (isinstance(exponent, syntax.Number) and exponent.value == 2):
                raise self._error(node.at, "only '** 2' is supported yet")
            return self._primitive("mul", [base, base], node.at)
        if not node.is_call:
            if (primitive := _OPERATORS.get((node.operator, len(operands)))) is None:
                raise self._error(node.at, f"the operator '{node.operator}' is not supported yet")
            return self._primitive(primitive, operands, node.at)
        if node.operator not in _FUNCTIONS:
            fix = suggest(node.operator, _FUNCTIONS)
            raise self._error(node.at, f"unknown function '{node.operator}'", fix)
        if len(operands) != (arity := PRIMITIVES[node.operator].arity):
            cause = f"'{node.operator}' takes {arity} argument{'s' * (arity != 1)}"
            raise self._error(node.at, f"{cause}, not {len(operands)}")
        return self._primitive(node.operator, operands, node.at)

    def _primitive(self, primitive: str, operands: list[Value], at: int) -> SSAValue:
        if any(isinstance(value, SSAValue) and not is_scalar(value.type) for value in operands):
            inputs = [self.on_device(value, at) for value in operands]
            return self.emit(PrimitiveOp.get(primitive, inputs), at).result
        result = self.emit(
            PrimitiveOp.get(primitive, list(map(self._on_host, operands))), at
        ).result
        set_name(result, _derived_name(primitive, operands))
        return result

    def _on_host(self, value: Value) -> SSAValue:
        if isinstance(value, SSAValue):
            return value
        if not math.isfinite(value.value):
            raise self._error(value.at, "this literal is out of range for f64")
        return self.emit(arith.ConstantOp(FloatAttr(float(value.value), f64)), value.at).result

    def _to_f32(self, literal: syntax.Number) -> float:
        try:
            (rounded,) = struct.unpack("<f", struct.pack("<f", literal.value))
        except OverflowError:
            rounded = math.inf
        if math.isinf(rounded):
            fix = "f32 holds magnitudes up to 3.4028235e38"
            raise self._error(literal.at, "this literal is out of range for f32", fix)
        return float(rounded)


def _derived_name(primitive: str, operands: list[Value]) -> str | None:
    """Names a host scalar, which becomes a kernel parameter: `1 - beta` is `one_minus_beta`."""
    words = [
        name_of(value) if isinstance(value, SSAValue) else _NUMERALS.get(value.value)
        for value in operands
    ]
    words.insert(len(words) - 1, _WORDS.get(primitive, primitive))
    name = "_".join(filter(None, words))
    return name if all(words) and len(name) <= _LONGEST_DERIVED_NAME else None
