"""Lowers the calls that `spellings.py` lists. Each public method is named for its function."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.ir import SSAValue

from bcast import shapes
from bcast.dialects.elements import element_of
from bcast.frontend.language import syntax
from bcast.frontend.language.declared_shapes import within_limits
from bcast.frontend.language.extents import NAME_THE_AXES
from bcast.frontend.language.promotion import common_type
from bcast.frontend.language.rearranging.base import FormulaContext, LoweringStep
from bcast.frontend.language.rearranging.spellings import arguments_of, function_of
from bcast.frontend.language.spelling import quoted
from bcast.frontend.language.terms import LeadingAxes, Lowered, Meaning, ValueList
from bcast.frontend.language.values import is_tensor, kind_of
from bcast.shapes import views
from bcast.shapes.elements import BOOL, F32, I64, Kind
from bcast.shapes.extents import Extent, exact_quotient, product
from bcast.shapes.signature import Signature
from bcast.shapes.views import MOST_PARTS, AxisChoice

_SPLIT_FORM = "write split(x, 2, axis=AXIS), where NumPy and PyTorch would take axis 0"
_DECLARE_THE_RANK = "declare each axis of the input, or name the axes to change"


def call_step(context: FormulaContext, call: syntax.Apply) -> LoweringStep:
    """Returns how to lower a call that `is_rearranging`."""
    arguments = arguments_of(call, context.source)

    def build(operands: list[Lowered]) -> Meaning:
        given = dict(zip(arguments, operands, strict=True))
        result: Meaning = getattr(_Call(context, call), function_of(call))(**given)
        return result

    return LoweringStep([*arguments.values()], build)


class _Call:
    def __init__(self, context: FormulaContext, node: syntax.Apply):
        self._context, self._node, self._error = context, node, context.error
        self._extents, self._tensors = context.extents, context.tensors
        targets = context.targets.get(node, ())
        self._part_names = targets if len(targets) > 1 else ()

    def split(self, x: Lowered, parts: Lowered, axis: Lowered | None = None) -> ValueList:
        written, is_listed = self._node.operator, isinstance(parts.meaning, ValueList)
        if not (is_listed or self._node.is_method or written == "torch.split"):
            return self.chunk(x, parts, axis)
        along = self._split_axis(axis)
        sizes = [*map(self._extents.formula, parts.members)]
        if written.startswith(("np.", "numpy.")):
            between = [b - a for a, b in zip([0, *sizes], sizes, strict=False)]
            rest = self._extent_on(x, along)
            last = "REST" if rest is None else rest - sum(between)
            listed = ", ".join(map(str, [*between, last]))
            fix = f"give the sizes, as in split({quoted(x.node)}, [{listed}], axis={along})"
            raise self._error(parts.node.at, f"in '{written}', a list means positions", fix)
        if not is_listed:
            sizes = self._sizes_of_at_most(sizes[0], self._extent_on(x, along), parts.node.at)
        count = self._count(len(sizes), parts.node.at)
        return self._parts(x, [views.Split(count, n, along, (*sizes,)) for n in range(count)])

    def _sizes_of_at_most(self, size: Extent, whole: Extent | None, at: int) -> list[Extent]:
        """Returns the sizes that PyTorch's `split` makes of one. The last part is what is left."""
        if isinstance(size, int) and isinstance(whole, int) and size > 0:
            count = self._count(-(-whole // size), at)
            return [*[size] * (count - 1), whole - size * (count - 1)]
        exact = None if whole is None else exact_quotient(whole, size)
        if not (count := exact if isinstance(exact, int) else len(self._part_names)):
            cause = "PyTorch's 'split' takes the size of a part, and their number is not known here"
            raise self._error(at, cause, "list the size of each part, or write chunk(x, 2, ...)")
        return [size] * self._count(count, at)

    def chunk(self, x: Lowered, parts: Lowered, axis: Lowered | None = None) -> ValueList:
        along = self._split_axis(axis)
        count = self._count(self._extents.formula_if_any(parts), parts.node.at)
        return self._parts(x, [views.Split(count, n, along) for n in range(count)])

    def unbind(self, x: Lowered, axis: Lowered) -> ValueList:
        along = self._extents.axis(axis)
        if isinstance(extent := self._extent_on(x, along), int):
            count = self._count(extent, axis.node.at)
            return self._parts(x, [views.Select(along, n) for n in range(count)])
        # Squeezing equal parts has the host check that the axis has as many indices as names.
        count = self._count(len(self._part_names) or None, axis.node.at)
        return self._parts(x, [views.Split(count, n, along) for n in range(count)], squeezed=along)

    def _split_axis(self, axis: Lowered | None) -> AxisChoice:
        if axis is None:
            raise self._error(self._node.at, f"'{self._node.operator}' needs an axis", _SPLIT_FORM)
        return self._extents.axis(axis)

    def _extent_on(self, x: Lowered, axis: AxisChoice) -> Extent | None:
        if isinstance(axis, str) or self._tensors.name(x) in self._tensors.unsettled:
            return None
        extent = self._extents.extent(x, axis, self._node.at)
        return self._extents.formula_if_any(Lowered(extent, self._node))

    def _count(self, count: Extent | None, at: int) -> int:
        if not (isinstance(count, int) and 1 <= count <= MOST_PARTS):
            raise self._error(at, f"the number of parts is a literal from 1 to {MOST_PARTS}")
        if self._part_names and count != (names := len(self._part_names)):
            raise self._error(
                at, f"there are {names} names for {count} parts", "skip a part with _"
            )
        return count

    def _parts(
        self, x: Lowered, kinds: Sequence[views.ViewKind], squeezed: AxisChoice | None = None
    ) -> ValueList:
        context, node, parts = self._context, self._node, list[Lowered]()
        for n, kind in enumerate(kinds):
            name = self._part_names[n] if self._part_names else ""
            part = syntax.Apply(syntax.INDEXING, (node, syntax.Number(n, node.at)), node.at)
            source = x
            if name != "_" and squeezed is not None:
                source, kind = context.step_towards(x, kind, node.at), views.Squeeze(squeezed)
            if name != "_":
                view = context.view_named(source, kind, name, quoted(part), node.at, f"part{n}")
                source = Lowered(view, part)
            parts.append(source)
        return ValueList(tuple(parts))

    def concat(self, parts: Lowered, axis: Lowered) -> SSAValue:
        members = self._tensors_in(parts)
        return self._joined(members, self._extents.axis(axis))

    def stack(self, parts: Lowered, axis: Lowered) -> SSAValue:
        members, along = self._tensors_in(parts), self._extents.axis(axis)
        first, *others = (self._tensors[self._tensors.name(each)] for each in members)
        for other in (each for each in others if not shapes.may_be_equal(first.shape, each.shape)):
            both = (f"'{each.name}' {self._tensors.shape(each.name)}" for each in (other, first))
            cause = f"cannot stack {' with '.join(both)}"
            raise self._tensors.error(self._node.at, cause, "the parts must have one shape")
        kind = views.Unsqueeze(along)
        return self._joined(
            [self._context.step_towards(each, kind, axis.node.at) for each in members], along
        )

    def _tensors_in(self, parts: Lowered) -> list[Lowered]:
        """Returns the parts of a concat in their common type, each with a name of its own."""
        context = self._context
        if not (isinstance(parts.meaning, ValueList) and parts.meaning.members):
            cause = f"'{self._node.operator}' takes a list of tensors"
            raise self._error(
                parts.node.at, cause, f"write {function_of(self._node)}([a, b], axis=-1)"
            )
        members = parts.meaning.members
        given = [each.tensor(context.source) for each in members]
        elements = {element_of(each.type) for each in given}
        element = elements.pop() if len(elements) == 1 else common_type(given, on_host=False)
        found = []
        for value, member in zip(given, members, strict=True):
            converted = Lowered(context.values.convert(value, element, member.node.at), member.node)
            named = self._tensors.builder.values[self._tensors.with_axes(converted)]
            context.narrow.record_rearranged([value], named, member.node.at)
            found.append(replace(member, meaning=named))
        return found

    def _joined(self, parts: Sequence[Lowered], axis: AxisChoice) -> SSAValue:
        context, node = self._context, self._node
        kind = views.Concat(tuple(map(self._tensors.name, parts)), axis)
        given = [each.tensor(context.source) for each in parts]
        name = context.name_for(node) or self._tensors.builder.fresh_name("joined")
        text = context.name_for(node) or quoted(node)
        joined = self._tensors.add(name, kind, element_of(given[0].type), text, node.at)
        context.narrow.record_rearranged(given, joined, node.at)
        return joined

    def permute(self, x: Lowered, axes: Lowered) -> SSAValue:
        order = tuple(map(self._extents.literal_axis, axes.members))
        return self._view(x, views.Permute(order))

    def transpose(
        self, x: Lowered, axis: Lowered | None = None, other: Lowered | None = None
    ) -> SSAValue:
        if axis is not None:
            return self.permute(x, axis) if other is None else self.swapaxes(x, axis, other)
        shape = self._tensors.shape(self._tensors.name(x))
        if shape.leading is not None or other is not None:
            cause = "to reverse all axes, 'transpose' takes just a tensor of known rank"
            raise self._error(self._node.at, cause, _DECLARE_THE_RANK)
        return self._view(x, views.Permute(tuple(reversed(range(len(shape.extents))))))

    def swapaxes(self, x: Lowered, axis: Lowered, other: Lowered) -> SSAValue:
        return self._view(x, views.Transpose(self._extents.axis(axis), self._extents.axis(other)))

    def reshape(self, x: Lowered, shape: Lowered) -> SSAValue:
        if isinstance(shape.meaning, ValueList) and shape.meaning.shape_of is not None:
            return self.reshape_as(x, shape.meaning.shape_of)
        return self._view(x, views.Reshape(self._extents.shape_formula(shape.members)))

    def reshape_as(self, x: Lowered, other: Lowered) -> SSAValue:
        self._tensors.name(x)
        return self._view(x, views.ReshapeAs(self._tensors.with_axes(other)))

    def flatten(self, x: Lowered, start_dim: Lowered, end_dim: Lowered) -> SSAValue:
        if (*map(self._extents.literal_axis, (start_dim, end_dim)),) == (0, -1):
            return self._view(x, views.Reshape((-1,)))
        before, merged, after = self._axes_around(x, start_dim, end_dim)
        known = [n for n in map(self._extents.formula_if_any, merged) if n is not None]
        extent = product(known) if len(known) == len(merged) else -1
        extent = within_limits(extent, self._node.at, self._context.source)
        return self._view(x, views.Reshape((*before, extent, *after)))

    def unflatten(self, x: Lowered, axis: Lowered, sizes: Lowered) -> SSAValue:
        before, _, after = self._axes_around(x, axis, axis)
        extents = map(self._extents.formula, sizes.members)
        return self._view(x, views.Reshape((*before, *extents, *after)))

    def _axes_around(
        self, x: Lowered, first: Lowered, last: Lowered
    ) -> tuple[views.ShapeFormula, Sequence[Lowered], views.ShapeFormula]:
        """Returns the extents before the axis `first`, those up to `last`, and those after it."""
        members = self._extents.shape(x, self._node).members
        is_ranked = not (members and isinstance(members[0].meaning, LeadingAxes))
        allowed = range(-len(members), len(members)) if is_ranked else range(1 - len(members), 0)
        axes = [*map(self._extents.literal_axis, (first, last))]
        if not all(axis in allowed for axis in axes):
            cause = f"'{quoted(x.node)}' {self._tensors.shape(self._tensors.name(x))} need not have"
            fix = None if is_ranked else f"count axes from the end, and {NAME_THE_AXES}"
            raise self._error(first.node.at, f"{cause} the axes from {axes[0]} to {axes[1]}", fix)
        start, stop = axes[0] % len(members), axes[1] % len(members) + 1
        if start >= stop:
            raise self._error(first.node.at, "the first axis to flatten comes after the last")
        formula_of = self._extents.shape_formula
        return formula_of(members[:start]), members[start:stop], formula_of(members[stop:])

    def squeeze(self, x: Lowered, axis: Lowered | None = None) -> SSAValue:
        if axis is not None:
            return self._view(x, views.Squeeze(self._extents.axis(axis)))
        shape = self._tensors.shape(self._tensors.name(x))
        if not all(isinstance(each, int) for each in shape.axes):
            cause = "only a call tells which extents of this tensor are 1"
            raise self._error(self._node.at, cause, "name the axis, as in squeeze(x, axis=1)")
        return self._view(x, views.Reshape(tuple(each for each in shape.extents if each != 1)))

    def expand_dims(self, x: Lowered, axis: Lowered) -> SSAValue:
        return self._view(x, views.Unsqueeze(self._extents.axis(axis)))

    def broadcast_to(self, x: Lowered, shape: Lowered) -> SSAValue:
        if isinstance(shape.meaning, ValueList) and shape.meaning.shape_of is not None:
            return self.expand_as(x, shape.meaning.shape_of)
        x, members = self._as_tensor(x), [*shape.members]
        for axis, member in enumerate(members, -len(members)):
            is_leading = isinstance(member.meaning, LeadingAxes)
            if not is_leading and self._extents.formula_if_any(member) == -1:
                members[axis] = Lowered(self._extents.extent(x, axis, member.node.at), member.node)
        kind = views.Empty(self._extents.shape_formula((*members,)))
        name = self._tensors.builder.fresh_name("shape")
        element = self._tensors[self._tensors.with_axes(x)].element
        self._tensors.add(name, kind, element, "shape", self._node.at)
        return self._view(x, views.BroadcastTo(name))

    def expand_as(self, x: Lowered, other: Lowered) -> SSAValue:
        self._tensors.with_axes(x := self._as_tensor(x))
        return self._view(x, views.BroadcastTo(self._tensors.with_axes(other)))

    def _as_tensor(self, x: Lowered) -> Lowered:
        """Makes a number a tensor of rank 0, in the widest type of its kind that tensors have."""
        if is_tensor(value := x.value(self._context.source)):
            return x
        element = {Kind.FLOAT: F32, Kind.INT: I64, Kind.BOOL: BOOL}[kind_of(value)]
        return replace(x, meaning=self._context.values.filled(value, element, x.node.at))

    def contiguous(self, x: Lowered) -> SSAValue:
        return x.tensor(self._context.source)

    def along(self, x: Lowered, axis: Lowered) -> SSAValue:
        return self._view(x, views.Along(self._extents.axis(axis)))

    def remote(self, x: Lowered, offset: Lowered) -> SSAValue:
        context, node, builder = self._context, self._node, self._tensors.builder
        written = offset.meaning if isinstance(offset.meaning, syntax.Number) else offset.node
        distance = context.declarations.ring_offset(written)
        tensor = builder.tensor(x.meaning) if isinstance(x.meaning, SSAValue) else None
        if tensor is None or not (root := self._tensors.root(tensor.name)).is_given:
            fix = "if the inputs have one shape, apply it to each, and compute on the results"
            raise self._error(x.node.at, "remote takes an input, or a view of one", fix)
        lineage = Signature("", tuple(builder.placement.lineage(tensor.name)))
        if (earlier := lineage.offset_of(tensor)) is not None:
            fix = f"add the offsets: remote({root.name}, offset={earlier + distance})"
            raise self._error(x.node.at, "this is on another rank already", fix)
        if root.default is not None:
            cause = f"'{root.name}' is optional, and another rank may not have it"
            raise self._error(x.node.at, cause, "leave its default out")
        kind, name = views.Remote(distance), context.name_for(node)
        return context.view_named(x, kind, name, quoted(node), node.at, "remote")

    def size(self, x: Lowered, axis: Lowered | None = None) -> Meaning:
        if axis is None and not self._node.is_method:
            return self.numel(x)
        shape = self._extents.shape(x, self._node)
        if axis is None:
            return shape
        return self._extents.extent(x, self._extents.literal_axis(axis), axis.node.at)

    def numel(self, x: Lowered) -> SSAValue:
        return self._extents.size(x, self._node.at)

    def _view(self, x: Lowered, kind: views.ViewKind) -> SSAValue:
        return self._context.view(x, kind, self._node)
