"""Finds the order of a graph's nodes that keeps the fewest buffers live at once."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple, TypeAlias

from bcast.analysis.liveness.flow import ActionKind, flow
from bcast.analysis.liveness.graph import Graph, lowest_members, members_of
from bcast.support.budget import Budget, BudgetSpent

DEFAULT_BUDGET = 60_000
_BEAM = 8
_WINDOW = 4

_Path: TypeAlias = "tuple[int, _Path] | None"
"""This linked list has the nodes that have run, from the last to the first."""
_Reached: TypeAlias = tuple[int, int, int, _Path]
"""This has a state's least peak, its live values, its ready nodes and the path with that peak."""


class Order(NamedTuple):
    """Holds an order of the nodes, its peak, and whether that peak is proven to be the least."""

    nodes: list[int]
    peak: int
    proven: bool


def least_peak_order(graph: Graph, budget: int = DEFAULT_BUDGET) -> Order:
    """Returns the order with the least peak, or a good one if `budget` runs out.

    The graph's own order is kept unless another is better.
    """
    floor = final_peak(graph)
    as_given = list(range(len(graph.nodes)))
    candidates = as_given, _depth_first(graph)
    best = min((Order(c, _peak(graph, c, floor), False) for c in candidates), key=lambda o: o.peak)
    if best.peak <= max(floor, _peak_lower_bound(graph)):
        return best._replace(proven=True)
    ceiling = best.peak - 1
    with suppress(BudgetSpent):
        return (_search(graph, floor, ceiling, Budget(budget)) or best)._replace(proven=True)
    with suppress(BudgetSpent):
        nearby = graph.reordered(best.nodes)
        if found := _search(nearby, floor, ceiling, Budget(budget), is_exact=False):
            return found._replace(nodes=[best.nodes[node] for node in found.nodes])
    return best


def _search(
    graph: Graph, floor: int, ceiling: int, budget: Budget, is_exact: bool = True
) -> Order | None:
    """Returns the order with the least peak within `ceiling`, if any, by dynamic programming.

    A state is the set of nodes that have run. Unless the search `is_exact`, it keeps only the best
    few states of each size, and tries only the first few nodes that can run next.
    """
    neighbors = list(map(graph.neighbors, range(len(graph.nodes))))
    # Many states agree on a node's neighbors, and so on the buffers that the node adds and on the
    # values that it makes live or dead.
    effects: list[dict[int, tuple[int, int]]] = [{} for _ in graph.nodes]
    layer: dict[int, _Reached] = {0: (floor, graph.loaded_at_start, graph.sources, None)}
    for _ in graph.nodes:
        states, layer = list(layer.items()), {}
        if not is_exact:
            states = sorted(states, key=lambda each: (each[1][0], each[1][1].bit_count()))[:_BEAM]
        for done, (peak, live, ready, path) in states:
            candidates, count = (
                lowest_members(ready, None if is_exact else _WINDOW),
                live.bit_count(),
            )
            work = 0 if is_exact else len(candidates)
            for node in candidates:
                known = layer.get(after := done | 1 << node)
                if known and known[0] <= peak:
                    continue
                if (effect := effects[node].get(context := done & neighbors[node])) is None:
                    step = graph.step(done, live, (node,))
                    effect = effects[node][context] = graph.buffers(step) - count, live ^ step.live
                added, toggled = effect
                if (new_peak := max(peak, count + added)) > ceiling:
                    continue
                if known is None:
                    then_ready = graph.ready_after(ready, after, (node,))
                    layer[after] = new_peak, live ^ toggled, then_ready, (node, path)
                    # Charging for a state's successors now ends a hopeless search long before it
                    # would reach them.
                    work += then_ready.bit_count() if is_exact else 0
                elif new_peak < known[0]:
                    layer[after] = new_peak, known[1], known[2], (node, path)
            budget.spend(work)
    for peak, _, _, path in layer.values():
        nodes = []
        while path is not None:
            node, path = path
            nodes.append(node)
        return Order(nodes[::-1], peak, False)
    return None


def final_peak(graph: Graph) -> int:
    """Returns a peak that no order of the nodes can avoid.

    It is reached while the inputs that no node reads are copied to their outputs or, with early
    loads, once all the inputs are loaded.
    """
    if graph.early_loads:
        return graph.loaded_at_start.bit_count()
    held = peak = 0
    for action in takewhile(
        lambda each: each.kind is not ActionKind.COMPUTE, reversed(flow(graph))
    ):
        if action.kind is ActionKind.LOAD:
            peak = max(peak, held)
        held += 1 if action.kind is ActionKind.STORE else -1
    return peak


def _peak(graph: Graph, order: Sequence[int], floor: int) -> int:
    return max([floor, *map(graph.buffers, graph.replay((node,) for node in order))])


def _peak_lower_bound(graph: Graph) -> int:
    """Returns the most buffers that a single node needs, even if nothing else is live."""
    return max(
        (
            (reads | writes).bit_count() - min(writes.bit_count(), reusable.bit_count())
            for reads, writes, reusable in zip(
                graph.reads, graph.writes, graph.overwritable, strict=True
            )
        ),
        default=0,
    )


def _depth_first(graph: Graph) -> list[int]:
    """Returns Sethi and Ullman's order: the operand that needs the most buffers comes first."""
    labels: list[int] = []
    for needs in graph.needs:
        operands = sorted((labels[node] for node in members_of(needs)), reverse=True)
        labels.append(max([1, *(need + rank for rank, need in enumerate(operands))]))
    needed = 0
    for needs in graph.needs:
        needed |= needs

    order: list[int] = []
    done = 0
    pending = [node for node in reversed(range(len(labels))) if not needed >> node & 1]
    while pending:
        if missing := graph.needs[pending[-1]] & ~done:
            pending.append(max(members_of(missing), key=labels.__getitem__))
        else:
            order.append(pending.pop())
            done |= 1 << order[-1]
    return order
