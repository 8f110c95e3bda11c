"""Predicts the buffers of a kernel that reduces, with the analysis that buffer assignment uses."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from bcast.analysis.capacity import BufferRow, fitted_bytes
from bcast.analysis.formula import Formula
from bcast.analysis.liveness.buffers import assign_buffers
from bcast.analysis.liveness.flow import ActionKind, flow
from bcast.analysis.tiles.reducing import (
    LONGEST_TILE,
    ReductionCapacities,
    may_merge,
    once_computed,
    reads_in_registers,
    reducing_shortcuts,
    sized_plan,
    transposed_plan,
    transposition_aid,
)
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.reductions import PairedTerms
from bcast.dialects.bcast.target import target_of
from bcast.shapes.frame.reduced import Direction
from bcast.targets.reduction_costs import LEVELS

_MOST_USEFUL_VERSIONS = 3


class Buffering(NamedTuple):
    """Says how many `versions` the buffers of the copies have.

    Only one that is both filled and emptied can use more than two. With `short_tasks`, an input
    that all rows share has just one.
    """

    versions: int
    short_tasks: bool = False
    single_stores: bool = False
    """If this is true, a buffer that is only stored has one version too."""


class _SharedBuffer(NamedTuple):
    """Holds what is known of a buffer before the size of its tiles is."""

    name: str
    values: list[int]
    value_names: list[str]
    versions: int


class ReductionBuffers:
    """Holds the buffers of the kernel for one direction, whatever the size of its tiles."""

    transposes = False

    def __init__(self, formula: Formula, base: Plan, direction: Direction):
        self.formula, self._base, self._target = formula, base, target_of(formula.func)
        self.direction, self._carried = direction, {*formula.results, *once_computed(formula)[1]}
        private = formula.adaptable_inputs if reads_in_registers(formula) else ()
        shortcuts = reducing_shortcuts(formula, direction, self.transposes)
        self._graph = formula.graph_for(base, shortcuts, invariant={*private, *self._carried})
        self.actions = flow(self._graph)
        self._groups: dict[ReductionCapacities, dict[int, list[int]]] = {}
        self._versioned: dict[tuple[ReductionCapacities, Buffering], list[_SharedBuffer]] = {}
        self.buffer_of = {
            value: buffer
            for buffer, group in self._sharing(self._room(LONGEST_TILE)).items()
            for value in group
        }
        assert formula.reduced_frame is not None
        is_shared = formula.reduced_frame.is_shared_by_results
        self.shared = {n for n, load in formula.loads.items() if is_shared(load.tensor)}
        """If a tile holds whole rows, only the first loads or computes these values."""
        for action in (each for each in self.actions if each.kind is ActionKind.COMPUTE):
            if action.reads and self.shared.issuperset(action.reads):
                self.shared.update(action.writes)

    def plan(self, elements: int) -> Plan:
        """Returns the plan whose tiles have room for so many elements."""
        return sized_plan(self._base, elements)

    def bytes(self, elements: int, buffering: Buffering, shared_as: int = LONGEST_TILE) -> int:
        return sum(row.bytes for row in self.rows(elements, buffering, shared_as))

    def rows(
        self, elements: int, buffering: Buffering, shared_as: int = LONGEST_TILE
    ) -> list[BufferRow]:
        """Describes each buffer with its versions, if tiles share as those of `shared_as` do."""
        return self._rows(self._room(elements), buffering, self._room(shared_as))

    def is_no_larger(self, room: ReductionCapacities, planned: ReductionCapacities) -> bool:
        """Tells whether tiles of `room` take no more of UB than the planned ones, however buffered.

        Smaller tiles may take more, because they share their buffers differently.
        """

        def size(of: ReductionCapacities, versions: int) -> int:
            return sum(row.bytes for row in self._rows(of, Buffering(versions), of))

        return all(size(room, n) <= size(planned, n) for n in range(1, _MOST_USEFUL_VERSIONS + 1))

    def _rows(
        self, room: ReductionCapacities, buffering: Buffering, shared_as: ReductionCapacities
    ) -> list[BufferRow]:
        formula, target, rows = self.formula, self._target, []
        for buffer in self._buffers(shared_as, buffering):
            bits = max([room.of(formula, n) * formula.element_bits[n] for n in buffer.values])
            size = fitted_bytes(bits // 8, target) * buffer.versions
            rows.append(BufferRow(buffer.name, size, buffer.value_names))
        for name, count in self._further_tiles(room):
            size = fitted_bytes(count * target.compute_bytes, target)
            rows.append(BufferRow(f"b{len(rows)}", size, [name]))
        return rows

    def _buffers(self, room: ReductionCapacities, buffering: Buffering) -> list[_SharedBuffer]:
        """Returns the buffers that tiles of `room` share, which a search asks for at many sizes."""
        if (key := (room, buffering)) not in self._versioned:
            self._versioned[key] = [
                _SharedBuffer(
                    f"b{buffer}",
                    values,
                    list(map(self.formula.name, values)),
                    self._versions(values, buffering),
                )
                for buffer, values in self._sharing(room).items()
            ]
        return self._versioned[key]

    def _versions(self, values: list[int], buffering: Buffering) -> int:
        """Returns the number of versions of the buffer that holds these values."""
        formula, own = self.formula, set(values) - self._carried
        is_reduced = formula.reduced.issuperset(values)
        if buffering.single_stores and own.isdisjoint(formula.loads) and not is_reduced:
            return 1
        if buffering.short_tasks and not self.shared.isdisjoint(values):
            return 1
        copies = sum(not own.isdisjoint(each) for each in (formula.loads, formula.stores))
        return min(max(buffering.versions, 2 * is_reduced), 1 + copies)

    def _sharing(self, room: ReductionCapacities) -> dict[int, list[int]]:
        """Returns each buffer's values. Small tiles share differently, as they are more alike."""
        if room not in self._groups:
            groups = self._groups.setdefault(room, {})
            sizes = [room.of(self.formula, value) for value in range(len(self.formula.values))]
            buffer_of = assign_buffers(self._graph, self.actions, False, True, sizes)
            for value, buffer in buffer_of.items():
                groups.setdefault(buffer, []).append(value)
        return self._groups[room]

    def _room(self, elements: int) -> ReductionCapacities:
        plan = self.plan(elements)
        return ReductionCapacities.planned(plan, self.direction, self._target, self.transposes)

    def _further_tiles(self, room: ReductionCapacities) -> Iterator[tuple[str, int]]:
        """Yields the name and the capacity of each tile that combines pieces or cores."""
        formula, has_scratch = self.formula, bool(self.formula.reduction_scratch)
        yield from ((f"{formula.name(n)}_totals", LEVELS * room.swept) for n in formula.results)
        # A kernel for a batch gathers each result in a tile of its own.
        types = [formula.tile_element(result) for result in formula.results]
        for _ in types if formula.signature.has_lists else set(types):
            yield "partials", room.gathered
            yield from [("partials_scratch", room.gathered)] * has_scratch
        if not may_merge(formula, self.direction, self.transposes):
            return
        yield from [("rebased", room.table)] * (1 + has_scratch)
        for second, first in formula.sweeps.pairs.items():
            yield from ((f"{formula.name(n)}_table", room.table) for n in (first, second))
            if formula.results[second].terms is PairedTerms.DEVIATIONS:
                yield from (("terms", room.block), ("terms_table", room.table))


class TransposingBuffers(ReductionBuffers):
    """Adds an image for each full tensor, and what transposes it each way."""

    transposes = True

    def plan(self, elements: int) -> Plan:
        return transposed_plan(replace(self._base, transposed_elems=elements))

    def bytes(self, elements: int, buffering: Buffering, shared_as: int = LONGEST_TILE) -> int:
        formula = self.formula
        copied = [*formula.loads, *(value for value, to in formula.stores.items() for _ in to)]
        full = [formula.tile_element(value) for value in copied if value not in formula.reduced]
        aids = {transposition_aid(of, elements, self._target) for of in full}
        images = buffering.versions * elements * sum(of.bytes for of in full)
        return (
            super().bytes(elements, Buffering(1), shared_as)
            + images
            + 2 * sum(of.bytes * size for of, size in aids)
        )
