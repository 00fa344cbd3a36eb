/* Products by cuBLAS. It is column-major, so it is given the transposes, in the other order, which moves nothing. */
#include "cuda/algebra.h"
#include "cuda/math_libraries.h"

enum {
    BFLOAT16_ARCHITECTURE = 80,
    FEW_CALLS = 8,
    WORTH_A_CALL = 1 << 27 /* multiplications, which take about as long as a launch */
};

bool td_blas_takes(const td_gpu *gpu, const td_product *product)
{
    if (product->dtype == TIDE_BFLOAT16 && gpu->architecture < BFLOAT16_ARCHITECTURE)
        return false;
    return td_is_float(product->dtype) && td_max(td_max(product->rows, product->columns), product->depth) <= INT32_MAX;
}

/* How cuBLAS sees a matrix. A `lead` of 0 says that it cannot. */
typedef struct form {
    int transposition, lead;
} form;

/* The step between lines that are contiguous and do not overlap, or else 0. */
static int lead_of(int64_t lines, int64_t step, int64_t length, int64_t stride)
{
    step = lines > 1 ? step : length;
    return (length == 1 || stride == 1) && step >= length && step <= INT32_MAX ? (int)step : 0;
}

static form form_of(const td_matrices *x, int64_t rows, int64_t columns)
{
    int lead = lead_of(rows, x->row, columns, x->column);
    return lead ? (form){TD_CUBLAS_AS_IS, lead}
                : (form){TD_CUBLAS_TRANSPOSED, lead_of(columns, x->column, rows, x->row)};
}

static int type_of(tide_dtype dtype)
{
    static const int types[TD_DTYPES] = {[TIDE_FLOAT16] = TD_CUDA_16F,
                                         [TIDE_BFLOAT16] = TD_CUDA_16BF,
                                         [TIDE_FLOAT32] = TD_CUDA_32F,
                                         [TIDE_FLOAT64] = TD_CUDA_64F};
    return types[dtype];
}

/* Computes `count` products, which are `step` apart. */
static int call(const td_blas *blas, const td_product *p, td_starts at, td_starts step, int64_t count)
{
    static const float floats[] = {0, 1};
    static const double doubles[] = {0, 1};
    bool wide = p->dtype == TIDE_FLOAT64;
    const void *zero = wide ? (const void *)&doubles[0] : &floats[0],
               *one = wide ? (const void *)&doubles[1] : &floats[1];
    form a = form_of(&p->a, p->rows, p->depth), b = form_of(&p->b, p->depth, p->columns);
    int type = type_of(p->dtype), bytes = td_dtype_bytes(p->dtype), c_lead = form_of(&p->c, p->rows, p->columns).lead;
    return blas->cublasGemmStridedBatchedEx(
        blas->handle, b.transposition, a.transposition, (int)p->columns, (int)p->rows, (int)p->depth, one,
        p->b.data + at.b * bytes, type, b.lead, step.b, p->a.data + at.a * bytes, type, a.lead, step.a, zero,
        p->c.data + at.c * bytes, type, c_lead, step.c, (int)count,
        wide ? TD_CUBLAS_COMPUTE_64F : TD_CUBLAS_COMPUTE_32F, TD_CUBLAS_DEFAULT_ALGORITHM);
}

static int longest_axis(const td_product *p)
{
    int longest = 0;
    for (int axis = 1; axis < p->rank; axis++)
        longest = p->sizes[axis] > p->sizes[longest] ? axis : longest;
    return longest;
}

/* cuBLAS takes one axis of the batch, and the host walks the others. */
static tide_status call_for_batch(td_gpu *gpu, tide_context *ctx, td_product *p)
{
    const td_blas *blas;
    TD_TRY(td_gpu_blas(gpu, ctx, &blas));
    int64_t length = 1;
    td_starts step = {0, 0, p->rows * p->columns};
    if (p->rank > 0) {
        int axis = longest_axis(p);
        length = p->sizes[axis];
        step = (td_starts){p->a.strides[axis], p->b.strides[axis], p->c.strides[axis]};
        td_remove_batch_axis(p, axis);
    }
    for (int64_t outer = 0; outer < td_batch_count(p); outer++) {
        td_starts start = td_locate_product(p, outer);
        for (int64_t i = 0; i < length; i += TD_LONGEST_LIBRARY_BATCH) {
            td_starts at = {start.a + i * step.a, start.b + i * step.b, start.c + i * step.c};
            TD_TRY(
                td_blas_check(gpu, ctx, "gemm", call(blas, p, at, step, td_min(length - i, TD_LONGEST_LIBRARY_BATCH))));
        }
    }
    return TIDE_OK;
}

static bool needs_many_small_calls(const td_product *p)
{
    if (p->rank < 2)
        return false;
    int64_t length = p->sizes[longest_axis(p)];
    double each = (double)(length * p->rows * p->columns) * (double)p->depth;
    return td_batch_count(p) / length > FEW_CALLS && each < WORTH_A_CALL;
}

/* Points an operand at a row-major copy in `*block`. Unless it is to `expand`, matrices that repeat are copied once. */
static tide_status pack(td_gpu *gpu, tide_context *ctx, const td_product *p, td_matrices *x, td_dim rows,
                        td_dim columns, bool expand, char **block)
{
    td_shape space = {.rank = p->rank + 2};
    space.at[p->rank] = rows;
    space.at[p->rank + 1] = columns;
    for (int axis = 0; axis < p->rank; axis++)
        space.at[axis] = td_dim_of(expand || x->strides[axis] != 0 ? p->sizes[axis] : 1);
    td_dim count, bytes;
    TD_TRY(td_dims_count(ctx, td_shape_dims(&space), &count));
    if (!td_dim_mul(count, td_dim_of(td_dtype_bytes(p->dtype)), &bytes))
        return td_gpu_check(gpu, ctx, "copying an operand", TD_CU_OUT_OF_MEMORY);
    TD_TRY(td_gpu_borrow_pointer(gpu, ctx, (size_t)td_dim_value(bytes), block));

    td_matrices packed = {.data = *block, .row = td_dim_value(columns), .column = 1};
    int64_t stride = td_dim_value(rows) * td_dim_value(columns);
    for (int axis = p->rank - 1; axis >= 0; axis--) {
        packed.strides[axis] = td_dim_is(space.at[axis], 1) ? 0 : stride;
        stride *= td_dim_value(space.at[axis]);
    }
    td_kernel kernel;
    td_kernel_start(&kernel, td_shape_dims(&space), p->device);
    td_value element = td_emit_load(&kernel, td_add_matrices(&kernel, x, p->rank, p->dtype));
    td_emit_store(&kernel, td_add_matrices(&kernel, &packed, p->rank, p->dtype), element);
    *x = packed;
    return gpu->table.run(&gpu->table, ctx, &kernel);
}

static tide_status pack_and_call(td_gpu *gpu, tide_context *ctx, td_product *p, char *blocks[2])
{
    bool expand = needs_many_small_calls(p);
    if (expand || form_of(&p->a, p->rows, p->depth).lead == 0)
        TD_TRY(pack(gpu, ctx, p, &p->a, td_dim_of(p->rows), td_dim_of(p->depth), expand, &blocks[0]));
    if (expand || form_of(&p->b, p->depth, p->columns).lead == 0)
        TD_TRY(pack(gpu, ctx, p, &p->b, td_dim_of(p->depth), td_dim_of(p->columns), expand, &blocks[1]));
    if (expand)
        td_simplify_product(p);
    return call_for_batch(gpu, ctx, p);
}

tide_status td_blas_multiply(td_gpu *gpu, tide_context *ctx, td_product *product)
{
    char *blocks[2] = {NULL, NULL};
    tide_status status = pack_and_call(gpu, ctx, product, blocks);
    for (int i = 0; i < 2; i++)
        if (blocks[i])
            td_gpu_give_back(gpu, (uintptr_t)blocks[i]);
    return status;
}
