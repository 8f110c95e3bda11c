"""Describes the dataflow of one tile, and computes the buffers that each step keeps live.

Values and nodes are numbers, and sets of them are bit masks. A value that no node writes is an
input, and is loaded just before its first use. An output is stored at the end or, with early
stores, as soon as it may be.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import islice
from typing import NamedTuple

_EVERY_VALUE = -1


def mask_of(members: Iterable[int]) -> int:
    """Returns the bit mask in which exactly these bits are set."""
    mask = 0
    for member in members:
        mask |= 1 << member
    return mask


def members_of(mask: int) -> Iterator[int]:
    """Yields the positions of the bits that are set, in ascending order."""
    while mask:
        lowest = mask & -mask
        yield lowest.bit_length() - 1
        mask ^= lowest


@lru_cache(maxsize=4096)
def lowest_members(mask: int, most: int | None) -> tuple[int, ...]:
    """Returns the first members of a set. It is cached, since the same sets recur often."""
    return tuple(islice(members_of(mask), most))


class Node(NamedTuple):
    """A node is one operation of the graph, with the values that it reads and writes."""

    reads: tuple[int, ...]
    writes: tuple[int, ...]
    overwritable: tuple[int, ...] = ()
    """Its results may take the buffers of these values, if it is their last reader."""
    tied: int | None = None
    """Its result must take the buffer of this value."""
    sources: Mapping[int, frozenset[int]] = {}
    """This maps a result that depends on only some of `reads` to those values. If the result
    overwrites any other operand, it needs a memory barrier.
    """

    def depends_on(self, result: int, operand: int) -> bool:
        """Tells whether `result` is computed from `operand`."""
        return operand in self.sources.get(result, self.reads)


class Step(NamedTuple):
    """A step is a group of nodes that run as one. The fields after `nodes` are sets of values."""

    nodes: tuple[int, ...]
    written: int
    """These results are used after the step, so each needs a buffer."""
    dying: int
    """These operands have their last use in the step."""
    held: int
    """These values occupy a buffer during the step, if nothing is computed in place."""
    live: int
    """These values still occupy a buffer after the step."""


class Graph:
    """Holds the dataflow graph of one tile, whose `nodes` must be in a topological order.

    `outputs` maps each stored value to the inputs that must be loaded before it is stored, because
    the caller may have passed their memory for it. `widths` has each value's element size, if the
    sizes differ: a result can be written only over an operand of its own width. A value that is
    `invariant` outlives the iteration, so its buffer holds nothing else. With `early_loads`,
    every input is loaded before the first node.
    """

    def __init__(
        self,
        nodes: Sequence[Node],
        outputs: Mapping[int, Sequence[int]],
        early_stores: bool,
        widths: Sequence[int] = (),
        invariant: frozenset[int] = frozenset(),
        early_loads: bool = False,
    ):
        self.nodes, self.outputs, self.widths, self.invariant = nodes, outputs, widths, invariant
        self.early_stores, self.early_loads = early_stores, early_loads
        by_width = [mask_of(v for v, w in enumerate(widths) if w == each) for each in set(widths)]
        self._width_classes = by_width or [_EVERY_VALUE]
        self.reads = [mask_of(node.reads) for node in nodes]
        self.writes = [mask_of(node.writes) for node in nodes]
        self.overwritable = [
            mask_of({*node.overwritable} - invariant if node.tied is None else [node.tied])
            for node in nodes
        ]
        self.writer = {value: index for index, node in enumerate(nodes) for value in node.writes}
        self.readers: dict[int, int] = {}
        for index, node in enumerate(nodes):
            for value in node.reads:
                self.readers[value] = self.readers.get(value, 0) | 1 << index
        self.needs = [
            mask_of(self.writer[value] for value in node.reads if value in self.writer)
            | (0 if node.tied is None else self.readers[node.tied] & ~(1 << index))
            for index, node in enumerate(nodes)
        ]
        """For each node, this is the set of nodes that must run before it."""
        self.sources = mask_of(node for node, needs in enumerate(self.needs) if not needs)
        """These nodes can run first."""
        self.stored = mask_of(outputs)
        inputs = {*self.readers, *outputs} - self.writer.keys()
        self.loaded_at_start = mask_of(inputs) if early_loads else 0
        self._in_place_outputs = mask_of(value for value, replaced in outputs.items() if replaced)
        """These outputs cannot be stored until some inputs have been loaded."""
        self._stored_last = 0 if early_stores else self.stored

    def reordered(self, order: Sequence[int]) -> "Graph":
        """Returns the same graph with its nodes in `order`."""
        nodes = [self.nodes[index] for index in order]
        return Graph(
            nodes, self.outputs, self.early_stores, self.widths, self.invariant, self.early_loads
        )

    def ready_after(self, ready: int, done: int, nodes: Iterable[int]) -> int:
        """Returns the nodes that can run next, now that `nodes` have joined `done`.

        `ready` is the set of nodes that could run before they did.
        """
        for node in nodes:
            for successor in self._successors[node]:
                if not self.needs[successor] & ~done:
                    ready |= 1 << successor
        return ready & ~done

    @cached_property
    def _successors(self) -> list[list[int]]:
        successors: list[list[int]] = [[] for _ in self.nodes]
        for node, needs in enumerate(self.needs):
            for needed in members_of(needs):
                successors[needed].append(node)
        return successors

    @cached_property
    def _readers_of_touched(self) -> list[list[tuple[int, int]]]:
        """For each node, this lists each value that it touches, as a set, with its readers."""
        return [
            [(1 << value, self.readers.get(value, 0)) for value in (*node.reads, *node.writes)]
            for node in self.nodes
        ]

    def neighbors(self, node: int) -> int:
        """Returns the nodes on which it depends how running `node` changes the live values."""
        if self._in_place_outputs:
            # Any load may let an output be stored that has been waiting for it.
            return (1 << len(self.nodes)) - 1
        found = 0
        for _, readers in self._readers_of_touched[node]:
            found |= readers
        return found

    def step(self, done: int, live: int, nodes: tuple[int, ...]) -> Step:
        """Returns the step that runs `nodes`, after `done` has run and left `live` in buffers."""
        reads = writes = read_later = 0
        after = done
        for node in nodes:
            reads |= self.reads[node]
            writes |= self.writes[node]
            after |= 1 << node
        reads &= ~writes
        touched, left = reads | writes, ~after
        for node in nodes:
            for value, readers in self._readers_of_touched[node]:
                if readers & left:
                    read_later |= value
        unstored = unstored_after = self._stored_last
        if self._in_place_outputs:
            waiting = live & self._in_place_outputs
            touched |= waiting
            read_later |= mask_of(v for v in members_of(waiting) if self.readers.get(v, 0) & left)
            unstored |= self._awaiting_loads(done, waiting)
            unstored_after |= self._awaiting_loads(after, touched & self._in_place_outputs)
        # A single node needs a buffer even for a result that nothing reads.
        written = writes if len(nodes) == 1 else writes & (read_later | self.stored)
        held = live | reads | written
        dying = reads & ~(read_later | unstored | self.stored & ~live)
        freed = touched & ~(read_later | unstored_after)
        return Step(nodes, written, dying, held, held & ~freed)

    def _awaiting_loads(self, done: int, outputs: int) -> int:
        """Returns the `outputs` that replace an input that is not loaded once `done` has run."""
        return mask_of(
            value
            for value in members_of(outputs)
            if not all(self.readers.get(source, 0) & done for source in self.outputs[value])
        )

    def buffers(self, step: Step) -> int:
        """Returns the number of buffers that a step needs, with results in place where allowed."""
        reusable = 0
        for node in step.nodes:
            reusable |= self.overwritable[node] & step.dying
        count = step.held.bit_count()
        for width_class in self._width_classes if reusable else ():
            if (written := step.written & width_class) and (taken := reusable & width_class):
                count -= min(written.bit_count(), taken.bit_count())
        return count

    def same_width(self, a: int, b: int) -> bool:
        """Tells whether two values have elements of one size."""
        return not self.widths or self.widths[a] == self.widths[b]

    def replay(self, groups: Iterable[tuple[int, ...]]) -> Iterator[Step]:
        """Yields the step for each group of nodes, when the groups run in this order."""
        done, live = 0, self.loaded_at_start
        for nodes in groups:
            step = self.step(done, live, nodes)
            yield step
            done, live = done | mask_of(nodes), step.live
