/* Pooling. Going backward, an input looks for the windows that it is in, so that nothing is added atomically. */
#include "kernel/windows.h"
/* It needs the header above. */
#include "cuda/routines/convolve.h"

constexpr bool MAXIMA = SETTINGS[0] != 0, BACKWARD = SETTINGS[1] != 0;

struct Pixel {
    int64_t image, channel, y, x;
};

TD_SCALAR T &element(const td_images &images, const Pixel &at, int64_t y, int64_t x)
{
    return (
        (T *)images.data)[at.image * images.image + at.channel * images.channel + y * images.row + x * images.column];
}

/* The first of equals wins, and the last NaN. False if the window is all padding. */
TD_SCALAR bool find_maximum(const td_pooling &p, const td_span &rows, const td_span &columns, Pixel &found)
{
    T best = -INFINITY;
    found.y = rows.first;
    found.x = columns.first;
    for (int64_t y = rows.first; y < rows.end; y += p.down.dilation)
        for (int64_t x = columns.first; x < columns.end; x += p.across.dilation) {
            const T rank = element(p.ranks, found, y, x);
            if (rank > best || rank != rank) {
                best = rank;
                found.y = y;
                found.x = x;
            }
        }
    return rows.first < rows.end && columns.first < columns.end;
}

TD_SCALAR T pool_window(const td_pooling &p, Pixel at)
{
    const td_span rows = td_pooling_span(&p, &p.down, at.y), columns = td_pooling_span(&p, &p.across, at.x);
    if constexpr (MAXIMA) {
        const T nothing = p.ranks.data == p.input.data ? (T)-INFINITY : (T)0;
        return find_maximum(p, rows, columns, at) ? element(p.input, at, at.y, at.x) : nothing;
    } else {
        double total = 0;
        for (int64_t y = rows.first; y < rows.end; y++)
            for (int64_t x = columns.first; x < columns.end; x++)
                total += element(p.input, at, y, x);
        return (T)(total / ((double)rows.counted * (double)columns.counted));
    }
}

/* The outputs whose windows reach from an input or before, to it or beyond. */
TD_SCALAR td_span outputs_over(const td_pooling &p, const td_slide &s, int64_t input)
{
    if (p.kind == TD_POOL_ADAPTIVE)
        return {input * s.outputs / s.inputs, ((input + 1) * s.outputs - 1) / s.inputs + 1, 0};
    const int64_t latest = input + s.padding, earliest = latest - (s.taps - 1) * s.dilation;
    const int64_t end = latest / s.stride + 1;
    return {earliest > 0 ? (earliest - 1) / s.stride + 1 : 0, end < s.outputs ? end : s.outputs, 0};
}

TD_SCALAR T collect_shares(const td_pooling &p, const Pixel &at)
{
    const td_span down = outputs_over(p, p.down, at.y), across = outputs_over(p, p.across, at.x);
    T total = 0;
    for (int64_t y = down.first; y < down.end; y++)
        for (int64_t x = across.first; x < across.end; x++) {
            const td_span rows = td_pooling_span(&p, &p.down, y), columns = td_pooling_span(&p, &p.across, x);
            Pixel found = at;
            if constexpr (!MAXIMA)
                total += element(p.output, at, y, x) / ((T)rows.counted * (T)columns.counted);
            else if (find_maximum(p, rows, columns, found) && found.y == at.y && found.x == at.x)
                total += element(p.output, at, y, x);
        }
    return total;
}

extern "C" __global__ void __launch_bounds__(TD_BLOCK_THREADS, 1) tide_kernel(const td_pool_parameters p)
{
    uint64_t index = (uint64_t)blockIdx.x * TD_BLOCK_THREADS + threadIdx.x;
    if (index >= p.count)
        return;
    Pixel at;
    at.x = (int64_t)divide(index, p.columns);
    at.y = (int64_t)divide(index, p.rows);
    at.channel = (int64_t)divide(index, p.channels);
    at.image = (int64_t)index;
    if constexpr (BACKWARD)
        element(p.pooling.input, at, at.y, at.x) = collect_shares(p.pooling, at);
    else
        element(p.pooling.output, at, at.y, at.x) = pool_window(p.pooling, at);
}
