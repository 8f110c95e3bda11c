"""The C++ that kernels for open shapes share. It spells `ub.tile_box` and `ub.load_box`."""

from bcast.targets.model import Target

_TEXT = """\
namespace bcast {

// A value for each axis of the frame, outermost first. The host code has the same definition.
template <int rank>
struct Axes {
    int64_t at[rank];
};

template <int rank>
struct Box {
    Axes<rank> corner, sizes;
    int64_t offset, count;  // in a dense tensor
};

// Tile number `tile`, counted row-major over a grid of tiles of `shape`.
template <int rank>
__aicore__ inline Box<rank> TileBox(int64_t tile, const Axes<rank>& extents,
    const Axes<rank>& shape, const Axes<rank>& grid)
{
    Box<rank> box{{}, {}, 0, 1};
    int64_t pitch = 1;
    for (int axis = rank - 1; axis >= 0; --axis) {
        const int64_t start = tile % grid.at[axis] * shape.at[axis];
        const int64_t left = extents.at[axis] - start;
        box.corner.at[axis] = start;
        box.sizes.at[axis] = left < shape.at[axis] ? left : shape.at[axis];
        box.offset += start * pitch;
        box.count *= box.sizes.at[axis];
        pitch *= extents.at[axis];
        tile /= grid.at[axis];
    }
    return box;
}

// One NDDMA transfer takes the inner axes, where a stride of 0 broadcasts. A loop takes the others.
template <typename T, int rank>
__aicore__ inline void LoadBox(const LocalTensor<T>& dst, const GlobalTensor<T>& src,
    const Axes<rank>& corner, const Axes<rank>& sizes, const Axes<rank>& strides)
{
    constexpr int dims = rank < MAX_DIMS ? rank : MAX_DIMS;
    NdDmaLoopInfo<dims> loops{};
    int64_t start = 0, filled = 1, transfers = 1;
    for (int slot = 0, axis = rank - 1; axis >= 0; ++slot, --axis) {
        start += corner.at[axis] * strides.at[axis];
        if (slot < dims) {
            loops.loopSrcStride[slot] = static_cast<uint64_t>(strides.at[axis]);
            loops.loopDstStride[slot] = static_cast<uint32_t>(filled);
            loops.loopSize[slot] = static_cast<uint32_t>(sizes.at[axis]);
            filled *= sizes.at[axis];
        } else {
            transfers *= sizes.at[axis];
        }
    }
    for (int64_t transfer = 0; transfer < transfers; ++transfer) {
        int64_t offset = start, outer = transfer;
        for (int axis = rank - dims - 1; axis >= 0; --axis) {
            offset += outer % sizes.at[axis] * strides.at[axis];
            outer /= sizes.at[axis];
        }
        DataCopy<T, dims>(dst[transfer * filled], src[offset], {loops, 0});
    }
}

}  // namespace bcast"""


def box_helpers(target: Target) -> str:
    return _TEXT.replace("MAX_DIMS", str(target.transfer_max_dims))
