/* Decompositions by cuSOLVER, and by cuBLAS for a batch of LUs. Small matrices go in batches, and others one by one. */
#include "core/context.h"
#include "core/float_mode.h"
#include "cuda/algebra.h"
#include "cuda/math_libraries.h"

enum {
    LARGEST_JACOBI = 32,   /* the limit of the batched iterations */
    LARGEST_BATCHED = 256, /* beyond this, one matrix keeps the card busy */
    MOST_BATCHED_SIDES = 4096,
    MOST_BLOCKS = 3
};

/* One call of a batched routine, or a run of calls of a plain one. */
typedef struct task {
    td_gpu *gpu;
    tide_context *ctx;
    const td_solver *solver;
    td_decomposition job;
    int wide; /* which function of a pair to call */
    int block_count;
    char *blocks[MOST_BLOCKS];
} task;

static tide_status borrow(task *t, int64_t elements, char **block)
{
    size_t bytes = (size_t)td_max(elements, 1) * (size_t)td_dtype_bytes(t->job.dtype);
    TD_TRY(td_gpu_borrow_pointer(t->gpu, t->ctx, bytes, block));
    t->blocks[t->block_count++] = *block;
    return TIDE_OK;
}

/* Calls a pair of cuSOLVER's. */
#define SOLVER(t, name, ...) \
    td_solver_check((t)->gpu, (t)->ctx, #name, (t)->solver->name[(t)->wide]((t)->solver->handle, __VA_ARGS__))

/* ---- One by one ---- */

static tide_status measure_workspace(const task *t, int *length)
{
    const td_decomposition *d = &t->job;
    switch (d->method) {
    case TD_LU:
        return SOLVER(t, getrf_bufferSize, d->rows, d->rows, d->a, d->rows, length);
    case TD_CHOLESKY:
        return SOLVER(t, potrf_bufferSize, TD_CUBLAS_LOWER, d->rows, d->a, d->rows, length);
    case TD_EIGH:
        return SOLVER(t, syevd_bufferSize, TD_CUSOLVER_WITH_VECTORS, TD_CUBLAS_LOWER, d->rows, d->a, d->rows, d->values,
                      length);
    default:
        return SOLVER(t, gesvd_bufferSize, d->rows, d->columns, length);
    }
}

/* `spare` takes what getrs reports, which would otherwise hide a singular matrix. */
static tide_status decompose_one(const task *t, const td_decomposition *d, char *work, int length, char *spare)
{
    int n = d->columns;
    switch (d->method) {
    case TD_LU:
        TD_TRY(SOLVER(t, getrf, n, n, d->a, n, work, d->pivots, d->outcomes));
        return d->b ? SOLVER(t, getrs, TD_CUBLAS_AS_IS, n, d->sides, d->a, n, d->pivots, d->b, n, (int *)spare)
                    : TIDE_OK;
    case TD_CHOLESKY:
        return SOLVER(t, potrf, TD_CUBLAS_LOWER, n, d->a, n, work, length, d->outcomes);
    case TD_EIGH:
        return SOLVER(t, syevd, TD_CUSOLVER_WITH_VECTORS, TD_CUBLAS_LOWER, n, d->a, n, d->values, work, length,
                      d->outcomes);
    default:
        return SOLVER(t, gesvd, 'S', 'S', d->rows, n, d->a, d->rows, d->values, d->u, d->rows, d->vh, n, work, length,
                      spare, d->outcomes);
    }
}

static tide_status decompose_each(task *t)
{
    int length = 0;
    char *work, *spare;
    TD_TRY(measure_workspace(t, &length));
    TD_TRY(borrow(t, length, &work));
    TD_TRY(borrow(t, t->job.columns, &spare));
    for (int64_t i = 0; i < t->job.count; i++) {
        td_decomposition one = td_decomposition_part(&t->job, i, 1);
        TD_TRY(decompose_one(t, &one, work, length, spare));
    }
    return TIDE_OK;
}

/* ---- In batches ---- */

/* Makes a list, on the GPU, of the addresses of matrices of `columns` each. */
static tide_status list_addresses(task *t, const char *first, int columns, char **list)
{
    int element = td_dtype_bytes(t->job.dtype);
    size_t bytes = (size_t)t->job.count * sizeof(td_address);
    void *here;
    TD_TRY(borrow(t, (int64_t)bytes / element, list));
    TD_TRY(td_allocate(t->ctx, bytes, 0, &here));
    for (int64_t i = 0; i < t->job.count; i++)
        ((td_address *)here)[i] = (uintptr_t)first + (td_address)(i * t->job.rows * columns * element);
    tide_status status = t->gpu->table.upload(&t->gpu->table, t->ctx, *list, here, bytes);
    td_deallocate(&t->ctx->allocator, here, bytes, 0);
    return status;
}

static tide_status batch_of_lu(task *t)
{
    const td_decomposition *d = &t->job;
    const td_blas *blas;
    char *a, *b;
    int n = d->rows, count = (int)d->count, refused = 0;
    TD_TRY(td_gpu_blas(t->gpu, t->ctx, &blas));
    TD_TRY(list_addresses(t, d->a, n, &a));
    int result = blas->getrfBatched[t->wide](blas->handle, n, a, n, d->pivots, d->outcomes, count);
    TD_TRY(td_blas_check(t->gpu, t->ctx, "getrfBatched", result));
    if (!d->b)
        return TIDE_OK;
    TD_TRY(list_addresses(t, d->b, d->sides, &b));
    result =
        blas->getrsBatched[t->wide](blas->handle, TD_CUBLAS_AS_IS, n, d->sides, a, n, d->pivots, b, n, &refused, count);
    return td_blas_check(t->gpu, t->ctx, "getrsBatched", result ? result : refused);
}

static tide_status batch_of_cholesky(task *t)
{
    const td_decomposition *d = &t->job;
    char *a;
    TD_TRY(list_addresses(t, d->a, d->rows, &a));
    return SOLVER(t, potrfBatched, TD_CUBLAS_LOWER, d->rows, a, d->rows, d->outcomes, (int)d->count);
}

static tide_status batch_of_eigh(task *t)
{
    const td_decomposition *d = &t->job;
    int n = d->rows, count = (int)d->count, length = 0;
    char *work;
    TD_TRY(SOLVER(t, syevjBatched_bufferSize, TD_CUSOLVER_WITH_VECTORS, TD_CUBLAS_LOWER, n, d->a, n, d->values, &length,
                  t->solver->eigh_settings, count));
    TD_TRY(borrow(t, length, &work));
    return SOLVER(t, syevjBatched, TD_CUSOLVER_WITH_VECTORS, TD_CUBLAS_LOWER, n, d->a, n, d->values, work, length,
                  d->outcomes, t->solver->eigh_settings, count);
}

/* Copies a batch into dense column-major matrices. */
static tide_status copy_out(const task *t, td_matrices from, int rows, char *to)
{
    int columns = t->job.columns;
    td_matrices dense = {to, 1, rows, {(int64_t)rows * columns}};
    td_dim sizes[] = {td_dim_of(t->job.count), td_dim_of(rows), td_dim_of(columns)};
    td_kernel kernel;
    td_kernel_start(&kernel, (td_dims){3, sizes}, TIDE_CUDA(t->gpu->ordinal));
    td_value element = td_emit_load(&kernel, td_add_matrices(&kernel, &from, 1, t->job.dtype));
    td_emit_store(&kernel, td_add_matrices(&kernel, &dense, 1, t->job.dtype), element);
    return t->gpu->table.run(&t->gpu->table, t->ctx, &kernel);
}

/* The routine gives the whole of U, and V rather than its transpose. */
static tide_status batch_of_svd(task *t)
{
    const td_decomposition *d = &t->job;
    int m = d->rows, n = d->columns, count = (int)d->count, length = 0;
    char *u, *v, *work;
    TD_TRY(borrow(t, d->count * m * m, &u));
    TD_TRY(borrow(t, d->count * n * n, &v));
    TD_TRY(SOLVER(t, gesvdjBatched_bufferSize, TD_CUSOLVER_WITH_VECTORS, m, n, d->a, m, d->values, u, m, v, n, &length,
                  t->solver->svd_settings, count));
    TD_TRY(borrow(t, length, &work));
    TD_TRY(SOLVER(t, gesvdjBatched, TD_CUSOLVER_WITH_VECTORS, m, n, d->a, m, d->values, u, m, v, n, work, length,
                  d->outcomes, t->solver->svd_settings, count));
    TD_TRY(copy_out(t, (td_matrices){u, 1, m, {m * m}}, m, d->u));
    return copy_out(t, (td_matrices){v, n, 1, {n * n}}, n, d->vh);
}

static bool pays_to_batch(const td_decomposition *d)
{
    if (d->count == 1 || d->one_by_one)
        return false;
    if (d->method == TD_EIGH || d->method == TD_SVD)
        return d->rows <= LARGEST_JACOBI;
    return d->rows <= LARGEST_BATCHED && d->sides <= MOST_BATCHED_SIDES;
}

static tide_status decompose(td_gpu *gpu, tide_context *ctx, const td_decomposition *whole)
{
    static tide_status (*const batch_of[])(task *) = {
        [TD_LU] = batch_of_lu, [TD_CHOLESKY] = batch_of_cholesky, [TD_EIGH] = batch_of_eigh, [TD_SVD] = batch_of_svd};
    task t = {.gpu = gpu, .ctx = ctx, .wide = whole->dtype == TIDE_FLOAT64};
    tide_status status = td_gpu_solver(gpu, ctx, &t.solver);
    for (int64_t first = 0; status == TIDE_OK && first < whole->count; first += t.job.count) {
        t.job = td_decomposition_part(whole, first, td_min(whole->count - first, TD_LONGEST_LIBRARY_BATCH));
        status = pays_to_batch(&t.job) ? batch_of[whole->method](&t) : decompose_each(&t);
        while (t.block_count > 0)
            td_gpu_give_back(gpu, (uintptr_t)t.blocks[--t.block_count]);
    }
    return status;
}

tide_status td_gpu_decompose(td_backend *self, tide_context *ctx, const td_decomposition *decomposition)
{
    td_gpu *gpu = (td_gpu *)self;
    TD_TRY(td_gpu_enter(gpu, ctx, "factorising"));
    uint64_t host_mode = td_enter_float_mode(); /* cuSOLVER does some of its work on the CPU */
    tide_status status = decompose(gpu, ctx, decomposition);
    td_leave_float_mode(host_mode);
    td_gpu_leave(gpu);
    return status;
}
