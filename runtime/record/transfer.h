/* Copies that `td_apply` itself needs, and so cannot make by applying a primitive. */
#ifndef TD_TRANSFER_H
#define TD_TRANSFER_H

#include "core/tensor.h"

/* A copy of `x` on a device that is open, with no gaps and in row-major order. */
tide_status td_snapshot(tide_context *ctx, const tide_tensor *x, tide_device device, tide_tensor **out);
/* Copies `x` over a contiguous tensor of its shape and dtype, on any device. */
tide_status td_transfer(tide_context *ctx, const tide_tensor *x, const tide_tensor *destination);

#endif
