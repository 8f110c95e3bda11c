"""A compiled operator."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from bcast.backend.ascendc import print_ascendc
from bcast.backend.project import Project
from bcast.backend.variants import Variant
from bcast.compiler.arguments import by_name, callback_of, count_of
from bcast.compiler.examples import example_call
from bcast.compiler.loading import operators
from bcast.compiler.report.analysis import Analysis, has_report
from bcast.compiler.report.explain import explain
from bcast.compiler.report.figures import Report, make_report
from bcast.compiler.report.matmul_analysis import MatmulAnalysis
from bcast.compiler.report.matmul_explain import explain_matmul
from bcast.dialects.attribute_values import attribute_values
from bcast.dialects.binding import with_shapes
from bcast.dialects.host_calls import callees
from bcast.dialects.records import target_of
from bcast.dialects.shapes import ShapePattern
from bcast.dialects.signature import Signature
from bcast.support.errors import UsageError, suggest
from bcast.support.progress import Progress, silent
from bcast.targets.load import with_settings

if TYPE_CHECKING:
    from bcast.sim.arrays import Array
    from bcast.sim.verdict import Verdict
    from bcast.sim.world import Injected

ENGINES = ("sim", "cpp")


class Kernel:
    """What `compile` returns."""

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
        """The final IR."""
        self.ascendc = print_ascendc(module)
        """The text of the `.asc` file."""
        (self._host,) = operators(module)
        # Reports and runs count on host code that can be printed.
        callees(self._host)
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

    def html(self) -> str:
        """The page that `bcast explain --html` writes."""
        from bcast.compiler.pictures.page import page

        return page(self._analysis, self.report, self.explain(), self.ascendc)

    def trace(self) -> str:
        """The timeline that `bcast explain --trace` writes, as JSON for Perfetto."""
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
        progress: Progress = silent,
        warn: Callable[[str], None] | None = None,
    ) -> dict[str, Array]:
        """Run on `inputs`, or on seeded data. A hazard or a wrong result is a `CheckError`.

        With `world_size`, so many ranks run it, and every array has a leading axis of that length.
        `warn` is given each warning that `bcast run` would print.
        """
        inputs = None if inputs is None else by_name(inputs, "inputs")
        attrs, cores = by_name(attrs, "attrs"), count_of(cores, "cores")
        progress, warn = callback_of(progress, "progress"), callback_of(warn, "warn")
        ranks = count_of(world_size, "world_size")
        verdict = run_and_judge(
            self, inputs, attrs, engine, cores, progress=progress, world_size=ranks
        )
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


def report_files(kernel: Kernel) -> dict[str, str]:
    if not has_report(kernel._host):
        return {}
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
    world_size: int | None = None,
    injected: Injected | None = None,
) -> Verdict:
    """With `project`, the cpp engine runs that folder's text in place of the kernel's own."""
    # Compiling does not need NumPy, so it is imported only here.
    from bcast.compiler.running import Run
    from bcast.sim.cpp import read_sources

    def sources() -> dict[str, str]:
        return kernel._sources if project is None else read_sources(project, kernel._signature)

    if engine not in ENGINES:
        raise UsageError(f"unknown engine '{engine}'", fix=suggest(engine, ENGINES))
    if project is not None and engine != "cpp":
        raise UsageError("only the cpp engine runs a project", fix="add --engine cpp")
    target = target_of(kernel.module)
    cores = target.cores if cores is None else with_settings(target, cores=cores).cores
    attrs, cpp = kernel._attrs | dict(attrs), sources if engine == "cpp" else None
    # An empty list has no member that would check them.
    attribute_values(kernel._signature, attrs)
    run = Run(kernel._host, kernel._formula, kernel._examples, attrs, cores, cpp, progress)
    return run.verdict(inputs, seed, world_size, injected)
