"""Computes the figures of a kernel that `bcast explain --json` prints."""

import math
from collections.abc import Iterator
from typing import TypedDict

from xdsl.ir import Operation

from bcast.analysis.loops.work import is_first_iteration_only
from bcast.compiler.report.analysis import Analysis
from bcast.compiler.report.places import place_of
from bcast.compiler.report.ranges import estimate_range
from bcast.compiler.report.totals import Totals, totals_of
from bcast.dialects import pipe, ub
from bcast.dialects.bcast.attributes import PeakProof
from bcast.dialects.elements import element_of
from bcast.targets.model import Pipe

SCHEMA_VERSION = 1
_PARTS = {
    Pipe.V: "vector issue",
    Pipe.MTE2: "loads",
    Pipe.MTE3: "stores",
    Pipe.M: "Cube",
    Pipe.LINK: "link",
    Pipe.CUBE_MTE2: "loads to L1",
    Pipe.MTE1: "loads to L0",
    Pipe.FIX: "Fixpipe",
}


class KernelReport(TypedDict):
    """These are the figures of one of the kernels that a call launches, over all its launches."""

    name: str
    writes: list[str]
    frame: list[int] | None
    reduced_axes: list[int] | None
    tile_elems: int
    ub_bytes: int
    launches: int | None
    tiles: int | None
    gm_bytes: int | None
    estimate_us: float | None


class Report(TypedDict):
    """These are the figures of one call. docs/commands.md defines each key."""

    schema_version: int
    op: str
    target: str
    frame: list[int] | None
    logical_peak: int | None
    physical_peak: int
    peak_proven: bool
    per_buf_bytes: int
    per_buf_elems: int
    ub_bytes: int
    versions: list[int]
    tile_elems: int
    launches: int | None
    tiles: int | None
    cores: int | None
    compute_steps: int
    flag_pairs: int
    barriers: int
    gm_bytes: int | None
    ii: int | None
    estimate_us: float | None
    estimate_range_us: list[float] | None
    bound_us: float | None
    vector_us: float | None
    bound_by: str | None
    memories: dict[str, int]
    cube_bound_us: float | None
    cube_busy: float | None
    link_us: float | None
    kernels: list[KernelReport]


def make_report(analysis: Analysis) -> Report:
    """Returns the figures. Those that depend on shapes that are not known are None."""
    summary, buffers = analysis.launch_summary, analysis.buffers
    largest = max(buffers, key=lambda buffer: buffer.bytes, default=ub.BufferOp(0))
    width = max((element_of(op.tile.type).bytes for op in largest.tiles), default=1)
    if analysis.plan.equal_slots:
        widths = (element_of(op.tile.type).bytes for buffer in buffers for op in buffer.tiles)
        width = max(analysis.target.compute_bytes, *widths)
    totals, launches = totals_of(analysis), analysis.launches
    read, written, reread, _ = totals.traffic
    first = analysis.space if analysis.signature.has_lists else None
    is_sized = not any(each.launch_summary.is_dynamic for each in launches)
    report = Report(
        schema_version=SCHEMA_VERSION,
        op=analysis.signature.name,
        target=analysis.target.name,
        frame=list(summary.frame if first is None else first.shape),
        logical_peak=None if analysis.logical is None else analysis.logical.peak,
        physical_peak=len(buffers),
        peak_proven=(PeakProof.of(analysis.kernel) or PeakProof(False)).proven,
        per_buf_bytes=largest.bytes,
        per_buf_elems=largest.bytes // width,
        ub_bytes=analysis.memories[ub.TileType.MEMORY],
        versions=[buffer.version_count for buffer in buffers],
        tile_elems=math.prod(summary.tile),
        launches=len(launches),
        tiles=sum(each.launch_summary.tiles for each in launches),
        cores=max(each.work_split.cores for each in launches),
        compute_steps=sum(
            work.pipe() is Pipe.V and not is_first_iteration_only(work) for work in analysis.work
        ),
        flag_pairs=len(analysis.dependences),
        barriers=sum(map(_is_steady_barrier, analysis.loop_ops)),
        gm_bytes=read + reread + written,
        ii=pipe.int_of(analysis.loop.ii),
        estimate_us=round(totals.estimate, 3),
        estimate_range_us=[round(us, 3) for us in estimate_range(analysis)] if is_sized else None,
        bound_us=round(totals.bound, 3),
        vector_us=round(totals.vector, 3),
        bound_by=_bound_by(totals),
        memories=analysis.memories,
        cube_bound_us=None,
        cube_busy=None,
        link_us=round(analysis.link_us, 3) if analysis.stages and not summary.is_dynamic else None,
        kernels=list(_kernel_reports(analysis, is_sized)),
    )
    if analysis.cube_bound_us is not None:
        # A tile has inner loops, whose lengths at launch decide the time from one to the next.
        report["ii"] = None if summary.is_dynamic else analysis.cycles_per_tile
        if not summary.is_dynamic:
            # The bound has the cost of one launch, however many there are.
            further = totals.launch - analysis.target.timing.launch_us
            cube_bound = sum(each.cube_bound_us or 0 for each in launches) - further
            report["cube_bound_us"] = round(cube_bound, 3)
            report["cube_busy"] = round(totals.busy.get(Pipe.M, 0) / totals.estimate, 3)
    if summary.is_dynamic:
        report["frame"] = None
    if not is_sized:
        report["launches"] = None if analysis.signature.has_lists else len(launches)
        report.update({"tiles": None, "cores": None, "gm_bytes": None})
        report.update({"estimate_us": None, "bound_us": None, "vector_us": None, "bound_by": None})
    return report


def _kernel_reports(analysis: Analysis, is_sized: bool) -> Iterator[KernelReport]:
    by_kernel: dict[ub.LaunchOp, list[Analysis]] = {}
    for each in analysis.launches:
        by_kernel.setdefault(each.launch.op, []).append(each)
    for launches in by_kernel.values():
        first, summaries = launches[0], [each.launch_summary for each in launches]
        moved = sum(each.read + each.reread + each.written for each in summaries)
        yield KernelReport(
            name=first.name,
            writes=[place_of(first.launch, each) for each in first.signature.outputs],
            frame=None if summaries[0].is_dynamic else list(summaries[0].frame),
            reduced_axes=first.reduced_axes,
            tile_elems=max(math.prod(each.tile) for each in summaries),
            ub_bytes=first.memories[ub.TileType.MEMORY],
            launches=len(launches) if is_sized or not first.signature.has_lists else None,
            tiles=sum(each.tiles for each in summaries) if is_sized else None,
            gm_bytes=moved if is_sized else None,
            estimate_us=round(sum(each.estimate_us for each in launches), 3) if is_sized else None,
        )


def lower_bounds(report: Report) -> dict[str, float]:
    """Returns each lower bound on the kernel's time that applies, by the resource that sets it."""
    bounds = {
        "memory": report["bound_us"],
        "Cube": report["cube_bound_us"],
        "link": report["link_us"],
    }
    return {name: us for name, us in bounds.items() if us is not None}


def _is_steady_barrier(op: Operation) -> bool:
    """Tells whether `op` is a barrier that every iteration passes, and not only the first."""
    holder = op.parent_op()
    return isinstance(op, pipe.BarrierOp) and not (
        holder and pipe.FIRST_ITERATION in holder.attributes
    )


def _bound_by(totals: Totals) -> str:
    """Names the largest part of the estimate."""
    parts = {"memory": totals.memory}
    parts |= {_PARTS.get(each, each.value): busy for each, busy in totals.busy.items()}
    launch, busiest = totals.launch, max(parts.values())
    parts |= {"launch": launch, "waiting": totals.estimate - launch - busiest}
    return max(parts, key=parts.__getitem__)
