"""Sizes the buffers of a kernel that reduces. The host's rule then cuts each call's tiles to fit.

A larger tile keeps longer rows on chip, and so saves whole sweeps. The plan therefore takes the
largest tile for which every buffer that a copy fills or empties can have two versions.
"""

from bisect import bisect_right
from dataclasses import replace

from bcast.analysis.capacity import BufferRow, fitted_bytes, overflow_error, usable_ub
from bcast.analysis.formula import Formula
from bcast.analysis.liveness.buffers import assign_buffers
from bcast.analysis.liveness.flow import flow
from bcast.analysis.spreads import Shortcuts
from bcast.analysis.tiles.reducing import (
    GRANULE,
    LONGEST_TILE,
    ReductionCapacities,
    may_transpose,
    reads_in_registers,
    reducing_shortcuts,
    transposed_plan,
    transposition_aid,
)
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.passes.pipe.schedule.problem import DEFAULT_MAX_VERSIONS
from bcast.passes.plan.temporaries import name_temporaries
from bcast.support.numbers import round_up
from bcast.targets.reduction_costs import LEVELS

_LEAST_DOUBLE_BUFFERED = 512
_ELEMENTS_PER_RESULT = 16
"""A tile has room for one result for each so many elements."""
_TILES_PER_CORE = 8
_LEAST_TILE = 4096


def plan_reductions(formula: Formula, allowed: Plan) -> None:
    """Attaches a plan to the formula's function. It uses the options that are set in `allowed`."""
    most_versions = allowed.versions or DEFAULT_MAX_VERSIONS
    base = replace(
        allowed,
        early_loads=True,
        level_order=True,
        share=False,
        tiles_per_core=_TILES_PER_CORE,
        min_tile_elems=_LEAST_TILE,
    )
    buffers = _Buffers(formula, base)
    sizes = range(GRANULE, LONGEST_TILE + 1, GRANULE)
    room = usable_ub(formula.func)
    for versions, least in (min(2, most_versions), _LEAST_DOUBLE_BUFFERED), (1, GRANULE):
        fitting = sizes[: bisect_right(sizes, room, key=lambda n: buffers.bytes(n, versions))]
        if fitting and fitting[-1] >= least:
            plan = replace(buffers.plan(fitting[-1]), versions=most_versions)
            transposed = _transposed_size(formula, base, sizes[: len(fitting)], room)
            replace(plan, transposed_elems=transposed).attach(formula.func)
            if not target_of(formula.func).register_chains:
                name_temporaries(formula, buffers.buffer_of)
            return
    raise overflow_error(formula.func, "UB", room, buffers.rows(GRANULE, 1))


def _transposed_size(formula: Formula, base: Plan, sizes: range, room: int) -> int:
    """Returns the largest size that fits for the kernel that transposes, or 0 if there is none."""
    if not may_transpose(formula, sizes[-1]):
        return 0
    buffers = _TransposingBuffers(formula, base)
    size = GRANULE * bisect_right(sizes, room, key=lambda n: buffers.bytes(n, 2))
    return size if may_transpose(formula, size) else 0


class _Buffers:
    """Predicts the buffers of the kernel, with the analysis that buffer assignment uses."""

    def __init__(self, formula: Formula, base: Plan):
        assert formula.reduced_frame is not None
        self._formula, self._base, self._target = formula, base, target_of(formula.func)
        # The kernel for columns needs the more room.
        self._direction = formula.reduced_frame.directions[-1]
        private = formula.adaptable_inputs if reads_in_registers(formula) else ()
        graph = formula.graph_for(base, self._shortcuts(), invariant=private)
        room = ReductionCapacities.planned(self.plan(LONGEST_TILE), self._direction, self._target)
        sizes = [room.of(formula, value) for value in range(len(formula.values))]
        self.buffer_of = assign_buffers(graph, flow(graph), False, True, sizes)
        self._values: dict[int, list[int]] = {}
        for value, buffer in self.buffer_of.items():
            self._values.setdefault(buffer, []).append(value)

    def _shortcuts(self) -> Shortcuts:
        """Returns those of the kernel for rows if there is one, whose spreads need more room."""
        assert self._formula.reduced_frame is not None
        direction = self._formula.reduced_frame.directions[0]
        return reducing_shortcuts(self._formula, direction, transposes=False)

    def plan(self, elements: int) -> Plan:
        """Returns the plan whose tiles have room for so many elements."""
        results = round_up(elements // _ELEMENTS_PER_RESULT, GRANULE)
        return replace(self._base, tile_elems=elements, reduced_elems=results)

    def bytes(self, elements: int, versions: int) -> int:
        return sum(row.bytes for row in self.rows(elements, versions))

    def rows(self, elements: int, versions: int) -> list[BufferRow]:
        """Describes each buffer. Those that copies use have so many versions."""
        formula, target, rows = self._formula, self._target, []
        room = ReductionCapacities.planned(self.plan(elements), self._direction, target)
        copied = {*formula.loads, *formula.stores} - formula.results.keys()
        for buffer, values in self._values.items():
            bits = max(room.of(formula, n) * formula.element_bits[n] for n in values)
            size = fitted_bytes(bits // 8, target) * (1 if copied.isdisjoint(values) else versions)
            rows.append(BufferRow(f"b{buffer}", size, list(map(formula.name, values))))
        totals = fitted_bytes(LEVELS * room.swept * target.compute_bytes, target)
        for result in formula.results:
            rows.append(BufferRow(f"b{len(rows)}", totals, [f"{formula.name(result)}_totals"]))
        gathered = fitted_bytes(room.gathered * target.compute_bytes, target)
        for _ in {formula.tile_element(result) for result in formula.results}:
            names = ["partials", "partials_scratch"][: 1 + bool(formula.reduction_scratch)]
            rows += [BufferRow(f"b{len(rows) + n}", gathered, [x]) for n, x in enumerate(names)]
        return rows


class _TransposingBuffers(_Buffers):
    """Adds an image for each full tensor, and what transposes it each way."""

    def _shortcuts(self) -> Shortcuts:
        frame = self._formula.reduced_frame
        assert frame is not None and frame.transposed_direction is not None
        return reducing_shortcuts(self._formula, frame.transposed_direction, transposes=True)

    def plan(self, elements: int) -> Plan:
        return transposed_plan(replace(self._base, transposed_elems=elements))

    def bytes(self, elements: int, versions: int) -> int:
        formula = self._formula
        copied = [*formula.loads, *(value for value, to in formula.stores.items() for _ in to)]
        full = [formula.tile_element(value) for value in copied if value not in formula.reduced]
        aids = {transposition_aid(of, elements, self._target) for of in full}
        images = versions * elements * sum(of.bytes for of in full)
        return super().bytes(elements, 1) + images + 2 * sum(of.bytes * size for of, size in aids)
