"""Expands sine, cosine and tangent, over the whole range of f32."""

import math
from collections.abc import Iterator
from fractions import Fraction
from itertools import pairwise

from bcast.dialects.elements import nearest
from bcast.passes.formula.expand import coefficients
from bcast.passes.formula.expand.builder import Expr, expansion
from bcast.passes.formula.expand.floats import (
    EXPONENT_BIAS,
    FRACTION_BITS,
    DoubleFloat,
    flip_sign,
    polynomial,
    residual,
    select_coefficients,
    sign_bit,
    with_correction,
)
from bcast.shapes.elements import F32, I32, Kind

_LEADING_ONE = 1 << FRACTION_BITS
_WORD_BITS = 31
"""A word of `TURN_BITS` leaves the sign bit clear, so that it shifts right without a mask."""
_WORD = (1 << _WORD_BITS) - 1
_BITS_BEYOND_F32 = (1 << 7) - 1
"""These are the low bits of a word, which the significand of an f32 has no room for."""
_MODERATE = 2.0**20
"""Up to this argument, an f32 counts quarter turns accurately enough to leave an angle below 1."""
_INEXACT_PRODUCT = 2.0**-21
"""Rounding a product below this is harmless, since no limited angle is within 2^-28 of a zero."""


def _window(abs_x: Expr) -> list[Expr]:
    """Returns the fractional part of 2^e / (2 pi), in the low bits of three words.

    Here abs_x = m 2^e, with a 24-bit integer m.
    """
    (_, lowest), *higher = coefficients.TURN_BITS.items()
    row = [abs_x.builder.constant(word, I32) for word in lowest]
    for start, words in higher:
        applies = abs_x >= start
        row = [applies.select(new, old) for new, old in zip(words, row, strict=True)]
    left = ((abs_x.bitcast(I32) >> FRACTION_BITS) + -EXPONENT_BIAS) & 31
    right = _WORD_BITS - left
    return [(word << left) | (following >> right) for word, following in pairwise(row)]


def _turns(abs_x: Expr) -> tuple[Expr, Expr]:
    """Returns the fractional part of abs_x / (2 pi), for abs_x >= 1.

    It is in units of 2^-31, as an i32 plus an f32 below 2. This is Payne and Hanek's reduction.
    Only a window of the bits of 1 / (2 pi) matters: those before it contribute whole turns, and
    those after it contribute too little to affect the result.
    """
    first, second, third = _window(abs_x)
    mantissa = (abs_x.bitcast(I32) & (_LEADING_ONE - 1)) + _LEADING_ONE

    # There is no instruction for the high half of an integer product, so the rest is in floats.
    coarse = (second & (_WORD - _BITS_BEYOND_F32)).cast(F32)
    fine = (
        (third & _WORD).cast(F32).mul_add(2.0**-_WORD_BITS, (second & _BITS_BEYOND_F32).cast(F32))
    )
    weight = mantissa.cast(F32) * 2.0**-_WORD_BITS
    high, low = DoubleFloat.product(weight, coarse)
    carry = high.round_to_integer("round")
    # Whole turns overflow the integer product, which discards them.
    return mantissa * first + carry.cast(I32), weight.mul_add(fine, high - carry + low)


def _reduce(x: Expr) -> tuple[Expr, Expr]:
    """Returns |x| as an angle in [-1, 1], and an i32 count of quarter turns modulo 4."""
    abs_x = abs(x)
    is_moderate = x.magnitudes.most <= _MODERATE
    return _reduce_moderate(abs_x) if is_moderate else _reduce_any(abs_x)


def _reduce_moderate(abs_x: Expr) -> tuple[Expr, Expr]:
    """Reduces the argument by Cody and Waite's method, whose first step is exact."""
    quarters = (abs_x * (2 / math.pi)).round_to_integer("round")
    *leading, last = coefficients.QUARTER_TURN
    angle = abs_x
    for part in leading:
        angle = residual(quarters, -part, angle)
    return quarters.mul_add(-last, angle), quarters.cast(I32)


def _reduce_any(abs_x: Expr) -> tuple[Expr, Expr]:
    units, fraction = _turns(abs_x)
    quarter_bits = _WORD_BITS - 2
    quarters = (units + (1 << quarter_bits - 1)) >> quarter_bits
    rest = units - (quarters << quarter_bits)

    # The angle is rounded only once, because the bits that `high` drops join the small terms.
    high = rest.cast(F32)
    low = (rest - high.cast(I32)).cast(F32) + fraction
    unit = DoubleFloat.constant(math.tau * 2.0**-_WORD_BITS, abs_x)
    # abs_x * 0 makes the angle NaN if x is not finite.
    small_terms = low.mul_add(unit.high, high.mul_add(unit.low, abs_x * 0.0))
    angle = high.mul_add(unit.high, small_terms)

    is_small = abs_x < coefficients.ANGLE_LIMIT
    return is_small.select(abs_x, angle), is_small.select(0, quarters)


def short_sine(x: Expr, is_cosine: bool) -> Expr | None:
    """Builds the short form of sin or cos, if the angle is limited. It takes one polynomial."""
    if (most := x.magnitudes.most) > _MODERATE:
        return None
    turns = x * (1 / math.pi)
    whole = (turns + 0.5 if is_cosine else turns).round_to_integer("round")
    turns, angle = whole + -0.5 if is_cosine else whole, x
    most_turns = most / math.pi + 1
    exact_bits = FRACTION_BITS - math.ceil(math.log2(most_turns))
    for part in _parts_of_pi(FRACTION_BITS + 1 if x.builder.has_fma else exact_bits, most_turns):
        angle = turns.mul_add(-part, angle)
    sine = angle * polynomial(angle * angle, coefficients.SHORT_SIN)
    return flip_sign(sine, whole.cast(I32) << 31)


def _parts_of_pi(bits: int, most_turns: float) -> Iterator[float]:
    """Yields positive numbers that add up to pi. All but the last have at most so many bits."""
    rest = 2 * sum(Fraction(nearest(each, F32)) for each in coefficients.QUARTER_TURN)
    while rest * most_turns > _INEXACT_PRODUCT:
        unit = Fraction(2) ** (math.frexp(rest)[1] - bits)
        yield float(rest // unit * unit)
        rest %= unit
    yield float(rest)


def _is_odd(quarters: Expr) -> Expr:
    return (quarters & 1).differs(0)


def _sine(angle: Expr, quarters: Expr) -> Expr:
    is_cosine = _is_odd(quarters)
    terms = select_coefficients(is_cosine, coefficients.COS, coefficients.SIN)
    value = with_correction(is_cosine.select(1, angle), angle * angle, terms)
    return flip_sign(value, (quarters & 2) << 30)


@expansion("sin", Kind.FLOAT)
def _sin(x: Expr) -> Expr:
    return flip_sign(_sine(*_reduce(x)), sign_bit(x))


@expansion("cos", Kind.FLOAT)
def _cos(x: Expr) -> Expr:
    angle, quarters = _reduce(x)
    return _sine(angle, quarters + 1)


@expansion("tan", Kind.FLOAT)
def _tan(x: Expr) -> Expr:
    angle, quarters = _reduce(x)
    square = angle * angle
    excess = angle * square * polynomial(square, coefficients.TAN)
    tangent = angle + excess

    # After an odd number of quarter turns the result is -1 / tangent. One Newton step removes the
    # errors of the sum and of the division.
    estimate = -1 / tangent
    cotangent_branch = estimate.mul_add(
        estimate.mul_add(excess, estimate.mul_add(angle, 1)), estimate
    )
    return flip_sign(_is_odd(quarters).select(cotangent_branch, tangent), sign_bit(x))
