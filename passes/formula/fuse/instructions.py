"""Matches small trees of primitives against the target's fused instructions."""

from collections.abc import Collection, Iterator, Sequence
from itertools import product

from xdsl.ir import SSAValue

from bcast.analysis.steps import StepOp
from bcast.analysis.vector.selection import Selection
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast.attributes import NO_CONTRACTION
from bcast.dialects.bcast.primitives import PRIMITIVES, Pattern
from bcast.dialects.ub import operand_kinds
from bcast.targets.model import Level, Target


class FusedInstructions:
    """Holds the target's fused instructions, each with the tree of primitives that it computes."""

    def __init__(self, target: Target):
        self.patterns = [
            (instruction, pattern, _size(pattern))
            for instruction in target.instructions
            if instruction.level is Level.TENSOR
            and (pattern := PRIMITIVES[instruction.computes].fuses) is not None
        ]
        self.most_ops = max((size for _, _, size in self.patterns), default=1)

    def matching(self, ops: Sequence[PrimitiveOp]) -> Iterator[Selection]:
        """Yields the instructions that compute the last of `ops` from exactly the other ops."""
        holders = (holder for op in ops for holder in (op, op.parent_op()) if holder is not None)
        may_contract = not any(NO_CONTRACTION in each.attributes for each in holders)
        element = ops[-1].element.name
        for instruction, pattern, size in self.patterns:
            contracts = instruction.computes.startswith("mul_add") and instruction.roundings == 1
            if size == len(ops) and instruction.type == element and (may_contract or not contracts):
                for leaves in _match(pattern, ops[-1].result, ops):
                    operands = [leaves[index] for index in sorted(leaves)]
                    is_outside = not any(value.owner in ops for value in operands)
                    if is_outside and operand_kinds(operands) == instruction.operands:
                        yield Selection(instruction, operands)

    def order_for_fusion(self, steps: Sequence[StepOp]) -> list[int]:
        """Returns an order in which an op that can fuse with its only user comes just before it."""
        position = {step: index for index, step in enumerate(steps)}
        feeds: dict[int, int] = {}
        for index, step in enumerate(steps):
            if not isinstance(step, PrimitiveOp):
                continue
            for op in (value.owner for value in reversed(step.operands) if value.has_one_use()):
                if (
                    isinstance(op, PrimitiveOp)
                    and op in position
                    and any(self.matching([op, step]))
                ):
                    feeds.setdefault(index, position[op])

        def ending_in(index: int) -> list[int]:
            return [*ending_in(feeds[index]), index] if index in feeds else [index]

        moved = set(feeds.values())
        return [each for n in range(len(steps)) if n not in moved for each in ending_in(n)]


def _size(pattern: Pattern) -> int:
    """Returns the number of primitives in a tree."""
    return 0 if isinstance(pattern, int) else 1 + sum(map(_size, pattern[1:]))


def _match(
    pattern: Pattern, value: SSAValue, ops: Collection[PrimitiveOp]
) -> Iterator[dict[int, SSAValue]]:
    """Yields each way in which `ops` compute `value` as `pattern`, as the values of its leaves."""
    op = value.owner
    if isinstance(pattern, int):
        yield {pattern: value}
    elif isinstance(op, PrimitiveOp) and op in ops and op.primitive.name == pattern[0]:
        inputs = list(op.inputs)
        for operands in (inputs, inputs[::-1]) if op.primitive.swapped else (inputs,):
            pairs = zip(pattern[1:], operands, strict=True)
            for parts in product(*(_match(part, operand, ops) for part, operand in pairs)):
                yield {index: leaf for part in parts for index, leaf in part.items()}
