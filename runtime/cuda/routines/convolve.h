/* What the host and the routines of convolution and pooling must agree on. */
#ifndef TD_CUDA_CONVOLVE_H
#define TD_CUDA_CONVOLVE_H

#include "cuda/parameters.h"
#include "kernel/windows.h"

/* The settings of the convolve routine: its td_unknown, whether a block computes a tile, and if it counts in 64 bits.
 */
enum { TD_CONVOLVE_UNKNOWN, TD_CONVOLVE_TILED, TD_CONVOLVE_WIDE };

/*
 * Each group is a product of rows by depth with depth by columns:
 *
 *     unknown   rows       columns                 depth
 *     output    filters    the output's pixels     channels and taps
 *     input     channels   the input's pixels      filters and taps
 *     weight    filters    channels and taps       the output's pixels
 */
typedef struct td_convolve_parameters {
    td_convolution c;
    int64_t rows, columns, depth;
    int64_t chunk, chunk_step;    /* the depth in a chunk, and how far apart the chunks' results are */
    uint64_t count;               /* of elements or of tiles, in all groups and chunks */
    td_axis across, down, groups; /* how many of those one product has each way, and how many products a chunk has */
    td_axis pixel_columns, pixel_rows, tap_columns, tap_rows;
    td_axis down_stride, across_stride;
} td_convolve_parameters;

/* A thread writes one element: of the output, or going backward, of the input. */
typedef struct td_pool_parameters {
    td_pooling pooling;
    uint64_t count;
    td_axis columns, rows, channels;
} td_pool_parameters;

#endif
