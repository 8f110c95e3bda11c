"""Decides the vector work that computes a step, once the layout of its operands is known."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.analysis.steps import StepOp, is_fused_instruction, primitives_of, yielded_by
from bcast.analysis.vector.loop_nest import Chain, Varies, VectorLoopNest
from bcast.analysis.vector.selection import Selection, on_registers, on_tensors
from bcast.targets.model import Target


class StepWork(NamedTuple):
    """Holds the work of one step, split into a loop-invariant part and the rest."""

    per_iteration: Selection | VectorLoopNest
    """This runs in every iteration. It is one tensor-level instruction, or a vector function."""
    hoisted: VectorLoopNest | None = None
    """This is the loop-invariant part. It fills tiles in the first iteration for the rest to read.
    """
    at_launch: bool = False
    """If this is set, only the launch tells whether `hoisted` is loop-invariant."""

    @staticmethod
    def of(
        step: StepOp,
        varies: Mapping[SSAValue, Varies],
        adapted: Collection[SSAValue],
        is_flat: bool,
        target: Target,
    ) -> "StepWork":
        """Returns the work for `step`, whose tensor operands vary as `varies` says.

        A launch may find that each of `adapted` is loop-invariant. If `is_flat`, the tile has
        no rows and all the operands have the same layout.
        """
        tensor_level = on_tensors(step, target)
        if tensor_level is not None and (is_fused_instruction(step) or not target.register_chains):
            return StepWork(tensor_level)
        ops = {op: on_registers(op, target) for op in primitives_of(step)}
        chain = Chain(ops, yielded_by(step), varies)
        hoisted, rest = chain.split_off_costly(adapted) if adapted else chain.split_off_invariant()
        if (
            tensor_level
            and is_flat
            and not hoisted
            and all(Varies.BY_LANE in v for v in varies.values())
        ):
            return StepWork(tensor_level)
        if hoisted is None:
            return StepWork(VectorLoopNest(rest, target))
        return StepWork(
            VectorLoopNest(rest, target), VectorLoopNest(hoisted, target), bool(adapted)
        )
