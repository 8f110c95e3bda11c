"""Holds the pattern that replaces a primitive by instructions that the target has.

`bcast-expand` applies it to a formula, and `bcast-spread` applies it again after adding ops.
"""

from collections.abc import Iterable

from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from bcast.analysis.steps import aliased, is_spread
from bcast.dialects.bcast import FusedOp, PrimitiveOp, YieldOp, is_scalar
from bcast.dialects.bcast.attributes import EXPANDED, FLUSH_SUBNORMALS, NO_CONTRACTION
from bcast.dialects.bcast.primitives import Typing
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of
from bcast.passes.formula.cleanup import erase_dead_ops, merge_constants
from bcast.passes.formula.expand.builder import ExpansionBuilder, ExpansionContext, Expr
from bcast.passes.formula.expand.compounds import Compound, compounds_among
from bcast.passes.formula.expand.demands import SHORT_FORM_ERROR, Demands
from bcast.passes.formula.expand.magnitudes import MagnitudeAnalysis
from bcast.passes.formula.expand.quotients import exact_quotient
from bcast.passes.formula.expand.short_forms import SHORT_FORMS
from bcast.passes.formula.expand.subnormals import SUBNORMAL_SAFE
from bcast.passes.formula.expand.tiles import TensorLevelBuilder, prepare_stores
from bcast.passes.utils.rewriting import apply_once
from bcast.shapes.elements import F32


def legalize_primitives(func: FuncOp, is_as_written: bool = False, may_join: bool = False) -> None:
    """Applies `ExpandPrimitive` to a function, and cleans up after it.

    If the formula `is_as_written`, each op gets the accuracy that its uses demand. Otherwise the
    ops that are already legal are rebuilt as they are. `may_join` allows compounds.
    """
    target = target_of(func)
    primitives = [op for op in func.walk() if isinstance(op, PrimitiveOp)]
    written = [op for op in primitives if may_expand(op)] if is_as_written else []
    magnitudes = MagnitudeAnalysis(primitives)
    context = ExpansionContext(
        target, magnitudes, Demands(written, magnitudes), FLUSH_SUBNORMALS in func.attributes
    )
    apply_once(
        ExpandPrimitive(context, compounds_among(written, context.demands) if may_join else ()),
        func.body,
    )
    if not target.register_chains:
        prepare_stores(func, context)
        func.attributes[EXPANDED] = UnitAttr()
    erase_dead_ops(func)
    merge_constants(func)


def may_expand(op: PrimitiveOp) -> bool:
    """Tells whether `op` works on tensors, and no pass has chosen its instruction yet."""
    holder = op.parent_op()
    if isinstance(holder, FusedOp) and holder.expands is not None:
        # An expansion has already decided how its own divisions treat subnormals.
        return False
    is_instruction = op.overwrites is not None or op.primitive.fuses or is_spread(op)
    is_marked = FLUSH_SUBNORMALS in op.attributes or NO_CONTRACTION in op.attributes
    return not (is_scalar(op.result.type) or is_instruction or is_marked)


class ExpandPrimitive(RewritePattern):
    """Rebuilds a primitive from the target's instructions. It must see the ops once, in order."""

    def __init__(self, context: ExpansionContext, compounds: Iterable[Compound]):
        self._context = context
        self._compound_of = {op: compound for compound in compounds for op in compound.ops}
        self._builder_class = (
            ExpansionBuilder if context.target.register_chains else TensorLevelBuilder
        )

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: PrimitiveOp, rewriter: PatternRewriter) -> None:
        if not may_expand(op):
            return
        builder = self._builder_class(op, self._context)
        if (compound := self._compound_of.get(op)) is None:
            _replace(op, self._expansion(op, builder), op.primitive.name, rewriter)
        elif op is compound.ops[0]:
            # The inner ops of the compound are dead once its outermost op is replaced.
            expansion = compound.expand(*(Expr(builder, each) for each in compound.arguments))
            _replace(op, expansion, compound.name, rewriter)

    def _expansion(self, op: PrimitiveOp, builder: ExpansionBuilder) -> Expr:
        inputs = [Expr(builder, value) for value in op.inputs]
        name = op.primitive.name
        if name == "div" and op.result in self._context.demands.exact:
            # If 6 / 3 were one ulp too small, its floor would be wrong by a whole unit.
            return exact_quotient(*inputs)
        may_be_short = name in SHORT_FORMS and builder.tolerance >= SHORT_FORM_ERROR
        short = SHORT_FORMS[name](*(each.cast(F32) for each in inputs)) if may_be_short else None
        if short is not None:
            return short.cast(op.element)
        if name in SUBNORMAL_SAFE:
            return SUBNORMAL_SAFE[name](*(each.cast(F32) for each in inputs)).cast(op.element)
        if name == "cast" and op.element is element_of(op.result.type):
            _forbid_contraction(op.inputs[0])
        to = element_of(op.result.type) if op.primitive.typing is Typing.CONVERSION else None
        return builder.apply(name, *inputs, to=to)


def _forbid_contraction(value: SSAValue) -> None:
    """Marks a product that a cast from f32 to f32 rounds, since that cast leaves no instruction."""
    if isinstance(op := value.owner, PrimitiveOp) and op.primitive.name == "mul":
        op.attributes[NO_CONTRACTION] = UnitAttr()


def _replace(op: PrimitiveOp, expansion: Expr, name: str, rewriter: PatternRewriter) -> None:
    """Replaces `op` by the ops that were built for `expansion`, the function called `name`."""
    builder = expansion.builder
    result = (expansion.apply("splat") if is_scalar(expansion.value.type) else expansion).value

    holder = op.parent_op()
    for each in (*builder.scalar_ops, *builder.chain):
        each.location = op.location
    step = holder if isinstance(holder, FusedOp) else op
    rewriter.insert(builder.scalar_ops, InsertPoint.before(step))
    result.name_hint = result.name_hint or op.result.name_hint
    new: list[Operation] = list(builder.chain)
    if len(new) > 1 and builder.target.register_chains and step is op:
        fused = FusedOp([op.result.type], Region(Block([*new, YieldOp(result)])))
        fused.expands, fused.location = StringAttr(name), op.location
        new, result = [fused], fused.results[0]
        result.name_hint = op.result.name_hint
    else:
        # Outside an expansion's chain, only this mark shows that subnormals have been handled.
        for each in builder.chain:
            if builder.must_preserve_subnormals(each.primitive.name) and each.element is F32:
                each.attributes[FLUSH_SUBNORMALS] = UnitAttr()
    builder.context.magnitudes.replace(op.result, result)
    if not builder.target.register_chains:
        # Each op gets a tile, and only the last one's should take the result's name. `replace`
        # would give that name to every op that it inserts.
        rewriter.insert(new)
        tile, new = aliased(result), []
        if isinstance(tile.owner, PrimitiveOp):
            tile.name_hint = tile.name_hint or result.name_hint
    rewriter.replace(op, new, [result])
