/* Views that keep every element: reshape, permute and broadcast, and the ops made of them. */
#include "core/layout.h"
#include "ops/gradient.h"
#include "ops/view.h"

/* ---- reshape ---- */

typedef struct new_shape {
    td_shape shape;
    int inferred; /* the axis that takes what is left, where `shape` holds 1; or -1 */
} new_shape;

static td_text wanted_text(const new_shape *wanted)
{
    td_shape shown = wanted->shape;
    if (wanted->inferred >= 0)
        shown.at[wanted->inferred] = td_dim_of(-1);
    return td_dims_text(td_shape_dims(&shown));
}

static tide_status infer_reshape(tide_context *ctx, const td_node *node, td_spec *result)
{
    const new_shape *wanted = node->attributes;
    td_dims dims = td_start_view(node, result);
    td_dim have, want;
    td_shape_set(&result->shape, td_shape_dims(&wanted->shape));
    TD_TRY(td_dims_count(ctx, dims, &have));
    TD_TRY(td_dims_count(ctx, td_shape_dims(&result->shape), &want));
    if (wanted->inferred >= 0) {
        if (!td_dims_ordered(ctx, td_dim_of(1), want))
            return td_fail(ctx, TIDE_BAD_SHAPE, "cannot reshape %s to %s: beside a size of 0, the -1 could be anything",
                           td_dims_text(dims).chars, wanted_text(wanted).chars);
        result->shape.at[wanted->inferred] = td_dim_floor_div(have, want);
        TD_TRY(td_dims_count(ctx, td_shape_dims(&result->shape), &want));
    }
    if (!td_dims_equal(ctx, have, want))
        return td_fail(ctx, TIDE_BAD_SHAPE, "cannot reshape %s, which has %s elements, to %s", td_dims_text(dims).chars,
                       td_size_text(have).chars, wanted_text(wanted).chars);
    return TIDE_OK;
}

/* From the innermost axis out, each new axis takes its size out of an unbroken run of the old ones. */
static bool place_reshape(const td_node *node, const tide_tensor *x, td_dims result, td_placement *placement)
{
    (void)node;
    int64_t run = 1, stride = 1;
    int old = x->rank - 1;
    placement->offset = 0;
    for (int axis = result.rank - 1; axis >= 0; axis--) {
        int64_t size = td_max(td_dim_value(result.at[axis]), 1);
        for (; x->count > 0 && run % size != 0; old--) {
            if (td_size(x, old) == 1)
                continue;
            if (run == 1)
                stride = x->strides[old];
            else if (x->strides[old] != stride * run)
                return false;
            run *= td_size(x, old);
        }
        placement->strides[axis] = stride;
        stride *= size;
        run /= size;
    }
    return true;
}

static const tide_tensor *pull_reshape(td_chain *c, const td_pullback *p, int input)
{
    return TD_STEP(c, td_reshape_to, p->gradients[0], p->like[input]->dims);
}

static const td_primitive RESHAPE = {"reshape", infer_reshape, .place = place_reshape, TD_RULE(pull_reshape, 0),
                                     TD_SHAPED(new_shape, shape)};

tide_status tide_reshape(tide_context *ctx, const tide_tensor *x, const tide_list *shape, tide_tensor **out)
{
    TD_TRY(td_check_list(ctx, shape));
    new_shape wanted = {.shape.rank = shape->count, .inferred = -1};
    for (int axis = 0; axis < shape->count; axis++) {
        bool inferred = td_number_turns_out(ctx, shape->items[axis], -1);
        if (inferred && wanted.inferred >= 0)
            return td_fail(ctx, TIDE_BAD_SHAPE, "only one size of %s can be -1", td_sizes_text(ctx, shape).chars);
        wanted.inferred = inferred ? axis : wanted.inferred;
        TD_TRY(td_size_to_dim(ctx, "size", inferred ? 1 : shape->items[axis], &wanted.shape.at[axis]));
    }
    return td_apply_view(ctx, &RESHAPE, x, &wanted, out);
}

static new_shape same_shape(const tide_tensor *x)
{
    new_shape wanted = {.inferred = -1};
    td_shape_set(&wanted.shape, td_tensor_dims(x));
    return wanted;
}

tide_status tide_flatten(tide_context *ctx, const tide_tensor *x, int64_t first, int64_t last, tide_tensor **out)
{
    int from, to;
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank, first, &from));
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank, last, &to));
    if (from > to)
        return td_fail(ctx, TIDE_BAD_INDEX, "the first dim, %d, comes after the last, %d", from + 1, to + 1);
    td_dim merged;
    TD_TRY(td_dims_count(ctx, (td_dims){x->rank > 0 ? to - from + 1 : 0, x->sizes + from}, &merged));
    new_shape wanted = same_shape(x);
    td_shape_remove(&wanted.shape, td_all_axes(to + 1) & ~td_all_axes(from));
    TD_TRY(td_shape_insert(ctx, &wanted.shape, from, merged));
    return td_apply_view(ctx, &RESHAPE, x, &wanted, out);
}

tide_status tide_squeeze(tide_context *ctx, const tide_tensor *x, const tide_list *dims, tide_tensor **out)
{
    td_axes axes;
    TD_TRY(td_resolve_axes(ctx, td_tensor_dims(x), dims, &axes));
    for (int axis = 0; axis < x->rank; axis++)
        if (td_has_axis(axes, axis) && !td_dim_turns_out(x->sizes[axis], 1))
            axes &= ~((td_axes)1 << axis);
    new_shape wanted = same_shape(x);
    td_shape_remove(&wanted.shape, axes);
    return td_apply_view(ctx, &RESHAPE, x, &wanted, out);
}

tide_status tide_unsqueeze(tide_context *ctx, const tide_tensor *x, int64_t dim, tide_tensor **out)
{
    int axis;
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank + 1, dim, &axis));
    new_shape wanted = same_shape(x);
    TD_TRY(td_shape_insert(ctx, &wanted.shape, axis, td_dim_of(1)));
    return td_apply_view(ctx, &RESHAPE, x, &wanted, out);
}

/* ---- permute: its attributes are the input's axes in their new order ---- */

static tide_status infer_permute(tide_context *ctx, const td_node *node, td_spec *result)
{
    (void)ctx;
    const int *order = node->attributes;
    td_dims dims = td_start_view(node, result);
    for (int axis = 0; axis < dims.rank; axis++)
        result->shape.at[axis] = dims.at[order[axis]];
    return TIDE_OK;
}

static bool place_permute(const td_node *node, const tide_tensor *x, td_dims result, td_placement *placement)
{
    const int *order = node->attributes;
    placement->offset = 0;
    for (int axis = 0; axis < result.rank; axis++)
        placement->strides[axis] = x->strides[order[axis]];
    return true;
}

static const tide_tensor *pull_permute(td_chain *c, const td_pullback *p, int input)
{
    tide_list back = {.count = p->like[input]->dims.rank};
    for (int axis = 0; axis < back.count; axis++)
        back.items[((const int *)p->attributes)[axis]] = axis + 1;
    return TD_STEP(c, tide_permute, p->gradients[0], &back);
}

static const td_primitive PERMUTE = {"permute", infer_permute, .place = place_permute, TD_RULE(pull_permute, 0),
                                     TD_PLAIN(int[TIDE_MAX_DIMS])};

tide_status tide_permute(tide_context *ctx, const tide_tensor *x, const tide_list *dims, tide_tensor **out)
{
    td_axes named;
    TD_TRY(td_resolve_axes(ctx, td_tensor_dims(x), dims, &named));
    if (dims->count != x->rank)
        return td_fail(ctx, TIDE_BAD_INDEX, "%s must name each dim of %s once", td_list_text(dims).chars,
                       td_shape_text(x).chars);
    int order[TIDE_MAX_DIMS];
    for (int axis = 0; axis < x->rank; axis++)
        TD_TRY(td_resolve_axis(ctx, td_tensor_dims(x), dims->items[axis], &order[axis]));
    return td_apply_view(ctx, &PERMUTE, x, order, out);
}

tide_status tide_transpose(tide_context *ctx, const tide_tensor *x, int64_t a, int64_t b, tide_tensor **out)
{
    int first, second, order[TIDE_MAX_DIMS];
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank, a, &first));
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank, b, &second));
    for (int axis = 0; axis < TIDE_MAX_DIMS; axis++)
        order[axis] = axis == first ? second : axis == second ? first : axis;
    return td_apply_view(ctx, &PERMUTE, x, order, out);
}

/* ---- broadcast: its attributes are the new shape ---- */

static tide_status infer_broadcast(tide_context *ctx, const td_node *node, td_spec *result)
{
    td_dims dims = td_start_view(node, result), wanted = td_shape_dims(&((const new_shape *)node->attributes)->shape);
    td_shape_set(&result->shape, wanted);
    return td_require_broadcasts_to(ctx, dims, wanted);
}

static bool place_broadcast(const td_node *node, const tide_tensor *x, td_dims result, td_placement *placement)
{
    (void)node;
    placement->offset = 0;
    for (int axis = 0; axis < result.rank; axis++)
        placement->strides[axis] = td_broadcast_stride(x, result.rank, axis);
    return true;
}

static const td_primitive BROADCAST = {"broadcast", infer_broadcast, .place = place_broadcast,
                                       .gradient = &td_same_gradient, TD_SHAPED(new_shape, shape)};

tide_status tide_broadcast_to(tide_context *ctx, const tide_tensor *x, const tide_list *shape, tide_tensor **out)
{
    TD_TRY(td_check_list(ctx, shape));
    new_shape wanted = {{.rank = shape->count}, -1};
    for (int axis = 0, own = x->rank - shape->count; axis < shape->count; axis++, own++) {
        if (!td_number_turns_out(ctx, shape->items[axis], -1))
            TD_TRY(td_size_to_dim(ctx, "size", shape->items[axis], &wanted.shape.at[axis]));
        else if (own >= 0)
            wanted.shape.at[axis] = x->sizes[own];
        else
            return td_fail(ctx, TIDE_BAD_SHAPE, "dim %d of %s is -1, but %s has no size there to keep", axis + 1,
                           td_sizes_text(ctx, shape).chars, td_shape_text(x).chars);
    }
    return td_apply_view(ctx, &BROADCAST, x, &wanted, out);
}

tide_status tide_broadcast_shapes(tide_context *ctx, const tide_list *a, const tide_list *b, tide_list *out)
{
    td_shape shape, other;
    TD_TRY(td_list_to_shape(ctx, a, &shape));
    TD_TRY(td_list_to_shape(ctx, b, &other));
    TD_TRY(td_broadcast(ctx, &shape, td_shape_dims(&other)));
    out->count = shape.rank;
    for (int axis = 0; axis < shape.rank; axis++)
        out->items[axis] = td_encode_dim(shape.at[axis]);
    return TIDE_OK;
}
