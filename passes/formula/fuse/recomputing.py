"""Gives each sweep of a kernel that reduces its own copy of the cheapest ops.

    %w = bcast.cast %x                        %w = bcast.cast %x
    %q = bcast.mul %w, %w                     %q = bcast.mul %w, %w
    %s = bcast.all_reduce "sum" %q     ->     %s = bcast.all_reduce "sum" %q
                                              %v = bcast.cast %x
    %y = bcast.div %w, %s                     %y = bcast.div %v, %s

No chain can span a reduction, so a value that two sweeps read would be stored to a tile of its own.
A chain that computes it again saves that store and that tile. A later sweep of a long row then also
skips the earlier one's chain, which it would have to run whole for that one value.
"""

from xdsl.ir import Operation
from xdsl.rewriter import InsertPoint, Rewriter

from bcast.analysis.formula import Formula
from bcast.analysis.steps import tensor_operands
from bcast.dialects.bcast import AllReduceOp, PrimitiveOp

_ARITHMETIC = "add", "sub", "mul"


def recompute_in_later_sweeps(formula: Formula) -> bool:
    """Copies the ops, and tells whether there were any."""
    stage: dict[Operation, int] = {
        step: formula.sweeps.stage_of(formula.number[step.results[0]]) for step in formula.steps
    }
    for op in reversed(_cheap_ops(formula)):
        uses = [use for use in op.result.uses if use.operation in stage]
        uses.sort(key=lambda use: formula.func.body.block.get_operation_index(use.operation))
        # What a reduction reads is in UB in any case, where the next chain can overwrite it.
        last_served = stage[op] + any(isinstance(use.operation, AllReduceOp) for use in uses)
        copies: dict[int, PrimitiveOp] = {}
        for use in (each for each in uses if stage[each.operation] > last_served):
            if (later := stage[use.operation]) not in copies:
                copies[later] = op.clone()
                Rewriter.insert_op(copies[later], InsertPoint.before(use.operation))
            use.operation.operands[use.index] = copies[later].result
        stage |= {copy: later for later, copy in copies.items()}
    return len(stage) > len(formula.steps)


def _cheap_ops(formula: Formula) -> list[PrimitiveOp]:
    """Returns the casts of full inputs, and one op on either whose other operands are reduced."""
    number, found = formula.number, list[PrimitiveOp]()
    inputs = {n for n, load in formula.loads.items() if not load.is_dynamic} - formula.reduced
    widened = set[int]()
    for op in (each for each in formula.steps if isinstance(each, PrimitiveOp)):
        full = {number[each] for each in tensor_operands(op)} - formula.reduced
        if len(full) != 1 or number[op.result] in formula.stores:
            continue
        if op.primitive.name == "cast" and full <= inputs:
            widened.add(number[op.result])
            found.append(op)
        elif op.primitive.name in _ARITHMETIC and full <= inputs | widened:
            found.append(op)
    return found
