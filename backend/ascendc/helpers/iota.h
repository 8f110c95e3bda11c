// Fills `dst` with `first`, `first + 1` and so on. Each step adds the next bit: through a lane mask
// within the first block, and after that by doubling the part that is filled.
__aicore__ inline void Iota(const LocalTensor<float>& dst, int32_t count, int32_t first = 0)
{
    Duplicate(dst, static_cast<float>(first), 8);
    uint64_t lanesWithBit[][2] = {{0xAA, 0}, {0xCC, 0}, {0xF0, 0}};
    for (int32_t bit = 0, done = 1; done < count; ++bit, done *= 2) {
        @vector_barrier@
        if (done < 8) {
            Adds(dst, dst, static_cast<float>(done), lanesWithBit[bit], 1, {1, 1, 8, 8});
        } else {
            Adds(dst[done], dst, static_cast<float>(done), count < 2 * done ? count - done : done);
        }
    }
}
