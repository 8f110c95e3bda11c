"""Casts that take several instructions, and the ways into and out of a mask."""

from bcast.dialects.elements import BOOL, F32, I32, Element, Kind
from bcast.dialects.locations import error_at
from bcast.passes.expand.builder import Lanes, expansion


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


@expansion("splat", Kind.BOOL)
def _splat_mask(scalar: Lanes) -> Lanes:
    return scalar.cast(I32).differs(0)
