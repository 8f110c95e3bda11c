"""Gives host code the extents and the strides of a frame that is not static.

If the declared shapes give the frame, they are arithmetic on the call's extents, in which numbers
fold. Otherwise they are the answers of the host library, which merges the axes of each call.
"""

import math
from collections.abc import Mapping, Sequence
from functools import cached_property

from xdsl.dialects.builtin import IntAttr, i1
from xdsl.ir import SSAValue

from bcast.analysis.formula import Formula
from bcast.dialects import ub
from bcast.passes.utils.index_builder import Index, IndexBuilder, named, pack_axes, unpack_axes
from bcast.shapes import MAX_RANK
from bcast.shapes.extents import Extent, Symbol, as_symbol
from bcast.shapes.frame.declared import DeclaredFrame, constant_term, evaluate


class HostFrame:
    """Emits host code with `build`, for a kernel of `rank` axes. `tensors` are the host's."""

    def __init__(
        self, formula: Formula, rank: int, build: IndexBuilder, tensors: Mapping[str, SSAValue]
    ):
        self.build, self.rank, self.declared = build, rank, formula.declared
        self._tensors, self._output = tensors, formula.signature.outputs[0].name
        self._symbols: dict[Symbol, Index] = {}
        self._strides: dict[str, SSAValue] = {}

    @cached_property
    def extents(self) -> SSAValue:
        """Returns the extents, as one value. In an empty frame, one or more are 0."""
        if self.declared is None:
            query = ub.FrameExtentsOp(ub.AxesType(IntAttr(self.rank)))
            return named(self.build.insert(query).result, "extents")
        return self._padded(list(map(self._extent, self.declared.extents)), 1, "extents")

    @cached_property
    def sizes(self) -> list[Index]:
        """Returns the extent of each axis."""
        return unpack_axes(self.build, self.extents)

    @cached_property
    def to_tile(self) -> SSAValue:
        """Returns the extents for a tiling function, in which only the last can be 0."""
        if self.declared is None or self.rank == 1:
            return self.extents
        *outer, last = self.sizes
        if any(not isinstance(each.known, int) for each in outer):
            last = self.build.min(last, math.prod(outer, start=last).named("elements"))
        return pack_axes([*(self.build.max(each, 1) for each in outer), last], "to_tile")

    def strides(self, operand: str) -> SSAValue:
        """Returns an operand's strides. Those that are equal by declaration are one value."""
        if operand not in self._strides:
            name = f"{operand}_strides"
            if self.declared is None:
                query = ub.FrameStridesOp(ub.AxesType(IntAttr(self.rank)), self._tensors[operand])
                self._strides[operand] = named(self.build.insert(query).result, name)
            else:
                strides = list(map(self._value, self.declared.strides[operand]))
                self._strides[operand] = self._padded(strides, 0, name)
        return self._strides[operand]

    def is_broadcast(self, operand: str) -> SSAValue:
        """Emits the test that an input may have fewer elements than the frame."""
        if self.declared is None:
            query = self.build.insert(ub.IsBroadcastOp(i1, self._tensors[operand]))
            return named(query.result, f"{operand}_is_broadcast")
        strides = self.declared.strides[operand]
        # Only the use of the cache depends on this, and one row or column is too small to matter.
        if 0 in strides and len(strides) - strides.count(0) < 2:
            return self.build.truth(True)
        axes = zip(self.sizes[-len(strides) :], strides, strict=True)
        repeats = math.prod((size for size, step in axes if step == 0), start=self.build.index(1))
        is_repeated = self.build.compare(repeats, "sgt", 1)
        return self.build.name_condition(is_repeated, f"{operand}_is_broadcast")

    def _padded(self, indices: list[Index], filler: int, name: str) -> SSAValue:
        return pack_axes([self.build.index(filler)] * (self.rank - len(indices)) + indices, name)

    def _extent(self, extent: Extent) -> Index:
        value = self._value(extent)
        if isinstance(extent, int) or not constant_term(extent):
            return value
        # If there is nothing to store, every symbol is 0, which leaves the constant term. The
        # product of no extents is 0 just then, and 1 otherwise, even if a reduced axis is empty.
        query = ub.ExtentOfOp(self._tensors[self._output], -MAX_RANK - 1, leading=True)
        return value * self.build.index(self.build.insert(query).result).named("has_results")

    def _value(self, extent: Extent) -> Index:
        return self.build.index(evaluate(extent, self._symbol))

    def _symbol(self, symbol: Symbol) -> Index:
        if symbol not in self._symbols:
            assert self.declared is not None
            tensor, axis, factor, is_leading = self.declared.sources[symbol]
            query = self.build.insert(ub.ExtentOfOp(self._tensors[tensor], axis, is_leading))
            name = symbol.strip("*") if isinstance(symbol, str) else ""
            value = self.build.index(query.result) // factor
            self._symbols[symbol] = value.named(name if name.isidentifier() else f"{tensor}_extent")
        return self._symbols[symbol]


def name_extents(extents: Sequence[Index], declared: DeclaredFrame | None) -> None:
    """Gives each of a frame's last extents that is a name of the formula's that name."""
    for index, extent in zip(
        extents[::-1], declared.extents[::-1] if declared else (), strict=False
    ):
        if isinstance(symbol := as_symbol(extent), str) and symbol.strip("*").isidentifier():
            index.named(symbol.strip("*"))
