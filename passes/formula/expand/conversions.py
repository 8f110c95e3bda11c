"""Expands the casts that take several instructions, including those to and from a mask."""

from functools import partial

from bcast.passes.formula.expand.builder import ExpansionBuilder, Expr, expansion
from bcast.passes.formula.expand.i64_emulation import Words
from bcast.shapes.elements import (
    BF16,
    BOOL,
    F16,
    F32,
    FP8,
    I8,
    I16,
    I32,
    I64,
    NARROW_FLOATS,
    Element,
    Kind,
)

_F16_REBIAS = (127 - 15) << 10
"""This is the difference between the exponent biases of f32 and f16, in f16's exponent field."""


@expansion("cast", Kind.BOOL | Kind.INT | Kind.FLOAT)
def _cast(x: Expr, to: Element) -> Expr:
    if to is x.element:
        return x
    if (wide := x.builder.cache.get(("widened", x.value))) is not None and to.bytes >= 4:
        return Expr(x.builder, wide).cast(to)
    builder, through = x.builder, intermediate_float(x.builder, x.element)
    if to is BOOL:
        return (x.cast(through) if through else x).differs(0)
    if builder.has("saturate", I64, I32):
        if x.element is I64 and to.kind is Kind.INT:
            return Words.of(x).low.cast(to)
        if to is I64 and x.element.kind is not Kind.FLOAT and x.element is not I32:
            return x.cast(I32).cast(to)
    if x.element is BOOL:
        candidates = to, intermediate_float(builder, to), to.widened
        selected = next((each for each in candidates if each and builder.has("where", each)), F32)
        return x.select(builder.constant(1, selected), 0).cast(to)
    if through and (to.kind is Kind.FLOAT or to.bytes > x.element.bytes):
        return x.cast(through).cast(to)
    if to.bytes == 1 and (last := intermediate_float(builder, to)) and x.element.kind is Kind.FLOAT:
        return _to_byte(x.cast(F32), last, to)
    if x.element is I32 and to.widened is I32 and builder.has("saturate", I32, I16):
        return _narrow_exactly(_wrapped(x, to), to)
    if x.element.widened not in (x.element, to):
        return x.cast(x.element.widened).cast(to)
    if to.widened is I32 and to is not I32 and x.element is F32:
        # The cast to i32 saturates, and converts NaN to 0.
        unrounded = _unrounded(x) if builder.has("cast_nearest", F32, I32) else None
        whole = (
            x.cast(I32) if unrounded is None else builder.apply("cast_nearest", unrounded, to=I32)
        )
        return whole.apply("clamp", to.values[0], to.values[-1]).cast(to)
    if to.widened not in (x.element, to):
        return x.cast(to.widened).cast(to)
    raise builder.unsupported("instruction for that conversion")


def _unrounded(x: Expr) -> Expr | None:
    """Returns the value that was rounded to the nearest integer to give `x`, if there is one."""
    return next(iter(x.operands_of("whole_round") or ()), None)


def _to_byte(x: Expr, through: Element, to: Element) -> Expr:
    """Casts an f32 to an 8-bit integer, on a chip that has that cast only from a narrow float."""
    builder = x.builder
    if not builder.has("cast_odd", F32, through):
        # Each cast saturates, and the second rounds only values that the last would saturate.
        return x.cast(I16).cast(through).cast(to)
    # Rounding to odd moves no number onto or past a multiple of 1/2, so any rounding may follow.
    if builder.has("cast_nearest", through, to) and (unrounded := _unrounded(x)) is not None:
        return builder.apply(
            "cast_nearest", builder.apply("cast_odd", unrounded, to=through), to=to
        )
    return builder.apply("cast_odd", x, to=through).cast(to)


def _round_to(element: Element, x: Expr) -> Expr:
    return x.cast(element).cast(F32)


for _each in NARROW_FLOATS:
    expansion(f"round_to_{_each.name}", Kind.FLOAT)(partial(_round_to, _each))


def intermediate_float(builder: ExpansionBuilder, of: Element) -> Element | None:
    """Returns the float type through which a narrow integer is cast, if it has no cast to i32.

    That type holds every value of the integer type exactly.
    """
    if of.kind is not Kind.INT or of.bytes >= 4 or builder.has("cast", of, I32):
        return None
    through = F16 if of.bytes == 1 else F32
    return through if builder.has("cast", of, through) else None


def _wrapped(x: Expr, to: Element) -> Expr:
    """Returns the i32 whose value is `x` wrapped to the narrower type."""
    unused = 8 * (x.element.bytes - to.bytes)
    return (x << unused) >> unused if to.values[0] < 0 else x & to.values[-1]


def _narrow_exactly(x: Expr, to: Element) -> Expr:
    """Casts an i32 to a narrower type that is known to hold its value."""
    builder = x.builder
    short = builder.apply("saturate", x, to=I16)
    result = short if to is I16 else short.cast(F16).cast(to)
    builder.cache["widened", result.value] = x.value
    return result


@expansion("bitcast", Kind.INT | Kind.FLOAT)
def _bitcast(x: Expr, to: Element) -> Expr:
    """Reinterprets fp8 through i8, and derives the bits of a 16-bit float from its f32 value."""
    if to is x.element or Kind.FLOAT not in x.element.kind | to.kind:
        return x.cast(to)
    if to.bytes == 1:
        return (x.bitcast(I8) if x.element in FP8 else x.cast(I8)).bitcast(to)
    if x.element is F16:
        bits = _bits_of_f16(x.cast(F32))
    else:
        bits = x.cast(F32).bitcast(I32) >> 16 if x.element is BF16 else x.cast(I32)
    if to is F16:
        return _f16_of_bits(bits).cast(to)
    return ((bits << 16).bitcast(F32) if to is BF16 else bits).cast(to)


def _bits_of_f16(x: Expr) -> Expr:
    abs_x = abs(x)
    shifted = abs_x.bitcast(I32) >> 13
    normal = x.apply("isfinite").select(shifted - _F16_REBIAS, shifted & 0x7FFF)
    magnitude = (abs_x < 2.0**-14).select((abs_x * 2.0**24).cast(I32), normal)
    return magnitude | (x.bitcast(I32) >> 31) << 15


def _f16_of_bits(bits: Expr) -> Expr:
    magnitude = bits & 0x7FFF
    normal = (magnitude + (magnitude < 0x7C00).select(_F16_REBIAS, 2 * _F16_REBIAS)) << 13
    subnormal = (magnitude.cast(F32) * 2.0**-24).bitcast(I32)
    return ((magnitude < 0x400).select(subnormal, normal) | (bits >> 15) << 31).bitcast(F32)


@expansion("splat", Kind.BOOL)
def _splat_mask(scalar: Expr) -> Expr:
    return scalar.cast(I32).differs(0)
