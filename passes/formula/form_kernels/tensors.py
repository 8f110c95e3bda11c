"""Derives the further views that moving a view through a formula needs, and simplifies them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from xdsl.dialects.func import FuncOp

from bcast.dialects.bcast.signature import parameter_values
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import free_name
from bcast.shapes import views
from bcast.shapes.layout import EMPTY, NotStrided, common_loops
from bcast.shapes.placement import TensorPlacement
from bcast.shapes.signature import Input, Output, Signature
from bcast.shapes.symbolic import SymbolicShape
from bcast.shapes.views import View, ViewError, ViewKind
from bcast.support.limits import MOST_OPERANDS

TOO_LARGE = "moving this op's views to its inputs"
SPLIT_IT = "store a value that is read through several views, in an op of its own"


def with_destinations(signature: Signature) -> Signature:
    """Returns the signature in which every output fills a virtual tensor."""
    names, added = _Names(p.name for p in signature.parameters), list[Input]()

    def add(stem: str, output: Output, virtual: views.Virtual) -> str:
        added.append(
            Input(names.new(stem), output.element, ("*",), is_viewed=True, virtual=virtual)
        )
        return added[-1].name

    if not (plain := [p for p in signature.outputs if p.into is None]):
        return signature
    like = [p.name for p in signature.operands]
    like += [add("extents", p, views.Empty(p.stretch)) for p in plain if p.stretch]
    filled = {p: add(f"{p.name}_value", p, views.Computed((*like,))) for p in plain}
    changed = [replace(p, into=filled[p]) if p in plain else p for p in signature.parameters]
    end = max((n + 1 for n, p in enumerate(changed) if isinstance(p, Input)), default=0)
    return replace(signature, parameters=(*changed[:end], *added, *changed[end:]))


class _Names:
    def __init__(self, taken: Iterable[str]):
        self._taken = set(taken)

    def new(self, stem: str) -> str:
        self._taken.add(name := free_name(stem, self._taken))
        return name


class FormulaTensors:
    """Holds the tensors of a formula by name, and adds views of them.

    `own` is the formula's signature, and `whole` that of its host function. A variant lacks the
    views of its absent inputs, and a new name must be free in both.
    """

    def __init__(self, func: FuncOp, own: Signature, whole: Signature):
        self.func, self.own = func, own
        self.values = {p.name: value for value, p in parameter_values(func, own).items()}
        self.names = _Names(p.name for p in whole.parameters)
        self.outputs = whole.outputs
        self.placement = TensorPlacement(self._initial(whole))
        self._views = {p.view: p.name for p in reversed(self.placement.tensors.values()) if p.view}
        self._same_shapes: dict[tuple[type, SymbolicShape], ViewKind] = {}
        """One view stands for all of its kind that give the same shape."""
        self._terms: dict[str, str] = {}

    def _initial(self, whole: Signature) -> Iterator[Input]:
        """Yields the formula's tensors, and the virtual tensors that its outputs fill."""
        own = self.own
        # A kernel has other operands than the operator, so an `along` must name the operator's.
        reference = tuple(own.placement.along_reference)
        for tensor in own.placement.in_order:
            if tensor.view and isinstance(kind := tensor.view.kind, views.Along) and not kind.like:
                tensor = replace(
                    tensor, view=View(tensor.view.source, replace(kind, like=reference))
                )
            yield replace(tensor, is_viewed=True)
        known = {
            *self.values,
            *(p.name for p in whole.inputs if isinstance(p.virtual, views.Empty)),
        }
        for output, mine in zip(whole.outputs, own.outputs, strict=True):
            if mine.into is None and (filled := whole.destination(output)) is not None:
                like = [name for name in filled.depends_on if name in known]
                yield from (whole.input_named[name] for name in like if name not in self.values)
                yield replace(filled, virtual=views.Computed((*like,)))

    def __getitem__(self, name: str) -> Input:
        return self.placement.tensors[name]

    def root(self, name: str) -> Input:
        return self.placement.lineage(name)[-1]

    def through(self, name: str, path: Iterable[ViewKind]) -> str:
        """Returns the tensor that the views of `path` make of `name`, one after the other."""
        for kind in path:
            name = self._view(name, kind)
        return name

    def before_reshapes(self, name: str) -> str:
        """Returns the first tensor of a lineage that has the same elements in the same order."""
        lineage = self.placement.lineage(name)
        return next(p.name for p in lineage if not isinstance(p.derivation, views.Reshaping))

    def before_broadcast(self, name: str) -> str:
        """Returns the tensor without a last broadcast, which a kernel's frame does anyway."""
        view = self[name].view
        return view.source if view and isinstance(view.kind, views.BroadcastTo) else name

    def _view(self, name: str, kind: ViewKind) -> str:
        match kind:
            case views.BroadcastTo():
                return self._shaped_like(name, self.before_broadcast(name), kind)
            case views.ReshapeAs():
                return self._shaped_like(name, self.before_reshapes(name), kind)
            case views.Restrict():
                return self._restricted(name, kind) or self._named(View(name, kind))
            case views.Split():
                return self._split_first(name, kind) or self._named(View(name, kind))
        return self._named(View(name, kind))

    def _shaped_like(
        self, name: str, source: str, kind: views.BroadcastTo | views.ReshapeAs
    ) -> str:
        """Gives a tensor another's shape. `source` is the tensor before earlier such views."""
        shape = self.placement.shape(kind.like)
        fitting = (each for each in (name, source) if self.placement.shape(each) == shape)
        return next(fitting, None) or self._named(
            View(source, self._same_shapes.setdefault((type(kind), shape), kind))
        )

    def _named(self, view: View) -> str:
        if view not in self._views:
            self._views[view] = self._add(view)
        return self._views[view]

    def _restricted(self, name: str, kind: views.Restrict) -> str | None:
        """Cancels a restriction against its embedding, or makes it a split, where it can.

        A split may be a view that the formula has already, and shows that the parts lie alike.
        """
        concat, inner = self.before_broadcast(kind.mask), self.before_reshapes(name)
        if not isinstance(joined := self[concat].virtual, views.Concat):
            return None
        is_stretched = concat != kind.mask
        embedded = self[self.before_broadcast(inner) if is_stretched else inner].view
        own = (
            embedded.source
            if embedded and embedded.kind == views.Embed(concat, kind.part)
            else None
        )
        if own is not None and not is_stretched:
            return own
        axis = self._from_end(concat, joined.axis) if is_stretched else joined.axis
        if axis is None or len({*map(self.placement.shape, joined.parts)}) > 1:
            return None
        split = views.Split(len(joined.parts), kind.part, axis)
        # A concat may stretch where its part has a named extent, which itself may not.
        if own is not None and not self.placement.operand(own).fixed:
            return self._view(own, views.BroadcastTo(self._like_part(kind.mask, split)))
        return self.through(name, (views.ReshapeAs(kind.mask), split))

    def _split_first(self, name: str, kind: views.Split) -> str | None:
        """Moves a split before a broadcast that cannot stretch its axis."""
        source, axis = self.before_broadcast(name), self._from_end(name, kind.axis)
        if source == name or axis is None or kind.sizes or kind.parts == 1:
            return None
        siblings = (View(source, views.Split(kind.parts, n, axis)) for n in range(kind.parts))
        if self.placement.operand(source).may_stretch(axis) and self._views.keys().isdisjoint(
            siblings
        ):
            return None
        own = self._view(source, replace(kind, axis=axis))
        return self._view(own, views.BroadcastTo(self._like_part(name, kind)))

    def _like_part(self, broadcast: str, split: views.Split) -> str:
        """Returns a tensor that has the shape of a part of a broadcast."""
        _, like = self[broadcast].depends_on
        return self._named(View(like, replace(split, part=0)))

    def _from_end(self, name: str, axis: views.AxisChoice) -> int | None:
        """Returns a tensor's axis as one that counts from the end, which a broadcast keeps."""
        if isinstance(axis, int) and axis < 0:
            return axis
        position = self.placement.position(name, axis)
        return None if position is None else position - len(self.placement.shape(name).axes)

    def _add(self, view: View) -> str:
        if len(self.placement.tensors) >= 4 * MOST_OPERANDS:
            raise error_at(self.func, f"{TOO_LARGE} takes too many views", SPLIT_IT)
        source, root = self[view.source], self.root(view.source).name
        part = view.kind.part if isinstance(view.kind, views.Split | views.Restrict) else None
        name = self.names.new(f"{root}_view" if part is None else f"{root}_part{part}")
        try:
            self.placement.add(Input(name, source.element, ("*",), is_viewed=True, view=view))
        except ViewError as error:
            raise error_at(self.values.get(root, self.func), str(error), error.fix) from None
        return name

    def add_temporary(self, like: str) -> Input:
        """Adds a tensor in the workspace that can hold `like`."""
        name, kind = self.names.new(f"{like}_stored"), views.Temporary(like)
        return self.placement.add(
            Input(name, self[like].element, ("*",), is_viewed=True, virtual=kind)
        )

    def terms_of(self, mask: str) -> str:
        """Returns the tensor that `Signature.reduction_terms` describes, for this mask."""
        if mask not in self._terms:
            root, kind = self.root(mask), views.Computed((mask,))
            name = self._terms[mask] = self.names.new(f"{root.name}_terms")
            self.placement.add(Input(name, root.element, ("*",), is_viewed=True, virtual=kind))
        return self._terms[mask]

    def have_frame(self, names: Iterable[str], shape: SymbolicShape) -> bool:
        """Tells whether strides are known that walk the tensors in step, in that shape."""
        layouts = [self.placement.layout_in(name, shape) for name in names]
        known = [each for each in layouts if each is not None]
        try:
            return EMPTY in known or (len(known) == len(layouts) and bool(common_loops(known)))
        except NotStrided:
            return False

    def needed_for(self, names: Iterable[str]) -> list[Input]:
        """Returns the inputs, and the derived tensors that `names` are or depend on, in order."""
        needed, found = set(names), list[Input]()
        for tensor in reversed(self.placement.in_order):
            if tensor.is_given or tensor.name in needed:
                needed.update(tensor.depends_on)
                found.append(tensor)
        return found[::-1]
