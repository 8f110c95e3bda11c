"""Runs random formulas as `bcast run` does, and lists each correct kernel that it rejects.

python benchmarks/false_alarms.py [--first SEED] [--count N] [--engine cpp] [--one-case] [--fp8]
    [--views] [--reductions]

A formula such as `x % 0` is NaN for all inputs, and rightly fails with "nothing compared". Those
are counted separately. Any other failure is a fault of the compiler or of the verdict.
"""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))

from helpers.random_formulas import random_numerics
from helpers.random_rearrangements import is_too_tangled

from bcast.compiler import CheckError, InputError, compile
from bcast.tools.collector import rare_collections


def outcome_of(
    seed: int, engine: str = "sim", one_case: bool = False, **forms: bool
) -> tuple[str, str]:
    """Runs one formula, and returns the kind of outcome with the message of any failure."""
    source, options = random_numerics(seed, **forms)
    case = {"shapes": {"M": [24]}} if "[M, " in source else {}
    try:
        compile(source, **options).run(engine=engine, case=case if one_case else None)
    except CheckError as error:
        kind = "nothing compared" if "nothing compared" in str(error) else "alarm"
        return kind, f"seed {seed}, {options}\n{source}{error}"
    except InputError as error:
        if not is_too_tangled(error):
            raise
        return "refused", ""
    return "passed", ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--count", type=int, default=2000, metavar="N")
    parser.add_argument("--engine", choices=["sim", "cpp"], default="sim")
    parser.add_argument(
        "--one-case",
        action="store_true",
        help="use all the data, but do not search for further cases",
    )
    parser.add_argument("--fp8", action="store_true", help="add fp8 tensors and casts, on the 950")
    parser.add_argument("--views", action="store_true", help="add slices, reshapes and concats")
    parser.add_argument("--reductions", action="store_true", help="add those, and reductions")
    options = parser.parse_args()

    forms = {"fp8": options.fp8, "reductions": options.reductions}
    forms["views"] = options.views or options.reductions
    counts = Counter({"passed": 0, "nothing compared": 0, "alarm": 0})
    for seed in range(options.first, options.first + options.count):
        kind, message = outcome_of(seed, options.engine, options.one_case, **forms)
        counts[kind] += 1
        if message:
            print(message, end="\n\n", flush=True)
    print(", ".join(f"{kind}: {count}" for kind, count in counts.items()))
    return int(counts["alarm"] > 0)


if __name__ == "__main__":
    with rare_collections():
        sys.exit(main())
