// Broadcasts `src` to a whole tile, by the method that suits the layout at run time. `down` and
// `across` say whether the source varies from row to row, and along a row.
template <typename T>
__aicore__ inline void Repeat(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    const LocalTensor<T>& scratch, int64_t rows, int64_t columns, int64_t pitch, bool down,
    bool across)
{
    if (!across && columns * sizeof(T) == @block_bytes@ && (rows == 1 || (down && pitch == columns))) {
        return FillBlocks(dst, src, rows);
    }
    if (pitch == columns && down == across) {
        columns *= rows;
        rows = 1;
    }
    const bool isPacked = rows > 1 && pitch * sizeof(T) % @block_bytes@ != 0;
    if (isPacked && across) {
        PackRow(dst, src, scratch, rows, columns);
    } else if (isPacked) {
        PackColumn(dst, src, scratch, rows, columns);
    } else if (across) {
        RepeatRow(dst, src, rows, columns, pitch, down);
    } else {
        RepeatColumn(dst, src, scratch, rows, columns, pitch, down);
    }
}
