/* The primitives that rest on an LU factorisation: solve, with inv, and det, with slogdet. */
#include <math.h>

#include "ops/algebra_gradient.h"
#include "ops/factoring.h"

static tide_status load_for_lu(td_factoring *f, const tide_tensor **pivots)
{
    TD_TRY(td_load_matrices(f, TD_LU, 0));
    TD_TRY(td_new_vectors(f, TIDE_INT32, pivots));
    f->job.pivots = (int32_t *)(*pivots)->data;
    return TIDE_OK;
}

/* ---- solve: with one input, its right side is the identity ---- */

static tide_status infer_solve(tide_context *ctx, const td_node *node, td_spec *result)
{
    TD_TRY(td_infer_square(ctx, node, result));
    if (node->input_count == 1)
        return TIDE_OK;
    const tide_tensor *a = node->inputs[0].tensor, *b = node->inputs[1].tensor;
    td_shape *shape = &result->shape;
    TD_TRY(td_broadcast_batches(ctx, a, b, shape));
    shape->at[shape->rank++] = b->sizes[b->rank - 2];
    shape->at[shape->rank++] = b->sizes[b->rank - 1];
    result->dtype = td_float_dtype(ctx, td_promote(a->dtype, b->dtype));
    return TIDE_OK;
}

/* The axes along which `a` repeats lie inside its own, so that all the sides of one matrix share its factors. */
static void order_sides(const tide_tensor *a, int rank, int *order)
{
    int place = 0, missing = rank - a->rank;
    for (int repeating = 0; repeating < 2; repeating++)
        for (int axis = 0; axis < rank - 2; axis++)
            if ((axis < missing || td_size(a, axis - missing) == 1) == repeating)
                order[place++] = axis;
    order[place] = rank - 1;
    order[place + 1] = rank - 2;
}

static tide_status fill_with_identity(tide_context *ctx, const tide_tensor *x)
{
    td_kernel kernel;
    td_value row, column;
    td_kernel_start(&kernel, td_tensor_dims(x), x->device);
    td_emit_row_and_column(&kernel, &row, &column);
    td_value diagonal = TD_EMIT(&kernel, eq, row, column);
    td_emit_store(&kernel, td_add_operand(&kernel, x), diagonal);
    return td_run_own_kernel(ctx, &kernel);
}

static tide_status solve(td_factoring *f, const td_node *node, const tide_tensor *const *results)
{
    const tide_tensor *pivots, *x = results[0];
    TD_TRY(load_for_lu(f, &pivots));
    if (x->count / f->job.count > INT32_MAX)
        return td_fail(f->ctx, TIDE_BAD_SHAPE,
                       "the right sides %s are too large for the 32-bit sizes of LAPACK and cuSOLVER",
                       td_shape_text(x).chars);
    int order[TIDE_MAX_DIMS];
    order_sides(f->input, x->rank, order);
    td_spec spec = td_spec_like(x, f->job.dtype, x->device);
    const tide_tensor *sides = TD_STEP(&f->chain, td_tensor_new, &spec, order);
    TD_TRY(f->chain.status);
    TD_TRY(node->input_count == 1 ? fill_with_identity(f->ctx, sides)
                                  : td_copy_matrices(f->ctx, node->inputs[1].tensor, 0, sides));
    f->job.b = sides->data;
    f->job.sides = (int)(x->count / f->job.count / f->job.rows);
    TD_TRY(td_decompose_all(f));
    return td_copy_matrices(f->ctx, sides, 0, x);
}

static tide_status run_solve(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    return td_run_factoring(ctx, node, results, solve);
}

static const td_primitive SOLVE = {"solve", infer_solve, .run = run_solve, .gradient = &td_solve_gradient};

static tide_status solve_for_matrices(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, const void *unused,
                                      tide_tensor **out)
{
    (void)unused;
    return td_apply(ctx, &(td_node){&SOLVE, (tide_value[]){{.tensor = a}, {.tensor = b}}, 2, 1, NULL}, NULL, out);
}

tide_status tide_solve(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, tide_tensor **out)
{
    return td_with_sides(ctx, solve_for_matrices, a, b, NULL, out);
}

tide_status tide_inv(tide_context *ctx, const tide_tensor *a, tide_tensor **out)
{
    return td_apply(ctx, &(td_node){&SOLVE, &(tide_value){.tensor = a}, 1, 1, NULL}, NULL, out);
}

/* ---- det: with two results, it gives the sign and the logarithm ---- */

static tide_status infer_det(tide_context *ctx, const td_node *node, td_spec *results)
{
    TD_TRY(td_infer_square(ctx, node, results));
    results->shape.rank -= 2;
    results[node->result_count - 1] = results[0];
    return TIDE_OK;
}

/* An element of the diagonal of U, negated if its row was swapped. The space is that of the pivots. */
static td_value load_signed_pivot(td_kernel *k, const td_factoring *f, const tide_tensor *pivots)
{
    int last = k->rank - 1, diagonal = td_add_reduced_operand(k, f->a, 0);
    int64_t along[TIDE_MAX_DIMS] = {0};
    along[last] = 1;
    k->operands[diagonal].strides[last] = f->job.rows + 1;
    td_value element = td_emit_cast(k, td_emit_load(k, diagonal), TIDE_FLOAT64), position = td_emit_index(k, along);
    td_value own_row = TD_EMIT(k, add, position, td_emit_like(k, position, 1));
    td_value chosen_row = td_emit_cast(k, td_emit_load(k, td_add_operand(k, pivots)), TIDE_INT64);
    td_value stayed = TD_EMIT(k, eq, chosen_row, own_row);
    return TD_EMIT(k, where, stayed, element, TD_EMIT(k, neg, element));
}

static tide_status determinant(td_factoring *f, const td_node *node, const tide_tensor *const *results)
{
    const tide_tensor *pivots;
    TD_TRY(load_for_lu(f, &pivots));
    TD_TRY(td_decompose(f));

    td_kernel kernel, *k = &kernel;
    td_axes last = (td_axes)1 << (pivots->rank - 1);
    td_kernel_start(k, td_tensor_dims(pivots), pivots->device);
    td_value pivot = load_signed_pivot(k, f, pivots), folds[2];
    bool logarithmic = node->result_count == 2;
    folds[0] = td_emit_fold(k, TD_FOLD_prod, logarithmic ? TD_EMIT(k, sign, pivot) : pivot);
    if (logarithmic)
        folds[1] = td_emit_fold(k, TD_FOLD_sum, TD_EMIT(k, log, TD_EMIT(k, abs, pivot)));
    td_start_finish(k, last);
    /* After a pivot of 0, the rest of the factors may hold anything. */
    td_value singular = td_emit_cast(k, td_emit_load(k, td_add_reduced_operand(k, f->outcomes, last)), TIDE_BOOL);
    for (int i = 0; i <= logarithmic; i++) {
        td_value regular = td_emit_result(k, folds[i], 0);
        td_value value = TD_EMIT(k, where, singular, td_emit_like(k, regular, i == 0 ? 0 : -INFINITY), regular);
        td_emit_store(k, td_add_reduced_operand(k, results[i], last), value);
    }
    return td_run_own_kernel(f->ctx, k);
}

static tide_status run_det(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    return td_run_factoring(ctx, node, results, determinant);
}

static const td_primitive DET = {"det", infer_det, .run = run_det, .gradient = &td_det_gradient};

tide_status tide_det(tide_context *ctx, const tide_tensor *a, tide_tensor **out)
{
    return td_apply(ctx, &(td_node){&DET, &(tide_value){.tensor = a}, 1, 1, NULL}, NULL, out);
}

tide_status tide_slogdet(tide_context *ctx, const tide_tensor *a, tide_tensor *out[2])
{
    return td_apply(ctx, &(td_node){&DET, &(tide_value){.tensor = a}, 1, 2, NULL}, NULL, out);
}
