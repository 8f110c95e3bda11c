"""Searches the ways to run a graph as a sequence of steps, by dynamic programming.

A state is the set of nodes that have run, which determines the values that are live. Each state
keeps a Pareto front: the ways of reaching it that no other way beats in both the peak and the
number of steps.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple, TypeAlias

from bcast.analysis.liveness.graph import Graph, Step, lowest_members, members_of
from bcast.support.budget import Budget

_NODES_IN_A_UNIT_OF_WORK = 4


class StepSequence(NamedTuple):
    """Holds a sequence of steps as a linked list, with its peak and its length.

    `last` has the nodes of the last step, and `before` is the sequence without that step.
    """

    peak: int
    steps: int
    last: tuple[int, ...] = ()
    before: "StepSequence | None" = None

    def then(self, nodes: tuple[int, ...], buffers: int) -> "StepSequence":
        """Returns this sequence extended by a step of `nodes` that needs so many buffers."""
        return StepSequence(max(self.peak, buffers), self.steps + 1, nodes, self)

    def groups(self) -> list[tuple[int, ...]]:
        """Returns the nodes of each step, from the first step to the last."""
        groups, sequence = [], self
        while sequence.before is not None:
            groups.append(sequence.last)
            sequence = sequence.before
        return groups[::-1]


StepBuffers: TypeAlias = Callable[[Step, Budget], int | None]
"""Such a function returns the number of buffers that a step needs, or None if its nodes cannot form
one step. It may charge the budget for the work of finding out.
"""


class _State(NamedTuple):
    live: int
    ready: int
    """These nodes can run next."""
    sequences: list[StepSequence]


class StepSearch(NamedTuple):
    """Describes a search in which a step has up to `most_nodes` nodes and `ceiling` buffers."""

    graph: Graph
    buffers: StepBuffers
    most_nodes: int
    ceiling: int
    floor: int = 0
    """Every sequence has at least this peak, so a lower one is no gain."""
    keeps_order: bool = False
    """Each step is a run of consecutive nodes, so only the cuts between steps are searched."""
    may_join: Callable[[tuple[int, ...]], bool] = lambda nodes: True
    """This is a quick test of several nodes. If it fails, they form a step in no state."""

    def run(self, budget: Budget) -> list[StepSequence]:
        """Returns the Pareto front of the complete sequences whose peak is within the ceiling.

        It raises `BudgetSpent` if the budget runs out first.
        """
        graph, ceiling = self.graph, self.ceiling
        by_size: list[dict[int, _State]] = [{} for _ in range(len(graph.nodes) + 1)]
        by_size[0][0] = _State(graph.loaded_at_start, graph.sources, [StepSequence(self.floor, 0)])
        for size in range(len(graph.nodes)):
            for done, state in by_size[size].items():
                sequences = state.sequences
                for nodes, after, operands in self._groups(done, state, budget):
                    length = len(nodes)
                    reached = by_size[size + length]
                    is_possible = length == 1 or self.may_join(nodes)
                    if not (is_possible or length >= _NODES_IN_A_UNIT_OF_WORK):
                        continue
                    known = reached.get(after)
                    if known and _dominates(known.sequences, sequences, operands):
                        continue
                    if length >= _NODES_IN_A_UNIT_OF_WORK:
                        budget.spend(length // _NODES_IN_A_UNIT_OF_WORK)
                    if not is_possible:
                        continue
                    step = graph.step(done, state.live, nodes)
                    buffers = self.buffers(step, budget)
                    if buffers is None or buffers > ceiling:
                        continue
                    if known is None:
                        ready = graph.ready_after(state.ready, after, nodes)
                        reached[after] = known = _State(step.live, ready, [])
                        # Charging for a state's successors now ends a hopeless search long before
                        # it would reach them.
                        budget.spend(0 if self.keeps_order else ready.bit_count())
                    for sequence in sequences:
                        _add_to_front(known.sequences, sequence, nodes, buffers)
        return next((state.sequences for state in by_size[-1].values()), [])

    def exceeds(self, work: int) -> bool:
        """Tells whether `run` is sure to need more than `work`, in a small part of that time.

        The search must try every order, and must accept any single node as a step. If the
        ceiling has room for all values, it then reaches every state. It spends a unit on each
        pair of a state and an earlier one within it, if they are at most one step apart.
        """
        graph, values = self.graph, self.graph.loaded_at_start
        for touched in *graph.reads, *graph.writes:
            values |= touched
        if values.bit_count() > self.ceiling:
            return False
        # The states are numbered by size. Each has its ready nodes, and the set of states in it.
        layer, first_of_size, numbered = {0: (graph.sources, 0)}, [], 0
        # Single nodes from the first state are free.
        pairs = -graph.sources.bit_count()
        while layer:
            first_of_size.append(numbered)
            first_in_reach = first_of_size[max(0, len(first_of_size) - 1 - self.most_nodes)]
            following: dict[int, tuple[int, int]] = {}
            for done, (ready, within) in layer.items():
                pairs += (within >> first_in_reach).bit_count()
                # Each state of the next size will be in a pair too.
                if pairs + len(following) > work:
                    return True
                with_this, numbered = within | 1 << numbered, numbered + 1
                for node in members_of(ready):
                    if known := following.get(after := done | 1 << node):
                        following[after] = known[0], known[1] | with_this
                    else:
                        following[after] = graph.ready_after(ready, after, (node,)), with_this
            layer = following
        return False

    def _groups(
        self, done: int, state: _State, budget: Budget
    ) -> Iterator[tuple[tuple[int, ...], int, int]]:
        """Yields each set of nodes that can be the next step, once and in ascending order.

        With each set come the nodes that have then run, and the number of buffers that the step
        needs before it writes.
        """
        graph, ceiling, window = self.graph, self.ceiling, 1 if self.keeps_order else None
        growing: list[tuple[tuple[int, ...], int, int, int, int]]
        growing = [((), done, state.ready, state.live, 0)]
        while growing:
            nodes, covered, ready, held, writes = growing.pop()
            first = nodes[-1] + 1 if nodes else 0
            candidates = lowest_members(ready >> first << first, window)
            if nodes or window:
                budget.spend(len(candidates))
            may_grow = len(nodes) + 1 < self.most_nodes
            for node in candidates:
                operands = held | graph.reads[node] & ~writes
                # Adding nodes to a step never frees the buffers that its operands take.
                if (count := operands.bit_count()) > ceiling:
                    continue
                group, after = (*nodes, node), covered | 1 << node
                yield group, after, count
                if may_grow:
                    then_ready = graph.ready_after(ready, after, (node,))
                    if then_ready >> node:
                        growing.append(
                            (group, after, then_ready, operands, writes | graph.writes[node])
                        )


def _dominates(front: list[StepSequence], sequences: list[StepSequence], buffers: int) -> bool:
    """Tells whether `front` gains nothing from `sequences` and one more step.

    That step needs at least `buffers` buffers.
    """
    for sequence in sequences:
        peak = sequence.peak if sequence.peak > buffers else buffers
        for old in front:
            if old.peak <= peak and old.steps <= sequence.steps + 1:
                break
        else:
            return False
    return True


def _add_to_front(
    front: list[StepSequence], sequence: StepSequence, nodes: tuple[int, ...], buffers: int
) -> None:
    """Adds `sequence` and one more step to a Pareto front, unless the front dominates that.

    It drops what the new sequence dominates.
    """
    if not front:
        front.append(sequence.then(nodes, buffers))
    elif not _dominates(front, [sequence], buffers):
        new = sequence.then(nodes, buffers)
        front[:] = [old for old in front if old.peak < new.peak or old.steps < new.steps]
        front.append(new)
