/* The products that are not for cuBLAS: those of tiny matrices, an element to a thread, and of integers, in tiles. */
#include "cuda/routines/product.h"
/* It needs the header above. */
#include "cuda/device/slabs.cuh"

typedef td_product_parameters Parameters;

typedef Either<SETTINGS[TD_PRODUCT_WIDE] != 0, uint64_t, uint32_t>::Type Count;

TD_SCALAR Sum widen(T x)
{
    if constexpr (DTYPE == dtype_float16)
        return (Sum)td_from_float16((uint16_t)x);
    else if constexpr (DTYPE == dtype_bfloat16)
        return (Sum)td_from_bfloat16((uint16_t)x);
    else
        return (Sum)x;
}

TD_SCALAR T narrow(Sum x)
{
    if constexpr (DTYPE == dtype_float16)
        return (T)td_to_float16((float)x);
    else if constexpr (DTYPE == dtype_bfloat16)
        return (T)td_to_bfloat16((float)x);
    else
        return (T)x;
}

/* An element or a tile, and the matrices that it is of. */
struct Place {
    const T *a, *b;
    T *c;
    int64_t row, column;
};

TD_SCALAR Place locate(const Parameters &p, Count index)
{
    Place at = {(const T *)p.a, (const T *)p.b, (T *)p.c, 0, 0};
    at.column = (int64_t)divide(index, p.across);
    at.row = (int64_t)divide(index, p.down);
    UNROLLED
    for (int axis = 0; axis < TD_PRODUCT_BATCH_DIMS; axis++) {
        if (axis >= p.rank)
            break;
        const int64_t position = (int64_t)divide(index, p.batch[axis].divider);
        at.a += position * p.batch[axis].a;
        at.b += position * p.batch[axis].b;
        at.c += position * p.batch[axis].c;
    }
    return at;
}

TD_SCALAR void compute_element(const Parameters &p)
{
    const Count index = (Count)blockIdx.x * TD_BLOCK_THREADS + threadIdx.x;
    if (index >= p.count)
        return;
    const Place at = locate(p, index);
    const T *a = at.a + at.row * p.a_row, *b = at.b + at.column * p.b_column;
    Sum total = 0;
    _Pragma("unroll 4") for (int64_t k = 0; k < p.depth; k++) total =
        add_product(total, widen(a[k * p.a_column]), widen(b[k * p.b_row]));
    at.c[at.row * p.c_row + at.column] = narrow(total);
}

/* Loads STEP of the depth for each of a tile's rows or columns, with neighbouring threads along the shorter stride. */
TD_SCALAR void load_slab(Slab &slab, const T *from, int64_t lines, int64_t line_stride, int64_t depth,
                         int64_t depth_stride)
{
    const bool along_depth = depth_stride < line_stride;
    UNROLLED
    for (int first = 0; first < STEP * TD_PRODUCT_TILE; first += TD_BLOCK_THREADS) {
        const int i = first + (int)threadIdx.x;
        const int line = along_depth ? i / STEP : i % TD_PRODUCT_TILE, k = along_depth ? i % STEP : i / TD_PRODUCT_TILE;
        slab[k][line] = line < lines && k < depth ? widen(from[line * line_stride + k * depth_stride]) : (Sum)0;
    }
}

TD_SCALAR void compute_tile(const Parameters &p)
{
    __shared__ Slab a, b;
    const Place at = locate(p, (Count)blockIdx.x);
    const int64_t top = at.row * TD_PRODUCT_TILE, left = at.column * TD_PRODUCT_TILE;
    const int row = (int)threadIdx.x / SIDE, column = (int)threadIdx.x % SIDE;
    Sum totals[SHARE][SHARE] = {};
    for (int64_t k = 0; k < p.depth; k += STEP) {
        load_slab(a, at.a + top * p.a_row + k * p.a_column, p.rows - top, p.a_row, p.depth - k, p.a_column);
        load_slab(b, at.b + left * p.b_column + k * p.b_row, p.columns - left, p.b_column, p.depth - k, p.b_row);
        __syncthreads();
        add_slabs(totals, a, b, row, column);
        __syncthreads();
    }
    UNROLLED
    for (int i = 0; i < SHARE * SHARE; i++) {
        const int64_t r = top + row + i / SHARE * SIDE, c = left + column + i % SHARE * SIDE;
        if (r < p.rows && c < p.columns)
            at.c[r * p.c_row + c] = narrow(totals[i / SHARE][i % SHARE]);
    }
}

extern "C" __global__ void __launch_bounds__(TD_BLOCK_THREADS) tide_kernel(const Parameters p)
{
    if constexpr (SETTINGS[TD_PRODUCT_TILED] != 0)
        compute_tile(p);
    else
        compute_element(p);
}
