/* The convolution primitive, for its gradient rule. */
#ifndef TD_OPS_CONVOLUTION_H
#define TD_OPS_CONVOLUTION_H

#include "ops/windows.h"

/*
 * A convolution ties an input, a weight and an output together, and the primitive finds any one of them from the
 * other two. Its inputs are the input, the weight and perhaps a bias; or else the output's gradient and the operand
 * that is known.
 */
typedef struct td_convolving {
    enum td_unknown unknown;
    int axes; /* 1 or 2 */
    bool same;
    int64_t groups;
    td_motion motions[2];
    td_shape shape; /* of the unknown, unless that is the output */
} td_convolving;

extern const td_gradient td_convolution_gradient;

/* `bias` may be NULL. */
tide_status td_convolve(tide_context *ctx, const td_convolving *how, const tide_tensor *first,
                        const tide_tensor *second, const tide_tensor *bias, tide_tensor **out);

#endif
