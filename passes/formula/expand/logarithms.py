"""Expands the logarithms other than the natural one, which the hardware has."""

import math

from bcast.passes.formula.expand import coefficients
from bcast.passes.formula.expand.builder import Expr, expansion
from bcast.passes.formula.expand.floats import FRACTION_BITS, DoubleFloat, polynomial, split
from bcast.shapes.elements import F32, Kind

LOG2_E = 1 / math.log(2)
_AROUND_ONE = math.sqrt(0.5)


@expansion("log1p", Kind.FLOAT)
def _log1p(x: Expr) -> Expr:
    rounded = x + 1
    # The rounding error of the sum is scaled by the logarithm's slope, 1 / (1 + x). Wherever that
    # error matters, the slope is close enough to 1.
    error = (x < 1).select(x - (rounded + -1), 0)
    # Subtracting the negation, instead of adding, preserves the sign of an x that is zero.
    return error - (0 - rounded.apply("log"))


def _exponent_and_logarithm(x: Expr) -> tuple[Expr, Expr]:
    """Returns e and ln(m) for x = m 2^e, where m is near 1. If ln(x) is not finite, it is ln(m)."""
    mantissa, exponent = split(x, _AROUND_ONE)
    # Ln gives the results for the special values. The scaling keeps it from flushing a negative
    # subnormal to 0.
    is_ordinary = (x > 0) & (x < math.inf)
    return exponent.cast(F32), is_ordinary.select(mantissa, x * 2.0**FRACTION_BITS).apply("log")


@expansion("log2", Kind.FLOAT)
def _log2(x: Expr) -> Expr:
    # Splitting off the exponent makes the result exact for powers of two.
    exponent, logarithm = _exponent_and_logarithm(x)
    return logarithm.mul_add(LOG2_E, exponent)


@expansion("log10", Kind.FLOAT)
def _log10(x: Expr) -> Expr:
    # The leading product is exact, and at a power of ten the rest is off by under half an ulp.
    exponent, logarithm = _exponent_and_logarithm(x)
    leading = round(math.log10(2) * 2**16) / 2**16
    rest = exponent.mul_add(math.log10(2) - leading, logarithm * (1 / math.log(10)))
    return exponent.mul_add(leading, rest)


def _division_remainder(s: Expr, offset: Expr) -> Expr:
    """Builds offset - s (offset + 2) exactly."""
    if s.builder.has_fma:
        return (-s).mul_add(offset, s.mul_add(-2, offset))
    high, low = DoubleFloat.product(s, offset)
    return s.mul_add(-2, offset) - high - low


def precise_log2(x: Expr) -> DoubleFloat:
    """Builds log2(x) to about 29 bits, for x >= 0.

    Where the high part is not finite, the low part is meaningless.
    """
    mantissa, exponent = split(x, _AROUND_ONE)

    # s + s_error = (m - 1) / (m + 1), for the mantissa m. The remainder of that division is
    # computed from m - 1, which is exact.
    offset = mantissa + -1
    reciprocal = 1 / (mantissa + 1)
    s = offset * reciprocal
    s_error = _division_remainder(s, offset) * reciprocal

    # log2(m) = (2s + 2s^3 / 3 + ...) / ln(2), where only the first term needs more than an f32.
    slope, square = DoubleFloat.constant(2 * LOG2_E, x), s * s
    linear = DoubleFloat.mul_add(s, slope.high, exponent.cast(F32))
    cube, terms = s * square, polynomial(square, coefficients.LOG2)
    if x.builder.has_fma:
        high, low = DoubleFloat.mul_add(cube, terms, linear.high)
    else:
        high, low = DoubleFloat.sum(linear.high, cube * terms)
    low = s_error.mul_add(square, s_error).mul_add(
        slope.high, s.mul_add(slope.low, low + linear.low)
    )
    return DoubleFloat((x < math.inf).select(x.equals(0).select(-math.inf, high), x), low)
