"""Judges a trace by happens-before, so that a pass holds for every timing of the pipes.

It knows nothing of how the kernel was compiled, and shares no logic with the passes.
"""

from collections.abc import Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TypeAlias

from bcast.sim.checker.bounds import check_bounds, check_coverage
from bcast.sim.checker.clocks import Clocks, Stamp, Use
from bcast.sim.checker.flags import Flags
from bcast.sim.checker.races import check_races
from bcast.sim.tasks import Task, take_turns
from bcast.sim.trace import Access, Barrier, CoreId, Event, Finding, OnChip, Set, Trace, Work
from bcast.support.progress import Progress, silent, tracked

_MOST_OF_A_KIND = 5
_READS_FIRST = attrgetter("is_write")
"""Work reads what it reads before it writes."""

_Team: TypeAlias = Mapping[CoreId, Sequence[Event]]
"""Cores that may wait for each other. Nothing orders two teams."""
_Order: TypeAlias = list[tuple[int, int, Stamp]]
"""An order in which a team's work in GM can run: the member, and the position in its events."""


def check(trace: Trace, progress: Progress = silent) -> list[Finding]:
    """The first few findings of each kind."""
    findings = _FirstFew()
    tensors: dict[str, list[Use]] = {name: [] for name in trace.tensor_bytes}
    # Teams that differ only in where they go in GM have one order and one set of faults on chip.
    faultless: dict[tuple[object, ...], _Order] = {}
    for number, team in enumerate(tracked(_teams(trace), "checking for hazards", progress)):
        patterns, in_gm = zip(*map(_split, team.values()), strict=True)
        if (order := faultless.get(patterns)) is None:
            order, found = _check_on_chip(trace, team, number)
            findings.extend(found)
            if not found:
                faultless[patterns] = order
        cores = list(team)
        for member, position, stamp in order:
            work, accesses = in_gm[member][position]
            for access in accesses:
                tensors[access.memory].append(Use(access, work, cores[member], number, stamp))
    for name, uses in tensors.items():
        findings.extend(check_bounds(trace, uses))
        findings.extend(check_races(trace, uses))
        findings.extend(check_coverage(trace, name, uses))
    return findings.kept


def _teams(trace: Trace) -> list[_Team]:
    blocks: dict[int, dict[CoreId, Sequence[Event]]] = {}
    for core, events in trace.by_core().items():
        blocks.setdefault(core.block, {})[core] = events
    return list(blocks.values())


def _split(
    events: Iterable[Event],
) -> tuple[tuple[object, ...], dict[int, tuple[Work, list[Access]]]]:
    """All that happens on chip, and the accesses to GM by their position among the events."""
    pattern: list[object] = []
    in_gm = {}
    for position, event in enumerate(events):
        if not isinstance(event, Work):
            # A set and a wait are equal as tuples.
            pattern += type(event), event
            continue
        outside = []
        for access in sorted(event.accesses, key=_READS_FIRST):
            if type(access.memory) is OnChip:
                pattern.append(access)
            else:
                outside.append(access)
        pattern += event.pipe, event.lingers, not outside
        if outside:
            in_gm[position] = event, outside
    return tuple(pattern), in_gm


def _check_on_chip(trace: Trace, team: _Team, number: int) -> tuple[_Order, list[Finding]]:
    """Replays a team's events, for their order and their faults in flags and on chip."""
    clocks = Clocks(list(team), trace.target)
    flags = Flags(clocks, trace.target)
    order: _Order = []
    memories: dict[tuple[CoreId, str], list[Use]] = {}

    def replay(member: int, core: CoreId) -> Task:
        for position, event in enumerate(team[core]):
            if isinstance(event, Work):
                stamp, is_in_gm = clocks.start(core, event), False
                for access in sorted(event.accesses, key=_READS_FIRST):
                    if type(access.memory) is OnChip:
                        use = Use(access, event, core, number, stamp)
                        memories.setdefault((use.owner, access.memory), []).append(use)
                    else:
                        is_in_gm = True
                if is_in_gm:
                    order.append((member, position, stamp))
            elif isinstance(event, Barrier):
                clocks.barrier(core, event.pipe)
            elif isinstance(event, Set):
                flags.set(core, event)
            else:
                yield from flags.wait(core, event)

    take_turns([replay(member, core) for member, core in enumerate(team)])
    found = flags.finish()
    for uses in memories.values():
        # Every trip makes the same accesses again.
        distinct = {use.access: use for use in reversed(uses)}
        found += *check_bounds(trace, reversed(distinct.values())), *check_races(trace, uses)
    return order, found


class _FirstFew:
    def __init__(self) -> None:
        self.kept: list[Finding] = []

    def extend(self, findings: Iterable[Finding]) -> None:
        for new in findings:
            alike = [old for old in self.kept if old.kind == new.kind]
            if len(alike) < _MOST_OF_A_KIND and new not in alike:
                self.kept.append(new)
