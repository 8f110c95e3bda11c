"""One build of an operator with dynamic shapes serves every call."""

import numpy as np
import pytest
from helpers.projects import PLACED, SANITIZED, assert_engines_agree, assert_same, run_program
from helpers.samples import project_files, run_once

from bcast.compiler import compile
from bcast.compiler.kernel import run_and_judge
from bcast.sim.cpp.toolchain import CachedStep

BLEND = """op blend {
  in  x : f32[*]
  in  y : f16[*]
  in  keep : bool[*]
  in  gain : scalar f32
  attr bias : float = 0.25
  out x_new : f32 inplace x
  out small : i8
  x_new = where(keep, x, y * gain + (1 - bias))
  small = cast(x * 100, i8)
}"""

# The shapes of x, y and keep. Their frames have rank 1, then up to 4, then up to 8.
CALLS = [
    ((), (), ()),
    ((1, 1), (1,), ()),
    ((0,), (1,), ()),
    ((4, 0, 3), (3,), (4, 1, 1)),
    ((3,), (2, 0, 1), ()),
    ((20011,), (20011,), (20011,)),
    ((7, 1, 999), (), (1, 1, 1, 1)),
    ((), (5003,), (5003,)),
    ((2, 3, 2, 3, 2, 3, 2, 5),) * 3,
    ((37, 101), (101,), (37, 1)),
    ((3, 5001), (3, 1), (5001,)),
    ((5, 1, 33), (7, 1), (5, 7, 33)),
    ((3, 4, 5, 6, 7), (6, 7), (3, 4, 1, 1, 1)),
    ((6, 5, 4, 33), (6, 1, 4, 1), (5, 1, 33)),
    ((3, 1, 5, 1, 7), (4, 1, 6, 1), ()),
    ((3, 7, 2, 4, 5, 6), (3, 1, 2, 1, 5, 1), (7, 1, 4, 1, 6)),
    ((2, 1, 3, 1, 2, 1, 3), (3, 1, 2, 1, 5, 1), (1,)),
    ((2, 3, 2, 3, 2, 3, 4, 5), (2, 1, 2, 1, 2, 1, 4, 1), (3, 1, 3, 1, 3, 1, 5)),
]


def blend_inputs(x, y, keep):
    random = np.random.default_rng(0)
    return {
        "x": random.uniform(-1, 1, x).astype(np.float32),
        "y": random.uniform(0, 1, y).astype(np.float16),
        "keep": random.uniform(0, 1, keep) < 0.5,
        "gain": np.float32(1.5),
    }


@pytest.mark.parametrize("preset", ["tuned", "paradigm"])
def test_many_shapes_from_one_build(preset, monkeypatch):
    monkeypatch.setenv("CXXFLAGS", SANITIZED)
    kernel = compile(BLEND, preset=preset, ub_bytes=32768)
    assert run_program(project_files(kernel)).returncode == 0
    # Any further run of the compiler would fail.
    monkeypatch.delattr(CachedStep, "run")
    for number, shapes in enumerate(CALLS):
        inputs, cores = blend_inputs(*shapes), (1, 7, 64)[number % 3]
        verdict = run_and_judge(kernel, inputs, {}, "cpp", cores)
        verdict.require_pass()
        assert_same(kernel, verdict.execution.outputs, run_once(kernel, inputs, cores=cores))
        is_in_place = shapes[0] == np.broadcast_shapes(*shapes)
        assert verdict.execution.trace.outputs[0] == ("x" if is_in_place else "x_new")


def test_an_imported_operator_with_its_own_axes():
    x, w = np.arange(35, dtype=np.float32).reshape(5, 7), np.arange(5, dtype=np.float32)
    kernel = compile(PLACED)
    assert run_program(project_files(kernel)).returncode == 0
    y = kernel.run({"x": x, "w": w[None]}, engine="cpp")["y"]
    assert np.array_equal(y, np.broadcast_to(x + w[:, None], (3, 5, 7)))


def test_the_sample_takes_shapes():
    inputs = "in a : f32[*, C]\nin b : f32[C]\nin c : f32[4, ?, 1]"
    files = project_files(compile(f"op f {{\n{inputs}\nout y : f32\ny = a + b + c\n}}"))

    def sample(words):
        ended = run_program(files, *words.split())
        return ended.returncode, (ended.stdout + ended.stderr).rstrip()

    assert sample("")[1].endswith(f"({4 * 6 * 100} in all)")
    assert sample("--shape a=2,1,1,5 --shape b=5")[1].endswith(f"({2 * 4 * 6 * 5} in all)")
    assert sample("--shape b=") == (
        1,
        "error: f_infer_shape returned BCAST_BAD_SHAPE: 'b' is declared [C], but is given []",
    )
    assert sample("--shape d=3")[1].endswith("--shape names 'd', which is not an input")
    for words in ("--shape", "--shape a", "--shape a=2x3", "--shape a=1,1,1,1,1,1,1,1,1", "a=1"):
        assert sample(words)[0] == 2


# Uses 1, 5 or 8 of the device's cores.
FIBONACCI = """
%zero = arith.constant 0 : index
%one = arith.constant 1 : index
%five = arith.constant 5 : index
%asked = ub.core_count
%a_last, %b_last = scf.for %iteration = %zero to %five step %one iter_args(%a = %zero, %b = %one)
    -> (index, index) {
  %sum = arith.addi %a, %b : index
  scf.yield %b, %sum : index, index
}
%is_few = arith.cmpi slt, %asked, %a_last : index
%cores = scf.if %is_few -> (index) {
  scf.yield %one : index
} else {
  %is_some = arith.cmpi slt, %asked, %b_last : index
  %some = scf.if %is_some -> (index) {
    scf.yield %a_last : index
  } else {
    scf.yield %b_last : index
  }
  scf.yield %some : index
}"""


def test_host_code_with_loops_and_choices_that_give_values():
    lowered = str(compile("op f {\nin x : f32[*]\nout y : f32\ny = x + 1\n}").module)
    kernel = compile(lowered.replace("%cores = ub.core_count", FIBONACCI))
    inputs = {"x": np.ones(100_000, np.float32)}
    for engine in ("sim", "cpp"):
        runs = (run_and_judge(kernel, inputs, {}, engine, cores) for cores in (4, 5, 7, 8, 64))
        assert [len(each.execution.trace.cores) for each in runs] == [1, 5, 5, 8, 8]
    assert_engines_agree(kernel, inputs)
