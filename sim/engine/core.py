"""Runs a kernel on one core after another, and records what each does."""

import itertools
import math
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from bcast.dialects import pipe, ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.elements import element_of
from bcast.dialects.names import describe
from bcast.dialects.readiness import require_finished
from bcast.dialects.records import target_of
from bcast.dialects.shapes import Shape
from bcast.sim import trace
from bcast.sim.conversions import dtype_of
from bcast.sim.engine.frame import tile_box
from bcast.sim.engine.interpreter import Action, Interpreter
from bcast.sim.engine.memory import Tensor, Tile, UnifiedBuffer
from bcast.sim.engine.numerics import execute
from bcast.sim.trace import UB, Access, Finding
from bcast.support.numbers import round_up
from bcast.targets.model import Pipe


class Core(Interpreter):
    """Work happens in program order. The checker asks whether other orders could differ."""

    def __init__(self, kernel: FuncOp, arguments: Sequence[Any]):
        super().__init__()
        require_finished(kernel)
        self.target = target_of(kernel)
        self.values.update(zip(kernel.args, arguments, strict=True))
        self.ub = UnifiedBuffer(self.target.physical_ub_bytes)
        self.findings: list[Finding] = []
        self._index = 0
        self._events: list[trace.Event] = []
        self._body = self.prepare_block(kernel.body.block)

    def run(self, index: int) -> list[trace.Event]:
        self._index, self._events = index, []
        self.ub.spoil(0, self.target.physical_ub_bytes)
        self._body()
        return self._events

    def prepare(self, op: Operation) -> Action | None:
        match op:
            case ub.BufferOp() | pipe.FlagOp():
                return None
            case ub.TileOp():
                assert op.home.address is not None
                dtype = dtype_of(element_of(op.tile.type))
                self.values[op.tile] = Tile(describe(op.tile), op.home.address.value.data, dtype)
                return None
            case ub.VersionOp():
                assert isinstance(op.tile.owner, ub.TileOp)
                pitch = op.tile.owner.home.bytes
                return self.computing(
                    op, lambda t, slot: Tile(t.name, t.address + slot * pitch, t.dtype)
                )
            case ub.CoreIndexOp():
                return self.computing(op, lambda: self._index)
            case ub.ReadScalarOp():
                dtype = dtype_of(element_of(op.value.type))
                return self.computing(op, lambda tensor: self._read_scalar(tensor, dtype))
            case ub.CopyInOp():
                return self._calling(self._copy_in, op.source, op.offset, op.tile, op.count)
            case ub.NdDmaOp():
                rank, at = len(op.sizes), [] if op.at is None else [op.at]

                def nddma(source: Tensor, offset: int, tile: Tile, *fields: int) -> None:
                    self._nddma(
                        source,
                        offset,
                        fields[:rank],
                        fields[rank : 2 * rank],
                        tile,
                        *fields[2 * rank :],
                    )

                return self._calling(
                    nddma, op.source, op.offset, op.tile, *op.sizes, *op.strides, *at
                )
            case ub.LoadBoxOp():
                return self._calling(self._load_box, *op.operands)
            case ub.TileBoxOp():
                operands, results = tuple(op.operands), tuple(op.results)
                return lambda: self.values.update(
                    zip(results, tile_box(*(self.values[v] for v in operands)), strict=True)
                )
            case ub.CopyOutOp():
                return self._calling(self._copy_out, op.tile, op.destination, op.offset, op.count)
            case ub.ComputeOp():
                return self._compute(op)
            case ub.VectorFunctionOp():
                return self._vector_function(op)
            case pipe.TaskOp():
                return self.prepare_block(op.body.block)
            case pipe.FlagUse():
                return self._flag(op)
            case pipe.BarrierOp():
                barrier = trace.Barrier(None if op.pipe is None else op.pipe.data)
                return lambda: self._events.append(barrier)
        return super().prepare(op)

    def _calling(self, method: Any, *operands: SSAValue) -> Action:
        values = self.values
        return lambda: method(*[values[operand] for operand in operands])

    def _flag(self, op: pipe.FlagUse) -> Action:
        src, dst, id_value = op.declaration.src.data, op.declaration.dst.data, op.id
        kind = trace.Set if isinstance(op, pipe.SetOp) else trace.Wait
        what = f"the {kind.__name__.lower()} of {describe(op.flag)}"
        return lambda: self._events.append(kind(trace.Flag(src, dst, self.values[id_value]), what))

    def _record(self, on: Pipe, what: str, accesses: list[Access]) -> None:
        self._events.append(trace.Work(on, what, accesses))

    def _in_ub(
        self, tile: Tile, count: int, is_write: bool, whole_registers: bool = False
    ) -> Access:
        size = count * tile.dtype.itemsize
        unused_lanes = -count % self.target.lanes if whole_registers else 0
        end, overread = tile.address + size, unused_lanes * tile.dtype.itemsize
        return Access(UB, tile.address, end, is_write, tile.name, self.target.block_bytes, overread)

    def _span(
        self, tensor: Tensor, offset: int, count: int, dtype: np.dtype[Any], is_write: bool
    ) -> tuple[Access, Any]:
        """The access and, if it is in bounds, the elements."""
        start, end = offset * dtype.itemsize, (offset + count) * dtype.itemsize
        is_inside = 0 <= start < end <= tensor.data.size
        elements = tensor.data[start:end].view(dtype) if is_inside else None
        return Access(tensor.name, start, end, is_write), elements

    def _is_empty(self, what: str, count: int) -> bool:
        if count <= 0:
            problem = f"{what} has a count of {count}, which the chip need not treat as no work"
            self.findings.append(Finding("bad count", f"on core {self._index}, {problem}"))
        return count <= 0

    def _read_scalar(self, tensor: Tensor, dtype: np.dtype[Any]) -> Any:
        access, elements = self._span(tensor, 0, 1, dtype, is_write=False)
        self._record(Pipe.S, f"the read of {tensor.name}", [access])
        return dtype.type(0) if elements is None else elements[0]

    def _copy_in(self, source: Tensor, offset: int, tile: Tile, count: int) -> None:
        what = f"the load of {source.name}[{offset}:]"
        if self._is_empty(what, count):
            return
        read, elements = self._span(source, offset, count, tile.dtype, is_write=False)
        written = self._in_ub(tile, count, is_write=True)
        padded_end = written.start + round_up(written.end - written.start, self.target.block_bytes)
        self._record(Pipe.MTE2, what, [read, written._replace(end=padded_end)])
        self.ub.spoil(written.end, padded_end)
        if elements is not None:
            self.ub.write(tile, count, elements)

    def _nddma(
        self, source: Tensor, offset: int, sizes: Shape, strides: Shape, tile: Tile, at: int = 0
    ) -> None:
        what, count, width = (
            f"the broadcasting load of {source.name}[{offset}:]",
            math.prod(sizes),
            tile.dtype.itemsize,
        )
        if self._is_empty(what, min(sizes)):
            return
        reach = 1 + sum((size - 1) * stride for size, stride in zip(sizes, strides, strict=True))
        read, elements = self._span(source, offset, reach, tile.dtype, is_write=False)
        tile = tile._replace(address=tile.address + at * width)
        written = self._in_ub(tile, count, is_write=True)._replace(alignment=width)
        self._record(Pipe.MTE2, what, [read, written])
        if elements is not None and min(strides) >= 0 and count <= self.ub.data.size:
            steps = [stride * width for stride in strides]
            self.ub.write(tile, count, as_strided(elements, sizes, steps).ravel())

    def _load_box(
        self, source: Tensor, corner: Shape, sizes: Shape, strides: Shape, tile: Tile
    ) -> None:
        dims = self.target.transfer_max_dims
        start, filled = sum(map(operator.mul, corner, strides)), math.prod(sizes[-dims:])
        for transfer, outer in enumerate(itertools.product(*map(range, sizes[:-dims]))):
            offset = start + sum(map(operator.mul, outer, strides))
            self._nddma(source, offset, sizes[-dims:], strides[-dims:], tile, transfer * filled)

    def _copy_out(self, tile: Tile, destination: Tensor, offset: int, count: int) -> None:
        what = f"the store to {destination.name}[{offset}:]"
        if self._is_empty(what, count):
            return
        written, elements = self._span(destination, offset, count, tile.dtype, is_write=True)
        self._record(Pipe.MTE3, what, [self._in_ub(tile, count, is_write=False), written])
        data, defined = self.ub.read(tile, count)
        if defined is not None:
            problem = (
                f"{what} stores undefined data, from element {int(defined.argmin())} of {tile.name}"
            )
            self.findings.append(Finding("undefined data", f"on core {self._index}, {problem}"))
        if elements is not None and elements.size == data.size:
            elements[:] = data

    def _compute(self, op: ub.ComputeOp) -> Action:
        instruction = op.instruction(self.target)

        def run(count: int, output: Tile, *inputs: Any) -> None:
            if self._is_empty(instruction.name, count):
                return
            tiles = [each for each in inputs if isinstance(each, Tile)]
            accesses = [self._in_ub(tile, count, is_write=False) for tile in tiles]
            self._record(Pipe.V, instruction.name, [*accesses, self._in_ub(output, count, True)])
            lanes = [self.ub.read(v, count) if isinstance(v, Tile) else (v, None) for v in inputs]
            result = execute(instruction, [data for data, _ in lanes])
            self.ub.write(output, count, result, _all_defined([mask for _, mask in lanes]))

        return self._calling(run, op.count, op.output, *op.inputs)

    def _vector_function(self, op: ub.VectorFunctionOp) -> Action:
        """Trips of the sweep are independent, so all their lanes are computed at once."""
        values, count_value = self.values, op.sweep.count
        what = f"the vector function for {', '.join(map(describe, op.writes()))}"
        program: list[tuple[Any, tuple[SSAValue, ...], SSAValue]] = []
        for each in op.body.walk():
            if isinstance(each, PrimitiveOp):
                program.append((op.instruction(each, self.target), tuple(each.inputs), each.result))
            elif isinstance(each, ub.LoadOp):
                program.append((ub.LoadOp, tuple(each.operands), each.register))
            elif isinstance(each, ub.StoreOp):
                program.append((ub.StoreOp, (each.tile,), each.register))
            elif each is not op.sweep:
                self.prepare(each)

        def run() -> None:
            if self._is_empty(what, count := values[count_value]):
                return
            accesses: list[Access] = []
            defined: dict[SSAValue, Any] = {}
            for kind, operands, register in program:
                if kind is ub.LoadOp and len(operands) > 1 and values[operands[2]]:
                    accesses.append(self._in_ub(values[operands[1]], self.target.lanes, False))
                    lanes = self.ub.read(values[operands[1]], self.target.lanes)
                    values[register], defined[register] = (
                        v if v is None else np.resize(v, count) for v in lanes
                    )
                elif kind is ub.LoadOp:
                    accesses.append(
                        self._in_ub(values[operands[0]], count, False, whole_registers=True)
                    )
                    values[register], defined[register] = self.ub.read(values[operands[0]], count)
                elif kind is ub.StoreOp:
                    accesses.append(self._in_ub(values[operands[0]], count, is_write=True))
                    self.ub.write(values[operands[0]], count, values[register], defined[register])
                else:
                    values[register] = execute(kind, [values[operand] for operand in operands])
                    defined[register] = _all_defined([defined.get(operand) for operand in operands])
            self._record(Pipe.V, what, accesses)

        return run


def _all_defined(masks: list[Any]) -> Any:
    partial = [mask for mask in masks if mask is not None]
    return np.logical_and.reduce(partial) if partial else None
