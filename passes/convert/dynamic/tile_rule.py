"""Builds the host's function that chooses the tile of a frame that is known only at launch."""

import math
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType, IntAttr, i1
from xdsl.ir import Attribute, SSAValue

from bcast.analysis.tiles.broadcast import MOST_ROW_STRIDE
from bcast.analysis.tiles.run_time_tile import run_time_tile
from bcast.dialects import ub
from bcast.dialects.bcast.attributes import Plan
from bcast.passes.convert.core_split import CoreSplit, split_over_cores
from bcast.passes.convert.host_frame import name_extents
from bcast.passes.convert.tiling_data import TilingFunction, finish_function, start_function
from bcast.passes.utils.index_builder import Index, named, pack_axes, unpack_axes
from bcast.shapes.frame.declared import DeclaredFrame
from bcast.support.numbers import round_down
from bcast.targets.model import Target
from bcast.targets.transfers import MOST_ROWS

_ROWS_IN_A_NARROW_TILE = 4
"""If rows are too long to take whole, a tile aims to hold a piece of each of so many."""
_REGISTERS_IN_A_PIECE = 8
"""Such a piece should fill at least so many registers."""
_SHORTEST_PADDED_ROW = 16
_MOST_SHRINKING = 4
"""A tile of padded rows may be smaller than a flat one by at most this factor."""
COUNTING_TILES = "Count the tiles. An empty frame has none."


class TileData(NamedTuple):
    """Holds the tile that the host has chosen. At rank 1, it has only the size."""

    tile_shape: SSAValue
    by_rows: SSAValue | None = None
    """It is None if the kernel has one way: by rows if its plan has a fallback, and else flat."""
    pitch: SSAValue | None = None
    grid: SSAValue | None = None
    """This has the number of tiles on each axis."""


class TilingResults(NamedTuple):
    """Holds the results of the tiling function."""

    used_cores: SSAValue | None
    """This and `split` are None if the host is yet to form tile groups."""
    split: CoreSplit | None
    tile: TileData


class PaddedRows(NamedTuple):
    """Holds the limits on padded rows, for a chip that broadcasts in UB."""

    sparsity: int
    """A flat tile shrinks by this factor, so that its inputs fit with their gaps."""
    shortest_unaligned: int
    """A copy wastes time on each row that starts within a block, so shorter ones stay flat."""


class _Cut(NamedTuple):
    """A cut is the tile's size on the last axis, and what follows from it."""

    columns: Index
    room: Index
    """The tile has room for so many rows."""
    pitch: Index
    by_rows: SSAValue | None = None


def tiling_function(
    name: str,
    rank: int,
    plan: Plan,
    row_multiple: int,
    target: Target,
    padded: PaddedRows | None,
    has_groups: bool,
    declared: DeclaredFrame | None,
) -> TilingFunction[TilingResults]:
    """Returns the function that chooses the tile, from the frame's extents and the cores.

    With `padded`, it also takes `may_have_rows`, which tells whether the inputs allow padded rows.
    A plan with a fallback gets only frames that suit rows, so its tiles always have them.
    Rows in UB start on a multiple of `row_multiple` elements.
    """
    axes = IndexType() if rank == 1 else ub.AxesType(IntAttr(rank))
    arguments: dict[str, Attribute] = {
        "extents" if rank > 1 else "total": axes,
        "cores": IndexType(),
    }
    if padded and plan.fallback is None:
        arguments["may_have_rows"] = i1
    shared = "" if has_groups else ", and shares the tiles among the cores"
    comment = f"Chooses the tile for a frame of rank {rank}{shared}."
    func, build = start_function(f"{name}.tiling", arguments, comment)
    extents, cores = unpack_axes(build, func.args[0]), func.args[1]
    name_extents(extents, declared)

    cutter = _Cutter(extents, cores, plan, row_multiple, target)
    if plan.fallback is not None:
        cut = cutter.in_rows(cutter.lanes if target.broadcast_in_transfer else cutter.row_multiple)
    elif padded:
        cut = cutter.padded_or_flat(padded, may_have_rows=func.args[2])
    else:
        cut = cutter.in_rows_or_flat() if rank > 1 and plan.in_registers else cutter.flat()
    sizes = tile_shape(extents, cut.columns, cut.room)
    grid = grid_of(extents, sizes)

    if rank == 1:
        tile = TileData(named(sizes[0].value, "tile_shape"))
    else:
        shape = pack_axes(sizes, "tile_shape")
        tile = TileData(shape, cut.by_rows, cut.pitch.value, pack_axes(grid, "grid"))
    if has_groups:
        return finish_function(func, TilingResults(None, None, tile))
    tiles = math.prod(grid[1:], start=grid[0])
    named(tiles.value, "tiles", COUNTING_TILES)
    return finish_function(func, TilingResults(*split_over_cores(tiles, cores, None), tile))


class _Cutter:
    """Cuts the last axis. A tile is flat, unless the host finds that rows would be faster."""

    def __init__(
        self, extents: list[Index], cores: SSAValue, plan: Plan, row_multiple: int, target: Target
    ):
        self.plan, self.target = plan, target
        *self.outer, self.length = extents
        self.build = build = self.length.builder
        self.row_multiple = build.constant(row_multiple, "kRowMultiple")
        self.lanes = build.constant(target.lanes, "kLanes")
        self.total = math.prod(self.outer, start=self.length).named("total")
        self.limit = tile_limit(self.total, cores, plan, target)

    def flat(self) -> _Cut:
        """Returns the cut of a flat tile."""
        return self._flat_within(self.limit)

    def in_rows(self, unit: Index) -> _Cut:
        """Returns a cut into rows of a multiple of `unit` elements, which lie along one axis."""
        row, rows = self._rows(unit)
        height = self.build.min(rows, self.outer[-1]).named("height")
        return _Cut(row, height, row.round_up(self.row_multiple).named("pitch"))

    def in_rows_or_flat(self) -> _Cut:
        """Returns a cut by rows if they fill the registers well, and otherwise a flat one."""
        flat = self.flat()
        row, rows = self._rows(self.lanes)
        why = "Rows beat a flat tile if each spans two registers, and fills 3/4 of its lanes."
        by_rows = named(_is_faster_by_rows(self.length, self.lanes, self.target), "by_rows", why)
        return self._either(by_rows, row, rows, flat)

    def padded_or_flat(self, padded: PaddedRows, may_have_rows: SSAValue) -> _Cut:
        """Returns a cut into padded rows if they are long and allowed, or else a flat one."""
        build, length, constant = self.build, self.length, self.build.constant
        sparsity = constant(padded.sparsity, "kSparsity")
        flat = self._flat_within(build.max(self.limit // sparsity, 1).named("flat_limit"))
        row, rows = self._rows(self.row_multiple)
        rows = build.min(rows, self.outer[-1]).named("height")
        is_aligned = build.compare(length % self.row_multiple, "eq", 0)
        if_aligned = constant(_SHORTEST_PADDED_ROW, "kShortestRow")
        if_not = constant(
            max(_SHORTEST_PADDED_ROW, padded.shortest_unaligned), "kShortestUnaligned"
        )
        shortest = build.select(is_aligned, if_aligned, if_not).named("shortest")
        is_long = build.compare(length, "sge", shortest)
        fits_a_copy = build.compare(length, "sle", constant(MOST_ROW_STRIDE, "kMostRowStride"))
        most, wanted = (
            rows * row * constant(_MOST_SHRINKING, "kMostShrinking"),
            build.min(self.limit, self.total),
        )
        is_large = build.name_condition(build.compare(most, "sge", wanted), "is_large")
        by_rows = named(
            build.all_of([may_have_rows, is_long, fits_a_copy, is_large]),
            "by_rows",
            "Take padded rows if they are long, unless they leave the tile far too small, as they "
            "may because they span only two axes.",
        )
        return self._either(by_rows, row, rows, flat)

    def _flat_within(self, limit: Index) -> _Cut:
        columns = self.build.max(self.build.min(self.length, limit), 1)
        if not self.outer:
            columns.named("tile_shape", "A short frame is one tile.")
            return _Cut(columns, self.build.index(1), columns)
        return _Cut(
            columns.named("flat", "A flat tile has no gaps between its rows."),
            limit // columns,
            columns,
        )

    def _either(self, by_rows: SSAValue, row: Index, rows: Index, flat: _Cut) -> _Cut:
        """Emits the choice at launch between `rows` rows of length `row`, and the `flat` cut."""
        select = self.build.select
        pitch = select(by_rows, row.round_up(self.row_multiple), flat.columns).named("pitch")
        columns, room = select(by_rows, row, flat.columns), select(by_rows, rows, flat.room)
        return _Cut(columns, room, pitch, by_rows)

    def _rows(self, unit: Index) -> tuple[Index, Index]:
        """Returns the length and the number of a tile's rows, which are whole if they fit.

        A row takes a multiple of `unit` elements in UB.
        """
        build, limit, lanes, constant = (
            self.build,
            self.limit,
            self.target.lanes,
            self.build.constant,
        )
        # An empty frame has one row, of no length.
        length = build.max(self.length, 1).named("length")
        capacity = max(lanes, round_down(self.plan.tile_elems, lanes))
        per_row = limit // build.min(
            self.outer[-1], constant(_ROWS_IN_A_NARROW_TILE, "kNarrowRows")
        )
        shortest = constant(_REGISTERS_IN_A_PIECE * lanes, "kShortestPiece")
        narrow = build.max(per_row, shortest).named("narrow")
        # Pieces start on lines of GM, unless even the shortest would then be too long.
        line = self.target.aligned_elements
        line = line if line <= min(capacity, _REGISTERS_IN_A_PIECE * lanes) else lanes
        step = constant(line, "kPieceMultiple")
        most_columns = constant(round_down(capacity, line), "kLongestPiece")
        piece = build.min(narrow // step * step, most_columns).named("piece")
        even = length.ceil_div(length.ceil_div(piece)).round_up(step).named("even")
        # If no input is loop-invariant, a broadcast row is reused only by the rows of one tile.
        longest = (
            limit
            if self.plan.in_registers or self.plan.hoist_loads
            else build.min(limit, piece * 2)
        )
        fits = build.compare(length, "sle", longest)
        row = build.select(fits, length, build.min(even, length)).named(
            "row",
            "A tile of rows takes whole ones if they fit, and otherwise an even piece of each of "
            "several.",
        )
        room = constant(capacity, "kCapacity") // row.round_up(unit)
        most = build.min(room, constant(MOST_ROWS, "kMostRowsInACopy")).named("most_rows")
        why = "It has as many rows as reach that aim, if UB holds them with their padding."
        return row, build.min((limit // row).named("wanted_rows"), most).named("rows", why)


def tile_limit(total: Index, cores: SSAValue, plan: Plan, target: Target) -> Index:
    """Returns the most elements that a tile should have, in a frame of `total` elements."""
    build = total.builder
    if plan.equal_slots:
        return build.constant(plan.tile_elems, "kLargestTile")
    share = total.ceil_div(cores).named("share")
    return run_time_tile(build, share, plan, target.aligned_elements)


def grid_of(extents: list[Index], sizes: list[Index]) -> list[Index]:
    """Returns the number of tiles on each axis."""
    both = enumerate(zip(extents, sizes, strict=True))
    return [extent.ceil_div(size).named(f"pieces{axis}") for axis, (extent, size) in both]


def tile_shape(extents: list[Index], columns: Index, room: Index) -> list[Index]:
    """Goes outwards from the last axis, and cuts each into even pieces. `room` counts rows."""
    build = columns.builder
    tile = [columns.named(f"size{len(extents) - 1}")]
    for axis, extent in reversed(list(enumerate(extents[:-1]))):
        most = build.max(build.min(extent, room.named(f"room{axis}")), 1).named(f"most{axis}")
        why = "Going outwards, take each axis whole while there is room, and cut the next evenly."
        size = extent.ceil_div(extent.ceil_div(most))
        tile.insert(0, size.named(f"size{axis}", why * (len(tile) == 1)))
        room = room // extent
    return tile


def _is_faster_by_rows(length: Index, lanes: Index, target: Target) -> SSAValue:
    """Emits the test that a row spans two registers, and idles at most a quarter of the lanes."""
    build, longest = length.builder, 2**target.copy_gap_bits // 8
    is_long = build.compare(length, "sge", build.constant(2 * target.lanes, "kTwoRegisters"))
    fills_lanes = build.compare(length.round_up(lanes) * 3, "sle", length * 4)
    fits_a_copy = build.compare(length, "slt", build.constant(longest, "kTooLongForACopy"))
    return build.all_of([is_long, named(fills_lanes, "fills_lanes"), fits_a_copy])
