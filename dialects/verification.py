"""Verifies a module, with errors that point at the source and a check of dominance."""

from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove
from xdsl.utils.exceptions import DiagnosticException

from bcast.dialects.locations import error_at


def verify(op: Operation) -> None:
    _verify(op, set())


def _verify(op: Operation, defined: set[SSAValue]) -> None:
    # xDSL accepts a use before its definition; our passes reorder ops and must not.
    if not defined.issuperset(op.operands):
        raise error_at(op, f"'{op.name}' uses a value before its definition")
    for region in op.regions:
        visible = set[SSAValue]() if op.has_trait(IsolatedFromAbove) else defined
        if len(region.blocks) > 1:
            # Order says nothing about dominance among several blocks.
            visible = visible.union(*map(_defined_in, region.blocks))
        for block in region.blocks:
            visible.update(block.args)
            for nested in block.ops:
                _verify(nested, visible)
                visible.update(nested.results)
        if len(region.blocks) == 1:
            visible.difference_update(_defined_in(region.block))
    try:
        op.verify(verify_nested_ops=False)
    except DiagnosticException as error:
        raise error_at(op, f"'{op.name}' {error}") from None


def _defined_in(block: Block) -> set[SSAValue]:
    return {*block.args, *(result for op in block.ops for result in op.results)}
