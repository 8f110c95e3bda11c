"""Finds accesses to the same bytes that nothing orders, and reads of the wrong value."""

from collections.abc import Iterator, Sequence

from bcast.sim.checker.clocks import Use
from bcast.sim.trace import Finding, OnChip, Trace
from bcast.targets.model import Pipe


def check_races(trace: Trace, uses: Sequence[Use]) -> Iterator[Finding]:
    """`uses` are all those of one tensor, or of one memory of a core, in an order that can run."""
    if not any(use.access.is_write for use in uses):
        return
    # Each access covers the segment between two cuts wholly or not at all.
    runs = [(use, *span) for use in uses for span in use.access.spans()]
    cuts = sorted({start for _, start, _ in runs} | {end for _, _, end in runs})
    segment_at = {cut: segment for segment, cut in enumerate(cuts)}
    writes: list[Use | None] = [None] * len(cuts)
    # Since that write. Whatever follows a pipe's last read follows its earlier ones.
    reads: list[dict[tuple[int, int], Use]] = [{} for _ in cuts]
    # Work in place does not follow its own read, so the reads that it displaces are kept for it.
    displaced: dict[int, list[Use]] = {}
    current = None

    for use, start, end in runs:
        access, reader = use.access, (use.team, use.stamp.lane)
        if use.stamp is not current:
            current, displaced = use.stamp, {}
        for segment in range(segment_at[start], segment_at[end]):
            last_write = writes[segment]
            if access.is_write:
                for read in (*displaced.pop(segment, ()), *reads[segment].values()):
                    if finding := _judge(trace, read, use):
                        yield finding
                        # The event that a read lacks would order the write before that read too.
                        last_write = None
                writes[segment] = use
                reads[segment].clear()
            else:
                if before := reads[segment].get(reader):
                    displaced.setdefault(segment, []).append(before)
                reads[segment][reader] = use
            is_padding = cuts[segment] >= end - access.padding
            if last_write is not None and (finding := _judge(trace, last_write, use, is_padding)):
                yield finding


def _judge(trace: Trace, earlier: Use, later: Use, is_padding: bool = False) -> Finding | None:
    before, now = earlier.access, later.access
    needs_value = not (now.is_write or is_padding)
    if earlier.stamp is later.stamp and earlier.core == later.core:
        if before.is_write or before.start != now.start:
            own = "result" if before.is_write else "operand"
            problem = f"{_describe(later)} over part of its own {own}"
            return Finding("overlap", f"in {_place(trace, later)}, {problem}")
    elif not later.follows(earlier):
        return race(trace, earlier, later)
    elif needs_value and before.value and now.value not in (None, before.value):
        problem = f"{_describe(later)}, but finds what {_describe(earlier)}"
        return Finding("wrong value", f"in {_place(trace, later)}, {problem}")
    return None


def race(trace: Trace, earlier: Use, later: Use) -> Finding:
    hazard = "WAR" if not earlier.access.is_write else "WAW" if later.access.is_write else "RAW"
    accesses = f"{_describe(earlier)}, and {_describe(later)}"
    missing = _missing(earlier, later)
    return Finding("race", f"{hazard} on {_place(trace, later)}: {accesses}. {missing}")


def _place(trace: Trace, use: Use) -> str:
    access = use.access
    memory, start = access.memory, access.start
    if not isinstance(memory, OnChip):
        return f"'{memory}' in GM, bytes {start} to {access.reach}"
    names = (r.name for r in trace.regions if r.start <= start < r.end and r.memory is memory)
    return f"{next(names, f'{memory.name} byte {start}')} of {use.owner}"


def _describe(use: Use) -> str:
    verb = "writes" if use.access.is_write else "reads"
    return f"{use.work.what} {verb} {use.access.value or 'it'} on {use.work.pipe}"


def _missing(earlier: Use, later: Use) -> str:
    if earlier.core == later.core and earlier.work.pipe is Pipe.LINK:
        return f"A Drain is missing on {earlier.core}"
    if earlier.core == later.core and later.work.pipe is Pipe.LINK:
        return f"An event {earlier.work.pipe}_S is missing on {earlier.core}"
    if earlier.team != later.team:
        return f"Nothing orders {earlier.core} and {later.core}"
    if earlier.core != later.core:
        return f"A cross-core flag from {earlier.core} to {later.core} is missing"
    if earlier.work.pipe == later.work.pipe:
        return f"A PipeBarrier<PIPE_{later.work.pipe}> is missing"
    return f"An event {earlier.work.pipe}_{later.work.pipe} is missing"
