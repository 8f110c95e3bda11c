"""No output of a command lands on a file that it reads, or on another of its outputs."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from helpers.commands import bcast, bcast_opt

from bcast.support.errors import UsageError
from bcast.support.file_roles import distinct_files
from bcast.support.files import replacing
from bcast.support.folders import write_folder
from bcast.support.source import Source

FORMULA = "op twice {\n  in x : f32[8]\n  out y : f32\n  y = x + x\n}\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("f.bcast").write_text(FORMULA)
    Path("f.mlir").write_text("builtin.module {}\n")
    Path("base.toml").write_text('extends = "ascend950"\n')
    Path("chip.toml").write_text('extends = "base.toml"\n')
    Path("costs.json").write_text("{}")
    np.savez("in.npz", x=np.ones(8, np.float32))


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(command, *args):
    before = contents()
    outcome = command(*args)
    assert outcome.status == 2 and "must be different files" in outcome.err, outcome
    assert contents() == before
    return outcome.err


RUN = "run", "f.bcast", "--target", "chip.toml", "--inputs", "in.npz", "--outputs"
EXPLAIN = "explain", "f.bcast", "--target", "chip.toml"
COMPILING = "f.bcast", "chip.toml", "base.toml"
CASES = [
    *((bcast, RUN, read) for read in (*COMPILING, "in.npz")),
    *((bcast, (*EXPLAIN, option), read) for option in ("--html", "--trace") for read in COMPILING),
    *(
        (bcast_opt, ("f.bcast", "-p", "bcast-set-target{target=chip.toml}", "-o"), read)
        for read in COMPILING
    ),
    (bcast_opt, ("f.mlir", "-o"), "f.mlir"),
    (bcast_opt, ("f.mlir", "-p", "eqsat-add-costs{cost-file=costs.json}", "-o"), "costs.json"),
]


@pytest.mark.parametrize(("command", "args", "read"), CASES)
def test_no_output_replaces_an_input(command, args, read):
    assert f"the input {read} and {args[-1]} {read}" in assert_refused(command, *args, read)


@pytest.mark.parametrize("alias", ["soft", "hard", "here/in.npz", "missing/../in.npz"])
def test_other_names_of_an_input_are_seen_through(alias):
    Path("soft").symlink_to("in.npz")
    Path("hard").hardlink_to("in.npz")
    Path("here").symlink_to(Path.cwd())
    assert_refused(bcast, *RUN, alias)


def test_no_suffix_is_appended_to_an_output():
    before = contents()
    assert bcast(*RUN, "in").status == 0
    assert before.items() < contents().items()


@pytest.mark.parametrize("trace", ["new", "dangling", "missing/../new"])
def test_two_outputs_cannot_share_a_new_file(trace):
    Path("dangling").symlink_to("new")
    assert_refused(bcast, *EXPLAIN, "--html", "new", "--trace", trace)


def test_outputs_may_share_a_device():
    assert bcast(*EXPLAIN, "--html", os.devnull, "--trace", os.devnull).status == 0


def test_no_output_replaces_a_file_of_the_project():
    assert bcast("compile", "f.bcast", "-o", "out").status == 0
    Path("out/mine.h").write_text("// added by the user\n")
    run = "run", "f.bcast", "--engine", "cpp", "--project", "out", "--outputs"
    for name in ("twice.asc", "mine.h", "CMakeLists.txt", ".bcast-manifest.json"):
        assert_refused(bcast, *run, f"out/{name}")
    assert [bcast(*run, "out/y.npz").status for _ in range(2)] == [0, 0]


def test_compile_does_not_remove_an_input_that_it_once_wrote():
    write_folder(Path("out"), {"f.bcast": FORMULA})
    assert bcast("compile", "out/f.bcast", "-o", "out").status == 0
    assert Path("out/f.bcast").read_text() == FORMULA
    write_folder(Path("other"), {"formula.txt": FORMULA})
    assert_refused(bcast, "compile", "other/formula.txt", "-o", "other")


def test_an_output_that_no_option_declared_is_refused_too():
    with distinct_files():
        Source.from_file(Path("f.bcast"))
        with pytest.raises(UsageError, match="different files"), replacing(Path("f.bcast")):
            pass


@pytest.mark.parametrize(
    ("words", "status"),
    [
        ("-o f.mlir < f.mlir", 2),
        ("f.mlir >> f.mlir", 2),
        ("f.mlir -o /dev/stdout >> f.mlir", 2),
        ("f.mlir -o /dev/stdout > new.mlir", 0),
    ],
)
def test_redirected_streams_count_as_files(words, status):
    before = contents()
    program = Path(sys.executable).with_name("bcast-opt")
    ended = subprocess.run(["sh", "-c", f'"$0" {words}', program], capture_output=True)
    assert ended.returncode == status
    assert before.items() <= contents().items()
