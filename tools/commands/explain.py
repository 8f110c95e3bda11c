"""Show the reasoning behind an operator's kernel."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from bcast.tools.options import add_compile_options, compile_file


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("file", type=Path, help="a .bcast or .mlir file")
    parser.add_argument("--json", action="store_true", help="print the figures as one JSON object")
    add_compile_options(parser)


def run(args: Namespace) -> None:
    kernel = compile_file(args.file, args)
    print(json.dumps(kernel.report, indent=2) if args.json else kernel.explain().rstrip())
