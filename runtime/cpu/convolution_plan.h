/*
 * How the CPU cuts up a convolution, and lays its input out.
 *
 * A block of output pixels is computed from padded copies of the input, called planes, in which each tap's pixels are
 * contiguous. Taps whose pixels differ only by whole rows share a plane, so a 3 by 3 kernel copies its input three
 * times rather than nine. The terms of a sum are cut by shape alone, so no bit depends on the thread count.
 */
#ifndef TD_CONVOLUTION_PLAN_H
#define TD_CONVOLUTION_PLAN_H

#include "cpu/backend.h"
#include "cpu/cut.h"
#include "cpu/window_loops.h"

enum { TD_MOST_TERMS = 288 };

/* Along one axis, tap t is in copy t % count, from position t / count * shift on. */
typedef struct td_copies {
    int64_t count, shift;
    int64_t extra; /* how much longer than the block a copy is */
} td_copies;

typedef struct td_convolution_plan {
    td_convolution convolution;
    const tide_context *ctx;
    const td_convolution_loops *loops;
    void (*copy)(const td_plane *plane);
    int bytes;            /* of an element */
    int64_t weight_group; /* from one group's weights to the next's. The caller sets it. */
    td_extent readable;
    td_cut images, rows, columns; /* a block has whole images, or whole rows, or a part of one row */
    td_cut groups, filters;
    td_cut channels, tap_rows, tap_columns; /* the terms that are summed at a time */
    td_copies down, across;
    int64_t width, pitch, plane; /* as in td_unfolding */
    int64_t channel;             /* the size of one channel's planes */
    int64_t staged;              /* the size of one filter's sums in scratch, or 0 if they are reached where they lie */
    size_t plane_bytes, scratch_bytes;
    td_term terms[TD_MOST_TERMS];
} td_convolution_plan;

/* The unknown is the output or the weight. Sums are staged unless the output's rows are contiguous. */
void td_plan_convolution(td_convolution_plan *plan, const td_convolution *convolution, const td_cpu *cpu, int threads);

/* One part of each cut. */
typedef struct td_convolution_block {
    td_portion images, rows, columns, groups, filters, channels, tap_rows, tap_columns;
} td_convolution_block;

/* Takes the digits of a number that say which images, rows and columns a block has. */
void td_take_pixels(const td_convolution_plan *plan, int64_t *number, td_convolution_block *block);
/* The same for its channels and taps. */
void td_take_terms(const td_convolution_plan *plan, int64_t *number, td_convolution_block *block);

static inline int64_t td_pixel_parts(const td_convolution_plan *plan)
{
    return plan->images.count * plan->rows.count * plan->columns.count;
}

static inline int64_t td_term_parts(const td_convolution_plan *plan)
{
    return plan->channels.count * plan->tap_rows.count * plan->tap_columns.count;
}

/* What a block costs with every term, as td_work has it. */
int64_t td_block_cost(const td_convolution_plan *plan);

#endif
