/* The map primitive: one row of the op table over operands that broadcast. */
#include "cpu/backend.h"
#include "ops/operands.h"

static tide_status infer_map(tide_context *ctx, const td_node *node, td_spec *result)
{
    result->dtype = ((const td_typed_op *)node->attributes)->result;
    return td_broadcast_inputs(ctx, node, &result->shape);
}

/* A power that a product or a root gives many times faster. */
static bool is_small_power(const td_typed_op *typed, tide_value exponent)
{
    if (typed->op->id != TD_OP_pow || exponent.tensor)
        return false;
    double p = td_as_real(exponent.number);
    return p == 2 || p == 3 || (td_is_float(typed->operands) && (p == 0.5 || p == -0.5 || p == -1));
}

static td_value emit_small_power(td_kernel *kernel, td_value x, double p)
{
    if (p == 3)
        return TD_EMIT(kernel, mul, TD_EMIT(kernel, square, x), x);
    if (p == 2 || p == -1)
        return td_emit_apply(kernel, p == 2 ? TD_OP_square : TD_OP_reciprocal, &x);
    /* Unlike a root, a power takes -0 as 0 and -inf as inf. */
    td_value zero = td_emit_like(kernel, x, 0), size = TD_EMIT(kernel, abs, x), infinite = TD_EMIT(kernel, isinf, x);
    x = TD_EMIT(kernel, where, infinite, size, TD_EMIT(kernel, add, x, zero));
    return td_emit_apply(kernel, p > 0 ? TD_OP_sqrt : TD_OP_rsqrt, &x);
}

/* Whether the op's loop takes 16-bit floats as they are. Kernels that may fuse cast them, as those for a GPU do. */
static bool keeps_halves(const tide_context *ctx, const td_node *node, tide_device device)
{
    const td_typed_op *typed = node->attributes;
    bool keeps = td_is_half(typed->operands) && device == TIDE_CPU && !ctx->capture;
    for (int i = 0; keeps && i < node->input_count; i++)
        keeps = node->inputs[i].tensor && node->inputs[i].tensor->dtype == typed->operands;
    return keeps && td_cpu_takes_halves(ctx, typed->op);
}

static tide_status lower_map(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    const td_typed_op *typed = node->attributes;
    td_kernel *kernel = td_start_lowering(lowering, td_shape_dims(&lowering->specs[0].shape));
    td_value arguments[TIDE_MAX_ARITY] = {0};
    bool small_power = is_small_power(typed, node->inputs[node->input_count - 1]);
    if (keeps_halves(ctx, node, kernel->device))
        for (int i = 0; i < node->input_count; i++)
            arguments[i] = td_emit_value(kernel, node->inputs[i], typed->operands);
    else
        td_emit_operands(kernel, typed, node->inputs, small_power ? 1 : node->input_count, arguments);
    td_value result = small_power ? emit_small_power(kernel, arguments[0], td_as_real(node->inputs[1].number))
                                  : td_emit_op(kernel, typed->op, arguments);
    td_store_result(lowering, 0, 0, result);
    return TIDE_OK;
}

static bool is_plain(const tide_tensor *x, tide_dtype dtype, int64_t count)
{
    return x && x->dtype == dtype && x->count == count && tide_is_contiguous(x);
}

/* When nothing is cast, broadcast or strided, the op's loop can take the tensors as they are. */
static bool map_directly(tide_context *ctx, const td_node *node, const tide_tensor *result)
{
    const td_typed_op *typed = node->attributes;
    if (result->device != TIDE_CPU || !is_plain(result, typed->result, result->count) ||
        (td_is_half(typed->operands) && !keeps_halves(ctx, node, TIDE_CPU)))
        return false;
    const void *in[TIDE_MAX_ARITY] = {NULL};
    for (int i = 0; i < node->input_count; i++) {
        const tide_tensor *x = node->inputs[i].tensor;
        if (!is_plain(x, i == td_condition_operand(typed->op->rule) ? TIDE_BOOL : typed->operands, result->count))
            return false;
        in[i] = x->data;
    }
    return td_cpu_run_loop(ctx, typed->op, typed->operands, result->data, in, result->count);
}

static const td_primitive MAP = {"map",
                                 infer_map,
                                 .lower = lower_map,
                                 .shortcut = map_directly,
                                 .elementwise = true,
                                 .gradient = &td_map_gradient,
                                 TD_PLAIN(td_typed_op)};

static tide_status lower_host_map(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    const tide_op *op = ((const td_typed_op *)node->attributes)->op;
    if (lowering->specs->device != TIDE_CPU && !td_as_host_op(op)->cuda)
        return td_fail(ctx, TIDE_BAD_DEVICE, "the host has given %s no CUDA form; move its operands with to(\"cpu\")",
                       op->name);
    return lower_map(ctx, node, lowering);
}

static const td_primitive HOST_MAP = {"the host's op", infer_map, .lower = lower_host_map, .elementwise = true,
                                      TD_PLAIN(td_typed_op)};

static tide_status map(tide_context *ctx, const tide_op *op, const tide_value *operands,
                       const tide_tensor *const *destination, tide_tensor **out)
{
    if (!op)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the op is NULL");
    td_typed_op typed;
    TD_TRY(td_type_op(ctx, op, operands, &typed));
    const td_host_op *host = td_as_host_op(op);
    if (host && !host->loops[typed.operands == TIDE_FLOAT64])
        return td_fail(ctx, TIDE_BAD_DTYPE, "the host has given %s no loop for %s; convert with to(\"%s\")", op->name,
                       tide_dtype_name(typed.operands), host->loops[0] ? "float32" : "float64");
    return td_apply(ctx, &(td_node){host ? &HOST_MAP : &MAP, typed.values, op->arity, 1, &typed}, destination, out);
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
