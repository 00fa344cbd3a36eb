/* What the primitives of linear algebra have in common: working copies for a back end, and its verdict on them. */
#ifndef TD_FACTORING_H
#define TD_FACTORING_H

#include "kernel/decomposition.h"
#include "ops/chain.h"
#include "ops/matrices.h"

/* How matrices are copied. The transposition comes first. */
enum { TD_TRANSPOSED = 1, TD_LOWER_ONLY = 2, TD_UPPER_ONLY = 4 };

typedef struct td_factoring {
    tide_context *ctx;
    const tide_tensor *input;
    int reading; /* how `a` is copied from the input */
    const tide_tensor *a, *outcomes;
    td_decomposition job;
    td_chain chain; /* which owns the working copies */
} td_factoring;

typedef tide_status (*td_factoring_body)(td_factoring *f, const td_node *node, const tide_tensor *const *results);

/* Starts the spec of a result that has the dims of the first input, which must be square matrices. */
tide_status td_infer_square(tide_context *ctx, const td_node *node, td_spec *result);

/* Runs a primitive's body on the node's first input, unless the first result is empty, and releases what it made. */
tide_status td_run_factoring(tide_context *ctx, const td_node *node, const tide_tensor *const *results,
                             td_factoring_body body);

/* Makes `a` and `outcomes`, and checks that the back end can take the matrices. */
tide_status td_load_matrices(td_factoring *f, td_method method, int reading);
/* Makes column-major matrices in the working dtype, one for each of the input's. */
tide_status td_new_matrices(td_factoring *f, int64_t rows, int64_t columns, const tide_tensor **out);
/* Makes a vector as long as a row of `a` for each of the input's matrices. */
tide_status td_new_vectors(td_factoring *f, tide_dtype dtype, const tide_tensor **out);
/* Runs the job, and leaves `outcomes` unread. */
tide_status td_decompose(td_factoring *f);
/* Runs the job, and fails at the first matrix that has no such factors. */
tide_status td_decompose_all(td_factoring *f);

/* `from` broadcasts to `to`. Zeros replace what is left out. */
tide_status td_copy_matrices(tide_context *ctx, const tide_tensor *from, int how, const tide_tensor *to);
/* The row and the column of a position in a kernel whose space is a batch of matrices. */
void td_emit_row_and_column(td_kernel *kernel, td_value *row, td_value *column);

static inline tide_status td_run_own_kernel(tide_context *ctx, const td_kernel *kernel)
{
    return ctx->devices[kernel->device]->run(ctx->devices[kernel->device], ctx, kernel);
}

/* Applies `op` to matrices and their right sides. Sides that are vectors go as columns, and come back as vectors. */
typedef tide_status (*td_sides_op)(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, const void *argument,
                                   tide_tensor **out);
tide_status td_with_sides(tide_context *ctx, td_sides_op op, const tide_tensor *a, const tide_tensor *b,
                          const void *argument, tide_tensor **out);

#endif
