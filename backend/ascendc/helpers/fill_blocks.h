// Fills one block of `dst` with each element of `src`. One repeat of Brcb takes 8 elements.
template <typename T>
__aicore__ inline void FillBlocks(
    const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t count)
{
    const int64_t wanted = (count + 7) / 8;
    // Each call's source must start on a block, so it takes an even number of repeats.
    for (int64_t done = 0; done < wanted; done += 254) {
        const uint8_t repeats = wanted - done < 254 ? wanted - done : 254;
        Brcb(dst[done * 8 * @block_bytes@ / sizeof(T)], src[done * 8], repeats, {1, 8});
    }
}
