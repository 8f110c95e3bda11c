"""Conversions in every rounding mode, built from `bcast.cast`, which has one for each pair."""

import math
from enum import Enum

from bcast.dialects.elements import BF16, BOOL, F16, F32, F64, I32, I64, Element, Kind
from bcast.passes.import_linalg.integers import as_signed, as_unsigned, halved, wrapped
from bcast.passes.import_linalg.terms import SIGNIFICANT_BITS, Term


class Rounding(Enum):
    """By `hfusion`'s names, in the order in which `arith` numbers them."""

    NEAREST_EVEN = "rint"
    DOWN = "floor"
    UP = "ceil"
    TOWARD_ZERO = "trunc"
    NEAREST_AWAY = "round"
    ODD = "odd"


_TO_WHOLE = {
    Rounding.NEAREST_EVEN: "round",
    Rounding.DOWN: "floor",
    Rounding.UP: "ceil",
    Rounding.TOWARD_ZERO: "trunc",
}
_LARGEST_F16, _LEAST_NORMAL_F16, _LEAST_F16 = 65504, 2.0**-14, 2.0**-24


def convert(x: Term, to: Element, unsigned: bool = False) -> Term:
    """As `arith` converts, and as linalg does an operand that lacks the type of its result."""
    if x.element is to:
        return x
    if x.element.kind is Kind.FLOAT:
        return x.cast(to) if to.kind is Kind.FLOAT else float_to_integer(x, to, unsigned)
    if to.kind is Kind.FLOAT:
        return integer_to_float(x, to, unsigned, Rounding.NEAREST_EVEN)
    if to.bytes <= x.element.bytes and x.element is not BOOL:
        return wrapped(x, to)
    return x.cast(to) if unsigned and x.element is BOOL else _number(x, unsigned).cast(to)


def _number(x: Term, unsigned: bool) -> Term:
    return as_unsigned(x) if unsigned else as_signed(x)


def saturate(x: Term, to: Element, from_unsigned: bool, to_unsigned: bool) -> Term:
    """From one integer type to the nearest value of another."""
    x = _number(x, from_unsigned)
    least, most = (0, len(to.values) - 1) if to_unsigned and to is not I64 else _ends(to)
    lowest, highest = _ends(x.element)
    least, most = max(0 if to_unsigned else least, lowest), min(most, highest)
    clamped = x.apply("clamp", least, most)
    return (clamped.where(x >= 0, most) if from_unsigned else clamped).cast(to)


def _ends(of: Element) -> tuple[int, int]:
    return of.values[0], of.values[-1]


def float_to_integer(x: Term, to: Element, unsigned: bool) -> Term:
    """Truncates. MLIR leaves open what a number out of range gives, and here it saturates."""
    if to is BOOL:
        return wrapped(x.cast(I32), to)
    if not unsigned:
        return x.cast(to)
    if to is not I64:
        return saturate(x.cast(I64 if to is I32 else I32), to, False, True)
    x = x.cast(F32).apply("maximum", 0)
    return ((x - 2.0**63).cast(to) ^ to.values[0]).where(x >= 2.0**63, x.cast(to))


def integer_to_float(x: Term, to: Element, unsigned: bool, rounding: Rounding) -> Term:
    if unsigned and x.element is I64:
        # Halving keeps the lost bit in the last place, where it still decides the rounding.
        half = integer_to_float(halved(x) | (x & 1), F32, False, _first_step(to, rounding))
        small = integer_to_float(x, F32, False, _first_step(to, rounding))
        return narrow((half + half).where(x < 0, small), to, rounding)
    fits_f32 = x.bits <= SIGNIFICANT_BITS[F32]
    fits_result = x.bits <= SIGNIFICANT_BITS[to]
    x = x.cast(I32) if unsigned and x.element is BOOL else _number(x, unsigned)
    # What f32 rounds is far beyond f16, so only bf16 could be rounded twice.
    if fits_result or (rounding is Rounding.NEAREST_EVEN and (fits_f32 or to is not BF16)):
        return x.cast(to)
    wide = x.cast(F32) if fits_f32 else _wide_integer_to_f32(x, _first_step(to, rounding))
    return narrow(wide, to, rounding)


def _first_step(to: Element, rounding: Rounding) -> Rounding:
    """Rounding to odd on the way leaves the final rounding as if it were the only one."""
    return rounding if to is F32 else Rounding.ODD


def _wide_integer_to_f32(x: Term, rounding: Rounding) -> Term:
    nearest = x.cast(F32)
    if rounding is Rounding.NEAREST_EVEN:
        return nearest
    negative, back = x < 0, nearest.cast(x.element)
    overshot = (back < x) & negative | (x < back) & ~negative | (nearest >= 2.0 ** (x.bits - 1))
    inner = nearest.bitcast(I32) - overshot.cast(I32)
    lost = abs(x - inner.bitcast(F32).cast(x.element))
    gap = abs((inner + 1).bitcast(F32) - inner.bitcast(F32)).cast(x.element)
    inexact = lost.cast(BOOL)
    return _round_bits(inner, 1, rounding, negative, inexact, inexact & (lost * 2 >= gap))


def narrow(x: Term, to: Element, rounding: Rounding) -> Term:
    """From one float type to another."""
    if rounding is Rounding.NEAREST_EVEN or to is x.element or to.bytes > x.element.bytes:
        return x.cast(to)
    if x.element is F64:
        raise x.emitter.error("rounds an f64 otherwise than to nearest even")
    x = x.cast(F32)
    unit = 1 << SIGNIFICANT_BITS[F32] - SIGNIFICANT_BITS[to]
    bits = x.bitcast(I32)
    lost = bits & unit - 1
    rounded = _round_bits(bits - lost, unit, rounding, x < 0, lost.cast(BOOL), lost >= unit // 2)
    if to is F16:
        subnormal = whole(x * (1 / _LEAST_F16), rounding) * _LEAST_F16
        rounded = subnormal.where(abs(x) < _LEAST_NORMAL_F16, rounded)
        # A finite number reaches infinity only by rounding away from zero.
        if rounding not in (Rounding.UP, Rounding.NEAREST_AWAY):
            rounded = rounded.apply("minimum", _LARGEST_F16)
        if rounding not in (Rounding.DOWN, Rounding.NEAREST_AWAY):
            rounded = rounded.apply("maximum", -_LARGEST_F16)
    return rounded.where(abs(x) < math.inf, x).cast(to)


def _round_bits(
    inner: Term, unit: int, rounding: Rounding, negative: Term, inexact: Term, past_half: Term
) -> Term:
    """The f32 whose bits are `inner`, which is rounded toward zero, or the next one outward."""
    match rounding:
        case Rounding.DOWN:
            inner = (inner + unit).where(inexact & negative, inner)
        case Rounding.UP:
            inner = (inner + unit).where(inexact & ~negative, inner)
        case Rounding.NEAREST_AWAY:
            inner = (inner + unit).where(past_half, inner)
        case Rounding.ODD:
            inner = (inner | unit).where(inexact, inner)
    return inner.bitcast(F32)


def whole(x: Term, rounding: Rounding) -> Term:
    """Rounds a float to a whole number of its own type. No step here is inexact."""
    if rounding in _TO_WHOLE:
        return x.apply(_TO_WHOLE[rounding])
    inner = x.apply("trunc")
    lost = abs(x - inner)
    if rounding is Rounding.NEAREST_AWAY:
        outward = lost >= 0.5
    else:
        outward = lost.apply("gt", 0) & ((inner * 0.5).apply("trunc") * 2).apply("eq", inner)
    return (inner + x.apply("sign")).where(outward, inner)
