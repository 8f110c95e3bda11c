"""Finds accesses to the same bytes that nothing orders, and reads of the wrong value."""

from collections.abc import Iterator, Sequence

from bcast.sim.checker.clocks import Use
from bcast.sim.trace import UB, Finding, Trace
from bcast.targets.model import Pipe


def check_races(trace: Trace, uses: Sequence[Use]) -> Iterator[Finding]:
    """`uses` are all those of one tensor, or of one core's UB, in program order."""
    if not any(use.access.is_write for use in uses):
        return
    # Each access covers the segment between two cuts wholly or not at all.
    cuts = sorted({use.access.start for use in uses} | {use.access.end for use in uses})
    segment_at = {cut: segment for segment, cut in enumerate(cuts)}
    writes: list[Use | None] = [None] * len(cuts)
    # Since that write. Whatever follows a pipe's last read follows its earlier ones.
    reads: list[dict[tuple[int, Pipe], Use]] = [{} for _ in cuts]
    # Work in place does not follow its own read, so the reads that it displaces are kept for it.
    displaced: dict[int, list[Use]] = {}
    current = None

    for use in uses:
        access = use.access
        if use.stamp is not current:
            current, displaced = use.stamp, {}
        for segment in range(segment_at[access.start], segment_at[access.end]):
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
                if before := reads[segment].get(reader := (use.core, use.work.pipe)):
                    displaced.setdefault(segment, []).append(before)
                reads[segment][reader] = use
            is_padding = cuts[segment] >= access.end - access.padding
            if last_write is not None and (finding := _judge(trace, last_write, use, is_padding)):
                yield finding


def _judge(trace: Trace, earlier: Use, later: Use, is_padding: bool = False) -> Finding | None:
    before, now = earlier.access, later.access
    if earlier.stamp is later.stamp and earlier.core == later.core:
        if before.is_write or before.start != now.start:
            problem = f"{_describe(later)} over part of its own operand"
            return Finding("overlap", f"in {_place(trace, later)}, {problem}")
    elif not later.follows(earlier):
        hazard = "WAR" if not before.is_write else "WAW" if now.is_write else "RAW"
        accesses = f"{_describe(earlier)}, and {_describe(later)}"
        missing = _missing(earlier, later)
        return Finding("race", f"{hazard} on {_place(trace, later)}: {accesses}. {missing}")
    elif (
        not (now.is_write or is_padding) and before.value and now.value not in (None, before.value)
    ):
        problem = f"{_describe(later)}, but finds what {_describe(earlier)}"
        return Finding("wrong value", f"in {_place(trace, later)}, {problem}")
    return None


def _place(trace: Trace, use: Use) -> str:
    access = use.access
    if access.memory != UB:
        return f"'{access.memory}' in GM, bytes {access.start} to {access.end}"
    names = (each.name for each in trace.regions if each.start <= access.start < each.end)
    return f"{next(names, f'UB byte {access.start}')} of core {use.core}"


def _describe(use: Use) -> str:
    verb = "writes" if use.access.is_write else "reads"
    return f"{use.work.what} {verb} {use.access.value or 'it'} on {use.work.pipe}"


def _missing(earlier: Use, later: Use) -> str:
    if earlier.core != later.core:
        return f"Nothing orders core {earlier.core} and core {later.core}"
    if earlier.work.pipe == later.work.pipe:
        return f"A PipeBarrier<PIPE_{later.work.pipe}> is missing"
    return f"An event {earlier.work.pipe}_{later.work.pipe} is missing"
