// Fills each row with its own element of `src`, for rows that are not aligned to blocks. Rows that
// are `block` apart have the same alignment, so one call handles those, with a mask for their lanes.
template <typename T>
__aicore__ inline void PackColumn(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    const LocalTensor<T>& blocks, int64_t rows, int64_t columns)
{
    constexpr int64_t block = @block_bytes@ / sizeof(T), lanes = 8 * block;
    // A repeat stride has 12 bits, so each very long row needs calls of its own.
    const uint16_t dstStep = columns < 4096 ? columns : 0;
    const int64_t most = columns < 4096 ? 255 : 1, skip = 1 + block * (most - 1);
    FillBlocks(blocks, src, rows);
    @vector_barrier@
    for (int64_t first = 0; first < rows; first += (first + 1) % block ? 1 : skip) {
        const int64_t start = first * columns, end = start + columns;
        const int64_t wanted = (rows - first + block - 1) / block;
        for (int64_t at = start / block * block; at < end; at += lanes) {
            const int64_t used = end - at < lanes ? end - at : lanes;
            uint64_t mask[] = {~uint64_t{0} >> (used < 64 ? 64 - used : 0),
                used > 64 ? ~uint64_t{0} >> (128 - used) : 0};
            mask[0] &= ~uint64_t{0} << (at < start ? start - at : 0);
            const uint8_t repeats = wanted < most ? wanted : most;
            Copy(dst[at], blocks[first * block], mask, repeats, {1, 0, dstStep, block});
        }
    }
}
