"""Defines `explain`, which reports on the kernels for a model without building any."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch
from torch import fx
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import default_partition, min_cut_rematerialization_partition

from bcast.compiler import Kernel
from bcast.pytorch.counts import WorkCount, is_matrix_work, work_of
from bcast.pytorch.grouping import PyTorchStep
from bcast.pytorch.kernels import compiled
from bcast.pytorch.operators import attribute_kind
from bcast.pytorch.options import BackendOptions
from bcast.pytorch.planning import GraphPlan
from bcast.pytorch.simplify import simplify
from bcast.pytorch.source import FormulaSource
from bcast.pytorch.tensors import is_mutation
from bcast.pytorch.tracing import traced, unchanged
from bcast.shapes.elements import Kind
from bcast.support.files import replacing

_MATRIX_WORK = "it is a matmul, a convolution or attention"


@dataclass
class ExplainedKernel:
    """Describes one kernel. Its figures are sums over its calls, at the shapes that were traced."""

    name: str
    source: str
    kernel: Kernel
    calls: int = 0
    work: WorkCount = WorkCount()  # noqa: RUF009
    estimate_us: float = 0


@dataclass
class LeftOperator:
    """Describes the calls of one operator that PyTorch keeps for one reason."""

    name: str
    reason: str
    calls: int
    work: WorkCount


@dataclass
class ModelExplanation:
    """This is what `explain` finds. No count includes matmuls, convolutions or attention."""

    target: str
    graphs: int
    kernels: list[ExplainedKernel]
    left: list[LeftOperator]
    eager: WorkCount

    @property
    def compiled(self) -> WorkCount:
        """Returns the work of our kernels, and of the operators that PyTorch keeps."""
        return WorkCount.of([each.work for each in self.kernels] + [e.work for e in self.left])

    @property
    def coverage(self) -> float:
        """Returns the share of eager mode's bytes that no operator left to PyTorch moves."""
        left = sum(each.work.bytes for each in self.left)
        return max(0.0, 1 - left / self.eager.bytes) if self.eager.bytes else 1.0

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the formulas of all kernels as one `.bcast` file."""
        with replacing(Path(path)) as stream:
            stream.write("\n".join(each.source for each in self.kernels).encode())

    def __str__(self) -> str:
        return "\n".join(self._lines())

    def _lines(self) -> Iterator[str]:
        for each in self.kernels:
            work = f"{_counted(each.work.launches, 'launch', 'es')}, {each.work.bytes:,} bytes"
            calls = _counted(each.calls, "call")
            yield f"# {calls}: {work}, an estimated {each.estimate_us:,.1f} us"
            yield each.source
        yield "Left to PyTorch:" if self.left else "Nothing is left to PyTorch."
        for left in self.left:
            yield f"  {left.name}, {_counted(left.calls, 'call')}: {left.reason}"
        kernels, graphs = _counted(len(self.kernels), "kernel"), _counted(self.graphs, "graph")
        yield f"\n{kernels} for {self.target}, in {graphs}."
        yield "Outside matmul, convolution and attention:"
        for name, count in ("eager", self.eager), ("compiled", self.compiled):
            share = f" ({count.bytes / self.eager.bytes:.0%})" if self.eager.bytes else ""
            yield f"  {name:<9}{count.launches:>6,} launches {count.bytes:>16,} bytes{share}"
        yield f"The kernels cover {self.coverage:.1%} of eager mode's bytes. Counts are not speeds."


def _counted(count: int, noun: str, ending: str = "s") -> str:
    return f"{count:,} {noun}{ending * (count != 1)}"


def explain(
    model: Callable[..., Any],
    *,
    options: Mapping[str, object] | None = None,
    dynamic: bool | None = None,
) -> Callable[..., ModelExplanation]:
    """Returns a function that calls `model` once, and reports what the backend would make of it.

    The keywords are those of `torch.compile`. The report includes the backward pass if a result
    requires grad. PyTorch runs the call, and forgets what it has compiled before and during it.
    """
    chosen = BackendOptions.read(options)

    def call(*args: Any, **kwargs: Any) -> ModelExplanation:
        recorder = _Recorder(chosen)
        torch.compiler.reset()
        try:
            torch.compile(model, backend=recorder.backend, dynamic=dynamic)(*args, **kwargs)
        finally:
            torch.compiler.reset()
        return recorder.explanation()

    return call


class _Recorder:
    def __init__(self, options: BackendOptions):
        self._options, self._plans, self._eager = options, list[GraphPlan](), list[WorkCount]()
        self._kernels: dict[str, ExplainedKernel] = {}
        self._left = defaultdict[tuple[str, str], list[WorkCount]](list)
        self._names = Counter[str]()

    def backend(self, module: fx.GraphModule, inputs: Sequence[Any]) -> Any:
        """Traces a graph twice: as the backend does, and with eager mode's operators, which run."""
        graphs: list[fx.GraphModule] = []

        def partition(joint: fx.GraphModule, given: Any, **how: Any) -> Any:
            graphs.extend(both := min_cut_rematerialization_partition(joint, given, **how))
            return both

        def keep(graph: fx.GraphModule, given: Any) -> Any:
            graphs.extend([] if graphs else [graph])
            return unchanged(graph, given)

        traced(module, inputs, keep, partition)
        self._plans += (GraphPlan(each, self._options) for each in graphs)
        return aot_autograd(
            fw_compiler=unchanged,
            inference_compiler=partial(self._count_eager, unchanged),
            partition_fn=partial(self._count_eager, default_partition),
        )(module, inputs)

    def _count_eager(self, then: Any, graph: fx.GraphModule, given: Any, **how: Any) -> Any:
        nodes = simplify(graph).graph.nodes
        # Eager mode updates a tensor with no further copy.
        self._eager += (work_of(n) for n in nodes if not (is_matrix_work(n) or is_mutation(n)))
        return then(graph, given, **how)

    def explanation(self) -> ModelExplanation:
        for plan in self._plans:
            self._add_plan(plan)
        left = [
            LeftOperator(name, reason, len(calls), WorkCount.of(calls))
            for (name, reason), calls in self._left.items()
        ]
        left.sort(key=lambda each: -each.work.bytes)
        target = self._plans[0].target if self._plans else self._options.target_for("cpu")
        kernels, eager = [*self._kernels.values()], WorkCount.of(self._eager)
        return ModelExplanation(target, len(self._plans), kernels, left, eager)

    def _add_plan(self, plan: GraphPlan) -> None:
        updated: set[object] = set()
        for step in plan.steps:
            if isinstance(step, PyTorchStep):
                if plan.in_place.get(step.node) not in updated:
                    self._add_left(step.node, plan.tensors.reasons.get(step.node, ""))
                continue
            source = plan.sources.get(step)
            kernel = (
                plan.given_back[step] if source is None else compiled(source.text(), plan.target)
            )
            if isinstance(kernel, str):
                for tensor in step.formula.computed:
                    self._add_left(tensor.node, kernel)
            elif source is not None:
                updated.update(source.in_place)
                self._add_call(plan, source, kernel, step.cost.bytes)

    def _add_left(self, node: fx.Node, reason: str) -> None:
        if is_matrix_work(node):
            self._left[str(node.target), _MATRIX_WORK].append(WorkCount())
        elif (work := work_of(node)).launches:
            self._left[str(node.target), reason].append(work)

    def _add_call(self, plan: GraphPlan, source: FormulaSource, kernel: Kernel, moved: int) -> None:
        if (text := source.text()) not in self._kernels:
            self._names[source.name] += 1
            name = source.name + f"_{self._names[source.name]}" * (self._names[source.name] > 1)
            self._kernels[text] = ExplainedKernel(name, source.text(name), kernel)
        hint, entry = plan.tensors.sizes.hint, self._kernels[text]
        shapes = {each.name: [*map(hint, each.shape)] for each in source.inputs}
        attributes = {
            name: _any_value(value) if isinstance(value, fx.Node) else hint(value)
            for value, name in source.attributes.items()
        }
        report = kernel.report_for(shapes, attributes)
        entry.calls += 1
        entry.work = WorkCount.of([entry.work, WorkCount(report["launches"] or 0, moved)])
        entry.estimate_us += report["estimate_us"] or 0


def _any_value(node: fx.Node) -> float:
    """Returns a value for an attribute that is only computed with, and so changes no estimate."""
    return True if attribute_kind(node) is Kind.BOOL else 1
