"""Expands remainders and floor division of floats, to equal NumPy's for quotients of any size."""

import math
from dataclasses import replace

from bcast.passes.formula.expand.builder import Expr, expansion
from bcast.passes.formula.expand.floats import (
    FRACTION_BITS,
    HALF_BITS,
    DoubleFloat,
    flip_sign,
    power_of_two,
    scaled,
    short_residual,
    sign_bit,
    split,
)
from bcast.passes.formula.expand.magnitudes import significant_bits
from bcast.passes.formula.expand.quotients import rounded_quotient
from bcast.shapes.elements import F32, FLOAT_FORMATS, I32, Kind

_SQUARINGS = 3
"""Two exponents differ by at most 276, and `reduce` can take 2 to an eighth of that."""
_ORDINARY = 2.0**40
_WIDEST_DIGIT = 20
"""A product with a reciprocal gives a digit of this many bits to within 3/4."""


class _Modulus:
    """Builds exact arithmetic modulo an integer in [2^23, 2^24), on integers held in f32."""

    def __init__(self, modulus: Expr):
        self._negated, self._reciprocal = -modulus, 1 / modulus

    def reduce(self, n: Expr) -> Expr:
        """Reduces `n`, of up to 2^12 times the modulus, to about half the modulus in magnitude."""
        return (n * self._reciprocal).round_to_integer("round").mul_add(self._negated, n)

    def multiply(self, a: Expr, b: Expr) -> Expr:
        """Builds the reduced product of two reduced numbers."""
        high, low = DoubleFloat.product(a, b)
        # A quotient of this size may be off by more than 1, and its remainder may need 25 bits. An
        # even quotient leaves an even remainder, which does fit an f32.
        even = (high * self._reciprocal * 0.5).round_to_integer("round") * 2
        return self.reduce(self.reduce(even.mul_add(self._negated, high)) + low)


def _power_times(m: Expr, distance: Expr, n: Expr) -> Expr:
    """Builds m 2^distance modulo n, with a magnitude of at most about half of n."""
    modulus = _Modulus(n)
    power = modulus.reduce(power_of_two(distance >> _SQUARINGS))
    for _ in range(_SQUARINGS):
        power = modulus.multiply(power, power)
    rest = modulus.reduce(m * power_of_two(distance & (2**_SQUARINGS - 1)))
    return modulus.multiply(power, rest)


def _power_times_in_integers(m: Expr, distance: Expr, n: Expr) -> Expr:
    """Does what `_power_times` does, without a fused multiply-add.

    Floats give each quotient to within a few units. The remainder is then small, so integer
    products that wrap around give it exactly.
    """
    modulus, reciprocal, squarings = n.cast(I32), 1 / n, _SQUARINGS + 1

    def multiply(a: Expr, b: Expr) -> Expr:
        rest = a * b - (a.cast(F32) * b.cast(F32) * reciprocal).cast(I32) * modulus
        return rest - (rest.cast(F32) * reciprocal).round_to_integer("round").cast(I32) * modulus

    power = power_of_two(distance >> squarings).cast(I32)
    for _ in range(squarings):
        power = multiply(power, power)
    rest = multiply(m.cast(I32), power_of_two(distance & (2**squarings - 1)).cast(I32))
    return multiply(power, rest).cast(F32)


def _remainder(a: Expr, b: Expr) -> Expr:
    """Builds the remainder of a / b, for finite a >= b > 0.

    With a = m 2^i and b = n 2^j, it is (m 2^(i - j) mod n) 2^j.
    """
    (m, i), (n, j) = split(a, 2.0**FRACTION_BITS), split(b, 2.0**FRACTION_BITS)
    residue = (_power_times if a.builder.has_fma else _power_times_in_integers)(m, i - j, n)
    return scaled((residue < 0).select(residue + n, residue), j)


def _shifts_of_digits(a: Expr, b: Expr) -> list[int] | None:
    """Returns the position of each digit of `a / b`, if long division is exact and short.

    It is for a literal divisor, and for a short one whose range and that of `a` are limited.
    """
    bits, divisor = min(significant_bits(b.value), HALF_BITS), b.magnitudes
    is_limited = significant_bits(b.value) <= HALF_BITS and a.magnitudes.most < _ORDINARY
    is_ordinary = 1 / _ORDINARY < divisor.least <= divisor.most < _ORDINARY
    if not (is_ordinary and (b.constant is not None or is_limited)):
        return None
    # The product of a digit and the divisor, or each half of the divisor, must be exact.
    width = _WIDEST_DIGIT if a.builder.has_fma else min(_WIDEST_DIGIT, FRACTION_BITS - bits)
    length = math.ceil(math.log2(a.magnitudes.most / divisor.least))
    return [*range(length - width, 0, -width), 0]


def _by_digits(a: Expr, b: Expr, shifts: list[int]) -> Expr:
    """Builds the remainder of a / b by long division, for a >= 0 and b > 0."""
    rest, builder = a, a.builder
    if b.constant is None:
        reciprocal, minus_b = 1 / b, -b
        for shift in shifts:
            digit = (rest * reciprocal * 2.0**-shift).round_to_integer("round")
            rest = (digit * 2.0**shift).mul_add(minus_b, rest)
    else:
        for shift in shifts:
            multiple = b.constant * 2.0**shift
            digit = (rest * (1 / multiple)).round_to_integer("round")
            if rest is a and a.magnitudes.most > 2.0**100 and not builder.has_fma:
                # Rounding the first digit up could make its product overflow.
                digit = digit.apply("minimum", FLOAT_FORMATS[F32].largest // multiple)
            rest = short_residual(digit, builder.constant(-multiple, F32), rest)
    return (rest < 0).select(rest + b, rest)


def _unsigned_fmod(a: Expr, b: Expr) -> Expr:
    dividend = abs(a)
    if b.constant is not None and abs(b.constant) >= 1 and abs(math.frexp(b.constant)[0]) == 0.5:
        # Dividing by such a power of two neither rounds nor overflows.
        whole = (dividend * (1 / abs(b.constant))).round_to_integer("trunc")
        return whole.mul_add(-abs(b.constant), dividend)
    if (shifts := _shifts_of_digits(a, b)) and b.constant is not None:
        return _by_digits(dividend, a.builder.constant(abs(b.constant), F32), shifts)
    divisor = abs(b)
    remainder = _by_digits(dividend, divisor, shifts) if shifts else _remainder(dividend, divisor)
    remainder = (dividend < divisor).select(dividend, remainder)
    return ((dividend < math.inf) & (divisor > 0)).select(remainder, math.nan)


@expansion("fmod", Kind.FLOAT)
def _fmod(a: Expr, b: Expr) -> Expr:
    return flip_sign(_unsigned_fmod(a, b), sign_bit(a))


def _rounded_up(remainder: Expr, b: Expr) -> Expr:
    """Returns a mask of where the exact quotient is negative and not an integer."""
    return flip_sign(remainder, sign_bit(b)) < 0


@expansion("mod", Kind.FLOAT)
def _mod(a: Expr, b: Expr) -> Expr:
    remainder = _fmod(a, b)
    return _rounded_up(remainder, b).select(remainder + b, remainder).apply("copysign", b)


@expansion("floor_div", Kind.FLOAT)
def _floor_div(a: Expr, b: Expr) -> Expr:
    # floor(a / b) would be one too large wherever the quotient rounds up to an integer.
    remainder = _fmod(a, b)
    multiple = a - remainder if b.constant else b.equals(0).select(a, a - remainder)
    # Unless the divisor is 0, a multiple of it that is not 0 is at least as large.
    quotient = rounded_quotient(multiple, b, replace(a.magnitudes, least=b.magnitudes.least))
    quotient = _rounded_up(remainder, b).select(quotient + -1, quotient)
    # The quotient is an integer apart from rounding errors. NumPy takes the nearest integer, and
    # the lower one in a tie.
    below = quotient.round_to_integer("floor")
    nearest = (quotient - below > 0.5).select(below + 1, below)
    return flip_sign(abs(nearest), sign_bit(a) ^ sign_bit(b))
