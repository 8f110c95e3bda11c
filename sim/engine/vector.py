"""Simulates the work of a core's vector pipe."""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from xdsl.dialects.arith import ConstantOp
from xdsl.ir import SSAValue

from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.utils.names import describe
from bcast.sim.conversions import dtype_of
from bcast.sim.engine.access_order import AccessOrder, Footprint
from bcast.sim.engine.device import Device
from bcast.sim.engine.interpreter import Action
from bcast.sim.engine.lockstep import Effect
from bcast.sim.engine.memory import Lanes, Patch, Tile, UnifiedBuffers
from bcast.sim.engine.numerics import execute
from bcast.sim.engine.operands import Operand
from bcast.sim.trace import Access, Work
from bcast.support.numbers import round_down, round_up
from bcast.targets.model import Instruction, Pipe

_Plan: TypeAlias = tuple[Work, Effect]


class _Step(NamedTuple):
    """This is one op of a vector function. `run` takes the UBs and the operands' lanes."""

    run: Callable[..., Lanes | None]
    operands: Sequence[SSAValue]
    result: SSAValue | None


class VectorUnit:
    """Executes tensor-level instructions and vector functions."""

    def __init__(self, device: Device, values: dict[SSAValue, Any]):
        self.device, self.values = device, values

    def compute(self, op: ub.ComputeOp) -> Action:
        instruction = op.instruction(self.device.target)
        tiles = [each for each in op.inputs if isinstance(each.type, ub.TileType)]
        scalars = [each for each in op.inputs if each not in tiles]
        taken, given = op.elements
        taken_as = dict(zip(op.inputs, taken, strict=True))
        top = self.device.target.physical_ub_bytes - instruction.reserves
        scratch = Tile("scratch", top, np.dtype(np.uint8)), Patch(instruction.reserves)

        def plan() -> _Plan | None:
            device, count = self.device, self.values[op.count]
            if device.is_empty(instruction.name, count):
                return None
            if not (count := round_down(count, instruction.granule)):
                return None
            inputs = {each: Operand.of(self.values[each], taken_as[each], count) for each in tiles}
            output = Operand.of(self.values[op.output], given, count)

            def effect(ubs: UnifiedBuffers, arguments: Sequence[Any]) -> None:
                ubs.invalidate(*scratch)
                lanes = _by_core(scalars, arguments)
                lanes |= {value: operand.read(ubs) for value, operand in inputs.items()}
                output.write(ubs, *_execute(instruction, ubs, *map(lanes.get, op.inputs)))

            accesses = [self._read(inputs[each], instruction) for each in tiles]
            accesses.append(device.in_ub(*output.place, is_write=True))
            return Work(Pipe.V, instruction.name, accesses), effect

        return self._issuing(plan, [op.count, op.output, *tiles], scalars)

    def compute_rows(self, op: ub.ComputeRowsOp) -> Action:
        """Prepares an instruction that may broadcast its sources by strides."""
        device, values, instruction = self.device, self.values, op.instruction(self.device.target)
        dtype, name = dtype_of(op.elements[1]), instruction.name
        block = device.target.block_bytes // dtype.itemsize

        def plan() -> _Plan | None:
            rows, columns, pitch = (values[each] for each in (op.rows, op.columns, op.pitch))
            if device.is_empty(name, rows, columns):
                return None
            if max(rows, columns) > device.target.physical_ub_bytes:
                device.report(
                    "out of bounds", f"{name} takes {rows} x {columns}, which no UB holds"
                )
                return None
            ways = [(bool(values[s.down]), bool(values[s.across])) for s in op.sources]
            if all(down == across for down, across in ways):
                rows, columns = 1, (rows - 1) * pitch + columns
            elif rows > 1 and pitch < columns:
                device.report("overlap", f"{name} writes its rows over each other")
                return None
            if instruction.overwrites is not None:
                ways.insert(instruction.overwrites, (True, True))
            # Short rows are taken block by block, so the last block of each is used to its end.
            touched = columns if rows == 1 else round_up(columns, block)
            whole, output = Patch(touched, rows, pitch), values[op.output]._replace(dtype=dtype)
            written, inputs = device.in_ub(output, whole, is_write=True), []
            for value, (down, across) in zip(op.inputs, ways, strict=True):
                patch = whole if across else Patch(block, rows, block)
                inputs.append(
                    (values[value]._replace(dtype=dtype), patch if down else Patch(patch[0]))
                )
            accesses, padding = [], (touched - columns) * dtype.itemsize
            for tile, patch in inputs:
                accesses.append(device.in_ub(tile, patch, is_write=False)._replace(padding=padding))
                # The checker finds any overlap that starts elsewhere.
                if tile.address == output.address and patch.reach < whole.reach:
                    device.report("overlap", f"{name} writes over {tile.name}, which it broadcasts")

            def effect(ubs: UnifiedBuffers, _: Sequence[Any]) -> None:
                operands = (
                    _load(tile, patch, np.arange(columns) % patch.columns, ubs)
                    if patch.columns < columns
                    else ubs.read(tile, patch._replace(columns=columns))
                    for tile, patch in inputs
                )
                result = _execute(instruction, ubs, *operands)
                if touched > columns:
                    ubs.invalidate(output, whole)
                ubs.write(output, whole._replace(columns=columns), *result)

            return Work(Pipe.V, name, [*accesses, written]), effect

        return self._issuing(plan, list(op.operands), [])

    def _read(self, operand: Operand, instruction: Instruction) -> Access:
        tile, patch = operand.place
        access = self.device.in_ub(tile, patch, is_write=False)
        if operand.bits is not None:
            return access
        return access._replace(padding=(instruction.granule - 1) * tile.dtype.itemsize)

    def function(self, op: ub.VectorFunctionOp) -> Action:
        """Prepares a vector function. Its iterations are independent, so all run at once."""
        device, values = self.device, self.values
        what = f"the vector function for {', '.join(map(describe, op.writes()))}"
        program: list[_Step | ub.RegisterAccess] = []
        for each in op.body.walk():
            if isinstance(each, PrimitiveOp):
                run = partial(_execute, op.instruction(each, device.target))
                program.append(_Step(run, tuple(each.inputs), each.result))
            elif isinstance(each, ub.RegisterAccess):
                program.append(each)
        read = dict.fromkeys(
            v for step in program if isinstance(step, _Step) for v in step.operands
        )
        constants = {v: (values[v], None) for v in read if isinstance(v.owner, ConstantOp)}
        scalars = [v for v in read if v not in constants and not op.is_ancestor(v.owner)]
        order = AccessOrder(op, device.target)
        rows_value, count_value = None if op.rows is None else op.rows.count, op.lane_loop.count
        layout = [rows_value, count_value]
        for access in op.accesses:
            layout += access.tile, access.pitch, _repeats(access)

        def plan() -> _Plan | None:
            rows, count = 1 if rows_value is None else values[rows_value], values[count_value]
            if device.is_empty(what, rows, count):
                return None
            steps, accesses, footprints = [], [], []
            for each in program:
                if isinstance(each, _Step):
                    steps.append(each)
                elif placed := self._place(each, what, rows, count):
                    step, access, footprint = placed
                    steps.append(step)
                    accesses.append(access)
                    footprints.append(footprint)
            for problem in order.races(footprints, rows, count):
                device.report("race", f"in {what}, {problem}")
            return Work(Pipe.V, what, accesses), _running(steps, constants, scalars)

        return self._issuing(plan, [each for each in layout if each is not None], scalars)

    def _issuing(
        self, plan: Callable[[], _Plan | None], layout: list[SSAValue], scalars: list[SSAValue]
    ) -> Action:
        """Returns an action that issues the work from `plan`, which is cached by `layout`.

        `plan` must depend only on the values of `layout`. Its effect receives the values of
        `scalars`.
        """
        device, value_of = self.device, self.values.__getitem__

        def run() -> None:
            if planned := device.cached((plan, *map(value_of, layout)), plan):
                work, effect = planned
                device.events.append(work)
                device.queue(effect, tuple(map(value_of, scalars)))

        return run

    def _place(
        self, op: ub.RegisterAccess, what: str, rows: int, count: int
    ) -> tuple[_Step, Access, Footprint] | None:
        device, tile = self.device, self.values[op.tile]
        pitch = 0 if op.pitch is None else self.values[op.pitch]
        patch = Patch(count, rows, pitch) if pitch else Patch(count)
        if isinstance(op, ub.StoreOp):
            if rows > 1 and patch.step < count:
                device.report("overlap", f"{what} stores rows of {tile.name} over each other")
                return None
            store = _Step(lambda ubs, lanes: ubs.write(tile, patch, *lanes), [op.register], None)
            return store, device.in_ub(tile, patch, is_write=True), Footprint(op, tile, patch)

        width, lanes, places = tile.dtype.itemsize, device.target.lanes, None
        if isinstance(op, ub.LoadSplatOp):
            patch = patch._replace(columns=1)
            access = device.in_ub(tile, patch, is_write=False, alignment=width)
        else:
            if (repeats := _repeats(op)) is not None and self.values[repeats] and count > lanes:
                patch, places = patch._replace(columns=lanes), np.arange(count) % lanes
            access = device.in_ub(tile, patch, is_write=False)
            access = access._replace(overread=-patch.columns % lanes * width)
        load = _Step(partial(_load, tile, patch, places), [], op.register)
        return load, access, Footprint(op, tile, patch)


def _repeats(op: ub.RegisterAccess) -> SSAValue | None:
    return op.repeats if isinstance(op, ub.LoadOp) else None


def _running(
    steps: list[_Step], constants: dict[SSAValue, Lanes], scalars: list[SSAValue]
) -> Effect:
    last_read = {value: index for index, step in enumerate(steps) for value in step.operands}
    dying = [{v for v in step.operands if last_read[v] == n} for n, step in enumerate(steps)]

    def effect(ubs: UnifiedBuffers, arguments: Sequence[Any]) -> None:
        registers: dict[SSAValue | None, Lanes | None] = {}
        registers.update([*constants.items(), *_by_core(scalars, arguments).items()])
        for (run, operands, result), dead in zip(steps, dying, strict=True):
            registers[result] = run(ubs, *[registers[operand] for operand in operands])
            # Freeing these lets the next result reuse memory that is still in the host's cache.
            for value in dead:
                del registers[value]

    return effect


def _by_core(scalars: list[SSAValue], arguments: Sequence[Any]) -> dict[SSAValue, Lanes]:
    """Returns the scalars by core. One that is equal on all is stored once, which is faster."""
    lanes: dict[SSAValue, Lanes] = {}
    for value, column in zip(scalars, zip(*arguments, strict=True), strict=True):
        each = np.array(column).reshape(-1, 1, 1)
        is_shared = each[1:].tobytes() == each[:-1].tobytes()
        lanes[value] = (each[:1] if is_shared else each), None
    return lanes


def _load(tile: Tile, patch: Patch, places: Any, ubs: UnifiedBuffers) -> Lanes:
    data, defined = ubs.read(tile, patch)
    if places is None or data.shape[-1] == 1:
        return data.copy(), defined
    return data[..., places], None if defined is None else defined[..., places]


def _execute(instruction: Instruction, _: UnifiedBuffers, *operands: Any) -> Lanes:
    masks = [defined for _, defined in operands if defined is not None]
    result = execute(instruction, [data for data, _ in operands])
    return result, reduce(np.logical_and, masks) if masks else None
