"""Judges a trace by happens-before, so that a pass holds for every timing of the pipes.

It knows nothing of how the kernel was compiled, and shares no logic with the passes.
"""

from collections.abc import Iterable
from itertools import chain

from bcast.sim.checker.bounds import check_bounds, check_coverage
from bcast.sim.checker.clocks import Clocks, Stamp
from bcast.sim.checker.races import RaceDetector
from bcast.sim.trace import UB, Access, Event, Finding, Trace, Work
from bcast.support.progress import Progress, silent, tracked

_MOST_OF_A_KIND = 5


def check(trace: Trace, progress: Progress = silent) -> list[Finding]:
    """The first few findings of each kind."""
    findings = _FirstFew()
    in_gm = RaceDetector(trace, _accesses(chain(*trace.cores), in_ub=False))
    # Cores that differ only in where they go in GM have one order and one set of faults on chip.
    faultless: dict[tuple[object, ...], list[Stamp]] = {}
    for core, events in enumerate(tracked(trace.cores, "checking for hazards", progress)):
        if (stamps := faultless.get(pattern := _on_chip(events))) is None:
            stamps, found = _check_on_chip(trace, core)
            findings.extend(found)
            if not found:
                faultless[pattern] = stamps
        works = (event for event in events if isinstance(event, Work))
        for work, stamp in zip(works, stamps, strict=True):
            findings.extend(check_bounds(trace, core, work, in_ub=False))
            findings.extend(in_gm.observe(Stamp(core, stamp.time, work, stamp.known)))
    findings.extend(check_coverage(trace))
    return findings.kept


def _check_on_chip(trace: Trace, core: int) -> tuple[list[Stamp], list[Finding]]:
    """The order of a core's work, and its faults in flags and in UB."""
    clocks, stamps = Clocks(core, trace.target), []
    races = RaceDetector(trace, _accesses(trace.cores[core], in_ub=True))
    found: list[Finding] = []
    for event in trace.cores[core]:
        if isinstance(event, Work):
            stamps.append(clocks.start(event))
            found += check_bounds(trace, core, event, in_ub=True)
            found += races.observe(stamps[-1])
        else:
            found += clocks.synchronize(event)
    return stamps, [*found, *clocks.finish()]


def _on_chip(events: Iterable[Event]) -> tuple[object, ...]:
    # A set and a wait are equal as tuples, so their class is part of the pattern.
    return tuple(
        (event.pipe, *[each for each in event.accesses if each.memory == UB])
        if isinstance(event, Work)
        else (type(event), event)
        for event in events
    )


def _accesses(events: Iterable[Event], in_ub: bool) -> Iterable[Access]:
    works = (event for event in events if isinstance(event, Work))
    return (each for work in works for each in work.accesses if (each.memory == UB) == in_ub)


class _FirstFew:
    def __init__(self) -> None:
        self.kept: list[Finding] = []

    def extend(self, findings: Iterable[Finding]) -> None:
        for new in findings:
            alike = [old for old in self.kept if old.kind == new.kind]
            if len(alike) < _MOST_OF_A_KIND and new not in alike:
                self.kept.append(new)
