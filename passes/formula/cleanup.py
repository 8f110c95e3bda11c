"""Removes the dead ops and duplicate constants that a rewrite leaves behind."""

from xdsl.dialects import arith
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.rewriter import Rewriter
from xdsl.transforms.dead_code_elimination import is_trivially_dead


def erase_dead_ops(holder: Operation) -> None:
    """Erases the unused ops in the regions of `holder`, including those inside chains.

    xDSL's `region_dce` takes every terminator to be live, and so keeps what a dead chain reads. It
    also asks every op for its effects, twice, which takes several times as long on a kernel.
    """
    for block in [block for region in holder.regions for block in region.blocks]:
        for op in list(reversed(block.ops)):
            if is_trivially_dead(op):
                Rewriter.erase_op(op)
            elif op.regions:
                erase_dead_ops(op)


def merge_constants(func: FuncOp) -> None:
    """Replaces each constant by the first equal one, since each would take its own register."""
    first: dict[Attribute, arith.ConstantOp] = {}
    for op in list(func.body.ops):
        if isinstance(op, arith.ConstantOp) and first.setdefault(op.value, op) is not op:
            Rewriter.replace_op(op, [], first[op.value].results)
