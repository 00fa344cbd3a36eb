/* Softmax along contiguous rows. A group keeps the start of its row in registers, and reads any rest three times. */
#include "cuda/device/group.cuh"
#include "cuda/routines/lines.h"

typedef td_line_parameters Parameters;
constexpr int KEPT = TD_SOFTMAX_RUNS * TD_RUN;

/* It passes over NaN, which reaches every result through the sum. */
struct Larger {
    TD_SCALAR T operator()(T a, T b) const
    {
        return b > a ? b : a;
    }
};

TD_SCALAR T exponential(T x)
{
    return sizeof(T) == 4 ? (T)td_expf((float)x) : (T)exp((double)x);
}

/* Where a thread's `i`th element is. Neighbouring threads take neighbouring runs, or else neighbouring elements. */
TD_SCALAR uint32_t place_of(const Parameters &p, uint32_t lane, int i)
{
    return p.packed ? (lane + (i / TD_RUN << p.bits)) * TD_RUN + i % TD_RUN : lane + (i << p.bits);
}

extern "C" __global__ void __launch_bounds__(TD_BLOCK_THREADS) tide_kernel(const Parameters p)
{
    const uint32_t bits = (uint32_t)p.bits, lanes = 1u << bits, lane = threadIdx.x & (lanes - 1);
    const uint64_t row = ((uint64_t)blockIdx.x * TD_BLOCK_THREADS + threadIdx.x) >> bits;
    const uint32_t length = row < p.lines ? (uint32_t)p.length : 0, rest = lane + (KEPT << bits);
    const T *in = (const T *)p.in + row * p.length;
    T *out = (T *)p.out + row * p.length;

    Run<T, TD_RUN> runs[TD_SOFTMAX_RUNS];
    UNROLLED
    for (int i = 0; i < KEPT; i++) {
        const uint32_t place = place_of(p, lane, i);
        if (!p.packed || place >= length)
            runs[i / TD_RUN].at[i % TD_RUN] = place < length ? in[place] : -(T)INFINITY;
        else if (i % TD_RUN == 0)
            runs[i / TD_RUN] = *(const Run<T, TD_RUN> *)(in + place);
    }
    T largest = -(T)INFINITY;
    UNROLLED
    for (int i = 0; i < KEPT; i++)
        largest = Larger()(largest, runs[i / TD_RUN].at[i % TD_RUN]);
    for (uint32_t place = rest; place < length; place += lanes)
        largest = Larger()(largest, in[place]);
    largest = join_group(largest, bits, Larger());

    double sum = 0;
    UNROLLED
    for (int i = 0; i < TD_SOFTMAX_RUNS; i++) {
        T part = 0;
        UNROLLED
        for (int j = 0; j < TD_RUN; j++) {
            const T shifted = runs[i].at[j] - largest, raised = exponential(shifted);
            runs[i].at[j] = p.logarithm ? shifted : raised;
            part += raised;
        }
        sum += part;
    }
    for (uint32_t place = rest; place < length; place += lanes)
        sum += exponential(in[place] - largest);
    const T total = (T)join_group(sum, bits, Add()), by = p.logarithm ? (T)log(total) : 1 / total;

    UNROLLED
    for (int i = 0; i < KEPT; i++) {
        const uint32_t place = place_of(p, lane, i);
        T &value = runs[i / TD_RUN].at[i % TD_RUN];
        value = p.logarithm ? value - by : value * by;
        if (!p.packed && place < length)
            out[place] = value;
        else if (i % TD_RUN == TD_RUN - 1 && place < length)
            *(Run<T, TD_RUN> *)(out + place - (TD_RUN - 1)) = runs[i / TD_RUN];
    }
    for (uint32_t place = rest; place < length; place += lanes)
        out[place] = p.logarithm ? in[place] - largest - by : exponential(in[place] - largest) * by;
}
