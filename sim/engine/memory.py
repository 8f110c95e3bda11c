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


class Block(NamedTuple):
    """`rows` runs of `columns` elements, each `step` after the one before."""

    columns: int
    rows: int = 1
    step: int = 0

    @property
    def reach(self) -> int:
        return (self.rows - 1) * self.step + self.columns

    def view(self, memory: Array, start: int, dtype: np.dtype[Any]) -> Array | None:
        """Of the bytes from `start`, unless they leave `memory`."""
        width = dtype.itemsize
        if self.step < 0 or not 0 <= start < start + self.reach * width <= memory.size:
            return None
        span = memory[start : start + self.reach * width].data
        return np.ndarray((self.rows, self.columns), dtype, span, 0, (self.step * width, width))


class UnifiedBuffer:
    """An access that leaves the memory does nothing here. The checker reports it from the trace."""

    def __init__(self, size: int):
        self.data = np.zeros(size, np.uint8)
        self.undefined = np.zeros(size, np.uint8)

    def read(self, tile: Tile, block: Block) -> tuple[Array, Any]:
        """A copy of the elements and, unless all are defined, which of them are."""
        data = block.view(self.data, tile.address, tile.dtype)
        if data is None:
            return np.zeros((1, 1), tile.dtype), None
        marks = self._marks(tile, block)
        return data.copy(), marks == 0 if marks.any() else None

    def write(self, tile: Tile, block: Block, values: Any, defined: Any = None) -> None:
        if (data := block.view(self.data, tile.address, tile.dtype)) is not None:
            data[...] = values
            marks = self._marks(tile, block)
            marks[...] = 0 if defined is None else np.where(defined, 0, -1)

    def spoil(self, tile: Tile, block: Block) -> None:
        if block.columns:
            self.write(tile, block, np.zeros((), tile.dtype), defined=False)

    def _marks(self, tile: Tile, block: Block) -> Array:
        """For each element, an integer with the bits of its undefined bytes set."""
        marks = block.view(self.undefined, tile.address, np.dtype(f"i{tile.dtype.itemsize}"))
        assert marks is not None
        return marks
