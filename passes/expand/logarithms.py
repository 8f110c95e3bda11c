"""Logarithms other than the hardware's own."""

import math

from bcast.dialects.elements import F32, Kind
from bcast.passes.expand import coefficients
from bcast.passes.expand.builder import Lanes, expansion
from bcast.passes.expand.floats import FRACTION_BITS, Pair, polynomial, split

LOG2_E = 1 / math.log(2)
_AROUND_ONE = math.sqrt(0.5)


def _has_finite_logarithm(x: Lanes) -> Lanes:
    return (x > 0) & (x < math.inf)


@expansion("log1p", Kind.FLOAT)
def _log1p(x: Lanes) -> Lanes:
    rounded = x + 1
    lost = x - (rounded + -1)
    # The logarithm's slope is 1 / (1 + x). Wherever `lost` matters, 1 - x is close enough to that.
    correction = (x < 1).select(lost * (1 - x), 0)
    return rounded.equals(1).select(x, rounded.apply("log") + correction)


@expansion("log2", Kind.FLOAT)
def _log2(x: Lanes) -> Lanes:
    # Taking the exponent out makes powers of two exact.
    mantissa, exponent = split(x, _AROUND_ONE)
    # Ln gives the special values. Scaling keeps it from taking a negative subnormal for 0.
    logarithm = _has_finite_logarithm(x).select(mantissa, x * 2.0**FRACTION_BITS).apply("log")
    return logarithm.mul_add(LOG2_E, exponent.cast(F32))


def precise_log2(x: Lanes) -> Pair:
    """To about 32 bits. If `high` is not finite, `low` means nothing."""
    mantissa, exponent = split(x, _AROUND_ONE)

    # s = (m - 1) / (m + 1). Its remainder comes from m - 1, which is exact where m + 1 is not.
    offset = mantissa + -1
    reciprocal = 1 / (mantissa + 1)
    quotient = offset * reciprocal
    remainder = (-quotient).mul_add(offset, quotient.mul_add(-2, offset))
    s = Pair(quotient, remainder * reciprocal)

    # ln(m) = 2s + 2s^3 / 3 + ..., where only the first two terms need more than an f32.
    square = s.times(s)
    cubic = Pair.constant(2 * LOG2_E / 3, x)
    from_cubic = Pair(cubic.high, polynomial(square.high, (cubic.low, *coefficients.LOG2)))
    series = square.times(from_cubic).plus(Pair.constant(2 * LOG2_E, x)).times(s)

    high, low = series.plus(exponent.cast(F32))
    return Pair(_has_finite_logarithm(x).select(high, x.apply("log")), low)
