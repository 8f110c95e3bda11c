"""Gives the sums of first and second powers variants of their own, if the exponent is an attribute.

A p-norm is nearly always called with p = 1 or p = 2. Those need one instruction at most, where a
general power needs a logarithm and an exponential, which take longer than the loads.
"""

from collections.abc import Iterator

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, UnitAttr, f64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast.attributes import PICKED
from bcast.dialects.bcast.constants import literal
from bcast.dialects.bcast.views import ReshapeOp, SqueezeOp
from bcast.dialects.bcast.virtual import ComputedOp, ReduceOp
from bcast.dialects.elements import element_of
from bcast.shapes.elements import F32
from bcast.shapes.views import Combiner


def choose_usual_exponents(func: FuncOp) -> None:
    """Lets the host choose for the first such power. Others would multiply the variants."""
    for op in func.body.ops:
        if not isinstance(op, PrimitiveOp) or (p := _exponent(op)) is None or p not in func.args:
            continue
        if sums := list(_sums_of(op.result)):
            for root in [root for each in sums for root in _roots(each, p)]:
                _choose(root, p, "sqrt")
            return _choose(op, p, "mul", op.inputs[0])


def _exponent(op: Operation) -> SSAValue | None:
    """Returns the scalar of f64 that is the exponent, if the op is such a power of f32."""
    if not (isinstance(op, PrimitiveOp) and op.primitive.name == "pow"):
        return None
    narrowing = op.inputs[1].owner
    if not isinstance(narrowing, arith.TruncFOp) or element_of(op.result.type) is not F32:
        return None
    return narrowing.input


def _sums_of(terms: SSAValue) -> Iterator[SSAValue]:
    named = (use.operation for use in terms.uses if isinstance(use.operation, ComputedOp))
    for reader in (use.operation for each in named for use in each.result.uses):
        if isinstance(reader, ReduceOp) and reader.kind().combiner is Combiner.SUM:
            yield reader.result


def _roots(total: SSAValue, p: SSAValue) -> Iterator[PrimitiveOp]:
    """Yields each `total ** (1 / p)`. For a sum of squares, that is just the square root."""
    for op in (use.operation for use in total.uses):
        if isinstance(op, ReshapeOp | SqueezeOp) and op.source is total:
            yield from _roots(op.result, p)
        elif isinstance(op, PrimitiveOp) and (exponent := _exponent(op)) is not None:
            quotient = exponent.owner
            if isinstance(quotient, PrimitiveOp) and quotient.primitive.name == "div":
                is_reciprocal = literal(quotient.inputs[0]) == 1 and quotient.inputs[1] is p
                yield from [op] * is_reciprocal


def _choose(power: PrimitiveOp, p: SSAValue, if_two: str, *others: SSAValue) -> None:
    """Replaces the power by its base if p is 1, and by that primitive of its base if p is 2."""
    base, readers = power.inputs[0], list(power.result.uses)
    builder, chosen = Builder(InsertPoint.after(power)), power.result

    def add(primitive: str, *inputs: SSAValue) -> PrimitiveOp:
        op = builder.insert(PrimitiveOp.get(primitive, inputs))
        op.location = power.location
        return op

    for number, value in (1, base), (2, add(if_two, base, *others).result):
        constant = builder.insert(arith.ConstantOp(FloatAttr(number, f64))).result
        choice = add("where", add("eq", p, constant).result, value, chosen)
        choice.attributes[PICKED], chosen = UnitAttr(), choice.result
    for use in readers:
        use.operation.operands[use.index] = chosen
