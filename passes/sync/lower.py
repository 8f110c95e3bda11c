"""Realises events as the hardware's flags and barriers.

    pipe.event WAR %compute -> %load distance 2

becomes a set after `%compute` and a wait before `%load`, neither of them conditional. Two sets
before the loop stand in for the trips that never ran, and two waits after it take the last sets.
So sets and waits balance for every trip count, zero included.

On a chip that does not order its vector instructions, the hazards among them get barriers.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.common_subexpression_elimination import CSEDriver

from bcast.dialects import pipe, ub
from bcast.dialects.interfaces import work_in
from bcast.dialects.names import describe
from bcast.dialects.records import target_of
from bcast.passes.base import KernelPass, innermost_loops
from bcast.passes.index_builder import Index, IndexBuilder
from bcast.passes.loop_work import storage_value
from bcast.passes.sync.channels import Channel, fit_ids
from bcast.passes.sync.ordering import Edge
from bcast.passes.sync.prune import take_events
from bcast.passes.sync.vector_barriers import insert_vector_barriers
from bcast.targets.model import Pipe

_MOST_NAMED = 5


@dataclass(frozen=True)
class LowerEvents(KernelPass):
    name = "pipe-lower-events"

    def run(self, kernel: FuncOp) -> None:
        for loop in innermost_loops(kernel):
            if loop.progress is not pipe.Sync.FLAGS:
                _lower(kernel, loop)
                _IndexCSE().simplify(kernel)


class _IndexCSE(CSEDriver):
    """Leaves vector functions alone: what they compute twice, they have no register to keep."""

    def _simplify_region(self, region: Region) -> None:
        if not isinstance(region.parent, ub.VectorFunctionOp):
            super()._simplify_region(region)


def _lower(kernel: FuncOp, loop: pipe.ForOp) -> None:
    tasks = loop.tasks
    shape, events = take_events(loop)
    channels, barriers = fit_ids(shape, events, target_of(loop).event_ids)
    loop.advance(pipe.Sync.FLAGS)
    if not tasks:
        return
    if Pipe.V not in shape.in_order:
        flagged = [edge for channel in channels for edge in channel.edges]
        insert_vector_barriers(loop, shape, flagged + barriers)
    assert loop.body.block.first_op is not None
    before = IndexBuilder(kernel, InsertPoint.before(loop))
    inside = before.at(InsertPoint.before(loop.body.block.first_op))
    after = before.at(InsertPoint.after(loop))

    turns = [(channel, turn) for channel in channels for turn in range(len(channel.edges))]
    turns.sort(key=lambda each: each[0].edges[each[1]].dst)
    flags = [before.insert(_declare(channel.edges[turn], tasks)) for channel, turn in turns]
    for number, (flag, (channel, turn)) in enumerate(zip(flags, turns, strict=True)):
        flag.flag.name_hint = f"f{number}"
        src, dst, distance, _, _ = channel.edges[turn]
        wait_id = _id(channel, turn, inside.index(loop.trip), 0)
        set_id = _id(channel, turn, inside.index(loop.trip), distance)
        Rewriter.insert_op(pipe.WaitOp(flag, wait_id), InsertPoint.before(tasks[dst]))
        Rewriter.insert_op(pipe.SetOp(flag, set_id), InsertPoint.after(tasks[src]))
        for trip in range(distance):
            before.insert(pipe.SetOp(flag, _id(channel, turn, before.index(0), trip)))
            after.insert(
                pipe.WaitOp(flag, _drained_id(channel, turn, after.index(loop.trips), trip))
            )
    for edge in barriers:
        barrier = pipe.BarrierOp(tasks[edge.dst].pipe.data)
        Rewriter.insert_op(barrier, InsertPoint.before(tasks[edge.dst]))


def _period(channel: Channel) -> int:
    """After how many trips an edge takes the same id again."""
    return channel.ids // math.gcd(channel.ids, len(channel.edges))


def _id(channel: Channel, turn: int, trip: Index, ahead: int) -> SSAValue:
    """The id of an edge's wait, `ahead` trips after `trip`."""
    length, period = len(channel.edges), _period(channel)
    slot = (trip + ahead % period) % period
    if channel.ids % length == 0:
        return (slot * length + turn).value
    return ((slot * length + turn) % channel.ids).value


def _drained_id(channel: Channel, turn: int, trips: Index, ahead: int) -> SSAValue:
    # If the last sets leave all of an edge's ids up, the trip count does not matter.
    takes_all = channel.edges[turn].distance == _period(channel)
    return _id(channel, turn, trips.builder.index(0) if takes_all else trips, ahead)


def _declare(edge: Edge, tasks: list[pipe.TaskOp]) -> pipe.FlagOp:
    src, dst = tasks[edge.src], tasks[edge.dst]
    reason = _reason(edge, src, dst)
    return pipe.FlagOp(edge.hazard, src.pipe.data, dst.pipe.data, edge.distance, reason)


def _reason(edge: Edge, src: pipe.TaskOp, dst: pipe.TaskOp) -> str:
    def touched(task: pipe.TaskOp, writing: bool) -> str:
        values = (v for op in work_in(task) for v in (op.writes() if writing else op.reads()))
        return _names(v for v in values if storage_value(v) in edge.storage)

    if edge.hazard is pipe.Hazard.REUSE:
        return f"{src.pipe.data} has taken the flag whose id is set next"
    earlier = touched(src, writing=edge.hazard is not pipe.Hazard.WAR)
    place = _names(each for each in edge.storage if isinstance(each, SSAValue))
    if not earlier:
        return f"on {place}: " * bool(place) + f"{src.pipe.data} has come this far"
    if edge.hazard is pipe.Hazard.RAW:
        return f"on {place}: {src.pipe.data} has written {earlier}"
    verb = "read" if edge.hazard is pipe.Hazard.WAR else "written"
    return f"on {place}: {src.pipe.data} has {verb} {earlier}, making room for {touched(dst, True)}"


def _names(values: Iterable[SSAValue]) -> str:
    tiles = ((ub.tile_of(value), value) for value in values)
    names = list(dict.fromkeys(describe(tile.tile if tile else value) for tile, value in tiles))
    more = f" and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more
