"""Estimates the plans for a frame with open extents, at sizes from one row to many."""

import math
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from bcast.analysis.tiles.numbers import Integers
from bcast.analysis.tiles.run_time_tile import SMALLEST_USEFUL_TILE, TYPICAL_ELEMENTS
from bcast.analysis.tiles.shortening import shortened_sizes
from bcast.passes.plan.kernel_model import KernelModel, KernelModeler
from bcast.passes.plan.search import VectorEstimate, host_rules, undominated
from bcast.passes.plan.selection import near_fastest
from bcast.shapes import Shape

_ELEMENTS = (2**14, 2**17, 2**19, 2**21)
"""Serving makes calls from a few rows to many. The search has estimated one large size already."""
_TOLERANCE = 1.06
"""A plan that is slower than the best by more than this on a large frame is not tried further."""


def at_all_sizes(
    plans: Sequence[VectorEstimate], modelers: Mapping[bool, KernelModeler]
) -> list[VectorEstimate]:
    """Takes plans for a large frame, and adds a rule for the host and models of smaller frames.

    The host shortens the tile, so of the plans that differ only in its size, the largest stays.
    `modelers` has one for plans with images, and one for the others.
    """
    largest: dict[Hashable, VectorEstimate] = {}
    for each in sorted(
        near_fastest(undominated(plans), _TOLERANCE), key=lambda each: -each.plan.tile_elems
    ):
        plan, layout = each.plan, each.models[-1].tiles.layout
        is_whole = plan.row_elems == layout.tiling.frame[-1]
        key = replace(plan, tile_elems=1, row_elems=0), layout.techniques, is_whole
        largest.setdefault(key, each)
    declared, found = modelers[False].formula.declared, []
    assert declared is not None
    frames = list(map(declared.typical, _ELEMENTS))
    if len(declared.open_axes) > 1:
        # When decoding, each of many sequences has one token.
        frames += map(declared.typical_batch, TYPICAL_ELEMENTS[:-1])
    for each in plans[0], *largest.values():
        rules = host_rules(each.plan.versions, SMALLEST_USEFUL_TILE)
        if len(modelers[False].formula.stores) > 1:
            # Each element of the frame stands for several results, so half a tile is enough work.
            rules[0] = each.plan.versions, SMALLEST_USEFUL_TILE // 2
        for tiles, least in rules:
            ruled = each._replace(
                plan=replace(each.plan, tiles_per_core=tiles, min_tile_elems=least)
            )
            models = [_shortened(ruled, modelers[each.plan.images], frame) for frame in frames]
            found.append(ruled._replace(models=[*models, *each.models]))
    return found


def _shortened(estimate: VectorEstimate, modeler: KernelModeler, frame: Shape) -> KernelModel:
    """Models a launch on that frame, with the tile that the host would cut."""
    plan, layout, target = estimate.plan, estimate.models[-1].tiles.layout, modeler.target
    planned = layout.tiling.tile
    sizes = shortened_sizes(Integers(), layout, plan, frame, math.prod(frame), target.cores)
    tile = tuple(min(sizes.get(axis, size), frame[axis]) for axis, size in enumerate(planned))
    return modeler.model(replace(layout.tiling, frame=frame, tile=tile), plan)
