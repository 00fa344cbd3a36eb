/* A batch of matrices to factorise, as a back end gets it. */
#ifndef TD_DECOMPOSITION_H
#define TD_DECOMPOSITION_H

#include "core/dtype.h"

typedef enum td_method {
    TD_LU,       /* `a` becomes its factors, with `pivots`; and if there are `sides`, `b` becomes the solutions */
    TD_CHOLESKY, /* the lower triangle of `a` becomes the factor, and the rest anything */
    TD_EIGH,     /* reads the lower triangle of `a`, which becomes the vectors of the ascending `values` */
    TD_SVD       /* gives the reduced `u`, the descending `values` and `vh`, and destroys `a` */
} td_method;

/*
 * All is as LAPACK has it: matrices are column-major and follow each other with no gaps, and pivots count from 1.
 * `a` is finite, not empty, and square unless it is a tall one for TD_SVD. An int can count any one matrix's elements.
 */
typedef struct td_decomposition {
    td_method method;
    tide_dtype dtype; /* float32 or float64 */
    int64_t count;
    int rows, columns, sides;
    bool one_by_one; /* rules out the batched iterations, which converge less surely */
    char *a, *b, *values, *u, *vh;
    int32_t *pivots;
    int32_t *outcomes; /* LAPACK's `info` for each matrix */
} td_decomposition;

/* The `count` matrices from number `first` on. */
static inline td_decomposition td_decomposition_part(const td_decomposition *whole, int64_t first, int64_t count)
{
    td_decomposition part = *whole;
    int64_t column = first * whole->columns * td_dtype_bytes(whole->dtype);
    part.count = count;
    part.a += column * whole->rows;
    part.b = whole->b ? whole->b + column * whole->sides : NULL;
    part.values = whole->values ? whole->values + column : NULL;
    part.u = whole->u ? whole->u + column * whole->rows : NULL;
    part.vh = whole->vh ? whole->vh + column * whole->columns : NULL;
    part.pivots = whole->pivots ? whole->pivots + first * whole->columns : NULL;
    part.outcomes += first;
    return part;
}

#endif
