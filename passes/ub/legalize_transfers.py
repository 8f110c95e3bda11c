"""Replaces each tile load and tile store by the copy that the target has for it.

    ub.load_tile %x[%at] sizes [%rows, 101] strides [202, 1] to %x_tile pitch 104
    ub.load_tile %b[%at] sizes [%rows, 101] strides [1, 0] to %b_tile pitch 104

becomes, with the packed axes and the constants written in place here,

    ub.copy_in %x[%at] to %x_tile count 101 rows %rows stride 202 pitch 104
    ub.nddma %b[%at] sizes [%rows, 101] strides [1, 0] to %b_tile pitch 104

The patterns are tried in order, the cheapest copy first. A kernel whose transfers between cards
are yet to be staged is left as it is, because `comm-stage-transfers` works on tile loads.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.pattern_rewriter import (
    GreedyRewritePatternApplier,
    PatternRewriter,
    PatternRewriteWalker,
    RewritePattern,
)
from xdsl.rewriter import InsertPoint

from bcast.dialects import comm, ub
from bcast.dialects.bcast.target import target_of
from bcast.dialects.utils.indices import largest_size
from bcast.dialects.utils.locations import error_at
from bcast.dialects.utils.names import describe
from bcast.passes.base import KernelPass
from bcast.passes.formula.cleanup import erase_dead_ops
from bcast.passes.utils.index_builder import Index, IndexBuilder, pack_axes, unpack_axes
from bcast.passes.utils.regions import IndexAxis, axes_of, footprint_of, make_region, span_of_axes
from bcast.shapes import MAX_RANK
from bcast.targets.model import Target


@dataclass(frozen=True)
class LegalizeTransfers(KernelPass):
    """Turns tile loads and stores into plain copies, NDDMA, loops of copies or a choice of them."""

    name = "ub-legalize-transfers"

    def run(self, kernel: FuncOp) -> None:
        if comm.PENDING in kernel.attributes or not _tile_transfers(kernel):
            return
        target = target_of(kernel)
        build = IndexBuilder(kernel, InsertPoint.at_start(kernel.body.block))
        kinds: list[type[_Legalization]] = [_MergeAxes, _ToPlainCopy]
        if target.broadcast_in_transfer:
            kinds += [_ToLoadBox, _ToNdDma]
        kinds.append(_ToRuns)
        patterns: list[RewritePattern] = [kind(build, target) for kind in kinds]
        applier = _OnTransfers(GreedyRewritePatternApplier(patterns, dce_enabled=False))
        PatternRewriteWalker(applier).rewrite_region(kernel.body)
        for op in _tile_transfers(kernel):
            verb = "load" if isinstance(op, ub.LoadTileOp) else "store"
            cause = f"{target.name} has no copy that can {verb} this box of '{describe(op.tensor)}'"
            fix = "move contiguous rows, each of which starts on a block in UB, or an image"
            raise error_at(op, cause, fix)
        erase_dead_ops(kernel)


def _tile_transfers(kernel: FuncOp) -> list[ub.TileTransferOp]:
    return [op for op in kernel.walk() if isinstance(op, ub.TileTransferOp)]


@dataclass
class _OnTransfers(RewritePattern):
    """Offers only the transfers to `patterns`, since a kernel has far more ops of other kinds."""

    patterns: RewritePattern

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        if isinstance(op, ub.TileTransferOp):
            self.patterns.match_and_rewrite(op, rewriter)


@dataclass
class _Legalization(RewritePattern, ABC):
    build: IndexBuilder
    """The patterns share one builder, and so the kernel's constants."""
    target: Target

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter) -> None:
        assert isinstance(op, ub.TileTransferOp)
        if (new := self.replacement(op, self.build.at(InsertPoint.before(op)))) is not None:
            new.location = op.location
            rewriter.erase(op)

    @abstractmethod
    def replacement(self, op: ub.TileTransferOp, build: IndexBuilder) -> Operation | None:
        """Inserts and returns the op that does the transfer, unless this pattern does not apply."""


class _MergeAxes(_Legalization):
    """Merges the contiguous axes of an image, or of a transfer that was written by hand."""

    def replacement(self, op: ub.TileTransferOp, build: IndexBuilder) -> Operation | None:
        if op.steps is not None:
            region = _as_rows(op, build, self.target)
        elif op.rank == 1 or _is_decided_at_launch(op):
            return None
        else:
            offset, is_plain = build.index(op.offset), op.region.is_plain
            merged = make_region(offset, axes_of(build, op.region), op.pitch, is_plain)
            region = None if merged.sizes.type == op.sizes.type else merged
        if region is None:
            return None
        if isinstance(op, ub.LoadTileOp):
            return build.insert(ub.LoadTileOp(op.tensor, region, op.tile))
        return build.insert(ub.StoreTileOp(op.tile, op.tensor, region))


class _ToPlainCopy(_Legalization):
    """Uses a plain copy for one contiguous run, or for evenly spaced rows."""

    def replacement(self, op: ub.TileTransferOp, build: IndexBuilder) -> Operation | None:
        if op.rank > 2 or op.steps is not None or _is_decided_at_launch(op):
            return None
        *outer, (count, step) = axes_of(build, op.region)
        is_proven = self._has_plain_rows(op, count) if outer else step.known == 1
        if not (is_proven or op.region.is_plain):
            return None
        rows = None
        if outer and op.pitch is not None:
            rows = ub.Rows(outer[0].size.value, outer[0].stride.value, op.pitch)
        if isinstance(op, ub.LoadTileOp):
            return build.insert(ub.CopyInOp(op.tensor, op.offset, op.tile, count.value, rows))
        return build.insert(ub.CopyOutOp(op.tile, op.tensor, op.offset, count.value, rows))

    def _has_plain_rows(self, op: ub.TileTransferOp, count: Index) -> bool:
        if (full := op.full_transfer()) is None or not full.is_plain(self.target):
            return False
        # Rows that adjoin in a full tile come apart in a shorter one, and must then be aligned.
        is_aligned = full.pitch * full.element_bytes % self.target.block_bytes == 0
        return is_aligned or isinstance(count.known, int)


class _ToLoadBox(_Legalization):
    """Leaves the choice of copy to run time, if the layout in UB is decided at launch."""

    def replacement(self, op: ub.TileTransferOp, build: IndexBuilder) -> Operation | None:
        if not isinstance(op, ub.LoadTileOp) or op.shape is None:
            return None
        assert op.pitch is not None and op.repeats is not None
        box = op.sizes, op.shape, op.strides
        # `ub.load_box` takes the corner of the box, and computes the offset itself.
        if (footprint := footprint_of(op.region)) is not None:
            corner = footprint.corner
        elif build.index(op.offset).known == 0:
            corner = pack_axes([build.index(0)] * op.rank, "origin")
        elif op.rank < MAX_RANK:
            # The offset becomes the index on a further, outermost axis of size 1 and stride 1.
            corner = pack_axes([build.index(op.offset), *[build.index(0)] * op.rank], "corner")
            box = _with_unit_axis(build, op.sizes, op.shape, op.strides)
        else:
            return None
        return build.insert(ub.LoadBoxOp(op.tensor, corner, *box, op.tile, op.pitch, op.repeats))


class _ToNdDma(_Legalization):
    """Uses NDDMA, with a software loop over the outer axes that one transfer cannot take."""

    def replacement(self, op: ub.TileTransferOp, build: IndexBuilder) -> Operation | None:
        if not isinstance(op, ub.LoadTileOp) or op.steps is not None or _is_decided_at_launch(op):
            return None
        axes, most = axes_of(build, op.region), self.target.transfer_max_dims
        looped, inner = axes[:-most], axes[-most:]
        offset, at, pitch = build.index(op.offset), build.index(0), op.pitch or axes[-1].size
        for depth, axis in enumerate(looped):
            step = build.loop(axis.size, f"j{depth}")
            build = step.builder
            offset = build.index(offset) + step * axis.stride
            rows = (build.index(size) for size, _ in axes[depth + 1 : -1])
            at = build.index(at) + step * math.prod(rows, start=build.index(pitch))
        sizes, strides = [a.size.value for a in inner], [a.stride.value for a in inner]
        start = at.value if looped else None
        return build.insert(
            ub.NdDmaOp(op.tensor, offset.value, op.tile, sizes, strides, start, op.pitch)
        )


class _ToRuns(_Legalization):
    """Uses a loop of plain copies for an image, or for rows that are not evenly spaced."""

    def replacement(self, op: ub.TileTransferOp, build: IndexBuilder) -> Operation | None:
        if op.pitch is None or _is_decided_at_launch(op):
            return None
        if (steps := op.steps) is None:
            if (full := op.full_transfer()) is None or not full.has_plain_rows(self.target):
                return None
            packed = [build.index(op.pitch), build.index(1)]
            for size in reversed(unpack_axes(build, op.sizes)[1:-1]):
                packed.insert(0, size * packed[0])
            steps = pack_axes(packed, "steps")
        kind = ub.LoadRunsOp if isinstance(op, ub.LoadTileOp) else ub.StoreRunsOp
        layout = op.sizes, op.strides, steps, op.pitch
        return build.insert(kind(op.tensor, op.tile, op.offset, *layout))


def _as_rows(op: ub.TileTransferOp, build: IndexBuilder, target: Target) -> ub.TileRegion | None:
    """Returns an image as evenly spaced rows, if constants show that it is that in every tile."""
    assert op.steps is not None and op.pitch is not None
    if (full := op.full_transfer()) is None or not full.is_plain(target):
        return None
    axes = zip(ub.constant_axes(op.steps) or (), axes_of(build, op.region), strict=True)
    run, outer = list[IndexAxis](), list[IndexAxis]()
    for step, axis in sorted(axes, key=lambda each: -each[0]):
        if largest_size(axis.size.value) != 1:
            (run if step < full.pitch else outer).append(axis)
    # The runs follow each other evenly unless a tile at the edge shortens an inner axis.
    if not all(isinstance(axis.size.known, int) for axis in outer[1:]):
        return None
    rows = [*outer, IndexAxis(span_of_axes(build, run), build.index(1))]
    return make_region(build.index(op.offset), rows, op.pitch, is_plain=True)


def _is_decided_at_launch(op: ub.TileTransferOp) -> bool:
    return isinstance(op, ub.LoadTileOp) and op.shape is not None


def _with_unit_axis(
    build: IndexBuilder, sizes: SSAValue, shape: SSAValue, strides: SSAValue
) -> tuple[SSAValue, SSAValue, SSAValue]:
    def extended(axes: SSAValue, name: str) -> SSAValue:
        return pack_axes([build.index(1), *unpack_axes(build, axes)], name)

    return extended(sizes, "sizes"), extended(shape, "shape"), extended(strides, "strides")
