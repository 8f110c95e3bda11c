"""Looks for calls that reach the goals of one variant, as a coverage-guided fuzzer would.

A *draw* is one randomly chosen call. Most draws are small changes to an earlier one that is the
cheapest to reach some goal. A kernel's *frontier* is the unreached goals whose enclosing branch or
kernel has been reached, and the search lasts longer while there is one.
"""

import math
from collections.abc import Callable, Hashable, Iterator
from typing import NamedTuple

from xdsl.dialects.func import FuncOp

from bcast.sim.coverage.cases import Case
from bcast.sim.coverage.drawing import CaseGenerator, Draw
from bcast.sim.coverage.dry_run import CandidateCase
from bcast.sim.coverage.goals import Goal, Goals
from bcast.sim.coverage.loops import Iterations
from bcast.sim.coverage.settings import HostPath

_PATIENCE = 100
_PATIENCE_WITH_A_FRONTIER = 700
_PATIENCE_AT_FIXED_SHAPES = 24
"""An exploration ends after this many launches in a row have brought no progress."""
_MOST_LAUNCHES = 3000
_SHARE_OF_FRESH_DRAWS = 0.25
_SHARE_OF_SHRINKING = 0.2
_SHARE_OF_LONG_PARENTS = 0.25
_LEAST_COST_TO_SCALE_DOWN = 150
_PROGRESS_IN_COST = 0.8
"""Reaching a costly goal again is progress if the cost falls to this fraction."""


class _Best(NamedTuple):
    cost: float
    draw: Draw


class Exploration:
    """Searches the calls that take one path through the host."""

    def __init__(self, goals: Goals, variant: HostPath, generator: CaseGenerator, max_cost: float):
        self._goals, self._variant, self._generator, self._max_cost = (
            goals,
            variant,
            generator,
            max_cost,
        )
        self._best: dict[Goal, dict[Goal, _Best]] = {}
        """For each kernel, this holds the cheapest draw that launches it and reaches each goal."""
        self._costs: dict[Goal, float] = {}
        self._in_long_loop: set[Hashable] = set()
        self._long: list[Draw] = []
        """These draws have each added something to `_in_long_loop`."""
        self._frontier: dict[Goal, int] = {}

    def run(self, try_case: Callable[[Case], CandidateCase | None]) -> list[CandidateCase]:
        """Returns every case that was tried. `try_case` makes the dry run of one."""
        pool, fruitless, launches = list[CandidateCase](), 0, 0
        # Random draws are seldom this large, and a host may treat such a row in a way of its own.
        long_rows = self._generator.with_one_long_row(self._variant.settings[0])
        while fruitless < self._patience and launches < _MOST_LAUNCHES:
            fruitless += 1
            draw = next(long_rows, None) or self._next_draw()
            if draw is not None and (candidate := try_case(draw.case)) is not None:
                pool.append(candidate)
                launches += (count := max(1, len(candidate.reach.kernels)))
                fruitless += count - 1
                if self._is_progress(draw, candidate):
                    self._frontier = {each: self._frontier_size(each) for each in self._best}
                    fruitless = 0
        for witness in self._too_costly():
            pool += self._scaled_down(witness, try_case)
        # An empty tensor is the usual way to a loop with no iteration, so one is always tried.
        emptied = (try_case(self._generator.emptied(each.case)) for each in pool[:1])
        return [*pool, *filter(None, emptied)]

    def _too_costly(self) -> Iterator[Draw]:
        """Yields the cheapest draw for each goal that only calls above the limit have reached."""
        bests = (
            best
            for family in self._best.values()
            for goal, best in family.items()
            if self._costs[goal] == best.cost > self._max_cost
        )
        yield from {id(best): best.draw for best in bests}.values()

    def _scaled_down(
        self, draw: Draw, try_case: Callable[[Case], CandidateCase | None]
    ) -> Iterator[CandidateCase]:
        """Tries `draw` at ever smaller sizes, on all the cores.

        Some goals need a certain size for each of many cores, which random changes rarely meet.
        """
        for candidate in filter(None, map(try_case, self._generator.ever_smaller(draw))):
            yield candidate
            if candidate.reach.cost < _LEAST_COST_TO_SCALE_DOWN:
                return

    @property
    def _patience(self) -> int:
        if not self._generator.has_open_shapes(absent := self._variant.settings[0].absent):
            return _PATIENCE if self._generator.is_dynamic(absent) else _PATIENCE_AT_FIXED_SHAPES
        return _PATIENCE_WITH_A_FRONTIER if any(self._frontier.values()) else _PATIENCE

    def _next_draw(self) -> Draw | None:
        generator, random = self._generator, self._generator.random
        if not self._best or random.random() < _SHARE_OF_FRESH_DRAWS:
            return generator.fresh(self._variant.settings)
        if self._long and random.random() < _SHARE_OF_LONG_PARENTS:
            return generator.near(random.choice(self._long))
        weights = [1 + 8 * bool(self._frontier.get(kernel)) for kernel in self._best]
        (family,) = random.choices([*self._best.values()], weights)
        parents = [*{id(each): each for each in family.values()}.values()]
        too_costly = [each for each in parents if each.cost > self._max_cost]
        if too_costly and random.random() < _SHARE_OF_SHRINKING:
            return generator.smaller(random.choice(too_costly).draw)
        return generator.near(random.choice(parents).draw)

    def _is_progress(self, draw: Draw, candidate: CandidateCase) -> bool:
        """Records a draw, and tells whether it reaches a new goal, or a costly one more cheaply."""
        reach, is_progress = candidate.reach, False
        if not reach.kernels:
            return False
        families = [self._best.setdefault(kernel, {}) for kernel in reach.kernels]
        best = _Best(reach.cost, draw)
        # The order of a set would differ from run to run.
        for goal in self._goals.in_order(reach.goals):
            for family in families:
                if goal not in family or reach.cost < family[goal].cost:
                    family[goal] = best
            if (before := self._costs.get(goal, math.inf)) > self._max_cost:
                is_progress |= reach.cost < max(self._max_cost, _PROGRESS_IN_COST * before)
            self._costs[goal] = min(before, reach.cost)
        if reach.cost <= self._max_cost and not reach.in_long_loop <= self._in_long_loop:
            self._in_long_loop |= reach.in_long_loop
            self._long.append(draw)
            is_progress = True
        return is_progress

    def _frontier_size(self, kernel: Goal) -> int:
        """Counts the unreached goals whose prerequisite a call of `kernel` has reached."""
        reached = self._best[kernel]
        functions: set[FuncOp] = {goal.function for goal in reached}
        return sum(
            goal not in self._costs
            # Most loops have an iteration in every call that reaches them.
            and goal.outcome != Iterations(0)
            and (function is not self._goals.host or self._variant.block.is_ancestor(goal.op))
            and ((outer := goal.prerequisite) is None or outer in reached)
            and self._costs.get(outer or goal, 0) <= self._max_cost
            for function in functions
            for goal in self._goals.within(function)
        )
