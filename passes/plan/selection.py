"""Selects one plan among candidates that have estimates. Every search ends here."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Protocol, TypeVar

from bcast.dialects.bcast.candidates import Candidate
from bcast.targets.scenarios import AS_MODELLED, SCENARIOS, Scenario

_MODELLED_WEIGHT = 3
"""A loss under the model's own figures counts so many times as much as one in a scenario."""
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

    In each scenario and launch, a plan's loss is its time over that of the fastest of `plans`. A
    drawback that the estimates do not show can count as a loss of at least `least_loss`. Ties go
    to the least `tie_break`, and then to the least mean loss.
    """
    if len(plans) == 1:
        return plans[0]
    losses: list[list[float]] = [[] for _ in plans]
    for scenario in AS_MODELLED, *SCENARIOS:
        times = [each.times_in(scenario) for each in plans]
        fastest = [min(launch) for launch in zip(*times, strict=True)]
        weight = _MODELLED_WEIGHT if scenario is AS_MODELLED else 1
        for own, found in zip(times, losses, strict=True):
            # A user's target may have launches that take no time.
            found += ((us / (best or 1)) ** weight for us, best in zip(own, fastest, strict=True))
    worst = [max(least_loss(plan), *own) for plan, own in zip(plans, losses, strict=True)]
    limit = min(worst) * _SAME_LOSS
    tied = (number for number, loss in enumerate(worst) if loss <= limit)
    return plans[min(tied, key=lambda n: (tie_break(plans[n]), math.prod(losses[n])))]
