"""Compares the estimates of our kernels with the memory bound, and the presets with each other.

    python benchmarks/estimates.py [--target NAME|FILE] [--only NAME ...] [--quick] [--cases]
                                   [--plot OUT.svg]

It compiles the corpus and further_operators.toml in every type, static and dynamic. It fails if a
kernel is estimated below its bound, or slower under `tuned` than under `paradigm`.
"""

import argparse
import math
import re
import sys
import tomllib
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, partial
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

import numpy as np
from corpus_sweep import CASES, path_of

from bcast.compiler import BcastError, Kernel, compile
from bcast.compiler.report.figures import Report
from bcast.dialects.bcast.signature import read_signature
from bcast.frontend.language.lowering import lower_source
from bcast.support.source import Source
from bcast.support.tables import table
from bcast.targets.built_in import DEFAULT_TARGET
from bcast.targets.load import load_target

FURTHER = tomllib.loads(Path(__file__).with_name("further_operators.toml").read_text())
LARGE = 1_000_000
VECTOR_BOUND = 0.8
"""A case counts as bound by vector issue if that takes this fraction of the memory bound."""


class Case(NamedTuple):
    """A case is one operator at one type and set of shapes, with its kernels' reports."""

    name: str
    is_in_corpus: bool
    elements: int
    least_bytes: int
    static: Report
    flushing: Report
    """This uses --flush-subnormals for a large case on a target that flushes, else `static`."""
    dynamic: Report | None = None
    paradigm: tuple[Report, Report] | None = None
    """These are the static and the dynamic kernel under the `paradigm` preset."""

    @property
    def is_vector_bound(self) -> bool:
        return self.static["vector_us"] > VECTOR_BOUND * self.static["bound_us"]

    def over_bound(self) -> float:
        return self.static["estimate_us"] / self.static["bound_us"]

    def over_either_limit(self) -> float:
        return self.static["estimate_us"] / max(self.static["bound_us"], self.static["vector_us"])

    def dynamic_over_static(self) -> float:
        return (
            self.dynamic["estimate_us"] / self.static["estimate_us"] if self.dynamic else math.nan
        )

    def time_over_flushing(self) -> float:
        return self.static["estimate_us"] / self.flushing["estimate_us"]

    def vector_over_flushing(self) -> float:
        return self.static["vector_us"] / self.flushing["vector_us"]

    def traffic(self) -> float:
        return self.static["gm_bytes"] / self.least_bytes

    def static_over_paradigm(self) -> float:
        return self.static["estimate_us"] / self.paradigm[0]["estimate_us"]

    def dynamic_over_paradigm(self) -> float:
        return self.dynamic["estimate_us"] / self.paradigm[1]["estimate_us"]


@lru_cache(maxsize=2)
def dynamic_kernel(source: str, dtype: str, preset: str, target: str) -> Kernel:
    return compile(source, target=target, dtype=dtype, preset=preset)


def reports(
    source: str, dtype: str, target: str, shapes: dict[str, tuple[int, ...]], quick: bool
) -> tuple[Report, Report] | tuple[Report, Report, Report, tuple[Report, Report]]:
    """Returns the reports for the last fields of a `Case`."""
    static = partial(compile, source, target=target, dtype=dtype, shapes=shapes)

    def dynamic(preset: str) -> Report:
        return dynamic_kernel(source, dtype, preset, target).report_for(shapes)

    tuned = flushing = static().report
    is_large = math.prod(np.broadcast_shapes(*shapes.values())) >= LARGE
    if is_large and any(row.flushes_subnormals for row in load_target(target).instructions):
        flushing = static(flush_subnormals=True).report
    if quick:
        return tuned, flushing
    return (
        tuned,
        flushing,
        dynamic("tuned"),
        (static(preset="paradigm").report, dynamic("paradigm")),
    )


def cases_of(operator: str, target: str, quick: bool) -> Iterator[Case]:
    if is_in_corpus := operator in CASES:
        source = path_of(operator).read_text()
        listed = [*CASES[operator].get("vendor", ()), *CASES[operator].get("added", ())]
    else:
        source, listed = FURTHER[operator]["source"], FURTHER[operator]["shapes"]
    for dtype in re.findall(r"<T: (.*?)>", source)[0].split(" | "):
        (formula,) = lower_source(Source.from_text(operator, source), None, {"": dtype}).ops
        signature = read_signature(formula)
        used = [
            p
            for p, value in zip(signature.given_inputs, formula.args, strict=False)
            if value.first_use
        ]
        for case in listed:
            shapes = {p.name: tuple(shape) for p, shape in zip(signature.inputs, case, strict=True)}
            elements = math.prod(np.broadcast_shapes(*case))
            if quick and elements < LARGE:
                continue
            least = sum(math.prod(shapes[each.name]) * each.element.bytes for each in used)
            least += elements * sum(each.element.bytes for each in signature.outputs)
            try:
                found = reports(source, dtype, target, shapes, quick)
            except BcastError as error:
                print(f"left out: {operator} {dtype} {case}: {error.cause}")
                continue
            distinct = " ".join(dict.fromkeys(str(shape).replace(" ", "") for shape in case))
            name = f"{operator} {dtype} {distinct}"
            yield Case(name, is_in_corpus, elements, least, *found)


def summary(title: str, cases: Sequence[Case], ratio: Callable[[Case], float]) -> list[object]:
    if not (ratios := list(map(ratio, cases))):
        return []
    figures = (f"{each(ratios):.3f}" for each in (geometric_mean, min, max))
    return [title, len(cases), *figures, max(cases, key=ratio).name]


def print_summary(cases: Sequence[Case]) -> None:
    large = [case for case in cases if case.elements >= LARGE]
    by_vector = [case for case in large if case.is_vector_bound]
    by_memory = [case for case in large if not case.is_vector_bound]
    compared = [case for case in cases if case.dynamic]
    repaired = [case for case in large if case.static["vector_us"] != case.flushing["vector_us"]]
    rows = [
        summary("estimate / the larger of bound and vector", large, Case.over_either_limit),
        summary("estimate / bound", large, Case.over_bound),
        summary("  bound by memory", by_memory, Case.over_bound),
        summary("  by vector issue, / the larger", by_vector, Case.over_either_limit),
        summary("dynamic / static", [c for c in large if c.dynamic], Case.dynamic_over_static),
        summary("gm_bytes / each byte once", large, Case.traffic),
        summary("default / --flush-subnormals", large, Case.time_over_flushing),
        summary("  vector_us, where it differs", repaired, Case.vector_over_flushing),
        summary("tuned / paradigm, static", compared, Case.static_over_paradigm),
        summary("tuned / paradigm, dynamic", compared, Case.dynamic_over_paradigm),
    ]
    heads = ["ratio", "cases", "geomean", "least", "worst", "worst case"]
    print(*table(heads, (row for row in rows if row)), sep="\n")


def print_cases(cases: Sequence[Case]) -> None:
    keys = "estimate_us", "bound_us", "vector_us", "bound_by"
    ratios = Case.over_bound, Case.over_either_limit, Case.dynamic_over_static, Case.traffic
    rows = (
        [*(f"{ratio(c):.2f}" for ratio in ratios), *(c.static[key] for key in keys), c.name]
        for c in cases
        if c.elements >= LARGE
    )
    print(*table(["/bound", "/larger", "dynamic", "traffic", *keys, "case"], rows), sep="\n")


def plot(cases: Sequence[Case], path: Path) -> None:
    from plots import ratios_to_bound

    points: dict[str, list[tuple[float, float]]] = {}
    for case in (each for each in cases if each.elements >= LARGE):
        label = "corpus" if case.is_in_corpus else "further operators"
        label += ", bound by vector issue" * case.is_vector_bound
        points.setdefault(label, []).append((case.static["bound_us"], case.over_bound()))
    ratios_to_bound(dict(sorted(points.items())), path)


def main() -> int:
    operators = [*CASES, *FURTHER]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--target", default=DEFAULT_TARGET, metavar="NAME|FILE")
    parser.add_argument("--only", nargs="+", choices=operators, default=operators, metavar="NAME")
    parser.add_argument("--quick", action="store_true", help="only large static cases, tuned")
    parser.add_argument("--cases", action="store_true", help="list each large case too")
    parser.add_argument("--plot", type=Path, help="needs matplotlib")
    options = parser.parse_args()

    cases: list[Case] = []
    for operator in options.only:
        print(operator, file=sys.stderr)
        cases += cases_of(operator, options.target, options.quick)
    if options.cases:
        print_cases(cases)
    for title, is_in_corpus in ("The corpus", True), ("Further operators", False):
        if group := [case for case in cases if case.is_in_corpus == is_in_corpus]:
            print(f"\n{title}")
            print_summary(group)
    if options.plot:
        plot(cases, options.plot)

    compared = [case for case in cases if case.paradigm]
    slower = [c for c in compared if max(c.static_over_paradigm(), c.dynamic_over_paradigm()) > 1]
    below = [case for case in cases if case.over_bound() < 1]
    for fault, failed in ("slower than under paradigm", slower), ("below its bound", below):
        for case in failed:
            print(f"FAILED, {fault}: {case.name}")
    return bool(slower or below)


if __name__ == "__main__":
    sys.exit(main())
