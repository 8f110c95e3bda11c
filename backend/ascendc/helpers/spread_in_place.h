// Does the same within one tile, by way of `staging`.
template <typename T, int rank>
__aicore__ inline void SpreadInPlace(const LocalTensor<T>& tile, const LocalTensor<T>& staging,
    const LocalTensor<T>& scratch, const Axes<rank>& shape, const Axes<rank>& strides, int64_t pitch,
    bool down, bool across, bool isRepeated, bool isCompact)
{
    const int64_t count =
        Spread(staging, tile, scratch, shape, strides, pitch, down, across, isRepeated, isCompact);
    @vector_barrier@
    RepeatRow(tile, staging, 1, count, count, false);
}
