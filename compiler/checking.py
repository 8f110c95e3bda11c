"""Checks one compiled operator: the caller's own call, and then the cases that cover the rest."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

from bcast.compiler.arguments import by_name, count_of, shapes_of
from bcast.compiler.examples import example_call
from bcast.compiler.running import Ranks, Run
from bcast.dialects.records import target_of
from bcast.dialects.shapes import is_static
from bcast.sim.arrays import Array
from bcast.sim.coverage.cases import Case
from bcast.sim.coverage.drawing import Scope
from bcast.sim.coverage.dry_run import Candidate
from bcast.sim.coverage.goals import Goal, Goals
from bcast.sim.coverage.report import Coverage, coverage_of
from bcast.sim.coverage.search import Search
from bcast.sim.engine.host import host_launch
from bcast.sim.trace import Finding
from bcast.sim.verdict import Verdict
from bcast.support.errors import CheckError, InputError, UsageError, suggest
from bcast.support.progress import silent, tracked
from bcast.targets.load import with_settings

_KEYS_OF_A_CASE = [each.name for each in fields(Case)]
_MOST_ELEMENTS_COMPARED_AGAIN = 1 << 20
"""Once a kernel's results have been compared, a case beyond this is checked for hazards alone."""


class Failure(NamedTuple):
    findings: Sequence[Finding]
    case: Case | None
    """None for the caller's own call."""
    fix: str | None = None

    def message(self, subject: str = "the kernel") -> str:
        where = "" if self.case is None else f" ({self.case})"
        return "\n  ".join([f"{subject} failed its checks{where}:", *map(str, self.findings)])


@dataclass
class Outcome:
    """A check ends at its first failure."""

    failure: Failure | None = None
    outputs: dict[str, Array] = field(default_factory=dict)
    """Those of the caller's own call."""
    matches: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)
    """One for each launch."""
    events: int = 0


class Check:
    def __init__(self, run: Run, scope: Scope):
        self._run, self._scope = run, scope
        self.outcome = Outcome()
        self._search: Search | None = None
        self._covered: set[Goal] = set()
        self._is_narrowed = scope.is_narrow

    def every_path(self) -> Outcome:
        """On seeded data, within the scope."""
        self._launch_own(self._run.bind(None, 0, self._scope.world_size))
        if self.outcome.failure is None:
            search = self._begin_search()
            search.cover_paths(self._run.progress)
            if self._scope.shapes:
                search.cover_loops()
            self._launch_all(search.chosen, compares=True)
        return self.outcome

    def given(self, inputs: Mapping[str, Any], settled: set[Hashable]) -> Outcome:
        """The caller's arrays, and then each length of the loops that they run, for hazards alone.

        `settled` has the paths whose loops have passed before, and gains this one.
        """
        self._is_narrowed = True
        self._launch_own(self._run.bind(inputs, 0, self._scope.world_size))
        paths = set() if self.outcome.failure else set(map(self._path_of, self.outcome.cases))
        if paths - settled:
            search = self._begin_search()
            search.cover_loops()
            self._launch_all(search.chosen, compares=False)
            settled |= paths if self.outcome.failure is None else set()
        return self.outcome

    def only(self, given: object) -> Outcome:
        """One case, in the form that JSON gives it, as it ran among all the others."""
        self._is_narrowed = True
        case = self._read_case(given)
        run = self._run.at(case)
        ranks = run.bind(None, case.seed, case.world_size)
        self.outcome.cases.append(case)
        self._launch(partial(run.judge, ranks, case.world_size), case)
        self._begin_search()
        return self.outcome

    def coverage(self) -> Coverage:
        too_large = {} if self._search is None else self._search.too_large
        return coverage_of(self._goals, self._covered, too_large, self._is_narrowed)

    @cached_property
    def _goals(self) -> Goals:
        return Goals(self._run.host)

    def _read_case(self, given: object) -> Case:
        """What it leaves out is as the options say."""
        run, entries = self._run, by_name(given, "case")
        for key in entries.keys() - _KEYS_OF_A_CASE:
            raise UsageError(f"a case has no '{key}'", fix=suggest(key, _KEYS_OF_A_CASE))
        absent = entries.get("absent", self._scope.setting.absent)
        if not (isinstance(absent, list | tuple) and all(isinstance(n, str) for n in absent)):
            raise UsageError("'absent' must be a list of names")
        call = example_call(run.signature, shapes_of(entries.get("shapes")), absent)
        shapes = {}
        for tensor in (each for each in call.given_inputs if not each.scalar):
            if not is_static(tensor.shape):
                raise UsageError(f"the case needs a shape for '{tensor.name}'")
            shapes[tensor.name] = tensor.shape
        cores = count_of(entries.get("cores", run.cores), "cores")
        return Case(
            shapes,
            tuple(tensor.name for tensor in call.given_inputs if tensor.is_absent),
            {**run.attrs, **by_name(entries.get("attrs"), "attrs")},
            with_settings(target_of(run.host), cores=cores).cores,
            count_of(entries.get("world_size", self._scope.world_size), "world_size"),
        )

    def _begin_search(self) -> Search:
        self._search = Search(self._goals, self._scope, self.outcome.cases)
        self._covered.update(goal for _, reach in self._search.first for goal in reach.goals)
        return self._search

    def _launch_own(self, ranks: Ranks) -> None:
        """Here an `InputError` is about what the caller gave, so it is not a failure."""
        self.outcome.cases += self._run.cases_of(ranks, self._scope.world_size)
        self._launch(partial(self._run.judge, ranks, self._scope.world_size), None)

    def _launch_all(self, chosen: Iterable[Candidate], compares: bool) -> None:
        """The cheapest come first, so that a failure is shown on a small case."""
        ordered = sorted(chosen, key=lambda each: each.reach.cost)
        for case, reach in tracked(ordered, "running further cases", self._run.progress):
            is_repeat = reach.kernel in self._covered and self._is_large(case)
            run = replace(self._run.at(case), progress=silent)
            if is_repeat or not compares:
                run = replace(run, formula=None, is_for_hazards=True)
            ranks = run.bind(None, case.seed, case.world_size)
            self.outcome.cases.append(case)
            self._launch(partial(run.judge, ranks, case.world_size), case)
            if self.outcome.failure is not None:
                return
            self._covered |= reach.goals

    def _launch(self, launch: Callable[[], Verdict], case: Case | None) -> None:
        outcome = self.outcome
        try:
            verdict = launch()
        except (CheckError, InputError) as error:
            if case is None and isinstance(error, InputError):
                raise
            place = "" if error.location is None else f"at {error.location}, "
            outcome.failure = Failure([Finding("fault", place + error.cause)], case, error.fix)
            return
        if not outcome.outputs:
            outcome.outputs, outcome.warnings = verdict.execution.outputs, verdict.warnings
        outcome.matches = verdict.matches | outcome.matches
        outcome.events += sum(map(len, verdict.execution.trace.cores))
        if verdict.findings:
            outcome.failure = Failure(verdict.findings, case)

    def _is_large(self, case: Case) -> bool:
        shape = case.bind(self._run.signature).output_shape
        assert is_static(shape)
        return math.prod(shape) > _MOST_ELEMENTS_COMPARED_AGAIN

    def _path_of(self, case: Case) -> Hashable:
        """All that decides which cases its loops get: the kernel, and what is broadcast where."""
        call = case.bind(self._run.signature)
        launch = host_launch(self._run.host, call, case.scalars(call), case.cores)
        pattern = tuple(tuple(min(n, 2) for n in shape) for shape in case.shapes.values())
        return launch and launch.op, pattern, case.cores, case.world_size
