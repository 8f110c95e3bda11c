"""Collects what `bcast check` has found in a program, and prints it as text or as JSON."""

import signal
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, Literal, NamedTuple

from bcast.sim.handwritten.diagnostics import CompilerMessage, as_error
from bcast.sim.handwritten.records import RecordedLaunch, place_of_ending
from bcast.sim.handwritten.rules import WARNINGS
from bcast.sim.trace import Finding
from bcast.support.errors import InputError

Severity = Literal["error", "warning", "note"]

_SCHEMA_VERSION = 1
_MOST_OF_A_KIND_SHOWN = 10


class LaunchRow(NamedTuple):
    """A verdict lists each launch by these facts."""

    kernel: str
    at: str
    blocks: int
    events: int


class RatedFinding(NamedTuple):
    """A finding has a severity, and the number of the first launch that shows it, if any does."""

    severity: Severity
    finding: Finding
    launch: int | None


class ProgramVerdict:
    """Keeps one finding for each kind and set of lines, however many cores and launches have it."""

    def __init__(self, target: str, auto_sync: bool):
        self.target, self.auto_sync = target, auto_sync
        self.launches: list[LaunchRow] = []
        self.status = 0
        self._findings: dict[object, RatedFinding] = {}

    @property
    def findings(self) -> list[RatedFinding]:
        return list(self._findings.values())

    @property
    def has_passed(self) -> bool:
        return all(each.severity != "error" for each in self._findings.values())

    def add_launch(self, launch: RecordedLaunch, findings: Iterable[Finding]) -> None:
        events = sum(map(len, launch.cores.values()))
        self.launches.append(LaunchRow(launch.kernel, launch.site, len(launch.cores), events))
        self._add(findings, len(self.launches) - 1)

    def add_ending(self, status: int, faults: Iterable[Finding], last_call: str | None) -> None:
        """Adds how the program ended. `last_call` is given if that was inside a kernel."""
        self.status = status
        self._add(faults, None)
        where = place_of_ending(last_call)
        if status < 0:
            problem = f"the program crashed {where} ({signal.strsignal(-status)})"
            fix = "a debugger or CXXFLAGS='-g -fsanitize=undefined' may show where"
            self._add([Finding("crash", problem, fix=fix)], None)
        elif status > 0 or last_call is not None:
            self._add([Finding("exit", f"the program exited {where}, with status {status}")], None)
        elif not self.launches:
            self._add([Finding("no launch", "the program launched no kernel")], None)

    def add_advice(self, advice: Iterable[Finding]) -> None:
        self._findings |= {each: RatedFinding("note", each, None) for each in advice}

    def summary(self) -> str:
        """Returns one line on what was checked."""
        count, events = len(self.launches), sum(each.events for each in self.launches)
        kernels = ", ".join(dict.fromkeys(each.kernel for each in self.launches))
        launches = f"{count} launch{'es' * (count != 1)}" + (f" of {kernels}" if kernels else "")
        errors = sum(each.severity == "error" for each in self._findings.values())
        outcome = f"{errors} error{'s' * (errors != 1)}" if errors else "no hazards"
        mode = "with auto-sync" if self.auto_sync else "without auto-sync"
        checked = f"{events:,} event{'s' * (events != 1)}"
        return f"{outcome} in {checked}, from {launches} on {self.target}, {mode}"

    def texts(self, severity: Severity) -> Iterator[str]:
        """Yields the first few findings of each kind, each with its fix on a second line."""
        counts = Counter[str]()
        for _, finding, number in (e for e in self._findings.values() if e.severity == severity):
            counts[finding.kind] += 1
            if counts[finding.kind] > _MOST_OF_A_KIND_SHOWN:
                continue
            if number is not None and len(self.launches) > 1:
                finding = finding.within(f"in launch {number + 1} ({self.launches[number].kernel})")
            yield str(finding) + (f"\n  fix: {finding.fix}" if finding.fix else "")
        for kind, count in counts.items():
            if count > _MOST_OF_A_KIND_SHOWN:
                yield f"{kind}: there are {count - _MOST_OF_A_KIND_SHOWN} more, which --json lists"

    def as_json(self) -> dict[str, Any]:
        return {
            "schema_version": _SCHEMA_VERSION,
            "target": self.target,
            "auto_sync": self.auto_sync,
            "passed": self.has_passed,
            "status": self.status,
            "launches": [each._asdict() for each in self.launches],
            "findings": [
                {"severity": severity, **finding._asdict(), "launch": launch}
                for severity, finding, launch in self._findings.values()
            ],
        }

    def _add(self, findings: Iterable[Finding], launch: int | None) -> None:
        for finding in findings:
            # No verdict can be trusted once the model has skipped a call.
            if finding.kind == "unsupported":
                problem = CompilerMessage.parse(finding.message)
                raise as_error([problem]) if problem else InputError(finding.message)
            rated = RatedFinding(
                "warning" if finding.kind in WARNINGS else "error", finding, launch
            )
            self._findings.setdefault((finding.kind, finding.calls or finding.message), rated)
