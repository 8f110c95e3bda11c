"""For each element of each output, the values that a right kernel may give.

This is interval arithmetic on the formula, in the kernel's own types. Rounding to nearest never
reverses the order of two numbers, so a correctly rounded op needs no allowance: its results lie
between the rounded results at the corners of its operands. An interval gets wider only where the
manual leaves the kernel a choice:

- a function may be off by its promised error (`promises`, `rounding`);
- a product may contract with a sum, and some nests of functions are computed as one (`rewrites`);
- a sum of many terms may be taken in any order (`rounding.summed`).

Every later op then maps the whole interval (`images`), so a comparison or a rounding that could go
either way has both results, and a difference that cancels keeps the errors of its terms.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bcast.dialects.elements import F32
from bcast.dialects.primitives import PRIMITIVES
from bcast.dialects.records import FLUSH_SUBNORMALS
from bcast.sim.arrays import Array
from bcast.sim.blocks import Block
from bcast.sim.bounds import rounding
from bcast.sim.bounds.images import image
from bcast.sim.bounds.intervals import Interval, hull, select
from bcast.sim.bounds.promises import INSTRUCTIONS, PROMISES, Promise, nowhere
from bcast.sim.bounds.rewrites import COMPOUNDS, compounds, contraction, exact_divisions
from bcast.sim.graph import Evaluator, Graph, Node, Rule
from bcast.sim.meanings import carried, is_device_float
from bcast.targets.model import Target

__all__ = ["Bounds", "Interval"]


class Bounds:
    """Bounds the outputs, or else the nodes that are `wanted`. 16-bit floats are carried in f32."""

    def __init__(self, graph: Graph, target: Target, wanted: Collection[Node] | None = None):
        self._graph = graph
        self._exact_divisions = exact_divisions(graph)
        self._as_written: set[Node] = set()
        """Stand-ins for nodes that may also be computed as a compound."""
        self._stated_ulp: dict[str, int] = {}
        for row in (each for each in target.instructions if each.ulp):
            self._stated_ulp[row.computes] = max(row.ulp, self._stated_ulp.get(row.computes, 0))
        roundings = {row.roundings for row in target.instructions if row.computes == "mul_add"}
        self._has_fma = roundings == {1}
        wanted = graph.outputs.values() if wanted is None else wanted
        self._evaluator = Evaluator[Interval](wanted, self._rule_for)

    @np.errstate(all="ignore")
    def evaluate(self, block: Block) -> dict[str, Interval]:
        """The arrays of each interval broadcast to the block."""
        graph = self._graph
        leaves = {node: exactly(node, block.of(array)) for node, array in graph.inputs.items()}
        if graph.matmul is not None and (sums := graph.sums) is not None:
            total = Interval.exactly(block.of(sums.exact))
            if sums.are_rounded:
                total = rounding.summed(total, block.of(sums.magnitudes), sums.terms)
            leaves[graph.matmul] = total
        values = self.at(leaves)
        return {name: values[node] for name, node in graph.outputs.items()}

    def at(self, leaves: Mapping[Node, Interval]) -> dict[Node, Interval]:
        """For any intervals of the inputs and the matmul that broadcast together."""
        return self._evaluator(leaves)

    def _rule_for(self, node: Node) -> Rule:
        if node not in self._as_written and (others := [*compounds(node)]):
            self._as_written.add(written := replace(node))
            return Rule(hull, [written, *others])
        node = contraction(node) or node
        return Rule(self._bound_of(node), node.operands)

    def _bound_of(self, node: Node) -> Callable[..., Interval]:
        """As a function of the bounds of its operands."""
        match node.name:
            case "constant":
                return partial(exactly, node, np.asarray(node.value))
            case "view":
                return partial(Interval.rearranged, move=node.meaning(np.float32))
            case "product":
                return _rounded_or_not
            case "contracted add" | "contracted sub":
                return partial(_rounded_once, node, node.name.removeprefix("contracted "))
            case "fma" | "mul_add" if self._has_fma:
                return partial(_rounded_once, node, "fma")
            case name if name in PROMISES and is_device_float(node.element):
                return partial(_approximated, node, self._promise(node))
        return partial(image, node.name, node.meaning(np.float32))

    def _promise(self, node: Node) -> Promise:
        """The manual's figures are for instructions within 1 ulp, and grow with their errors."""
        promise = PROMISES[node.name]
        built_on = [node.name] if node.name in INSTRUCTIONS else INSTRUCTIONS
        worst = max(self._stated_ulp.get(name, 1) for name in built_on)
        if worst > 1:
            return promise._replace(ulp=worst * promise.ulp, exact_at=nowhere)
        return promise._replace(ulp=0) if node in self._exact_divisions else promise


def exactly(node: Node, values: Array) -> Interval:
    """The interval of a node whose values are known."""
    return Interval.exactly(carried(values, node.element, np.float32))


def _rounded_or_not(*factors: Interval) -> Interval:
    exact = _exact_results("mul", factors)
    rounded = exact.astype(np.float32).astype(np.float64)
    low, high = np.minimum(exact.low, rounded.low), np.maximum(exact.high, rounded.high)
    return Interval(low, high, exact.may_be_nan)


def _rounded_once(node: Node, primitive: str, *operands: Interval) -> Interval:
    exact = _exact_results(primitive, operands)
    return _in_type_of(node, rounding.blurred(exact).astype(np.float32))


def _approximated(node: Node, promise: Promise, *operands: Interval) -> Interval:
    flushes = promise.may_flush and node.is_marked(FLUSH_SUBNORMALS)
    if flushes:
        operands = tuple(map(rounding.or_flushed, operands))
    exact = _exact_results(node.name, operands)
    if promise.ulp == 0:
        result = exact.astype(np.float32)
    elif promise.ulp == 1:
        result = rounding.faithful(exact)
    else:
        result = rounding.within(exact, promise.ulp, promise.least)
        result = _keeping_exact(result, exact, promise, operands)
    return _in_type_of(node, rounding.or_flushed(result) if flushes else result)


def _keeping_exact(
    result: Interval, exact: Interval, promise: Promise, operands: Sequence[Interval]
) -> Interval:
    """`result`, but with no error where the operands are certain and the exact result is an f32."""
    nearest = exact.astype(np.float32)
    if not (is_exact := nearest.low == exact.high).any():
        return result
    for each in operands:
        is_exact = is_exact & (each.low == each.high)
    is_exact = is_exact & promise.exact_at([each.low for each in operands], exact.low)
    return select(is_exact, nearest, result)


def _exact_results(name: str, operands: Sequence[Interval]) -> Interval:
    # An operand that stands twice, as in `x * x`, must remain one object.
    wide = {id(each): each.astype(np.float64) for each in operands}
    function = COMPOUNDS.get(name) or partial(PRIMITIVES[name].evaluate, np)
    return image(name, function, *(wide[id(each)] for each in operands))


def _in_type_of(node: Node, result: Interval) -> Interval:
    """An imported op on 16-bit floats is computed in f32, and then rounded."""
    if node.element is F32:
        return result
    return result.map(lambda end: carried(end, node.element, np.float32))
