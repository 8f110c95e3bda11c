"""Transfers between GM and UB. Offsets, sizes and strides count elements."""

import math
from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import HasParent
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.elements import element_of, element_type
from bcast.dialects.indices import constant_index, largest_size
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.records import target_of
from bcast.dialects.ub.storage import SameElement, capacity_of
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Pipe

_NDDMA_SOURCE_STRIDES = range(2**40)


def full_count(count: SSAValue, tile: SSAValue) -> int:
    """How many elements an op works on when its tile is full."""
    return largest_size(count) or capacity_of(tile)


def verify_count(count: int | None, tile: SSAValue) -> None:
    if count is not None and not 0 < count <= capacity_of(tile):
        raise VerifyException(f"works on {count} elements, but its tile holds {capacity_of(tile)}")


class _Load(PipeWork):
    """Its operands begin with the source, the offset and the tile."""

    def pipe(self) -> Pipe:
        return Pipe.MTE2

    def reads(self) -> Sequence[SSAValue]:
        return self.operands[:1]

    def writes(self) -> Sequence[SSAValue]:
        return self.operands[2:3]


@irdl_op_definition
class CopyInOp(_Load):
    """Loads consecutive elements. It also overwrites the rest of its last block in UB.

    ub.copy_in %x[%offset] to %tile count %count : !ub.tile<4096xf32>
    """

    name = "ub.copy_in"

    source = operand_def(SameElement.GM)
    offset = operand_def(IndexType())
    tile = operand_def(SameElement.TILE)
    count = operand_def(IndexType())

    assembly_format = "$source `[` $offset `]` `to` $tile `count` $count attr-dict `:` type($tile)"

    def __init__(self, source: SSAValue, offset: SSAValue, tile: SSAValue, count: SSAValue):
        super().__init__(operands=[source, offset, tile, count])

    def cost(self, model: CostModel) -> Cost:
        size = full_count(self.count, self.tile) * element_of(self.tile.type).bytes
        return model.load(size)

    def verify_(self) -> None:
        verify_count(largest_size(self.count), self.tile)


@irdl_op_definition
class NdDmaOp(_Load):
    """Loads a strided box, outermost axis first, and packs it from element `at` of the tile.

    ub.nddma %x[%offset] sizes [%rows, %c64] strides [%c1, %c0] to %tile : !ub.tile<4096xf32>
    """

    name = "ub.nddma"

    source = operand_def(SameElement.GM)
    offset = operand_def(IndexType())
    tile = operand_def(SameElement.TILE)
    sizes = var_operand_def(IndexType())
    strides = var_operand_def(IndexType())
    at = opt_operand_def(IndexType())

    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    assembly_format = (
        "$source `[` $offset `]` `sizes` ` ` `[` $sizes `]` `strides` ` ` `[` $strides `]` "
        "`to` $tile (`at` $at^)? attr-dict `:` type($tile)"
    )

    def __init__(
        self,
        source: SSAValue,
        offset: SSAValue,
        tile: SSAValue,
        sizes: Sequence[SSAValue],
        strides: Sequence[SSAValue],
        at: SSAValue | None = None,
    ):
        super().__init__(operands=[source, offset, tile, sizes, strides, at])

    def cost(self, model: CostModel) -> Cost:
        sizes = [largest_size(size) or 0 for size in self.sizes]
        axes = [
            (size, constant_index(step) or 0)
            for size, step in zip(sizes, self.strides, strict=True)
        ]
        is_known = 0 not in sizes
        return model.box(
            axes if is_known else [(capacity_of(self.tile), 0)], element_of(self.tile.type).bytes
        )

    def verify_(self) -> None:
        target = target_of(self)
        if not target.broadcast_in_transfer:
            raise VerifyException(f"{target.name} cannot broadcast in a transfer")
        if len(self.sizes) != len(self.strides):
            raise VerifyException(f"has {len(self.sizes)} sizes but {len(self.strides)} strides")
        if not 1 <= len(self.sizes) <= target.transfer_max_dims:
            raise VerifyException(
                f"has {len(self.sizes)} axes, but a transfer takes 1 to {target.transfer_max_dims}"
            )
        for stride in map(constant_index, self.strides):
            if stride is not None and stride not in _NDDMA_SOURCE_STRIDES:
                raise VerifyException(f"stride {stride} does not fit the 40-bit field")
        sizes = [size for size in map(largest_size, self.sizes) if size is not None]
        verify_count(math.prod(sizes), self.tile)


@irdl_op_definition
class CopyOutOp(PipeWork):
    """Stores consecutive elements, and nothing beyond them.

    ub.copy_out %tile to %y[%offset] count %count : !ub.tile<4096xf32>
    """

    name = "ub.copy_out"

    tile = operand_def(SameElement.TILE)
    destination = operand_def(SameElement.GM)
    offset = operand_def(IndexType())
    count = operand_def(IndexType())

    assembly_format = (
        "$tile `to` $destination `[` $offset `]` `count` $count attr-dict `:` type($tile)"
    )

    def __init__(self, tile: SSAValue, destination: SSAValue, offset: SSAValue, count: SSAValue):
        super().__init__(operands=[tile, destination, offset, count])

    def pipe(self) -> Pipe:
        return Pipe.MTE3

    def reads(self) -> Sequence[SSAValue]:
        return (self.tile,)

    def writes(self) -> Sequence[SSAValue]:
        return (self.destination,)

    def cost(self, model: CostModel) -> Cost:
        size = full_count(self.count, self.tile) * element_of(self.tile.type).bytes
        return model.store(size)

    def verify_(self) -> None:
        verify_count(largest_size(self.count), self.tile)


@irdl_op_definition
class ReadScalarOp(PipeWork):
    """Reads the first element of a tensor. The core has the value before it issues more work.

    %lr_1 = ub.read_scalar %lr : f32
    """

    name = "ub.read_scalar"

    source = operand_def(SameElement.GM)
    value = result_def(SameElement.ELEMENT)

    traits = traits_def(HasParent(FuncOp))

    assembly_format = "$source attr-dict `:` type($value)"

    def __init__(self, source: SSAValue):
        super().__init__(operands=[source], result_types=[element_type(source.type)])

    def pipe(self) -> Pipe:
        return Pipe.S

    def reads(self) -> Sequence[SSAValue]:
        return (self.source,)

    def writes(self) -> Sequence[SSAValue]:
        return ()

    def cost(self, model: CostModel) -> Cost:
        return model.load(element_of(self.value.type).bytes)
