"""Copies between GM and a core's UB."""

import itertools
import math
import operator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from bcast.dialects import ub
from bcast.dialects.shapes import Shape
from bcast.sim.arrays import Array
from bcast.sim.engine.device import Device
from bcast.sim.engine.memory import Block, Tensor, Tile
from bcast.sim.trace import Access
from bcast.support.numbers import round_up
from bcast.targets.model import Pipe


class Transfers:
    def __init__(self, device: Device):
        self.device, self.target = device, device.target

    def read_scalar(self, tensor: Tensor, dtype: np.dtype[Any]) -> Any:
        accesses, elements = _in_gm(tensor, 0, Block(1), dtype, is_write=False)
        self.device.record(Pipe.S, f"the read of {tensor.name}", accesses)
        return elements[0][0] if elements else dtype.type(0)

    def copy_in(self, source: Tensor, offset: int, tile: Tile, count: int, *rows: int) -> None:
        what, device = f"the load of {source.name}[{offset}:]", self.device
        if (blocks := self._blocks(what, tile, count, *rows)) is None:
            return
        in_gm, in_ub = blocks
        reads, elements = _in_gm(source, offset, in_gm, tile.dtype, is_write=False)
        whole = round_up(in_ub.columns, self.target.block_bytes // tile.dtype.itemsize)
        device.record(
            Pipe.MTE2, what, [*reads, device.in_ub(tile, in_ub._replace(columns=whole), True)]
        )
        rest = tile._replace(address=tile.address + in_ub.columns * tile.dtype.itemsize)
        device.ub.spoil(rest, in_ub._replace(columns=whole - in_ub.columns))
        if elements:
            device.ub.write(
                tile, in_ub, elements if elements[1:] else elements[0].reshape(in_ub.rows, -1)
            )

    def copy_out(
        self, tile: Tile, destination: Tensor, offset: int, count: int, *rows: int
    ) -> None:
        what, device = f"the store to {destination.name}[{offset}:]", self.device
        if (blocks := self._blocks(what, tile, count, *rows)) is None:
            return
        in_gm, in_ub = blocks
        writes, elements = _in_gm(destination, offset, in_gm, tile.dtype, is_write=True)
        device.record(Pipe.MTE3, what, [device.in_ub(tile, in_ub, is_write=False), *writes])
        data, defined = device.ub.read(tile, in_ub)
        if defined is not None:
            where = f"from element {int(defined.argmin())} of {tile.name}"
            device.report("undefined data", f"{what} stores undefined data, {where}")
        if elements and data.size == in_ub.rows * in_ub.columns:
            for run, values in zip(elements, data.reshape(len(elements), -1), strict=True):
                run[:] = values

    def nddma(
        self,
        source: Tensor,
        offset: int,
        tile: Tile,
        sizes: Shape,
        strides: Shape,
        at: int,
        pitch: int,
    ) -> None:
        what, device = f"the broadcasting load of {source.name}[{offset}:]", self.device
        if device.is_empty(what, *sizes):
            return
        width, block = tile.dtype.itemsize, Block(sizes[-1], math.prod(sizes[:-1]), pitch)
        if block.rows > 1 and pitch < block.columns:
            device.report("bad field", f"{what} has rows that overlap in UB")
        reach = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
        reads, elements = _in_gm(source, offset, Block(reach), tile.dtype, is_write=False)
        tile = tile._replace(address=tile.address + at * width)
        device.record(Pipe.MTE2, what, [*reads, device.in_ub(tile, block, True, alignment=width)])
        if elements and min(strides) >= 0 and math.prod(sizes) <= device.ub.data.size:
            box = as_strided(elements[0], sizes, [stride * width for stride in strides])
            device.ub.write(tile, block, box.reshape(block.rows, block.columns))

    def load_box(
        self,
        source: Tensor,
        corner: Shape,
        sizes: Shape,
        shape: Shape,
        strides: Shape,
        tile: Tile,
        pitch: int,
        repeats: bool,
    ) -> None:
        start, dims = sum(map(operator.mul, corner, strides)), self.target.transfer_max_dims
        *outer, count = (
            n if step else full for n, full, step in zip(sizes, shape, strides, strict=True)
        )
        outer = outer if pitch else [1] * len(outer)
        has_rows = all(step or n == 1 for n, step in zip(outer, strides, strict=False))
        if has_rows and strides[-1] == 1 and not repeats:
            self.copy_in(source, start, tile, count, math.prod(outer), strides[-2:][0], pitch)
            return
        box = (*outer, self.target.lanes if repeats else count)
        span = pitch * math.prod(box[-dims:-1])
        for transfer, steps in enumerate(itertools.product(*map(range, box[:-dims]))):
            offset = start + sum(map(operator.mul, steps, strides))
            self.nddma(source, offset, tile, box[-dims:], strides[-dims:], transfer * span, pitch)

    def _blocks(
        self, what: str, tile: Tile, count: int, rows: int = 1, stride: int = 0, pitch: int = 0
    ) -> tuple[Block, Block] | None:
        """In GM and in UB, unless the copy's fields cannot hold them."""
        if self.device.is_empty(what, count, rows):
            return None
        if rows == 1 or count == stride == pitch:
            return Block(rows * count), Block(rows * count)
        gap = (stride - count) * tile.dtype.itemsize
        if rows > ub.MOST_ROWS or gap not in ub.GM_STRIDES or pitch < count:
            fields = f"{rows} rows of {count} elements, {stride} apart in GM and {pitch} in UB"
            self.device.report("bad field", f"{what} has {fields}, which a copy cannot take")
            return None
        return Block(count, rows, stride), Block(count, rows, pitch)


def _in_gm(
    tensor: Tensor, offset: int, block: Block, dtype: np.dtype[Any], is_write: bool
) -> tuple[list[Access], list[Array]]:
    """The accesses and, if they are all in bounds, the elements of each."""
    width, runs = dtype.itemsize, Block(block.reach) if block.step == block.columns else block
    starts = [(offset + row * runs.step) * width for row in range(runs.rows)]
    size, data = runs.columns * width, tensor.data
    accesses = [Access(tensor.name, start, start + size, is_write) for start in starts]
    if starts[0] < 0 or starts[-1] + size > data.size:
        return accesses, []
    return accesses, [data[start : start + size].view(dtype) for start in starts]
