"""Times the host's share of a call from PyTorch, beside an operator that does nothing.

    python benchmarks/call_overhead.py [--package DIR]

It installs RMSNorm and Adam with `--emit torch`, which takes half a minute unless DIR has them
from an earlier run, and loads them as the backend of `torch.compile` does. The yardstick is a
`torch.library.custom_op` of the same schema, whose Python body only allocates the output.
The row for `torch.compile` has all that our graph does, without Dynamo's guards and wrappers.

The tensors have one row of 64 elements. On a CPU, the call also runs the kernel on the model, which
is a device's work and not the host's. So that time is measured too, and the ratio leaves it out.
"""

import argparse
import importlib
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import torch
from torch.fx.experimental.proxy_tensor import make_fx

from bcast.backend.torch.runtime import devices
from bcast.compiler import compile
from bcast.compiler.launchers import load
from bcast.pytorch.kernels import launches_of
from bcast.pytorch.options import BackendOptions
from bcast.pytorch.planning import GraphPlan
from bcast.pytorch.rewriting import rewritten
from bcast.tools import cli

EXAMPLES = Path(__file__).parent.parent / "examples"
RMS_NORM, ADAM = EXAMPLES / "llm" / "rms_norm.bcast", EXAMPLES / "adam.bcast"
ROUNDS, CALLS = 200, 20


def install(folder: Path):
    if not (folder / "timed_ops").exists():
        project, options = folder / "project", ["--emit", "torch", "--name", "timed_ops"]
        sources = [folder / "rms_norm.bcast", folder / "adam.bcast"]
        for path, text in zip(sources, formulas(), strict=True):
            path.write_text(text)
        assert cli.main(["compile", *map(str, sources), "-o", str(project), *options]) == 0
        offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--target", folder]
        subprocess.run([sys.executable, "-m", "pip", "install", *offline, project], check=True)
    sys.path.insert(0, str(folder))
    return importlib.import_module("timed_ops")


def formulas() -> list[str]:
    norm = RMS_NORM.read_text().replace("bf16 | f16 | f32", "f32")
    return [norm, ADAM.read_text().replace("1024, 4096", "*S")]


def empty_like_of(operator, body, mutated=()):
    """Returns an operator with the schema of `operator`, which runs `body`."""
    name, _, schema = str(operator.default._schema).partition("::")[2].partition("(")
    torch.library.custom_op(f"empty::{name}", body, mutates_args=mutated, schema=f"({schema}")
    return getattr(torch.ops.empty, name)


def compiled_norm(tensors: list):
    """Returns a call of the graph that the backend writes for RMSNorm."""

    def norm(x, weight):
        return (x * (x.pow(2).mean(-1, keepdim=True) + 1e-6).rsqrt() * weight,)

    plan = GraphPlan(make_fx(norm, tracing_mode="fake")(*tensors), BackendOptions())
    launches = launches_of(plan, checks=False)
    assert len(launches) == 1
    graph = rewritten(plan, launches)
    return lambda: graph([*tensors])


class ModelClock:
    """Adds up the time that the CPU models take to adopt the tensors and to run the kernels."""

    def __init__(self, *modules):
        self.seconds = 0.0
        for device in (each for module in modules for each in module._loaded.values()):
            device._lend, device._reclaim = self.timed(device._lend), self.timed(device._reclaim)

    def timed(self, function):
        def call(*arguments):
            began = time.perf_counter()
            code = function(*arguments)
            self.seconds += time.perf_counter() - began
            return code

        return call


def microseconds(calls: list, clock: ModelClock) -> list[tuple[float, float]]:
    """Returns each call's time in its best round, and the model's part. The calls take turns."""
    rounds = [[] for _ in calls]
    for _ in range(ROUNDS):
        for times, call in zip(rounds, calls, strict=True):
            clock.seconds, began = 0.0, time.perf_counter()
            for _ in range(CALLS):
                call()
            seconds = time.perf_counter() - began, clock.seconds
            times.append(tuple(each / CALLS * 1e6 for each in seconds))
    return list(map(min, rounds))


def rows_of_table(ops):
    """Returns the name of each row, the call of its empty operator, and our call."""
    norm, adam = (each.result() for each in [load(compile(text)) for text in formulas()])
    of_norm = [torch.ones(1, 64), torch.ones(64)]
    of_adam = [torch.ones(1, 64) for _ in range(4)] + [torch.tensor(0.5) for _ in range(6)]
    _, m, w, v, *_ = of_adam
    no_norm = partial(empty_like_of(ops.rms_norm, lambda x, *_: torch.empty_like(x)), *of_norm)
    no_adam = partial(empty_like_of(ops.adam_, lambda *_: None, ("m", "w", "v")), *of_adam)
    return [
        ("RMSNorm, `--emit torch`", no_norm, partial(ops.rms_norm, *of_norm)),
        ("RMSNorm, launcher", no_norm, partial(norm, of_norm)),
        ("RMSNorm, `torch.compile`", no_norm, compiled_norm(of_norm)),
        ("Adam in place, `--emit torch`", no_adam, partial(ops.adam_, *of_adam)),
        ("Adam in place, launcher", no_adam, partial(adam, of_adam, outputs=[m, v, w])),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--package", type=Path, help="a folder in which to keep the package")
    with tempfile.TemporaryDirectory() as scratch:
        (folder := parser.parse_args().package or Path(scratch)).mkdir(exist_ok=True)
        rows = rows_of_table(install(folder))
        for _, _, ours in rows:
            ours()
        clock = ModelClock(devices, sys.modules["timed_ops._runtime.devices"])
        print("| Call | Empty operator, µs | Host, µs | Ratio | CPU model, µs |")
        print("|---" * 5 + "|")
        for name, nothing, ours in rows:
            (base, _), (whole, model) = microseconds([nothing, ours], clock)
            host = whole - model
            print(f"| {name} | {base:.0f} | {host:.0f} | {host / base:.1f} | {model:.0f} |")


if __name__ == "__main__":
    main()
