/* The map primitive: one row of the op table over operands that broadcast. */
#include "ops/operands.h"

static tide_status infer_map(tide_context *ctx, const td_node *node, td_spec *result)
{
    result->dtype = ((const td_typed_op *)node->attributes)->result;
    return td_broadcast_inputs(ctx, node, &result->shape);
}

/* A power that a product or a root gives many times faster, or -1. */
static td_value emit_small_power(td_kernel *kernel, td_value x, double exponent)
{
    if (exponent == 1)
        return x;
    if (exponent == 2)
        return TD_EMIT(kernel, square, x);
    if (exponent == 3)
        return TD_EMIT(kernel, mul, TD_EMIT(kernel, square, x), x);
    if (!td_is_float(td_value_dtype(kernel, x)))
        return -1;
    if (exponent == 0.5)
        return TD_EMIT(kernel, sqrt, x);
    if (exponent == -0.5)
        return TD_EMIT(kernel, rsqrt, x);
    return exponent == -1 ? TD_EMIT(kernel, reciprocal, x) : -1;
}

static tide_status lower_map(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    (void)ctx;
    const td_typed_op *typed = node->attributes;
    td_kernel *kernel = &lowering->kernel;
    td_kernel_start(kernel, td_shape_dims(&lowering->specs[0].shape));
    td_value arguments[TIDE_MAX_ARITY] = {td_emit_operand(kernel, typed, 0, node->inputs[0])}, result = -1;
    if (typed->op->id == TD_OP_pow && !node->inputs[1].tensor)
        result = emit_small_power(kernel, arguments[0], td_as_real(node->inputs[1].number));
    if (result < 0) {
        for (int i = 1; i < node->input_count; i++)
            arguments[i] = td_emit_operand(kernel, typed, i, node->inputs[i]);
        result = td_emit_apply(kernel, typed->op->id, arguments);
    }
    td_store_result(lowering, 0, 0, result);
    return TIDE_OK;
}

static const td_primitive MAP = {"map", infer_map, .lower = lower_map, .elementwise = true};

static tide_status map(tide_context *ctx, const tide_op *op, const tide_value *operands,
                       const tide_tensor *const *destination, tide_tensor **out)
{
    if (!op)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the op is NULL");
    td_typed_op typed;
    TD_TRY(td_type_op(ctx, op, operands, &typed));
    return td_apply(ctx, &(td_node){&MAP, typed.values, op->arity, 1, &typed}, destination, out);
}

tide_status tide_map(tide_context *ctx, const tide_op *op, const tide_value *operands, tide_tensor **out)
{
    return map(ctx, op, operands, NULL, out);
}

tide_status tide_map_into(tide_context *ctx, const tide_op *op, const tide_value *operands,
                          const tide_tensor *destination)
{
    return map(ctx, op, operands, &destination, NULL);
}
