"""Expands the primitives that most chips have an instruction for, into those that all have."""

from functools import partial

from bcast.passes.formula.expand.builder import Expr, expansion
from bcast.passes.formula.expand.demands import zero_sign_matters
from bcast.passes.formula.expand.floats import EXPONENT_BIAS, FRACTION_BITS, sign_bit
from bcast.shapes.elements import F32, I32, Kind

_NUMBER = Kind.INT | Kind.FLOAT
_LOW_HALF = 0xFFFF


def _require_32_bits(x: Expr, primitive: str) -> None:
    if x.element.bytes != 4:
        raise x.builder.unsupported(f"'{primitive}' on {x.element.name}")


@expansion("neg", _NUMBER)
def _neg(x: Expr) -> Expr:
    return x * -1


@expansion("abs", Kind.INT)
def _abs(x: Expr) -> Expr:
    return x.apply("maximum", -x)


@expansion("relu", Kind.INT)
def _relu(x: Expr) -> Expr:
    return x.apply("maximum", 0)


@expansion("ne", _NUMBER)
def _ne(a: Expr, b: Expr) -> Expr:
    return ~a.equals(b)


@expansion("xor", Kind.INT | Kind.BOOL)
def _xor(a: Expr, b: Expr) -> Expr:
    return (a | b) - (a & b) if a.element is I32 else (a | b) & ~(a & b)


def _at_most(a: Expr, b: Expr) -> Expr:
    _require_32_bits(a, "le")
    if a.constant is not None:
        return b.apply("maximum", a).equals(b)
    return a.apply("minimum", b).equals(a)


expansion("le", Kind.INT)(_at_most)
expansion("ge", Kind.INT)(lambda a, b: _at_most(b, a))
expansion("gt", Kind.INT)(lambda a, b: ~_at_most(a, b))
expansion("lt", Kind.INT)(lambda a, b: ~_at_most(b, a))


@expansion("where", Kind.BOOL)
def _where_on_masks(mask: Expr, a: Expr, b: Expr) -> Expr:
    return (mask & a) | (~mask & b)


@expansion("where", Kind.INT)
def _where_on_integers(mask: Expr, a: Expr, b: Expr) -> Expr:
    """Selects integers as floats, which is exact because selecting only moves bits."""
    _require_32_bits(a, "where")
    return mask.select(a.bitcast(F32), b.bitcast(F32)).bitcast(a.element)


def _round_keeping_sign(rounding: str, x: Expr) -> Expr:
    """Rounds with an instruction that loses the sign of a zero, and restores it if it matters."""
    if not x.builder.has(f"whole_{rounding}", F32):
        raise x.builder.unsupported(f"'{rounding}' on f32")
    rounded = x.round_to_integer(rounding)
    if not zero_sign_matters(x.builder.origin.result):
        return rounded
    return (rounded.bitcast(I32) | sign_bit(x)).bitcast(F32)


for _rounding in ("floor", "ceil", "trunc", "round"):
    expansion(_rounding, Kind.FLOAT)(partial(_round_keeping_sign, _rounding))


@expansion("shift_left", Kind.INT)
def _shift_left(x: Expr, count: Expr) -> Expr:
    _require_32_bits(x, "shift_left")
    # The power of two is negated, because an i32 holds -2^31 and not 2^31. Adding 256 to the
    # exponent sets the bit above it, which is the sign.
    negated_power = ((count + (EXPONENT_BIAS + 256)) << FRACTION_BITS).bitcast(F32)
    return -x * negated_power.cast(I32)


@expansion("shift_right", Kind.INT)
def _shift_right(x: Expr, count: Expr) -> Expr:
    """Shifts each half of x in f32, where it and its product with a power of two are exact."""
    _require_32_bits(x, "shift_right")
    scale = ((EXPONENT_BIAS - count) << FRACTION_BITS).bitcast(F32)
    low = x & _LOW_HALF
    high = ((x - low).cast(F32) * scale).round_to_integer("floor")
    return high.cast(I32) + (low.cast(F32) * scale).cast(I32)


@expansion("quotient", Kind.INT)
def _quotient(a: Expr, b: Expr) -> Expr:
    """Divides in f32 twice: first the dividend, and then the remainder of that estimate."""
    if a.element is not I32:
        raise a.builder.unsupported(f"division of {a.element.name}")
    dividend, divisor = a.cast(F32), b.cast(F32)
    estimate = dividend / divisor
    first = estimate.cast(I32)
    nearest = first + ((a - first * b).cast(F32) / divisor).round_to_integer("round").cast(I32)
    # The nearest quotient is one too far from 0 if its remainder's sign is not the dividend's.
    overshoots = (a - nearest * b).cast(F32) * dividend < 0
    away = (estimate * 2.0**32).apply("clamp", -1.0, 1.0)
    return nearest - overshoots.select(away, 0).cast(I32)
