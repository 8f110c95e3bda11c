"""Fits the timing model's free figures on some operators, and tests it on the others.

    python benchmarks/calibrate.py MEASURED.json [--target NAME] [--rows] [--plot OUT.svg]
                                   [--tasks TASKS.json]

MEASURED.json lists published hardware times: docs/estimates.md gives its format and its source.
With --tasks, the norms, softmax and RoPE of vendor_tasks.py are compared with their times too.
"""

import argparse
import dataclasses
import itertools
import json
import math
import re
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
from vendor_tasks import read_cases

from bcast.compiler import BcastError, compile
from bcast.dialects import ub
from bcast.dialects.ub.attributes import LaunchSummary
from bcast.support.tables import table
from bcast.targets.built_in import DEFAULT_TARGET
from bcast.targets.costs import Traffic, memory_us
from bcast.targets.load import load_target
from bcast.targets.model import Target

CORPUS = Path(__file__).parent.parent / "examples" / "corpus"
FITTED_ON = ("sigmoid", "gelu_erf", "gelu_tanh")
FURTHER_TASKS = (
    "rms_norm",
    "add_rms_norm_dynamic_quant",
    "group_norm",
    "softmax",
    "apply_rotary_pos_emb",
)
SMALL_BYTES = 100e6
SEARCH_GRID = {
    "launch_us": np.arange(1, 5, 0.05),
    "gm_tb_per_s": np.arange(1, 2.5, 0.01),
    "write_back_tb_per_s": np.arange(0.5, 2, 0.01),
}


class Chip(NamedTuple):
    """Says which published times are used to fit one chip's figures."""

    in_rows: str
    """This is the chip's name in MEASURED.json."""
    streaming_types: tuple[str, ...]
    """In these types, the vendor's kernels for FITTED_ON are memory-bound."""
    fitted_when_small: tuple[str, ...]


CHIPS = {
    "ascend950": Chip("950pr", ("f32", "f16", "bf16"), ("launch_us",)),
    "ascend910b": Chip("910b2", ("f32",), ("launch_us", "gm_tb_per_s")),
}


class Case(NamedTuple):
    """A case is one published time, with our estimate for the same operator and shapes."""

    operator: str
    dtype: str
    shapes: str
    traffic: Traffic
    measured_us: float
    estimate_us: float

    @property
    def is_small(self) -> bool:
        return self.traffic.read + self.traffic.written <= SMALL_BYTES


def evaluate(row: dict[str, Any], target: str) -> Case:
    source = (CORPUS / f"{row['operator']}.bcast").read_text()
    for name, dtype in row.get("input_dtypes", {}).items():
        source = re.sub(rf"(in +{name} : )\w+", rf"\g<1>{dtype}", source)
    # A list of equal tensors moves as many bytes as one tensor with an extra axis.
    members = [row["list_length"]] if "list_length" in row else []
    declared = re.findall(r"^ *in +([\w, ]+) :", source, re.MULTILINE)
    shapes = {name: [] for names in declared for name in names.split(", ")}
    shapes |= {name: members + shape for name, shape in row["shapes"].items()}
    kernel = compile(source, target=target, dtype=row["dtype"], shapes=shapes)
    summary = LaunchSummary.of(ub.kernels(kernel.module)[0])
    assert summary is not None
    traffic = Traffic(summary.read, summary.written)
    distinct = " ".join(dict.fromkeys(str(s).replace(" ", "") for s in shapes.values() if s))
    times = row["microseconds"], kernel.report["estimate_us"]
    return Case(row["operator"], row["dtype"], distinct, traffic, *times)


def streaming_us(target: Target, case: Case) -> float:
    """Returns the time of a memory-bound kernel that uses L2, as the vendor's baselines do."""
    return target.timing.launch_us + sum(memory_us(target, case.traffic))


def fit(target: Target, cases: list[Case], figures: tuple[str, ...]) -> dict[str, float]:
    """Returns the values of `figures` that minimize the squared log error, by grid search."""

    def error(values: dict[str, float]) -> float:
        candidate = dataclasses.replace(target, timing=dataclasses.replace(target.timing, **values))
        return sum(math.log(streaming_us(candidate, c) / c.measured_us) ** 2 for c in cases)

    grid = itertools.product(*(SEARCH_GRID[figure].round(2).tolist() for figure in figures))
    return min((dict(zip(figures, values, strict=True)) for values in grid), key=error)


def errors(target: Target, title: str, cases: list[Case]) -> tuple[object, ...]:
    ours = [case.estimate_us / case.measured_us - 1 for case in cases]
    streaming = [streaming_us(target, case) / case.measured_us - 1 for case in cases]
    medians = (f"{median(map(abs, each)):.1%}" for each in (ours, streaming))
    gap = median(case.estimate_us - case.measured_us for case in cases)
    return title, len(cases), *medians, f"{min(ours):+.0%} to {max(ours):+.0%}", f"{gap:+.1f}"


def least_median_error(target: Target, cases: list[Case]) -> float:
    """Returns the median error after refitting the launch cost and a scale to these rows."""
    measured = np.array([case.measured_us for case in cases])
    rest = np.array([case.estimate_us for case in cases]) - target.timing.launch_us
    tried = itertools.product(np.arange(0, 20, 0.1), np.arange(0.5, 3, 0.02))
    return min(np.median(abs((launch + factor * rest) / measured - 1)) for launch, factor in tried)


def print_rows(target: Target, cases: list[Case]) -> None:
    rows = (
        (
            c.measured_us,
            c.estimate_us,
            f"{streaming_us(target, c):.1f}",
            c.operator,
            c.dtype,
            c.shapes,
        )
        for c in cases
    )
    print(*table(["measured", "estimate", "memory alone", "row", "", ""], rows), "", sep="\n")


def print_tasks(path: Path, target: str) -> None:
    """Prints the errors on tasks that no figure was fitted on, with our kernels for open shapes."""
    rows = []
    for name in FURTHER_TASKS:
        cases = [case for case in read_cases(path, [name]) if case.measured_us(target)]
        pairs = [(case.report(target), case.measured_us(target)) for case in cases]
        ours = [report["estimate_us"] / us - 1 for report, us in pairs]
        of_bound = median(abs(report["bound_us"] / us - 1) for report, us in pairs)
        ranges = ((*report["estimate_range_us"], us) for report, us in pairs)
        within = sum(low <= us <= high for low, high, us in ranges)
        spread = f"{min(ours):+.0%} to {max(ours):+.0%}"
        rows.append(
            (name, len(cases), f"{median(map(abs, ours)):.1%}", f"{of_bound:.1%}", spread, within)
        )
    heads = ["task", "count", "median error", "of the bound", "range", "within our range"]
    print("", "Further tasks", *table(heads, rows), sep="\n")


def plot(cases: list[Case], training: list[Case], path: Path) -> None:
    from plots import against_diagonal

    points: dict[str, list[tuple[float, float]]] = {}
    for case in cases:
        label = "fitted on" if case in training else case.operator
        points.setdefault(label, []).append((case.measured_us, case.estimate_us))
    against_diagonal(points, "the vendor's kernel, measured (µs)", "ours, estimated (µs)", path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measured", type=Path)
    parser.add_argument("--target", choices=CHIPS, default=DEFAULT_TARGET)
    parser.add_argument("--rows", action="store_true", help="list each row too")
    parser.add_argument("--plot", type=Path, help="needs matplotlib")
    parser.add_argument("--tasks", type=Path, help="the calls and times of vendor_tasks.py")
    options = parser.parse_args()
    target, chip = load_target(options.target), CHIPS[options.target]
    cases = []
    for row in json.loads(options.measured.read_text()):
        if row["chip"] == chip.in_rows and row.get("kernels", 1) == 1:
            try:
                cases.append(evaluate(row, options.target))
            except BcastError as error:
                print(f"left out: {row['operator']} {row['shapes']}: {error.cause}")
    if options.rows:
        print_rows(target, cases)

    training = [c for c in cases if c.operator in FITTED_ON and c.dtype in chip.streaming_types]
    for figures, is_small in (chip.fitted_when_small, True), (("write_back_tb_per_s",), False):
        sized = [case for case in training if case.is_small == is_small]
        for figure, best in fit(target, sized, figures).items():
            print(f"{figure}: fits best at {best}; the target has {getattr(target.timing, figure)}")

    for title, is_small in ("Up to 100 MB", True), ("Larger", False):
        sized = [case for case in cases if case.is_small == is_small]
        held_out = [case for case in sized if case not in training]
        groups = {"fitted on": [c for c in sized if c in training], "held out": held_out}
        if (others := [c for c in held_out if c.operator not in FITTED_ON]) != held_out:
            groups["held out, of other operators"] = others
        for case in held_out:
            groups.setdefault(f"  {case.operator}", []).append(case)
        heads = ["rows", "count", "median error", "of memory alone", "range", "median gap, us"]
        lines = table(heads, (errors(target, *group) for group in groups.items()))
        print("", title, *lines, sep="\n")
        slow = sum(case.measured_us > 1.5 * streaming_us(target, case) for case in held_out)
        print(f"  {slow} held-out rows took over 1.5 times what memory alone does.")
        print(
            f"  A refit on those held out would leave {least_median_error(target, held_out):.1%}."
        )
    if options.tasks:
        print_tasks(options.tasks, options.target)
    if options.plot:
        plot(cases, training, options.plot)


if __name__ == "__main__":
    main()
