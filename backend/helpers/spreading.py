"""The C++ that broadcasts inside UB, in calls small enough for the hardware's fields."""

from bcast.backend.helpers.boxes import AXES

_COPY_BLOCKS = """\
// Fills rows that are `pitch` apart. The source moves on by `down` blocks for each row, and by
// `across` for each block in a row, so that a stride of 0 repeats it. A call takes 255 repeats.
template <typename T>
__aicore__ inline void CopyBlocks(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    int64_t rows, int64_t columns, int64_t pitch, uint16_t down, uint16_t across)
{
    constexpr int64_t block = BLOCK_BYTES / sizeof(T), lanes = 8 * block;
    // A call runs down short rows, if their pitch fits the 12 bits of a repeat stride.
    const bool downwards = rows * lanes > columns + lanes && pitch / block < 4096;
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
}"""

_REPEAT_ROW = """\
// Copies one row to all, or if they differ `down` the tile, each to its own.
template <typename T>
__aicore__ inline void RepeatRow(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    int64_t rows, int64_t columns, int64_t pitch, bool down)
{
    CopyBlocks(dst, src, rows, columns, pitch, down ? pitch * sizeof(T) / BLOCK_BYTES : 0, 1);
}"""

_FILL_BLOCKS = """\
// Gives each element a block, 8 in a repeat.
template <typename T>
__aicore__ inline void FillBlocks(
    const LocalTensor<T>& dst, const LocalTensor<T>& src, int64_t count)
{
    const int64_t wanted = (count + 7) / 8;
    for (int64_t done = 0; done < wanted; done += 255) {
        const uint8_t repeats = wanted - done < 255 ? wanted - done : 255;
        Brcb(dst[done * 8 * BLOCK_BYTES / sizeof(T)], src[done * 8], repeats, {1, 8});
    }
    VECTOR_BARRIER
}"""

_REPEAT_COLUMN = """\
// Fills all rows with one element, or if they differ `down` the tile, each with its own.
template <typename T>
__aicore__ inline void RepeatColumn(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    const LocalTensor<T>& blocks, int64_t rows, int64_t columns, int64_t pitch, bool down)
{
    FillBlocks(blocks, src, down ? rows : 1);
    CopyBlocks(dst, blocks, rows, columns, pitch, down, 0);
}"""

_PACK_COLUMN = """\
// Fills each row with its element, where rows start within blocks. Every eighth starts alike, so
// one call takes those, with a mask for the lanes that are theirs.
template <typename T>
__aicore__ inline void PackColumn(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    const LocalTensor<T>& blocks, int64_t rows, int64_t columns)
{
    constexpr int64_t block = BLOCK_BYTES / sizeof(T), lanes = 8 * block;
    // A repeat stride has 12 bits, so each very long row needs calls of its own.
    const bool strideFits = 8 * columns / block < 4096;
    const uint16_t dstStep = strideFits ? 8 * columns / block : 0;
    const int64_t most = strideFits ? 255 : 1;
    FillBlocks(blocks, src, rows);
    for (int64_t first = 0; first < rows; first += first % 8 < 7 ? 1 : 1 + 8 * (most - 1)) {
        const int64_t start = first * columns, end = start + columns;
        const int64_t wanted = (rows - first + 7) / 8;
        for (int64_t at = start / block * block; at < end; at += lanes) {
            const uint64_t below = ~uint64_t{0} >> (64 - (end - at < lanes ? end - at : lanes));
            uint64_t mask[] = {below & ~uint64_t{0} << (at < start ? start - at : 0), 0};
            const uint8_t repeats = wanted < most ? wanted : most;
            Copy(dst[at], blocks[first * block], mask, repeats, {1, 0, dstStep, 8});
        }
    }
}"""

_PACK_ROW = """\
// Copies one row to all, where they start within blocks. Eight of them fill whole blocks.
template <typename T>
__aicore__ inline void PackRow(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    const LocalTensor<T>& scratch, int64_t rows, int64_t columns)
{
    const int64_t period = 8 * columns, periods = rows / 8;
    GatherBox(dst, src, scratch, Axes<2>{{periods ? 8 : rows, columns}}, Axes<2>{{0, 1}});
    if (rows > 8) {
        VECTOR_BARRIER
        CopyBlocks(dst[period], dst, periods - 1, period, period, 0, 1);
        CopyBlocks(dst[periods * period], dst, 1, rows % 8 * columns, 0, 0, 1);
    }
}"""

_REPEAT = """\
template <typename T>
__aicore__ inline void Repeat(const LocalTensor<T>& dst, const LocalTensor<T>& src,
    const LocalTensor<T>& scratch, int64_t rows, int64_t columns, int64_t pitch, bool down,
    bool across)
{
    if (pitch == columns && down == across) {
        columns *= rows;
        rows = 1;
    }
    const bool isPacked = rows > 1 && pitch * sizeof(T) % BLOCK_BYTES != 0;
    if (isPacked && across) {
        PackRow(dst, src, scratch, rows, columns);
    } else if (isPacked) {
        PackColumn(dst, src, scratch, rows, columns);
    } else if (across) {
        RepeatRow(dst, src, rows, columns, pitch, down);
    } else {
        RepeatColumn(dst, src, scratch, rows, columns, pitch, down);
    }
}"""

_GATHER = """\
// Counts from 0. Each step sets one more bit: by a mask in the first block, and then by doubling.
__aicore__ inline void Count(const LocalTensor<float>& dst, int32_t count)
{
    Duplicate(dst, 0.0f, 8);
    uint64_t lanesWithBit[][2] = {{0xAA, 0}, {0xCC, 0}, {0xF0, 0}};
    for (int32_t bit = 0, done = 1; done < count; ++bit, done *= 2) {
        VECTOR_BARRIER
        if (done < 8) {
            Adds(dst, dst, static_cast<float>(done), lanesWithBit[bit], 1, {1, 1, 8, 8});
        } else {
            Adds(dst[done], dst, static_cast<float>(done), count < 2 * done ? count - done : done);
        }
    }
}

// Packs a box that lies in `src` by any strides. The offsets are sums of whole floats, and exact.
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
    Count(steps, count);
    Duplicate(offsets, 0.0f, count);
    // `steps` counts along an axis and all outside it. A step takes back what the inner one added.
    int32_t inner = 1, innerBytes = 0;
    for (int axis = rank - 1; axis >= 0; --axis) {
        if (sizes.at[axis] > 1) {
            if (inner > 1) {
                VECTOR_BARRIER
                Muls(steps, steps, 1.000001f / inner, count);  // never just below a whole number
                VECTOR_BARRIER
                Cast(steps, steps, RoundMode::CAST_FLOOR, count);
            }
            const int32_t bytes = strides.at[axis] * sizeof(T);
            VECTOR_BARRIER
            Axpy(offsets, steps, static_cast<float>(bytes - inner * innerBytes), count);
            inner = sizes.at[axis];
            innerBytes = bytes;
        }
    }
    VECTOR_BARRIER
    Cast(offsets.template ReinterpretCast<int32_t>(), offsets, RoundMode::CAST_RINT, count);
    VECTOR_BARRIER
    // Gather keeps its number of repeats in 8 bits, even where it takes a count.
    constexpr int32_t most = 255 * LANES;
    const auto places = offsets.template ReinterpretCast<uint32_t>();
    for (int32_t done = 0; done < count; done += most) {
        Gather(dst[done], src, places[done], 0, count - done < most ? count - done : most);
    }
}"""

_CASES = {
    "RepeatRow": [_COPY_BLOCKS, _REPEAT_ROW],
    "RepeatColumn": [_COPY_BLOCKS, _FILL_BLOCKS, _REPEAT_COLUMN],
    "GatherBox": [AXES, _GATHER],
    "PackRow": [_COPY_BLOCKS, AXES, _GATHER, _PACK_ROW],
    "PackColumn": [_FILL_BLOCKS, _PACK_COLUMN],
}
DEFINITIONS = _CASES | {"Repeat": [*(text for case in _CASES.values() for text in case), _REPEAT]}
"""For each function that a kernel calls: the text of those that it calls, and then its own."""
