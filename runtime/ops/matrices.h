/* What the shape rules of ops on batches of matrices have in common. */
#ifndef TD_MATRICES_H
#define TD_MATRICES_H

#include "core/context.h"
#include "record/apply.h"

/* The dims before the last two. */
static inline td_dims td_batch_dims(const tide_tensor *x)
{
    return (td_dims){x->rank > 2 ? x->rank - 2 : 0, x->sizes};
}

static inline tide_dtype td_float_dtype(const tide_context *ctx, tide_dtype dtype)
{
    return td_is_float(dtype) ? dtype : ctx->default_dtype;
}

static inline tide_status td_require_matrices(tide_context *ctx, const tide_tensor *x)
{
    if (x->rank < 2)
        return td_fail(ctx, TIDE_BAD_SHAPE, "it takes a matrix or a batch of them, but got %s", td_shape_text(x).chars);
    return TIDE_OK;
}

/* The shape that two batches broadcast to. */
static inline tide_status td_broadcast_batches(tide_context *ctx, const tide_tensor *a, const tide_tensor *b,
                                               td_shape *batch)
{
    td_shape_set(batch, td_batch_dims(a));
    if (td_broadcast(ctx, batch, td_batch_dims(b)) == TIDE_OK)
        return TIDE_OK;
    return td_fail(ctx, TIDE_BAD_SHAPE, "the batch dims of %s and %s do not broadcast: they are %s and %s",
                   td_shape_text(a).chars, td_shape_text(b).chars, td_dims_text(td_batch_dims(a)).chars,
                   td_dims_text(td_batch_dims(b)).chars);
}

#endif
