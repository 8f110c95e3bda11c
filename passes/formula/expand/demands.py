"""Finds what the outputs need of each value, by a backward analysis of the formula.

A quotient that is rounded to an integer must be right in its last bit. A value that is only stored
in 16 bits may be off by hundreds of ulp of f32, and one that is clamped only matters in a range.
docs/math.md states the rules.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from bcast.dialects.bcast import AllReduceOp, PrimitiveOp, is_scalar
from bcast.dialects.bcast.constants import literal
from bcast.dialects.elements import element_of
from bcast.passes.formula.expand.magnitudes import MagnitudeAnalysis
from bcast.shapes.elements import BF16, F16, F32, FP8, Kind
from bcast.shapes.views import Combiner

_ROUNDINGS = ("floor", "ceil", "trunc", "round")
_CLAMPS = ("maximum", "minimum", "clamp")
_NEVER_APPROXIMATE = frozenset(
    (
        *(*_ROUNDINGS, *_CLAMPS, "add", "sub", "mul", "div", "div_exact", "fma", "mul_add", "neg"),
        *("abs", "relu", "sign", "copysign", "where", "mod", "fmod", "floor_div", "scalbn"),
        *("cast", "bitcast", "splat", "spread"),
    )
)
_KEEPING_RELATIVE_ERRORS = frozenset(
    (*_CLAMPS, "mul", "div", "neg", "abs", "relu", "where", "cast", "sqrt", "rsqrt")
)
_HALF_AN_ULP = {F16: 2.0**-12, BF16: 2.0**-9}
"""With a smaller relative error, a value still rounds to one of the two numbers around it."""
SHORT_FORM_ERROR = 2.0**-14
"""A function may take its short form where the tolerance is at least this."""
_ZERO_SIGN_INSENSITIVE = frozenset(
    (*_ROUNDINGS, *_CLAMPS, "add", "sub", "mul", "neg", "where", "cast")
)
"""For these, the sign of a zero operand changes at most the sign of a zero result."""


class ValueWindow(NamedTuple):
    """A window is a range to which a value could be clamped without changing any output."""

    low: float = -math.inf
    high: float = math.inf

    @property
    def reach(self) -> float:
        """Returns the largest magnitude in the window."""
        return max(abs(self.low), abs(self.high))

    def widened(self, margin: float) -> "ValueWindow":
        return ValueWindow(self.low - margin, self.high + margin)


class Demands:
    """Answers the expansions' questions about the uses of a value.

    `ops` are in program order. A question may be asked until a user of the value is expanded.
    """

    def __init__(self, ops: Iterable[PrimitiveOp], magnitudes: MagnitudeAnalysis):
        self._ops = [op for op in ops if not is_scalar(op.result.type)]
        self._magnitudes = magnitudes
        self.exact = self._exact_quotients()
        """These results of divisions must be correctly rounded."""
        self._tolerances = self._shares_of_half_an_ulp()

    def tolerance(self, value: SSAValue) -> float:
        """Returns the relative error that the function which computes `value` may have."""
        return self._tolerances.get(value, 0)

    def window(self, value: SSAValue, depth: int = 6) -> ValueWindow:
        """Returns the range beyond which no output tells one number in `value` from another."""
        if not (depth and (windows := [self._window_of(op, value, depth) for op in _users(value)])):
            return ValueWindow()
        return ValueWindow(min(each.low for each in windows), max(each.high for each in windows))

    def _window_of(self, user: Operation, value: SSAValue, depth: int) -> ValueWindow:
        if not isinstance(user, PrimitiveOp) or user.inputs.count(value) > 1:
            return ValueWindow()
        name, to = user.primitive.name, element_of(user.result.type)
        if name == "cast" and user.element is F32 and to.kind is Kind.INT:
            low, high = self.window(user.result, depth - 1)
            return ValueWindow(max(low, to.values[0]), min(high, to.values[-1]))
        if name in _CLAMPS and (name != "clamp" or user.inputs[0] is value):
            low, high = self.window(user.result, depth - 1)
            bounds = [each for each in user.inputs if each is not value]
            low = low if name == "minimum" else max(low, self._range(bounds[0]).low)
            high = high if name == "maximum" else min(high, self._range(bounds[-1]).high)
            return ValueWindow(low, high) if low <= high else ValueWindow()
        if name in _ROUNDINGS and to is F32:
            return self.window(user.result, depth - 1).widened(1)
        if name == "add" and to is F32:
            (term,) = (each for each in user.inputs if each is not value)
            return self.window(user.result, depth - 1).widened(self._range(term).reach + 1)
        return ValueWindow()

    def _range(self, value: SSAValue) -> ValueWindow:
        if (number := literal(value)) is not None:
            return ValueWindow() if math.isnan(number) else ValueWindow(number, number)
        found = self._magnitudes.of(value)
        return ValueWindow() if found.may_be_infinite else ValueWindow(-found.most, found.most)

    def _exact_quotients(self) -> set[SSAValue]:
        """Returns the quotients that are quantised.

        Past a reduction no program can rely on the last bit of a quotient, once an approximate
        function stands before it or after it.
        """
        quantised = self._quantised(lambda _: True)
        divisions = quantised & {op.result for op in self._ops if op.primitive.name == "div"}
        if not divisions:
            return divisions
        directly = self._quantised(lambda op: not _is_approximate(op))
        reduced, approximate = set[SSAValue](), set[SSAValue]()
        for op in self._ops:
            sources = [_before_reductions(each) for each in op.inputs]
            if sources != list(op.inputs) or not reduced.isdisjoint(sources):
                reduced.add(op.result)
            if _is_approximate(op) or not approximate.isdisjoint(sources):
                approximate.add(op.result)
        return (divisions - reduced) | ((divisions & directly) - approximate)

    def _quantised(self, passes_on: Callable[[PrimitiveOp], bool]) -> set[SSAValue]:
        """Returns the values from which a rounding or a cast computes an integer or an fp8."""
        values: set[SSAValue] = set()
        for op in reversed(self._ops):
            to = element_of(op.result.type)
            is_coarse = op.primitive.name == "cast" and (to.kind is Kind.INT or to in FP8)
            quantises = is_coarse or op.primitive.name in _ROUNDINGS
            if quantises or (op.result in values and passes_on(op)):
                values.update(map(_before_reductions, op.inputs))
        return values

    def _shares_of_half_an_ulp(self) -> dict[SSAValue, float]:
        """Divides the error that each output of 16 bits hides among the functions that reach it."""
        shares: dict[SSAValue, float] = {}

        def share_from(user: Operation, value: SSAValue) -> float:
            if isinstance(user, PrimitiveOp):
                keeps = user.primitive.name in _KEEPING_RELATIVE_ERRORS
                return shares.get(user.result, 0) if keeps else 0
            if isinstance(user, AllReduceOp):
                return SHORT_FORM_ERROR if _is_term_of_norm(value, user) else 0
            hidden = _HALF_AN_ULP.get(element_of(value.type), 0)
            return hidden and hidden / max(1, self._approximations[value])

        for op in reversed(self._ops):
            if element_of(op.result.type) in (F32, F16, BF16):
                users = _users(op.result)
                shares[op.result] = min((share_from(each, op.result) for each in users), default=0)
        return shares

    @cached_property
    def _approximations(self) -> dict[SSAValue, int]:
        """Counts the functions whose relative errors may add up in each value."""
        counts: dict[SSAValue, int] = {}
        for op in self._ops:
            name, operands = op.primitive.name, [counts.get(each, 0) for each in op.inputs]
            if name in _KEEPING_RELATIVE_ERRORS:
                counts[op.result] = sum(operands) if name in ("mul", "div") else max(operands)
            else:
                # A sum may be the end of a compound, such as `1 + erf(x)`.
                sources = (op, *(each.owner for each in op.inputs if name == "add"))
                counts[op.result] = any(map(_is_approximate, sources))
        return counts


def is_only_rounded(value: SSAValue, depth: int = 3) -> bool:
    """Tells whether every use rounds `value` to the nearest integer or toward 0, clamps aside."""

    def rounds(op: Operation) -> bool:
        if not isinstance(op, PrimitiveOp):
            return False
        if (name := op.primitive.name) in _CLAMPS:
            return is_only_rounded(op.result, depth - 1)
        is_to_integer = name == "cast" and element_of(op.result.type).kind is Kind.INT
        return is_to_integer or name in ("round", "trunc")

    return depth > 0 and all(map(rounds, _users(value)))


def _is_term_of_norm(term: SSAValue, total: AllReduceOp) -> bool:
    """Tells whether `term` is the inner power of `sum(x ** p) ** q`, the sum's only use."""

    def is_power(op: object) -> bool:
        return isinstance(op, PrimitiveOp) and op.primitive.name == "pow"

    is_base = all(is_power(use.operation) and use.index == 0 for use in total.result.uses)
    return total.combiner is Combiner.SUM and is_base and is_power(term.owner)


def zero_sign_matters(value: SSAValue, depth: int = 7) -> bool:
    """Tells whether some result may depend on the sign of `value` where it is 0."""

    def matters_to(op: Operation) -> bool:
        if not isinstance(op, PrimitiveOp) or op.primitive.name == "bitcast":
            return True
        if element_of(op.result.type).kind is not Kind.FLOAT:
            return False
        is_sensitive = op.primitive.name not in _ZERO_SIGN_INSENSITIVE
        return is_sensitive or zero_sign_matters(op.result, depth - 1)

    return not depth or any(map(matters_to, _users(value)))


def _users(value: SSAValue) -> Iterator[Operation]:
    return (use.operation for use in value.uses)


def _is_approximate(op: object) -> bool:
    """Tells whether `op` is a function of floats that may be off in its last bits."""
    if not isinstance(op, PrimitiveOp) or is_scalar(op.result.type):
        return False
    is_float = element_of(op.result.type).kind is Kind.FLOAT
    return is_float and op.primitive.name not in _NEVER_APPROXIMATE


def _before_reductions(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, AllReduceOp):
        value = value.owner.source
    return value
