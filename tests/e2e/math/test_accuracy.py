"""Every math function against f64, on special values and over the whole range of its type."""

import ml_dtypes
import numpy as np
import pytest
from helpers.math_cases import (
    ACTIVATIONS,
    EXACT,
    FUNCTIONS,
    HARDWARE,
    IN_CONTEXT,
    POWERS,
    SHORTHANDS,
    SPECIAL_FUNCTIONS,
    arguments_for,
    erring_either_way,
    errors_of,
    kernel_for,
    names_in,
    reference,
    run,
    ulp_errors,
)

from bcast.passes.formula.expand import trigonometry
from bcast.sim.bounds.promises import PROMISES

SAMPLES = 12000


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.formula)


def assert_within(limit, errors, arguments):
    worst = errors.argmax()
    assert errors[worst] <= limit, f"at {[float(x[worst]) for x in arguments]}"


@each(HARDWARE + FUNCTIONS + SPECIAL_FUNCTIONS + ACTIVATIONS + SHORTHANDS + IN_CONTEXT + POWERS)
def test_f32_is_within_the_bound_whichever_way_the_chip_errs(case):
    arguments = arguments_for(case, SAMPLES)
    assert_within(case.promise.ulp, errors_of(case, arguments), arguments)
    with erring_either_way():
        assert_within(case.promise.ulp, errors_of(case, arguments), arguments)


@each(EXACT)
def test_exact_functions_equal_numpys(case):
    arguments = arguments_for(case, SAMPLES)
    assert_within(0, errors_of(case, arguments), arguments)
    with erring_either_way():
        assert_within(0, errors_of(case, arguments), arguments)


# Those whose expansions differ most without a fused multiply-add.
_ON_THE_910B = ["erfc(x)", "tan(x)", "x ** y", "sin(cast(x, f16) * 15.9)", "1 + erf(x)", "x // y"]
_ON_THE_910B += ["gelu(x)", "gelu(x, approximate='tanh')"]


@each(
    [case for case in FUNCTIONS + ACTIVATIONS + IN_CONTEXT + EXACT if case.formula in _ON_THE_910B]
)
def test_the_bound_holds_with_two_roundings(case):
    arguments = arguments_for(case, SAMPLES // 2)
    with erring_either_way():
        errors = errors_of(case, arguments, target="ascend910b")
    assert_within(case.promise.ulp, errors, arguments)


# An f16 argument is bounded, which some expansions use. A bf16 has the whole range of f32.
@pytest.mark.parametrize(
    ("case", "dtype", "preset"),
    [(case, "f16", "paradigm") for case in FUNCTIONS + EXACT[:3]]
    + [(case, "bf16", "tuned") for case in FUNCTIONS[::3]],
    ids=lambda value: getattr(value, "formula", value),
)
def test_a_16_bit_result_is_the_f32_one_rounded(case, dtype, preset):
    """The result is stored as f32 too, which rules out the short forms."""
    numpy_type = {"f16": np.float16, "bf16": ml_dtypes.bfloat16}[dtype]
    rng = np.random.default_rng(0)
    every_value = np.arange(2**16, dtype=np.uint16).view(numpy_type)
    with np.errstate(all="ignore"):
        arguments = [rng.permutation(every_value) for _ in names_in(case.formula)]
        actual = run(case.formula, arguments, dtype=dtype, preset=preset, also_f32=True)
        actual = actual.astype(np.float64)
        exact = reference(case, arguments)
        ends = [(exact * (1 + side * 2.0**-21)).astype(numpy_type).astype("f8") for side in (-1, 1)]
        is_right = (actual == ends[0]) | (actual == ends[1]) | (np.isnan(actual) & np.isnan(exact))
    assert is_right.all(), f"at {[float(x[is_right.argmin()]) for x in arguments]}"


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_the_short_reduction_holds_near_every_quarter_turn_in_its_range(name, monkeypatch):
    monkeypatch.setattr(trigonometry, "_reduce_any", trigonometry._reduce_moderate)
    multiples = np.arange(1, trigonometry._MODERATE / (np.pi / 2)) * (np.pi / 2)
    hardest = multiples[np.argsort(np.abs(np.float32(multiples) - multiples))[:SAMPLES]]
    # Halfway between two, the count of quarter turns may round the wrong way.
    x = np.float32([*hardest, *(multiples[-SAMPLES:] - np.pi / 4)])
    actual = kernel_for.__wrapped__(f"{name}(x)", x.size).run({"x": x})["z"]
    errors = ulp_errors(actual, getattr(np, name)(x.astype(np.float64)))
    assert_within(PROMISES[name].ulp, errors, [x])


def test_powers_of_two_are_exact():
    exponents = np.arange(-149, 128, dtype=np.float32)
    powers = np.ldexp(1.0, exponents.astype(int)).astype(np.float32)
    np.testing.assert_array_equal(run("exp2(x)", [exponents]), powers)
    np.testing.assert_array_equal(run("log2(x)", [powers]), exponents)
    np.testing.assert_array_equal(run("x ** y", [np.full_like(powers, 2), exponents]), powers)


@pytest.mark.parametrize(
    ("actual", "exact", "error"),
    [
        (1 + 2**-22, 1, 2),
        (1, 1 - 2**-24, 1),
        (2**-148, 2**-149, 1),
        (np.inf, 1e39, 0),
        (np.nan, np.nan, 0),
        (0.0, -0.0, np.inf),
        (1e-45, 0, np.inf),
        (3.4028235e38, np.inf, np.inf),
        (1, np.nan, np.inf),
        (np.nan, 1, np.inf),
    ],
)
def test_the_measure_of_error(actual, exact, error):
    assert ulp_errors(np.float32([actual]), np.float64([exact])) == [error]
