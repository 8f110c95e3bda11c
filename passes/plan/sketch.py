"""A kernel's loop on plain data, for the planner to estimate at any tile size."""

from collections.abc import Iterator
from typing import NamedTuple

from bcast.dialects.elements import element_of
from bcast.dialects.records import Extent
from bcast.passes.capacity import BufferRow, fitted_bytes
from bcast.passes.formula import Formula, primitives_of, yielded_by
from bcast.passes.liveness.flow import Action, Kind, assign_buffers, buffer_count, flow
from bcast.passes.liveness.graph import Graph
from bcast.passes.registers import RegisterUse
from bcast.passes.schedule.problem import DEFAULT_MAX_VERSIONS, LoopProblem
from bcast.passes.selection import on_registers, on_tensors
from bcast.passes.sync.hazards import Storage, Work, conflicts, task_runs
from bcast.passes.tiling import Tiling
from bcast.scheduling.model import Buffer
from bcast.scheduling.timing import TimedTask, loop_cycles
from bcast.support.numbers import ceil_div
from bcast.targets.costs import Cost, CostModel, Section
from bcast.targets.model import Instruction, Level, Pipe, Target

_PIPE = {Kind.LOAD: Pipe.MTE2, Kind.COMPUTE: Pipe.V, Kind.STORE: Pipe.MTE3}


class Estimate(NamedTuple):
    microseconds: float
    overlaps: bool
    ub_bytes: int


class Sketch:
    """`graph` is `formula`'s, in the order of its steps."""

    def __init__(self, formula: Formula, graph: Graph, share: bool, target: Target):
        self.formula, self.target = formula, target
        self.actions = flow(graph)
        self.buffer_of = assign_buffers(graph, self.actions, share)
        self.widths = [0] * buffer_count(self.buffer_of)
        for value, buffer in self.buffer_of.items():
            self.widths[buffer] = max(self.widths[buffer], self._width(value))

        body = [self._work(action, graph) for action in self.actions]
        self.runs = task_runs(body, target.in_order_pipes)
        self.conflicts = list(conflicts([Work.merged(body[run]) for run in self.runs]))
        self.instructions = [list(self._instructions(index)) for index in range(len(graph.nodes))]

    def rows(self, sizes: list[int]) -> list[BufferRow]:
        rows = [BufferRow(f"b{buffer}", size, []) for buffer, size in enumerate(sizes)]
        for value, buffer in self.buffer_of.items():
            rows[buffer] = rows[buffer]._replace(
                holds=[*rows[buffer].holds, self.formula.name(value)]
            )
        return rows

    def buffer_bytes(self, elements: int) -> list[int]:
        return [fitted_bytes(elements * width, self.target) for width in self.widths]

    def estimate(self, tiling: Tiling, extent: Extent) -> Estimate | None:
        """None if the buffers do not fit."""
        model = extent.cost_model(self.target)
        costs = [self._cost(action, tiling, model) for action in self.actions]
        tasks = [
            TimedTask(_PIPE[self.actions[run.start].kind], Cost.of_sequence(costs[run]))
            for run in self.runs
        ]
        most_versions = max(1, min(DEFAULT_MAX_VERSIONS, tiling.tiles))
        sizes = self.buffer_bytes(tiling.elements)
        buffers = {
            Storage(index, True): Buffer(f"b{index}", size, "UB", most_versions)
            for index, size in enumerate(sizes)
        }
        loop = LoopProblem(tasks, self.conflicts, buffers, {"UB": self.target.ub_bytes})
        if (schedule := loop.schedule(reorder=False)) is None:
            return None
        trips = extent.shares(self.target.cores).trips
        cycles = loop_cycles(tasks, loop.waits_under(schedule), trips)
        used = sum(size * copies for size, copies in zip(sizes, schedule.versions, strict=True))
        return Estimate(model.launch_us(cycles), trips > 1 and max(schedule.versions) > 1, used)

    def _width(self, value: int) -> int:
        return element_of(self.formula.values[value].type).bytes

    def _work(self, action: Action, graph: Graph) -> Work:
        reads = [Storage(self.buffer_of[value], True) for value in action.reads]
        writes = [Storage(self.buffer_of[value], True) for value in action.writes]
        if action.kind is Kind.LOAD:
            reads.append(Storage(action.subject, False))
        elif action.kind is Kind.STORE:
            writes += [Storage(aliased, False) for aliased in graph.outputs[action.subject]]
        return Work(_PIPE[action.kind], tuple(reads), tuple(writes))

    def _instructions(self, index: int) -> Iterator[Instruction]:
        step = self.formula.steps[index]
        if (whole := on_tensors(step, self.target)) is not None:
            yield whole.instruction
            return
        chain = {op: on_registers(op, self.target) for op in primitives_of(step)}
        use = RegisterUse(chain, yielded_by(step))
        hoisted = use.hoisted_splats(self.target)
        for op in use.sweep:
            yield chain[op].instruction
            for scalar in chain[op].splatted:
                if scalar not in hoisted:
                    yield from self.target.rows(
                        Level.REGISTER, "splat", element_of(scalar.type).name
                    )

    def _cost(self, action: Action, tiling: Tiling, model: CostModel) -> Cost:
        if action.kind is Kind.COMPUTE:
            accesses = len(action.reads) + len(action.writes)
            return model.vector_function(
                [
                    Section(
                        self.instructions[action.subject],
                        accesses,
                        ceil_div(tiling.elements, self.target.lanes),
                    )
                ]
            )
        width = self._width(action.subject)
        if action.kind is Kind.LOAD:
            return tiling.load_cost(self.formula.loads[action.subject].strides, width, model)
        size = tiling.elements * width
        store = model.store(size)
        return store.repeated(len(self.formula.stores[action.subject]))
