"""Does less work for each element, without changing any result.

One-element inputs become scalars, which take no buffer and are read once. Arithmetic on scalars
alone moves to the scalar unit, where the target has it there. Equal expressions are computed once.
"""

from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
    op_type_rewrite_pattern,
)
from xdsl.transforms.common_subexpression_elimination import cse

from bcast.dialects.bcast import ExtractOp, PrimitiveOp, ViewOp, is_scalar
from bcast.dialects.elements import element_type
from bcast.dialects.records import Peak, Plan, target_of
from bcast.dialects.shapes import pattern_of
from bcast.passes.base import FormulaPass
from bcast.passes.canonicalize_shapes import enter_frame
from bcast.targets.model import Level, Target


@dataclass(frozen=True)
class Simplify(FormulaPass):
    name = "bcast-simplify"

    def run(self, func: FuncOp) -> None:
        enter_frame(func)
        if Peak.of(func) or Plan.of(func):
            # Those decisions counted the buffers of the formula as it is.
            return
        patterns = [_ReadAsScalar(), _FoldSplats(target_of(func))]
        PatternRewriteWalker(GreedyRewritePatternApplier(patterns)).rewrite_region(func.body)
        cse(func)


class _ReadAsScalar(RewritePattern):
    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: ViewOp, rewriter: PatternRewriter) -> None:
        source = op.source
        if isinstance(source, BlockArgument) and set(pattern_of(source.type)) <= {1}:
            extract = ExtractOp(source, element_type(source.type))
            extract.result.name_hint = source.name_hint
            rewriter.replace(
                op, [extract, PrimitiveOp.get("splat", [extract.result], op.result.type)]
            )


@dataclass
class _FoldSplats(RewritePattern):
    target: Target

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PrimitiveOp, rewriter: PatternRewriter) -> None:
        inputs = [_splatted(value) or value for value in op.inputs]
        if op.primitive.fuses or inputs == list(op.inputs):
            return
        if not all(is_scalar(value.type) for value in inputs):
            new = [PrimitiveOp.get(op.primitive.name, inputs, op.result.type)]
        elif op.rows(self.target, Level.SCALAR) and isinstance(op.parent_op(), FuncOp):
            scalar = PrimitiveOp.get(op.primitive.name, inputs, element_type(op.result.type))
            scalar.result.name_hint = op.result.name_hint
            new = [scalar, PrimitiveOp.get("splat", [scalar.result], op.result.type)]
        else:
            return
        for each in new:
            each.location = op.location
        rewriter.replace(op, new)


def _splatted(value: SSAValue) -> SSAValue | None:
    op = value.owner
    return op.inputs[0] if isinstance(op, PrimitiveOp) and op.primitive.name == "splat" else None
