/* Views that choose among the elements: slice, diagonal and unfold, and the ops made of them. */
#include <inttypes.h>

#include "ops/gradient.h"
#include "ops/view.h"

/* A caller's number, held to where sums of two cannot overflow. Beyond that it is out of every range anyway. */
static td_dim bounded(int64_t number)
{
    return td_dim_of(td_max(td_min(number, TD_LARGEST_SIZE), -TD_LARGEST_SIZE));
}

/* The stride of an axis that takes every `step`th position. With one position there is no step to overflow. */
static int64_t stepped(int64_t stride, int64_t step, td_dim length)
{
    return td_dim_value(length) > 1 ? stride * step : stride;
}

/* The gradient is added where the same view of the input's gradient lies. */
static const tide_tensor *pull_part(td_chain *c, const td_pullback *p, int input)
{
    const tide_tensor *g = p->gradients[0], *sum = td_room_to_add(c, p, input);
    td_placement placement;
    if (sum)
        p->primitive->place(&(td_node){.attributes = p->attributes}, sum, td_tensor_dims(g), &placement);
    TD_DO(c, td_add_at, sum, &placement, g);
    return sum;
}

/* ---- slice ---- */

typedef struct window {
    int axis;
    td_dim offset, length;
    int64_t step;
    bool drop;
} window;

static tide_status infer_slice(tide_context *ctx, const td_node *node, td_spec *result)
{
    (void)ctx;
    const window *w = node->attributes;
    td_start_view(node, result);
    result->shape.at[w->axis] = w->length;
    td_shape_remove(&result->shape, (td_axes)w->drop << w->axis);
    return TIDE_OK;
}

static bool place_slice(const td_node *node, const tide_tensor *x, td_dims result, td_placement *placement)
{
    (void)result;
    const window *w = node->attributes;
    td_keep_strides(x, (td_axes)w->drop << w->axis, placement);
    if (!w->drop)
        placement->strides[w->axis] = stepped(x->strides[w->axis], w->step, w->length);
    if (td_dim_value(w->length) > 0)
        placement->offset = td_dim_value(w->offset) * x->strides[w->axis];
    return true;
}

static const td_primitive SLICE = {"slice", infer_slice, .place = place_slice, TD_RULE(pull_part, 0),
                                   TD_SIZED(window, offset, 2)};

tide_status td_window(tide_context *ctx, const tide_tensor *x, int axis, td_dim offset, td_dim length, bool drop,
                      tide_tensor **out)
{
    return td_apply_view(ctx, &SLICE, x, &(window){axis, offset, length, 1, drop}, out);
}

tide_status tide_select(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t index, tide_tensor **out)
{
    int axis;
    td_dim offset;
    TD_TRY(td_resolve_axis(ctx, td_tensor_dims(x), dim, &axis));
    TD_TRY(td_resolve_index(ctx, td_tensor_dims(x), axis, index, &offset));
    return td_window(ctx, x, axis, offset, td_dim_of(1), true, out);
}

/* The offset of a position that may lie outside the dim. 0 is the one before the first. */
static td_dim offset_of(const tide_context *ctx, int64_t position, td_dim size)
{
    td_dim place = bounded(position);
    td_decode_dim(ctx, position, &place);
    return td_dim_is_negative(place) ? td_dim_sub(size, td_dim_sub(td_dim_of(0), place))
                                     : td_dim_sub(place, td_dim_of(1));
}

static tide_status resolve_start(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t first, window *w)
{
    TD_TRY(td_resolve_axis(ctx, td_tensor_dims(x), dim, &w->axis));
    if (first == 0)
        return td_resolve_index(ctx, td_tensor_dims(x), w->axis, 0, &w->offset);
    td_dim place;
    if (td_decode_dim(ctx, first, &place) && !td_dim_is_negative(place) && !td_dims_ordered(ctx, td_dim_of(1), place))
        return td_resolve_index(ctx, td_tensor_dims(x), w->axis, 0, &w->offset);
    w->offset = offset_of(ctx, first, x->sizes[w->axis]);
    return TIDE_OK;
}

tide_status tide_narrow(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t first, int64_t length,
                        tide_tensor **out)
{
    window w = {.step = 1};
    TD_TRY(resolve_start(ctx, x, dim, first, &w));
    TD_TRY(td_size_to_dim(ctx, "length", length, &w.length));
    td_dim size = x->sizes[w.axis];
    if (!td_dims_ordered(ctx, td_dim_of(0), w.offset) || !td_dims_ordered(ctx, w.length, td_dim_sub(size, w.offset)))
        return td_fail(ctx, TIDE_BAD_INDEX, "%s positions from %s do not fit in dim %d, of size %s",
                       td_size_text(w.length).chars, td_number_text(ctx, first).chars, w.axis + 1,
                       td_size_text(size).chars);
    return td_apply_view(ctx, &SLICE, x, &w, out);
}

tide_status tide_slice(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t first, int64_t last, int64_t step,
                       tide_tensor **out)
{
    if (step < 1)
        return td_fail(ctx, TIDE_BAD_INDEX, "the step is %" PRId64 ", but must be positive", step);
    window w = {.step = step};
    TD_TRY(resolve_start(ctx, x, dim, first, &w));
    const td_dim zero = td_dim_of(0), minus_one = td_dim_of(-1);
    td_dim size = x->sizes[w.axis], end = offset_of(ctx, last, size);
    td_dim steps = td_dim_floor_div(td_dim_max(td_dim_sub(end, w.offset), minus_one), bounded(step));
    w.length = td_dim_sub(steps, minus_one);
    /* Either the range is empty, or neither end sticks out. */
    td_dim overhang = td_dim_max(td_dim_sub(zero, w.offset), td_dim_sub(td_dim_sub(end, size), minus_one));
    if (!td_dims_ordered(ctx, td_dim_min(w.length, overhang), zero))
        return td_fail(ctx, TIDE_BAD_INDEX, "the range from %s to %s is out of range for dim %d, of size %s",
                       td_number_text(ctx, first).chars, td_number_text(ctx, last).chars, w.axis + 1,
                       td_size_text(size).chars);
    return td_apply_view(ctx, &SLICE, x, &w, out);
}

/* ---- diagonal ---- */

typedef struct diagonal {
    int axes[2];
    td_dim skipped[2]; /* along each, before the diagonal starts */
} diagonal;

static td_axes diagonal_axes(const diagonal *d)
{
    return (td_axes)1 << d->axes[0] | (td_axes)1 << d->axes[1];
}

static tide_status infer_diagonal(tide_context *ctx, const td_node *node, td_spec *result)
{
    const diagonal *d = node->attributes;
    td_dims dims = td_start_view(node, result);
    td_dim length =
        td_dim_min(td_dim_sub(dims.at[d->axes[0]], d->skipped[0]), td_dim_sub(dims.at[d->axes[1]], d->skipped[1]));
    td_shape_remove(&result->shape, diagonal_axes(d));
    return td_shape_insert(ctx, &result->shape, result->shape.rank, td_dim_max(length, td_dim_of(0)));
}

static bool place_diagonal(const td_node *node, const tide_tensor *x, td_dims result, td_placement *placement)
{
    const diagonal *d = node->attributes;
    int last = td_keep_strides(x, diagonal_axes(d), placement);
    int64_t length = td_dim_value(result.at[last]);
    placement->strides[last] = length > 1 ? x->strides[d->axes[0]] + x->strides[d->axes[1]] : 1;
    for (int i = 0; length > 0 && i < 2; i++)
        placement->offset += td_dim_value(d->skipped[i]) * x->strides[d->axes[i]];
    return true;
}

static const td_primitive DIAGONAL = {"diagonal", infer_diagonal, .place = place_diagonal, TD_RULE(pull_part, 0),
                                      TD_PLAIN(diagonal)};

tide_status tide_diagonal(tide_context *ctx, const tide_tensor *x, int64_t offset, int64_t a, int64_t b,
                          tide_tensor **out)
{
    td_dim shift = bounded(offset), zero = td_dim_of(0);
    diagonal d = {.skipped = {td_dim_max(td_dim_sub(zero, shift), zero), td_dim_max(shift, zero)}};
    TD_TRY(td_resolve_axis(ctx, td_tensor_dims(x), a, &d.axes[0]));
    TD_TRY(td_resolve_axis(ctx, td_tensor_dims(x), b, &d.axes[1]));
    if (d.axes[0] == d.axes[1])
        return td_fail(ctx, TIDE_BAD_INDEX, "it needs two different dims, but both are %d", d.axes[0] + 1);
    return td_apply_view(ctx, &DIAGONAL, x, &d, out);
}

/* ---- unfold: its window's offset is unused ---- */

static tide_status infer_unfold(tide_context *ctx, const td_node *node, td_spec *result)
{
    const window *w = node->attributes;
    td_dim size = td_start_view(node, result).at[w->axis];
    if (!td_dims_ordered(ctx, w->length, size))
        return td_fail(ctx, TIDE_BAD_SHAPE, "a window of %s does not fit in dim %d, of size %s",
                       td_size_text(w->length).chars, w->axis + 1, td_size_text(size).chars);
    td_dim steps = td_dim_floor_div(td_dim_sub(size, w->length), bounded(w->step));
    if (!td_dim_add(steps, td_dim_of(1), &result->shape.at[w->axis]))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the number of windows overflows");
    return td_shape_insert(ctx, &result->shape, result->shape.rank, w->length);
}

static bool place_unfold(const td_node *node, const tide_tensor *x, td_dims result, td_placement *placement)
{
    const window *w = node->attributes;
    placement->strides[td_keep_strides(x, 0, placement)] = x->strides[w->axis];
    placement->strides[w->axis] = stepped(x->strides[w->axis], w->step, result.at[w->axis]);
    return true;
}

static const td_primitive UNFOLD = {"unfold", infer_unfold, .place = place_unfold, TD_RULE(pull_part, 0),
                                    TD_SIZED(window, offset, 2)};

tide_status tide_unfold(tide_context *ctx, const tide_tensor *x, int64_t dim, int64_t size, int64_t step,
                        tide_tensor **out)
{
    if (step < 1)
        return td_fail(ctx, TIDE_BAD_INDEX, "the step is %" PRId64 ", but must be positive", step);
    window w = {.step = step};
    if (x->rank == 0 && (dim == 1 || dim == -1) &&
        (td_number_turns_out(ctx, size, 0) || td_number_turns_out(ctx, size, 1)))
        return tide_broadcast_to(ctx, x, &(tide_list){1, {size}}, out);
    TD_TRY(td_resolve_axis(ctx, td_tensor_dims(x), dim, &w.axis));
    TD_TRY(td_size_to_dim(ctx, "size", size, &w.length));
    return td_apply_view(ctx, &UNFOLD, x, &w, out);
}
