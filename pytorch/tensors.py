"""Reads an FX graph as tensors, each of which is an input to our kernels or has a definition."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import torch
from torch import fx

from bcast.pytorch import operators
from bcast.pytorch.indexing import Extents
from bcast.pytorch.operators import Arguments, WeakValue, element_of
from bcast.pytorch.sizes import GraphSizes, LeftToPyTorch
from bcast.shapes.elements import Element
from bcast.shapes.extents import Extent, product
from bcast.shapes.layout import Layout, StridedLoop
from bcast.shapes.views import MOST_PARTS

_SCALARS = bool, int, float
_SYMBOLIC = torch.SymBool, torch.SymInt, torch.SymFloat
_MOST_UNROLLED = 8
_SHORTEST_UNROLLED_ROW = 16
_SIZE_QUERIES = "sym_size", "sym_stride", "sym_numel"


class TensorRead(NamedTuple):
    """The `layout` lists elements of the tensor, in the order in which the reader needs them."""

    tensor: "GraphTensor"
    layout: Layout


class FrameAxis(NamedTuple):
    """This is an axis of the frame in which a kernel computes."""

    extent: Extent
    is_reduced: bool = False


class MapDefinition(NamedTuple):
    """Each element is the `template` of the operands, of which a node is an attribute."""

    template: str
    operands: tuple[TensorRead | fx.Node, ...]


class ReduceDefinition(NamedTuple):
    """Each element combines the operand's elements that lie at `along` from its own in `first`."""

    template: str
    first: TensorRead
    along: Layout
    axes: tuple[FrameAxis, ...]
    """This frame walks the operand in the order of its memory, as far as the result's allows."""


class JoinDefinition(NamedTuple):
    """The tensor is `[outer, sum(lengths), inner]`, and has its parts along the middle axis."""

    parts: tuple[TensorRead, ...]
    outer: Extent
    lengths: Extents
    inner: Extent


Definition: TypeAlias = MapDefinition | ReduceDefinition | JoinDefinition


@dataclass(eq=False)
class GraphTensor:
    """This is the memory of one node's value. It is dense if it has a definition."""

    node: fx.Node
    element: Element
    shape: Extents
    strides: Extents
    origin: int = 0
    """Accesses give this offset to the first element, which then shows its place in a row."""
    definition: Definition | None = None
    constant: float | None = None
    """If all elements have one known value, this is it."""

    @property
    def count(self) -> Extent:
        return product(self.shape)


class _View(NamedTuple):
    tensor: GraphTensor
    offset: Extent
    shape: Extents
    strides: Extents


def operator_name(node: fx.Node) -> str | None:
    """Returns the name of the operator that a node calls, if that is one of PyTorch's own."""
    target = node.target
    is_own = isinstance(target, torch._ops.OpOverload) and target.namespace in ("aten", "prims")
    return str(target.overloadpacket.__name__) if is_own else None


def is_view(node: fx.Node) -> bool:
    """Tells whether a node's value lies in the memory of its first argument."""
    if node.target is operator.getitem:
        return is_view(node.args[0])
    name = operator_name(node)
    return name is not None and (node.target.is_view or name == "_unsafe_view")


def is_mutation(node: fx.Node) -> bool:
    """Tells whether a node writes to one of its arguments."""
    return isinstance(node.target, torch._ops.OpOverload) and node.target._schema.is_mutable


def base_of(node: fx.Node) -> fx.Node:
    """Returns the node in whose memory a value lies."""
    while isinstance(node, fx.Node) and (is_view(node) or is_mutation(node)):
        node = node.args[0]
    return node


class GraphTensors:
    """Holds what the nodes of a graph are to our kernels.

    `device` is the type of the devices on which kernels run. `check` may refuse a definition.
    """

    def __init__(
        self, graph: fx.Graph, device: str, rounds: bool, check: Callable[[GraphTensor], object]
    ):
        self.graph, self.sizes = graph, GraphSizes(graph)
        self._device, self._rounds = device, rounds
        self.defined: dict[fx.Node, GraphTensor] = {}
        self.derived_sizes: dict[fx.Node, Extent] = {}
        """The inputs' shapes give these values, so no tensor has to exist for them."""
        self.viewed: dict[fx.Node, fx.Node] = {}
        """This maps each view that a kernel can read to the node in whose memory it lies."""
        self.reasons: dict[fx.Node, str] = {}
        self._views: dict[fx.Node, _View] = {}
        is_after_mutation = False
        for node in (each for each in graph.nodes if each.op == "call_function"):
            is_after_mutation |= is_mutation(node)
            try:
                if is_after_mutation:
                    raise LeftToPyTorch("it updates an input, or follows such an update")
                self._read(node, check)
            except LeftToPyTorch as reason:
                self.reasons[node] = str(reason)

    def _read(self, node: fx.Node, check: Callable[[GraphTensor], object]) -> None:
        value, name = node.meta.get("val"), operator_name(node)
        if isinstance(value, torch.SymInt) or (name in _SIZE_QUERIES and isinstance(value, int)):
            self.derived_sizes[node] = self.sizes.extent(value)
        elif is_view(node):
            self._read_view(node)
        elif name is not None and operators.has_rule(node.target):
            if not isinstance(value, torch.Tensor):
                raise LeftToPyTorch("it also gives indices")
            tensor = self._new_tensor(node)
            if value.device.type != self._device:
                raise LeftToPyTorch(f"its result is on the device '{value.device.type}'")
            if not self._is_dense(tensor):
                raise LeftToPyTorch("its result has gaps")
            self._define(tensor, name, _bound_arguments(node))
            check(tensor)
            self.defined[node] = tensor
            self._views[node] = _View(tensor, 0, tensor.shape, tensor.strides)
        else:
            raise LeftToPyTorch("the language has no such operation")

    def _read_view(self, node: fx.Node) -> None:
        source = node.args[0]
        if isinstance(value := node.meta["val"], list | tuple):
            self._view_of(source)
        else:
            if source not in self.viewed and node.target is operator.getitem:
                raise LeftToPyTorch(self.reasons[source])
            source = source.args[0] if node.target is operator.getitem else source
            whole, own, before = self._view_of(source), self._new_tensor(node), source.meta["val"]
            # `as_strided` counts from the start of the storage, where an input need not begin.
            is_absolute = operator_name(node) == "as_strided" and not whole.tensor.definition
            if is_absolute or value.dtype != before.dtype:
                raise LeftToPyTorch("it reinterprets memory")
            offset, base = (self.sizes.extent(each.storage_offset()) for each in (value, before))
            self._views[node] = _View(
                whole.tensor, whole.offset + offset - base, own.shape, own.strides
            )
        self.viewed[node] = self._view_of(source).tensor.node

    def _new_tensor(self, node: fx.Node) -> GraphTensor:
        value = node.meta.get("val")
        if not isinstance(value, torch.Tensor) or value.layout != torch.strided or value.is_neg():
            raise LeftToPyTorch("an operand is no plain tensor")
        shape = tuple(map(self.sizes.extent, value.shape))
        if 0 in map(self.sizes.hint, shape):
            raise LeftToPyTorch("a tensor is empty")
        strides = tuple(map(self.sizes.extent, value.stride()))
        return GraphTensor(node, element_of(value.dtype), shape, strides)

    def _view_of(self, node: fx.Node) -> _View:
        if node not in self._views:
            tensor, offset = self._new_tensor(node), node.meta["val"].storage_offset()
            if isinstance(offset, int) and not self._is_dense(tensor):
                tensor.origin = offset
            self._views[node] = _View(tensor, tensor.origin, tensor.shape, tensor.strides)
        return self._views[node]

    def order_of(self, tensor: GraphTensor) -> list[int]:
        """Returns the axes in the order in which they lie in memory, outermost first."""
        strides = [*map(self.sizes.hint, tensor.strides)]
        # Among equal strides, an axis of extent 1 may stand anywhere but inside another's.
        return sorted(range(len(strides)), key=lambda n: (-strides[n], tensor.shape[n] == 1))

    def _is_dense(self, tensor: GraphTensor) -> bool:
        loops = (StridedLoop(tensor.shape[n], tensor.strides[n]) for n in self.order_of(tensor))
        return Layout.of(loops) == Layout.dense(tensor.shape)

    def _define(self, tensor: GraphTensor, name: str, given: Arguments) -> None:
        if name == "cat":
            tensor.definition = self._joined(tensor, given["tensors"], given["dim"])
        elif name in operators.REDUCTIONS:
            tensor.definition = self._reduced(tensor, name, given)
        else:
            tensor.definition = self._mapped(tensor, name, given)

    def _mapped(self, tensor: GraphTensor, name: str, given: Arguments) -> MapDefinition:
        device = tensor.node.meta["val"].device

        def weak(argument: Any) -> WeakValue | None:
            if isinstance(argument, _SCALARS):
                return WeakValue(argument)
            if not isinstance(argument, fx.Node):
                raise LeftToPyTorch(f"kernels have no {type(argument).__name__}")
            value = argument.meta.get("val")
            if isinstance(value, (*_SCALARS, *_SYMBOLIC)):
                return WeakValue(argument)
            # PyTorch lets a number on the CPU meet tensors of any type, on any device.
            is_number = isinstance(value, torch.Tensor) and value.is_cpu and value.dim() == 0
            if is_number and (value.dtype == torch.float64 or value.device != device):
                return WeakValue(argument)
            constant = self._view_of(argument).tensor.constant
            return None if constant is None else WeakValue(constant)

        if name in operators.COPIES:
            found = weak(given[operators.COPIES[name]])
            if found is not None and not isinstance(found.value, fx.Node):
                tensor.constant = operators.rounded(found.value, tensor.element)
        text, nodes = operators.elementwise(name, given, tensor.element, weak, self._rounds)
        operands = (each if weak(each) else self._read_in(tensor, each) for each in nodes)
        return MapDefinition(text, tuple(operands))

    def _operand(self, reader: GraphTensor, node: fx.Node) -> _View:
        view = self._view_of(node)
        if node.meta["val"].device != reader.node.meta["val"].device:
            raise LeftToPyTorch("it moves data between devices")
        return view

    def _read_in(self, reader: GraphTensor, node: fx.Node, shape: Extents = ()) -> TensorRead:
        """Returns an operand, broadcast to `shape` or the reader's, in the reader's order."""
        view, shape = self._operand(reader, node), shape or reader.shape
        own = [0 if n == 1 else stride for n, stride in zip(view.shape, view.strides, strict=True)]
        strides = [*[0] * (len(shape) - len(own)), *own]
        loops = (StridedLoop(shape[axis], strides[axis]) for axis in self.order_of(reader))
        return TensorRead(view.tensor, Layout.of(loops, view.offset))

    def _joined(self, tensor: GraphTensor, nodes: Sequence[fx.Node], axis: int) -> JoinDefinition:
        nodes = [each for each in nodes if 0 not in map(self.sizes.extent, each.meta["val"].shape)]
        if len(nodes) > MOST_PARTS:
            raise LeftToPyTorch(f"it joins more than {MOST_PARTS} tensors")
        order, axis = self.order_of(tensor), axis % len(tensor.shape)
        shapes = [self._view_of(each).shape for each in nodes]
        extents, place = [tensor.shape[each] for each in order], order.index(axis)
        return JoinDefinition(
            tuple(self._read_in(tensor, *each) for each in zip(nodes, shapes, strict=True)),
            product(extents[:place]),
            tuple(each[axis] for each in shapes),
            product(extents[place + 1 :]),
        )

    def _reduced(
        self, tensor: GraphTensor, name: str, given: Arguments
    ) -> MapDefinition | ReduceDefinition:
        view = self._operand(tensor, given["self"])
        loops, dims = [*map(StridedLoop, view.shape, view.strides)], given.get("dim")
        if dims is None or (dims == [] and name not in ("any", "all")):
            dims = range(len(loops))
        reduced = {n % len(loops) for n in ([dims] if isinstance(dims, int) else dims) if loops}
        kept = [StridedLoop(1, 0) if n in reduced else loop for n, loop in enumerate(loops)]
        if len(tensor.shape) < len(kept):
            kept = [loop for n, loop in enumerate(kept) if n not in reduced]
        first = Layout.of((kept[axis] for axis in self.order_of(tensor)), view.offset)
        by_stride = sorted(sorted(reduced), key=lambda n: -self.sizes.hint(loops[n].stride))
        along = Layout.of(loops[n] for n in by_stride)
        offsets = _unrolled(along)
        template = operators.reduction(
            name, view.tensor.element, tensor.element, self._rounds, len(offsets) or None
        )
        if offsets:
            shifted = (first._replace(offset=first.offset + each) for each in offsets)
            return MapDefinition(template, tuple(TensorRead(view.tensor, e) for e in shifted))
        axes = self._frame(first, along)
        return ReduceDefinition(template, TensorRead(view.tensor, first), along, axes)

    def _frame(self, parallel: Layout, reduced: Layout) -> tuple[FrameAxis, ...]:
        """Interleaves the loops of both layouts by their strides, and keeps the order of each."""
        pending, axes = {False: [*parallel.loops], True: [*reduced.loops]}, list[FrameAxis]()
        while kinds := [kind for kind, loops in pending.items() if loops]:
            kind = max(kinds, key=lambda each: self.sizes.hint(pending[each][0].stride))
            extent = pending[kind].pop(0).extent
            if axes and axes[-1].is_reduced == kind:
                extent *= axes.pop().extent
            axes.append(FrameAxis(extent, kind))
        return tuple(axes)


def _unrolled(along: Layout) -> list[Extent]:
    """Returns the offset of each term of a reduction, if they are a few long rows, or just one.

    Combining those is element-wise work, which can join any kernel.
    """
    match along.loops:
        case ():
            return [0]
        case [(int(count), stride)] if count <= _MOST_UNROLLED:
            is_short = isinstance(stride, int) and stride < _SHORTEST_UNROLLED_ROW
            return [] if is_short else [n * stride for n in range(count)]
    return []


def _bound_arguments(node: fx.Node) -> Arguments:
    """Returns each argument of a call by its name in the schema."""
    declared = node.target._schema.arguments
    given = {each.name: each.default_value for each in declared}
    names = (each.name for each in declared)
    return given | dict(zip(names, node.args, strict=False)) | dict(node.kwargs)
