"""Work on the vector pipe: tensor-level instructions, and vector functions on registers."""

from collections.abc import Iterable, Sequence
from typing import ClassVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import I64, IndexType, IntegerAttr, StringAttr, VectorType, i1, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AnyAttr,
    IRDLOperation,
    ParamAttrConstraint,
    SameVariadicOperandSize,
    irdl_op_definition,
    lazy_traits_def,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    region_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.traits import HasParent, MemoryReadEffect, MemoryWriteEffect, NoTerminator
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.elements import element_of, element_type
from bcast.dialects.indices import largest_size
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.records import target_of
from bcast.dialects.ub.copies import full_count, verify_count
from bcast.dialects.ub.storage import SameElement, TileType, tile_of
from bcast.support.numbers import ceil_div
from bcast.targets.costs import Cost, CostModel, Section
from bcast.targets.model import Instruction, Level, Pipe, Target


def operand_kinds(operands: Iterable[SSAValue]) -> str:
    """As instruction tables spell them: v for a vector, s for a scalar."""
    return "".join("s" if is_scalar(operand.type) else "v" for operand in operands)


def is_spent(op: PrimitiveOp, position: int) -> bool:
    """Whether nothing reads this operand's register after `op`, in this trip or in the next."""
    value = op.inputs[position]
    if is_scalar(value.type) or value.owner.parent is not op.parent:
        return False
    readers = {use.operation for use in value.uses}
    # A bitcast is the same register under a second name.
    if any(map(_is_bitcast, (value.owner, *readers))):
        return False
    earlier: Operation | None = op
    while readers and earlier is not None and earlier is not value.owner:
        readers.discard(earlier)
        earlier = earlier.prev_op
    return not readers


def _is_bitcast(op: Operation | Block) -> bool:
    return isinstance(op, PrimitiveOp) and op.primitive.name == "bitcast"


def _same_width(written: SSAValue, read: Iterable[SSAValue]) -> list[SSAValue]:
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
        return _instruction(target, Level.TENSOR, self.primitive.data, self.inputs, matching)

    def pipe(self) -> Pipe:
        return Pipe.V

    def reads(self) -> Sequence[SSAValue]:
        return [value for value in self.inputs if not is_scalar(value.type)]

    def writes(self) -> Sequence[SSAValue]:
        return (self.output,)

    def may_overwrite(self, written: SSAValue) -> Sequence[SSAValue]:
        return _same_width(written, self.reads())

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


def _instruction(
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


@irdl_op_definition
class VectorFunctionOp(PipeWork):
    """Primitives on registers, as one piece of work. What precedes the sweep is computed once.

    ub.vector_function {
      %one = bcast.splat %c1 : (f32) -> vector<64xf32>
      ub.for_lanes %count {
        %x_1 = ub.load %x : !ub.tile<4096xf32> -> vector<64xf32>
        %y_1 = bcast.div %one, %x_1 : vector<64xf32>
        ub.store %y_1, %y : vector<64xf32> -> !ub.tile<4096xf32>
      }
    }
    """

    name = "ub.vector_function"

    body = region_def("single_block")

    traits = traits_def(NoTerminator())

    assembly_format = "attr-dict-with-keyword $body"

    def __init__(self, body: Block):
        super().__init__(regions=[Region(body)])

    @property
    def sweep(self) -> "ForLanesOp":
        assert isinstance(self.body.block.last_op, ForLanesOp)
        return self.body.block.last_op

    @staticmethod
    def instruction(op: PrimitiveOp, target: Target) -> Instruction:
        """The row for a primitive in it: if there is one, a row that needs no copy first."""
        rows = [
            row if row.overwrites is None or is_spent(op, row.overwrites) else row.after_copy()
            for row in op.rows(target, Level.REGISTER)
        ]
        rows.sort(key=lambda row: row.issue)
        return _instruction(target, Level.REGISTER, op.primitive.name, op.inputs, rows)

    def pipe(self) -> Pipe:
        return Pipe.V

    def reads(self) -> Sequence[SSAValue]:
        loads = (op for op in self.sweep.body.ops if isinstance(op, LoadOp))
        return [tile for op in loads for tile in (op.tile, op.repeated) if tile is not None]

    def writes(self) -> Sequence[SSAValue]:
        return [op.tile for op in self.sweep.body.ops if isinstance(op, StoreOp)]

    def may_overwrite(self, written: SSAValue) -> Sequence[SSAValue]:
        """Those that a trip has finished loading by the time it first stores `written`."""
        loaded: dict[SSAValue, bool] = {}
        stored = False
        for op in self.sweep.body.ops:
            if isinstance(op, LoadOp):
                loaded[op.tile] = not stored
            stored |= isinstance(op, StoreOp) and op.tile is written
        return _same_width(written, (tile for tile, in_time in loaded.items() if in_time))

    def cost(self, model: CostModel) -> Cost:
        ops = list(self.sweep.body.ops)
        primitives = [op for op in ops if isinstance(op, PrimitiveOp)]
        accesses = sum(isinstance(op, LoadOp | StoreOp) for op in ops)
        instructions = [self.instruction(op, model.target) for op in primitives]
        trips = ceil_div(full_count(self.sweep.count, self.writes()[0]), model.target.lanes)
        return model.vector_function([Section(instructions, accesses, trips)])

    def verify_(self) -> None:
        target = target_of(self)
        if not target.register_chains:
            raise VerifyException(f"{target.name} has no vector functions")
        if not isinstance(self.body.block.last_op, ForLanesOp) or not self.writes():
            raise VerifyException("expected a body that ends in a ub.for_lanes with a store")
        for op in self.body.walk():
            if isinstance(op, PrimitiveOp | LoadOp):
                register = op.results[0].type
                if not isinstance(register, VectorType) or register.get_shape() != (target.lanes,):
                    raise VerifyException(f"expected {target.lanes} lanes, found {register}")
                if isinstance(op, PrimitiveOp):
                    self.instruction(op, target)
            elif op is not self.sweep and not isinstance(op, StoreOp | arith.ConstantOp):
                raise VerifyException(f"a vector function cannot hold {op.name}")
        for op in self.sweep.body.ops:
            if isinstance(op, LoadOp | StoreOp):
                verify_count(largest_size(self.sweep.count), op.tile)


@irdl_op_definition
class ForLanesOp(IRDLOperation):
    """Sweeps the first `count` elements of the tiles, a register at a time, masking the tail."""

    name = "ub.for_lanes"

    count = operand_def(IndexType())
    body = region_def("single_block")

    traits = traits_def(NoTerminator(), HasParent(VectorFunctionOp))

    assembly_format = "$count attr-dict-with-keyword $body"

    def __init__(self, count: SSAValue, body: Block):
        super().__init__(operands=[count], regions=[Region(body)])


class _RegisterAccess(IRDLOperation):
    REGISTER: ClassVar = ParamAttrConstraint(
        VectorType, (SameElement.ELEMENT, AnyAttr(), AnyAttr())
    )

    traits = lazy_traits_def(lambda: (HasParent(ForLanesOp),))


@irdl_op_definition
class LoadOp(_RegisterAccess):
    """Loads the sweep's current lanes, all of them whatever the mask.

    A narrow element takes the low bits of its 32-bit lane, and bytes of bool become a mask.

        %x_1 = ub.load %x or %x_once : !ub.tile<64xf32> if %x_is_broadcast : ...

    If that condition holds, every trip loads the first lanes of the second tile instead.
    """

    name = "ub.load"

    tile = operand_def(SameElement.TILE)
    repeated = opt_operand_def(SameElement.TILE)
    when = opt_operand_def(i1)
    register = result_def(_RegisterAccess.REGISTER)

    traits = traits_def(MemoryReadEffect())
    irdl_options = (SameVariadicOperandSize(),)

    assembly_format = (
        "$tile (`or` $repeated^ `:` type($repeated) `if` $when)? attr-dict "
        "`:` type($tile) `->` type($register)"
    )

    def __init__(
        self,
        tile: SSAValue,
        register_type: Attribute,
        repeated: SSAValue | None = None,
        when: SSAValue | None = None,
    ):
        super().__init__(operands=[tile, repeated, when], result_types=[register_type])


@irdl_op_definition
class StoreOp(_RegisterAccess):
    """Stores the sweep's current lanes, under its mask."""

    name = "ub.store"

    register = operand_def(_RegisterAccess.REGISTER)
    tile = operand_def(SameElement.TILE)

    traits = traits_def(MemoryWriteEffect())

    assembly_format = "$register `,` $tile attr-dict `:` type($register) `->` type($tile)"

    def __init__(self, register: SSAValue, tile: SSAValue):
        super().__init__(operands=[register, tile])
