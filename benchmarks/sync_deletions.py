"""Deletes each flag, barrier and SyncAll from the kernels that reduce, one at a time.

python benchmarks/sync_deletions.py [NAME ...] [--target T] [--dtype TYPE] [--kinds KIND ...]

A flag is deleted whole, and so is each of its sets and waits alone. The search for cases takes no
notice of any of these, so a plain run is made once, and each deletion is then launched on that
run's cases until one has a hazard. The barriers inside the printed helpers, which the IR does not
show, are deleted from the C++ and launched on the `cpp` engine.

A deletion that passes is launched on further random calls. If it passes those too, other flags and
barriers keep its order, and it counts as spare. That is a test and no proof. One in a branch that
the plain run never takes counts as missed.
"""

import argparse
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, partial
from itertools import product
from pathlib import Path
from typing import NamedTuple

from mutants.text import text_edits
from mutation import REDUCING, TARGETS
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from bcast.compiler import Kernel, compile
from bcast.compiler.kernel import check_kernel, run_of
from bcast.compiler.running import Data, Sources
from bcast.dialects import comm, pipe
from bcast.dialects.bcast.target import target_of
from bcast.dialects.ub.launch import function_of
from bcast.sim.coverage.cases import Case
from bcast.sim.coverage.drawing import CaseGenerator, Scope
from bcast.sim.coverage.dry_run import CandidateCase, DryRun
from bcast.sim.coverage.goals import Goal, GoalKind, Goals
from bcast.sim.coverage.settings import Setting
from bcast.support.tables import table
from bcast.tools.collector import rare_collections

LLM = Path(__file__).parent.parent / "examples" / "llm"
KINDS = "flag", "set or wait", "barrier", "SyncAll", "helper"
FATES = "caught", "spare", "missed"
_DRAWS, _FURTHER_CALLS, _MOST_COST = 300, 16, 300


class Deletion(NamedTuple):
    """Within `applied`, the kernel lacks something. That gives the C++, if the edit is in it."""

    kind: str
    where: str
    kernel: FuncOp | None
    """It is None if several kernels may be affected."""
    applied: Callable[[], AbstractContextManager[Sources | None]]
    within: Goal | None = None


def in_ir(kernel: Kernel) -> Iterator[Deletion]:
    """Yields every deletion from the final IR."""
    for position, op in enumerate([*kernel.module.walk()]):
        if kind := _kind_of(op):
            ops = [use.operation for use in op.flag.uses] if isinstance(op, pipe.FlagOp) else [op]
            holder = function_of(op)
            assert holder is not None
            where = f"@{holder.sym_name.data}, op {position}"
            within = Goal(GoalKind.BRANCH, op).prerequisite
            yield Deletion(kind, where, holder, partial(_without, ops), within)


def in_helpers(kernel: Kernel) -> Iterator[Deletion]:
    """Yields the deletion of each barrier that is printed before the first kernel."""
    files = kernel._sources

    def sources(edited: dict[str, str]) -> AbstractContextManager[Sources]:
        return nullcontext(lambda: edited)

    for edit in (each for each in text_edits(files) if each.kind == "barrier"):
        if edit.spans[0][0] < files[edit.file].find("__global__"):
            applied = partial(sources, edit.applied(files))
            yield Deletion("helper", edit.describe(files), None, applied)


def _kind_of(op: Operation) -> str | None:
    types = pipe.FlagOp, pipe.FlagUse, pipe.BarrierOp, comm.SyncAllOp
    return next((kind for of, kind in zip(types, KINDS, strict=False) if isinstance(op, of)), None)


@contextmanager
def _without(ops: Sequence[Operation]) -> Iterator[None]:
    """Takes the ops out for a while, since a copy of the module costs more than a launch."""
    places = []
    for op in ops:
        assert op.parent is not None
        places.append((op, InsertPoint(op.parent, op.next_op)))
        op.detach()
    try:
        yield
    finally:
        for op, place in reversed(places):
            Rewriter.insert_op(op, place)


class PlainRun:
    """Holds the cases of a plain run, which the kernel has passed."""

    def __init__(self, kernel: Kernel):
        # Hazards do not depend on data, so the formula is left out.
        self._kernel = Kernel(kernel.module, None, {})
        outcome = check_kernel(self._kernel, None, {}, None).outcome
        assert outcome.failure is None, outcome.failure
        self._goals = Goals(kernel._host)
        self._dry_run = DryRun(self._goals)
        self._cases = self._tried(outcome.cases)

    def fate_of(self, deletion: Deletion) -> str:
        if self.catches(deletion):
            return "caught"
        within = deletion.within
        if within in self._goals.all and not any(within in e.reach.goals for e in self._cases):
            return "missed"
        return "missed" if self._fails(deletion, self._further, _FURTHER_CALLS) else "spare"

    def catches(self, deletion: Deletion) -> bool:
        return self._fails(deletion, self._cases)

    def _fails(
        self, deletion: Deletion, cases: list[CandidateCase], most: int | None = None
    ) -> bool:
        reaching = [
            each
            for each in cases
            if deletion.kernel is None or any(k.op is deletion.kernel for k in each.reach.kernels)
        ]
        with deletion.applied() as sources:
            mutated = run_of(self._kernel, {}, sources, None)
            for candidate in reaching[:most]:
                run = mutated.at(candidate.case, Data.NONE)
                if run.judge(run.bind(None, 0, None), None).findings:
                    # The next deletion is near this one, so the same case is likely to show it.
                    cases.sort(key=lambda each: each is not candidate)
                    return True
        return False

    def _tried(self, cases: Iterable[Case]) -> list[CandidateCase]:
        tried = filter(None, map(self._dry_run.tried, cases))
        return sorted(tried, key=lambda each: each.reach.cost)

    @cached_property
    def _further(self) -> list[CandidateCase]:
        """Returns calls from another seed that each reach other goals, the most goals first."""
        scope = Scope({}, Setting((), {}), target_of(self._kernel.module).cores, None)
        generator = CaseGenerator(self._goals, scope)
        settings = [each for variant in generator.variants() for each in variant.settings]
        generator.random.seed(1)
        draws = filter(None, (generator.fresh(settings) for _ in range(_DRAWS)))
        tried = reversed(self._tried(each.case for each in draws))
        distinct = {frozenset(e.reach.goals): e for e in tried if e.reach.cost <= _MOST_COST}
        return sorted(distinct.values(), key=lambda each: -len(each.reach.goals))


def main() -> int:
    """Runs the benchmark, and fails if a deletion that matters goes unnoticed."""
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", default=REDUCING, metavar="NAME")
    parser.add_argument("--target", choices=TARGETS, help="default: both")
    parser.add_argument("--dtype", default="f16", metavar="TYPE")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=KINDS, metavar="KIND")
    args = parser.parse_args()

    counts = Counter[tuple[str, str]]()
    for name, target in product(args.names, [args.target] if args.target else TARGETS):
        kernel = compile(LLM / f"{name}.bcast", target=target, dtype=args.dtype)
        plain = PlainRun(kernel)
        for deletion in (e for e in (*in_ir(kernel), *in_helpers(kernel)) if e.kind in args.kinds):
            counts[deletion.kind, fate := plain.fate_of(deletion)] += 1
            if fate != "caught":
                print(f"{fate}: {name} on {target}, {deletion.kind}: {deletion.where}")
        print(f"{name} on {target}: {counts.total()} in {sum(os.times()[:4]):.0f} s", flush=True)
    rows = [[kind, *(counts[kind, fate] for fate in FATES)] for kind in args.kinds]
    print("\n".join(table(["deleted", *FATES], rows)))
    return any(fate == "missed" for _, fate in counts)


if __name__ == "__main__":
    with rare_collections():
        sys.exit(main())
