/*
 * Work shared by a group: 2^bits neighbouring threads of a block. Every thread of the block must make each call, with
 * the same `bits`.
 */
enum { WARPS = TD_BLOCK_THREADS / TD_WARP };

template <typename Type, int COUNT> struct __align__(COUNT * sizeof(Type) < 16 ? COUNT * sizeof(Type) : 16) Run
{
    Type at[COUNT];
};

/* Gives every thread of the group the same result. */
template <typename Type, typename Join> TD_SCALAR Type join_group(Type value, uint32_t bits, Join join)
{
    __shared__ Type of_warps[WARPS];
    const uint32_t size = 1u << bits, warps = size / TD_WARP;
    for (uint32_t gap = 1; gap < size && gap < TD_WARP; gap *= 2)
        value = join(value, __shfl_xor_sync(0xffffffffu, value, gap));
    if (size <= TD_WARP)
        return value;
    if (threadIdx.x % TD_WARP == 0)
        of_warps[threadIdx.x / TD_WARP] = value;
    __syncthreads();
    const uint32_t first = threadIdx.x / TD_WARP & ~(warps - 1);
    value = of_warps[first];
    for (uint32_t warp = 1; warp < warps; warp++)
        value = join(value, of_warps[first + warp]);
    __syncthreads();
    return value;
}

/*
 * Turns each thread's running totals into the group's, and gives the group's total. At each level an earlier total is
 * joined to every later value, rather than to other totals first, so that sums of terms that are 0 or more never fall.
 */
template <typename Type, int COUNT, typename Join>
TD_SCALAR Type scan_group(Run<Type, COUNT> &run, uint32_t bits, Type nothing, Join join)
{
    __shared__ Type of_warps[WARPS];
    const uint32_t size = 1u << bits, warps = size / TD_WARP;
    Type total = run.at[COUNT - 1];
    for (uint32_t gap = 1; gap < size && gap < TD_WARP; gap *= 2) {
        const Type other = __shfl_xor_sync(0xffffffffu, total, gap), before = threadIdx.x & gap ? other : nothing;
        UNROLLED
        for (int j = 0; j < COUNT; j++)
            run.at[j] = join(before, run.at[j]);
        total = join(total, other);
    }
    if (size <= TD_WARP)
        return total;
    if (threadIdx.x % TD_WARP == 0)
        of_warps[threadIdx.x / TD_WARP] = total;
    __syncthreads();
    const uint32_t own = threadIdx.x / TD_WARP, first = own & ~(warps - 1);
    Type before = total = nothing;
    for (uint32_t warp = first; warp < first + warps; warp++) {
        before = warp == own ? total : before;
        total = join(total, of_warps[warp]);
    }
    __syncthreads();
    UNROLLED
    for (int j = 0; j < COUNT; j++)
        run.at[j] = join(before, run.at[j]);
    return total;
}

struct Add {
    template <typename Type> TD_SCALAR Type operator()(Type a, Type b) const
    {
        return a + b;
    }
};
