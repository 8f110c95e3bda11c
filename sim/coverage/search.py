"""Dry-runs many cases, and keeps a few cheap ones that reach all that any of them did."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence, Set
from dataclasses import replace
from functools import partial
from itertools import cycle, islice, product

from bcast.dialects import ub
from bcast.sim.coverage.cases import Case
from bcast.sim.coverage.drawing import CaseGenerator, Scope
from bcast.sim.coverage.dry_run import CandidateCase, DryRun, Reach
from bcast.sim.coverage.exploration import Exploration
from bcast.sim.coverage.goals import Goal, GoalKind, Goals
from bcast.sim.coverage.lists import list_cases
from bcast.sim.coverage.loops import Iterations
from bcast.sim.coverage.settings import attributes_steer_kernels
from bcast.support.progress import Progress, silent, tracked

_PATIENCE_FOR_LOOPS = 24
_MAX_COST = 3500
"""No case may cost more than this, unless the caller's own does."""
_MAX_COST_FOR_LONG_LOOPS = 1000
_DRAWS_FOR_FULL_TILES = 60
_MAX_COST_FOR_FEATURES = 400
_MAX_COST_PER_MEMBER = 32
_ROOM_FOR_VALUES = 4096
"""An input of this many elements holds all the values that are worth trying."""
_CASES_FOR_FEATURES = 4
"""Each kernel gets at most this many, besides the cases that its goals need."""
_CASES_FOR_THRESHOLDS = 32
_CASES_FOR_EMPTY_PARTS = 16


class CaseSearch:
    """Chooses the cases that a check runs after the caller's own."""

    def __init__(self, goals: Goals, scope: Scope, first: Sequence[Case]):
        """Takes the caller's own cases as `first`. They run in any event."""
        self._goals, self._scope, self._dry_run = goals, scope, DryRun(goals)
        self._generator = CaseGenerator(goals, scope)
        self.own = [*self._tried(first)]
        self.first = [each for each in self.own if each.case.length == 1]
        """Further cases derive from these. The members of a longer list are chosen instead."""
        self.chosen = self._samples([each.case for each in self.own if each.case.length > 1])
        self.for_hazards: list[CandidateCase] = []
        """These further cases need no data, since their traces show all that they could."""
        self.too_large: dict[Goal, Case] = {}
        """For each goal that only cases above the limit on cost reach, this has the cheapest."""
        self._cheap: list[CandidateCase] = []
        self._max_cost = max([_MAX_COST, *(1.5 * each.reach.cost for each in self._taken)])

    def cover_lists(self) -> None:
        """Chooses lists of several members. It comes last, since no case may derive from one."""
        makers = list_cases(self._goals, self._scope, self._dry_run, self._taken)
        mixed = list(self._tried(case for e in makers for case in (e.mixed(), e.around_a_tile())))
        self.chosen += [each for each in mixed if each.reach.cost <= self._max_cost]
        # All batches fill and overflow by the same code, so one of them is enough.
        full = list(self._tried(each.overflowing() for each in makers[:1]))
        self.chosen += [e for e in full if e.reach.cost <= _MAX_COST_PER_MEMBER * e.case.length]
        short = self._tried(case for each in makers for case in each.of_each_length())
        self._choose_for_goals([*mixed, *full, *short], self._goals.all)

    def cover_paths(self, progress: Progress = silent) -> None:
        """Chooses cases for all the goals that lie within the scope."""
        others = (
            other for case, _ in self._taken for other in self._generator.on_other_cores(case)
        )
        pool = [*self._tried(others)]
        for variant in tracked(self._generator.variants(), "choosing cases", progress):
            exploration = Exploration(self._goals, variant, self._generator, self._max_cost)
            pool += exploration.run(self._dry_run.tried)
            if any(tensor.derivation for tensor in self._goals.signature.inputs):
                pool += self._tried(self._generator.with_empty_parts(variant.settings[0]))
                rows = self._tried(self._generator.with_row_lengths(variant.settings[0]))
                self.chosen += [each for each in rows if each.reach.cost <= self._max_cost]
        # Long loops come first, since they meet most other goals on the way.
        usual = [each for each in pool if each.reach.cost <= _MAX_COST_FOR_LONG_LOOPS]
        self.chosen += self._greedy(usual, lambda reach: reach.in_long_loop)
        self._choose_for_goals(pool, self._goals.all)
        self.chosen += self._greedy(usual, lambda reach: reach.tiling_bounds)
        self.chosen += self._greedy(usual, lambda reach: reach.choices)
        self._cheap = [each for each in pool if each.reach.cost <= _MAX_COST_FOR_FEATURES]
        emptying = self._greedy(usual, lambda reach: reach.empty_parts)
        self.chosen += islice(emptying, _CASES_FOR_EMPTY_PARTS)
        for kernel in self._reached_kernels():
            self._fill_tiles(kernel)
            own = [each for each in self._cheap if kernel in each.reach.goals]
            self.chosen += islice(
                self._greedy(own, partial(_features_in, kernel)), _CASES_FOR_FEATURES
            )
        self._vary_attributes()

    def cover_core_counts(self) -> None:
        """Chooses devices on which a static kernel's tiles are shared out in each kind of way.

        Its tiling function takes only the number of cores, and may be wrong for just a few.
        """
        static = (each for each in self._taken if not self._generator.is_dynamic(each.case.absent))
        cases = {(*reach.kernels,): case for case, reach in static if reach.divisions}.values()
        counts = range(1, self._scope.most_cores + 1)
        pool = self._tried(replace(case, cores=count) for case in cases for count in counts)
        affordable = [each for each in pool if each.reach.cost <= self._max_cost]
        self.for_hazards += self._greedy(affordable, lambda reach: reach.divisions)

    def on_further_cores(self, own: CandidateCase) -> CandidateCase:
        """Returns `own` on other cores if such a case is chosen anyway, or else as it is.

        One launch then serves both ends. The most cores are the quickest to simulate.
        """
        for pool in self.chosen, self.for_hazards:
            if alike := [each for each in pool if each.case.has_data_of(own.case)]:
                return max(alike, key=lambda each: each.case.cores)
        return own

    def choose_for_data(self) -> list[CandidateCase]:
        """Chooses, for each kernel and each mode, a case whose inputs have room for many values."""
        picked: list[CandidateCase] = []
        pool = [*self._taken, *self._cheap]
        for goal in (
            each for each in self._goals.all if each.kind in (GoalKind.KERNEL, GoalKind.MODE)
        ):
            reaching = [each for each in pool if goal in each.reach.goals]
            most = max((_room_in(goal, each) for each in reaching), default=0)
            roomy = [each for each in reaching if _room_in(goal, each) == most]
            if roomy and not any(each in picked for each in roomy):
                picked.append(max(roomy, key=_suitability_for_data))
        self.chosen += [each for each in picked if each not in self._taken]
        return picked

    def cover_loops(self) -> None:
        """Chooses cases for the loops entered so far, at any shapes that serve."""
        generator = CaseGenerator(self._goals, replace(self._scope, shapes={}))
        pool, wanted = list[CandidateCase](), set[Goal]()
        for case, reach in self._taken:
            entered = {goal.op for goal in reach.goals if goal.kind is GoalKind.LOOP}
            lengths = {goal for goal in self._goals.all if goal.op in entered}
            if not lengths <= wanted:
                wanted |= lengths
                pool += self._lengthen(case, generator, lengths - self._covered(_goals_of))
        self._choose_for_goals(pool, wanted)

    def reachable_kernel_goals(self) -> dict[Goal, Case] | None:
        """Returns all the goals that the launched kernels can reach, each with a case that does.

        With static shapes, only the numbers of cores and ranks steer a kernel, and this tries them
        all. It returns None if there are too many calls for that.
        """
        generator = CaseGenerator(self._goals, replace(self._scope, shapes={}))
        cases = {(*reach.kernels,): case for case, reach in self._taken}.values()
        is_dynamic = any(generator.is_dynamic(case.absent) for case in cases)
        if is_dynamic or any(map(ub.is_batched, self._goals.kernels.values())):
            return None
        if attributes_steer_kernels(self._goals.host):
            return None
        sizes: Sequence[int | None] = self._goals.world_sizes
        devices = product(range(1, self._scope.most_cores + 1), sizes or [None])
        every = (replace(case, cores=n, world_size=size) for n, size in devices for case in cases)
        return {goal: case for case, reach in self._tried(every) for goal in reach.goals}

    def _vary_attributes(self) -> None:
        """Adds cases with attributes far from their defaults, and at the host's thresholds."""
        ranked = sorted([*self._taken, *self._cheap], key=_suitability_for_data)
        best = {next(iter(reach.kernels)): case for case, reach in ranked if reach.kernels}
        # The kernels of one variant differ only in how they walk the shapes, so one is enough.
        bases = {self._generator.variant_of(case): case for case in reversed(best.values())}
        pool: list[CandidateCase] = []
        for base in bases.values():
            self.chosen += self._tried(self._generator.with_distant_attributes(base))
            pool += self._tried(self._generator.with_attributes_at_thresholds(base))
        needed = self._greedy(pool, lambda reach: reach.at_thresholds)
        self.chosen += islice(needed, _CASES_FOR_THRESHOLDS)

    def _fill_tiles(self, kernel: Goal) -> None:
        """Adds the long loop with the fullest tiles, since only those reach the next buffer."""
        taken = [each for each in self._taken if kernel in each.reach.in_long_loop]
        if not taken or not self._generator.is_dynamic(taken[0].case.absent):
            return
        draws = (self._generator.with_full_tiles(case, kernel.op) for case, _ in cycle(taken))
        fitting = (
            each
            for each in self._tried(islice(draws, _DRAWS_FOR_FULL_TILES))
            if kernel in each.reach.in_long_loop and each.reach.cost <= _MAX_COST_FOR_LONG_LOOPS
        )
        best = max([*taken, *fitting], key=lambda each: sum(each.reach.fills.values()))
        self.chosen += [] if best in taken else [best]

    def _lengthen(
        self, case: Case, generator: CaseGenerator, missing: set[Goal]
    ) -> list[CandidateCase]:
        """Tries variations of `case` until the `missing` lengths are reached, and no longer."""
        others: Iterable[Case] = generator.on_other_cores(case)
        pool: list[CandidateCase] = []
        if generator.is_dynamic(case.absent):
            others = generator.resized(case)
            pool += self._tried([generator.emptied(case)])
        # Only an empty tensor leaves a loop without an iteration.
        missing, fruitless = {goal for goal in missing if goal.outcome != Iterations(0)}, 0
        for other in others:
            if not missing or (fruitless := fruitless + 1) > _PATIENCE_FOR_LOOPS:
                break
            for candidate in self._tried([other]):
                pool.append(candidate)
                if found := missing & self._affordable_goals(candidate):
                    missing, fruitless = missing - found, 0
        return pool

    def _samples(self, lists: Iterable[Case]) -> list[CandidateCase]:
        """Returns, for each kernel that the lists launch, its cheapest member that has work."""
        distinct = {str(member): member for case in lists for member in case.each_member()}

        def rank(each: CandidateCase) -> tuple[bool, float]:
            return any(0 in shape for shape in each.case.shapes.values()), each.reach.cost

        ranked = sorted(self._tried(distinct.values()), key=rank, reverse=True)
        return [*{(*each.reach.kernels,): each for each in ranked}.values()]

    def _tried(self, cases: Iterable[Case]) -> Iterator[CandidateCase]:
        return filter(None, map(self._dry_run.tried, cases))

    def _affordable_goals(self, candidate: CandidateCase) -> set[Goal]:
        return candidate.reach.goals if candidate.reach.cost <= self._max_cost else set()

    def _choose_for_goals(self, pool: list[CandidateCase], wanted: Set[Goal]) -> None:
        pool = sorted(pool, key=lambda each: each.reach.cost)
        affordable = [each for each in pool if each.reach.cost <= self._max_cost]
        self.chosen += islice((each for each in affordable if each.reach.is_faulty), 1)
        self.chosen += self._greedy(affordable, lambda reach: reach.goals & wanted)
        covered = self._covered(_goals_of)
        for case, reach in pool[len(affordable) :]:
            for goal in (reach.goals & wanted) - covered:
                self.too_large.setdefault(goal, case)

    def _greedy(
        self, pool: list[CandidateCase], items_of: Callable[[Reach], Set[Hashable]]
    ) -> Iterator[CandidateCase]:
        """Yields a greedy weighted set cover: each case adds the most items for its cost."""
        covered = self._covered(items_of)
        gains = [(set(items_of(each.reach)) - covered, each) for each in pool]
        while gains := [(items, each) for items, each in gains if items]:
            taken, best = max(gains, key=lambda gain: len(gain[0]) / gain[1].reach.cost)
            yield best
            gains = [(items - taken, each) for items, each in gains]

    @property
    def _taken(self) -> list[CandidateCase]:
        return [*self.first, *self.chosen]

    def _covered(self, items_of: Callable[[Reach], Set[Hashable]]) -> set[Hashable]:
        return {item for each in self._taken for item in items_of(each.reach)}

    def _reached_kernels(self) -> list[Goal]:
        return [*dict.fromkeys(kernel for _, reach in self._taken for kernel in reach.kernels)]


def _suitability_for_data(candidate: CandidateCase) -> tuple[int, int, int, float]:
    """Ranks a case by its kernels with work, its room for values, its default attributes and cost.

    Attributes that are far from their defaults may make every result NaN.
    """
    case, reach = candidate
    room = sum(min(math.prod(shape), _ROOM_FOR_VALUES) for shape in case.shapes.values())
    return sum(map(bool, reach.kernels.values())), room, reach.default_attributes, -reach.cost


def _room_in(goal: Goal, candidate: CandidateCase) -> int:
    """Returns how many values a kernel gets, which may be none if it computes an empty part."""
    return min(candidate.reach.kernels.get(goal, 0), _ROOM_FOR_VALUES)


def _goals_of(reach: Reach) -> set[Goal]:
    return reach.goals


def _features_in(kernel: Goal, reach: Reach) -> set[Hashable]:
    return reach.features if kernel in reach.kernels else set()
