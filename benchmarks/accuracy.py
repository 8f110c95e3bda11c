"""Measures the error of every math function on the sim engine, and prints the manual's table.

python benchmarks/accuracy.py [--target NAME] [--samples N] [--short-forms | --16-bit] [TEXT...]
"""

import argparse
import sys
from functools import cache
from pathlib import Path

import numpy as np
from mpmath import mp

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from helpers import math_cases as cases

_BATCH = 500_000
_SIXTEEN_BITS = "f16", "bf16"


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


def print_short_forms(selected: list[cases.Case], samples: int, target: str) -> bool:
    """Prints the table of the short forms, and returns whether one breaks its promise."""
    print("| Formula | Share of the promised error | Cycles in f16 | Cycles in bf16 |")
    print("|---|---|---|---|")
    errors = []
    for case in selected:
        types = {case.short_promise(each): each for each in _SIXTEEN_BITS}.values()
        errors.append(max(cases.short_form_error(case, samples, each, target) for each in types))
        f16, bf16 = (
            cases.issue_cycles(case.formula, dtype=of, target=target) for of in _SIXTEEN_BITS
        )
        print(f"| `{case.formula}` | {errors[-1]:.2f} | {f16} | {bf16} |", flush=True)
    return max(errors) > 1


def print_every_value(selected: list[cases.Case], target: str) -> bool:
    """Prints each function's error over all 16-bit arguments, and returns whether one is an ulp."""
    print("| Formula | f16, ulp | bf16, ulp |")
    print("|---|---|---|")
    worst = 0.0
    for case in (each for each in selected if cases.names_in(each.formula) == ["x"]):
        with cases.erring_either_way():
            errors = [cases.error_on_every_value(case, each, target) for each in _SIXTEEN_BITS]
        worst = max(worst, *errors)
        print(f"| `{case.formula}` | {errors[0]:.3f} | {errors[1]:.3f} |", flush=True)
    return worst >= 1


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
    parser.add_argument(
        "--16-bit",
        dest="every_value",
        action="store_true",
        help="run each function of one argument on every f16 and bf16 instead",
    )
    options = parser.parse_args()

    def selected(among: list[cases.Case]) -> list[cases.Case]:
        return [c for c in among if any(text in c.formula for text in options.texts or [""])]

    if options.short_forms:
        short = selected(cases.WITH_A_SHORT_FORM)
        return int(print_short_forms(short, options.samples, options.target))
    if options.every_value:
        # The reference of nan_to_num has the limits of f32.
        functions = [c for c in cases.ALL + cases.GELU_BY_HAND if c.name != "nan_to_num"]
        return int(print_every_value(selected(functions), options.target))

    print("| Formula | Error, ulp | Issue cycles |")
    print("|---|---|---|")
    is_broken = False
    for case in selected(cases.ALL):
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
