"""Sizes the buffers of a kernel that reduces. The host's rule then cuts each call's tiles to fit.

A larger tile keeps longer rows on chip, and so saves whole sweeps. But it leaves room for fewer
versions of the buffers that copies fill and empty. There is a candidate for each way of
buffering, with the largest tile that fits, and estimates at several lengths of row choose one.
"""

from bisect import bisect_right
from dataclasses import replace

from bcast.analysis.capacity import overflow_error, usable_ub
from bcast.analysis.formula import Formula
from bcast.analysis.tiles.reducing import GRANULE, LONGEST_TILE, may_transpose
from bcast.analysis.tiles.reduction_buffers import Buffering, ReductionBuffers, TransposingBuffers
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.target import target_of
from bcast.passes.pipe.schedule.problem import DEFAULT_MAX_VERSIONS
from bcast.passes.plan.reductions.estimate import RowCandidate, RowWork
from bcast.passes.plan.selection import most_robust
from bcast.passes.plan.temporaries import name_temporaries
from bcast.shapes.frame.reduced import Direction

_LEAST_DOUBLE_BUFFERED = 512
_TILES_PER_CORE = 8
_TOLERANCE = 1.03
"""A candidate within this factor of the fastest is compared in the other scenarios too."""
_BUFFERINGS = (
    Buffering(1, short_tasks=True),
    Buffering(2, short_tasks=True, single_stores=True),
    Buffering(2, short_tasks=True),
    Buffering(3, short_tasks=True),
    Buffering(2),
    Buffering(3),
)
_SIZES = range(GRANULE, LONGEST_TILE + 1, GRANULE)


def plan_reductions(formula: Formula, allowed: Plan) -> None:
    """Attaches a plan to the formula's function. It uses the options that are set in `allowed`."""
    assert formula.reduced_frame is not None
    base = replace(
        allowed,
        early_loads=True,
        level_order=True,
        share=False,
        versions=allowed.versions or DEFAULT_MAX_VERSIONS,
        tiles_per_core=_TILES_PER_CORE,
    )
    room = usable_ub(formula.func)
    first, *others = (ReductionBuffers(formula, base, e) for e in formula.reduced_frame.directions)
    work = RowWork(formula, first)
    if first.direction is Direction.ROWS:
        plan = _plan_rows(work, base.versions, room)
    else:
        plan = first.plan(_usual_size(first, base.versions, room))
    plan = replace(
        plan,
        min_tile_elems=work.least_tile(),
        column_elems=_usual_size(others[0], base.versions, room) if others else 0,
        transposed_elems=_transposed_size(formula, base, room),
    )
    plan.attach(formula.func)
    if not target_of(formula.func).register_chains:
        name_temporaries(formula, first.buffer_of)


def _plan_rows(work: RowWork, most_versions: int, room: int) -> Plan:
    buffers, candidates = work.buffers, dict[tuple[int, bool], RowCandidate]()
    for each in (each for each in _BUFFERINGS if each.versions <= most_versions):
        if size := _largest(buffers, each, room):
            # Further versions that cost no room replace the candidate with fewer.
            candidates[size, each.short_tasks] = RowCandidate(work, size, each)
    if not candidates:
        raise overflow_error(work.formula.func, "UB", room, buffers.rows(GRANULE, Buffering(1)))
    limit = min(each.microseconds for each in candidates.values()) * _TOLERANCE
    finalists = [each for each in candidates.values() if each.microseconds <= limit]
    best = most_robust(finalists, lambda each: (each.buffering.short_tasks,))
    return replace(buffers.plan(best.elements), short_tasks=best.buffering.short_tasks)


def _usual_size(buffers: ReductionBuffers, most_versions: int, room: int) -> int:
    """Returns the largest size that allows double buffering, unless that is tiny."""
    if (
        size := _largest(buffers, Buffering(min(2, most_versions)), room)
    ) >= _LEAST_DOUBLE_BUFFERED:
        return size
    if not (size := _largest(buffers, Buffering(1), room)):
        raise overflow_error(buffers.formula.func, "UB", room, buffers.rows(GRANULE, Buffering(1)))
    return size


def _transposed_size(formula: Formula, base: Plan, room: int) -> int:
    """Returns the largest size that fits for the kernel that transposes, or 0 if there is none."""
    assert formula.reduced_frame is not None
    if (direction := formula.reduced_frame.transposed_direction) is None:
        return 0
    size = _largest(TransposingBuffers(formula, base, direction), Buffering(2), room)
    return size if may_transpose(formula, size) else 0


def _largest(buffers: ReductionBuffers, buffering: Buffering, room: int) -> int:
    """Returns the size of the largest tile that fits with that buffering, or 0 if none does."""
    size = GRANULE * bisect_right(_SIZES, room, key=lambda size: buffers.bytes(size, buffering))
    # The search assumes one sharing of buffers for all sizes, which is quicker but not exact.
    while size and buffers.bytes(size, buffering, shared_as=size) > room:
        size -= GRANULE
    return size
