"""The roundings of the `sim` engine's instructions, where a shortcut would go wrong."""

import numpy as np
import pytest

from bcast.sim.engine.numerics import execute
from bcast.targets.model import Instruction, Level

ULP, LARGEST, TINY = 2.0**-23, float(np.finfo(np.float32).max), 2.0**-126


@np.errstate(all="ignore")
def computed(primitive, *operands, ulp=0):
    instruction = Instruction(Level.REGISTER, primitive, "v" * len(operands), "f32", ulp=ulp)
    return execute(instruction, [np.array([each], np.float32) for each in operands]).item()


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("a", "b", "c", "expected"),
    [
        # In f64, each of these sums is halfway between two f32.
        (1 + ULP, (1 - ULP) * ULP / 2, 1 + ULP, 1 + ULP),
        (-1 - ULP, (1 - ULP) * ULP / 2, 1 + ULP, 1 + ULP),
        (1, ULP / 2, 1 + ULP, 1 + 2 * ULP),
        ((1 + ULP) * 2.0**-75, (1 - ULP) * 2.0**-75, TINY * (0.5 + ULP), TINY * (0.5 + ULP)),
    ],
)
def test_a_multiply_add_rounds_once(a, b, c, expected, sign):
    assert computed("mul_add", sign * a, b, sign * c) == sign * expected


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        (1, 3, float.fromhex("0x1.555554p-2")),
        (5, 3, float.fromhex("0x1.aaaaacp0")),
        (1 + ULP, 1, 1 + ULP),
        (LARGEST, 1, LARGEST),
        (LARGEST, 0.5, np.inf),
        (TINY, 2, 0),
    ],
)
def test_an_inexact_quotient_takes_its_even_neighbour(a, b, expected, sign):
    assert computed("div", sign * a, b, ulp=1) == sign * expected
