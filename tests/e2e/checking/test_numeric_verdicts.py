"""With no option, `bcast run` fails a wrong kernel and passes a right one."""

import re

import numpy as np
import pytest
from false_alarms import outcome_of
from helpers.commands import bcast

from bcast.compiler import CheckError, Kernel, compile, running


def written(tmp_path, declarations, expression, to="f32"):
    source = tmp_path / "f.bcast"
    source.write_text(f"op f {{\n  {declarations}\n  out y : {to}\n  y = {expression}\n}}")
    return source


@pytest.mark.parametrize(
    ("declarations", "expression", "pattern", "replacement", "message"),
    [
        (
            "in x : f32[1000]",
            "where(x == 0, 0, 1 / x)",
            r"Select\((\w+), \w+, (\w+), (\w+)\);(?!(?s:.*)Select\()",
            r"Select(\1, \2, \2, \3);",
            r"is -?inf, and should be 0.0",
        ),
        (
            "in g : f32[64, 256] range(-1e-5, 1e-5)",
            "0.001 * g * g",
            r"0\.001\d*f",
            "-5.0f",
            r"is -\S+e-\d+, and should be \S+e-\d+",
        ),
        ("in x : f32[64, 256]", "minimum(relu(x), 6)", r"\b6\.0f", "60.0f", "and should be 6.0"),
    ],
    ids=["safe", "tiny", "relu6"],
)
def test_an_edited_kernel_fails(declarations, expression, pattern, replacement, message, tmp_path):
    source, project = written(tmp_path, declarations, expression), tmp_path / "project"
    assert bcast("compile", source, "-o", project).status == 0
    text, edits = re.subn(pattern, replacement, (project / "f.asc").read_text())
    assert edits == 1
    (project / "f.asc").write_text(text)
    outcome = bcast("run", source, "--engine", "cpp", "--project", project)
    assert outcome.status == 3 and re.search(message, outcome.err)


X = "in x : f32[64, 64]"


@pytest.mark.parametrize(
    ("declarations", "right", "wrong"),
    [
        (f"{X}; attr k : float = 0.01", "where(x > 0, x, k * x)", "maximum(x, k * x)"),
        (f"{X}; attr k : float = 0.5", "x * k", "x * abs(k)"),
        (f"{X}; attr k : float = 1.0", "x * minimum(k, 6)", "x * minimum(k, 60)"),
        (f"{X}; attr k : float = 0.5", "x + 1 if k > 6 else x", "x + 1 if k >= 6 else x"),
        ("in x : f32[4]", "erf(x)", "where((x > 2) & (x < 3.5), 1, erf(x))"),
        ("in x : f32[1]", "sigmoid(x)", "where(abs(x + 144) < 56, 0, sigmoid(x))"),
        (f"{X}; in s : f32[]", "x * tanh(s)", "x * where(abs(s) > 3, sign(s), tanh(s))"),
        (
            f"{X}; in a, b : scalar i32",
            "where((a == 3) & (b == 7), 0, x)",
            "where((a == 3) & (b == 7), 1, x)",
        ),
        (f"{X} range(3, 25)", "round(x / 0.1)", "round(x * 10)"),
    ],
    ids=[
        "an attribute above 1",
        "an attribute below 0",
        "a limit on an attribute",
        "an attribute on its threshold",
        "a function of a tiny tensor",
        "a subnormal result of one element",
        "a function of a scalar",
        "two conditions on scalars",
        "one ulp before a rounding",
    ],
)
def test_the_kernel_of_a_similar_formula_fails(declarations, right, wrong):
    source = "op f {{ {}; out y : f32; y = {} }}".format
    formula = compile(source(declarations, right))._formula
    with pytest.raises(CheckError, match="wrong result"):
        Kernel(compile(source(declarations, wrong)).module, formula, {}).run()


def test_a_bool_that_is_neither_0_nor_1_fails(monkeypatch):
    def faulty(*arguments, **options):
        execution = run_sim(*arguments, **options)
        execution.outputs["y"].view(np.uint8)[...] *= 2
        return execution

    run_sim = running.run_sim
    monkeypatch.setattr(running, "run_sim", faulty)
    with pytest.raises(CheckError, match="is the byte 2, and a bool must be 0 or 1"):
        compile("op f { in x : f32[9]; out y : bool; y = x > 0 }").run()


@pytest.mark.parametrize(
    ("declarations", "expression"),
    [
        ("in x : f32[9]; attr k : float", "sqrt(k - 2) * x"),
        ("in a : f16[5, 7]; in b : f16[7, 3]", "log(a @ b - 50)"),
    ],
)
def test_a_domain_that_only_an_attribute_or_a_sum_reaches(declarations, expression, tmp_path):
    assert bcast("run", written(tmp_path, declarations, expression)).status == 0


def test_attributes_far_from_their_defaults_cause_no_warning(tmp_path):
    source = written(
        tmp_path, "in x : f32[?]; attr beta : float = 0.9", "x / sqrt(1 - beta * beta)"
    )
    outcome = bcast("run", source)
    assert (outcome.status, outcome.err) == (0, "")


def test_data_is_drawn_where_the_formula_is_defined(tmp_path):
    source = written(tmp_path, "in x : f32[64, 256]", "acosh(x)")
    outcome = bcast("run", source, "--outputs", tmp_path / "out.npz")
    assert outcome.status == 0 and "NaN" not in outcome.err
    with np.load(tmp_path / "out.npz") as outputs:
        assert np.isfinite(outputs["y"]).all()


@pytest.mark.parametrize(
    ("declarations", "expression"),
    [("in x : f32[64, 256] range(-1, 0.5)", "acosh(x)"), ("in x : f32[99]", "sqrt(-1 - x * x)")],
)
def test_a_run_that_compares_nothing_fails(declarations, expression, tmp_path):
    outcome = bcast("run", written(tmp_path, declarations, expression))
    assert outcome.status == 3 and "nothing compared" in outcome.err


def test_a_callers_nan_is_returned_with_a_warning():
    kernel, warnings = compile("op f { in x : f32[1]; out y : f32; y = sqrt(x) }"), []
    assert np.isnan(kernel.run({"x": np.float32([-1])}, warn=warnings.append)["y"])
    assert warnings == ["100% of 'y' is NaN or could have any value, which weakens the comparison"]


@pytest.mark.parametrize(
    ("shape", "expression", "to"),
    [
        ("[1024, 1024]", "cast(round(127 * x * sigmoid(x)), i8)", "i8"),
        ("[64, 256]", "cast(round(32767 * sin(x)), i16)", "i16"),
    ],
    ids=["silu_quant", "pcm"],
)
def test_a_right_quantisation_passes(shape, expression, to, tmp_path):
    outcome = bcast("run", written(tmp_path, f"in x : f32{shape}", expression, to))
    assert outcome.status == 0 and "warning" not in outcome.err


def test_a_cancellation_passes_with_a_warning(tmp_path):
    outcome = bcast("run", written(tmp_path, "in x : f32[64, 256]", "sqrt(x * x + 1) - 1"))
    assert outcome.status == 0
    assert "f.bcast:4:23: this difference loses most of the digits of 'y'" in outcome.err


def test_a_difference_that_contracts_to_either_sign_passes(tmp_path):
    source, m = written(tmp_path, "in m, m2 : f32[1]", "sqrt(m2 - m * m)"), np.float32([1.9504637])
    np.savez(tmp_path / "in.npz", m=m, m2=m * m)
    assert bcast("run", source, "--inputs", tmp_path / "in.npz").status == 0
    assert bcast("run", source).status == 0


@pytest.mark.sweep(10)
@pytest.mark.parametrize(("seed", "fp8"), [(seed, seed >= 20) for seed in range(24)])
def test_a_random_formula_raises_no_alarm(seed, fp8):
    kind, message = outcome_of(seed, fp8=fp8)
    assert kind != "alarm", message
