"""Write an operator's kernel and its report into a folder."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bcast.backend.identifiers import identifier_stem
from bcast.support.files import replacing
from bcast.tools.options import add_compile_options, compile_file


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a .bcast or .mlir file")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True)
    add_compile_options(parser)


def run(args: Namespace) -> None:
    kernel = compile_file(args.file, args)
    files = {
        f"{identifier_stem(kernel.report['op'])}.asc": kernel.ascendc,
        "report.txt": kernel.explain(),
        "report.json": json.dumps(kernel.report, indent=2) + "\n",
    }
    args.output.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        with replacing(args.output / name) as stream:
            stream.write(text.encode())
    print(f"wrote {', '.join(files)} to {args.output}")
