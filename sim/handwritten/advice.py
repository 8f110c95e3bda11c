"""Says what a run that passed did not test, and which synchronization it did not need."""

from collections import Counter
from collections.abc import Iterable, Iterator

from bcast.sim.handwritten.records import RecordedLaunch
from bcast.sim.handwritten.rules import WARNINGS, hazards
from bcast.sim.trace import UB, Barrier, CrossFlag, Event, Finding, Flag, Set, Wait, Work
from bcast.support import limits
from bcast.targets.model import Pipe

_EXPLICIT = ("SetFlag ", "WaitFlag ", "PipeBarrier ", "set_flag ", "wait_flag ", "pipe_barrier ")
"""A kernel's author can delete these calls, unlike the events of a queue."""

_Sync = frozenset[str]
"""These calls can only be deleted together: a barrier, or sets with the waits that take them."""


class Advice:
    """Gathers advice over all launches, since a call must be spare in each of them."""

    def __init__(self, auto_sync: bool):
        self._auto_sync = auto_sync
        self._spare: dict[_Sync, None] = {}
        self._needed: set[str] = set()
        self._has_skipped = False
        self._events_left = limits.MOST_EVENTS_REPLAYED_FOR_ADVICE
        self._is_reused: dict[str, bool] = {}

    def add_launch(self, launch: RecordedLaunch) -> None:
        for events in launch.cores.values():
            self._note_reuse(events)
        self._try_deleting(launch)

    def findings(self) -> Iterator[Finding]:
        if once := [name for name, is_reused in self._is_reused.items() if not is_reused]:
            problem = f"no core refilled {_listed(once)}, so reuse is untested"
            yield Finding("short run", problem, fix="run more tiles on a core than it has buffers")
        for calls in (sorted(each) for each in self._spare if each.isdisjoint(self._needed)):
            yield Finding(
                "not needed", f"this run has no hazard without {_listed(calls)}", (*calls,)
            )
        if self._has_skipped:
            problem = "the run was too long to try deleting each of its flags and barriers"
            yield Finding("long run", problem)

    def _note_reuse(self, events: Iterable[Event]) -> None:
        """Counts a buffer that copies use as reused if one of those calls touches it twice."""
        copies = Counter(
            (name, work.what)
            for work in events
            if isinstance(work, Work) and work.pipe in (Pipe.MTE2, Pipe.MTE3)
            for name in {(a.buffer, a.start) for a in work.accesses if a.memory is UB}
        )
        for ((buffer, _), _), count in copies.items():
            if buffer is not None:
                variable = buffer.partition(" (buffer ")[0]
                self._is_reused[variable] = self._is_reused.get(variable, False) or count > 1

    def _try_deleting(self, launch: RecordedLaunch) -> None:
        """Deletes one call after another for good, so that all the advice holds together."""
        cores = list(launch.cores.values())
        size = sum(map(len, cores))
        for calls in _explicit_sync(cores):
            if not calls.isdisjoint(self._needed):
                continue
            self._events_left -= size
            if self._events_left < 0:
                self._has_skipped = True
                self._needed |= calls
                continue
            without = [[e for e in events if not _is_among(e, calls)] for events in cores]
            found = hazards(launch, without, self._auto_sync, launch.vector_functions)
            if any(each.kind not in WARNINGS for each in found):
                self._needed |= calls
            else:
                self._spare[calls], cores = None, without


def _is_among(event: Event, calls: _Sync) -> bool:
    return isinstance(event, Set | Wait | Barrier) and event.what in calls


def _explicit_sync(cores: Iterable[list[Event]]) -> list[_Sync]:
    """Returns the groups of calls that could be deleted, with the costly full barriers first."""
    groups: dict[str, _Sync] = {}
    full_barriers, final = set[str](), set[str]()
    for events in cores:
        raised: dict[Flag | CrossFlag, str] = {}
        for event in events:
            match event:
                case Barrier(pipe, what):
                    groups.setdefault(what, frozenset({what}))
                    full_barriers.update([what] if pipe is None else [])
                case Set(flag, what):
                    raised[flag] = what
                case Wait(flag, what) if flag in raised:
                    pair = raised.pop(flag), what
                    if pair[0] not in groups.get(what, ()):
                        joined = frozenset(pair).union(*(groups.get(each, ()) for each in pair))
                        groups |= dict.fromkeys(joined, joined)
        # The vendor asks every kernel to end with a full barrier.
        for event in reversed(events):
            if isinstance(event, Work):
                break
            final.update([event.what] if isinstance(event, Barrier) else [])
    deletable = (
        calls
        for calls in dict.fromkeys(groups.values())
        if calls.isdisjoint(final) and all(each.startswith(_EXPLICIT) for each in calls)
    )
    return sorted(deletable, key=full_barriers.isdisjoint)


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
