"""A tile's compute flow, with the buffers held before, during and after each step."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.compiler.analysis import Analysis
from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.interfaces import PipeWork
from bcast.dialects.names import describe
from bcast.targets.model import Pipe


class FlowStep(NamedTuple):
    pipe: Pipe
    action: str
    before: list[ub.BufferOp]
    during: list[ub.BufferOp]
    after: list[ub.BufferOp]


def compute_flow(analysis: Analysis) -> Iterator[FlowStep]:
    last_read = {tile: work for work in analysis.work for tile in _tiles(work.reads())}
    live: set[ub.TileOp] = set()

    def homes(tiles: set[ub.TileOp]) -> list[ub.BufferOp]:
        held = {tile.home for tile in tiles}
        return [buffer for buffer in analysis.buffers if buffer in held]

    for work in analysis.work:
        during = live.union(_tiles(work.writes()))
        after = {tile for tile in during if last_read.get(tile, work) is not work}
        yield FlowStep(
            work.pipe(), _action(work, analysis), homes(live), homes(during), homes(after)
        )
        live = after


def _tiles(values: Iterable[SSAValue]) -> list[ub.TileOp]:
    return [tile for value in values if (tile := ub.tile_of(value)) is not None]


def _action(work: PipeWork, analysis: Analysis) -> str:
    tiles = (
        value
        for value in work.reads()
        if (t := ub.tile_of(value)) and t.home in analysis.tile_buffers
    )
    reads = ", ".join(map(describe, tiles))
    writes = ", ".join(
        f"{describe(t.tile)}@{describe(t.home.buffer)}" for t in _tiles(work.writes())
    )
    match work:
        case ub.CopyOutOp():
            return f"store {describe(work.destination)}"
        case ub.CopyInOp():
            return f"load {writes}"
        case ub.NdDmaOp() | ub.LoadBoxOp():
            return f"load {writes}, broadcasting"
        case ub.ComputeOp():
            return f"{writes} = {work.instruction(analysis.target).name}({reads})"
        case ub.VectorFunctionOp():
            length = sum(isinstance(op, PrimitiveOp) for op in work.sweep.walk())
            return f"{writes} = chain of {length}({reads})"
    return f"{writes} = {work.name}({reads})"
