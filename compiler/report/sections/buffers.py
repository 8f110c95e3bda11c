"""Writes the sections on buffers: which are live at each step, how many, and where they lie."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import NamedTuple

from xdsl.ir import SSAValue

from bcast.analysis.capacity import usable_ub
from bcast.analysis.loops.work import is_first_iteration_only
from bcast.compiler.report.analysis import Analysis
from bcast.compiler.report.figures import Report
from bcast.compiler.report.sections import TextSection
from bcast.dialects import comm, pipe, ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.interfaces import PipeWork
from bcast.support.tables import counted, table


class _Step(NamedTuple):
    """This is one op of a tile, with the buffers that are live before, during and after it."""

    work: PipeWork
    before: list[ub.BufferOp]
    during: list[ub.BufferOp]
    after: list[ub.BufferOp]


def compute_flow(analysis: Analysis, report: Report) -> TextSection | None:
    """Lists the steps of one tile, unless inner loops make them more than a sequence."""
    if analysis.matmul is not None:
        return None

    def listed(live: list[ub.BufferOp]) -> str:
        return f"[{' '.join(analysis.names.of(each.buffer) for each in live)}]"

    steps = list(_steps(analysis))
    peak = max((len(step.during) for step in steps), default=0)
    rows = [
        (
            *(number, work.pipe(), listed(before)),
            listed(during) + " peak" * (len(during) == peak),
            listed(after),
            _action(work, analysis) + ", for the first tile only" * is_first_iteration_only(work),
        )
        for number, (work, before, during, after) in enumerate(steps, 1)
    ]
    note = "These are the steps of one tile, and the live buffers. x@b0 is x in buffer b0."
    header = ["step", "pipe", "before", "during", "after", "action"]
    return TextSection("Compute flow", [note], table(header, rows))


def _steps(analysis: Analysis) -> Iterator[_Step]:
    last_read = {tile: work for work in analysis.work for tile in _ub_tiles(work.reads())}
    place = {tile: n for n, buffer in enumerate(analysis.buffers) for tile in buffer.tiles}
    invariant = {tile for tile in place if tile.is_always_invariant}

    def homes(tiles: set[ub.TileOp]) -> list[ub.BufferOp]:
        return [analysis.buffers[n] for n in sorted({place[tile] for tile in tiles})]

    live: set[ub.TileOp] = set()
    for work in analysis.work:
        during = live.union(_ub_tiles(work.writes()))
        after = {t for t in during if t in invariant or last_read.get(t, work) is not work}
        yield _Step(work, homes(live), homes(during), homes(after))
        live = after


def _ub_tiles(values: Iterable[SSAValue]) -> list[ub.TileOp]:
    in_ub = (value for value in values if isinstance(value.type, ub.TileType))
    return [tile for value in in_ub if (tile := ub.tile_of(value)) is not None]


def _action(work: PipeWork, analysis: Analysis) -> str:
    names = analysis.names
    reads = names.listed(tile.tile for tile in _ub_tiles(work.reads()))
    written = _ub_tiles(work.writes())
    writes = ", ".join(
        f"{names.of(each.tile)}@{names.of(each.buffer_op.buffer)}" for each in written
    )
    match work:
        case ub.CopyOutOp():
            return f"store {names.of(work.destination)}"
        case ub.StoreRunsOp():
            return f"store {names.of(work.tensor)}"
        case comm.ReadOp():
            return f"fetch {names.of(work.local)} from another card"
        case comm.TransferOp():
            return f"send {names.of(work.local)} to another card"
        case comm.DrainOp():
            return "wait for the transfers"
        case ub.CopyInOp() | ub.LoadBoxOp() | ub.LoadRunsOp():
            return f"load {writes}"
        case ub.NdDmaOp():
            return f"load {writes}, broadcasting"
        case ub.InstructionOp():
            return f"{writes} = {work.instruction(analysis.target).name}({reads})"
        case ub.VectorFunctionOp():
            length = counted(sum(isinstance(op, PrimitiveOp) for op in work.walk()), "op")
            return f"{writes} = vector function({reads}), with {length}"
    return f"{writes} = {work.name.removeprefix('ub.')}({reads})"


def peaks(analysis: Analysis, report: Report) -> TextSection | None:
    """Gives the two peaks of the vendor's broadcast paradigm, which has no matmuls."""
    if analysis.matmul is not None:
        return None

    def certainty(proven: bool) -> str:
        return "proven minimal" if proven else "not proven minimal"

    lines = []
    if (logical := analysis.logical) is not None:
        what = "the tensors that the formula, as written, needs at once"
        lines.append(f"L = {logical.peak}: {what} ({certainty(logical.proven)})")
    what = "the kernel's buffers in UB, not counting versions"
    proven = f"{certainty(report['peak_proven'])} under the decisions below"
    return TextSection("Peaks", [*lines, f"P = {report['physical_peak']}: {what} ({proven})"])


def buffers(analysis: Analysis, report: Report) -> TextSection:
    """Shows how full each memory is, and where each buffer lies."""
    names, usage, rows = analysis.names, [], []
    for memory, capacity in analysis.target.memories.items():
        held = [op for op in analysis.all_buffers if op.memory.data == memory]
        usable = usable_ub(analysis.kernel) if memory == ub.TileType.MEMORY else capacity
        reserved = f"; an instruction reserves the rest of {capacity}" * (usable < capacity)
        if held:
            usage.append(
                f"{memory}: {analysis.memories[memory]} of {usable} bytes are used{reserved}."
            )
        for op in held:
            holds = ", then ".join(name for name, _ in groupby(names.of(t.tile) for t in op.tiles))
            place = memory, names.of(op.buffer), pipe.int_of(op.address)
            rows.append((*place, op.bytes, op.version_count, holds))
    header = ["memory", "buffer", "address", "bytes", "versions", "holds"]
    return TextSection("Buffers", usage, table(header, rows))
