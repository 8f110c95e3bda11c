"""The eight rules, reduced to the three kinds of constraint that the solver works with.

Arcs (rules 2, 3 and 8) bound the difference of two starts. Turns (6 and 7) forbid two tasks to be
close modulo II. Limits (4 and 5) bound the versions.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations
from typing import NamedTuple

from bcast.scheduling.arcs import Arc, Pace, Timetable, fastest_pace
from bcast.scheduling.model import SCALAR, Dependence, Problem, Schedule
from bcast.support.budget import Budget
from bcast.support.numbers import ceil_div


class Turns(NamedTuple):
    """`starts[b] - starts[a]` is never strictly between `-b_to_a` and `a_to_b`, modulo II."""

    a: int
    b: int
    a_to_b: int
    b_to_a: int
    via: str

    def a_first(self, laps: int) -> Arc:
        """`b` follows the instance of `a` that is `laps` iterations later."""
        return Arc(self.a, self.b, self.a_to_b, -laps, self.via)

    def b_first(self, laps: int) -> Arc:
        """`b` precedes that instance."""
        return Arc(self.b, self.a, self.b_to_a, laps, self.via)


class Resource(NamedTuple):
    """A pipe or port that serves one task at a time."""

    kind: str
    name: str
    tasks: list[int]


class Limit(NamedTuple):
    capacity: int
    buffers: list[int]


class Constraints:
    def __init__(self, problem: Problem):
        self.problem = problem
        self.holds = [task.hold for task in problem.tasks]
        self.sizes = [buffer.size for buffer in problem.buffers]

        shared = list(_shared(problem))
        self.resources = [each for each in shared if each[:2] != ("pipe", SCALAR)]
        self.exclusions = [
            Turns(each.a, each.b, each.a_to_b, each.b_to_a, "owner exclusion")
            for each in problem.exclusions
        ]

        self.fixed: list[Arc] = []
        self.through: list[list[Dependence]] = [[] for _ in problem.buffers]
        for edge in dict.fromkeys(problem.dependences):
            if edge.buffer is None:
                self.fixed.append(Arc(edge.src, edge.dst, edge.latency, edge.distance))
            else:
                self.through[edge.buffer].append(edge)
        for kind, name, tasks in shared:
            if kind == "pipe" and not problem.enable_offset:
                via = f"{name}'s window"
                self.fixed += (Arc(a, b, 1, 1, via) for a, b in permutations(tasks, 2))

        self.limits = [
            Limit(capacity, [b for b, each in enumerate(problem.buffers) if each.memory == memory])
            for memory, capacity in problem.capacities.items()
        ]
        self.most_versions = [buffer.max_versions for buffer in problem.buffers]
        """What its limit allows each buffer, and its memory when all others have one version."""
        for capacity, members in self.limits:
            spare = capacity - sum(self.sizes[b] for b in members)
            for b in members:
                if self.sizes[b]:
                    self.most_versions[b] = min(self.most_versions[b], 1 + spare // self.sizes[b])

    def versioned(self, buffer: int, versions: int, blame: int = 0) -> list[Arc]:
        return [
            Arc(edge.src, edge.dst, edge.latency, versions, "", buffer, blame)
            for edge in self.through[buffer]
        ]

    def arcs(self, versions: Sequence[int]) -> list[Arc]:
        carried = (arc for b, count in enumerate(versions) for arc in self.versioned(b, count))
        return [*self.fixed, *carried]

    def needed_versions(self, starts: Sequence[int], ii: int) -> list[int]:
        needed = []
        for edges in self.through:
            lifetime = 1
            for edge in edges:
                if (span := starts[edge.src] + edge.latency - starts[edge.dst]) > lifetime:
                    lifetime = span
            needed.append(ceil_div(lifetime, ii))
        return needed

    def last_stage(self, ii: int) -> int:
        """If any schedule exists, one needs no later stage: a path visits each task once."""
        steps = [0] * len(self.holds)
        for _, dst, latency, distance, *_ in self.arcs([1] * len(self.sizes)):
            steps[dst] = max(steps[dst], ceil_div(latency + ii - 1, ii) - distance)
        return sum(steps)

    def neighbours(self, starts: Sequence[int], ii: int) -> Iterator[Turns]:
        """The turns that imply all others, while each resource keeps this order of phases."""
        holds = self.holds
        for _, name, tasks in self.resources:
            if len(tasks) > 1:
                by_phase = sorted(tasks, key=lambda task: (starts[task] % ii, holds[task]))
                for a, b in pairwise([*by_phase, by_phase[0]]):
                    yield Turns(a, b, holds[a], holds[b], name)
        yield from self.exclusions

    def pace(self, schedule: Schedule, floor: int) -> Pace:
        """How fast the loop can run with the versions of `schedule`, and its order of turns."""
        starts, ii = schedule.starts, schedule.ii
        arcs = self.arcs(schedule.versions)
        for turns in self.neighbours(starts, ii):
            laps = (starts[turns.b] - starts[turns.a] - turns.a_to_b) // ii
            arcs += turns.a_first(laps), turns.b_first(laps + 1)
        return fastest_pace(len(starts), arcs, floor)

    def tightened(self, schedule: Schedule, floor: int) -> Schedule:
        """The same orders, with the least II from `floor` up and with no needless wait."""
        ii, starts, _ = self.pace(self._in_least_stages(schedule), floor)
        return Schedule(ii, starts, tuple(self.needed_versions(starts, ii)))

    def _in_least_stages(self, schedule: Schedule) -> Schedule:
        starts, ii = schedule.starts, schedule.ii
        table = Timetable([start % ii for start in starts], ii, Budget.unlimited())
        for src, dst, latency, distance, *_ in self.arcs(schedule.versions):
            in_phase = latency + (starts[dst] - starts[src] - latency) % ii
            table.add(Arc(src, dst, in_phase, distance))
        return Schedule(ii, tuple(table.starts), schedule.versions)


def _shared(problem: Problem) -> Iterator[Resource]:
    users: dict[tuple[str, str], list[int]] = {}
    for index, task in enumerate(problem.tasks):
        for name in task.pipes:
            users.setdefault(("pipe", name), []).append(index)
        for name in task.ports:
            users.setdefault(("port", name), []).append(index)
    return (Resource(kind, name, tasks) for (kind, name), tasks in users.items())
