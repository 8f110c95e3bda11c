"""Computes, for each element of each output, the values that a right kernel may give.

This is interval arithmetic on the formula, in the kernel's own types. Rounding to nearest never
reverses the order of two numbers, so a correctly rounded op needs no allowance: its results lie
between the rounded results at the corners of its operands. An interval gets wider only where the
manual leaves the kernel a choice:

- a function may be off by its promised error (`promises`, `short_forms`, `inexact`);
- a product may contract with a sum, and some nests of functions are computed as one (`rewrites`);
- a sum of many terms may be taken in any order (`rounding.summed`, `reductions`);
- a long sum that needs an earlier reduction may be corrected piece by piece (`reductions`).

Every later op then maps the whole interval (`images`), so a comparison or a rounding that could go
either way has both results, and a difference that cancels keeps the errors of its terms.
"""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from bcast.shapes.views import Combiner
from bcast.sim.arrays import Array
from bcast.sim.bounds import inexact, reductions, rounding
from bcast.sim.bounds.images import image
from bcast.sim.bounds.intervals import Interval, hull, rearranged
from bcast.sim.bounds.promises import INSTRUCTIONS, PROMISES, SHORT_PROMISES, Promise, nowhere
from bcast.sim.bounds.rewrites import compounds, contraction, drift, exact_divisions, sums_powers
from bcast.sim.bounds.short_forms import stored_types, viewed
from bcast.sim.cuts import FormulaSlab
from bcast.sim.evaluation import Evaluator, Rule
from bcast.sim.graph import FormulaGraph
from bcast.sim.meanings import carried, is_device_float
from bcast.sim.nodes import FormulaNode
from bcast.sim.views import Reduced
from bcast.targets.model import Target

__all__ = ["Bounds", "Interval"]


class Bounds:
    """Bounds the `outputs`, or else the `wanted` nodes. It carries 16-bit floats in f32."""

    def __init__(
        self,
        graph: FormulaGraph,
        target: Target,
        outputs: Collection[FormulaNode],
        wanted: Collection[FormulaNode] | None = None,
    ):
        self._exact_divisions = exact_divisions(graph, outputs)
        self._stored_types = stored_types(graph, outputs)
        self._as_written: set[FormulaNode] = set()
        """These are copies of the nodes that may also be computed as a compound."""
        self._stated_ulp: dict[str, int] = {}
        for row in (each for each in target.instructions if each.ulp):
            self._stated_ulp[row.computes] = max(row.ulp, self._stated_ulp.get(row.computes, 0))
        roundings = {row.roundings for row in target.instructions if row.computes == "mul_add"}
        self._has_fma = roundings == {1}
        self._evaluator = Evaluator[Interval](wanted or outputs, self._rule_for, rearranged)

    @np.errstate(all="ignore")
    def evaluate(self, slab: FormulaSlab) -> dict[str, Interval]:
        """Returns each output's bound in `slab`, as arrays that broadcast to it."""
        graph = slab.group.graph
        leaves = {node: exactly(node, array) for node, array in slab.inputs()}
        if (matmul := graph.matmul) is not None and (sums := graph.sums) is not None:
            total = Interval.exactly(slab.of(matmul, sums.exact))
            if sums.are_rounded:
                total = rounding.summed(total, slab.of(matmul, sums.magnitudes), sums.terms)
            leaves[matmul] = total
        values = self._evaluator(leaves, slab)
        return {name: values[node] for name, node in slab.group.outputs.items()}

    def at(self, leaves: Mapping[FormulaNode, Interval]) -> dict[FormulaNode, Interval]:
        """Returns the bounds for any intervals of the inputs and the matmul."""
        return self._evaluator(leaves)

    def _rule_for(self, node: FormulaNode) -> Rule:
        if node not in self._as_written and (others := [*compounds(node)]):
            self._as_written.add(written := replace(node))
            if node in self._stored_types:
                forms = (each for form in (written, *others) for each in viewed(form))
                self._stored_types |= dict.fromkeys(forms, self._stored_types[node])
            return Rule(hull, [written, *others])
        if isinstance(sums := node.change, Reduced) and sums.combiner is Combiner.SUM:
            is_long = sums.length >= reductions.FEWEST_MERGED_TERMS
            if is_long and sums_powers(node):
                return Rule(partial(reductions.of_powers, sums), node.operands)
            if is_long and (drifts := drift(node)) is not None:
                return Rule(partial(reductions.of_deviations, sums), [*node.operands, drifts])
        node = contraction(node) or node
        return Rule(self._bound_of(node), node.operands)

    def _bound_of(self, node: FormulaNode) -> Callable[..., Interval]:
        """Returns a function that computes the bound of `node` from those of its operands."""
        match node.name:
            case "constant":
                return partial(exactly, node, np.asarray(node.value))
            case "view":
                return partial(rearranged, node.meaning(np.float32))
            case "reduce" if isinstance(node.change, Reduced):
                return partial(reductions.reduced, node.change)
            case "drift":
                return reductions.drift_of
            case "product":
                return inexact.rounded_or_not
            case "contracted add" | "contracted sub":
                return partial(inexact.rounded_once, node, node.name.removeprefix("contracted "))
            case "fma" | "mul_add" if self._has_fma:
                return partial(inexact.rounded_once, node, "fma")
            case name if name in PROMISES and is_device_float(node.element):
                return partial(inexact.approximated, node, self._promise(node))
        return partial(image, node.name, node.meaning(np.float32))

    def _promise(self, node: FormulaNode) -> Promise:
        """Returns the promise for `node`, scaled if the target's instructions exceed 1 ulp."""
        promise = PROMISES[node.name]
        if node in self._stored_types:
            promise = SHORT_PROMISES[self._stored_types[node]].get(node.name, promise)
        built_on = [node.name] if node.name in INSTRUCTIONS else INSTRUCTIONS
        worst = max(self._stated_ulp.get(name, 1) for name in built_on)
        if worst > 1:
            return promise._replace(ulp=worst * promise.ulp, exact_at=nowhere)
        return promise._replace(ulp=0) if node in self._exact_divisions else promise


def exactly(node: FormulaNode, values: Array) -> Interval:
    """Returns the interval of a node whose values are known."""
    return Interval.exactly(carried(values, node.element, np.float32))
