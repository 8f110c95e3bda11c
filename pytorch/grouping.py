"""Decides which tensors are stored, which of them share a kernel, and the order of all the work.

At first each operator has a kernel of its own, as in eager mode. Two moves follow, for as long as
the timing model finds that one saves time:

- *Inlining* stops storing a tensor, and has each of its readers compute it.
- *Merging* makes one kernel of two that have a tensor in common. It need not store what only the
  two of them read.
"""

import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count

from torch import fx

from bcast.pytorch.costs import FormulaCost, FormulaPrices
from bcast.pytorch.sizes import LeftToPyTorch
from bcast.pytorch.tensors import (
    FrameAxis,
    GraphTensor,
    GraphTensors,
    ReduceDefinition,
    is_mutation,
    operator_name,
)
from bcast.pytorch.terms import FusedFormula, ReduceTerm
from bcast.shapes.extents import product

_MOST_OPERANDS = 24
"""Each operand takes room in UB, so more of them would leave only very short tiles."""
_NEIGHBOURS = 6
"""A reader of a tensor may merge with so many of the readers that follow it."""
_LEAST_GAIN_US = 1e-6


@dataclass(eq=False)
class PyTorchStep:
    """PyTorch runs this node."""

    node: fx.Node
    reads: list[fx.Node]

    @property
    def writes(self) -> list[fx.Node]:
        return [self.node]


@dataclass(eq=False)
class KernelStep:
    """One call of ours computes this formula. `axes` is its frame, before any is split."""

    formula: FusedFormula
    axes: tuple[FrameAxis, ...]
    cost: FormulaCost
    reads: list[fx.Node]

    @property
    def writes(self) -> list[fx.Node]:
        return [each.node for each in self.formula.results]

    @property
    def reduces(self) -> bool:
        return any(each.is_reduced for each in self.axes)


GraphStep = PyTorchStep | KernelStep


def group(tensors: GraphTensors, prices: FormulaPrices) -> list[GraphStep]:
    """Returns the steps that compute the graph, in their order. The last is its output."""
    grouping = _Grouping(tensors, prices)
    # Work that only one kernel needs goes there first, since that cannot spoil a merge.
    grouping.inline(most_readers=1)
    grouping.merge()
    while grouping.inline() and grouping.merge():
        pass
    return grouping.steps


class _Grouping:
    def __init__(self, tensors: GraphTensors, prices: FormulaPrices):
        self._tensors, self._prices = tensors, prices
        self._order: list[GraphStep | None] = []
        self._position: dict[GraphStep, int] = {}
        self._writer: dict[fx.Node, GraphStep] = {}
        self._readers = defaultdict[fx.Node, dict[GraphStep, None]](dict)
        self._on_numbers: dict[GraphStep, None] = {}
        """These kernels, such as those for counters, cost nothing but their launches."""
        self._with_effects: set[GraphStep] = set()
        self._last: set[GraphStep] = set()
        """These steps stay behind all others, since the first of them updates an input."""
        earlier: list[fx.Node] = []
        for node in tensors.graph.nodes:
            is_derived = node in tensors.viewed or node in tensors.derived_sizes
            if is_derived or node.op in ("placeholder", "get_attr"):
                continue
            step = self._own_kernel(node) or PyTorchStep(node, self._sources(node.all_input_nodes))
            if isinstance(step, PyTorchStep) and _has_effects(node):
                # Random numbers and collectives depend on the order of the calls.
                step.reads, earlier = [*step.reads, *earlier], [node]
                self._with_effects.add(step)
            if self._last or is_mutation(node) or node.op == "output":
                self._last.add(step)
            self._order.append(None)
            self._enter(step, len(self._order) - 1)

    @property
    def steps(self) -> list[GraphStep]:
        return [each for each in self._order if each is not None]

    def _sources(self, nodes: Iterable[fx.Node]) -> list[fx.Node]:
        return [*dict.fromkeys(self._tensors.viewed.get(each, each) for each in nodes)]

    def _own_kernel(self, node: fx.Node) -> KernelStep | None:
        if (tensor := self._tensors.defined.get(node)) is None:
            return None
        definition = tensor.definition
        axes = (
            definition.axes
            if isinstance(definition, ReduceDefinition)
            else (FrameAxis(tensor.count),)
        )
        try:
            return self._kernel([tensor], axes, [tensor])
        except LeftToPyTorch as reason:
            self._tensors.reasons[node] = str(reason)
            tensor.definition = tensor.constant = None
            return None

    def _kernel(
        self,
        stored: Sequence[GraphTensor],
        axes: tuple[FrameAxis, ...],
        computed: Collection[GraphTensor],
    ) -> KernelStep:
        """Returns a kernel that loads whatever is stored so far, except the tensors `computed`."""
        # In the graph's order, equal groups have equal formulas however they came about.
        sizes, stored = self._tensors.sizes, sorted(stored, key=lambda each: each.node)

        def is_loaded(tensor: GraphTensor) -> bool:
            return tensor.node in self._writer and tensor not in computed

        formula = FusedFormula(sizes, stored, axes, is_loaded)
        has_reduction = any(isinstance(each, ReduceTerm) for each in formula.terms)
        if not has_reduction and any(each.is_reduced for each in axes):
            if len({each.count for each in stored}) > 1:
                raise LeftToPyTorch("its results differ in shape")
            return self._kernel(stored, (FrameAxis(stored[0].count),), computed)
        if len(formula.loads) + len(stored) > _MOST_OPERANDS:
            raise LeftToPyTorch("it has too many operands")
        return KernelStep(formula, axes, self._prices.cost(formula, sizes), formula.reads)

    def _enter(self, step: GraphStep, position: int) -> None:
        self._order[position], self._position[step] = step, position
        self._writer |= dict.fromkeys(step.writes, step)
        for node in step.reads:
            self._readers[node][step] = None
        if isinstance(step, KernelStep) and step.reads and not step.formula.axes:
            self._on_numbers[step] = None

    def _remove(self, step: GraphStep) -> int:
        """Takes a step out, and returns the position that it had."""
        for node in step.writes:
            del self._writer[node]
        for node in step.reads:
            del self._readers[node][step]
        self._on_numbers.pop(step, None)
        self._order[position := self._position.pop(step)] = None
        return position

    def inline(self, most_readers: int = _MOST_OPERANDS) -> bool:
        """Inlines each tensor for which that pays, and tells whether there was any."""
        has_changed = False
        for node in [node for step in reversed(self.steps) for node in reversed(step.writes)]:
            step, readers = self._writer[node], self._readers[node]
            if isinstance(step, KernelStep):
                kernels = [each for each in readers if isinstance(each, KernelStep)]
                if len(readers) == len(kernels) <= most_readers:
                    has_changed |= self._inline(self._tensors.defined[node], step, kernels)
            elif not (readers or step in self._with_effects or step in self._last):
                self._remove(step)
        return has_changed

    def _inline(self, tensor: GraphTensor, writer: KernelStep, readers: list[KernelStep]) -> bool:
        changed: dict[KernelStep, KernelStep] = {}
        try:
            for each in writer, *readers:
                if stored := [t for t in each.formula.results if t is not tensor]:
                    changed[each] = self._kernel(stored, each.axes, [*stored, tensor])
        except LeftToPyTorch:
            return False
        if _gain([writer, *readers], changed.values()) < _LEAST_GAIN_US and readers:
            return False
        # A reader now loads what the writer did, which is stored by the writer or before it.
        positions = {each: self._remove(each) for each in (writer, *readers)}
        for old, new in changed.items():
            self._enter(new, positions[old])
        return True

    def merge(self) -> bool:
        """Merges kernels, those that gain most first, and tells whether there were any."""
        heap: list[tuple[float, int, KernelStep, KernelStep, KernelStep]] = []
        numbers, has_changed = count(), False

        def consider(a: KernelStep, b: KernelStep) -> None:
            merged = self._merged(a, b)
            if merged is not None and (gain := _gain([a, b], [merged])) >= _LEAST_GAIN_US:
                heapq.heappush(heap, (-gain, next(numbers), a, b, merged))

        for step in (each for each in self.steps if isinstance(each, KernelStep)):
            for other in self._partners(step):
                if self._position[other] > self._position[step]:
                    consider(step, other)
        while heap:
            *_, a, b, merged = heapq.heappop(heap)
            if a in self._position and b in self._position and self._replace(a, b, merged):
                has_changed = True
                for other in self._partners(merged):
                    consider(merged, other)
        return has_changed

    def _partners(self, step: KernelStep) -> list[KernelStep]:
        """Returns the kernels that share a tensor with `step`, or also compute just numbers."""
        found: list[GraphStep | None] = [self._writer.get(node) for node in step.reads]
        found += self._successors(step)
        families = [self._readers[node] for node in step.reads]
        for family in (*families, *[self._on_numbers] * (step in self._on_numbers)):
            readers = (each for each in family if isinstance(each, KernelStep))
            in_order = sorted(readers, key=self._position.__getitem__)
            own = in_order.index(step)
            found += in_order[max(0, own - _NEIGHBOURS) : own + _NEIGHBOURS + 1]
        return [*dict.fromkeys(e for e in found if isinstance(e, KernelStep) and e is not step)]

    def _successors(self, step: GraphStep) -> Iterator[GraphStep]:
        return (reader for node in step.writes for reader in self._readers[node])

    def _merged(self, a: KernelStep, b: KernelStep) -> KernelStep | None:
        a, b = sorted((a, b), key=self._position.__getitem__)
        both = [*a.formula.results, *b.formula.results]
        is_apart = len({each.node.meta["val"].device for each in both}) > 1
        if is_apart or (axes := _common_frame(a, b)) is None or self._between(a, b) is None:
            return None
        stored = [each for each in both if self._readers[each.node].keys() - {a, b}]
        try:
            merged = self._kernel(stored, axes, both) if stored else None
        except LeftToPyTorch:
            return None
        # Pieces of several shapes would be several kernels again, which share no load.
        if merged is None or merged.cost.launches > max(a.cost.launches, b.cost.launches):
            return None
        # If the two only happen to be equally large, their common frame has many short axes.
        is_finer = len(merged.formula.axes) > max(len(a.formula.axes), len(b.formula.axes))
        return None if is_finer and b not in self._successors(a) else merged

    def _between(self, a: GraphStep, b: GraphStep) -> set[GraphStep] | None:
        """Returns the steps before `b` that depend on `a`, or None if `b` depends on one."""
        found, pending = set[GraphStep](), [a]
        while pending:
            for each in self._successors(step := pending.pop()):
                if each is b and step is not a:
                    return None
                if self._position[each] < self._position[b] and each not in found:
                    found.add(each)
                    pending.append(each)
        return found

    def _replace(self, a: KernelStep, b: KernelStep, merged: KernelStep) -> bool:
        """Puts `merged` in the place of `b`, followed by the steps that needed `a` before then."""
        a, b = sorted((a, b), key=self._position.__getitem__)
        # Another merge may have put a path between the two.
        if (delayed := self._between(a, b)) is None:
            return False
        first, last = self._remove(a), self._remove(b)
        span = [each for each in self._order[first:last] if each is not None]
        earlier = [each for each in span if each not in delayed]
        later = [each for each in span if each in delayed]
        self._order[first:last] = [None] * (last - first)
        for position, step in enumerate([*earlier, merged, *later], first):
            self._order[position], self._position[step] = step, position
        self._enter(merged, self._position[merged])
        return True


def _gain(before: Iterable[KernelStep], after: Iterable[KernelStep]) -> float:
    return sum(e.cost.microseconds for e in before) - sum(e.cost.microseconds for e in after)


def _common_frame(a: KernelStep, b: KernelStep) -> tuple[FrameAxis, ...] | None:
    """Returns a frame that has an element for each that the two store, if there is one."""
    if a.reduces == b.reduces:
        return a.axes if a.axes == b.axes else None
    reducing, other = (a, b) if a.reduces else (b, a)
    results = product(each.extent for each in reducing.axes if not each.is_reduced)
    points = product(each.extent for each in reducing.axes)
    return reducing.axes if other.axes[0].extent in (results, points) else None


def _has_effects(node: fx.Node) -> bool:
    if operator_name(node) is None:
        return getattr(node.target, "__module__", "") not in ("_operator", "math")
    is_random = any(tag.name == "nondeterministic_seeded" for tag in node.target.tags)
    return is_random or bool(node.is_impure()) or not node.target._schema.returns
