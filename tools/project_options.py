"""Records in a project the options that shaped its kernels, so that `run --project` has them."""

import os
from argparse import SUPPRESS, Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

from bcast.support.errors import InputError, UsageError
from bcast.support.folders import MANIFEST, recorded_options
from bcast.targets.built_in import built_in_names
from bcast.tools.argument_parser import SuggestingParser
from bcast.tools.options import add_compile_options

_SINGLE_VALUES = (
    "target",
    "preset",
    "ub_bytes",
    "cores",
    "max_buffers",
    "early_stores",
    "flush_subnormals",
)


def options_to_record(args: Namespace) -> list[str]:
    """Returns the options of `bcast compile` that change its kernels, as command-line arguments."""
    target = args.target
    if is_target_file(target):
        # A relative path survives moving the project together with the file.
        target = os.path.relpath(Path(target).resolve(), args.output.resolve())
    return kernel_options(args, target, {} if args.dynamic else args.shape)


def kernel_options(
    args: Namespace, target: str | None, shapes: Mapping[str, Sequence[int | str]]
) -> list[str]:
    """Returns those options, with this target and these shapes in place of the given ones."""
    values, defaults = vars(args) | {"target": target}, _parsed([])
    arguments = [
        "--" + name.replace("_", "-") + ("" if values[name] is True else f"={values[name]}")
        for name in _SINGLE_VALUES
        if values[name] != getattr(defaults, name)
    ]
    arguments += (
        f"--dtype={name}={of}" if name else f"--dtype={of}" for name, of in args.dtype.items()
    )
    return arguments + [
        f"--shape={name}={','.join(map(str, each))}" for name, each in shapes.items()
    ]


def with_recorded_options(args: Namespace, first_variable: str) -> Namespace:
    """Returns the `args` of `bcast run`, merged with the options recorded in its project.

    An option on the command line replaces the recorded one, but a type or a shape that the project
    does not serve is refused. A bare `--dtype TYPE` applies to `first_variable`.
    """
    if args.project is None or (arguments := recorded_options(args.project)) is None:
        return args
    try:
        recorded, defaults = _parsed(arguments), _parsed([])
    except UsageError as error:
        raise InputError(f"{args.project / MANIFEST} has a bad option: {error.cause}") from None
    if is_target_file(recorded.target):
        recorded.target = str((args.project / recorded.target).resolve())
    values = vars(args) | {
        name: getattr(recorded, name)
        for name in _SINGLE_VALUES
        if getattr(args, name) == getattr(defaults, name)
    }
    # The kernels were planned for the recorded number, and `--cores` only narrows the run.
    values["cores"] = recorded.cores
    built, asked = ({n or first_variable: t for n, t in a.dtype.items()} for a in (recorded, args))
    for name, of in built.items():
        if asked.get(name, of) != of:
            raise _conflict(args.project, f"--dtype {name}={of}")
    for name, shape in recorded.shape.items():
        if not _allows(shape, args.shape.get(name, shape)):
            raise _conflict(args.project, f"--shape {name}={','.join(map(str, shape))}")
    values["dtype"], values["shape"] = built | asked, recorded.shape | args.shape
    # A project that was compiled with no shapes is dynamic, so new shapes only choose the case to
    # run.
    values["dynamic"] = bool(args.shape) and not recorded.shape
    return Namespace(**values)


def _parsed(arguments: list[str]) -> Namespace:
    parser = SuggestingParser(add_help=False, usage=SUPPRESS)
    add_compile_options(parser)
    return parser.parse_args(arguments)


def is_target_file(target: str | None) -> bool:
    """Tells whether the value of `--target` names a file."""
    return target is not None and target not in built_in_names()


def _allows(compiled: tuple[int | str, ...], given: tuple[int | str, ...]) -> bool:
    pairs = zip(compiled, given, strict=False)
    return len(compiled) == len(given) and all(ours in ("?", theirs) for ours, theirs in pairs)


def _conflict(project: Path, option: str) -> UsageError:
    fix = "leave the option out, or compile the project again with it"
    return UsageError(f"{project} was compiled with {option}", fix=fix)
