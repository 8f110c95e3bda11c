// Computes the byte offsets of `count` elements of a box, from element `first` on. They are
// computed as floats, which is exact because they are sums of whole numbers.
template <int rank>
__aicore__ inline void FindOffsets(const LocalTensor<float>& offsets,
    const LocalTensor<float>& steps, const Axes<rank>& sizes, const Axes<rank>& strides,
    int32_t width, int32_t first, int32_t count)
{
    Iota(steps, count, first);
    Duplicate(offsets, 0.0f, count);
    // `steps` holds each element's flat index over this axis and those outside it. One step along
    // this axis adds its stride, and takes back what the steps along the next inner axis added.
    int32_t inner = 1, innerBytes = 0;
    for (int axis = rank - 1; axis >= 0; --axis) {
        if (sizes.at[axis] > 1) {
            if (inner > 1) {
                @vector_barrier@
                Muls(steps, steps, 1.000001f / inner, count);  // Whole quotients must not round down.
                @vector_barrier@
                Cast(steps, steps, RoundMode::CAST_FLOOR, count);
            }
            const int32_t bytes = strides.at[axis] * width;
            @vector_barrier@
            Axpy(offsets, steps, static_cast<float>(bytes - inner * innerBytes), count);
            inner = sizes.at[axis];
            innerBytes = bytes;
        }
    }
    @vector_barrier@
    Cast(offsets.template ReinterpretCast<int32_t>(), offsets, RoundMode::CAST_RINT, count);
    @vector_barrier@
}

// Gathers a box that lies in `src` with any strides, and packs it into `dst`.
template <typename T, int rank>
__aicore__ inline void GatherBox(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    const LocalTensor<T>& scratch, const Axes<rank>& sizes, const Axes<rank>& strides)
{
    const auto steps = dst.template ReinterpretCast<float>();
    const auto offsets = scratch.template ReinterpretCast<float>();
    int32_t count = 1;
    for (int axis = 0; axis < rank; ++axis) {
        count *= sizes.at[axis];
    }
    // `dst` has room for so many floats.
    const int32_t part = (count * sizeof(T) + @block_bytes@ - 1) / @block_bytes@ * 8;
    for (int32_t done = 0; done < count; done += part) {
        const int32_t left = count - done < part ? count - done : part;
        FindOffsets(offsets[done], steps, sizes, strides, sizeof(T), done, left);
    }
    // Gather holds its number of repeats in 8 bits, even in the form that takes a count.
    constexpr int32_t most = 255 * @lanes@;
    const auto byteOffsets = offsets.template ReinterpretCast<uint32_t>();
    for (int32_t done = 0; done < count; done += most) {
        Gather(dst[done], src, byteOffsets[done], 0, count - done < most ? count - done : most);
    }
}
