"""Measures how much our plans lose if the chip is slower than the timing model says.

    python benchmarks/wrong_figures.py [--target NAME] [--only NAME ...] [--sample N] [--seed N]
                                       [--kind static|dynamic] [--worst N]

Each kernel of the corpus and of further_operators.toml is planned for the built-in target, and then
estimated with wrong figures. Its loss is that time over the time of the best kernel for those
figures. The planner prices none of these errors: its own scenarios have other sizes and mixtures,
and leave the memory's rates alone. It fails if the losses exceed the limits below.
"""

import argparse
import math
import random
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache, reduce
from statistics import geometric_mean
from typing import Any, NamedTuple
from unittest.mock import patch

import numpy as np
from corpus_sweep import CASES, path_of
from estimates import FURTHER

from bcast.compiler import BcastError, Kernel, compile
from bcast.compiler.report.ranges import microseconds_in
from bcast.passes.plan import choice
from bcast.passes.plan.search import VectorEstimate
from bcast.support.tables import table
from bcast.targets.built_in import built_in_names
from bcast.targets.scenarios import AS_MODELLED, Scenario

MOST_MEAN_LOSS, MOST_LOSS = 1.04, 1.15
LEAST_ELEMENTS = 50_000
"""In smaller cases, a core has one tile under any plan."""


def times(name: str, factor: float, *keys: str) -> Scenario:
    return Scenario(f"{name} x{factor:g}", dict.fromkeys(keys, factor))


def latencies(factor: float) -> Scenario:
    return times("latencies", factor, "load_latency", "store_latency", "nddma_latency")


def rows(factor: float) -> Scenario:
    keys = "copy_row_cycles", "copy_row_waste_bytes", "nddma_row_cycles", "nddma_jump_cycles"
    return times("rows", factor, *keys)


def copies(factor: float) -> Scenario:
    return times("copies", factor, "copy_issue_cycles", "copy_waste_bytes")


def copy_rates(factor: float) -> Scenario:
    keys = "load_bytes_per_cycle", "store_bytes_per_cycle", "nddma_bytes_per_cycle"
    return times("a core's rates", factor, *keys)


def vector(factor: float) -> Scenario:
    """Slows the clock, and changes the cycles of the copies so that they keep their times."""
    clock = times("clock", 1 / factor, "clock_ghz")
    undone = (each(1 / factor) for each in (latencies, rows))
    both = reduce(Scenario.combined_with, [clock, *undone, copy_rates(factor)])
    kept = {"copy_row_waste_bytes": 1, "copy_issue_cycles": 1 / factor}
    return Scenario(f"vector time x{factor:g}", {**both.factors, **kept})


def gm(factor: float) -> Scenario:
    return times("GM's rates", factor, "gm_tb_per_s", "write_back_tb_per_s")


ERRORS = (
    latencies(3),
    latencies(5),
    rows(3),
    copies(3),
    copies(8),
    times("unaligned lines", 3, "copy_unaligned_waste_bytes"),
    copy_rates(0.5),
    vector(2),
    times("vector start-up", 3, "vector_start_cycles", "vector_barrier_cycles", "call_cycles"),
    times("flags", 25, "flag_cycles"),
    gm(0.6),
    times("L2's rate", 0.5, "l2_tb_per_s"),
    reduce(Scenario.combined_with, [latencies(3), copies(3), rows(3)]),
    reduce(Scenario.combined_with, [latencies(2), vector(1.5), gm(0.8)]),
)


class Call(NamedTuple):
    """A call is one operator at one type and set of shapes."""

    operator: str
    source: str
    dtype: str
    shapes: Mapping[str, tuple[int, ...]]

    def __str__(self) -> str:
        distinct = dict.fromkeys(str(list(each)).replace(" ", "") for each in self.shapes.values())
        return f"{self.operator} {self.dtype} {' '.join(distinct)}"


def calls_of(operator: str) -> Iterator[Call]:
    if operator in CASES:
        source = path_of(operator).read_text()
        listed = [*CASES[operator].get("vendor", ()), *CASES[operator].get("added", ())]
    else:
        source, listed = FURTHER[operator]["source"], FURTHER[operator]["shapes"]
    names = ", ".join(re.findall(r"\bin +([\w, ]+) :", source)).split(", ")
    for dtype in re.findall(r"<T: (.*?)>", source)[0].split(" | "):
        for case in listed:
            if math.prod(np.broadcast_shapes(*case)) >= LEAST_ELEMENTS:
                yield Call(operator, source, dtype, dict(zip(names, map(tuple, case), strict=True)))


def fastest(plans: Sequence[VectorEstimate], error: Scenario) -> int:
    """Returns the position of the best of all the planner's candidates, if `error` is true."""
    best, least = 0, math.inf
    for number in sorted(range(len(plans)), key=lambda n: plans[n].least_us):
        # An error only adds time, so the model's own lower bound still holds.
        if plans[number].least_us >= least:
            break
        if (us := geometric_mean(plans[number].times_in(error))) < least:
            best, least = number, us
    return best


def rivals(source: str, **options: Any) -> list[Kernel]:
    """Returns our kernel, and then each other that is the best under some error."""
    searches, choose = list[Sequence[VectorEstimate]](), choice.best

    def recorded(plans: Sequence[VectorEstimate]) -> VectorEstimate:
        searches.append(plans)
        ours.append(plans.index(chosen := choose(plans)))
        return chosen

    ours: list[int] = []
    with patch.object(choice, "best", recorded):
        kernels = [compile(source, **options)]
    winners = {tuple(fastest(each, error) for each in searches) for error in (AS_MODELLED, *ERRORS)}
    for numbers in map(iter, winners - {tuple(ours)}):
        with patch.object(choice, "best", lambda plans, numbers=numbers: plans[next(numbers)]):
            kernels.append(compile(source, **options))
    return kernels


@lru_cache(maxsize=1)
def dynamic_rivals(source: str, dtype: str, target: str) -> list[Kernel]:
    return rivals(source, dtype=dtype, target=target)


def losses(call: Call, target: str, kind: str) -> dict[Scenario, float]:
    if kind == "static":
        kernels = rivals(call.source, dtype=call.dtype, target=target, shapes=call.shapes)
    else:
        general = dynamic_rivals(call.source, call.dtype, target)
        kernels = [Kernel(each.module, None, call.shapes) for each in general]
    found = {}
    for error in AS_MODELLED, *ERRORS:
        ours, *others = (microseconds_in(each._analysis, error) for each in kernels)
        found[error] = ours / min([ours, *others])
    return found


def report(title: str, results: Mapping[str, Mapping[Scenario, float]], worst: int) -> bool:
    """Prints the losses under each error, and returns whether they are within the limits."""
    lines, holds = [], True
    for error in AS_MODELLED, *ERRORS:
        by_call = {call: found[error] for call, found in results.items()}
        mean, call = geometric_mean(by_call.values()), max(by_call, key=by_call.__getitem__)
        lines.append((error.name, f"{mean:.3f}", f"{by_call[call]:.3f}", call))
        holds &= mean <= MOST_MEAN_LOSS and by_call[call] <= MOST_LOSS
    print(f"\n{title}, {len(results)} cases")
    print(*table(["error", "geomean", "worst", "worst case"], lines), sep="\n")
    for call, found in sorted(results.items(), key=lambda each: -max(each[1].values()))[:worst]:
        error = max(found, key=found.__getitem__)
        print(f"  {found[error]:.3f} with {error.name}: {call}")
    return holds


def main() -> int:
    operators, kinds = [*CASES, *FURTHER], ["static", "dynamic"]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--target", action="append", choices=built_in_names())
    parser.add_argument("--only", nargs="+", choices=operators, default=operators, metavar="NAME")
    parser.add_argument("--kind", action="append", choices=kinds)
    parser.add_argument("--sample", type=int, help="take only so many cases, at random")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--worst", type=int, default=0, help="list so many of the worst cases")
    options = parser.parse_args()
    calls = [call for operator in options.only for call in calls_of(operator)]
    count = min(options.sample or len(calls), len(calls))
    calls = [calls[n] for n in sorted(random.Random(options.seed).sample(range(len(calls)), count))]
    holds = True
    for target in options.target or built_in_names():
        for kind in options.kind or kinds:
            results = {}
            for call in calls:
                try:
                    results[str(call)] = losses(call, target, kind)
                except BcastError as error:
                    print(f"left out: {call}: {error.cause}")
            holds &= report(f"{target}, {kind}", results, options.worst)
    return int(not holds)


if __name__ == "__main__":
    sys.exit(main())
