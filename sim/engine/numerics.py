"""Computes vector instructions, no more accurately than the hardware's documentation promises."""

from typing import Any

import numpy as np

from bcast.dialects.bcast.primitives import PRIMITIVES
from bcast.shapes.elements import ELEMENTS, Element
from bcast.sim.arrays import Array
from bcast.sim.conversions import MACHINE_CASTS, convert, dtype_of
from bcast.targets.model import Instruction

_SMALLEST_NORMAL = np.finfo(np.float32).tiny
_GARBAGE = 0x55
"""This is the result where the hardware promises nothing. It is unlikely to be right by chance."""
_HALF_AN_ULP = 1 << 28
"""This bit of an f64 is worth half of the last place of a normal f32."""


def execute(instruction: Instruction, operands: list[Any]) -> Any:
    """Returns the result of `instruction` on arrays of operands."""
    primitive = PRIMITIVES[instruction.computes]
    if instruction.to is not None:
        return _converted(primitive.name, operands[0], ELEMENTS[instruction.to])
    if instruction.ulp:
        flush = _flushed if instruction.flushes_subnormals else np.asarray
        exact = primitive.evaluate(np, *(flush(each).astype(np.float64) for each in operands))
        return flush(_within_one_ulp(exact))
    if primitive.name.startswith("mul_add") and instruction.roundings == 1:
        result = _fused_multiply_add(*operands)
        return PRIMITIVES["relu"].evaluate(np, result) if primitive.name != "mul_add" else result
    if primitive.name in ("quotient", "shift_left", "shift_right"):
        result = primitive.evaluate(np, *operands)
        if primitive.name == "shift_left" and instruction.view is None:
            # Unless the call takes it as unsigned, the operand's sign bit stays where it is.
            limits = np.iinfo(result.dtype)
            result = result & limits.max | operands[0] & limits.min
        return np.where(_is_undefined(primitive.name, *operands), _GARBAGE, result)
    if primitive.name in ("maximum", "minimum") and operands[0].dtype.kind == "f":
        a, b = operands
        # NumPy may return either zero, but the chip orders -0 below +0.
        tied = np.where(np.signbit(a) == (primitive.name == "minimum"), a, b)
        return np.where(a == b, tied, primitive.evaluate(np, a, b))
    return primitive.evaluate(np, *operands)


def _converted(primitive: str, operand: Any, to: Element) -> Array:
    if primitive == "bitcast":
        return np.asarray(operand).view(dtype_of(to))
    return MACHINE_CASTS.get(primitive, convert)(operand, to)


def _is_undefined(primitive: str, a: Any, b: Any) -> Any:
    limits = np.iinfo(a.dtype)
    if primitive == "quotient":
        return (b == 0) | ((a == limits.min) & (b == -1))
    return (b < 0) | (b >= limits.bits)


def _flushed(values: Any) -> Any:
    magnitudes = np.abs(values)
    if np.minimum.reduce(magnitudes, axis=None) >= _SMALLEST_NORMAL:
        return values
    return np.where(magnitudes < _SMALLEST_NORMAL, values * np.float32(0), values)


def _within_one_ulp(exact: Any) -> Array:
    """Rounds `exact` to the neighbouring f32 with an even last bit, which is 1 ulp off at most.

    That is the farther neighbour half of the time. It is also a whole number whenever one is within
    reach, which is the worst case for `floor`.
    """
    exact = np.atleast_1d(exact)
    nearest = exact.astype(np.float32)
    # Floats of one sign are ordered by magnitude as their bits are.
    wanted, found = exact.view(np.int64), nearest.astype(np.float64).view(np.int64)
    outward = (wanted > found).view(np.int8) - (wanted < found).view(np.int8)
    # A result with an odd last bit moves one step toward `exact`.
    bits = nearest.view(np.int32) & 1
    bits *= outward
    bits += nearest.view(np.int32)
    even: Array = bits.view(np.float32)
    return even if (is_finite := np.isfinite(even)).all() else np.where(is_finite, even, nearest)


def _fused_multiply_add(a: Array, b: Array, c: Array) -> Array:
    """Returns a * b + c in f32, rounded once. The product is exact in f64."""
    product = np.multiply(a, b, dtype=np.float64)
    total: Array = np.atleast_1d(product + c)
    result = total.astype(np.float32)
    # Rounding twice is wrong only for a value halfway between two f32.
    may_be_tied = total.view(np.int64).astype(np.int32) & (2 * _HALF_AN_ULP - 1) == _HALF_AN_ULP
    if (is_tiny := np.abs(result) <= _SMALLEST_NORMAL).any():
        may_be_tied |= is_tiny & (total != 0)
    if may_be_tied.any():
        terms = (np.broadcast_to(each, total.shape)[may_be_tied] for each in (product, c))
        result[may_be_tied] = _sum_rounded_to_odd(*terms)
    return result


def _sum_rounded_to_odd(a: Array, b: Array) -> Array:
    """Returns a + b in f64, from which rounding to f32 gives the same as from the exact sum."""
    b_taken = (total := a + b) - a
    lost = (a - (total - b_taken)) + (b - b_taken)
    is_inexact_even = (np.abs(lost) > 0) & (total.view(np.int64) & 1 == 0)
    return np.where(is_inexact_even, np.nextafter(total, np.copysign(np.inf, lost)), total)
