"""Kernels that are built and called in this process, with no package and no PyTorch operator."""

import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

pytest.importorskip("torch.library")
import torch
from helpers.profiling import python_calls

from bcast.backend.torch.runtime import devices
from bcast.backend.torch.runtime.abi import OperatorError
from bcast.compiler import InputError, UsageError, compile
from bcast.compiler.launchers import load
from bcast.sim.cpp.toolchain import CachedStep
from bcast.sim.torch_tensors import without_tensors

STEP = """op step {
  in  x, m : f32[R, 24]
  attr beta : float = 0.5
  out m_new : f32 inplace m
  out y : bf16
  m_new = beta * m + x
  y = x - sum(x, axis=-1, keepdims=True)
}"""


@pytest.fixture(scope="module")
def kernel():
    return compile(STEP)


@pytest.fixture(scope="module")
def step(kernel):
    return load(kernel).result()


def counting(rows):
    return torch.arange(rows * 24.0).reshape(rows, 24) % 7


def expected(x, m, beta):
    return [beta * m + x, (x - x.sum(-1, keepdim=True)).bfloat16()]


def are_equal(found, wanted):
    return all(torch.equal(a, b) for a, b in zip(found, wanted, strict=True))


@pytest.mark.parametrize("rows", [3, 0, 70])
def test_a_plan_serves_other_addresses_and_attributes(rows, step):
    for beta in 0.25, 2.0:
        x, m = counting(rows) * beta, counting(rows).T.contiguous().T
        assert are_equal(step([x, m], [beta]), expected(x, m, beta))
    assert are_equal(step([x, x]), expected(x, x, 0.5))


def test_given_outputs_may_have_gaps_or_be_the_input_that_they_replace(step):
    x, m, wide = counting(3), -counting(3), torch.zeros(3, 48, dtype=torch.bfloat16)
    wanted, version = expected(x, m, 0.5), m._version
    assert are_equal(step([x, m], outputs=[m, wide[:, ::2]]), wanted)
    assert are_equal([m, wide[:, ::2]], wanted) and not wide[:, 1::2].any()
    assert m._version > version
    with pytest.raises(OperatorError, match="'m_new' and 'x' overlap"):
        step([x, m], outputs=[x, wide[:, ::2]])


def test_a_call_makes_few_python_calls(step):
    step([counting(5), counting(5)], [0.5])
    assert python_calls(step, [counting(5), counting(5)], [0.25]) <= 15


def test_run_takes_tensors_of_any_type_and_parameters():
    kernel = compile(
        "op f { in x : bf16[3, 2]; in q : f8e4m3fn[2]; in s : scalar f32; in m : bool[2]\n"
        "out y : f32; y = where(m, x * cast(q, f32) * s, 0) }"
    )
    x = torch.nn.Parameter(torch.arange(6.0).reshape(2, 3).bfloat16())
    q, s = torch.tensor([0.5, -3]).to(torch.float8_e4m3fn), torch.tensor(2j).conj().imag
    given = {"x": x.T, "q": q, "s": s, "m": torch.tensor([True, True])}
    assert kernel.run(given)["y"].tolist() == [[0, 18], [-1, 24], [-2, 30]]
    with pytest.raises(InputError, match="'x' is not an array"):
        kernel.run(given | {"x": x.T.to("meta")})


def test_packed_fp4_becomes_one_element_for_each_half_of_a_byte():
    pairs = torch.tensor([[0x21, 0xF0]], dtype=torch.uint8).view(torch.float4_e2m1fn_x2)
    (member,) = without_tensors("a", [pairs])
    assert member.astype(float).tolist() == [[0.5, 1, 0, -6]]


def test_a_second_load_builds_nothing(kernel, step, monkeypatch):
    monkeypatch.delattr(CachedStep, "run")
    x = counting(2)
    assert are_equal(load(kernel).result()([x, x]), step([x, x]))


def test_what_cannot_be_loaded_or_called(kernel, step, monkeypatch):
    with pytest.raises(UsageError, match="there is no build for 'cuda' tensors"):
        load(kernel, "cuda")
    with pytest.raises(UsageError, match="step takes 2 inputs, not 1"):
        step([counting(2)])
    with pytest.raises(OperatorError, match="BCAST_NULL_POINTER"):
        step([counting(2), None])
    with pytest.raises(RuntimeError, match="step was built for cpu tensors, not meta"):
        step([counting(2).to("meta")] * 2)
    monkeypatch.delenv("ASCEND_HOME_PATH", raising=False)
    with pytest.raises(InputError, match="npu tensors need CANN's compiler"):
        load(kernel, "npu").result()


FAKE_CMAKE = """#!/bin/sh
echo "$@" >> "{log}"
test -f step.asc && mkdir -p build
echo 'void bcast_status_name() {{}} void bcast_last_error() {{}}' |
    cc -shared -xc - -o build/libstep_op.so
"""


def test_an_npu_gets_the_current_stream_and_plain_tensors(monkeypatch):
    """The library is a stand-in, and CPU tensors pass for an NPU's."""
    seen, x = [], counting(2)
    npu = SimpleNamespace(
        device=lambda where: nullcontext(),
        set_device=seen.append,
        current_stream=lambda where: SimpleNamespace(npu_stream=1 << 40),
    )
    formats = SimpleNamespace(npu=npu, get_npu_format=lambda tensor: 29 if tensor is x else 2)
    monkeypatch.setitem(sys.modules, "torch_npu", formats)
    monkeypatch.setattr(devices, "Library", lambda path: None)
    device = devices.Npu("")
    device.launch(lambda *given: seen.append(given), [b"x"], x.device, [], None)
    where, (tensor, stream) = seen
    assert (where, tensor, stream.value) == (x.device, b"x", 1 << 40)
    assert device.are_plain([-x]) and not device.are_plain([-x, x])


def test_the_build_for_an_npu_runs_cmake_once_for_each_cann(kernel, tmp_path, monkeypatch):
    (cmake := tmp_path / "cmake").write_text(FAKE_CMAKE.format(log=(log := tmp_path / "log")))
    cmake.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setitem(sys.modules, "torch_npu", SimpleNamespace())
    for cann in "first", "first", "second":
        monkeypatch.setenv("ASCEND_HOME_PATH", str(tmp_path / cann))
        load(kernel, "npu").result()
    configure, build, *again = log.read_text().splitlines()
    assert "-DBCAST_CPU=OFF" in configure and "--target step_op" in build
    assert again == [configure, build]
