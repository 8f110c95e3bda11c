"""Enumerates the plans of an element-wise formula that fit in UB, each with its estimate."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from bcast.analysis.steps import is_fused_instruction
from bcast.analysis.tiles.layout import row_multiple
from bcast.analysis.tiles.numbers import Integers
from bcast.analysis.tiles.run_time_tile import SMALLEST_USEFUL_TILE, TYPICAL_ELEMENTS, run_time_tile
from bcast.analysis.tiles.shortening import planning_frame
from bcast.analysis.tiles.tiling import Tiling
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Plan
from bcast.dialects.bcast.candidates import BufferReuse, Candidate, VectorChoices
from bcast.passes.pipe.schedule.problem import DEFAULT_MAX_VERSIONS
from bcast.passes.plan.kernel_model import KernelModel, KernelModeler
from bcast.passes.plan.tilings import (
    balanced,
    flat_tiling,
    row_tilings,
    tile_orders,
    tile_sizes,
    transposing_tilings,
)
from bcast.shapes import Shape
from bcast.support.numbers import ceil_div, round_down
from bcast.targets.scenarios import AS_MODELLED, SCENARIOS, Scenario

_SPACE_GAINED_BY_SMALL_INPUTS = 1.5
_LONG_TILE = 8192
"""A tile of so many elements loses little if it shrinks."""
_STEPS_WORTH_ROUNDING = 12
_VERSIONS = (1, 2, 3, 4, 6)
"""A plan has one of these numbers of versions. Each version of a buffer takes a flag id."""


class VectorEstimate(NamedTuple):
    """This is one plan of an element-wise formula, with the models that estimate it."""

    plan: Plan
    models: Sequence[KernelModel]
    """A static plan has one model, and a dynamic plan has one for each typical size."""
    ub_bytes: int

    @property
    def is_dynamic(self) -> bool:
        """Tells whether the plan is for shapes that are known only at launch."""
        return len(self.models) > 1

    @property
    def least_us(self) -> float:
        """Returns a lower bound on `microseconds` that is cheap to compute."""
        return _geometric_mean([each.least_us for each in self.models])

    @property
    def microseconds(self) -> float:
        """Returns the estimated time, as a geometric mean over the models."""
        return _geometric_mean(self.times_in(AS_MODELLED))

    def times_in(self, scenario: Scenario) -> list[float]:
        """Returns the microseconds of each model."""
        return [each.microseconds_in(scenario) for each in self.models]

    @property
    def needs_memory_barrier(self) -> bool:
        """Tells whether a vector function would need a barrier between two of its accesses."""
        return any(each.dataflow.needs_memory_barrier for each in self.models)

    @property
    def reuse(self) -> BufferReuse:
        """Returns which values may have the same buffer."""
        if self.plan.share:
            return BufferReuse.SHARED
        return BufferReuse.IN_PLACE if self.plan.in_place else BufferReuse.NONE

    def candidate(self) -> Candidate:
        """Returns the record of this plan that `bcast explain` lists."""
        plan, model = self.plan, self.models[-1]
        choices = VectorChoices(
            reuse=self.reuse,
            versions=plan.versions,
            ub_bytes=self.ub_bytes,
            flags=model.flags,
            tile=() if model.tiles.formula.frame == DYNAMIC_FRAME else model.launch_summary.tile,
            tiles_per_core=plan.tiles_per_core,
            loads=model.tiles.layout.techniques,
            early_stores=plan.early_stores,
        )
        record = Candidate.estimated(self.microseconds, model.launch_summary.traffic, choices)
        in_scenarios = map(model.microseconds_in, SCENARIOS)
        return replace(record, scenario_ns=tuple(round(us * 1e3) for us in in_scenarios))


def _geometric_mean(values: list[float]) -> float:
    return math.pow(math.prod(values), 1 / len(values))


def undominated(plans: Sequence[VectorEstimate]) -> list[VectorEstimate]:
    """Keeps one of the plans that have the same tasks and hazards: the first with most versions."""
    kept: dict[Hashable, VectorEstimate] = {}
    for each in plans:
        plan, model = each.plan, each.models[-1]
        rule = plan.tiles_per_core, plan.min_tile_elems, plan.tile_elems
        key = rule, model.tiles, model.dataflow.loop_key
        if kept.setdefault(key, each).plan.versions < plan.versions:
            kept[key] = each
    return list(kept.values())


def host_rules(versions: int, least_elements: int) -> list[tuple[int, int]]:
    """Returns the pairs of `tiles_per_core` and `min_tile_elems` that are worth comparing.

    If each tile of a core has a version of its own, no load waits for a buffer. More tiles than
    that must be longer, to hide the latencies.
    """
    if versions == 1:
        return [(1, least_elements)]
    return [(versions, least_elements), (max(8, 2 * versions), 2 * least_elements)]


class VectorSearch:
    """Enumerates plans. In `allowed`, each option is set that a plan may use."""

    def __init__(self, modeler: KernelModeler, allowed: Plan, max_buffers: int | None):
        self.modeler, self.allowed, self.max_buffers = modeler, allowed, max_buffers
        self.formula, self.target = modeler.formula, modeler.target
        self.versions = [
            n for n in _VERSIONS if n <= max(DEFAULT_MAX_VERSIONS, self.target.event_ids)
        ]
        self.simplest = replace(allowed, hoist_loads=False, in_registers=False, bypass=False)
        self.has_only_chains = not any(map(is_fused_instruction, self.formula.steps))
        self.broadcasts_scalars = None in self.formula.origins.values()

    def plans(self) -> list[VectorEstimate]:
        """Returns the plans that are worth comparing. The first is the simplest that fits."""
        if self.formula.frame == DYNAMIC_FRAME:
            return list(self._dynamic_plans())
        return list(self._static_plans(planning_frame(self.formula)))

    def _static_plans(self, frame: Shape) -> Iterator[VectorEstimate]:
        target = self.target
        reuses = self._reuse_policies(self.simplest)
        largest = [size for each in reuses for _, size in self._largest_tiles(each)]
        sizes = tile_sizes(math.prod(frame), largest, target)
        safe = flat_tiling(frame, max(1, sizes[0] // self.formula.sparsity), target)
        yield from self._with_tiling(safe, self.simplest, reuses[:1], [1])
        if self.formula.scratch or self.formula.images:
            # The probe gives each input a whole tile, but one that is broadcast in UB is smaller.
            larger = [round(size * _SPACE_GAINED_BY_SMALL_INPUTS) for size in largest]
            sizes += tile_sizes(math.prod(frame), larger, target)
        if self.formula.open_axes:
            # A tile of just one token's elements may need simpler loads than a longer one.
            token = math.prod(frame[self.formula.open_axes[-1] + 1 :])
            sizes += [token] * (SMALLEST_USEFUL_TILE <= token < max(sizes))

        broadcasts = [load.strides for load in self.formula.loads.values() if load.is_broadcast]
        small = self.allowed.in_registers and (bool(broadcasts) or self.formula.is_strided)
        base = replace(self.allowed, hoist_loads=False, in_registers=small)
        tilings = [flat_tiling(frame, size, target) for size in sizes]
        if self.formula.images:
            tilings = self._tilings_of_images(frame, sizes, base)
        elif not target.broadcast_in_transfer and (self.formula.scratch or self.formula.is_strided):
            multiple = row_multiple(self.formula, target)
            tilings += [t for size in sizes for t in row_tilings(frame, size, target, multiple)]
        elif small and self.has_only_chains:
            tilings += [each for size in sizes for each in row_tilings(frame, size, target)]
        # A tile that transposes keeps its rows, which are whole blocks of the transposed operand.
        kept = [each for each in tilings if each.by_rows and self.formula.images]
        tilings = [new for each in tilings if each not in kept for new in balanced(each, target)]
        hoisting = replace(base, hoist_loads=True)
        if self.broadcasts_scalars:
            broadcasts.append((0,) * len(frame))
        for tiling in dict.fromkeys(tilings + kept):
            is_hoisted_for_free = False
            for ordered in tile_orders(tiling, broadcasts) if self.allowed.hoist_loads else ():
                # An open axis may be short, which would leave a core group without work.
                if set(ordered.group_axes).isdisjoint(self.formula.open_axes):
                    plans = list(self._with_tiling(ordered, hoisting, reuses, self.versions))
                    is_hoisted_for_free |= bool(plans) and not ordered.group_axes
                    yield from plans
            if not is_hoisted_for_free:
                yield from self._with_tiling(tiling, base, reuses, self.versions)

    def _tilings_of_images(self, frame: Shape, sizes: list[int], plan: Plan) -> list[Tiling]:
        """Returns tilings of these sizes, and of smaller ones while the images overflow UB."""
        formula, target = self.formula, self.target
        strides = [formula.access_of(each.operands[0]).strides for each in formula.images]
        is_transposed = any(0 < step < each[-1] for each in strides for step in each[-2:-1])
        # A transfer between cards takes one run of bytes, so the tiles of a ring stay flat.
        is_transposed &= not formula.signature.links
        multiple = row_multiple(formula, target)

        def of_size(size: int) -> list[Tiling]:
            others = transposing_tilings(frame, size, multiple) if is_transposed else ()
            return [flat_tiling(frame, size, target), *others]

        found = [each for size in sizes for each in of_size(size)]
        size, roomy = min(sizes), replace(plan, versions=DEFAULT_MAX_VERSIONS)
        while size > 1 and not all(self._fits(self.modeler.model(t, roomy)) for t in of_size(size)):
            found += of_size(size := size * 2 // 3)
        return found

    def _dynamic_plans(self) -> Iterator[VectorEstimate]:
        """Yields plans that adapt to any input being broadcast or, if none fits, simple ones."""
        loads = self.formula.loads.values()
        may_gain = self.has_only_chains and any(
            each.is_broadcast or each.is_dynamic or self.formula.is_strided for each in loads
        )
        if not self.target.broadcast_in_transfer or self.formula.images:
            may_gain = bool(self.formula.scratch)
        adaptive = list(self._at_typical_sizes(self.allowed)) if may_gain else []
        simple = replace(self.simplest, bypass=self.allowed.bypass)
        yield from adaptive or self._at_typical_sizes(simple)

    def _with_tiling(
        self, tiling: Tiling, base: Plan, reuses: Sequence[Plan], versions: Sequence[int]
    ) -> Iterator[VectorEstimate]:
        """Yields plans for each policy of reuse: with the most versions that fit, and with few."""
        fields: dict[str, Any] = vars(base) | {
            "tile_elems": tiling.elements,
            "row_elems": tiling.row_elems,
            "group_axes": tiling.group_axes,
        }
        for reuse in reuses:
            fields |= {key: vars(reuse)[key] for key in ("share", "in_place", "early_stores")}
            fields["versions"] = 1
            plan = Plan(**fields)
            if not self._fits(single := self.modeler.model(tiling, plan)):
                continue
            yield VectorEstimate(plan, [single], single.ub_bytes)
            fitting = max(n for n in versions if single.ub_bytes_with(n) <= self.modeler.ub_bytes)
            most = min(fitting, single.work_split.iterations)
            # Double buffering is not better than more versions, but `explain` shows what it loses.
            for count in sorted({2, most}) if most > 1 else ():
                fields["versions"] = count
                model = self.modeler.model(tiling, plan := Plan(**fields))
                yield VectorEstimate(plan, [model], model.ub_bytes)

    def _at_typical_sizes(self, base: Plan) -> Iterator[VectorEstimate]:
        for reuse in self._reuse_policies(base):
            for versions, size in self._largest_tiles(reuse):
                plan = replace(reuse, versions=versions, tile_elems=size)
                if self._fits(full := self.modeler.probe(plan, size)):
                    for tiles, min_elems in host_rules(versions, 2 * SMALLEST_USEFUL_TILE):
                        plan = replace(plan, tiles_per_core=tiles, min_tile_elems=min_elems)
                        models = [self._dense(plan, elements) for elements in TYPICAL_ELEMENTS]
                        yield VectorEstimate(plan, models, full.ub_bytes)

    def _dense(self, plan: Plan, elements: int) -> KernelModel:
        """Models a launch on dense inputs of this size, with the tile that the host would cut."""
        share = ceil_div(elements, self.target.cores)
        size = run_time_tile(Integers(), share, plan, self.target.aligned_elements)
        return self.modeler.model(Tiling.within((elements,), size), plan)

    def _reuse_policies(self, plan: Plan) -> list[Plan]:
        """Returns `plan` under each policy for reusing buffers that gives a different kernel.

        The fewest buffers are not always fastest: reuse adds hazards that versions cannot remove.
        """
        variants = [plan, replace(plan, share=False), replace(plan, share=False, in_place=False)]
        if len(self.formula.steps) > 1:
            variants.append(replace(plan, share=False, early_stores=False))
        distinct: dict[object, Plan] = {}
        for base in variants:
            dataflow = self.modeler.probe(base, self.target.register_bytes).dataflow
            distinct.setdefault((*dataflow.buffer_of.items(), *dataflow.actions), base)
        return list(distinct.values())

    def _largest_tiles(self, plan: Plan) -> Iterator[tuple[int, int]]:
        """Yields each number of versions that is worth shrinking the tile for, with that tile."""
        for versions in self.versions:
            yield versions, (size := self._largest_tile(plan, versions))
            if versions >= DEFAULT_MAX_VERSIONS and size < _LONG_TILE:
                return

    def _largest_tile(self, plan: Plan, versions: int) -> int:
        """Returns the most elements that a tile can have in UB, but at least a register's lanes."""
        target, plan = self.target, replace(plan, versions=versions)
        # No buffer is rounded up at a multiple of this many elements.
        step = target.register_bytes * 8 // min([8, *self.formula.element_bits])
        size = self.modeler.ub_bytes * step // self.modeler.probe(plan, step).ub_bytes
        size = round_down(min(size, self.modeler.most_tile_elements), target.lanes)
        if size >= _STEPS_WORTH_ROUNDING * step:
            size = round_down(size, step)
        while size % step and self.modeler.probe(plan, size).ub_bytes > self.modeler.ub_bytes:
            size -= target.lanes
        if size >= SMALLEST_USEFUL_TILE:
            size = round_down(size, target.aligned_elements) or size
        return max(size, target.lanes)

    def _fits(self, model: KernelModel) -> bool:
        within_cap = self.max_buffers is None or model.buffers <= self.max_buffers
        return (
            within_cap
            and model.ub_bytes <= self.modeler.ub_bytes
            and model.tiles.layout.is_possible
        )
