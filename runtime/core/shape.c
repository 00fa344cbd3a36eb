#include "core/shape.h"

#include <inttypes.h>
#include <stdio.h>

#include "core/context.h"
#include "core/symbols.h"

#define FIRST_CODE INT64_C(0x6b3d5a9700000000)

td_text td_list_text(const tide_list *list)
{
    td_text text = {"["};
    size_t length = 1;
    for (int i = 0; i < list->count; i++)
        length += (size_t)snprintf(text.chars + length, sizeof text.chars - length, "%s%" PRId64, i > 0 ? ", " : "",
                                   list->items[i]);
    text.chars[length] = ']';
    return text;
}

td_text td_dims_text(td_dims dims)
{
    td_text text = {"["};
    size_t length = 1, room = sizeof text.chars - 2;
    for (int axis = 0; axis < dims.rank && length < room; axis++)
        length += (size_t)snprintf(text.chars + length, room - length, "%s%s", axis > 0 ? ", " : "",
                                   td_dim_text(dims.at[axis]).chars);
    text.chars[length < room ? length : room - 1] = ']';
    return text;
}

td_text td_sizes_text(const tide_context *ctx, const tide_list *sizes)
{
    td_shape shown = {.rank = sizes->count};
    for (int axis = 0; axis < sizes->count; axis++)
        if (!td_decode_dim(ctx, sizes->items[axis], &shown.at[axis]))
            shown.at[axis] = td_saturated_sum(sizes->items[axis], 0);
    return ctx->symbols ? td_dims_text(td_shape_dims(&shown)) : td_list_text(sizes);
}

td_text td_size_text(td_dim dim)
{
    bool has_value = !td_is_symbolic(dim) || td_expression_of(dim)->owner->has_examples;
    return td_dim_text(has_value ? td_saturated_sum(td_dim_value(dim), 0) : dim);
}

int64_t td_encode_dim(td_dim dim)
{
    return td_is_symbolic(dim) ? FIRST_CODE + td_expression_of(dim)->id : dim.bits;
}

bool td_decode_dim(const tide_context *ctx, int64_t number, td_dim *dim)
{
    if (number < FIRST_CODE || !ctx->symbols || number - FIRST_CODE >= ctx->symbols->expressions.count ||
        ctx->symbols->expressions.at[number - FIRST_CODE]->is_real)
        return false;
    *dim = td_dim_for(ctx->symbols->expressions.at[number - FIRST_CODE]);
    return true;
}

bool td_number_turns_out(const tide_context *ctx, int64_t number, int64_t wanted)
{
    td_dim dim;
    return number == wanted ||
           (td_decode_dim(ctx, number, &dim) && ctx->symbols->has_examples && td_dim_turns_out(dim, wanted));
}

td_text td_number_text(const tide_context *ctx, int64_t number)
{
    td_dim dim;
    td_text text;
    (void)snprintf(text.chars, sizeof text.chars, "%" PRId64, number);
    return td_decode_dim(ctx, number, &dim) ? td_size_text(dim) : text;
}

tide_status td_reveal(tide_context *ctx, td_dim dim, tide_scalar *value)
{
    if (td_is_symbolic(dim) && !td_expression_of(dim)->owner->has_examples)
        return td_fail(ctx, TIDE_UNAVAILABLE,
                       "it needs the value of %s, which is only a symbol here; give the spec a number for it",
                       td_dim_text(dim).chars);
    *value = td_pin(dim);
    return TIDE_OK;
}

tide_status td_check_list(tide_context *ctx, const tide_list *list)
{
    if (list->count < 0 || list->count > TIDE_MAX_DIMS)
        return td_fail(ctx, TIDE_BAD_SHAPE, "%d dims were given, but a tensor has at most %d", list->count,
                       TIDE_MAX_DIMS);
    return TIDE_OK;
}

tide_status td_size_to_dim(tide_context *ctx, const char *what, int64_t size, td_dim *dim)
{
    if (size > TD_LARGEST_SIZE && td_decode_dim(ctx, size, dim)) {
        if (td_dims_ordered(ctx, td_dim_of(0), *dim))
            return TIDE_OK;
        return td_fail(ctx, TIDE_BAD_SHAPE, "the %s %s is negative", what, td_dim_text(*dim).chars);
    }
    if (size < 0 || size > TD_LARGEST_SIZE)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the %s %" PRId64 " is %s", what, size,
                       size < 0 ? "negative" : "too large");
    *dim = td_dim_of(size);
    return TIDE_OK;
}

tide_status td_list_to_shape(tide_context *ctx, const tide_list *list, td_shape *shape)
{
    TD_TRY(td_check_list(ctx, list));
    shape->rank = list->count;
    for (int axis = 0; axis < list->count; axis++)
        TD_TRY(td_size_to_dim(ctx, "size", list->items[axis], &shape->at[axis]));
    return TIDE_OK;
}

tide_status td_shape_insert(tide_context *ctx, td_shape *shape, int axis, td_dim size)
{
    if (shape->rank == TIDE_MAX_DIMS)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the result would have %d dims, but a tensor has at most %d",
                       TIDE_MAX_DIMS + 1, TIDE_MAX_DIMS);
    for (int later = shape->rank++; later > axis; later--)
        shape->at[later] = shape->at[later - 1];
    shape->at[axis] = size;
    return TIDE_OK;
}

void td_shape_remove(td_shape *shape, td_axes axes)
{
    int kept = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        if (!td_has_axis(axes, axis))
            shape->at[kept++] = shape->at[axis];
    shape->rank = kept;
}

tide_status td_dims_count(tide_context *ctx, td_dims dims, td_dim *count)
{
    td_dim product = td_dim_of(1);
    bool empty = false;
    for (int axis = 0; axis < dims.rank; axis++) {
        if (td_dim_is(dims.at[axis], 0))
            empty = true;
        else if (!td_dim_mul(product, dims.at[axis], &product))
            return td_fail(ctx, TIDE_BAD_SHAPE, "the shape %s is too large: its number of elements overflows",
                           td_dims_text(dims).chars);
    }
    *count = empty ? td_dim_of(0) : product;
    return TIDE_OK;
}

bool td_shapes_equal(tide_context *ctx, td_dims a, td_dims b)
{
    if (a.rank != b.rank)
        return false;
    for (int axis = 0; axis < a.rank; axis++)
        if (!td_dims_equal(ctx, a.at[axis], b.at[axis]))
            return false;
    return true;
}

/* The size `back` places from the end, where 1 is the last; a shorter shape is padded with ones. */
static td_dim from_end(td_dims dims, int back)
{
    return back <= dims.rank ? dims.at[dims.rank - back] : td_dim_of(1);
}

static tide_status fail_broadcast(tide_context *ctx, td_dims a, const char *relation, td_dims b, int back)
{
    return td_fail(ctx, TIDE_BAD_SHAPE, "cannot broadcast %s %s %s: dim %d is %s and %s", td_dims_text(a).chars,
                   relation, td_dims_text(b).chars, -back, td_size_text(from_end(a, back)).chars,
                   td_size_text(from_end(b, back)).chars);
}

tide_status td_broadcast(tide_context *ctx, td_shape *shape, td_dims other)
{
    td_dims own = td_shape_dims(shape);
    td_dim result[TIDE_MAX_DIMS];
    int rank = own.rank > other.rank ? own.rank : other.rank;
    for (int back = 1; back <= rank; back++)
        if (!td_dims_broadcast(ctx, from_end(own, back), from_end(other, back), &result[rank - back]))
            return fail_broadcast(ctx, own, "with", other, back);
    td_shape_set(shape, (td_dims){rank, result});
    return TIDE_OK;
}

tide_status td_require_broadcasts_to(tide_context *ctx, td_dims from, td_dims to)
{
    if (from.rank > to.rank)
        return td_fail(ctx, TIDE_BAD_SHAPE, "cannot broadcast %s to %s, which has fewer dims", td_dims_text(from).chars,
                       td_dims_text(to).chars);
    for (int back = 1; back <= from.rank; back++) {
        td_dim both;
        if (!td_dims_broadcast(ctx, from_end(from, back), from_end(to, back), &both) ||
            !td_dims_equal(ctx, both, from_end(to, back)))
            return fail_broadcast(ctx, from, "to", to, back);
    }
    return TIDE_OK;
}

tide_status td_resolve_place(tide_context *ctx, td_dims dims, int choices, int64_t dim, int *axis)
{
    choices = choices > 0 ? choices : 1;
    if (dim == 0)
        return td_fail(ctx, TIDE_BAD_INDEX, "there is no dim 0: dims count from 1, or from -1 at the end");
    if (dim < -choices || dim > choices)
        return td_fail(ctx, TIDE_BAD_INDEX, "dim %" PRId64 " is out of range for %s", dim, td_dims_text(dims).chars);
    *axis = (int)(dim > 0 ? dim - 1 : dim + choices);
    return TIDE_OK;
}

tide_status td_resolve_axis(tide_context *ctx, td_dims dims, int64_t dim, int *axis)
{
    if (dims.rank == 0)
        return td_fail(ctx, TIDE_BAD_INDEX, "a 0-d tensor has no dim %" PRId64 "; item() gives its number", dim);
    return td_resolve_place(ctx, dims, dims.rank, dim, axis);
}

tide_status td_resolve_axes(tide_context *ctx, td_dims dims, const tide_list *list, td_axes *axes)
{
    td_axes named = list ? 0 : td_all_axes(dims.rank);
    if (list)
        TD_TRY(td_check_list(ctx, list));
    for (int i = 0; list && i < list->count; i++) {
        int axis;
        TD_TRY(td_resolve_place(ctx, dims, dims.rank, list->items[i], &axis));
        if (td_has_axis(named, axis))
            return td_fail(ctx, TIDE_BAD_INDEX, "dim %d is repeated in %s", axis + 1, td_list_text(list).chars);
        named |= (td_axes)1 << axis;
    }
    *axes = named & td_all_axes(dims.rank);
    return TIDE_OK;
}

tide_status td_resolve_index(tide_context *ctx, td_dims dims, int axis, int64_t index, td_dim *offset)
{
    if (index == 0)
        return td_fail(ctx, TIDE_BAD_INDEX, "there is no index 0: indices count from 1, or from -1 at the end");
    td_dim size = dims.at[axis], zero = td_dim_of(0), one = td_dim_of(1), place = td_saturated_sum(index, 0);
    td_decode_dim(ctx, index, &place);
    bool backward = td_dim_is_negative(place);
    td_dim distance = backward ? td_dim_sub(zero, place) : place;
    if (!td_dims_ordered(ctx, one, distance) || !td_dims_ordered(ctx, distance, size))
        return td_fail(ctx, TIDE_BAD_INDEX, "index %s is out of range for dim %d, of size %s",
                       td_number_text(ctx, index).chars, axis + 1, td_size_text(size).chars);
    *offset = backward ? td_dim_sub(size, distance) : td_dim_sub(place, one);
    return TIDE_OK;
}
