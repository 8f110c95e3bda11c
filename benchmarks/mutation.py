"""Makes small mistakes in the corpus's kernels, and counts those that a plain `bcast run` catches.

python benchmarks/mutation.py [--subjects N] [--first N] [--mutants N] [--seed N] [--only NAME ...]
                              [--kinds KIND ...] [--form text | ir]
                              [--fp8 | --lists | --views | --reductions]

Each subject is an operator on one chip, in one type and preset, with dynamic or static shapes. Its
mutants are of different kinds, and all in one form: the printed C++, which runs on `cpp`, or the
final IR, which runs on `sim` with its formula. By default each operator is a subject on both chips,
once in each form. A mutant that passes goes to `mutants/equivalence.py`.
"""

import argparse
import math
import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from corpus_sweep import CASES, CORPUS, path_of, runs_of
from mutants import KINDS
from mutants.equivalence import difference
from mutants.ir import ir_edits
from mutants.text import text_edits

from bcast.compiler import BcastError, InputError, Kernel, compile
from bcast.compiler.kernel import check_kernel, run_of
from bcast.compiler.running import Sources
from bcast.dialects.bcast.signature import read_signature
from bcast.dialects.ub import TileOp
from bcast.dialects.verification import verify
from bcast.frontend.language.lowering import lower_source
from bcast.sim.cpp.build import build
from bcast.sim.verdict import Verdict
from bcast.support.source import Source
from bcast.support.tables import table
from bcast.tools.collector import rare_collections

FORMS = ("text", "ir")
TARGETS = ("ascend950", "ascend910b")
_ON_FP8 = "fp8_quant", "fp8_dequant"
"""These operators of `examples/llm/` run only on the 950."""
_OWN = "partial_rope", "split_qkv"
"""These are in `mutants/operators.bcast`."""
_WITH_VIEWS = "rope", "rope_interleaved", "swiglu", "swiglu_backward", "swiglu_clamped", *_OWN
REDUCING = (
    *("rms_norm", "bias_gradient", "softmax", "mse_loss", "add_rms_norm_quant"),
    *("layer_norm_modulate", "rms_norm_backward", "group_norm"),
)
_ON_LISTS = "adamw_list"
_MOST_TRIES = 6
"""This many edits are tried, to find one that compiles or whose IR verifies."""


class Fate(StrEnum):
    """A fate says whether a run caught a mutant and, if not, whether the mutant is wrong."""

    CAUGHT = "caught"
    EQUIVALENT = "equivalent"
    WITHIN_BOUNDS = "within bounds"
    """Some result differs in its last bits, and is as accurate as the manual promises."""
    SURVIVED = "survived"


class Subject(NamedTuple):
    """A subject is an operator to mutate, with its options for `compile`."""

    operator: str
    options: Mapping[str, Any]

    @property
    def path(self) -> Path:
        if self.operator in _OWN:
            return Path(__file__).parent / "mutants" / "operators.bcast"
        if self.operator in CASES:
            return path_of(self.operator)
        return CORPUS.parent / "llm" / f"{self.operator}.bcast"

    def __str__(self) -> str:
        return f"{self.operator} {dict(self.options)}"


class Mutant(NamedTuple):
    """A mutant is a kernel with one edit, in its IR or in its C++ `sources`."""

    kind: str
    is_removal: bool
    description: str
    kernel: Kernel
    sources: Sources | None


class Result(NamedTuple):
    """Records the fate of one mutant."""

    form: str
    kind: str
    is_removal: bool
    fate: Fate
    description: str


def subjects(operators: Sequence[str], count: int, random: Random) -> Iterator[Subject]:
    """Yields each operator on one chip, and then each on the other."""
    order = random.sample(operators, len(operators))
    for number in range(count):
        operator = order[number % len(order)]
        run = random.choice([r for r in runs_of(operator) if math.prod(map(math.prod, r.shapes))])
        target = TARGETS[(number + number // len(order)) % len(TARGETS)]
        preset = random.choice(("tuned", "tuned", "paradigm"))
        options: dict[str, Any] = {"target": target, "dtype": run.dtype, "preset": preset}
        if not run.dynamic:
            (formula,) = lower_source(Source.from_file(path_of(operator)), None, {}).ops
            options["shapes"] = dict(
                zip(read_signature(formula).input_named, run.shapes, strict=True)
            )
        yield Subject(operator, options)


def fp8_subjects(count: int, random: Random) -> Iterator[Subject]:
    """Yields the operators on fp8 in turn, in random types, with static or dynamic shapes."""
    for operator in islice(cycle(_ON_FP8), count):
        dtype = {"T": random.choice(("bf16", "f16")), "Q": random.choice(("f8e4m3fn", "f8e5m2"))}
        shapes = random.choice(({}, {"M": (3,)}))
        yield Subject(operator, {"dtype": dtype, "shapes": shapes, "ub_bytes": 65536})


def view_subjects(count: int, random: Random) -> Iterator[Subject]:
    """Yields the operators with views on each chip in turn, with a fixed or an open token count."""
    for operator, target in islice(zip(cycle(_WITH_VIEWS), cycle(TARGETS)), count):
        shapes, dtype = random.choice(({}, {"M": (3,)})), random.choice(("bf16", "f16", "f32"))
        options = {"op": operator} if operator in _OWN else {}
        yield Subject(operator, {"target": target, "dtype": dtype, "shapes": shapes, **options})


def reducing_subjects(count: int, random: Random) -> Iterator[Subject]:
    """Yields each operator that reduces on one chip, and then each on the other."""
    for number, operator in islice(enumerate(cycle(REDUCING)), count):
        target = TARGETS[(number + number // len(REDUCING)) % len(TARGETS)]
        yield Subject(operator, {"target": target, "dtype": random.choice(("bf16", "f16", "f32"))})


def list_subjects(count: int, random: Random) -> Iterator[Subject]:
    """Yields AdamW on lists for each chip in turn, in random types."""
    for target in islice(cycle(TARGETS), count):
        yield Subject(_ON_LISTS, {"target": target, "dtype": random.choice(("f32", "bf16"))})


def mutants_of(kernel: Kernel, form: str, kinds: Sequence[str], random: Random) -> Iterator[Mutant]:
    """Yields one random mutant of each of `kinds` that the kernel has an edit for."""
    edits = [*text_edits(kernel._sources)] if form == "text" else [*ir_edits(kernel.module)]
    for kind in kinds:
        own = [each for each in edits if each.kind == kind]
        for edit in random.sample(own, min(len(own), _MOST_TRIES)):
            try:
                yield _in_text(kernel, edit) if form == "text" else _in_ir(kernel, edit)
                break
            except InputError:
                continue


def _in_text(kernel: Kernel, edit: Any) -> Mutant:
    files = edit.applied(kernel._sources)
    build(files)
    return Mutant(edit.kind, edit.is_removal, edit.describe(kernel._sources), kernel, lambda: files)


def _in_ir(kernel: Kernel, edit: Any) -> Mutant:
    verify(module := edit.applied(kernel.module))
    mutated = Kernel(module, kernel._formula, {})
    return Mutant(edit.kind, edit.is_removal, edit.describe(kernel.module), mutated, None)


def passes(kernel: Kernel, sources: Sources | None) -> bool:
    """Tells whether a plain run passes."""
    try:
        return check_kernel(kernel, None, {}, sources, is_reported=False).outcome.failure is None
    except BcastError:
        return False


def fate_of(mutant: Mutant, original: Kernel, operator: str) -> tuple[Fate, str]:
    """Runs `mutant`, and returns its fate with the call on which it differs, if it passed."""
    if not passes(mutant.kernel, mutant.sources):
        return Fate.CAUGHT, ""

    def launching(kernel: Kernel, sources: Sources | None) -> Any:
        def launch(inputs: Mapping[str, Any], attrs: Mapping[str, Any], cores: int) -> Verdict:
            run = replace(run_of(kernel, attrs, sources, cores), is_reported=False)
            return run.judge(run.bind(inputs, 0, None), None)

        return launch

    cases = CASES.get(operator, {})
    listed = [*cases.get("vendor", ()), *cases.get("added", ())]
    unedited = launching(original, mutant.sources and (lambda: original._sources))
    edited = launching(mutant.kernel, mutant.sources)
    tile = max(
        op.tile.type.capacity.data for op in original.module.walk() if isinstance(op, TileOp)
    )
    found = difference(unedited, edited, original._signature, listed, tile)
    if found is None:
        return Fate.EQUIVALENT, ""
    return Fate.SURVIVED if found.is_wrong else Fate.WITHIN_BOUNDS, f"; differs at {found.where}"


def results_of(
    subject: Subject, form: str, random: Random, kinds: Sequence[str], most: int | None = None
) -> Iterator[Result]:
    """Makes and runs the mutants of `subject`, up to `most` of them."""
    kernel = compile(subject.path, **subject.options)
    # Otherwise every mutant would count as caught.
    assert passes(kernel, (lambda: kernel._sources) if form == "text" else None), subject
    for mutant in islice(mutants_of(kernel, form, kinds, random), most):
        fate, where = fate_of(mutant, kernel, subject.operator)
        description = f"{subject}: {mutant.description}{where}"
        yield Result(form, mutant.kind, mutant.is_removal, fate, description)


def summary(results: Sequence[Result]) -> Iterator[str]:
    """Yields the table of fates by kind, and a line for each mutant that was not caught."""
    counts = Counter((each.kind, each.fate) for each in results)
    totals = Counter(each.fate for each in results)
    rows = [[kind, *(counts[kind, fate] for fate in Fate)] for kind in KINDS]
    yield from table(["kind", *Fate], [*rows, ["all", *(totals[fate] for fate in Fate)]])
    caught, wrong = totals[Fate.CAUGHT], totals[Fate.CAUGHT] + totals[Fate.SURVIVED]
    differing = wrong + totals[Fate.WITHIN_BOUNDS]
    yield f"caught {caught} of the {wrong} that are wrong ({caught / max(1, wrong):.1%})"
    yield f"and of the {differing} that change any bit ({caught / max(1, differing):.1%})"
    removals = Counter(each.fate for each in results if each.is_removal)
    needed = removals[Fate.CAUGHT] + removals[Fate.SURVIVED]
    yield f"caught {removals[Fate.CAUGHT]} of the {needed} removals of a needed flag or barrier"
    for fate in (Fate.SURVIVED, Fate.WITHIN_BOUNDS):
        for kind in KINDS:
            own = (each for each in results if (each.fate, each.kind) == (fate, kind))
            yield from (f"{fate}, {kind}: {each.description}" for each in own)


def main() -> int:
    """Runs the benchmark, and fail if a wrong mutant survives."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--subjects", type=int, default=len(TARGETS) * len(CASES), metavar="N")
    parser.add_argument("--mutants", type=int, default=len(KINDS), metavar="N", help="per subject")
    parser.add_argument("--first", type=int, default=0, metavar="N", help="skip N subjects")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES), metavar="NAME")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, metavar="KIND")
    parser.add_argument("--form", choices=FORMS, help="edit only this form")
    parser.add_argument("--fp8", action="store_true", help="take the examples on fp8 instead")
    parser.add_argument("--lists", action="store_true", help="take the example on lists instead")
    parser.add_argument("--views", action="store_true", help="take those with views instead")
    parser.add_argument("--reductions", action="store_true", help="take those that reduce instead")
    args = parser.parse_args()

    results = []
    others = {
        fp8_subjects: args.fp8,
        list_subjects: args.lists,
        view_subjects: args.views,
        reducing_subjects: args.reductions,
    }
    draw = next(
        (each for each, is_asked in others.items() if is_asked), partial(subjects, args.only)
    )
    chosen = enumerate(draw(args.subjects, Random(args.seed)))
    for number, subject in islice(chosen, args.first, None):
        # The chips alternate with each subject, and the forms with each pair of subjects.
        turn, place = divmod(number, len(args.only))
        form = args.form or FORMS[(turn + place // 2) % len(FORMS)]
        random = Random(f"{args.seed} {number}")
        kinds = random.sample(args.kinds, len(args.kinds))
        for result in results_of(subject, form, random, kinds, args.mutants):
            results.append(result)
            progress = f"[{number + 1}, {sum(os.times()[:4]):.0f} s] {result.fate}, {form}"
            print(f"{progress}, {result.kind}: {result.description}", file=sys.stderr)
    print("\n".join(summary(results)))
    count = args.subjects - args.first
    print(f"{count} subjects, seed {args.seed}, {sum(os.times()[:4]):.0f} s of CPU")
    return any(each.fate is Fate.SURVIVED for each in results)


if __name__ == "__main__":
    with rare_collections():
        sys.exit(main())
