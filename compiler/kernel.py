"""A compiled operator."""

from __future__ import annotations

import json
from collections.abc import Mapping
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
from bcast.compiler.explain import explain
from bcast.compiler.loading import operators
from bcast.compiler.report import Report, make_report
from bcast.dialects.binding import with_sample_shapes, with_shapes
from bcast.dialects.records import target_of
from bcast.dialects.shapes import Shape, show
from bcast.dialects.signature import Signature
from bcast.support.errors import UsageError, suggest
from bcast.support.progress import Progress, silent
from bcast.targets.load import load_target

if TYPE_CHECKING:
    from bcast.sim.arrays import Array
    from bcast.sim.verdict import Verdict

ENGINES = ("sim", "cpp")


class Kernel:
    """What `compile` returns."""

    def __init__(self, module: ModuleOp, formula: FuncOp | None, shapes: Mapping[str, Shape]):
        self.module = module
        """The final IR."""
        self.ascendc = print_ascendc(module)
        """The text of the `.asc` file."""
        (self._host,) = operators(module)
        self._formula = formula
        # Where a report evaluates the kernel, and where seeded data is drawn.
        self._example = with_shapes(Signature.of(self._host), shapes)

    @cached_property
    def report(self) -> Report:
        """What `bcast explain --json` prints."""
        return make_report(self._analysis)

    def explain(self) -> str:
        """What `bcast explain` prints."""
        return explain(self._analysis, self.report)

    def run(
        self,
        inputs: Mapping[str, Any] | None = None,
        attrs: Mapping[str, float] | None = None,
        engine: str = "sim",
        *,
        cores: int | None = None,
    ) -> dict[str, Array]:
        """Run on `inputs`, or on seeded data. A hazard or a wrong result is a `CheckError`."""
        verdict = run_and_judge(self, inputs, attrs or {}, engine, cores)
        verdict.require_pass()
        return verdict.execution.outputs

    @cached_property
    def _analysis(self) -> Analysis:
        return Analysis(self._host, self._example, self._formula)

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
    attrs: Mapping[str, float],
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
    from bcast.sim.inputs import bind_arguments, seeded_inputs
    from bcast.sim.verdict import judge

    if engine not in ENGINES:
        raise UsageError(f"unknown engine '{engine}'", fix=suggest(engine, ENGINES))
    if project is not None and engine != "cpp":
        raise UsageError("only the cpp engine runs a project", fix="add --engine cpp")
    host, target = kernel._host, target_of(kernel.module)
    cores = target.cores if cores is None else load_target(target.name, cores=cores).cores
    signature = Signature.of(host)
    notes = []
    if inputs is None:
        if (sample := with_sample_shapes(kernel._example)) != kernel._example:
            notes.append(
                f"some shapes are open, so the data is drawn for {show(sample.output_shape)}; "
                "--shape or --inputs gives others"
            )
        inputs = seeded_inputs(sample, seed)
    arguments = bind_arguments(signature, inputs, attrs)
    if engine == "sim":
        execution = run_sim(host, arguments, cores, progress)
    else:
        sources = kernel._sources if project is None else read_sources(project, signature)
        execution = run_cpp(host, sources, arguments, cores)
    verdict = judge(execution, kernel._formula, arguments, progress)
    return replace(verdict, warnings=[*notes, *verdict.warnings])
