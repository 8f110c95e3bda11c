"""Checks that a kernel has been through every decision, so that it can be printed or run."""

from xdsl.dialects.func import FuncOp

from bcast.dialects import comm, pipe, ub
from bcast.dialects.locations import error_at
from bcast.dialects.ub.launch import require_one_block


def require_finished(kernel: FuncOp) -> None:
    require_one_block(kernel)
    for op in kernel.walk():
        if comm.PENDING in op.attributes:
            lacks, remedy = "kernel has no transfers from other cards", "comm-stage-transfers"
        elif isinstance(op, ub.TileOp) and op.buffer is None:
            lacks, remedy = "tile has no buffer", "ub-assign-buffers"
        elif isinstance(op, ub.BufferOp) and op.address is None:
            lacks, remedy = "buffer has no address", "ub-assign-addresses"
        elif isinstance(op, pipe.ForOp) and op.is_pipelined and op.progress is None:
            lacks, remedy = "loop is not synchronized", "pipe-insert-sync and pipe-lower-events"
        elif isinstance(op, pipe.EventOp):
            lacks, remedy = "event has no flags", "pipe-lower-events"
        else:
            continue
        raise error_at(
            op, f"this {lacks} yet", f"run {remedy}, or bcast-pipeline for all that is left"
        )
