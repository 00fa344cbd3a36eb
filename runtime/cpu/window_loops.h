/* The inner loops of convolution and pooling, for one instruction set. Strides and offsets are in elements. */
#ifndef TD_WINDOW_LOOPS_H
#define TD_WINDOW_LOOPS_H

#include <stdint.h>

#include "kernel/windows.h"

/* The memory that a tensor's elements lie in. A loop may read any of it, and so need not stop at a row's end. */
typedef struct td_extent {
    const char *begin, *end;
} td_extent;

static inline td_extent td_extent_of(const td_images *x, int64_t batch, int64_t channels, int64_t rows, int64_t columns,
                                     int bytes)
{
    int64_t last =
        (batch - 1) * x->image + (channels - 1) * x->channel + (rows - 1) * x->row + (columns - 1) * x->column;
    return (td_extent){x->data, x->data + (last + 1) * bytes};
}

/* Along one axis: `count` elements of the input, after `zeros` of padding. */
typedef struct td_stretch {
    int64_t zeros, count;
} td_stretch;

/* Copies a rectangle from each of some channels into a plane, whose rows hold `images` side by side. */
typedef struct td_unfolding {
    char *to;
    td_images from; /* at the rectangle's first element */
    td_extent readable;
    int64_t channels, images;
    td_stretch rows, columns;
    int64_t width, pitch; /* of one image's row, and of a plane's */
    int64_t plane;        /* its size: all that the rectangles leave is set to 0, which is a vector or more */
    int64_t to_channel;
} td_unfolding;

/* Adds a rectangle of one plane to some images. */
typedef struct td_scattering {
    td_images to; /* at the rectangle's first element */
    const char *from;
    int64_t images;
    td_stretch rows, columns;
    int64_t width, pitch;
} td_scattering;

/* One term of a convolution's sums: where its weight is in a filter, and where its pixels are in the planes. */
typedef struct td_term {
    int64_t weight, pixels;
} td_term;

/* A product of filters by terms with terms by pixels. The planes can be read a vector beyond the last pixel. */
typedef struct td_filtering {
    char *weights, *sums;
    const char *planes, *bias; /* the bias may be NULL */
    const td_term *terms;
    int64_t filters, depth, pixels;
    int64_t weight_filter, sum_filter;
    bool adds; /* to what is there, rather than replacing it */
} td_filtering;

/* In each loop, the bits of an element do not depend on the filters that are computed with it. */
typedef struct td_convolution_loops {
    int lanes; /* the elements in a vector */
    int panel; /* the pixels in a tile */
    void (*unfold)(const td_unfolding *unfolding);
    void (*scatter)(const td_scattering *scattering);
    /* Finds the sums from the weights. */
    void (*filter)(const td_filtering *filtering);
    /* Finds the weights' gradient from that of the sums. */
    void (*correlate)(const td_filtering *filtering);
} td_convolution_loops;

/* Into Winograd's basis, and out of it. Each `TO` is the transpose of its `FROM`. */
enum td_basis_change { TD_FROM_INPUT, TD_FROM_WEIGHT, TD_FROM_OUTPUT, TD_TO_WEIGHT, TD_TO_OUTPUT, TD_BASIS_CHANGES };

enum { TD_WIDEST_BAND = 32 };

/* The side of a square in the basis, for a kernel whose side is 3 or 5. */
#define TD_POINTS_ALONG(taps) ((taps) == 3 ? 4 : 7)

/* Where the entries of some squares lie. An entry is a band of contiguous floats. */
typedef struct td_square_places {
    float *first;
    int64_t next, row, column;
} td_square_places;

typedef struct td_squares {
    td_square_places from, to;
    int64_t count;
    const float *bias; /* a band that is added to outputs, or NULL */
} td_squares;

typedef struct td_winograd_loops {
    int band;
    /* Those that leave the basis give whether all their results are finite. The others give true. */
    bool (*change[TD_BASIS_CHANGES])(const td_squares *squares, int64_t taps);
} td_winograd_loops;

enum { TD_TAPS_IN_STRETCH = 1 << 14 }; /* after which pooling asks whether to carry on */

typedef struct td_pooling_loops {
    /* Does some rows of the output, of one channel of one image. Going backward they must be all its rows. */
    void (*rows)(const tide_context *ctx, const td_pooling *pooling, int64_t image, int64_t channel, int64_t first,
                 int64_t end);
} td_pooling_loops;

#endif
