"""Groups primitives into steps, each a fused instruction or a chain of ops on registers.

    %sum = bcast.add %a, %b               %y = bcast.fused -> tensor<8xf32> {
    %y = bcast.sqrt %sum           ->       %sum = bcast.add %a, %b
                                            %root = bcast.sqrt %sum
                                            bcast.yield %root
                                          }

Any primitives that can run one after another may form a step, so the search considers every order
and every way to cut it. It decides completely, and only then rewrites. The peak, P, is the largest
number of buffers that are live at once.
"""

from dataclasses import dataclass
from typing import Literal

from xdsl.dialects.builtin import IntegerAttr, UnitAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Region
from xdsl.rewriter import InsertPoint, Rewriter

from bcast.analysis.capacity import usable_ub
from bcast.analysis.formula import Formula
from bcast.analysis.liveness.graph import Step, members_of
from bcast.analysis.liveness.order import DEFAULT_BUDGET, final_peak, least_peak_order
from bcast.analysis.liveness.search import StepSequence
from bcast.analysis.steps import is_alias
from bcast.analysis.tiles.reducing import reads_in_registers
from bcast.analysis.vector.selection import Selection
from bcast.dialects.bcast import FusedOp, PrimitiveOp, YieldOp, is_scalar
from bcast.dialects.bcast.attributes import FUSION_DONE, PeakProof
from bcast.dialects.bcast.target import target_of
from bcast.dialects.utils.locations import error_at
from bcast.passes.base import FormulaPass
from bcast.passes.formula.canonicalize_shapes import CanonicalizeShapes
from bcast.passes.formula.fuse.grouping import Groupings, find_cuts, find_groupings
from bcast.passes.formula.fuse.instructions import FusedInstructions
from bcast.passes.formula.fuse.recomputing import recompute_in_later_sweeps
from bcast.passes.formula.fuse.rules import StepRules
from bcast.passes.utils.step_order import reorder_steps
from bcast.support.budget import Budget
from bcast.targets.model import Target

_REGISTERS_IN_A_USEFUL_TILE = 8
_MOST_OPS_SEARCHED = 40


@dataclass(frozen=True)
class Fuse(FormulaPass):
    """Fuses primitives into as few steps, or as few live buffers, as the options ask for."""

    name = "bcast-fuse"
    requires = (CanonicalizeShapes,)

    minimize: Literal["steps", "peak"] = "steps"
    """Minimize this first. With `max-buffers`, it is always the number of steps."""
    max_buffers: int | None = None
    """Allow at most so many buffers to be live at once."""
    short_chains: bool = False
    """Keep to the paradigm's limits on the length of a chain and on the growth of the peak."""
    in_place: bool = True
    """Let a result take the buffer of an operand that is dead."""
    early_stores: bool = True
    """Let an output be stored as soon as it is computed."""
    budget: int = DEFAULT_BUDGET
    """Let the exact search do so much work before a heuristic takes over."""

    def run(self, func: FuncOp) -> None:
        formula = Formula(func)
        if FUSION_DONE in func.attributes:
            return
        if formula.results and reads_in_registers(formula) and not self.short_chains:
            formula = Formula(func) if recompute_in_later_sweeps(formula) else formula
        rules, sequence, proven = self._decide(formula, target_of(func))
        steps = [(step, rules.instruction(step)) for step in rules.graph.replay(sequence.groups())]
        reorder_steps(formula, [node for step, _ in steps for node in step.nodes])
        for step, selection in steps:
            if len(step.nodes) > 1:
                _rewrite(rules, step, selection)
        PeakProof(proven).attach(func)
        func.attributes[FUSION_DONE] = UnitAttr()

    def _decide(self, formula: Formula, target: Target) -> tuple[StepRules, StepSequence, bool]:
        """Returns the rules that were used, the steps, and whether they are proven optimal."""
        cap = self.max_buffers
        if cap is None and self.minimize == "steps":
            cap = usable_ub(formula.func) // (_REGISTERS_IN_A_USEFUL_TILE * target.register_bytes)
        rules = self._rules(formula, target)
        if single_step := self._as_one_step(rules, cap):
            return rules, single_step, True

        # The order with the least peak also tends to keep chains within the registers.
        unfused = least_peak_order(rules.graph, self.budget)
        reorder_steps(formula, unfused.nodes)
        if unfused.nodes != sorted(unfused.nodes):
            rules = self._rules(formula, target)
            if single_step := self._as_one_step(rules, cap):
                return rules, single_step, True
        if not target.register_chains and len(formula.steps) > _MOST_OPS_SEARCHED:
            return self._cut_fixed_order(formula, target, cap)
        most_nodes = target.max_chain_ops if self.short_chains else len(formula.steps)
        if not target.register_chains:
            most_nodes = rules.fused.most_ops
        if cap is not None and self.short_chains:
            cap = min(cap, unfused.peak + target.max_fusion_growth)
        ceiling = max(cap or 0, unfused.peak)
        groupings = find_groupings(
            rules.graph, rules.buffers, most_nodes, ceiling, self.budget, rules.may_join
        )
        if not (groupings.proven or target.register_chains or self.short_chains):
            return self._cut_fixed_order(formula, target, cap)
        return rules, self._choose(formula.func, groupings, cap), groupings.proven

    def _cut_fixed_order(
        self, formula: Formula, target: Target, cap: int | None
    ) -> tuple[StepRules, StepSequence, bool]:
        """Fuses only adjacent ops, for a formula that is too long to search.

        It first moves the ops that can form a fused instruction next to each other.
        """
        if self.minimize == "steps" and self.max_buffers is None:
            reorder_steps(formula, FusedInstructions(target).order_for_fusion(formula.steps))
        rules = self._rules(formula, target)
        sequences = find_cuts(rules.graph, rules.buffers, rules.fused.most_ops)
        return rules, self._choose(formula.func, Groupings(sequences, proven=False), cap), False

    def _rules(self, formula: Formula, target: Target) -> StepRules:
        graph = formula.graph(self.in_place, self.early_stores)
        return StepRules(formula, graph, target, self.short_chains)

    def _as_one_step(self, rules: StepRules, cap: int | None) -> StepSequence | None:
        """Returns the whole formula as a single step, if that is legal and within `cap`."""
        if cap is None or self.short_chains:
            return None
        graph = rules.graph
        sequence = StepSequence(final_peak(graph), 0)
        if nodes := tuple(range(len(graph.nodes))):
            if (buffers := rules.buffers(graph.step(0, 0, nodes), Budget.unlimited())) is None:
                return None
            sequence = sequence.then(nodes, buffers)
        return sequence if sequence.peak <= cap else None

    def _choose(self, func: FuncOp, groupings: Groupings, cap: int | None) -> StepSequence:
        """Picks the fewest steps within `cap`, or else the least peak."""
        if cap is not None and (within := [r for r in groupings.sequences if r.peak <= cap]):
            return min(within, key=lambda sequence: (sequence.steps, sequence.peak))
        least = min(groupings.sequences, key=lambda sequence: (sequence.peak, sequence.steps))
        if self.max_buffers is not None:
            found = "is" if groupings.proven else "that the search found is"
            cause = f"{self.max_buffers} buffers are too few: the least P {found} {least.peak}"
            raise error_at(func, cause, f"allow at least {least.peak} buffers")
        return least


def _rewrite(rules: StepRules, step: Step, selection: Selection | None) -> None:
    """Replaces the ops of a step by the selected instruction, or by a chain if there is none."""
    formula, parts = rules.formula, [rules.steps[node] for node in step.nodes]
    numbers = list(members_of(step.written))
    results = [formula.values[number] for number in numbers]
    new: PrimitiveOp | FusedOp
    if selection is None:
        new = FusedOp([value.type for value in results], Region(Block()))
    else:
        instruction = selection.instruction
        # An earlier rewrite may have replaced an operand since it was selected.
        operands = [
            value
            if is_scalar(value.type) or is_alias(value.owner)
            else formula.values[formula.number[value]]
            for value in selection.operands
        ]
        new = PrimitiveOp.get(instruction.computes, operands)
        if instruction.overwrites is not None:
            new.overwrites = IntegerAttr(instruction.overwrites, i64)
    new.location = parts[-1].location
    Rewriter.insert_op(new, InsertPoint.after(parts[-1]))

    inside = {op for part in parts for op in part.walk()}
    for number, old, result in zip(numbers, results, new.results, strict=True):
        result.name_hint = old.name_hint
        old.replace_uses_with_if(result, lambda use: use.operation not in inside)
        formula.values[number] = result
    if isinstance(new, PrimitiveOp):
        for part in reversed(parts):
            Rewriter.erase_op(part)
        return
    new.body.block.add_ops([*map(formula.func.body.block.detach_op, parts), YieldOp(*results)])
    for part in parts:
        if isinstance(part, FusedOp):
            chain, yielded = part.chain, list(part.yielded)
            Rewriter.replace_op(part, list(map(part.body.block.detach_op, chain)), yielded)
