"""Decides how a value is broadcast over a tile in UB, on a chip whose copies cannot do that.

A value that is one element, one row, one column or all the rows is repeated by block strides.
Any other is copied as a box if its rows are whole blocks, or else gathered element by element.
"""

from typing import NamedTuple

from bcast.analysis.tiles.tiling import Tiling
from bcast.dialects.ub import ELEMENTS_PER_BRCB
from bcast.shapes import Shape
from bcast.support.numbers import round_up
from bcast.targets import broadcast_costs
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Target
from bcast.targets.transfers import Axis

MOST_ROW_STRIDE = 2**28
"""The gap between a copy's rows must fit 32 bits in bytes, which limits a stride in elements."""
SHORTEST_PACKED_ROW = 8
"""A column costs a repeat for each row, so on rows shorter than this a gather is as fast."""


class BroadcastPattern(NamedTuple):
    """The pattern says how a value varies within a tile.

    One that is repeated varies `down` the rows, `across` each row, in both ways or in neither.
    One that is gathered has the `axes` by which the gather reads it.
    """

    down: bool = False
    across: bool = False
    axes: tuple[Axis, ...] = ()
    row_length: int = 0
    """If the repeat treats a flat tile as rows, they have this length."""
    is_flat: bool = False
    """The repeat treats the tile as one run."""

    @staticmethod
    def of(tiling: Tiling, strides: Shape) -> "BroadcastPattern":
        outer = tiling.source_axes(strides)
        steps = [axis.stride for axis in outer if axis.stride]
        if tiling.by_rows:
            most = {0: 1, 1: MOST_ROW_STRIDE}.get(strides[-1], -1)
            if len(outer) > 1 or max(steps, default=0) > most:
                return BroadcastPattern(axes=(*outer, Axis(tiling.columns, strides[-1])))
            return BroadcastPattern(down=bool(steps), across=bool(strides[-1]))
        match outer:
            case [] | [(_, 0 | 1)]:
                return BroadcastPattern(across=bool(steps), is_flat=True)
            case [(_, 1), (length, 0)] if length >= SHORTEST_PACKED_ROW:
                return BroadcastPattern(down=True, row_length=length)
            case [(rows, 0), (length, 1)] if rows > ELEMENTS_PER_BRCB:
                return BroadcastPattern(across=True, row_length=length)
        return BroadcastPattern(axes=tuple(outer))

    @property
    def is_whole(self) -> bool:
        """Tells whether the value has an element for each of the tile's."""
        return self.across and (self.down or self.is_flat)

    def shape(self, tiling: Tiling) -> tuple[int, int]:
        """Returns the rows and the columns that a repeat fills."""
        columns = self.row_length or tiling.columns
        return tiling.elements // columns, columns

    def span(self, tiling: Tiling) -> int:
        """Returns the elements from the source's first to its last, unless it has whole rows."""
        rows, columns = self.shape(tiling)
        repeated = rows if self.down else columns if self.across else 1
        return repeated + sum((size - 1) * stride for size, stride in self.axes)

    def scratch_elements(self, tiling: Tiling, width: int, target: Target) -> int:
        """Returns how many elements of scratch the broadcast needs, which may be none."""
        block, offsets = target.block_bytes // width, broadcast_costs.offsets_per_element(width)
        if self.axes:
            return tiling.elements * offsets
        if self.across:
            return block * self.row_length * offsets if self.row_length % block else 0
        return round_up(self.shape(tiling)[0] if self.down else 1, ELEMENTS_PER_BRCB) * block

    def compact_shape(self, tiling: Tiling, width: int, target: Target) -> tuple[int, int]:
        """Returns the rows and the columns that an instruction needs to repeat the value itself."""
        rows, columns = self.shape(tiling)
        return rows if self.down else 1, columns if self.across else target.block_bytes // width

    def cost(self, tiling: Tiling, pitch: int, width: int, model: CostModel) -> Cost:
        """Returns the cost of filling the tile."""
        if self.axes:
            return broadcast_costs.box(model, self.axes, width)
        shape = *self.shape(tiling), self.row_length or pitch
        return broadcast_costs.repeat(model, *shape, width, self.down, self.across)
