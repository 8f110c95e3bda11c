"""Makes each broadcast a step of its own in UB, on a chip whose copies cannot broadcast.

    %w_1 = bcast.view %w strides [0, 1]          %w_1 = bcast.view %w strides [0, 1]
    %r = bcast.sqrt %w_1                         %r = bcast.sqrt %w_1
    %y = bcast.mul %x_1, %r                ->    %r_1 = bcast.spread %r
                                                 %y = bcast.mul %x_1, %r_1

A value that a `bcast.spread` depends on is *small*: it has only as many elements as its input. Work
on small values is cheaper, so each spread is placed as late as possible. An input of one element is
read as a scalar instead.

In a kernel that reduces, the values that follow from the reductions are small too, on every chip.
A chain on registers broadcasts them as it loads them, so there they seldom need a spread.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.builder import Builder
from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from bcast.analysis.formula import Formula
from bcast.analysis.steps import aliased, is_alias, is_splat
from bcast.dialects.bcast import AllReduceOp, PrimitiveOp
from bcast.dialects.bcast.attributes import EXPANDED, has_counted_buffers
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import constant_attr, element_of
from bcast.dialects.utils.names import set_name
from bcast.passes.base import FormulaPass
from bcast.passes.formula.cleanup import erase_dead_ops
from bcast.passes.formula.expand import Expand
from bcast.passes.formula.expand.legalize import legalize_primitives
from bcast.passes.formula.patterns import ReadAsScalar
from bcast.passes.formula.spread.frontier import Frontier, can_spread
from bcast.passes.formula.spread.reduced import full_readers, hoist_reduced_work
from bcast.passes.utils.rewriting import apply_once
from bcast.shapes.elements import BOOL, F16, F32, I64, U8, Element


@dataclass(frozen=True)
class Spread(FormulaPass):
    """Inserts `bcast.spread` ops. It follows expansion, so that an expansion can precede one."""

    name = "bcast-spread"
    requires = (Expand,)

    hoist: bool = True
    """Do all the work on inputs of one shape before they are broadcast, and likewise on scalars."""

    def run(self, func: FuncOp) -> None:
        target = target_of(func)
        reduces = any(isinstance(op, AllReduceOp) for op in func.body.ops)
        if has_counted_buffers(func) or (target.broadcast_in_transfer and not reduces):
            return
        if Formula(func).scratch:
            return
        # Both rewrites add splats or casts, for which the target may have no single instruction.
        if apply_once(ReadAsScalar(), func.body):
            legalize_primitives(func)
        if reduces:
            _separate_reduced(func)
        if not target.broadcast_in_transfer:
            self._spread_inputs(func)

    def _spread_inputs(self, func: FuncOp) -> None:
        frontier = Frontier(Formula(func), target_of(func), self.hoist)
        spread_values = frontier.values
        has_casts = not all(can_spread(frontier.formula, value) for value in spread_values)
        _rewrite(frontier)
        erase_dead_ops(func)
        if has_casts:
            legalize_primitives(func)
        if spread_values:
            # A small and a full tile have one type, so no later rewrite may merge them.
            func.attributes[EXPANDED] = UnitAttr()


def _separate_reduced(func: FuncOp) -> None:
    """Gives the work on reduced values steps of its own, and spreads those that need it."""
    hoist_reduced_work(Formula(func))
    while readers := full_readers(formula := Formula(func)):
        for value, operands in readers.items():
            _spread_for(formula, value, operands)
        if not all(can_spread(formula, value) for value in readers):
            legalize_primitives(func)
        func.attributes[EXPANDED] = UnitAttr()


def _rewrite(frontier: Frontier) -> None:
    """Spreads each value of the frontier, and gives the result to the users that are not small."""
    formula = frontier.formula
    small = {op for step in formula.steps if frontier.is_small(step) for op in step.walk()}
    for step in filter(frontier.is_small, formula.steps):
        _give_own_splats(step)
    aliases: dict[int, list[SSAValue]] = {}
    for alias, value in formula.number.items():
        aliases.setdefault(value, []).append(alias)
    for value in frontier.values:
        uses = (use for alias in aliases[value] for use in alias.uses)
        full = (use for use in uses if use.operation not in small and not is_alias(use.operation))
        _spread_for(formula, value, [(use.operation, use.index) for use in full])


def _spread_for(formula: Formula, value: int, operands: Sequence[tuple[Operation, int]]) -> None:
    """Spreads a value, and makes that the operand of each of these ops at that position."""
    source = formula.values[value]
    assert isinstance(source.owner, Operation)
    builder = Builder(InsertPoint.after(source.owner))
    full = {source: _spread(builder, formula, value)}
    for op, position in operands:
        if (alias := op.operands[position]) not in full:
            full[alias] = _convert(builder, "bitcast", full[source], element_of(alias.type))
        op.operands[position] = full[alias]


def _give_own_splats(step: Operation) -> None:
    """Gives a small step its own copy of each splat, since the original may fill a full tile."""
    for op in step.walk():
        for index, value in enumerate(op.operands):
            splat = aliased(value).owner
            if is_splat(splat) and isinstance(splat, Operation) and not step.is_ancestor(splat):
                builder = Builder(InsertPoint.before(step))
                own = builder.insert(splat.clone()).results[0]
                op.operands[index] = _convert(builder, "bitcast", own, element_of(value.type))


def _spread(builder: Builder, formula: Formula, value: int) -> SSAValue:
    """Builds the broadcast of one value.

    An element that is too narrow for the target to broadcast is moved as a wider float, which holds
    it exactly.
    """
    x, target = formula.values[value], target_of(formula.func)
    moved_as = stored = element = element_of(x.type)
    if not can_spread(formula, value):
        if element.bytes > F32.bytes:
            return _spread_pieces(builder, formula, value)
        moved_as = F16 if element.bytes < F16.bytes in target.spread_bytes else F32
        stored = U8 if element is BOOL and not target.register_chains else element
    small = _convert(builder, "cast", _convert(builder, "bitcast", x, stored), moved_as)
    full = _insert_spread(builder, formula, small, f"{formula.name(value)}_full")
    return _convert(builder, "bitcast", _convert(builder, "cast", full, stored), element)


def _spread_pieces(builder: Builder, formula: Formula, value: int) -> SSAValue:
    """Builds the broadcast of an i64, as that of three pieces that an f32 holds exactly."""

    def apply(primitive: str, *operands: SSAValue) -> SSAValue:
        return builder.insert(PrimitiveOp.get(primitive, operands)).result

    def piece(name: str, mask: int) -> SSAValue:
        constant = builder.insert(arith.ConstantOp(constant_attr(mask, I64))).result
        small = _convert(builder, "cast", apply("and", formula.values[value], constant), F32)
        full = _insert_spread(builder, formula, small, f"{formula.name(value)}_{name}")
        return _convert(builder, "cast", full, I64)

    lower = apply("or", piece("low", 2**24 - 1), piece("middle", 2**48 - 2**24))
    return apply("or", lower, piece("high", -(2**48)))


def _insert_spread(builder: Builder, formula: Formula, small: SSAValue, name: str) -> SSAValue:
    spread = builder.insert(PrimitiveOp.get("spread", [small]))
    spread.location = formula.func.location
    set_name(spread.result, name)
    return spread.result


def _convert(builder: Builder, primitive: str, x: SSAValue, to: Element) -> SSAValue:
    if element_of(x.type) is to:
        return x
    return builder.insert(PrimitiveOp.get(primitive, [x], to.type)).result
