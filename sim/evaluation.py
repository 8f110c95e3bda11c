"""Evaluates the nodes of a formula in order, on arrays or on intervals."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial
from itertools import cycle
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from bcast.shapes import Shape
from bcast.sim.arrays import Array
from bcast.sim.cuts import FormulaSlab
from bcast.sim.nodes import FormulaNode, ancestry
from bcast.sim.slabs import SLAB_ELEMENTS, slabs_of

_MOST_ELEMENTS_AT_ONCE = 4 * SLAB_ELEMENTS

_Value = TypeVar("_Value")


class Rule(NamedTuple):
    """A rule says how an evaluator computes a node's value from those of other nodes."""

    compute: Callable[..., Any]
    operands: Sequence[FormulaNode]


class Evaluator(Generic[_Value]):
    """Computes the `wanted` nodes from the leaves, and frees the others after their last use.

    `rearrange` applies a function that only moves the elements of arrays to some values.
    """

    def __init__(
        self,
        wanted: Collection[FormulaNode],
        rule_for: Callable[[FormulaNode], Rule],
        rearrange: Callable[..., _Value],
    ):
        self._rules: dict[FormulaNode, Rule] = {}
        self._rearrange = rearrange

        def operands(node: FormulaNode) -> Sequence[FormulaNode]:
            if node.name in ("input", "matmul"):
                return ()
            self._rules[node] = rule_for(node)
            return self._rules[node].operands

        self._order = [node for node in ancestry(wanted, operands) if node in self._rules]
        self._is_elementwise = all(node.change is None for node in self._order)
        last_users = {each: node for node in self._order for each in self._rules[node].operands}
        self._dying: dict[FormulaNode, list[FormulaNode]] = {node: [] for node in self._order}
        for node in last_users.keys() - set(wanted):
            self._dying[last_users[node]].append(node)

    @np.errstate(all="ignore")
    def __call__(
        self, given: Mapping[FormulaNode, _Value], slab: FormulaSlab | None = None
    ) -> dict[FormulaNode, _Value]:
        """Takes the values of the leaves, which are their parts of `slab` if there is one."""
        values = dict(given)
        for node in self._order:
            compute, operands = self._rules[node]
            arguments = [values[each] for each in operands]
            if node.change is not None:
                shapes = node.change.sources if slab is None else slab.sources_of(node.change)
                # A rule may give a reduction further operands, each of its source's shape.
                values[node] = compute(*map(self._stretched, arguments, cycle(shapes)))
            elif self._is_elementwise:
                values[node] = compute(*arguments)
            else:
                values[node] = self._in_slabs(compute, arguments)
            for each in self._dying[node]:
                del values[each]
        return values

    def _stretched(self, value: _Value, shape: Shape) -> _Value:
        return self._rearrange(partial(np.broadcast_to, shape=shape), value)

    def _in_slabs(self, compute: Callable[..., _Value], operands: Sequence[Any]) -> _Value:
        """Computes one element-wise node, which may be large if the formula could not be cut."""
        shape = np.broadcast_shapes(*map(np.shape, operands))
        if math.prod(shape) <= _MOST_ELEMENTS_AT_ONCE:
            return compute(*operands)
        slabs, parts = slabs_of(shape), []
        for slab in slabs:
            # An operand that stands twice, as in `x * x`, must remain one object.
            own = {id(each): self._rearrange(slab.of, each) for each in operands}
            parts.append(compute(*(own[id(each)] for each in operands)))

        def joined(*arrays: Array) -> Array:
            full = map(np.broadcast_to, arrays, (slab.shape for slab in slabs))
            return np.concatenate([*full], axis=None).reshape(shape)

        return self._rearrange(joined, *parts)
