"""Judges a trace by happens-before, so that a pass holds for every timing of the pipes.

It knows nothing of how the kernel was compiled, and shares no logic with the passes.
"""

from collections.abc import Iterable

from bcast.sim.checker.bounds import check_bounds, check_coverage
from bcast.sim.checker.clocks import Clocks
from bcast.sim.checker.races import RaceDetector
from bcast.sim.trace import Finding, Trace, Work
from bcast.support.progress import Progress, silent, tracked

_MOST_OF_A_KIND = 5


def check(trace: Trace, progress: Progress = silent) -> list[Finding]:
    """The first few findings of each kind."""
    findings = _FirstFew()
    races = RaceDetector(trace)
    for core, events in enumerate(tracked(trace.cores, "checking for hazards", progress)):
        clocks = Clocks(core, trace.target)
        for event in events:
            if isinstance(event, Work):
                findings.extend(check_bounds(trace, core, event))
                findings.extend(races.observe(clocks.start(event), clocks))
            else:
                findings.extend(clocks.synchronize(event))
        findings.extend(clocks.finish())
    findings.extend(check_coverage(trace))
    return findings.kept


class _FirstFew:
    def __init__(self) -> None:
        self.kept: list[Finding] = []

    def extend(self, findings: Iterable[Finding]) -> None:
        for new in findings:
            alike = [old for old in self.kept if old.kind == new.kind]
            if len(alike) < _MOST_OF_A_KIND and new not in alike:
                self.kept.append(new)
