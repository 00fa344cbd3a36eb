/* A convolution as a product whose operands are gathered as they are loaded. Each sum has one order, and no atomics. */
#include "cuda/routines/product.h"
#include "kernel/windows.h"
/* These need the headers above. */
#include "cuda/device/slabs.cuh"
#include "cuda/routines/convolve.h"

typedef td_convolve_parameters Parameters;
typedef Either<SETTINGS[TD_CONVOLVE_WIDE] != 0, uint64_t, uint32_t>::Type Count;
typedef Either<SETTINGS[TD_CONVOLVE_WIDE] != 0, int64_t, int32_t>::Type Index;

constexpr int UNKNOWN = SETTINGS[TD_CONVOLVE_UNKNOWN];

/* A pixel of an image, or a tap of a channel or a filter. */
struct Point {
    Index outer, y, x;
};

TD_SCALAR Point split(Count index, const td_axis &rows, const td_axis &columns)
{
    const Index x = (Index)divide(index, columns), y = (Index)divide(index, rows);
    return {(Index)index, y, x};
}

TD_SCALAR Point pixel_at(const Parameters &p, Index index)
{
    return split((Count)index, p.pixel_rows, p.pixel_columns);
}

TD_SCALAR Point tap_at(const Parameters &p, Index index)
{
    return split((Count)index, p.tap_rows, p.tap_columns);
}

TD_SCALAR T &element(const td_images &x, Index image, Index channel, Index y, Index column)
{
    return (
        (T *)x.data)[image * (Index)x.image + channel * (Index)x.channel + y * (Index)x.row + column * (Index)x.column];
}

/* Where a tap of an output lies in the input. False if that is padding. */
TD_SCALAR bool reach(const td_slide &s, Index output, Index tap, Index &input)
{
    input = output * (Index)s.stride + tap * (Index)s.dilation - (Index)s.padding;
    return (Count)input < (Count)s.inputs;
}

/* Which output has an input under a tap. False if none has. */
TD_SCALAR bool reach_back(const td_slide &s, const td_axis &stride, Index input, Index tap, Index &output)
{
    const Index start = input + (Index)s.padding - tap * (Index)s.dilation;
    Count steps = start < 0 ? 0 : (Count)start;
    const bool is_whole = divide(steps, stride) == 0;
    output = (Index)steps;
    return start >= 0 && is_whole && output < (Index)s.outputs;
}

/* A place along the depth, and one along the columns. */
TD_SCALAR Point depth_at(const Parameters &p, Index k)
{
    return UNKNOWN == TD_FIND_WEIGHT ? pixel_at(p, k) : tap_at(p, k);
}

TD_SCALAR Point column_at(const Parameters &p, Index column)
{
    return UNKNOWN == TD_FIND_WEIGHT ? tap_at(p, column) : pixel_at(p, column);
}

TD_SCALAR T left_operand(const Parameters &p, Index group, Index row, Point k)
{
    const Index filters = group * (Index)p.c.filters;
    if constexpr (UNKNOWN == TD_FIND_OUTPUT)
        return element(p.c.weight, filters + row, k.outer, k.y, k.x);
    else if constexpr (UNKNOWN == TD_FIND_INPUT)
        return element(p.c.weight, filters + k.outer, row, k.y, k.x);
    else
        return element(p.c.output, k.outer, filters + row, k.y, k.x);
}

TD_SCALAR T right_operand(const Parameters &p, Index group, Point k, Point column)
{
    const Point pixel = UNKNOWN == TD_FIND_WEIGHT ? k : column, tap = UNKNOWN == TD_FIND_WEIGHT ? column : k;
    Index y, x;
    if constexpr (UNKNOWN == TD_FIND_INPUT)
        return reach_back(p.c.down, p.down_stride, pixel.y, tap.y, y) &&
                       reach_back(p.c.across, p.across_stride, pixel.x, tap.x, x)
                   ? element(p.c.output, pixel.outer, group * (Index)p.c.filters + tap.outer, y, x)
                   : (T)0;
    else
        return reach(p.c.down, pixel.y, tap.y, y) && reach(p.c.across, pixel.x, tap.x, x)
                   ? element(p.c.input, pixel.outer, group * (Index)p.c.channels + tap.outer, y, x)
                   : (T)0;
}

/* An element or a tile, and the part of the depth that it sums. */
struct Place {
    Index row, column, group, chunk, first, end;
};

TD_SCALAR Place locate(const Parameters &p, Count index)
{
    const Index column = (Index)divide(index, p.across), row = (Index)divide(index, p.down);
    const Index group = (Index)divide(index, p.groups), first = (Index)index * (Index)p.chunk;
    const Index left = (Index)p.depth - first;
    return {row, column, group, (Index)index, first, first + (left < (Index)p.chunk ? left : (Index)p.chunk)};
}

TD_SCALAR void store(const Parameters &p, const Place &at, Index row, Point column, T total)
{
    row += at.group * (Index)p.rows;
    if constexpr (UNKNOWN == TD_FIND_OUTPUT)
        element(p.c.output, column.outer, row, column.y, column.x) =
            p.c.bias ? total + ((const T *)p.c.bias)[row] : total;
    else if constexpr (UNKNOWN == TD_FIND_INPUT)
        element(p.c.input, column.outer, row, column.y, column.x) = total;
    else
        (&element(p.c.weight, row, column.outer, column.y, column.x))[at.chunk * p.chunk_step] = total;
}

/* With few rows a thread sums an element. A weight's depth is along the pixels, so there a warp shares it. */
TD_SCALAR void compute_element(const Parameters &p)
{
    constexpr int TEAM = UNKNOWN == TD_FIND_WEIGHT ? TD_WARP : 1;
    const Count index = (Count)blockIdx.x * (TD_BLOCK_THREADS / TEAM) + threadIdx.x / TEAM;
    if (index >= p.count)
        return;
    const Place at = locate(p, index);
    const Point column = column_at(p, at.column);
    T total = 0;
    for (Index k = at.first + (Index)(threadIdx.x % TEAM); k < at.end; k += TEAM) {
        const Point term = depth_at(p, k);
        total = add_product(total, left_operand(p, at.group, at.row, term), right_operand(p, at.group, term, column));
    }
    if constexpr (TEAM > 1)
        for (int gap = 1; gap < TEAM; gap *= 2)
            total += __shfl_xor_sync(0xffffffffu, total, gap);
    if (threadIdx.x % TEAM == 0)
        store(p, at, at.row, column, total);
}

/* Neighbouring threads load along the depth, except where the columns are pixels, which are neighbours in memory. */
TD_SCALAR void load_slabs(const Parameters &p, const Place &at, Index first, Slab &a, Slab &b)
{
    const int k = (int)threadIdx.x % STEP;
    const Point term = depth_at(p, first + k);
    UNROLLED
    for (int done = 0; done < STEP * TD_PRODUCT_TILE; done += TD_BLOCK_THREADS) {
        const int i = done + (int)threadIdx.x, line = i / STEP;
        const Index row = at.row * TD_PRODUCT_TILE + line;
        a[k][line] = row < (Index)p.rows && first + k < at.end ? left_operand(p, at.group, row, term) : (T)0;
        const int b_line = UNKNOWN == TD_FIND_WEIGHT ? line : i % TD_PRODUCT_TILE;
        const int b_k = UNKNOWN == TD_FIND_WEIGHT ? k : i / TD_PRODUCT_TILE;
        const Index column = at.column * TD_PRODUCT_TILE + b_line;
        b[b_k][b_line] = column < (Index)p.columns && first + b_k < at.end
                             ? right_operand(p, at.group, depth_at(p, first + b_k), column_at(p, column))
                             : (T)0;
    }
}

TD_SCALAR void compute_tile(const Parameters &p)
{
    __shared__ Slab a, b;
    const Place at = locate(p, (Count)blockIdx.x);
    const int row = (int)threadIdx.x / SIDE, column = (int)threadIdx.x % SIDE;
    T totals[SHARE][SHARE] = {};
    for (Index k = at.first; k < at.end; k += STEP) {
        load_slabs(p, at, k, a, b);
        __syncthreads();
        add_slabs(totals, a, b, row, column);
        __syncthreads();
    }
    UNROLLED
    for (int i = 0; i < SHARE * SHARE; i++) {
        const Index r = at.row * TD_PRODUCT_TILE + row + i % SHARE * SIDE;
        const Index c = at.column * TD_PRODUCT_TILE + column + i / SHARE * SIDE;
        if (r < (Index)p.rows && c < (Index)p.columns)
            store(p, at, r, column_at(p, c), totals[i % SHARE][i / SHARE]);
    }
}

extern "C" __global__ void __launch_bounds__(TD_BLOCK_THREADS, 1) tide_kernel(const Parameters p)
{
    if constexpr (SETTINGS[TD_CONVOLVE_TILED] != 0)
        compute_tile(p);
    else
        compute_element(p);
}
