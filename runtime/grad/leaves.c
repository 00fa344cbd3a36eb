/* Leaves, and the gradients that they collect. */
#include "core/context.h"
#include "grad/traced.h"
#include "ops/chain.h"

void tide_set_grad_enabled(tide_context *ctx, bool enabled)
{
    ctx->tape.is_off = !enabled;
}

bool tide_is_grad_enabled(const tide_context *ctx)
{
    return !ctx->tape.is_off;
}

bool tide_requires_grad(tide_context *ctx, const tide_tensor *x)
{
    return ctx->trace ? td_traced_standing(ctx, x) & TD_TRACKED : td_is_tracked(x);
}

static tide_status require_float(tide_context *ctx, const tide_tensor *x)
{
    if (!td_is_float(x->dtype))
        return td_fail(ctx, TIDE_BAD_DTYPE, "only floats have gradients, but the tensor is %s",
                       tide_dtype_name(x->dtype));
    return TIDE_OK;
}

bool tide_is_leaf(tide_context *ctx, const tide_tensor *x)
{
    return ((ctx->trace ? td_traced_standing(ctx, x) : td_standing_of(x)) & (TD_TRACKED | TD_COLLECTS)) != TD_TRACKED;
}

/* It starts frozen. */
static tide_status find_or_make_leaf(tide_context *ctx, const tide_tensor *x, td_taped **leaf)
{
    if ((*leaf = td_leaf_of(x)))
        return TIDE_OK;
    TD_TRY(td_new_node(ctx, TD_LEAF, 0, &x, 1, 0, leaf));
    (*leaf)->leaf = x;
    (*leaf)->is_frozen = true;
    td_set_edge(ctx, &((tide_tensor *)x)->edge, (td_edge){*leaf, 0});
    td_release_node(ctx, *leaf);
    return TIDE_OK;
}

tide_status tide_set_requires_grad(tide_context *ctx, const tide_tensor *x, bool requires_grad)
{
    if (requires_grad == tide_requires_grad(ctx, x))
        return TIDE_OK;
    TD_TRY(require_float(ctx, x));
    if (!tide_is_leaf(ctx, x))
        return td_fail(ctx, TIDE_BAD_ARGUMENT,
                       "the tensor is computed from others that require a gradient; detach() gives one that does not");
    if (ctx->trace)
        return td_trace_leaf(ctx, x, requires_grad);
    td_taped *leaf;
    TD_TRY(find_or_make_leaf(ctx, x, &leaf));
    TD_TRY(td_start_family(ctx, (tide_tensor *)x));
    leaf->is_frozen = !requires_grad;
    x->family->is_leaf = requires_grad;
    td_set_edge(ctx, &x->family->whole, requires_grad ? x->edge : (td_edge){0});
    return TIDE_OK;
}

tide_status tide_get_grad(tide_context *ctx, const tide_tensor *x, tide_tensor **out)
{
    if (ctx->trace)
        return td_traced_grad(ctx, x, out);
    const td_taped *leaf = td_leaf_of(x);
    *out = leaf && leaf->grad ? tide_retain(leaf->grad) : NULL;
    return TIDE_OK;
}

void td_replace_grad(tide_context *ctx, td_taped *leaf, const tide_tensor *gradient)
{
    tide_tensor *old = leaf->grad;
    leaf->grad = gradient ? tide_retain(gradient) : NULL;
    tide_release(ctx, old);
}

/* A gradient is always contiguous, so that a compiled function need not check its layout. */
tide_status tide_set_grad(tide_context *ctx, const tide_tensor *x, const tide_tensor *gradient)
{
    td_taped *leaf = ctx->trace ? NULL : td_leaf_of(x);
    if (!gradient && !leaf)
        return ctx->trace ? td_set_traced_grad(ctx, x, NULL) : TIDE_OK;
    td_chain c = TD_CHAIN(ctx);
    if (gradient) {
        TD_TRY(require_float(ctx, x));
        if (!tide_is_leaf(ctx, x))
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "the tensor is computed from others, so it keeps no gradient");
        if (gradient->dtype != x->dtype || gradient->device != x->device ||
            !td_shapes_equal(ctx, td_tensor_dims(gradient), td_tensor_dims(x)))
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "the gradient is %s %s on %s, but the tensor is %s %s on %s",
                           tide_dtype_name(gradient->dtype), td_shape_text(gradient).chars,
                           td_device_text(gradient->device).chars, tide_dtype_name(x->dtype), td_shape_text(x).chars,
                           td_device_text(x->device).chars);
        gradient = TD_STEP(&c, tide_detach, gradient);
        gradient = TD_STEP(&c, tide_contiguous, gradient);
    }
    if (ctx->trace)
        TD_DO(&c, td_set_traced_grad, x, gradient);
    else if (TD_DO(&c, find_or_make_leaf, x, &leaf) == TIDE_OK)
        td_replace_grad(ctx, leaf, gradient);
    return td_end_chain(&c, NULL, NULL);
}

tide_status td_add_to_grad(tide_context *ctx, const tide_tensor *old, const tide_tensor *more, tide_tensor **out)
{
    const tide_value both[] = {TD_TENSOR(old), TD_TENSOR(more)};
    if (old && !ctx->tape.is_off)
        return tide_map(ctx, &td_ops[TD_OP_add], both, out);
    if (old)
        TD_TRY(tide_map_into(ctx, &td_ops[TD_OP_add], both, old));
    *out = tide_retain(old ? old : more);
    return TIDE_OK;
}
