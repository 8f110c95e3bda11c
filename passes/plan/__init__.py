"""Chooses what depends on everything else: the tile size, and how buffers are reused.

The choice is recorded on the function for the later passes, and the steps are left in the order
that it assumes.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from xdsl.dialects.func import FuncOp

from bcast.dialects.locations import error_at
from bcast.dialects.records import Plan, target_of
from bcast.passes.base import FormulaPass
from bcast.passes.capacity import fitted_bytes, overflow_error, slot_bytes
from bcast.passes.formula import Formula
from bcast.passes.liveness.order import least_peak_order
from bcast.passes.plan.candidates import candidate_tilings
from bcast.passes.plan.sketch import Estimate, Sketch
from bcast.passes.selection import on_tensors
from bcast.passes.tiling import launch_extent
from bcast.support.numbers import round_down
from bcast.targets.model import Target

_AS_GOOD_AS_THE_FASTEST = 1.03


@dataclass(frozen=True)
class PlanKernel(FormulaPass):
    name = "bcast-plan"

    equal_slots: bool = False
    """Divide UB into P equal buffers and fill them, instead of comparing estimates."""
    max_buffers: int | None = None
    in_place: bool = True
    early_stores: bool = True
    load_once: bool = True
    """Keep an input out of the loop if it turns out at launch to have one element."""

    def run(self, func: FuncOp) -> None:
        if Plan.of(func) is not None:
            return
        formula, target = Formula(func), target_of(func)
        order = least_peak_order(formula.graph(self.in_place, self.early_stores))
        formula.reorder(order.nodes)
        if self.max_buffers is not None and order.peak > self.max_buffers:
            cause = f"{self.max_buffers} buffers are too few: these steps need P = {order.peak}"
            raise error_at(func, cause, f"allow at least {order.peak} buffers")

        once = [load for load in formula.loads.values() if load.is_open]
        load_once = (
            self.load_once and bool(once) and target.register_chains and not self.equal_slots
        )
        if load_once:
            held = sum(
                fitted_bytes(target.lanes * load.tensor.element.bytes, target) for load in once
            )
            target = replace(target, ub_bytes=max(0, target.ub_bytes - held))
        frugal = Plan(0, self.in_place, self.early_stores, True, self.equal_slots, load_once)
        sketch = _sketch(formula, frugal, target)
        least = (
            [target.block_bytes] * len(sketch.widths)
            if self.equal_slots
            else sketch.buffer_bytes(target.lanes)
        )
        if sum(least) > target.ub_bytes:
            raise overflow_error(func, "UB", target.ub_bytes, sketch.rows(least))
        if self.equal_slots:
            replace(frugal, tile_elems=_slot_elements(sketch)).attach(func)
        else:
            _best(list(self._candidates(frugal, sketch))).attach(func)

    def _candidates(self, frugal: Plan, frugal_sketch: Sketch) -> Iterator[tuple[Plan, Estimate]]:
        """Fewest buffers is not fastest: reuse adds hazards that versions cannot remove."""
        formula, target = frugal_sketch.formula, frugal_sketch.target
        tried: list[dict[int, int]] = []
        for plan in (
            frugal,
            replace(frugal, share=False),
            replace(frugal, share=False, in_place=False),
        ):
            sketch = frugal_sketch if plan is frugal else _sketch(formula, plan, target)
            too_many = self.max_buffers is not None and len(sketch.widths) > self.max_buffers
            if too_many or sketch.buffer_of in tried:
                continue
            tried.append(sketch.buffer_of)
            largest = target.ub_bytes // sum(sketch.widths)
            for tiling in candidate_tilings(formula.nominal_frame, largest, target):
                estimate = sketch.estimate(tiling, launch_extent(formula, tiling, target))
                if estimate is not None:
                    yield replace(plan, tile_elems=tiling.elements), estimate


def _sketch(formula: Formula, plan: Plan, target: Target) -> Sketch:
    return Sketch(formula, formula.graph(plan.in_place, plan.early_stores), plan.share, target)


def _best(candidates: list[tuple[Plan, Estimate]]) -> Plan:
    good_enough = min(estimate.microseconds for _, estimate in candidates) * _AS_GOOD_AS_THE_FASTEST
    close = [each for each in candidates if each[1].microseconds <= good_enough]
    return min(close, key=lambda each: (not each[1].overlaps, each[1].ub_bytes))[0]


def _slot_elements(sketch: Sketch) -> int:
    target, buffers = sketch.target, len(sketch.widths)
    usable = slot = slot_bytes(buffers, target)
    if any(on_tensors(step, target) is None for step in sketch.formula.steps):
        # A register load reads a whole register, which must not run off the end of UB.
        room = target.physical_ub_bytes - slot * (buffers - 1)
        usable = min(slot, round_down(room, target.register_bytes))
    return usable // max(target.compute_bytes, *sketch.widths)
