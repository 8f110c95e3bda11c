"""`torch.compile(backend="bcast")` builds its kernels, and runs them on the CPU model."""

import re
import subprocess
import sys

import pytest
import torch
from helpers.samples import REPOSITORY

import bcast.pytorch
from bcast.compiler import CheckError, Kernel, UsageError
from bcast.dialects.pipe import SetOp, WaitOp
from bcast.pytorch import kernels, tracing


def norm(x, residual, weight):
    total = x + residual
    return total * total.pow(2).mean(-1, keepdim=True).add(1e-6).rsqrt() * weight


def arguments(rows, columns=40):
    return torch.randn(rows, columns), torch.randn(rows, columns), torch.randn(columns)


@pytest.fixture
def compilations(monkeypatch):
    """Returns the list to which the source of each compilation is added."""
    sources, real = [], kernels.compile
    monkeypatch.setattr(
        kernels, "compile", lambda text, **k: sources.append(text) or real(text, **k)
    )
    kernels.compiled.cache_clear()
    yield sources
    kernels.compiled.cache_clear()


def test_the_example_in_the_readme_runs(capsys):
    readme = (REPOSITORY / "README.md").read_text()
    (example,) = [e for e in re.findall(r"```python\n(.*?)```", readme, re.S) if "backend=" in e]
    assert len(example.splitlines()) == 5
    scope = {}
    exec(example, scope)
    assert all(each.grad.abs().sum() > 0 for each in scope["model"].parameters())
    assert "op fused_" in capsys.readouterr().out


def test_one_dynamic_kernel_serves_every_length_and_every_equal_group(compilations):
    def twice(x, residual, weight):
        return norm(x.cumsum(0), norm(x, residual, weight).cumsum(0), weight)

    compiled = torch.compile(twice, backend="bcast", options={"target": "ascend910b"})
    for rows in 5, 2, 300:
        given = arguments(rows)
        for each in given[:2]:
            torch._dynamo.mark_dynamic(each, 0)
        torch.testing.assert_close(compiled(*given), twice(*given), rtol=1e-4, atol=1e-4)
    (source,) = compilations
    assert "f32[N0, 40]" in source


def test_a_second_process_needs_no_build(tmp_path):
    """The second process cannot run the C++ compiler, and imports the backend by its name."""
    program = (
        "import sys, torch\n"
        "def refuse(event, args):\n"
        "    if event == 'subprocess.Popen' and '-std=c++17' in args[1]: raise OSError(args[1])\n"
        "sys.addaudithook(refuse)\n"
        "print(torch.compile(lambda x: x * 3 + 1, backend='bcast')(torch.ones(3)).tolist())\n"
        "assert 'bcast.compiler.launchers' in sys.modules"
    )
    torch.compile(lambda y: y * 3 + 1, backend="bcast")(torch.ones(3))
    command = [sys.executable, "-W", "error::UserWarning", "-c", program]
    result = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "[4.0, 4.0, 4.0]\n"), result.stderr


@pytest.mark.parametrize("failing", ["compile", "load", "GraphPlan"])
def test_a_group_that_fails_warns_once_and_runs_in_pytorch(monkeypatch, compilations, failing):
    def fail(*args, **kwargs):
        raise UsageError("no luck") if failing == "load" else ZeroDivisionError("no luck")

    def update(x, y):
        x.mul_(y.sin()).add_(len(failing))
        return y.cumsum(0).mul_(y.sin()).add_(len(failing))

    monkeypatch.setattr(tracing if failing == "GraphPlan" else kernels, failing, fail)
    x, y, _ = arguments(3)
    with pytest.warns(bcast.pytorch.FallbackWarning, match="no luck") as caught:
        for _ in range(2):
            torch.compiler.reset()
            expected = update(theirs := x.clone(), y), theirs
            actual = torch.compile(update, backend="bcast")(ours := x.clone(), y), ours
            torch.testing.assert_close(actual, expected)
    assert len(caught) == 1


def test_the_check_runs_once_for_each_shape_and_reports_a_hazard(monkeypatch):
    runs, real = [], Kernel.run
    monkeypatch.setattr(Kernel, "run", lambda *args: runs.append(real(*args)))
    compiled = torch.compile(lambda x: x * 3 + 1, backend="bcast", options={"check": True})
    assert [compiled(torch.ones(3)).tolist() for _ in range(2)] == [[4, 4, 4]] * 2
    assert [each["y0"].tolist() for each in runs] == [[4, 4, 4]]

    def without_waits(kernel, *args):
        broken = kernels.compile(source)
        for op in [each for each in broken.module.walk() if isinstance(each, SetOp | WaitOp)]:
            op.parent.erase_op(op)
        return real(broken, *args)

    (source,) = [
        e.source for e in bcast.pytorch.explain(lambda x: x * 3 + 1)(torch.ones(3)).kernels
    ]
    monkeypatch.setattr(Kernel, "run", without_waits)
    with pytest.raises(CheckError, match=r"hazard|race") as caught:
        compiled(torch.ones(3))
    assert caught.value.__notes__ == [source]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"options": {"traget": "ascend950"}}, "did you mean 'target'"),
        ({"options": {"target": "ascend910"}}, "unknown target"),
        ({"options": {"check": "yes"}}, "'check' must be a bool"),
        ({"mode": "max-autotune"}, "no mode 'max-autotune'"),
    ],
)
def test_a_wrong_option_is_refused(keywords, message):
    with pytest.raises(Exception, match=message):
        torch.compile(torch.sin, backend="bcast", **keywords)(torch.ones(3))
