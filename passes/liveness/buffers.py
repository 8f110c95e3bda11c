"""Gives the values of a flow their buffers."""

from collections import Counter
from collections.abc import Sequence

from bcast.passes.liveness.flow import Action, Kind
from bcast.passes.liveness.graph import Graph
from bcast.passes.liveness.levels import level_starts


def assign_buffers(
    graph: Graph, actions: Sequence[Action], share: bool, by_levels: bool = False
) -> dict[int, int]:
    """Each value's buffer, numbered from 0. Without `share`, only in-place results reuse one.

    With `by_levels`, no reuse needs a barrier of its own. Results then always share among
    themselves, since a chip with barriers has one for each instruction.
    """
    reads_left = Counter(value for action in actions for value in set(action.reads))
    starts = level_starts(graph) if by_levels else range(len(graph.nodes))
    pool, buffer_of = _Pool(graph, by_levels), dict[int, int]()
    read_in_level, freed_in_level = set[int](), list[int]()
    for action in actions:
        is_step = action.kind is Kind.COMPUTE
        if not is_step or action.subject in starts:
            pool.free += freed_in_level
            read_in_level, freed_in_level = set(), []
        reads_left.subtract(set(action.reads))
        dying = [
            v for v in dict.fromkeys(action.reads) if not reads_left[v] and v not in graph.kept
        ]
        reusable = graph.overwritable[action.subject] if is_step else 0
        for value in action.writes:
            taken = [
                each
                for each in dying
                if reusable >> each & 1
                and graph.same_width(each, value)
                and each not in read_in_level
            ]
            # Taking the input that an output replaces keeps the kernel easy to follow.
            taken.sort(key=lambda each: each not in graph.outputs.get(value, ()))
            if taken and value not in graph.kept:
                dying.remove(taken[0])
                buffer_of[value] = buffer_of[taken[0]]
            else:
                may_share = value not in graph.kept and (share or (by_levels and is_step))
                buffer_of[value] = pool.take(value, may_share, is_private=not (share or is_step))
        dying += [v for v in action.writes if not reads_left[v] and v not in graph.kept]
        freed_in_level += (buffer_of[value] for value in dying)
        read_in_level.update(action.reads)
    return buffer_of


class _Pool:
    def __init__(self, graph: Graph, by_width: bool):
        self.free: list[int] = []
        self._graph, self._by_width = graph, by_width and bool(graph.widths)
        self._widths: list[float] = []
        self._private: set[int] = set()

    def take(self, value: int, may_share: bool, is_private: bool) -> int:
        """Of those that fit, the one free for longest is the least likely to stall its writer."""
        width = self._graph.widths[value] if self._by_width else 0
        free = [each for each in self.free if each not in self._private] if may_share else []
        if not free:
            new = len(self._widths)
            self._widths.append(width)
            if is_private:
                self._private.add(new)
            return new
        buffer = min(free, key=lambda b: (self._widths[b] < width, abs(self._widths[b] - width)))
        self.free.remove(buffer)
        self._widths[buffer] = max(self._widths[buffer], width)
        return buffer


def buffer_count(buffer_of: dict[int, int]) -> int:
    return len(set(buffer_of.values()))
