"""Work that stays in lanes of 16 bits, or in whole i64, gives NumPy's bits in few instructions."""

import numpy as np
import pytest
from helpers.python_oracle import DTYPES

from bcast.compiler import compile
from bcast.dialects import ub


def run(formula, a, b, dtype, to=None):
    """Returns the result, and the number of instructions that compute it."""
    source = f"op f {{ in a, b : {dtype}[{a.size}]; out y : {to or dtype}; y = {formula} }}"
    kernel = compile(source, target="ascend910b", cores=1)
    steps = sum(isinstance(op, ub.InstructionOp) for op in kernel.module.walk())
    return kernel.run({"a": a, "b": b})["y"], steps


def pairs(values):
    return [each.ravel() for each in np.meshgrid(values, values)]


@pytest.mark.parametrize(
    ("formula", "most_steps"),
    [
        ("a + b", 1),
        ("a - 0.25", 1),
        ("abs(a) * maximum(b, 0.5)", 3),
        # Each of these would round differently in f16.
        ("a * b * b", 5),
        ("a + 0.1", 3),
    ],
)
@np.errstate(all="ignore")
def test_f16_rounds_as_if_computed_in_f32(formula, most_steps):
    drawn = np.random.default_rng(0).integers(0, 2**16, 120, dtype=np.uint16).view(np.float16)
    a, b = pairs(np.concatenate([drawn, np.float16([0, -0.0, 6e-8, 1, 65504, np.inf])]))
    found, steps = run(formula, a, b, "f16")
    scope = {"a": np.float32(a), "b": np.float32(b), "maximum": np.maximum}
    np.testing.assert_array_equal(found, np.float16(eval(formula, scope)))
    assert steps <= most_steps


@pytest.mark.parametrize("to", ["i8", "u8"])
@pytest.mark.parametrize("formula", ["round(127 * a)", "a * 127", "round(a + 100)"])
def test_f16_arithmetic_is_not_rounded_before_it_is_quantised(formula, to):
    a, b = pairs(np.float16(np.random.default_rng(0).uniform(0, 1, 100)))
    found, _ = run(f"cast({formula}, {to})", a, b, "f16", to)
    scope = {"a": np.float32(a), "b": np.float32(b), "round": np.round}
    np.testing.assert_array_equal(found, np.trunc(eval(formula, scope)))


@pytest.mark.parametrize("dtype", ["i8", "u8"])
@pytest.mark.parametrize(("formula", "most_steps"), [("a + b", 10), ("-a * b * b - 7", 13)])
def test_8_bit_arithmetic_wraps(formula, most_steps, dtype):
    a, b = pairs(np.arange(256).astype(DTYPES[dtype]))
    found, steps = run(formula, a, b, dtype)
    np.testing.assert_array_equal(found, eval(formula, {"a": a, "b": b}))
    assert steps <= most_steps


@pytest.mark.parametrize(
    ("formula", "to", "most_steps"),
    [
        ("a + b", "i64", 13),
        ("a - b", "i64", 13),
        ("maximum(a, b)", "i64", 14),
        ("a <= b", "bool", 10),
        ("a == b", "bool", 10),
    ],
)
def test_i64_carries_and_compares_across_every_bit(formula, to, most_steps):
    powers = [sign * 2**n + step for n in range(63) for sign in (1, -1) for step in (-1, 0)]
    a, b = pairs(np.int64([*powers, -(2**63), 2**63 - 1]))
    found, steps = run(formula, a, b, "i64", to)
    np.testing.assert_array_equal(found, eval(formula, {"a": a, "b": b, "maximum": np.maximum}))
    assert steps <= most_steps
