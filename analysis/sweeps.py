"""Finds the sweeps over the reduced axes that a formula needs, and the work of each.

If the reduced axes are longer than a tile, a result is complete only after a sweep over all their
pieces. Work that needs it waits for a later sweep, which loads and computes its other operands
again. Softmax thus has three sweeps: for the maximum, for the sum, and for the quotients.
Two successive sweeps can be *merged* into one if each reduction of the later is the second of a
pair, as that sum is.

The analysis runs on plain data. Values are the numbers that `Formula` gives them.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from bcast.analysis.liveness.graph import Node


def reduced_values(
    steps: Sequence[Node],
    results: Collection[int],
    inputs: Collection[int],
    stored: Collection[int],
    splats: Collection[int],
) -> frozenset[int]:
    """Returns the values that are constant along the reduced axes, and are kept at that size.

    Those are the `results` of reductions, the `inputs` that are known to be such values, all that
    the `stored` ones are computed from, and whatever follows from these. A value that follows from
    splats alone can have either size, and takes that of its readers.
    """
    found, uniform = {*results, *inputs, *stored}, set(splats)
    elementwise = [step for step in steps if step.writes[0] not in results]

    def add_sources() -> None:
        for step in reversed(elementwise):
            if not found.isdisjoint(step.writes):
                found.update(step.reads, step.writes)

    add_sources()
    for step in elementwise:
        if uniform.issuperset(step.reads):
            uniform.update(step.writes)
        elif all(value in found or value in uniform for value in step.reads):
            found.update(step.writes)
    add_sources()
    return frozenset(found)


class SweptStore(NamedTuple):
    """Describes the store of one output."""

    value: int
    is_reduced: bool
    replaces: Collection[int]
    """The caller may have passed the memory of these inputs for it."""


class Sweeps:
    """Numbers the sweeps from 0. The `epilogue` comes after them, and stores the reduced outputs.

    `steps` are in a topological order, and `results` are the values that reductions write. `pairs`
    maps the second result of each pair of reductions to the first.
    """

    def __init__(
        self,
        steps: Sequence[Node],
        results: Collection[int],
        stores: Mapping[str, SweptStore],
        pairs: Mapping[int, int],
    ):
        self._steps, self._results = steps, results
        depth: dict[int, int] = {}
        for step in steps:
            own = max((depth.get(value, 0) for value in step.reads), default=0)
            depth |= dict.fromkeys(step.writes, own + (step.writes[0] in results))
        self.reduced_in = {value: depth[value] - 1 for value in results}
        """This gives the sweep that computes each reduction."""
        self.reducing = 1 + max(self.reduced_in.values(), default=0)
        """This many sweeps compute reductions. One more may follow, which only stores."""
        self.stored_in = {
            name: depth.get(store.value, 0)
            for name, store in stores.items()
            if not store.is_reduced
        }
        """This gives the sweep that stores each output, or the epilogue."""
        self.count = self.epilogue = max([self.reducing, *(n + 1 for n in self.stored_in.values())])
        self.stored_in |= dict.fromkeys(stores.keys() - self.stored_in.keys(), self.epilogue)
        self.needed_in: dict[int, frozenset[int]] = {}
        """This gives the sweeps in which each value is loaded or computed, and the epilogue."""
        self._propagate(stores)
        while self._delay_stores(stores):
            self._propagate(stores)
        replaced = (n for store in stores.values() if store.is_reduced for n in store.replaces)
        self.is_epilogue_apart = self.count == self.reducing or any(
            self.count - 1 in self.needed_in.get(value, ()) for value in replaced
        )
        """If this is true, cores that share the sweeps must meet before the epilogue."""
        self.merged = next((n for n in range(self.reducing - 1) if self._may_merge(n, pairs)), None)
        """This sweep can do the work of the next one too."""
        self.pairs = {
            second: first
            for second, first in pairs.items()
            if self.reduced_in[second] - 1 == self.merged
        }
        """These are the pairs that those two sweeps compute."""

    def stage_of(self, value: int) -> int:
        """Returns the first sweep that needs the value. The epilogue counts as the last stage."""
        return min([self.reducing, *self.needed_in.get(value, ())])

    def _may_merge(self, sweep: int, pairs: Mapping[int, int]) -> bool:
        """Tells whether all that the next sweep makes can be corrected afterwards."""
        later = (value for value, n in self.reduced_in.items() if n == sweep + 1)
        are_paired = all(n in pairs and self.reduced_in[pairs[n]] == sweep for n in later)
        return are_paired and sweep + 1 not in self.stored_in.values()

    def _propagate(self, stores: Mapping[str, SweptStore]) -> None:
        needed: dict[int, frozenset[int]] = {}

        def add(values: Iterable[int], sweeps: Iterable[int]) -> None:
            for value in values:
                needed[value] = needed.get(value, frozenset()).union(sweeps)

        for name, store in stores.items():
            add([store.value], [self.stored_in[name]])
        for step in reversed(self._steps):
            if (first := step.writes[0]) in self._results:
                sweeps = frozenset([self.reduced_in[first]])
            else:
                sweeps = frozenset().union(*(needed.get(value, ()) for value in step.writes))
            needed |= dict.fromkeys(step.writes, sweeps)
            add(step.reads, sweeps)
        self.needed_in = needed

    def _delay_stores(self, stores: Mapping[str, SweptStore]) -> bool:
        """Moves each store to the last sweep that reads what it overwrites. Tells if any moved."""
        before = dict(self.stored_in)
        for name, store in stores.items():
            reads = (sweep for value in store.replaces for sweep in self.needed_in.get(value, ()))
            self.stored_in[name] = max([before[name], *(min(n, self.count - 1) for n in reads)])
        return self.stored_in != before
