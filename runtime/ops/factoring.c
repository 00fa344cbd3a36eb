#include "ops/factoring.h"

#include <stdio.h>

#include "ops/operands.h"

tide_status td_infer_square(tide_context *ctx, const td_node *node, td_spec *result)
{
    const tide_tensor *a = node->inputs[0].tensor;
    TD_TRY(td_require_matrices(ctx, a));
    if (!td_dims_equal(ctx, a->sizes[a->rank - 2], a->sizes[a->rank - 1]))
        return td_fail(ctx, TIDE_BAD_SHAPE, "it takes square matrices, but got %s", td_shape_text(a).chars);
    result->dtype = td_float_dtype(ctx, a->dtype);
    td_shape_set(&result->shape, td_tensor_dims(a));
    return TIDE_OK;
}

tide_status td_run_factoring(tide_context *ctx, const td_node *node, const tide_tensor *const *results,
                             td_factoring_body body)
{
    if (results[0]->count == 0)
        return TIDE_OK;
    td_factoring f = {.ctx = ctx,
                      .input = node->inputs[0].tensor,
                      .job.dtype = td_arithmetic_dtype(results[0]->dtype),
                      .chain = TD_CHAIN(ctx)};
    f.chain.status = body(&f, node, results);
    return td_end_chain(&f.chain, NULL, NULL);
}

/* ---- Working copies ---- */

static tide_status new_for_batch(td_factoring *f, tide_dtype dtype, td_dims each, const tide_tensor **out)
{
    td_spec spec = {.dtype = dtype, .device = f->input->device};
    td_shape_set(&spec.shape, td_batch_dims(f->input));
    int order[TIDE_MAX_DIMS], batch_rank = spec.shape.rank;
    for (int axis = 0; axis < each.rank; axis++)
        spec.shape.at[spec.shape.rank++] = each.at[axis];
    for (int place = 0; place < spec.shape.rank; place++)
        order[place] = place < batch_rank ? place : spec.shape.rank - 1 - (place - batch_rank);
    *out = TD_STEP(&f->chain, td_tensor_new, &spec, order);
    return f->chain.status;
}

tide_status td_new_matrices(td_factoring *f, int64_t rows, int64_t columns, const tide_tensor **out)
{
    return new_for_batch(f, f->job.dtype, (td_dims){2, (td_dim[]){td_dim_of(rows), td_dim_of(columns)}}, out);
}

tide_status td_new_vectors(td_factoring *f, tide_dtype dtype, const tide_tensor **out)
{
    return new_for_batch(f, dtype, (td_dims){1, (td_dim[]){td_dim_of(f->job.columns)}}, out);
}

void td_emit_row_and_column(td_kernel *kernel, td_value *row, td_value *column)
{
    int64_t down[TIDE_MAX_DIMS] = {0}, across[TIDE_MAX_DIMS] = {0};
    down[kernel->rank - 2] = across[kernel->rank - 1] = 1;
    *row = td_emit_index(kernel, down);
    *column = td_emit_index(kernel, across);
}

tide_status td_copy_matrices(tide_context *ctx, const tide_tensor *from, int how, const tide_tensor *to)
{
    td_kernel kernel, *k = &kernel;
    td_kernel_start(k, td_tensor_dims(to), to->device);
    int source = td_add_operand(k, from);
    if (how & TD_TRANSPOSED) {
        int64_t *last = &k->operands[source].strides[k->rank - 2], row = last[0];
        last[0] = last[1];
        last[1] = row;
    }
    td_value value = td_emit_cast(k, td_emit_load(k, source), to->dtype);
    if (how & (TD_LOWER_ONLY | TD_UPPER_ONLY)) {
        td_value row, column;
        td_emit_row_and_column(k, &row, &column);
        td_value kept = how & TD_LOWER_ONLY ? TD_EMIT(k, ge, row, column) : TD_EMIT(k, ge, column, row);
        value = TD_EMIT(k, where, kept, value, td_emit_like(k, value, 0));
    }
    td_emit_store(k, td_add_operand(k, to), value);
    return td_run_own_kernel(ctx, k);
}

/* ---- Outcomes ---- */

typedef struct fault {
    int64_t matrix; /* in row-major order, or -1 for none */
    int32_t outcome;
} fault;

static tide_status find_fault(const td_factoring *f, fault *found)
{
    void *block;
    size_t bytes = (size_t)f->job.count * sizeof(int32_t);
    TD_TRY(td_allocate(f->ctx, bytes, 0, &block));
    tide_status status = td_download(f->ctx, f->input->device, block, f->outcomes->data, bytes);
    const int32_t *outcomes = block;
    *found = (fault){-1, 0};
    for (int64_t i = 0; status == TIDE_OK && found->matrix < 0 && i < f->job.count; i++)
        if (outcomes[i] != 0)
            *found = (fault){i, outcomes[i]};
    td_deallocate(&f->ctx->allocator, block, bytes, 0);
    return status;
}

/* Reads like "the [3, 3] matrix" or "matrix [2, 1] of the batch [4, 2, 3, 3]". */
static td_text matrix_text(const td_factoring *f, int64_t matrix)
{
    tide_list index = {.count = f->input->rank - 2};
    for (int axis = index.count - 1; axis >= 0; axis--) {
        index.items[axis] = matrix % td_size(f->input, axis) + 1;
        matrix /= td_size(f->input, axis);
    }
    td_text text;
    if (index.count == 0)
        (void)snprintf(text.chars, sizeof text.chars, "the %.170s matrix", td_shape_text(f->input).chars);
    else
        (void)snprintf(text.chars, sizeof text.chars, "matrix %.170s of the batch %.170s", td_list_text(&index).chars,
                       td_shape_text(f->input).chars);
    return text;
}

/* Given NaN or infinity, LAPACK may end the process or never return. */
static tide_status require_finite(const td_factoring *f)
{
    td_kernel kernel, *k = &kernel;
    td_axes matrix = (td_axes)3 << (f->a->rank - 2);
    td_kernel_start(k, td_tensor_dims(f->a), f->a->device);
    td_value finite = TD_EMIT(k, isfinite, td_emit_load(k, td_add_operand(k, f->a)));
    td_value flawed = TD_EMIT(k, logical_not, td_emit_reduced(k, TD_FOLD_min, finite, matrix));
    td_emit_store(k, td_add_reduced_operand(k, f->outcomes, matrix), flawed);
    TD_TRY(td_run_own_kernel(f->ctx, k));
    fault found;
    TD_TRY(find_fault(f, &found));
    if (found.matrix >= 0)
        return td_fail(f->ctx, TIDE_BAD_ARGUMENT, "%s holds NaN or infinity", matrix_text(f, found.matrix).chars);
    return TIDE_OK;
}

/* The libraries count a matrix's elements, and their workspace, in 32 bits. */
static bool is_too_large(td_method method, int64_t rows, int64_t columns)
{
    if (rows * columns > INT32_MAX)
        return true;
    int64_t squares = method == TD_SVD ? 4 : method == TD_EIGH ? 2 : 0;
    return squares * columns * (columns + 2) + rows > INT32_MAX;
}

tide_status td_load_matrices(td_factoring *f, td_method method, int reading)
{
    int last = f->input->rank - 1, swapped = reading & TD_TRANSPOSED;
    int64_t rows = td_size(f->input, last - !swapped), columns = td_size(f->input, last - swapped);
    if (is_too_large(method, rows, columns))
        return td_fail(f->ctx, TIDE_BAD_SHAPE, "%s is too large for the 32-bit sizes of LAPACK and cuSOLVER",
                       td_shape_text(f->input).chars);
    TD_TRY(td_new_matrices(f, rows, columns, &f->a));
    TD_TRY(new_for_batch(f, TIDE_INT32, (td_dims){0, NULL}, &f->outcomes));
    f->reading = reading;
    f->job.method = method;
    f->job.count = f->outcomes->count;
    f->job.rows = (int)rows;
    f->job.columns = (int)columns;
    f->job.a = f->a->data;
    f->job.outcomes = (int32_t *)f->outcomes->data;
    TD_TRY(td_copy_matrices(f->ctx, f->input, reading, f->a));
    return require_finite(f);
}

tide_status td_decompose(td_factoring *f)
{
    td_backend *backend = f->ctx->devices[f->input->device];
    return f->a->count > 0 ? backend->decompose(backend, f->ctx, &f->job) : TIDE_OK;
}

tide_status td_decompose_all(td_factoring *f)
{
    fault found;
    TD_TRY(td_decompose(f));
    TD_TRY(find_fault(f, &found));
    bool iterates = f->job.method == TD_EIGH || f->job.method == TD_SVD;
    if (found.matrix >= 0 && iterates && f->job.count > 1) {
        f->job.one_by_one = true;
        TD_TRY(td_copy_matrices(f->ctx, f->input, f->reading, f->a));
        TD_TRY(td_decompose(f));
        TD_TRY(find_fault(f, &found));
    }
    if (found.matrix < 0)
        return TIDE_OK;
    td_text which = matrix_text(f, found.matrix);
    if (found.outcome < 0)
        return td_fail(f->ctx, TIDE_DEVICE_FAILED, "the library refused argument %d for %s", -found.outcome,
                       which.chars);
    if (iterates)
        return td_fail(f->ctx, TIDE_BAD_ARGUMENT, "the iteration did not converge for %s", which.chars);
    if (f->job.method == TD_LU)
        return td_fail(f->ctx, TIDE_BAD_ARGUMENT, "%s is singular: pivot %d is 0; see lstsq and pinv", which.chars,
                       found.outcome);
    return td_fail(f->ctx, TIDE_BAD_ARGUMENT, "%s is not positive definite: its leading %d by %d block is not",
                   which.chars, found.outcome, found.outcome);
}

/* ---- Right sides ---- */

tide_status td_with_sides(tide_context *ctx, td_sides_op op, const tide_tensor *a, const tide_tensor *b,
                          const void *argument, tide_tensor **out)
{
    TD_TRY(td_require_matrices(ctx, a));
    bool vectors = b->rank == 1 || b->rank == a->rank - 1;
    if (b->rank == 0 || !td_dims_equal(ctx, a->sizes[a->rank - 2], b->sizes[b->rank - (vectors ? 1 : 2)]))
        return td_fail(ctx, TIDE_BAD_SHAPE, "%s has %s rows, which the right side %s does not match%s",
                       td_shape_text(a).chars, td_size_text(a->sizes[a->rank - 2]).chars, td_shape_text(b).chars,
                       vectors && b->rank > 1 ? "; with one dim fewer it is a batch of vectors" : "");
    if (!vectors)
        return op(ctx, a, b, argument, out);
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *columns = TD_STEP(&c, tide_unsqueeze, b, -1), *solved = TD_STEP(&c, op, a, columns, argument);
    return td_end_chain(&c, TD_STEP(&c, tide_select, solved, -1, 1), out);
}
