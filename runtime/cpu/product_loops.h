/* The inner loops of matrix products, for one instruction set. */
#ifndef TD_PRODUCT_LOOPS_H
#define TD_PRODUCT_LOOPS_H

#include "kernel/product.h"

enum {
    TD_TILE_ROWS = 6,
    TD_TINY = 4 /* the most columns, and the most depth, of a tiny product */
};

/* One product, or a part of one. Strides are in elements. */
typedef struct td_gemm {
    const char *a, *b;
    char *c;
    int64_t rows, columns, depth;
    int64_t a_row, a_column, b_row, b_column, c_row, c_column;
    bool adds; /* to what `c` holds, rather than replacing it */
} td_gemm;

/* In each loop, the bits of an element do not depend on the rows and columns that are computed with it. */
typedef struct td_gemm_loops {
    int lanes; /* the elements in a vector */
    int panel; /* the columns in a tile */
    /* `b` is in panels, `b_column` apart, whose rows are contiguous and are padded to one, two or four vectors. */
    void (*tiles)(const td_gemm *gemm);
    /* Makes such panels of a `b` whose rows are contiguous. */
    void (*pack)(const td_gemm *gemm, void *panels);
    /* `b` is one contiguous column, and the rows of `a` are contiguous. */
    void (*dots)(const td_gemm *gemm);
    /* Computes `count` tiny products, `step` apart. It never adds. */
    void (*tiny)(const td_gemm *gemm, int64_t count, td_starts step);
} td_gemm_loops;

struct td_product_loops {
    const td_gemm_loops *by_dtype[TD_DTYPES];
};

#endif
