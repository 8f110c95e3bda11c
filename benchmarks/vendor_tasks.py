"""Estimates the tasks of the vendor's benchmark, cann-bench, with kernels for open shapes.

    python benchmarks/vendor_tasks.py TASKS.json [TASK...] [--target NAME] [--cases]

TASKS.json lists the calls and the vendor's times: docs/performance.md gives its format and its
source. vendor_tasks.bcast has our formula for each task.
"""

import argparse
import json
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

from bcast.compiler import Kernel, Report, compile

FORMULAS = Path(__file__).with_suffix(".bcast")
CHIPS = {"ascend950": "950pr", "ascend910b": "910b2"}
"""This gives each target's name in TASKS.json."""
TIMES = "Our estimate", "Its range", "Bound", "Vendor's, measured"
"""These are in microseconds. Ours come from a model, and the vendor's from a chip."""


class Case(NamedTuple):
    """A case is one call of a task, as TASKS.json describes both."""

    task: dict[str, Any]
    call: dict[str, Any]

    def __str__(self) -> str:
        shapes = dict.fromkeys(str(each).replace(" ", "") for each in self.call["shapes"].values())
        types = dict.fromkeys(self.call["dtypes"].values())
        return f"{self.name} {self.call['id']}: {' '.join(types)} {' '.join(shapes)}"

    @property
    def name(self) -> str:
        return self.task["name"]

    @property
    def group(self) -> str:
        if "i64" in self.call["dtypes"].values():
            return "i64"
        kinds = {"elementwise": "element-wise", "slice_concat": "slices and concats"}
        return kinds.get(self.task["kind"], "reductions")

    @property
    def attrs(self) -> dict[str, Any]:
        floats = {each["name"] for each in self.task["attrs"] if each["type"] == "float"}
        attrs = {k: float(v) if k in floats else v for k, v in self.call["attrs"].items()}
        if "layout" in attrs:
            attrs["heads_axis"] = -2 - attrs.pop("layout")
        return attrs

    def measured_us(self, target: str) -> float | None:
        return self.call["times"][CHIPS[target]].get("microseconds")

    def kernel(self, target: str | Path) -> Kernel:
        """Returns the task's kernel for this call's types, and for any shapes."""
        types = self.call["dtypes"]
        return _kernel(self.name, target, next(iter(types.values())), types.get("mask"))

    def report(self, target: str | Path) -> Report:
        shapes = {}
        for name, shape in self.call["shapes"].items():
            is_list = isinstance(shape[0], list)
            shapes |= {f"{name}.{n}": s for n, s in enumerate(shape)} if is_list else {name: shape}
        return self.kernel(target).report_for(shapes, self.attrs)


@cache
def _kernel(task: str, target: str | Path, dtype: str, mask: str | None) -> Kernel:
    types = {"T": dtype, "M": mask} if mask else dtype
    return compile(FORMULAS, op=task, target=target, dtype=types)


class Result(NamedTuple):
    case: Case
    report: Report
    measured_us: float | None

    @property
    def ratio(self) -> float:
        return self.report["estimate_us"] / self.report["bound_us"]


def read_cases(path: Path, names: Sequence[str] = ()) -> Iterator[Case]:
    for task in json.loads(path.read_text()):
        if not names or task["name"] in names:
            yield from (Case(task, call) for call in task["cases"])


def print_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"| {' | '.join(heads)} |\n|{'---|' * len(heads)}")
    for row in rows:
        print(f"| {' | '.join(f'{x:.2f}' if isinstance(x, float) else str(x) for x in row)} |")
    print()


def times(results: Sequence[Result]) -> Sequence[str]:
    """Returns the columns of TIMES, as geometric means over these cases."""

    def mean(values: Iterable[float | None]) -> str:
        known = [each for each in values if each is not None]
        return f"{geometric_mean(known):.1f}" if known else "none"

    estimate, bound = (mean(r.report[key] for r in results) for key in ("estimate_us", "bound_us"))
    low, high = (mean(r.report["estimate_range_us"][end] for r in results) for end in (0, 1))
    return estimate, f"{low} to {high}", bound, mean(r.measured_us for r in results)


def summary(name: str, results: Sequence[Result]) -> Sequence[object]:
    ratios = [each.ratio for each in results]
    timed = [each for each in results if each.measured_us is not None]
    return name, len(results), geometric_mean(ratios), max(ratios), len(timed), *times(timed)


def argument_parser(doc: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=doc.splitlines()[0])
    parser.add_argument("tasks", type=Path)
    parser.add_argument("names", nargs="*", metavar="TASK")
    parser.add_argument("--target", action="append", choices=CHIPS)
    return parser


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cases", action="store_true", help="list each case too")
    options = parser.parse_args()
    for target in options.target or CHIPS:
        results = [
            Result(case, case.report(target), case.measured_us(target))
            for case in read_cases(options.tasks, options.names)
        ]
        if options.cases:
            heads = [f"Case on {target}", "Estimate / bound", *TIMES]
            print_table(heads, ((each.case, each.ratio, *times([each])) for each in results))
        groups: dict[str, list[Result]] = {}
        for each in results:
            groups.setdefault(each.case.name, []).append(each)
        for each in results:
            groups.setdefault(f"**{each.case.group}**", []).append(each)
        heads = [f"Task on {target}", "Cases", "Estimate / bound", "Worst", "Timed cases", *TIMES]
        print_table(heads, (summary(*each) for each in groups.items()))


if __name__ == "__main__":
    main()
