"""Simulates the ops that reduce tiles. A sum's terms are added in the order of the printed C++."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np

from bcast.dialects import ub
from bcast.sim.arrays import Array
from bcast.sim.conversions import dtype_of
from bcast.sim.engine.device import Device
from bcast.sim.engine.lockstep import Effect
from bcast.sim.engine.memory import Lanes, Patch, Tile, UnifiedBuffers
from bcast.sim.engine.numerics import execute
from bcast.sim.trace import Work
from bcast.support.numbers import ceil_div, round_up
from bcast.targets.model import Instruction, Level, Pipe
from bcast.targets.reduction_costs import GROUP, LEVELS

_Combine: TypeAlias = Callable[[Array, Array], Array]
_Plan: TypeAlias = tuple[Work, Effect]


class Reducer:
    """Executes one `ub.reduce_rows`, `ub.reduce_columns` or `ub.accumulate`."""

    def __init__(self, device: Device, op: ub.ReduceTileOp | ub.AccumulateOp):
        self.device, self._op = device, op
        instruction = Instruction(Level.TENSOR, ub.COMBINERS[op.kind.data], "vv", "")
        self._combine: _Combine = lambda a, b: execute(instruction, [a, b])

    def reduce(self, source: Tile, result: Tile, *rest: Any) -> None:
        """Runs a reduction. `rest` is its layout, preceded by its scratch tile if it has one."""
        scratch, *layout = rest if isinstance(rest[0], Tile) else (None, *rest)
        self._issue(self._plan_reduce, source, result, scratch, *layout)

    def accumulate(self, tile: Tile, totals: Tile, count: int, piece: int, pieces: int) -> None:
        """Runs an accumulation. The digits of `piece` say which rows of `totals` hold terms."""
        if not 0 <= piece < pieces:
            self.device.report("bad count", f"{tile.name} accumulates piece {piece} of {pieces}")
            return
        *lower, top = (piece // GROUP**level for level in range(LEVELS))
        terms = [*(each % GROUP for each in lower), top]
        keeps = None
        if piece < pieces - 1:
            keeps = next((n for n in range(LEVELS - 1) if terms[n] < GROUP - 1), LEVELS - 1)
        taken = tuple(n for n in range(LEVELS if keeps is None else keeps + 1) if terms[n])
        self._issue(self._plan_accumulate, tile, totals, count, taken, keeps)

    def _issue(self, plan: Callable[..., _Plan | None], *arguments: Any) -> None:
        device = self.device

        def with_own_type() -> _Plan | None:
            dtype = dtype_of(self._op.element)
            return plan(*(x._replace(dtype=dtype) if isinstance(x, Tile) else x for x in arguments))

        if planned := device.cached((plan, *arguments), with_own_type):
            device.events.append(planned[0])
            device.queue(planned[1], ())

    def _plan_reduce(
        self, source: Tile, result: Tile, scratch: Tile | None, rows: int, columns: int, pitch: int
    ) -> _Plan | None:
        device, what = self.device, f"the {self._op.kind.data} of {source.name}"
        if device.is_empty(what, rows, columns):
            return None
        patch, by_rows = Patch(columns, rows, pitch), isinstance(self._op, ub.ReduceRowsOp)
        results = Patch(rows if by_rows else columns)
        used = Patch(0 if scratch is None else self._scratch_elements(source, patch))
        fold = self._fold()

        def effect(ubs: UnifiedBuffers, _: Sequence[Any]) -> None:
            data, defined = ubs.read(source, patch)
            if scratch is not None:
                ubs.invalidate(scratch, used)
            if data.shape[1:] == (rows, columns):
                marks = None if defined is None else defined.all(2 if by_rows else 1)[:, None]
                ubs.write(result, results, fold(data)[:, None], marks)

        read = device.in_ub(source, patch, is_write=False)
        if scratch is None:
            read = read._replace(overread=-columns % device.target.lanes * source.dtype.itemsize)
        accesses = [read, device.in_ub(result, results, is_write=True)]
        if scratch is not None and used.columns:
            accesses.append(device.in_ub(scratch, used, is_write=True))
        return Work(Pipe.V, what, accesses), effect

    def _fold(self) -> Callable[[Array], Array]:
        """Returns the function that reduces an array of cores, rows and columns."""
        combine, target = self._combine, self.device.target
        if isinstance(self._op, ub.ReduceColumnsOp):
            return partial(_in_groups if target.register_chains else _by_halves, combine)
        if target.register_chains:
            return partial(_rows_in_registers, combine, target.lanes)
        return partial(_by_neighbours, combine)

    def _scratch_elements(self, source: Tile, patch: Patch) -> int:
        target, (columns, rows, pitch) = self.device.target, patch
        block = target.block_bytes // source.dtype.itemsize
        if isinstance(self._op, ub.ReduceColumnsOp):
            return (ceil_div(rows, 2) - 1) * pitch + columns if rows > 2 else 0
        if source.dtype.kind != "f":
            return rows * pitch + 2 * round_up(rows, block)
        used = 0
        while columns > block:
            used += rows * ceil_div(columns, target.lanes) * block
            columns = ceil_div(columns, block)
        return used

    def _plan_accumulate(
        self, tile: Tile, totals: Tile, count: int, taken: tuple[int, ...], keeps: int | None
    ) -> _Plan | None:
        """Plans combining the tile with the `taken` rows, into row `keeps` or else the tile."""
        device, op, what = self.device, self._op, f"the accumulation of {tile.name}"
        assert isinstance(op, ub.AccumulateOp)
        if device.is_empty(what, count):
            return None
        if count > op.pitch:
            device.report("overlap", f"{what} takes {count} elements, in rows of {op.pitch}")
        patch, step = Patch(count), op.pitch * totals.dtype.itemsize
        rows = [totals._replace(address=totals.address + n * step) for n in range(LEVELS)]
        sources, destination = [tile, *(rows[n] for n in taken)], tile
        if keeps is not None:
            destination = rows[keeps]

        def joined(later: Lanes, earlier: Lanes) -> Lanes:
            marks = [each for _, each in (earlier, later) if each is not None]
            defined = reduce(np.logical_and, marks) if marks else None
            return self._combine(earlier[0], later[0]), defined

        def effect(ubs: UnifiedBuffers, _: Sequence[Any]) -> None:
            ubs.write(destination, patch, *reduce(joined, (ubs.read(t, patch) for t in sources)))
            if destination is not tile:
                ubs.invalidate(tile, patch)

        accesses = [device.in_ub(each, patch, is_write=False) for each in sources]
        accesses += (device.in_ub(each, patch, True) for each in dict.fromkeys((tile, destination)))
        return Work(Pipe.V, what, accesses), effect


class TableWriter:
    """Executes one `ub.append` or `ub.extrapolate`."""

    def __init__(self, device: Device, op: ub.TableOp):
        self.device, self._pitch = device, op.pitch

    def write(self, tile: Tile, table: Tile, count: int, row: int, *terms: int) -> None:
        """Runs the op. An extrapolation has the piece's `terms`, and those of the whole row."""
        device, plan = self.device, partial(self._plan, tile, table, count, row, *terms)
        if planned := device.cached((self._plan, tile, table, count, row, *terms), plan):
            device.events.append(planned[0])
            device.queue(planned[1], ())

    def _plan(self, tile: Tile, table: Tile, count: int, row: int, *terms: int) -> _Plan | None:
        device, what, patch = self.device, f"the entry of {tile.name} in {table.name}", Patch(count)
        if device.is_empty(what, count):
            return None
        if count > self._pitch:
            device.report("overlap", f"{what} has {count} elements, in rows of {self._pitch}")
        entry = table._replace(address=table.address + row * self._pitch * table.dtype.itemsize)

        def append(ubs: UnifiedBuffers, _: Sequence[Any]) -> None:
            ubs.write(entry, patch, *ubs.read(tile, patch))

        def extrapolate(ubs: UnifiedBuffers, _: Sequence[Any]) -> None:
            (sums, defined), (own, of_all) = ubs.read(tile, patch), map(np.float32, terms)
            divide, multiply = (
                device.target.rows(Level.TENSOR, n, "f32")[0] for n in ("div", "mul")
            )
            weights = np.full_like(sums, own)
            scaled = execute(multiply, [execute(divide, [sums, weights]), of_all])
            ubs.write(entry, patch, weights, None)
            ubs.write(tile, patch, scaled, defined)

        written = [entry, tile] if terms else [entry]
        accesses = [device.in_ub(tile, patch, is_write=False)]
        accesses += (device.in_ub(each, patch, is_write=True) for each in written)
        return Work(Pipe.V, what, accesses), extrapolate if terms else append


def _in_groups(combine: _Combine, data: Array) -> Array:
    """Reduces axis 1 in order. Its last terms form groups, each of which has its own total."""
    terms = np.moveaxis(data, 1, 0)
    first = 1 + (len(terms) - 1) % GROUP
    groups = terms[first:].reshape(-1, GROUP, *terms.shape[1:])
    parts = reduce(combine, groups.swapaxes(0, 1)) if len(groups) else ()
    return reduce(combine, [*terms[:first], *parts])


def _rows_in_registers(combine: _Combine, lanes: int, data: Array) -> Array:
    """Reduces the last axis: its whole registers, then the rest of it, and then the lanes."""
    cores, rows, columns = data.shape
    if whole := columns // lanes:
        registers = data[..., : whole * lanes].reshape(cores, rows, whole, lanes)
        total, tail = _in_groups(combine, registers.swapaxes(1, 2)), columns % lanes
        merged = combine(total[..., :tail], data[..., columns - tail :])
        data = np.concatenate([merged, total[..., tail:]], axis=-1)
    return _by_neighbours(combine, data)


def _by_neighbours(combine: _Combine, data: Array) -> Array:
    """Reduces the last axis in a binary tree."""
    while (count := data.shape[-1]) > 1:
        pairs = combine(data[..., : count - 1 : 2], data[..., 1::2])
        data = np.concatenate([pairs, data[..., count - count % 2 :]], axis=-1)
    return data[..., 0]


def _by_halves(combine: _Combine, data: Array) -> Array:
    """Reduces axis 1, by combining its two halves until one row is left."""
    while pairs := data.shape[1] // 2:
        left = data.shape[1] - pairs
        data = np.concatenate([combine(data[:, :pairs], data[:, left:]), data[:, pairs:left]], 1)
    return data[:, 0]
