"""Bounds the ops that may have several right results for the same operands."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bcast.dialects.bcast.attributes import FLUSH_SUBNORMALS
from bcast.dialects.bcast.primitives import PRIMITIVES
from bcast.shapes.elements import F32
from bcast.sim.bounds import rounding
from bcast.sim.bounds.images import image
from bcast.sim.bounds.intervals import Interval, select
from bcast.sim.bounds.promises import Promise
from bcast.sim.bounds.rewrites import COMPOUNDS
from bcast.sim.meanings import carried
from bcast.sim.nodes import FormulaNode


def rounded_or_not(*factors: Interval) -> Interval:
    """Bounds a product that may or may not be rounded to f32. The result is in f64."""
    exact = _exact_results("mul", factors)
    rounded = exact.astype(np.float32).astype(np.float64)
    low, high = np.minimum(exact.low, rounded.low), np.maximum(exact.high, rounded.high)
    return Interval(low, high, exact.may_be_nan)


def rounded_once(node: FormulaNode, primitive: str, *operands: Interval) -> Interval:
    """Bounds a sum that takes an unrounded product."""
    # Rounding the sum to f64 first could turn it into a tie, so it is widened by that error.
    exact = _exact_results(primitive, operands)
    return _in_type_of(node, rounding.blurred(exact).astype(np.float32))


def approximated(node: FormulaNode, promise: Promise, *operands: Interval) -> Interval:
    """Bounds a function or a compound by its promised error."""
    flushes = promise.may_flush and node.is_marked(FLUSH_SUBNORMALS)
    if flushes:
        operands = tuple(map(rounding.or_flushed, operands))
    exact = _exact_results(node.name, operands)
    if promise.ulp == 0:
        result = exact.astype(np.float32)
    elif promise.ulp == 1:
        result = rounding.faithful(exact)
    else:
        least = (
            promise.least
            if promise.least_at is None
            else promise.least_at(operands[0].low.astype(np.float64))
        )
        result = rounding.within(exact, promise.ulp, least, promise.is_relative)
        result = _keeping_exact(result, exact, promise, operands)
    return _in_type_of(node, rounding.or_flushed(result) if flushes else result)


def _keeping_exact(
    result: Interval, exact: Interval, promise: Promise, operands: Sequence[Interval]
) -> Interval:
    """Narrows `result` to one value where the operands are certain and the result is an f32."""
    nearest = exact.astype(np.float32)
    if not (is_exact := nearest.low == exact.high).any():
        return result
    for each in operands:
        is_exact = is_exact & (each.low == each.high)
    is_exact = is_exact & promise.exact_at([each.low for each in operands], exact.low)
    return select(is_exact, nearest, result)


def _exact_results(name: str, operands: Sequence[Interval]) -> Interval:
    # An operand that stands twice, as in `x * x`, must remain one object.
    wide = {id(each): each.astype(np.float64) for each in operands}
    function = COMPOUNDS.get(name) or partial(PRIMITIVES[name].evaluate, np)
    return image(name, function, *(wide[id(each)] for each in operands))


def _in_type_of(node: FormulaNode, result: Interval) -> Interval:
    """Rounds a bound to the node's type, since an op on 16-bit floats is computed in f32."""
    if node.element is F32:
        return result
    return result.map(lambda end: carried(end, node.element, np.float32))
