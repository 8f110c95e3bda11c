"""Bounds how large and how small each value can be, as far as types and constants tell.

This range analysis tracks magnitudes rather than intervals, so that no conclusion depends on how a
sum cancels. The bounds ignore rounding errors, so their users leave a margin of a factor of two.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import reduce

from xdsl.ir import SSAValue

from bcast.dialects.bcast import AllReduceOp, PrimitiveOp
from bcast.dialects.bcast.constants import literal
from bcast.dialects.bcast.reductions import PairedTerms
from bcast.dialects.elements import element_of
from bcast.shapes.elements import BF16, F16, F32, F64, FLOAT_FORMATS, FP8, Element, Kind
from bcast.shapes.views import Combiner
from bcast.support.limits import MOST_ELEMENTS

SMALLEST_NORMAL = 2.0**-126
_SMALLEST, _OVERFLOW = 2.0**-149, 2.0**128
_BELOW_HALF_AN_ULP = 2.0**-26
"""This is relative to an f32. A smaller term is absorbed by it, and a nonzero difference is larger.
"""
_EXP_VANISHES = 104.0
"""The exponential of anything below the negative of this rounds to 0."""
_DECAYING = ("exp", "sigmoid")
_OF_SMALL_RANGE = F16, *FP8


@dataclass(frozen=True)
class Magnitudes:
    """Describes the values that a tensor or a scalar may hold. It may always hold NaN."""

    least: float = _SMALLEST
    """This is a lower bound on the magnitude of every element that is not zero."""
    most: float = _OVERFLOW
    """This is an upper bound on the magnitude of every element that is finite."""
    may_be_zero: bool = True
    may_be_infinite: bool = True
    may_be_negative: bool = True

    @property
    def may_be_subnormal(self) -> bool:
        """Tells whether an element may be subnormal, with the margin for rounding errors."""
        return self.least < 2 * SMALLEST_NORMAL

    @property
    def is_positive(self) -> bool:
        return not (self.may_be_zero or self.may_be_negative)

    def in_f32(self) -> "Magnitudes":
        """Returns the bounds after underflow, flushing or overflow in f32.

        Both bounds stay finite and above zero.
        """
        return Magnitudes(
            min(max(self.least, _SMALLEST), _OVERFLOW),
            min(max(self.most, _SMALLEST), _OVERFLOW),
            self.may_be_zero or self.may_be_subnormal,
            self.may_be_infinite or self.most > _OVERFLOW / 2,
            self.may_be_negative,
        )


def _of_type(element: Element) -> Magnitudes:
    if element in _OF_SMALL_RANGE:
        found = FLOAT_FORMATS[element]
        return Magnitudes(found.smallest_subnormal, found.largest, True, found.has_infinity)
    if element.kind is Kind.FLOAT:
        return Magnitudes()
    values = element.values
    return Magnitudes(1, values.stop, may_be_infinite=False, may_be_negative=values.start < 0)


def _of_number(number: float) -> Magnitudes:
    is_ordinary = math.isfinite(number) and number != 0
    least, most = (abs(number), abs(number)) if is_ordinary else (_OVERFLOW, _SMALLEST)
    return Magnitudes(least, most, number == 0, math.isinf(number), number < 0)


def _union(a: Magnitudes, b: Magnitudes) -> Magnitudes:
    return Magnitudes(
        min(a.least, b.least),
        max(a.most, b.most),
        a.may_be_zero or b.may_be_zero,
        a.may_be_infinite or b.may_be_infinite,
        a.may_be_negative or b.may_be_negative,
    )


def _negated(a: Magnitudes) -> Magnitudes:
    return replace(a, may_be_negative=True)


def _sum(a: Magnitudes, b: Magnitudes) -> Magnitudes:
    total = replace(_union(a, b), most=a.most + b.most)
    floor = max((each.least for each in (a, b) if not each.may_be_zero), default=total.least)
    if total.may_be_negative:
        return replace(total, least=floor * _BELOW_HALF_AN_ULP, may_be_zero=True)
    return replace(total, least=floor, may_be_zero=a.may_be_zero and b.may_be_zero)


def _long_sum(a: Magnitudes) -> Magnitudes:
    """Bounds the sum of any number of terms, which may be none."""
    return replace(_sum(a, a), most=_OVERFLOW, may_be_zero=True, may_be_infinite=True).in_f32()


def _product(a: Magnitudes, b: Magnitudes) -> Magnitudes:
    return replace(_union(a, b), least=a.least * b.least, most=a.most * b.most)


def _reciprocal(a: Magnitudes) -> Magnitudes:
    # A zero may be -0, whose reciprocal is negative.
    may_be_negative = a.may_be_negative or a.may_be_zero
    return Magnitudes(1 / a.most, 1 / a.least, a.may_be_infinite, a.may_be_zero, may_be_negative)


def _maximum(a: Magnitudes, b: Magnitudes) -> Magnitudes:
    larger = replace(_union(a, b), may_be_negative=a.may_be_negative and b.may_be_negative)
    floors = [each.least for each in (a, b) if each.is_positive]
    return replace(larger, least=max(floors), may_be_zero=False) if floors else larger


def _root(a: Magnitudes) -> Magnitudes:
    return replace(a, least=math.sqrt(a.least), most=math.sqrt(a.most), may_be_negative=False)


def _exponential(a: Magnitudes) -> Magnitudes:
    most = math.exp(min(a.most, _EXP_VANISHES))
    may_be_zero = a.may_be_infinite and a.may_be_negative
    return Magnitudes(
        1 / most if a.may_be_negative else 1, most, may_be_zero, a.may_be_infinite, False
    )


def _rounded(a: Magnitudes) -> Magnitudes:
    return replace(a, least=1, most=a.most + 1, may_be_zero=True)


def _odd_and_bounded(a: Magnitudes) -> Magnitudes:
    """Bounds a function that has a slope of about 1 at 0, and that tends to -1 and 1."""
    return replace(a, least=min(a.least, 1) / 2, most=1, may_be_infinite=False)


def _gated(a: Magnitudes) -> Magnitudes:
    """Bounds a value times a factor between 0 and 1."""
    return replace(a, least=_SMALLEST)


_RULES: dict[str, Callable[..., Magnitudes]] = {
    **dict.fromkeys(("splat", "spread", "cast"), lambda a: a),
    "neg": _negated,
    "abs": lambda a: replace(a, may_be_negative=False),
    "relu": lambda a: replace(a, may_be_zero=True, may_be_negative=False),
    "add": _sum,
    "sub": lambda a, b: _sum(a, _negated(b)),
    "mul": _product,
    "div": lambda a, b: _product(a, _reciprocal(b)),
    "maximum": _maximum,
    "minimum": _union,
    "clamp": lambda x, low, high: _union(_maximum(x, low), high),
    "where": lambda _, a, b: _union(a, b),
    **dict.fromkeys(("floor", "ceil", "trunc", "round"), _rounded),
    "sqrt": _root,
    "rsqrt": lambda a: _reciprocal(_root(a)),
    "exp": _exponential,
    "log": lambda _: Magnitudes(_BELOW_HALF_AN_ULP, _EXP_VANISHES),
    "sigmoid": lambda _: Magnitudes(most=1, may_be_infinite=False, may_be_negative=False),
    **dict.fromkeys(("tanh", "erf"), _odd_and_bounded),
    **dict.fromkeys(("silu", "mish", "gelu", "gelu_tanh"), _gated),
}


class MagnitudeAnalysis:
    """Computes the magnitudes of a formula's values, and the size below which each is negligible.

    It analyses `ops` at once, before they are expanded, and the ops that expansions add on demand.
    """

    def __init__(self, ops: Iterable[PrimitiveOp]):
        self._known: dict[SSAValue, Magnitudes] = {}
        self._negligible: dict[SSAValue, float] = {}
        results = [op.result for op in ops]
        # In these two orders, each query finds its dependencies cached, so nothing recurses deeply.
        for result in results:
            self.of(result)
        for result in reversed(results):
            limits = (self._limit(result, use.operation) for use in result.uses)
            self._negligible[result] = reduce(min, limits, math.inf)

    def of(self, value: SSAValue) -> Magnitudes:
        """Returns the magnitudes that `value` may have."""
        if value not in self._known:
            self._known[value] = self._derive(value)
        return self._known[value]

    def negligible(self, value: SSAValue) -> float:
        """Returns the magnitude below which flushing `value` to 0 changes no output.

        The zero must have the sign of the value.
        """
        if (element := element_of(value.type)) in _OF_SMALL_RANGE:
            return _of_type(element).least / 4
        return self._negligible.get(value, 0)

    def replace(self, old: SSAValue, new: SSAValue) -> None:
        """Gives an expansion's result the bounds of the primitive that it replaces.

        Analysing the expansion's own ops would give weaker bounds.
        """
        self._known[new] = self.of(old)

    def _derive(self, value: SSAValue) -> Magnitudes:
        op, element = value.owner, element_of(value.type)
        if (number := literal(value)) is not None:
            return _of_number(number)
        if isinstance(op, AllReduceOp) and element is F32:
            terms = self.of(op.source)
            return _long_sum(terms) if op.combiner is Combiner.SUM else terms
        if not isinstance(op, PrimitiveOp) or (rule := _RULES.get(op.primitive.name)) is None:
            return _of_type(element)
        # Integers wrap and narrow floats overflow, so the type is all that is known of their
        # results. The exception is a widening, which keeps its operand's bounds.
        is_widening = op.element is not element and op.element.widened is element
        if (element is not F32 and not is_widening) or op.element is F64:
            return _of_type(element)
        result = rule(*map(self.of, op.inputs)).in_f32()
        is_square = op.primitive.name == "mul" and op.inputs[0] is op.inputs[1]
        return replace(result, may_be_negative=False) if is_square else result

    def _limit(self, value: SSAValue, user: object) -> float:
        """Returns the magnitude below which `value` is negligible to one of its users."""
        if _sums_powers(user):
            return _BELOW_HALF_AN_ULP / MOST_ELEMENTS
        if not isinstance(user, PrimitiveOp) or element_of(value.type) is not F32:
            return 0
        name, to, result_limit = (
            user.primitive.name,
            element_of(user.result.type),
            self.negligible(user.result),
        )
        others = [each for each in user.inputs if each is not value]
        if name == "cast" and to.kind is not Kind.FLOAT:
            return 0.5 if to.kind is Kind.INT else 0
        if name in ("round", "trunc"):
            return 0.5
        if name in ("cast", "neg", "abs", "where"):
            return result_limit
        if name in ("clamp", "maximum", "minimum"):
            bounds = map(self.of, others)
            return min([result_limit, *(0 if b.may_be_zero else b.least for b in bounds)])
        if name in ("add", "sub") and others and not (term := self.of(others[0])).may_be_zero:
            return term.least * _BELOW_HALF_AN_ULP
        if name == "mul" and others:
            return result_limit / self._largest_factor(others[0], value)
        if (
            name == "div"
            and user.inputs[0] is value
            and isinstance(total := user.inputs[1].owner, AllReduceOp)
        ):
            return result_limit if _sums_powers(total) and total.source is value else 0
        return 0

    def _largest_factor(self, factor: SSAValue, small: SSAValue) -> float:
        """Bounds `factor` over the elements in which `small` is small, but not 0."""
        op = small.owner
        if (
            isinstance(op, PrimitiveOp)
            and op.primitive.name in _DECAYING
            and op.inputs[0] is factor
        ):
            # This is the form of x * sigmoid(x). For an x of larger magnitude, the function is
            # either exactly 0 or not small.
            return _EXP_VANISHES
        return math.inf if self.of(factor).may_be_infinite else max(self.of(factor).most, 1)


def _sums_powers(op: object) -> bool:
    """Tells whether `op` sums `exp(x - max(x))`, which gives 1 or more if any term is not 0."""
    powers = PairedTerms.POWERS, PairedTerms.GUARDED_POWERS
    return isinstance(op, AllReduceOp) and op.terms in powers


def _before_widening(value: SSAValue) -> Element:
    """Returns the type of `value`, or the type from which it was widened to f32."""
    while element_of(value.type) is F32:
        op = value.owner
        if not (isinstance(op, PrimitiveOp) and op.primitive.name in ("cast", "splat")):
            break
        value = op.inputs[0]
    return element_of(value.type)


def is_f16(value: SSAValue) -> bool:
    """Tells whether a value is an f16, or was widened from one."""
    return _before_widening(value) is F16


def significant_bits(value: SSAValue) -> int:
    """Returns the most bits that an element of an f32 can have from its first 1 to its last."""
    if (number := literal(value)) is not None and math.isfinite(number):
        numerator = abs(float(number).as_integer_ratio()[0])
        return (numerator // (numerator & -numerator or 1)).bit_length()
    return {F16: 11, BF16: 8}.get(_before_widening(value), 24)
