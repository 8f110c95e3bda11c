"""Writes the graph that runs: PyTorch's remaining operators, and the launches of our kernels."""

import operator
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, MutableMapping
from typing import Any

import torch
from torch import fx
from torch.utils._sympy.interp import sympy_interp
from torch.utils._sympy.reference import PythonReferenceAnalysis

from bcast.pytorch.calls import window, with_strides
from bcast.pytorch.grouping import KernelStep, PyTorchStep
from bcast.pytorch.indexing import AffineIndex, Extents
from bcast.pytorch.kernels import KernelLaunch
from bcast.pytorch.planning import GraphPlan
from bcast.pytorch.source import FormulaSource
from bcast.pytorch.tensors import GraphTensor, base_of, is_view
from bcast.shapes.extents import Extent, product


def rewritten(
    plan: GraphPlan, launches: Mapping[KernelStep, KernelLaunch]
) -> Callable[[list[Any]], Any]:
    """Returns the graph as AOTAutograd calls it. PyTorch runs each step that has no launch."""
    module = fx.GraphModule(plan.module, _Rewriter(plan, launches).graph)

    def run(arguments: list[Any]) -> Any:
        return module.forward(arguments)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


class _Rewriter:
    def __init__(self, plan: GraphPlan, launches: Mapping[KernelStep, KernelLaunch]):
        self._plan, self._sizes, self.graph = plan, plan.tensors.sizes, fx.Graph()
        arguments = self.graph.placeholder("arguments")
        self._values: dict[fx.Node, Any] = {
            node: self.graph.call_function(operator.getitem, (arguments, position))
            for position, node in enumerate(plan.module.graph.find_nodes(op="placeholder"))
        }
        # Each tensor that was saved for this graph is then freed after its last use.
        self.graph.call_method("clear", (arguments,))
        tracer = fx.proxy.GraphAppendingTracer(self.graph)
        self._symbols, self._extents = {}, dict[Extent, fx.Node]()
        for symbol, (node, method, axis) in self._sizes.sources.items():
            given = fx.Proxy(self._values[node], tracer)
            self._symbols[symbol] = given if method is None else getattr(given, method)(axis)
        self._as_traced: dict[GraphTensor, fx.Node] = {}
        self._updated: set[GraphTensor] = set()
        for step in plan.steps:
            if isinstance(step, PyTorchStep):
                if plan.in_place.get(step.node) in self._updated:
                    self._values[step.node] = self._values[step.node.args[0]]
                if step.node.op == "output":
                    self._detach_views(step.node.all_input_nodes)
                self._value(step.node, self._values)
            elif step in launches:
                self._launch(plan.sources[step], launches[step])
            else:
                # What the kernel would have kept in registers is not kept for other steps either.
                own = ChainMap[fx.Node, Any]({}, self._values)
                self._values |= {node: self._value(node, own) for node in step.writes}

    def _detach_views(self, results: Iterable[fx.Node]) -> None:
        """Hides from autograd that a result is a view of a tensor that only this graph has.

        A view of an input stays one, so that autograd notices if that is updated after it is saved.
        """
        for node in results:
            is_tensor = torch.is_tensor(node.meta.get("val"))
            if is_tensor and is_view(node) and base_of(node).op != "placeholder":
                view = self._value(node, self._values)
                self._values[node] = self.graph.call_method("detach", (view,))

    def _value(self, node: fx.Node, values: MutableMapping[fx.Node, Any]) -> Any:
        """Returns a node's value, after the nodes that compute it if they are not yet there."""
        if node in self._plan.tensors.derived_sizes:
            return self._extent(self._plan.tensors.derived_sizes[node])
        if node not in values:
            operands = {each: self._value(each, values) for each in node.all_input_nodes}
            values[node] = self.graph.node_copy(node, operands.__getitem__)
        return values[node]

    def _extent(self, extent: Extent) -> Any:
        if not isinstance(extent, int) and extent not in self._extents:
            expression = self._sizes.expression(extent)
            value = sympy_interp(PythonReferenceAnalysis, self._symbols, expression)
            self._extents[extent] = value.node
        return self._extents.get(extent, extent)

    def _shape(self, extents: Iterable[Extent]) -> tuple[Any, ...]:
        return tuple(map(self._extent, extents))

    def _launch(self, source: FormulaSource, launch: KernelLaunch) -> None:
        inputs = {
            each: self._dense(each.tensor, each.start - each.tensor.origin, each.shape)
            for each in source.inputs
        }
        attributes, outputs = [*map(self._attribute, source.attributes)], []
        for tensor, shape in source.formula.shapes.items():
            self._values[tensor.node] = self._as_traced[tensor] = self._memory_for(tensor, source)
            replaced = source.replaced_by(tensor)
            outputs.append(self._dense(tensor, 0, shape) if replaced is None else inputs[replaced])
        arguments = [*inputs.values()], attributes, outputs
        self.graph.call_function(_named(source.name, launch), arguments)

    def _dense(self, tensor: GraphTensor, start: Extent, shape: Extents) -> Any:
        """Returns a row-major tensor in the memory of another, with as few calls as it needs."""
        call, count = self.graph.call_function, product(shape)
        if tensor not in self._as_traced:
            given = self._value(tensor.node, self._values)
            self._as_traced[tensor] = call(with_strides, (given, self._shape(tensor.strides)))
        whole, strides = (
            self._as_traced[tensor],
            AffineIndex.dense(shape, [True] * len(shape)).strides,
        )
        if (start, shape, strides) == (0, tensor.shape, tensor.strides):
            return whole
        layout = self._shape(shape), self._shape(strides)
        if start == 0 and count == AffineIndex(1, tensor.strides).last(tensor.shape):
            return call(torch.as_strided, (whole, *layout))
        return call(window, (whole, self._extent(start), self._extent(count), *layout))

    def _memory_for(self, tensor: GraphTensor, source: FormulaSource) -> Any:
        layout = self._shape(tensor.shape), self._shape(tensor.strides)
        if tensor in source.in_place:
            self._updated.add(tensor)
            target = self._values[source.in_place[tensor]]
            return self.graph.call_function(torch.as_strided, (target, *layout))
        example = tensor.node.meta["val"]
        kind = {"dtype": example.dtype, "device": example.device}
        return self.graph.call_function(torch.empty_strided, layout, kind)

    def _attribute(self, value: Extent | fx.Node) -> Any:
        if not isinstance(value, fx.Node):
            return self._extent(value)
        given = self._value(value, self._values)
        is_tensor = torch.is_tensor(value.meta["val"])
        return self.graph.call_method("item", (given,)) if is_tensor else given


def _named(name: str, launch: KernelLaunch) -> Callable[..., object]:
    """Returns a function that has the kernel's name, which the graph's code and a profile show."""

    def function(inputs: list[Any], attributes: list[Any], outputs: list[Any]) -> object:
        return launch(inputs, attributes, outputs)

    function.__name__ = function.__qualname__ = name
    return function
