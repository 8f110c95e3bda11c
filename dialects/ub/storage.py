"""Defines tensors in GM, on-chip buffers, and the tiles that buffers hold."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

from xdsl.dialects.builtin import (
    I64,
    ContainerType,
    DenseArrayBase,
    IndexType,
    IntAttr,
    IntegerAttr,
    NoneAttr,
    StringAttr,
    UnitAttr,
    i1,
    i32,
    i64,
)
from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import (
    AnyAttr,
    AttrConstraint,
    AttrSizedOperandSegments,
    BaseAttr,
    IRDLOperation,
    ParamAttrConstraint,
    ParsePropInAttrDict,
    VarConstraint,
    base,
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.traits import MemoryAllocEffect, Pure
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of, find_element
from bcast.dialects.interfaces import GlobalTensorType
from bcast.dialects.utils.indices import constant_index
from bcast.shapes.elements import ELEMENTS, MATMUL_ONLY
from bcast.support.numbers import ceil_div


def verify_element(element: Attribute) -> None:
    """Checks that element-wise work supports this element type."""
    if find_element(element) not in ELEMENTS.values():
        raise VerifyException(f"unsupported element type {element}")


@irdl_attr_definition
class GmType(ParametrizedAttribute, TypeAttribute, GlobalTensorType):
    """A value of this type is a dense tensor in global memory: `!ub.gm<f32>`.

    It has no shape, and is addressed by an offset in elements.
    """

    name = "ub.gm"

    element: Attribute

    def get_element_type(self) -> Attribute:
        return self.element

    def verify(self) -> None:
        if find_element(self.element) not in MATMUL_ONLY.values():
            verify_element(self.element)


@irdl_attr_definition
class BufferType(ParametrizedAttribute, TypeAttribute):
    """A value of this type is a piece of on-chip memory, which several tiles may share."""

    name = "ub.buffer"


class OnChipType(ParametrizedAttribute, TypeAttribute, ContainerType[Attribute]):
    """This is the base of tile types. It gives buffer assignment a memory, size and alignment."""

    MEMORY: ClassVar[str]

    @property
    @abstractmethod
    def bytes(self) -> int: ...

    @property
    def alignment(self) -> int:
        """Returns the alignment in bytes that the tile needs, beyond a buffer's usual block."""
        return 1


@irdl_attr_definition
class TileType(OnChipType):
    """A value of this type is room in UB for one value's part of a tile: `!ub.tile<4096xf32>`.

    The type gives only the capacity in elements. The ops that use the tile say how it is laid out.
    A bool takes one byte, as it does in GM. In a mask it takes one bit: `!ub.tile<4096xi1, mask>`.
    """

    name = "ub.tile"

    MEMORY: ClassVar = "UB"

    capacity: IntAttr
    element: Attribute
    mask: UnitAttr | NoneAttr

    def __init__(self, capacity: IntAttr, element: Attribute, is_mask: bool = False):
        super().__init__(capacity, element, UnitAttr() if is_mask else NoneAttr())

    def get_element_type(self) -> Attribute:
        return self.element

    @property
    def is_mask(self) -> bool:
        return isinstance(self.mask, UnitAttr)

    @property
    def element_bits(self) -> int:
        return 1 if self.is_mask else 8 * element_of(self).bytes

    @property
    def bytes(self) -> int:
        return ceil_div(self.capacity.data * self.element_bits, 8)

    def verify(self) -> None:
        verify_element(self.element)
        if self.capacity.data < 1:
            raise VerifyException("a tile holds at least one element")
        if self.is_mask and self.element != i1:
            raise VerifyException("a mask holds elements of type i1")

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        start = parser.pos
        with parser.in_angle_brackets():
            shape, element = parser.parse_ranked_shape()
            is_mask = parser.parse_optional_punctuation(",") and parser.parse_keyword("mask")
        if len(shape) != 1:
            parser.raise_error("expected one extent, as in !ub.tile<4096xf32>", start)
        return IntAttr(shape[0]), element, UnitAttr() if is_mask else NoneAttr()

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{self.capacity.data}x{self.element}{', mask' * self.is_mask}>")


@dataclass(frozen=True)
class SameElement:
    """These constraints make an op's GM tensor and its tile have the same element type."""

    ELEMENT: ClassVar = VarConstraint("Element", AnyAttr())
    GM: ClassVar[AttrConstraint[GmType]] = ParamAttrConstraint(GmType, (ELEMENT,))
    TILE: ClassVar[AttrConstraint[TileType]] = ParamAttrConstraint(
        TileType, (AnyAttr(), ELEMENT, base(NoneAttr))
    )


@irdl_op_definition
class BufferOp(IRDLOperation):
    """Allocates on-chip memory: `versions` copies of `size` bytes, contiguous from `address`.

        %b0 = ub.buffer 16384 bytes {versions = 2, address = 0}

    Successive iterations of a loop use the versions in turn, so two versions are double buffering.
    `memory` names the memory, which is UB by default.
    """

    name = "ub.buffer"

    size = prop_def(IntegerAttr[I64])
    versions = prop_def(IntegerAttr[I64], default_value=IntegerAttr(1, i64))
    address = opt_prop_def(IntegerAttr[I64])
    memory = prop_def(StringAttr, default_value=StringAttr("UB"))
    buffer = result_def(BufferType())

    traits = traits_def(MemoryAllocEffect())
    irdl_options = (ParsePropInAttrDict(),)

    assembly_format = "$size `bytes` attr-dict"

    def __init__(self, size: int, memory: str = TileType.MEMORY):
        properties = {"size": IntegerAttr(size, i64), "memory": StringAttr(memory)}
        super().__init__(result_types=[BufferType()], properties=properties)

    @property
    def bytes(self) -> int:
        return self.size.value.data

    @property
    def version_count(self) -> int:
        return self.versions.value.data

    @property
    def tiles(self) -> list["TileOp"]:
        """Returns the tiles in this buffer, in the order of their declarations."""
        held = {op for use in self.buffer.uses if isinstance(op := use.operation, TileOp)}
        if len(held) < 2:
            return list(held)
        assert self.parent is not None
        declared = (op for op in self.parent.walk() if op in held and isinstance(op, TileOp))
        return list(islice(declared, len(held)))

    def verify_(self) -> None:
        target = target_of(self)
        if self.bytes < 1 or self.version_count < 1:
            raise VerifyException("the size and the versions must be positive")
        if (capacity := target.memories.get(self.memory.data)) is None:
            raise VerifyException(f"{target.name} has no memory '{self.memory.data}'")
        if self.address is not None:
            start = self.address.value.data
            if start < 0 or start % target.block_bytes or self.bytes % target.block_bytes:
                raise VerifyException(f"address and size must be multiples of {target.block_bytes}")
            if (end := start + self.bytes * self.version_count) > capacity:
                raise VerifyException(f"ends at {end}, past the {capacity} bytes of its memory")


@irdl_op_definition
class TileOp(IRDLOperation):
    """Declares the tile of one value.

        %x = ub.tile in %b0 : !ub.tile<4096xf32>
        %bias = ub.tile in %b1 kept if %true : !ub.tile<4096xf32>
        %sums = ub.tile in %b2 carried : !ub.tile<64xf32>

    Buffer assignment adds the buffer, which other tiles may share. If the condition after `kept if`
    is true, the tile is loop-invariant: only a loop's first iteration writes it, and the later ones
    read what that left. A `carried` tile holds what an iteration writes until a later one writes it
    again, so it has a buffer of its own, with one version.
    """

    name = "ub.tile"

    buffer = opt_operand_def(BufferType())
    kept = opt_operand_def(i1)
    carried = opt_prop_def(UnitAttr)
    tile = result_def(OnChipType)

    traits = traits_def(MemoryAllocEffect())
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    assembly_format = (
        "(`in` $buffer^)? (`kept` `if` $kept^)? (`carried` $carried^)? attr-dict `:` type($tile)"
    )

    def __init__(self, tile_type: OnChipType, kept: SSAValue | None = None, carried: bool = False):
        properties = {"carried": UnitAttr() if carried else None}
        super().__init__(operands=[None, kept], result_types=[tile_type], properties=properties)

    def place_in(self, buffer_op: BufferOp) -> None:
        kept = [] if self.kept is None else [self.kept]
        self.operands = [buffer_op.buffer, *kept]
        self.properties[AttrSizedOperandSegments.attribute_name] = DenseArrayBase.from_list(
            i32, [1, len(kept)]
        )

    @property
    def is_always_invariant(self) -> bool:
        """Tells whether the tile is known at compile time to be loop-invariant."""
        # This is much faster than reading `kept`, which is the last operand if there is one.
        operands = self.operands
        return len(operands) > 0 and bool(constant_index(operands[-1]))

    @property
    def buffer_op(self) -> BufferOp:
        """Returns the op that allocates the tile's buffer, which must have been assigned."""
        buffer = self.operands[0].owner
        assert isinstance(buffer, BufferOp)
        return buffer

    def verify_(self) -> None:
        if self.buffer is None:
            return
        if not isinstance(self.buffer.owner, BufferOp):
            raise VerifyException("the buffer must come from ub.buffer")
        if (needed := self.tile.type.bytes) > self.buffer_op.bytes:
            raise VerifyException(
                f"needs {needed} bytes, but its buffer has {self.buffer_op.bytes}"
            )
        self._verify_place(self.tile.type, self.buffer_op)
        if self.kept is not None and len(self.buffer_op.tiles) > 1:
            raise VerifyException("a loop-invariant ('kept') tile needs a buffer of its own")
        if (
            self.carried is not None
            and len(self.buffer_op.tiles) * self.buffer_op.version_count > 1
        ):
            raise VerifyException("a 'carried' tile needs a buffer of its own, with one version")

    @staticmethod
    def _verify_place(layout: OnChipType, buffer_op: BufferOp) -> None:
        # A loop that is only input to the scheduler may put a `!ub.tile` in any memory.
        if not isinstance(layout, TileType) and buffer_op.memory.data != layout.MEMORY:
            raise VerifyException(f"belongs in {layout.MEMORY}, not in {buffer_op.memory.data}")
        starts = (
            () if buffer_op.address is None else (buffer_op.address.value.data, buffer_op.bytes)
        )
        if any(each % layout.alignment for each in starts[: buffer_op.version_count]):
            raise VerifyException(f"each version must start on a multiple of {layout.alignment}")


class TileView(IRDLOperation):
    """This is the base of ops whose result aliases their first operand, which is a tile."""


@irdl_op_definition
class VersionOp(TileView):
    """Selects one version of a tile's buffer, and gives the tile in that version.

        %x_1 = ub.version %x[%slot] : !ub.tile<4096xf32>

    A tile that is used directly refers to version 0.
    """

    name = "ub.version"

    TILE: ClassVar = VarConstraint("Tile", BaseAttr(OnChipType))  # type: ignore[type-abstract]

    tile = operand_def(TILE)
    slot = operand_def(IndexType())
    version = result_def(TILE)

    traits = traits_def(Pure())

    assembly_format = "$tile `[` $slot `]` attr-dict `:` type($tile)"

    def __init__(self, tile: SSAValue, slot: SSAValue):
        super().__init__(operands=[tile, slot], result_types=[tile.type])

    def verify_(self) -> None:
        if not isinstance(self.tile.owner, TileOp) or self.tile.owner.buffer is None:
            raise VerifyException("expected a ub.tile that has a buffer")


def tile_of(value: SSAValue) -> TileOp | None:
    """Returns the op that declares the tile `value`, looking through views.

    It returns None for a tensor that is an argument of the kernel.
    """
    while isinstance(value.owner, TileView):
        value = value.owner.operands[0]
    return value.owner if isinstance(value.owner, TileOp) else None


def buffer_of(value: SSAValue) -> BufferOp | None:
    """Returns the op that allocates the buffer of the tile `value`, if it has one yet."""
    tile = tile_of(value)
    owner = buffer.owner if tile is not None and (buffer := tile.buffer) is not None else None
    return owner if isinstance(owner, BufferOp) else None


def capacity_of(value: SSAValue) -> int:
    """Returns the number of elements that a tile can hold."""
    assert isinstance(value.type, TileType)
    return value.type.capacity.data
