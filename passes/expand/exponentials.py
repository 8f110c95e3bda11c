"""Exponentials, and the activations that are made of them."""

import math

from bcast.dialects.elements import I32, Kind
from bcast.passes.expand import coefficients
from bcast.passes.expand.builder import Lanes, expansion
from bcast.passes.expand.floats import corrected, flip_sign, polynomial, scaled, sign_bit

_OUT_OF_RANGE = 200.0
"""2 to this power overflows, and its reciprocal rounds to 0."""


def exp2_parts(high: Lanes, low: Lanes | None = None) -> tuple[Lanes, Lanes]:
    """2^(high + low) as (1 + excess) 2^exponent: the excess, and the exponent as an i32.

    The Exp instruction would spend up to half of a function's error budget on its own.
    """
    whole = high.apply("round")
    fraction = high - whole if low is None else high - whole + low
    return fraction * polynomial(fraction, coefficients.EXP2), whole.cast(I32)


@expansion("exp2", Kind.FLOAT)
def exp2(high: Lanes, low: Lanes | None = None) -> Lanes:
    """2^(high + low). Where `high` is out of range, `low` may be anything."""
    excess, exponent = exp2_parts(high, low)
    in_range = scaled(excess + 1, exponent)
    return (high > _OUT_OF_RANGE).select(math.inf, (high < -_OUT_OF_RANGE).select(0, in_range))


@expansion("expm1", Kind.FLOAT)
def _expm1(x: Lanes) -> Lanes:
    # Past the limit, subtracting 1 cancels one bit at most.
    near_zero = corrected(x, x, coefficients.EXPM1)
    return (abs(x) < coefficients.EXPM1_LIMIT).select(near_zero, x.apply("exp") + -1)


@expansion("sigmoid", Kind.FLOAT)
def _sigmoid(x: Lanes) -> Lanes:
    # The tail is sigmoid(-|x|). Nothing overflows, and 1 - sigmoid(x) keeps what digits it can.
    decay = (-abs(x)).apply("exp")
    rough = decay / (-1 - decay)
    # tail = decay - decay * tail, in which the error of the division shrinks with the tail.
    tail = decay.mul_add(rough, decay)
    return (x < 0).select(tail, 1 - tail)


@expansion("tanh", Kind.FLOAT)
def _tanh(x: Lanes) -> Lanes:
    size = abs(x)
    # Errors shrink with the distance from 1, which 1 - tanh(x)^2 relies on.
    near_one = 1 - 2 / ((size + size).apply("exp") + 1)
    near_zero = corrected(size, x * x, coefficients.TANH)
    return flip_sign((size < coefficients.TANH_LIMIT).select(near_zero, near_one), sign_bit(x))
