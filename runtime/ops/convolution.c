/* Convolution, and its gradients by the input and by the weight. */
#include "ops/convolution.h"

#include <inttypes.h>

#include "core/context.h"

/* ---- Shapes ---- */

static tide_status check_weight(tide_context *ctx, const td_convolving *how, td_dims x, td_dims weight)
{
    if (weight.rank != how->axes + 2)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the weight is %s, but must be [filters, channels / groups, %s]",
                       td_dims_text(weight).chars, how->axes == 1 ? "taps" : "height, width");
    td_dim groups = td_dim_of(how->groups), channels = x.at[x.rank - how->axes - 1], taken, filters;
    if (!td_dim_mul(weight.at[1], groups, &taken) || !td_dims_equal(ctx, channels, taken))
        return td_fail(ctx, TIDE_BAD_SHAPE,
                       "the input %s has %s channels, but the weight %s takes %s in each of %" PRId64 " group%s",
                       td_dims_text(x).chars, td_size_text(channels).chars, td_dims_text(weight).chars,
                       td_size_text(weight.at[1]).chars, how->groups, how->groups == 1 ? "" : "s");
    if (!td_dim_mul(td_dim_floor_div(weight.at[0], groups), groups, &filters) ||
        !td_dims_equal(ctx, weight.at[0], filters))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the weight %s has %s filters, which do not divide into %" PRId64 " groups",
                       td_dims_text(weight).chars, td_size_text(weight.at[0]).chars, how->groups);
    for (int axis = 2; axis < weight.rank; axis++)
        if (!td_dims_ordered(ctx, td_dim_of(1), weight.at[axis]))
            return td_fail(ctx, TIDE_BAD_SHAPE, "the weight %s has an empty kernel", td_dims_text(weight).chars);
    return TIDE_OK;
}

static tide_status shape_of_output(tide_context *ctx, const td_convolving *how, td_dims x, td_dims weight,
                                   td_shape *output)
{
    TD_TRY(td_require_images(ctx, x, how->axes));
    TD_TRY(check_weight(ctx, how, x, weight));
    td_shape_set(output, x);
    output->at[x.rank - how->axes - 1] = weight.at[0];
    for (int i = 0, axis = x.rank - how->axes; i < how->axes; i++, axis++) {
        td_dim taps = weight.at[2 + i], padded;
        if (!how->same)
            TD_TRY(td_count_windows(ctx, x, axis, taps, how->motions[i], false, &output->at[axis]));
        else if (!td_dim_mul(taps, td_dim_of(how->motions[i].dilation), &padded) ||
                 !td_dim_add(padded, x.at[axis], &padded))
            return td_fail(ctx, TIDE_BAD_SHAPE, "the padded input is too large along dim %d of %s", axis + 1,
                           td_dims_text(x).chars);
    }
    return TIDE_OK;
}

static tide_status check_bias(tide_context *ctx, const tide_tensor *bias, const tide_tensor *weight)
{
    if (bias->rank != 1 || !td_dims_equal(ctx, bias->sizes[0], weight->sizes[0]))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the bias is %s, but must be [%s], as the weight is %s",
                       td_shape_text(bias).chars, td_size_text(weight->sizes[0]).chars, td_shape_text(weight).chars);
    return TIDE_OK;
}

static tide_status infer_convolution(tide_context *ctx, const td_node *node, td_spec *result)
{
    const td_convolving *how = node->attributes;
    const tide_tensor *first = node->inputs[0].tensor, *second = node->inputs[1].tensor;
    if (how->unknown == TD_FIND_OUTPUT) {
        TD_TRY(shape_of_output(ctx, how, td_tensor_dims(first), td_tensor_dims(second), &result->shape));
    } else {
        td_dims known = td_tensor_dims(second), unknown = td_shape_dims(&how->shape);
        bool by_input = how->unknown == TD_FIND_INPUT;
        TD_TRY(shape_of_output(ctx, how, by_input ? unknown : known, by_input ? known : unknown, &result->shape));
        TD_TRY(td_require_gradient_of(ctx, first, &result->shape));
        result->shape = how->shape;
    }
    if (node->input_count == 3)
        TD_TRY(check_bias(ctx, node->inputs[2].tensor, second));
    result->dtype = TIDE_AUTO;
    for (int i = 0; i < node->input_count; i++)
        result->dtype = td_promote(result->dtype, node->inputs[i].tensor->dtype);
    return td_require_float(ctx, result->dtype);
}

/* ---- Running ---- */

static td_slide slide_along(const td_convolving *how, int i, const tide_tensor *x, const tide_tensor *weight,
                            const tide_tensor *y)
{
    if (i < 0)
        return (td_slide){1, 1, 1, 1, 1, 0};
    td_motion m = how->motions[i];
    int axis = x->rank - how->axes + i;
    int64_t taps = td_size(weight, 2 + i);
    return (td_slide){td_size(x, axis), td_size(y, axis), taps,
                      m.stride,         m.dilation,       how->same ? (taps - 1) * m.dilation / 2 : m.padding};
}

static tide_status give_to_back_end(tide_context *ctx, const td_convolving *how, const tide_tensor *first,
                                    const tide_tensor *second, const tide_tensor *bias, const tide_tensor *result)
{
    const tide_tensor *x = how->unknown == TD_FIND_OUTPUT ? first : how->unknown == TD_FIND_INPUT ? result : second;
    const tide_tensor *weight = how->unknown == TD_FIND_WEIGHT ? result : second;
    const tide_tensor *y = how->unknown == TD_FIND_OUTPUT ? result : first;
    td_convolution convolution = {
        .dtype = (int)result->dtype,
        .unknown = how->unknown,
        .batch = x->rank == how->axes + 2 ? td_size(x, 0) : 1,
        .groups = how->groups,
        .channels = td_size(weight, 1),
        .filters = td_size(weight, 0) / how->groups,
        .down = slide_along(how, how->axes - 2, x, weight, y),
        .across = slide_along(how, how->axes - 1, x, weight, y),
        .input = td_describe_images(x, how->axes),
        .weight = td_describe_images(weight, how->axes),
        .output = td_describe_images(y, how->axes),
        .bias = bias ? bias->data : NULL,
    };
    return ctx->devices[result->device]->convolve(ctx->devices[result->device], ctx, &convolution);
}

/* What is left when there are no terms to sum. */
static tide_status fill_with_bias(td_chain *c, int axes, const tide_tensor *bias, const tide_tensor *result)
{
    for (int i = 0; bias && i < axes; i++)
        bias = TD_STEP(c, tide_unsqueeze, bias, -1);
    TD_DO(c, tide_copy, result, (tide_value){bias, .number = td_integer(0)});
    return td_end_chain(c, NULL, NULL);
}

static tide_status run_convolution(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const td_convolving *how = node->attributes;
    const tide_tensor *first = node->inputs[0].tensor, *second = node->inputs[1].tensor, *result = results[0];
    const tide_tensor *bias = node->input_count == 3 ? node->inputs[2].tensor : NULL;
    td_chain c = TD_CHAIN(ctx);
    if (result->count == 0)
        return TIDE_OK;
    if (first->count == 0 || second->count == 0)
        return fill_with_bias(&c, how->axes, bias, result);
    tide_dtype dtype = td_arithmetic_dtype(result->dtype);
    first = TD_STEP(&c, td_convert, first, dtype, result->device);
    second = TD_STEP(&c, td_convert, second, dtype, result->device);
    bias = bias ? TD_STEP(&c, td_dense, bias, dtype, result->device) : NULL;
    const tide_tensor *room = td_room_for(&c, result, dtype);
    TD_DO(&c, give_to_back_end, how, first, second, bias, room);
    td_fill_from_room(&c, result, room);
    return td_end_chain(&c, NULL, NULL);
}

static const td_primitive CONVOLUTION = {"convolution", infer_convolution, .run = run_convolution,
                                         .gradient = &td_convolution_gradient, TD_SHAPED(td_convolving, shape)};

tide_status td_convolve(tide_context *ctx, const td_convolving *how, const tide_tensor *first,
                        const tide_tensor *second, const tide_tensor *bias, tide_tensor **out)
{
    tide_value inputs[] = {TD_TENSOR(first), TD_TENSOR(second), TD_TENSOR(bias)};
    return td_apply(ctx, &(td_node){&CONVOLUTION, inputs, bias ? 3 : 2, 1, how}, NULL, out);
}

/* ---- The public functions ---- */

static tide_status read_options(tide_context *ctx, const tide_conv_options *options, int axes, td_convolving *how)
{
    tide_conv_options o = TIDE_CONV_DEFAULTS;
    TD_TRY(td_take_options(ctx, &o, options, "TIDE_CONV_DEFAULTS"));
    *how = (td_convolving){TD_FIND_OUTPUT, axes, o.same, .groups = o.groups};
    for (int i = 0; i < axes; i++) {
        how->motions[i] = (td_motion){o.stride[i], how->same ? 0 : o.padding[i], o.dilation[i]};
        TD_TRY(td_check_motion(ctx, how->motions[i]));
        if (how->same && o.stride[i] != 1)
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "padding \"same\" needs a stride of 1, but it is %" PRId64,
                           o.stride[i]);
    }
    return td_check_setting(ctx, "groups", how->groups, 1);
}

tide_status tide_conv1d(tide_context *ctx, const tide_tensor *x, const tide_tensor *weight, const tide_tensor *bias,
                        const tide_conv_options *options, tide_tensor **out)
{
    td_convolving how;
    TD_TRY(read_options(ctx, options, 1, &how));
    return td_convolve(ctx, &how, x, weight, bias, out);
}

tide_status tide_conv2d(tide_context *ctx, const tide_tensor *x, const tide_tensor *weight, const tide_tensor *bias,
                        const tide_conv_options *options, tide_tensor **out)
{
    td_convolving how;
    TD_TRY(read_options(ctx, options, 2, &how));
    return td_convolve(ctx, &how, x, weight, bias, out);
}

static tide_status find_operand(tide_context *ctx, enum td_unknown unknown, const tide_tensor *gradient,
                                const tide_tensor *known, const tide_list *shape, const tide_conv_options *options,
                                tide_tensor **out)
{
    td_convolving how;
    TD_TRY(read_options(ctx, options, (unknown == TD_FIND_INPUT ? known->rank : shape->count) == 3 ? 1 : 2, &how));
    TD_TRY(td_list_to_shape(ctx, shape, &how.shape));
    how.unknown = unknown;
    return td_convolve(ctx, &how, gradient, known, NULL, out);
}

tide_status tide_conv_input_gradient(tide_context *ctx, const tide_tensor *gradient, const tide_tensor *weight,
                                     const tide_list *shape, const tide_conv_options *options, tide_tensor **out)
{
    return find_operand(ctx, TD_FIND_INPUT, gradient, weight, shape, options, out);
}

tide_status tide_conv_weight_gradient(tide_context *ctx, const tide_tensor *gradient, const tide_tensor *x,
                                      const tide_list *shape, const tide_conv_options *options, tide_tensor **out)
{
    return find_operand(ctx, TD_FIND_WEIGHT, gradient, x, shape, options, out);
}
