"""Linearizes a dataflow graph into the loads, steps and stores that one iteration performs."""

from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from bcast.analysis.liveness.graph import Graph


class ActionKind(Enum):
    """An action either loads an input, computes a step, or stores an output."""

    LOAD = auto()
    COMPUTE = auto()
    STORE = auto()


class Action(NamedTuple):
    """Describes one load, step or store, with the values that it reads and writes."""

    kind: ActionKind
    subject: int
    """This is the node that is computed, or the value that is loaded or stored."""
    reads: tuple[int, ...]
    writes: tuple[int, ...]


def flow(graph: Graph) -> list[Action]:
    """Returns the graph's nodes in order, each after the loads that it needs, and the stores.

    A node that writes nothing is left out.
    """
    actions: list[Action] = []
    present: set[int] = set()
    unstored = list(graph.outputs)

    def load(values: Sequence[int]) -> None:
        for value in values:
            if value not in present:
                present.add(value)
                actions.append(Action(ActionKind.LOAD, value, (), (value,)))

    def store_ready_outputs() -> None:
        for value in list(unstored):
            if value in present and present.issuperset(graph.outputs[value]):
                unstored.remove(value)
                actions.append(Action(ActionKind.STORE, value, (value,), ()))

    def compute(index: int) -> None:
        node = graph.nodes[index]
        if node.writes:
            actions.append(Action(ActionKind.COMPUTE, index, node.reads, node.writes))
        present.update(node.writes)

    # Loop-invariant steps that read nothing can run while the first loads are under way.
    prepared = 0
    for node in graph.nodes:
        if node.reads or not graph.invariant.issuperset(node.writes):
            break
        compute(prepared)
        prepared += 1
    if graph.early_loads:
        taken = (value for node in graph.nodes for value in node.reads)
        load([value for value in (*taken, *unstored) if value not in graph.writer])
    for index, node in enumerate(graph.nodes[prepared:], prepared):
        load(node.reads)
        is_invariant = node.writes and graph.invariant.issuperset(node.writes)
        if is_invariant and index + 1 < len(graph.nodes):
            # This step is loop-invariant and runs only in the first iteration, so it should not
            # separate loads that are adjacent in the other iterations.
            load([value for value in graph.nodes[index + 1].reads if value not in graph.writer])
        compute(index)
        if graph.early_stores:
            store_ready_outputs()
    for copied in list(unstored):
        load([copied])
        if graph.early_stores:
            store_ready_outputs()
    store_ready_outputs()
    return actions
