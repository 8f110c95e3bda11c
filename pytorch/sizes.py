"""Turns the sizes in PyTorch's graph into extents, and proves facts about those that are symbolic.

A hint is the value that a size had when the graph was traced. Hints may choose between two right
answers, but only a proof makes an answer right.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import sympy
import torch
from torch import fx

from bcast.shapes.extents import Extent, Polynomial, exact_quotient, product, symbol, total


class LeftToPyTorch(Exception):
    """No kernel of ours can do something in PyTorch's way. The message says why."""


class SizeSource(NamedTuple):
    """A symbol's value is that of an input of the graph, or what `method` gives for its `axis`."""

    node: fx.Node
    method: str | None = None
    axis: int = 0


def hint_of(size: Any) -> int:
    """Returns the traced value of a size, with no guard on it. It is 2 if the data decide it."""
    hint = size if isinstance(size, int) else size.node.hint
    return 2 if hint is None else int(hint)


class GraphSizes:
    """Holds the symbols of one graph. Each part of a size that is no polynomial is a symbol too."""

    def __init__(self, graph: fx.Graph):
        self.sources: dict[sympy.Symbol, SizeSource] = {}
        self._hints: dict[sympy.Symbol, sympy.Integer] = {}
        self._atoms: dict[object, sympy.Expr] = {}
        self._shape_env: Any = None
        for size, source in _sizes_of_inputs(graph):
            is_lone = isinstance(size, torch.SymInt) and size.node.expr.is_Symbol
            if is_lone and size.node.hint is not None:
                self.sources.setdefault(size.node.expr, source)
                self._hints[size.node.expr] = sympy.Integer(size.node.hint)
                self._shape_env = size.node.shape_env
        self._parsed = cache(self._parse)
        self._hint = cache(lambda extent: int(self.expression(extent).xreplace(self._hints)))
        self._is_natural = cache(self._prove_natural)

    def extent(self, size: Any) -> Extent:
        """Returns an `int` or a `SymInt` as an extent."""
        return size if isinstance(size, int) else self._parsed(size.node.expr)

    def _parse(self, expression: sympy.Expr) -> Extent:
        if expression.is_Integer:
            return int(expression)
        if expression.is_Add or expression.is_Mul:
            return (total if expression.is_Add else product)(map(self._parsed, expression.args))
        if expression.is_Pow and expression.exp.is_Integer and expression.exp > 0:
            return product([self._parsed(expression.base)] * int(expression.exp))
        if not expression.free_symbols <= self.sources.keys():
            raise LeftToPyTorch("a size depends on the data")
        if expression.func.__name__ == "Max" and len(expression.args) == 2:
            # PyTorch writes the strides of a tensor that may be empty in this way.
            one, other = expression.args
            if one == 1 and self.is_at_most(1, self._parsed(other)):
                return self._parsed(other)
        self._atoms[name := str(expression)] = expression
        return symbol(name)

    def expression(self, extent: Extent) -> sympy.Expr:
        """Returns an extent in PyTorch's symbols."""
        if isinstance(extent, int):
            return sympy.Integer(extent)
        terms = (sympy.Mul(n, *map(self._atoms.__getitem__, each)) for each, n in extent.terms)
        return sympy.Add(*terms)

    def hint(self, extent: Extent) -> int:
        """Returns the value that an extent had when the graph was traced."""
        return extent if isinstance(extent, int) else self._hint(extent)

    def is_at_most(self, a: Extent, b: Extent) -> bool:
        """Tells whether `a <= b` in every call that the graph serves."""
        difference = b - a
        return difference >= 0 if isinstance(difference, int) else self._is_natural(difference)

    def _prove_natural(self, extent: Polynomial) -> bool:
        if self.hint(extent) < 0:
            return False
        return bool(self._shape_env._maybe_evaluate_static(self.expression(extent) >= 0))

    def divide(self, dividend: Extent, divisor: Extent) -> tuple[Extent, Extent]:
        """Returns a quotient and a remainder that is never negative, and small if that is known."""
        if isinstance(dividend, int) and isinstance(divisor, int):
            return divmod(dividend, divisor)
        if (exact := exact_quotient(dividend, divisor)) is not None:
            return exact, 0
        limit = self.hint(divisor)
        by_terms = total(exact_quotient(each, divisor) or 0 for each in _terms_of(dividend))
        for start in by_terms, 0:
            quotient = start + self.hint(dividend - start * divisor) // limit
            if self.is_at_most(0, quotient) and self.is_at_most(quotient * divisor, dividend):
                return quotient, dividend - quotient * divisor
        return 0, dividend


def _terms_of(extent: Extent) -> list[Extent]:
    """Returns the terms of an extent that have a symbol."""
    terms = () if isinstance(extent, int) else extent.terms
    return [Polynomial((each,)) for each in terms if each[0]]


def _sizes_of_inputs(graph: fx.Graph) -> Iterator[tuple[Any, SizeSource]]:
    inputs = [(node, node.meta.get("val")) for node in graph.find_nodes(op="placeholder")]
    yield from ((value, SizeSource(node)) for node, value in inputs)
    for node, value in inputs:
        if isinstance(value, torch.Tensor) and value.layout == torch.strided:
            for method in "size", "stride":
                for axis, size in enumerate(getattr(value, method)()):
                    yield size, SizeSource(node, method, axis)
