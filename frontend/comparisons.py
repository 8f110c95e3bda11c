"""Gives a comparison the operands that it would have in NumPy and PyTorch.

Arithmetic may be more precise here than there. A comparison may not, since its result would be
another one: in bf16, `mask == -1e9` holds only if the literal is rounded as the mask's value was.
"""

import operator
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.dialects.elements import BF16, F16, F32, Element, Kind, element_of, nearest
from bcast.dialects.primitives import PRIMITIVES
from bcast.frontend import syntax
from bcast.frontend.values import Value, ValueBuilder, is_tensor

_EXACT_IN_ANY_TYPE = frozenset(
    {"where", "maximum", "minimum", "clamp", "relu", "neg", "abs", "sign", "copysign"}
    | {"floor", "ceil", "trunc", "round"}
)
"""The primitives whose result fits the float type that their operands fit."""


def with_literal_in_range(
    comparison: str, operands: list[Value], element: Element
) -> tuple[str, list[Value]]:
    """A literal outside an integer type compares in the same way with every value of the type.

    So the comparison becomes one with the type's least value that always holds, or never does.
    """
    tensor, other = operands
    relation = comparison
    if isinstance(tensor, syntax.Number):
        tensor, other, relation = other, tensor, PRIMITIVES[comparison].swapped or comparison
    if not isinstance(other, syntax.Number) or element.kind is not Kind.INT:
        return comparison, operands
    if int(other.value) in element.values:
        return comparison, operands
    holds = getattr(operator, relation)(0, other.value)
    return "ge" if holds else "lt", [tensor, syntax.Number(element.values[0], other.at)]


class _SixteenBit(NamedTuple):
    element: Element
    is_exact: bool
    """False if it may have taken a scalar that the type does not hold."""


class SixteenBitValues:
    """Tracks the f32 tensors that only pass 16-bit values on, such as `abs(h)` and `relu(h)`."""

    def __init__(self, values: ValueBuilder):
        self._values = values
        self._widened: dict[SSAValue, _SixteenBit] = {}

    def record(self, primitive: str, operands: Sequence[Value], result: SSAValue) -> None:
        if primitive in _EXACT_IN_ANY_TYPE and (element := self._shared_type(operands)):
            is_exact = all(self._fits(each, element) for each in operands)
            self._widened[result] = _SixteenBit(element, is_exact)

    def type_of(self, tensor: SSAValue) -> Element | None:
        if (element := element_of(tensor.type)) in (F16, BF16):
            return element
        return self._widened[tensor].element if tensor in self._widened else None

    def rounded_alike(self, operands: list[Value], at: int) -> list[Value]:
        """Rounds all operands to the 16-bit type that their tensors share, if there is one."""
        if (element := self._shared_type(operands)) is None:
            return operands
        rounded = self._values.rounded
        return [v if self._fits(v, element) else rounded(v, element, at) for v in operands]

    def _shared_type(self, operands: Sequence[Value]) -> Element | None:
        types = {self.type_of(v) for v in operands if isinstance(v, SSAValue) and is_tensor(v)}
        return types.pop() if len(types) == 1 else None

    def _fits(self, value: Value, element: Element) -> bool:
        if isinstance(value, syntax.Number):
            return nearest(self._values.in_range(value, F32), element) == value.value
        if value in self._widened:
            return self._widened[value].is_exact
        return is_tensor(value)
