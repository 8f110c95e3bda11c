"""Expands roots and powers of floats, with the special cases of C's `pow`."""

import math
from collections.abc import Callable

from bcast.passes.formula.expand.builder import Expr, Operand, expansion
from bcast.passes.formula.expand.exponentials import exp2
from bcast.passes.formula.expand.floats import SIGN_BIT, DoubleFloat, flip_sign, sign_bit
from bcast.passes.formula.expand.integers import power_by_squaring
from bcast.passes.formula.expand.logarithms import precise_log2
from bcast.passes.formula.expand.subnormals import quotient, square_root
from bcast.shapes.elements import F32, I32, Kind


@expansion("rsqrt", Kind.FLOAT)
def _rsqrt(x: Expr) -> Expr:
    return 1 / square_root(x)


@expansion("cbrt", Kind.FLOAT)
def _cbrt(x: Expr) -> Expr:
    return flip_sign(exp2(*precise_log2(abs(x)).times(DoubleFloat.constant(1 / 3, x))), sign_bit(x))


def _radicand(x: Expr) -> Expr:
    """Maps -0 to 0 and -inf to inf, as a fractional power does and a square root does not."""
    return x.equals(-math.inf).select(math.inf, x + 0.0)


def _three_halves(x: Expr) -> Expr:
    radicand = _radicand(x)
    return radicand * square_root(radicand)


# Each rounding adds to the error, so higher exponents use the general method.
_BY_EXPONENT: dict[float | None, Callable[[Expr], Expr]] = {
    -2: lambda x: quotient(1 / x, x, x.builder.negligible),
    -1: lambda x: quotient(x.builder.constant(1, F32), x, x.builder.negligible),
    -0.5: lambda x: _rsqrt(_radicand(x)),
    0: lambda x: x.builder.constant(1, F32),
    # NumPy also computes a constant exponent of 0.5 as a square root, even at -0 and -inf.
    0.5: square_root,
    1: lambda x: x,
    1.5: _three_halves,
    2: lambda x: power_by_squaring(x, 2),
    3: lambda x: power_by_squaring(x, 3),
    4: lambda x: power_by_squaring(x, 4),
}


def has_simple_form(base: Expr, exponent: Expr) -> bool:
    """Tells whether a literal operand makes the power so simple that it needs no exponential."""
    return exponent.constant in _BY_EXPONENT or base.constant == 1


@expansion("pow", Kind.FLOAT)
def _pow(base: Expr, exponent: Expr) -> Expr:
    if has_simple_form(base, exponent):
        return _BY_EXPONENT.get(exponent.constant, lambda one: one)(base)
    if base.constant == 2:
        return exp2(exponent)
    if base.constant is not None and 0 < base.constant < math.inf:
        return exp2(*DoubleFloat.constant(math.log2(base.constant), base).times(exponent))

    # The product of the logarithm and the exponent is up to 128, and its absolute error becomes the
    # result's relative error. So the logarithm needs more precision than an f32 has.
    high, low = precise_log2(magnitude_of(base))
    return with_special_cases(
        base, exponent, high, lambda high: exp2(*DoubleFloat(high, low).times(exponent))
    )


def magnitude_of(base: Expr) -> Expr:
    """Builds `abs(base)`, unless that is the base itself."""
    return base if _is_unsigned(base) else abs(base)


def _is_unsigned(x: Expr) -> bool:
    return x.operands_of("abs") is not None or x.magnitudes.is_positive


def with_special_cases(
    base: Expr, exponent: Expr, logarithm: Expr, raised: Callable[[Expr], Expr]
) -> Expr:
    """Builds a power from the `logarithm` of `abs(base)`, which `raised` maps to its magnitude."""
    if exponent.constant is not None and math.isfinite(exponent.constant):
        power = raised(logarithm)
        if _is_unsigned(base) or exponent.constant % 2 == 0:
            return power
        if exponent.constant % 1:
            return _nan_below(0, base, power)
        return flip_sign(power, sign_bit(base))

    # What depends on the exponent alone is computed as a number and not as a mask. For a scalar
    # exponent it stays in a register for the whole loop, and mask registers are scarce.
    # x ** 0 and 1 ** y are 1, even if the other operand is infinite or NaN.
    logarithm_mask = exponent.equals(0).select(0, -1)
    masked = (logarithm.bitcast(I32) & logarithm_mask).bitcast(F32)
    power = logarithm.equals(0).select(1, raised(masked))
    if _is_unsigned(base):
        return power
    is_odd = abs((exponent * 0.5).round_to_integer("trunc").mul_add(-2, exponent)).equals(1)
    sign_mask = is_odd.select(SIGN_BIT, 0)
    least_base = exponent.round_to_integer("trunc").differs(exponent).select(0.0, -math.inf)
    return _nan_below(least_base, base, flip_sign(power, base.bitcast(I32) & sign_mask))


def _nan_below(least: Operand, base: Expr, power: Expr) -> Expr:
    """Gives NaN for a finite base below `least`, since a negative base has no fractional power."""
    return ((base < least) & (base > -math.inf)).select(math.nan, power)
