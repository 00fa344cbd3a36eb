/* The pooling primitive, for its gradient rule. */
#ifndef TD_OPS_POOLING_H
#define TD_OPS_POOLING_H

#include "ops/windows.h"

/*
 * The primitive is linear in its first input, and going backward is the transpose of going forward. Maxima may have a
 * second input, the ranks, which then chooses a place in each window. So no places are stored for a gradient.
 */
typedef struct td_pooling_how {
    enum td_pooling_kind kind;
    bool backward, ceiling, counts_padding;
    int64_t taps[2];
    td_motion motions[2];
    td_dim outputs[2]; /* when they are adaptive */
    td_shape shape;    /* of the result, going backward */
} td_pooling_how;

extern const td_gradient td_pooling_gradient;

/* `ranks` is NULL for means, and where the input ranks itself. */
tide_status td_apply_pooling(tide_context *ctx, const td_pooling_how *how, const tide_tensor *x,
                             const tide_tensor *ranks, tide_tensor **out);

#endif
