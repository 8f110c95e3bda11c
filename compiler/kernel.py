"""Defines `Kernel`, a compiled operator, and the functions that check one."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from bcast.analysis.host_calls import callees
from bcast.backend.ascendc.file import print_ascendc
from bcast.backend.instantiations import Instantiation
from bcast.backend.project import Project
from bcast.backend.project.interface import Interface
from bcast.backend.project.runtime import RuntimePart
from bcast.compiler.arguments import by_name, callback_of, count_of, shapes_of
from bcast.compiler.examples import example_call, known_shapes, narrower_shapes, sample_attributes
from bcast.compiler.loading import operators
from bcast.compiler.report.analysis import Analysis, has_report
from bcast.compiler.report.calls import analyze_call
from bcast.compiler.report.explain import explain
from bcast.compiler.report.figures import Report, make_report
from bcast.dialects.bcast.attributes import Frame
from bcast.dialects.bcast.signature import read_signature
from bcast.dialects.bcast.target import target_of
from bcast.shapes import ShapePattern
from bcast.shapes.attribute_values import attribute_values
from bcast.shapes.binding import with_shapes
from bcast.shapes.signature import Signature
from bcast.support.errors import CheckError, UsageError, suggest
from bcast.support.progress import Progress, silent
from bcast.targets.load import with_settings

if TYPE_CHECKING:
    from bcast.compiler.checking import Check
    from bcast.compiler.running import Run, Sources
    from bcast.sim.arrays import Array
    from bcast.sim.verdict import Verdict
    from bcast.sim.world import Injected

ENGINES = ("sim", "cpp")


class Kernel:
    """A kernel is one operator, compiled for one choice of types. `compile` returns it."""

    def __init__(
        self,
        module: ModuleOp,
        formula: FuncOp | None,
        shapes: Mapping[str, ShapePattern],
        attrs: Mapping[str, float | str] = {},
        absent: Collection[str] = (),
        further_members: Sequence[Mapping[str, ShapePattern]] = (),
    ):
        self.module = module
        """This is the final IR."""
        self.ascendc = print_ascendc(module)
        """This is the text of the `.asc` file."""
        (self._host,) = operators(module)
        # Reports and runs need host code that can be printed, so any other is refused here.
        callees(self._host)
        self._formula = formula
        self._signature, self._attrs = read_signature(self._host), dict(attrs)
        self._examples = [
            example_call(self._signature, each, absent) for each in (shapes, *further_members)
        ]
        self._absent, self._given_shapes = absent, narrower_shapes(self._signature, shapes)
        self._settled: dict[str, set[Hashable]] = defaultdict(set)
        """For each engine, this holds the paths whose loops have passed at every length."""

    @cached_property
    def report(self) -> Report:
        """Returns the figures that `bcast explain --json` prints."""
        return make_report(self._analysis)

    def report_for(
        self,
        shapes: Mapping[str, Sequence[int | str | None]],
        attrs: Mapping[str, float | str] | None = None,
    ) -> Report:
        """Returns the report on another call of this kernel, without compiling it again."""
        values = attribute_values(self._signature, self._attrs | by_name(attrs, "attrs"))
        members = known_shapes(self._host, shapes_of(shapes), values)
        examples = [example_call(self._signature, each, self._absent) for each in members]
        return make_report(self._analyze(examples, values))

    def explain(self) -> str:
        """Returns the text that `bcast explain` prints."""
        return explain(self._analysis, self.report)

    def html(self) -> str:
        """Returns the page that `bcast explain --html` writes."""
        from bcast.compiler.pictures.page import page

        return page(self._analysis, self.report, self.explain(), self.ascendc)

    def trace(self) -> str:
        """Returns the timeline that `bcast explain --trace` writes, as JSON for Perfetto."""
        from bcast.compiler.pictures.trace import trace

        return trace(self._analysis)

    def run(
        self,
        inputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, float | str] | None = None,
        engine: str = "sim",
        *,
        cores: int | None = None,
        world_size: int | None = None,
        case: Mapping[str, Any] | None = None,
        progress: Progress = silent,
        warn: Callable[[str], None] | None = None,
    ) -> dict[str, Array]:
        """Runs on `inputs`, or on seeded data. A hazard or a wrong result is a `CheckError`.

        Without `inputs`, further cases cover every path through the operator. With them, further
        cases cover every trip count of the loops of the kernel that they launch, once for each way
        of broadcasting. A failure names a `case`, and passing that runs it alone.
        An input may be an array or a PyTorch tensor, and the outputs are arrays.
        With `world_size`, that many ranks run it, and every array has a leading axis of ranks.
        `warn` is given each warning that `bcast run` would print.
        """
        from bcast.sim.torch_tensors import without_tensors

        if inputs is not None:
            inputs = {n: without_tensors(n, each) for n, each in by_name(inputs, "inputs").items()}
        attrs, cores = by_name(attrs, "attrs"), count_of(cores, "cores")
        is_reported = warn is not None
        progress, warn = callback_of(progress, "progress"), callback_of(warn, "warn")
        ranks = count_of(world_size, "world_size")
        if inputs is not None and case is not None:
            raise UsageError("a case has seeded data, so it takes no 'inputs'")
        outcome = check_kernel(
            self,
            inputs,
            attrs,
            self._sources_for(engine),
            cores=cores,
            world_size=ranks,
            case=case,
            progress=progress,
            is_reported=is_reported,
        ).outcome
        for warning in outcome.warnings:
            warn(warning)
        if (failure := outcome.failure) is None:
            return outcome.outputs
        message = failure.message()
        if failure.case is not None:
            message += f"\nrepeat: run(engine={engine!r}, case={failure.case.as_json()})"
        raise CheckError(message, fix=failure.fix)

    @cached_property
    def _analysis(self) -> Analysis:
        return self._analyze(self._examples, attribute_values(self._signature, self._attrs))

    def _analyze(self, examples: Sequence[Signature], values: Mapping[str, float]) -> Analysis:
        members = [with_shapes(each, {}, values) for each in examples]
        # The report on a formula that was saved as variants is that on a lowered operator.
        formula = self._formula if self._formula and self._formula.function_type.outputs else None
        return analyze_call(self._host, members, formula, values)

    def _sources_for(self, engine: str, project: Path | None = None) -> Sources | None:
        if (engine, project) == ("cpp", None):
            return lambda: self._sources
        return sources_for([Instantiation(self._host)], engine, project)

    @cached_property
    def _sources(self) -> dict[str, str]:
        return _program([Instantiation(self._host, ascendc=self.ascendc)], None)


def has_formula(kernel: Kernel) -> bool:
    """Tells whether the kernel was compiled from a formula that had no frame yet."""
    return kernel._formula is not None and Frame.of(kernel._formula) is None


def report_files(kernel: Kernel) -> dict[str, str]:
    """Returns the reports that `bcast compile` writes, by file name."""
    if not has_report(kernel._host):
        return {}
    report = json.dumps(kernel.report, indent=2) + "\n"
    return {"report.txt": kernel.explain(), "report.json": report}


def sources_for(
    instantiations: Sequence[Instantiation], engine: str, project: Path | None = None
) -> Sources | None:
    """Returns the C++ for `cpp` to build: `project`, or else what `bcast compile` would write."""
    if engine not in ENGINES:
        raise UsageError(f"unknown engine '{engine}'", fix=suggest(engine, ENGINES))
    if project is not None and engine != "cpp":
        raise UsageError("only the cpp engine runs a project", fix="add --engine cpp")
    return cache(lambda: _program(instantiations, project)) if engine == "cpp" else None


def _program(instantiations: Sequence[Instantiation], project: Path | None) -> dict[str, str]:
    from bcast.sim.cpp import read_sources
    from bcast.sim.cpp.strided import with_program

    signature, printed = instantiations[0].signature, Project([instantiations])
    files = read_sources(project, signature) if project else printed.sources()
    if "bcast/abi.h" not in files:
        # The folder is from `--emit kernel`, so it has no runtime and no sample.
        has_ring = any(each.connection is not None for each in printed.operators)
        files |= printed.support([RuntimePart.RING] * has_ring)
    return with_program(files, Interface.of(instantiations)) if signature.is_strided else files


def check_kernel(
    kernel: Kernel,
    inputs: Mapping[str, Any] | None,
    attrs: Mapping[str, float | str],
    sources: Sources | None,
    *,
    cores: int | None = None,
    world_size: int | None = None,
    case: object = None,
    progress: Progress = silent,
    keeps_outputs: bool = True,
    is_reported: bool = True,
) -> Check:
    """Makes all the checks of `bcast run` in one choice of types. `case` is as JSON gives it."""
    from bcast.compiler.checking import Check
    from bcast.compiler.given_case import read_case
    from bcast.sim.coverage.drawing import Scope
    from bcast.sim.coverage.settings import Setting, required_attributes

    given = kernel._attrs | dict(attrs)
    made_up: dict[str, float | str] = {}
    if inputs is None:
        values = attribute_values(kernel._signature, given)
        made_up = required_attributes(kernel._signature)
        made_up |= sample_attributes(kernel._host, kernel._examples[0], values)
    run = run_of(kernel, made_up | given, sources, cores, progress)
    is_seeded = inputs is None and case is None
    run = run.with_padded_rows() if is_seeded else run.with_strides_of(inputs, world_size)
    scope = Scope(
        kernel._given_shapes, Setting(tuple(kernel._absent), given), run.cores, world_size
    )
    check = Check(replace(run, is_reported=is_reported), scope, keeps_outputs)
    if case is not None:
        check.only(read_case(case, run, scope))
        return check
    if inputs is None:
        outcome = check.every_path()
    else:
        outcome = check.given(inputs, kernel._settled["sim" if sources is None else "cpp"])
    if outcome.failure is None and (keeps_outputs or inputs is not None):
        outcome.warnings[:0] = run.notes_on_outputs(inputs is None, world_size)
    return check


def run_and_judge(
    kernel: Kernel,
    inputs: Mapping[str, Any] | None,
    attrs: Mapping[str, float | str],
    engine: str = "sim",
    cores: int | None = None,
    seed: int = 0,
    project: Path | None = None,
    progress: Progress = silent,
    world_size: int | None = None,
    injected: Injected | None = None,
) -> Verdict:
    """Runs a single case and checks it. With `project`, the cpp engine builds that folder."""
    sources = kernel._sources_for(engine, project)
    run = run_of(kernel, kernel._attrs | dict(attrs), sources, cores, progress)
    run = run.with_strides_of(inputs, world_size)
    return run.judge(run.bind(inputs, seed, world_size), world_size, injected)


def run_of(
    kernel: Kernel,
    attrs: Mapping[str, float | str],
    sources: Sources | None,
    cores: int | None,
    progress: Progress = silent,
) -> Run:
    """Returns a run of `kernel` with these attributes, by default on all the target's cores."""
    # Compiling does not need NumPy, so it is imported only here.
    from bcast.compiler.running import Run

    target = target_of(kernel.module)
    cores = target.cores if cores is None else with_settings(target, cores=cores).cores
    # The attributes are checked here, since a run on empty lists would never check them.
    attribute_values(kernel._signature, attrs)
    return Run(kernel._host, kernel._formula, kernel._examples, attrs, cores, sources, progress)
