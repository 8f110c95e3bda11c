"""Writes the timeline in Chrome's trace event format, which Perfetto opens."""

import json
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from bcast.compiler.pictures.markup import short_name
from bcast.compiler.pictures.timeline import Lane, Timeline, TimelineSpan, timeline
from bcast.compiler.report.analysis import Analysis

_MOST_JOBS = 20_000


class _Ids(NamedTuple):
    """Hands out numbers that no other kernel of the trace has."""

    tracks: Iterator[int]
    flows: Iterator[int]


def trace(analysis: Analysis) -> str:
    """Returns the JSON, with a thread for each lane and a flow for each flag.

    Each kernel of the call has processes of its own, and starts at the estimated end of the last.
    """
    kernels, events, scopes = analysis.in_turn, list[dict[str, object]](), list[str]()
    ids, start_us = _Ids(count(1), count(1)), 0.0
    for each in kernels:
        simulated = timeline(each, _MOST_JOBS // len(kernels))
        prefix = f"{each.name}: " * (len(kernels) > 1)
        events += _events(simulated, each.target.timing.clock_ghz, ids, prefix, start_us)
        scopes.append(prefix + simulated.scope)
        start_us += each.estimate_us
    about = {
        "op": analysis.signature.name,
        "kernel": ", ".join(each.name for each in kernels),
        "target": analysis.target.name,
        "note": " ".join(["Estimated by a model, and not measured.", *scopes]),
    }
    return json.dumps({"displayTimeUnit": "ns", "otherData": about, "traceEvents": events}) + "\n"


def _events(
    simulated: Timeline, clock_ghz: float, ids: _Ids, prefix: str, start_us: float
) -> Iterator[dict[str, object]]:
    cores = {is_cube: next(ids.tracks) for is_cube in (True, False)}
    threads = {lane: next(ids.tracks) for lane in simulated.lanes}

    def track(lane: Lane) -> dict[str, int]:
        return {"pid": cores[lane.pipe.is_on_cube], "tid": threads[lane]}

    def nanoseconds(span: TimelineSpan) -> tuple[int, int]:
        """Rounds both ends. A viewer that rounded a start and a length could show an overlap."""
        start, end = (start_us * 1e3 + n / clock_ghz for n in (span.job.start, span.job.end))
        return round(start), round(end)

    for core in sorted({track(lane)["pid"] for lane in threads}):
        name = f"{prefix}{'Cube' if core == cores[True] else 'vector'} core (estimated)"
        yield {"ph": "M", "name": "process_name", "pid": core, "args": {"name": name}}
    for lane, number in threads.items():
        name = short_name(lane.pipe) + f" ({lane.row + 1})" * bool(lane.row)
        yield {"ph": "M", "name": "thread_name", **track(lane), "args": {"name": name}}
        yield {
            "ph": "M",
            "name": "thread_sort_index",
            **track(lane),
            "args": {"sort_index": number},
        }
    for span in simulated.spans:
        job, (start, end) = span.job, nanoseconds(span)
        cycles = {"start_cycle": job.start, "issued_cycle": job.issued, "end_cycle": job.end}
        times = {"ts": start / 1e3, "dur": (end - start) / 1e3}
        what = {"name": span.action, "cat": "task", "args": {"tile": job.iteration, **cycles}}
        yield {"ph": "X", **what, **track(span.lane), **times}
    for (src, dst, flag, _), number in zip(simulated.arrows, ids.flows, strict=False):
        what = {"name": f"{flag.hard_event} {flag.hazard.data}", "cat": "flag"}
        for phase, span in ("s", src), ("f", dst):
            # An end of a flow belongs to the slice that encloses it.
            middle = sum(nanoseconds(span)) // 2 / 1e3
            yield {"ph": phase, "id": number, "bp": "e", **what, **track(span.lane), "ts": middle}
