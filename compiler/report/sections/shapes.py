"""Writes the sections on shapes: the frame, a matmul's sizes, and how they are cut into tiles."""

import math
from collections.abc import Iterator, Sequence

from bcast.compiler.report.analysis import Analysis
from bcast.compiler.report.figures import Report
from bcast.compiler.report.lists import BatchAnalysis
from bcast.compiler.report.places import in_words, place_of
from bcast.compiler.report.sections import TextSection
from bcast.compiler.report.sections.kernels import axes_in_words
from bcast.compiler.report.sections.lists import batch_tiling
from bcast.compiler.report.sweeps import SweptAnalysis
from bcast.dialects import ub
from bcast.dialects.cube.attributes import CubePlan
from bcast.dialects.utils.indices import constant_index
from bcast.shapes import ShapePattern, show
from bcast.shapes.extents import Extent
from bcast.shapes.frame.declared import declared_frame
from bcast.shapes.frame.static import shape_in
from bcast.shapes.signature import Input, Output, Signature
from bcast.shapes.views import PARTIAL
from bcast.support.numbers import ceil_div
from bcast.support.tables import counted, table


def frame(analysis: Analysis, report: Report) -> TextSection:
    """Shows each tensor's shape and, if the frame is known, its place in the frame."""
    signature = analysis.first_member
    mask, terms = signature.reduction_mask, signature.reduction_terms
    filled = {
        mask and mask.name,
        terms and terms.name,
        *(output.into for output in signature.outputs),
    }
    tensors: list[Input | Output] = [
        p for p in signature.inputs if not (p.is_viewed or p.is_absent or p.name in filled)
    ]
    tensors += signature.outputs
    columns: dict[str, Sequence[object]] = {"tensor": [each.name for each in tensors]}
    if (places := [place_of(analysis.launch, each) for each in tensors]) != columns["tensor"]:
        columns["is"] = places
    columns["shape"] = [show(_shape_of(each, signature)) for each in tensors]
    title, notes = "Frame: found at launch", []
    if report["frame"] is not None and (space := analysis.space) is not None:
        title, strides = f"Frame: {show(report['frame'])}", [space.strides(p.name) for p in tensors]
        columns["in the frame"] = [show(shape_in(space.shape, each)) for each in strides]
        columns["strides"] = list(map(show, strides))
    elif (declared := declared_frame(signature)) is not None:
        title = f"Frame: {_written(declared.extents)}"
        columns["strides"] = [_written(declared.strides[p.name]) for p in tensors]
    else:
        notes = ["With no shapes to go by, the sections below assume that no input is broadcast."]
    if mask is not None:
        reduction = in_words(signature.root(mask))
        notes.append(f"The kernel reduces {axes_in_words(analysis.reduced_axes)}, for {reduction}.")
    return TextSection(title, notes, table(list(columns), zip(*columns.values(), strict=True)))


def _shape_of(tensor: Input | Output, signature: Signature) -> ShapePattern:
    if isinstance(tensor, Input):
        return tensor.aligned_shape
    if (own := signature.destination(tensor)) and own.view and signature.is_reduced(tensor):
        is_part = any(isinstance(each.derivation, PARTIAL) for each in signature.lineage(own))
        return (signature.input_named[own.view.source] if is_part else signature.root(own)).shape
    return signature.shape_of(tensor)


def _written(extents: Sequence[Extent]) -> str:
    return show(tuple(map(str, extents)))


def matmul(analysis: Analysis, report: Report) -> TextSection | None:
    """Gives the sizes of a matmul, the layout of its factors, and where its product goes."""
    if (problem := analysis.matmul) is None:
        return None
    sizes = zip(("batch", "M", "N", "K"), problem.known, strict=True)
    lines = [", ".join(f"{name} = {'?' if size is None else size}" for name, size in sizes) + "."]
    for side in problem.sides:
        order = "K first, so its loads transpose it" if side.has_depth_first else "K last"
        lines.append(f"{side.factor.tensor} is {side.element.name}, stored with {order}.")
    sums = f"The Cube sums in {problem.product.element.name}"
    if not problem.is_used:
        lines.append("This variant does not use the product, so the Cube is idle.")
    elif problem.is_pure:
        lines.append(f"{sums}, and stores the result itself.")
    else:
        lines.append(f"{sums}, and its two vector cores compute the rest of the formula in UB.")
    return TextSection(f"Matmul: {problem.product}", lines)


def tiling(analysis: Analysis, report: Report) -> TextSection:
    """Says how the frame is cut into tiles, and how the cores share them."""
    summary = analysis.launch_summary
    if summary.is_dynamic:
        most = counted(report["tile_elems"], "element")
        return TextSection(
            "Tiling", [f"The host chooses a tile for each launch, of at most {most}."]
        )
    if not summary.tiles:
        return TextSection(
            "Tiling", ["The output is empty: one core is launched, and does nothing."]
        )
    if isinstance(analysis, BatchAnalysis):
        return TextSection("Tiling", list(batch_tiling(analysis)))
    shared = _sweeps(analysis) if isinstance(analysis, SweptAnalysis) else _work_split(analysis)
    return TextSection("Tiling", [*_cuts(analysis), *shared])


def _sweeps(analysis: SweptAnalysis) -> Iterator[str]:
    cores = counted(analysis.work_split.cores, "core")
    yield f"The launch has {counted(analysis.launch_summary.tiles, 'tile')}, on {cores}."
    if analysis.pieces == 1:
        yield "A tile holds all that its results combine, so one sweep is enough."
        return
    yield f"Each result combines {analysis.pieces} tiles."
    if analysis.merges:
        yield "One sweep makes two successive reductions, and then corrects the second."
    if analysis.sweeps > 1:
        yield f"Later work needs the results, so the kernel sweeps those {analysis.sweeps} times."
        yield "The compute flow and the schedule show the first sweep."
    if analysis.shares > 1:
        yield f"The results are few, so {analysis.shares} cores share the tiles of each."
        yield "They combine their partial results through the workspace, in a fixed order."
    if analysis.turns > 1:
        yield f"To keep more cores busy, each such team makes {analysis.turns} results in turn."


def _cuts(analysis: Analysis) -> Iterator[str]:
    summary = analysis.launch_summary
    by_rows = any(
        (isinstance(op, ub.ForRowsOp) and constant_index(op.count) != 1)
        or (isinstance(op, ub.RepeatOp) and constant_index(op.rows) != 1)
        for op in analysis.loop_ops
    )
    size = counted(math.prod(summary.tile), "element")
    yield f"A tile is {show(summary.tile)}: {size}{', processed row by row' * by_rows}."
    axes = list(enumerate(zip(summary.frame, summary.tile, strict=True)))
    innermost_cut = max((axis for axis, (length, piece) in axes if piece < length), default=0)
    for axis, (length, piece) in axes:
        if 1 < piece < length or axis == innermost_cut:
            pieces = ceil_div(length, piece)
            cut, tail = f"{counted(pieces, 'piece')} of {piece}", length - piece * (pieces - 1)
            yield f"Axis {axis} is split into {cut}{f'; the last has {tail}' * (tail < piece)}."


def _work_split(analysis: Analysis) -> Iterator[str]:
    summary, split = analysis.launch_summary, analysis.work_split
    kinds = {ub.CoreKind.CUBE: "Cube core", ub.CoreKind.MIXED: "AI core"}
    core, most = kinds.get(summary.core_kind, "core"), split.iterations
    busiest = summary.tiles // summary.groups - (most - 1) * split.core_group_size
    shares = f"{most} on each of {counted(busiest, core)}"
    if busiest < split.core_group_size:
        shares += f", and {most - 1} on each of the other {split.core_group_size - busiest}"
    if summary.groups == 1:
        yield f"The launch has {counted(summary.tiles, 'tile')}: {shares}."
        return
    yield f"The launch has {summary.tiles} tiles, in {summary.groups} groups."
    if summary.spans_groups:
        most = ceil_div(summary.tiles, split.cores)
        shares = f"in turn, up to {most} on each of {counted(split.cores, core)}"
    yield f"The tiles of a group share their loop-invariant inputs, and run {shares}."
    if split.rounds > 1:
        yield f"A core takes up to {split.rounds} groups, one after another."


def matmul_tiles(analysis: Analysis, report: Report) -> TextSection | None:
    """Shows how much of a matmul each memory holds at a time."""
    if analysis.matmul is None or (plan := CubePlan.of(analysis.kernel)) is None:
        return None
    heads = f"{plan.heads} heads of " * (plan.heads > 1)
    rows = [
        ("L0C", f"{heads}{plan.rows} x {plan.columns}", "the sums of one tile"),
        ("L1", f"{plan.depth} of K", "one chunk of both factors"),
        ("L0A", f"{plan.rows} x {plan.pass_depth}", "the left factor, for one pass of that chunk"),
        ("L0B", f"{plan.segment} x {plan.pass_depth}", "one segment of the right factor's columns"),
    ]
    if not analysis.matmul.is_pure:
        rows.append(
            ("UB", f"{plan.strip // 2} x {plan.columns}", "half a strip of the tile's rows")
        )
    notes = []
    if analysis.is_tiled_at_launch:
        notes.append("The host shrinks the tile until the cores have even shares.")
    if plan.panel:
        notes.append(f"Tiles are taken in panels of {plan.panel} along N, which L2 can hold.")
    return TextSection("Memory levels", notes, table(["memory", "size", "holds"], rows))
