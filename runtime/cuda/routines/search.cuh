/* A binary search for each thread. */
#include "cuda/routines/lines.h"
#include "kernel/keys.h"

typedef td_search_parameters Parameters;

extern "C" __global__ void __launch_bounds__(TD_BLOCK_THREADS) tide_kernel(const Parameters p)
{
    const uint64_t i = (uint64_t)blockIdx.x * TD_BLOCK_THREADS + threadIdx.x;
    if (i >= p.all)
        return;
    const T value = ((const T *)p.values)[i],
            *sorted = (const T *)p.sorted + (p.count < p.all ? i / p.count * p.length : 0);
    uint64_t low = 0, high = p.length;
    while (low < high) {
        const uint64_t middle = (low + high) / 2;
        const T element = sorted[middle];
        if (p.right ? !TD_COMES_BEFORE(value, element) : TD_COMES_BEFORE(element, value))
            low = middle + 1;
        else
            high = middle;
    }
    ((int64_t *)p.places)[i] = (int64_t)low + 1;
}
