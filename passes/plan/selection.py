"""Selects one plan among candidates that have estimates. Every search ends here."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Generic, NamedTuple, Protocol, TypeVar

from bcast.dialects.bcast.candidates import Candidate
from bcast.targets.scenarios import AS_MODELLED, SCENARIOS, Scenario

_MODELLED_WEIGHT = 3
"""A loss under the model's own figures counts so many times as much as one in a scenario."""
_FAR_BEHIND = 1.1
_SAME_LOSS = 1.01
"""Losses within this factor of the least count as a tie."""


class EstimatedPlan(Protocol):
    """This is what a search knows of each plan that it proposes."""

    @property
    def microseconds(self) -> float:
        """Returns the estimated time of a launch, which may be costly to compute."""

    @property
    def least_us(self) -> float:
        """Returns a lower bound on `microseconds` that is cheap to compute."""

    def candidate(self) -> Candidate:
        """Returns the record of this plan that `bcast explain` lists."""


class RepricedPlan(Protocol):
    """This is a plan that can be estimated under other figures than the model's."""

    def times_in(self, scenario: Scenario) -> Sequence[float]:
        """Returns its microseconds for each launch that it is planned for: one, if it is static."""


_PlanT = TypeVar("_PlanT", bound=EstimatedPlan)
_RepricedT = TypeVar("_RepricedT", bound=RepricedPlan)


class _Standing(NamedTuple, Generic[_RepricedT]):
    """Holds the worst of a plan's losses so far, and the product of them all."""

    plan: _RepricedT
    worst: float
    product: float


def near_fastest(plans: Iterable[_PlanT], tolerance: float) -> list[_PlanT]:
    """Returns the plans within a factor of `tolerance` of the fastest.

    A plan whose lower bound is already too slow is not estimated.
    """
    finalists, limit = [], math.inf
    for plan in sorted(plans, key=lambda each: each.least_us):
        if plan.least_us <= limit:
            limit = min(limit, plan.microseconds * tolerance)
            finalists.append(plan)
    return [each for each in finalists if each.microseconds <= limit]


def select(
    plans: Iterable[_PlanT], tolerance: float, tie_break: Callable[[_PlanT], tuple[float, ...]]
) -> _PlanT:
    """Returns the plan with the least `tie_break` among those that are about as fast as any."""
    return min(near_fastest(plans, tolerance), key=tie_break)


def most_robust(
    plans: Sequence[_RepricedT],
    tie_break: Callable[[_RepricedT], tuple[float, ...]],
    least_loss: Callable[[_RepricedT], float] = lambda _: 1,
) -> _RepricedT:
    """Returns the plan whose worst loss is least, which is the rule of minimax regret.

    In each scenario and launch, a plan's loss is its time over that of the fastest plan. A drawback
    that the estimates do not show can count as a loss of at least `least_loss`. Ties go to the
    least `tie_break`, and then to the least mean loss. To save time, a plan that has fallen far
    behind is not priced in the remaining scenarios.
    """
    standings = [_Standing(each, least_loss(each), 1) for each in plans]
    for scenario in AS_MODELLED, *SCENARIOS:
        if len(standings) == 1:
            break
        times = [each.plan.times_in(scenario) for each in standings]
        # A user's target may have launches that take no time.
        fastest = [min(launch) or 1 for launch in zip(*times, strict=True)]
        weight = _MODELLED_WEIGHT if scenario is AS_MODELLED else 1
        for number, (plan, worst, product) in enumerate(standings):
            losses = [
                (us / best) ** weight for us, best in zip(times[number], fastest, strict=True)
            ]
            standings[number] = _Standing(plan, max(worst, *losses), product * math.prod(losses))
        if scenario is not AS_MODELLED:
            standings = _leading(standings, _FAR_BEHIND)
    tied = _leading(standings, _SAME_LOSS)
    return min(tied, key=lambda each: (tie_break(each.plan), each.product)).plan


def _leading(standings: list[_Standing[_RepricedT]], margin: float) -> list[_Standing[_RepricedT]]:
    limit = margin * min(each.worst for each in standings)
    return [each for each in standings if each.worst <= limit]
