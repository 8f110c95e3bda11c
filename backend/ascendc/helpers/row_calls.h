// A source of an instruction on rows. `down` and `across` say whether it varies from row to row,
// and along a row. If it is constant along a row, it holds one block for each row.
template <typename T>
struct Source {
    LocalTensor<T> tile;
    bool down = true, across = true;
};

template <typename T>
__aicore__ inline Source<T> OneRow(const LocalTensor<T>& tile) { return {tile, false, true}; }

template <typename T>
__aicore__ inline Source<T> OneColumn(const LocalTensor<T>& tile) { return {tile, true, false}; }

template <typename T>
__aicore__ inline Source<T> OneElement(const LocalTensor<T>& tile) { return {tile, false, false}; }

// Cuts an instruction on rows into calls. A call has up to 255 repeats of 8 blocks, and its strides
// count blocks in 8 bits. A stride of 0 broadcasts a source.
template <typename T>
struct RowCalls {
    static constexpr int64_t block = @block_bytes@ / sizeof(T), lanes = 8 * block;
    // The repeats of a call run along one row, or down the rows. If rows are shorter than a repeat,
    // each repeat takes one block of 8 rows.
    enum Way { kAlong, kDown, kAcrossRows } way = kAlong;
    int64_t rows, columns, step;
    int64_t row = 0, column = 0, height = 0, width = 0;  // This is the current call's part.
    uint64_t mask = 0;
    uint8_t repeats = 0;

    __aicore__ inline RowCalls(
        const Source<T>& a, const Source<T>& b, int64_t rowCount, int64_t length, int64_t pitch)
        : rows(rowCount), columns(length), step(pitch / block)
    {
        const int64_t callsInARow = 1 + (columns > lanes && columns % lanes != 0);
        if (a.down == a.across && b.down == b.across) {
            columns += (rows - 1) * pitch;
            rows = 1;
        } else if (step < 8 && rows >= 8) {
            way = kAcrossRows;
        } else if (step <= 255 && (columns + lanes - 1) / lanes < rows * callsInARow) {
            way = kDown;
        }
    }

    // Moves to the next call, and returns whether there is one.
    __aicore__ inline bool Next()
    {
        column += width;
        if (column >= columns) {
            row += height;
            column = 0;
        }
        const int64_t below = rows - row, beside = columns - column;
        int64_t wanted = below;
        mask = beside < lanes ? beside : lanes;
        if (way == kAlong) {
            wanted = beside < lanes ? 1 : beside / lanes;
        } else if (way == kAcrossRows) {
            mask = below < 8 ? below * block : lanes;
            wanted = below < 8 ? 1 : below / 8;
        }
        repeats = wanted < 255 ? wanted : 255;
        height = way == kAlong ? 1 : way == kDown ? repeats : repeats * mask / block;
        width = way == kAlong ? repeats * mask : way == kDown ? mask : block;
        return below > 0;
    }

    __aicore__ inline LocalTensor<T> Part(const Source<T>& of) const
    {
        return of.tile[row * RowStride(of) * block + (of.across ? column : 0)];
    }

    __aicore__ inline BinaryRepeatParams Strides(
        const Source<T>& dst, const Source<T>& a, const Source<T>& b) const
    {
        return {BlockStride(dst), BlockStride(a), BlockStride(b), RepeatStride(dst),
            RepeatStride(a), RepeatStride(b)};
    }

    __aicore__ inline int64_t RowStride(const Source<T>& of) const
    {
        return !of.down ? 0 : of.across ? step : 1;
    }

    __aicore__ inline uint8_t BlockStride(const Source<T>& of) const
    {
        return way == kAcrossRows ? RowStride(of) : of.across;
    }

    __aicore__ inline uint8_t RepeatStride(const Source<T>& of) const
    {
        return way == kAlong ? 8 * of.across : way == kDown ? RowStride(of) : 8 * RowStride(of);
    }
};
