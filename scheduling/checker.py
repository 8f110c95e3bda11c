"""Judges a schedule against the rules of the model. It shares no logic with the solver."""

from collections import Counter
from collections.abc import Iterator
from itertools import combinations

from bcast.scheduling.model import Problem, Schedule


def violations(problem: Problem, schedule: Schedule) -> Iterator[str]:
    ii, starts, versions = schedule.ii, schedule.starts, schedule.versions
    tasks = problem.tasks

    if ii < problem.least_ii:
        yield f"II is {ii}, below the floor of {problem.least_ii}"
    for task in tasks:
        if task.hold > ii:
            yield f"{task.name} holds its pipe for {task.hold} cycles, longer than II"

    for edge in problem.dependences:
        distance = edge.distance if edge.buffer is None else versions[edge.buffer]
        early = starts[edge.src] + edge.latency - (starts[edge.dst] + distance * ii)
        if early > 0:
            yield f"{tasks[edge.dst].name} starts {early} cycles early for {tasks[edge.src].name}"

    used = Counter[str]()
    for buffer, count in zip(problem.buffers, versions, strict=True):
        used[buffer.memory] += count * buffer.size
        if not 1 <= count <= buffer.max_versions:
            yield f"{buffer.name} has {count} versions, not 1 to {buffer.max_versions}"
    for memory, capacity in problem.capacities.items():
        if used[memory] > capacity:
            yield f"{memory} holds {used[memory]} bytes, over its {capacity}"

    for (a, a_start), (b, b_start) in combinations(zip(tasks, starts, strict=True), 2):
        if (shared := a.resources & b.resources) and not (
            a.hold <= (b_start - a_start) % ii <= ii - b.hold
        ):
            yield f"{a.name} and {b.name} overlap on {min(shared)}"
