"""Fits the timing model's free figures on some operators, and tests it on the others.

    python benchmarks/calibrate.py MEASURED.json [--plot OUT.svg]

MEASURED.json lists published hardware times: docs/estimates.md gives its format and its source.
"""

import argparse
import dataclasses
import json
import math
import re
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np

from bcast.compiler import compile
from bcast.dialects import ub
from bcast.dialects.records import Extent
from bcast.support.tables import table
from bcast.targets.costs import Traffic, memory_us
from bcast.targets.load import load_target
from bcast.targets.model import Target

CORPUS = Path(__file__).parent.parent / "examples" / "corpus"
FITTED_ON = ("sigmoid", "gelu_erf", "gelu_tanh")
SMALL_BYTES = 100e6


class Case(NamedTuple):
    operator: str
    traffic: Traffic
    measured_us: float
    estimate_us: float

    @property
    def is_small(self) -> bool:
        return self.traffic.read + self.traffic.written <= SMALL_BYTES


def evaluate(row: dict[str, Any]) -> Case:
    source = (CORPUS / f"{row['operator']}.bcast").read_text()
    for name, dtype in row.get("input_dtypes", {}).items():
        source = re.sub(rf"(in +{name} : )\w+", rf"\g<1>{dtype}", source)
    # A list of equal tensors moves what one tensor with a further axis does.
    members = [row["list_length"]] if "list_length" in row else []
    declared = re.findall(r"^ *in +([\w, ]+) :", source, re.MULTILINE)
    shapes = {name: [] for names in declared for name in names.split(", ")}
    shapes |= {name: members + shape for name, shape in row["shapes"].items()}
    kernel = compile(source, dtype=row["dtype"], shapes=shapes)
    extent = Extent.of(ub.kernels(kernel.module)[0])
    assert extent is not None
    traffic = Traffic(extent.read, extent.written)
    return Case(row["operator"], traffic, row["microseconds"], kernel.report["estimate_us"])


def streaming_us(target: Target, case: Case) -> float:
    """A kernel that only memory binds and that leaves L2 on, as the vendor's baselines do."""
    return target.timing.launch_us + sum(memory_us(target, case.traffic))


def fit(target: Target, cases: list[Case], figure: str, values: Any) -> float:
    def error(value: float) -> float:
        timing = dataclasses.replace(target.timing, **{figure: value})
        trial = dataclasses.replace(target, timing=timing)
        return sum(math.log(streaming_us(trial, c) / c.measured_us) ** 2 for c in cases)

    return round(float(min(values, key=error)), 2)


def errors(target: Target, title: str, cases: list[Case]) -> tuple[object, ...]:
    ours = [case.estimate_us / case.measured_us - 1 for case in cases]
    streaming = [streaming_us(target, case) / case.measured_us - 1 for case in cases]
    medians = (f"{median(map(abs, each)):.1%}" for each in (ours, streaming))
    return title, len(cases), *medians, f"{min(ours):+.0%} to {max(ours):+.0%}"


def plot(cases: list[Case], path: Path) -> None:
    from plots import against_diagonal

    points: dict[str, list[tuple[float, float]]] = {}
    for case in cases:
        label = "fitted on" if case.operator in FITTED_ON else case.operator
        points.setdefault(label, []).append((case.measured_us, case.estimate_us))
    against_diagonal(points, "the vendor's kernel, measured (µs)", "ours, estimated (µs)", path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measured", type=Path)
    parser.add_argument("--plot", type=Path, help="needs matplotlib")
    options = parser.parse_args()
    rows = json.loads(options.measured.read_text())
    cases = [evaluate(r) for r in rows if r["chip"] == "950pr" and r.get("kernels", 1) == 1]
    target = load_target("ascend950")

    training = [case for case in cases if case.operator in FITTED_ON]
    for figure, is_small, values in (
        ("launch_us", True, np.arange(1, 5, 0.05)),
        ("write_back_tb_per_s", False, np.arange(0.5, 2, 0.01)),
    ):
        best = fit(target, [c for c in training if c.is_small == is_small], figure, values)
        print(f"{figure}: fits best at {best}; the target has {getattr(target.timing, figure)}")

    for title, is_small in ("Up to 100 MB", True), ("Larger", False):
        sized = [case for case in cases if case.is_small == is_small]
        held_out = [case for case in sized if case not in training]
        groups = {"fitted on": [c for c in sized if c in training], "held out": held_out}
        for case in held_out:
            groups.setdefault(f"  {case.operator}", []).append(case)
        heads = ["rows", "count", "median error", "of memory alone", "range"]
        lines = table(heads, (errors(target, *group) for group in groups.items()))
        print("", title, *lines, sep="\n")
    if options.plot:
        plot(cases, options.plot)


if __name__ == "__main__":
    main()
