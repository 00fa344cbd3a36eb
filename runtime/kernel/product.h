/* A batch of matrix products, c = a b, as a back end gets it. */
#ifndef TD_PRODUCT_H
#define TD_PRODUCT_H

#include "kernel/kernel.h"

enum { TD_MAX_BATCH_DIMS = TIDE_MAX_DIMS - 2 };

/* Strides are in elements, and 0 broadcasts. */
typedef struct td_matrices {
    char *data;
    int64_t row, column;
    int64_t strides[TD_MAX_BATCH_DIMS];
} td_matrices;

/*
 * `a` is rows by depth, and `b` depth by columns. No size is 0. `c` has no gaps and overlaps neither.
 * The dtype is int32, int64, float32 or float64, or on a GPU a 16-bit float.
 */
typedef struct td_product {
    tide_dtype dtype;
    tide_device device;
    int64_t rows, columns, depth;
    int rank; /* of the batch */
    int64_t sizes[TD_MAX_BATCH_DIMS];
    td_matrices a, b, c;
} td_product;

/* Where one product of a batch starts in each operand, in elements. */
typedef struct td_starts {
    int64_t a, b, c;
} td_starts;

static inline int64_t td_batch_count(const td_product *product)
{
    int64_t count = 1;
    for (int axis = 0; axis < product->rank; axis++)
        count *= product->sizes[axis];
    return count;
}

/* `index` counts the batch in row-major order. */
static inline td_starts td_locate_product(const td_product *product, int64_t index)
{
    td_starts starts = {0, 0, 0};
    for (int axis = product->rank - 1; axis >= 0; axis--) {
        int64_t position = axis > 0 ? index % product->sizes[axis] : index;
        index = axis > 0 ? index / product->sizes[axis] : 0;
        starts.a += position * product->a.strides[axis];
        starts.b += position * product->b.strides[axis];
        starts.c += position * product->c.strides[axis];
    }
    return starts;
}

/* Leaves as few batch axes as it can: drops those of size 1, merges neighbours, and makes rows or columns of those
 * along which one operand repeats. */
void td_simplify_product(td_product *product);
void td_remove_batch_axis(td_product *product, int axis);
/* Swaps the operands and transposes all three, which writes the same elements. */
void td_transpose_product(td_product *product);

/* Adds an operand to a kernel whose space is a batch of `rank` axes, then rows, columns and any further axes. */
int td_add_matrices(td_kernel *kernel, const td_matrices *matrices, int rank, tide_dtype dtype);
/* Sums `chunks` arrays of `count` elements, which lie end to end, into `total`. */
tide_status td_add_up_chunks(tide_context *ctx, tide_device device, tide_dtype dtype, char *sums, int64_t chunks,
                             int64_t count, char *total);

#endif
