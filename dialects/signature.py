"""An operator's interface, as the attributes of a function's arguments and results carry it.

On tensors, the outputs are the function's results. On the host function that lowering leaves in
its place, they are arguments marked `bcast.output`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeVar

from xdsl.dialects.builtin import (
    ArrayAttr,
    DictionaryAttr,
    FloatAttr,
    IntegerAttr,
    StringAttr,
    UnitAttr,
    f64,
    i64,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from bcast.dialects import shapes
from bcast.dialects.bcast import is_scalar
from bcast.dialects.elements import (
    ELEMENTS,
    I64,
    ON_HOST,
    Element,
    Kind,
    constant_attr,
    constant_value,
    find_element,
)
from bcast.dialects.locations import error_at
from bcast.dialects.ub import GmType
from bcast.dialects.view_attributes import (
    MEASURE,
    VIEW,
    measure_attribute,
    read_measure,
    read_view,
    view_attribute,
)
from bcast.dialects.views import Index, Measure, Split, Strided, View

NAME = "bcast.name"
SHAPE = "bcast.shape"
AXES = "bcast.axes"
SCALAR = "bcast.scalar"
RANGE = "bcast.range"
DEFAULT = "bcast.default"
OUTPUT = "bcast.output"
INPLACE = "bcast.inplace"
STRETCH = "bcast.stretch"
CHOICES = "bcast.choices"
LIST = "bcast.list"
VIEWED = "bcast.viewed"

_AttributeT = TypeVar("_AttributeT", bound=Attribute)
_ReadT = TypeVar("_ReadT")
_ExtentT = TypeVar("_ExtentT")


@dataclass(frozen=True)
class Input:
    name: str
    element: Element
    shape: shapes.ShapePattern
    scalar: bool = False
    """One element of any rank, with no part in the output shape."""
    range: tuple[float, float] | None = None
    axes: tuple[int | None, ...] | None = None
    """Where NumPy would align it otherwise: the output's axis on which each of its axes lies.

    The last is -1. An axis of extent 1 may lie on none. Inside the function, the argument's type
    has the aligned shape, and `bcast.shape` keeps the caller's.
    """
    default: float | None = None
    """If it is optional: the value of every element when it is absent."""
    is_list: bool = False
    view: View | None = None
    """If the caller does not pass it, and the host derives it from another input."""
    is_viewed: bool = False
    """Only its views take part in the broadcast."""
    is_absent: bool = field(default=False, compare=False)
    """In the signature of one call. IR does not record it."""

    @property
    def aligned_shape(self) -> shapes.ShapePattern:
        """The shape that it has in the broadcast."""
        return self.align(self.shape)

    def align(self, extents: Sequence[_ExtentT]) -> tuple[_ExtentT | int, ...]:
        """Its extents, padded with 1s so that they broadcast as in NumPy."""
        if self.axes is None:
            return tuple(extents)
        placed = {a: n for a, n in zip(self.axes, extents, strict=True) if a is not None}
        return tuple(placed.get(axis, 1) for axis in range(min(placed, default=0), 0))

    def attributes(self, with_shape: bool) -> DictionaryAttr:
        entries: dict[str, Attribute] = {NAME: StringAttr(self.name)}
        if with_shape or self.axes is not None:
            entries[SHAPE] = ArrayAttr(
                [StringAttr(e) if isinstance(e, str) else IntegerAttr(e, i64) for e in self.shape]
            )
        if self.axes is not None:
            entries[AXES] = ArrayAttr(
                [UnitAttr() if axis is None else IntegerAttr(axis, i64) for axis in self.axes]
            )
        marks = {SCALAR: self.scalar, LIST: self.is_list, VIEWED: self.is_viewed}
        entries |= {key: UnitAttr() for key, is_set in marks.items() if is_set}
        if self.default is not None:
            entries[DEFAULT] = constant_attr(self.default, ON_HOST[self.element.kind])
        if self.view is not None:
            entries[VIEW] = view_attribute(self.view)
        if self.range is not None:
            entries[RANGE] = ArrayAttr([FloatAttr(end, f64) for end in self.range])
        return DictionaryAttr(entries)


@dataclass(frozen=True)
class Attr:
    name: str
    element: Element
    default: float | None = None
    choices: tuple[str, ...] = ()
    """If it is a mode. Its value is then an index into these."""
    measure: Measure | None = None
    """If the caller does not pass it, and the host reads it off an input."""

    def attributes(self) -> DictionaryAttr:
        entries: dict[str, Attribute] = {NAME: StringAttr(self.name)}
        if self.default is not None:
            entries[DEFAULT] = constant_attr(self.default, self.element)
        if self.choices:
            entries[CHOICES] = ArrayAttr(map(StringAttr, self.choices))
        if self.measure is not None:
            entries[MEASURE] = measure_attribute(self.measure)
        return DictionaryAttr(entries)


@dataclass(frozen=True)
class Output:
    name: str
    element: Element
    inplace: str | None = None
    stretch: shapes.Shape = ()
    """Joins the inputs' shapes in the broadcast, for extents that no input has."""
    is_list: bool = False

    def attributes(self, as_argument: bool) -> DictionaryAttr:
        entries: dict[str, Attribute] = {NAME: StringAttr(self.name)}
        if as_argument:
            entries[OUTPUT] = UnitAttr()
        if self.is_list:
            entries[LIST] = UnitAttr()
        if self.inplace is not None:
            entries[INPLACE] = StringAttr(self.inplace)
        if self.stretch:
            entries[STRETCH] = ArrayAttr([IntegerAttr(extent, i64) for extent in self.stretch])
        return DictionaryAttr(entries)


Parameter = Input | Attr | Output


@dataclass(frozen=True)
class Signature:
    name: str
    parameters: tuple[Parameter, ...]
    """The function's arguments in order, and then its results."""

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
        return {k.axis for k in kinds if not isinstance(k, Index) and isinstance(k.axis, str)}

    @property
    def has_lists(self) -> bool:
        return any(output.is_list for output in self.outputs)

    @cached_property
    def output_shape(self) -> shapes.ShapePattern:
        aligned = {p.name: p.aligned_shape for p in self.operands}
        return shapes.broadcast({p.name: p.stretch for p in self.outputs} | aligned)

    def with_all_required(self) -> "Signature":
        changed = (replace(p, default=None) if isinstance(p, Input) else p for p in self.parameters)
        return Signature(self.name, tuple(changed))

    def lineage(self, tensor: Input) -> list[Input]:
        """`tensor`, what it is a view of, and so on, up to the input that the caller passes."""
        chain = [tensor]
        while (view := chain[-1].view) is not None:
            chain.append(next(each for each in self.inputs if each.name == view.source))
        return chain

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
        types = func.function_type
        parameters = [
            *(
                _Entries(func, entries, of, f"arg{i}").argument()
                for i, (of, entries) in enumerate(_pair(func, types.inputs.data, func.arg_attrs))
            ),
            *(
                _Entries(func, entries, of, f"result{i}").output()
                for i, (of, entries) in enumerate(_pair(func, types.outputs.data, func.res_attrs))
            ),
        ]
        return Signature(func.sym_name.data, tuple(parameters))

    def _check(self, func: FuncOp) -> None:
        seen: set[str] = set()
        for parameter in self.parameters:
            if parameter.name in seen:
                raise error_at(func, f"two arguments or results are named '{parameter.name}'")
            self._check_sources(func, parameter, seen)
            seen.add(parameter.name)
        lists = (
            [p.is_list for p in self.outputs],
            [p.is_list for p in self.inputs if p.default is None],
        )
        if any(lists[0]) != all(lists[0]) or any(lists[0]) != any(lists[1]):
            raise error_at(
                func, "the outputs are all lists if a required input is, and otherwise none"
            )
        free = {tensor.name for tensor in self.given_inputs if tensor.is_list == self.has_lists}
        free -= {tensor.view.source for tensor in self.inputs if tensor.view}
        for output in self.outputs:
            if output.inplace is not None and output.inplace not in free:
                raise error_at(func, f"'{output.name}' must be in place of an input of its own")
            free.discard(output.inplace)
        try:
            rank = len(shapes.trailing(self.output_shape))
        except shapes.BroadcastMismatch as mismatch:
            culprit = [p.name for p in self.parameters].index(mismatch.culprit)
            at = func.args[culprit] if culprit < len(func.args) else func
            raise error_at(at, str(mismatch)) from None
        if rank > shapes.MAX_RANK:
            raise error_at(func, f"the rank is {rank}, and at most {shapes.MAX_RANK} is supported")

    def _check_sources(self, func: FuncOp, parameter: Parameter, earlier: set[str]) -> None:
        origin = (
            None
            if isinstance(parameter, Output)
            else parameter.view
            if isinstance(parameter, Input)
            else parameter.measure
        )
        if origin is None:
            return
        source = next(
            (p for p in self.inputs if p.name == origin.source and p.name in earlier), None
        )
        if isinstance(origin, Measure):
            is_valid = source is not None and -(origin.axis or 0) <= len(
                shapes.trailing(source.shape)
            )
        else:
            axes = {attr.name for attr in self.given_attrs if attr.element is I64}
            axis = 0 if isinstance(origin.kind, Index) else origin.kind.axis
            is_valid = (
                source is not None
                and source.element is parameter.element
                and (isinstance(axis, int) or axis in axes)
            )
        if not is_valid:
            raise error_at(
                func, f"'{parameter.name}' cannot be derived from '{origin.source}' in that way"
            )


def _pair(
    func: FuncOp, types: Sequence[Attribute], attributes: ArrayAttr[DictionaryAttr] | None
) -> list[tuple[Attribute, DictionaryAttr]]:
    entries = [DictionaryAttr({})] * len(types) if attributes is None else attributes.data
    if len(entries) != len(types):
        raise error_at(func, "expected one attribute dictionary for each argument and result")
    return list(zip(types, entries, strict=True))


class _Entries:
    """Reads the attributes of one argument or result."""

    def __init__(self, func: FuncOp, entries: DictionaryAttr, of: Attribute, default_name: str):
        self.func, self.entries, self.type = func, entries.data, of
        self.name = default_name
        self.name = self._text(NAME) or default_name
        element = find_element(of)
        is_data = shapes.is_tensor(of) or isinstance(of, GmType)
        if element is None or not (element in ELEMENTS.values() if is_data else is_scalar(of)):
            fix = f"tensors may hold {', '.join(ELEMENTS)}"
            raise error_at(func, f"'{self.name}' has the unsupported type {of}", fix)
        self.element = element

    def argument(self) -> Parameter:
        if OUTPUT in self.entries:
            return self.output()
        if is_scalar(self.type):
            return self._attr()
        shape, entries = self._shape(), self.entries
        tensor = Input(
            *(self.name, self.element, shape, SCALAR in entries, self._range(), self._axes(shape)),
            *(
                self._default(),
                LIST in entries,
                self._derivation(VIEW, read_view),
                VIEWED in entries,
            ),
        )
        declared = shapes.tensor_type(tensor.aligned_shape, self.element.type)
        if shapes.is_tensor(self.type) and declared != self.type:
            raise self._malformed(SHAPE if SHAPE in self.entries else AXES)
        return tensor

    def output(self) -> Output:
        if is_scalar(self.type):
            raise error_at(self.func, f"the output '{self.name}' must be a tensor")
        return Output(
            self.name, self.element, self._text(INPLACE), self._stretch(), LIST in self.entries
        )

    def _attr(self) -> Attr:
        stored, default = self._get(CHOICES, ArrayAttr) or (), self._default()
        choices = tuple(each.data for each in stored if isinstance(each, StringAttr))
        if len({*choices}) != len(stored) or (choices and self.element is not I64):
            raise self._malformed(CHOICES)
        if choices and default is not None and default not in range(len(choices)):
            raise self._malformed(DEFAULT)
        return Attr(
            self.name, self.element, default, choices, self._derivation(MEASURE, read_measure)
        )

    def _default(self) -> float | None:
        if (stored := self.entries.get(DEFAULT)) is None:
            return None
        default = constant_value(stored)
        if default is None or (isinstance(default, float) and self.element.kind is not Kind.FLOAT):
            raise self._malformed(DEFAULT)
        return default

    def _derivation(
        self, key: str, read: Callable[[DictionaryAttr], _ReadT | None]
    ) -> _ReadT | None:
        stored = self._get(key, DictionaryAttr)
        if (found := None if stored is None else read(stored)) is None and stored is not None:
            raise self._malformed(key)
        return found

    def _shape(self) -> shapes.ShapePattern:
        typed = shapes.pattern_of(self.type)
        if (stored := self._get(SHAPE, ArrayAttr)) is None:
            return typed
        pattern: list[int | str] = []
        for extent in stored:
            if isinstance(extent, IntegerAttr) and extent.value.data >= 0:
                pattern.append(extent.value.data)
            elif isinstance(extent, StringAttr) and not (pattern and extent.data.startswith("*")):
                pattern.append(extent.data)
            else:
                raise self._malformed(SHAPE)
        return tuple(pattern)

    def _axes(self, shape: shapes.ShapePattern) -> tuple[int | None, ...] | None:
        if (stored := self._get(AXES, ArrayAttr)) is None:
            return None
        axes = tuple(a.value.data if isinstance(a, IntegerAttr) else None for a in stored)
        placed = [axis for axis in axes if axis is not None]
        if (
            not shapes.is_ranked(shape)
            or len(axes) != len(shape)
            or any(axis is None and n != 1 for axis, n in zip(axes, shape, strict=True))
            or placed != [axis for axis in range(-shapes.MAX_RANK, 0) if axis in placed]
        ):
            raise self._malformed(AXES)
        return axes

    def _stretch(self) -> shapes.Shape:
        stored = self._get(STRETCH, ArrayAttr) or ()
        if not all(isinstance(each, IntegerAttr) and each.value.data >= 0 for each in stored):
            raise self._malformed(STRETCH)
        return tuple(each.value.data for each in stored)

    def _range(self) -> tuple[float, float] | None:
        match self._get(RANGE, ArrayAttr):
            case None:
                return None
            case ArrayAttr(data=(FloatAttr() as low, FloatAttr() as high)):
                return low.value.data, high.value.data
        raise self._malformed(RANGE)

    def _text(self, key: str) -> str | None:
        stored = self._get(key, StringAttr)
        return None if stored is None else stored.data

    def _get(self, key: str, kind: type[_AttributeT]) -> _AttributeT | None:
        stored = self.entries.get(key)
        if stored is not None and not isinstance(stored, kind):
            raise self._malformed(key)
        return stored

    def _malformed(self, key: str) -> Exception:
        return error_at(self.func, f"'{self.name}' has a malformed '{key}'")
