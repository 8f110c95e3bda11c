"""The float functions of `arith` and `math` that are no `bcast` primitive."""

import math
from collections.abc import Callable

from bcast.dialects.elements import F16, F32, F64
from bcast.passes.import_linalg.terms import Term

_HUGE = 2.0**32
"""Beyond it, adding 1 to a square changes nothing in f32, and the square may overflow."""


def rounded_once(function: Callable[..., Term]) -> Callable[..., Term]:
    """Computes in f32, so that only the result is rounded to a narrower type."""

    def in_f32(*operands: Term) -> Term:
        element = operands[0].element
        if element is F64:
            return function(*operands)
        return function(*(each.cast(F32) for each in operands)).cast(element)

    return in_f32


def ignoring_nan(extreme: str) -> Callable[[Term, Term], Term]:
    def function(a: Term, b: Term) -> Term:
        result = a.apply(extreme, b)
        for one, other in (a, b), (b, a):
            if one.constant is None or math.isnan(one.constant):
                result = other.where(one.apply("isnan"), result)
        return result

    return function


def is_normal(x: Term) -> Term:
    least = {F16: 2.0**-14, F64: 2.0**-1022}.get(x.element, 2.0**-126)
    return (abs(x) >= least) & x.apply("isfinite")


def sinh(x: Term) -> Term:
    grown = abs(x).apply("expm1")
    small = (grown + grown / (grown + 1)) * 0.5
    return small.where(abs(x) < 20, _half_exp(abs(x))).apply("copysign", x)


def cosh(x: Term) -> Term:
    half = _half_exp(abs(x))
    return half + half.like(0.25) / half


def _half_exp(x: Term) -> Term:
    """It is finite a little beyond where `exp` overflows."""
    root = (x * 0.5).apply("exp")
    return root * 0.5 * root


def asinh(x: Term) -> Term:
    size = abs(x)
    square = size * size
    small = (size + square / ((square + 1).apply("sqrt") + 1)).apply("log1p")
    return small.where(size < _HUGE, size.apply("log") + math.log(2)).apply("copysign", x)


def acosh(x: Term) -> Term:
    excess = x - 1
    small = (excess + excess.apply("sqrt") * (x + 1).apply("sqrt")).apply("log1p")
    return small.where(x < _HUGE, x.apply("log") + math.log(2))


def atanh(x: Term) -> Term:
    size = abs(x)
    return (((size + size) / (size.like(1) - size)).apply("log1p") * 0.5).apply("copysign", x)


def cbrt(x: Term) -> Term:
    guess = (abs(x).apply("log") * (1 / 3)).apply("exp").apply("copysign", x)
    refined = guess + (x / (guess * guess) - guess) * (1 / 3)
    return refined.where(x.apply("isfinite") & x.apply("ne", 0), x)


def hypot(*sides: Term) -> Term:
    longest, *others = map(abs, sides)
    infinite = longest.apply("isinf")
    for side in others:
        longest, infinite = longest.apply("maximum", side), infinite | side.apply("isinf")
    first, *squares = (ratio * ratio for ratio in (side / longest for side in sides))
    length = longest * sum(squares, first).apply("sqrt")
    return length.where(longest.apply("ne", 0), 0).where(~infinite, math.inf)
