"""Turns an interval of exact results, in f64, into the f32 that a right kernel may give."""

import math

import numpy as np

from bcast.sim.arrays import Array
from bcast.sim.bounds.intervals import Interval, extended
from bcast.sim.bounds.promises import SMALLEST_NORMAL

_EPSILON = float(np.finfo(np.float32).eps)
_LARGEST = float(np.finfo(np.float32).max)
_EXPONENT_BITS = 0x7FF << 52
_BLUR = 2.0**-50
"""This bounds the relative error of a result that NumPy computes in f64."""
_DEVIATIONS = 8
"""The roundings of a long sum partly cancel, so their total grows as the root of its length."""


def blurred(computed: Interval) -> Interval:
    """Widens `computed` by the rounding error of f64 itself, so that it holds the true results."""
    low, high, may_be_nan = computed
    low = np.minimum(low * (1 - _BLUR), low * (1 + _BLUR))
    high = np.maximum(high * (1 - _BLUR), high * (1 + _BLUR))
    return Interval(low, high, may_be_nan)


def faithful(exact: Interval) -> Interval:
    """Allows either of the two f32 around each exact result."""
    units = exact.map(_ulp)
    low, high = _to_f32(np.floor, exact.low, units.low), _to_f32(np.ceil, exact.high, units.high)
    return Interval(low, high, exact.may_be_nan)


def within(exact: Interval, ulp: int, least: float | Array, is_relative: bool = False) -> Interval:
    """Allows each f32 within `ulp` of an exact result. `Promise` explains the other arguments."""
    # Next to a power of two, a result inside the interval has a larger ulp than its end has.
    stretch = 1 if exact.low is exact.high else 1 + ulp * _EPSILON
    if is_relative:
        errors = exact.map(lambda end: ulp * _EPSILON * np.abs(end).clip(least, 2.0**128))
    else:
        errors = exact.map(lambda end: ulp * _ulp(end * stretch, least))
    low, high = exact.low - errors.low, exact.high + errors.high
    if np.any(keeps_sign := least == SMALLEST_NORMAL):
        low, high = (
            _with_sign_of(exact.low, low, keeps_sign),
            _with_sign_of(exact.high, high, keeps_sign),
        )
    low, high = _to_f32(np.ceil, low, _ulp(low)), _to_f32(np.floor, high, _ulp(high))
    return Interval(low, high, exact.may_be_nan)


def summed(exact: Interval, magnitudes: Array, additions: int) -> Interval:
    """Bounds a sum of f32, in any order in which a term passes through at most `additions`.

    `exact` is the sum without rounding, and `magnitudes` is that of the terms' absolute values.
    """
    roundings = min(additions, _DEVIATIONS * math.sqrt(additions))
    error = magnitudes * (roundings * _EPSILON) + additions * SMALLEST_NORMAL
    # An infinite term decides the sum, whatever the others lose.
    error = np.where(np.isfinite(error), error, 0)
    total = Interval(exact.low - error, exact.high + error, exact.may_be_nan).astype(np.float32)
    may_overflow = np.isfinite(magnitudes) & (magnitudes + error > _LARGEST)
    return extended(total, may_overflow, Interval.anything(total.low.dtype))


def or_flushed(values: Interval) -> Interval:
    """Widens `values` to include the zeros to which its subnormals may be flushed."""
    low, high, may_be_nan = values
    low = np.where((low > 0) & (low < SMALLEST_NORMAL), 0.0, low)
    high = np.where((high > -SMALLEST_NORMAL) & (high < 0), -0.0, high)
    return Interval(low, high, may_be_nan)


def _ulp(values: Array, least: float | Array = SMALLEST_NORMAL) -> Array:
    """Returns the spacing of f32 at each of these f64."""
    power_of_two = (values.view(np.int64) & _EXPONENT_BITS).view(np.float64)
    spacing: Array = power_of_two.clip(least, 2.0**127) * _EPSILON
    return spacing


def _to_f32(direction: np.ufunc, values: Array, ulp: Array) -> Array:
    rounded: Array = (direction(values / ulp) * ulp).astype(np.float32)
    return rounded


def _with_sign_of(exact: Array, moved: Array, keeps_sign: bool | Array) -> Array:
    """Returns `moved`, or a zero where it keeps its sign, and has crossed 0 or `exact` is 0."""
    return np.where((moved * np.sign(exact) > 0) | np.logical_not(keeps_sign), moved, exact * 0)
