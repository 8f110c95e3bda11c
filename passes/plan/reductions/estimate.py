"""Estimates the candidates for a kernel that reduces rows, in its steady state.

The time from one tile to the next is the largest of three bounds: the work of the vector pipe, the
time of the memory, and the time for which a copy's buffer is in use, divided by its versions.
"""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import geometric_mean
from typing import NamedTuple

from bcast.analysis.formula import Formula
from bcast.analysis.liveness.flow import Action, ActionKind
from bcast.analysis.steps import StepOp, tensor_operands
from bcast.analysis.tiles.reducing import GRANULE, may_merge
from bcast.analysis.tiles.reduction_buffers import Buffering, ReductionBuffers
from bcast.analysis.tiles.run_time_tile import SMALLEST_USEFUL_TILE, TYPICAL_ELEMENTS
from bcast.analysis.vector.loop_nest import Varies, VectorLoopNest
from bcast.analysis.vector.selection import Selection
from bcast.analysis.vector.step_work import StepWork
from bcast.dialects.bcast import AllReduceOp
from bcast.dialects.bcast.target import target_of
from bcast.shapes.frame.reduced import Direction
from bcast.support.numbers import ceil_div, round_up
from bcast.targets.costs import Cost, CostModel, Traffic
from bcast.targets.reduction_costs import ReducedTile
from bcast.targets.scenarios import AS_MODELLED, Scenario

_TYPICAL_ROWS = 1024, 2048, 3072, 4096, 5120, 7168, 8192, 16384
"""A kernel for open rows is planned for these lengths, which are usual widths of a model."""
_PRICED_ELEMENTS = 4096


class _Linear(NamedTuple):
    """Gives the cycles of a step as a function of the tile's elements."""

    fixed: float
    per_element: float


class RowWork:
    """Prices the work on a tile, which is the same for all candidates."""

    def __init__(self, formula: Formula, buffers: ReductionBuffers):
        self.formula, self.buffers, self.target = formula, buffers, target_of(formula.func)
        self._steps: dict[StepOp, Selection | VectorLoopNest] = {}
        self._prices: dict[Scenario, tuple[CostModel, list[_Linear]]] = {}
        frame = formula.reduced_frame
        assert frame is not None
        self._shared = buffers.shared
        self.lengths: Sequence[int] = _TYPICAL_ROWS
        if frame.declared is not None and frame.reduced_axes is not None:
            own = [
                n
                for n, is_own in zip(frame.declared.shape, frame.reduced_axes, strict=True)
                if is_own
            ]
            if all(own) and min(own, default=1) > 0:
                self.lengths = [math.prod(own)]
            elif all(frame.reduced_axes):
                self.lengths = TYPICAL_ELEMENTS[:1]

    def least_tile(self) -> int:
        """Returns the size below which a further tile costs more than its overlap gains.

        That is for a small launch. Its first load and last store are not hidden, so with n tiles
        it loses n times their fixed work, plus an n-th of the shorter of its copies and its steps.
        """
        model, prices = self._priced(AS_MODELLED)
        actions = self._actions(None)
        steps = [prices[each.subject] for each in actions if each.kind is ActionKind.COMPUTE]
        copies = sum(self._copy(each, model, _PRICED_ELEMENTS).memory for each in actions)
        hidden = min(copies / _PRICED_ELEMENTS, sum(each.per_element for each in steps))
        share = TYPICAL_ELEMENTS[0] / self.target.cores
        size = math.sqrt(share * sum(each.fixed for each in steps) / hidden) if hidden else share
        return max(SMALLEST_USEFUL_TILE, round_up(round(min(size, share)), GRANULE))

    def cycles_per_element(
        self, scenario: Scenario, size: int, buffering: Buffering, length: int
    ) -> float:
        """Returns a core's steady state on rows of that `length`, with tiles of that `size`."""
        if length <= size:
            elements = size // length * length
            return self._interval(scenario, None, elements, buffering) / elements
        pieces = ceil_div(length, size)
        elements, sweeps = ceil_div(length, pieces), self._sweeps
        cycles = sum(self._interval(scenario, each, elements, buffering) for each in sweeps)
        if len(sweeps) < self.formula.sweeps.count:
            return cycles / elements
        # One piece of each sweep shares its visit with the next sweep.
        joined = self._interval(scenario, set().union(*sweeps), elements, buffering)
        return (cycles * (pieces - 1) + joined) / (elements * pieces)

    @cached_property
    def _sweeps(self) -> list[set[int]]:
        """Returns the sweeps that each pass over the pieces does."""
        sweeps = self.formula.sweeps
        found = [{n} for n in range(sweeps.count)]
        if sweeps.merged is not None and may_merge(self.formula, Direction.ROWS, transposes=False):
            found[sweeps.merged] |= found.pop(sweeps.merged + 1)
        return found

    def _actions(self, sweeps: set[int] | None) -> list[Action]:
        """Returns the usual iteration's work in these sweeps. None stands for whole rows."""
        formula = self.formula

        def is_done(action: Action) -> bool:
            if sweeps is None:
                return self._shared.isdisjoint(action.writes)
            if action.kind is ActionKind.STORE:
                outputs = formula.stores[action.subject]
                return any(formula.sweeps.stored_in[each.name] in sweeps for each in outputs)
            return not sweeps.isdisjoint(formula.sweeps.needed_in.get(action.writes[0], ()))

        return [
            each for each in self.buffers.actions if (each.reads or each.writes) and is_done(each)
        ]

    def _interval(
        self, scenario: Scenario, sweeps: set[int] | None, elements: int, buffering: Buffering
    ) -> float:
        (model, prices), buffer_of = self._priced(scenario), self.buffers.buffer_of
        vector, memory = 0.0, 0
        copies: dict[ActionKind, dict[int, int]] = {ActionKind.LOAD: {}, ActionKind.STORE: {}}
        first_use, last_use = dict[int, float](), dict[int, float]()
        for action in self._actions(sweeps):
            used = [buffer_of[value] for value in (*action.reads, *action.writes)]
            if action.kind is ActionKind.COMPUTE:
                first_use |= {each: first_use.get(each, vector) for each in used}
                vector += (
                    prices[action.subject].fixed + prices[action.subject].per_element * elements
                )
                last_use |= dict.fromkeys(used, vector)
            elif action.subject not in self.formula.reduced:
                cost = self._copy(action, model, elements, is_first=not sweeps or 0 in sweeps)
                copies[action.kind][used[0]], memory = cost.memory, memory + cost.memory
        loaded, stored = copies.values()
        timing = model.target.timing
        load = timing.load_latency + sum(loaded.values()) if loaded else 0
        store = timing.store_latency + sum(stored.values()) if stored else 0
        shared = {buffer_of.get(each, -1) for each in self._shared} & loaded.keys()

        def in_use() -> Iterator[float]:
            if not loaded.keys().isdisjoint(stored):
                yield (load + vector + store) / buffering.versions
                # With under three versions, the memory often has no other copy to turn to.
                idle = (load + vector + store - memory) / buffering.versions
                yield memory + idle * (buffering.versions < 3)
            if buffering.short_tasks and shared:
                until = max(last_use.get(each, 0) for each in shared)
                yield timing.load_latency + sum(loaded[each] for each in shared) + until
            yield (max(load, store) + vector) / 2
            # Short tasks free the inputs after their last reader, and take the outputs late.
            if buffering.versions == 1:
                yield load + max((last_use.get(each, 0) for each in loaded), default=0)
            if buffering.versions == 1 or buffering.single_stores:
                taken = min((first_use.get(each, 0) for each in stored), default=vector)
                # The busier the memory is, the likelier it is that a store waits for a load.
                queued = sum(loaded.values()) * min(1, memory / max(1, vector)) ** 2
                yield queued + store + vector - taken

        return max(vector, memory, *in_use())

    def _copy(self, action: Action, model: CostModel, elements: int, is_first: bool = True) -> Cost:
        """Prices a load or a store of a full value. Only the first read of a byte comes from GM."""
        if action.kind is ActionKind.COMPUTE or action.subject in self.formula.reduced:
            return Cost(0, 0)
        size = elements * self.formula.element_bytes[action.subject]
        if action.kind is ActionKind.STORE:
            return model.store(size)
        cost, timing = model.load(size), model.target.timing
        if is_first and action.subject not in self._shared:
            return cost
        return cost._replace(memory=round(cost.memory * timing.gm_tb_per_s / timing.l2_tb_per_s))

    def _priced(self, scenario: Scenario) -> tuple[CostModel, list[_Linear]]:
        """Returns the cost model of a scenario, and the price of each step."""
        if scenario not in self._prices:
            target = scenario.applied_to(self.target)
            model = CostModel(target, Traffic(read=1, written=1), target.cores)
            self._prices[scenario] = model, [self._price(e, model) for e in self.formula.steps]
        return self._prices[scenario]

    def _price(self, step: StepOp, model: CostModel) -> _Linear:
        formula, lanes = self.formula, self.target.lanes
        fixed = model.with_barriers(self._cost(step, model, lanes), 1).hold
        if step in formula.scratch or (
            formula.number[step.results[0]] in formula.reduced and not isinstance(step, AllReduceOp)
        ):
            return _Linear(fixed, 0)
        whole = model.with_barriers(self._cost(step, model, _PRICED_ELEMENTS), 1).hold
        return _Linear(fixed, (whole - fixed) / (_PRICED_ELEMENTS - lanes))

    def _cost(self, step: StepOp, model: CostModel, elements: int) -> Cost:
        if isinstance(step, AllReduceOp):
            return ReducedTile(1, elements, elements).cost_of_rows(model)
        if step in self.formula.scratch:
            return model.vector_work(1)
        if step not in self._steps:
            varies = dict.fromkeys(tensor_operands(step), Varies.BY_TILE | Varies.BY_LANE)
            self._steps[step] = StepWork.of(step, varies, (), False, self.target).per_iteration
        if isinstance(work := self._steps[step], Selection):
            accesses = work.instruction.operands.count("v") + 1
            return model.instruction(work.instruction, accesses, elements)
        return model.vector_function(work.sections(1, ceil_div(elements, self.target.lanes)))


class RowCandidate:
    """A candidate is a way of buffering, with the most `elements` that a tile can then have."""

    def __init__(self, work: RowWork, elements: int, buffering: Buffering):
        self._work, self.elements, self.buffering = work, elements, buffering

    @cached_property
    def microseconds(self) -> float:
        """Returns the geometric mean of the times for the planned lengths of row."""
        return geometric_mean(self.times_in(AS_MODELLED))

    def times_in(self, scenario: Scenario) -> Sequence[float]:
        """Returns the microseconds of a large launch, for each length of row."""
        work, target = self._work, scenario.applied_to(self._work.target)
        share = TYPICAL_ELEMENTS[-1] / target.cores
        cycles = (
            share * work.cycles_per_element(scenario, self.elements, self.buffering, length)
            for length in work.lengths
        )
        return [max(1, each) / (target.timing.clock_ghz * 1e3) for each in cycles]
