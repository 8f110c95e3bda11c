"""Decides which primitives may form one step, and how many buffers that step needs."""

from bcast.analysis.formula import Formula
from bcast.analysis.liveness.graph import Graph, Step, mask_of, members_of
from bcast.analysis.steps import StepOp, is_spread, primitives_of
from bcast.analysis.tiles.reducing import reads_in_registers
from bcast.analysis.vector.registers import Registers, RegisterValues
from bcast.analysis.vector.selection import Selection, on_registers
from bcast.dialects.bcast import AllReduceOp, FusedOp, PrimitiveOp
from bcast.passes.formula.fuse.instructions import FusedInstructions
from bcast.support.budget import Budget
from bcast.targets.model import Target

_OPS_IN_A_UNIT_OF_WORK = 4


class StepRules:
    """Answers the search's questions about the steps that `graph`, the graph of `formula`, allows.

    With `short_chains`, a cast ends a chain on a target where the paradigm says that it does.
    """

    def __init__(self, formula: Formula, graph: Graph, target: Target, short_chains: bool):
        self.formula, self.graph, self.target = formula, graph, target
        self.steps = list(formula.steps)
        self.fused = FusedInstructions(target)
        casts_break = short_chains and target.cast_breaks_chain
        # A chain can read a broadcast input at its own size, but a fused instruction needs it
        # expanded to a full tile.
        is_broadcast = (load.is_dynamic or load.is_broadcast for load in formula.loads.values())
        self._chains_only = target.register_chains and not short_chains and any(is_broadcast)
        # Only a chain can take padded rows, into which a strided operand is copied.
        self._chains_only |= target.register_chains and not short_chains and formula.is_strided
        # After a matmul, every tile is processed in rows, which only a chain can do.
        self._chains_only |= formula.product is not None
        self._chains_only |= formula.reduced_frame is not None and reads_in_registers(formula)
        self._unfusable = {
            node
            for node, step in enumerate(self.steps)
            if graph.nodes[node].tied is not None
            or (casts_break and _is_cast(step))
            or is_spread(step)
            or isinstance(step, AllReduceOp)
        }
        self._shape = [formula.shape_key(formula.number[step.results[0]]) for step in self.steps]
        self._has_shapes = len(set(self._shape)) > 1
        # The source and the result of a spread may be loop-invariant, or stand for each other.
        spreads = () if short_chains else formula.scratch
        spread = (formula.number[step.results[0]] for step in spreads)
        self._spread_sources = mask_of(map(formula.source_of, spreads))
        self._needed_later = graph.stored | mask_of(spread) | mask_of(graph.invariant)
        self._needed_later |= self._spread_sources
        if formula.is_strided:
            self._needed_later |= mask_of(formula.shared_spreads)
        self._values = RegisterValues()
        # A chain's result and the value that it yields are one register.
        for step in self.steps:
            if isinstance(step, FusedOp):
                for result, inner in zip(step.results, step.yielded, strict=True):
                    self._values.alias(result, inner)
        self._chains = [
            self._values.ops({op: on_registers(op, target) for op in primitives_of(step)})
            if target.register_chains and node not in self._unfusable
            else []
            for node, step in enumerate(self.steps)
        ]
        self._register_bounds = list(map(self._values.at_most, self._chains))
        self._fits: dict[tuple[int, ...], bool] = {}
        self._joins: dict[tuple[int, ...], bool] = {}
        self._matches: dict[tuple[int, ...], list[Selection]] = {}

    def may_join(self, nodes: tuple[int, ...]) -> bool:
        """Tells whether several nodes could form a step, whichever values are live."""
        if (joins := self._joins.get(nodes)) is None:
            joins = self._joins[nodes] = (
                self._unfusable.isdisjoint(nodes)
                and not (self._has_shapes and len({self._shape[node] for node in nodes}) > 1)
                and (self.target.register_chains or bool(self._matching(nodes)))
            )
        return joins

    def buffers(self, step: Step, budget: Budget) -> int | None:
        """Returns the number of buffers that a step needs, or None if its nodes cannot fuse."""
        if len(step.nodes) > 1:
            if not self.may_join(step.nodes):
                return None
            selection = self.instruction(step)
            if selection is not None and selection.instruction.overwrites is not None:
                return step.held.bit_count() - 1
            if selection is None and not self._fits_registers(step, budget):
                return None
        return self.graph.buffers(step)

    def instruction(self, step: Step) -> Selection | None:
        """Returns the fused instruction that does exactly this step and overwrites nothing live."""
        if not 1 < len(step.nodes) <= self.fused.most_ops or step.written.bit_count() > 1:
            return None
        dead = 0 if step.written & self._spread_sources else step.dying & ~self._needed_later
        for selection in self._matching(step.nodes):
            tied = selection.instruction.overwrites
            if tied is None or dead >> self.formula.number[selection.operands[tied]] & 1:
                return selection
        return None

    def _matching(self, nodes: tuple[int, ...]) -> list[Selection]:
        """Returns the fused instructions that compute exactly these nodes."""
        if self._chains_only:
            return []
        # An instruction computes a tree, in which each op but the last feeds another.
        needed = 0
        for node in nodes:
            needed |= self.graph.needs[node]
        if mask_of(nodes[:-1]) & ~needed:
            return []
        if nodes not in self._matches:
            ops = [op for node in nodes if isinstance(op := self.steps[node], PrimitiveOp)]
            self._matches[nodes] = list(self.fused.matching(ops)) if len(ops) == len(nodes) else []
        return self._matches[nodes]

    def _fits_registers(self, step: Step, budget: Budget) -> bool:
        if step.nodes not in self._fits:
            self._fits[step.nodes] = self.target.register_chains and self._check_register_pressure(
                step, budget
            )
        return self._fits[step.nodes]

    def _check_register_pressure(self, step: Step, budget: Budget) -> bool:
        if Registers.total(self._register_bounds[node] for node in step.nodes).fit(self.target):
            return True
        ops = [op for node in step.nodes for op in self._chains[node]]
        budget.spend(len(ops) // _OPS_IN_A_UNIT_OF_WORK)
        results = {self._values.number(self.formula.values[n]) for n in members_of(step.written)}
        return self._values.pressure(ops, results).peak.fit(self.target)


def _is_cast(step: StepOp) -> bool:
    if isinstance(step, FusedOp):
        return step.expands is not None and step.expands.data == "cast"
    return isinstance(step, PrimitiveOp) and step.primitive.name == "cast"
