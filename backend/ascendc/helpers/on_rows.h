// Runs @instruction@ on rows that are `pitch` elements apart. Either source may be broadcast.
template <typename T>
__aicore__ inline void @instruction@Rows(const LocalTensor<T>& dst, const Source<T>& a,
    const Source<T>& b, int64_t rows, int64_t columns, int64_t pitch)
{
    for (RowCalls<T> call(a, b, rows, columns, pitch); call.Next();) {
        @instruction@(call.Part({dst}), call.Part(a), call.Part(b), call.mask, call.repeats,
            call.Strides({dst}, a, b));
    }
}
