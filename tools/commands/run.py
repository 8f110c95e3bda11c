"""Run an operator's kernel, check it for hazards, and compare it with the reference."""

import gc
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bcast.tools.argument_parser import OutputFile
from bcast.tools.options import add_compile_options, compile_file, positive
from bcast.tools.progress import progress_line


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a .bcast or .mlir file")
    parser.add_argument("--inputs", metavar="IN.npz", type=Path, help="default: seeded data")
    parser.add_argument("--outputs", metavar="OUT.npz", type=Path, action=OutputFile)
    parser.add_argument(
        "--engine",
        choices=["sim", "cpp"],
        default="sim",
        help="sim runs the final IR; cpp builds and runs the printed C++, host code included",
    )
    parser.add_argument(
        "--project",
        metavar="DIR",
        type=Path,
        help="with --engine cpp: run this folder from 'bcast compile', with any edits",
    )
    parser.add_argument(
        "--world-size",
        metavar="N",
        type=positive,
        help="run on a ring of N ranks; every array then has a leading axis of length N",
    )
    add_compile_options(parser)


@contextmanager
def _no_cycle_collection() -> Iterator[None]:
    """A trace is many small objects and no cycle, which the collector would keep scanning."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


@_no_cycle_collection()
def run(args: Namespace) -> None:
    from bcast.compiler.kernel import run_and_judge
    from bcast.support.tables import counted
    from bcast.tools.npz import load_arrays, save_arrays

    inputs = None if args.inputs is None else load_arrays(args.inputs)
    kernel = compile_file(args.file, args)
    with progress_line() as progress:
        verdict = run_and_judge(
            kernel,
            inputs,
            dict(args.attr),
            args.engine,
            project=args.project,
            progress=progress,
            world_size=args.world_size,
        )
    for warning in verdict.warnings:
        print(f"warning: {warning}", file=sys.stderr)
    verdict.require_pass()
    if args.outputs is not None:
        save_arrays(args.outputs, verdict.execution.outputs)

    cores = verdict.execution.trace.cores
    events = sum(map(len, cores))
    where = f"{len(cores) // (args.world_size or 1)} of the device's cores"
    if args.world_size is not None:
        where += f", on {counted(args.world_size, 'rank')}"
    print(f"{args.engine}: no hazards in {events} events on {where}")
    for name, closeness in verdict.matches.items():
        print(f"{name} matches the reference ({closeness})")
