"""Runs a few cases of benchmarks/wrong_figures.py, whose errors the planner does not price."""

from unittest.mock import patch

import pytest
from wrong_figures import MOST_LOSS, Call, losses

from bcast.passes.plan import choice
from bcast.passes.plan.selection import select

SOURCE = "op f<T: f16> { in x, w : T[*]; out y : T; y = sigmoid(x) * w }"
CALL = Call("f", SOURCE, "f16", {"x": (2048, 1000), "w": (1000,)})


@pytest.mark.parametrize(
    ("target", "kind"),
    [("ascend950", "static"), ("ascend910b", "static"), ("ascend950", "dynamic")],
)
def test_our_plan_loses_little(target, kind):
    assert max(losses(CALL, target, kind).values()) <= MOST_LOSS


def test_the_least_ub_among_the_fastest_plans_would_lose_more():
    with patch.object(choice, "best", lambda plans: select(plans, 1.03, lambda p: (p.ub_bytes,))):
        assert max(losses(CALL, "ascend950", "static").values()) > MOST_LOSS
