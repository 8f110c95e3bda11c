"""Minimises II, then the memory of all versions."""

from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from bcast.scheduling.checker import violations
from bcast.scheduling.model import Problem, Schedule, Solution, Status
from bcast.scheduling.search import Search, claims_by_resource
from bcast.support.budget import Budget, BudgetSpent

DEFAULT_WORK = 100_000


def solve(problem: Problem, work: int = DEFAULT_WORK) -> Solution:
    """`work` is the budget of each II that is tried. Holds must be positive."""
    lower_bound = _resource_bound(problem)
    best = _serial(problem, lower_bound)
    if best is None:
        return Solution(Status.INFEASIBLE, None, lower_bound)

    # A schedule stays valid at any larger II, so we can bisect. The bound is usually met.
    untried = probe = lower_bound
    while untried < best.ii:
        found = None
        with suppress(BudgetSpent):
            found = Search(problem, probe, Budget(work)).run()
            if found is None:
                lower_bound = probe + 1
        if found is None:
            untried = probe + 1
        else:
            best = found
        probe = (untried + best.ii) // 2

    best = _least_memory(problem, best, Budget(work))
    broken = list(violations(problem, best))
    assert not broken, broken
    return Solution(
        Status.OPTIMAL if best.ii == lower_bound else Status.FEASIBLE, best, lower_bound
    )


def _resource_bound(problem: Problem) -> int:
    holds = [task.hold for task in problem.tasks]
    loads = (sum(holds[task] for task in claimants) for claimants in claims_by_resource(problem))
    return max([problem.least_ii, *holds, *loads])


def _serial(problem: Problem, least_ii: int) -> Schedule | None:
    """One task at a time and one version of each buffer: valid if any schedule is."""
    for memory, capacity in problem.capacities.items():
        if sum(buffer.size for buffer in problem.buffers if buffer.memory == memory) > capacity:
            return None
    spans = [task.hold for task in problem.tasks]
    order = TopologicalSorter[int](dict.fromkeys(range(len(spans)), ()))
    for edge in problem.dependences:
        spans[edge.src] = max(spans[edge.src], edge.latency)
        if edge.buffer is None and edge.distance == 0:
            order.add(edge.dst, edge.src)
    starts, time = [0] * len(spans), 0
    try:
        for task in order.static_order():
            starts[task], time = time, time + spans[task]
    except CycleError:
        return None
    return Schedule(max(time, least_ii), tuple(starts), (1,) * len(problem.buffers))


def _least_memory(problem: Problem, best: Schedule, budget: Budget) -> Schedule:
    with suppress(BudgetSpent):
        while any(versions > 1 for versions in best.versions):
            used = sum(b.size * v for b, v in zip(problem.buffers, best.versions, strict=True))
            smaller = Search(problem, best.ii, budget, most_bytes=used - 1).run()
            if smaller is None:
                break
            best = smaller
    return best
