"""Finds where the comment on each rule of a host function is to be printed."""

from xdsl.dialects.arith import CmpiOp
from xdsl.dialects.builtin import StringAttr
from xdsl.dialects.func import CallOp
from xdsl.ir import Block, Operation

from bcast.dialects.ub.attributes import COMMENT


def comment_on(op: Operation) -> str:
    """Returns the op's comment, or "" if it has none."""
    comment = op.attributes.get(COMMENT)
    return comment.data if isinstance(comment, StringAttr) else ""


def comments_in(block: Block) -> dict[Operation, str]:
    """Returns each comment by the op that it goes before.

    The op that concludes a rule has the comment, so that both are removed together. The comment
    goes before the named values that lead up to that op, since the last comment or call.
    """
    places, since = dict[Operation, str](), list[Operation]()
    for op in block.ops:
        # A comparison that concludes a rule leaves its comment to the op before it.
        if since or not isinstance(op, CmpiOp) or comment_on(op):
            since.append(op)
        if comment := comment_on(op):
            places[_start_of_rule(since)] = comment
            since = []
    return places


def _start_of_rule(ops: list[Operation]) -> Operation:
    start, needed = ops[-1], {ops[-1]}
    for op in reversed(ops):
        if isinstance(op, CallOp):
            break
        is_named = bool(op.regions) or any(each.name_hint for each in op.results)
        if op in needed:
            start = op if is_named and op.operands else start
            operands = (value for inner in op.walk() for value in inner.operands)
            needed.update(each.owner for each in operands if isinstance(each.owner, Operation))
    return start
