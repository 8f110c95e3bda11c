"""Difference constraints between start times: all that is left once every order is chosen."""

from collections.abc import Iterable, Sequence
from heapq import heappop, heappush
from typing import NamedTuple

from bcast.support.budget import Budget
from bcast.support.numbers import ceil_div


class Arc(NamedTuple):
    """`starts[dst] - starts[src] >= latency - distance * ii`."""

    src: int
    dst: int
    latency: int
    distance: int
    via: str = ""
    """The pipe, port or rule behind it, for explanations."""
    buffer: int | None = None
    """The buffer whose versions are its distance."""
    blame: int = 0
    """A bit for each decision of a search that it rests on."""


class Cycle(NamedTuple):
    """Each arc leads to the next, and the last to the first."""

    arcs: tuple[Arc, ...]

    @property
    def latency(self) -> int:
        return sum(arc.latency for arc in self.arcs)

    @property
    def distance(self) -> int:
        return sum(arc.distance for arc in self.arcs)

    @property
    def least_ii(self) -> int | None:
        """For a cycle that some II breaks. None if every larger II breaks it too."""
        return ceil_div(self.latency, self.distance) if self.distance > 0 else None


class Timetable:
    """The earliest starts that satisfy the arcs so far, at one II."""

    def __init__(self, starts: Sequence[int], ii: int, budget: Budget):
        self.starts = list(starts)
        self.ii = ii
        self._budget = budget
        self._leaving: list[list[tuple[int, int, Arc]]] = [[] for _ in starts]
        self._trail: list[int] = []

    def add(self, arc: Arc) -> Cycle | None:
        """Push tasks later until `arc` holds. If it never can, change nothing and say why."""
        starts, leaving = self.starts, self._leaving
        gap = arc.latency - arc.distance * self.ii
        if (push := starts[arc.src] + gap - starts[arc.dst]) > 0:
            # Pushes only shrink along an arc, so taking the largest first settles a task at once.
            pushes, causes = {arc.dst: push}, {arc.dst: arc}
            queue, work = [(-push, arc.dst)], 0
            while queue and arc.src not in pushes:
                negated, task = heappop(queue)
                if pushes[task] == -negated:
                    start = starts[task] - negated
                    work += 1 + len(leaving[task])
                    for dst, least, cause in leaving[task]:
                        push = start + least - starts[dst]
                        if push > 0 and push > pushes.get(dst, 0):
                            pushes[dst], causes[dst] = push, cause
                            heappush(queue, (-push, dst))
            self._budget.spend(work)
            if arc.src in pushes:
                backwards = [causes[arc.src]]
                while backwards[-1].src != arc.src:
                    backwards.append(causes[backwards[-1].src])
                return Cycle(tuple(reversed(backwards)))
            for task, push in pushes.items():
                starts[task] += push
        leaving[arc.src].append((arc.dst, gap, arc))
        self._trail.append(arc.src)
        return None

    def add_all(self, arcs: Iterable[Arc]) -> Cycle | None:
        """Stops at the first arc that cannot hold."""
        return next(filter(None, map(self.add, arcs)), None)

    def save(self) -> tuple[list[int], int]:
        return self.starts[:], len(self._trail)

    def restore(self, saved: tuple[list[int], int]) -> None:
        self.starts[:], length = saved
        while len(self._trail) > length:
            self._leaving[self._trail.pop()].pop()


class Pace(NamedTuple):
    ii: int
    starts: tuple[int, ...]
    critical: Cycle | None
    """The cycle that forbids a smaller II, unless the floor does."""


def fastest_pace(tasks: int, arcs: Iterable[Arc], floor: int) -> Pace:
    """The least II from `floor` up at which `arcs` hold. There must be one."""
    # Arcs that lead forward in source order go first, while they have nothing to push.
    ordered = sorted(arcs, key=lambda arc: (arc.distance > 0, arc.src))
    ii, critical = floor, None
    while True:
        table = Timetable([0] * tasks, ii, Budget.unlimited())
        if (broken := table.add_all(ordered)) is None:
            return Pace(ii, tuple(table.starts), critical)
        assert broken.least_ii is not None
        ii, critical = broken.least_ii, broken
