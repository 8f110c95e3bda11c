"""The printed C++ of a ring gives NumPy's numbers and sim's bits, and reports every failure."""

from pathlib import Path

import numpy as np
import pytest
from helpers.ring_projects import EXAMPLES, example, on_cpp, outputs_of
from helpers.samples import project_files

from bcast.compiler import compile
from bcast.compiler.kernel import run_and_judge
from bcast.dialects.comm import Failure
from bcast.sim.trace import NextLaunch, Post
from bcast.sim.world import Injected
from bcast.tools.cli import main


def floats(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def neighbour_average(ranks, rows, columns):
    x = floats(ranks, rows, columns)
    return {"x": x}, (np.roll(x, 1, 0) + x + np.roll(x, -1, 0)) / 3


def reduce_scatter_step(ranks, rows, columns):
    partial, chunk = floats(2, ranks, rows, columns)
    return {"partial": partial, "chunk": chunk}, np.roll(partial + chunk, 1, 0)


def remote_dequantise(ranks, rows, columns):
    q, scale = (floats(ranks, rows, columns) * 30).astype(np.int8), floats(ranks, rows, 1)
    return {"q": q, "scale": scale}, np.roll(q * scale, -1, 0).astype(np.float16)


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
@pytest.mark.parametrize("case", [neighbour_average, reduce_scatter_step, remote_dequantise])
def test_an_example(case, ranks):
    kernel = example(case.__name__)
    for shape, fills_the_cores in ((37, 61), True), ((1, 5), False), ((0, 4), False):
        inputs, expected = case(ranks, *shape)
        verdict = on_cpp(kernel, inputs, ranks)
        assert (len(verdict.execution.trace.cores) == 3 * ranks) == fills_the_cores
        (found,) = outputs_of(verdict).values()
        np.testing.assert_allclose(found, expected, 1e-6, 1e-7, strict=True)
        on_sim = run_and_judge(kernel, inputs, {}, "sim", 3, world_size=ranks)
        assert [found.tobytes()] == [each.tobytes() for each in outputs_of(on_sim).values()]
        assert verdict.execution.calls == on_sim.execution.calls
        assert all(events.count(NextLaunch()) == 1 for events in verdict.execution.trace.cores)


@pytest.mark.parametrize("ranks", [1, 2, 3, 8])
def test_each_rank_draws_a_ticket_of_its_own(ranks):
    drawn, *tickets = outputs_of(on_cpp(example("tickets"), None, ranks))["y"].ravel()
    assert (drawn, sorted(tickets)) == (ranks - 1, list(range(ranks - 1)))


@pytest.mark.parametrize("channels", [1, 2])
def test_a_launch_has_no_more_cores_than_distinct_channels(channels, monkeypatch):
    monkeypatch.setenv("BCAST_CPU_CHANNELS", str(channels))
    inputs, expected = reduce_scatter_step(3, 37, 61)
    verdict = on_cpp(example("reduce_scatter_step"), inputs, 3)
    assert len(verdict.execution.trace.cores) == 3 * channels
    assert np.array_equal(outputs_of(verdict)["passed"], expected)


@pytest.mark.parametrize(
    ("name", "inputs", "own"),
    [
        ("neighbour_average", neighbour_average(3, 1, 400)[0], {Failure.READ, Failure.NOTIFY}),
        ("reduce_scatter_step", reduce_scatter_step(3, 1, 400)[0], {Failure.WRITE, Failure.NOTIFY}),
        ("tickets", None, {Failure.ATOMIC}),
    ],
)
def test_a_failure_of_any_call_reaches_the_host(name, inputs, own):
    """A rank whose host reads no failure must have the right outputs, or there is a finding."""
    kernel, seen = example(name), set()
    for call in range(on_cpp(kernel, inputs, 3, cores=2).execution.calls[1]):
        verdict = on_cpp(kernel, inputs, 3, cores=2, injected=Injected(1, call))
        before, here, after = verdict.execution.failures
        assert {before, after} <= {0, Failure.TIMEOUT, Failure.PEER}
        assert {finding.kind for finding in verdict.findings} == {"failure"}, call
        seen.add(here)
    assert seen == {Failure.INIT, Failure.DRAIN, *own}


DEFERRED_OVER_ROCE = """
func.func @fetch.kernel(%y: !ub.gm<i32>, %ring: !comm.ring, %x: !comm.remote<i32>)
    attributes {ub.kernel} {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %scratch = ub.tile : !ub.tile<512xui8>
  %hcomm, %started = comm.init %scratch {protocol = "roce"} : !ub.tile<512xui8>
  %is_up = comm.check %started in %ring
  %next = comm.channel %ring offset 1 number %c0
  %first = comm.read %hcomm, %next, %x[%c0] to %y[%c2] count %c2 {deferred}
      : !ub.gm<i32>, !comm.remote<i32>
  %is_first = comm.check %first in %ring
  %second = comm.read %hcomm, %next, %x[%c2] to %y[%c0] count %c2 {deferred}
      : !ub.gm<i32>, !comm.remote<i32>
  %is_second = comm.check %second in %ring
  %committed = comm.commit %hcomm, %next
  %is_committed = comm.check %committed in %ring
  %drained = comm.drain %hcomm, %next
  %is_drained = comm.check %drained in %ring
  func.return
}
func.func @fetch(%x: !ub.gm<i32> {bcast.param = #bcast.param<name = "x", shape = [4]>},
                 %y: !ub.gm<i32> {bcast.param = #bcast.param<name = "y", output = true>}) {
  %c1 = arith.constant 1 : index
  %ring = comm.ring
  %there = comm.remote %x offset 1 : !ub.gm<i32>
  ub.launch @fetch.kernel on %c1 (%y, %ring, %there) : !ub.gm<i32>, !comm.ring, !comm.remote<i32>
  func.return
}"""


def test_deferred_reads_over_roce_with_no_handshake():
    x = np.arange(12, dtype=np.int32).reshape(3, 4)
    verdict = on_cpp(compile(DEFERRED_OVER_ROCE), {"x": x}, 3)
    assert np.array_equal(verdict.execution.outputs["y"], np.roll(x, (-1, 2), (0, 1)))
    posts = [each for each in verdict.execution.trace.cores[0] if isinstance(each, Post)]
    assert [each.deferred for each in posts] == [True] * 4
    assert {each.kind for each in verdict.findings} == {"too early"}


LIBRARY = """
op gate<T: f16 | bf16> {
  in  x : T[6, 40]
  in  gain : scalar f32
  attr how : "sum" | "product" = "sum"
  out y : T to rank - 1
  a, b = split(remote(x, offset=2), 2, axis=-1)
  y = where(how == "sum", a + b, a * b) * remote(gain)
}
op local { in x : f32[8]
  out y : f32
  y = x + 1 }
"""


def test_types_modes_and_views_in_a_library_with_other_ops(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("ops.bcast").write_text(LIBRARY)
    assert main(["compile", "ops.bcast", "-o", "out"]) == 0
    run = ["run", "ops.bcast", "--engine", "cpp", "--project", "out", "--cores", "2", "--op"]
    assert main([*run, "gate", "--world-size", "3"]) == 0
    assert (
        main([*run, "gate", "--world-size", "4", "--dtype", "bf16", "--attr", "how=product"]) == 0
    )
    assert main([*run, "local"]) == 0


def test_only_a_ring_needs_hccl():
    for kernel, is_on_ring in (compile(LIBRARY, op="local"), False), (example("tickets"), True):
        files = project_files(kernel)
        assert any('#include "hccl/' in text for text in files.values()) == is_on_ring
        assert ("    RING\n" in files["CMakeLists.txt"]) == is_on_ring


def test_pytorch_is_refused(tmp_path, capsys):
    source = str(EXAMPLES / "tickets.mlir")
    assert main(["compile", source, "--emit", "torch", "-o", str(tmp_path / "out")]) == 2
    assert "'tickets' reaches other ranks" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
