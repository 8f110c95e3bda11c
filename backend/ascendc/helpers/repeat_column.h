// Fills all rows with one element or, if `down` is set, each row with its own element.
template <typename T>
__aicore__ inline void RepeatColumn(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    const LocalTensor<T>& blocks, int64_t rows, int64_t columns, int64_t pitch, bool down)
{
    FillBlocks(blocks, src, down ? rows : 1);
    @vector_barrier@
    CopyBlocks(dst, blocks, rows, columns, pitch, down, 0);
}
