/* Divides `index`, which is uint32_t or uint64_t, by an axis's size, and gives the remainder. */
template <typename Count> TD_SCALAR Count divide(Count &index, const td_axis &axis)
{
    Count high;
    if constexpr (sizeof(Count) == 4)
        high = __umulhi((uint32_t)index, (uint32_t)axis.multiplier);
    else
        high = (Count)__umul64hi(index, axis.multiplier);
    const Count whole = index;
    index = (high + index) >> (uint32_t)axis.shift;
    return whole - index * (Count)axis.size;
}
