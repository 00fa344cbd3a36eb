/* What the host and the product routine must agree on. */
#ifndef TD_CUDA_PRODUCT_H
#define TD_CUDA_PRODUCT_H

/* The routine's settings: whether a block computes a tile rather than a thread an element, and counts in 64 bits. */
enum { TD_PRODUCT_TILED, TD_PRODUCT_WIDE };

enum { TD_PRODUCT_TILE = 64, TD_PRODUCT_BATCH_DIMS = 14 };

typedef struct td_product_axis {
    td_axis divider;
    int64_t a, b, c; /* strides */
} td_product_axis;

/* The rows of `c` are contiguous. */
typedef struct td_product_parameters {
    char *a, *b, *c;
    int64_t rows, columns, depth;
    int64_t a_row, a_column, b_row, b_column, c_row;
    uint64_t count;       /* of elements or of tiles, in the whole batch */
    td_axis across, down; /* how many of those one matrix has each way */
    int64_t rank;
    td_product_axis batch[TD_PRODUCT_BATCH_DIMS]; /* the innermost first */
} td_product_parameters;

#endif
