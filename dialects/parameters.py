"""An operator's inputs, attributes and outputs, and the IR attributes that record each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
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
from xdsl.ir import Attribute

from bcast.dialects import shapes
from bcast.dialects.elements import ON_HOST, Element, constant_attr
from bcast.dialects.view_attributes import MEASURE, VIEW, measure_attribute, view_attribute
from bcast.dialects.views import Measure, View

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
OFFSET = "bcast.offset"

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
    """Only its views, or the product that it is a factor or scale of, are in the broadcast."""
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
    offset: int | None = None
    """If it is delivered to the rank that lies so far round the ring."""

    def attributes(self, as_argument: bool) -> DictionaryAttr:
        entries: dict[str, Attribute] = {NAME: StringAttr(self.name)}
        if as_argument:
            entries[OUTPUT] = UnitAttr()
        if self.is_list:
            entries[LIST] = UnitAttr()
        if self.inplace is not None:
            entries[INPLACE] = StringAttr(self.inplace)
        if self.offset is not None:
            entries[OFFSET] = IntegerAttr(self.offset, i64)
        if self.stretch:
            entries[STRETCH] = ArrayAttr([IntegerAttr(extent, i64) for extent in self.stretch])
        return DictionaryAttr(entries)


Parameter = Input | Attr | Output
