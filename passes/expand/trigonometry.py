"""Sine, cosine and tangent, over the whole range of f32."""

import math

from bcast.dialects.elements import F32, I32, I64, Kind
from bcast.passes.expand import coefficients
from bcast.passes.expand.builder import Lanes, expansion
from bcast.passes.expand.floats import (
    FRACTION_BITS,
    Pair,
    corrected,
    either,
    flip_sign,
    polynomial,
    sign_bit,
)

_LEADING_ONE = 1 << FRACTION_BITS
_GUARD_BITS = 24


def _turns(size: Lanes) -> Lanes:
    """The fraction of size / (2 pi) in units of 2^-64, for a size of 0.5 or more.

    This is Payne and Hanek's reduction. The size is an integer times a power of two, which picks a
    window of the bits of 1 / (2 pi): those before it give whole turns, and those after too little.
    """
    bits = size.bitcast(I32)
    exponent = bits >> FRACTION_BITS
    mantissa = ((bits & (_LEADING_ONE - 1)) + _LEADING_ONE).cast(I64)

    lowest, *higher = coefficients.TURN_BITS
    row = [size.builder.constant(*each) for each in zip(lowest, (I32, I64, I64), strict=True)]
    for candidate in higher:
        applies = exponent >= candidate[0]
        row = [applies.select(new, old) for new, old in zip(candidate, row, strict=True)]
    start, first, second = row

    shift = (exponent - start).apply("relu").cast(I64)
    window = (first << shift) | (second >> (63 - shift))
    guard = (second >> (63 - _GUARD_BITS - shift)) & ((1 << _GUARD_BITS) - 1)
    # Whole turns overflow, and are gone.
    return mantissa * window + ((mantissa * guard) >> _GUARD_BITS)


def _reduce(x: Lanes) -> tuple[Lanes, Lanes]:
    """|x| as an angle within pi / 4 of 0, and an i32 of quarter turns that is right modulo 4."""
    size = abs(x)
    turns = _turns(size)
    quarters = ((turns + 2**61) >> 62).cast(I32)

    rest = turns << 2
    high = rest.cast(F32)
    low = (rest - high.cast(I64)).cast(F32)
    unit = Pair.constant(math.tau * 2.0**-66, x)
    # size * 0 is NaN if x is not finite.
    small_terms = low.mul_add(unit.high, high.mul_add(unit.low, size * 0.0))
    angle = high.mul_add(unit.high, small_terms)

    is_reduced = size < math.pi / 4
    return is_reduced.select(size, angle), is_reduced.select(0, quarters)


def _is_odd(quarters: Lanes) -> Lanes:
    return (quarters & 1).differs(0)


def _sine(angle: Lanes, quarters: Lanes) -> Lanes:
    is_cosine = _is_odd(quarters)
    terms = either(is_cosine, coefficients.COS, coefficients.SIN)
    value = corrected(is_cosine.select(1, angle), angle * angle, terms)
    return flip_sign(value, (quarters & 2) << 30)


@expansion("sin", Kind.FLOAT)
def _sin(x: Lanes) -> Lanes:
    return flip_sign(_sine(*_reduce(x)), sign_bit(x))


@expansion("cos", Kind.FLOAT)
def _cos(x: Lanes) -> Lanes:
    angle, quarters = _reduce(x)
    return _sine(angle, quarters + 1)


@expansion("tan", Kind.FLOAT)
def _tan(x: Lanes) -> Lanes:
    angle, quarters = _reduce(x)
    square = angle * angle
    excess = angle * square * polynomial(square, coefficients.TAN)
    tangent = angle + excess

    # A quarter turn on, it is -1 / tangent. One Newton step takes out the errors of sum and Div.
    rough = -1 / tangent
    turned = rough.mul_add(rough.mul_add(excess, rough.mul_add(angle, 1)), rough)
    return flip_sign(_is_odd(quarters).select(turned, tangent), sign_bit(x))
