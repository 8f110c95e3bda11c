"""Finds accesses to the same bytes that nothing orders, and reads of the wrong value."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from operator import attrgetter
from typing import NamedTuple

from bcast.sim.checker.clocks import Stamp
from bcast.sim.trace import UB, Access, Finding, Trace
from bcast.targets.model import Pipe


class _Use(NamedTuple):
    stamp: Stamp
    access: Access


@dataclass
class _Segment:
    """Bytes that every access of the trace covers wholly or not at all."""

    write: _Use | None = None
    reads: dict[tuple[int, Pipe], _Use] = field(default_factory=dict)
    """Since that write. Whatever follows a pipe's last read follows its earlier ones."""


class RaceDetector:
    """Judges either one core's UB or GM. `accesses` are all that there will be."""

    def __init__(self, trace: Trace, accesses: Iterable[Access]):
        self.trace = trace
        cuts: dict[str, set[int]] = defaultdict(set)
        written = set()
        for access in accesses:
            cuts[access.memory].update((access.start, access.end))
            if access.is_write:
                written.add(access.memory)
        self._index = {
            memory: {cut: i for i, cut in enumerate(sorted(cuts[memory]))} for memory in written
        }
        self._segments = {memory: [_Segment() for _ in cuts[memory]] for memory in written}

    def observe(self, stamp: Stamp) -> Iterator[Finding]:
        """Work reads what it reads before it writes."""
        watched = [each for each in stamp.work.accesses if each.memory in self._index]
        for access in sorted(watched, key=attrgetter("is_write")):
            index, use = self._index[access.memory], _Use(stamp, access)
            for segment in self._segments[access.memory][index[access.start] : index[access.end]]:
                last_write, reads = segment.write, segment.reads
                found: list[Finding | None] = []
                if access.is_write:
                    found += (self._judge(read, use) for read in reads.values())
                    segment.write, segment.reads = use, {}
                else:
                    reads[stamp.core, stamp.work.pipe] = use
                # The event that a read lacks would order the write before that read too.
                if last_write is not None and not any(found):
                    found.append(self._judge(last_write, use))
                yield from filter(None, found)

    def _judge(self, earlier: _Use, later: _Use) -> Finding | None:
        before, now = earlier.access, later.access
        if earlier.stamp is later.stamp:
            if before.is_write or before.start != now.start:
                problem = f"{_describe(later)} over part of its own operand"
                return Finding("overlap", f"in {self._place(later)}, {problem}")
        elif not later.stamp.follows(earlier.stamp, before.is_write):
            hazard = "WAR" if not before.is_write else "WAW" if now.is_write else "RAW"
            accesses = f"{_describe(earlier)}, and {_describe(later)}"
            missing = _missing(earlier.stamp, later.stamp)
            return Finding("race", f"{hazard} on {self._place(later)}: {accesses}. {missing}")
        elif not now.is_write and now.value and before.value and now.value != before.value:
            problem = f"{_describe(later)}, but finds what {_describe(earlier)}"
            return Finding("wrong value", f"in {self._place(later)}, {problem}")
        return None

    def _place(self, use: _Use) -> str:
        access = use.access
        if access.memory != UB:
            return f"'{access.memory}' in GM, bytes {access.start} to {access.end}"
        names = (each.name for each in self.trace.regions if each.start <= access.start < each.end)
        return f"{next(names, f'UB byte {access.start}')} of core {use.stamp.core}"


def _describe(use: _Use) -> str:
    verb = "writes" if use.access.is_write else "reads"
    return f"{use.stamp.work.what} {verb} {use.access.value or 'it'} on {use.stamp.work.pipe}"


def _missing(earlier: Stamp, later: Stamp) -> str:
    if earlier.core != later.core:
        return f"Nothing orders core {earlier.core} and core {later.core}"
    if earlier.work.pipe == later.work.pipe:
        return f"A PipeBarrier<PIPE_{later.work.pipe}> is missing"
    return f"An event {earlier.work.pipe}_{later.work.pipe} is missing"
