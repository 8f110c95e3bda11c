"""Measures the error of every math function on the sim engine, and prints the manual's table.

python benchmarks/accuracy.py [--target NAME] [--samples N] [--short-forms] [TEXT...]
"""

import argparse
import sys
from functools import cache
from pathlib import Path
from unittest import mock

import numpy as np
from mpmath import mp

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from helpers import math_cases as cases

from bcast.compiler import compile
from bcast.compiler.kernel import run_and_judge
from bcast.passes.formula.expand.builder import ExpansionBuilder
from bcast.sim.bounds.promises import SHORT_FORM_ULP

_BATCH = 500_000


@cache
def near_multiples_of_half_pi() -> np.ndarray:
    """Returns the hardest angles: each f32 >= 1 within 2^-16 * pi/2 of a multiple of pi/2."""
    mantissas = np.arange(2**23, 2**24, dtype=np.uint64)
    found = []
    for exponent in range(-23, 105):
        with mp.workprec(256):
            fraction = np.uint64(int(mp.ldexp(2 / mp.pi, exponent + 64)) % 2**64)
        is_near = np.abs((mantissas * fraction).view(np.int64)) < 2**48
        found.append(np.ldexp(mantissas[is_near].astype(np.float32), exponent))
    return np.concatenate(found)


def worst_error(case: cases.Case, samples: int, target: str) -> float:
    """Returns the largest error in ulp, with inexact instructions erring in either direction."""
    seeds = range(-(-samples // _BATCH))
    batches = [cases.arguments_for(case, min(samples, _BATCH), seed) for seed in seeds]
    if case.formula in ("sin(x)", "cos(x)", "tan(x)"):
        batches.append([near_multiples_of_half_pi()])
    errors = [cases.errors_of(case, batch, target=target).max() for batch in batches]
    with cases.erring_either_way():
        errors += [cases.errors_of(case, batch, target=target).max() for batch in batches]
    return float(max(errors))


def short_form_error(case: cases.Case, samples: int, target: str) -> float:
    """Returns the largest error of an activation's short form, before its rounding to 16 bits."""
    (x,) = cases.arguments_for(case, samples)
    with mock.patch.object(ExpansionBuilder, "takes_short_form", True):
        kernel = cases.kernel_for.__wrapped__(case.formula, x.size, target=target)

    def errors() -> np.ndarray:
        # The verdict would hold an f32 output to the full form's error.
        actual = run_and_judge(kernel, {"x": x}, {}, "sim").execution.outputs["z"]
        return cases.ulp_errors(actual, cases.reference(case, [x]))

    with cases.erring_either_way():
        # The manual assumes that Exp gives 0 far below the smallest subnormal.
        either_way = errors()[x > -200]
    return float(max(errors().max(), either_way.max()))


def gated_cost(formula: str, dtype: str, target: str) -> str:
    """Describes the issue cycles of `formula * y`, and its estimate over the memory bound."""
    source = f"op f {{ in x, y : {dtype}[4096, 14336]; out z : {dtype}; z = {formula} * y }}"
    report = compile(source, target=target).report
    cycles = cases.issue_cycles(f"{formula} * y", dtype=dtype, target=target)
    return f"{cycles} ({report['estimate_us'] / report['bound_us']:.2f})"


def print_short_forms(samples: int, target: str) -> bool:
    """Prints the table of the short forms, and returns whether one breaks its promise."""
    print("| Function | Chip | Short form, ulp | bf16 | bf16 by hand | f32 | f32 by hand |")
    print("|---|---|---|---|---|---|---|")
    errors = []
    for case, by_hand in cases.BY_HAND.items():
        errors.append(short_form_error(case, samples, target))
        costs = (
            gated_cost(f, of, target) for of in ("bf16", "f32") for f in (case.formula, by_hand)
        )
        print(f"| `{case.formula}` | {target} | {errors[-1]:.0f} | {' | '.join(costs)} |")
    return max(errors) > SHORT_FORM_ULP


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "texts",
        nargs="*",
        metavar="TEXT",
        help="measure only the formulas that contain one of these",
    )
    parser.add_argument(
        "--samples", type=int, default=500_000, help="the number of samples for each formula"
    )
    parser.add_argument("--target", default="ascend950")
    parser.add_argument("--short-forms", action="store_true", help="print their table instead")
    options = parser.parse_args()
    if options.short_forms:
        return int(print_short_forms(options.samples, options.target))

    print("| Formula | Error, ulp | Issue cycles |")
    print("|---|---|---|")
    is_broken = False
    for case in cases.ALL:
        if options.texts and not any(text in case.formula for text in options.texts):
            continue
        error = worst_error(case, options.samples, options.target)
        is_broken |= error > case.promise.ulp
        cells = [
            f"`{case.formula}`",
            f"{error:.2f}",
            str(cases.issue_cycles(case.formula, target=options.target)),
        ]
        print(f"| {' | '.join(cells)} |", flush=True)
    return int(is_broken)


if __name__ == "__main__":
    sys.exit(main())
