"""A plain `bcast run` reaches every path and loop length, and says what it has not reached."""

import itertools
import json
import re
import shlex

import numpy as np
import pytest
from helpers.commands import bcast, bcast_opt

from bcast.compiler import CheckError, compile, running
from bcast.dialects import ub

ADD = "op add { in a, b : f32[1024, 64]; out y : f32; y = a + b }\n"
DYNAMIC = "op scale { in x : f32[*]; out y : f32; y = 3 * x }\n"
CHOICES = """op choices<T: f32 | f16> {
  in x : T[40]
  in w : T[40] = 2.0
  attr mode : "a" | "b" = "a"
  attr steps : int
  out y : T
  y = x + w if mode == "a" else (x * w if steps == 7 else x - w)
}
"""


@pytest.fixture
def save(tmp_path):
    def save(text, name="f.bcast"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return save


def without_reuse_flags(source):
    """The final IR, which is right as long as no core gets a second tile for one buffer."""
    lowered = bcast_opt("-p", "bcast-pipeline", stdin=source).text
    flags = re.findall(r"(%f\d+) = pipe.flag WAR", lowered)
    assert flags
    return re.sub(rf".*({'|'.join(flags)})\b.*\n", "", lowered)


def verdict_of(*arguments):
    return json.loads(bcast("run", *arguments, "--json").out)


def repeated(outcome):
    """What the command that a failure gives does."""
    (command,) = re.findall(r"^repeat: bcast (.*)", outcome.err, re.MULTILINE)
    return bcast(*shlex.split(command))


@pytest.mark.parametrize("source", [ADD, DYNAMIC], ids=["static", "dynamic"])
def test_missing_reuse_flags_fail_and_the_command_repeats_that(source, save, tmp_path):
    racy, outputs = save(without_reuse_flags(source), "a racy one.mlir"), tmp_path / "out.npz"
    outcome = bcast("run", racy, f"--outputs={outputs}")
    assert (outcome.status, outcome.out) == (3, "") and "race: WAR" in outcome.err
    assert "--case" in outcome.err and "--outputs" not in outcome.err and not outputs.exists()
    assert repeated(outcome) == outcome


@pytest.mark.parametrize(
    ("source", "shapes"),
    [(ADD, {"a": (1024, 64), "b": (1024, 64)}), (DYNAMIC, {"x": (3,)})],
    ids=["static", "dynamic"],
)
def test_the_callers_arrays_get_every_loop_length_too(source, shapes, save, tmp_path):
    racy = without_reuse_flags(source)
    arrays = {name: np.ones(shape, np.float32) for name, shape in shapes.items()}
    np.savez(tmp_path / "in.npz", **arrays)
    outcome = bcast("run", save(racy, "racy.mlir"), "--inputs", tmp_path / "in.npz")
    assert outcome.status == 3 and "race: WAR" in outcome.err
    assert repeated(outcome) == outcome

    kernel = compile(racy)
    for _ in range(2):
        with pytest.raises(CheckError, match="race: WAR") as caught:
            kernel.run(arrays)
    (call,) = re.findall(r"repeat: (.*)", str(caught.value))
    with pytest.raises(CheckError, match="race: WAR"):
        eval(call, {"run": kernel.run})


def test_the_loops_of_a_path_are_checked_once_for_a_kernel(monkeypatch):
    launches, run_sim = [], running.run_sim
    monkeypatch.setattr(
        running, "run_sim", lambda *a, **options: launches.append(a) or run_sim(*a, **options)
    )
    kernel = compile(DYNAMIC)
    assert kernel.run({"x": np.ones(5, np.float32)})["y"].tolist() == [3] * 5
    assert 1 < (first := len(launches)) < 8
    assert kernel.run({"x": np.ones(9, np.float32)})["y"].tolist() == [3] * 9
    assert len(launches) == first + 1


def test_every_type_mode_condition_and_absent_input_runs(save):
    (op,) = verdict_of(save(CHOICES))["ops"]
    covered = {kind: (each["covered"], each["total"]) for kind, each in op["covered"].items()}
    assert covered["types"] == covered["modes"] == covered["sets_of_absent_inputs"] == (2, 2)
    assert covered["kernels"] == (12, 12)
    for typed in op["types"]:
        cases = [(each["attrs"], "absent" in each) for each in typed["cases"]]
        found = {absent for attrs, absent in cases if attrs == {"mode": "b", "steps": 7}}
        assert found == {False, True}


def test_options_narrow_a_run_and_the_verdict_says_so(save):
    options = "--dtype", "f16", "--attr", "mode=a", "--absent", "w"
    text = bcast("run", save(CHOICES), *options).text
    assert "1 of 2 types, 1 of 2 sets of absent inputs, 1 of 2 modes, 1 of 6 kernels" in text
    assert "not covered (outside the given options or inputs): mode=b, 5 kernels" in text


def test_each_op_of_a_file_gets_a_verdict(save, monkeypatch):
    def faulty(host, *arguments, **options):
        execution = run_sim(host, *arguments, **options)
        if host.sym_name.data == "second" and execution.outputs["y"].dtype == np.float16:
            execution.outputs["y"][-1] += 1
        return execution

    run_sim = running.run_sim
    monkeypatch.setattr(running, "run_sim", faulty)
    op = "op {}<T: f32 | f16> {{ in x : T[9]; out y : T; y = -x }}\n"
    path = save("".join(map(op.format, ["first", "second", "third"])))
    outcome = bcast("run", path)
    assert outcome.status == 3 and re.findall(r"launches of (\w+)", outcome.out) == [
        "first",
        "third",
    ]
    assert (
        "second with T=f16 failed its checks:\n  wrong result: in 'y', element [8]" in outcome.err
    )
    again = repeated(outcome)
    assert (again.status, again.out) == (3, "") and "element [8]" in again.err

    verdict = verdict_of(path)
    assert [verdict["passed"], *(op["passed"] for op in verdict["ops"])] == [
        False,
        True,
        False,
        True,
    ]
    in_f32, in_f16 = (each["failure"] for each in verdict["ops"][1]["types"])
    assert in_f32 is None and in_f16["findings"][0]["kind"] == "wrong result"
    assert in_f16["command"] in outcome.err
    assert bcast("run", path, "--outputs", path.with_suffix(".npz")).status == 2


def test_the_verdict_on_a_trivial_kernel_is_short(save):
    outcome = bcast("run", save("op f { in x : f32[8]; out y : f32; y = -x }"))
    assert outcome.err == "" and outcome.out.splitlines()[2:] == ["covered: 1 of 1 kernels"]


def test_the_verdict_does_not_depend_on_ssa_names(save):
    lowered = bcast_opt("-p", "bcast-pipeline", stdin=DYNAMIC).text
    renamed = lowered.replace("%overflows_cache", "%c").replace("%is_main", "%m")
    assert renamed != lowered
    assert verdict_of(save(renamed, "a.mlir")) == verdict_of(save(lowered, "b.mlir"))


def test_a_kernel_that_stores_to_the_input_of_an_in_place_output_fails():
    kernel = compile("op f { in x : f32[64]; out y : f32 inplace x; y = -x }")
    (load,) = (op for op in kernel.module.walk() if isinstance(op, ub.CopyInOp))
    (store,) = (op for op in kernel.module.walk() if isinstance(op, ub.CopyOutOp))
    store.operands[1] = load.operands[0]
    with pytest.raises(CheckError, match="input written: with no output in place"):
        kernel.run()


def test_a_large_further_case_is_compared_too(monkeypatch):
    def wrong_on_few_cores(host, arguments, cores, *others, **options):
        execution = run_sim(host, arguments, cores, *others, **options)
        execution.outputs["y"][-1] += cores < 64
        return execution

    run_sim = running.run_sim
    monkeypatch.setattr(running, "run_sim", wrong_on_few_cores)
    with pytest.raises(CheckError, match="wrong result"):
        compile("op f { in x : i8[1100000]; out y : i8; y = x }").run()


@pytest.mark.parametrize("wrong", range(1, 4))
def test_each_launch_on_the_same_data_is_compared(wrong, monkeypatch):
    def wrong_once(host, arguments, cores, progress, moves_data, *others, **options):
        execution = run_sim(host, arguments, cores, progress, moves_data, *others, **options)
        if moves_data and next(launches) == wrong:
            execution.outputs["y"][-1] += 1
        return execution

    run_sim, launches = running.run_sim, itertools.count()
    monkeypatch.setattr(running, "run_sim", wrong_once)
    with pytest.raises(CheckError, match="wrong result"):
        compile("op f { in x : i32[1024, 64]; out y : i32; y = -x }").run()


def test_a_run_that_compares_nothing_fails(save):
    outcome = bcast("run", save("op f { in x : f32[?] range(-2, -1); out y : f32; y = log(x) }"))
    assert outcome.status == 3 and "nothing compared: every element of 'y'" in outcome.err
    assert repeated(outcome) == outcome


def test_each_mode_gets_its_own_warnings(save):
    source = """op f { in x : f32[500] range(0, 0.001); attr root : bool = False; out y : f32
      y = sqrt(x * x + 1) - 1 if root else x }"""
    assert "digits" in bcast("run", save(source)).err
    assert bcast("run", save(source), "--attr", "root=false").err == ""


def test_a_list_with_no_member_passes(save, tmp_path):
    np.savez(tmp_path / "in.npz")
    path = save("op f { in xs : list[f32[*]]; out ys : list[f32]; ys = -xs }")
    assert "from 0 launches" in bcast("run", path, "--inputs", tmp_path / "in.npz").text


def test_a_branch_that_needs_large_tensors_comes_with_a_case_for_it(save):
    path = save(DYNAMIC)
    (op,) = verdict_of(path)["ops"]
    (gap,) = op["types"][0]["not_covered"]
    assert (gap["what"], gap["reason"]) == ("bypassing the L2 cache", "too_large")
    assert 8 * np.prod(gap["case"]["shapes"]["x"]) > 128 << 20


@pytest.mark.parametrize(
    ("case", "status", "message"),
    [
        ("{", 2, "expected a JSON object"),
        ("[]", 2, "'case' must be a dict"),
        ("{}", 2, "the case needs a shape for 'x'"),
        ('{"shape": {}}', 2, "did you mean 'shapes'?"),
        ('{"shapes": {"x": "4"}}', 2, "must be a sequence of integers"),
        ('{"shapes": {"x": [4]}, "absent": "x"}', 2, "'absent' must be a list"),
        ('{"shapes": {"x": [4]}, "absent": ["x"]}', 2, "no optional input 'x'"),
        ('{"shapes": {"x": [4]}, "attrs": {"k": 1}}', 2, "no attribute 'k'"),
        ('{"shapes": {"x": [4]}, "cores": 0}', 2, "cores"),
        ('{"shapes": {"x": [4]}, "world_size": 99}', 2, "1 to 64 ranks"),
        ('{"shapes": {"x": [100000000000]}}', 1, "a run simulates at most"),
    ],
)
def test_a_bad_case_is_refused(case, status, message, save):
    outcome = bcast("run", save(DYNAMIC), "--case", case)
    assert outcome.status == status and message in outcome.err
