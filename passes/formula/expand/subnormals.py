"""Builds division, sqrt, exp and log so that they preserve subnormals that the target flushes.

Each function scales its operands into the normal range, and scales its result back. The scaling is
left out wherever the range analysis shows that it cannot matter.

The 950's own precise modes are such sequences too, in AscendC's headers. They are not used, because
their division is several times as long, and their Sqrt and Ln miss the largest subnormal.
"""

import math
from collections.abc import Callable

from bcast.passes.formula.expand.builder import Expr
from bcast.passes.formula.expand.magnitudes import SMALLEST_NORMAL
from bcast.shapes.elements import F32

_SCALE = 2.0**24
"""This factor makes every subnormal normal, and every result that would round up to one."""

_SMALL_DIVIDEND = 4.0
"""A dividend of at least this magnitude gives no subnormal quotient."""
_SMALL_DIVISOR = 2.0**-100
"""With a divisor of at least this magnitude, scaling a small dividend cannot cause overflow."""

_EXP_UNDERFLOWS = -87.33
"""This is just above the logarithm of the smallest normal number."""
_EXP_SHIFT = 32.0
"""Adding this to an argument below `_EXP_UNDERFLOWS` is exact."""

_Factors = Callable[[float, float, str], Expr]


def quotient(a: Expr, b: Expr, negligible: float = 0) -> Expr:
    """Builds `a / b`. A quotient whose magnitude is below `negligible` may be flushed to 0."""
    if not a.builder.must_preserve_subnormals("div"):
        return a / b
    dividend, divisor = a.magnitudes, b.magnitudes
    loses_dividend = dividend.may_be_subnormal and (
        divisor.may_be_zero or 2 * SMALLEST_NORMAL / divisor.least > negligible
    )
    loses_result = max(dividend.least / divisor.most, negligible) < 2 * SMALLEST_NORMAL
    scales_dividend = loses_dividend or loses_result

    unscale: Expr | float | None = None
    if divisor.may_be_subnormal or (scales_dividend and divisor.least < 2 * _SMALL_DIVISOR):
        unscale = _select_below(_magnitude(b), _SMALL_DIVISOR)(_SCALE, 1.0, "scale")
        b = b * unscale
    if scales_dividend:
        least_divisor = min(max(divisor.least, _SMALL_DIVISOR), 1)
        a, inverse = _scaled_dividend(a, dividend.most * _SCALE / least_divisor < 2.0**127)
        # One factor undoes both scalings, so that a subnormal result is rounded only once.
        unscale = inverse if unscale is None else unscale * inverse
    return a / b if unscale is None else a / b * unscale


def _scaled_dividend(a: Expr, in_every_lane: bool) -> tuple[Expr, Expr | float]:
    """Returns the scaled dividend, and the factor that undoes the scaling."""
    if in_every_lane:
        scaled = a * _SCALE if a.constant is None else a.builder.constant(a.constant * _SCALE, F32)
        return scaled, 1 / _SCALE
    factors = _select_below(_magnitude(a), _SMALL_DIVIDEND)
    return a * factors(_SCALE, 1.0, "scale"), factors(1 / _SCALE, 1.0, "unscale")


def square_root(x: Expr) -> Expr:
    """Builds a square root that is right for a subnormal argument too."""
    if not (x.builder.must_preserve_subnormals("sqrt") and x.magnitudes.may_be_subnormal):
        return x.apply("sqrt")
    factors = _select_below(x, SMALLEST_NORMAL)
    return (x * factors(_SCALE, 1.0, "scale")).apply("sqrt") * factors(_SCALE**-0.5, 1.0, "unscale")


def logarithm(x: Expr) -> Expr:
    """Builds a natural logarithm that is right for a subnormal argument too."""
    if not (x.builder.must_preserve_subnormals("log") and x.magnitudes.may_be_subnormal):
        return x.apply("log")
    factors = _select_below(x, SMALLEST_NORMAL)
    return (x * factors(_SCALE, 1.0, "scale")).apply("log") + factors(
        -math.log(_SCALE), 0.0, "unscale"
    )


def _exponential(x: Expr) -> Expr:
    return with_exponential_tail(lambda x: x.apply("exp"), x, x.builder.negligible)


def with_exponential_tail(function: Callable[[Expr], Expr], x: Expr, negligible: float) -> Expr:
    """Builds `function(x)` so that a subnormal result is preserved, unless it is `negligible`.

    The function must equal exp(x) wherever that is subnormal, as the sigmoid does.
    """
    builder, argument = x.builder, x.magnitudes
    may_underflow = argument.may_be_negative and argument.most > -_EXP_UNDERFLOWS / 2
    may_be_lost = builder.must_preserve_subnormals("exp") or builder.must_preserve_subnormals("div")
    if not (may_be_lost and may_underflow and negligible < 2 * SMALLEST_NORMAL):
        return function(x)
    factors = _select_below(x, _EXP_UNDERFLOWS)
    shifted = x + factors(_EXP_SHIFT, 0.0, "shift")
    return function(shifted) * factors(math.exp(-_EXP_SHIFT), 1.0, "unscale")


SUBNORMAL_SAFE: dict[str, Callable[..., Expr]] = {
    "div": lambda a, b: quotient(a, b, a.builder.negligible),
    "sqrt": square_root,
    "log": logarithm,
    "exp": _exponential,
}
"""These build the primitives that a formula itself uses, as opposed to those in an expansion."""


def _magnitude(x: Expr) -> Expr:
    return abs(x) if x.magnitudes.may_be_negative else x


def _select_below(x: Expr, limit: float) -> _Factors:
    """Returns a function that selects between two constants, and names the result.

    It selects the first constant where x is below the limit, and the second elsewhere.
    """
    if x.builder.has("lt", F32) and x.builder.has("where", F32):
        is_small = (x < limit).named("is_small")
        return lambda small, other, name: is_small.select(small, other).named(name)
    # Without masks, the distance below the limit is scaled up until even the smallest one exceeds
    # 1.
    is_large = (1 - (limit - x).apply("relu") * 2.0**75 * 2.0**75).apply("relu")
    return lambda small, other, name: ((1 - is_large) * small + is_large * other).named(name)
