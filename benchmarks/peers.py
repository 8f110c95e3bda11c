"""Counts what bcast and AscendNPU-IR make of the same MLIR inputs.

    pip install ascendnpu-ir==1.2.0     # in any environment
    python benchmarks/peers.py [--target NAME] [--python THAT/bin/python]

These are counts in each compiler's output, not speeds. It fails if bcast needs more of anything but
slots, which buy overlap.
"""

import argparse
import math
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from xdsl.context import Context
from xdsl.ir.affine import AffineMap
from xdsl.parser import Parser

from bcast.compiler import compile
from bcast.support.tables import table
from bcast.targets.built_in import DEFAULT_TARGET, built_in

INPUTS = Path(__file__).parent.parent / "examples" / "mlir"
KERNELS = {
    "add": "bcast_add_f32",
    "Adam": "adam_f32",
    "GELU": "gelu_f32",
    "SwiGLU": "swiglu_f32",
    "RMSNorm": "rms_norm_f32",
    "softmax": "softmax_f32",
}
ELEMENT_BYTES = 4
PEER_TARGETS = {"ascend950": "Ascend950PR_9599", "ascend910b": "Ascend910B1"}
PEER_OPTIONS = (
    "--enable-hfusion-compile",
    # Without it, the driver answers the missing CANN by retrying with ever smaller tiles.
    "--enable-tuning-mode",
    "--enable-auto-multi-buffer",
    "--mlir-disable-threading",
    "--mlir-print-ir-after=hivm-graph-sync-solver",
)


class Counts(NamedTuple):
    """These are counts for each tile, except for `gm_bytes`, which is for a whole launch."""

    slots: int
    """This counts the buffers in UB, and each version of a double-buffered one."""
    flag_pairs: int
    compute_steps: int
    """This counts vector functions or, on a chip with none, vector instructions."""
    barriers: int
    gm_bytes: int


def ours(path: Path, target: str) -> Counts:
    report = compile(path, target=target).report
    return Counts(sum(report["versions"]), *(report[key] for key in Counts._fields[1:]))


def theirs(path: Path, target: str, programs: Path) -> Counts:
    chip = f"--target={PEER_TARGETS[target]}", f"--block-dim={built_in(target).cores}"
    with tempfile.TemporaryDirectory() as scratch:
        # Its last step needs CANN and fails, after the dump is written.
        dump = subprocess.run(
            [programs / "bishengir-compile", path, *chip, *PEER_OPTIONS, "-o", "kernel.o"],
            cwd=scratch,
            env=os.environ | {"PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"},
            capture_output=True,
            text=True,
        ).stderr
    pattern = r"^func\.func[^\n]*hacc\.entry(.*?)^  scf\.for (%\w+)(.*?)^  }"
    if (entry := re.search(pattern, dump, re.DOTALL | re.MULTILINE)) is None:
        sys.exit(f"AscendNPU-IR gave no kernel for {path.name}:\n{dump[-2000:]}")
    before, counter, loop = entry.groups()
    if "scf.for" in loop:
        sys.exit(f"AscendNPU-IR's kernel for {path.name} has inner loops, which this cannot count")
    casts = re.findall(r"hivm\.hir\.pointer_cast\((.*?)\)", loop)
    slots = {address for each in casts for address in each.split(", ")}
    step = "hivm.vector_function" if built_in(target).register_chains else "hivm.hir.v"
    counts = map(loop.count, ("hivm.hir.set_flag", step, "hivm.hir.pipe_barrier"))
    return Counts(
        len(slots),
        *counts,
        ELEMENT_BYTES * moved_elements(before, counter, loop, built_in(target).cores),
    )


def moved_elements(before: str, counter: str, loop: str, cores: int) -> int:
    """Returns the elements that the peer's kernel moves to and from GM in one launch.

    Core c takes tiles c, c + cores, and so on. Every core does the loads before the loop. As in our
    report, one of a single coefficient counts only once.
    """
    (tiles,) = re.findall(r"affine_map<\(\)\[s0\] -> \(-s0 \+ (\d+)\)>", before)
    minima = {
        name: (_affine_map(text), operands.split(", "))
        for name, text, operands in re.findall(r"(%\w+) = affine\.min (.*>)\(\)\[(.*)\]", loop)
    }
    sizes = dict(re.findall(r"(%\w+) = memref\.subview %\w+\[.*?\] \[(.*?)\]", loop))
    for name, source in re.findall(r"(%\w+) = memref\.(?:collapse|expand)_shape (%\w+)", loop):
        if source in sizes:
            sizes[name] = sizes[source]

    def extent(size: str, tile: int) -> int:
        if size.isdigit():
            return int(size)
        bounds, operands = minima[size]
        return min(bounds.eval([], [tile if each == counter else 0 for each in operands]))

    copies = r"hivm\.hir\.(?:load ins|store .* outs)\((%\w+) : (memref<[^,]*)"
    shapes = (re.findall(r"(\d+)x", of) for _, of in re.findall(copies, before))
    hoisted = (math.prod(map(int, shape)) for shape in shapes)
    return sum(size * cores if size > 1 else 1 for size in hoisted) + sum(
        math.prod(extent(size, tile) for size in sizes[view].split(", "))
        for view, _ in re.findall(copies, loop)
        for tile in range(int(tiles))
    )


def _affine_map(text: str) -> AffineMap:
    return Parser(Context(), text).parse_attribute().data


def peer_programs(python: str) -> Path:
    query = [python, "-c", "import ascendnpuir; print(ascendnpuir.__file__)"]
    try:
        found = subprocess.run(query, capture_output=True, text=True, check=True)
    except (OSError, subprocess.CalledProcessError):
        sys.exit(f"{python} cannot import ascendnpuir: pip install ascendnpu-ir==1.2.0")
    return Path(found.stdout.strip()).parent / "bin"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--python", default=sys.executable, help="one that has ascendnpu-ir")
    parser.add_argument("--target", choices=PEER_TARGETS, default=DEFAULT_TARGET)
    options = parser.parse_args()
    programs = peer_programs(options.python)

    rows, needs_more = [], False
    for name, stem in KERNELS.items():
        path = INPUTS.resolve() / f"{stem}.mlir"
        pairs = list(
            zip(ours(path, options.target), theirs(path, options.target, programs), strict=True)
        )
        rows.append([name, *(f"{a:,} / {b:,}" for a, b in pairs)])
        needs_more |= any(a > b for a, b in pairs[1:])
    print("bcast / AscendNPU-IR. These are counts, not speeds.")
    print(*table(["kernel", *Counts._fields], rows), sep="\n")
    return needs_more


if __name__ == "__main__":
    sys.exit(main())
