"""Lowers one step to a tensor-level instruction or a vector function."""

from collections.abc import Mapping

from xdsl.dialects.builtin import VectorType
from xdsl.ir import Block, Operation, SSAValue

from bcast.dialects import ub
from bcast.dialects.bcast import FusedOp, PrimitiveOp, is_scalar
from bcast.dialects.elements import element_type
from bcast.passes.formula import StepOp, primitives_of
from bcast.passes.selection import invariant_ops, on_registers, on_tensors
from bcast.targets.model import Target


def lower_step(
    step: StepOp, lowered: Mapping[SSAValue, SSAValue], count: SSAValue, target: Target
) -> Operation:
    """`lowered` gives each tensor's tile, and each scalar's value in the kernel."""
    op: Operation
    if (selection := on_tensors(step, target)) is not None:
        inputs = [lowered[value] for value in selection.operands]
        op = ub.ComputeOp(selection.instruction, inputs, lowered[step.results[0]], count)
    else:
        op = _ChainLowering(lowered, target).function(step, count)
    op.location = step.location
    return op


class _ChainLowering:
    def __init__(self, lowered: Mapping[SSAValue, SSAValue], target: Target):
        self.lowered, self.target = lowered, target
        self.once, self.sweep = Block(), Block()
        self.registers: dict[SSAValue, SSAValue] = {}

    def function(self, step: StepOp, count: SSAValue) -> ub.VectorFunctionOp:
        chain = primitives_of(step)
        invariant = set(invariant_ops(chain))
        for op in chain:
            instruction, operands = on_registers(op, self.target)
            inputs = [
                self._register(value) if kind == "v" else self.lowered[value]
                for value, kind in zip(operands, instruction.operands, strict=True)
            ]
            new = PrimitiveOp.get(instruction.computes, inputs, self._register_type(op.result))
            new.location = op.location
            self._define(op.result, new, self.once if op in invariant else self.sweep)

        # Storing last lets any result take the buffer of any input.
        values = step.yielded if isinstance(step, FusedOp) else step.results
        for value, result in zip(values, step.results, strict=True):
            register, tile = self.registers[value], self.lowered[result]
            register.name_hint = register.name_hint or tile.name_hint
            self.sweep.add_op(ub.StoreOp(register, tile))
        self.once.add_op(ub.ForLanesOp(count, self.sweep))
        return ub.VectorFunctionOp(self.once)

    def _register(self, value: SSAValue) -> SSAValue:
        if value not in self.registers:
            source, of = self.lowered[value], self._register_type(value)
            if is_scalar(value.type):
                self._define(value, PrimitiveOp.get("splat", [source], of), self.once)
            else:
                self._define(value, ub.LoadOp(source, of), self.sweep)
            self.registers[value].name_hint = source.name_hint
        return self.registers[value]

    def _define(self, value: SSAValue, op: Operation, block: Block) -> None:
        block.add_op(op)
        op.results[0].name_hint = value.name_hint
        self.registers[value] = op.results[0]

    def _register_type(self, value: SSAValue) -> VectorType:
        return VectorType(element_type(value.type), [self.target.lanes])
