"""Expands the exponentials, and the activations that are built from them."""

import math

from bcast.dialects.bcast import PrimitiveOp, YieldOp
from bcast.passes.formula.expand import coefficients
from bcast.passes.formula.expand.builder import Expr, expansion
from bcast.passes.formula.expand.floats import (
    EXPONENT_BIAS,
    DoubleFloat,
    flip_sign,
    polynomial,
    power_of_two,
    scaled,
    sign_bit,
    with_correction,
)
from bcast.passes.formula.expand.subnormals import with_exponential_tail
from bcast.shapes.elements import F32, I32, Kind

_OUT_OF_RANGE = 200.0
"""2 to this power overflows, and its reciprocal rounds to 0."""

_LEAST_EXPONENT = 1 - EXPONENT_BIAS
_WIDEST_SCALING = 300.0
"""Multiplying any nonzero f32 by 2 to this power overflows, and dividing it gives 0."""

SATURATED = 20.0
"""From this argument on, sigmoid(x) and tanh(log1p(exp(x))) round to 1."""


def exp2_parts(high: Expr, low: Expr | None = None) -> tuple[Expr, Expr]:
    """Returns `excess` and the i32 `exponent` such that 2^(high + low) = (1 + excess) 2^exponent.

    It uses a polynomial, because the Exp instruction alone would use up to half of a function's
    error budget.
    """
    integer, fraction = _integer_and_fraction(high, low)
    return fraction * polynomial(fraction, coefficients.EXP2), integer


def _integer_and_fraction(high: Expr, low: Expr | None) -> tuple[Expr, Expr]:
    integer = high.round_to_integer("round")
    return integer.cast(I32), high - integer if low is None else high - integer + low


@expansion("exp2", Kind.FLOAT)
def exp2(high: Expr, low: Expr | None = None) -> Expr:
    """Builds 2^(high + low). Where `high` is out of range, `low` may be anything."""
    if low is None:
        excess, integer = exp2_parts(high)
        power = excess + 1
    else:
        # The two leading terms are summed exactly, so that a power such as 7 ** 3 is exact.
        integer, fraction = _integer_and_fraction(high, low)
        slope, *higher = coefficients.EXP2
        one, factor = high.builder.as_exprs((1.0, slope), F32)
        leading, error = DoubleFloat.mul_add(fraction, factor, one)
        power = leading + (fraction * fraction).mul_add(polynomial(fraction, higher), error)
    in_range = scaled(power, integer)
    return (high > _OUT_OF_RANGE).select(math.inf, (high < -_OUT_OF_RANGE).select(0, in_range))


@expansion("scalbn", Kind.FLOAT)
def _scalbn(x: Expr, n: Expr) -> Expr:
    if n.constant is not None and _LEAST_EXPONENT <= n.constant <= EXPONENT_BIAS:
        return x * 2.0 ** math.trunc(n.constant)
    # The last factor scales down as far as it can. An earlier product is then subnormal only if
    # the result is 0, so nothing is rounded twice.
    exponent = n.apply("clamp", -_WIDEST_SCALING, _WIDEST_SCALING).cast(I32)
    last = exponent.apply("clamp", _LEAST_EXPONENT, EXPONENT_BIAS)
    return scaled(x, exponent - last) * power_of_two(last)


@expansion("expm1", Kind.FLOAT)
def _expm1(x: Expr) -> Expr:
    # Beyond the limit, subtracting 1 cancels at most one bit.
    near_zero = with_correction(x, x, coefficients.EXPM1)
    return (abs(x) < coefficients.EXPM1_LIMIT).select(near_zero, x.apply("exp") + -1)


@expansion("sigmoid", Kind.FLOAT)
def _sigmoid(x: Expr) -> Expr:
    form = _accurate_sigmoid if _may_cancel(x.builder.origin) else fast_sigmoid
    return with_exponential_tail(form, x, x.builder.negligible)


def fast_sigmoid(x: Expr) -> Expr:
    """Builds the sigmoid in the fewest instructions, for a use that does not cancel."""
    # In 1 / (1 + exp(-x)), the exponential would overflow and give 0 where the true result is
    # subnormal.
    exp_x = x.apply("minimum", SATURATED).apply("exp")
    return exp_x / (exp_x + 1)


def _accurate_sigmoid(x: Expr) -> Expr:
    # The tail is sigmoid(-|x|). Nothing overflows, and 1 - sigmoid(x) keeps as many digits as it
    # can.
    exp_minus = (-abs(x)).apply("exp")
    estimate = exp_minus / (-1 - exp_minus)
    # With e = exp(-|x|), tail = e - e * tail. In that form the error of the division shrinks with
    # the tail.
    tail = exp_minus.mul_add(estimate, exp_minus)
    return (x < 0).select(tail, 1 - tail)


def _may_cancel(op: PrimitiveOp) -> bool:
    """Tells whether a user of the result might magnify an error in its last bit, as 1 - s does."""
    users = (use.operation for use in op.result.uses)
    return any(
        user.primitive.name not in ("mul", "div", "neg", "cast")
        if isinstance(user, PrimitiveOp)
        else isinstance(user, YieldOp)
        for user in users
    )


@expansion("tanh", Kind.FLOAT)
def _tanh(x: Expr) -> Expr:
    abs_x = abs(x)
    # The error shrinks with the distance from 1, which a later 1 - tanh(x)^2 relies on.
    near_one = 1 - 2 / ((abs_x + abs_x).apply("exp") + 1)
    near_zero = with_correction(abs_x, x * x, coefficients.TANH)
    return flip_sign((abs_x < coefficients.TANH_LIMIT).select(near_zero, near_one), sign_bit(x))


def one_plus_tanh(x: Expr) -> Expr:
    """Builds `1 + tanh(x)` as one function."""
    return 2 / ((x * -2).apply("exp") + 1)


@expansion("softplus", Kind.FLOAT)
def _softplus(x: Expr) -> Expr:
    return with_exponential_tail(
        lambda x: x.apply("relu") + _log1p_exp(-abs(x)), x, x.builder.negligible
    )


@expansion("logaddexp", Kind.FLOAT)
def _logaddexp(a: Expr, b: Expr) -> Expr:
    # The difference of two equal infinities would be NaN.
    distance = a.equals(b).select(0, abs(a - b))
    return a.apply("maximum", b) + with_exponential_tail(_log1p_exp, -distance, 0)


def _log1p_exp(x: Expr) -> Expr:
    """Builds log1p(exp(x)) for x <= 0.

    The logarithm is a polynomial, because Ln and Exp together would use up the error budget.
    """
    exp_minus = x.apply("exp")
    return with_correction(exp_minus, exp_minus, coefficients.LOG1P)


def tanh_of_softplus(x: Expr) -> Expr:
    """Builds `tanh(log1p(exp(x)))` as one function."""
    return with_exponential_tail(_tanh_of_softplus, x, x.builder.negligible)


def _tanh_of_softplus(x: Expr) -> Expr:
    # With u = 1 + exp(x), tanh(log(u)) = (u^2 - 1) / (u^2 + 1) = odds / (1 + odds).
    exp_x = x.apply("minimum", SATURATED).apply("exp")
    odds = (exp_x * 0.5).mul_add(exp_x, exp_x)
    negated = odds / (-1 - odds)
    # As in sigmoid, the errors of the sum and the division shrink with the odds.
    return (odds < 1).select(odds.mul_add(negated, odds), -negated)
