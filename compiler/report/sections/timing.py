"""Writes the sections on time: the flags, the schedule and the estimate."""

from collections.abc import Iterator

from bcast.analysis.loops.timing import full_trip_count
from bcast.compiler.report.analysis import Analysis
from bcast.compiler.report.figures import Report, lower_bounds
from bcast.compiler.report.names import loop_subject
from bcast.compiler.report.sections import TextSection
from bcast.compiler.report.tasks import describe_work
from bcast.compiler.report.totals import totals_of
from bcast.dialects import pipe
from bcast.support.tables import counted, table

NO_ESTIMATE = "It depends on the shapes: give them with --dynamic and --shape."


def flags(analysis: Analysis, report: Report) -> TextSection:
    """Lists the set/wait pairs, each with the hazard that it prevents."""
    names = analysis.names
    rows = [
        (
            each.flag.hard_event + " across cores" * bool(each.flag.across),
            each.flag.distance.value.data,
            each.hazard(names),
            describe_work(each.later, names),
            describe_work(each.earlier, names),
        )
        for each in analysis.dependences
    ]
    pairs = counted(report["flag_pairs"], "set/wait pair")
    title = f"Flags: {pairs} and {counted(report['barriers'], 'barrier')} in the loop"
    note = "A task waits for another that is `distance` iterations earlier."
    return TextSection(
        title, [note], table(["flag", "distance", "hazard", "task", "waits for"], rows)
    )


def schedule(analysis: Analysis, report: Report) -> TextSection:
    """Lists each loop and its tasks, with their times in the modulo schedule."""
    notes = ["A task holds its pipe for `busy` cycles, and its result is ready after `latency`."]
    if analysis.is_tiled_at_launch:
        notes.append("The starts and the II were chosen for the largest tile.")
    split, summary = analysis.work_split, analysis.launch_summary
    rows = _loop_rows(
        analysis, analysis.loop, "tiles", None if summary.is_dynamic else split.iterations
    )
    header = ["pipe", "start", "stage", "busy", "latency", "task"]
    return TextSection("Schedule, in estimated cycles", notes, table(header, rows))


def _loop_rows(
    analysis: Analysis, loop: pipe.ForOp, subject: str, iterations: int | None, indent: str = ""
) -> Iterator[tuple[object, ...]]:
    ii = pipe.int_of(loop.ii)
    facts = [] if iterations is None else [counted(iterations, "iteration")]
    facts.append(f"II = {ii}" if ii else "not scheduled")
    yield *[""] * 5, f"{indent}loop over {subject}: {', '.join(facts)}"
    for op in loop.body.ops:
        if isinstance(op, pipe.ForOp):
            yield from _loop_rows(
                analysis, op, loop_subject(op), full_trip_count(op), indent + "  "
            )
        elif isinstance(op, pipe.TaskOp):
            start, cost = pipe.int_of(op.start), analysis.task_costs[op]
            when = ("-", "-") if start is None or ii is None else (start, start // ii)
            task = f"{indent}  {describe_work(op.work, analysis.names)}"
            yield op.pipe.data, *when, cost.hold, cost.latency, task


def estimate(analysis: Analysis, report: Report) -> TextSection:
    """Compares the estimated time with its lower bounds, and shows what it is made of."""
    title = "Estimate, from a model: nothing here has run on an NPU"
    if (time := report["estimate_us"]) is None:
        return TextSection(title, [NO_ESTIMATE])
    bounds = lower_bounds(report)
    name, highest = max(bounds.items(), key=lambda each: each[1])
    listed = " and ".join(f"{us:.1f} us for {_LIMITS[each]}" for each, us in bounds.items())
    lines = [
        f"{time:.1f} us, against a lower bound of {listed}.",
        f"That is {time / highest:.2f} times the {name} bound. Largest part: {report['bound_by']}.",
    ]
    low, high = report["estimate_range_us"] or (time, time)
    lines.append(f"If the model errs in latencies, copies and cores: {low:.1f} to {high:.1f} us.")
    if report["cube_busy"] is not None:
        lines.append(f"The busiest Cube works for {report['cube_busy']:.0%} of the time.")
    lines.append("Memory and the pipes work at the same time, so the parts do not add up.")
    return TextSection(title, lines, table(["part", "us", ""], _parts(analysis)))


_LIMITS = {"memory": "memory", "Cube": "the Cube", "link": "the link, at a guessed rate"}


def _parts(analysis: Analysis) -> Iterator[tuple[object, ...]]:
    totals, several = totals_of(analysis), len(analysis.launches) > 1
    read, written, reread, _ = totals.traffic
    moved = f"{read} bytes read, {reread} read again and {written} written"
    moved += f", {totals.in_between} of them to the workspace" * bool(totals.in_between)
    smallest = "the time of the smallest kernel" + ", for each launch" * several
    yield "launch", f"{totals.launch:.1f}", smallest
    yield "memory", f"{totals.memory:.1f}", moved
    if analysis.signals_us:
        yield "signals", f"{analysis.signals_us:.1f}", "the handshakes with the other cards"
    for each, busy in totals.busy.items():
        yield each, f"{busy:.1f}", "busy time of this pipe, on the busiest core"
