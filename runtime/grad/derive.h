/* Gradients by chosen tensors, and ops with gradients of their own. Each of these may be traced. */
#ifndef TD_DERIVE_H
#define TD_DERIVE_H

#include "record/tape.h"

/* Gives a view of `x` to take gradients by, which must not be written. They go on to `x` if it requires them. */
tide_status td_watch(tide_context *ctx, const tide_tensor *x, tide_tensor **out);

/* The gradient of the sum of `root` times `seed` by each target, which is a leaf or watched. It is zeros if `root`
 * does not depend on it. A NULL seed is 1. */
tide_status td_derive(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed,
                      const tide_tensor *const *targets, int count, unsigned flags, tide_tensor **out);

/* An op that has been computed with the tape off. */
typedef struct td_custom_op {
    td_custom *gradient;
    const tide_tensor *const *inputs, *const *results;
    int input_count, result_count;
} td_custom_op;

/* A count that each write to the elements moves on, also in a trace. */
uint64_t td_version_of(tide_context *ctx, const tide_tensor *x);
/* Gives views of its results whose gradients go through `gradient`, which gains an owner. */
tide_status td_attach(tide_context *ctx, const td_custom_op *op, tide_tensor **out);

/* Checks a seed, and gives it in the dtype and on the device of `root`. */
tide_status td_make_seed(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed, tide_tensor **out);
/* Releases some tensors after a failure, and passes the status on. */
tide_status td_deliver_all(tide_context *ctx, tide_status status, tide_tensor **made, int count);

#endif
