"""Reads the arguments of `bcast`, and hands them to a subcommand."""

import sys
from argparse import Action, ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from bcast import backend
from bcast.tools.argument_parser import SuggestingParser
from bcast.tools.commands import check, compile, explain, run, schedule
from bcast.tools.options import add_version_option

_COMMANDS = {
    "compile": compile,
    "run": run,
    "check": check,
    "explain": explain,
    "schedule": schedule,
}


class _RuntimeFolder(Action):
    def __call__(self, parser: ArgumentParser, *_: object, **__: object) -> None:
        print(Path(backend.__file__).resolve().parent / "runtime")
        parser.exit()


def dispatch(argv: Sequence[str] | None) -> None:
    """Runs the subcommand that `argv` names."""
    parser = SuggestingParser(
        prog="bcast",
        description="Compile a formula with broadcasting into a checked, pipelined AscendC kernel.",
    )
    add_version_option(parser)
    parser.add_argument(
        "--runtime-dir",
        action=_RuntimeFolder,
        nargs=0,
        help="show the folder of the C++ runtime, which is a CMake package, and exit",
    )
    subparsers = parser.add_subparsers(dest="command", required=True)
    for name, command in _COMMANDS.items():
        command.configure(
            subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        )
    command_line = list(sys.argv[1:] if argv is None else argv)
    # For `check`, what follows "--" belongs to the user's program.
    is_split = command_line[:1] == ["check"] and "--" in command_line
    cut = command_line.index("--") if is_split else len(command_line)
    given = Namespace(command_line=command_line, program_arguments=command_line[cut + 1 :])
    args = parser.parse_args(command_line[:cut], given)
    _COMMANDS[args.command].run(args)
