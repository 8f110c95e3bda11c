"""Searches the ways to run a graph as a sequence of steps.

A state is the set of nodes done so far; what is live follows from it. Each state keeps the ways
of reaching it that no other beats in both peak and number of steps.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from bcast.passes.liveness.graph import Graph, Step, mask_of
from bcast.support.budget import Budget


class Route(NamedTuple):
    peak: int
    steps: int
    last: tuple[int, ...] = ()
    before: "Route | None" = None

    def then(self, nodes: tuple[int, ...], buffers: int) -> "Route":
        return Route(max(self.peak, buffers), self.steps + 1, nodes, self)

    def groups(self) -> list[tuple[int, ...]]:
        groups, route = [], self
        while route.before is not None:
            groups.append(route.last)
            route = route.before
        return groups[::-1]


@dataclass(frozen=True)
class RouteSearch:
    graph: Graph
    buffers: Callable[[Step], int | None]
    """How many buffers a step holds, or None if its nodes cannot be one step."""
    most_nodes: int
    ceiling: int
    floor: int = 0
    """A peak that every route has anyway."""
    keep_order: bool = False
    """Only cut the graph's own order into steps."""
    beam: int | None = None
    """Keep this many states of each size."""

    def run(self, budget: Budget) -> list[Route]:
        """The unbeaten routes whose peak is within the ceiling."""
        count = len(self.graph.nodes)
        by_size: list[dict[int, tuple[int, list[Route]]]] = [{} for _ in range(count + 1)]
        by_size[0][0] = 0, [Route(self.floor, 0)]
        for size in range(count):
            states = list(by_size[size].items())
            if self.beam is not None:
                states.sort(key=lambda state: (state[1][1][0].peak, state[1][0].bit_count()))
            for done, (live, routes) in states[: self.beam]:
                for step in self._steps(done, live, budget):
                    buffers = self.buffers(step)
                    if buffers is not None and buffers <= self.ceiling:
                        reached = by_size[size + len(step.nodes)]
                        _, front = reached.setdefault(done | mask_of(step.nodes), (step.live, []))
                        for route in routes:
                            _offer(front, route.then(step.nodes, buffers))
        return next((routes for _, routes in by_size[count].values()), [])

    def _steps(self, done: int, live: int, budget: Budget) -> Iterator[Step]:
        """Each set of nodes that can run next, once, with its members in ascending order."""
        graph = self.graph
        growing: list[tuple[int, ...]] = [()]
        while growing:
            nodes = growing.pop()
            covered = done | mask_of(nodes)
            if self.keep_order:
                candidates = range(len(graph.nodes))[covered.bit_length() :][:1]
            else:
                candidates = range(nodes[-1] + 1 if nodes else 0, len(graph.nodes))
            budget.spend(len(candidates) // 32)
            for node in candidates:
                if covered >> node & 1 or graph.needs[node] & ~covered:
                    continue
                budget.spend(1 + len(nodes) // 4)
                step = graph.step(done, live, (*nodes, node))
                yield step
                # Growing a step never gives back the room that its operands take.
                operands = (step.held & ~step.written).bit_count()
                if len(step.nodes) < self.most_nodes and operands <= self.ceiling:
                    growing.append(step.nodes)


def _offer(front: list[Route], new: Route) -> None:
    if not any(old.peak <= new.peak and old.steps <= new.steps for old in front):
        front[:] = [old for old in front if old.peak < new.peak or old.steps < new.steps]
        front.append(new)
