"""Minimises II, then the memory of all versions: bounds first, then search, then CP-SAT.

A schedule keeps its stages, phases and versions at any larger II. So one schedule, and one
refutation of the II below it, prove it optimal.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from itertools import count
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from bcast.scheduling.bounds import lower_bound
from bcast.scheduling.checker import violations
from bcast.scheduling.constraints import Constraints
from bcast.scheduling.feasibility import Infeasible, serial_schedule
from bcast.scheduling.model import Problem, Schedule, Solution, Status
from bcast.scheduling.search import Search
from bcast.support.budget import Budget, BudgetSpent

if TYPE_CHECKING:
    from bcast.scheduling.cpsat import CpSat


class Effort(NamedTuple):
    """Counted in work, not in time, so that a result is the same on every machine."""

    search: int
    """For each II that the search tries, and for the memory."""
    cp_sat: float = 0
    """CP-SAT's deterministic time for II, and again for the memory. With 0 it is never loaded."""


QUICK = Effort(search=300_000)
THOROUGH = Effort(search=200_000, cp_sat=16)


def has_cp_sat() -> bool:
    """OR-Tools is optional. Without it, what the search cannot prove stays unproven."""
    return find_spec("ortools") is not None


def solve(
    problem: Problem,
    effort: Effort = THOROUGH,
    most_ii: int | None = None,
    *,
    least_memory: bool = True,
) -> Solution:
    """A schedule slower than `most_ii` does not count as one."""
    try:
        solver = _Solver(problem, effort, most_ii)
    except Infeasible as error:
        return Solution(Status.INFEASIBLE, reason=str(error))
    solver.minimise_ii()
    bound = solver.lower_bound
    if most_ii is not None and bound > most_ii:
        reason = f"II must be at least {bound}, above the cap of {most_ii}"
        return Solution(Status.INFEASIBLE, None, bound, reason=reason)
    if most_ii is not None and solver.best.ii > most_ii:
        reason = f"the budget ran out before II = {most_ii} was either met or refuted"
        return Solution(Status.UNKNOWN, None, bound, reason=reason)

    if least_memory:
        solver.minimise_memory()
    broken = list(violations(problem, solver.best))
    assert not broken, broken
    status = Status.OPTIMAL if solver.best.ii == bound else Status.FEASIBLE
    return Solution(status, solver.best, bound, solver.memory_proven)


class _Solver:
    def __init__(self, problem: Problem, effort: Effort, most_ii: int | None):
        self._constraints = Constraints(problem)
        self._effort = effort if not effort.cp_sat or has_cp_sat() else Effort(effort.search)
        self.best = serial_schedule(self._constraints)
        self.lower_bound = lower_bound(self._constraints).ii
        self.memory_proven = False
        self._ceiling = self.best.ii if most_ii is None else most_ii

    def minimise_ii(self) -> None:
        self._narrow(self._try_search, halve_every=2, patience=2 if self._effort.cp_sat else inf)
        self._keep(self.best)
        if self._effort.cp_sat and self.lower_bound <= self._top():
            self._narrow(partial(self._try_cp_sat, self._cp_sat()), halve_every=8)

    def minimise_memory(self) -> None:
        ii = self.best.ii
        if self._bytes() == sum(self._constraints.sizes):
            self.memory_proven = True
            return
        with suppress(BudgetSpent):
            search = Search(self._constraints, ii, Budget(self._effort.search))
            while smaller := search.find(most_bytes=self._bytes() - 1):
                self.best = smaller
            self.memory_proven = True
        if not self.memory_proven and self._effort.cp_sat:
            smaller, self.memory_proven = self._cp_sat().find(ii, self._bytes() - 1)
            self.best = smaller or self.best
        self.best = self._constraints.tightened(self.best, ii)

    def _narrow(
        self, attempt: Callable[[int], None], halve_every: int, patience: float = inf
    ) -> None:
        """Try the bound, which is usually met. Then work down from the best schedule so far.

        Finding costs less than refuting, so most tries are at the top of the gap. The others halve
        it, which limits their number. After `patience` undecided tries, give up.
        """
        untried = probe = self.lower_bound
        for turn in count(1):
            if untried > self._top() or not patience:
                return
            attempt(probe)
            if self.best.ii > probe:
                is_undecided = self.lower_bound <= probe
                if is_undecided:
                    patience -= 1
                untried = max(probe + 1, self.lower_bound)
            probe = self._top() if turn % halve_every else (untried + self._top()) // 2

    def _top(self) -> int:
        """The largest II that is still worth a try."""
        return min(self.best.ii - 1, self._ceiling)

    def _try_search(self, ii: int) -> None:
        with suppress(BudgetSpent):
            search = Search(self._constraints, ii, Budget(self._effort.search))
            if found := search.find():
                self._keep(found)
            else:
                self.lower_bound = search.refuted_below or ii + 1

    def _try_cp_sat(self, cp_sat: "CpSat", ii: int) -> None:
        found, proven = cp_sat.find(ii)
        if found:
            self._keep(found)
        elif proven:
            self.lower_bound = ii + 1

    def _cp_sat(self) -> "CpSat":
        from bcast.scheduling.cpsat import CpSat

        return CpSat(self._constraints, self._effort.cp_sat)

    def _keep(self, schedule: Schedule) -> None:
        self.best = self._constraints.tightened(schedule, self.lower_bound)

    def _bytes(self) -> int:
        return self._constraints.problem.bytes_used(self.best.versions)
