"""Finds the functions that may take their short forms, by the manual's rules.

It shares nothing with the passes. It does not count the functions in a product, as the compiler
does, so it may allow a short form that the compiler does not take.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator

from bcast.shapes.elements import BF16, F16, F32, Element
from bcast.shapes.views import Combiner
from bcast.sim.graph import FormulaGraph
from bcast.sim.nodes import FormulaNode, ancestry
from bcast.sim.views import Reduced

_KEEPING_RELATIVE_ERRORS = (
    *("mul", "div", "neg", "abs", "sqrt", "rsqrt"),
    *("where", "maximum", "minimum", "clamp", "relu", "cast", "view"),
)
_COARSEST_FIRST = BF16, F16, F32


def stored_types(
    graph: FormulaGraph, outputs: Collection[FormulaNode]
) -> dict[FormulaNode, Element]:
    """Maps each node that only needs the accuracy of a 16-bit float to that type."""
    nodes, needs = ancestry(outputs), defaultdict[FormulaNode, set[Element]](set)
    for node in outputs:
        needs[node].add(node.element if node.element in (F16, BF16) else F32)
    for node in reversed(nodes):
        # A value of 16 bits may be an output of one of several kernels.
        if graph.is_cut_later and node.element in (F16, BF16):
            needs[node].add(node.element)
        passes_on = node.name in _KEEPING_RELATIVE_ERRORS and node.element in _COARSEST_FIRST
        for operand in node.operands:
            needs[operand] |= needs[node] if passes_on else {F32}
    pick = min if graph.is_cut_later else max
    found = {node: pick(needs[node], key=_COARSEST_FIRST.index) for node in nodes}
    found |= {node: F16 for node in _terms_of_norms(nodes) if found[node] is F32}
    after_reductions = {node for node in nodes if node.name == "reduce"}
    for node in nodes:
        if not after_reductions.isdisjoint(node.operands):
            after_reductions.add(node)
        if node.name == "div" and node.operands[1] not in after_reductions:
            found[node] = F32
    return {node: element for node, element in found.items() if element is not F32}


def _terms_of_norms(nodes: Collection[FormulaNode]) -> Iterator[FormulaNode]:
    """Yields the inner power of each `sum(x ** p) ** q`."""
    for outer in (node for node in nodes if node.name == "pow"):
        for total in viewed(outer.operands[0]):
            if isinstance(total.change, Reduced) and total.change.combiner is Combiner.SUM:
                yield from (term for term in viewed(total.operands[0]) if term.name == "pow")


def viewed(node: FormulaNode) -> list[FormulaNode]:
    """Returns `node`, and the nodes whose elements it only moves."""
    return ancestry([node], lambda each: each.operands if each.name == "view" else ())
