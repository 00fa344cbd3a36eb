/*
 * Winograd's convolution. It finds 2 by 2 outputs of a 3 by 3 kernel with 16 multiplications rather than 36, and those
 * of a 5 by 5 kernel with 49 rather than 100.
 */
#ifndef TD_WINOGRAD_H
#define TD_WINOGRAD_H

#include "cpu/backend.h"
#include "kernel/windows.h"

/*
 * Finds the output or the weight, if the convolution is of a shape where this way is faster. `*done` is false if it is
 * not, or if a result is not finite: the differences that it takes would have made NaN of an infinity.
 */
tide_status td_try_winograd(td_cpu *cpu, tide_context *ctx, const td_convolution *convolution, int64_t weight_group,
                            bool *done);

#endif
