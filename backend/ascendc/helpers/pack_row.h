// Copies one row to all rows, for rows that are not aligned to blocks. Any `block` rows fill whole
// blocks, so that many are gathered, and then copied to the rest.
template <typename T>
__aicore__ inline void PackRow(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    const LocalTensor<T>& scratch, int64_t rows, int64_t columns)
{
    constexpr int64_t block = @block_bytes@ / sizeof(T);
    const int64_t period = block * columns, periods = rows / block;
    GatherBox(dst, src, scratch, Axes<2>{{periods ? block : rows, columns}}, Axes<2>{{0, 1}});
    if (rows > block) {
        @vector_barrier@
        CopyBlocks(dst[period], dst, periods - 1, period, period, 0, 1);
        CopyBlocks(dst[periods * period], dst, 1, rows % block * columns, 0, 0, 1);
    }
}
