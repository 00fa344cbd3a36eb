/* The convert primitive: a value, broadcast to a shape and cast to a dtype. Every copy and fill is one. */
#include "core/context.h"
#include "ops/operands.h"

static tide_status infer_convert(tide_context *ctx, const td_node *node, td_spec *result)
{
    const td_spec *wanted = node->attributes;
    result->dtype = wanted->dtype;
    td_shape_set(&result->shape, td_shape_dims(&wanted->shape));
    return td_require_broadcasts_to(ctx, td_value_dims(node->inputs[0]), td_shape_dims(&wanted->shape));
}

static tide_status lower_convert(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    (void)ctx;
    td_kernel_start(&lowering->kernel, td_shape_dims(&lowering->specs[0].shape));
    td_store_result(lowering, 0, 0, td_emit_value(&lowering->kernel, node->inputs[0], lowering->specs[0].dtype));
    return TIDE_OK;
}

static const td_primitive CONVERT = {"convert", infer_convert, .lower = lower_convert, .elementwise = true};
/* The same, but its result is row-major whatever the order of its input. */
static const td_primitive CONTIGUOUS = {"contiguous", infer_convert, .lower = lower_convert};

static tide_status convert(tide_context *ctx, const td_primitive *primitive, tide_value source, td_dims dims,
                           tide_dtype dtype, const tide_tensor *const *destination, tide_tensor **out)
{
    TD_TRY(td_require_value_fits(ctx, source, dtype));
    td_spec wanted = {.dtype = dtype};
    td_shape_set(&wanted.shape, dims);
    return td_apply(ctx, &(td_node){primitive, &source, 1, 1, &wanted}, destination, out);
}

tide_status tide_copy(tide_context *ctx, const tide_tensor *destination, tide_value source)
{
    return convert(ctx, &CONVERT, source, td_tensor_dims(destination), destination->dtype, &destination, NULL);
}

tide_status tide_clone(tide_context *ctx, const tide_tensor *x, tide_tensor **out)
{
    return convert(ctx, &CONVERT, td_tensor_value(x), td_tensor_dims(x), x->dtype, NULL, out);
}

tide_status tide_to(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, tide_tensor **out)
{
    TD_TRY(td_choose_dtype(ctx, &dtype, x->dtype));
    if (dtype != x->dtype)
        return convert(ctx, &CONVERT, td_tensor_value(x), td_tensor_dims(x), dtype, NULL, out);
    *out = tide_retain(x);
    return TIDE_OK;
}

tide_status tide_contiguous(tide_context *ctx, const tide_tensor *x, tide_tensor **out)
{
    if (!tide_is_contiguous(x))
        return convert(ctx, &CONTIGUOUS, td_tensor_value(x), td_tensor_dims(x), x->dtype, NULL, out);
    *out = tide_retain(x);
    return TIDE_OK;
}

tide_status tide_full(tide_context *ctx, const tide_list *shape, tide_scalar value, tide_dtype dtype, tide_tensor **out)
{
    td_shape dims;
    TD_TRY(td_choose_dtype(ctx, &dtype, value.kind == TIDE_KIND_BOOL ? TIDE_BOOL : ctx->default_dtype));
    TD_TRY(td_list_to_shape(ctx, shape, &dims));
    return convert(ctx, &CONVERT, td_number_value(value), td_shape_dims(&dims), dtype, NULL, out);
}
