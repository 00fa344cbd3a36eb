#include "ops/chain.h"

#include "ops/create.h"
#include "ops/view.h"

const tide_tensor *td_keep_step(td_chain *c, tide_status status)
{
    const tide_tensor *first = c->made[c->count];
    c->status = status;
    while (status == TIDE_OK && c->made[c->count])
        c->count++;
    return status == TIDE_OK ? first : NULL;
}

void td_give(const td_chain *c, const tide_tensor *x, tide_tensor **out)
{
    if (c->status == TIDE_OK && out)
        *out = tide_retain(x);
}

tide_status td_end_chain(td_chain *c, const tide_tensor *x, tide_tensor **out)
{
    td_give(c, x, out);
    while (c->count > 0)
        tide_release(c->ctx, c->made[--c->count]);
    return c->status;
}

const tide_tensor *td_room_for(td_chain *c, const tide_tensor *result, tide_dtype dtype)
{
    if (c->status != TIDE_OK || (result->dtype == dtype && tide_is_contiguous(result)))
        return result;
    td_spec spec = td_spec_like(result, dtype, result->device);
    return TD_STEP(c, td_empty, &spec);
}

void td_fill_from_room(td_chain *c, const tide_tensor *result, const tide_tensor *room)
{
    if (room != result)
        TD_DO(c, tide_copy, result, td_tensor_value(room));
}

static tide_list with_axes_last(int rank, td_axes axes)
{
    tide_list order = {0};
    for (int pass = 0; pass < 2; pass++)
        for (int axis = 0; axis < rank; axis++)
            if (td_has_axis(axes, axis) == pass)
                order.items[order.count++] = axis + 1;
    return order;
}

tide_status td_as_rows(tide_context *ctx, const tide_tensor *x, td_axes axes, tide_tensor **out)
{
    tide_list order = with_axes_last(x->rank, axes), shape = {2, {1, 1}};
    for (int axis = 0; axis < x->rank; axis++)
        shape.items[td_has_axis(axes, axis)] *= td_size(x, axis);
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *turned = TD_STEP(&c, tide_permute, x, &order);
    return td_end_chain(&c, TD_STEP(&c, tide_reshape, turned, &shape), out);
}

tide_status td_from_rows(tide_context *ctx, const tide_tensor *rows, td_dims dims, td_axes axes, tide_tensor **out)
{
    tide_list order = with_axes_last(dims.rank, axes), shape = order, back = order;
    for (int place = 0; place < dims.rank; place++) {
        shape.items[place] = td_dim_value(dims.at[order.items[place] - 1]);
        back.items[order.items[place] - 1] = place + 1;
    }
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *turned = TD_STEP(&c, tide_reshape, rows, &shape);
    return td_end_chain(&c, TD_STEP(&c, tide_permute, turned, &back), out);
}

tide_status td_reduce_axes(tide_context *ctx, tide_reduction which, const tide_tensor *x, td_axes axes,
                           tide_tensor **out)
{
    tide_list dims = {0};
    for (int axis = 0; axis < x->rank; axis++)
        if (td_has_axis(axes, axis))
            dims.items[dims.count++] = axis + 1;
    tide_reduce_options options = TIDE_REDUCE_DEFAULTS;
    options.dims = &dims;
    options.keepdim = true;
    return tide_reduce(ctx, which, x, &options, out);
}

tide_status td_read_reduced(tide_context *ctx, tide_reduction which, const tide_tensor *x, tide_scalar *value)
{
    td_chain c = TD_CHAIN(ctx);
    /* Repeats cannot change an extreme, and a broadcast view may have more than could ever be visited. */
    bool is_extreme = which == TIDE_MIN || which == TIDE_MAX;
    for (int axis = 0; is_extreme && x && axis < x->rank; axis++)
        if (x->count > 0 && x->strides[axis] == 0)
            x = TD_STEP(&c, td_window, x, axis, td_dim_of(0), td_dim_of(1), false);
    const tide_tensor *found = TD_STEP(&c, tide_reduce, which, x, NULL);
    TD_DO(&c, tide_item, found, value);
    return td_end_chain(&c, NULL, NULL);
}

tide_status td_filled(tide_context *ctx, const td_spec *spec, tide_scalar value, tide_tensor **out)
{
    tide_tensor *made;
    TD_TRY(td_empty(ctx, spec, &made));
    return td_deliver(ctx, tide_copy(ctx, made, (tide_value){.number = value}), made, out);
}
