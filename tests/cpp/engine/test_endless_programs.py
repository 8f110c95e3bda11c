"""The cpp engine stops a program that would not end, and leaves nothing behind if it is stopped."""

import os
import re
import select
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers.commands import bcast, bcast_opt
from helpers.projects import EXAMPLES, edited, failure_of
from helpers.samples import assert_runs_correctly, formula

from bcast.compiler import InputError, compile
from bcast.compiler.kernel import run_and_judge
from bcast.sim.cpp import watchdog
from bcast.support.folders import write_folder

NEGATE = formula("y = -x", x=[100])
RELAY = "op f { in x : f32[100]; out y : f32 to rank + 1; y = -x }"


@pytest.mark.parametrize(("source", "ranks"), [(NEGATE, None), (RELAY, 2)], ids=["alone", "ring"])
@pytest.mark.parametrize(
    ("loop", "reason"),
    [
        ("for (;;)", r"recorded over [\d,]+ events .* last called DataCopyPad, on line"),
        ('for (;;) { fputs("chatter", stderr); }', "recorded no event for 1 seconds"),
    ],
    ids=["with events", "without"],
)
def test_an_endless_loop_in_edited_text(loop, reason, source, ranks, tmp_path, monkeypatch):
    monkeypatch.setattr(watchdog, "MOST_UNPLANNED_RECORDS", 1000)
    if "no event" in reason:
        monkeypatch.setattr(watchdog, "MOST_QUIET_SECONDS", 1)
    kernel = compile(source)
    files = edited(kernel, "f.asc", r"(?=DataCopyPad\()", f"{loop} ")
    write_folder(tmp_path, files | {"f.asc": "#include <stdio.h>\n" + files["f.asc"]})
    with pytest.raises(InputError, match=f"the program was stopped, because it {reason}"):
        run_and_judge(kernel, None, {}, "cpp", project=tmp_path, world_size=ranks)


def test_an_endless_loop_in_a_vector_function(tmp_path):
    """It records nothing, but the model remembers each of its instructions."""
    kernel = compile(NEGATE)
    files = edited(kernel, "f.asc", r"i < iterations; \+\+i", "i < iterations;")
    files["cpu/model/trace.cpp"] = files["cpu/model/trace.cpp"].replace("<< 24", "<< 10")
    assert "ran over 1024 instructions" in failure_of(kernel, files, tmp_path)


def test_an_endless_loop_in_the_ir_gets_the_error_of_sim(tmp_path):
    lowered = bcast_opt(EXAMPLES / "broadcast_add.bcast", "-p", "bcast-pipeline").text
    endless = "%forever = arith.constant 1000000000000 : index\npipe.for %i to %forever"
    (path := tmp_path / "f.mlir").write_text(re.sub(r"pipe.for %i to %tiles", endless, lowered))
    on_sim = bcast("run", path)
    assert "this loop runs to 1,000,000,000,000" in on_sim.err
    assert bcast("run", path, "--engine", "cpp") == on_sim


@pytest.mark.parametrize(("source", "ranks"), [(NEGATE, None), (RELAY, 3)], ids=["alone", "ring"])
def test_the_limit_grows_with_the_kernel(source, ranks, monkeypatch):
    monkeypatch.setattr(watchdog, "MOST_UNPLANNED_RECORDS", 0)
    kernel = compile(source.replace("100", "100000"), ub_bytes=8192)
    assert_runs_correctly(kernel, engine="cpp", cores=2, world_size=ranks)
    monkeypatch.setenv("BCAST_CPP_LIMIT_SCALE", "0.05")
    with pytest.raises(InputError, match="recorded over"):
        kernel.run(engine="cpp", cores=2, world_size=ranks)


def test_a_scale_that_is_no_number(monkeypatch):
    monkeypatch.setenv("BCAST_CPP_LIMIT_SCALE", "much")
    with pytest.raises(InputError, match="must be a positive number, not 'much'"):
        compile(NEGATE).run(engine="cpp")


@pytest.mark.parametrize(
    ("stage", "ending", "status"),
    [
        ("compiler", signal.SIGINT, 130),
        ("compiler", signal.SIGHUP, 129),
        ("compiler", signal.SIGKILL, -9),
        ("program", signal.SIGTERM, 143),
        ("program", signal.SIGKILL, -9),
    ],
)
def test_a_signal_leaves_no_child_and_no_folder(stage, ending, status, tmp_path):
    """The stage and its own child hold a named pipe, which closes only when both have ended."""
    os.mkfifo(alive := tmp_path / "alive")
    (scratch := tmp_path / "scratch").mkdir()
    (hang := tmp_path / "hang").write_text(
        f'#!/bin/sh\ntrap "" TERM; exec 3>"{alive}"; sleep 600 & mktemp >&3; wait\n'
    )
    (builds_hang := tmp_path / "c++").write_text(f'#!/bin/sh\ncp "{hang}" product\n')
    for script in hang, builds_hang:
        script.chmod(0o755)
    (source := tmp_path / "f.bcast").write_text(NEGATE)
    compiler = hang if stage == "compiler" else builds_hang
    environment = os.environ | {"CXX": str(compiler), "TMPDIR": str(scratch)}
    # The tests may have been started with some signals ignored.
    script = """import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
from bcast.tools.cli import main
exit(main())"""
    command = [sys.executable, "-c", script, "run", source, "--engine", "cpp"]
    with (
        os.fdopen(os.open(alive, os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as pipe,
        subprocess.Popen(command, env=environment, stderr=subprocess.PIPE) as run,
    ):
        assert Path(next_output(pipe).decode().strip()).is_relative_to(scratch)
        run.send_signal(ending)
        assert (run.wait(), run.stderr.read()) == (status, b"")
        # Compilers run side by side, so others may have written too. The pipe must close.
        while next_output(pipe):
            pass
    # The guard of a step that had no compiler yet does not hold the pipe.
    for _ in range(1200):
        if any(scratch.iterdir()):
            time.sleep(0.1)
    assert list(scratch.iterdir()) == []


def next_output(pipe):
    assert select.select([pipe], [], [], 120)[0], "a process still holds the pipe"
    return pipe.read(4096)


def test_a_program_that_records_slowly_gets_the_smaller_allowance(monkeypatch):
    monkeypatch.setenv("BCAST_CPP_LIMIT_SCALE", str(2**-4))
    guard = watchdog.Watchdog(lambda: SimpleNamespace(trace=SimpleNamespace(cores=[])), 0)
    slowly = ["sh", "-c", "while echo; do sleep 0.005; done"]
    with subprocess.Popen(slowly, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as program:
        try:
            with pytest.raises(InputError, match="recorded over 256 events"):
                guard.watch(program, program.stdout.fileno())
        finally:
            program.kill()
