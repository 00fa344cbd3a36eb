/* Convolution and pooling. A part of tide.h, which is the header to include. */
#ifndef TIDE_CONVOLUTION_H
#define TIDE_CONVOLUTION_H

/*
 * Images are [batch, channels, height, width] and sequences [batch, channels, length]; either may lack the batch dim.
 * The pairs below are for the height and then the width. A sequence uses the first of each.
 */

/* ---- Convolution. Its operands promote as those of elementwise ops do, and must come to a float dtype. ---- */

/* Start from TIDE_CONV_DEFAULTS, for which NULL also stands. */
typedef struct tide_conv_options {
    size_t struct_size;
    int64_t stride[2], padding[2], dilation[2];
    int64_t groups;
    bool same; /* pads so that the result is as large as the input, whatever `padding` says */
} tide_conv_options;

#define TIDE_CONV_DEFAULTS                                          \
    {                                                               \
        sizeof(tide_conv_options), {1, 1}, {0, 0}, {1, 1}, 1, false \
    }

/* Slides a weight of [filters, channels / groups, taps] along sequences, unflipped. `bias` is [filters], or NULL. */
tide_status tide_conv1d(tide_context *ctx, const tide_tensor *x, const tide_tensor *weight, const tide_tensor *bias,
                        const tide_conv_options *options, tide_tensor **out);
/* The same over images, with a weight of [filters, channels / groups, height, width]. */
tide_status tide_conv2d(tide_context *ctx, const tide_tensor *x, const tide_tensor *weight, const tide_tensor *bias,
                        const tide_conv_options *options, tide_tensor **out);
/* From the gradient by the result of either, that by its input, which had `shape`. */
tide_status tide_conv_input_gradient(tide_context *ctx, const tide_tensor *gradient, const tide_tensor *weight,
                                     const tide_list *shape, const tide_conv_options *options, tide_tensor **out);
/* From the gradient by the result of either, that by its weight, which had `shape`. */
tide_status tide_conv_weight_gradient(tide_context *ctx, const tide_tensor *gradient, const tide_tensor *x,
                                      const tide_list *shape, const tide_conv_options *options, tide_tensor **out);

/* ---- Pooling, of images of floats ---- */

/* Start from TIDE_POOL_DEFAULTS, whose windows do not overlap. */
typedef struct tide_pool_options {
    size_t struct_size;
    int64_t kernel[2], stride[2], padding[2], dilation[2];
    bool ceil_mode;         /* keeps a last window that hangs over the end */
    bool count_include_pad; /* averages: padding counts as zeros, rather than not at all */
} tide_pool_options;

#define TIDE_POOL_DEFAULTS(height, width)                                                        \
    {                                                                                            \
        sizeof(tide_pool_options), {height, width}, {height, width}, {0, 0}, {1, 1}, false, true \
    }

/* The largest element of each window. NaN wins. */
tide_status tide_max_pool2d(tide_context *ctx, const tide_tensor *x, const tide_pool_options *options,
                            tide_tensor **out);
/* The mean of each window. Its dilation must be 1. */
tide_status tide_avg_pool2d(tide_context *ctx, const tide_tensor *x, const tide_pool_options *options,
                            tide_tensor **out);
/* The means of `height` by `width` windows that cover each image, and overlap where they do not divide it. */
tide_status tide_adaptive_avg_pool2d(tide_context *ctx, const tide_tensor *x, int64_t height, int64_t width,
                                     tide_tensor **out);

#endif
