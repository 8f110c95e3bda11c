"""The reasoning behind a kernel, as the broadcast paradigm has a designer write it out."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeAlias

from bcast.compiler.analysis import Analysis
from bcast.compiler.compute_flow import compute_flow
from bcast.compiler.report import Report
from bcast.dialects import pipe, ub
from bcast.dialects.interfaces import work_in
from bcast.dialects.names import describe
from bcast.dialects.primitives import PRIMITIVES
from bcast.dialects.records import Extent, Plan
from bcast.dialects.shapes import is_static, show
from bcast.passes.canonicalize_shapes.frame import canonical_shapes, strides
from bcast.passes.tiling import Tiling
from bcast.support.tables import table
from bcast.targets.model import Pipe

_Decision: TypeAlias = tuple[str, str, str]
"""The subject, the choice and the reason."""


def explain(analysis: Analysis, report: Report) -> str:
    sections = {
        f"Frame: {show(report['frame']) if report['frame'] else 'found at launch'}": _frame(
            analysis
        ),
        "Compute flow, with the buffers held": _flow(analysis),
        "Peaks": _peaks(analysis, report),
        "Decisions": table(["decision", "choice", "why"], _decisions(analysis, report)),
        "Tiling": _tiling(analysis, report),
        f"Buffers: {report['ub_bytes']} of {analysis.target.ub_bytes} bytes": _buffers(analysis),
        f"Flags: {_count(report['flag_pairs'], 'pair')} and "
        f"{_count(report['barriers'], 'barrier')} a tile": _flags(analysis),
        f"Schedule: II = {report['ii'] or 'unscheduled'}, in estimated cycles": _schedule(analysis),
        "Estimate, from a model: nothing here has run on an NPU": _estimate(report),
    }
    parts = ("\n".join([title, *lines]) for title, lines in sections.items())
    return "\n\n".join([f"{report['op']} on {report['target']}", *parts]) + "\n"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _names(names: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(names))


def _frame(analysis: Analysis) -> list[str]:
    signature = analysis.signature
    declared = {tensor.name: tensor.aligned_shape for tensor in signature.inputs}
    declared |= {output.name: signature.output_shape for output in signature.outputs}
    if analysis.extent.is_open:
        return table(["tensor", "shape"], ((name, show(each)) for name, each in declared.items()))
    canonical = canonical_shapes([shape for shape in declared.values() if is_static(shape)]).shapes
    rows = [
        (name, show(shape), show(merged), show(strides(merged)))
        for (name, shape), merged in zip(declared.items(), canonical, strict=True)
    ]
    return table(["tensor", "shape", "in the frame", "strides"], rows)


def _flow(analysis: Analysis) -> list[str]:
    def held(buffers: list[ub.BufferOp]) -> str:
        return f"[{' '.join(describe(each.buffer) for each in buffers)}]"

    steps = list(compute_flow(analysis))
    peak = max((len(step.during) for step in steps), default=0)
    rows = [
        (
            *(number, step.pipe, held(step.before)),
            held(step.during) + " peak" * (len(step.during) == peak),
            *(held(step.after), step.action),
        )
        for number, step in enumerate(steps, 1)
    ]
    return table(["step", "pipe", "before", "during", "after", "action"], rows)


def _peaks(analysis: Analysis, report: Report) -> Iterator[str]:
    def certainty(proven: bool) -> str:
        return "proven least" if proven else "not proven least"

    if (logical := analysis.logical) is not None:
        what = "tensors live at once in the formula as written"
        yield f"  L = {logical.peak}: {what} ({certainty(logical.proven)})"
    proven = certainty(report["peak_proven"])
    yield f"  P = {report['physical_peak']}: buffers, before versions ({proven}, as decided below)"


def _decisions(analysis: Analysis, report: Report) -> Iterator[_Decision]:
    yield from _how_operands_arrive(analysis)
    yield from _how_steps_fuse(analysis)
    yield from _how_buffers_are_reused(analysis, max(report["versions"]))


def _how_operands_arrive(analysis: Analysis) -> Iterator[_Decision]:
    work = analysis.work
    if len(analysis.variants) > 1:
        ranks = (len(extent.frame) for extent in map(Extent.of, analysis.variants) if extent)
        shown = analysis.kernel.sym_name.data
        choice = f"for ranks up to {', '.join(map(str, ranks))}; this is {shown}"
        yield "kernels", choice, "the host picks one, and a dense input takes a plain copy"
    if len(analysis.tile_buffers) < len(analysis.buffers):
        yield (
            "one element",
            "loaded once, if an input has no more",
            "it then costs no copy for each tile",
        )
    if broadcast := _names(
        describe(op.source) for op in work if isinstance(op, ub.NdDmaOp | ub.LoadBoxOp)
    ):
        yield "broadcast", f"in the copy (NDDMA): {broadcast}", "takes no step and no extra buffer"
    else:
        yield "broadcast", "none in the copy", "every tile that is loaded is contiguous in GM"
    reads = (op for op in analysis.kernel.walk() if isinstance(op, ub.ReadScalarOp))
    if scalars := _names(describe(op.source) for op in reads):
        yield "scalars", scalars, "one element each: read once, and take no buffer"


def _how_steps_fuse(analysis: Analysis) -> Iterator[_Decision]:
    chains = sum(isinstance(op, ub.VectorFunctionOp) for op in analysis.work)
    fused = Counter(
        op.instruction(analysis.target).name
        for op in analysis.work
        if isinstance(op, ub.ComputeOp) and PRIMITIVES[op.primitive.data].fuses
    )
    if fused:
        choice = ", ".join(f"{count} x {name}" for name, count in fused.items())
        yield "fused instructions", choice, "one step for two or three"
    else:
        why = "the chains leave no step that matches one" if chains else "no step matches one"
        yield "fused instructions", "none", why
    why = "intermediate values stay in registers" if chains else "every step is one instruction"
    yield "register chains", _count(chains, "vector function"), why


def _how_buffers_are_reused(analysis: Analysis, versions: int) -> Iterator[_Decision]:
    plan = Plan.of(analysis.kernel) or Plan()
    if plan.in_place:
        yield "in place", "wherever the hardware allows", "a result takes a dead operand's buffer"
    else:
        why = "the paradigm's rule" if plan.equal_slots else "loads need not wait for stores"
        yield "in place", "only where an instruction must", why
    if plan.share:
        yield "sharing", "a free buffer is used again", "fewer buffers allow larger tiles"
    else:
        yield "sharing", "only in place", "reuse adds hazards that versions cannot remove"
    if plan.early_stores:
        yield "outputs", "stored as soon as computed", "frees their buffers"
    else:
        yield "outputs", "held, and stored at the end", "the stores share one flag"
    if versions > 1:
        where = "" if analysis.trips > 1 else ", on a device where a core gets several"
        yield "versions", f"up to {versions}", f"the work on different tiles overlaps{where}"
    else:
        why = "UB goes to the largest tiles" if plan.equal_slots else "no more would fit and pay"
        yield "versions", "1", why


def _tiling(analysis: Analysis, report: Report) -> Iterator[str]:
    if analysis.extent.is_open:
        yield f"  The host tiles each launch, with at most {report['tile_elems']} elements a tile."
        return
    tiling = Tiling(analysis.extent.frame, analysis.extent.tile)
    if not tiling.tiles:
        yield "  The output is empty: one core is launched, and has nothing to do."
        return
    axis, cores, most = tiling.split_axis, analysis.shares.cores, analysis.trips
    piece, pieces = tiling.tile[axis], tiling.grid[axis]
    tail = tiling.frame[axis] - piece * (pieces - 1)
    yield f"  A tile is {show(tiling.tile)}: {_count(math.prod(tiling.tile), 'element')}."
    yield f"  Axis {axis} is split into {_count(pieces, 'piece')} of {piece}; the last has {tail}."
    main_cores = tiling.tiles - (most - 1) * cores
    others = f", and {cores - main_cores} with {most - 1}" * (main_cores < cores)
    shares = f"{_count(main_cores, 'core')} with {most}{others}"
    yield f"  {_count(tiling.tiles, 'tile')} in all: {shares}."


def _buffers(analysis: Analysis) -> list[str]:
    rows = [
        (
            *(describe(op.buffer), pipe.int_of(op.address), op.bytes, op.copies),
            ", then ".join(describe(tile.tile) for tile in op.tiles),
        )
        for op in analysis.buffers
    ]
    return table(["buffer", "address", "bytes", "versions", "holds"], rows)


def _flags(analysis: Analysis) -> list[str]:
    rows = [
        (flag.hard_event, flag.distance.value.data, f"{flag.hazard.data} {flag.reason.data}")
        for flag in (wait.declaration for wait in analysis.waits)
    ]
    return table(["event", "tiles back", "hazard"], rows)


def _schedule(analysis: Analysis) -> list[str]:
    ii = pipe.int_of(analysis.loop.ii)
    rows = []
    for op, task in zip(analysis.loop.tasks, analysis.tasks, strict=True):
        start = pipe.int_of(op.start)
        timing = ("-", "-") if start is None or ii is None else (start, start // ii)
        verb = {Pipe.MTE2: "load", Pipe.MTE3: "store"}.get(task.pipe, "compute")
        written = _names(describe(value) for work in work_in(op) for value in work.writes())
        rows.append((task.pipe, *timing, task.cost.hold, task.cost.latency, f"{verb} {written}"))
    return table(["pipe", "start", "stage", "busy", "latency", "task"], rows)


def _estimate(report: Report) -> Iterator[str]:
    if report["estimate_us"] is None:
        yield "  It depends on the shapes: give them with --dynamic and --shape."
        return
    yield f"  {report['estimate_us']:.1f} us, against a bound of {report['bound_us']:.1f} us."
    yield f"  It moves {report['gm_bytes']} bytes of GM."
    yield f"  Its vector instructions take {report['vector_us']:.1f} us to issue."
