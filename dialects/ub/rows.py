"""Defines the op for a tensor-level instruction that broadcasts its sources as it reads them."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType, i1
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, var_operand_def
from xdsl.utils.exceptions import VerifyException

from bcast.dialects.bcast.primitives import PRIMITIVES, Typing
from bcast.dialects.bcast.target import target_of
from bcast.dialects.ub.copies import full_count, verify_count, verify_pitch
from bcast.dialects.ub.storage import TileType, buffer_of
from bcast.dialects.ub.vector import InstructionOp
from bcast.dialects.utils.indices import constant_index, largest_size
from bcast.shapes.elements import ELEMENTS
from bcast.targets import banks
from bcast.targets.broadcast_costs import instruction_on_rows
from bcast.targets.costs import Cost, CostModel
from bcast.targets.model import Instruction, Target


def takes_strides(instruction: Instruction, target: Target) -> bool:
    """Tells whether the instruction has a form with block and repeat strides for two sources.

    A mask has no such strides. A chip with registers only emulates that form.
    """
    sources = len(instruction.operands) - (instruction.overwrites is not None)
    is_plain = PRIMITIVES[instruction.computes].typing is Typing.SAME and not instruction.mode
    if target.register_chains or "s" in instruction.operands or sources != 2 or not is_plain:
        return False
    return instruction.granule == 1 and ELEMENTS[instruction.type].bytes in target.spread_bytes


class RowSource(NamedTuple):
    """A source is a tile, and whether it varies `down` the rows and `across` each row."""

    tile: SSAValue
    down: SSAValue
    across: SSAValue

    @property
    def known(self) -> tuple[bool | None, bool | None]:
        """Returns `down` and `across`, each as None unless it is a constant."""
        down, across = map(constant_index, (self.down, self.across))
        return None if down is None else bool(down), None if across is None else bool(across)


@irdl_op_definition
class ComputeRowsOp(InstructionOp):
    """Executes a tensor-level instruction on rows, and broadcasts its two sources by strides.

        ub.compute_rows "mul" %x, %gamma to %y rows %n columns %c101 pitch %c104
            down %true, %false across %true, %true : (!ub.tile<4160xf32>, ...

    The rows of the output start `pitch` apart, on blocks. `down` and `across` tell for each source
    whether it varies from row to row, and within a row. So it holds all the rows, one row, a block
    of equal elements for each row, or one such block. If no source is one row or one column, the
    rows are taken as one run, and may start anywhere. Only a source with all the rows may share the
    output's buffer. An input that the instruction `overwrites` is no source, and has all the rows.
    """

    name = "ub.compute_rows"

    inputs = var_operand_def(TileType)
    output = operand_def(TileType)
    rows = operand_def(IndexType())
    columns = operand_def(IndexType())
    pitch = operand_def(IndexType())
    lhs_down = operand_def(i1)
    rhs_down = operand_def(i1)
    lhs_across = operand_def(i1)
    rhs_across = operand_def(i1)

    assembly_format = (
        "$primitive $inputs `to` $output `rows` $rows `columns` $columns `pitch` $pitch "
        "`down` $lhs_down `,` $rhs_down `across` $lhs_across `,` $rhs_across (`as` $taken_as^)? "
        "(`overwrites` $overwrites^)? attr-dict `:` `(` type($inputs) `)` `->` type($output)"
    )

    def __init__(
        self,
        instruction: Instruction,
        inputs: Sequence[RowSource],
        output: SSAValue,
        shape: Sequence[SSAValue],
    ):
        """Takes the rows, the columns and the pitch as `shape`."""
        tiles = [each.tile for each in inputs]
        lhs, rhs = (each for n, each in enumerate(inputs) if n != instruction.overwrites)
        super().__init__(
            operands=[tiles, output, *shape, lhs.down, rhs.down, lhs.across, rhs.across],
            properties=self.properties_for(instruction, tiles, output),
        )

    @property
    def sources(self) -> tuple[RowSource, RowSource]:
        tied = None if self.overwrites is None else self.overwrites.value.data
        lhs, rhs = (each for n, each in enumerate(self.inputs) if n != tied)
        return (
            RowSource(lhs, self.lhs_down, self.lhs_across),
            RowSource(rhs, self.rhs_down, self.rhs_across),
        )

    def may_overwrite(self, written: SSAValue) -> Sequence[SSAValue]:
        broadcast = {each.tile for each in self.sources if not all(each.known)}
        return [each for each in self.inputs if each not in broadcast]

    def cost(self, model: CostModel) -> Cost:
        rows, columns = largest_size(self.rows) or 1, full_count(self.columns, self.output)
        pitch = constant_index(self.pitch) or columns
        if all(each.known.count(False) != 1 for each in self.sources):
            rows, columns = 1, (rows - 1) * pitch + columns
        width, target = self.elements[1].bytes, model.target
        # A row that is read again keeps its distance from the others only if it spans whole turns.
        is_even = rows == 1 or pitch * width % max(1, banks.period(target)) == 0
        by_banks = self.cycles_by_banks(target) if is_even else 0
        shape = rows, columns, pitch
        return instruction_on_rows(model, self.instruction(target), width, *shape, by_banks)

    @property
    def lockstep_operands(self) -> tuple[list[SSAValue], SSAValue | None]:
        has_blocks = any(each.known[1] is False for each in self.sources)
        return ([], None) if has_blocks else super().lockstep_operands

    def verify_(self) -> None:
        instruction, target = self.verified_instruction(), target_of(self)
        if not takes_strides(instruction, target):
            raise VerifyException(f"{instruction.name} takes no strides on {target.name}")
        rows, pitch = largest_size(self.rows), constant_index(self.pitch)
        whole = self.may_overwrite(self.output)
        for tile in (*whole, self.output):
            verify_count(largest_size(self.columns), tile, rows, pitch)
        if rows != 1 and any({*each.known} == {False, True} for each in self.sources):
            verify_pitch(pitch, self.output, self)
        own = buffer_of(self.output)
        if own is not None and any(
            False in s.known and buffer_of(s.tile) is own for s in self.sources
        ):
            raise VerifyException("the output cannot share the buffer of a broadcast source")
