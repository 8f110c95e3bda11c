"""Assigns a buffer to each value that a sequence of loads, steps and stores produces."""

from collections import Counter
from collections.abc import Mapping, Sequence

from bcast.analysis.liveness.flow import Action, ActionKind
from bcast.analysis.liveness.graph import Graph
from bcast.analysis.liveness.levels import level_starts

_LARGE_SHARE = 4
"""A tile is large if fewer than so many would fill the largest."""


def assign_buffers(
    graph: Graph,
    actions: Sequence[Action],
    share: bool,
    by_levels: bool = False,
    capacities: Sequence[int] = (),
) -> dict[int, int]:
    """Returns each value's buffer. The buffers are numbered from 0.

    A result overwrites an operand on which it depends, if it can. Without `share`, that is the only
    reuse. With `share`, a value also takes any free buffer, and a result takes the buffer of an
    unrelated operand rather than a new one, at the price of a memory barrier.

    With `by_levels`, a buffer is not reused within the level that frees it, so no reuse needs a
    barrier of its own. Results then share buffers among themselves even without `share`, since a
    chip that needs barriers would otherwise take a buffer for each instruction.

    With `capacities`, which has the elements of each value's tile, only tiles of one capacity share
    a buffer, except that all the large ones may. None follows an output, whose store it would have
    to wait for. An output takes no much larger buffer, since that would need its versions.
    """
    reads_left = Counter(value for action in actions for value in set(action.reads))
    starts = level_starts(graph) if by_levels else range(len(graph.nodes))
    pool, buffer_of = _BufferPool(graph, by_levels, capacities), dict[int, int]()
    read_in_level, freed_in_level = set[int](), list[int]()
    for action in actions:
        is_step = action.kind is ActionKind.COMPUTE
        if not is_step or action.subject in starts:
            pool.free += freed_in_level
            read_in_level, freed_in_level = set(), []
        reads_left.subtract(set(action.reads))
        last_used = [
            v for v in dict.fromkeys(action.reads) if not reads_left[v] and v not in graph.invariant
        ]
        reusable = graph.overwritable[action.subject] if is_step else 0
        reusable_operands = [
            each for each in last_used if reusable >> each & 1 and each not in read_in_level
        ]
        choices = {
            value: _in_place_candidates(graph, value, reusable_operands) for value in action.writes
        }
        taken = _maximum_matching(
            {
                value: [v for v in operands if graph.nodes[action.subject].depends_on(value, v)]
                for value, operands in choices.items()
            }
        )
        if is_step and (tied := graph.nodes[action.subject].tied) is not None:
            choices, taken = {value: [] for value in action.writes}, {action.writes[0]: tied}
        for value in action.writes:
            left = [each for each in choices[value] if each not in taken.values()]
            if value not in taken and left and share and not pool.has_free:
                taken[value] = left[0]
            if value in taken:
                last_used = [each for each in last_used if each != taken[value]]
                buffer_of[value] = buffer_of[taken[value]]
            else:
                may_share = value not in graph.invariant and (share or (by_levels and is_step))
                buffer_of[value] = pool.take(value, may_share, is_private=not (share or is_step))
            if capacities and value in graph.outputs:
                pool.retire(buffer_of[value])
        scratch = [v for v in action.writes if not reads_left[v] and v not in graph.invariant]
        freed_in_level += (buffer_of[value] for value in last_used)
        # A broadcast in place seldom runs, so its scratch is worth a barrier to use again.
        is_in_place = is_step and graph.nodes[action.subject].tied is not None
        (pool.free if is_in_place else freed_in_level).extend(map(buffer_of.__getitem__, scratch))
        read_in_level.update(action.reads)
    return buffer_of


def _in_place_candidates(graph: Graph, result: int, reusable_operands: Sequence[int]) -> list[int]:
    """Returns the operands whose buffer `result` may take, with the preferred ones first."""
    if result in graph.invariant:
        return []
    operands = (each for each in reusable_operands if graph.same_width(each, result))
    # Taking the buffer of the input that an output replaces keeps the kernel easy to follow.
    return sorted(operands, key=lambda each: each not in graph.outputs.get(result, ()))


def _maximum_matching(choices: Mapping[int, Sequence[int]]) -> dict[int, int]:
    """Gives as many results as possible a distinct operand from their `choices`.

    This is the usual algorithm for a maximum bipartite matching, with augmenting paths.
    """
    operand_of: dict[int, int] = {}
    result_of: dict[int, int] = {}
    for result in choices:
        reached_from: dict[int, int] = {}
        queue = [result]
        for current in queue:
            new = [each for each in choices[current] if each not in reached_from]
            reached_from |= dict.fromkeys(new, current)
            if (free := next((each for each in new if each not in result_of), None)) is not None:
                break
            queue += (result_of[each] for each in new)
        # Each result on the path takes the operand that it reached, and gives up its own.
        while free is not None:
            current = result_of[free] = reached_from[free]
            given_up = operand_of.get(current)
            operand_of[current], free = free, given_up
    return operand_of


def needs_memory_barrier(graph: Graph, buffer_of: Mapping[int, int]) -> bool:
    """Tells whether some result overwrites an operand on which it does not depend."""
    return any(
        buffer_of[result] == buffer_of[operand] and operand not in sources
        for node in graph.nodes
        for result, sources in node.sources.items()
        for operand in node.reads
    )


class _BufferPool:
    """Tracks the free buffers, in the order in which they were freed."""

    def __init__(self, graph: Graph, by_width: bool, capacities: Sequence[int]):
        most = max(capacities, default=0)
        self._capacities = [most if n * _LARGE_SHARE > most else n for n in capacities]
        self._capacity_of: dict[int, int] = {}
        self._bits = [n * width for n, width in zip(capacities, graph.widths, strict=False)]
        self._bits_of = Counter[int]()
        self.free: list[int] = []
        self._graph, self._by_width = graph, by_width and bool(graph.widths)
        self._widths: list[float] = []
        self._private: set[int] = set()

    @property
    def has_free(self) -> bool:
        return not self._private.issuperset(self.free)

    def retire(self, buffer: int) -> None:
        """Keeps any later value from taking the buffer once it is free."""
        self._private.add(buffer)

    def take(self, value: int, may_share: bool, is_private: bool) -> int:
        """Returns a buffer for `value`. A new one that `is_private` is never reused.

        Of the free buffers that fit best, it takes the one that has been free for longest, which is
        the least likely to stall its writer.
        """
        width = self._graph.widths[value] if self._by_width else 0
        free = [each for each in self.free if each not in self._private] if may_share else []
        capacity = self._capacities[value] if self._capacities else 0
        bits = self._bits[value] if self._bits else 0
        if bits and value in self._graph.outputs:
            free = [each for each in free if self._bits_of[each] < 2 * bits]
        if not (free := [each for each in free if self._capacity_of[each] == capacity]):
            new = len(self._widths)
            self._bits_of[new] = bits
            self._capacity_of[new] = capacity
            self._widths.append(width)
            if is_private:
                self._private.add(new)
            return new
        buffer = min(free, key=lambda b: (self._widths[b] < width, abs(self._widths[b] - width)))
        self.free.remove(buffer)
        self._widths[buffer] = max(self._widths[buffer], width)
        self._bits_of[buffer] = max(self._bits_of[buffer], bits)
        return buffer


def buffer_count(buffer_of: dict[int, int]) -> int:
    """Returns the number of distinct buffers in an assignment."""
    return len(set(buffer_of.values()))
