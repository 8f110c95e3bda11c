// Scales the sums of `terms` terms to `allTerms`, and fills `weights` with `terms`. Dividing first
// keeps the mean of equal terms exact.
__aicore__ inline void Extrapolate(const LocalTensor<float>& sums,
    const LocalTensor<float>& weights, int32_t count, int64_t terms, int64_t allTerms)
{
    Duplicate(weights, static_cast<float>(terms), count);
    @vector_barrier@
    Div(sums, sums, weights, count);
    @vector_barrier@
    Muls(sums, sums, static_cast<float>(allTerms), count);
}
