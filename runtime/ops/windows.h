/* What convolution and pooling have in common: checking their settings, counting windows, and describing images. */
#ifndef TD_OPS_WINDOWS_H
#define TD_OPS_WINDOWS_H

#include "kernel/windows.h"
#include "ops/chain.h"

/* A window's settings along one axis. */
typedef struct td_motion {
    int64_t stride, padding, dilation;
} td_motion;

/* Fails unless a setting is from `least` to 2^31 - 1, which keeps the product of any two in range. */
tide_status td_check_setting(tide_context *ctx, const char *name, int64_t value, int64_t least);
tide_status td_check_motion(tide_context *ctx, td_motion motion);
/* Fails unless `x` is a batch of things with `axes` axes and channels, or one of them. */
tide_status td_require_images(tide_context *ctx, td_dims x, int axes);
tide_status td_require_float(tide_context *ctx, tide_dtype dtype);

/* How many windows of `taps` fit along an axis of `x`; none is an error. With `ceiling` the last may hang over. */
tide_status td_count_windows(tide_context *ctx, td_dims x, int axis, td_dim taps, td_motion motion, bool ceiling,
                             td_dim *count);
/* Fails unless a gradient has the shape of the result that it is by. */
tide_status td_require_gradient_of(tide_context *ctx, const tide_tensor *gradient, const td_shape *result);

/* A sequence is an image of one row. */
td_images td_describe_images(const tide_tensor *x, int axes);

#endif
