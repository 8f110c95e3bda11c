// Fills rows of `dst` that are `pitch` elements apart. The source advances by `down` blocks for
// each row, and by `across` blocks for each block in a row, so a stride of 0 broadcasts it. One
// call of Copy takes at most 255 repeats.
template <typename T>
__aicore__ inline void CopyBlocks(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    int64_t rows, int64_t columns, int64_t pitch, uint16_t down, uint16_t across)
{
    constexpr int64_t block = @block_bytes@ / sizeof(T), lanes = 8 * block;
    // For short rows, the repeats of a call run down the rows, if both strides fit 12 bits.
    const bool downwards = rows * lanes > columns + lanes && pitch / block < 4096 && down < 4096;
    const uint16_t dstStep = downwards ? pitch / block : 8, srcStep = downwards ? down : 8 * across;
    for (int64_t row = 0; row < rows; row += downwards ? 255 : 1) {
        for (int64_t column = 0; column < columns;) {
            const int64_t width = columns - column < lanes ? columns - column : lanes;
            const int64_t wanted = downwards ? rows - row : (columns - column) / width;
            const uint8_t repeats = wanted < 255 ? wanted : 255;
            Copy(dst[row * pitch + column], src[row * down * block + column * across], width,
                repeats, {1, across, dstStep, srcStep});
            column += downwards ? width : width * repeats;
        }
    }
}
