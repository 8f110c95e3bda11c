"""Work on a core's vector pipe."""

import functools
from typing import Any

import numpy as np
from xdsl.ir import SSAValue

from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.names import describe
from bcast.sim.engine.device import Device
from bcast.sim.engine.interpreter import Action
from bcast.sim.engine.memory import Block, Tile
from bcast.sim.engine.numerics import execute
from bcast.sim.trace import Access
from bcast.targets.model import Instruction, Pipe


class VectorUnit:
    def __init__(self, device: Device, values: dict[SSAValue, Any]):
        self.device, self.values = device, values

    def compute(self, instruction: Instruction, count: int, output: Tile, *inputs: Any) -> None:
        device, block = self.device, Block(count)
        if device.is_empty(instruction.name, count):
            return
        reads = [device.in_ub(each, block, False) for each in inputs if isinstance(each, Tile)]
        device.record(Pipe.V, instruction.name, [*reads, device.in_ub(output, block, True)])
        lanes = [device.ub.read(v, block) if isinstance(v, Tile) else (v, None) for v in inputs]
        result = execute(instruction, [data for data, _ in lanes])
        device.ub.write(output, block, result, _all_defined([mask for _, mask in lanes]))

    def function(self, op: ub.VectorFunctionOp) -> Action:
        """Rows and trips are independent, so all their lanes are computed at once."""
        device, values = self.device, self.values
        what = f"the vector function for {', '.join(map(describe, op.writes()))}"
        rows_value, count_value = None if op.rows is None else op.rows.count, op.sweep.count
        program: list[tuple[Any, tuple[Any, ...], SSAValue]] = []
        for each in op.body.walk():
            if isinstance(each, PrimitiveOp):
                program.append(
                    (op.instruction(each, device.target), tuple(each.inputs), each.result)
                )
            elif isinstance(each, ub.RegisterAccess):
                repeats = each.repeats if isinstance(each, ub.LoadOp) else None
                program.append((type(each), (each.tile, each.pitch, repeats), each.register))

        def run() -> None:
            rows, count = 1 if rows_value is None else values[rows_value], values[count_value]
            if device.is_empty(what, rows, count):
                return
            accesses: list[Access] = []
            defined: dict[SSAValue, Any] = {}
            for kind, operands, register in program:
                if isinstance(kind, Instruction):
                    values[register] = execute(kind, [values[operand] for operand in operands])
                    defined[register] = _all_defined([defined.get(operand) for operand in operands])
                    continue
                tile, pitch, repeats = map(values.get, operands)
                assert isinstance(tile, Tile)
                block = Block(count, rows, pitch) if pitch else Block(count)
                if kind is ub.StoreOp:
                    if rows > 1 and block.step < count:
                        device.report(
                            "overlap", f"{what} stores rows of {tile.name} over each other"
                        )
                        continue
                    accesses.append(device.in_ub(tile, block, is_write=True))
                    device.ub.write(tile, block, values[register], defined[register])
                else:
                    access, lanes = self._load(tile, block, kind is ub.LoadSplatOp, bool(repeats))
                    values[register], defined[register] = lanes
                    accesses.append(access)
            device.record(Pipe.V, what, accesses)

        return run

    def _load(
        self, tile: Tile, block: Block, is_splat: bool, repeats: bool
    ) -> tuple[Access, tuple[Any, ...]]:
        device, width, lanes = self.device, tile.dtype.itemsize, self.device.target.lanes
        if is_splat:
            block = block._replace(columns=1)
            return device.in_ub(tile, block, False, alignment=width), device.ub.read(tile, block)
        loaded = block._replace(columns=min(lanes, block.columns)) if repeats else block
        access = device.in_ub(tile, loaded, is_write=False)._replace(
            overread=-loaded.columns % lanes * width
        )
        found = device.ub.read(tile, loaded)
        if loaded.columns == block.columns or found[0].size == 1:
            return access, found
        places = np.arange(block.columns) % lanes
        return access, tuple(each if each is None else each[:, places] for each in found)


def _all_defined(masks: list[Any]) -> Any:
    partial = [mask for mask in masks if mask is not None]
    return functools.reduce(np.logical_and, partial) if partial else None
