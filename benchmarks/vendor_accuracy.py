"""Runs the tasks of the vendor's benchmark at small shapes, and applies the vendor's rule.

    python benchmarks/vendor_accuracy.py TASKS.json [TASK...] [--target NAME]

Each case keeps its types, attributes, range of values and length of rows, and has fewer rows.
The run is judged as `bcast run` judges it, so a hazard or an error beyond our bound fails too.
"""

import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from vendor_tasks import CHIPS, Case, argument_parser, read_cases

from bcast.compiler.kernel import run_and_judge
from bcast.shapes.elements import ELEMENTS
from bcast.sim.conversions import dtype_of
from bcast.sim.cuts import output_groups
from bcast.sim.graph import FormulaGraph
from bcast.sim.verdict import held_to_the_vendors_rule

KEPT_AXES = {("group_norm", "x"): (1, -1), ("dequant_swiglu_quant", "activation_scale"): ()}
"""Any other input keeps the extent of its last axis."""
THRESHOLDS = {
    "group_norm": {"float32": 0.005, "float16": 0.005, "bfloat16": 0.01},
    "dynamic_quant": {"int8": 1},
    "add_rms_norm_dynamic_quant": {"int8": 1},
    "dequant_swiglu_quant": {"int8": 1},
}
"""These tasks set their own thresholds. Three element-wise ones do too, and pass without them."""


def small_shape(case: Case, name: str, shape: Sequence[int]) -> list[int]:
    """Returns a shape whose extents are equal, or even, wherever those of `shape` are."""
    kept = {axis % len(shape) for axis in KEPT_AXES.get((case.name, name), (-1,))}
    return [n if axis in kept else min(n, 4 + n % 4) for axis, n in enumerate(shape)]


def draw(rng: np.random.Generator, shape: Sequence[int], dtype: str, ends: Sequence[Any]) -> Any:
    """Draws uniformly in a range. If its ends are not finite, they replace a few values."""
    low, high = map(float, ends)
    if np.isfinite(high):
        values = rng.uniform(low, high, shape)
    else:
        values = rng.choice([low, high, *rng.uniform(-1, 1, 2000)], shape)
    of = dtype_of(ELEMENTS[dtype])
    return (values.round() if of.kind in "iu" else values).astype(of)


def inputs_of(case: Case) -> dict[str, Any]:
    rng, ranges = np.random.default_rng(case.call["id"]), case.call["value_range"]
    inputs = {}
    for n, (name, given) in enumerate(case.call["shapes"].items()):
        ends = ranges[n] if isinstance(ranges[0], list) else ranges
        is_list, dtype = isinstance(given[0], list), case.call["dtypes"][name]
        shapes = (small_shape(case, name, each) for each in (given if is_list else [given]))
        arrays = [draw(rng, shape, dtype, ends) for shape in shapes]
        inputs[name] = arrays if is_list else arrays[0]
    return inputs


def faults(case: Case, target: str) -> Iterator[str]:
    kernel, inputs = case.kernel(target), inputs_of(case)
    verdict = run_and_judge(kernel, inputs, case.attrs)
    yield from map(str, verdict.findings)
    results = {name: each.acceptance for name, each in verdict.comparisons.items()}
    if case.name in THRESHOLDS:
        graph = FormulaGraph(kernel._formula, inputs | case.attrs)
        for group in output_groups(graph):
            outputs, own = verdict.execution.outputs, THRESHOLDS[case.name]
            results |= held_to_the_vendors_rule(outputs, group, thresholds=own)
    yield from (f"{name}: {each}" for name, each in results.items() if not (each and each.passes))


def main() -> None:
    options, has_failed = argument_parser(__doc__).parse_args(), False
    cases = list(read_cases(options.tasks, options.names))
    for target in options.target or CHIPS:
        failed = 0
        for case in cases:
            if found := list(faults(case, target)):
                print(case, *found, sep="\n  ", flush=True)
            failed += bool(found)
        print(f"{target}: {len(cases) - failed} of {len(cases)} cases pass")
        has_failed |= failed > 0
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
