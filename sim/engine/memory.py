"""Byte-addressed memories. UB remembers which of its bytes hold anything defined."""

from typing import Any, NamedTuple

import numpy as np

from bcast.sim.arrays import Array, Bytes


class Tensor(NamedTuple):
    """An allocation in GM."""

    name: str
    data: Bytes


class Tile(NamedTuple):
    name: str
    address: int
    dtype: np.dtype[Any]


class UnifiedBuffer:
    """An access that leaves the memory does nothing here. The checker reports it from the trace."""

    def __init__(self, size: int):
        self.data = np.zeros(size, np.uint8)
        self.defined = np.zeros(size, np.bool_)

    def read(self, tile: Tile, count: int) -> tuple[Array, Any]:
        """A copy of the elements and, unless all are defined, which of them are."""
        start, end = tile.address, tile.address + count * tile.dtype.itemsize
        if not 0 <= start <= end <= self.data.size:
            return np.zeros(max(0, min(count, self.data.size)), tile.dtype), None
        defined = self.defined[start:end]
        mask = None if defined.all() else defined.reshape(count, -1).all(axis=1)
        return self.data[start:end].view(tile.dtype).copy(), mask

    def write(self, tile: Tile, count: int, values: Any, defined: Any = None) -> None:
        start, end = tile.address, tile.address + count * tile.dtype.itemsize
        if 0 <= start < end <= self.data.size:
            self.data[start:end].view(tile.dtype)[:] = values
            self.defined[start:end] = (
                True if defined is None else np.repeat(defined, tile.dtype.itemsize)
            )

    def spoil(self, start: int, end: int) -> None:
        self.defined[max(0, start) : max(0, end)] = False
