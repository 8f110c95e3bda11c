"""Checks one compiled operator: the caller's own call, and then the cases that cover the rest."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from bcast.compiler.running import Data, Ranks, Run
from bcast.shapes.attribute_values import attribute_values
from bcast.sim.arrays import Array
from bcast.sim.call import largest_tensor
from bcast.sim.comparison import Comparison
from bcast.sim.coverage.cases import Case
from bcast.sim.coverage.drawing import Scope
from bcast.sim.coverage.dry_run import CandidateCase
from bcast.sim.coverage.goals import Goal, GoalKind, Goals, choices_of
from bcast.sim.coverage.report import CoverageReport, coverage_of
from bcast.sim.coverage.search import CaseSearch
from bcast.sim.engine.host import Host
from bcast.sim.trace import Finding
from bcast.sim.verdict import Verdict, nothing_compared
from bcast.support.errors import CheckError, InputError
from bcast.support.progress import silent, tracked

_MOST_ELEMENTS_WITHOUT_PROGRESS = 1 << 20
_MOST_EDGE_CASE_ELEMENTS = 1 << 22
"""This limits the sum over a case's launches on edge-case data. It always gets one of them."""
_PATHS = frozenset(GoalKind) - {GoalKind.LOOP}
"""Options and inputs narrow these kinds of goal. Loops get all their lengths regardless."""


class FailedCase(NamedTuple):
    """Holds the findings of the first launch that failed."""

    findings: Sequence[Finding]
    case: Case | None
    """It is None for the caller's own call."""
    fix: str | None = None

    def message(self, subject: str = "the kernel") -> str:
        """Returns the text of the error, with a line for each finding."""
        where = "" if self.case is None else f" ({self.case})"
        return "\n  ".join([f"{subject} failed its checks{where}:", *map(str, self.findings)])


class _Passed(NamedTuple):
    """Holds a launch on a case's first set of edge cases, which has passed."""

    case: Case
    ranks: Ranks
    verdict: Verdict


@dataclass
class Outcome:
    """Sums up the launches of a check, which ends at its first failure."""

    failure: FailedCase | None = None
    outputs: dict[str, Array] = field(default_factory=dict)
    """These are the outputs of the first launch, if the caller wants them."""
    comparisons: dict[str, Comparison] = field(default_factory=dict)
    """Each output's figures are summed over all launches."""
    warnings: list[str] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    launches: int = 0
    events: int = 0
    is_data_cut_short: bool = False
    """It is true if some edge cases needed further launches, at shapes too large for that."""


class Check:
    """A check makes all the launches of one operator in one choice of types."""

    def __init__(self, run: Run, scope: Scope, keeps_outputs: bool = True):
        self._run, self._scope, self._keeps_outputs = run, scope, keeps_outputs
        self.outcome = Outcome()
        self._search: CaseSearch | None = None
        self._covered: set[Goal] = set()
        self._warned_of: set[Hashable] = set()
        self._narrowed = _PATHS if scope.is_narrow else frozenset()
        self._has_inputs = False
        self._passed: _Passed | None = None
        """A static kernel's cases share their data, and usually their results too."""

    def every_path(self) -> Outcome:
        """Runs every path and loop length within the scope, on seeded data."""
        self._launch_own(self._run.bind(None, 0, self._scope.world_size))
        if self.outcome.failure is None:
            search = self._begin_search()
            search.cover_paths(self._run.progress)
            if self._scope.shapes:
                search.cover_loops()
            for_data = search.choose_for_data()
            search.cover_core_counts()
            search.cover_lists()
            self._launch_chosen(search, for_data)
        self._passed = None
        self._require_a_comparison()
        return self.outcome

    def given(self, inputs: Mapping[str, Any], settled: set[Hashable]) -> Outcome:
        """Runs the caller's arrays, and then checks each length of their loops for hazards.

        `settled` has the paths whose loops have passed before, and gains this one.
        """
        self._narrowed, self._has_inputs = _PATHS, True
        self._launch_own(self._run.bind(inputs, 0, self._scope.world_size))
        members = (member for case in self.outcome.cases for member in case.each_member())
        paths = set() if self.outcome.failure else set(map(self._path_of, members))
        if paths - settled:
            search = self._begin_search()
            search.cover_loops()
            self._launch_chosen(search, for_data=None)
            settled |= paths if self.outcome.failure is None else set()
        return self.outcome

    def only(self, case: Case) -> Outcome:
        """Runs `case` alone, on all the data that `every_path` may give it."""
        self._narrowed = frozenset(GoalKind)
        self.outcome.cases.append(case)
        self._launch_with_all_data(case)
        self._require_a_comparison()
        self._begin_search()
        return self.outcome

    def coverage(self) -> CoverageReport:
        """Reports what the launches so far have covered."""
        return coverage_of(self._goals, self._covered, self._search, self._narrowed)

    @cached_property
    def _goals(self) -> Goals:
        return Goals(self._run.host)

    def _begin_search(self) -> CaseSearch:
        self._search = CaseSearch(self._goals, self._scope, self.outcome.cases)
        self._covered.update(goal for _, reach in self._search.own for goal in reach.goals)
        return self._search

    def _launch_own(self, ranks: Ranks) -> None:
        self.outcome.cases += self._run.cases_of(ranks, self._scope.world_size)
        self._launch(self._run, ranks, None)

    def _launch_chosen(self, search: CaseSearch, for_data: Sequence[CandidateCase] | None) -> None:
        """Launches the chosen cases. If `for_data` is None, check them for hazards alone."""
        # These have had their ordinary data, and lack only their edge cases.
        begun = [search.on_further_cores(each) for each in for_data or () if each in search.first]
        further = [each for each in [*search.chosen, *search.for_hazards] if each not in begun]
        # The cheapest come first, so that a failure is shown on a small case.
        ordered = sorted([*begun, *further], key=lambda each: each.reach.cost)
        for each in tracked(ordered, "running further cases", self._run.progress):
            case = each.case
            if each not in search.first:
                self.outcome.cases.append(case)
            if for_data is not None and each in [*begun, *for_data]:
                self._launch_with_all_data(case, has_run=each in begun)
            elif for_data is not None and each not in search.for_hazards:
                self._launch_on_first_edge_cases(case)
            else:
                run = self._at(case, Data.NONE)
                self._launch(run, next(run.draws(case.seed, case.world_size)), case)
            if self.outcome.failure is not None:
                return
            self._covered |= each.reach.goals

    def _launch_on_first_edge_cases(self, case: Case) -> None:
        run = self._at(case, Data.EDGE_CASES)
        if self._passed is not None and self._passed.case.has_data_of(case):
            run, ranks = replace(run, passed=self._passed.verdict), self._passed.ranks
        else:
            ranks = next(run.draws(case.seed, case.world_size))
        self._keep(case, ranks, self._launch(run, ranks, case))

    def _keep(self, case: Case, ranks: Ranks, verdict: Verdict | None) -> None:
        self._passed = None if verdict is None else _Passed(case, ranks, verdict)

    def _launch_with_all_data(self, case: Case, has_run: bool = False) -> None:
        if not has_run:
            run = self._at(case, Data.ORDINARY)
            self._launch(run, next(run.draws(case.seed, case.world_size)), case)
        may_be_in_place = any(output.inplace for output in self._run.signature.outputs)
        if self._run.formula is None and not may_be_in_place:
            return
        # All other launches are in place, where a kernel may mistake an input for its output.
        run = replace(self._at(case, Data.EDGE_CASES), in_place=not may_be_in_place)
        most = max(1, _MOST_EDGE_CASE_ELEMENTS // max(1, self._size_of(case)))
        for number, ranks in enumerate(run.draws(case.seed, case.world_size)):
            if self.outcome.failure is not None:
                return
            if number == most:
                self.outcome.is_data_cut_short = True
                return
            verdict = self._launch(run, ranks, case)
            if number == 0:
                self._keep(case, ranks, verdict)

    def _at(self, case: Case, data: Data) -> Run:
        """Returns the run for `case`. Only a large one reports its own progress."""
        run = self._run.at(case, data)
        is_large = self._size_of(case) > _MOST_ELEMENTS_WITHOUT_PROGRESS
        return run if is_large else replace(run, progress=silent)

    def _launch(self, run: Run, ranks: Ranks, case: Case | None) -> Verdict | None:
        """Adds a launch to the outcome, and returns its verdict if it has passed."""
        outcome = self.outcome
        outcome.launches += 1
        try:
            verdict = run.judge(ranks, self._scope.world_size if case is None else case.world_size)
        except (CheckError, InputError) as error:
            # In the caller's own call, this is about what the caller gave.
            if case is None and isinstance(error, InputError):
                raise
            place = "" if error.location is None else f"at {error.location}, "
            outcome.failure = FailedCase([Finding("fault", place + error.cause)], case, error.fix)
            return None
        if (launches := verdict.execution.launches) is not None:
            outcome.launches += len(launches) - 1
        if self._keeps_outputs and not outcome.outputs:
            outcome.outputs = verdict.execution.outputs
        if run.data is Data.ORDINARY:
            self._warn_once_for_each_formula(verdict.warnings, [case] if case else outcome.cases)
        for name, comparison in verdict.comparisons.items():
            key = name if self._has_inputs else self._output_of(name)
            outcome.comparisons[key] = outcome.comparisons.get(key, Comparison()) + comparison
        outcome.events += sum(map(len, verdict.execution.trace.cores))
        if findings := verdict.findings:
            if not run.in_place:
                findings = [each.within("with no output in place") for each in findings]
            outcome.failure = FailedCase(findings, case)
        return None if findings else verdict

    def _warn_once_for_each_formula(self, warnings: list[str], cases: Sequence[Case]) -> None:
        """Keeps the first `warnings` for each choice of modes and absent inputs."""
        signature = self._run.signature
        modes = [attr.name for attr in signature.given_attrs if choices_of(attr)]
        values = (attribute_values(signature, case.attrs) for case in cases)
        formulas = {
            (case.absent, *(each[mode] for mode in modes))
            for case, each in zip(cases, values, strict=True)
        }
        if not formulas <= self._warned_of:
            self._warned_of |= formulas
            self.outcome.warnings += [n for n in warnings if n not in self.outcome.warnings]

    def _require_a_comparison(self) -> None:
        findings = nothing_compared(self.outcome.comparisons)
        if findings and self.outcome.failure is None:
            self.outcome.failure = FailedCase(findings, None)

    def _output_of(self, name: str) -> str:
        """Strips the member and the rank from `name`, since they differ from case to case."""
        return max(
            (p.name for p in self._run.signature.outputs if name.startswith(p.name)), key=len
        )

    def _size_of(self, case: Case) -> int:
        return largest_tensor(case.bind(self._run.signature)) * (case.world_size or 1)

    def _path_of(self, case: Case) -> Hashable:
        """Returns all that decides which cases its loops get, such as the broadcast axes."""
        call = case.bind(self._run.signature)
        members = [(call, case.scalars(call))]
        launches = Host(case.cores).launches_of(self._run.host, members, case.cores)
        pattern = tuple(tuple(min(n, 2) for n in shape) for shape in case.shapes.values())
        return (*(each.op for each in launches),), pattern, case.cores, case.world_size
