"""Finds the pairs of reductions that one sweep can compute, although the second needs the first.

    %m = bcast.all_reduce "max" %x              %m = bcast.all_reduce "max" %x pair 0
    %d = bcast.sub %x, %m                       %d = bcast.sub %x, %m
    %e = bcast.exp %d                     ->    %e = bcast.exp %d
    %s = bcast.all_reduce "sum" %e              %s = bcast.all_reduce "sum" %e pair 0 of "powers"

Each piece of a long row can take both by itself, and its sum can be corrected once the row's first
result is known. That is the online softmax, and Chan's formula for the variance. The pass only
marks the pairs, while the functions are still whole. It changes no arithmetic, and the host decides
at launch whether to merge the sweeps.
"""

from dataclasses import dataclass
from itertools import count
from math import inf
from typing import NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from bcast.dialects.bcast import AllReduceOp, PrimitiveOp
from bcast.dialects.bcast.attributes import EXPANDED, has_counted_buffers
from bcast.dialects.bcast.canonicalization import without_splats
from bcast.dialects.bcast.constants import literal
from bcast.dialects.bcast.reductions import PairedTerms
from bcast.dialects.bcast.signature import parameter_values, read_signature
from bcast.dialects.elements import element_of
from bcast.passes.base import FormulaPass
from bcast.passes.formula.canonicalize_shapes import CanonicalizeShapes
from bcast.shapes.elements import F32, I64
from bcast.shapes.extents import Extent, product
from bcast.shapes.signature import Attr
from bcast.shapes.views import Combiner

_MOST_FACTORS = 32
"""A count is a product of a few extents, so a longer expression is not examined."""


@dataclass(frozen=True)
class PairReductions(FormulaPass):
    """Marks each sum of `exp(x - max(x))` or of `(x - mean(x)) ** 2`, with that first reduction."""

    name = "bcast-pair-reductions"
    requires = (CanonicalizeShapes,)

    def run(self, func: FuncOp) -> None:
        reductions = [op for op in func.body.ops if isinstance(op, AllReduceOp)]
        if len(reductions) < 2 or has_counted_buffers(func) or EXPANDED in func.attributes:
            return
        if any(op.pair is not None for op in reductions):
            return
        numbers, counts = count(), _Counts(func)
        for op in reductions:
            if op.combiner is not Combiner.SUM or element_of(op.result.type) is not F32:
                continue
            found = _as_powers(op.source) or _as_deviations(op.source, counts)
            if found is not None and found.first.pair is None:
                op.pair_with(found.first, found.terms, next(numbers))


class _Match(NamedTuple):
    first: AllReduceOp
    terms: PairedTerms


def _inputs(value: SSAValue, *primitives: str) -> tuple[SSAValue, ...]:
    """Returns the operands of the op that computes `value`, if it is one of these primitives."""
    op = value.owner
    is_one = isinstance(op, PrimitiveOp) and op.primitive.name in primitives
    return without_splats(op.inputs) if isinstance(op, PrimitiveOp) and is_one else ()


def _reduction(value: SSAValue, combiner: Combiner, of: SSAValue) -> AllReduceOp | None:
    op = value.owner
    return (
        op if isinstance(op, AllReduceOp) and (op.combiner, op.source) == (combiner, of) else None
    )


def _as_powers(terms: SSAValue) -> _Match | None:
    match [_inputs(each, "sub") for each in _inputs(terms, "exp")]:
        case [(x, shift)] if first := _reduction(shift, Combiner.MAX, x):
            return _Match(first, PairedTerms.POWERS)
        case [(x, shift)] if len(choice := _inputs(shift, "where")) == 3:
            test, if_infinite, largest = choice
            if literal(if_infinite) == 0 and _tests_infinity(test, largest):
                first = _reduction(largest, Combiner.MAX, x)
                return None if first is None else _Match(first, PairedTerms.GUARDED_POWERS)
    return None


def _tests_infinity(test: SSAValue, x: SSAValue) -> bool:
    match _inputs(test, "eq"):
        case (magnitude, limit):
            return _inputs(magnitude, "abs") == (x,) and literal(limit) == inf
    return _inputs(test, "isinf") == (x,)


def _as_deviations(terms: SSAValue, counts: "_Counts") -> _Match | None:
    match _inputs(terms, "mul"), _inputs(terms, "pow"):
        case (deviation, other), _ if other is deviation:
            pass
        case _, (deviation, exponent) if literal(exponent) == 2:
            pass
        case _:
            return None
    sides = _inputs(deviation, "sub")
    for x, mean in zip(sides, reversed(sides), strict=True):
        total = counts.dividend(mean)
        if total is not None and (first := _reduction(total, Combiner.SUM, x)):
            return _Match(first, PairedTerms.DEVIATIONS)
    return None


class _Ratio(NamedTuple):
    numerator: Extent
    denominator: Extent = 1


class _Counts:
    """Proves by the declared shapes that a scalar is the number of terms of the reductions."""

    def __init__(self, func: FuncOp):
        signature = read_signature(func)
        self._placement, self._parameters = signature.placement, parameter_values(func, signature)
        self._terms: _Ratio | None = None
        if (mask := signature.reduction_mask) is not None:
            result = signature.root(mask)
            self._terms = _Ratio(self._size(result.depends_on[0]), self._size(result.name))

    def dividend(self, mean: SSAValue) -> SSAValue | None:
        """Returns the value that `mean` divides by the number of terms, if it does that."""
        match _inputs(mean, "div"), _inputs(mean, "mul"):
            case (total, divisor), _ if self._is_count(self._ratio(divisor)):
                return total
            case _, (total, factor) if factor_value := literal(factor):
                is_whole = (divisor_value := 1 / factor_value) % 1 == 0
                return total if is_whole and self._is_count(_Ratio(int(divisor_value))) else None
        return None

    def _is_count(self, found: _Ratio | None) -> bool:
        if found is None or (terms := self._terms) is None or 0 in (*found, *terms):
            return False
        return found.numerator * terms.denominator == terms.numerator * found.denominator

    def _ratio(self, value: SSAValue, most: int = _MOST_FACTORS) -> _Ratio | None:
        """Returns the scalar as a formula of extents. A quotient that equals the count is exact."""
        if (number := literal(value)) is not None:
            return _Ratio(int(number)) if number % 1 == 0 else None
        if isinstance(attr := self._parameters.get(value), Attr) and attr.measure:
            return self._measured(attr.measure.source, attr.measure.axis)
        if most < 2:
            return None
        if (source := _inputs(value, "cast")) and element_of(source[0].type) is I64:
            return self._ratio(source[0], most - 1)
        is_quotient = bool(_inputs(value, "floor_div"))
        match [self._ratio(each, most // 2) for each in _inputs(value, "mul", "floor_div")]:
            case [_Ratio(a, 1), _Ratio(b, 1)]:
                return _Ratio(a, b) if is_quotient else _Ratio(a * b)
        return None

    def _measured(self, tensor: str, axis: int | None) -> _Ratio | None:
        if axis is None:
            return _Ratio(self._size(tensor))
        position = self._placement.position(tensor, axis)
        return None if position is None else _Ratio(self._placement.shape(tensor).axes[position])

    def _size(self, tensor: str) -> Extent:
        return product(self._placement.shape(tensor).axes)
