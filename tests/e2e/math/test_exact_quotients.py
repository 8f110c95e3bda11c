"""A division from which an integer is computed is correctly rounded, whatever its size."""

import ml_dtypes
import numpy as np
import pytest
from helpers.math_cases import SPECIAL, any_f32, erring_either_way, issue_cycles

from bcast.compiler import compile
from bcast.dialects import ub
from bcast.dialects.bcast.target import target_of

SOURCE = "op f { in x, y : f32[*S]; out q, whole : f32; q = x / y; whole = ceil(q) }"


@pytest.mark.parametrize("target", ["ascend950", "ascend910b"])
@np.errstate(all="ignore")
def test_it_equals_numpys_down_to_subnormal_quotients(target):
    rng = np.random.default_rng(0)
    divisors = any_f32(rng, 40_000)
    near_underflow = np.float32(divisors * 2 ** rng.uniform(-152, -100, divisors.size))
    pairs = np.reshape(np.meshgrid(SPECIAL, SPECIAL), (2, -1))
    x = np.concatenate([near_underflow, any_f32(rng, divisors.size), pairs[0]])
    y = np.concatenate([divisors, divisors, pairs[1]])
    outputs = compile(SOURCE, target=target).run({"x": x, "y": y})
    np.testing.assert_array_equal(outputs["q"], x / y)


def near_halves():
    """Returns dividends and divisors whose quotients are next to each small multiple of 1/2.

    The significands next to a multiple of 2^14 give the quotients that are hardest to round.
    """
    rng = np.random.default_rng(0)
    hardest = np.add.outer(np.arange(2**23, 2**24, 2**14), [-1, 1]).ravel()
    significands = np.concatenate([hardest, rng.integers(2**23, 2**24, 64)])
    halves, y = np.reshape(np.meshgrid(np.arange(0, 262) / 2, significands), (2, -1))
    exponents = rng.choice([-172, -150, -95, -23, -23, 0, 42, 96], y.size)
    y = np.float32(np.ldexp(y, exponents)) * rng.choice(np.float32([-1, 1]), y.size)
    x = np.float32(halves * y * rng.choice([-1, 1], y.size))
    away = np.nextafter(x, np.where(rng.random(y.size) < 0.5, 0, 2 * x))
    pairs = np.reshape(np.meshgrid(SPECIAL, SPECIAL), (2, -1))
    return np.concatenate([x, away[::4], pairs[0]]), np.concatenate([y, y[::4], pairs[1]])


def saturated(values, low, high):
    return np.clip(np.nan_to_num(values), low, high)


QUANTISERS = {
    "i8": ("cast(clamp(round(x / y), -128, 127), i8)", lambda q: saturated(np.rint(q), -128, 127)),
    "u8": ("cast(round(x / y) + 101, u8)", lambda q: saturated(np.rint(q) + 101, 0, 255)),
    "i16": ("cast(clamp(x / y, -99, 120), i16)", lambda q: saturated(np.trunc(q), -99, 120)),
    "f32": ("clamp(round(x / y), -128, 127)", lambda q: np.clip(np.rint(q), -128, 127)),
}


@pytest.mark.parametrize("to", QUANTISERS)
@np.errstate(all="ignore")
def test_the_910b_quantises_as_numpy_does_whichever_way_div_errs(to):
    (formula, expected), (x, y) = QUANTISERS[to], near_halves()
    source = f"op f {{ in x, y : f32[{x.size}]; out z : {to}; z = {formula} }}"
    with erring_either_way():
        found = compile(source, target="ascend910b").run({"x": x, "y": y})["z"]
    np.testing.assert_array_equal(found, expected(x / y))


@pytest.mark.parametrize("target", ["ascend950", "ascend910b"])
@np.errstate(all="ignore")
def test_a_plain_division_quantises_f16_by_f16_as_numpy_does(target):
    halves, y = np.meshgrid(
        np.arange(-257, 257, 2) / 2, np.float16(np.arange(1024, 2048, 3) / 2**9)
    )
    x, y = np.float16(halves * y).ravel(), y.ravel()
    source = f"op f {{ in x, y : f16[{x.size}]; out z : i8; z = {QUANTISERS['i8'][0]} }}"
    kernel = compile(source, target=target)
    with erring_either_way():
        found = kernel.run({"x": x, "y": y})["z"]
    np.testing.assert_array_equal(found, QUANTISERS["i8"][1](np.float32(x) / np.float32(y)))
    assert "Mul" not in kernel.ascendc


def quantise_rows(dtype, value, target="ascend910b"):
    source = f"""op f {{ in x : {dtype}[64, 512]; out y : i8; out s : f32
      s = maximum(amax(abs({value}), axis=-1, keepdims=True), 1e-12) / 127
      y = cast(clamp(round({value} / s), -128, 127), i8) }}"""
    return compile(source, target=target)


@pytest.mark.parametrize("target", ["ascend950", "ascend910b"])
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@np.errstate(all="ignore")
def test_rows_that_are_full_of_ties_are_quantised_as_numpy_does(dtype, target):
    rng, numpy_type = (
        np.random.default_rng(0),
        {"f16": np.float16, "bf16": ml_dtypes.bfloat16}[dtype],
    )
    largest = rng.integers(128, 256, (64, 1)) * 2.0 ** rng.integers(-20, 8, (64, 1))
    largest[:4, 0] = 0, np.inf, np.nan, float(ml_dtypes.finfo(numpy_type).max)
    x = (largest * (rng.integers(-254, 255, (64, 512)) / 254)).astype(numpy_type)
    x[:, :2] = largest * [1, 0.5]
    with erring_either_way():
        found = quantise_rows(dtype, "x", target).run({"x": x})
    s = np.maximum(np.abs(np.float32(x)).max(-1, keepdims=True), np.float32(1e-12)) / 127
    np.testing.assert_array_equal(found["s"], s)
    np.testing.assert_array_equal(found["y"], saturated(np.rint(np.float32(x) / s), -128, 127))


def test_a_scale_that_is_itself_approximate_takes_plain_divisions():
    kernel = quantise_rows("f16", "exp(x)")
    steps = (op for op in kernel.module.walk() if isinstance(op, ub.InstructionOp))
    names = [op.instruction(target_of(op)).name for op in steps]
    assert names.count("Div") == 2 and "ShiftRight" not in names


@pytest.mark.parametrize("target", ["ascend950", "ascend910b"])
def test_round_clamp_and_cast_are_as_short_as_the_cast(target):
    formula = "cast(cast(clamp(round(x), -128, 127), i8), f32)"
    truncating = issue_cycles("cast(cast(x, i8), f32)", target=target)
    assert issue_cycles(formula, target=target) == truncating
