/* How the CPU cuts up a product. The depth is cut by shape and layout alone, so no bit depends on the thread count. */
#ifndef TD_PRODUCT_PLAN_H
#define TD_PRODUCT_PLAN_H

#include "cpu/cut.h"
#include "cpu/product_loops.h"

typedef enum td_product_method { TD_BY_TILES, TD_BY_DOTS, TD_BY_TINY } td_product_method;

/* A piece is one part each of the rows, the columns and the chunks, of one product. Pieces are independent. */
typedef struct td_product_plan {
    td_product product; /* as it was given, or transposed */
    const td_gemm_loops *loops;
    int bytes; /* of an element */
    td_product_method method;
    td_cut rows, columns;
    td_cut chunks;  /* of the depth. With several, each has a result of its own, and those are summed afterwards. */
    int64_t step;   /* how much of a chunk's depth is added to its result at a time */
    bool symmetric; /* `b` is the transpose of `a`, so what is below the diagonal can be copied from above it */
    bool in_series; /* there is a batch, and each of its products is one call to a loop */
    bool streams;   /* a step takes rows of `b` from all over its chunk, and the next step the row after each */
    bool packs_b;
    int64_t packed_rows, packed_pitch; /* how much of `a` is packed at a time, or 0, and how far apart */
    size_t b_bytes, a_bytes;           /* of a worker's scratch */
    int64_t cost;                      /* of a piece, as td_work has it */
} td_product_plan;

void td_plan_product(td_product_plan *plan, const td_product *product, const td_gemm_loops *loops, int threads);

#endif
