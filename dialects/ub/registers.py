"""Defines vector functions, with the loops, loads and stores that they contain.

A vector function loops over a tile one register at a time, and keeps its intermediate values in
registers. The arithmetic in it consists of `bcast` primitives on `vector` types.
"""

from collections.abc import Mapping, Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, VectorType, i1
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.irdl import (
    AnyAttr,
    AttrSizedOperandSegments,
    IRDLOperation,
    ParamAttrConstraint,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    region_def,
    result_def,
    traits_def,
)
from xdsl.traits import HasAncestor, HasParent, MemoryReadEffect, MemoryWriteEffect, NoTerminator
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.ub.copies import full_count, verify_count, verify_pitch
from bcast.dialects.ub.storage import SameElement
from bcast.dialects.ub.vector import find_instruction, same_width
from bcast.dialects.utils.indices import constant_index, largest_size
from bcast.support.numbers import ceil_div
from bcast.targets.costs import Cost, CostModel, Section
from bcast.targets.model import Instruction, Level, Pipe, Target


def is_last_use(op: PrimitiveOp, position: int) -> bool:
    """Tells whether `op` is the last reader of an operand's register, so it may overwrite it.

    A register that is defined outside the loop is read again by the next iteration.
    """
    value = op.inputs[position]
    if is_scalar(value.type) or value.owner.parent is not op.parent:
        return False
    # A value with many readers usually has the next one close by, so look there before listing all.
    later = op.next_op
    for _ in value.uses:
        if later is not None and value in later.operands:
            return False
        later = later and later.next_op
    readers = {use.operation for use in value.uses}
    # A bitcast is the same register under a second name.
    if any(map(_is_bitcast, (value.owner, *readers))):
        return False
    # Walk backwards to tick off earlier readers, and forwards to stop as soon as a later one shows.
    earlier: Operation | None = op
    while readers and earlier is not None and earlier is not value.owner and later not in readers:
        readers.discard(earlier)
        earlier, later = earlier.prev_op, later and later.next_op
    return not readers


def computed_from(register: SSAValue) -> set[SSAValue]:
    """Returns `register` and every register from which it is computed, directly or not."""
    found, pending = {register}, [register]
    while pending:
        if isinstance(op := pending.pop().owner, PrimitiveOp):
            new = {value for value in op.inputs if not is_scalar(value.type)} - found
            found |= new
            pending += new
    return found


def chain_depth(instructions: Mapping[PrimitiveOp, Instruction]) -> int:
    """Returns the most instructions that follow each other on a path through these ops."""
    depths: dict[SSAValue, int] = {}
    for op, instruction in instructions.items():
        before = max((depths.get(value, 0) for value in op.inputs), default=0)
        depths[op.result] = before + bool(instruction.issue)
    return max(depths.values(), default=0)


def _is_bitcast(op: Operation | Block) -> bool:
    return isinstance(op, PrimitiveOp) and op.primitive.name == "bitcast"


@irdl_op_definition
class VectorFunctionOp(PipeWork):
    """Runs primitives on registers, as one piece of work on the vector pipe.

        ub.vector_function {
          %one = bcast.splat %c1 : (f32) -> vector<64xf32>
          ub.for_lanes %count {
            %x_1 = ub.load %x : !ub.tile<4096xf32> -> vector<64xf32>
            %y_1 = bcast.div %one, %x_1 : vector<64xf32>
            ub.store %y_1, %y : vector<64xf32> -> !ub.tile<4096xf32>
          }
        }

    The body ends in a `ub.for_lanes`, or in a `ub.for_rows` that ends in one. The ops before each
    loop compute the values that are invariant in it.
    """

    name = "ub.vector_function"

    body = region_def("single_block")

    traits = traits_def(NoTerminator())

    assembly_format = "attr-dict-with-keyword $body"

    def __init__(self, body: Block):
        super().__init__(regions=[Region(body)])

    @property
    def rows(self) -> "ForRowsOp | None":
        """Returns the loop over rows, if the function has one."""
        last = self.body.block.last_op
        return last if isinstance(last, ForRowsOp) else None

    @property
    def lane_loop(self) -> "ForLanesOp":
        """Returns the innermost loop, which goes along a row."""
        last = (self.rows or self).body.block.last_op
        assert isinstance(last, ForLanesOp)
        return last

    @property
    def accesses(self) -> list["RegisterAccess"]:
        """Returns the function's loads and stores, in order."""
        loops = filter(None, (self, self.rows, self.lane_loop))
        return [
            op
            for loop in loops
            for op in loop.regions[0].ops
            if isinstance(op, LoadOp | LoadSplatOp | StoreOp)
        ]

    @staticmethod
    def instruction(op: PrimitiveOp, target: Target) -> Instruction:
        """Selects the cheapest instruction for a primitive in a vector function.

        An instruction that overwrites a live operand is priced with the copy that it needs first.
        """
        rows = [
            row if row.overwrites is None or is_last_use(op, row.overwrites) else row.after_copy()
            for row in op.rows(target, Level.REGISTER)
        ]
        rows.sort(key=lambda row: row.issue)
        return find_instruction(target, Level.REGISTER, op.primitive.name, op.inputs, rows)

    def pipe(self) -> Pipe:
        return Pipe.V

    def reads(self) -> Sequence[SSAValue]:
        return [op.tile for op in self.accesses if not isinstance(op, StoreOp)]

    def writes(self) -> Sequence[SSAValue]:
        return [op.tile for op in self.lane_loop.body.ops if isinstance(op, StoreOp)]

    def may_overwrite(self, written: SSAValue) -> Sequence[SSAValue]:
        """Returns the inputs laid out like `written` that are loaded only before it is stored."""
        accesses = self.accesses
        store = next(op for op in accesses if isinstance(op, StoreOp) and op.tile is written)
        stored, is_safe = False, dict[SSAValue, bool]()
        for op in accesses:
            if not isinstance(op, StoreOp):
                is_alike = isinstance(op, LoadOp) and not op.repeats and op.pitch is store.pitch
                is_safe[op.tile] = is_safe.get(op.tile, True) and is_alike and not stored
            stored |= op is store
        return same_width(written, (tile for tile, safe in is_safe.items() if safe))

    def sources_of(self, written: SSAValue) -> Sequence[SSAValue]:
        accesses = self.accesses
        store = next(op for op in accesses if isinstance(op, StoreOp) and op.tile is written)
        used = computed_from(store.register)
        loads = [op for op in accesses if not isinstance(op, StoreOp)]
        unused = {op.tile for op in loads if op.register not in used}
        return [op.tile for op in loads if op.tile not in unused]

    def cost(self, model: CostModel) -> Cost:
        def section(loop: Operation, times: int) -> Section:
            ops = list(loop.regions[0].ops)
            primitives = (op for op in ops if isinstance(op, PrimitiveOp))
            rows = {op: self.instruction(op, model.target) for op in primitives}
            accesses = sum(isinstance(op, LoadOp | LoadSplatOp | StoreOp) for op in ops)
            return Section(list(rows.values()), accesses, times, chain_depth(rows))

        rows = 1 if self.rows is None else largest_size(self.rows.count) or 1
        iterations = ceil_div(
            full_count(self.lane_loop.count, self.writes()[0]), model.target.lanes
        )
        loops = (self, 1), (self.rows, rows), (self.lane_loop, rows * iterations)
        return model.vector_function(section(loop, times) for loop, times in loops if loop)

    def verify_(self) -> None:
        target = target_of(self)
        if not target.register_chains:
            raise VerifyException(f"{target.name} has no vector functions")
        if not isinstance((self.rows or self).body.block.last_op, ForLanesOp) or not self.writes():
            raise VerifyException("expected a body that ends in a ub.for_lanes with a store")
        for op in self.body.walk():
            registers = (each for each in op.operands if isinstance(each.type, VectorType))
            if not all(self.is_ancestor(each.owner) for each in registers):
                raise VerifyException(f"holds a {op.name} that reads a register from outside it")
            if isinstance(op, PrimitiveOp | LoadOp | LoadSplatOp):
                register = op.results[0].type
                if not isinstance(register, VectorType) or register.get_shape() != (target.lanes,):
                    raise VerifyException(f"expected {target.lanes} lanes, found {register}")
                if isinstance(op, PrimitiveOp):
                    self.instruction(op, target)
            elif op not in (self.rows, self.lane_loop) and not isinstance(
                op, StoreOp | MemoryBarrierOp | arith.ConstantOp
            ):
                raise VerifyException(f"a vector function cannot hold {op.name}")
        for op in self.accesses:
            self._verify_access(op)

    def _verify_access(self, op: "RegisterAccess") -> None:
        rows = None if self.rows is None else largest_size(self.rows.count)
        pitch = None if op.pitch is None else constant_index(op.pitch)
        if op.pitch is not None and (self.rows is None or op.parent_op() is self):
            raise VerifyException(f"{op.name} has a pitch, but is not in a ub.for_rows")
        if isinstance(op, StoreOp) and self.rows is not None and (op.pitch is None or pitch == 0):
            raise VerifyException("a store in ub.for_rows needs a pitch")
        if isinstance(op, LoadSplatOp):
            verify_count(1, op.tile, rows, pitch)
        else:
            verify_count(largest_size(self.lane_loop.count), op.tile, rows, pitch)
            verify_pitch(pitch, op.tile, op)


class _Loop(IRDLOperation):
    count = operand_def(IndexType())
    body = region_def("single_block")

    assembly_format = "$count attr-dict-with-keyword $body"

    def __init__(self, count: SSAValue, body: Block):
        super().__init__(operands=[count], regions=[Region(body)])


@irdl_op_definition
class ForRowsOp(_Loop):
    """Runs its body once for each of `count` rows.

        ub.for_rows %rows { ... }

    Each load or store with a `pitch` advances by that many elements from one row to the next.
    """

    name = "ub.for_rows"

    traits = traits_def(NoTerminator(), HasParent(VectorFunctionOp))


@irdl_op_definition
class ForLanesOp(_Loop):
    """Runs its body over the first `count` elements of a row, one register at a time.

        ub.for_lanes %count { ... }

    In the last iteration, a mask turns off the lanes beyond `count`. The iterations, and the rows
    around them, may run in any order. So no iteration may store to memory that another accesses.
    """

    name = "ub.for_lanes"

    traits = traits_def(NoTerminator(), HasParent(VectorFunctionOp, ForRowsOp))


_REGISTER = ParamAttrConstraint(VectorType, (SameElement.ELEMENT, AnyAttr(), AnyAttr()))


@irdl_op_definition
class LoadOp(IRDLOperation):
    """Loads the current iteration's elements of a tile into a register.

        %x_1 = ub.load %x pitch %c520 repeat if %flag : !ub.tile<4160xf32> -> vector<64xf32>

    It loads all lanes, whatever the mask. A narrow element goes into the low bits of its 32-bit
    lane, and bytes of bool become a mask. If `%flag` is true, every iteration loads the first
    elements of the row.
    """

    name = "ub.load"

    tile = operand_def(SameElement.TILE)
    pitch = opt_operand_def(IndexType())
    repeats = opt_operand_def(i1)
    register = result_def(_REGISTER)

    traits = traits_def(MemoryReadEffect(), HasParent(ForLanesOp))
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    assembly_format = (
        "$tile (`pitch` $pitch^)? (`repeat` `if` $repeats^)? attr-dict "
        "`:` type($tile) `->` type($register)"
    )

    def __init__(
        self,
        tile: SSAValue,
        register_type: Attribute,
        pitch: SSAValue | None = None,
        repeats: SSAValue | None = None,
    ):
        super().__init__(operands=[tile, pitch, repeats], result_types=[register_type])


@irdl_op_definition
class LoadSplatOp(IRDLOperation):
    """Loads the first element of the current row into every lane of a register.

    %mean_1 = ub.load_splat %mean pitch %c1 : !ub.tile<8xf32> -> vector<64xf32>
    """

    name = "ub.load_splat"

    tile = operand_def(SameElement.TILE)
    pitch = opt_operand_def(IndexType())
    register = result_def(_REGISTER)

    traits = traits_def(MemoryReadEffect(), HasAncestor(VectorFunctionOp))

    assembly_format = "$tile (`pitch` $pitch^)? attr-dict `:` type($tile) `->` type($register)"

    def __init__(self, tile: SSAValue, register_type: Attribute, pitch: SSAValue | None = None):
        super().__init__(operands=[tile, pitch], result_types=[register_type])

    def verify_(self) -> None:
        if (element := element_of(self.tile.type)).bytes > target_of(self).compute_bytes:
            raise VerifyException(f"no load broadcasts an element of {element.name}")


@irdl_op_definition
class StoreOp(IRDLOperation):
    """Stores a register to the current iteration's elements of a tile, under the loop's mask.

    ub.store %y_1, %y : vector<64xf32> -> !ub.tile<4096xf32>
    """

    name = "ub.store"

    register = operand_def(_REGISTER)
    tile = operand_def(SameElement.TILE)
    pitch = opt_operand_def(IndexType())

    traits = traits_def(MemoryWriteEffect(), HasParent(ForLanesOp))

    assembly_format = (
        "$register `,` $tile (`pitch` $pitch^)? attr-dict `:` type($register) `->` type($tile)"
    )

    def __init__(self, register: SSAValue, tile: SSAValue, pitch: SSAValue | None = None):
        super().__init__(operands=[register, tile, pitch])


@irdl_op_definition
class MemoryBarrierOp(IRDLOperation):
    """Makes a vector function finish its earlier loads before it starts its later stores.

        ub.memory_barrier

    Without it, a store waits only for the loads from which its register is computed.
    """

    name = "ub.memory_barrier"

    traits = traits_def(HasAncestor(VectorFunctionOp))

    assembly_format = "attr-dict"


RegisterAccess = LoadOp | LoadSplatOp | StoreOp
