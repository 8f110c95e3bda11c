"""Writes the table of the decisions behind an element-wise kernel, each read off its final IR."""

from collections import Counter
from collections.abc import Iterator
from typing import TypeAlias, TypeGuard

from xdsl.ir import SSAValue

from bcast.analysis.loops.work import is_first_iteration_only
from bcast.analysis.traffic import bypassing_inputs
from bcast.compiler.report.analysis import Analysis
from bcast.compiler.report.figures import Report
from bcast.compiler.report.sections import TextSection
from bcast.dialects import ub
from bcast.dialects.bcast import PrimitiveOp
from bcast.dialects.bcast.attributes import Plan
from bcast.dialects.bcast.primitives import PRIMITIVES
from bcast.dialects.ub.attributes import LaunchSummary
from bcast.dialects.utils.indices import constant_index
from bcast.support.tables import counted, table
from bcast.targets.model import Pipe

_Decision: TypeAlias = tuple[str, str, str]
"""A decision has a subject, a choice and a reason."""
_BUFFERING = {1: "single buffering", 2: "double buffering", 3: "triple buffering"}


def decisions(analysis: Analysis, report: Report) -> TextSection | None:
    """Lists the decisions. Those of a matmul are its tile sizes, which have their own section."""
    if analysis.matmul is not None:
        return None
    topics = _kernel, _images, _broadcasts, _loads, _fusion, _hoisting, _buffers
    rows = [row for topic in topics for row in topic(analysis)]
    return TextSection("Decisions", table=table(["decision", "choice", "why"], rows))


def _kernel(analysis: Analysis) -> Iterator[_Decision]:
    name, by_rank = analysis.kernel.sym_name.data, analysis.launch.alternatives
    if analysis.launch.is_variant:
        why = "the host picks it by the attributes and the inputs that are passed"
        yield "variant", analysis.name, why
    if (batch := ub.batch_around(analysis.launch.op)) is not None:
        why = "the arguments of no more would fit"
        yield "lists", f"up to {batch.capacity} members in a launch", why
    elif analysis.signature.has_lists:
        yield "lists", "a launch for each member", "this kernel cannot serve a batch"
    if any((Plan.of(each) or Plan()).fallback for each in by_rank):
        choice = f"for long rows, and for any strides; this is {name}"
        yield "kernels", choice, "the host picks one by the strides of each launch"
    elif len(by_rank) > 1:
        ranks = [len(summary.frame) for summary in map(LaunchSummary.of, by_rank) if summary]
        names = (each.sym_name.data.removesuffix(".kernel") for each in by_rank)
        kinds = " or ".join(each.rpartition(".")[2] for each in names)
        if len(set(ranks)) == len(ranks):
            kinds = f"for up to {', '.join(map(str, ranks))} axes"
        choice = f"{kinds}; this is {name}"
        yield "kernels", choice, "the host picks one by the frame of each launch"


def _images(analysis: Analysis) -> Iterator[_Decision]:
    ways: dict[tuple[str, str], list[SSAValue]] = {}
    for op in (op for op in analysis.work if isinstance(op, ub.PartsOp)):
        if op.table is not None:
            way = "by a table of offsets", "registers gather and scatter at any strides"
        elif op.slice is None or constant_index(op.slice) == 0:
            way = "by blocks", "their rows are whole blocks"
        else:
            way = "in transposed slices", "a copy of blocks then moves single elements"
        ways.setdefault(way, []).append(op.image)
    for (how, why), images in ways.items():
        yield "parts of images", f"moved {how}: {analysis.names.listed(images)}", why


def _stretches(op: ub.ExtractPartsOp) -> bool:
    shape, steps = ub.constant_axes(op.shape) or (), ub.constant_axes(op.steps) or ()
    return any(size > 1 and not step for size, step in zip(shape, steps, strict=False))


def _broadcasts(analysis: Analysis) -> Iterator[_Decision]:
    listed, work = analysis.names.listed, analysis.work
    by_nddma = (
        op
        for op in work
        if isinstance(op, ub.NdDmaOp) or (isinstance(op, ub.LoadBoxOp) and op.needs_nddma)
    )
    in_registers = (op.tile for op in analysis.ops if _is_repeated_in_registers(op))
    sources = (each for op in work if isinstance(op, ub.ComputeRowsOp) for each in op.sources)
    spreads = [op for op in work if isinstance(op, ub.SpreadOp) and not constant_index(op.compact)]
    repeated = [
        op.source for op in work if isinstance(op, ub.RepeatOp) and not op.fills_only_blocks
    ]
    repeated += [op.source for op in spreads if constant_index(op.repeated) != 0]
    boxes: list[ub.GatherOp | ub.SpreadOp] = [op for op in work if isinstance(op, ub.GatherOp)]
    boxes += [op for op in spreads if constant_index(op.repeated) == 0]
    ways = [
        (
            "within the instruction",
            listed(each.tile for each in sources if False in each.known),
            "a stride of 0 repeats a row or a block, so it fills no tile",
        ),
        (
            "repeated in UB",
            listed(repeated),
            "it is one row, column or element of the tile",
        ),
        (
            "copied by blocks in UB",
            listed(op.source for op in boxes if op.copies_blocks),
            "its rows are whole blocks",
        ),
        (
            "gathered in UB",
            listed(op.source for op in boxes if not op.copies_blocks),
            "a gather takes any strides, and needs no padded rows",
        ),
        (
            "in the load, by NDDMA",
            listed(op.source for op in by_nddma),
            "it takes no step and no extra buffer",
        ),
        (
            "out of an image",
            listed(op.image for op in work if isinstance(op, ub.ExtractPartsOp) and _stretches(op)),
            "only its distinct elements are loaded",
        ),
        ("in registers", listed(in_registers), "only its distinct elements take room in UB"),
    ]
    found = [("broadcast", f"{how}: {tensors}", why) for how, tensors, why in ways if tensors]
    yield from found or [("broadcast", "none", "every input is loaded as it lies in GM")]


def _is_repeated_in_registers(op: object) -> TypeGuard[ub.LoadOp | ub.LoadSplatOp]:
    if not isinstance(op, ub.LoadOp):
        return isinstance(op, ub.LoadSplatOp)
    lane_loop = op.parent_op()
    assert lane_loop is not None
    row_loop = lane_loop.parent_op()
    has_rows = isinstance(row_loop, ub.ForRowsOp) and constant_index(row_loop.count) != 1
    is_one_row = op.pitch is None or constant_index(op.pitch) == 0
    return (has_rows and is_one_row) or bool(op.repeats and constant_index(op.repeats))


def _loads(analysis: Analysis) -> Iterator[_Decision]:
    names, ops = analysis.names, analysis.ops
    loads = (op for op in analysis.work if op.pipe() is Pipe.MTE2)
    if invariant := names.listed(op.reads()[0] for op in loads if is_first_iteration_only(op)):
        yield "hoisted loads", invariant, "the following tiles need the same part"
    reads = (op for op in ops if isinstance(op, ub.ReadScalarOp | ub.ReadMemberOp))
    if scalars := names.listed(op.operands[0] for op in reads):
        yield "scalars", scalars, "each has one element, so it needs no buffer"
    streamed = names.listed(bypassing_inputs(analysis.kernel))
    if streamed and not analysis.launch_summary.is_dynamic:
        yield "L2 bypass", streamed, "it is read once, and would push the results out of the cache"
    if analysis.stages:
        staged = (
            f"{names.of(op.tile)} ({op.buffer_op.version_count} x {op.buffer_op.bytes} B)"
            for op in analysis.stages
        )
        yield "staged in GM", ", ".join(staged), "a transfer between cards cannot reach UB"


def _fusion(analysis: Analysis) -> Iterator[_Decision]:
    functions = sum(
        isinstance(op, ub.VectorFunctionOp) and not is_first_iteration_only(op)
        for op in analysis.work
    )
    fused = Counter(
        op.instruction(analysis.target).name
        for op in analysis.work
        if isinstance(op, ub.InstructionOp) and PRIMITIVES[op.primitive.data].fuses
    )
    if fused:
        choice = ", ".join(f"{count} x {name}" for name, count in fused.items())
        yield "fused instructions", choice, "each does two or three ops in one step"
    else:
        where = " outside a vector function" * bool(functions)
        yield "fused instructions", "none", f"no step{where} matches one"
    if analysis.target.register_chains:
        why = (
            "intermediate values stay in registers" if functions else "each step is one instruction"
        )
        yield "vector functions", str(functions), why
    if analysis.plan.level_order:
        yield "order", "independent steps together", "they share a barrier"


def _hoisting(analysis: Analysis) -> Iterator[_Decision]:
    counts = Counter[str]()
    for work in analysis.work:
        if isinstance(work, ub.InstructionOp) and is_first_iteration_only(work):
            counts["for the first tile only"] += 1
        elif isinstance(work, ub.VectorFunctionOp):
            is_first_only = is_first_iteration_only(work)
            for op in (op for op in work.walk() if isinstance(op, PrimitiveOp)):
                if is_first_only:
                    counts["for the first tile only"] += 1
                elif op.parent_op() is not work.lane_loop:
                    counts["once per tile" if op.parent_op() is work else "once per row"] += 1
    if counts:
        choice = ", ".join(f"{counted(count, 'op')} {when}" for when, count in counts.items())
        yield "hoisted arithmetic", choice, "the operands are loop-invariant"


def _buffers(analysis: Analysis) -> Iterator[_Decision]:
    plan = analysis.plan
    if plan.in_place:
        yield "in place", "wherever the hardware allows", "a result takes a dead operand's buffer"
    else:
        why = "the paradigm requires it" if plan.equal_slots else "loads need not wait for stores"
        yield "in place", "only where an instruction must", why
    if plan.share:
        yield "buffer sharing", "a free buffer is used again", "fewer buffers allow larger tiles"
    else:
        choice = "only among results" if plan.level_order else "only in place"
        yield "buffer sharing", choice, "reuse adds hazards that versions cannot remove"
    if plan.early_loads:
        yield "inputs", "all loaded first", "the loads share one flag"
    if plan.early_stores:
        yield "outputs", "stored as soon as computed", "that frees their buffers"
    else:
        yield "outputs", "all stored last", "the stores share one flag"

    versions = max((op.version_count for op in analysis.buffers), default=1)
    if versions == 1 and plan.equal_slots:
        why = "all of UB goes to the largest tiles"
    elif versions == 1:
        why = "more would not fit, or would gain no time"
    elif analysis.work_split.iterations > 1:
        why = "the work on successive tiles overlaps"
    else:
        why = "tiles overlap on a device where a core gets several"
    name = _BUFFERING.get(versions, "multiple buffering")
    yield "versions", f"{'up to ' * (versions > 1)}{versions} ({name})", why
