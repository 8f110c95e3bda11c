"""Casts that take several instructions, and the ways into and out of a mask."""

from bcast.dialects.elements import BF16, BOOL, F16, F32, I32, Element, Kind
from bcast.dialects.locations import error_at
from bcast.passes.expand.builder import Lanes, expansion

_F16_REBIAS = (127 - 15) << 10
"""What f32's exponent has more than f16's, in the place of f16's."""


@expansion("cast", Kind.BOOL | Kind.INT | Kind.FLOAT)
def _cast(x: Lanes, to: Element) -> Lanes:
    if to is x.element:
        return x
    if to is BOOL:
        return x.differs(0)
    if x.element is BOOL:
        return x.select(x.builder.constant(1, to.widened), 0).cast(to)
    if x.element.widened not in (x.element, to):
        return x.cast(x.element.widened).cast(to)
    if to.widened is I32 and to is not I32 and x.element is F32:
        # The cast to i32 saturates, and takes NaN to 0.
        return x.cast(I32).apply("clamp", to.values[0], to.values[-1]).cast(to)
    if to.widened not in (x.element, to):
        return x.cast(to.widened).cast(to)
    cause = f"{x.builder.target.name} cannot cast {x.element.name} to {to.name}"
    raise error_at(x.builder.origin, cause)


@expansion("bitcast", Kind.INT | Kind.FLOAT)
def _bitcast(x: Lanes, to: Element) -> Lanes:
    """Lanes are 32 bits wide, so the bits of a 16-bit float are worked out from its f32."""
    if to is x.element or Kind.FLOAT not in x.element.kind | to.kind:
        return x.cast(to)
    if x.element is F16:
        bits = _bits_of_f16(x.cast(F32))
    else:
        bits = x.cast(F32).bitcast(I32) >> 16 if x.element is BF16 else x.cast(I32)
    if to is F16:
        return _f16_of_bits(bits).cast(to)
    return ((bits << 16).bitcast(F32) if to is BF16 else bits).cast(to)


def _bits_of_f16(x: Lanes) -> Lanes:
    size = abs(x)
    shifted = size.bitcast(I32) >> 13
    normal = x.apply("isfinite").select(shifted - _F16_REBIAS, shifted & 0x7FFF)
    magnitude = (size < 2.0**-14).select((size * 2.0**24).cast(I32), normal)
    return magnitude | (x.bitcast(I32) >> 31) << 15


def _f16_of_bits(bits: Lanes) -> Lanes:
    magnitude = bits & 0x7FFF
    normal = (magnitude + (magnitude < 0x7C00).select(_F16_REBIAS, 2 * _F16_REBIAS)) << 13
    subnormal = (magnitude.cast(F32) * 2.0**-24).bitcast(I32)
    return ((magnitude < 0x400).select(subnormal, normal) | (bits >> 15) << 31).bitcast(F32)


@expansion("splat", Kind.BOOL)
def _splat_mask(scalar: Lanes) -> Lanes:
    return scalar.cast(I32).differs(0)
