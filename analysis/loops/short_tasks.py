"""Cuts the tasks of a loop, so that its pipes overlap even if some buffers have only one version.

A flag follows a whole task. So vector work is cut after its last use of a loaded buffer, which lets
the next loads start, and before its first use of a stored one, which gives the last stores time.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from xdsl.ir import Operation, SSAValue

from bcast.analysis.loops.work import work_of
from bcast.dialects import ub
from bcast.dialects.interfaces import PipeWork, work_in
from bcast.targets.model import Pipe


def shortened(runs: Sequence[Sequence[Operation]]) -> Iterator[list[Operation]]:
    """Yields the work of each shorter task. Each run is the work of one task, on one pipe.

    Loads that may be loop-invariant follow the others in a task of their own, so that those do not
    wait for their buffers.
    """
    work = {unit: work_of(unit) for run in runs for unit in run}
    loads = {unit: may_be_invariant(unit) for unit, each in work.items() if each.pipe is Pipe.MTE2}
    loaded = [
        {each for unit in loads if loads[unit] is is_rare for each in work[unit].writes}
        for is_rare in (False, True)
    ]
    stored = {each for own in work.values() if own.pipe is Pipe.MTE3 for each in own.reads}
    for run in runs:
        cuts = {0, len(run)}
        if work[run[0]].pipe is Pipe.MTE2:
            run = sorted(run, key=loads.__getitem__)
            cuts.add(sum(not loads[unit] for unit in run))
        elif work[run[0]].pipe is Pipe.V:
            used = [{*work[unit].reads, *work[unit].writes} for unit in run]
            for each in loaded:
                cuts.add(max((n + 1 for n, own in enumerate(used) if own & each), default=0))
            cuts.add(min((n for n, own in enumerate(used) if own & stored), default=0))
        yield from (list(run[start:stop]) for start, stop in pairwise(sorted(cuts)))


def may_be_invariant(load: Operation) -> bool:
    """Tells whether the load fills a kept tile, or one from which only such tiles are computed."""

    def is_kept(value: SSAValue) -> bool:
        return (tile := ub.tile_of(value)) is not None and tile.kept is not None

    def is_for_kept(value: SSAValue) -> bool:
        users = (use.operation for use in value.uses if not load.is_ancestor(use.operation))
        return all(isinstance(op, PipeWork) and any(map(is_kept, op.writes())) for op in users)

    return all(is_kept(v) or is_for_kept(v) for op in work_in(load) for v in op.writes())
