"""Computes the image of intervals under a primitive: all its results for their values.

Nearly every primitive is monotonic in each operand between a few critical points. Its extremes
then lie at the corners of the boxes into which those points cut the operands, and so does any NaN.
One rule evaluates it there. The others, such as `sin` and `%`, add what the corners miss.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from bcast.dialects.bcast.primitives import PRIMITIVES
from bcast.sim.arrays import Array
from bcast.sim.bounds.intervals import Interval, extended, hull, maximum, minimum, select

Function: TypeAlias = Callable[..., Any]

_LARGEST = float(np.finfo(np.float32).max)
_SMALLEST = float(np.finfo(np.float32).smallest_subnormal)
_AT_ZERO = ("abs", "sqrt", "rsqrt", "log", "log2", "log10", "cosh", "isinf", "isfinite")
_LARGEST_E4M3 = 448
"""A cast of a much larger number to f8e4m3fn gives NaN."""

CRITICAL_POINTS: dict[str, Sequence[Sequence[float]]] = {
    **dict.fromkeys(_AT_ZERO, ((0,),)),
    **dict.fromkeys(("asin", "acos", "atanh", "erfinv"), ((-1, 1),)),
    **dict.fromkeys(("mul", "div", "div_exact", "hypot", "atan2", "copysign"), ((0,), (0,))),
    **dict.fromkeys(("floor_div", "quotient"), ((-_LARGEST, 0, _LARGEST), (-1, 0, 1))),
    **dict.fromkeys(("cast", "round_to_f8e4m3fn"), ((-_LARGEST_E4M3, 0, _LARGEST_E4M3),)),
    "acosh": ((1,),),
    "log1p": ((-1,),),
    "pow": ((-1, 0), ()),
    "lgamma": ((0, 1.461632144968362),),
    "digamma": ((0,),),
    "softplus_beta": ((-_SMALLEST, 0, _SMALLEST), (-_LARGEST, 0, _LARGEST)),
    # Each activation has one minimum, and gives NaN for -inf.
    "silu": ((-_LARGEST, -1.278464542761074),),
    "mish": ((-_LARGEST, -1.192431214515495),),
    "gelu": ((-_LARGEST, -0.7517915246935645),),
    "gelu_tanh": ((-_LARGEST, -0.7524614220710163),),
}
"""At these values of each operand, the primitive turns, has a pole, or begins to give NaN."""

_WITH_ORDERED_ZEROS: dict[str, Function] = {
    "maximum": maximum,
    "minimum": minimum,
    "clamp": lambda x, low, high: minimum(maximum(x, low), high),
}


def image(primitive: str, function: Function, *operands: Interval) -> Interval:
    """Returns the image of `operands`. `function` computes the primitive in their precision."""
    function = _WITH_ORDERED_ZEROS.get(primitive, function)
    is_float = operands[-1].low.dtype.kind == "f"
    if rule := _ANY_TYPE.get(primitive) or (_ON_FLOATS if is_float else _ON_INTEGERS).get(
        primitive
    ):
        return rule(primitive, function, *operands)
    return _at_corners(primitive, function, *operands)


def _at_corners(primitive: str, function: Function, *operands: Interval) -> Interval:
    if all(each.is_exact for each in operands):
        return Interval.exactly(function(*(each.low for each in operands)))
    points = CRITICAL_POINTS.get(primitive) or [()] * len(operands)
    if primitive in _OF_ONE_VALUE and operands[0] is operands[1]:
        corners: Any = ((each, each) for each in _samples(operands[0], (-1, 0, 1)))
    else:
        corners = itertools.product(*map(_samples, operands, points))
    return hull(*(Interval.exactly(function(*corner)) for corner in corners))


_OF_ONE_VALUE = ("mul", "div", "floor_div", "eq", "ne")
"""In `x * x`, `x / x` and `x != x`, both operands have the same one of their possible values."""


def _samples(operand: Interval, points: Sequence[float]) -> list[Array]:
    """Returns the ends of `operand`, and NaN and each of `points` where it includes them."""
    low, high, may_be_nan = operand
    samples = operand.ends
    if may_be_nan is not None:
        samples.append(np.where(may_be_nan, np.nan, low))
    for point in points if low is not high else ():
        if point == 0 and low.dtype.kind == "f":
            if (differ := np.signbit(low) > np.signbit(high)).any():
                samples += [np.where(differ & (low <= high), zero, low) for zero in (-0.0, 0.0)]
        elif (inside := (low < point) & (point < high)).any():
            samples.append(np.where(inside, point, low))
    return samples


def _is_single(*operands: Interval) -> Array:
    """Marks the elements in which no operand has a choice between two numbers."""
    return reduce(np.logical_and, (~(each.low < each.high) for each in operands))


def _like(corners: Interval, low: Any, high: Any) -> Interval:
    return Interval(np.asarray(low, corners.low.dtype), np.asarray(high, corners.low.dtype))


def _or_anything(corners: Interval, where: Array) -> Interval:
    return extended(corners, where, Interval.anything(corners.low.dtype))


def _where(_: str, __: Function, condition: Interval, a: Interval, b: Interval) -> Interval:
    surely = select(condition.low, a, b)
    return surely if condition.is_exact else extended(surely, condition.low != condition.high, a)


def _equality(primitive: str, function: Function, a: Interval, b: Interval) -> Interval:
    corners = _at_corners(primitive, function, a, b)
    if a is b or (a.is_exact and b.is_exact):
        return corners
    overlap = (a.low <= b.high) & (b.low <= a.high)
    return extended(corners, overlap, Interval.exactly(np.array(primitive == "eq")))


def _bitcast(primitive: str, function: Function, x: Interval) -> Interval:
    """Numbers of one sign are ordered as their bits are. The bits of a NaN are not promised."""
    corners = _at_corners(primitive, function, x)
    changes_sign = np.signbit(x.low) != np.signbit(x.high)
    changes_sign |= np.signbit(corners.low) != np.signbit(corners.high)
    reaches_nan = corners.allows_nan() & ~_is_single(x)
    return _or_anything(corners, changes_sign | reaches_nan | x.allows_nan())


def _sum(primitive: str, function: Function, a: Interval, b: Interval) -> Interval:
    """Bounds a sum or a difference. Two corners are enough while all values are finite."""
    if not (a.is_exact and b.is_exact) and a.may_be_nan is None and b.may_be_nan is None:
        least, most = (b.low, b.high) if primitive == "add" else (b.high, b.low)
        low, high = function(a.low, least), function(a.high, most)
        if np.isfinite(low).all() and np.isfinite(high).all():
            return Interval(low, high)
    return _at_corners(primitive, function, a, b)


def _scaled(primitive: str, function: Function, a: Interval, b: Interval) -> Interval:
    """Bounds a product or a quotient. With a positive `b`, either rises with `a`."""
    if (a.is_exact and b.is_exact) or a is b or not _is_positive(b):
        return _at_corners(primitive, function, a, b)
    low = reduce(np.minimum, (function(a.low, end) for end in b.ends))
    high = reduce(np.maximum, (function(a.high, end) for end in b.ends))
    return Interval(low, high, a.may_be_nan)


def _root(primitive: str, function: Function, x: Interval) -> Interval:
    return x.map(function) if _is_positive(x) else _at_corners(primitive, function, x)


def _is_positive(x: Interval) -> bool:
    """Tells whether every value of every element is finite and above 0."""
    low, high, may_be_nan = x
    return bool(may_be_nan is None and low.min(initial=1) > 0 and high.max(initial=1) < np.inf)


def _product_and_sum(_: str, __: Function, a: Interval, b: Interval, addend: Interval) -> Interval:
    return image("add", np.add, image("mul", np.multiply, a, b), addend)


def _copysign(primitive: str, function: Function, x: Interval, sign: Interval) -> Interval:
    """Bounds `copysign`, for which the sign of a NaN is not promised."""
    either = extended(sign, sign.allows_nan(), _like(sign, -1, 1))
    return _at_corners(primitive, function, x, either._replace(may_be_nan=None))


def _wave(slope: Function, primitive: str, function: Function, x: Interval) -> Interval:
    """Bounds a sine or a cosine.

    Within less than half a period, there is a peak only if the slope changes its sign.
    """
    corners = _at_corners(primitive, function, x)
    if x.low is x.high:
        return corners
    is_wide, first, last = x.high - x.low >= math.pi, slope(x.low), slope(x.high)
    corners = extended(corners, is_wide | (first > 0) & (last < 0), _like(corners, 1, 1))
    return extended(corners, is_wide | (first < 0) & (last > 0), _like(corners, -1, -1))


def _tan(primitive: str, function: Function, x: Interval) -> Interval:
    corners = _at_corners(primitive, function, x)
    if x.low is x.high:
        return corners
    has_pole = (x.high - x.low >= math.pi) | (np.cos(x.low) * np.cos(x.high) < 0)
    return extended(corners, has_pole, _like(corners, -np.inf, np.inf))


def _gamma(primitive: str, function: Function, x: Interval) -> Interval:
    """Bounds `lgamma` or `digamma`, which have a pole at each negative integer."""
    corners = _at_corners(primitive, function, x)
    if x.low is x.high or not (is_negative := (x.low < 0) & (x.low < x.high)).any():
        return corners
    if primitive == "lgamma":
        # Between two poles it is convex, so it stays above its tangent.
        first, last = (PRIMITIVES["digamma"].evaluate(np, end) for end in x.ends)
        least = function(x.low) + first * (x.high - x.low)
        turns = is_negative & (first < 0) & (last > 0)
        corners = extended(corners, turns, _like(corners, least, least))
    return _or_anything(corners, is_negative & (np.ceil(x.low) <= x.high))


def _power(primitive: str, function: Function, base: Interval, exponent: Interval) -> Interval:
    corners = _at_corners(primitive, function, base, exponent)
    if (is_root := exponent.low == 0.5).any():
        # A literal 0.5 gives a square root, which differs from C's pow at -0 and -inf.
        corners = extended(corners, is_root, _at_corners("sqrt", np.sqrt, base))
        for edge, power in (-np.inf, np.inf), (-0.0, 0.0):
            is_edge = is_root & base.contains(np.array(edge))
            corners = extended(corners, is_edge, _like(corners, power, power))
    if exponent.low is exponent.high:
        return corners
    # The powers of a negative number alternate in sign, with NaN between them.
    return _or_anything(corners, np.signbit(base.low) & ~_is_single(exponent))


def _floor_quotient(primitive: str, function: Function, a: Interval, b: Interval) -> Interval:
    """Bounds a floor division, which is only nearly monotonic, since NumPy rounds twice."""
    corners = _at_corners(primitive, function, a, b)
    is_large = np.maximum(-corners.low, corners.high) >= 2**21
    nearby = image("mul", np.multiply, corners, _like(corners, 1 - 2**-20, 1 + 2**-20))
    return extended(corners, is_large & ~_is_single(a, b), nearby)


def _remainder(primitive: str, function: Function, a: Interval, b: Interval) -> Interval:
    """Bounds a remainder, which is monotonic while the quotient's whole part stays the same."""
    corners = _at_corners(primitive, function, a, b)
    if a.is_exact and b.is_exact:
        return corners
    exact = [each.astype(np.float64) for each in (a, b)]
    quotient = _at_corners("div", np.divide, *exact)
    # Rounding the quotient must not hide that it reaches a whole number.
    reach = np.maximum(-quotient.low, quotient.high) * 2**-50
    stays = np.ceil(quotient.low - reach) > quotient.high + reach
    jumps = ~(stays & ~quotient.allows_nan()) & ~_is_single(a, b)
    return extended(corners, jumps, _any_remainder(primitive, a, b))


def _any_remainder(primitive: str, a: Interval, b: Interval) -> Interval:
    """Bounds a remainder by the divisor. It has that sign, or for `fmod` the dividend's."""
    signed = a if primitive == "fmod" else b
    if b.low.dtype.kind != "f":
        return hull(signed, _like(signed, 0, 0))
    size = np.maximum(-b.low, b.high)
    signs = _at_corners("copysign", np.copysign, _like(b, 0, np.abs(size)), signed)
    is_undefined = np.isinf(a.low) | np.isinf(a.high) | (b.low <= 0) & (b.high >= 0)
    return extended(signs, is_undefined, _like(signs, np.nan, np.nan))


def _is_enumerated(*operands: Interval) -> Array:
    """Marks where the ends of integer operands are all of their values."""
    are_close = ((x.low == x.high) | (x.low + 1 == x.high) for x in operands)
    return np.asarray(reduce(np.logical_and, are_close))


def _wrapping(exact: Function, primitive: str, function: Function, *operands: Interval) -> Interval:
    """Bounds integer arithmetic, which is monotonic while the `exact` results fit the type."""
    corners = _at_corners(primitive, function, *operands)
    if corners.is_exact or corners.low.dtype.kind not in "iu":
        return corners
    if (is_enumerated := _is_enumerated(*operands)).all():
        return corners
    unwrapped = _at_corners(primitive, exact, *(each.astype(np.float64) for each in operands))
    # The margin is for i64, which f64 holds only roughly.
    least, most, _ = Interval.anything(corners.low.dtype).map(lambda end: end * (1 - 2**-48))
    fits = (unwrapped.low > least - 1) & (unwrapped.high < most + 1)
    return _or_anything(corners, ~is_enumerated & ~fits)


def _unordered(primitive: str, function: Function, *operands: Interval) -> Interval:
    return _or_anything(_at_corners(primitive, function, *operands), ~_is_enumerated(*operands))


def _shift_right(primitive: str, function: Function, x: Interval, count: Interval) -> Interval:
    return _or_anything(_at_corners(primitive, function, x, count), ~_is_enumerated(count))


def _shift_left(primitive: str, function: Function, x: Interval, count: Interval) -> Interval:
    shifted = _wrapping(lambda x, n: x * np.exp2(n), primitive, function, x, count)
    return _or_anything(shifted, ~_is_enumerated(count))


def _integer_power(primitive: str, function: Function, *operands: Interval) -> Interval:
    return _or_anything(_at_corners(primitive, function, *operands), ~_is_enumerated(*operands))


def _bitwise(primitive: str, function: Function, a: Interval, b: Interval) -> Interval:
    """Bounds a bitwise op. An interval's values all have the leading bits that its ends share."""
    corners = _at_corners(primitive, function, a, b)
    if corners.low.dtype.kind == "b" or (is_enumerated := _is_enumerated(a, b)).all():
        return corners
    unknown_a, unknown_b = _unknown_bits(a), _unknown_bits(b)
    if primitive == "xor":
        unknown_a = unknown_b = unknown_a | unknown_b
    fewest = function(a.low & ~unknown_a, b.low & ~unknown_b)
    most = (
        fewest | unknown_a if primitive == "xor" else function(a.low | unknown_a, b.low | unknown_b)
    )
    by_bits = select(
        (fewest < 0) == (most < 0), Interval(fewest, most), Interval.anything(most.dtype)
    )
    return select(is_enumerated, corners, by_bits)


def _unknown_bits(x: Interval) -> Array:
    """Returns a mask of the highest bit in which the ends of `x` differ, and all the lower ones."""
    bits: Array = x.low ^ x.high
    for step in range((8 * bits.itemsize - 1).bit_length()):
        bits = bits | bits >> (1 << step)
    return bits


_Rule: TypeAlias = Callable[..., Interval]

_ANY_TYPE: dict[str, _Rule] = {
    "where": _where,
    "eq": _equality,
    "ne": _equality,
    "bitcast": _bitcast,
    "mod": _remainder,
    "fmod": _remainder,
}
_ON_FLOATS: dict[str, _Rule] = {
    "add": _sum,
    "sub": _sum,
    "mul": _scaled,
    "div": _scaled,
    "sqrt": _root,
    "fma": _product_and_sum,
    "mul_add": _product_and_sum,
    "copysign": _copysign,
    "sin": partial(_wave, np.cos),
    "cos": partial(_wave, lambda x: -np.sin(x)),
    "tan": _tan,
    **dict.fromkeys(("lgamma", "digamma"), _gamma),
    "pow": _power,
    "floor_div": _floor_quotient,
}
_ON_INTEGERS: dict[str, _Rule] = {
    "add": partial(_wrapping, np.add),
    "sub": partial(_wrapping, np.subtract),
    "mul": partial(_wrapping, np.multiply),
    "neg": partial(_wrapping, np.negative),
    "abs": partial(_wrapping, np.abs),
    "cast": partial(_wrapping, np.asarray),
    **dict.fromkeys(("floor_div", "quotient"), partial(_wrapping, np.divide)),
    **dict.fromkeys(("shr", "shift_right"), _shift_right),
    **dict.fromkeys(("shl", "shift_left"), _shift_left),
    **dict.fromkeys(("and", "or", "xor"), _bitwise),
    **dict.fromkeys(("add_words", "sub_words"), _unordered),
    "pow": _integer_power,
}
