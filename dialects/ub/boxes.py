"""A tile of a frame that is known only at launch: where it lies, and how an input's part loads."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue
from xdsl.irdl import (
    IRDLOperation,
    VarConstraint,
    base,
    irdl_op_definition,
    operand_def,
    result_def,
    traits_def,
)
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.elements import element_of
from bcast.dialects.indices import constant_index
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.records import target_of
from bcast.dialects.ub.frame import AxesOp, AxesType
from bcast.dialects.ub.storage import SameElement, capacity_of
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Pipe


@irdl_op_definition
class TileBoxOp(IRDLOperation):
    """Finds tile number `tile`, counted row-major over a `grid` of tiles of `shape`.

        %corner, %sizes, %offset, %count = ub.tile_box %tile of %extents, %shape, %grid : ...

    It gives the tile's first index and its size on each axis, and its place in a dense tensor.
    """

    name = "ub.tile_box"

    AXES: ClassVar = VarConstraint("Axes", base(AxesType))

    tile = operand_def(IndexType())
    extents = operand_def(AXES)
    shape = operand_def(AXES)
    grid = operand_def(AXES)
    corner = result_def(AXES)
    sizes = result_def(AXES)
    offset = result_def(IndexType())
    count = result_def(IndexType())

    traits = traits_def(Pure())

    assembly_format = "$tile `of` $extents `,` $shape `,` $grid attr-dict `:` type($extents)"

    def __init__(self, tile: SSAValue, extents: SSAValue, shape: SSAValue, grid: SSAValue):
        result_types = [extents.type, extents.type, IndexType(), IndexType()]
        super().__init__(operands=[tile, extents, shape, grid], result_types=result_types)


@irdl_op_definition
class LoadBoxOp(PipeWork):
    """Loads a strided box by NDDMA, with a software loop over the axes that one cannot take.

    ub.load_box %x at %corner sizes %sizes strides %strides to %tile : !ub.axes<4>, !ub.tile<...>
    """

    name = "ub.load_box"

    AXES: ClassVar = VarConstraint("Axes", base(AxesType))

    source = operand_def(SameElement.GM)
    corner = operand_def(AXES)
    sizes = operand_def(AXES)
    strides = operand_def(AXES)
    tile = operand_def(SameElement.TILE)

    assembly_format = (
        "$source `at` $corner `sizes` $sizes `strides` $strides `to` $tile attr-dict "
        "`:` type($sizes) `,` type($tile)"
    )

    def __init__(self, source: SSAValue, box: TileBoxOp, strides: SSAValue, tile: SSAValue):
        super().__init__(operands=[source, box.corner, box.sizes, strides, tile])

    def pipe(self) -> Pipe:
        return Pipe.MTE2

    def reads(self) -> Sequence[SSAValue]:
        return (self.source,)

    def writes(self) -> Sequence[SSAValue]:
        return (self.tile,)

    def cost(self, model: CostModel) -> Cost:
        axes = [(capacity_of(self.tile), 1)]
        if isinstance(self.sizes.owner, AxesOp) and isinstance(self.strides.owner, AxesOp):
            pairs = zip(self.sizes.owner.indices, self.strides.owner.indices, strict=True)
            axes = [(constant_index(size) or 1, constant_index(step) != 0) for size, step in pairs]
        return model.box(axes, element_of(self.tile.type).bytes)

    def verify_(self) -> None:
        if not (target := target_of(self)).broadcast_in_transfer:
            raise VerifyException(f"{target.name} cannot broadcast in a transfer")
