template <int rank>
struct Box {
    Axes<rank> corner, sizes;
    int64_t offset;         // This is the corner's offset in a dense tensor.
    int64_t rows, columns;  // These count the runs of the last axis, and their elements.
};

// Returns the box of tile number `tile`. Tiles of `shape` are numbered row-major over `grid`, which
// starts at `origin`.
template <int rank>
__aicore__ inline Box<rank> TileBox(int64_t tile, const Axes<rank>& extents,
    const Axes<rank>& shape, const Axes<rank>& grid, const Axes<rank>& origin = {})
{
    Box<rank> box{{}, {}, 0, 1, 0};
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; --axis) {
        const int64_t start = origin.at[axis] + tile % grid.at[axis] * shape.at[axis];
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
}
