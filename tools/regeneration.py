"""Spells the command by which `bcast compile` makes the files of a folder again."""

import os
import shlex
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bcast.tools.project_options import is_target_file, kernel_options


class Regeneration(NamedTuple):
    """Holds a command line, and whether it is to be run in the folder that it writes."""

    command: str
    is_run_inside: bool


def regeneration(args: Namespace, sources: Sequence[Path]) -> Regeneration:
    """Returns the command that compiles `sources` with the options in `args`.

    Run in the folder, the command survives a move of the repository. It is run where the user ran
    it only if the way back from the folder would name directories that the user never gave.
    """
    target = [Path(args.target)] if is_target_file(args.target) else []
    is_run_inside = args.output.resolve().is_relative_to(Path.cwd().resolve()) or all(
        path.is_absolute() or is_inside(path, args.output) for path in (*sources, *target)
    )

    def spelled(path: Path) -> str:
        text = str(path)
        if is_run_inside and (is_inside(path, args.output) or not path.is_absolute()):
            text = os.path.relpath(_located(path), args.output.resolve())
        return f"./{text}" if text.startswith("-") else text

    output = "." if is_run_inside else spelled(args.output)
    words = ["bcast", "compile", *map(spelled, sources), "-o", output]
    words += (f"--{name}={value}" for name in ("emit", "name", "op") if (value := vars(args)[name]))
    if args.strided is not None:
        words.append("--strided" if args.strided else "--no-strided")
    words += kernel_options(args, spelled(target[0]) if target else args.target, args.shape)
    words += ["--dynamic"] * args.dynamic
    # These change the reports.
    words += (f"--attr={name}={value}" for name, value in args.attr.items())
    words += (f"--absent={name}" for name in args.absent)
    return Regeneration(shlex.join(words), is_run_inside)


def is_inside(path: Path, folder: Path) -> bool:
    """Tells whether the file, or the link to one, lies in `folder` or below it."""
    return _located(path).is_relative_to(folder.resolve())


def _located(path: Path) -> Path:
    return path.parent.resolve() / path.name
