"""Byte-addressed memories. UB remembers which of its bytes hold anything defined."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from bcast.sim.arrays import Array, Bytes

DEFINED = 0xFF
"""The mark of a byte that is defined. Each bit of a mark speaks for that bit of the data."""

Lanes: TypeAlias = tuple[Any, Any]
"""Elements and, unless all are defined, which of them are."""


class Tensor(NamedTuple):
    """An allocation in GM, from its byte `start` on."""

    name: str
    data: Bytes
    start: int = 0
    defined: Array | None = None
    """If it starts undefined: whether each byte of the whole allocation has been written."""


class Tile(NamedTuple):
    name: str
    address: int
    dtype: np.dtype[Any]


class Patch(NamedTuple):
    """`rows` runs of `columns` elements, each `step` after the one before."""

    columns: int
    rows: int = 1
    step: int = 0

    @property
    def reach(self) -> int:
        return (self.rows - 1) * self.step + self.columns

    def view(self, memories: Bytes, start: int, dtype: np.dtype[Any]) -> Array | None:
        """Of the bytes from `start` in each row of `memories`, unless they leave it."""
        width, (count, size) = dtype.itemsize, memories.shape
        if self.step < 0 or self.rows > size or not 0 <= start < start + self.reach * width <= size:
            return None
        step = self.step if self.rows > 1 else 0
        shape, strides = (count, self.rows, self.columns), (size, step * width, width)
        return np.ndarray(shape, dtype, memories.data, start, strides)


class UnifiedBuffers(NamedTuple):
    """The UBs of some cores. Elements come and go by core, row and column.

    An access that leaves the memory does nothing here. The checker reports it from the trace.
    """

    cores: Sequence[int]
    data: Bytes
    defined: Bytes

    def read(self, tile: Tile, patch: Patch) -> Lanes:
        """The elements are a view."""
        data = patch.view(self.data, tile.address, tile.dtype)
        if data is None:
            return np.broadcast_to(np.zeros((), tile.dtype), (len(self.cores), 1, 1)), None
        marks = self._marks(tile, patch)
        return data, None if marks.view(np.uint8).min() == DEFINED else marks == -1

    def write(self, tile: Tile, patch: Patch, values: Any, defined: Any = None) -> None:
        if (data := self.overwrite(tile, patch, defined)) is not None:
            data[...] = values

    def overwrite(self, tile: Tile, patch: Patch, defined: Any = None) -> Array | None:
        """A view of the elements, which the caller must fill."""
        if (data := patch.view(self.data, tile.address, tile.dtype)) is None:
            return None
        if defined is None:
            self._marks(tile, patch).view(np.uint8).fill(DEFINED)
        else:
            self._marks(tile, patch)[...] = np.where(defined, -1, 0)
        return data

    def spoil(self, tile: Tile, patch: Patch) -> None:
        if patch.columns:
            self.write(tile, patch, np.zeros((), tile.dtype), defined=False)

    def _marks(self, tile: Tile, patch: Patch) -> Array:
        """For each element, an integer with the bits of its defined bytes set."""
        marks = patch.view(self.defined, tile.address, np.dtype(f"i{tile.dtype.itemsize}"))
        assert marks is not None
        return marks
