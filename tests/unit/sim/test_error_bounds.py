"""A bound allows what the manual promises, and nothing else."""

import re
from dataclasses import replace

import numpy as np
import pytest
from helpers.judging import TARGET, bound_of, verdict_on
from helpers.samples import REPOSITORY

from bcast.dialects.bcast.attributes import FLUSH_SUBNORMALS, NO_CONTRACTION
from bcast.dialects.bcast.primitives import PRIMITIVES
from bcast.sim.bounds.promises import PROMISES, SMALLEST_NORMAL
from bcast.sim.verdict import nothing_compared

ULP, INF, NAN, LARGEST = 2.0**-23, np.inf, np.nan, float(np.finfo(np.float32).max)


def f32(number):
    return float(np.float32(number))


@pytest.mark.parametrize(
    ("expression", "inputs", "only"),
    [
        ("a + b", {"a": 0.1, "b": 0.2}, f32(f32(0.1) + f32(0.2))),
        ("0.001 * a * a", {"a": 1e-5}, f32(f32(f32(0.001) * f32(1e-5)) * f32(1e-5))),
        ("(a + 1e8) - 1e8", {"a": 3}, 0),
        ("a * a", {"a": 1e30}, INF),
        ("where(a == 0, 0, 1 / a)", {"a": 0}, 0),
        ("1 / relu(a * b + 1)", {"a": -2, "b": 3}, INF),
        ("floor(a / b)", {"a": 0.3, "b": 0.1}, 3),
        ("floor(a * 10)", {"a": 0.7}, 7),
        ("floor(log10(a))", {"a": 1000}, 3),
        ("a ** b", {"a": 7, "b": 3}, 343),
        ("sqrt(a)", {"a": 4}, 2),
        ("exp(a)", {"a": 0}, 1),
        ("exp(a)", {"a": 100}, INF),
        ("cast(a * b, f32) - a * a * 1", {"a": 2, "b": 2}, 0),
    ],
)
def test_where_a_kernel_has_no_choice_there_is_one_value(expression, inputs, only):
    assert bound_of(expression, **inputs) == (only, only, False)


@pytest.mark.parametrize(
    "name", [name for name in PROMISES if name in PRIMITIVES and name != "fma"]
)
def test_a_function_may_be_off_by_its_promise(name):
    primitive, x = PRIMITIVES[name], f32(1.3 if name == "acosh" else 0.7)
    exact = float(primitive.evaluate(np, *np.float64([x, f32(0.9)][: primitive.arity])))
    arguments = "a" if primitive.arity == 1 else "a, b"
    calls = {"gelu_tanh": "gelu(a, 'tanh')", "softplus_beta": "softplus(a, b)"}
    low, high, _ = bound_of(calls.get(name, f"{name}({arguments})"), a=x, b=0.9)
    ulp = float(np.spacing(np.float32(abs(exact))))
    for error in (exact - low) / ulp, (high - exact) / ulp:
        assert PROMISES[name].ulp - 1 < error < PROMISES[name].ulp


@pytest.mark.parametrize(
    ("expression", "is_short"),
    [
        ("silu(a) * b", True),
        ("where(b > 0, -silu(a) / b, 0)", True),
        ("silu(a) * b + 0", False),
        ("abs(silu(a) * b)", True),
        ("mish(a) * b", True),
        ("32 * tanh(a) * b", True),
        ("16 * (1 + erf(a)) * b", True),
        ("32 * sigmoid(a) * b", False),
        ("32 * (2 * tanh(a) - 1) * b", False),
    ],
)
def test_only_a_short_form_may_cross_a_distant_tie(expression, is_short):
    # The result is 100 ulp of f32 above a tie of f16.
    b = 1 + 2**-11 + 100 * ULP
    low, high, _ = bound_of(expression, to="f16", a=32, b=1 / b if "/" in expression else b)
    assert (low != high) == is_short


def test_an_absolute_error_holds_only_for_a_negative_argument():
    low, high, _ = bound_of("lgamma(a)", a=-2.4570248)
    assert low < 0 < high and high - low == pytest.approx(2 * 16 * ULP, rel=1e-3)
    low, high, _ = bound_of("digamma(a)", a=1.4616321)
    assert low < high < 0 and high / low > 1 - 8 * ULP


def test_the_manual_lists_the_promises():
    manual = (REPOSITORY / "docs" / "numbers.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (`.+`) \| (\d) \| (.*?) ?\| (yes|no) \|$", manual, re.MULTILINE)
    floors = {"": SMALLEST_NORMAL, "1/2": 0.5, "2^-100": 2.0**-100}
    listed = {
        name: (int(ulp), floors[least], flushes == "yes")
        for names, ulp, least, flushes in rows
        for name in re.findall("`(.+?)`", names)
    }
    assert listed == {name: promise[:3] for name, promise in PROMISES.items()}


A = 1 + 3 * 2.0**-12
LOST = A * A - f32(A * A)


@pytest.mark.parametrize(
    "expression", ["a * a - b", "-b + a * a * 1", "-(b - a ** 2)", "-(-(a * a) + b)"]
)
def test_a_product_may_contract_with_a_sum(expression):
    low, high, _ = bound_of(expression, a=A, b=A * A)
    assert LOST != 0 and (low, high) == (min(LOST, 0), max(LOST, 0))
    assert bound_of(expression, marks=[NO_CONTRACTION], a=A, b=A * A)[:2] == (0, 0)


def test_a_cast_stops_a_contraction():
    assert bound_of("cast(a * a, f32) - b", a=A, b=A * A)[:2] == (0, 0)


@pytest.mark.parametrize("expression", ["a * 2 - a", "a / 0.5 - a"])
def test_a_contracted_product_need_not_overflow(expression):
    assert bound_of(expression, a=LARGEST) == (LARGEST, INF, False)


def test_the_edge_of_a_domain_may_fall_either_way():
    m = np.float32(1.9504637)
    assert bound_of("sqrt(m2 - m * m)", m=m, m2=m * m) == (0, 0, True)


def test_a_compound_may_be_computed_either_way():
    low, high, _ = bound_of("tanh(log(1 + exp(a)))", a=-20)
    assert low == 0 and high == pytest.approx(np.exp(-20), rel=1e-6)
    assert bound_of("tanh(log(1 + exp(a)))", marks=[NO_CONTRACTION], a=-20)[:2] == (0, 0)
    low, high, _ = bound_of("1 + tanh(a)", a=1e-3)
    assert high - low == 7 * ULP


@pytest.mark.parametrize(
    ("expression", "to", "expected"),
    [
        ("round(5 * sin(a))", "f32", (2, 3)),
        ("cast(round(5 * sin(a)), i8) * 100", "i8", (-56, 44)),
        ("cast(round(5 * sin(a)), i32) ^ 1", "i32", (2, 3)),
        ("cast(round(7 * sin(a) + 0.25), i32)", "i32", (4, 4)),
        ("sin(a) < 0.5", "bool", (False, True)),
        ("sin(a) < 0.500001", "bool", (True, True)),
        ("where(sin(a) == 0.5, 10, 20.0)", "f32", (10, 20)),
    ],
)
def test_only_a_tie_may_go_either_way(expression, to, expected):
    assert bound_of(expression, to, a=np.pi / 6)[:2] == expected


def test_subnormals_are_flushed_only_on_request():
    assert bound_of("log(a)", a=1e-40)[0] == pytest.approx(np.log(1e-40))
    assert bound_of("exp(a)", a=-100)[0] > 0
    assert bound_of("log(a)", marks=[FLUSH_SUBNORMALS], a=1e-40)[0] == -INF
    assert bound_of("exp(a)", marks=[FLUSH_SUBNORMALS], a=-100)[0] == 0
    assert bound_of("sin(a) * 2", marks=[FLUSH_SUBNORMALS], a=1e-40)[0] > 0


def test_a_targets_stated_errors_count():
    rows = (replace(r, ulp=3) if r.computes == "div" else r for r in TARGET.instructions)
    worse = replace(TARGET, instructions=tuple(rows))
    assert bound_of("a / 3", target=worse, a=4.5)[:2] == (1.5 - 3 * ULP, 1.5 + 3 * ULP)
    assert bound_of("sqrt(a)", target=worse, a=2.25)[:2] == (1.5, 1.5)
    low, high, _ = bound_of("tan(a)", target=worse, a=1)
    assert high - low == 23 * ULP


@pytest.mark.parametrize(
    ("found", "expression", "a", "message"),
    [
        (INF, "a * 2", 0, "is inf, and should be 0.0"),
        (INF, "exp(a)", 88, "is inf, and should be between 1.6516361e+38 and"),
        (LARGEST, "a * 2 + 1", INF, "should be inf"),
        (NAN, "a * 2", 1, "is nan, and should be 2.0"),
        (1, "sqrt(a)", -1, "is 1.0, and should be nan"),
        (0.0, "-a", 0, "is 0.0, and should be -0.0"),
        (3e-45, "a * 1.0", 1e-45, "is 3e-45, and should be 1e-45"),
    ],
)
def test_one_element_outside_its_bound_fails(found, expression, a, message):
    (finding,) = verdict_on(np.float32([found]), expression, a=a).findings
    assert message in finding.message


def test_the_worst_element_of_all_slabs_is_shown():
    a = np.ones(100_000, np.float32)
    y = a.copy()
    y[[5, 70_000, 99_999]] = 1.1, 3, 2
    verdict = verdict_on(y, "a + 0", a=a)
    assert "element [70000] is 3.0, and should be 1.0" in verdict.findings[0].message
    assert verdict.comparisons["y"].wrong == 3


def test_the_vendors_rule_is_a_figure_and_no_verdict():
    verdict = verdict_on(np.int8([2]), "cast(round(5 * sin(a)), i8)", "i8", a=np.pi / 6)
    assert verdict.findings == []
    assert "the vendor's rule fails, as 1 of 1 elements differ" in str(verdict.comparisons["y"])


def test_nan_and_unbounded_elements_do_not_count_as_compared():
    def comparison(y, expression, a):
        return verdict_on(np.float32(y), expression, a=a).comparisons["y"]

    undefined, unbounded = comparison([NAN], "sqrt(a)", -1), comparison([7], "tan(exp(a))", 50)
    assert (undefined + unbounded).compared == 0
    assert [each.kind for each in nothing_compared({"y": undefined + unbounded})] == [
        "nothing compared"
    ]
    assert nothing_compared({"y": undefined + comparison([2], "sqrt(a)", 4)}) == []
    assert nothing_compared({"y": comparison([], "sqrt(a)", [])}) == []
