"""Chooses the tile of a kernel, the way each input is loaded, and the use of buffers.

These choices depend on each other, so the planner estimates whole plans on plain data and selects
one. It records that plan for the later passes, and leaves the steps in the order that the plan
assumes. For `y = x + bias`, with `x : f32[4096, 1024]` and `bias : f32[1024]`:

    func.func @f(...) attributes {bcast.frame = #bcast.frame<shape = [4096, 1024]>}

becomes

    func.func @f(...) attributes {bcast.frame = #bcast.frame<shape = [4096, 1024]>,
        bcast.plan = #bcast.plan<tile_elems = 10240, row_elems = 1024, versions = 6,
            hoist_loads = true, in_registers = true, bypass = true>}

That is a tile of 10 whole rows, for which each core loads `bias` once.
A formula with a matmul has a search of its own, in `matmul/`, and gets a `#cube.plan` too.
docs/planning.md describes the choices.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xdsl.dialects.func import FuncOp

from bcast.analysis.capacity import overflow_error, usable_ub
from bcast.analysis.formula import Formula
from bcast.analysis.tiles.dynamic_rows import may_take_rows, takes_every_call
from bcast.dialects.bcast.attributes import DYNAMIC_FRAME, Plan
from bcast.dialects.bcast.candidates import Candidate
from bcast.dialects.bcast.target import target_of
from bcast.dialects.utils.locations import error_at
from bcast.passes.base import FormulaPass
from bcast.passes.formula.canonicalize_shapes import CanonicalizeShapes
from bcast.passes.plan import choice
from bcast.passes.plan.equal_slots import least_slot, with_equal_slots
from bcast.passes.plan.kernel_model import KernelModeler
from bcast.passes.plan.open_extents import at_all_sizes
from bcast.passes.plan.ordering import order_by_levels, order_by_peak
from bcast.passes.plan.reductions import plan_reductions
from bcast.passes.plan.search import VectorEstimate, VectorSearch
from bcast.passes.plan.selection import EstimatedPlan
from bcast.passes.plan.temporaries import name_temporaries
from bcast.targets.model import Pipe

_REGISTERS_IN_A_ROOMY_BUFFER = 4


@dataclass(frozen=True)
class PlanKernel(FormulaPass):
    """Chooses each formula's plan by its estimated time.

    An option that is true only allows something. The estimates decide whether it is done.
    """

    name = "bcast-plan"
    requires = (CanonicalizeShapes,)

    equal_slots: bool = False
    """Divide UB into P equal buffers and fill them, instead of comparing estimates."""
    max_buffers: int | None = None
    """Allow at most this many buffers to be live at once."""
    in_place: bool = True
    """Let a result take the buffer of an operand that is dead."""
    early_stores: bool = True
    """Let an output be stored as soon as it is computed."""
    keep: bool = True
    """Load a loop-invariant input once, and not in every iteration."""
    in_registers: bool = True
    """Load a broadcast input at its own size, and repeat it as it goes into registers."""
    bypass: bool = True
    """Let inputs that are read once bypass the L2 cache."""
    candidates: bool = False
    """Record the closest alternatives to the plan, which `bcast explain` lists."""

    def run(self, func: FuncOp) -> None:
        if Plan.of(func) is not None:
            return
        formula = Formula(func)
        simplest = self._ordered(formula)
        compared: Sequence[EstimatedPlan] = ()
        if formula.reduced_frame is not None:
            allowed = replace(simplest, hoist_loads=self.keep, bypass=self.bypass)
            plan_reductions(formula, replace(allowed, versions=int(self.equal_slots)))
        elif formula.product is None:
            compared = self._plan_elementwise(formula, simplest)
        else:
            from bcast.passes.plan.matmul.planner import plan_matmul

            compared = plan_matmul(formula, simplest)
        if self.candidates:
            Candidate.attach_all(func, [each.candidate() for each in compared])

    def _plan_elementwise(self, formula: Formula, simplest: Plan) -> list[VectorEstimate]:
        """Attaches a plan. Returns its estimate, and then those of any alternatives to record."""
        func, target = formula.func, target_of(formula.func)
        modelers = {False: KernelModeler(formula, target)}
        self._check_capacity(modelers[False], simplest)
        if _may_move_images(formula):
            modelers[True] = KernelModeler(Formula(func, with_images=True), target)
        bases = {False: simplest, True: replace(simplest, images=True, early_loads=True)}

        if self.equal_slots:
            slotted = (with_equal_slots(each, bases[key]) for key, each in modelers.items())
            self._combined(formula, list(filter(None, slotted))).attach(func)
            return []
        found = [
            plans for key, each in modelers.items() if (plans := self._search(each, bases[key]))
        ]
        if formula.frame != DYNAMIC_FRAME and found:
            found = [[each for plans in found for each in plans]]
        if formula.open_axes and found:
            found = [at_all_sizes(found[0], modelers)]
        best = list(map(choice.best, found))
        (plan := self._combined(formula, [each.plan for each in best])).attach(func)
        chosen, plans = (best[-1], found[-1]) if plan.images else (best[0], found[0])
        if not target.register_chains:
            name_temporaries(modelers[plan.images].formula, chosen.models[-1].dataflow.buffer_of)
        return [chosen, *choice.alternatives(chosen, plans)] if self.candidates else [chosen]

    def _check_capacity(self, modeler: KernelModeler, simplest: Plan) -> None:
        smallest = modeler.probe(simplest, modeler.target.lanes)
        sizes = [least_slot(modeler)] * smallest.buffers if self.equal_slots else smallest.sizes
        if sum(sizes) > modeler.ub_bytes:
            raise overflow_error(modeler.formula.func, "UB", modeler.ub_bytes, smallest.rows(sizes))

    def _search(self, modeler: KernelModeler, simplest: Plan) -> list[VectorEstimate]:
        """Returns the plans to compare, which are none if none fits."""
        # A transfer between cards takes one run of bytes, so the tiles of a ring stay flat.
        target, is_ring = modeler.target, bool(modeler.formula.signature.links)
        can_repeat = target.register_chains and target.broadcast_in_transfer and not is_ring
        allowed = replace(
            simplest,
            hoist_loads=self.keep,
            in_registers=self.in_registers and can_repeat and not simplest.images,
            bypass=self.bypass,
        )
        plans = VectorSearch(modeler, allowed, self.max_buffers).plans()
        if is_ring:
            # The model has a link's latency but not its bandwidth, so it underrates the overlap
            # that a second version allows.
            return [each for each in plans if each.plan.versions > 1] or plans
        return plans

    def _combined(self, formula: Formula, plans: Sequence[Plan]) -> Plan:
        """Returns the plan to record, given the best without images and the best with them."""
        if plans and formula.frame != DYNAMIC_FRAME:
            return plans[0]
        if plans and plans[-1].images:
            has_both = len(plans) > 1 and may_take_rows(formula, plans[0])
            return replace(plans[0], fallback=plans[-1]) if has_both else plans[-1]
        if plans and takes_every_call(formula):
            return plans[0]
        is_capped = self.max_buffers is not None
        cause = f"the buffers for its strided operands exceed {'the limit' if is_capped else 'UB'}"
        raise error_at(formula.func, cause, f"raise --{'max-buffers' if is_capped else 'ub-bytes'}")

    def _ordered(self, formula: Formula) -> Plan:
        """Orders the steps, and returns the simplest plan for that order."""
        plan = Plan(in_place=self.in_place, early_stores=self.early_stores)
        target, cap = target_of(formula.func), self.max_buffers
        has_barriers = Pipe.V not in target.in_order_pipes
        if has_barriers and not self.equal_slots and cap is None:
            # Each instruction is a step, so a load or store between two would need its own flags.
            batched = replace(plan, early_loads=True, early_stores=False)
            peak = order_by_peak(formula, batched)
            room = usable_ub(formula.func) // (_REGISTERS_IN_A_ROOMY_BUFFER * target.register_bytes)
            if peak <= room:
                return order_by_levels(formula, batched, peak, None)
        peak = order_by_peak(formula, plan)
        if cap is not None and peak > cap:
            cause = f"{cap} buffers are too few: these steps need P = {peak}"
            raise error_at(formula.func, cause, f"allow at least {peak} buffers")
        if not has_barriers:
            return plan
        return order_by_levels(formula, plan, peak, peak if self.equal_slots else cap or peak)


def _may_move_images(formula: Formula) -> bool:
    if not formula.is_strided or not formula.shared_spreads.isdisjoint(formula.overwritten):
        return False
    # The links limit a ring, so a second kernel would gain it nothing.
    is_dynamic_ring = formula.frame == DYNAMIC_FRAME and formula.signature.links
    return not (is_dynamic_ring and takes_every_call(formula))
