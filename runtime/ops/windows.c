#include "ops/windows.h"

#include <inttypes.h>

#include "core/layout.h"

tide_status td_check_setting(tide_context *ctx, const char *name, int64_t value, int64_t least)
{
    if (value < least || value > INT32_MAX)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%s is %" PRId64 ", but must be from %" PRId64 " to 2^31 - 1", name,
                       value, least);
    return TIDE_OK;
}

tide_status td_check_motion(tide_context *ctx, td_motion motion)
{
    TD_TRY(td_check_setting(ctx, "stride", motion.stride, 1));
    TD_TRY(td_check_setting(ctx, "padding", motion.padding, 0));
    return td_check_setting(ctx, "dilation", motion.dilation, 1);
}

tide_status td_require_images(tide_context *ctx, td_dims x, int axes)
{
    if (x.rank != axes + 1 && x.rank != axes + 2)
        return td_fail(ctx, TIDE_BAD_SHAPE,
                       "the input is %s, but must be [batch, channels, %s], or lack only the batch",
                       td_dims_text(x).chars, axes == 1 ? "length" : "height, width");
    return TIDE_OK;
}

tide_status td_require_float(tide_context *ctx, tide_dtype dtype)
{
    if (!td_is_float(dtype))
        return td_fail(ctx, TIDE_BAD_DTYPE, "it takes floats, but got %s; convert first, as in x:to(\"float32\")",
                       tide_dtype_name(dtype));
    return TIDE_OK;
}

tide_status td_count_windows(tide_context *ctx, td_dims x, int axis, td_dim taps, td_motion motion, bool ceiling,
                             td_dim *count)
{
    const td_dim one = td_dim_of(1), stride = td_dim_of(motion.stride);
    td_dim reach, padded, room; /* the reach is from the first tap to the last */
    if (!td_dim_mul(td_dim_sub(taps, one), td_dim_of(motion.dilation), &reach) ||
        !td_dim_add(x.at[axis], td_dim_of(2 * motion.padding + (ceiling ? motion.stride - 1 : 0)), &padded))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the window or the padded input is too large along dim %d of %s", axis + 1,
                       td_dims_text(x).chars);
    room = td_dim_sub(padded, one);
    if (!td_dims_ordered(ctx, reach, room))
        return td_fail(ctx, TIDE_BAD_SHAPE,
                       "a kernel of %s with dilation %" PRId64 " does not fit dim %d of %s with padding %" PRId64,
                       td_size_text(taps).chars, motion.dilation, axis + 1, td_dims_text(x).chars, motion.padding);
    room = td_dim_sub(room, reach);
    if (ceiling) /* no window starts after the input's end */
        room = td_dim_min(room, td_dim_sub(x.at[axis], td_dim_of(1 - motion.padding)));
    td_dim_add(td_dim_floor_div(room, stride), one, count);
    return TIDE_OK;
}

tide_status td_require_gradient_of(tide_context *ctx, const tide_tensor *gradient, const td_shape *result)
{
    if (!td_shapes_equal(ctx, td_tensor_dims(gradient), td_shape_dims(result)))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the gradient is %s, but the result that it is by is %s",
                       td_shape_text(gradient).chars, td_dims_text(td_shape_dims(result)).chars);
    return TIDE_OK;
}

td_images td_describe_images(const tide_tensor *x, int axes)
{
    int rank = axes + 2;
    td_images images = {x->data, td_broadcast_stride(x, rank, 0), td_broadcast_stride(x, rank, 1),
                        axes == 2 ? td_broadcast_stride(x, rank, 2) : 0, x->strides[x->rank - 1]};
    if (td_size(x, x->rank - 1) == 1)
        images.column = 1;
    return images;
}
