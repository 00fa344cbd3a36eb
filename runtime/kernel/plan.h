/*
 * The second half of the loop planner: it cuts a nest into tiles, the boxes that a processor works on at once.
 *
 * A plan depends on shapes, strides and dtypes alone. It never sees the thread count, so no result's bits do.
 */
#ifndef TD_PLAN_H
#define TD_PLAN_H

#include "kernel/nest.h"

/* The bytes of all values over a mapped tile, which fit in the first level of cache. */
enum { TD_REGISTER_BYTES = 32 << 10 };

/* A folded tile is a matrix. Its rows run along the nest's first `inner_rank` axes. */
typedef enum td_pattern {
    TD_MAP,
    TD_FOLD_ACROSS, /* the folded axes are inner: each row gives a result */
    TD_FOLD_DOWN    /* the kept axes are inner: each column gives a result */
} td_pattern;

typedef struct td_plan {
    td_nest nest;
    td_pattern pattern;
    int64_t tile[TIDE_MAX_DIMS]; /* a whole tile's extent along each axis */
    int inner_rank;
    bool direct;    /* the folds read the operands where they lie; the tile has one axis of each sort */
    int64_t copies; /* narrow rows are folded this many side by side, to fill the vectors */
    int64_t chunks; /* the folded axes are cut into this many parts, which are merged in order */
} td_plan;

void td_plan_stage(const td_kernel *kernel, const td_stage *stage, td_plan *plan);

/* The elements of a whole tile along some axes. */
int64_t td_tile_count(const td_plan *plan, td_axes axes);
/* How many tiles cover some axes. */
int64_t td_tiles_along(const td_plan *plan, td_axes axes);

#endif
