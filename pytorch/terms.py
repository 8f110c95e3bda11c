"""Builds the formula of one kernel, which stores some of the graph's tensors from one frame.

A tensor that the kernel does not load is replaced by its definition. Reading it twice at the same
index gives one term, and so the same rule covers both fusion and recomputation.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from torch import fx

from bcast.pytorch.indexing import NO_STRIDES, AffineIndex, Extents, NeedsFinerAxes, digits, through
from bcast.pytorch.operators import converted
from bcast.pytorch.sizes import GraphSizes, LeftToPyTorch
from bcast.pytorch.tensors import (
    FrameAxis,
    GraphTensor,
    JoinDefinition,
    MapDefinition,
    ReduceDefinition,
    TensorRead,
)
from bcast.pytorch.windows import WindowSlice, window_slice
from bcast.shapes import MAX_RANK
from bcast.shapes.extents import Extent, exact_quotient, product, total

_MOST_TERMS = 160
"""This keeps a kernel quick to compile, and the recursion here within Python's stack."""
_MOST_CONCATS = 4


@dataclass(eq=False)
class FormulaTerm:
    """A term is a value in the frame. Its `shape` has 1 on each axis along which it is constant."""

    shape: Extents
    operands: Sequence["FormulaTerm"] = field(default=(), kw_only=True)


@dataclass(eq=False)
class AttributeTerm(FormulaTerm):
    """The host passes this node's value."""

    node: fx.Node


@dataclass(eq=False)
class LoadTerm(FormulaTerm):
    """These elements of a stored tensor are loaded."""

    tensor: GraphTensor
    index: AffineIndex
    part: WindowSlice


@dataclass(eq=False)
class MapTerm(FormulaTerm):
    """The template is applied to the operands. `tensor` is the one whose definition has it."""

    template: str
    tensor: GraphTensor | None = None


@dataclass(eq=False)
class ReduceTerm(FormulaTerm):
    """The template reduces the operand over the frame's reduced axes."""

    template: str


@dataclass(eq=False)
class JoinTerm(FormulaTerm):
    """The operands, of these `lengths`, are joined along an axis of the frame."""

    axis: int
    lengths: Extents


class FusedFormula:
    """Holds the terms of the tensors `stored`. Each has the frame's shape, or its reduced one.

    The frame is `axes`, split as finely as the accesses need. `is_loaded` tells which other tensors
    lie in memory. If no one kernel can do the work, this raises `LeftToPyTorch`.
    """

    def __init__(
        self,
        sizes: GraphSizes,
        stored: Sequence[GraphTensor],
        axes: Sequence[FrameAxis],
        is_loaded: Callable[[GraphTensor], bool],
    ):
        self._sizes, self._is_loaded = sizes, is_loaded
        self.axes = [each for each in axes if each.extent != 1]
        while True:
            try:
                self._build(stored)
                return
            except NeedsFinerAxes as finer:
                whole = self.axes[finer.axis]
                outer = exact_quotient(whole.extent, finer.inner)
                if outer is None:
                    raise LeftToPyTorch(NO_STRIDES) from None
                if len(self.axes) == MAX_RANK:
                    raise LeftToPyTorch(f"it needs more than {MAX_RANK} axes") from None
                parts = (whole._replace(extent=each) for each in (outer, finer.inner))
                self.axes[finer.axis : finer.axis + 1] = parts

    def _build(self, stored: Sequence[GraphTensor]) -> None:
        self.frame = tuple(each.extent for each in self.axes)
        self.terms: list[FormulaTerm] = []
        """Each comes after its operands."""
        self.computed: dict[GraphTensor, None] = {}
        self.results: dict[GraphTensor, FormulaTerm] = {}
        self.shapes: dict[GraphTensor, Extents] = {}
        """This has the shape in which each result is stored."""
        self._known: dict[object, FormulaTerm] = {}
        self._reads = 0
        reduced = tuple(1 if each.is_reduced else each.extent for each in self.axes)
        for tensor in stored:
            self.shapes[tensor] = self.frame if tensor.count == product(self.frame) else reduced
            self.results[tensor] = self._term(tensor, self.index_of(tensor), self.frame)
        concats = sum(isinstance(each, JoinTerm) for each in self.terms)
        reduces = any(isinstance(each, ReduceTerm) for each in self.terms)
        if concats > (0 if reduces else _MOST_CONCATS):
            raise LeftToPyTorch("its concats cut the frame into too many pieces")

    def index_of(self, stored: GraphTensor) -> AffineIndex:
        """Returns the element of a result that each point of the frame has."""
        return AffineIndex.dense(self.frame, [each != 1 for each in self.shapes[stored]])

    @property
    def loads(self) -> list[LoadTerm]:
        return [each for each in self.terms if isinstance(each, LoadTerm)]

    @property
    def reads(self) -> list[fx.Node]:
        """Returns the nodes whose values the kernel takes."""
        attributes = (each.node for each in self.terms if isinstance(each, AttributeTerm))
        return [*dict.fromkeys([*(each.tensor.node for each in self.loads), *attributes])]

    def _term(self, tensor: GraphTensor, index: AffineIndex, box: Extents) -> FormulaTerm:
        strides = tuple(0 if n == 1 else s for n, s in zip(box, index.strides, strict=True))
        box = tuple(n if stride else 1 for n, stride in zip(box, strides, strict=True))
        index = AffineIndex(index.offset, strides)
        if (known := self._known.get(key := (tensor, index, box))) is None:
            self._reads += 1
            if self._reads > _MOST_TERMS:
                raise LeftToPyTorch("its formula is too long")
            known = self._known[key] = self._new_term(tensor, index, box)
        return known

    def _new_term(self, tensor: GraphTensor, index: AffineIndex, box: Extents) -> FormulaTerm:
        definition = tensor.definition
        if definition is None or (tensor.constant is None and self._is_loaded(tensor)):
            return self._add(LoadTerm(box, tensor, index, window_slice(self._sizes, index, box)))
        self.computed[tensor] = None
        match definition:
            case MapDefinition(template, given):
                operands = [self._operand(each, index, box) for each in given]
                if template == "{0}" and not isinstance(operands[0], AttributeTerm):
                    return operands[0]
                if (key := (template, *operands)) not in self._known:
                    term = MapTerm(self._broadcast(operands), template, tensor, operands=operands)
                    self._known[key] = self._add(term)
                return self._known[key]
            case ReduceDefinition():
                return self._reduction(definition, index, box)
            case JoinDefinition():
                return self._concat(tensor, definition, index, box)

    def _add(self, term: FormulaTerm) -> FormulaTerm:
        self.terms.append(term)
        return term

    def _operand(self, read: TensorRead | fx.Node, index: AffineIndex, box: Extents) -> FormulaTerm:
        if isinstance(read, TensorRead):
            return self._term(read.tensor, through(self._sizes, index, box, read.layout), box)
        if read not in self._known:
            self._known[read] = self._add(AttributeTerm((1,) * len(box), read))
        return self._known[read]

    def _broadcast(self, terms: Iterable[FormulaTerm]) -> Extents:
        shape: Extents = (1,) * len(self.frame)
        for term in terms:
            shape = tuple(m if n == 1 else n for m, n in zip(shape, term.shape, strict=True))
        return shape

    def _reduction(
        self, reduced: ReduceDefinition, index: AffineIndex, box: Extents
    ) -> FormulaTerm:
        """Computes a result in the frame, which must be constant along the axes that it reduces."""
        ours = [each.is_reduced for each in self.axes]
        count = product(each.extent for each in self.axes if each.is_reduced)
        is_aligned = all(box[n] == (1 if ours[n] else self.frame[n]) for n in range(len(ours)))
        if not is_aligned or count != product(each.extent for each in reduced.along.loops):
            raise LeftToPyTorch("it reduces other axes than the frame does")
        first = through(self._sizes, index, box, reduced.first.layout)
        along = through(self._sizes, AffineIndex.dense(self.frame, ours), self.frame, reduced.along)
        operand = self._term(reduced.first.tensor, first.plus(along), self.frame)
        return self._add(ReduceTerm(box, reduced.template, operands=[operand]))

    def _concat(
        self, tensor: GraphTensor, joined: JoinDefinition, index: AffineIndex, box: Extents
    ) -> FormulaTerm:
        """Cuts the frame's axis that takes the longest steps along the axis of the concat."""
        sizes, extents = self._sizes, (joined.outer, total(joined.lengths), joined.inner)
        outer, along, inner = digits(sizes, index, box, extents)
        axis = max(range(len(box)), key=lambda n: sizes.hint(along.strides[n]), default=None)
        parts: list[FormulaTerm] = []
        lengths: list[Extent] = []
        start: Extent = 0
        for read, length in zip(joined.parts, joined.lengths, strict=True):
            first, last = (self._steps_before(n, along, box, axis) for n in (start, start + length))
            if first != last:
                own = along._replace(offset=along.offset - start).plus(outer, length)
                own, own_box = inner.plus(own, joined.inner), box
                if axis is not None:
                    own = own.starting_at(axis, first)
                    own_box = (*box[:axis], last - first, *box[axis + 1 :])
                    if last - first == 1:
                        own = own._replace(
                            strides=(*own.strides[:axis], 0, *own.strides[axis + 1 :])
                        )
                part = self._operand(read, own, own_box)
                if (cast := converted("{0}", read.tensor.element, tensor.element)) != "{0}":
                    part = self._add(MapTerm(part.shape, cast, operands=[part]))
                parts.append(part)
                lengths.append(last - first)
            start += length
        if axis is None or len(parts) == 1:
            return parts[0]
        shape = self._broadcast(parts)
        shape = (*shape[:axis], box[axis], *shape[axis + 1 :])
        return self._add(JoinTerm(shape, axis, tuple(lengths), operands=parts))

    def _steps_before(
        self, border: Extent, along: AffineIndex, box: Extents, axis: int | None
    ) -> Extent:
        """Returns how many steps along `axis` lie before the border between two parts."""
        sizes, count = self._sizes, 1 if axis is None else box[axis]
        if sizes.is_at_most(border, along.offset):
            return 0
        if sizes.is_at_most(along.last(box) + 1, border):
            return count
        if axis is not None and (stride := along.strides[axis]):
            whole, rest = sizes.divide(border - along.offset, stride)
            steps = whole + (rest != 0)
            last_before = along.last((*box[:axis], steps, *box[axis + 1 :]))
            claims = (last_before + 1, border), (rest, stride), (0, steps), (steps, count)
            if all(sizes.is_at_most(a, b) for a, b in claims):
                return steps
        raise LeftToPyTorch(NO_STRIDES)
