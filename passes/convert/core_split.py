"""Shares the tiles of an element-wise kernel among the cores, and loops over one core's share.

Tiles that reuse the same loop-invariant inputs form a tile group, and cores form core groups. In
each round, a core group takes one tile group, and each of its cores a run of neighbouring tiles.
"""

from typing import NamedTuple

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from bcast.dialects import pipe
from bcast.passes.utils.index_builder import Index, named

USED_CORES = "Use no more cores than there are tiles, but at least one, as any launch must."
"""Every tiling function has this comment on its number of cores."""


class CoreSplit(NamedTuple):
    """In a core group, the first `main_cores` take `main_tiles` each, and the others one fewer."""

    core_groups: SSAValue | None
    """It is None if all cores form one group."""
    core_group_size: SSAValue | None
    main_tiles: SSAValue
    main_cores: SSAValue


class TilePosition(NamedTuple):
    """A position identifies the current tile. The builder of `tile` is for the loop's body."""

    tile: Index
    """This is the tile's number within its group."""
    group: Index
    is_first: SSAValue
    """This is true in the first iteration of the loop over a group's tiles."""


def split_over_cores(
    tiles: Index, cores: SSAValue, core_groups: Index | None
) -> tuple[SSAValue, CoreSplit]:
    """Returns how many cores to use, and how they share the `tiles` of each tile group."""
    build = tiles.builder
    groups = build.index(1) if core_groups is None else core_groups.named("core_groups")
    size = build.min(build.index(cores) // groups, build.max(tiles, 1))
    size.named("used_cores" if core_groups is None else "core_group_size", USED_CORES)
    used = (groups * size).named("used_cores")
    main_tiles = tiles.ceil_div(size).named(
        "main_tiles", "The first main_cores cores take main_tiles tiles, and the others one fewer."
    )
    main_cores = (tiles - (main_tiles - 1) * size).named("main_cores")
    shares = main_tiles.value, main_cores.value
    if core_groups is None:
        return used.value, CoreSplit(None, None, *shares)
    return used.value, CoreSplit(groups.value, size.value, *shares)


def build_tile_loops(
    core: Index, split: CoreSplit, tile_groups: int, max_trip_count: int | None, versions: int
) -> TilePosition:
    """Emits the loop over this core's tiles, inside a loop over rounds if `tile_groups` is above 1.

    `tile_groups` is the number of tile groups if that is known. Otherwise it is 1, and there is a
    core group for each tile group.
    """
    build = core.builder
    member = (
        core if split.core_group_size is None else (core % split.core_group_size).named("member")
    )
    is_main = named(build.compare(member, "slt", split.main_cores), "is_main")
    main_tiles = build.index(split.main_tiles)
    first = member * main_tiles - build.select(is_main, 0, member - split.main_cores)
    trip_count = build.select(is_main, main_tiles, main_tiles - 1).named("tiles")
    first.named("first_tile")

    group = (
        build.index(0)
        if split.core_group_size is None
        else (core // split.core_group_size).named("core_group")
    )
    if tile_groups > 1:
        assert split.core_groups is not None
        rounds = (build.index(tile_groups) - group).ceil_div(split.core_groups).named("rounds")
        outer = build.insert(pipe.ForOp(rounds.value, tile_groups))
        build = build.at(InsertPoint.at_end(outer.body.block))
        group = (build.index(outer.iteration).named("round") * split.core_groups + group).named(
            "tile_group"
        )
    tile, is_first = build_loop(build.index(first), trip_count, max_trip_count, versions)
    # What depends only on the group is computed before the loop.
    group = build.at(InsertPoint.before(tile.builder.holder)).index(group)
    return TilePosition(tile, group, is_first)


def build_loop(
    first: Index, trip_count: Index, max_trip_count: int | None, versions: int
) -> tuple[Index, SSAValue]:
    """Emits a loop over a run of tiles. Returns the current one, and whether it is the first."""
    loop = first.builder.insert(pipe.ForOp(trip_count.value, max_trip_count))
    if versions:
        loop.max_versions = IntegerAttr(versions, i64)
    build = first.builder.at(InsertPoint.at_end(loop.body.block))
    iteration = build.index(loop.iteration).named("i")
    is_first = build.compare(iteration, "eq", 0)
    return (build.index(first) + iteration).named("tile"), is_first
