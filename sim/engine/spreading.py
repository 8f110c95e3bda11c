"""Simulates broadcasts in UB. Each op is one piece of work, whichever calls it is printed as."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from bcast.dialects.ub import ELEMENTS_PER_BRCB
from bcast.shapes import Shape, show
from bcast.sim.arrays import Array
from bcast.sim.engine.boxes import offsets_in, span_of
from bcast.sim.engine.device import Device
from bcast.sim.engine.lockstep import Effect
from bcast.sim.engine.memory import Patch, Tile, UnifiedBuffers
from bcast.sim.trace import Work
from bcast.support.numbers import round_up
from bcast.targets.model import Pipe

_Tiles = tuple[Tile, Tile, Tile]
"""These are the source, the result and the scratch tile."""


class Spreader:
    """Executes `ub.repeat`, `ub.gather` and `ub.spread`."""

    def __init__(self, device: Device):
        self.device = device

    def repeat(self, source: Tile, result: Tile, *rest: Any) -> None:
        """Runs a `ub.repeat`. `rest` is its layout, preceded by its scratch tile if it has one."""
        scratch, *layout = rest if isinstance(rest[0], Tile) else (result, *rest)
        self._issue(self._plan_repeat, (source, result, scratch), *layout)

    def gather(self, source: Tile, result: Tile, scratch: Tile, *box: Shape) -> None:
        self._issue(self._plan_gather, (source, result, scratch), *box)

    def spread(self, is_in_place: bool, *operands: Any) -> None:
        """Runs a `ub.spread`, as the repeat or the gather that its operands choose."""
        self._issue(self._plan_spread, operands[:3], is_in_place, *operands[3:])

    def _issue(self, plan: Any, *arguments: Any) -> None:
        device = self.device
        if planned := device.cached((plan, *arguments), lambda: plan(*arguments)):
            work, effect = planned
            device.events.append(work)
            device.queue(effect, ())

    def _plan_spread(
        self, tiles: _Tiles, is_in_place: bool, *layout: Any
    ) -> tuple[Work, Effect] | None:
        (source, result, _), (shape, strides, pitch, down, across, is_repeated, is_compact) = (
            tiles,
            layout,
        )
        rows, columns = math.prod(shape[:-1]) if down or not is_compact else 1, shape[-1]
        if is_compact and not across:
            columns = pitch = self.device.target.block_bytes // result.dtype.itemsize
        if is_repeated:
            planned = self._plan_repeat(tiles, rows, columns, pitch, down, across)
        else:
            planned = self._plan_gather(tiles, shape, strides)
        if planned is None or not is_in_place:
            return planned
        (work, fill), filled = planned, Patch((rows - 1) * pitch + columns)

        def effect(ubs: UnifiedBuffers, arguments: Sequence[Any]) -> None:
            fill(ubs, arguments)
            ubs.write(source._replace(dtype=result.dtype), filled, *ubs.read(result, filled))

        written = self.device.in_ub(source, filled, is_write=True)
        return work._replace(accesses=[*work.accesses, written]), effect

    def _plan_repeat(
        self, tiles: _Tiles, rows: int, columns: int, pitch: int, down: bool, across: bool
    ) -> tuple[Work, Effect] | None:
        source, result, _ = tiles
        step = (pitch if across else 1) if down else 0
        if self._is_refused(f"the repeat of {source.name}", (rows, columns), (step, bool(across))):
            return None
        indices = np.add.outer(np.arange(rows) * step, np.arange(columns) * bool(across))
        # The scratch has a block for each element of a column, or the offsets of packed rows.
        per_block = self.device.target.block_bytes // result.dtype.itemsize
        filled = Patch(rows * columns) if pitch == columns else Patch(columns, rows, pitch)
        indices = indices.reshape(filled.rows, -1)
        if not across and columns == per_block and (rows == 1 or (down and pitch == columns)):
            # The result is just the blocks, of which the instruction fills a whole repeat.
            spill = -rows % ELEMENTS_PER_BRCB * per_block
            return self._plan("repeat", tiles, indices, filled, 0, spill)
        if not across:
            scratch_elements = round_up(rows if down else 1, ELEMENTS_PER_BRCB) * per_block
        elif not down and rows > 1 and pitch % per_block:
            scratch_elements = _offset_room(min(rows, per_block) * columns, result)
        else:
            scratch_elements = 0
        return self._plan("repeat", tiles, indices, filled, scratch_elements)

    def _plan_gather(
        self, tiles: _Tiles, sizes: Shape, strides: Shape
    ) -> tuple[Work, Effect] | None:
        if self._is_refused(f"the gather of {tiles[0].name}", sizes, strides):
            return None
        count = math.prod(sizes)
        indices = offsets_in(sizes, strides).reshape(1, count)
        return self._plan("gather", tiles, indices, Patch(count), _offset_room(count, tiles[1]))

    def _is_refused(self, what: str, sizes: Shape, strides: Shape) -> bool:
        """Reports and returns whether the box is empty or too large for UB.

        This is checked before its indices are listed, which could exhaust the host's memory.
        """
        device = self.device
        if device.is_empty(what, *sizes):
            return True
        elements = max(math.prod(sizes), span_of(sizes, strides))
        if is_outside := min(strides) < 0 or elements > device.target.physical_ub_bytes:
            box = f"{show(sizes)} by strides {show(map(int, strides))}"
            device.report("out of bounds", f"{what} takes {box}, which no UB holds")
        return is_outside

    def _plan(
        self,
        what: str,
        tiles: _Tiles,
        indices: Array,
        filled: Patch,
        scratch_elements: int,
        spill: int = 0,
    ) -> tuple[Work, Effect]:
        """Returns the work and its effect. `indices` has a source index for each result element.

        The work leaves `spill` undefined elements after those that it has `filled`.
        """
        written = filled._replace(columns=filled.columns + spill)
        (source, result, scratch), span = tiles, Patch(int(indices.max()) + 1)
        source = source._replace(dtype=result.dtype)

        def effect(ubs: UnifiedBuffers, _: Sequence[Any]) -> None:
            data, defined = ubs.read(source, span)
            ubs.invalidate(scratch, Patch(scratch_elements))
            if spill:
                ubs.invalidate(result, written)
            if data.shape[-1] == span.columns:
                marks = None if defined is None else defined[:, 0, indices]
                ubs.write(result, filled, data[:, 0, indices], marks)

        in_ub = self.device.in_ub
        accesses = [in_ub(source, span, is_write=False), in_ub(result, written, is_write=True)]
        if scratch_elements:
            accesses.append(in_ub(scratch, Patch(scratch_elements), is_write=True))
        return Work(Pipe.V, f"the {what} of {source.name}", accesses), effect


def _offset_room(offsets: int, tile: Tile) -> int:
    """Returns how many elements of the tile's type it takes to hold so many 32-bit offsets."""
    return offsets * 4 // tile.dtype.itemsize
