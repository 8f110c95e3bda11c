"""Adds the buffer versions that a schedule needs when transfers compete for memory bandwidth.

The solver assumes that each transfer runs at full speed. In reality a core's loads and stores share
its bandwidth, and latencies may be longer than the model's, so a buffer stays busy for longer than
the solver expects. Unused memory buys nothing, so a loop takes all the versions that fit. Only the
loops of a nest compete for memory, and there the timing model decides which versions are worth it.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import product

from bcast.analysis.sync.hazards import gaining_from_versions, waits_for
from bcast.passes.pipe.schedule.problem import LoopProblem
from bcast.scheduling.timing import loop_cycles

_TOLERATED_SLOWDOWN = 1.005


def with_slack(
    problem: LoopProblem, least: Sequence[int], trip_count: int | None
) -> tuple[int, ...]:
    """Returns the number of versions for each buffer, which is no less than in `least`.

    It starts from as many versions as fit. Given a trip count, it then removes those that do not
    make the loop faster.
    """
    versions = _most_that_fit(problem, least)
    if trip_count is None or versions == list(least):
        return tuple(versions)

    def cycles(candidate: list[int]) -> float:
        waits = waits_for(problem.conflicts, dict(zip(problem.buffers, candidate, strict=True)))
        return loop_cycles(problem.tasks, [*waits, *problem.waits], trip_count)

    good_enough = cycles(versions) * _TOLERATED_SLOWDOWN
    for group in _equivalent_buffers(problem):
        while True:
            fewer = [max(least[n], v - 1) if n in group else v for n, v in enumerate(versions)]
            if fewer == versions or cycles(fewer) > good_enough:
                break
            versions = fewer
    return tuple(versions)


def with_version_per_pipe(problem: LoopProblem, given: Sequence[int]) -> tuple[int, ...]:
    """Gives each group of buffers a further version in turn, up to one for each pipe that uses it.

    The plan of a kernel that reduces counts on that. It may have room for a second version in its
    loads and not in its stores, or for a third only in a buffer that is both loaded and stored.
    """
    versions, buffers = list(given), list(problem.buffers.values())
    gaining = gaining_from_versions(problem.conflicts, [task.pipe for task in problem.tasks])
    uses = {
        (each.storage, problem.tasks[task].pipe)
        for each in problem.conflicts
        for task in (each.src, each.dst)
    }
    pipes = Counter(storage for storage, _ in uses if storage in gaining)
    wanted = [min(pipes[each], b.max_versions) for each, b in problem.buffers.items()]
    groups = sorted(_equivalent_buffers(problem), key=min)
    for level, group in product(range(2, max(wanted, default=1) + 1), groups):
        raised = [
            max(v, min(level, wanted[n])) if n in group else v for n, v in enumerate(versions)
        ]
        used = Counter[str]()
        for buffer, count in zip(buffers, raised, strict=True):
            used[buffer.memory] += count * buffer.size
        if all(used[memory] <= room for memory, room in problem.capacities.items()):
            versions = raised
    return tuple(versions)


def _most_that_fit(problem: LoopProblem, least: Sequence[int]) -> list[int]:
    """Raises the versions of the buffers in each memory evenly, for as long as they fit."""
    buffers, versions = list(problem.buffers.values()), list(least)
    gaining = gaining_from_versions(problem.conflicts, [task.pipe for task in problem.tasks])
    most = [b.max_versions if each in gaining else 1 for each, b in problem.buffers.items()]
    for memory, room in problem.capacities.items():
        held = [number for number, buffer in enumerate(buffers) if buffer.memory == memory]
        for level in range(2, max(most, default=1) + 1):
            raised = {n: max(least[n], min(level, most[n])) for n in held}
            if sum(count * buffers[n].size for n, count in raised.items()) <= room:
                versions = [raised.get(n, count) for n, count in enumerate(versions)]
    return versions


def _equivalent_buffers(problem: LoopProblem) -> list[set[int]]:
    """Groups the buffers that stall the same tasks, with the largest group in bytes first.

    A further version helps only if every buffer of a group gets it.
    """
    groups: dict[frozenset[tuple[int, int]], set[int]] = {}
    sizes = [buffer.size for buffer in problem.buffers.values()]
    carried = [each for each in problem.conflicts if each.carried]
    for number, storage in enumerate(problem.buffers):
        key = frozenset((each.src, each.dst) for each in carried if each.storage == storage)
        groups.setdefault(key, set()).add(number)
    return sorted(groups.values(), key=lambda group: -sum(sizes[number] for number in group))
