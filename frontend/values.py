"""The values of a formula, and the conversions between their types.

A value is a tensor, a literal, or a host scalar: an attribute, or arithmetic on attributes and
literals alone. A host scalar is rounded once, where it meets a tensor.
"""

import math
import struct
from typing import TypeAlias, TypeVar

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue

from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.constants import constant_ops
from bcast.dialects.elements import F32, F64, Element, Kind, element_of
from bcast.dialects.locations import location_attr
from bcast.dialects.names import name_of, set_name
from bcast.dialects.shapes import ShapePattern, tensor_type
from bcast.frontend import syntax
from bcast.support.source import Source

Value: TypeAlias = SSAValue | syntax.Number
_OperationT = TypeVar("_OperationT", bound=Operation)


def is_tensor(value: Value) -> bool:
    return isinstance(value, SSAValue) and not is_scalar(value.type)


def kind_of(value: Value) -> Kind:
    if isinstance(value, SSAValue):
        return element_of(value.type).kind
    return {bool: Kind.BOOL, int: Kind.INT}.get(type(value.value), Kind.FLOAT)


class ValueBuilder:
    def __init__(self, source: Source, builder: Builder):
        self.source, self.error, self.builder = source, source.error, builder
        self._converted: dict[tuple[SSAValue | str, Element], SSAValue] = {}

    def emit(self, op: _OperationT, at: int) -> _OperationT:
        op.location = location_attr(self.source.location(at))
        return self.builder.insert(op)

    def convert(self, value: Value, to: Element, at: int) -> SSAValue:
        if isinstance(value, SSAValue) and element_of(value.type) is to:
            return value
        key = value if isinstance(value, SSAValue) else repr(value.value), to
        if key not in self._converted:
            if isinstance(value, syntax.Number):
                ops = [
                    self.emit(op, value.at) for op in constant_ops(self._in_range(value, to), to)
                ]
                self._converted[key] = ops[-1].results[0]
            else:
                self._converted[key] = self._cast(value, to, at)
        return self._converted[key]

    def filled(self, scalar: Value, to: Element, shape: ShapePattern, at: int) -> SSAValue:
        """A tensor of one value. A float is converted on the device, as any other result is."""
        passed = F32 if Kind.FLOAT in kind_of(scalar) | to.kind else to
        inputs, of = [self.convert(scalar, passed, at)], tensor_type(shape, passed.type)
        return self.convert(self.emit(PrimitiveOp.get("splat", inputs, of), at).result, to, at)

    def _cast(self, value: SSAValue, to: Element, at: int) -> SSAValue:
        is_rounding = element_of(value.type) is F64 and to is F32
        op = (
            arith.TruncFOp(value, to.type)
            if is_rounding
            else PrimitiveOp.get("cast", [value], to.type)
        )
        result = self.emit(op, at).results[0]
        if (name := name_of(value)) is not None:
            set_name(result, name if is_scalar(value.type) else f"{name}_{to.name}")
        return result

    def _in_range(self, literal: syntax.Number, of: Element) -> float:
        if of.kind is not Kind.FLOAT:
            if int(literal.value) in of.values:
                return literal.value
            holds = f"{of.values[0]} to {of.values[-1]}"
            fix = f"{of.name} holds {holds}; cast the other operand to a wider type"
        else:
            try:
                code = "<d" if of is F64 else "<f"
                (rounded,) = struct.unpack(code, struct.pack(code, float(literal.value)))
                if math.isfinite(rounded):
                    return float(rounded)
            except OverflowError:
                pass
            fix = f"{of.name} holds magnitudes up to {'1.8e308' if of is F64 else '3.4028235e38'}"
        raise self.error(literal.at, f"this literal is out of range for {of.name}", fix)
