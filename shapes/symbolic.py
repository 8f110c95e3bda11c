"""Defines shapes whose extents are symbolic, and NumPy's broadcasting over them."""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

from bcast.shapes.broadcasting import ShapePattern
from bcast.shapes.extents import (
    Extent,
    Polynomial,
    Symbol,
    Unknown,
    as_symbol,
    is_never_one,
    symbol,
    symbols_in,
)


class SymbolicShape(NamedTuple):
    """A symbolic shape has its last `extents`, after any number of axes if `leading` is set.

    Two that are `==` are equal in every call.
    """

    extents: tuple[Extent, ...]
    leading: Symbol | None = None
    """This stands for the leading axes, and its value is the product of their extents."""

    @property
    def axes(self) -> tuple[Extent, ...]:
        """Returns the extents, with the leading axes as one. A *position* is an index into it."""
        if self.leading is None:
            return self.extents
        is_one = isinstance(self.leading, Unknown) and self.leading.is_one
        return 1 if is_one else symbol(self.leading), *self.extents

    @property
    def pattern(self) -> ShapePattern:
        """Returns the shape as a type has it, without names."""
        extents = (each if isinstance(each, int) else "?" for each in self.extents)
        return (*extents,) if self.leading is None else ("*", *extents)

    def may_have_rank(self, rank: int) -> bool:
        return len(self.extents) == rank if self.leading is None else len(self.extents) <= rank

    def position(self, axis: int | str, spare: int = 0) -> int | None:
        """Returns the position of an axis, or None if only a call tells it.

        With `spare`, the axis is one of a shape that has so many more. An axis that is out of range
        raises an `IndexError`.
        """
        rank = len(self.extents) + spare
        if isinstance(axis, str):
            return None
        if self.leading is None:
            return range(rank)[axis]
        return rank + 1 + axis if -rank <= axis < 0 else None

    def spliced(self, position: int, removed: int, *inserted: Extent) -> "SymbolicShape":
        """Returns the shape with other extents in the place of `removed` of its own."""
        at = position - (self.leading is not None)
        return self._replace(extents=(*self.extents[:at], *inserted, *self.extents[at + removed :]))

    def __str__(self) -> str:
        leading = [] if self.leading is None else [str(self.leading)]
        leading = [each if each.startswith("*") else "*" for each in leading]
        return f"[{', '.join([*leading, *map(shown, self.extents)])}]"


def shown(extent: Extent) -> str:
    """Formats an extent for a message, as "?" unless the user has named all that it depends on."""
    is_named = all(isinstance(each, str) and each[0] != "*" for each in symbols_in(extent))
    return str(extent) if is_named else "?"


class BroadcastOperand(NamedTuple):
    """An operand of a broadcast has a shape, in which the `fixed` axes may not stretch."""

    shape: SymbolicShape
    fixed: frozenset[int] = frozenset()
    """These count from the end."""

    def may_stretch(self, axis: int) -> bool:
        """Tells whether an axis, which counts from the end, may have extent 1 and stretch."""
        extents = self.shape.extents
        return -axis > len(extents) or not (axis in self.fixed or is_never_one(extents[axis]))


class Unknowns:
    """Makes a symbol for each extent that has no formula. The same cause gives the same symbol."""

    def __init__(self) -> None:
        self._symbols: dict[Hashable, Unknown] = {}
        self._members: dict[Symbol | None, frozenset[Hashable]] = {}

    def symbol(self, *cause: Hashable) -> Unknown:
        return self._symbols.setdefault(cause, Unknown(len(self._symbols)))

    def extent(self, *cause: Hashable) -> Polynomial:
        return symbol(self.symbol(*cause))

    def shape(self, rank: int | None, *cause: Hashable) -> SymbolicShape:
        """Returns a shape of which nothing is known, except its rank if that is given."""
        if rank is None:
            return SymbolicShape((), self.symbol(*cause))
        return SymbolicShape(tuple(self.extent(axis, *cause) for axis in range(rank)))

    def broadcast(self, operands: Sequence[BroadcastOperand]) -> BroadcastOperand:
        """Returns the broadcast of operands whose static extents are known to fit together."""
        shapes = [each.shape for each in operands]
        rank = max((len(shape.extents) for shape in shapes), default=0)
        extents = tuple(self._extent_on(axis, operands) for axis in range(-rank, 0))
        fixed = frozenset[int]().union(*(each.fixed for each in operands))
        starred = {(each.leading, len(each.extents)) for each in shapes if each.leading is not None}
        if len(starred) > 1 or any(spelled != rank for _, spelled in starred):
            return BroadcastOperand(
                SymbolicShape(extents, self.symbol(frozenset(starred), rank)), fixed
            )
        return BroadcastOperand(
            SymbolicShape(extents, starred.pop()[0] if starred else None), fixed
        )

    def _extent_on(self, axis: int, operands: Iterable[BroadcastOperand]) -> Extent:
        found: dict[Extent, bool] = {}
        for each in operands:
            extents, leading = each.shape
            if -axis <= len(extents):
                found[extents[axis]] = found.get(extents[axis], True) and each.may_stretch(axis)
            elif leading is not None:
                found.setdefault(self.extent(leading, axis + len(extents)), True)
        found.pop(1, None)
        if deciding := [extent for extent, may_stretch in found.items() if not may_stretch]:
            return min(deciding, key=lambda extent: (not isinstance(extent, int), str(extent)))
        if len(found) < 2:
            return next(iter(found), 1)
        # The cause is the set of all that went in, so the order and the grouping do not matter.
        members = frozenset[Hashable]().union(
            *(self._members.get(as_symbol(n), [n]) for n in found)
        )
        self._members[joined := self.symbol(members)] = members
        return symbol(joined)
