"""A function whose result is only stored in 16 bits is within 1 ulp of that type, and cheap."""

import numpy as np
import pytest
from helpers import math_cases as cases
from helpers.math_cases import BY_HAND, GELU_BY_HAND, WITH_A_SHORT_FORM, issue_cycles, reference

from bcast.compiler import compile
from bcast.compiler.kernel import run_and_judge

SILU, GELU, GELU_TANH = BY_HAND
TARGETS = ["ascend950", "ascend910b"]
OF_ONE_ARGUMENT = [each for each in WITH_A_SHORT_FORM if cases.names_in(each.formula) == ["x"]]


def formula_of(case):
    return getattr(case, "formula", case)


@pytest.mark.sweep(8)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", WITH_A_SHORT_FORM, ids=formula_of)
def test_a_short_form_keeps_its_promise_on_any_f32(case, target):
    assert cases.short_form_error(case, 10_000, "f16", target) < 1


@pytest.mark.sweep(6)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("dtype", ["f16", "bf16"])
@pytest.mark.parametrize("case", OF_ONE_ARGUMENT, ids=formula_of)
def test_every_value_is_within_an_ulp(case, dtype, target):
    assert cases.error_on_every_value(case, dtype, target) < 1


@pytest.mark.parametrize(("dtype", "target"), [("f16", "ascend950"), ("bf16", "ascend910b")])
@pytest.mark.parametrize("case", [GELU, *GELU_BY_HAND], ids=formula_of)
def test_gelu_is_within_an_ulp_on_every_value(case, dtype, target):
    assert cases.error_on_every_value(case, dtype, target) < 1


@pytest.mark.parametrize(
    "formula",
    [
        "x * 0.5 * (erf(x / sqrt(2)) + 1)",
        "(1 + erf(sqrt(0.5) * x)) * (0.5 * x) * y",
        "x * (0.5 * (1 + erf(x * sqrt(0.5))))",
        "0.5 * y * (1 + erf(-3 * x))",
        "x * (1 + tanh(x * 100)) * 0.5",
    ],
)
def test_other_spellings_of_a_gate_stay_within_their_bounds(formula):
    values = np.float32(np.random.default_rng(0).normal(0, 3, 4096 - cases.SPECIAL.size))
    with np.errstate(over="ignore"):
        x = np.float16(np.concatenate([cases.SPECIAL, values]))
    arguments = [x, x[::-1]][: len(cases.names_in(formula))]
    cases.run(formula, arguments, dtype="f16", target="ascend910b")
    assert issue_cycles(formula, dtype="f16", target="ascend910b") < 22


@pytest.mark.parametrize(
    "formula", ["1 - tanh(x)", "floor(9 * tanh(x))", "where(tanh(x) > 0.5, x, 0)", "exp(tanh(x))"]
)
def test_a_sensitive_use_keeps_the_full_form(formula):
    assert issue_cycles(formula, dtype="f16") > issue_cycles("tanh(x)")


def test_the_functions_of_a_product_share_its_tolerance():
    def cycles_of_each(count):
        product = " * ".join(f"tanh(x + {n + 1})" for n in range(count))
        return issue_cycles(product, dtype="f16") / count

    assert cycles_of_each(4) < issue_cycles("tanh(x)") < cycles_of_each(5)


def test_an_f32_output_keeps_the_full_form_beside_a_narrow_one():
    kernel = compile("op f { in x : f32[999]; out y : f32; out h : f16; y = gelu(x); h = y }")
    x = np.linspace(-13, 0, 999, dtype=np.float32)
    np.testing.assert_allclose(kernel.run({"x": x})["y"], reference(GELU, [x]), rtol=2.0**-21)


@pytest.mark.parametrize("target", TARGETS)
def test_a_norm_takes_the_short_power_in_f32_too(target):
    body = "y = sum(abs(x) ** p) ** q"
    kernel = compile(
        f"op f {{ in x : f32[4096]; attr p, q : float; out y : f32; {body} }}", target=target
    )
    x = np.float32(np.random.default_rng(0).normal(0, 3, 4096))
    for p in 1, 1.5, 5, -1:
        found = kernel.run({"x": x}, {"p": p, "q": 1 / p})["y"]
        np.testing.assert_allclose(found, np.linalg.norm(np.float64(x), p), rtol=2e-6)
    assert kernel.run({"x": x}, {"p": 0, "q": 1})["y"] == x.size
    assert "Exp" in kernel.ascendc


def test_a_softmax_in_16_bits_multiplies_by_the_reciprocal_of_any_sum():
    source = "op f { in x : f32[8, 64]; out y : bf16; y = x / sum(abs(x), axis=-1, keepdims=True) }"
    rows = 2.0 ** np.reshape([-149, -135, -70, 0, 60, 100, 119, -np.inf], (8, 1))
    x = np.float32(np.random.default_rng(0).integers(-3, 4, (8, 64)) * rows)
    kernel = compile(source)
    with np.errstate(invalid="ignore"):
        exact = x / np.abs(np.float64(x)).sum(-1, keepdims=True)
    np.testing.assert_allclose(np.float64(kernel.run({"x": x})["y"]), exact, rtol=2.0**-8)
    assert "reciprocal" in kernel.ascendc


@pytest.mark.parametrize(
    "body",
    [
        "y = concat([1 + erf(x[:, :32]), tanh(x[:, 32:])], axis=1) * x",
        "y = (1 + transpose(erf(transpose(x, 0, 1)), 0, 1)) * (0.5 * x)",
        "g = cast(gelu(x), bf16); y = g * amax(abs(g), axis=0) * amax(g, axis=1, keepdims=True)",
        "e = exp2(x); y = e / sum(e, axis=1, keepdims=True)",
    ],
)
def test_the_bounds_allow_short_forms_across_views_and_reductions(body):
    kernel = compile(f"op f {{ in x : f32[64, 64]; out y : bf16[64, 64]; {body} }}")
    x = np.float32(np.random.default_rng(0).normal(0, 2, (64, 64)))
    assert run_and_judge(kernel, {"x": x}, {}, "sim").findings == []
