"""Describes an operator's interface: its parameters, and the product of its matmul."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from bcast import shapes
from bcast.shapes.access import Strided
from bcast.shapes.extents import are_numbers
from bcast.shapes.layout import NotStrided
from bcast.shapes.parameters import Attr, Input, Output, Parameter
from bcast.shapes.placement import TensorPlacement
from bcast.shapes.product import Factor, Product
from bcast.shapes.views import Assemble, BroadcastTo, Computed, Reduction, Remote, Reshaping, Split

__all__ = ["Attr", "Factor", "Input", "Output", "Parameter", "Product", "Signature"]


@dataclass(frozen=True)
class Signature:
    """A signature says what a call passes, what the host derives from it, and what it gets."""

    name: str
    parameters: tuple[Parameter, ...]
    """These are the function's arguments with its views and sizes, and then its results."""
    product: Product | None = None
    strides: Mapping[str, shapes.Shape] | None = field(default=None, compare=False)
    """In a call of a strided operator, this has the strides of each root that is not dense."""

    @cached_property
    def inputs(self) -> Sequence[Input]:
        """Returns the tensors that the operator reads, with the views and virtual tensors."""
        return [p for p in self.parameters if isinstance(p, Input)]

    @cached_property
    def attrs(self) -> Sequence[Attr]:
        """Returns the numbers on the host, including the sizes."""
        return [p for p in self.parameters if isinstance(p, Attr)]

    @cached_property
    def outputs(self) -> Sequence[Output]:
        return [p for p in self.parameters if isinstance(p, Output)]

    @cached_property
    def input_named(self) -> Mapping[str, Input]:
        return {p.name: p for p in self.inputs}

    @property
    def given(self) -> list[Parameter]:
        """Returns the parameters that a caller passes, which are all that are not derived."""
        derived = {p.name for p in self.inputs if not p.is_given}
        derived |= {p.name for p in self.attrs if p.measure}
        return [p for p in self.parameters if p.name not in derived]

    @property
    def given_inputs(self) -> list[Input]:
        return [p for p in self.inputs if p.is_given]

    @property
    def given_attrs(self) -> list[Attr]:
        return [p for p in self.attrs if p.measure is None]

    @property
    def operands(self) -> list[Input]:
        """Returns the inputs that take part in the broadcast."""
        return [p for p in self.inputs if not p.scalar and not p.is_viewed]

    @property
    def kernel_tensors(self) -> list[Input | Output]:
        """Returns the tensors for which a kernel takes a pointer."""
        read = {p.name for p in self.inputs if not p.is_viewed} - {p.into for p in self.outputs}
        return [
            p
            for p in self.parameters
            if isinstance(p, Output)
            or (isinstance(p, Input) and self.root(p).has_memory and (p.is_given or p.name in read))
        ]

    @property
    def shape_attrs(self) -> set[str]:
        """Returns the names of the attributes on which the shape of some tensor depends."""
        used = {each for p in self.inputs if p.derivation for each in p.derivation.symbols}
        return {attr.name for attr in self.given_attrs if attr.name in used}

    @cached_property
    def placement(self) -> TensorPlacement:
        """Returns the symbolic shape and the layout of each tensor."""
        strides = dict.fromkeys(self._strided_roots) if self.strides is None else self.strides
        return TensorPlacement(self.inputs, self._product_shapes, strides)

    @property
    def is_strided(self) -> bool:
        """Tells whether the caller gives some tensor's strides at launch."""
        return any(p.is_strided for p in self.parameters if not isinstance(p, Attr))

    @property
    def why_only_dense(self) -> str | None:
        """Returns what the operator has that rules out strided tensors, if anything."""
        obstacles = {
            "a matmul": self.product is not None,
            "lists": self.has_lists,
            "another rank": bool(self.links),
        }
        return next(filter(obstacles.get, obstacles), None)

    @cached_property
    def _strided_roots(self) -> set[str]:
        tensors: list[Input | Output] = [*self.inputs, *self.outputs]
        return {self.root_name(p) for p in tensors if p.is_strided}

    def root_name(self, tensor: Input | Output) -> str:
        """Returns the name of the root. That of an output is the virtual tensor which it fills."""
        own = self.destination(tensor) if isinstance(tensor, Output) else tensor
        return (tensor if own is None else self.root(own)).name

    @property
    def _product_shapes(self) -> dict[str, shapes.ShapePattern]:
        return {} if self.product is None else {str(self.product): self.product_shape}

    @property
    def is_formed(self) -> bool:
        """Tells whether this is a kernel that `bcast-form-kernels` has made of a larger formula.

        Its outputs are pieces of the operator's, and the tensors that they fill are operands.
        """
        return any(own and not own.is_viewed for own in map(self.destination, self.outputs))

    @property
    def reduction_mask(self) -> Input | None:
        """Returns the operand of a formed kernel that has stride 0 on just the reduced axes.

        It is a view of a reduction, and has no memory. A kernel that does not reduce has none.
        """
        return next(
            (
                p
                for p in self.operands
                if self.is_formed and isinstance(self.root(p).virtual, Reduction)
            ),
            None,
        )

    @property
    def reduction_terms(self) -> Input | None:
        """Returns the operand that has stride 0 on just the axes along which the mask stretches.

        Those are not reduced. It is dense in the mask's shape, and has no memory. A kernel has one
        only if some call may broadcast the operand of its reductions further.
        """
        like_mask = (mask := self.reduction_mask) and Computed((mask.name,))
        filled = {p.into for p in self.outputs}
        alike = (p for p in self.operands if like_mask and p.virtual == like_mask)
        return next((p for p in alike if p.name not in filled), None)

    @property
    def has_static_shapes(self) -> bool:
        """Tells whether every call has the same shapes."""
        return all(shapes.is_static(p.shape) for p in self.given_inputs) and not self.shape_attrs

    @property
    def has_lists(self) -> bool:
        return any(output.is_list for output in self.outputs)

    @property
    def input_shapes(self) -> dict[str, shapes.ShapePattern]:
        return {p.name: p.shape for p in self.inputs}

    @property
    def depth(self) -> int | str:
        """Returns the matmul's K."""
        assert self.product is not None
        return self.product.depth(self.input_shapes)

    @property
    def product_shape(self) -> shapes.ShapePattern:
        """Returns the shape of the matmul's result."""
        assert self.product is not None
        return self.product.shape(self.input_named)

    @property
    def product_spans(self) -> tuple[shapes.ShapePattern, ...]:
        """Returns the shapes that the factors of a matmul bring to the broadcast."""
        return () if self.product is None else self.product.spans(self.input_shapes)

    @cached_property
    def broadcast_shape(self) -> shapes.ShapePattern:
        """Returns the shape to which the operands broadcast, before any axes are merged.

        The product comes first, so that a mismatch is blamed on something that is declared.
        """
        stretches = {p.name: p.stretch for p in self.outputs}
        operands = {p.name: p.aligned_shape for p in self.operands}
        return shapes.broadcast(self._product_shapes | stretches | operands)

    def shape_of(self, tensor: Input | Output) -> shapes.ShapePattern:
        """Returns the shape in which the caller passes a tensor, or that a derived one has."""
        if isinstance(tensor, Input):
            return tensor.shape
        own = self.destination(tensor)
        return own.shape if own is not None and own.is_viewed else self.broadcast_shape

    def destination(self, output: Output) -> Input | None:
        """Returns the virtual tensor, or the view of one, that an output fills."""
        return None if output.into is None else self.input_named[output.into]

    def is_reduced(self, output: Output) -> bool:
        """Tells whether an output of a formed kernel is constant along the reduced axes."""
        own = self.destination(output)
        return own is not None and isinstance(own.derivation, BroadcastTo)

    def memory_of(self, tensor: Input | Output) -> Input | Output:
        """Returns the tensor that the caller passes, in whose memory `tensor` lies.

        In the formula of one kernel, the result for an output is the virtual tensor that stands for
        it. So is the result for a virtual tensor that has no memory.
        """
        if isinstance(tensor, Output):
            own = self.destination(tensor)
            return tensor if own is None or own.is_viewed else self.root(own)
        whole = ((p, own) for p in self.outputs if (own := self.destination(p)) and own.is_viewed)
        root = self.root(tensor)
        return next((output for output, own in whole if self.root(own) is root), root)

    @property
    def optional(self) -> list[str]:
        """Returns the names of the inputs that the caller may leave out."""
        return [p.name for p in self.given_inputs if p.default is not None]

    def absent_with(self, inputs: Iterable[str]) -> set[str]:
        """Returns the tensors that have no shape if those inputs are absent, which includes them.

        Such a tensor is a view of one that is absent, or is computed from such tensors alone.
        """
        absent = set(inputs)
        for p in self.inputs if absent else ():
            sources = (
                p.depends_on if isinstance(p.virtual, Computed) else p.depends_on[: bool(p.view)]
            )
            if sources and absent.issuperset(sources):
                absent.add(p.name)
        return absent

    def with_all_required(self) -> "Signature":
        """Returns the signature in which no input is optional."""
        changed = (replace(p, default=None) if isinstance(p, Input) else p for p in self.parameters)
        return replace(self, parameters=tuple(changed))

    def lineage(self, tensor: Input) -> list[Input]:
        """Returns `tensor`, its source, and so on, up to an input or a virtual tensor."""
        chain = [tensor]
        while (view := chain[-1].view) is not None:
            chain.append(self.input_named[view.source])
        return chain

    def root(self, tensor: Input) -> Input:
        """Returns the input or the virtual tensor that `tensor` is, or is a view of."""
        return self.lineage(tensor)[-1]

    def offset_of(self, parameter: Parameter) -> int | None:
        """Returns how far round the ring a tensor lies, or None if it is local."""
        if not isinstance(parameter, Input):
            return parameter.offset if isinstance(parameter, Output) else None
        kinds = (p.view.kind for p in self.lineage(parameter) if p.view)
        return next((kind.offset for kind in kinds if isinstance(kind, Remote)), None)

    @property
    def links(self) -> list[int]:
        """Returns the ring offsets at which the operator reads or writes, in ascending order."""
        return sorted({k for p in self.parameters if (k := self.offset_of(p)) is not None})

    def local_source(self, tensor: Input) -> Input:
        """Returns the source of a remote view, which always has its shape, or else `tensor`."""
        is_remote = tensor.view is not None and isinstance(tensor.view.kind, Remote)
        return self.lineage(tensor)[1] if is_remote else tensor

    @cached_property
    def operands_by_shape(self) -> Mapping[shapes.ShapePattern, set[str]]:
        """Maps each shape in the broadcast to the names of the local inputs that have it."""
        names: dict[shapes.ShapePattern, set[str]] = {}
        for operand in self.operands:
            names.setdefault(operand.aligned_shape, set()).add(self.local_source(operand).name)
        return names

    def may_have_gaps(self, tensor: Input | Output) -> bool:
        """Tells whether the elements of `tensor` may lie otherwise than those of a dense one."""
        if self.root_name(tensor) in self._strided_roots:
            return True
        own = self.destination(tensor) if isinstance(tensor, Output) else tensor
        kinds = (p.view.kind for p in self.lineage(own) if p.view) if own else ()
        return not all(isinstance(kind, Reshaping | Remote | Assemble) for kind in kinds)

    def sparsity(self, tensor: Input) -> int | None:
        """Returns a bound on the memory that a run of a view spans, as a multiple of its size.

        For example, one half of a `split` has a sparsity of 2, and a dense input has 1. The result
        is None for a view such as a slice, whose gaps may have any length.
        """
        kinds = [p.view.kind for p in self.lineage(tensor) if p.view]
        splits = [kind for kind in kinds if isinstance(kind, Split) and not kind.sizes]
        is_bounded = all(kind in splits or isinstance(kind, Reshaping | Remote) for kind in kinds)
        return (
            math.prod(kind.parts for kind in splits)
            if is_bounded and not self.root(tensor).is_strided
            else None
        )

    def placed(self, tensor: Input | Output) -> Strided | None:
        """Returns where a tensor lies, aligned for the broadcast, if it has static strides."""
        own = self.destination(tensor) if isinstance(tensor, Output) else tensor
        shape = self.broadcast_shape if own is None else own.aligned_shape
        if not shapes.is_static(shape):
            return None
        if own is None or 0 in shape:
            return Strided.dense(shape)
        if (layout := self.placement.layout(own.name)) is None:
            return None
        try:
            groups = layout.grouped(shape)
        except NotStrided:
            return None
        strides = tuple(loops[0].stride if loops else 0 for loops in groups)
        if any(len(loops) > 1 for loops in groups) or not isinstance(layout.offset, int):
            return None
        return Strided(shape, strides, layout.offset) if are_numbers(strides) else None

    def aliased_input(self, output: Output) -> Input | None:
        """Returns the input whose memory `output` may share, if shapes and types allow it."""
        candidate = None if output.inplace is None else self.input_named.get(output.inplace)
        if candidate is None or candidate.element != output.element:
            return None
        shape = self.shape_of(output)
        # A view is named only if it has been found to have the same elements as the output.
        are_known = all(map(shapes.is_static, (candidate.shape, shape))) and candidate.is_given
        return None if are_known and candidate.shape != shape else candidate
