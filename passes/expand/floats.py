"""What the math expansions share: polynomials, the fields of an f32, and twice its precision."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from typing import NamedTuple

from bcast.dialects.elements import F32, I32, Kind
from bcast.passes.expand.builder import Lanes, Operand, expansion

FRACTION_BITS = 23
EXPONENT_BIAS = 127
SMALLEST_NORMAL = 2.0**-126
SIGN_BIT = -(2**31)


def polynomial(x: Lanes, coefficients: Sequence[Operand]) -> Lanes:
    """By Horner's rule. The coefficients are lowest first, and two at least."""
    *lower, second, highest = coefficients
    result = x.mul_add(highest, second)
    for coefficient in reversed(lower):
        result = result.mul_add(x, coefficient)
    return result


def either(mask: Lanes, if_true: Sequence[float], if_false: Sequence[float]) -> list[Lanes]:
    """Coefficients by lane. Selecting one costs no more than filling a register with it."""
    return [mask.select(a, b) for a, b in zip(if_true, if_false, strict=True)]


def corrected(x: Lanes, small: Lanes, coefficients: Sequence[Operand]) -> Lanes:
    """x (1 + small P(small)). x enters last and whole, so there is one rounding that matters."""
    # Adding 0 makes a correction of -0 positive, which leaves a zero x its sign.
    return x.mul_add(polynomial(small, (0.0, *coefficients)), x)


def sign_bit(x: Lanes) -> Lanes:
    return x.bitcast(I32) & SIGN_BIT


def flip_sign(x: Lanes, bit: Lanes) -> Lanes:
    """`bit` is a sign bit, or 0."""
    bits = x.bitcast(I32)
    # The carry of a sum would leave the word.
    return (bits ^ bit if x.builder.has("xor", I32) else bits + bit).bitcast(F32)


def power_of_two(exponent: Lanes) -> Lanes:
    """For an i32 in [-126, 127]."""
    return ((exponent + EXPONENT_BIAS) << FRACTION_BITS).bitcast(F32)


def scaled(x: Lanes, exponent: Lanes) -> Lanes:
    """x 2^exponent. Two factors reach past both ends of the range, where one could not."""
    half = exponent >> 1
    return x * power_of_two(half) * power_of_two(exponent - half)


def split(x: Lanes, least: float) -> tuple[Lanes, Lanes]:
    """A positive finite x as m 2^e, where m is in [least, 2 least) and e is an i32."""
    is_subnormal = x < SMALLEST_NORMAL
    bits = is_subnormal.select(x * 2.0**FRACTION_BITS, x).bitcast(I32)
    (least_bits,) = struct.unpack("i", struct.pack("f", least))
    exponent = (bits + -least_bits) >> FRACTION_BITS
    mantissa = (bits - (exponent << FRACTION_BITS)).bitcast(F32)
    return mantissa, is_subnormal.select(exponent + -FRACTION_BITS, exponent)


class Pair(NamedTuple):
    """The sum of two f32, of which `low` is much the smaller: up to 48 bits of precision."""

    high: Lanes
    low: Lanes

    @staticmethod
    def constant(number: float, beside: Lanes) -> Pair:
        (high,) = struct.unpack("f", struct.pack("f", number))
        return Pair(*(beside.builder.constant(part, F32) for part in (high, number - high)))

    @staticmethod
    def product(a: Lanes, b: Lanes) -> Pair:
        """Exact, as a fused multiply-add gives what the rounding dropped."""
        high = a * b
        return Pair(high, a.mul_add(b, -high))

    @staticmethod
    def mul_add(a: Lanes, b: Lanes, larger: Lanes) -> Pair:
        """a b + larger, where `larger` is at least twice the product in magnitude, or it is 0."""
        high = a.mul_add(b, larger)
        return Pair(high, a.mul_add(b, larger - high))

    def times(self, other: Pair | Lanes) -> Pair:
        factor = other.high if isinstance(other, Pair) else other
        high, low = Pair.product(self.high, factor)
        if isinstance(other, Pair):
            low = self.high.mul_add(other.low, low)
        return Pair(high, self.low.mul_add(factor, low))


@expansion("fma", Kind.FLOAT)
def _fma(a: Lanes, b: Lanes, c: Lanes) -> Lanes:
    return a.mul_add(b, c)
