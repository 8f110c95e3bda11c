"""Provides the building blocks of the math expansions.

These are polynomials, access to the fields of an f32, and arithmetic in twice its precision.
"""

from __future__ import annotations

import itertools
import struct
from collections.abc import Sequence
from typing import NamedTuple

from bcast.dialects.elements import nearest
from bcast.passes.formula.expand.builder import Expr, Operand, expansion
from bcast.passes.formula.expand.magnitudes import SMALLEST_NORMAL, is_f16
from bcast.shapes.elements import F32, I32, Kind

FRACTION_BITS = 23
EXPONENT_BIAS = 127
SIGN_BIT = -(2**31)
HALF_BITS = 12


def polynomial(x: Expr, coefficients: Sequence[Operand]) -> Expr:
    """Evaluates a polynomial by Horner's rule.

    There must be at least two coefficients, with that of the lowest degree first.
    """
    *lower, second, highest = coefficients
    result = x.mul_add(highest, second)
    for coefficient in reversed(lower):
        result = result.mul_add(x, coefficient)
    return result


def select_coefficients(
    mask: Expr, if_true: Sequence[float], if_false: Sequence[float]
) -> list[Expr]:
    """Selects the coefficients of one of two polynomials, for each element.

    Selecting a constant costs no more than broadcasting it into a register.
    """
    return [mask.select(a, b) for a, b in zip(if_true, if_false, strict=True)]


def with_correction(x: Expr, small: Expr, coefficients: Sequence[Operand]) -> Expr:
    """Builds x (1 + small P(small)), where P has these coefficients.

    x is added last and unrounded, so only one rounding is significant.
    """
    # Adding 0 turns a correction of -0 into +0, which preserves the sign of an x that is zero.
    return x.mul_add(polynomial(small, (0.0, *coefficients)), x)


def sign_bit(x: Expr) -> Expr:
    """Returns an i32 that has only the sign bit of the f32 `x`."""
    return x.bitcast(I32) & SIGN_BIT


def flip_sign(x: Expr, bit: Expr) -> Expr:
    """Negates `x` where `bit` is the sign bit, and leaves it where `bit` is 0."""
    bits = x.bitcast(I32)
    # Adding the sign bit flips it too, because the carry is shifted out of the word.
    return (bits ^ bit if x.builder.has("xor", I32) else bits + bit).bitcast(F32)


def power_of_two(exponent: Expr) -> Expr:
    """Builds 2^exponent as an f32, for an i32 exponent in [-126, 127]."""
    return ((exponent + EXPONENT_BIAS) << FRACTION_BITS).bitcast(F32)


def scaled(x: Expr, exponent: Expr) -> Expr:
    """Builds x 2^exponent.

    It multiplies by two factors, because a single one could not reach past the ends of the normal
    range.
    """
    half = exponent >> 1
    return x * power_of_two(half) * power_of_two(exponent - half)


def split(x: Expr, least: float) -> tuple[Expr, Expr]:
    """Returns m and the i32 e such that x = m 2^e, with m in [least, 2 least).

    x must be positive and finite.
    """
    is_subnormal = x < SMALLEST_NORMAL
    bits = is_subnormal.select(x * 2.0**FRACTION_BITS, x).bitcast(I32)
    (least_bits,) = struct.unpack("i", struct.pack("f", least))
    exponent = (bits + -least_bits) >> FRACTION_BITS
    mantissa = (bits - (exponent << FRACTION_BITS)).bitcast(F32)
    return mantissa, is_subnormal.select(exponent + -FRACTION_BITS, exponent)


class DoubleFloat(NamedTuple):
    """Holds a number as the sum of two f32, which gives up to 48 bits of precision.

    `low` is much smaller than `high`.
    """

    high: Expr
    low: Expr

    @staticmethod
    def constant(number: float, neighbour: Expr) -> DoubleFloat:
        """Splits a Python float into two constants, built in the same expansion as `neighbour`."""
        high = nearest(number, F32)
        return DoubleFloat(
            *(neighbour.builder.constant(part, F32) for part in (high, number - high))
        )

    @staticmethod
    def product(a: Expr, b: Expr) -> DoubleFloat:
        """Returns the exact product.

        A fused multiply-add recovers the rounding error. Without one, Dekker's algorithm does.
        """
        high = a * b
        if a.builder.has_fma:
            return DoubleFloat(high, a.mul_add(b, -high))
        first, *others = (x * y for x, y in itertools.product(_halves(a), _halves(b)))
        return DoubleFloat(high, sum(others, first - high))

    @staticmethod
    def sum(larger: Expr, smaller: Expr) -> DoubleFloat:
        """Returns the exact sum, provided that `larger` has the larger magnitude or is 0."""
        high = larger + smaller
        return DoubleFloat(high, larger - high + smaller)

    @staticmethod
    def mul_add(a: Expr, b: Expr, larger: Expr) -> DoubleFloat:
        """Returns a b + larger, as a sum of two f32.

        `larger` must be 0, or at least twice the product in magnitude.
        """
        if not a.builder.has_fma:
            product = DoubleFloat.product(a, b)
            high, low = DoubleFloat.sum(larger, product.high)
            return DoubleFloat(high, low + product.low)
        high = a.mul_add(b, larger)
        return DoubleFloat(high, a.mul_add(b, larger - high))

    def times(self, other: DoubleFloat | Expr) -> DoubleFloat:
        """Returns the product with `other`, without the product of the two low parts."""
        factor = other.high if isinstance(other, DoubleFloat) else other
        high, low = DoubleFloat.product(self.high, factor)
        if isinstance(other, DoubleFloat):
            low = self.high.mul_add(other.low, low)
        return DoubleFloat(high, self.low.mul_add(factor, low))


def leading_half(x: Expr) -> Expr:
    """Truncates `x` to 12 significant bits."""
    return ((x.bitcast(I32) >> HALF_BITS) << HALF_BITS).bitcast(F32)


def _halves(x: Expr) -> list[Expr]:
    """Splits `x` into one or two f32 of 12 significant bits each, whose sum it is.

    The product of two such numbers is exact.
    """
    if is_f16(x.value):
        return [x]
    if x.constant is None:
        high = leading_half(x)
        return [high, x - high]
    (bits,) = struct.unpack("i", struct.pack("f", x.constant))
    (leading,) = struct.unpack("f", struct.pack("i", bits >> HALF_BITS << HALF_BITS))
    parts = [leading, x.constant - leading] if leading != x.constant else [leading]
    return [x.builder.constant(part, F32) for part in parts]


def residual(a: Expr, b: Operand, c: Operand) -> Expr:
    """Builds a b + c without rounding the product, for when the two terms nearly cancel."""
    if a.builder.has_fma:
        return a.mul_add(b, c)
    high, low = DoubleFloat.product(a, b if isinstance(b, Expr) else a.builder.constant(b, F32))
    return high + c + low


def short_residual(short: Expr, b: Expr, c: Expr) -> Expr:
    """Builds `residual` in fewer instructions, for a first factor of at most 12 bits."""
    for part in [b] if short.builder.has_fma else _halves(b):
        c = short.mul_add(part, c)
    return c


@expansion("fma", Kind.FLOAT)
def _fma(a: Expr, b: Expr, c: Expr) -> Expr:
    if a.builder.has_fma:
        return a.mul_add(b, c)
    # Knuth's two-sum is exact whichever term is larger. The errors of both roundings are added
    # last.
    high, low = DoubleFloat.product(a, b)
    total = high + c
    rounded_c = total - high
    error = (high - (total - rounded_c)) + (c - rounded_c) + low
    return (abs(error) > 0).select(total + error, total)
