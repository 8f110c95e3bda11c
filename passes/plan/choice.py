"""Ranks the plans of an element-wise formula, and picks the alternatives that `explain` lists."""

import math
from collections.abc import Iterable, Sequence
from typing import TypeAlias

from bcast.passes.plan.search import VectorEstimate, undominated
from bcast.passes.plan.selection import most_robust, near_fastest
from bcast.targets.scenarios import AS_MODELLED, LONGER_LATENCIES

_TOLERANCES = 1.045, 1.12
"""Plans within the first factor of the fastest are compared, or the second if the winner stalls."""
_STALLING = 1.2
_LOSS_FOR_A_BARRIER = 1.1
"""No source gives the cost of a memory barrier, so a plan that needs one must win clearly."""
_LOSS_FOR_TRAFFIC = 1.12
"""So must a plan that moves more bytes than it needs to, since other work shares the memory."""
_LOSS_FOR_FLAGS = 1.08
"""No source has measured a flag either, so this holds against a plan as fast with fewer flags."""
_AS_FAST = 1.01
_TRAFFIC_STEP = 0.05
_MOST_ALTERNATIVES = 8

_Difference: TypeAlias = tuple[str, object]
"""This names a decision, and gives the way in which an alternative makes it."""
_LOW_TRAFFIC: _Difference = "traffic", "low"


def best(plans: Sequence[VectorEstimate]) -> VectorEstimate:
    """Returns the plan to use. It is never slower than the first, which is the simplest."""
    distinct = undominated(plans)
    for tolerance in _TOLERANCES:
        near = near_fastest(distinct, tolerance)
        finalists = [each for each in near if each.microseconds <= plans[0].microseconds]
        chosen = most_robust(finalists or plans[:1], _tie_break, _least_loss)
        if not _stalls(chosen):
            break
    flags, limit = chosen.models[-1].flags, chosen.microseconds * _AS_FAST
    simpler = [p for p in finalists if p.microseconds <= limit and p.models[-1].flags < flags]
    return most_robust(
        [chosen, *simpler],
        _tie_break,
        lambda each: _least_loss(each) * (_LOSS_FOR_FLAGS if each is chosen else 1),
    )


def _stalls(estimate: VectorEstimate) -> bool:
    """Tells whether the plan is much slower with longer latencies, which another might hide."""
    times = zip(estimate.times_in(LONGER_LATENCIES), estimate.times_in(AS_MODELLED), strict=True)
    return any(late > _STALLING * us for late, us in times)


def _least_loss(estimate: VectorEstimate) -> float:
    loss = _LOSS_FOR_A_BARRIER if estimate.needs_memory_barrier else 1
    return loss * (_LOSS_FOR_TRAFFIC if _traffic_class(estimate) else 1)


def _tie_break(estimate: VectorEstimate) -> tuple[float, ...]:
    """Prefers low traffic, then fewer flags, and then tiles that are contiguous in GM."""
    model = estimate.models[-1]
    tiling = model.tiles.layout.tiling
    has_gaps = tiling.by_rows and tiling.columns < tiling.frame[-1]
    return _traffic_class(estimate), model.flags, has_gaps


def _traffic_class(estimate: VectorEstimate) -> int:
    """Returns 0 if the plan moves at most 5% more bytes than it must, 1 up to 10%, and so on."""
    read, written, reread, _ = estimate.models[-1].launch_summary.traffic
    return max(0, math.ceil(reread / max(1, read + written) / _TRAFFIC_STEP) - 1)


def alternatives(chosen: VectorEstimate, plans: Sequence[VectorEstimate]) -> list[VectorEstimate]:
    """Returns the fastest plan for each other way of making a decision, the fastest first."""
    fastest: dict[_Difference, VectorEstimate] = {}
    for plan in sorted(plans, key=lambda each: each.least_us):
        for difference in _differences(plan, chosen):
            held = fastest.setdefault(difference, plan)
            if plan.least_us < held.microseconds and plan.microseconds < held.microseconds:
                fastest[difference] = plan

    # The best plan with low traffic is listed however slow it is.
    low_traffic = [fastest.pop(_LOW_TRAFFIC)] if _LOW_TRAFFIC in fastest else []
    others = _fastest_first(each for each in fastest.values() if each not in low_traffic)
    return _fastest_first([*others[:_MOST_ALTERNATIVES], *low_traffic])


def _fastest_first(plans: Iterable[VectorEstimate]) -> list[VectorEstimate]:
    return sorted(plans, key=lambda each: each.microseconds)


def _differences(other: VectorEstimate, chosen: VectorEstimate) -> list[_Difference]:
    """Returns the decision whose effect `other` shows.

    If it differs in several, it stands for the first, which often forces the others.
    """
    ours = _decisions(chosen)
    found = [(name, theirs) for name, theirs in _decisions(other).items() if theirs != ours[name]]
    found = found[:1]
    if not found and other.plan.tile_elems != chosen.plan.tile_elems:
        found = [("smaller tile", other.plan.tile_elems < chosen.plan.tile_elems)]
    saves_traffic = _traffic_class(other) == 0 < _traffic_class(chosen)
    return [*found, _LOW_TRAFFIC] if saves_traffic else found


def _decisions(estimate: VectorEstimate) -> dict[str, object]:
    """Returns the decisions by name. A change in one may force changes in those after it."""
    return {
        "loads": estimate.models[-1].tiles.layout.techniques,
        "buffers": (estimate.reuse, estimate.plan.early_stores),
        "versions": estimate.plan.versions,
    }
