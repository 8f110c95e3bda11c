"""Exponentials, and the activations that are made of them."""

import math

from bcast.dialects.bcast import PrimitiveOp, YieldOp
from bcast.dialects.elements import I32, Kind
from bcast.passes.expand import coefficients
from bcast.passes.expand.builder import Lanes, expansion
from bcast.passes.expand.floats import corrected, flip_sign, polynomial, scaled, sign_bit

_OUT_OF_RANGE = 200.0
"""2 to this power overflows, and its reciprocal rounds to 0."""

_SATURATED = 20.0
"""From here on, tanh(log1p(exp(x))) rounds to 1."""


def exp2_parts(high: Lanes, low: Lanes | None = None) -> tuple[Lanes, Lanes]:
    """2^(high + low) as (1 + excess) 2^exponent: the excess, and the exponent as an i32.

    The Exp instruction would spend up to half of a function's error budget on its own.
    """
    whole = high.whole("round")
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
    if not _may_cancel(x.builder.origin):
        return 1 / ((-x).apply("exp") + 1)
    # The tail is sigmoid(-|x|). Nothing overflows, and 1 - sigmoid(x) keeps what digits it can.
    decay = (-abs(x)).apply("exp")
    rough = decay / (-1 - decay)
    # tail = decay - decay * tail, in which the error of the division shrinks with the tail.
    tail = decay.mul_add(rough, decay)
    return (x < 0).select(tail, 1 - tail)


def _may_cancel(op: PrimitiveOp) -> bool:
    """Whether a user of its result might magnify an error in the last bit, as 1 - s does."""
    users = (use.operation for use in op.result.uses)
    return any(
        user.primitive.name not in ("mul", "div", "neg", "cast")
        if isinstance(user, PrimitiveOp)
        else isinstance(user, YieldOp)
        for user in users
    )


@expansion("tanh", Kind.FLOAT)
def _tanh(x: Lanes) -> Lanes:
    size = abs(x)
    # Errors shrink with the distance from 1, which 1 - tanh(x)^2 relies on.
    near_one = 1 - 2 / ((size + size).apply("exp") + 1)
    near_zero = corrected(size, x * x, coefficients.TANH)
    return flip_sign((size < coefficients.TANH_LIMIT).select(near_zero, near_one), sign_bit(x))


def one_plus_tanh(x: Lanes) -> Lanes:
    return 2 / ((x * -2).apply("exp") + 1)


def tanh_of_softplus(x: Lanes) -> Lanes:
    # With u = 1 + exp(x), tanh(log(u)) = (u^2 - 1) / (u^2 + 1) = odds / (1 + odds).
    growth = x.apply("minimum", _SATURATED).apply("exp")
    odds = (growth * 0.5).mul_add(growth, growth)
    negated = odds / (-1 - odds)
    # As in sigmoid, the errors of the sum and the division shrink with the odds.
    return (odds < 1).select(odds.mul_add(negated, odds), -negated)
