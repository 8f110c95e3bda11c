// Broadcasts `src` to a tile of `shape`, in the way that the host has chosen. If `isCompact`, it
// makes only what an instruction needs to do the rest by strides. Returns the elements that it spans.
template <typename T, int rank>
__aicore__ inline int64_t Spread(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    const LocalTensor<T>& scratch, const Axes<rank>& shape, const Axes<rank>& strides, int64_t pitch,
    bool down, bool across, bool isRepeated, bool isCompact)
{
    int64_t rows = 1, columns = shape.at[rank - 1];
    for (int axis = 0; axis < rank - 1 && (down || !isCompact); ++axis) {
        rows *= shape.at[axis];
    }
    if (isCompact && !across) {
        columns = pitch = @block_bytes@ / sizeof(T);
    }
    if (isRepeated) {
        Repeat(dst, src, scratch, rows, columns, pitch, down, across);
    } else {
        CopyBox(dst, src, scratch, shape, strides);
    }
    return (rows - 1) * pitch + columns;
}
