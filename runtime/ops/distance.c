/* cdist. It folds the differences themselves, since expanding their squares into a product would cancel. */
#include <math.h>

#include "ops/chain.h"
#include "ops/matrices.h"
#include "ops/operands.h"
#include "ops/reduce.h"

/* The primitive is the norm along the last axis of the difference of its inputs, which broadcast. */
static tide_status infer_distance(tide_context *ctx, const td_node *node, td_spec *result)
{
    td_dim count;
    TD_TRY(td_broadcast_inputs(ctx, node, &result->shape));
    TD_TRY(td_dims_count(ctx, td_shape_dims(&result->shape), &count));
    result->shape.rank--;
    result->dtype = td_float_dtype(ctx, td_promote(node->inputs[0].tensor->dtype, node->inputs[1].tensor->dtype));
    return TIDE_OK;
}

static td_value fold_last(td_kernel *k, td_fold which, td_value value)
{
    return td_emit_reduced(k, which, value, (td_axes)1 << (k->rank - 1));
}

static td_value emit_norm(td_kernel *k, td_value gap, double p)
{
    if (p == 2)
        return TD_EMIT(k, sqrt, fold_last(k, TD_FOLD_sum_squares, gap));
    if (p == 0)
        return fold_last(k, TD_FOLD_sum, td_emit_cast(k, gap, TIDE_BOOL));
    td_value size = TD_EMIT(k, abs, gap);
    if (p == 1)
        return fold_last(k, TD_FOLD_sum, size);
    if (isinf(p)) /* the largest of no gaps is -inf, where 0 is wanted */
        return TD_EMIT(k, relu, fold_last(k, TD_FOLD_max, size));
    size = td_emit_cast(k, size, TIDE_FLOAT64);
    td_value sum = fold_last(k, TD_FOLD_sum, TD_EMIT(k, pow, size, td_emit_like(k, size, p)));
    return TD_EMIT(k, pow, sum, td_emit_like(k, sum, 1 / p));
}

static tide_status lower_distance(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    td_shape space;
    TD_TRY(td_broadcast_inputs(ctx, node, &space));
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&space));
    /* Wide integers are subtracted in float64, lest large neighbours round to one float32. */
    tide_dtype dtype = td_arithmetic_dtype(lowering->specs[0].dtype);
    for (int i = 0; i < 2; i++)
        dtype = td_promote(dtype, td_fold_input(TD_FOLD_sum_squares, node->inputs[i].tensor->dtype));
    td_value a = td_emit_value(k, node->inputs[0], dtype), b = td_emit_value(k, node->inputs[1], dtype);
    td_value norm = emit_norm(k, TD_EMIT(k, sub, a, b), *(const double *)node->attributes);
    td_store_result(lowering, 0, (td_axes)1 << (space.rank - 1), norm);
    return TIDE_OK;
}

static const td_primitive DISTANCE = {"cdist", infer_distance, .lower = lower_distance,
                                      .gradient = &td_distance_gradient, TD_PLAIN(double)};

tide_status tide_cdist(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, double p, tide_tensor **out)
{
    td_shape batch;
    if (!(p >= 0))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "p is %g, but must be 0 or more", p);
    TD_TRY(td_require_matrices(ctx, a));
    TD_TRY(td_require_matrices(ctx, b));
    if (!td_dims_equal(ctx, a->sizes[a->rank - 1], b->sizes[b->rank - 1]))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the rows of %s and %s differ in length", td_shape_text(a).chars,
                       td_shape_text(b).chars);
    TD_TRY(td_broadcast_batches(ctx, a, b, &batch));
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *down = TD_STEP(&c, tide_unsqueeze, a, -2), *across = TD_STEP(&c, tide_unsqueeze, b, -3);
    const td_node node = {&DISTANCE, (const tide_value[]){TD_TENSOR(down), TD_TENSOR(across)}, 2, 1, &p};
    return td_end_chain(&c, TD_STEP(&c, td_apply, &node, NULL), out);
}
