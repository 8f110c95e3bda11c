"""Defines the ops that broadcast within UB, for a chip whose copies cannot broadcast."""

import math
from abc import ABC
from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import IndexType, UnitAttr, i1
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.ub.copies import full_count, verify_count, verify_pitch
from bcast.dialects.ub.frame import AxesType, constant_axes, packed_indices
from bcast.dialects.ub.storage import TileType, capacity_of, tile_of
from bcast.dialects.utils.indices import constant_index, known_divisor, largest_size
from bcast.targets import broadcast_costs
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Pipe

ELEMENTS_PER_BRCB = 8
"""Each repetition of the `Brcb` instruction expands this many elements to a block each."""


class UbBroadcastOp(PipeWork, ABC):
    """This is the base of the ops that broadcast one tile into another.

    The first operands are the source, the result and the scratch tile, if there is one.
    """

    @property
    def tiles(self) -> list[SSAValue]:
        return [each for each in self.operands if isinstance(each.type, TileType)]

    def pipe(self) -> Pipe:
        return Pipe.V

    @property
    def copies_blocks(self) -> bool | None:
        """Tells whether a full box is copied by blocks, if constants show that."""
        if (axes := self._full_axes()) is None:
            return None
        width = element_of(self.tiles[1].type).bytes
        return broadcast_costs.has_rows_of_blocks(axes, width, target_of(self))

    def _full_axes(self) -> list[tuple[int, int]] | None:
        """Returns the sizes and the strides of a full box, if the op has them as constants."""
        return None

    def reads(self) -> Sequence[SSAValue]:
        return self.operands[:1]

    def writes(self) -> Sequence[SSAValue]:
        return self.tiles[1:]

    def _verify_tiles(self) -> None:
        target, tiles = target_of(self), self.tiles
        if len(widths := {element_of(each.type).bytes for each in tiles}) > 1:
            raise VerifyException("its tiles must have elements of one size")
        if (width := widths.pop()) not in target.spread_bytes:
            raise VerifyException(f"{target.name} cannot broadcast {width}-byte elements in UB")
        buffers = [tile.buffer for tile in map(tile_of, tiles) if tile and tile.buffer]
        if len(set(buffers)) < len(buffers):
            raise VerifyException("the source, the result and the scratch each need a buffer")


@irdl_op_definition
class RepeatOp(UbBroadcastOp):
    """Broadcasts a tile along its rows, its columns or both.

        ub.repeat %bias to %full rows %n columns %c101 pitch %c104 down %false across %true
            : !ub.tile<101xf32>, !ub.tile<4160xf32>

    The rows of the result start `pitch` apart. `down` tells whether the source varies from row to
    row, and `across` whether it varies within a row. So the source holds all the rows, one row, one
    element for each row, or a single element. In the last two cases the op needs a scratch tile,
    with a block for each source element, unless the result is just those blocks. Rows that are not
    aligned to blocks must be contiguous, and a source of one row then needs scratch too.
    """

    name = "ub.repeat"

    source = operand_def(TileType)
    result = operand_def(TileType)
    scratch = opt_operand_def(TileType)
    rows = operand_def(IndexType())
    columns = operand_def(IndexType())
    pitch = operand_def(IndexType())
    down = operand_def(i1)
    across = operand_def(i1)

    assembly_format = (
        "$source `to` $result (`using` $scratch^ `:` type($scratch))? `rows` $rows "
        "`columns` $columns `pitch` $pitch `down` $down `across` $across "
        "attr-dict `:` type($source) `,` type($result)"
    )

    def __init__(self, tiles: Sequence[SSAValue], *layout: SSAValue):
        super().__init__(operands=[*tiles[:2], tiles[2:], *layout])

    def cost(self, model: CostModel) -> Cost:
        rows, columns = largest_size(self.rows) or 1, full_count(self.columns, self.result)
        down, across = (constant_index(flag) != 0 for flag in (self.down, self.across))
        pitch, width = constant_index(self.pitch) or columns, element_of(self.result.type).bytes
        return broadcast_costs.repeat(model, rows, columns, pitch, width, down, across)

    @property
    def fills_only_blocks(self) -> bool:
        """Tells whether the result is known to be one block for each element of the source."""
        rows, columns, pitch = map(constant_index, (self.rows, self.columns, self.pitch))
        if constant_index(self.across) != 0 or columns is None:
            return False
        width, down = element_of(self.result.type).bytes, bool(constant_index(self.down))
        shape = rows or 0, columns, pitch or 0
        return broadcast_costs.fills_only_blocks(*shape, width, down, target_of(self))

    @property
    def may_be_packed(self) -> bool:
        """Tells whether a row of the result may start in the middle of a block."""
        step = known_divisor(self.pitch) * element_of(self.result.type).bytes
        is_aligned = step % target_of(self).block_bytes == 0
        return not is_aligned and constant_index(self.rows) != 1

    def verify_(self) -> None:
        self._verify_tiles()
        copies_rows = constant_index(self.across) and not self.may_be_packed
        if self.scratch is None and not (copies_rows or self.fills_only_blocks):
            raise VerifyException("needs scratch, unless it copies rows that start on a block")
        rows, pitch = largest_size(self.rows), constant_index(self.pitch)
        verify_count(largest_size(self.columns), self.result, rows, pitch)
        if rows is not None and rows > 1 and pitch != constant_index(self.columns):
            verify_pitch(pitch, self.result, self)


@irdl_op_definition
class GatherOp(UbBroadcastOp):
    """Reads a box from a tile by any strides, and packs it into another tile.

        ub.gather %bias to %full using %offsets : !ub.tile<4096xf32> sizes %n strides %s : ...

    A stride of 0 broadcasts. The scratch tile needs 4 bytes for each element, for its offset in the
    source. Rows that are whole blocks are copied instead, which is much faster.
    """

    name = "ub.gather"

    AXES: ClassVar = VarConstraint("Axes", base(AxesType))

    source = operand_def(TileType)
    result = operand_def(TileType)
    scratch = operand_def(TileType)
    sizes = operand_def(AXES)
    strides = operand_def(AXES)

    assembly_format = (
        "$source `to` $result `using` $scratch `:` type($scratch) `sizes` $sizes "
        "`strides` $strides attr-dict `:` type($sizes) `,` type($source) `,` type($result)"
    )

    def __init__(self, tiles: Sequence[SSAValue], sizes: SSAValue, strides: SSAValue):
        super().__init__(operands=[*tiles, sizes, strides])

    def cost(self, model: CostModel) -> Cost:
        width = element_of(self.result.type).bytes
        if (axes := self._full_axes()) is not None:
            return broadcast_costs.box(model, axes, width)
        sizes = self._full_sizes() or [capacity_of(self.result)]
        return broadcast_costs.gather(model, sizes, width)

    def _full_axes(self) -> list[tuple[int, int]] | None:
        sizes, strides = self._full_sizes(), constant_axes(self.strides)
        return list(zip(sizes, strides, strict=True)) if sizes and strides else None

    def _full_sizes(self) -> list[int]:
        """Returns the sizes of a full box, or an empty list if any of them is unknown."""
        indices = packed_indices(self.sizes) or ()
        sizes = [largest_size(each) or 0 for each in indices]
        return [] if 0 in sizes else sizes

    def verify_(self) -> None:
        self._verify_tiles()
        count, width = math.prod(self._full_sizes()), element_of(self.result.type).bytes
        verify_count(count, self.result)
        verify_count(count * broadcast_costs.offsets_per_element(width), self.scratch)


@irdl_op_definition
class SpreadOp(UbBroadcastOp):
    """Broadcasts a tile to the given `shape`, in a way that is chosen at run time.

        ub.spread %b to %full using %scratch shape %shape strides %strides pitch %pitch down %down
            across %across repeated %is_repeated compact %is_compact : ...

    If `repeated` is true it does a `ub.repeat`, and otherwise a `ub.gather`. If `compact` is true
    too, it makes only one row, or one block for each row, which `ub.compute_rows` can broadcast.
    With `back`, it then copies the result over the source.
    """

    name = "ub.spread"

    AXES: ClassVar = VarConstraint("Axes", base(AxesType))

    source = operand_def(TileType)
    result = operand_def(TileType)
    scratch = operand_def(TileType)
    shape = operand_def(AXES)
    strides = operand_def(AXES)
    pitch = operand_def(IndexType())
    down = operand_def(i1)
    across = operand_def(i1)
    repeated = operand_def(i1)
    compact = operand_def(i1)
    back = opt_prop_def(UnitAttr)

    assembly_format = (
        "$source `to` $result (`back` $back^)? `using` $scratch `shape` $shape `strides` $strides "
        "`pitch` $pitch `down` $down `across` $across `repeated` $repeated `compact` $compact "
        "attr-dict `:` type($shape) `,` type($source) `,` type($result) `,` type($scratch)"
    )

    def __init__(self, tiles: Sequence[SSAValue], layout: Sequence[SSAValue], back: bool):
        properties = {"back": UnitAttr() if back else None}
        super().__init__(operands=[*tiles, *layout], properties=properties)

    def writes(self) -> Sequence[SSAValue]:
        return self.tiles[1:] if self.back is None else self.tiles

    def cost(self, model: CostModel) -> Cost:
        width = element_of(self.result.type).bytes
        *outer, columns = constant_axes(self.shape) or [capacity_of(self.result)]
        rows, pitch = math.prod(outer), constant_index(self.pitch) or columns
        down, across = (constant_index(flag) != 0 for flag in (self.down, self.across))
        if constant_index(self.compact):
            rows, block = rows if down else 1, model.target.block_bytes // width
            columns, pitch = (columns, pitch) if across else (block, block)
        if constant_index(self.repeated) == 0 and (axes := self._full_axes()):
            cost = broadcast_costs.box(model, axes, width)
        else:
            cost = broadcast_costs.repeat(model, rows, columns, pitch, width, down, across)
        if self.back is None:
            return cost
        count = (rows - 1) * pitch + columns
        copy = broadcast_costs.repeat(model, 1, count, count, width, down=False, across=True)
        return model.with_barriers(Cost.of_sequence([cost, copy]), 1)

    def _full_axes(self) -> list[tuple[int, int]] | None:
        shape, strides = constant_axes(self.shape), constant_axes(self.strides)
        return list(zip(shape, strides, strict=True)) if shape and strides else None

    def verify_(self) -> None:
        self._verify_tiles()


@irdl_op_definition
class FootprintOp(IRDLOperation):
    """Computes the offset of a box in a tensor with the given strides, and its span.

        %offset, %span = ub.footprint %corner sizes %sizes strides %strides : !ub.axes<4>

    The span is the number of elements from the box's first to its last, gaps included.
    """

    name = "ub.footprint"

    FIELDS: ClassVar = ("offset", "span")
    AXES: ClassVar = VarConstraint("Axes", base(AxesType))

    corner = operand_def(AXES)
    sizes = operand_def(AXES)
    strides = operand_def(AXES)
    offset = result_def(IndexType())
    span = result_def(IndexType())

    traits = traits_def(Pure())

    assembly_format = "$corner `sizes` $sizes `strides` $strides attr-dict `:` type($sizes)"

    def __init__(self, corner: SSAValue, sizes: SSAValue, strides: SSAValue):
        super().__init__(operands=[corner, sizes, strides], result_types=[IndexType()] * 2)
