"""Maps element types to NumPy types, and defines the casts between them."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from bcast.shapes.elements import F32, Element, Kind, saturation_limit
from bcast.sim.arrays import Array, Bytes


@cache
def dtype_of(element: Element) -> np.dtype[Any]:
    """Returns the NumPy type that holds one element."""
    scalar: type[np.generic] = getattr(_library_of(element.numpy), element.numpy)
    return np.dtype(scalar)


def float_limits(dtype: np.dtype[Any]) -> np.finfo[Any]:
    """Returns `np.finfo(dtype)`, also for the float types that NumPy lacks."""
    limits: np.finfo[Any] = _library_of(dtype.name).finfo(dtype)
    return limits


def _library_of(type_name: str) -> ModuleType:
    # Importing ml_dtypes takes as long as compiling an operator, so it is done only for bf16, fp8
    # and fp4.
    return np if hasattr(np, type_name) else import_module("ml_dtypes")


def memory_bytes(array: Array, element: Element) -> Bytes:
    """Returns the bytes of `array` as GM holds them, which may share its memory.

    fp4 is packed, with the even index in the low nibble.
    """
    codes = array.ravel().view(np.uint8)
    if element.per_byte == 1:
        return codes
    return np.asarray(codes[::2] & 0xF | codes[1::2] << 4, np.uint8)


def convert_saturating(values: Any, to: Element) -> Array:
    """Casts as the language does, in which a float type with no infinity saturates."""
    array = np.asarray(values)
    if (limit := saturation_limit(to)) is not None and array.dtype != dtype_of(to):
        array = np.clip(array, -limit, limit)
    return convert(array, to)


def convert(values: Any, to: Element) -> Array:
    """Casts `values` to `to`.

    Casts to a float round to nearest even, and an overflow gives NaN if the type has no infinity.
    Floats cast to an integer truncate and saturate, and NaN becomes 0.
    """
    array = np.asarray(values)
    if array.dtype == dtype_of(to):
        return array
    is_float = array.dtype.kind not in "biu"
    if to.kind is Kind.INT and is_float:
        least, most = to.values[0], to.values[-1]
        exact = np.nan_to_num(array.astype(np.float64))
        # An f64 cannot represent the largest i64, but it can represent the number after it.
        is_over = exact >= float(most + 1)
        fitting = np.where(is_over, 0, np.maximum(exact, least)).astype(to.numpy)
        return np.where(is_over, dtype_of(to).type(most), fitting)
    if to.kind is Kind.FLOAT and to.widened is F32 and not is_float:
        array = array.astype(np.float32)
    # A signalling NaN counts as invalid.
    with np.errstate(over="ignore", invalid="ignore"):
        return array.astype(dtype_of(to), copy=False)


def _saturated(values: Any, to: Element) -> Array:
    return convert(np.clip(values, to.values[0], to.values[-1]), to)


def _to_odd(values: Any, to: Element) -> Array:
    """Rounds an inexact float to that one of its two neighbours whose last bit is 1."""
    nearest = convert(values, to)
    bits = nearest.view(f"u{to.bytes}")
    is_above, is_below = np.abs(nearest) > np.abs(values), np.abs(nearest) < np.abs(values)
    return np.asarray((bits - is_above) | (is_above | is_below)).view(nearest.dtype)


def _toward_zero(values: Any, to: Element) -> Array:
    """Rounds an integer to the float next to it on the side of 0."""
    nearest = convert(values, to)
    is_above = np.abs(nearest).astype(np.uint64) > np.abs(values).astype(np.uint64)
    return np.where(is_above, np.nextafter(nearest, np.zeros_like(nearest)), nearest)


MACHINE_CASTS: dict[str, Callable[[Any, Element], Array]] = {
    "saturate": _saturated,
    "cast_nearest": lambda values, to: convert(np.rint(values), to),
    "cast_odd": _to_odd,
    "cast_toward_zero": _toward_zero,
}
"""These are the conversions that only passes create, by the names of their primitives."""
