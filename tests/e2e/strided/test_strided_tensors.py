"""The kernels that take a tensor's strides at launch, and their checks."""

import json
import shlex
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from helpers.commands import bcast
from helpers.samples import EXAMPLES

from bcast.compiler import InputError, UsageError, compile
from bcast.compiler.kernel import run_and_judge
from bcast.compiler.library import has_edited_strided_kernels
from bcast.sim.checker import check
from bcast.sim.engine.frame import LaunchFrame
from bcast.tools import cli

SHIFT = "op shift { in x : i32[3, 40]; in w : i32[40]; out y : i32 inplace x; y = x + w }"
RANDOM = np.random.default_rng(0)


@cache
def shift(strided):
    return compile(SHIFT, strided=strided)


def whole_numbers(*shape, dtype=np.int32):
    return RANDOM.integers(-9, 10, shape).astype(dtype)


@pytest.mark.sweep(2)
@pytest.mark.parametrize("target", ["ascend950", "ascend910b"])
@pytest.mark.parametrize("name", ["rope", "rope_interleaved"])
def test_rope_in_place_on_a_slice_of_qkv(name, target):
    kernel = compile(EXAMPLES / "llm" / f"{name}.bcast", dtype="f32", target=target, strided=True)
    x, angles = whole_numbers(5, 48, 128, dtype="f")[:, :32], whole_numbers(1, 1, 128, dtype="f")
    cos, sin = np.split(np.broadcast_to(angles, (5, 1, 128)), 2, -1)
    verdict = run_and_judge(kernel, {"x": x, "cos": cos, "sin": sin}, {}, cores=3)
    verdict.require_pass()
    first, second = (np.s_[:64], np.s_[64:]) if name == "rope" else (np.s_[::2], np.s_[1::2])
    y, trace = verdict.execution.outputs["y"], verdict.execution.trace
    assert np.array_equal(y[..., first], x[..., first] * cos - x[..., second] * sin)
    assert y.strides == x.strides and trace.tensor_bytes["cos"] == 64 * 4


def test_a_reduction_takes_a_slice_and_stores_to_one():
    kernel = compile("op f { in x : i32[M, N]; out y : i32; y = amax(x, axis=1) }", strided=True)
    case = {"shapes": {"x": [5, 70]}, "strides": {"x": [100, 1], "y": [3]}, "cores": 2}
    assert kernel.run(case=case)["y"].strides == (12,)


VIEWS = {
    "rows": lambda base: base[:3, 5:45],
    "every other": lambda base: base[::2, ::2][:3, :40],
    "transposed": lambda base: base[:40, :3].T,
    "reversed": lambda base: base[2::-1, 39::-1],
    "expanded": lambda base: np.broadcast_to(base[0, :40], (3, 40)),
}


@pytest.mark.parametrize("strided", [False, True])
@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_a_run_takes_any_array_and_leaves_it_alone(view, strided):
    base = whole_numbers(40, 80)
    before, x, w = base.copy(), view(base), base[:, 7]
    verdict = run_and_judge(shift(strided), {"x": x, "w": w}, {})
    verdict.require_pass()
    assert np.array_equal(verdict.execution.outputs["y"], x + w) and np.array_equal(base, before)


def test_the_checker_knows_the_gaps_of_an_output():
    inputs = {"x": whole_numbers(3, 50)[:, :40], "w": whole_numbers(40)}
    trace = run_and_judge(shift(True), inputs, {}).execution.trace
    assert trace.gaps == {"x": [(160, 200), (360, 400)]} and not check(trace)
    moved = replace(trace, gaps={"x": [(156, 196), (360, 400)]})
    assert {each.kind for each in check(moved)} == {"gap written", "no writer"}


@pytest.fixture
def source(tmp_path):
    (tmp_path / "shift.bcast").write_text(SHIFT)
    return tmp_path / "shift.bcast"


def test_the_command_checks_the_strided_kernels_too(source):
    (verdict,) = json.loads(bcast("run", source, "--json", "--strided", strided=["shift"]).text)[
        "ops"
    ]
    (typed,) = verdict["strided"]["types"]
    assert verdict["strided"]["covered"]["kernels"]["covered"] > 0 and verdict["strided"]["passed"]
    assert sum("strides" in case for case in typed["cases"]) >= 3
    assert "strided" not in bcast("run", source).text


@pytest.mark.parametrize(
    ("options", "has_them"),
    [("", False), ("--emit torch", True), ("--emit torch --no-strided", False)],
)
def test_only_a_pytorch_package_gets_strided_kernels_unasked(options, has_them, source, tmp_path):
    assert (
        cli.main(["compile", str(source), "-o", str(out := tmp_path / "out"), *options.split()])
        == 0
    )
    assert (out / "shift__strided.asc").exists() == has_them
    assert ("--strided" in (out / "shift_api.h").read_text()) != has_them


def test_an_edit_to_a_projects_strided_kernels_is_noticed(source, tmp_path):
    project = tmp_path / "out"
    assert bcast("compile", source, "-o", project, strided=["shift"]).status == 0
    (project / "shift.asc").write_text("")
    assert not has_edited_strided_kernels(project, "shift")
    for file in project.glob("shift__strided*"):
        file.write_text((text := file.read_text()) + "\n")
        assert has_edited_strided_kernels(project, "shift")
        file.write_text(text)
    (project / ".bcast-manifest.json").unlink()
    assert has_edited_strided_kernels(project, "shift")


def test_a_fault_with_strides_comes_with_a_command_that_repeats_it(source, monkeypatch):
    true_frame = LaunchFrame.of

    def with_dense_strides(call, operands=()):
        return true_frame(replace(call, strides={}), operands)

    monkeypatch.setattr(LaunchFrame, "of", with_dense_strides)
    failed = bcast("run", source, "--strided", strided=["shift"])
    assert "shift on strided tensors failed its checks:\n  gap written" in failed.err
    _, *again = shlex.split(failed.err.rpartition("repeat: ")[2])
    assert "x by strides [72, 1]; 64 cores):\n  gap written" in bcast(*again).err


@pytest.mark.parametrize(
    ("strides", "message"),
    [
        ({"x": [1]}, "needs a stride of 0 or more for each"),
        ({"x": [39, 1]}, "'x' is written"),
        ({"y": [50, 1]}, "'y' has no strides to choose"),
        ({"w": [1.5]}, "must be a list of whole numbers"),
    ],
)
def test_a_case_with_bad_strides_is_refused(strides, message):
    with pytest.raises(UsageError, match=message):
        shift(True).run(case={"strides": strides})


def test_a_matmul_has_no_strided_kernels():
    with pytest.raises(InputError, match="an op with a matmul takes only dense tensors"):
        compile("op f { in a, b : f16[16, 16]; out y : f32; y = a @ b }", strided=True)


def test_a_project_keeps_its_dense_kernels_if_the_strided_ones_do_not_fit(source, tmp_path):
    options = "-o", tmp_path / "out", "--max-buffers", 2
    outcome = bcast("compile", source, *options, strided=["shift"])
    assert outcome.status == 0 and "warning: shift takes only dense tensors" in outcome.err
    assert "RequireDense" in (tmp_path / "out" / "shift_host.cpp").read_text()
