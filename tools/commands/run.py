"""Run every path of each operator's kernels, check for hazards, and compare with the reference."""

from __future__ import annotations

import json
import math
import shlex
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bcast.support.errors import CheckError, UsageError
from bcast.support.progress import Progress
from bcast.tools.argument_parser import OutputFile
from bcast.tools.operators import DeclaredOperator, choose_operators
from bcast.tools.options import add_compile_options, positive
from bcast.tools.progress import progress_line
from bcast.tools.project_options import with_recorded_options

if TYPE_CHECKING:
    from bcast.compiler.library import Operator
    from bcast.compiler.verdicts import OperatorVerdict

_SCHEMA_VERSION = 1


def configure(parser: ArgumentParser) -> None:
    """Adds the arguments of `bcast run` to its parser."""
    parser.add_argument("file", type=Path, help="a .bcast or .mlir file")
    data = parser.add_mutually_exclusive_group()
    data.add_argument(
        "--inputs",
        metavar="IN.npz",
        type=Path,
        help="the input arrays, by name (default: seeded random data)",
    )
    data.add_argument(
        "--case",
        metavar="JSON",
        type=_json,
        help="run only this case, in the form that a failing run prints",
    )
    parser.add_argument(
        "--outputs",
        metavar="OUT.npz",
        type=Path,
        action=OutputFile,
        help="save the outputs to this file",
    )
    parser.add_argument(
        "--engine",
        choices=["sim", "cpp"],
        default="sim",
        help="sim (the default) interprets the final IR; cpp builds the printed C++, including "
        "the host code, and runs it on the CPU model",
    )
    parser.add_argument(
        "--project",
        metavar="DIR",
        type=Path,
        help="with --engine cpp: run this folder from 'bcast compile', with its options and edits",
    )
    parser.add_argument(
        "--world-size",
        metavar="N",
        type=positive,
        help="run on a ring of N ranks; every array then has a leading axis of length N",
    )
    parser.add_argument("--json", action="store_true", help="print the verdict as one JSON object")
    parser.add_argument(
        "--strided",
        action="store_true",
        help="check the kernels for strided tensors too, which takes several times as long",
    )
    add_compile_options(parser)


def run(args: Namespace) -> None:
    """Runs `bcast run`."""
    from bcast.tools.npz import load_arrays, save_arrays

    inputs = None if args.inputs is None else load_arrays(args.inputs)
    verdicts = []
    with progress_line() as progress:
        for declared in (operators := _operators(args)):
            own = _with_subject(declared.name, progress) if len(operators) > 1 else progress
            verdicts.append(_check(declared, args, inputs, own))
    outcomes = (each.outcome for verdict in verdicts for each in verdict.typed)
    for warning in dict.fromkeys(warning for each in outcomes for warning in each.warnings):
        print(f"warning: {warning}", file=sys.stderr)

    failed = [each for each in verdicts if not each.has_passed]
    if args.outputs is not None and not failed:
        save_arrays(args.outputs, verdicts[0].typed[0].outcome.outputs)
    if args.json:
        summary = {"schema_version": _SCHEMA_VERSION, "engine": args.engine, "passed": not failed}
        print(json.dumps(summary | {"ops": [each.as_json() for each in verdicts]}, indent=2))
    elif passed := ["\n".join(each.lines()) for each in verdicts if each.has_passed]:
        print("\n\n".join(passed))
    if failed:
        raise CheckError("\nerror: ".join("\n".join(each.failures()) for each in failed))


def _json(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise ArgumentTypeError(f"expected a JSON object: {error}") from None


def _operators(args: Namespace) -> list[DeclaredOperator]:
    from bcast.compiler.library import is_in_project

    chosen = choose_operators([args.file], args.op)
    if args.project is not None:
        in_project = [each for each in chosen if is_in_project(args.project, each.name)]
        if 0 < len(in_project) < len(chosen):
            names = ", ".join(each.name for each in chosen if each not in in_project)
            print(f"warning: not in the project, so not checked: {names}", file=sys.stderr)
            chosen = in_project
    if len(chosen) > 1 and any(each is not None for each in (args.inputs, args.outputs, args.case)):
        names = ", ".join(each.name for each in chosen)
        raise UsageError(f"there are several ops: {names}", fix="choose one with --op")
    return chosen


def _check(
    declared: DeclaredOperator,
    args: Namespace,
    inputs: Mapping[str, Any] | None,
    progress: Progress,
) -> OperatorVerdict:
    """Checks the dense kernels, and the strided ones if they are asked for or have been edited.

    A given call is for just one of the two.
    """
    from bcast.compiler.library import has_edited_strided_kernels, is_in_project

    cores = args.cores if args.project is not None else None
    args = with_recorded_options(args, next(iter(declared.variables), ""))
    types_in_all = math.prod(len(set(choices)) for choices in declared.variables.values())
    if is_one_call := inputs is not None or args.case is not None:
        # Given inputs or a given case make one call, which has one type for each variable.
        firsts = {name: choices[:1] for name, choices in declared.variables.items()}
        declared = declared._replace(variables=firsts)
    check = partial(_verdict, declared.name, args, inputs, cores, types_in_all)
    operator = declared.compile(args, isinstance(args.case, dict) and "strides" in args.case)
    verdict = check(operator, progress)
    is_left_out = args.project and not is_in_project(args.project, declared.name, strided=True)
    if is_one_call or is_left_out or not verdict.has_passed or not operator.may_be_strided:
        return verdict
    is_edited = args.project and has_edited_strided_kernels(args.project, declared.name)
    if not (args.strided or is_edited):
        # Without a project they are no gap, since `compile` would not write them either.
        return replace(verdict, skips_strided=args.project is not None)
    if (strided := declared.with_strided_kernels(operator, args).strided) is None:
        return verdict
    return replace(verdict, strided=check(strided, _with_subject("strided", progress)))


def _verdict(
    name: str,
    args: Namespace,
    inputs: Mapping[str, Any] | None,
    cores: int | None,
    types_in_all: int,
    operator: Operator,
    progress: Progress,
) -> OperatorVerdict:
    from bcast.compiler.kernel import check_kernel, sources_for
    from bcast.compiler.verdicts import OperatorVerdict, TypedVerdict

    signature = operator.instantiations[0].signature
    sources = sources_for(operator.instantiations, args.engine, args.project)
    typed = []
    for number, (types, kernel) in enumerate(operator.kernels):
        subject = f"{' '.join(types.values())} ({number + 1} of {len(operator.kernels)})"
        check = check_kernel(
            kernel,
            inputs,
            args.attr,
            sources,
            cores=cores,
            world_size=args.world_size,
            case=args.case,
            progress=_with_subject(subject, progress) if len(operator.kernels) > 1 else progress,
            keeps_outputs=args.outputs is not None and number == 0,
        )
        command = None
        if (failure := check.outcome.failure) is not None:
            case = None if failure.case is None else failure.case.as_json()
            if signature.is_strided:
                # The key selects the strided kernels, even for dense tensors.
                case = {"strides": {}} | (case or check.outcome.cases[0].as_json())
            command = _reproducing_command(args, name, types, case)
        typed.append(TypedVerdict(types, check.outcome, check.coverage(), command))
    return OperatorVerdict(name, args.engine, typed, types_in_all, 2 ** len(signature.optional))


def _with_subject(subject: str, progress: Progress) -> Progress:
    return lambda stage, done: progress(f"{subject}: {stage}", done)


def _reproducing_command(
    args: Namespace, op: str, types: Mapping[str, str], case: Mapping[str, Any] | None
) -> str:
    """Returns the user's command line, narrowed to the operator, types and case that failed."""
    dropped = ArgumentParser(add_help=False, allow_abbrev=False)
    dropped.add_argument("--json", action="store_true")
    for option in ("--op", "--outputs", *(("--inputs", "--case") if case else ())):
        dropped.add_argument(option)
    command, *arguments = dropped.parse_known_args(args.command_line)[1]
    added = ["--op", op]
    for variable, of in types.items():
        added += "--dtype", f"{variable}={of}"
    if case is not None:
        added += "--case", json.dumps(case, separators=(",", ":"))
    # The options go before "--", since nothing after it is read as an option.
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    return shlex.join(["bcast", command, *arguments[:cut], *added, *arguments[cut:]])
