/* Backward passes, to chosen tensors or to every leaf. They may be traced. */
#ifndef TD_DERIVE_H
#define TD_DERIVE_H

#include "record/tape.h"

/* Gives a view of `x` to take gradients by, which must not be written. They go on to `x` if it requires them. */
tide_status td_watch(tide_context *ctx, const tide_tensor *x, tide_tensor **out);

/* The gradient of the sum of `root` times `seed` by each target, which is a leaf or watched. It is zeros if `root`
 * does not depend on it. A NULL seed is 1. */
tide_status td_derive(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed,
                      const tide_tensor *const *targets, int count, unsigned flags, tide_tensor **out);

#endif
