"""The C++ functions that kernels share. A file holds only those that it calls."""

import re
from collections.abc import Iterator, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from bcast.backend.comm import is_on_ring
from bcast.backend.cube import TO_UB
from bcast.backend.helpers import boxes, copies, ring, spreading
from bcast.backend.spreading import spreading_function
from bcast.backend.writer import Writer
from bcast.dialects import comm, cube, ub
from bcast.dialects.records import target_of
from bcast.targets.model import Pipe, Target

_UB_ADDRESS = """\
template <typename T>
__aicore__ inline __ubuf__ T* UbAddress(const LocalTensor<T>& tensor)
{
    return reinterpret_cast<__ubuf__ T*>(tensor.GetPhyAddr());
}"""


def gap_type(target: Target) -> str:
    """Of the strides in `DataCopyExtParams`."""
    return "uint32_t" if target.copy_gap_bits <= 32 else "int64_t"


def print_helpers(out: Writer, kernels: Sequence[FuncOp]) -> None:
    ops = [op for kernel in kernels for op in kernel.walk()]
    if definitions := dict.fromkeys(_needed(kernels, ops)):
        text = "\n\n".join(["namespace bcast {", *definitions, "}  // namespace bcast"])
        out.gap()
        out.lines(_for_target(text, target_of(kernels[0])))
    if _has(ops, cube.HandOverOp):
        out.gap()
        out.line(TO_UB)
    if _has(ops, ub.VectorFunctionOp):
        out.gap()
        out.lines(_UB_ADDRESS)


def _needed(kernels: Sequence[FuncOp], ops: Sequence[Operation]) -> Iterator[str]:
    """Each definition comes after those that it uses, and may come again."""
    has_rows = any(isinstance(op, ub.CopyInOp | ub.CopyOutOp) and op.rows for op in ops)
    if has_rows or _has(ops, ub.LoadBoxOp):
        yield copies.ROWS
    takes_axes = any(isinstance(v.type, ub.AxesType) for kernel in kernels for v in kernel.args)
    if takes_axes or _has(ops, ub.AxesOp):
        yield boxes.AXES
    if _has(ops, ub.TileBoxOp):
        yield boxes.TILE_BOX
    if _has(ops, ub.LoadBoxOp):
        yield copies.LOAD_BOX
    for op in ops:
        if isinstance(op, ub.Spreading):
            yield from spreading.DEFINITIONS[spreading_function(op)]
        elif isinstance(op, ub.FootprintOp):
            yield boxes.FOOTPRINT
    if any(map(is_on_ring, kernels)):
        yield ring.ring_definition()
    if _has(ops, comm.ChannelOp):
        yield ring.CHANNEL
    if _has(ops, comm.AwaitOp):
        yield ring.AWAIT


def _for_target(text: str, target: Target) -> str:
    """Fills in the names in capitals that the definitions leave open."""
    figures = {
        "BLOCK_BYTES": target.block_bytes,
        "MOST_ROWS": ub.MOST_ROWS,
        "GAP_TYPE": gap_type(target),
        "LANES": target.lanes,
        "MAX_DIMS": target.transfer_max_dims,
    }
    for name, figure in figures.items():
        text = text.replace(name, str(figure))
    barrier = "" if Pipe.V in target.in_order_pipes else r"\1PipeBarrier<PIPE_V>();\n"
    return re.sub(r"( +)VECTOR_BARRIER\n", barrier, text)


def _has(ops: Sequence[Operation], kind: type[Operation]) -> bool:
    return any(isinstance(op, kind) for op in ops)
