"""Enumerates the ways of cutting a frame into tiles that are worth comparing."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from bcast.analysis.tiles.run_time_tile import SMALLEST_USEFUL_TILE
from bcast.analysis.tiles.tiling import Tiling
from bcast.shapes import Shape
from bcast.support.numbers import ceil_div, round_down, round_up
from bcast.targets.model import Target
from bcast.targets.transfers import MOST_ROWS

_TILES_PER_CORE = (1, 2, 3, 4, 6, 8, 12, 16)
_ROWS_IN_A_NARROW_TILE = (4, 16)
_SHORTEST_ROW = 16
_SHORTEST_PIECE = 512
_WIDEST_ELEMENT = 8
_DISTINCT_SIZES = 1.07


def tile_sizes(elements: int, largest: Sequence[int], target: Target) -> list[int]:
    """Returns the sizes of tile to try for a frame of this many elements.

    `largest` has the largest size that fits in UB for each use of the buffers, the greatest first.
    """

    def even_size(count: int, most: int) -> int:
        """Returns the size, up to `most`, that gives every core `count` tiles."""
        even = round_up(ceil_div(elements, target.cores * count), target.aligned_elements)
        return min(max(even, SMALLEST_USEFUL_TILE), most)

    def fewest_tiles(most: int) -> int:
        return ceil_div(max(1, elements), target.cores * most)

    sizes = {even_size(fewest_tiles(most), most) for most in largest}
    counts = (count for count in _TILES_PER_CORE if count >= fewest_tiles(largest[0]))
    distinct: list[int] = []
    for size in sorted(sizes.union(even_size(count, largest[0]) for count in counts)):
        # Of two nearly equal tiles, the smaller leaves room for at least as many versions.
        if not distinct or size > distinct[-1] * _DISTINCT_SIZES:
            distinct.append(size)
    return list(dict.fromkeys([largest[0], *reversed(distinct)]))


def flat_tiling(frame: Shape, size: int, target: Target) -> Tiling:
    """Returns a tiling whose tiles are single runs of at most `size` elements."""
    tiling = Tiling.within(frame, size)
    is_last = tiling.split_axis == len(frame) - 1
    return _with_even_pieces(tiling, target.aligned_elements if is_last else 1)


def row_tilings(frame: Shape, size: int, target: Target, multiple: int = 1) -> Iterator[Tiling]:
    """Yields tilings that are processed row by row, with at most `size` elements in a tile.

    A tile has whole rows or, if they are long, a piece of each of a few rows, which then share one
    piece of a broadcast row. In UB, each row is padded to a `multiple` of elements.
    """
    length = frame[-1]
    is_short = length < _SHORTEST_ROW and (multiple == 1 or 2 * length <= multiple)
    is_too_long_for_a_copy = length * _WIDEST_ELEMENT >= 2**target.copy_gap_bits
    if len(frame) < 2 or is_short or is_too_long_for_a_copy:
        return
    widths = [length]
    if length > 4 * _SHORTEST_PIECE:
        for rows in _ROWS_IN_A_NARROW_TILE:
            pieces = ceil_div(length, max(size // min(rows, frame[-2]), _SHORTEST_PIECE))
            widths.append(min(length, round_up(ceil_div(length, pieces), target.aligned_elements)))
    elif length > _SHORTEST_PIECE:
        # Each core then reads only its own quarter of an input that is the same for all rows.
        widths.append(round_up(ceil_div(length, 4), target.aligned_elements))
    for columns in dict.fromkeys(widths):
        rows = min(size // round_up(columns, multiple), MOST_ROWS)
        tiling = Tiling.within(frame, rows * columns, columns)
        if tiling.rows > 1:
            yield _with_even_pieces(tiling, 1)
        if multiple > 1 and 1 < frame[-2] < tiling.rows:
            # Block strides repeat an input on two axes at most.
            yield Tiling.within(frame, frame[-2] * columns, columns)


def transposing_tilings(frame: Shape, size: int, multiple: int) -> Iterator[Tiling]:
    """Yields tilings that take a piece of the last axis and of the one before it.

    An operand that is contiguous along either then has runs of some length. The pieces of the last
    axis are a `multiple` of elements.
    """
    side = round_up(math.isqrt(size), multiple)
    for columns in {side, round_up(side // 2, multiple), round_up(size // frame[-2], multiple)}:
        if 0 < columns < frame[-1] and (rows := min(size // columns, MOST_ROWS)) > 1:
            # Whole blocks of rows keep the runs of a transposed operand aligned.
            yield Tiling.within(frame, (round_down(rows, multiple) or rows) * columns, columns)
    # Runs whose lengths are powers of two never straddle a line of GM.
    power = size.bit_length() - 1
    if multiple <= (columns := 2 ** (power // 2)) < frame[-1]:
        yield Tiling.within(frame, 2**power, columns)


def balanced(tiling: Tiling, target: Target) -> Iterator[Tiling]:
    """Yields tilings like this one whose last iteration has work for nearly all the cores.

    A tile takes whole rows, so it is smaller than was asked for, and a few cores may get one more.
    The first result shrinks the tile to fill that iteration, and a second enlarges it to save it.
    """
    axis, (whole, rest) = tiling.split_axis, divmod(tiling.tiles, target.cores)
    if not (whole and rest) or axis == len(tiling.frame) - 1:
        yield tiling
        return
    others, inner = tiling.tiles // tiling.grid[axis], tiling.elements // tiling.tile[axis]
    least = min(tiling.tile[axis], ceil_div(SMALLEST_USEFUL_TILE, inner))
    may_save = whole < _TILES_PER_CORE[-1] and 2 * rest <= target.cores
    for iterations in (whole + 1, whole)[: 1 + may_save]:
        if pieces := iterations * target.cores // others:
            piece = max(ceil_div(tiling.frame[axis], pieces), least)
            if (
                cut := Tiling.within(tiling.frame, piece * inner, tiling.row_elems)
            ).rows <= MOST_ROWS:
                yield cut


def tile_orders(tiling: Tiling, broadcasts: Sequence[Shape]) -> list[Tiling]:
    """Returns, for the strides of each input, the order of tiles that makes it loop-invariant."""
    moving = (tuple(axis for axis in tiling.walked_axes if each[axis]) for each in broadcasts)
    useful = [axes for axes in moving if len(axes) < len(tiling.walked_axes)]
    return [replace(tiling, group_axes=axes) for axes in dict.fromkeys(useful)]


def _with_even_pieces(tiling: Tiling, multiple: int) -> Tiling:
    """Keeps the number of tiles, and makes the last about as long as the others."""
    axis, tile = tiling.split_axis, list(tiling.tile)
    piece = ceil_div(tiling.frame[axis], max(1, tiling.grid[axis]))
    tile[axis] = max(1, min(round_up(piece, multiple), tile[axis]))
    return Tiling.within(tiling.frame, math.prod(tile), tiling.row_elems)
