"""Interprets a kernel on a simulated core, and records the core's trace."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeAlias

from xdsl.dialects import arith
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from bcast.analysis.readiness import require_finished
from bcast.dialects import cube, pipe, ub
from bcast.dialects.bcast.target import target_of
from bcast.dialects.elements import element_of
from bcast.dialects.utils.names import describe
from bcast.sim import trace
from bcast.sim.conversions import dtype_of
from bcast.sim.engine.batches import entry_of
from bcast.sim.engine.boxes import compute_box
from bcast.sim.engine.cube import CubeUnit
from bcast.sim.engine.device import Device
from bcast.sim.engine.images import ImageUnit
from bcast.sim.engine.interpreter import Action
from bcast.sim.engine.lockstep import MOST_CORES
from bcast.sim.engine.memory import Tile
from bcast.sim.engine.reductions import Reducer, TableWriter
from bcast.sim.engine.resumable import Resumable, ResumableInterpreter
from bcast.sim.engine.spreading import Spreader
from bcast.sim.engine.transfers import Transfers
from bcast.sim.engine.vector import VectorUnit
from bcast.sim.slabs import keep_freed_memory
from bcast.sim.tasks import Task, take_turns
from bcast.sim.trace import CoreId
from bcast.support.numbers import ceil_div
from bcast.support.progress import Progress, silent, tracked

_BATCH_BYTES = 3 << 16
"""The cores that run in lockstep hold about this many bytes of one buffer between them. More would
overflow the host's cache.
"""

CrossFlags: TypeAlias = Counter[tuple[CoreId, CoreId, int]]
"""This counts the sets of cross-core flags that no wait has consumed, by setter, waiter and id."""
_LONE_VECTOR_CORE = CoreId(0)


class Core(ResumableInterpreter):
    """A core runs a kernel's ops in program order.

    It is the checker that decides, from the trace, whether another order could give another result.
    """

    def __init__(
        self,
        kernel: FuncOp,
        role: CoreId = _LONE_VECTOR_CORE,
        flags: CrossFlags | None = None,
        halves: Sequence[Device] = (),
    ):
        """Prepares `kernel` for the core that `role` names.

        The cores of a mixed kernel share `flags`. Its Cube core writes to `halves`, which are its
        two vector cores, each of which takes half of the rows.
        """
        super().__init__()
        require_finished(kernel)
        self._parameters = kernel.args
        self.values.update(dict.fromkeys(kernel.args))
        keep_freed_memory()
        self.device = Device(target_of(kernel), role)
        self._cross_flags = CrossFlags() if flags is None else flags
        self._cube = CubeUnit(self.device, self.values, halves) if role.is_cube else None
        self._transfers, self._vector = Transfers(self.device), VectorUnit(self.device, self.values)
        self._body = self.prepare_task(kernel.body.block)
        buffers = (op.bytes for op in kernel.walk() if isinstance(op, ub.BufferOp))
        self._batch_size = min(MOST_CORES, ceil_div(_BATCH_BYTES, max([1, *buffers])))

    @contextmanager
    def launched(self, arguments: Sequence[Any], moves_data: bool) -> Iterator[None]:
        """Gives the kernel its arguments for one launch, and releases their tensors afterwards."""
        self.values.update(zip(self._parameters, arguments, strict=True))
        self.device.findings, self.device.moves_data = [], moves_data
        self._cross_flags.clear()
        yield
        self.values.update(dict.fromkeys(self._parameters))

    def run(self, cores: Sequence[int], progress: Progress = silent) -> list[list[trace.Event]]:
        """Runs the kernel on each of these independent cores, and returns the events of each."""
        records, size, device = [], self._batch_size, self.device
        for first in tracked(range(0, len(cores), size), "simulating", progress):
            device.start(batch := cores[first : first + size])
            for core in batch:
                device.switch_to(core)
                take_turns([self._body()])
                records.append(device.events)
            device.finish()
        return records

    def start(self, launch_block: int) -> Task:
        """Resets this core for a launch block, with undefined memories, and returns its task."""
        self.device.start([launch_block])
        self.device.switch_to(launch_block)
        if self._cube is not None:
            self._cube.memories.reset()

        def run() -> Task:
            yield from self._body()
            self.device.finish()

        return run()

    def is_wait(self, op: Operation) -> bool:
        return isinstance(op, pipe.WaitOp) and op.declaration.across is not None

    def prepare_wait(self, op: Operation) -> Resumable:
        if not isinstance(op, pipe.WaitOp):
            return super().prepare_wait(op)
        device, flags, record, id_value = self.device, self._cross_flags, self._flag(op), op.id

        def run() -> Task:
            record()
            device.catch_up()
            needed = [(other, device.id, self.values[id_value]) for other in device.id.partners]
            yield lambda: all(flags[each] for each in needed)
            flags.subtract(needed)

        return run

    def prepare(self, op: Operation) -> Action | None:
        match op:
            case ub.BufferOp() | pipe.FlagOp() | pipe.PartOp() | ub.BypassCacheOp():
                return None
            case ub.TileOp():
                assert op.buffer_op.address is not None
                dtype = dtype_of(element_of(op.tile.type))
                self.values[op.tile] = Tile(
                    describe(op.tile), op.buffer_op.address.value.data, dtype
                )
                return None
            case ub.VersionOp():
                assert isinstance(op.tile.owner, ub.TileOp)
                return self.computing(op, cache(partial(_version, op.tile.owner.buffer_op.bytes)))
            case ub.CoreIndexOp():
                return self.computing(op, lambda: self.device.core)
            case cube.HalfOp():
                return self.computing(op, lambda: self.device.role.half or 0)
            case cube.CubeWork() if self._cube is not None:
                return self._cube.prepare(op)
            case ub.ReadScalarOp():
                dtype = dtype_of(element_of(op.value.type))
                return self.computing(op, lambda tensor: self._transfers.read_scalar(tensor, dtype))
            case ub.ReadMemberOp():
                read = partial(
                    self._transfers.read_scalar, dtype=dtype_of(element_of(op.value.type))
                )
                return self.computing(op, lambda tensors, n: read(entry_of(tensors, n)))
            case ub.CopyInOp():
                return self._calling(self._transfers.copy_in, *op.operands)
            case ub.NdDmaOp():
                return self._nddma(op)
            case ub.LoadBoxOp():
                return self._calling(self._transfers.load_box, *op.operands)
            case ub.RepeatOp():
                return self._calling(Spreader(self.device).repeat, *op.operands)
            case ub.SpreadOp():
                spread = partial(Spreader(self.device).spread, op.back is not None)
                return self._calling(spread, *op.operands)
            case ub.GatherOp():
                return self._calling(Spreader(self.device).gather, *op.operands)
            case ub.RunsOp():
                copy = partial(self._transfers.copy_runs, isinstance(op, ub.StoreRunsOp))
                return self._calling(copy, *op.operands)
            case ub.OffsetsOp() | ub.PartsOp():
                return ImageUnit(self.device, self.values).prepare(op)
            case ub.TileBoxOp() | ub.FootprintOp():
                return partial(compute_box, op, self.values)
            case ub.CopyOutOp():
                return self._calling(self._transfers.copy_out, *op.operands)
            case ub.ReduceTileOp():
                return self._calling(Reducer(self.device, op).reduce, *op.operands)
            case ub.TableOp():
                return self._calling(TableWriter(self.device, op).write, *op.operands)
            case ub.AccumulateOp():
                return self._calling(Reducer(self.device, op).accumulate, *op.operands)
            case ub.ComputeOp():
                return self._vector.compute(op)
            case ub.ComputeRowsOp():
                return self._vector.compute_rows(op)
            case ub.VectorFunctionOp():
                for each in op.walk():
                    if isinstance(each, arith.ConstantOp):
                        self.prepare(each)
                return self._vector.function(op)
            case pipe.TaskOp():
                return self.prepare_block(op.body.block)
            case pipe.SetOp() if op.declaration.across is not None:
                return self._set_across(op)
            case pipe.FlagUse():
                return self._flag(op)
            case pipe.BarrierOp():
                barrier = trace.Barrier(None if op.pipe is None else op.pipe.data.unit)
                return lambda: self.device.events.append(barrier)
        return super().prepare(op)

    def _calling(self, method: Callable[..., None], *operands: SSAValue) -> Action:
        value_of = self.values.__getitem__
        return lambda: method(*map(value_of, operands))

    def _flag(self, op: pipe.FlagUse) -> Action:
        src, dst, id_value = op.declaration.src.data.unit, op.declaration.dst.data.unit, op.id
        kind, own = (trace.Set, src) if isinstance(op, pipe.SetOp) else (trace.Wait, dst)
        what = f"the {kind.__name__.lower()} of {describe(op.flag)}"
        is_across = op.declaration.across is not None
        flag = partial(trace.CrossFlag, own) if is_across else partial(trace.Flag, src, dst)
        event = cache(lambda number: kind(flag(number), what))
        return lambda: self.device.events.append(event(self.values[id_value]))

    def _set_across(self, op: pipe.SetOp) -> Action:
        device, record, id_value = self.device, self._flag(op), op.id

        def run() -> None:
            record()
            number = self.values[id_value]
            self._cross_flags.update((device.id, other, number) for other in device.id.partners)

        return run

    def _nddma(self, op: ub.NdDmaOp) -> Action:
        values, source, offset, tile = self.values, op.source, op.offset, op.tile
        sizes, strides, at, pitch = (
            tuple(op.sizes),
            tuple(op.strides),
            op.at,
            op.pitch or op.sizes[-1],
        )

        def run() -> None:
            self._transfers.nddma(
                values[source],
                values[offset],
                values[tile],
                tuple(values[each] for each in sizes),
                tuple(values[each] for each in strides),
                0 if at is None else values[at],
                values[pitch],
            )

        return run


def _version(pitch: int, tile: Tile, slot: int) -> Tile:
    return tile._replace(address=tile.address + slot * pitch)
