"""The host's tiling of a frame that is found at launch, as functions in IR."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType, IntAttr, i1
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, SSAValue

from bcast.dialects import ub
from bcast.dialects.names import set_name
from bcast.dialects.records import Plan
from bcast.passes.convert.tiling_function import finish_function, split_over_cores, start_function
from bcast.passes.index_builder import Index, IndexBuilder
from bcast.passes.tiles.run_time_tile import run_time_tile
from bcast.passes.tiles.spread_layout import MOST_ROW_STRIDE
from bcast.targets.model import Target

_ROWS_IN_A_BLOCK = 16
_REGISTERS_IN_A_PIECE = 8
_MOST_TEAMS = 8
_LEAST_TEAM = 4
"""With smaller teams, too many cores would be left over."""
_SHORTEST_PADDED_ROW = 16
_MOST_SHRINKING = 4


class PaddedRows(NamedTuple):
    """For a chip that broadcasts inside UB. The function then takes `may_have_rows` too."""

    sparsity: int
    """By how much a flat tile shrinks, so that its inputs fit with their gaps."""
    shortest_unaligned: int
    """A copy wastes time on each row that starts within a block, and shorter ones stay flat."""


def tiling_function(
    name: str,
    rank: int,
    plan: Plan,
    row_multiple: int,
    target: Target,
    padded: PaddedRows | None = None,
) -> FuncOp:
    """Rows in UB start on a multiple of `row_multiple` elements."""
    axes = IndexType() if rank == 1 else ub.AxesType(IntAttr(rank))
    arguments: dict[str, Attribute] = {"extents": axes, "cores": IndexType()}
    func, build = start_function(
        f"{name}.tiling", arguments | ({"may_have_rows": i1} if padded else {})
    )
    (*outer, length), cores = unpack(build, func.args[0]), func.args[1]
    total = math.prod(outer, start=length).named("total")
    limit = build.index(plan.tile_elems)
    if not plan.equal_slots:
        share = total.ceil_div(cores).named("share")
        limit = run_time_tile(share, plan, target.lanes, build.min, build.max).named("limit")

    flat = limit if padded is None else build.max(limit // padded.sparsity, 1).named("flat_limit")
    columns, more = build.max(build.min(length, flat), 1), {}
    if rank > 1:
        pitch, room = columns.named("flat"), flat // columns
        if plan.in_registers or padded:
            # An empty frame has one row, of no length.
            sized = build.max(length, 1).named("length")
            unit = row_multiple if padded else target.lanes
            row, rows = _rows(sized, outer[-1], limit, plan, target.lanes, unit)
            if padded:
                rows = build.min(build.min(rows, outer[-1]), ub.MOST_ROWS).named("height")
                is_aligned = build.compare(length % row_multiple, "eq", 0)
                shortest = build.select(
                    is_aligned,
                    _SHORTEST_PADDED_ROW,
                    max(_SHORTEST_PADDED_ROW, padded.shortest_unaligned),
                )
                allowed = [func.args[2], build.compare(length, "sge", shortest.named("shortest"))]
                by_rows = _pays_to_pad(length, rows * row, build.min(limit, total), allowed)
            else:
                by_rows = _pays_by_rows(length, plan, target)
            pitch = build.select(by_rows, _round_up(row, row_multiple), columns)
            columns, room = build.select(by_rows, row, columns), build.select(by_rows, rows, room)
            more = {"by_rows": by_rows}
        more["pitch"] = pitch.named("pitch").value
    tile = [columns.named(f"size{rank - 1}")]
    for axis, extent in reversed(list(enumerate(outer))):
        most = build.max(build.min(extent, room.named(f"room{axis}")), 1).named(f"most{axis}")
        tile.insert(0, extent.ceil_div(extent.ceil_div(most)).named(f"size{axis}"))
        room = room // extent
    sizes = zip((*outer, length), tile, strict=True)
    grid = [n.ceil_div(size).named(f"pieces{axis}") for axis, (n, size) in enumerate(sizes)]
    more = {"tile_shape": pack(tile, "tile_shape")} | more
    teams, walked = _teams(grid, cores) if rank > 1 and plan.keep and not padded else (None, grid)
    if rank > 1:
        more |= {"grid": pack(grid, "grid")}
        more |= {"walked": more["grid"] if teams is None else pack(walked, "walked")}
    tiles = math.prod(walked[1:], start=walked[0]).named("tiles")
    finish_function(func, split_over_cores(tiles, cores, teams) | more)
    return func


def _teams(grid: list[Index], cores: SSAValue) -> tuple[Index, list[Index]]:
    """If the inner axes have few pieces, each gets a team of cores, which can then keep an input
    that is broadcast on the outer axes. Also gives the grid that one team walks.
    """
    build = grid[0].builder
    most = build.min(build.max(build.index(cores) // _LEAST_TEAM, 1), _MOST_TEAMS).named(
        "most_teams"
    )
    teams, inner, walked = build.index(1), build.index(1), []
    for axis, pieces in reversed(list(enumerate(grid))):
        inner = (inner * pieces).named(f"inner{axis}")
        is_few = build.all_of([build.compare(inner, "sgt", 0), build.compare(inner, "sle", most)])
        set_name(is_few, f"is_few{axis}")
        teams = build.select(is_few, inner, teams).named(f"teams{axis}")
        walked.append(build.select(is_few, 1, pieces).named(f"walked{axis}"))
    return teams, walked[::-1]


def _pays_by_rows(length: Index, plan: Plan, target: Target) -> SSAValue:
    """A row must span two registers, and leave at most a quarter of their lanes idle."""
    build, lanes = length.builder, target.lanes
    by_rows = build.all_of(
        [
            build.compare(length, "sge", 2 * lanes),
            build.compare(_round_up(length, lanes) * 3, "sle", length * 4),
            build.compare(length, "slt", 2**target.copy_gap_bits // 8),
        ]
    )
    set_name(by_rows, "by_rows")
    return by_rows


def _pays_to_pad(
    length: Index, elements: Index, wanted: Index, allowed: list[SSAValue]
) -> SSAValue:
    """Padded rows span two axes. Their `elements` must not be far too few."""
    build = length.builder
    by_rows = build.all_of(
        [
            *allowed,
            build.compare(length, "sle", MOST_ROW_STRIDE),
            build.compare(elements * _MOST_SHRINKING, "sge", wanted),
        ]
    )
    set_name(by_rows, "by_rows")
    return by_rows


def _rows(
    length: Index, height: Index, limit: Index, plan: Plan, lanes: int, unit: int
) -> tuple[Index, Index]:
    """The length of a tile's rows, and their number: whole rows if they fit, else a block.

    A row takes a multiple of `unit` elements in UB.
    """
    build, capacity = length.builder, max(lanes, plan.tile_elems // lanes * lanes)
    narrow = build.max(limit // build.min(height, _ROWS_IN_A_BLOCK), _REGISTERS_IN_A_PIECE * lanes)
    piece = build.min(narrow.named("narrow") // lanes * lanes, capacity).named("piece")
    even = _round_up(length.ceil_div(length.ceil_div(piece)), lanes).named("even")
    # With no input kept, only a block of rows saves loading a row again for each.
    fits = build.compare(length, "sle", limit if plan.in_registers else build.min(limit, piece * 2))
    row = build.select(fits, length, build.min(even, length)).named("row")
    most = (build.index(capacity) // _round_up(row, unit)).named("most_rows")
    return row, build.min((limit // row).named("wanted_rows"), most).named("rows")


def _round_up(value: Index, multiple: int) -> Index:
    return value.ceil_div(multiple) * multiple


def operand_function(name: str, rank: int, plan: Plan, target: Target) -> FuncOp:
    """From an input's strides: its pitch in UB, whether its rows repeat, and whether it is kept."""
    axes = ub.AxesType(IntAttr(rank))
    arguments = {"strides": axes, "tile_shape": axes, "walked": axes, "pitch": IndexType()}
    func, build = start_function(f"{name}.operand", arguments | {"by_rows": i1})
    strides, tile, walked = (unpack(build, each) for each in func.args[:3])
    pitch, by_rows = func.args[3:]

    def reach(sizes: Sequence[Index], axes: slice, name: str) -> Index:
        terms = (step * (size - 1) for step, size in zip(strides[axes], sizes[axes], strict=True))
        return sum(terms, build.index(0)).named(name)

    # A row repeats only by a stride of 0. Even a row of one element is then read a register wide.
    down, across = reach(tile, slice(-1), "down"), strides[-1].named("across")
    within = (down + across).named("within")
    repeats = build.compare(build.select(by_rows, across, within), "eq", 0)
    is_one_row = build.compare(build.select(by_rows, down, within), "eq", 0)
    set_name(repeats, "repeats")
    own_pitch = build.select(is_one_row, 0, build.select(repeats, target.lanes, pitch))
    is_kept = build.compare(reach(walked, slice(None), "between"), "eq", 0)
    finish_function(func, {"pitch": own_pitch.value, "repeats": repeats, "is_kept": is_kept})
    return func


def unpack(build: IndexBuilder, axes: SSAValue) -> list[Index]:
    """One axis travels as a plain index."""
    if not isinstance(axes.type, ub.AxesType):
        return [build.index(axes)]
    return [
        build.index(build.insert(ub.AxisOp(axes, d)).result) for d in range(axes.type.rank.data)
    ]


def pack(indices: Sequence[Index], name: str) -> SSAValue:
    if len(indices) > 1:
        return pack_axes(indices, name)
    set_name(indices[0].value, name)
    return indices[0].value


def pack_axes(indices: Sequence[Index], name: str) -> SSAValue:
    packed = indices[0].builder.insert(ub.AxesOp([index.value for index in indices])).result
    set_name(packed, name)
    return packed
