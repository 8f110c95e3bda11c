"""The C++ that finds where a tile lies in a frame of several axes."""

AXES = """\
// A value for each axis of the frame, outermost first. The host code has the same definition.
template <int rank>
struct Axes {
    int64_t at[rank];
};"""

TILE_BOX = """\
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

FOOTPRINT = """\
struct Footprint {
    int64_t offset, span;
};

// Where a box begins in a tensor of these strides, and how many elements it spans.
template <int rank>
__aicore__ inline Footprint FootprintOf(
    const Axes<rank>& corner, const Axes<rank>& sizes, const Axes<rank>& strides)
{
    Footprint found{0, 1};
    for (int axis = 0; axis < rank; ++axis) {
        found.offset += corner.at[axis] * strides.at[axis];
        found.span += (sizes.at[axis] - 1) * strides.at[axis];
    }
    return found;
}"""
