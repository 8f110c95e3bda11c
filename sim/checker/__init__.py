"""Judges a trace by happens-before, so that a pass holds for every timing of the pipes.

It knows nothing of how the kernel was compiled, and shares no logic with the passes.
"""

from collections.abc import Iterable, Iterator, Sequence

from bcast.sim.checker.bounds import check_bounds, check_coverage
from bcast.sim.checker.clocks import Use
from bcast.sim.checker.races import check_races
from bcast.sim.checker.ring import check_ring
from bcast.sim.checker.teams import Teams
from bcast.sim.trace import CoreId, Event, Finding, Trace
from bcast.support.progress import Progress, silent, tracked

_MOST_OF_A_KIND = 5


def check(trace: Trace, progress: Progress = silent) -> list[Finding]:
    """The first few findings of each kind."""
    is_ring = any(core.rank is not None for core in trace.ids)
    return _first_few((check_ring if is_ring else _check_blocks)(trace, progress))


def _check_blocks(trace: Trace, progress: Progress) -> Iterator[Finding]:
    """Each block is a team, and nothing orders two of them."""
    blocks: dict[int, dict[CoreId, Sequence[Event]]] = {}
    for core, events in trace.by_core().items():
        blocks.setdefault(core.block, {})[core] = events
    teams = Teams(trace)
    tensors: dict[str, list[Use]] = {name: [] for name in trace.tensor_bytes}
    for number, team in enumerate(tracked([*blocks.values()], "checking for hazards", progress)):
        for core, _, work, accesses, stamp in teams.replay(team, number):
            for access in accesses:
                tensors[access.memory].append(Use(access, work, core, number, stamp))
    yield from teams.findings
    for name, uses in tensors.items():
        yield from check_bounds(trace, uses)
        yield from check_races(trace, uses)
        yield from check_coverage(trace, name, uses)


def _first_few(findings: Iterable[Finding]) -> list[Finding]:
    kept: list[Finding] = []
    for new in findings:
        alike = [old for old in kept if old.kind == new.kind]
        if len(alike) < _MOST_OF_A_KIND and new not in alike:
            kept.append(new)
    return kept
