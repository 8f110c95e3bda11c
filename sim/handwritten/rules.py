"""Judges a hand-written launch by the hardware's rules, which are looser than the house rules."""

from collections.abc import Container, Iterator
from dataclasses import replace

from bcast.sim.checker import all_findings
from bcast.sim.handwritten.auto_sync import with_auto_sync
from bcast.sim.handwritten.records import RecordedLaunch
from bcast.sim.trace import UB, CoreId, Event, Finding, SyncAll, Work
from bcast.targets.model import Pipe, Target

WARNINGS = frozenset(
    {
        "ACL misuse",
        "duplicate store",
        "idle launch",
        "overlap",
        "partial compare",
        "partial copy",
        "past the end",
        "shared cache line",
        "UB capacity",
        "undefined data",
        "unpaired call",
        "unsure order",
        "wrong core",
    }
)
"""Kernels that work do these things, often on bytes that nothing reads."""

_HOUSE_RULES = frozenset({"flag reused early"})
"""Every queue does this."""

_STOPS_A_CORE = frozenset({"assertion", "deadlock", "queue misuse"})
_HARDWARE_EVENT_IDS = 8
_CACHE_LINE_BYTES = 64


def hardware_rules(target: Target, auto_sync: bool) -> Target:
    """Returns the target with all its event ids, and with V in order under auto-sync."""
    in_order = target.in_order_pipes | {Pipe.V} if auto_sync else target.in_order_pipes
    return replace(target, event_ids=_HARDWARE_EVENT_IDS, in_order_pipes=in_order)


def judge_launch(launch: RecordedLaunch, auto_sync: bool) -> Iterator[Finding]:
    """Yields the errors and warnings of a launch, as often as they occur."""
    yield from launch.faults
    # A core that was stopped has had no chance to wait for its flags, or to meet the others.
    is_whole = launch.has_ended and not any(each.kind in _STOPS_A_CORE for each in launch.faults)
    found = list(hazards(launch, list(launch.cores.values()), auto_sync))
    yield from (e for e in found if is_whole or e.kind not in ("flag left set", "deadlock"))
    if auto_sync and launch.vector_functions:
        yield from _unsure_orders(launch, found)
    if is_whole and not found:
        yield from _idleness(launch)
    yield from _shared_cache_lines(launch)
    yield from _too_many_blocks(launch)


def hazards(
    launch: RecordedLaunch, cores: list[list[Event]], auto_sync: bool, unseen: Container[str] = ()
) -> Iterator[Finding]:
    """Yields what the checker finds if the cores of the launch have these events.

    Auto-sync adds no event for the `unseen` work.
    """
    trace = launch.trace((with_auto_sync(each, unseen) for each in cores) if auto_sync else cores)
    return (each for each in all_findings(trace) if each.kind not in _HOUSE_RULES)


def _unsure_orders(launch: RecordedLaunch, found: list[Finding]) -> Iterator[Finding]:
    """Yields the races that there are if auto-sync does not look into vector functions.

    Those reach UB through raw pointers. The vendor's documents do not say whether its compiler
    follows these, and the vendor has had to add such an event to a kernel that has auto-sync.
    """
    if not any(work.pipe is Pipe.S for work in _all_work(launch)):
        return
    known = {each.calls for each in found}
    for each in hazards(launch, list(launch.cores.values()), True, launch.vector_functions):
        if each.kind == "race" and each.calls not in known:
            problem = f"{each.message}, and auto-sync may not add it for a vector function"
            yield each._replace(kind="unsure order", message=problem)


def _idleness(launch: RecordedLaunch) -> Iterator[Finding]:
    """Yields a warning if a pass would say nothing, because no core touched a tensor."""
    if next(_all_work(launch), None) is None:
        call = f"{launch.kernel} at {launch.site}"
        fix = "check the tiling key and the tiling data"
        yield Finding("idle launch", f"{call} touches no tensor on any core", (call,), fix)


def _all_work(launch: RecordedLaunch) -> Iterator[Work]:
    return (each for events in launch.cores.values() for each in events if isinstance(each, Work))


def _shared_cache_lines(launch: RecordedLaunch) -> Iterator[Finding]:
    """Yields the scalar writes to GM that another core could undo by writing back a cache line."""
    writers: dict[tuple[str, int], tuple[CoreId, str]] = {}
    for core, events in launch.cores.items():
        for work in events:
            if not isinstance(work, Work) or not work.what.startswith("SetValue at "):
                continue
            for access in (each for each in work.accesses if each.memory is not UB):
                line = access.memory, access.start // _CACHE_LINE_BYTES
                other, what = writers.setdefault(line, (core, work.what))
                if other != core:
                    problem = (
                        f"{work.what} writes to the same {_CACHE_LINE_BYTES} bytes of "
                        f"'{access.buffer or access.memory}' as {what} on {other}, "
                        "so one core's cache may overwrite the other's value"
                    )
                    yield Finding.on(core, "shared cache line", problem, what, work.what)


def _too_many_blocks(launch: RecordedLaunch) -> Iterator[Finding]:
    """Yields a deadlock if blocks that meet cannot all be running at once."""
    cores = launch.target.cores
    for core, events in launch.cores.items() if len(launch.cores) > cores else ():
        for event in events:
            if isinstance(event, SyncAll) and (event.blocks or 0) > cores:
                problem = f"{event.what} waits for {event.blocks} blocks on {cores} cores"
                yield Finding.on(core, "deadlock", problem, event.what)
