/* Whether two operands agree everywhere, in one pass and with no temporary. */
#include "ops/operands.h"

typedef struct agreement {
    td_typed_op eq;
    bool exact, equal_nan;
    double rtol, atol;
} agreement;

static tide_status infer_agree(tide_context *ctx, const td_node *node, td_spec *result)
{
    td_dim count;
    TD_TRY(td_broadcast_inputs(ctx, node, &result->shape));
    TD_TRY(td_dims_count(ctx, td_shape_dims(&result->shape), &count));
    result->dtype = TIDE_BOOL;
    result->shape.rank = 0;
    return TIDE_OK;
}

static td_value emit_near(td_kernel *k, const agreement *how, td_value a, td_value b)
{
    a = td_emit_cast(k, a, TIDE_FLOAT64);
    b = td_emit_cast(k, b, TIDE_FLOAT64);
    td_value gap = TD_EMIT(k, abs, TD_EMIT(k, sub, a, b));
    td_value relative = TD_EMIT(k, mul, TD_EMIT(k, abs, b), td_emit_like(k, b, how->rtol));
    td_value allowed = TD_EMIT(k, add, relative, td_emit_like(k, b, how->atol));
    td_value near = TD_EMIT(k, logical_and, TD_EMIT(k, le, gap, allowed), TD_EMIT(k, isfinite, gap));
    if (!how->equal_nan)
        return near;
    return TD_EMIT(k, logical_or, near, TD_EMIT(k, logical_and, TD_EMIT(k, isnan, a), TD_EMIT(k, isnan, b)));
}

static tide_status lower_agree(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    const agreement *how = node->attributes;
    td_shape space;
    TD_TRY(td_broadcast_inputs(ctx, node, &space));
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&space));
    td_value sides[2];
    td_emit_operands(k, &how->eq, node->inputs, 2, sides);
    td_value agrees = td_emit_apply(k, TD_OP_eq, sides);
    if (!how->exact)
        agrees = TD_EMIT(k, logical_or, agrees, emit_near(k, how, sides[0], sides[1]));
    td_axes all = td_all_axes(space.rank);
    td_store_result(lowering, 0, all, td_emit_reduced(k, TD_FOLD_min, agrees, all));
    return TIDE_OK;
}

static const td_primitive AGREE = {"agree", infer_agree, .lower = lower_agree};

static tide_status agree(tide_context *ctx, tide_value a, tide_value b, agreement *how, bool *answer)
{
    const tide_value operands[TIDE_MAX_ARITY] = {a, b};
    TD_TRY(td_type_op(ctx, &td_ops[TD_OP_eq], operands, &how->eq));
    if (!how->exact) /* breaking ties would replace the values whose size the tolerance depends on */
        how->eq.int64_operand = -1;
    tide_tensor *result;
    TD_TRY(td_apply(ctx, &(td_node){&AGREE, operands, 2, 1, how}, NULL, &result));
    tide_scalar value;
    tide_status status = tide_item(ctx, result, &value);
    if (status == TIDE_OK)
        *answer = value.integer != 0;
    tide_release(ctx, result);
    return status;
}

tide_status tide_equal(tide_context *ctx, tide_value a, tide_value b, bool *equal)
{
    if (td_shapes_equal(ctx, td_value_dims(a), td_value_dims(b)))
        return agree(ctx, a, b, &(agreement){.exact = true}, equal);
    *equal = false;
    return TIDE_OK;
}

tide_status tide_allclose(tide_context *ctx, tide_value a, tide_value b, double rtol, double atol, bool equal_nan,
                          bool *close)
{
    if (!(rtol >= 0 && atol >= 0))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "rtol is %g and atol %g, but both must be 0 or more", rtol, atol);
    return agree(ctx, a, b, &(agreement){.equal_nan = equal_nan, .rtol = rtol, .atol = atol}, close);
}
