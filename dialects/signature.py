"""An operator's interface, as the attributes of a function's arguments and results carry it.

On tensors, the outputs are the function's results. On the host function that lowering leaves in
its place, they are arguments marked `bcast.output`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from xdsl.dialects.func import FuncOp

from bcast.dialects import shapes
from bcast.dialects.elements import ELEMENTS, I64, MATMUL_ONLY
from bcast.dialects.locations import error_at
from bcast.dialects.matmul import matmul_of, read_product
from bcast.dialects.parameter_reader import read_parameters
from bcast.dialects.parameters import VIEWED, Attr, Input, Output, Parameter
from bcast.dialects.product import Factor, Product, ProductError
from bcast.dialects.views import Along, Index, Measure, Remote, Split, Strided, View
from bcast.support.errors import InputError

__all__ = ["Attr", "Factor", "Input", "Output", "Parameter", "Product", "Signature"]

_MARK_FACTORS = f"mark an argument that only the matmul reads with '{VIEWED}'"


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[Parameter, ...]
    """The function's arguments in order, and then its results."""
    product: Product | None = None

    @property
    def inputs(self) -> list[Input]:
        return [p for p in self.parameters if isinstance(p, Input)]

    @property
    def attrs(self) -> list[Attr]:
        return [p for p in self.parameters if isinstance(p, Attr)]

    @property
    def outputs(self) -> list[Output]:
        return [p for p in self.parameters if isinstance(p, Output)]

    @property
    def given(self) -> list[Parameter]:
        """Those that a caller passes."""
        derived = [*(p for p in self.inputs if p.view), *(p for p in self.attrs if p.measure)]
        return [p for p in self.parameters if p not in derived]

    @property
    def given_inputs(self) -> list[Input]:
        return [p for p in self.inputs if p.view is None]

    @property
    def given_attrs(self) -> list[Attr]:
        return [p for p in self.attrs if p.measure is None]

    @property
    def operands(self) -> list[Input]:
        """The inputs that take part in the broadcast."""
        return [p for p in self.inputs if not p.scalar and not p.is_viewed]

    @property
    def axis_attrs(self) -> set[str]:
        """The attributes that give a view its axis."""
        kinds = (p.view.kind for p in self.inputs if p.view)
        return {k.axis for k in kinds if isinstance(k, Split | Along) and isinstance(k.axis, str)}

    @property
    def has_lists(self) -> bool:
        return any(output.is_list for output in self.outputs)

    @property
    def input_shapes(self) -> dict[str, shapes.ShapePattern]:
        return {p.name: p.shape for p in self.inputs}

    @property
    def depth(self) -> int | str:
        """The product's K."""
        assert self.product is not None
        return self.product.depth(self.input_shapes)

    @property
    def product_shape(self) -> shapes.ShapePattern:
        assert self.product is not None
        return self.product.shape({p.name: p for p in self.inputs})

    @property
    def product_spans(self) -> tuple[shapes.ShapePattern, ...]:
        """What each factor brings to the broadcast, if there are any."""
        return () if self.product is None else self.product.spans(self.input_shapes)

    @cached_property
    def output_shape(self) -> shapes.ShapePattern:
        return self.broadcast({p.name: p.stretch for p in self.outputs}, self.operands)

    def broadcast(
        self, further: dict[str, shapes.ShapePattern], operands: Iterable[Input]
    ) -> shapes.ShapePattern:
        """The product comes first, so that a mismatch is blamed on something that is declared."""
        product = {} if self.product is None else {str(self.product): self.product_shape}
        return shapes.broadcast(product | further | {p.name: p.aligned_shape for p in operands})

    def with_all_required(self) -> "Signature":
        changed = (replace(p, default=None) if isinstance(p, Input) else p for p in self.parameters)
        return replace(self, parameters=tuple(changed))

    def lineage(self, tensor: Input) -> list[Input]:
        """`tensor`, what it is a view of, and so on, up to the input that the caller passes."""
        chain = [tensor]
        while (view := chain[-1].view) is not None:
            chain.append(next(each for each in self.inputs if each.name == view.source))
        return chain

    def root(self, tensor: Input) -> Input:
        """The input that the caller passes, which `tensor` is or is a view of."""
        return self.lineage(tensor)[-1]

    def offset_of(self, parameter: Parameter) -> int | None:
        """How far round the ring the tensor lies, unless it is declared to be this rank's own."""
        if not isinstance(parameter, Input):
            return parameter.offset if isinstance(parameter, Output) else None
        kinds = (p.view.kind for p in self.lineage(parameter) if p.view)
        return next((kind.offset for kind in kinds if isinstance(kind, Remote)), None)

    @property
    def links(self) -> list[int]:
        """The offsets at which it reads or delivers, in ascending order."""
        return sorted({k for p in self.parameters if (k := self.offset_of(p)) is not None})

    def at_home(self, tensor: Input) -> Input:
        """What a remote view is a view of, which has its shape in every call, or else `tensor`."""
        is_remote = tensor.view is not None and isinstance(tensor.view.kind, Remote)
        return self.lineage(tensor)[1] if is_remote else tensor

    def may_have_gaps(self, tensor: Input) -> bool:
        return any(p.view and isinstance(p.view.kind, Split) for p in self.lineage(tensor))

    def placed(self, tensor: Input) -> Strided | None:
        """Where its elements lie, with the shape that it has in the broadcast, if that is known."""
        root, *views = reversed(self.lineage(tensor))
        if not shapes.is_static(root.aligned_shape):
            return None
        strided = Strided.dense(root.aligned_shape)
        for each in views:
            if each.view is None or not shapes.is_static(each.shape):
                return None
            strided = each.view.place(strided, each.shape)
        return strided

    def aliased_input(self, output: Output) -> Input | None:
        """The input whose memory the caller may pass for `output`, if shapes and types allow."""
        for candidate in self.inputs:
            if candidate.name == output.inplace and candidate.element == output.element:
                if shapes.is_static(candidate.shape) and shapes.is_static(self.output_shape):
                    return candidate if candidate.shape == self.output_shape else None
                return candidate
        return None

    @staticmethod
    def of(func: FuncOp) -> "Signature":
        signature = Signature.unchecked(func)
        signature._check(func)
        return signature

    @staticmethod
    def unchecked(func: FuncOp) -> "Signature":
        """Its inputs need not broadcast together yet."""
        parameters, earlier = read_parameters(func), set[str]()
        for tensor in (each for each in parameters if isinstance(each, Input)):
            # Or its lineage would have no end.
            if tensor.view and (source := tensor.view.source) not in earlier:
                raise _underivable(func, tensor, source)
            earlier.add(tensor.name)
        return Signature(func.sym_name.data, parameters, read_product(func, parameters))

    def _check(self, func: FuncOp) -> None:
        seen: set[str] = set()
        for parameter in self.parameters:
            if parameter.name in seen:
                raise error_at(func, f"two arguments or results are named '{parameter.name}'")
            self._check_source(func, parameter, seen)
            seen.add(parameter.name)
        takes_lists = any(p.is_list and p.default is None for p in self.inputs)
        if any(output.is_list != takes_lists for output in self.outputs):
            raise error_at(
                func, "the outputs are all lists if a required input is, and otherwise none"
            )
        self._check_ring(func)
        free = {tensor.name for tensor in self.given_inputs if tensor.is_list == self.has_lists}
        free -= {tensor.view.source for tensor in self.inputs if tensor.view}
        multiplied = [] if self.product is None else self.product.tensors
        self._check_matmul_only(func, multiplied)
        free -= {*multiplied}
        for output in self.outputs:
            if output.inplace is not None and output.inplace not in free:
                raise error_at(func, f"'{output.name}' must be in place of an input of its own")
            free.discard(output.inplace)
        try:
            rank = len(shapes.trailing(self.output_shape))
        except ProductError as error:
            raise error_at(matmul_of(func) or func, str(error), error.fix) from None
        except shapes.BroadcastMismatch as mismatch:
            culprit = [p.name for p in self.parameters].index(mismatch.culprit)
            at = func.args[culprit] if culprit < len(func.args) else func
            is_unmarked = any(p.name in multiplied for p in self.operands)
            raise error_at(at, str(mismatch), _MARK_FACTORS if is_unmarked else None) from None
        if rank > shapes.MAX_RANK:
            raise error_at(func, f"the rank is {rank}, and at most {shapes.MAX_RANK} is supported")

    def _check_ring(self, func: FuncOp) -> None:
        if self.links and (self.product is not None or self.has_lists):
            raise error_at(func, "an op with a matmul or with lists cannot reach another rank")
        for output in (p for p in self.outputs if p.inplace and p.offset is not None):
            raise error_at(func, f"'{output.name}' goes to another rank, so it cannot be in place")

    def _check_matmul_only(self, func: FuncOp, multiplied: list[str]) -> None:
        for p in (each for each in self.parameters if each.element.name in MATMUL_ONLY):
            if not (isinstance(p, Input) and p.is_viewed and p.name in multiplied):
                cause = f"'{p.name}' is {p.element.name}, which only a matmul takes"
                others = f"other tensors may hold {', '.join(ELEMENTS)}"
                raise error_at(func, cause, _MARK_FACTORS if p.name in multiplied else others)

    def _check_source(self, func: FuncOp, parameter: Parameter, earlier: set[str]) -> None:
        sources = {p.name: p for p in self.inputs if p.name in earlier}
        match parameter:
            case Attr(measure=Measure(source, axis)):
                fits = source in sources and -(axis or 0) <= len(
                    shapes.trailing(sources[source].shape)
                )
            case Input(view=View(source, Remote())):
                own = sources.get(source)
                fits = own is not None and _may_mirror(parameter, own)
                if own is not None:
                    is_optional = self.root(own).default is not None
                    fits = fits and not is_optional and self.offset_of(own) is None
            case Input(view=View(source, Split() | Along() | Index() as kind)):
                integers = [p.name for p in self.given_attrs if p.element is I64 and not p.choices]
                axes = [*range(-shapes.MAX_RANK, shapes.MAX_RANK), *integers]
                fits = source in sources and sources[source].element is parameter.element
                fits = fits and not (parameter.scalar or sources[source].scalar)
                fits = fits and (isinstance(kind, Index) or kind.axis in axes)
            case _:
                return
        if not fits:
            raise _underivable(func, parameter, source)


def _underivable(func: FuncOp, parameter: Parameter, source: str) -> InputError:
    return error_at(func, f"'{parameter.name}' cannot be derived from '{source}' in that way")


def _may_mirror(remote: Input, own: Input) -> bool:
    is_alike = (remote.element, remote.scalar) == (own.element, own.scalar)
    return is_alike and own.axes is None and shapes.may_be_equal(remote.shape, own.shape)
