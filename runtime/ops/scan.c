/* Running sums and products, and softmax: the ops whose result has their input's shape, but depends on a whole line. */
#include "ops/scan.h"
#include "core/context.h"
#include "kernel/lines.h"
#include "ops/chain.h"
#include "ops/create.h"
#include "ops/operands.h"

/* A back end's softmax takes a row on one core, or one block of threads, so a few long ones go better as folds. */
enum { FEW_ROWS = 16, LONG_ROW = 16384 };

/* ---- Softmax as folds, which take any layout ---- */

static td_value load_float(td_kernel *k, int operand, const td_along *how)
{
    return td_emit_cast(k, td_emit_load(k, operand), td_arithmetic_dtype(how->spec.dtype));
}

/* Ends a stage by keeping one value for each line, and starts the next. */
static tide_status hand_on(tide_context *ctx, td_lowering *lowering, const td_along *how, td_value value, int *operand)
{
    td_spec spec = how->spec;
    spec.dtype = td_arithmetic_dtype(spec.dtype);
    spec.shape.at[how->axis] = td_dim_of(1);
    const tide_tensor *kept;
    TD_TRY(td_new_temporary(ctx, lowering, &spec, &kept));
    *operand = td_add_operand(&lowering->kernel, kept);
    td_emit_store(&lowering->kernel, *operand, value);
    td_start_stage(&lowering->kernel);
    return TIDE_OK;
}

static td_value fold(td_kernel *k, const td_along *how, td_fold which, td_value value)
{
    return td_emit_reduced(k, which, value, (td_axes)1 << how->axis);
}

static tide_status lower_softmax(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    const td_along *how = node->attributes;
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&how->spec.shape));
    int x = td_add_operand(k, node->inputs[0].tensor), largest, total;
    TD_TRY(hand_on(ctx, lowering, how, fold(k, how, TD_FOLD_max, load_float(k, x, how)), &largest));
    td_value element = load_float(k, x, how), shifted = TD_EMIT(k, sub, element, td_emit_load(k, largest));
    td_value sum = fold(k, how, TD_FOLD_sum, TD_EMIT(k, exp, shifted));
    TD_TRY(hand_on(ctx, lowering, how, td_emit_apply(k, how->op == TD_SOFTMAX ? TD_OP_reciprocal : TD_OP_log, &sum),
                   &total));
    element = load_float(k, x, how);
    shifted = TD_EMIT(k, sub, element, td_emit_load(k, largest));
    td_value by = td_emit_load(k, total);
    td_store_result(lowering, 0, 0,
                    how->op == TD_SOFTMAX ? TD_EMIT(k, mul, TD_EMIT(k, exp, shifted), by)
                                          : TD_EMIT(k, sub, shifted, by));
    return TIDE_OK;
}

static const td_primitive FOLDED_SOFTMAX = {"softmax", td_infer_given, .lower = lower_softmax};

/* ---- By the back end's own kernels ---- */

static tide_status run_lines(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const td_along *how = node->attributes;
    const tide_tensor *result = results[0];
    if (result->count == 0)
        return TIDE_OK;
    td_lines lines = {td_is_float(result->dtype) ? td_working_dtype(result->dtype) : TIDE_INT64, .outer = 1,
                      .length = 1, .inner = 1};
    for (int axis = 0; axis < result->rank; axis++)
        *(axis < how->axis ? &lines.outer : axis == how->axis ? &lines.length : &lines.inner) *= td_size(result, axis);
    if (how->op >= TD_SOFTMAX &&
        (lines.inner > 1 || lines.length > INT32_MAX || (lines.outer < FEW_ROWS && lines.length > LONG_ROW)))
        return td_apply(ctx, &(td_node){&FOLDED_SOFTMAX, node->inputs, 1, 1, how}, results, NULL);

    td_backend *backend = ctx->devices[result->device];
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *in = TD_STEP(&c, td_dense, node->inputs[0].tensor, lines.dtype, result->device);
    const tide_tensor *out = td_room_for(&c, result, lines.dtype);
    if (c.status == TIDE_OK) {
        lines.in = in->data;
        lines.out = out->data;
        c.status = how->op >= TD_SOFTMAX ? backend->softmax(backend, ctx, &lines, how->op == TD_LOG_SOFTMAX)
                                         : backend->scan(backend, ctx, &lines, how->op == TD_CUMPROD);
    }
    td_fill_from_room(&c, result, out);
    return td_end_chain(&c, NULL, NULL);
}

static const td_primitive LINES = {"lines", td_infer_given, .run = run_lines, .gradient = &td_lines_gradient,
                                   TD_SHAPED(td_along, spec.shape)};

static tide_status apply_along(tide_context *ctx, td_line_op op, const tide_tensor *x, int64_t dim, tide_dtype dtype,
                               tide_tensor **out)
{
    tide_dtype usual = td_is_float(x->dtype) ? x->dtype : op >= TD_SOFTMAX ? ctx->default_dtype : TIDE_INT64;
    TD_TRY(td_choose_dtype(ctx, &dtype, usual));
    td_along how = {td_spec_like(x, dtype, x->device), 0, op};
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank, dim, &how.axis));
    td_chain c = TD_CHAIN(ctx);
    x = dtype == usual ? x : TD_STEP(&c, td_convert, x, dtype, x->device);
    return td_end_chain(&c, TD_STEP(&c, td_apply, (&(td_node){&LINES, &(tide_value)TD_TENSOR(x), 1, 1, &how}), NULL),
                        out);
}

tide_status tide_cumsum(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_dtype dtype, tide_tensor **out)
{
    return apply_along(ctx, TD_CUMSUM, x, dim, dtype, out);
}

tide_status tide_cumprod(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_dtype dtype, tide_tensor **out)
{
    return apply_along(ctx, TD_CUMPROD, x, dim, dtype, out);
}

tide_status tide_softmax(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_tensor **out)
{
    return apply_along(ctx, TD_SOFTMAX, x, dim, TIDE_AUTO, out);
}

tide_status tide_log_softmax(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_tensor **out)
{
    return apply_along(ctx, TD_LOG_SOFTMAX, x, dim, TIDE_AUTO, out);
}
