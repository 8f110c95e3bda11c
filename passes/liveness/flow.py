"""Spells a graph out as loads, steps and stores, and gives their values buffers."""

from collections import Counter, deque
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from bcast.passes.liveness.graph import Graph


class Kind(Enum):
    LOAD = auto()
    COMPUTE = auto()
    STORE = auto()


class Action(NamedTuple):
    kind: Kind
    subject: int
    """The node that computes, or the value that moves."""
    reads: tuple[int, ...]
    writes: tuple[int, ...]


def flow(graph: Graph) -> list[Action]:
    """The nodes in their order, each after the loads that it needs."""
    actions: list[Action] = []
    present: set[int] = set()
    unstored = list(graph.outputs)

    def load(values: Sequence[int]) -> None:
        for value in values:
            if value not in present:
                present.add(value)
                actions.append(Action(Kind.LOAD, value, (), (value,)))

    def store_what_may_go() -> None:
        for value in list(unstored):
            if value in present and present.issuperset(graph.outputs[value]):
                unstored.remove(value)
                actions.append(Action(Kind.STORE, value, (value,), ()))

    for index, node in enumerate(graph.nodes):
        load(node.reads)
        if graph.kept.issuperset(node.writes):
            # Only the first trip does this step, so it should not part the loads of the others.
            load(
                [
                    v
                    for later in graph.nodes[index + 1 :][:1]
                    for v in later.reads
                    if v not in graph.writer
                ]
            )
        actions.append(Action(Kind.COMPUTE, index, node.reads, node.writes))
        present.update(node.writes)
        if graph.early_stores:
            store_what_may_go()
    for copied in list(unstored):
        load([copied])
        if graph.early_stores:
            store_what_may_go()
    store_what_may_go()
    return actions


def assign_buffers(graph: Graph, actions: Sequence[Action], share: bool) -> dict[int, int]:
    """Each value's buffer, numbered from 0. Without `share`, only in-place results reuse one."""
    reads_left = Counter(value for action in actions for value in set(action.reads))
    buffer_of: dict[int, int] = {}
    # The buffer that has been free for longest is the least likely to stall its next writer.
    free = deque[int]()
    count = 0
    for action in actions:
        reads_left.subtract(set(action.reads))
        dying = [value for value in dict.fromkeys(action.reads) if not reads_left[value]]
        dying = [value for value in dying if value not in graph.kept]
        reusable = graph.overwritable[action.subject] if action.kind is Kind.COMPUTE else 0
        for value in action.writes:
            taken = [
                each for each in dying if reusable >> each & 1 and graph.same_width(each, value)
            ]
            # Taking the input that an output replaces keeps the kernel easy to follow.
            taken.sort(key=lambda each: each not in graph.outputs.get(value, ()))
            if value in graph.kept:
                buffer_of[value], count = count, count + 1
            elif taken:
                dying.remove(taken[0])
                buffer_of[value] = buffer_of[taken[0]]
            elif share and free:
                buffer_of[value] = free.popleft()
            else:
                buffer_of[value], count = count, count + 1
        dying += [v for v in action.writes if not reads_left[v] and v not in graph.kept]
        free.extend(buffer_of[value] for value in dying)
    return buffer_of


def buffer_count(buffer_of: dict[int, int]) -> int:
    return len(set(buffer_of.values()))
