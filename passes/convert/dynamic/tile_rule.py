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
from bcast.passes.convert.tiling_data import TilingFunction, finish_function, start_function
from bcast.passes.utils.index_builder import Index, named, pack_axes, unpack_axes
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
) -> TilingFunction[TilingResults]:
    """Returns the function that chooses the tile, from the frame's extents and the cores.

    With `padded`, it also takes `may_have_rows`, which tells whether the inputs allow padded rows.
    A plan with a fallback gets only frames that suit rows, so its tiles always have them.
    Rows in UB start on a multiple of `row_multiple` elements.
    """
    axes = IndexType() if rank == 1 else ub.AxesType(IntAttr(rank))
    arguments: dict[str, Attribute] = {"extents": axes, "cores": IndexType()}
    if padded and plan.fallback is None:
        arguments["may_have_rows"] = i1
    func, build = start_function(f"{name}.tiling", arguments)
    extents, cores = unpack_axes(build, func.args[0]), func.args[1]

    cutter = _Cutter(extents, cores, plan, row_multiple, target)
    if plan.fallback is not None:
        cut = cutter.in_rows(target.lanes if target.broadcast_in_transfer else row_multiple)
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
    tiles = math.prod(grid[1:], start=grid[0]).named("tiles")
    return finish_function(func, TilingResults(*split_over_cores(tiles, cores, None), tile))


class _Cutter:
    """Cuts the last axis. A tile is flat, unless the host finds that rows would be faster."""

    def __init__(
        self, extents: list[Index], cores: SSAValue, plan: Plan, row_multiple: int, target: Target
    ):
        self.plan, self.row_multiple, self.target = plan, row_multiple, target
        *self.outer, self.length = extents
        self.build = self.length.builder
        self.total = math.prod(self.outer, start=self.length).named("total")
        self.limit = tile_limit(self.total, cores, plan, target)

    def flat(self) -> _Cut:
        """Returns the cut of a flat tile."""
        return self._flat_within(self.limit)

    def in_rows(self, unit: int) -> _Cut:
        """Returns a cut into rows of a multiple of `unit` elements, which lie along one axis."""
        row, rows = self._rows(unit)
        height = self.build.min(rows, self.outer[-1]).named("height")
        return _Cut(row, height, row.round_up(self.row_multiple).named("pitch"))

    def in_rows_or_flat(self) -> _Cut:
        """Returns a cut by rows if they fill the registers well, and otherwise a flat one."""
        flat = self.flat()
        row, rows = self._rows(self.target.lanes)
        return self._either(_is_faster_by_rows(self.length, self.target), row, rows, flat)

    def padded_or_flat(self, padded: PaddedRows, may_have_rows: SSAValue) -> _Cut:
        """Returns a cut into padded rows if they are long and allowed, or else a flat one."""
        build, length = self.build, self.length
        flat = self._flat_within(build.max(self.limit // padded.sparsity, 1).named("flat_limit"))
        row, rows = self._rows(self.row_multiple)
        rows = build.min(rows, self.outer[-1]).named("height")
        is_aligned = build.compare(length % self.row_multiple, "eq", 0)
        if_unaligned = max(_SHORTEST_PADDED_ROW, padded.shortest_unaligned)
        shortest = build.select(is_aligned, _SHORTEST_PADDED_ROW, if_unaligned).named("shortest")
        is_long = build.compare(length, "sge", shortest)
        # Padded rows span only two axes, which may leave a tile far too small.
        elements, wanted = rows * row, build.min(self.limit, self.total)
        fits_a_copy = build.compare(length, "sle", MOST_ROW_STRIDE)
        is_large = build.compare(elements * _MOST_SHRINKING, "sge", wanted)
        by_rows = build.all_of([may_have_rows, is_long, fits_a_copy, is_large])
        return self._either(by_rows, row, rows, flat)

    def _flat_within(self, limit: Index) -> _Cut:
        columns = self.build.max(self.build.min(self.length, limit), 1)
        if not self.outer:
            return _Cut(columns, self.build.index(1), columns)
        return _Cut(columns.named("flat"), limit // columns, columns)

    def _either(self, by_rows: SSAValue, row: Index, rows: Index, flat: _Cut) -> _Cut:
        """Emits the choice at launch between `rows` rows of length `row`, and the `flat` cut."""
        select = self.build.select
        pitch = select(by_rows, row.round_up(self.row_multiple), flat.columns).named("pitch")
        columns, room = select(by_rows, row, flat.columns), select(by_rows, rows, flat.room)
        return _Cut(columns, room, pitch, named(by_rows, "by_rows"))

    def _rows(self, unit: int) -> tuple[Index, Index]:
        """Returns the length and the number of a tile's rows, which are whole if they fit.

        A row takes a multiple of `unit` elements in UB.
        """
        build, limit, lanes = self.build, self.limit, self.target.lanes
        # An empty frame has one row, of no length.
        length = build.max(self.length, 1).named("length")
        capacity = max(lanes, round_down(self.plan.tile_elems, lanes))
        per_row = limit // build.min(self.outer[-1], _ROWS_IN_A_NARROW_TILE)
        narrow = build.max(per_row, _REGISTERS_IN_A_PIECE * lanes).named("narrow")
        # Pieces start on lines of GM, unless even the shortest would then be too long.
        step = self.target.aligned_elements
        step = step if step <= min(capacity, _REGISTERS_IN_A_PIECE * lanes) else lanes
        piece = build.min(narrow // step * step, round_down(capacity, step)).named("piece")
        even = length.ceil_div(length.ceil_div(piece)).round_up(step).named("even")
        # If no input is loop-invariant, a broadcast row is reused only by the rows of one tile.
        longest = (
            limit
            if self.plan.in_registers or self.plan.hoist_loads
            else build.min(limit, piece * 2)
        )
        fits = build.compare(length, "sle", longest)
        row = build.select(fits, length, build.min(even, length)).named("row")
        most = build.min(build.index(capacity) // row.round_up(unit), MOST_ROWS)
        most.named("most_rows")
        return row, build.min((limit // row).named("wanted_rows"), most).named("rows")


def tile_limit(total: Index, cores: SSAValue, plan: Plan, target: Target) -> Index:
    """Returns the most elements that a tile should have, in a frame of `total` elements."""
    build = total.builder
    if plan.equal_slots:
        return build.index(plan.tile_elems)
    share = total.ceil_div(cores).named("share")
    return run_time_tile(share, plan, target.aligned_elements, build.min, build.max).named("limit")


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
        tile.insert(0, extent.ceil_div(extent.ceil_div(most)).named(f"size{axis}"))
        room = room // extent
    return tile


def _is_faster_by_rows(length: Index, target: Target) -> SSAValue:
    """Emits the test that a row spans two registers, and idles at most a quarter of the lanes."""
    build, lanes = length.builder, target.lanes
    is_long = build.compare(length, "sge", 2 * lanes)
    fills_lanes = build.compare(length.round_up(lanes) * 3, "sle", length * 4)
    fits_a_copy = build.compare(length, "slt", 2**target.copy_gap_bits // 8)
    return build.all_of([is_long, fills_lanes, fits_a_copy])
