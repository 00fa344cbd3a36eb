/* What the view primitives have in common, and the views that other ops are composed from. */
#ifndef TD_VIEW_H
#define TD_VIEW_H

#include "record/apply.h"

static inline tide_status td_apply_view(tide_context *ctx, const td_primitive *primitive, const tide_tensor *x,
                                        const void *attributes, tide_tensor **out)
{
    return td_apply(ctx, &(td_node){primitive, &(tide_value){.tensor = x}, 1, 1, attributes}, NULL, out);
}

/* Starts a view's spec as that of its input, and gives the input's dims. */
static inline td_dims td_start_view(const td_node *node, td_spec *result)
{
    const tide_tensor *x = node->inputs[0].tensor;
    result->dtype = x->dtype;
    td_shape_set(&result->shape, td_tensor_dims(x));
    return td_tensor_dims(x);
}

static inline tide_status td_infer_same(tide_context *ctx, const td_node *node, td_spec *result)
{
    (void)ctx;
    td_start_view(node, result);
    return TIDE_OK;
}

/* Starts a placement with the strides of `x`, less those of the axes in `dropped`. Gives how many there are. */
static inline int td_keep_strides(const tide_tensor *x, td_axes dropped, td_placement *placement)
{
    int count = 0;
    placement->offset = 0;
    for (int axis = 0; axis < x->rank; axis++)
        if (!td_has_axis(dropped, axis))
            placement->strides[count++] = x->strides[axis];
    return count;
}

/* `length` positions of an axis from `offset` on, which the caller knows to be there. `drop` removes the axis. */
tide_status td_window(tide_context *ctx, const tide_tensor *x, int axis, td_dim offset, td_dim length, bool drop,
                      tide_tensor **out);

#endif
