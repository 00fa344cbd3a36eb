/*
 * An image is cut into squares of 2 by 2 outputs. In Winograd's basis a square, its input and a kernel each have 16 or
 * 49 points, and the convolution is one matrix product for each point. A block of squares is first turned so that its
 * channels are innermost, which makes every change of basis whole vectors at any image size.
 */
#ifndef TD_WINOGRAD_BLOCKS_H
#define TD_WINOGRAD_BLOCKS_H

#include <stdatomic.h>

#include "cpu/backend.h"
#include "cpu/cut.h"
#include "cpu/product_loops.h"
#include "cpu/window_loops.h"

enum {
    TD_LINE_FLOATS = TD_CACHE_LINE / sizeof(float),
    TD_WINOGRAD_WIDTH = 64 /* the filters, and for a weight the channels, whose products are in cache together */
};

/* Of one group. */
typedef struct td_winograd {
    td_convolution c;
    const td_winograd_loops *loops;
    const td_gemm_loops *products;
    void (*copy)(const td_plane *plane);
    int64_t band;                 /* the channels or filters that a change of basis takes at a time */
    int64_t height, width;        /* in squares */
    td_cut images, rows, columns; /* a block has whole images, or whole rows, or a part of one row */
    int64_t blocks;
    int64_t side, taps, points; /* of a kernel */
    td_cut filters, channels, chunks;
    int64_t patch;   /* the floats in one image's part of a block, for one band */
    int64_t breadth; /* the filters whose outputs are found together */
    float *kernels;  /* in Winograd's basis and in panels, or NULL if each worker changes those that it needs */
    char *sums;      /* a gradient of the weight for each chunk */
    atomic_bool *failed;
    const tide_context *ctx;
} td_winograd;

typedef struct td_square_block {
    td_portion images, rows, columns;
} td_square_block;

/* A matrix for each point. */
typedef struct td_points {
    float *data;
    int64_t row, point;
} td_points;

static inline int64_t td_squares_in_a_block(const td_winograd *j)
{
    return j->images.size * j->rows.size * j->columns.size;
}

/* The points are an odd number of cache lines apart, lest they compete for the same sets. */
static inline int64_t td_floats_in_points(const td_winograd *j, int64_t rows, int64_t columns)
{
    return j->points * (td_ceil_div(rows * td_next_multiple(columns, j->band), TD_LINE_FLOATS) | 1) * TD_LINE_FLOATS;
}

static inline td_points td_take_points(const td_winograd *j, float **scratch, int64_t rows, int64_t columns)
{
    td_points m = {*scratch, td_next_multiple(columns, j->band), td_floats_in_points(j, rows, columns) / j->points};
    *scratch += j->points * m.point;
    return m;
}

static inline td_square_places td_points_of(const td_winograd *j, const td_points *m, int64_t row, int64_t column)
{
    return (td_square_places){m->data + row * m->row + column, m->row, TD_POINTS_ALONG(j->side) * m->point, m->point};
}

static inline void td_change_basis(const td_winograd *j, enum td_basis_change change, td_squares squares)
{
    if (!j->loops->change[change](&squares, j->side))
        atomic_store_explicit(j->failed, true, memory_order_relaxed);
}

td_square_block td_winograd_block_at(const td_winograd *j, int64_t number);
/* Takes some channels of a block's input, or of its output, to matrices with a row for each square; or back. */
void td_change_block(const td_winograd *j, const td_square_block *b, td_portion channels, const td_points *m,
                     float *patch, enum td_basis_change change);
void td_multiply_points(const td_winograd *j, td_gemm g, const td_points *a, const td_points *b, const td_points *c);

/* In winograd_output.c and winograd_weight.c. Each does one group. */
tide_status td_winograd_output(td_cpu *cpu, tide_context *ctx, td_winograd *j);
tide_status td_winograd_weight(td_cpu *cpu, tide_context *ctx, td_winograd *j);

#endif
