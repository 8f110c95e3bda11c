"""Write a library of operators into a folder: kernels, C headers, host code, CMake and reports."""

import keyword
import re
import sys
from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Sequence
from pathlib import Path

from bcast.support.folders import write_folder
from bcast.support.source import Source
from bcast.tools.operators import DeclaredOperator, choose_operators
from bcast.tools.options import add_compile_options
from bcast.tools.project_options import options_to_record
from bcast.tools.regeneration import is_inside, regeneration

_RESERVED_NAMES = (
    *("bcast", "torch", "torch_npu", "numpy", "aten", "prim", "prims"),
    *("all", "clean", "help", "install", "preinstall"),  # These are CMake's own targets.
)


def configure(parser: ArgumentParser) -> None:
    """Adds the arguments of `bcast compile` to its parser."""
    parser.add_argument(
        "files",
        metavar="FILE",
        type=Path,
        nargs="+",
        help="a .bcast or .mlir file; the operators of all the files go into one library",
    )
    parser.add_argument(
        "-o", "--output", metavar="DIR", type=Path, required=True, help="the folder to write"
    )
    parser.add_argument(
        "--emit",
        choices=["kernel", "torch"],
        help="kernel writes only the files to commit, which build against the installed runtime; "
        "torch also makes DIR a package of PyTorch operators that pip can install",
    )
    parser.add_argument(
        "--name",
        type=_library_name,
        help="the name of the library and the package (default: OP_op, or bcast_ops if there "
        "are several operators)",
    )
    parser.add_argument(
        "--strided",
        action=BooleanOptionalAction,
        help="also write kernels for strided tensors, which takes more time and code (default: "
        "only with --emit torch)",
    )
    add_compile_options(parser)


def run(args: Namespace) -> None:
    """Runs `bcast compile`."""
    from bcast.backend.project.origin import with_origin
    from bcast.compiler.library import library_files

    chosen = choose_operators(args.files, args.op)
    compiled = [each.compile(args) for each in chosen]
    if args.strided or (args.strided is None and args.emit == "torch"):
        compiled = [
            each.with_strided_kernels(op, args) for each, op in zip(chosen, compiled, strict=True)
        ]
    files = library_files(compiled, args.name, args.emit)
    sources, formulas = args.files, dict[str, str]()
    if args.emit == "kernel":
        sources, formulas = _formulas_in(args.output, chosen)
    files = with_origin(files, *regeneration(args, sources)) | formulas
    write_folder(args.output, files, options_to_record(args))
    what = "kernels" if args.emit == "kernel" else "project"
    print(f"wrote the {what} for {', '.join(each.name for each in chosen)} to {args.output}")


def _formulas_in(
    folder: Path, chosen: Sequence[DeclaredOperator]
) -> tuple[list[Path], dict[str, str]]:
    """Returns the path in `folder` of each source, and the text of those that must be copied there.

    A copy is named after the source's first operator, since the source may be a pipe.
    """
    from bcast.backend.identifiers import identifier_stem
    from bcast.compiler.loading import is_mlir
    from bcast.dialects.utils.names import free_name

    paths, copies, stems = dict[Source, Path](), dict[str, str](), set[str]()
    for name, source, _ in chosen:
        if is_inside(Path(source.name), folder):
            paths[source] = Path(source.name)
        elif source not in paths:
            stems.add(stem := free_name(identifier_stem(name).lower(), stems))
            paths[source] = folder / f"{stem}.{'mlir' if is_mlir(source) else 'bcast'}"
            copies[paths[source].name] = source.text
    return [*paths.values()], copies


def _library_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z]\w*(?<!_)", text, re.ASCII):
        raise ArgumentTypeError(f"expected a name such as my_ops, not '{text}'")
    if text in (*_RESERVED_NAMES, *keyword.kwlist, *sys.stdlib_module_names) or text.endswith(
        "_sample"
    ):
        raise ArgumentTypeError(
            f"'{text}' is taken by Python, PyTorch or the build: try {text}_ops"
        )
    return text
