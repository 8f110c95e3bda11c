// Packs a box that lies in `src` with any strides into `dst`. If its rows are whole blocks, and each
// is contiguous or constant, they are copied along the longest other axis. Otherwise it is gathered.
template <typename T, int rank>
__aicore__ inline void CopyBox(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    const LocalTensor<T>& scratch, const Axes<rank>& sizes, const Axes<rank>& strides)
{
    constexpr int64_t block = @block_bytes@ / sizeof(T);
    int last = rank - 1, longest = 0;
    while (last > 0 && sizes.at[last] == 1) {
        --last;
    }
    const int64_t columns = sizes.at[last], across = strides.at[last], unit = across ? block : 1;
    int64_t rows = 1, span = 1;
    bool areBlocks = last > 0 && columns % block == 0 && across <= 1;
    for (int axis = 0; axis < last; ++axis) {
        areBlocks = areBlocks && (sizes.at[axis] == 1 || strides.at[axis] % unit == 0);
        longest = sizes.at[axis] >= sizes.at[longest] ? axis : longest;
        rows *= sizes.at[axis];
        span += (sizes.at[axis] - 1) * strides.at[axis];
    }
    if (!areBlocks || (!across && span * block > rows * columns)) {
        return GatherBox(dst, src, scratch, sizes, strides);
    }
    if (!across) {
        FillBlocks(scratch, src, span);
        @vector_barrier@
    }
    for (int64_t line = 0; line < rows / sizes.at[longest]; ++line) {
        int64_t from = 0, to = 0, packed = columns, pitch = 0, rest = line;
        for (int axis = last - 1; axis >= 0; packed *= sizes.at[axis--]) {
            const int64_t choices = axis == longest ? 1 : sizes.at[axis];
            from += rest % choices * strides.at[axis] / unit;
            to += rest % choices * packed;
            rest /= choices;
            pitch = axis == longest ? packed : pitch;
        }
        CopyBlocks(dst[to], (across ? src : scratch)[from * block], sizes.at[longest], columns,
            pitch, strides.at[longest] / unit, across);
    }
}
