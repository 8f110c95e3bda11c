"""Models the buffers, tasks and hazards of one iteration. They do not depend on a tile's size."""

from collections.abc import Hashable, Sequence
from functools import cache, cached_property
from typing import NamedTuple

from bcast.analysis.liveness.buffers import assign_buffers, buffer_count, needs_memory_barrier
from bcast.analysis.liveness.flow import Action, ActionKind, flow
from bcast.analysis.sync.barriers import count_levels
from bcast.analysis.sync.hazards import (
    Storage,
    WorkEffects,
    conflicts,
    gaining_from_versions,
    task_runs,
    waits_for,
)
from bcast.analysis.sync.ordering import Edge, LoopShape, transitive_reduction
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.pipe import Hazard
from bcast.passes.plan.tile_costs import Tiles
from bcast.scheduling.timing import TimedTask, TimedWait
from bcast.targets.costs import CostModel
from bcast.targets.model import Pipe
from bcast.targets.scenarios import Scenario

_PIPE = {ActionKind.LOAD: Pipe.MTE2, ActionKind.COMPUTE: Pipe.V, ActionKind.STORE: Pipe.MTE3}


class TimedLoop(NamedTuple):
    """Holds the tasks of an iteration, and the model that has priced them."""

    model: CostModel
    tasks: list[TimedTask]


class Dataflow:
    """Predicts buffer assignment and sync insertion, with the analyses that those passes use."""

    def __init__(self, tiles: Tiles, plan: Plan):
        in_order = tiles.layout.target.in_order_pipes
        graph = tiles.formula.graph_for(
            plan,
            invariant=tiles.private,
            small=tiles.small,
            shortcuts=tiles.layout.shortcuts,
        )
        self.actions = flow(graph)
        self.buffer_of = assign_buffers(graph, self.actions, plan.share, plan.level_order)
        self.needs_memory_barrier = needs_memory_barrier(graph, self.buffer_of)
        self.storages = [Storage(buffer, True) for buffer in range(buffer_count(self.buffer_of))]
        for value in tiles.invariant & self.buffer_of.keys():
            self.storages[self.buffer_of[value]] = Storage(self.buffer_of[value], False)

        def work(action: Action) -> WorkEffects:
            reads = [self.storages[self.buffer_of[value]] for value in action.reads]
            writes = [self.storages[self.buffer_of[value]] for value in action.writes]
            if action.kind is ActionKind.LOAD:
                reads.append(Storage(("gm", action.subject), False))
            elif action.kind is ActionKind.STORE:
                writes += [Storage(("gm", each), False) for each in graph.outputs[action.subject]]
            return WorkEffects(_PIPE[action.kind], tuple(reads), tuple(writes))

        body = list(map(work, self.actions))
        runs = task_runs(body, in_order)
        self.runs = [tiles.table.run_of(self.actions[run]) for run in runs]
        tasks = [WorkEffects.merged(body[run]) for run in runs]
        self.pipes = [task.pipe for task in tasks]
        self.levels = [(0, 0)] * len(self.runs)
        """Barriers divide each task into this many levels, in the first iteration and in others."""
        for index, run in enumerate(runs):
            if tiles.model.has_barriers(tasks[index].pipe):
                steps = zip(self.actions[run], body[run], strict=True)
                later = (w for a, w in steps if not tiles.is_invariant(a))
                self.levels[index] = count_levels(body[run]), count_levels(later)
        self.conflicts = list(conflicts(tasks))
        self.versioned = gaining_from_versions(self.conflicts, self.pipes)
        self.versions, self.waits = cache(self._versions), cache(self._waits)
        self._shape = LoopShape(self.pipes, in_order, None)
        self.flags = cache(self._flags)
        self.timed = cache(self._timed)

    @cached_property
    def loop_key(self) -> Hashable:
        """Returns a key that is equal for loops that the timing model cannot tell apart."""
        tasks = zip((run.number for run in self.runs), self.levels, strict=True)
        return tuple(tasks), frozenset(self.waits(2)), self.needs_memory_barrier

    def _timed(self, tiles: Tiles, scenario: Scenario) -> TimedLoop:
        """Prices the tasks on these tiles. Their costs are the same for any number of versions."""
        prices, tasks = tiles.prices(scenario), []
        model = prices.model
        for run, pipe, levels in zip(self.runs, self.pipes, self.levels, strict=True):
            costs = map(model.with_barriers, prices.of_run(run), levels)
            first, later = (model.with_flags(each, pipe) for each in costs)
            tasks.append(TimedTask(pipe, later, first_cost=first))
        return TimedLoop(model, tasks)

    def _flags(self, versions: int) -> int:
        """Counts the set/wait pairs of one iteration, after redundant events are removed."""
        edges = [Edge(*wait, Hazard.RAW) for wait in self.waits(versions)]
        pipes = self.pipes
        edges = [each for each in edges if {pipes[each.src], pipes[each.dst]} != {Pipe.V}]
        return len(transitive_reduction(self._shape, edges))

    def _versions(self, most: int) -> list[int]:
        """Gives `most` versions to each buffer that gains from them, and one to the others."""
        return [most if each in self.versioned else 1 for each in self.storages]

    def _waits(self, most: int) -> Sequence[TimedWait]:
        return waits_for(self.conflicts, dict(zip(self.storages, self.versions(most), strict=True)))
