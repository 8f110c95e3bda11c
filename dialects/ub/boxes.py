"""Defines the ops that locate and load a tile of a dynamic frame.

A box is a rectangular part of the frame. It has a corner, which is its first index on each axis,
and a size on each axis.
"""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import IndexType, i1
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.ub.frame import AxesType, constant_axes
from bcast.dialects.ub.storage import SameElement, capacity_of
from bcast.dialects.utils.indices import constant_index
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Pipe
from bcast.targets.transfers import Axis, Transfer


@irdl_op_definition
class TileBoxOp(IRDLOperation):
    """Computes the box of tile number `tile`, counting row-major over a `grid` of tiles.

        %corner, %sizes, %offset, %rows, %columns = ub.tile_box %tile of %extents, %shape, %grid

    `extents` is the shape of the frame, and `shape` that of a full tile. The results are the tile's
    first index and its size on each axis, its offset in a dense tensor, and the number and the
    length of its runs along the last axis. With `from %origin`, the grid starts at that index.
    """

    name = "ub.tile_box"

    FIELDS: ClassVar = ("corner", "sizes", "offset", "rows", "columns")
    AXES: ClassVar = VarConstraint("Axes", base(AxesType))

    tile = operand_def(IndexType())
    extents = operand_def(AXES)
    shape = operand_def(AXES)
    grid = operand_def(AXES)
    origin = opt_operand_def(AXES)
    corner = result_def(AXES)
    sizes = result_def(AXES)
    offset = result_def(IndexType())
    rows = result_def(IndexType())
    columns = result_def(IndexType())

    traits = traits_def(Pure())

    assembly_format = (
        "$tile `of` $extents `,` $shape `,` $grid (`from` $origin^)? attr-dict `:` type($extents)"
    )

    def __init__(
        self,
        tile: SSAValue,
        extents: SSAValue,
        shape: SSAValue,
        grid: SSAValue,
        origin: SSAValue | None = None,
    ):
        result_types = [extents.type, extents.type, *[IndexType()] * 3]
        super().__init__(operands=[tile, extents, shape, grid, origin], result_types=result_types)


@irdl_op_definition
class LoadBoxOp(PipeWork):
    """Loads an input's part of a tile, with a copy that is chosen at run time.

        ub.load_box %x at %corner sizes %sizes of %shape strides %strides to %tile pitch %pitch
            repeat if %flag : !ub.axes<4>, !ub.tile<4096xf32>

    It uses a plain copy if the box consists of evenly spaced rows, and NDDMA otherwise. In UB the
    rows start `pitch` elements apart, and with a pitch of 0 only one row is loaded. An axis of
    stride 0 is filled to the full `shape`, so that later tiles can reuse the data. If `%flag` is
    true, each row is loaded to the length of one register.
    """

    name = "ub.load_box"

    AXES: ClassVar = VarConstraint("Axes", base(AxesType))

    source = operand_def(SameElement.GM)
    corner = operand_def(AXES)
    sizes = operand_def(AXES)
    shape = operand_def(AXES)
    strides = operand_def(AXES)
    tile = operand_def(SameElement.TILE)
    pitch = operand_def(IndexType())
    repeats = operand_def(i1)

    assembly_format = (
        "$source `at` $corner `sizes` $sizes `of` $shape `strides` $strides `to` $tile "
        "`pitch` $pitch `repeat` `if` $repeats attr-dict `:` type($sizes) `,` type($tile)"
    )

    def __init__(
        self,
        source: SSAValue,
        corner: SSAValue,
        sizes: SSAValue,
        shape: SSAValue,
        strides: SSAValue,
        tile: SSAValue,
        pitch: SSAValue,
        repeats: SSAValue,
    ):
        super().__init__(operands=[source, corner, sizes, shape, strides, tile, pitch, repeats])

    def pipe(self) -> Pipe:
        return Pipe.MTE2

    def reads(self) -> Sequence[SSAValue]:
        return (self.source,)

    def writes(self) -> Sequence[SSAValue]:
        return (self.tile,)

    @property
    def needs_nddma(self) -> bool:
        """Tells whether the operands are constants that rule out a plain copy."""
        transfer = self.full_transfer()
        return transfer is not None and not transfer.is_plain(target_of(self))

    def cost(self, model: CostModel) -> Cost:
        if (transfer := self.full_transfer()) is None:
            return model.load(capacity_of(self.tile) * element_of(self.tile.type).bytes)
        return transfer.load_cost(model)

    def full_transfer(self) -> Transfer | None:
        """Returns the transfer of a full tile, if the shape and the strides are constants."""
        shape, strides = constant_axes(self.shape), constant_axes(self.strides)
        if shape is None or strides is None:
            return None
        *outer, last = map(Axis, shape, strides)
        if constant_index(self.repeats):
            last = last._replace(size=target_of(self).lanes)
        pitch = constant_index(self.pitch)
        rows = [axis for axis in outer if pitch != 0 and axis.size > 1]
        return Transfer([*rows, last], element_of(self.tile.type).bytes, pitch or 0)

    def verify_(self) -> None:
        if not (target := target_of(self)).broadcast_in_transfer:
            raise VerifyException(f"{target.name} cannot broadcast in a transfer")
