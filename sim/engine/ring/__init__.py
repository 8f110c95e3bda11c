"""Runs an operator on every rank of a ring, each core as a task."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from xdsl.dialects.func import FuncOp

from bcast.dialects import comm, ub
from bcast.dialects.locations import error_at
from bcast.dialects.records import target_of
from bcast.dialects.signature import Signature
from bcast.sim.call import Call
from bcast.sim.engine.host import bad_launch
from bcast.sim.engine.ring.core import RingCore, Seat
from bcast.sim.engine.ring.links import Links
from bcast.sim.engine.ring.rank import Rank
from bcast.sim.execution import Execution
from bcast.sim.tasks import Task, take_turns
from bcast.sim.trace import Trace, buffer_regions
from bcast.sim.world import World
from bcast.support.progress import Progress, silent, tracked


def run_sim_ring(
    host: FuncOp,
    arguments: Sequence[Mapping[str, Any]],
    cores: int,
    world: World,
    progress: Progress = silent,
) -> Execution:
    """`arguments` are those of each rank."""
    needs, signature, target = comm.Needs.of(host), Signature.of(host), target_of(host)
    assert needs is not None
    ranks = [Rank(n, Call.of(signature, each), needs) for n, each in enumerate(arguments)]
    launches = [rank.host_launch(host, ranks, cores) for rank in ranks]
    if faults := bad_launch(first := launches[0], cores):
        return Execution({}, Trace(target, [], [], {}, []), faults)
    assert first is not None
    if ub.core_kind(kernel := first.op.kernel) is not ub.CoreKind.VECTOR:
        raise error_at(kernel, "only a kernel for vector cores can run on a ring")

    links = Links(world, target.peer_channels)
    core = RingCore(kernel, links, ranks, first.cores)
    seats = [
        Seat(rank, block, launch.arguments)
        for rank, launch in zip(ranks, launches, strict=True)
        if launch is not None
        for block in range(launch.cores)
    ]
    ticks = iter(tracked(seats, "simulating", progress))

    def play(seat: Seat) -> Task:
        yield from core.play(seat)
        next(ticks)

    with np.errstate(all="ignore"):
        take_turns(map(play, seats), links.let_time_pass)

    trace = Trace(
        target,
        [seat.events for seat in seats],
        buffer_regions(kernel),
        {tensor.name: tensor.data.size for rank in ranks for tensor in rank.allocations},
        [name for rank in ranks for name in rank.written],
        [seat.id for seat in seats],
        {tensor.name: rank.number for rank in ranks for tensor in rank.tensors},
        links.landings,
    )
    return Execution(
        {p.name: np.stack([rank.outputs[p.name] for rank in ranks]) for p in signature.outputs},
        trace,
        [*core.device.findings, *(seat.if_stuck for seat in seats if seat.if_stuck)],
        [rank.failure.value for rank in ranks],
        links.calls,
    )
