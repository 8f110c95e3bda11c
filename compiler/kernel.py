"""A compiled operator."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from bcast.backend.ascendc import print_ascendc
from bcast.backend.project import Project
from bcast.backend.variants import Variant
from bcast.compiler.analysis import Analysis
from bcast.compiler.arguments import by_name, callback_of, count_of
from bcast.compiler.examples import closed_examples, example_call, is_open
from bcast.compiler.explain import explain
from bcast.compiler.loading import operators
from bcast.compiler.matmul_analysis import MatmulAnalysis
from bcast.compiler.matmul_explain import explain_matmul
from bcast.compiler.report import Report, make_report
from bcast.dialects.attribute_values import attribute_values
from bcast.dialects.binding import with_shapes
from bcast.dialects.records import target_of
from bcast.dialects.shapes import Shape, show
from bcast.dialects.signature import Signature
from bcast.support.errors import InputError, UsageError, suggest
from bcast.support.progress import Progress, silent
from bcast.targets.load import with_settings

if TYPE_CHECKING:
    from bcast.sim.arrays import Array
    from bcast.sim.verdict import Verdict

ENGINES = ("sim", "cpp")


class Kernel:
    """What `compile` returns."""

    def __init__(
        self,
        module: ModuleOp,
        formula: FuncOp | None,
        shapes: Mapping[str, Shape],
        attrs: Mapping[str, float | str] = {},
        absent: Collection[str] = (),
        further_members: Sequence[Mapping[str, Shape]] = (),
    ):
        self.module = module
        """The final IR."""
        self.ascendc = print_ascendc(module)
        """The text of the `.asc` file."""
        (self._host,) = operators(module)
        self._formula = formula
        self._signature, self._attrs = Signature.of(self._host), dict(attrs)
        self._examples = [
            example_call(self._signature, each, absent) for each in (shapes, *further_members)
        ]

    @cached_property
    def report(self) -> Report:
        """What `bcast explain --json` prints."""
        return make_report(self._analysis)

    def explain(self) -> str:
        """What `bcast explain` prints."""
        if isinstance(self._analysis, MatmulAnalysis):
            return explain_matmul(self._analysis, self.report)
        return explain(self._analysis, self.report)

    def run(
        self,
        inputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, float | str] | None = None,
        engine: str = "sim",
        *,
        cores: int | None = None,
        progress: Progress = silent,
        warn: Callable[[str], None] | None = None,
    ) -> dict[str, Array]:
        """Run on `inputs`, or on seeded data. A hazard or a wrong result is a `CheckError`.

        `warn` is given each warning that `bcast run` would print.
        """
        inputs = None if inputs is None else by_name(inputs, "inputs")
        attrs, cores = by_name(attrs, "attrs"), count_of(cores, "cores")
        progress, warn = callback_of(progress, "progress"), callback_of(warn, "warn")
        verdict = run_and_judge(self, inputs, attrs, engine, cores, progress=progress)
        for warning in verdict.warnings:
            warn(warning)
        verdict.require_pass()
        return verdict.execution.outputs

    @cached_property
    def _analysis(self) -> Analysis:
        values = attribute_values(self._signature, self._attrs)
        example = with_shapes(self._examples[0], {}, values)
        kind = Analysis if example.product is None else MatmulAnalysis
        return kind(self._host, example, self._formula, values)

    @cached_property
    def _sources(self) -> dict[str, str]:
        return Project([[Variant(self._host, ascendc=self.ascendc)]]).sources()


def project_files(kernel: Kernel) -> dict[str, str]:
    """What `bcast compile` writes for this one kernel, by relative path."""
    return kernel._sources | report_files(kernel)


def report_files(kernel: Kernel) -> dict[str, str]:
    report = json.dumps(kernel.report, indent=2) + "\n"
    return {"report.txt": kernel.explain(), "report.json": report}


def run_and_judge(
    kernel: Kernel,
    inputs: Mapping[str, Any] | None,
    attrs: Mapping[str, float | str],
    engine: str = "sim",
    cores: int | None = None,
    seed: int = 0,
    project: Path | None = None,
    progress: Progress = silent,
) -> Verdict:
    """With `project`, the cpp engine runs that folder's text in place of the kernel's own."""
    # Compiling does not need NumPy, so it is imported only here.
    from bcast.sim.cpp import read_sources, run_cpp
    from bcast.sim.engine import run_sim
    from bcast.sim.inputs import bind_arguments
    from bcast.sim.lists import joined, members_of
    from bcast.sim.verdict import judge

    if engine not in ENGINES:
        raise UsageError(f"unknown engine '{engine}'", fix=suggest(engine, ENGINES))
    if project is not None and engine != "cpp":
        raise UsageError("only the cpp engine runs a project", fix="add --engine cpp")
    host, target = kernel._host, target_of(kernel.module)
    cores = target.cores if cores is None else with_settings(target, cores=cores).cores
    signature, attrs, notes = kernel._signature, kernel._attrs | dict(attrs), list[str]()
    values = attribute_values(signature, attrs)
    if inputs is None:
        members, notes = _seeded_members(kernel._examples, values, seed)
    else:
        members = members_of(signature, inputs) if signature.has_lists else [dict(inputs)]
    # Nothing runs until every member has passed.
    calls = []
    for number, member in enumerate(members):
        with _about_member(number) if signature.has_lists else nullcontext():
            calls.append(bind_arguments(signature, member, attrs))

    verdicts = []
    for arguments in calls:
        if engine == "sim":
            execution = run_sim(host, arguments, cores, progress)
        else:
            sources = kernel._sources if project is None else read_sources(project, signature)
            execution = run_cpp(host, sources, arguments, cores)
        verdicts.append(judge(execution, kernel._formula, arguments, progress))
    verdict = joined(verdicts, target) if signature.has_lists else verdicts[0]
    return replace(verdict, warnings=[*notes, *verdict.warnings])


@contextmanager
def _about_member(number: int) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"in member {number}, {error.cause}", fix=error.fix) from None


def _seeded_members(
    examples: list[Signature], attrs: Mapping[str, float], seed: int
) -> tuple[list[dict[str, Any]], list[str]]:
    """The inputs of each member, or of the one call, and a note if the shapes are made up."""
    from bcast.sim.inputs import seeded_inputs

    closed = closed_examples(examples, attrs)
    drawn = [seeded_inputs(each, seed + number) for number, each in enumerate(closed)]
    lists = {tensor.name for tensor in closed[0].inputs if tensor.is_list}
    shared = {name: array for name, array in drawn[0].items() if name not in lists}
    shown = ", ".join(show(each.output_shape) for each in closed)
    note = f"some shapes are open, so the data is drawn for {shown}"
    notes = [f"{note}; --shape or --inputs gives others"] if any(map(is_open, examples)) else []
    return [each | shared for each in drawn], notes
