"""Tensor-level instructions, and how work on the vector pipe finds its instruction."""

from collections.abc import Iterable, Sequence

from xdsl.dialects.builtin import I64, IndexType, IntegerAttr, StringAttr, i64
from xdsl.ir import SSAValue
from xdsl.irdl import (
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    var_operand_def,
)
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.bcast import is_scalar
from bcast.dialects.elements import element_of, element_type
from bcast.dialects.indices import largest_size
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.records import target_of
from bcast.dialects.ub.copies import full_count, verify_count
from bcast.dialects.ub.storage import TileType, tile_of
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Instruction, Level, Pipe, Target


def operand_kinds(operands: Iterable[SSAValue]) -> str:
    """As instruction tables spell them: v for a vector, s for a scalar."""
    return "".join("s" if is_scalar(operand.type) else "v" for operand in operands)


def same_width(written: SSAValue, read: Iterable[SSAValue]) -> list[SSAValue]:
    width = element_of(written.type).bytes
    return [tile for tile in read if element_of(tile.type).bytes == width]


@irdl_op_definition
class ComputeOp(PipeWork):
    """One tensor-level instruction. With `overwrites`, the output shares that input's buffer.

    ub.compute "mul" %x, %s to %y count %count : (!ub.tile<64xf32>, f32) -> !ub.tile<64xf32>
    """

    name = "ub.compute"

    primitive = prop_def(StringAttr)
    overwrites = opt_prop_def(IntegerAttr[I64])
    inputs = var_operand_def()
    output = operand_def(TileType)
    count = operand_def(IndexType())

    assembly_format = (
        "$primitive $inputs `to` $output `count` $count (`overwrites` $overwrites^)? attr-dict "
        "`:` `(` type($inputs) `)` `->` type($output)"
    )

    def __init__(
        self,
        instruction: Instruction,
        inputs: Sequence[SSAValue],
        output: SSAValue,
        count: SSAValue,
    ):
        tied = None if instruction.overwrites is None else IntegerAttr(instruction.overwrites, i64)
        properties = {"primitive": StringAttr(instruction.computes), "overwrites": tied}
        super().__init__(operands=[inputs, output, count], properties=properties)

    def instruction(self, target: Target) -> Instruction:
        tied = None if self.overwrites is None else self.overwrites.value.data
        rows = target.rows(Level.TENSOR, self.primitive.data, element_of(self.output.type).name)
        matching = [row for row in rows if row.overwrites == tied]
        return find_instruction(target, Level.TENSOR, self.primitive.data, self.inputs, matching)

    def pipe(self) -> Pipe:
        return Pipe.V

    def reads(self) -> Sequence[SSAValue]:
        return [value for value in self.inputs if not is_scalar(value.type)]

    def writes(self) -> Sequence[SSAValue]:
        return (self.output,)

    def may_overwrite(self, written: SSAValue) -> Sequence[SSAValue]:
        return same_width(written, self.reads())

    def must_overwrite(self, written: SSAValue) -> SSAValue | None:
        return None if self.overwrites is None else self.inputs[self.overwrites.value.data]

    def cost(self, model: CostModel) -> Cost:
        count = full_count(self.count, self.output)
        return model.instruction(self.instruction(model.target), len(self.reads()) + 1, count)

    def verify_(self) -> None:
        self.instruction(target_of(self))
        if any(element_type(value.type) != element_type(self.output.type) for value in self.inputs):
            raise VerifyException("the inputs and the output must have one element type")
        for tile in (*self.reads(), self.output):
            if not isinstance(tile.type, TileType):
                raise VerifyException(f"expected a tile or a scalar, found {tile.type}")
            verify_count(largest_size(self.count), tile)
        if (tied := self.must_overwrite(self.output)) is not None:
            buffers = {
                tile.buffer for tile in map(tile_of, (tied, self.output)) if tile is not None
            }
            if len(buffers - {None}) > 1:
                raise VerifyException("the output must share the buffer of the input it overwrites")


def find_instruction(
    target: Target,
    level: Level,
    primitive: str,
    inputs: Sequence[SSAValue],
    rows: list[Instruction],
) -> Instruction:
    kinds = operand_kinds(inputs)
    if (found := next((row for row in rows if row.operands == kinds), None)) is None:
        raise VerifyException(
            f"{target.name} has no {level} instruction for '{primitive}' on operands '{kinds}'"
        )
    return found
