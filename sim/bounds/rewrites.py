"""Recognises the rewrites that the manual allows, where they change how a value is rounded.

This reads the manual's rules a second time, and shares nothing with the passes. It may allow a
rewrite that the compiler does not make, which only widens a bound by that rewrite's error.

The compiler moves views and concats out of the arithmetic, so every rewrite applies across them.
"""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from bcast.dialects.bcast.attributes import NO_CONTRACTION
from bcast.dialects.bcast.primitives import PRIMITIVES
from bcast.shapes.elements import F32, F64, FP8, Kind
from bcast.sim.bounds.promises import PROMISES
from bcast.sim.graph import FormulaGraph
from bcast.sim.meanings import is_device_float
from bcast.sim.nodes import FormulaNode, ancestry

COMPOUNDS: dict[str, Callable[[Any], Any]] = {
    "1 + tanh": lambda x: 2 / (1 + np.exp(-2 * x)),
    "1 + erf": lambda x: 1 + PRIMITIVES["erf"].evaluate(np, x),
    "tanh(softplus)": lambda x: np.tanh(np.logaddexp(x, 0)),
}
"""This gives the meaning of each compound in f64. All three are increasing functions."""

_SPELLINGS = {
    ("1 +", "tanh"): "1 + tanh",
    ("1 +", "erf"): "1 + erf",
    ("tanh", "softplus"): "tanh(softplus)",
    ("tanh", "log1p", "exp"): "tanh(softplus)",
    ("tanh", "log", "1 +", "exp"): "tanh(softplus)",
}
"""Each key lists the outermost function first."""

_TO_WHOLE_NUMBERS = ("floor", "ceil", "trunc", "round")


def contraction(node: FormulaNode) -> FormulaNode | None:
    """Returns `node` as a "contracted" sum, if it takes a product that need not be rounded.

    Each such term becomes a "product" in f64, which may or may not have been rounded to f32.
    """
    if node.name not in ("add", "sub") or node.element is not F32 or node.is_marked(NO_CONTRACTION):
        return None
    terms = tuple(_product(each) or each for each in node.operands)
    return (
        None
        if terms == node.operands
        else FormulaNode(f"contracted {node.name}", F32, terms, node.op)
    )


def compounds(node: FormulaNode) -> Iterator[FormulaNode]:
    """Yields `node` as each compound function that may compute it."""
    for functions, compound in _SPELLINGS.items():
        found = _compound(compound, functions, (), node) if node.element is F32 else None
        if found is not None and not node.is_marked(NO_CONTRACTION):
            yield found


def sums_powers(node: FormulaNode) -> bool:
    """Tells whether the terms of a sum are `exp(x - m)`, where m may be a maximum."""
    terms = _behind_views(node.operands[0])
    difference = _behind_views(terms.operands[0]) if terms.name == "exp" else terms
    return difference is not terms and difference.name == "sub" and _is_reduced(difference, 1)


def drift(node: FormulaNode) -> FormulaNode | None:
    """Returns a "drift" for each term of a sum of `(x - m) ** 2`, where m may be a mean.

    Its operands are x - m, and m.
    """
    views = list[FormulaNode]()
    if not (factors := _factors(_behind_views(node.operands[0], views))):
        return None
    difference = _behind_views(factors[0], views)
    if difference.name != "sub" or _behind_views(factors[1]).name != "sub":
        return None
    if (side := next((n for n in (1, 0) if _is_reduced(difference, n)), None)) is None:
        return None
    found = FormulaNode("drift", F32, (difference, difference.operands[side]))
    for view in reversed(views):
        found = replace(view, operands=(found,))
    return found


def _is_reduced(difference: FormulaNode, side: int) -> bool:
    """Tells whether that operand is a reduction's result, which may be scaled or replaced."""
    value = _behind_views(difference.operands[side])
    sources = value.operands if value.name in ("div", "mul", "where") else (value,)
    return any(_behind_views(each).name == "reduce" for each in sources)


def _behind_views(node: FormulaNode, views: list[FormulaNode] | None = None) -> FormulaNode:
    """Returns the value of which `node` is a view, and adds those on the way to `views`."""
    while (node := _unwrapped(node)[0]).name == "view" and len(node.operands) == 1:
        if views is not None:
            views.append(node)
        node = node.operands[0]
    return node


def quantises(node: FormulaNode) -> bool:
    """Tells whether `node` rounds to a whole number or to fp8, where one step is a large error."""
    is_coarse = node.element.kind is Kind.INT or node.element in FP8
    return node.name in _TO_WHOLE_NUMBERS or (node.name == "cast" and is_coarse)


def exact_divisions(graph: FormulaGraph, outputs: Collection[FormulaNode]) -> set[FormulaNode]:
    """Returns the divisions whose results are quantised, and so must be correctly rounded."""
    if graph.is_framed:
        # In IR that was saved midway, the divisions may have been chosen already.
        return set()
    nodes = ancestry(outputs)

    def quantised_through(passes_on: Callable[[FormulaNode], bool]) -> set[FormulaNode]:
        roundings = filter(quantises, nodes)
        return set(ancestry(roundings, lambda node: node.operands if passes_on(node) else ()))

    # Another kernel may compute a reduction, and know nothing of what becomes of its result.
    quantised = quantised_through(lambda node: node.name != "reduce")
    if graph.is_cut_later:
        quantised -= set(ancestry(outputs, lambda node: () if quantises(node) else node.operands))
    if reduced := _descendants(nodes, lambda node: node.name == "reduce"):
        directly = quantised_through(lambda node: node.name != "reduce" and not _is_inexact(node))
        quantised -= reduced - (directly - _descendants(nodes, _is_inexact))
    return {node for node in quantised if node.name == "div"}


def _is_inexact(node: FormulaNode) -> bool:
    """Tells whether `node` is a function whose last bits are not promised."""
    is_function = node.name in PROMISES and node.name not in ("div", "fma")
    return is_function and is_device_float(node.element)


def _descendants(
    nodes: Sequence[FormulaNode], is_root: Callable[[FormulaNode], bool]
) -> set[FormulaNode]:
    """Returns the roots among `nodes`, which are in topological order, and all that they reach."""
    found: set[FormulaNode] = set()
    for node in nodes:
        if is_root(node) or not found.isdisjoint(node.operands):
            found.add(node)
    return found


def _product(term: FormulaNode) -> FormulaNode | None:
    """Returns `term` with a "product" for each one that it is, or is a view or a concat of."""
    found: dict[FormulaNode, FormulaNode] = {}
    for node in ancestry([term], _viewed):
        (inner, sign), parts = _unwrapped(node), _viewed(node)
        if not found.keys().isdisjoint(parts):
            product = replace(inner, element=F64, operands=(*(found.get(p, p) for p in parts),))
        elif (factors := _factors(inner)) and not inner.is_marked(NO_CONTRACTION):
            product = FormulaNode("product", F64, factors)
        else:
            continue
        found[node] = product if sign > 0 else FormulaNode("neg", F64, (product,))
    return found.get(term)


def _viewed(node: FormulaNode) -> Sequence[FormulaNode]:
    inner, _ = _unwrapped(node)
    return inner.operands if inner.name == "view" else ()


def _factors(node: FormulaNode) -> tuple[FormulaNode, ...]:
    """Returns the factors of `node`, if the compiler may compute it as one product."""
    if node.name == "mul":
        return node.operands
    if node.name == "pow" and node.operands[1].value == 2:
        return node.operands[0], node.operands[0]
    if node.name == "div" and (divisor := node.operands[1].value) is not None:
        fraction, exponent = math.frexp(divisor)
        if abs(fraction) == 0.5 and exponent > -126:
            return node.operands[0], FormulaNode("constant", F32, value=1 / divisor)
    return ()


def _unwrapped(node: FormulaNode) -> tuple[FormulaNode, int]:
    """Skips the ops that the compiler may drop, and returns the node below them with a sign."""
    sign = 1
    while True:
        match node.name, node.operands:
            case "neg", (inner,):
                sign = -sign
            case "pow", (inner, unit) if unit.value == 1:
                pass
            case ("mul" | "div", (inner, unit)) if unit.value in (1, -1):
                sign *= 1 if unit.value == 1 else -1
            case "mul", (unit, inner) if unit.value in (1, -1):
                sign *= 1 if unit.value == 1 else -1
            case _:
                return node, sign
        node = inner


def _compound(
    name: str, functions: tuple[str, ...], outer: tuple[FormulaNode, ...], node: FormulaNode
) -> FormulaNode | None:
    """Returns the compound, if `node` is `functions` of some x. `outer` are its ops so far."""
    if not functions:
        return FormulaNode(name, F32, (node,), outer[0].op)
    inner, sign = _unwrapped(node) if outer else (node, 1)
    if sign < 0:
        return None
    if outer and inner.name == "view":
        moved: dict[FormulaNode, FormulaNode] = {}
        for each in ancestry([inner], lambda view: view.operands if view.name == "view" else ()):
            if each.name == "view" and not moved.keys().isdisjoint(each.operands):
                parts = (moved.get(part) or _applied(outer, part) for part in each.operands)
                moved[each] = replace(each, operands=(*parts,))
            elif each.name != "view" and (found := _compound(name, functions, outer, each)):
                moved[each] = found
        return moved.get(inner)
    argument = _argument(inner, functions[0])
    return argument and _compound(name, functions[1:], (*outer, inner), argument)


def _argument(node: FormulaNode, function: str) -> FormulaNode | None:
    """Returns the x for which `node` is `function` applied to x, if there is one."""
    if function == "1 +" and node.name == "add":
        a, b = node.operands
        return b if a.value == 1 else a if b.value == 1 else None
    return node.operands[0] if node.name == function else None


def _applied(functions: Sequence[FormulaNode], argument: FormulaNode) -> FormulaNode:
    """Returns copies of these nested functions of one tensor, applied to another."""
    for node in reversed(functions):
        operands = (argument if each.value is None else each for each in node.operands)
        argument = replace(node, operands=(*operands,))
    return argument
