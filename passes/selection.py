"""Picks a primitive's instruction from the target's tables."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.locations import error_at
from bcast.dialects.ub import operand_kinds
from bcast.passes.formula import StepOp
from bcast.targets.model import Instruction, Level, Target


class Selection(NamedTuple):
    instruction: Instruction
    operands: Sequence[SSAValue]

    @property
    def splatted(self) -> list[SSAValue]:
        """The scalars that the instruction needs in a register."""
        kinds = zip(self.operands, self.instruction.operands, strict=True)
        return [value for value, kind in kinds if kind == "v" and is_scalar(value.type)]


def on_tensors(step: StepOp, target: Target) -> Selection | None:
    """The one tensor-level instruction that does the whole step, if there is one."""
    return next(_exact(step, Level.TENSOR, target), None) if isinstance(step, PrimitiveOp) else None


def on_registers(op: PrimitiveOp, target: Target) -> Selection:
    if target.register_chains:
        for selection in _exact(op, Level.REGISTER, target):
            return selection
        if general := target.instruction(Level.REGISTER, op.primitive.name, "v" * len(op.inputs)):
            return Selection(general, op.inputs)
    kinds = operand_kinds(op.inputs)
    raise error_at(op, f"{target.name} has no instruction for '{op.primitive.name}' on '{kinds}'")


def _exact(op: PrimitiveOp, level: Level, target: Target) -> Iterator[Selection]:
    inputs = list(op.inputs)
    for operands in (inputs, inputs[::-1]) if op.primitive.commutative else (inputs,):
        kinds = operand_kinds(operands)
        if found := target.instruction(level, op.primitive.name, kinds, op.overwritten):
            yield Selection(found, operands)


def invariant_ops(chain: Sequence[PrimitiveOp]) -> list[PrimitiveOp]:
    """The ops of a chain that depend on scalars alone, and so are the same in every lane."""
    invariant: dict[SSAValue, PrimitiveOp] = {}
    for op in chain:
        if all(is_scalar(value.type) or value in invariant for value in op.inputs):
            invariant[op.result] = op
    return list(invariant.values())
