"""Write a library of operators into a folder: kernels, C headers, host code, CMake and reports."""

from __future__ import annotations

import keyword
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from bcast.support.errors import UsageError, suggest
from bcast.support.folders import write_folder
from bcast.support.source import Source
from bcast.tools.options import add_compile_options, compile_file

if TYPE_CHECKING:
    from bcast.compiler import Kernel
    from bcast.compiler.library import TypeVariables

_TAKEN = (
    *("bcast", "torch", "torch_npu", "numpy", "aten", "prim", "prims"),
    *("all", "clean", "help", "install", "preinstall"),  # CMake's own targets
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        metavar="FILE",
        type=Path,
        nargs="+",
        help="a .bcast or .mlir file; all their ops go into one library",
    )
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    parser.add_argument(
        "--emit", choices=["torch"], help="also make DIR a package of PyTorch operators, for pip"
    )
    parser.add_argument(
        "--name",
        type=_library_name,
        help="of the library and the package (default: OP_op, or bcast_ops for several ops)",
    )
    add_compile_options(parser)


def run(args: Namespace) -> None:
    from bcast.compiler.library import compile_all_types, library_files

    chosen = _choose_operators(args)
    compiled = [
        compile_all_types(partial(_compile, source, args, name), variables, args.dtype)
        for name, (source, variables) in chosen.items()
    ]
    write_folder(args.output, library_files(compiled, args.name, args.emit == "torch"))
    print(f"wrote the project for {', '.join(chosen)} to {args.output}")


def _library_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*(?<!_)", text, re.ASCII):
        raise ArgumentTypeError(f"expected a name such as my_ops, not '{text}'")
    if text in (*_TAKEN, *keyword.kwlist, *sys.stdlib_module_names) or text.endswith("_sample"):
        raise ArgumentTypeError(
            f"'{text}' is taken by Python, PyTorch or the build: try {text}_ops"
        )
    return text


def _compile(source: Source, args: Namespace, op: str, dtypes: Mapping[str, str]) -> Kernel:
    return compile_file(source, Namespace(**vars(args) | {"op": op, "dtype": dtypes}))


def _choose_operators(args: Namespace) -> dict[str, tuple[Source, TypeVariables]]:
    """Each op to compile, with its file, which is read once because it may be a pipe."""
    from bcast.compiler.library import declared_operators

    found: dict[str, tuple[Source, TypeVariables]] = {}
    known: list[str] = []
    for source in map(Source.from_file, dict.fromkeys(args.files)):
        for name, variables in declared_operators(source).items():
            known.append(name)
            if name in found:
                cause = f"{found[name][0].name} and {source.name} both have an op '{name}'"
                raise UsageError(cause, fix="rename one, or compile them into two folders")
            if args.op in (None, name):
                found[name] = source, variables
    if not found:
        raise UsageError(f"there is no op '{args.op}'", fix=suggest(args.op, known))
    return found
