/* The reduce primitive: its checks and its shape rule. The kernels are in recipes.c. */
#include "ops/reduce.h"

#include <math.h>

#include "core/context.h"

static bool finds_position(tide_reduction which)
{
    return which == TIDE_ARGMAX || which == TIDE_ARGMIN;
}

static bool needs_an_element(tide_reduction which)
{
    return which == TIDE_MAX || which == TIDE_MIN || finds_position(which);
}

static tide_status infer_reduce(tide_context *ctx, const td_node *node, td_spec *results)
{
    const td_reduction *how = node->attributes;
    td_dims dims = td_tensor_dims(node->inputs[0].tensor);
    results->dtype = how->dtype;
    td_shape_set(&results->shape, dims);
    for (int axis = 0; axis < dims.rank; axis++) {
        if (!td_has_axis(how->axes, axis))
            continue;
        if (needs_an_element(how->which) && !td_dims_ordered(ctx, td_dim_of(1), dims.at[axis]))
            return td_fail(ctx, TIDE_BAD_SHAPE, "dim %d of %s is empty, so there is no element to choose", axis + 1,
                           td_dims_text(dims).chars);
        results->shape.at[axis] = td_dim_of(1);
    }
    td_shape_remove(&results->shape, how->keepdim ? 0 : how->axes);
    for (int i = 1; i < node->result_count; i++)
        results[i] = results[0];
    return TIDE_OK;
}

static tide_status lower_reduce(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    td_start_lowering(lowering, td_tensor_dims(node->inputs[0].tensor));
    return td_lower_reduction(ctx, node->attributes, node->inputs[0].tensor, lowering);
}

static const td_primitive REDUCE = {"reduce", infer_reduce, .lower = lower_reduce, .gradient = &td_reduce_gradient,
                                    TD_PLAIN(td_reduction)};

static tide_dtype usual_dtype(const tide_context *ctx, tide_reduction which, tide_dtype input)
{
    switch (which) {
    case TIDE_SUM:
    case TIDE_NANSUM:
    case TIDE_PROD:
        return td_is_float(input) ? input : TIDE_INT64;
    case TIDE_MAX:
    case TIDE_MIN:
        return input;
    case TIDE_ARGMAX:
    case TIDE_ARGMIN:
    case TIDE_COUNT_NONZERO:
        return TIDE_INT64;
    case TIDE_ANY:
    case TIDE_ALL:
        return TIDE_BOOL;
    default:
        return td_is_float(input) ? input : ctx->default_dtype;
    }
}

static tide_status choose_dtype(tide_context *ctx, td_reduction *how, tide_dtype input)
{
    bool averages = how->which == TIDE_MEAN || how->which == TIDE_NANMEAN;
    bool totals = how->which == TIDE_SUM || how->which == TIDE_NANSUM || how->which == TIDE_PROD;
    if (how->dtype != TIDE_AUTO && !averages && !totals)
        return td_fail(ctx, TIDE_BAD_DTYPE, "only sums, products and means take a dtype");
    TD_TRY(td_choose_dtype(ctx, &how->dtype, usual_dtype(ctx, how->which, input)));
    if (averages && !td_is_float(how->dtype))
        return td_fail(ctx, TIDE_BAD_DTYPE, "the dtype of a mean must be a float, not %s", tide_dtype_name(how->dtype));
    return TIDE_OK;
}

static tide_status reduce(tide_context *ctx, tide_reduction which, const tide_tensor *x,
                          const tide_reduce_options *options, const tide_tensor *const *destinations, tide_tensor **out)
{
    tide_reduce_options o = TIDE_REDUCE_DEFAULTS;
    TD_TRY(td_take_options(ctx, &o, options, "TIDE_REDUCE_DEFAULTS"));
    if ((unsigned)which > TIDE_NANSTD)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%d is not a reduction", (int)which);
    if (isnan(o.p) || isnan(o.correction))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%s is NaN", isnan(o.p) ? "p" : "the correction");
    if (finds_position(which) && o.dims && o.dims->count > 1)
        return td_fail(ctx, TIDE_BAD_INDEX, "it takes one dim or none, but got %d", o.dims->count);

    td_reduction how = {which, 0, o.keepdim, o.dtype, o.correction, o.p};
    TD_TRY(td_resolve_axes(ctx, td_tensor_dims(x), o.dims, &how.axes));
    TD_TRY(choose_dtype(ctx, &how, x->dtype));
    td_node node = {&REDUCE, &(tide_value){.tensor = x}, 1, which == TIDE_VAR_MEAN ? 2 : 1, &how};
    return td_apply(ctx, &node, destinations, out);
}

tide_status tide_reduce(tide_context *ctx, tide_reduction reduction, const tide_tensor *x,
                        const tide_reduce_options *options, tide_tensor **out)
{
    return reduce(ctx, reduction, x, options, NULL, out);
}

tide_status tide_reduce_into(tide_context *ctx, tide_reduction reduction, const tide_tensor *x,
                             const tide_reduce_options *options, const tide_tensor *const *destinations)
{
    return reduce(ctx, reduction, x, options, destinations, NULL);
}
