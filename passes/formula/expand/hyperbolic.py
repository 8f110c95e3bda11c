"""Expands the hyperbolic functions, their inverses and `hypot`. `tanh` is in `exponentials`."""

import math

from bcast.passes.formula.expand import coefficients
from bcast.passes.formula.expand.builder import Expr, expansion
from bcast.passes.formula.expand.floats import flip_sign, sign_bit, with_correction
from bcast.shapes.elements import Kind

_NEAR_OVERFLOW, _SHIFT = 88.0, 32.0
"""exp(x) overflows before exp(x) / 2 does, so the shift is subtracted from a larger argument."""
_HUGE = 2.0**32
"""Beyond this, adding 1 to the square changes nothing, and the square may overflow."""
_SMALL, _LARGE = 2.0**-40, 2.0**50


def _half_exponentials(abs_x: Expr) -> tuple[Expr, Expr]:
    """Returns exp(abs_x) / 2 and exp(-abs_x) / 2."""
    is_near_overflow = abs_x > _NEAR_OVERFLOW
    exponential = is_near_overflow.select(abs_x + -_SHIFT, abs_x).apply("exp")
    half = exponential * is_near_overflow.select(math.exp(_SHIFT) / 2, 0.5)
    return half, 0.25 / half


@expansion("sinh", Kind.FLOAT)
def _sinh(x: Expr) -> Expr:
    abs_x = abs(x)
    growing, decaying = _half_exponentials(abs_x)
    near_zero = with_correction(abs_x, x * x, coefficients.SINH)
    magnitude = (abs_x < coefficients.SINH_LIMIT).select(near_zero, growing - decaying)
    return flip_sign(magnitude, sign_bit(x))


@expansion("cosh", Kind.FLOAT)
def _cosh(x: Expr) -> Expr:
    growing, decaying = _half_exponentials(abs(x))
    return growing + decaying


def _logarithm(abs_x: Expr, excess: Expr) -> Expr:
    """Builds log(1 + excess).

    For a huge `abs_x` that equals log(2 abs_x), and `excess` may then be anything.
    """
    is_huge = abs_x > _HUGE
    return is_huge.select(abs_x, excess).apply("log1p") + is_huge.select(math.log(2), 0.0)


@expansion("asinh", Kind.FLOAT)
def _asinh(x: Expr) -> Expr:
    # The excess is |x| + sqrt(x^2 + 1) - 1, written so that it does not cancel.
    abs_x, square = abs(x), x * x
    excess = abs_x + square / ((square + 1).apply("sqrt") + 1)
    return flip_sign(_logarithm(abs_x, excess), sign_bit(x))


@expansion("acosh", Kind.FLOAT)
def _acosh(x: Expr) -> Expr:
    offset = x + -1
    excess = offset + offset.mul_add(offset, offset + offset).apply("sqrt")
    return (x < 1).select(math.nan, _logarithm(x, excess))


@expansion("atanh", Kind.FLOAT)
def _atanh(x: Expr) -> Expr:
    # The two logarithms have opposite signs, so their difference does not cancel.
    return (x.apply("log1p") - (-x).apply("log1p")) * 0.5


@expansion("hypot", Kind.FLOAT)
def hypotenuse(a: Expr, b: Expr, is_corrected: bool = True) -> Expr:
    """Builds `hypot`. Only if it `is_corrected` is a length such as hypot(3, 4) always exact."""
    abs_a, abs_b = abs(a), abs(b)
    longer, shorter = abs_a.apply("maximum", abs_b), abs_a.apply("minimum", abs_b)
    inverse = None
    if not all(each.least > _SMALL and each.most < _LARGE for each in (a.magnitudes, b.magnitudes)):
        # Scaling by a power of two keeps the squares and their differences in the normal range.
        is_large, is_small = longer > _LARGE, longer < _SMALL
        scale = is_large.select(2.0**-70, is_small.select(2.0**100, 1.0))
        longer, shorter = longer * scale, shorter * scale
        inverse = is_large.select(2.0**70, is_small.select(2.0**-100, 1.0))
    square = shorter * shorter
    length = longer.mul_add(longer, square).apply("sqrt")
    if is_corrected:
        # This is a Newton step. The excess is exact, and the terms of the residual are at most half
        # of the length's square, so their rounding errors move the result by under half an ulp.
        excess = length - longer
        residual = square - (longer + longer) * excess - excess * excess
        length = (length > 0).select((residual / length).mul_add(0.5, length), length)
    length = length if inverse is None else length * inverse
    # As in C, an infinite side gives infinity even if the other is NaN.
    return (abs_a.equals(math.inf) | abs_b.equals(math.inf)).select(math.inf, length)
