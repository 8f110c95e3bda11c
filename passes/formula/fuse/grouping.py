"""Partitions a dataflow graph into steps, on plain data."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from bcast.analysis.liveness.graph import Graph, Step, mask_of
from bcast.analysis.liveness.order import final_peak
from bcast.analysis.liveness.search import StepBuffers, StepSearch, StepSequence
from bcast.support.budget import Budget, BudgetSpent

_LONGEST_SEARCHED_CUT = 8


class Groupings(NamedTuple):
    """Holds the ways to partition a graph that a search has found."""

    sequences: list[StepSequence]
    proven: bool
    """This is set if they include every optimal trade-off between the peak and the number of steps.
    """


def find_groupings(
    graph: Graph,
    buffers: StepBuffers,
    most_nodes: int,
    ceiling: int,
    budget: int,
    may_join: Callable[[tuple[int, ...]], bool] = lambda nodes: True,
) -> Groupings:
    """Searches all orders and partitions, and falls back on heuristics if `budget` runs out.

    `ceiling` must be at least the peak of the graph's own order with nothing fused.
    """
    search = StepSearch(graph, buffers, most_nodes, ceiling, final_peak(graph), may_join=may_join)
    if not search.exceeds(budget):
        with suppress(BudgetSpent):
            return Groupings(search.run(Budget(budget)), proven=True)
    cuts = search._replace(keeps_order=True, most_nodes=min(most_nodes, _LONGEST_SEARCHED_CUT))
    return Groupings([*cuts.run(Budget.unlimited()), _longest_first(search)], proven=False)


def find_cuts(graph: Graph, buffers: StepBuffers, most_nodes: int) -> list[StepSequence]:
    """Returns the Pareto-optimal ways to cut the graph's own order into steps."""
    search = StepSearch(
        graph, buffers, most_nodes, sys.maxsize, final_peak(graph), keeps_order=True
    )
    return search.run(Budget.unlimited())


def _longest_first(search: StepSearch) -> StepSequence:
    """Keeps the graph's order, and greedily makes each step as long as is allowed."""
    graph, sequence, done, live = search.graph, StepSequence(search.floor, 0), 0, 0

    def attempt(length: int) -> tuple[Step, int] | None:
        first = done.bit_length()
        if length > min(search.most_nodes, len(graph.nodes) - first):
            return None
        step = graph.step(done, live, tuple(range(first, first + length)))
        buffers = search.buffers(step, Budget.unlimited())
        return None if buffers is None or buffers > search.ceiling else (step, buffers)

    while done.bit_length() < len(graph.nodes):
        best = attempt(1)
        assert best is not None
        growth = 1
        while growth:
            longer = attempt(len(best[0].nodes) + growth)
            best, growth = (best, growth // 2) if longer is None else (longer, growth * 2)
        step, buffers = best
        sequence, done, live = (
            sequence.then(step.nodes, buffers),
            done | mask_of(step.nodes),
            step.live,
        )
    return sequence
