"""Emits the host's rule that orders the tiles of a dynamic frame, so that an input is reused.

An input is loop-invariant if a core moves only along the axes on which it is broadcast. Tiles at
one place on its other axes then form a tile group. Tiles are numbered group by group, and each core
takes an equal run of them. It drains its pipes wherever that run enters a new group. So the host
estimates what each input would save, and the best is the *leader*, whose axes make the groups. The
unit of time is that of reading one element from the L2 cache.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from bcast.analysis.formula import Formula
from bcast.analysis.steps import aliased, is_spread, primitives_of, yielded_by
from bcast.dialects import pipe
from bcast.dialects.bcast.target import target_of
from bcast.passes.convert.core_split import USED_CORES, TilePosition, build_loop
from bcast.passes.utils.index_builder import Index, IndexBuilder, named, pack_axes, unpack_axes

_GROUPS = "There is a group for each place on the axes along which this input varies."
_INSTRUCTIONS_IN_A_UNIT = 3
_STARTING_A_COPY = 1024
_DRAINING = 24576
_MOST_IDLE_CORES = 8
"""One core in so many may stay idle, if each of the others then stays in one group."""


class Leader(NamedTuple):
    """Holds the strides of the input that saves the most so far, and the time that it saves."""

    leader: SSAValue
    saving: SSAValue


class TileGroups(NamedTuple):
    """Holds the tile groups, and the number of cores that share their tiles."""

    used_cores: SSAValue
    tile_groups: SSAValue
    group_tiles: SSAValue
    grouped: SSAValue
    """This is the grid of the groups, and `walked` is that of the tiles in one."""
    walked: SSAValue


def own_arithmetic(formula: Formula) -> dict[int, int]:
    """Returns, for each input, the time for one element of the work that reads only that input."""
    inputs = {formula.values[value]: frozenset([value]) for value in formula.loads}
    counts = Counter[frozenset[int]]()
    for step in formula.steps:
        for op in primitives_of(step):
            sources = (inputs.get(aliased(value), ()) for value in op.inputs)
            # What follows a spread is done for the whole tile.
            inputs[op.result] = frozenset([-1] if is_spread(op) else []).union(*sources)
            counts[inputs[op.result]] += 1
        inputs |= zip(step.results, [inputs[each] for each in yielded_by(step)], strict=True)
    unit = _INSTRUCTIONS_IN_A_UNIT * target_of(formula.func).timing.issue_width
    return {value: counts[frozenset([value])] // unit for value in formula.loads}


def along(strides: Sequence[Index], sizes: Sequence[Index], name: str) -> list[Index]:
    """Returns the sizes on the axes along which a tensor varies, and 1 on the others."""
    build, both = sizes[0].builder, enumerate(zip(strides, sizes, strict=True))
    return [build.max(build.min(step, 1) * n, 1).named(f"{name}{axis}") for axis, (step, n) in both]


def product(factors: Sequence[Index], name: str, comment: str = "") -> Index:
    """Returns the product, with a name."""
    return math.prod(factors[1:], start=factors[0]).named(name, comment)


def better_leader(
    best: Leader, strides: SSAValue, grid: SSAValue, cores: SSAValue, time: Index
) -> Leader:
    """Returns the input with these `strides` if it saves more than the `best` so far.

    Its part of a tile takes this `time`.
    """
    build = time.builder
    time = (time + build.constant(_STARTING_A_COPY, "kStartingACopy")).named(
        "time", "Estimate the time to load its part of a tile, in reads of one element from L2."
    )
    pieces = unpack_axes(build, grid)
    groups = product(along(unpack_axes(build, strides), pieces, "grouped"), "groups", _GROUPS)
    used = _cores_for(groups, cores)
    is_uneven = build.min(build.min(groups % used, used % groups), 1).named("is_uneven")
    rounds = (groups.ceil_div(used) + is_uneven).named("rounds")
    draining = (rounds - 1) * build.constant(_DRAINING, "kDraining")
    reused = ((product(pieces, "tiles") // used - rounds) * time - draining).named("gain")
    # An input that is the same in all tiles is loop-invariant in any order.
    saving = (build.min(groups - 1, 1) * reused).named(
        "own_saving",
        "Grouping the tiles by this input saves those loads, but the pipes drain between groups. "
        "The input that saves the most is the leader.",
    )
    choice = arith.SelectOp(build.compare(saving, "sgt", best.saving), strides, best.leader)
    return Leader(
        named(build.insert(choice).result, "new_leader"),
        build.max(saving, best.saving).named("best_saving").value,
    )


def tile_groups(
    build: IndexBuilder, leader: SSAValue, grid: SSAValue, cores: SSAValue
) -> TileGroups:
    """Forms a tile group for each place on the axes along which the leader varies."""
    pieces = unpack_axes(build, grid)
    grouped = along(unpack_axes(build, leader), pieces, "grouped")
    count = product(grouped, "tile_groups", _GROUPS)
    walked = [(pieces[axis] // n).named(f"walked{axis}") for axis, n in enumerate(grouped)]
    size = product(walked, "group_tiles", "A core walks the other axes within a group.")
    used = build.max(build.min(_cores_for(count, cores), count * size), 1).named(
        "used_cores", USED_CORES
    )
    grids = pack_axes(grouped, "grouped"), pack_axes(walked, "walked")
    return TileGroups(used.value, count.value, size.value, *grids)


def build_group_loops(core: Index, groups: TileGroups, versions: int) -> TilePosition:
    """Emits a loop over the groups in which this core has tiles, and in it one over those tiles."""
    build = core.builder
    tiles = (build.index(groups.tile_groups) * groups.group_tiles).named("all_tiles")
    first = (core * tiles // groups.used_cores).named("first_tile")
    end = ((core + 1) * tiles // groups.used_cores).named("end_tile")
    size = build.max(groups.group_tiles, 1).named("group_size")
    first_group = (first // size).named("first_group")
    outer = build.insert(pipe.ForOp((end.ceil_div(size) - first_group).named("rounds").value, None))
    build = build.at(InsertPoint.at_end(outer.body.block))
    group = (build.index(outer.iteration).named("round") + first_group).named("tile_group")
    before = (group * size).named("before")
    start = build.max(build.index(first) - before, 0).named("start")
    count = (build.min(build.index(end) - before, size) - start).named("tiles")
    tile, is_first = build_loop(start, count, None, versions)
    # What depends only on the group is computed before the loop.
    return TilePosition(
        tile, build.at(InsertPoint.before(tile.builder.holder)).index(group), is_first
    )


def _cores_for(groups: Index, cores: SSAValue) -> Index:
    build = groups.builder
    idle = (build.index(cores) % groups).named("idle")
    is_few = build.compare(
        idle * build.constant(_MOST_IDLE_CORES, "kCoresPerIdleCore"), "sle", cores
    )
    return (build.index(cores) - build.select(is_few, idle, 0)).named(
        "busy", "A few cores may stay idle, if each of the others then stays in one group."
    )
