"""Powers of floats, with the special cases of C's `pow`."""

import math
from collections.abc import Callable

from bcast.dialects.elements import F32, I32, Kind
from bcast.passes.expand.builder import Lanes, expansion
from bcast.passes.expand.exponentials import exp2
from bcast.passes.expand.floats import SIGN_BIT, Pair, flip_sign, sign_bit
from bcast.passes.expand.integers import multiplied
from bcast.passes.expand.logarithms import precise_log2


@expansion("rsqrt", Kind.FLOAT)
def _rsqrt(x: Lanes) -> Lanes:
    return 1 / x.apply("sqrt")


def _radicand(x: Lanes) -> Lanes:
    """Unlike a square root, a fractional power takes -0 for 0 and -inf for inf."""
    return x.equals(-math.inf).select(math.inf, x + 0.0)


def _three_halves(x: Lanes) -> Lanes:
    radicand = _radicand(x)
    return radicand * radicand.apply("sqrt")


# Each rounding adds to the error, so longer products take the general way.
_BY_EXPONENT: dict[float | None, Callable[[Lanes], Lanes]] = {
    -2: lambda x: 1 / x / x,
    -1: lambda x: 1 / x,
    -0.5: lambda x: _rsqrt(_radicand(x)),
    0: lambda x: x.builder.constant(1, F32),
    # NumPy takes a constant exponent of 0.5 for a square root too, at -0 and -inf as well.
    0.5: lambda x: x.apply("sqrt"),
    1: lambda x: x,
    1.5: _three_halves,
    2: lambda x: multiplied(x, 2),
    3: lambda x: multiplied(x, 3),
    4: lambda x: multiplied(x, 4),
}


@expansion("pow", Kind.FLOAT)
def _pow(base: Lanes, exponent: Lanes) -> Lanes:
    if exponent.constant in _BY_EXPONENT:
        return _BY_EXPONENT[exponent.constant](base)
    if base.constant == 1:
        return base
    if base.constant == 2:
        return exp2(exponent)
    if base.constant is not None and 0 < base.constant < math.inf:
        return exp2(*Pair.constant(math.log2(base.constant), base).times(exponent))

    # The product is up to 128, and its absolute error is the result's relative error.
    size = abs(base)
    power = exp2(*precise_log2(size).times(exponent))
    if exponent.constant is None or not math.isfinite(exponent.constant):
        # These are 1 even if the other operand is infinite or NaN.
        power = (size.equals(1) | exponent.equals(0)).select(1, power)
        is_odd = abs((exponent * 0.5).apply("trunc").mul_add(-2, exponent)).equals(1)
        power = flip_sign(power, base.bitcast(I32) & is_odd.select(SIGN_BIT, 0))
        is_fractional = exponent.apply("trunc").differs(exponent)
        return (is_fractional & _has_no_roots(base)).select(math.nan, power)
    if exponent.constant % 1:
        return _has_no_roots(base).select(math.nan, power)
    return flip_sign(power, sign_bit(base)) if exponent.constant % 2 else power


def _has_no_roots(base: Lanes) -> Lanes:
    return (base < 0) & (base > -math.inf)
