"""Write an operator's project into a folder: kernel, C header, host code, CMake and report."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bcast.backend.identifiers import Namer
from bcast.support.errors import UsageError, suggest
from bcast.support.folders import write_folder
from bcast.tools.options import add_compile_options, compile_file


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "files",
        metavar="FILE",
        type=Path,
        nargs="+",
        help="a .bcast or .mlir file; several ops get a subfolder each",
    )
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    add_compile_options(parser)


def run(args: Namespace) -> None:
    from bcast.compiler.kernel import project_files

    chosen = _choose_operators(args)
    files: dict[str, str] = {}
    # Lower case, because some file systems take `Add` and `add` for one folder.
    namer, folders = Namer(), {}
    for name, path in chosen.items():
        kernel = compile_file(path, Namespace(**vars(args) | {"op": name}))
        folders[name] = Path(namer.name(name.lower()) if len(chosen) > 1 else "")
        for file, text in project_files(kernel).items():
            files[(folders[name] / file).as_posix()] = text
    write_folder(args.output, files)
    for name, folder in folders.items():
        print(f"wrote the project for {name} to {args.output / folder}")


def _choose_operators(args: Namespace) -> dict[str, Path]:
    """The file of each op to compile."""
    found: dict[str, Path] = {}
    known: list[str] = []
    for path in dict.fromkeys(args.files):
        for name in _operator_names(path):
            known.append(name)
            if args.op in (None, name) and found.setdefault(name, path) != path:
                cause = f"{found[name]} and {path} both have an op '{name}'"
                raise UsageError(cause, fix="rename one, or compile them into two folders")
    if not found:
        raise UsageError(f"there is no op '{args.op}'", fix=suggest(args.op, known))
    return found


def _operator_names(path: Path) -> list[str]:
    from bcast.compiler.loading import is_mlir, isolate_operator, load_module, operators
    from bcast.dialects.registry import full_context
    from bcast.frontend.parser import parse
    from bcast.support.source import Source

    source = Source.from_file(path)
    with source.quoted_in_errors():
        if not is_mlir(source) and (ops := parse(source)):
            return [op.name.text for op in ops]
        module = load_module(full_context(), source, None, {})
        # With no operator at all, isolating one says so.
        return [op.sym_name.data for op in operators(module) or [isolate_operator(module, None)]]
