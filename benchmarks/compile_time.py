"""Times `bcast compile`: on Adam, on the kernels of a model, and on formulas of 100 and 1,000 ops.

    python benchmarks/compile_time.py [--repeats N] [--no-models] [--kinds KIND ...]

Each figure is CPU time. The commands on Adam take turns, and each gives the median of its repeats.
AscendNPU-IR takes part if `bishengir-compile` is on the PATH. A large formula is compiled in a
fresh process, after Adam, so that its time leaves start-up out.
"""

import argparse
import compileall
import contextlib
import io
import os
import resource
import shutil
import statistics
import subprocess
import sys
import sysconfig
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from helpers.large_formulas import KINDS, with_dynamic_shapes
from helpers.model_kernels import MODEL_KERNELS, with_tokens

from bcast.backend.project import Project
from bcast.compiler import compile
from bcast.compiler.library import Operator
from bcast.tools import cli

EXAMPLES = Path(__file__).parent.parent / "examples"
ADAM = EXAMPLES / "adam.bcast"
SCRIPTS = Path(sysconfig.get_path("scripts"))
BASELINE = "`xdsl-opt` on an empty module"
PEER_OPTIONS = """--target=Ascend950PR_9599 --block-dim=48 --enable-hfusion-compile
    --enable-tuning-mode --enable-auto-multi-buffer --mlir-disable-threading""".split()  # noqa: SIM905


def command_seconds(command: list[str | Path], folder: Path) -> float:
    silent = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, cwd=folder, **silent) as process:
        _, status, usage = os.wait4(process.pid, 0)
    # Without CANN, the peer fails at its last step, which builds the binary.
    if status and Path(command[0]).parent == SCRIPTS:
        sys.exit(f"this failed: {' '.join(map(str, command))}")
    return usage.ru_utime + usage.ru_stime


def time_adam(scratch: Path, repeats: int) -> None:
    (empty := scratch / "empty.mlir").write_text("builtin.module {}\n")
    ours = [SCRIPTS / "bcast", "compile", "-o", "project"]
    as_mlir = EXAMPLES / "mlir" / "adam_f32.mlir"
    commands = {
        BASELINE: [SCRIPTS / "xdsl-opt", empty],
        "`bcast compile examples/adam.bcast`": [*ours, ADAM],
        "The same with `--strided`": [*ours, ADAM, "--strided"],
        "`bcast compile examples/mlir/adam_f32.mlir`": [*ours, as_mlir],
    }
    if peer := shutil.which("bishengir-compile"):
        commands["AscendNPU-IR on the same MLIR"] = [peer, as_mlir, *PEER_OPTIONS, "-o", "adam.o"]
    seconds = {name: [] for name in commands}
    for _, (name, command) in product(range(1 + repeats), commands.items()):
        folder = Path(tempfile.mkdtemp(dir=scratch))
        seconds[name].append(command_seconds(command, folder))
    print("| Command | Seconds | Against `xdsl-opt` |\n|---|---|---|")
    for name, (_, *warm) in seconds.items():
        ratios = [ours / theirs for ours, theirs in zip(warm, seconds[BASELINE][1:], strict=True)]
        print(f"| {name} | {statistics.median(warm):.2f} | {statistics.median(ratios):.2f} |")


def generate(source: str, target: str) -> None:
    """Does what the backend of `torch.compile` does for a kernel before its C++ is built."""
    Project([Operator.of(compile(source, target=target)).instantiations]).sources()


def time_model_kernels() -> None:
    """Times the library in this process, once its imports are done."""
    print("| Chip | Tokens | Median, s | Longest, s | That is |\n|---|---|---|---|---|")
    for target in "ascend950", "ascend910b":
        for name in "rope", "layer_norm":
            generate(MODEL_KERNELS[name], target)
        for tokens in 2048, "T":
            seconds = {}
            for name, source in MODEL_KERNELS.items():
                began = time.process_time()
                generate(with_tokens(source, tokens), target)
                seconds[name] = time.process_time() - began
            slowest, shown = max(seconds, key=seconds.get), "open" if tokens == "T" else tokens
            figures = f"{statistics.median(seconds.values()):.2f} | {seconds[slowest]:.2f}"
            print(f"| `{target}` | {shown} | {figures} | `{slowest}` |", flush=True)


def formula_cost(text: str, preset: str, repeats: int) -> tuple[float, float]:
    """Returns the best time of the repeats, and this process's peak resident memory in MB."""
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        (source := Path(folder, "large.bcast")).write_text(text)
        seconds = []
        for number, path in enumerate([ADAM, *[source] * repeats]):
            began = time.process_time()
            if cli.main(["compile", str(path), "--preset", preset, "-o", f"{folder}/{number}"]):
                sys.exit(f"this did not compile:\n{path.read_text()}")
            seconds.append(time.process_time() - began)
    return min(seconds[1:]), resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3


def time_large_formulas(kinds: list[str]) -> None:
    print("| Formula | Preset | Shapes | 100 ops, s | 1,000 ops, s | Ratio | Peak, MB |")
    print("|---" * 7 + "|")
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as fresh:
        for kind, preset, shapes in product(kinds, ("tuned", "paradigm"), ("static", "dynamic")):
            shaped = with_dynamic_shapes if shapes == "dynamic" else str
            small, _ = fresh.submit(formula_cost, shaped(KINDS[kind](100)), preset, 2).result()
            large, peak = fresh.submit(formula_cost, shaped(KINDS[kind](1000)), preset, 1).result()
            figures = f"{small:.2f} | {large:.1f} | {large / small:.1f} | {peak:.0f}"
            print(f"| {kind} | `{preset}` | {shapes} | {figures} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--repeats", type=int, default=15, help="how often to run each command on Adam"
    )
    parser.add_argument("--no-models", action="store_true", help="leave out a model's kernels")
    parser.add_argument("--kinds", nargs="*", choices=KINDS, default=list(KINDS))
    args = parser.parse_args()
    # pip compiles the bytecode for a wheel, but not for an editable install.
    for layer in (EXAMPLES.parent / ".typing" / "bcast").iterdir():
        compileall.compile_dir(layer, quiet=1)
    if args.repeats:
        with tempfile.TemporaryDirectory() as scratch:
            time_adam(Path(scratch), args.repeats)
    if not args.no_models:
        print()
        time_model_kernels()
    if args.kinds:
        print()
        time_large_formulas(args.kinds)


if __name__ == "__main__":
    main()
