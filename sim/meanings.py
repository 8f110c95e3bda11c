"""Defines what a primitive computes on arrays, with the device's floats held in f32 or f64."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from bcast.dialects.bcast.primitives import PRIMITIVES
from bcast.shapes.elements import F32, F64, Element, Kind
from bcast.sim.arrays import Array
from bcast.sim.conversions import MACHINE_CASTS, convert, dtype_of


def is_device_float(element: Element) -> bool:
    """Tells whether the type is a float that the chip has, which is any but f64."""
    return element.kind is Kind.FLOAT and element is not F64


def carried(value: Any, element: Element, precision: type[np.floating[Any]]) -> Array:
    """Rounds `value` to `element`, and then widens it to `precision` if it is a device float."""
    held = convert(value, element)
    return held.astype(precision, copy=False) if is_device_float(element) else held


def meaning(
    primitive: str, of: Element, to: Element, precision: type[np.floating[Any]]
) -> Callable[..., Any]:
    """Returns the function that computes `primitive`, from operands of `of` to a result of `to`."""
    evaluate = partial(PRIMITIVES[primitive].evaluate, np)
    if primitive == "bitcast":
        return lambda x: carried(convert(x, of).view(dtype_of(to)), to, precision)
    if primitive in MACHINE_CASTS:
        return lambda x: carried(MACHINE_CASTS[primitive](x, to), to, precision)
    # Rounding to f32 is the error that a higher precision removes. Any other rounding is part of
    # the formula.
    if to is F32 and primitive != "cast":
        return evaluate
    return lambda *operands: carried(evaluate(*operands), to, precision)
