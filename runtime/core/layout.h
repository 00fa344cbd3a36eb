/* Questions about where a tensor's elements lie. */
#ifndef TD_LAYOUT_H
#define TD_LAYOUT_H

#include "core/tensor.h"

/* The stride of `x` along an axis of a shape of `rank` dims that it broadcasts to. */
static inline int64_t td_broadcast_stride(const tide_tensor *x, int rank, int axis)
{
    axis -= rank - x->rank;
    return axis < 0 || td_size(x, axis) == 1 ? 0 : x->strides[axis];
}

/* Whether two positions of `x` may be one element, as after expand or unfold. */
bool td_overlaps_itself(const tide_tensor *x);
/* Whether a tensor has elements, and as many as its storage. */
bool td_is_all_of_storage(const tide_tensor *x);
/* Fails for a storage that is read-only, revoked, or an input of a job. */
tide_status td_require_writable_storage(tide_context *ctx, const td_storage *storage);
/* The same, and for a tensor that overlaps itself. */
tide_status td_require_writable(tide_context *ctx, const tide_tensor *x);
tide_status td_refuse_reading(tide_context *ctx, const td_storage *storage) __attribute__((cold));

/* Fails if the elements have been revoked, or a job is writing them. */
static inline tide_status td_require_readable(tide_context *ctx, const tide_tensor *x)
{
    return x->storage->is_revoked || x->storage->jobs_writing > 0 ? td_refuse_reading(ctx, x->storage) : TIDE_OK;
}
/* Whether the two may share an element. */
bool td_may_overlap(const tide_tensor *a, const tide_tensor *b);
/* Whether `input`, broadcast to `destination`, has the same element at every position. */
bool td_coincides(const tide_tensor *input, const tide_tensor *destination);

/*
 * Sorts `count` axes from the outermost in memory to the innermost. Each row of `strides` has a say in turn, on
 * the pairs of axes that it moves along; axes on which no row has a say keep their order.
 */
void td_sort_axes(int *axes, int count, const int64_t *const *strides, int rows);

#endif
