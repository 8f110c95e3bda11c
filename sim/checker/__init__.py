"""Judges a trace by happens-before, so that a pass holds for every timing of the pipes.

It knows nothing of how the kernel was compiled, and shares no logic with the passes.
"""

from collections.abc import Iterable
from operator import attrgetter

from bcast.sim.checker.bounds import check_bounds, check_coverage
from bcast.sim.checker.clocks import Clocks, Stamp, Use
from bcast.sim.checker.races import check_races
from bcast.sim.trace import UB, Access, Event, Finding, Trace, Work
from bcast.support.progress import Progress, silent, tracked

_MOST_OF_A_KIND = 5
_READS_FIRST = attrgetter("is_write")
"""Work reads what it reads before it writes."""


def check(trace: Trace, progress: Progress = silent) -> list[Finding]:
    """The first few findings of each kind."""
    findings = _FirstFew()
    tensors: dict[str, list[Use]] = {name: [] for name in trace.tensor_bytes}
    # Cores that differ only in where they go in GM have one order and one set of faults on chip.
    faultless: dict[tuple[object, ...], dict[int, Stamp]] = {}
    for core, events in enumerate(tracked(trace.cores, "checking for hazards", progress)):
        pattern, in_gm = _split(events)
        if (stamps := faultless.get(pattern)) is None:
            stamps, found = _check_on_chip(trace, core)
            findings.extend(found)
            if not found:
                faultless[pattern] = stamps
        for position, work, access in in_gm:
            tensors[access.memory].append(Use(access, work, core, stamps[position]))
    for name, uses in tensors.items():
        findings.extend(check_bounds(trace, uses))
        findings.extend(check_races(trace, uses))
        findings.extend(check_coverage(trace, name, uses))
    return findings.kept


def _split(events: Iterable[Event]) -> tuple[tuple[object, ...], list[tuple[int, Work, Access]]]:
    """All that happens on chip, and the accesses to GM with their positions among the events."""
    pattern: list[object] = []
    in_gm = []
    for position, event in enumerate(events):
        if not isinstance(event, Work):
            # A set and a wait are equal as tuples.
            pattern += type(event), event
            continue
        pattern.append(event.pipe)
        for access in sorted(event.accesses, key=_READS_FIRST):
            if access.memory == UB:
                pattern.append(access)
            else:
                in_gm.append((position, event, access))
    return tuple(pattern), in_gm


def _check_on_chip(trace: Trace, core: int) -> tuple[dict[int, Stamp], list[Finding]]:
    """The order of a core's work, by position, and its faults in flags and in UB."""
    clocks, stamps = Clocks(core, trace.target), {}
    uses: list[Use] = []
    found: list[Finding] = []
    for position, event in enumerate(trace.cores[core]):
        if isinstance(event, Work):
            stamp = stamps[position] = clocks.start(event)
            accesses = sorted(event.accesses, key=_READS_FIRST)
            uses += [Use(each, event, core, stamp) for each in accesses if each.memory == UB]
        else:
            found += clocks.synchronize(event)
    return stamps, [*found, *clocks.finish(), *check_bounds(trace, uses), *check_races(trace, uses)]


class _FirstFew:
    def __init__(self) -> None:
        self.kept: list[Finding] = []

    def extend(self, findings: Iterable[Finding]) -> None:
        for new in findings:
            alike = [old for old in self.kept if old.kind == new.kind]
            if len(alike) < _MOST_OF_A_KIND and new not in alike:
                self.kept.append(new)
