#include "ops/gradient.h"

#include <string.h>

#include "core/context.h"
#include "core/layout.h"
#include "ops/view.h"

static const tide_tensor *pass_on(td_chain *c, const td_pullback *p, int input)
{
    (void)c, (void)input;
    return p->gradients[0];
}

const td_gradient td_same_gradient = {.rule = pass_on};

static const tide_tensor *apply_again(td_chain *c, const td_pullback *p, int input)
{
    (void)input;
    const td_node node = {p->primitive, &(tide_value)TD_TENSOR(p->gradients[0]), 1, 1, p->attributes};
    return TD_STEP(c, td_apply, &node, NULL);
}

const td_gradient td_own_gradient = {.rule = apply_again};

/* ---- Shared steps ---- */

static tide_list list_of(td_dims dims)
{
    tide_list list = {.count = dims.rank};
    for (int axis = 0; axis < dims.rank; axis++)
        list.items[axis] = td_dim_value(dims.at[axis]);
    return list;
}

tide_status td_reshape_to(tide_context *ctx, const tide_tensor *x, td_dims dims, tide_tensor **out)
{
    tide_list shape = list_of(dims);
    if (!td_shapes_equal(ctx, td_tensor_dims(x), dims))
        return tide_reshape(ctx, x, &shape, out);
    *out = tide_retain(x);
    return TIDE_OK;
}

tide_status td_constant(tide_context *ctx, double value, tide_dtype dtype, tide_tensor **out)
{
    return tide_full(ctx, &(tide_list){0}, td_real(value), dtype, TIDE_CPU, out);
}

tide_status td_fit_gradient(tide_context *ctx, const tide_tensor *g, const td_taped_output *like, tide_tensor **out)
{
    if (g->dtype == like->dtype && g->device == like->device && td_shapes_equal(ctx, td_tensor_dims(g), like->dims)) {
        *out = tide_retain(g);
        return TIDE_OK;
    }
    td_chain c = TD_CHAIN(ctx);
    td_axes repeated = td_repeated_axes(td_tensor_dims(g), like->dims);
    int extra = g->rank - like->dims.rank;
    if (repeated && td_dtype_bytes(like->dtype) > td_dtype_bytes(g->dtype))
        g = TD_STEP(&c, td_convert, g, like->dtype, g->device);
    g = repeated ? TD_STEP(&c, td_reduce_axes, TIDE_SUM, g, repeated) : g;
    g = extra > 0 ? TD_STEP(&c, td_reshape_to, g, ((td_dims){like->dims.rank, g->sizes + extra})) : g;
    g = TD_STEP(&c, tide_to, g, like->dtype, like->device);
    tide_list shape = list_of(like->dims);
    if (g && !td_shapes_equal(ctx, td_tensor_dims(g), like->dims))
        g = TD_STEP(&c, tide_broadcast_to, g, &shape);
    return td_end_chain(&c, g, out);
}

/* ---- Working in place ---- */

bool td_is_exclusive(const tide_tensor *x)
{
    return x->owners == 1 && x->storage->views == 1 && !x->storage->loan && td_is_all_of_storage(x) &&
           !td_overlaps_itself(x);
}

static bool may_reuse(const td_chain *c, const tide_tensor *x)
{
    return x && c->status == TIDE_OK && c->ctx->tape.is_off && td_is_exclusive(x) && tide_is_contiguous(x);
}

const tide_tensor *td_room_to_add(td_chain *c, const td_pullback *p, int input)
{
    td_spec spec = td_spec_of_output(p->like[input]);
    spec.device = p->outputs->device;
    tide_tensor **sum = p->sums[input];
    if (!may_reuse(c, *sum) || (*sum)->device != spec.device)
        return TD_STEP(c, td_filled, &spec, td_integer(0));
    c->made[c->count] = *sum;
    *sum = NULL;
    return td_keep_step(c, TIDE_OK);
}

const tide_tensor *td_gradient_to_change(td_chain *c, const td_pullback *p)
{
    const tide_tensor *g = p->gradients[0];
    if (may_reuse(c, g))
        return g;
    return tide_is_contiguous(g) ? TD_STEP(c, tide_clone, g) : TD_STEP(c, tide_contiguous, g);
}

/* ---- A view at any placement ---- */

static tide_status infer_strided(tide_context *ctx, const td_node *node, td_spec *result)
{
    (void)ctx;
    td_start_view(node, result);
    result->shape = ((const td_strided *)node->attributes)->shape;
    return TIDE_OK;
}

static bool place_strided(const td_node *node, const tide_tensor *x, td_dims result, td_placement *placement)
{
    (void)result;
    *placement = ((const td_strided *)node->attributes)->placement;
    return tide_is_contiguous(x);
}

tide_status td_add_at(tide_context *ctx, const tide_tensor *sum, const td_placement *placement, const tide_tensor *g)
{
    td_chain c = TD_CHAIN(ctx);
    td_strided at = {.placement = *placement};
    td_shape_set(&at.shape, td_tensor_dims(g));
    td_axes repeated = 0;
    for (int axis = 0; axis < g->rank; axis++)
        if (placement->strides[axis] == 0 && td_size(g, axis) > 1) {
            repeated |= (td_axes)1 << axis;
            at.shape.at[axis] = td_dim_of(1);
        }
    g = repeated ? TD_STEP(&c, td_reduce_axes, TIDE_SUM, g, repeated) : g;
    const tide_tensor *part = TD_STEP(&c, td_apply_view, &td_strided_view, sum, &at);
    if (part && !td_overlaps_itself(part)) {
        TD_DO(&c, tide_map_into, &td_ops[TD_OP_add], ((const tide_value[]){TD_TENSOR(part), TD_TENSOR(g)}), part);
        return td_end_chain(&c, NULL, NULL);
    }
    const tide_tensor *places =
        TD_STEP(&c, tide_range, td_integer(1), td_integer(sum->count), td_integer(1), TIDE_INT64, sum->device);
    places = TD_STEP(&c, td_apply_view, &td_strided_view, places, &at);
    const tide_tensor *row = TD_STEP(&c, tide_flatten, sum, 1, -1);
    TD_DO(&c, tide_index_add, row, 1, places, td_tensor_value(g));
    return td_end_chain(&c, NULL, NULL);
}

static const tide_tensor *pull_strided(td_chain *c, const td_pullback *p, int input)
{
    const td_placement *placement = &((const td_strided *)p->attributes)->placement;
    const tide_tensor *g = p->gradients[0];
    td_dim count;
    TD_DO(c, td_dims_count, p->like[input]->dims, &count);
    bool is_all = c->status == TIDE_OK && td_dim_is(count, g->count);
    for (int64_t axis = g->rank - 1, stride = 1; is_all && axis >= 0; stride *= td_size(g, (int)axis--))
        is_all = td_size(g, (int)axis) == 1 || placement->strides[axis] == stride;
    if (is_all)
        return TD_STEP(c, td_reshape_to, g, p->like[input]->dims);
    const tide_tensor *sum = td_room_to_add(c, p, input);
    TD_DO(c, td_add_at, sum, placement, g);
    return sum;
}

const td_primitive td_strided_view = {"view", infer_strided, .place = place_strided, TD_RULE(pull_strided, 0),
                                      TD_SHAPED(td_strided, shape)};

td_strided td_strided_like(const td_taped_output *like)
{
    td_strided at = {.placement.offset = like->offset};
    td_shape_set(&at.shape, like->dims);
    memcpy(at.placement.strides, like->strides, (size_t)like->dims.rank * sizeof(int64_t));
    return at;
}
