"""Reduces the work for each element, without changing any result.

    %s_1 = bcast.view %s strides [0]              %s_1 = bcast.extract %s
    %r = bcast.neg %s_1                           %r = bcast.neg %s_1 : f32
    %p = bcast.mul %x_1, %r                ->     %p = bcast.mul %x_1, %r
    %y = bcast.div %p, %four                      %y = bcast.mul %p, %quarter

The pass applies the ops' own folders and canonicalization patterns. Folding literals lets an
expansion see their value. It adds the rewrites that need the target, or that only pay on it:

- An input of one element becomes a scalar, which takes no buffer and is read once.
- Arithmetic on scalars alone moves to the scalar unit, if the target has the instruction there.
- A division by a power of two becomes a product.
- A clamp is dropped where a cast to an integer saturates anyway.

Finally, it eliminates common subexpressions.
"""

import math
from dataclasses import dataclass

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.transforms.common_subexpression_elimination import cse

from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.bcast.attributes import EXPANDED, NO_CONTRACTION, has_counted_buffers
from bcast.dialects.bcast.canonicalization import PATTERNS, evaluate, fold, without_splats
from bcast.dialects.bcast.constants import literal
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import constant_attr, element_of, element_type, find_element
from bcast.passes.base import FormulaPass
from bcast.passes.formula.canonicalize_shapes import CanonicalizeShapes
from bcast.passes.formula.patterns import ReadAsScalar
from bcast.shapes.elements import F32, Kind
from bcast.targets.model import Level, Target

_EXPONENTS_WITH_A_RECIPROCAL = range(-125, 128)
"""For these exponents, as `math.frexp` gives them, a power of two and its reciprocal are normal."""


@dataclass(frozen=True)
class Simplify(FormulaPass):
    """Folds, canonicalizes, and moves the arithmetic on scalars out of the loop."""

    name = "bcast-simplify"
    requires = (CanonicalizeShapes,)

    def run(self, func: FuncOp) -> None:
        if has_counted_buffers(func) or EXPANDED in func.attributes:
            return
        patterns = [
            ReadAsScalar(),
            _MoveToScalarUnit(target_of(func)),
            *PATTERNS,
            _Fold(),
            _MultiplyByReciprocal(),
            _DropClampBeforeCast(),
        ]
        PatternRewriteWalker(GreedyRewritePatternApplier(patterns)).rewrite_region(func.body)
        cse(func)


class _Fold(RewritePattern):
    """Applies the primitives' folders, and folds the `arith.truncf` of a literal in the same way.

    xDSL's own driver would lose the op's location, and load every op of the dialect.
    """

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        folded: SSAValue | Attribute | None = None
        if isinstance(op, PrimitiveOp):
            folded = fold(op)
        elif isinstance(op, arith.TruncFOp) and (to := find_element(op.result.type)):
            folded = evaluate("cast", op.operands, to)
        if isinstance(folded, SSAValue):
            rewriter.replace(op, [], [folded])
        elif isinstance(folded, FloatAttr | IntegerAttr):
            constant = arith.ConstantOp(folded)
            # Equal constants are merged, so one should not carry the name of one of its uses.
            constant.location, op.results[0].name_hint = op.location, None
            rewriter.replace(op, constant)


@dataclass
class _MoveToScalarUnit(RewritePattern):
    """Rewrites `mul(splat(a), splat(b))` to `splat(mul(a, b))`, and likewise for other ops."""

    target: Target

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PrimitiveOp, rewriter: PatternRewriter) -> None:
        if not isinstance(func := op.parent_op(), FuncOp) or op.primitive.fuses:
            return
        inputs = without_splats(op.inputs)
        if inputs == op.inputs or not all(is_scalar(value.type) for value in inputs):
            return
        # Scalar arithmetic is printed as plain C++, which the vendor's compiler may contract.
        is_sum = op.primitive.name in ("add", "sub")
        must_round = is_sum and any(_is_rounded_product(value, func) for value in inputs)
        if must_round or not op.rows(self.target, Level.SCALAR):
            return
        scalar = PrimitiveOp.get(op.primitive.name, inputs, element_type(op.result.type))
        scalar.result.name_hint = op.result.name_hint
        if NO_CONTRACTION in op.attributes:
            scalar.attributes[NO_CONTRACTION] = op.attributes[NO_CONTRACTION]
        splat = PrimitiveOp.get("splat", [scalar.result], op.result.type)
        scalar.location = splat.location = op.location
        rewriter.replace(op, [scalar, splat])


class _MultiplyByReciprocal(RewritePattern):
    """Rewrites an f32 division by a power of two to a product, which is exactly the same."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PrimitiveOp, rewriter: PatternRewriter) -> None:
        is_division = op.primitive.name == "div" and op.element is F32
        if not (is_division and isinstance(op.parent_op(), FuncOp)):
            return
        if (divisor := literal(op.inputs[1])) is None:
            return
        fraction, exponent = math.frexp(divisor)
        if abs(fraction) == 0.5 and exponent in _EXPONENTS_WITH_A_RECIPROCAL:
            reciprocal = arith.ConstantOp(constant_attr(1 / divisor, F32))
            product = PrimitiveOp.get("mul", [op.inputs[0], reciprocal.result])
            reciprocal.location = product.location = op.location
            rewriter.insert(reciprocal)
            rewriter.replace(op, product)


class _DropClampBeforeCast(RewritePattern):
    """Rewrites `cast(clamp(x, -128, 127), i8)` to `cast(x, i8)`, also with a rounding between."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PrimitiveOp, rewriter: PatternRewriter) -> None:
        name = op.primitive.name
        if name not in ("clamp", "maximum", "minimum") or op.element is not F32:
            return
        (x, *bounds), kept = op.inputs, _saturating_range(op.result)
        if kept is None or x.type != op.result.type or not isinstance(op.parent_op(), FuncOp):
            return
        low = -math.inf if name == "minimum" else literal(bounds[0])
        high = math.inf if name == "maximum" else literal(bounds[-1])
        if low is not None and high is not None and low <= kept[0] and high >= kept[-1]:
            rewriter.replace(op, [], [x])


def _saturating_range(value: SSAValue) -> range | None:
    """Returns the values of the integer type to which the only use casts `value`, if it does."""
    while isinstance(user := value.get_user_of_unique_use(), PrimitiveOp):
        if user.primitive.name == "cast" and (to := element_of(user.result.type)).kind is Kind.INT:
            return to.values
        if user.primitive.name not in ("floor", "ceil", "trunc", "round"):
            break
        value = user.result
    return None


def _is_rounded_product(value: SSAValue, func: FuncOp) -> bool:
    """Tells whether `value` is a product, or a negated one, that must not be contracted."""
    while isinstance(op := value.owner, PrimitiveOp) and op.primitive.name == "neg":
        value = op.inputs[0]
    if not (isinstance(op, PrimitiveOp) and op.primitive.name == "mul"):
        return False
    return NO_CONTRACTION in op.attributes or NO_CONTRACTION in func.attributes
