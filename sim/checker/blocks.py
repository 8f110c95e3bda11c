"""Replays each block by itself, to find the order of its work and its faults on chip."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TypeAlias

from bcast.sim.checker.bounds import check_bounds
from bcast.sim.checker.clocks import Clock, Clocks, Stamp, Use
from bcast.sim.checker.flags import Flags
from bcast.sim.checker.races import check_races
from bcast.sim.tasks import Task, take_turns
from bcast.sim.trace import (
    Access,
    Acquire,
    Barrier,
    CoreId,
    Event,
    Finding,
    OnChip,
    Release,
    Set,
    Trace,
    Wait,
    Work,
)
from bcast.targets.model import Pipe

READS_FIRST = attrgetter("is_write")
"""Work reads what it reads before it writes."""

BlockEvents: TypeAlias = Mapping[CoreId, Sequence[Event]]
"""The cores of a block may wait for each other's flags."""
Outward: TypeAlias = tuple[CoreId, int, Work, list[Access], Stamp]
"""Work that is not on chip alone: its core, its position in the events, and its part in GM."""
_Order: TypeAlias = list[tuple[int, int, Stamp]]
"""An order in which a block's outward work can run: the member, and the position in its events."""


class BlockReplay:
    """Replays one block after another, and collects their findings."""

    def __init__(self, trace: Trace):
        self.findings: list[Finding] = []
        self._trace = trace
        # Blocks that differ only in where they go in GM have one order and the same faults on chip.
        self._faultless: dict[tuple[object, ...], _Order] = {}

    def replay(self, block: BlockEvents, number: int) -> list[Outward]:
        """Returns the block's work in GM, in an order that can run."""
        parts = [_split(events) for events in block.values()]
        patterns, outward = tuple(part[0] for part in parts), [part[1] for part in parts]
        if (order := self._faultless.get(patterns)) is None:
            order, found = _check_on_chip(self._trace, block, number)
            self.findings += found
            if not found:
                self._faultless[patterns] = order
        cores = list(block)
        return [(cores[member], at, *outward[member][at], stamp) for member, at, stamp in order]


def _split(
    events: Iterable[Event],
) -> tuple[tuple[object, ...], dict[int, tuple[Work, list[Access]]]]:
    """Returns all that happens on chip, and the accesses to GM by their position."""
    pattern: list[object] = []
    in_gm = {}
    for position, event in enumerate(events):
        if not isinstance(event, Work):
            # A set and a wait are equal as tuples.
            pattern += type(event), event
            continue
        outside = []
        for access in event.accesses:
            if type(access.memory) is OnChip:
                pattern.append(access)
            else:
                outside.append(access)
        if len(outside) > 1:
            outside.sort(key=READS_FIRST)
        is_outward = bool(outside) or not event.accesses
        pattern += event.pipe, event.lingers, event.allows_overlap, is_outward
        if is_outward:
            in_gm[position] = event, outside
    return tuple(pattern), in_gm


def _check_on_chip(trace: Trace, block: BlockEvents, number: int) -> tuple[_Order, list[Finding]]:
    """Replays a block's events, for their order and their faults in flags and on chip."""
    clocks = Clocks(list(block), trace.target)
    flags = Flags(clocks, trace.target)
    releases: dict[tuple[CoreId, Hashable], dict[Pipe, Clock]] = {}
    order: _Order = []
    memories: dict[tuple[CoreId, str], list[Use]] = {}

    def replay(member: int, core: CoreId) -> Task:
        for position, event in enumerate(block[core]):
            if isinstance(event, Work):
                stamp, is_outward = clocks.start(core, event), not event.accesses
                for access in sorted(event.accesses, key=READS_FIRST):
                    if type(access.memory) is OnChip:
                        use = Use(access, event, core, number, stamp)
                        memories.setdefault((use.owner, access.memory), []).append(use)
                    else:
                        is_outward = True
                if is_outward:
                    order.append((member, position, stamp))
            elif isinstance(event, Barrier):
                clocks.barrier(core, event.pipe)
            elif isinstance(event, Set):
                flags.set(core, event)
            elif isinstance(event, Wait):
                yield from flags.wait(core, event)
            elif isinstance(event, Release):
                by_pipe = releases.setdefault((core, event.lock), {})
                by_pipe[event.pipe] = clocks.release(core, event.pipe)
            elif isinstance(event, Acquire) and (core, event.lock) in releases:
                clocks.acquire(core, event.pipe, list(releases[core, event.lock].values()))

    take_turns([replay(member, core) for member, core in enumerate(block)])
    found = flags.finish()
    for uses in memories.values():
        # Every iteration makes the same accesses again.
        distinct = {use.access: use for use in reversed(uses)}
        found += *check_bounds(trace, reversed(distinct.values())), *check_races(trace, uses)
    return order, found
