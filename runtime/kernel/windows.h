/* Convolutions and poolings as a back end gets them, in the subset of C that CUDA accepts. */
#ifndef TD_WINDOWS_H
#define TD_WINDOWS_H

#include <stdbool.h>

#include "core/half.h"

/* A batch of images, or a weight, whose "images" are its filters. Strides are in elements. */
typedef struct td_images {
    char *data;
    int64_t image, channel, row, column;
} td_images;

/* How a window moves along one axis: tap t of output o is at o * stride + t * dilation - padding of the input. */
typedef struct td_slide {
    int64_t inputs, outputs, taps;
    int64_t stride, dilation, padding;
} td_slide;

/* Which of a convolution's three tensors is computed from the other two. For an operand, that is its gradient. */
enum td_unknown { TD_FIND_OUTPUT, TD_FIND_INPUT, TD_FIND_WEIGHT };

/* No size is 0. The unknown is contiguous, and overlaps nothing. */
typedef struct td_convolution {
    int dtype; /* float32 or float64 */
    enum td_unknown unknown;
    int64_t batch, groups;
    int64_t channels, filters; /* of one group */
    td_slide down, across;
    td_images input, weight, output;
    const char *bias; /* contiguous, or NULL */
} td_convolution;

/* Adaptive windows have no taps, stride or padding: they share the input out among the outputs. */
enum td_pooling_kind { TD_POOL_MAX, TD_POOL_MEAN, TD_POOL_ADAPTIVE };

/* No size is 0. What is written is contiguous, and overlaps nothing. */
typedef struct td_pooling {
    int dtype; /* float32 or float64 */
    enum td_pooling_kind kind;
    bool backward; /* hands each output back to the inputs that it came from, which sum what they get */
    bool counts_padding;
    int64_t batch, channels;
    td_slide down, across;
    td_images input, output;
    td_images ranks; /* for maxima: shaped like the input, and says which place in a window is taken */
} td_pooling;

/* The places of a window that lie in the input: from `first` up to `end`, a dilation apart. */
typedef struct td_span {
    int64_t first, end;
    int64_t counted; /* what a mean divides by */
} td_span;

TD_SCALAR td_span td_pooling_span(const td_pooling *p, const td_slide *s, int64_t output)
{
    td_span span;
    if (p->kind == TD_POOL_ADAPTIVE) {
        span.first = output * s->inputs / s->outputs;
        span.end = ((output + 1) * s->inputs - 1) / s->outputs + 1;
        span.counted = span.end - span.first;
        return span;
    }
    const int64_t start = output * s->stride - s->padding, end = start + (s->taps - 1) * s->dilation + 1;
    span.first = start >= 0 ? start : s->dilation == 1 ? 0 : s->dilation - 1 - (-start - 1) % s->dilation;
    span.end = end < s->inputs ? end : s->inputs;
    span.counted = !p->counts_padding             ? span.end - span.first
                   : end < s->inputs + s->padding ? s->taps
                                                  : s->inputs + s->padding - start;
    return span;
}

#endif
