/* Maxima and means over windows, and their gradients. */
#include "ops/pooling.h"

#include <inttypes.h>

#include "core/context.h"

static tide_status shape_of_output(tide_context *ctx, const td_pooling_how *how, td_dims x, td_shape *output)
{
    TD_TRY(td_require_images(ctx, x, 2));
    td_shape_set(output, x);
    for (int i = 0, axis = x.rank - 2; i < 2; i++, axis++) {
        if (!td_dims_ordered(ctx, td_dim_of(1), x.at[axis]))
            return td_fail(ctx, TIDE_BAD_SHAPE, "the images of %s have no pixels", td_dims_text(x).chars);
        output->at[axis] = how->outputs[i];
        if (how->kind != TD_POOL_ADAPTIVE)
            TD_TRY(td_count_windows(ctx, x, axis, td_dim_of(how->taps[i]), how->motions[i], how->ceiling,
                                    &output->at[axis]));
        else if (!td_dim_mul(x.at[axis], how->outputs[i], &(td_dim){0}))
            return td_fail(ctx, TIDE_BAD_SHAPE, "the size %s is too large for dim %d of %s",
                           td_size_text(how->outputs[i]).chars, axis + 1, td_dims_text(x).chars);
    }
    return TIDE_OK;
}

static tide_status infer_pooling(tide_context *ctx, const td_node *node, td_spec *result)
{
    const td_pooling_how *how = node->attributes;
    const tide_tensor *x = node->inputs[0].tensor;
    TD_TRY(shape_of_output(ctx, how, how->backward ? td_shape_dims(&how->shape) : td_tensor_dims(x), &result->shape));
    if (how->backward) {
        TD_TRY(td_require_gradient_of(ctx, x, &result->shape));
        result->shape = how->shape;
    }
    result->dtype = td_promote(x->dtype, node->inputs[node->input_count - 1].tensor->dtype);
    return td_require_float(ctx, result->dtype);
}

static tide_status give_to_back_end(tide_context *ctx, const td_pooling_how *how, const tide_tensor *input,
                                    const tide_tensor *ranks, const tide_tensor *output)
{
    td_pooling pooling = {
        .dtype = (int)output->dtype,
        .kind = how->kind,
        .backward = how->backward,
        .counts_padding = how->counts_padding,
        .batch = input->rank == 4 ? td_size(input, 0) : 1,
        .channels = td_size(input, input->rank - 3),
        .input = td_describe_images(input, 2),
        .output = td_describe_images(output, 2),
        .ranks = td_describe_images(ranks ? ranks : input, 2),
    };
    for (int i = 0, axis = input->rank - 2; i < 2; i++, axis++) {
        td_motion m = how->motions[i];
        *(i == 0 ? &pooling.down : &pooling.across) =
            (td_slide){td_size(input, axis), td_size(output, axis), how->taps[i], m.stride, m.dilation, m.padding};
    }
    return ctx->devices[output->device]->pool(ctx->devices[output->device], ctx, &pooling);
}

static tide_status run_pooling(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const td_pooling_how *how = node->attributes;
    const tide_tensor *x = node->inputs[0].tensor, *result = results[0], *ranks = NULL;
    if (result->count == 0)
        return TIDE_OK;
    if (x->count == 0)
        return tide_copy(ctx, result, (tide_value)TD_INTEGER(0));
    td_chain c = TD_CHAIN(ctx);
    tide_dtype dtype = td_arithmetic_dtype(result->dtype);
    x = TD_STEP(&c, td_convert, x, dtype, result->device);
    if (node->input_count == 2)
        ranks = TD_STEP(&c, td_convert, node->inputs[1].tensor, dtype, result->device);
    const tide_tensor *room = td_room_for(&c, result, dtype);
    TD_DO(&c, give_to_back_end, how, how->backward ? room : x, ranks, how->backward ? x : room);
    td_fill_from_room(&c, result, room);
    return td_end_chain(&c, NULL, NULL);
}

static const td_primitive POOLING = {"pooling", infer_pooling, .run = run_pooling, .gradient = &td_pooling_gradient,
                                     TD_SHAPED_AND_SIZED(td_pooling_how, shape, outputs, 2)};

tide_status td_apply_pooling(tide_context *ctx, const td_pooling_how *how, const tide_tensor *x,
                             const tide_tensor *ranks, tide_tensor **out)
{
    tide_value inputs[] = {TD_TENSOR(x), TD_TENSOR(ranks)};
    return td_apply(ctx, &(td_node){&POOLING, inputs, ranks ? 2 : 1, 1, how}, NULL, out);
}

/* ---- The public functions ---- */

static tide_status pool_by_options(tide_context *ctx, enum td_pooling_kind kind, const tide_tensor *x,
                                   const tide_pool_options *options, tide_tensor **out)
{
    tide_pool_options o = TIDE_POOL_DEFAULTS(0, 0);
    TD_TRY(td_take_options(ctx, &o, options, "TIDE_POOL_DEFAULTS"));
    td_pooling_how how = {kind, .ceiling = o.ceil_mode, .counts_padding = o.count_include_pad};
    for (int i = 0; i < 2; i++) {
        how.taps[i] = o.kernel[i];
        how.motions[i] = (td_motion){o.stride[i], o.padding[i], o.dilation[i]};
        TD_TRY(td_check_setting(ctx, "the kernel", how.taps[i], 1));
        TD_TRY(td_check_motion(ctx, how.motions[i]));
        if (o.padding[i] > how.taps[i] / 2)
            return td_fail(ctx, TIDE_BAD_ARGUMENT,
                           "padding is %" PRId64 ", but must be at most half the kernel, which is %" PRId64,
                           o.padding[i], how.taps[i]);
        if (kind == TD_POOL_MEAN && o.dilation[i] != 1)
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "the windows of a mean cannot be dilated");
    }
    return td_apply_pooling(ctx, &how, x, NULL, out);
}

tide_status tide_max_pool2d(tide_context *ctx, const tide_tensor *x, const tide_pool_options *options,
                            tide_tensor **out)
{
    return pool_by_options(ctx, TD_POOL_MAX, x, options, out);
}

tide_status tide_avg_pool2d(tide_context *ctx, const tide_tensor *x, const tide_pool_options *options,
                            tide_tensor **out)
{
    return pool_by_options(ctx, TD_POOL_MEAN, x, options, out);
}

tide_status tide_adaptive_avg_pool2d(tide_context *ctx, const tide_tensor *x, int64_t height, int64_t width,
                                     tide_tensor **out)
{
    td_pooling_how how = {TD_POOL_ADAPTIVE, .motions = {{.dilation = 1}, {.dilation = 1}}};
    TD_TRY(td_size_to_dim(ctx, "height", height, &how.outputs[0]));
    TD_TRY(td_size_to_dim(ctx, "width", width, &how.outputs[1]));
    if (height != 1 || width != 1)
        return td_apply_pooling(ctx, &how, x, NULL, out);
    /* One window is a reduction, which fuses with its neighbours and shares a large image out. */
    td_spec checked;
    TD_TRY(infer_pooling(ctx, &(td_node){&POOLING, &(tide_value)TD_TENSOR(x), 1, 1, &how}, &checked));
    return td_reduce_axes(ctx, TIDE_MEAN, x, (td_axes)3 << (x->rank - 2), out);
}
