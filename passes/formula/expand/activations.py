"""Expands the activations whose formulas lose digits in the tail.

SiLU, GELU and Mish multiply x by a gate between 0 and 1. Where the gate is small, it may cancel, be
subnormal, or magnify the rounding of its argument. As in PyTorch, each gives NaN for -inf.
"""

import math
from collections.abc import Callable

from bcast.dialects.elements import nearest
from bcast.passes.formula.expand import coefficients
from bcast.passes.formula.expand.builder import Expr, expansion
from bcast.passes.formula.expand.floats import DoubleFloat, leading_half, polynomial, short_residual
from bcast.passes.formula.expand.magnitudes import SMALLEST_NORMAL
from bcast.passes.formula.expand.subnormals import quotient, with_exponential_tail
from bcast.shapes.elements import F32, Kind

_TAIL = 87.0
"""Beyond this, exp overflows or its reciprocal is subnormal, although x times that need not be."""
_LARGEST_IN_TAIL = _TAIL * math.exp(-_TAIL)
_LN_2 = nearest(math.log(2), F32)
_TAIL_SHIFT = 32 * _LN_2
"""Subtracting this from an exponent in the tail is exact, and its exponential is nearly 2^32."""
_LONG_SHIFT_BITS = 96
"""A shift by this many times `_LN_2` is exact too, and leaves exp negligible beside 1."""

LINEAR = -2 * math.sqrt(2 / math.pi)
CUBIC = LINEAR * 0.044715
"""With these, GELU's tanh form is x / (1 + exp(LINEAR x + CUBIC x^3))."""
_CUBIC_LIMIT = 11.0
"""Beyond this, that exponential is 0 or infinite, even after the shift."""


def tail_matters(x: Expr) -> bool:
    """Tells whether an output may show x times a gate that is subnormal."""
    return x.magnitudes.may_be_negative and x.builder.negligible < 2 * _LARGEST_IN_TAIL


def _divided(x: Expr, exponent: Expr, divisor: Callable[[Expr], Expr], slope: float) -> Expr:
    """Builds x / divisor(exp(exponent)), which is x times `slope` near 0.

    The divisor must equal its argument where that is huge. One division is more accurate than a
    gate and a product.
    """
    if tail_matters(x):
        in_tail = exponent > _TAIL
        shifted = x / divisor(in_tail.select(exponent + -_TAIL_SHIFT, exponent).apply("exp"))
        result = in_tail.select(shifted * math.exp(-_TAIL_SHIFT), shifted)
    else:
        result = x / divisor(exponent.apply("exp"))
    least = max(x.magnitudes.least * slope, x.builder.negligible)
    if x.builder.must_preserve_subnormals("div") and least < 2 * SMALLEST_NORMAL:
        return (abs(x) < 2.0**-100).select(x * slope, result)
    return result


@expansion("silu", Kind.FLOAT)
def _silu(x: Expr) -> Expr:
    return _divided(x, -x, lambda e: e + 1, slope=0.5)


@expansion("mish", Kind.FLOAT)
def _mish(x: Expr) -> Expr:
    # With t = exp(-x) + 1/2, 1 / tanh(softplus(x)) = t + 1 / (4t).
    def divisor(e: Expr) -> Expr:
        t = e + 0.5
        return t + 0.25 / t

    return _divided(x, -x, divisor, slope=0.6)


@expansion("gelu_tanh", Kind.FLOAT)
def _gelu_tanh(x: Expr) -> Expr:
    # The exponent reaches 100, and its absolute error becomes the result's relative error.
    bounded = x.apply("clamp", -_CUBIC_LIMIT, _CUBIC_LIMIT)
    cubic = DoubleFloat.product(bounded, bounded).times(DoubleFloat.constant(CUBIC, x))
    # The sum is exact even where the constant is the smaller term, since it has so few bits.
    linear = round(LINEAR * 2**16) / 2**16
    high, low = DoubleFloat.sum(x.builder.constant(linear, F32), cubic.high)
    high, low = DoubleFloat(high, low + (cubic.low + (LINEAR - linear))).times(bounded)

    def divisor(e: Expr) -> Expr:
        # The minimum keeps an infinite exponential from giving NaN.
        return e + e.apply("minimum", 2.0**127).mul_add(low, 1)

    return _divided(x, high, divisor, slope=0.5)


@expansion("gelu", Kind.FLOAT)
def _gelu(x: Expr) -> Expr:
    # With a = |x|, gelu(x) = max(x, 0) - a Phi(-a), which never cancels.
    a = abs(x).apply("minimum", coefficients.GELU_LIMIT)
    square = DoubleFloat.product(a, a)
    correction = polynomial((a + -2) / (a + 3), coefficients.GELU)
    correction = (correction + 1).mul_add(square.low * -0.5, correction)

    # a Phi(-a) = exp(-a^2 / 2) (1 + correction) a / (1 + a) / 2. Exp and the last product take most
    # of the error budget, so the quotient is held in two parts.
    reciprocal = 1 / (a + 1)
    high = leading_half(a * reciprocal)
    low = short_residual(-high, a, a - high) * reciprocal
    factor = (high + (high + low).mul_add(correction, low)) * 0.5
    decay = with_exponential_tail(
        lambda e: e.apply("exp"), square.high * -0.5, x.builder.negligible
    )
    return (x < 0).select(x * 0.0, x) - decay * factor


@expansion("softplus_beta", Kind.FLOAT)
def _softplus_beta(x: Expr, beta: Expr) -> Expr:
    if beta.constant == 1:
        return x.apply("softplus")
    # With e = exp(-|beta x|), it is log1p(e) / beta, plus x where beta x is positive. The product's
    # rounding error is a relative error of e, which only matters where x is not added.
    product, low = DoubleFloat.product(x, beta)
    exponent = -abs(product)

    # The smaller beta may be, the further below the range of f32 is an e that still matters.
    least_e = max(x.builder.negligible, 2.0**-150) * beta.magnitudes.least
    shift, were_shifted = _LONG_SHIFT_BITS * _LN_2, []
    for _ in range(math.ceil((-math.log(min(least_e, 1)) - _TAIL) / shift)):
        were_shifted.append(in_tail := exponent < -_TAIL)
        exponent = in_tail.select(exponent + shift, exponent)
        low = in_tail.select(low + (_LONG_SHIFT_BITS * math.log(2) - shift), low)

    e = exponent.apply("exp")
    # Where e is 0, the low part may be NaN.
    correction = e.mul_add(polynomial(e, coefficients.LOG1P), (e > 0).select(low, 0))
    rest = quotient(e.mul_add(correction, e), beta, x.builder.negligible)
    for in_tail in were_shifted:
        rest = in_tail.select(rest * 2.0**-_LONG_SHIFT_BITS, rest)
    return (product > 0).select(x + rest, rest)
