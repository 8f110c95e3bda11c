"""A kernel's loop on plain data, for the planner to estimate under any plan."""

import math
from collections.abc import Hashable
from functools import cache, cached_property
from itertools import starmap

from bcast.dialects.elements import element_of
from bcast.dialects.pipe import Hazard
from bcast.dialects.records import Plan
from bcast.passes.capacity import BufferRow, fitted_bytes, granules, usable_ub
from bcast.passes.formula import Formula, tensor_operands
from bcast.passes.liveness.buffers import assign_buffers, buffer_count
from bcast.passes.liveness.flow import Action, Kind, flow
from bcast.passes.sync.barriers import count_levels
from bcast.passes.sync.hazards import (
    Storage,
    Work,
    conflicts,
    gaining_from_versions,
    task_runs,
    waits_for,
)
from bcast.passes.sync.ordering import Edge, LoopShape, necessary
from bcast.passes.tiles.arrival import Arrival
from bcast.passes.tiles.layout import Layout
from bcast.passes.tiles.spread_layout import SpreadLayout, layout_of
from bcast.passes.tiles.tiling import Tiling
from bcast.passes.vector.selection import Selection
from bcast.passes.vector.step_work import StepWork
from bcast.passes.vector.sweep import Sweep, Varies
from bcast.scheduling.timing import TimedTask, busy_cycles, loop_cycles
from bcast.support.numbers import ceil_div
from bcast.targets.costs import Cost
from bcast.targets.model import Pipe, Target

_PIPE = {Kind.LOAD: Pipe.MTE2, Kind.COMPUTE: Pipe.V, Kind.STORE: Pipe.MTE3}
_FREE = Cost(0, 0)


class Sketcher:
    """Remembers the parts that plans have in common. The formula's steps stay in their order."""

    def __init__(self, formula: Formula, target: Target):
        self.formula, self.target = formula, target
        self.widths = [element_of(value.type).bytes for value in formula.values]
        self.ub_bytes = usable_ub(formula.func)
        self.granule = math.lcm(*granules(formula, target))
        self.operands = [
            [formula.number[value] for value in tensor_operands(step)] for step in formula.steps
        ]
        self._flows: dict[Hashable, Dataflow] = {}
        self._steps: dict[Hashable, StepWork] = {}
        self._tiles: dict[Hashable, Tiles] = {}

    def sketch(self, tiling: Tiling, plan: Plan) -> "Sketch":
        key: Hashable = tiling, plan.keep, plan.in_registers, plan.bypass
        if key not in self._tiles:
            self._tiles[key] = Tiles(self, layout_of(self.formula, tiling, plan, self.target), plan)
        tiles = self._tiles[key]
        values = tiles.kept, tiles.private, tiles.small, tiles.layout.idle
        key = plan.in_place, plan.early_stores, plan.share, values
        if key not in self._flows:
            self._flows[key] = Dataflow(self, plan, tiles)
        return Sketch(tiles, self._flows[key], plan.versions or 1)

    def probe(self, plan: Plan, elements: int) -> "Sketch":
        """For the buffers of one flat tile of `elements`, whatever the frame."""
        frame = (*[1] * (len(self.formula.frame) - 1), elements)
        return self.sketch(Tiling(frame, frame), plan)

    def step_work(
        self, index: int, arrivals: list[Arrival], maybe_scalars: frozenset[int], is_flat: bool
    ) -> StepWork:
        changes = [each.varies for each in arrivals]
        if not self.target.broadcast_in_transfer:
            changes, is_flat = [Varies.BY_TILE | Varies.BY_LANE] * len(arrivals), True
        key = index, tuple(changes), maybe_scalars, is_flat
        if key not in self._steps:
            values = self.formula.values
            varies = dict(zip((values[n] for n in self.operands[index]), key[1], strict=True))
            maybe = [values[n] for n in maybe_scalars]
            self._steps[key] = StepWork.of(
                self.formula.steps[index], varies, maybe, is_flat, self.target
            )
        return self._steps[key]


class Dataflow:
    """The buffers, the tasks and their hazards, which do not depend on a tile's size."""

    def __init__(self, sketcher: Sketcher, plan: Plan, tiles: "Tiles"):
        graph = sketcher.formula.graph_for(
            plan, kept=tiles.private, small=tiles.small, idle=tiles.layout.idle
        )
        self.actions = flow(graph)
        self.buffer_of = assign_buffers(graph, self.actions, plan.share, plan.levelled)
        self.storages = [Storage(buffer, True) for buffer in range(buffer_count(self.buffer_of))]
        for value in tiles.kept & self.buffer_of.keys():
            self.storages[self.buffer_of[value]] = Storage(self.buffer_of[value], False)

        def work(action: Action) -> Work:
            reads = [self.storages[self.buffer_of[value]] for value in action.reads]
            writes = [self.storages[self.buffer_of[value]] for value in action.writes]
            if action.kind is Kind.LOAD:
                reads.append(Storage(("gm", action.subject), False))
            elif action.kind is Kind.STORE:
                writes += [Storage(("gm", each), False) for each in graph.outputs[action.subject]]
            return Work(_PIPE[action.kind], tuple(reads), tuple(writes))

        body = list(map(work, self.actions))
        self.runs = task_runs(body, sketcher.target.in_order_pipes)
        tasks = [Work.merged(body[run]) for run in self.runs]
        self.levels = [(0, 0)] * len(self.runs)
        """Of each task's instructions between barriers, in the first trip and in the others."""
        for index, run in enumerate(self.runs):
            if tiles.model.has_barriers(tasks[index].pipe):
                steps = zip(self.actions[run], body[run], strict=True)
                later = (w for a, w in steps if not tiles.layout.is_done_once(a.writes[0]))
                self.levels[index] = count_levels(body[run]), count_levels(later)
        self.conflicts = list(conflicts(tasks))
        self.versioned = gaining_from_versions(self.conflicts, [each.pipe for each in tasks])
        self.waits = cache(lambda versions: waits_for(self.conflicts, self.versions(versions)))
        self._shape = LoopShape([each.pipe for each in tasks], sketcher.target.in_order_pipes, None)
        self.flags = cache(self._flags)

    def _flags(self, versions: int) -> int:
        """Of a trip, once those that others imply are pruned."""
        edges = [Edge(*wait, Hazard.RAW) for wait in self.waits(versions)]
        pipes = self._shape.pipes
        edges = [each for each in edges if {pipes[each.src], pipes[each.dst]} != {Pipe.V}]
        return len(necessary(self._shape, edges))

    def versions(self, most: int) -> dict[Storage, int]:
        return {each: most if each in self.versioned else 1 for each in self.storages}


class Tiles:
    """What each value takes of UB, and each action of time, which do not depend on the buffers."""

    def __init__(self, sketcher: Sketcher, layout: Layout, plan: Plan):
        self.sketcher, self.layout = sketcher, layout
        tiling, target, formula = layout.tiling, sketcher.target, sketcher.formula
        # A spread takes its input as it comes, so that needs no buffer to itself.
        loaded = layout.arrivals if target.broadcast_in_transfer else {}
        at_launch = formula.adaptable_inputs.intersection(loaded)
        self.kept = layout.kept
        self.private = self.kept | at_launch if plan.keep else self.kept
        small = frozenset(
            v for v, each in loaded.items() if each.rows * each.columns < tiling.elements
        )
        self.small = small | at_launch if plan.in_registers else small
        maybe_scalars = at_launch if plan.keep and plan.in_registers else frozenset()
        self.model = layout.extent.cost_model(target)
        self.arrivals = list(starmap(layout.of_value, enumerate(sketcher.widths)))
        self.steps = {
            index: sketcher.step_work(
                index, [self.arrivals[v] for v in operands], maybe_scalars, not tiling.by_rows
            )
            for index, operands in enumerate(sketcher.operands)
            if formula.steps[index] not in formula.scratch
        }
        # Whole registers hold whole granules too.
        self.bytes = [
            fitted_bytes(ceil_div(each.capacity(target) * bits, 8), target)
            for each, bits in zip(self.arrivals, sketcher.formula.element_bits, strict=True)
        ]
        self.aside_bytes = [
            fitted_bytes(tiling.columns * element_of(value.type).bytes, target)
            for step in self.steps.values()
            if step.aside
            for value in step.aside.chain.results
        ]
        self._costs: dict[tuple[Kind, int], tuple[Cost, Cost]] = {}

    def costs(self, action: Action) -> tuple[Cost, Cost]:
        """In the first trip, and in the others."""
        if (key := action[:2]) not in self._costs:
            first, later = self._price(*key)
            is_done_once = any(map(self.layout.is_done_once, action.writes))
            self._costs[key] = first, _FREE if is_done_once else later
        return self._costs[key]

    def _price(self, kind: Kind, subject: int) -> tuple[Cost, Cost]:
        tiling, model = self.layout.tiling, self.model
        if kind is Kind.LOAD:
            cost = self.arrivals[subject].load_cost(tiling, model)
            return cost, cost
        if kind is Kind.STORE:
            blocks = self.layout.dense(self.arrivals[subject].width).blocks
            cost = model.store(*blocks).repeated(len(self.sketcher.formula.stores[subject]))
            return cost, cost
        formula, rows, columns = self.sketcher.formula, tiling.rows, tiling.columns
        if isinstance(self.layout, SpreadLayout):
            if (step := formula.steps[subject]) in formula.scratch:
                cost = self.layout.spread_cost(step, model)
                return cost, cost
            rows, columns = 1, self.arrivals[formula.number[step.results[0]]].reach
        work, aside, if_scalars = self.steps[subject]
        if isinstance(work, Selection):
            accesses = work.instruction.operands.count("v") + 1
            cost = model.instruction(work.instruction, accesses, rows * columns)
        else:
            cost = self._sweep_cost(work, rows, columns)
        first = Cost.of_sequence([self._sweep_cost(aside, 1, columns), cost]) if aside else cost
        return first, first if if_scalars else cost

    def _sweep_cost(self, sweep: Sweep, rows: int, columns: int) -> Cost:
        trips = ceil_div(columns, self.model.target.lanes)
        return self.model.vector_function(sweep.sections(rows, trips))


class Sketch:
    def __init__(self, tiles: Tiles, dataflow: Dataflow, versions: int):
        self.tiles, self.dataflow, self.extent = tiles, dataflow, tiles.layout.extent
        self.shares = self.extent.shares(tiles.model.target.cores)
        self.most_versions, self.versions = versions, dataflow.versions(versions)
        self.sizes = [0] * len(dataflow.storages)
        for value, buffer in dataflow.buffer_of.items():
            self.sizes[buffer] = max(self.sizes[buffer], tiles.bytes[value])

    @property
    def buffers(self) -> int:
        return len(self.sizes) + len(self.tiles.aside_bytes)

    @cached_property
    def ub_bytes(self) -> int:
        versioned = zip(self.sizes, self.versions.values(), strict=True)
        return sum(size * copies for size, copies in versioned) + sum(self.tiles.aside_bytes)

    @property
    def overlaps(self) -> bool:
        return self.shares.trips > 1 and max(self.versions.values(), default=1) > 1

    @property
    def flags(self) -> int:
        return self.dataflow.flags(self.most_versions)

    @cached_property
    def least_us(self) -> float:
        """A bound on `microseconds` that is quick to find."""
        busiest = max(busy_cycles(self._tasks, self.shares.trips).values())
        timing = self.tiles.model.target.timing
        return self.tiles.model.launch_us((busiest + timing.store_latency) * self.shares.rounds)

    @cached_property
    def microseconds(self) -> float:
        waits = self.dataflow.waits(self.most_versions)
        cycles = loop_cycles(self._tasks, waits, self.shares.trips)
        return self.tiles.model.launch_us(cycles * self.shares.rounds)

    def rows(self, sizes: list[int]) -> list[BufferRow]:
        rows = [BufferRow(f"b{buffer}", size, []) for buffer, size in enumerate(sizes)]
        for value, buffer in self.dataflow.buffer_of.items():
            name = self.tiles.sketcher.formula.name(value)
            rows[buffer] = rows[buffer]._replace(holds=[*rows[buffer].holds, name])
        return rows

    @cached_property
    def _tasks(self) -> list[TimedTask]:
        tasks, actions = [], self.dataflow.actions
        for run, levels in zip(self.dataflow.runs, self.dataflow.levels, strict=True):
            costs = map(Cost.of_sequence, zip(*map(self.tiles.costs, actions[run]), strict=True))
            first, later = map(self.tiles.model.with_barriers, costs, levels)
            tasks.append(TimedTask(_PIPE[actions[run.start].kind], later, first_cost=first))
        return tasks
