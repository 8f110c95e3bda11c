"""The tile sizes worth comparing."""

import math

from bcast.dialects.shapes import Shape
from bcast.passes.schedule.problem import DEFAULT_MAX_VERSIONS
from bcast.passes.tiling import Tiling
from bcast.support.numbers import ceil_div, round_down, round_up
from bcast.targets.model import Target

_TRIPS_WORTH_OVERLAPPING = (2, 4, 8)


def candidate_tilings(frame: Shape, largest: int, target: Target) -> list[Tiling]:
    """`largest` is the most elements that fit with one version of each buffer."""
    total = max(1, math.prod(frame))
    limits = [largest // versions for versions in range(1, DEFAULT_MAX_VERSIONS + 1)]
    limits += [ceil_div(total, target.cores * trips) for trips in _TRIPS_WORTH_OVERLAPPING]
    sizes = []
    for limit in limits:
        limit = max(target.lanes, round_down(min(limit, largest), target.lanes))
        # The size that gives every core the same number of tiles.
        trips = ceil_div(total, target.cores * limit)
        sizes += [limit, round_up(ceil_div(total, target.cores * trips), target.lanes)]
    return list(dict.fromkeys(_evened(Tiling.within(frame, size), target) for size in sizes))


def _evened(tiling: Tiling, target: Target) -> Tiling:
    """As many tiles, with the last piece of the split axis about as long as the others."""
    axis = tiling.split_axis
    inner = math.prod(tiling.tile[axis + 1 :])
    piece = ceil_div(tiling.frame[axis], max(1, tiling.grid[axis]))
    elements = round_up(piece, target.lanes) if inner == 1 else piece * inner
    return Tiling.within(tiling.frame, max(1, min(elements, tiling.elements)))
