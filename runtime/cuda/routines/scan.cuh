/* Running sums, or with setting 0 products. A group takes a chunk of a line, a run to each thread at a time. */
#include "cuda/device/group.cuh"
#include "cuda/routines/lines.h"

typedef td_line_parameters Parameters;
constexpr bool MULTIPLIES = SETTINGS[0];

template <bool INTEGER> struct Wide {
    typedef double Type;
};
template <> struct Wide<true> {
    typedef uint64_t Type;
};
typedef Wide<DTYPE == dtype_int64>::Type Total;

struct Join {
    TD_SCALAR Total operator()(Total a, Total b) const
    {
        return MULTIPLIES ? a * b : a + b;
    }
};

TD_SCALAR Run<T, TD_RUN> load_run(const Parameters &p, const T *line, uint64_t place, uint64_t end, T nothing)
{
    if (p.packed && place < end)
        return *(const Run<T, TD_RUN> *)(line + place);
    Run<T, TD_RUN> run;
    UNROLLED
    for (int j = 0; j < TD_RUN; j++)
        run.at[j] = place + j < end ? line[(place + j) * p.inner] : nothing;
    return run;
}

TD_SCALAR void store_run(const Parameters &p, T *line, uint64_t place, uint64_t end, Run<T, TD_RUN> run)
{
    if (p.packed && place < end) {
        *(Run<T, TD_RUN> *)(line + place) = run;
        return;
    }
    UNROLLED
    for (int j = 0; j < TD_RUN; j++)
        if (place + j < end)
            line[(place + j) * p.inner] = run.at[j];
}

extern "C" __global__ void __launch_bounds__(TD_BLOCK_THREADS) tide_kernel(const Parameters p)
{
    const Join join = Join();
    const Total nothing = MULTIPLIES ? (Total)1 : (Total)-0.0;
    const uint32_t bits = (uint32_t)p.bits, lane = threadIdx.x & ((1u << bits) - 1);
    const uint64_t group = ((uint64_t)blockIdx.x * TD_BLOCK_THREADS + threadIdx.x) >> bits;
    const uint64_t chunk = p.chunks > 1 ? group / p.lines : 0, line = group - chunk * p.lines;
    const bool exists = group < p.lines * p.chunks;
    const uint64_t origin = p.inner > 1 ? line / p.inner * p.length * p.inner + line % p.inner : line * p.length;
    const uint64_t first = chunk * p.span, end = !exists ? 0 : first + p.span < p.length ? first + p.span : p.length;
    Total *totals = (Total *)p.totals, base = nothing, carry = nothing;
    for (uint64_t earlier = 0; exists && !p.totalling && earlier < chunk; earlier++)
        base = join(base, totals[earlier * p.lines + line]);

    Run<T, TD_RUN> next = load_run(p, (const T *)p.in + origin, first + lane * TD_RUN, end, (T)nothing);
    for (uint64_t done = 0; done < p.span; done += TD_RUN << bits) {
        const uint64_t place = first + done + lane * TD_RUN;
        Run<T, TD_RUN> run = next;
        next = load_run(p, (const T *)p.in + origin, place + (TD_RUN << bits), end, (T)nothing);
        /* A thread that is alone goes strictly in order. */
        const Total before = bits == 0 ? nothing : carry;
        Run<Total, TD_RUN> sums;
        UNROLLED
        for (int j = 0; j < TD_RUN; j++)
            sums.at[j] = join(j > 0 ? sums.at[j - 1] : bits == 0 ? carry : nothing, (Total)run.at[j]);
        carry = join(before, scan_group(sums, bits, nothing, join));
        UNROLLED
        for (int j = 0; j < TD_RUN; j++)
            run.at[j] = (T)join(base, join(before, sums.at[j]));
        if (!p.totalling)
            store_run(p, (T *)p.out + origin, place, end, run);
    }
    if (p.totalling && exists && lane == 0)
        totals[group] = carry;
}
