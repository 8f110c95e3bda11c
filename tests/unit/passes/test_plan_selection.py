"""The functions by which the searches of the planner select a plan."""

from dataclasses import dataclass

from bcast.passes.plan.selection import most_robust, select
from bcast.targets.scenarios import AS_MODELLED, SCENARIOS


@dataclass
class Timed:
    microseconds: float
    drawback: int
    least_us: float = 0


class NeverEstimated:
    least_us = 200

    @property
    def microseconds(self):
        raise AssertionError("its lower bound rules it out")


def by_drawback(plan):
    return (plan.drawback,)


def test_the_tie_break_decides_only_among_plans_within_the_tolerance():
    fastest, close, slow = Timed(100, 2), Timed(102, 1), Timed(104, 0)
    assert select([slow, close, fastest], 1.03, by_drawback) is close
    assert select([slow, close, fastest], 1, by_drawback) is fastest


def test_a_plan_with_too_high_a_lower_bound_is_not_estimated():
    plan = Timed(100, 0, least_us=90)
    assert select([NeverEstimated(), plan], 1.03, by_drawback) is plan


@dataclass
class Repriced:
    """It has its times as modelled, and then in each scenario, for each launch."""

    launches: list[list[float]]
    drawback: int = 0

    def times_in(self, scenario):
        return [each[[AS_MODELLED, *SCENARIOS].index(scenario)] for each in self.launches]


def test_the_plan_whose_worst_loss_is_least_wins():
    brittle, steady = Repriced([[100, 150, 100, 100]]), Repriced([[102, 110, 108, 108]])
    assert most_robust([brittle, steady], by_drawback) is steady


def test_a_loss_as_modelled_counts_more_than_one_in_a_scenario():
    fast, slow = Repriced([[100, 110, 100, 100]]), Repriced([[105, 100, 100, 100]])
    assert most_robust([slow, fast], by_drawback) is fast


def test_a_gain_on_one_launch_does_not_make_up_for_a_loss_on_another():
    uneven, even = (
        Repriced([[10, 20, 10, 10], [100, 100, 100, 100]]),
        Repriced([[10] * 4, [100, 130, 130, 130]]),
    )
    assert most_robust([uneven, even], by_drawback) is even


def test_a_drawback_decides_a_tie_and_may_count_as_a_loss():
    a, b = Repriced([[100, 100, 100, 100]], 1), Repriced([[100, 100.5, 100, 100]])
    assert most_robust([a, b], by_drawback) is b
    assert most_robust([a, b], by_drawback, lambda plan: 1.1 if plan is b else 1) is a
