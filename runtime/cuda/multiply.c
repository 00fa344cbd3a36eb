/* Products on a GPU: which of cuBLAS, the product routine and a fold computes one. */
#include "cuda/algebra.h"
#include "cuda/routines/product.h"

_Static_assert((int)TD_PRODUCT_BATCH_DIMS == (int)TD_MAX_BATCH_DIMS, "the routine takes any batch");

/* Up to this size, most of a tile of cuBLAS's or of the routine's would be padding. */
enum { TINY = 16 };

static tide_status run_routine(td_gpu *gpu, tide_context *ctx, const td_product *p, bool tiled)
{
    int64_t side = tiled ? TD_PRODUCT_TILE : 1;
    int64_t down = td_ceil_div(p->rows, side), across = td_ceil_div(p->columns, side);
    int64_t count = td_batch_count(p) * down * across;
    bool wide = count > INT32_MAX - TD_BLOCK_THREADS;
    td_product_parameters parameters = {p->a.data,
                                        p->b.data,
                                        p->c.data,
                                        p->rows,
                                        p->columns,
                                        p->depth,
                                        p->a.row,
                                        p->a.column,
                                        p->b.row,
                                        p->b.column,
                                        p->c.row,
                                        (uint64_t)count,
                                        td_divider_for(across, wide),
                                        td_divider_for(down, wide),
                                        .rank = p->rank};
    for (int axis = 0; axis < p->rank; axis++)
        parameters.batch[p->rank - 1 - axis] = (td_product_axis){
            td_divider_for(p->sizes[axis], wide), p->a.strides[axis], p->b.strides[axis], p->c.strides[axis]};
    td_routine routine = {"product", (uint8_t)p->dtype, {[TD_PRODUCT_TILED] = tiled, [TD_PRODUCT_WIDE] = wide}};
    return td_gpu_run_routine(gpu, ctx, &routine, tiled ? count : td_ceil_div(count, TD_BLOCK_THREADS), &parameters);
}

/* The space is the batch, the rows, the columns and the depth. A fold shares a long depth out among threads. */
static tide_status run_as_fold(td_gpu *gpu, tide_context *ctx, const td_product *p)
{
    td_shape space = {.rank = p->rank + 3};
    for (int axis = 0; axis < space.rank; axis++)
        space.at[axis] =
            td_dim_of(axis < p->rank ? p->sizes[axis] : (int64_t[]){p->rows, p->columns, p->depth}[axis - p->rank]);
    td_kernel kernel, *k = &kernel;
    td_kernel_start(k, td_shape_dims(&space), p->device);
    int rows = p->rank, columns = rows + 1, depth = rows + 2;
    int a = td_add_matrices(k, &p->a, p->rank, p->dtype), b = td_add_matrices(k, &p->b, p->rank, p->dtype);
    k->operands[a].strides[columns] = k->operands[b].strides[rows] = 0;
    k->operands[a].strides[depth] = p->a.column;
    k->operands[b].strides[depth] = p->b.row;
    tide_dtype dtype = td_arithmetic_dtype(p->dtype);
    td_value left = td_emit_cast(k, td_emit_load(k, a), dtype), right = td_emit_cast(k, td_emit_load(k, b), dtype);
    td_value sum = td_emit_fold(k, TD_FOLD_sum, TD_EMIT(k, mul, left, right));
    td_start_finish(k, (td_axes)1 << depth);
    td_emit_store(k, td_add_matrices(k, &p->c, p->rank, p->dtype), td_emit_result(k, sum, 0));
    return gpu->table.run(&gpu->table, ctx, k);
}

static tide_status multiply(td_gpu *gpu, tide_context *ctx, td_product *p)
{
    bool thin = td_min(p->rows, p->columns) <= TINY, can_fold = p->rank + 3 <= TIDE_MAX_DIMS;
    if (thin && p->depth <= TINY)
        return run_routine(gpu, ctx, p, false);
    if ((p->rows > 1 || p->columns > 1) && td_blas_takes(gpu, p))
        return td_blas_multiply(gpu, ctx, p);
    return thin && can_fold ? run_as_fold(gpu, ctx, p) : run_routine(gpu, ctx, p, !thin);
}

tide_status td_gpu_multiply(td_backend *self, tide_context *ctx, const td_product *product)
{
    td_gpu *gpu = (td_gpu *)self;
    td_product own = *product;
    if (own.columns > 1 && own.c.column != 1)
        td_transpose_product(&own);
    TD_TRY(td_gpu_enter(gpu, ctx, "multiplying"));
    tide_status status = multiply(gpu, ctx, &own);
    td_gpu_leave(gpu);
    return status;
}
