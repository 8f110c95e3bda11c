"""Lowers one step to a tensor-level instruction or a vector function."""

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Block, Operation, SSAValue

from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp, is_scalar
from bcast.dialects.elements import element_type
from bcast.passes.formula import StepOp, primitives_of, yielded_by
from bcast.passes.registers import RegisterUse
from bcast.passes.selection import on_registers, on_tensors
from bcast.targets.model import Target


class Repeated(NamedTuple):
    """A register's worth of one element, which stands in for an input's tile `when` that holds."""

    tile: SSAValue
    when: SSAValue


def lower_step(
    step: StepOp,
    lowered: Mapping[SSAValue, SSAValue],
    repeated: Mapping[SSAValue, Repeated],
    count: SSAValue,
    target: Target,
) -> Operation:
    """`lowered` gives each tensor's tile, and each scalar's value in the kernel."""
    op: Operation
    selection = on_tensors(step, target)
    if selection is not None and repeated.keys().isdisjoint(selection.operands):
        inputs = [lowered[value] for value in selection.operands]
        op = ub.ComputeOp(selection.instruction, inputs, lowered[step.results[0]], count)
    else:
        op = _ChainLowering(step, lowered, repeated, target).function(count)
    op.location = step.location
    return op


class _ChainLowering:
    def __init__(
        self,
        step: StepOp,
        lowered: Mapping[SSAValue, SSAValue],
        repeated: Mapping[SSAValue, Repeated],
        target: Target,
    ):
        self.step, self.lowered, self.repeated, self.target = step, lowered, repeated, target
        chain = {op: on_registers(op, target) for op in primitives_of(step)}
        self.use = RegisterUse(chain, yielded_by(step))
        self.hoisted = self.use.hoisted_splats(target)
        self.once, self.sweep = Block(), Block()
        self.registers: dict[SSAValue, SSAValue] = {}

    def function(self, count: SSAValue) -> ub.VectorFunctionOp:
        for ops, block in (self.use.before, self.once), (self.use.sweep, self.sweep):
            for op in ops:
                self._instruction(op, block)
        # Storing last lets any result take the buffer of any input.
        for value, result in zip(yielded_by(self.step), self.step.results, strict=True):
            register, tile = self.registers[value], self.lowered[result]
            register.name_hint = register.name_hint or tile.name_hint
            self.sweep.add_op(ub.StoreOp(register, tile))
        self.once.add_op(ub.ForLanesOp(count, self.sweep))
        return ub.VectorFunctionOp(self.once)

    def _instruction(self, op: PrimitiveOp, block: Block) -> None:
        instruction, operands = self.use.chain[op]
        inputs = [
            self._register(value, block) if kind == "v" else self.lowered[value]
            for value, kind in zip(operands, instruction.operands, strict=True)
        ]
        new = PrimitiveOp.get(instruction.computes, inputs, self._register_type(op.result))
        new.location, new.result.name_hint = op.location, op.result.name_hint
        block.add_op(new)
        self.registers[op.result] = new.result

    def _register(self, value: SSAValue, block: Block) -> SSAValue:
        if value in self.registers:
            return self.registers[value]
        source, of = self.lowered[value], self._register_type(value)
        op = (
            PrimitiveOp.get("splat", [source], of)
            if is_scalar(value.type)
            else ub.LoadOp(source, of, *self.repeated.get(value, ()))
        )
        (self.once if value in self.hoisted else block).add_op(op)
        op.results[0].name_hint = source.name_hint
        if value in self.hoisted or not is_scalar(value.type):
            self.registers[value] = op.results[0]
        return op.results[0]

    def _register_type(self, value: SSAValue) -> VectorType:
        return VectorType(element_type(value.type), [self.target.lanes])
