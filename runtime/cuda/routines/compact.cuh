/* Keeps the elements at which a mask is set. A block counts its chunk, and in a second pass adds up the earlier counts.
 */
#include "cuda/device/group.cuh"
#include "cuda/routines/lines.h"

typedef td_compact_parameters Parameters;
constexpr uint32_t BLOCK_BITS = 8, RUN = 16, ROUND = RUN * TD_BLOCK_THREADS;

TD_SCALAR Run<uint8_t, RUN> load_mask(const Parameters &p, uint64_t place, uint64_t end)
{
    const uint8_t *mask = (const uint8_t *)p.mask + place;
    if (p.mask % RUN == 0 && place + RUN <= end)
        return *(const Run<uint8_t, RUN> *)mask;
    Run<uint8_t, RUN> run;
    UNROLLED
    for (uint32_t j = 0; j < RUN; j++)
        run.at[j] = place + j < end ? mask[j] : 0;
    return run;
}

TD_SCALAR uint32_t count_set(const Run<uint8_t, RUN> &run)
{
    uint32_t words[RUN / 4];
    memcpy(words, &run, RUN);
    return (words[0] + words[1] + words[2] + words[3]) * 0x01010101u >> 24;
}

extern "C" __global__ void __launch_bounds__(TD_BLOCK_THREADS) tide_kernel(const Parameters p)
{
    /* The kept places of a round are listed first, so that neighbouring threads write neighbouring results. */
    __shared__ uint16_t kept[ROUND];
    const uint64_t first = blockIdx.x * p.span, end = first + p.span < p.length ? first + p.span : p.length;
    uint64_t *totals = (uint64_t *)p.totals, count = 0;
    for (uint64_t place = first + threadIdx.x * RUN; p.totalling && place < end; place += ROUND)
        count += count_set(load_mask(p, place, end));
    for (uint32_t earlier = threadIdx.x; !p.totalling && earlier < blockIdx.x; earlier += TD_BLOCK_THREADS)
        count += totals[earlier];
    count = join_group(count, BLOCK_BITS, Add());
    if (p.totalling && threadIdx.x == 0)
        totals[blockIdx.x] = count;

    for (uint64_t round = first; !p.totalling && round < end; round += ROUND) {
        const Run<uint8_t, RUN> mask = load_mask(p, round + threadIdx.x * RUN, end);
        const uint32_t own = count_set(mask);
        Run<uint32_t, 1> through = {{own}};
        const uint32_t total = scan_group(through, BLOCK_BITS, 0u, Add());
        uint32_t slot = through.at[0] - own;
        UNROLLED
        for (uint32_t j = 0; j < RUN; j++)
            if (mask.at[j])
                kept[slot++] = (uint16_t)(threadIdx.x * RUN + j);
        __syncthreads();
        for (slot = threadIdx.x; slot < total; slot += TD_BLOCK_THREADS)
            ((T *)p.out)[count + slot] = p.in ? ((const T *)p.in)[round + kept[slot]] : (T)(round + kept[slot] + 1);
        count += total;
    }
}
