"""The CPU headers model the 910B's calls as sim does, and refuse what that chip lacks."""

import re

import numpy as np
import pytest
from helpers.projects import assert_same, edited, failure_of, run_project
from helpers.samples import project_files

from bcast.compiler import InputError, compile
from bcast.compiler.kernel import run_and_judge
from bcast.targets.load import load_target

VALUES = [0.0, -0.0, -0.5, 2.5, 1 + 2**-12, -129.5, 300, 65520, 2.0**31, -1e19, np.inf, np.nan]
OUTPUTS = {
    "f32": [
        "a * a - 2 * b",
        "relu((a + 2) * b + h)",
        "relu(a - b) + relu(a + h)",
        "(a + 1) * b + h",
    ],
    "f16": [
        "a * h + sqrt(abs(a)) / b",
        "maximum(minimum(a, b), 2)",
        "minimum(maximum(a, b), 2)",
        "abs(h) * cast(a, f16)",
        "relu(h) - cast(b, f16)",
    ],
    "i64": ["maximum(cast(a, i64), cast(b, i64)) + cast(a, i64) - cast(b, i64)"],
    "u8": ["cast(round(a), u8) * cast(b, u8) + 7"],
    "bf16": ["floor(a) + ceil(b)", "round(a) * trunc(b)", "relu(exp(log(h)))"],
    "i32": ["cast(a, i32) // cast(b, i32)"],
    "i16": ["cast(cast(a, i64), i16) - cast(b, i16)"],
    "i8": ["maximum(cast(a, i8), cast(h, i8)) | 5"],
    "bool": ["(a != b) & (a < 3) | (a >= b)"],
}


@pytest.fixture(scope="module")
def everything():
    pairs = [(of, each) for of, expressions in OUTPUTS.items() for each in expressions]
    lines = [f"in a, b : f32[{len(VALUES) ** 2}]", f"in h : f16[{len(VALUES) ** 2}]"]
    lines += [f"out y{n} : {of}; y{n} = {each}" for n, (of, each) in enumerate(pairs)]
    return compile("op f {\n" + "\n".join(lines) + "\n}", target="ascend910b", cores=1)


@pytest.fixture(scope="module")
def picking():
    source = "op f { in a, b : f32[100]; out y : f16; y = where(a < b, a * 1e30, b) }"
    return compile(source, target="ascend910b", cores=1)


def test_both_engines_give_the_same_bits(everything):
    a, b = (np.float32(each).ravel() for each in np.meshgrid(VALUES, VALUES))
    inputs = {"a": a, "b": b, "h": np.resize(np.float16([1, 0, -0.0, np.inf, -1]), a.size)}
    sim, cpp = (run_and_judge(everything, inputs, {}, engine) for engine in ("sim", "cpp"))
    assert cpp.findings == []
    assert_same(everything, cpp.execution.outputs, sim.execution.outputs)


def test_that_kernel_calls_every_instruction(everything):
    called = set(re.findall(r"^ *(\w+)\(", everything.ascendc, re.MULTILINE))
    rows = load_target("ascend910b").instructions
    assert {row.name for row in rows if row.level == "tensor"} - called == set()


@pytest.mark.parametrize(
    ("pattern", "replacement", "finding"),
    [
        (r"CMPMODE::LT, 128", "CMPMODE::LT, 100", "undefined data"),
        (r"_addr = ", "_addr = 188416 + ", "undefined data"),
        (r"CAST_RINT", "CAST_HYBRID", "bad field"),
    ],
)
def test_a_broken_rule_of_the_chip_shows(picking, pattern, replacement, finding, tmp_path):
    files = edited(picking, "f.asc", pattern, replacement, count=0)
    assert f"{finding}:" in failure_of(picking, files, tmp_path)


def test_without_its_flag_a_narrowing_saturates(picking, tmp_path):
    outputs = run_project(
        picking, project_files(picking), tmp_path / "as printed"
    ).execution.outputs
    assert np.abs(outputs["y"]).max() == np.inf
    files = edited(picking, "f.asc", r"SetSaturationFlag.*;", "")
    assert "is -6.55e+04, and should be -inf" in failure_of(picking, files, tmp_path / "edited")


def test_what_the_chip_lacks_does_not_build(picking, tmp_path):
    lacking = {
        "Reg::RegTensor<float> r;": "Reg",
        "NdDmaDci();": "NdDmaDci",
        "SetCtrlSpr<60, 60>(0);": "SetCtrlSpr",
    }
    text = "\n".join(["InitSocState();", *lacking])
    with pytest.raises(InputError) as error:
        failure_of(picking, edited(picking, "f.asc", r"InitSocState\(\);", text), tmp_path)
    assert [
        name for name in lacking.values() if not re.search(f"error.*{name}", str(error.value))
    ] == []

    wide = "LocalTensor<int64_t> w(TPosition::VECCALC, 0, 4); Add(w, w, w, 4); InitSocState();"
    with pytest.raises(InputError, match="Add does not take this type"):
        failure_of(picking, edited(picking, "f.asc", r"InitSocState\(\);", wide), tmp_path)
