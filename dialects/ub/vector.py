"""Defines the op for tensor-level instructions, and selects instructions for vector work.

A tensor-level instruction reads and writes whole tiles in UB, and uses no registers.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import I64, IndexType, IntegerAttr, StringAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    VarOperand,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.bcast import is_scalar
from bcast.dialects.bcast.primitives import PRIMITIVES, Typing
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of, find_element
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.ub.copies import full_count, verify_count
from bcast.dialects.ub.storage import TileType, buffer_of, tile_of
from bcast.dialects.utils.indices import constant_index, largest_size
from bcast.shapes.elements import BOOL, ELEMENTS, Element
from bcast.support.numbers import round_down
from bcast.targets import banks
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Instruction, Level, Pipe, Target

_SAMPLED_VERSIONS = 4


def operand_kinds(operands: Iterable[SSAValue]) -> str:
    """Returns a letter for each operand, as in instruction tables: v for vector, s for scalar."""
    return "".join("s" if is_scalar(operand.type) else "v" for operand in operands)


def same_width(written: SSAValue, read: Iterable[SSAValue]) -> list[SSAValue]:
    """Returns the tiles in `read` whose elements have as many bits as those of `written`."""
    return [tile for tile in read if _bits(tile) == _bits(written)]


def _bits(value: SSAValue) -> int:
    of = value.type
    return of.element_bits if isinstance(of, TileType) else 8 * element_of(of).bytes


def _middle_addresses(value: SSAValue, target: Target) -> Sequence[int]:
    """Returns an address for each of the first versions of a tile, or none if it is not placed.

    It is near the middle of the tile, and in the same group of banks as its start.
    """
    if (buffer := buffer_of(value)) is None or buffer.address is None:
        return ()
    assert isinstance(value.type, TileType)
    first = buffer.address.value.data + round_down(value.type.bytes // 2, banks.period(target))
    return [first + n * buffer.bytes for n in range(min(buffer.version_count, _SAMPLED_VERSIONS))]


class InstructionOp(PipeWork, ABC):
    """This is the base of the ops that execute one tensor-level instruction."""

    primitive = prop_def(StringAttr)
    overwrites = opt_prop_def(IntegerAttr[I64])
    taken_as = opt_prop_def(Attribute)

    @property
    @abstractmethod
    def inputs(self) -> VarOperand:
        """Returns the operands, in the order of the instruction's row in the target."""

    @property
    @abstractmethod
    def output(self) -> SSAValue:
        """Returns the tile that receives the result."""

    @property
    def giving(self) -> Attribute | None:
        """Returns the type that a conversion produces, if that is not the output's."""
        return None

    @staticmethod
    def properties_for(
        instruction: Instruction, inputs: Sequence[SSAValue], output: SSAValue
    ) -> dict[str, Attribute | None]:
        """Returns the properties that name the instruction, given these operands."""

        def unless_that_of(value: SSAValue, name: str | None) -> Attribute | None:
            return None if name in (None, element_of(value.type).name) else ELEMENTS[str(name)].type

        tied = None if instruction.overwrites is None else IntegerAttr(instruction.overwrites, i64)
        return {
            "primitive": StringAttr(instruction.computes),
            "overwrites": tied,
            "taken_as": unless_that_of(inputs[-1], instruction.type),
            "giving": unless_that_of(output, instruction.to),
        }

    @property
    def elements(self) -> tuple[list[Element], Element]:
        """Returns the element types that the instruction takes, and the one that it produces."""
        typing, of = self._typing, element_of(self.taken_as or self.inputs[-1].type)
        taken = [BOOL if typing is Typing.CHOICE else of, *[of] * (len(self.inputs) - 1)]
        if typing is Typing.CONVERSION:
            return taken, element_of(self.giving or self.output.type)
        return taken, BOOL if typing is Typing.PREDICATE else of

    @property
    def _typing(self) -> Typing:
        primitive = PRIMITIVES.get(self.primitive.data)
        return Typing.SAME if primitive is None else primitive.typing

    def instruction(self, target: Target) -> Instruction:
        """Returns the entry of the target's instruction table that this op stands for."""
        tied = None if self.overwrites is None else self.overwrites.value.data
        taken, given = self.elements
        to = given.name if self._typing is Typing.CONVERSION else None
        rows = target.rows(Level.TENSOR, self.primitive.data, taken[-1].name, to)
        matching = [row for row in rows if row.overwrites == tied]
        return find_instruction(target, Level.TENSOR, self.primitive.data, self.inputs, matching)

    def pipe(self) -> Pipe:
        return Pipe.V

    def reads(self) -> Sequence[SSAValue]:
        return [value for value in self.inputs if not is_scalar(value.type)]

    def writes(self) -> Sequence[SSAValue]:
        return (self.output,)

    def must_overwrite(self, written: SSAValue) -> SSAValue | None:
        return None if self.overwrites is None else self.inputs[self.overwrites.value.data]

    @property
    def lockstep_operands(self) -> tuple[list[SSAValue], SSAValue | None]:
        """Returns the widest sources, and the output if it is as wide.

        They move through UB at one pace, so a conflict in its banks lasts to the end of the tile.
        """
        if not (sources := self.reads()):
            return [], None
        widest = max(sources, key=_bits)
        return same_width(widest, sources), next(iter(same_width(widest, [self.output])), None)

    def cycles_by_banks(self, target: Target) -> float:
        """Returns how much longer than on average a repeat takes, at the buffers' addresses."""
        if not target.timing.bank_span_bytes:
            return 0
        sources, output = self.lockstep_operands
        placed = [_middle_addresses(each, target) for each in filter(None, (*sources, output))]
        if not placed or not all(placed):
            return 0
        turns, total = math.lcm(*map(len, placed)), 0.0
        for turn in range(turns):
            at = [versions[turn % len(versions)] for versions in placed]
            total += banks.access_cycles(at[: len(sources)], at[-1] if output else None, target)
        return total / turns - banks.mean_access_cycles(len(sources))

    def verified_instruction(self) -> Instruction:
        """Verifies the types and the buffers of the operands, and returns the instruction."""
        named = filter(None, (self.taken_as, self.giving))
        if not self.inputs or None in map(find_element, (*self.inputs.types, *named)):
            raise VerifyException("expected one input or more, and only types of elements")
        instruction, (taken, given) = self.instruction(target_of(self)), self.elements
        for value, element in zip((*self.inputs, self.output), (*taken, given), strict=True):
            bits = 1 if element is BOOL else 8 * element.bytes
            if value.type != element.type if is_scalar(value.type) else _bits(value) != bits:
                wanted = "a mask" if element is BOOL else element.type
                raise VerifyException(f"cannot take {value.type} as {wanted}")
        for tile in (*self.reads(), self.output):
            if not isinstance(tile.type, TileType):
                raise VerifyException(f"expected a tile or a scalar, found {tile.type}")
        if (tied := self.must_overwrite(self.output)) is not None:
            buffers = {
                tile.buffer for tile in map(tile_of, (tied, self.output)) if tile is not None
            }
            if len(buffers - {None}) > 1:
                raise VerifyException("the output must share the buffer of the input it overwrites")
        return instruction


@irdl_op_definition
class ComputeOp(InstructionOp):
    """Executes one tensor-level instruction on the first `count` elements of its tiles.

        ub.compute "mul" %x, %s to %y count %count : (!ub.tile<64xf32>, f32) -> !ub.tile<64xf32>
        ub.compute "add" %x, %i to %j count %count as i32 : (!ub.tile<64xf32>, ...

    With `as`, the inputs are reinterpreted as that type, which must have their width. Without it,
    they are taken as the type of the last input. A conversion produces the type after `giving`,
    which must have the output's width, or else the output's own type. With `overwrites`, the output
    shares the buffer of the input at that position. Bool tiles must be masks, with one bit for each
    element.
    """

    name = "ub.compute"

    giving = opt_prop_def(Attribute)
    inputs = var_operand_def()
    output = operand_def(TileType)
    count = operand_def(IndexType())

    assembly_format = (
        "$primitive $inputs `to` $output `count` $count (`as` $taken_as^)? (`giving` $giving^)? "
        "(`overwrites` $overwrites^)? attr-dict `:` `(` type($inputs) `)` `->` type($output)"
    )

    def __init__(
        self,
        instruction: Instruction,
        inputs: Sequence[SSAValue],
        output: SSAValue,
        count: SSAValue,
    ):
        properties = self.properties_for(instruction, inputs, output)
        super().__init__(operands=[inputs, output, count], properties=properties)

    def may_overwrite(self, written: SSAValue) -> Sequence[SSAValue]:
        return same_width(written, self.reads())

    def cost(self, model: CostModel) -> Cost:
        count, target = full_count(self.count, self.output), model.target
        by_banks = self.cycles_by_banks(target)
        return model.instruction(self.instruction(target), len(self.reads()) + 1, count, by_banks)

    def verify_(self) -> None:
        instruction = self.verified_instruction()
        if (count := constant_index(self.count)) is not None and count % instruction.granule:
            raise VerifyException(f"the count must be a multiple of {instruction.granule}")
        for tile in (*self.reads(), self.output):
            verify_count(largest_size(self.count), tile)


def find_instruction(
    target: Target,
    level: Level,
    primitive: str,
    inputs: Sequence[SSAValue],
    rows: list[Instruction],
) -> Instruction:
    """Returns the first of `rows` that takes vectors and scalars where `inputs` has them."""
    kinds = operand_kinds(inputs)
    if (found := next((row for row in rows if row.operands == kinds), None)) is None:
        raise VerifyException(
            f"{target.name} has no {level} instruction for '{primitive}' on operands '{kinds}'"
        )
    return found
