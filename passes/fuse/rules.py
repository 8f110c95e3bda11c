"""Which primitives may be one step, and how many buffers that step holds."""

from itertools import accumulate

from xdsl.ir import SSAValue

from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.passes.formula import Formula
from bcast.passes.fuse.instructions import FusedInstructions
from bcast.passes.liveness.graph import Graph, Step, members_of
from bcast.passes.selection import Selection, invariant_ops, on_registers
from bcast.targets.model import Target


class StepRules:
    """`graph` is `formula`'s, whose steps are all single primitives."""

    def __init__(self, formula: Formula, graph: Graph, target: Target, in_place: bool):
        self.formula, self.graph, self.target, self.in_place = formula, graph, target, in_place
        self.ops = [step for step in formula.steps if isinstance(step, PrimitiveOp)]
        self.fused = FusedInstructions(target)
        self._splatted = (
            {op: on_registers(op, target).splatted for op in self.ops}
            if target.register_chains
            else {}
        )

    def buffers(self, step: Step) -> int | None:
        held = step.held.bit_count()
        if len(step.nodes) > 1:
            selection = self.instruction(step)
            if selection is not None and selection.instruction.overwrites is not None:
                return held - 1
            if selection is None and not self._fits_registers(step):
                return None
        return held - min(step.written.bit_count(), step.dying.bit_count()) * self.in_place

    def instruction(self, step: Step) -> Selection | None:
        """The fused instruction that does exactly this step, overwriting only what is dead."""
        if not 1 < len(step.nodes) <= self.fused.most_ops or step.written.bit_count() > 1:
            return None
        dead = step.dying & ~self.graph.stored
        for selection in self.fused.matching([self.ops[node] for node in step.nodes]):
            tied = selection.instruction.overwrites
            if tied is None or dead >> self.formula.number[selection.operands[tied]] & 1:
                return selection
        return None

    def _fits_registers(self, step: Step) -> bool:
        if not self.target.register_chains:
            return False
        most_for_one_op = 4
        if len(step.nodes) * most_for_one_op <= self.target.vector_registers:
            return True
        results = [self.formula.values[value] for value in members_of(step.written)]
        chain = [self.ops[node] for node in step.nodes]
        return self._registers(chain, results) <= self.target.vector_registers

    def _registers(self, chain: list[PrimitiveOp], results: list[SSAValue]) -> int:
        """Inputs load at their first use, results store at the end, invariants stay throughout."""
        invariant = {op.result for op in invariant_ops(chain)}
        pinned = invariant.union(*(self._splatted[op] for op in chain))
        first: dict[SSAValue, int] = {}
        last: dict[SSAValue, int] = {}
        for position, op in enumerate(chain):
            for value in (*op.inputs, op.result):
                if value not in invariant and not is_scalar(value.type):
                    first.setdefault(value, position)
                    last[value] = position
        last.update(dict.fromkeys(results, len(chain)))
        change = [0] * (len(chain) + 2)
        for value, position in first.items():
            change[position] += 1
            change[last[value] + 1] -= 1
        return len(pinned) + max(accumulate(change))
