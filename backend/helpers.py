"""The C++ functions that kernels share. A file holds only those that it calls."""

import re
from collections.abc import Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from bcast.backend.comm import comm_helpers
from bcast.backend.cube import TO_UB
from bcast.backend.spreading import AXES, spreading_helpers
from bcast.backend.writer import Writer
from bcast.dialects import cube, ub
from bcast.dialects.records import target_of
from bcast.targets.model import Pipe, Target

_UB_ADDRESS = """\
template <typename T>
__aicore__ inline __ubuf__ T* UbAddress(const LocalTensor<T>& tensor)
{
    return reinterpret_cast<__ubuf__ T*>(tensor.GetPhyAddr());
}"""

_ROWS = """\
// A load of `rows` runs of `count` elements, `stride` apart in GM and `pitch` apart in UB.
template <typename T>
__aicore__ inline DataCopyExtParams RowsIn(
    int64_t rows, int64_t count, int64_t stride, int64_t pitch)
{
    constexpr int64_t width = sizeof(T);
    if (rows == 1 || (count == stride && count == pitch)) {
        return {1, static_cast<uint32_t>(rows * count * width), 0, 0, 0};
    }
    // The gap between rows counts bytes in GM, and whole blocks in UB.
    return {static_cast<uint16_t>(rows), static_cast<uint32_t>(count * width),
        static_cast<GAP_TYPE>((stride - count) * width),
        static_cast<GAP_TYPE>((pitch - count) * width / BLOCK_BYTES), 0};
}

template <typename T>
__aicore__ inline DataCopyExtParams RowsOut(
    int64_t rows, int64_t count, int64_t stride, int64_t pitch)
{
    const DataCopyExtParams in = RowsIn<T>(rows, count, stride, pitch);
    return {in.blockCount, in.blockLen, in.dstStride, in.srcStride, 0};
}"""

_BOXES = """\
template <int rank>
struct Box {
    Axes<rank> corner, sizes;
    int64_t offset;         // in a dense tensor
    int64_t rows, columns;  // its runs of the last axis, and their length
};

// Tile number `tile`, counted row-major over a grid of tiles of `shape`.
template <int rank>
__aicore__ inline Box<rank> TileBox(int64_t tile, const Axes<rank>& extents,
    const Axes<rank>& shape, const Axes<rank>& grid)
{
    Box<rank> box{{}, {}, 0, 1, 0};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; --axis) {
        const int64_t start = tile % grid.at[axis] * shape.at[axis];
        const int64_t left = extents.at[axis] - start;
        box.corner.at[axis] = start;
        box.sizes.at[axis] = left < shape.at[axis] ? left : shape.at[axis];
        box.offset += start * stride;
        box.rows *= axis == rank - 1 ? 1 : box.sizes.at[axis];
        stride *= extents.at[axis];
        tile /= grid.at[axis];
    }
    box.columns = box.sizes.at[rank - 1];
    return box;
}"""

_LOAD_BOX = """\
// Loads an input's part of a tile, in rows `pitch` apart. With a pitch of 0 there is one row, and a
// row that repeats is one register's worth.
template <typename T, int rank>
__aicore__ inline void LoadBox(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
    const Axes<rank>& corner, Axes<rank> sizes, const Axes<rank>& shape, const Axes<rank>& strides,
    int64_t pitch, bool repeats)
{
    constexpr int last = rank - 1;
    int64_t start = 0, rows = 1;
    bool isPlain = strides.at[last] == 1 && !repeats;
    for (int axis = 0; axis < rank; ++axis) {
        start += corner.at[axis] * strides.at[axis];
        if (axis < last ? pitch == 0 : repeats) {
            sizes.at[axis] = axis < last ? 1 : LANES;
        } else if (strides.at[axis] == 0) {
            sizes.at[axis] = shape.at[axis];  // a later tile may need more than this one
        }
    }
    // A plain copy takes rows that are evenly spaced in GM.
    const int64_t stride = strides.at[last > 0 ? last - 1 : 0];
    for (int axis = last - 1; axis >= 0; --axis) {
        const bool follows = stride != 0 && strides.at[axis] == rows * stride;
        isPlain = isPlain && (follows || sizes.at[axis] == 1);
        rows *= sizes.at[axis];
    }
    const bool adjoin = rows == 1 || (sizes.at[last] == stride && stride == pitch);
    if (isPlain && (adjoin || (rows <= MOST_ROWS && pitch * sizeof(T) % BLOCK_BYTES == 0))) {
        const DataCopyExtParams params = RowsIn<T>(rows, sizes.at[last], stride, pitch);
        return DataCopyPad(dst, src[start], params, DataCopyPadExtParams<T>{false, 0, 0, 0});
    }

    // One NDDMA transfer takes the inner axes, where stride 0 broadcasts. A loop takes the rest.
    constexpr int dims = rank < MAX_DIMS ? rank : MAX_DIMS;
    NdDmaLoopInfo<dims> loops{};
    int64_t span = 1, transfers = 1;
    for (int slot = 0, axis = last; axis >= 0; ++slot, --axis) {
        if (slot < dims) {
            loops.loopSrcStride[slot] = static_cast<uint64_t>(strides.at[axis]);
            loops.loopDstStride[slot] = static_cast<uint32_t>(span);
            loops.loopSize[slot] = static_cast<uint32_t>(sizes.at[axis]);
            span = slot == 0 ? pitch : span * sizes.at[axis];
        } else {
            transfers *= sizes.at[axis];
        }
    }
    for (int64_t transfer = 0; transfer < transfers; ++transfer) {
        int64_t offset = start, outer = transfer;
        for (int axis = last - dims; axis >= 0; --axis) {
            offset += outer % sizes.at[axis] * strides.at[axis];
            outer /= sizes.at[axis];
        }
        DataCopy<T, dims>(dst[transfer * span], src[offset], {loops, 0});
    }
}"""


def gap_type(target: Target) -> str:
    """Of the strides in `DataCopyExtParams`."""
    return "uint32_t" if target.copy_gap_bits <= 32 else "int64_t"


def print_helpers(out: Writer, kernels: Sequence[FuncOp]) -> None:
    target, ops = target_of(kernels[0]), [op for kernel in kernels for op in kernel.walk()]

    def has(kind: type[Operation]) -> bool:
        return any(isinstance(op, kind) for op in ops)

    has_axes = any(isinstance(v.type, ub.AxesType) for k in kernels for v in k.args)
    has_rows = any(isinstance(op, ub.CopyInOp | ub.CopyOutOp) and op.rows for op in ops)
    wanted = {
        _ROWS: has_rows or has(ub.LoadBoxOp),
        AXES: has_axes or has(ub.AxesOp),
        _BOXES: has(ub.TileBoxOp),
        _LOAD_BOX: has(ub.LoadBoxOp),
    }
    chosen = (text for text, is_wanted in wanted.items() if is_wanted)
    if parts := dict.fromkeys([*chosen, *spreading_helpers(ops), *comm_helpers(kernels, ops)]):
        text = "\n\n".join(["namespace bcast {", *parts, "}  // namespace bcast"])
        for name, figure in (
            ("BLOCK_BYTES", target.block_bytes),
            ("MOST_ROWS", ub.MOST_ROWS),
            ("GAP_TYPE", gap_type(target)),
            ("LANES", target.lanes),
            ("MAX_DIMS", target.transfer_max_dims),
        ):
            text = text.replace(name, str(figure))
        barrier = "" if Pipe.V in target.in_order_pipes else r"\1PipeBarrier<PIPE_V>();\n"
        out.gap()
        out.lines(re.sub(r"( +)VECTOR_BARRIER\n", barrier, text))
    if has(cube.HandOverOp):
        out.gap()
        out.line(TO_UB)
    if has(ub.VectorFunctionOp):
        out.gap()
        out.lines(_UB_ADDRESS)
