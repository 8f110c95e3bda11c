"""Enumerates the plans of an element-wise formula that fit in UB, each with its estimate."""

import math
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from bcast.analysis.steps import is_fused_instruction
from bcast.analysis.tiles.layout import row_multiple
from bcast.analysis.tiles.run_time_tile import SMALLEST_USEFUL_TILE, TYPICAL_ELEMENTS, run_time_tile
from bcast.analysis.tiles.shortening import planning_frame
from bcast.analysis.tiles.tiling import Tiling
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Plan
from bcast.dialects.bcast.candidates import BufferReuse, Candidate, VectorChoices
from bcast.passes.pipe.schedule.problem import DEFAULT_MAX_VERSIONS
from bcast.passes.plan.kernel_model import KernelModel, KernelModeler
from bcast.passes.plan.tilings import (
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
_HOST_RULES = ((3, 2048), (6, 4096), (8, 2048))
"""A dynamic plan takes one of these pairs as its `tiles_per_core` and `min_tile_elems`."""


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
    def without_versions(self) -> Hashable:
        """Returns what is equal in plans that differ only in their number of versions."""
        rule = self.plan.tiles_per_core, self.plan.min_tile_elems, self.plan.tile_elems
        return rule, self.models[-1].tiles, self.models[-1].dataflow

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
        in_scenarios = (_geometric_mean(self.times_in(each)) for each in SCENARIOS)
        return replace(record, scenario_ns=tuple(round(us * 1e3) for us in in_scenarios))


def _geometric_mean(values: list[float]) -> float:
    return math.pow(math.prod(values), 1 / len(values))


class _Reuse(NamedTuple):
    """This is a policy for reusing buffers, with the most versions that it can put to use."""

    plan: Plan
    most_versions: int


class VectorSearch:
    """Enumerates plans. In `allowed`, each option is set that a plan may use."""

    def __init__(self, modeler: KernelModeler, allowed: Plan, max_buffers: int | None):
        self.modeler, self.allowed, self.max_buffers = modeler, allowed, max_buffers
        self.formula, self.target = modeler.formula, modeler.target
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
        largest = [self._largest_tile(each, n) for each, most in reuses for n in range(1, most + 1)]
        sizes = tile_sizes(math.prod(frame), largest, target)
        safe = flat_tiling(frame, max(1, sizes[0] // self.formula.sparsity), target)
        yield from self._with_tiling(safe, self.simplest, [reuses[0]._replace(most_versions=1)])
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
        hoisting = replace(base, hoist_loads=True)
        if self.broadcasts_scalars:
            broadcasts.append((0,) * len(frame))
        for tiling in dict.fromkeys(tilings):
            yield from self._with_tiling(tiling, base, reuses)
            for ordered in tile_orders(tiling, broadcasts) if self.allowed.hoist_loads else ():
                # An open axis may be short, which would leave a core group without work.
                if set(ordered.group_axes).isdisjoint(self.formula.open_axes):
                    yield from self._with_tiling(ordered, hoisting, reuses)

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
            may_gain = self.broadcasts_scalars
        adaptive = list(self._at_typical_sizes(self.allowed)) if may_gain else []
        simple = replace(self.simplest, bypass=self.allowed.bypass)
        yield from adaptive or self._at_typical_sizes(simple)

    def _with_tiling(
        self, tiling: Tiling, base: Plan, reuses: Sequence[_Reuse]
    ) -> Iterator[VectorEstimate]:
        """Yields a plan for each policy of reuse, and each number of versions that is useful."""
        fields: dict[str, Any] = vars(base) | {
            "tile_elems": tiling.elements,
            "row_elems": tiling.row_elems,
            "group_axes": tiling.group_axes,
        }
        for reuse, most in reuses:
            fields |= {key: vars(reuse)[key] for key in ("share", "in_place", "early_stores")}
            for count in range(1, most + 1):
                fields["versions"] = count
                plan = Plan(**fields)
                model = self.modeler.model(tiling, plan)
                if not self._fits(model) or count > max(1, model.work_split.iterations):
                    break
                yield VectorEstimate(plan, [model], model.ub_bytes)

    def _at_typical_sizes(self, base: Plan) -> Iterator[VectorEstimate]:
        policies = self._reuse_policies(base)
        for reuse, versions in ((each, n) for each, most in policies for n in range(1, most + 1)):
            plan = replace(reuse, versions=versions, tile_elems=self._largest_tile(reuse, versions))
            if self._fits(full := self.modeler.probe(plan, plan.tile_elems)):
                for tiles, min_elems in _HOST_RULES if versions > 1 else [(1, 1)]:
                    plan = replace(plan, tiles_per_core=tiles, min_tile_elems=min_elems)
                    models = [self._dense(plan, elements) for elements in TYPICAL_ELEMENTS]
                    yield VectorEstimate(plan, models, full.ub_bytes)

    def _dense(self, plan: Plan, elements: int) -> KernelModel:
        """Models a launch on dense inputs of this size, with the tile that the host would cut."""
        share = ceil_div(elements, self.target.cores)
        size = run_time_tile(share, plan, self.target.aligned_elements, min, max)
        return self.modeler.model(Tiling.within((elements,), size), plan)

    def _reuse_policies(self, plan: Plan) -> list[_Reuse]:
        """Returns `plan` under each policy for reusing buffers that gives a different kernel.

        The fewest buffers are not always fastest: reuse adds hazards that versions cannot remove.
        """
        variants = [plan, replace(plan, share=False), replace(plan, share=False, in_place=False)]
        if len(self.formula.steps) > 1:
            variants.append(replace(plan, share=False, early_stores=False))
        distinct: dict[object, _Reuse] = {}
        for base in variants:
            dataflow = self.modeler.probe(base, self.target.register_bytes).dataflow
            # A buffer that is loaded, overwritten and stored stays busy for one stage longer.
            most = DEFAULT_MAX_VERSIONS + dataflow.loads_wait_for_stores
            key = *dataflow.buffer_of.items(), *dataflow.actions
            distinct.setdefault(key, _Reuse(base, most))
        return list(distinct.values())

    def _largest_tile(self, plan: Plan, versions: int) -> int:
        """Returns the most elements that a tile can have in UB, but at least a register's lanes."""
        target, plan = self.target, replace(plan, versions=versions)
        # No buffer is rounded up at a multiple of this many elements.
        step = target.register_bytes * 8 // min([8, *self.formula.element_bits])
        size = self.modeler.ub_bytes * step // self.modeler.probe(plan, step).ub_bytes
        size = round_down(min(size, self.modeler.most_tile_elements), target.lanes)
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
