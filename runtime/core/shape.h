/* Shapes, and the rules on them that several ops share. Inside the runtime an axis is a dim counted from 0. */
#ifndef TD_SHAPE_H
#define TD_SHAPE_H

#include "core/dim.h"
#include "core/status.h"

/* A shape that lives elsewhere: in a tensor or a td_shape. */
typedef struct td_dims {
    int rank;
    const td_dim *at;
} td_dims;

typedef struct td_shape {
    int rank;
    td_dim at[TIDE_MAX_DIMS];
} td_shape;

/* A set of axes, one bit each. */
typedef uint32_t td_axes;

static inline bool td_has_axis(td_axes axes, int axis)
{
    return (axes >> axis) & 1;
}

static inline td_axes td_all_axes(int rank)
{
    return ((td_axes)1 << rank) - 1;
}

static inline td_dims td_shape_dims(const td_shape *shape)
{
    return (td_dims){shape->rank, shape->at};
}

static inline void td_shape_set(td_shape *shape, td_dims dims)
{
    shape->rank = dims.rank;
    for (int axis = 0; axis < dims.rank; axis++)
        shape->at[axis] = dims.at[axis];
}

/* The axes of a space along which a shape that broadcasts to it is repeated. Both are of plain sizes. */
static inline td_axes td_repeated_axes(td_dims space, td_dims dims)
{
    td_axes axes = 0;
    for (int axis = 0, own = dims.rank - space.rank; axis < space.rank; axis++, own++)
        axes |= (td_axes)(!td_dim_is(space.at[axis], 1) && (own < 0 || td_dim_is(dims.at[own], 1))) << axis;
    return axes;
}

/* Reads like "[4, 3]". */
td_text td_dims_text(td_dims dims);
/* For a list that may hold the codes of expressions. */
td_text td_sizes_text(const tide_context *ctx, const tide_list *sizes);
td_text td_list_text(const tide_list *list);
/* The value, if it has one in this call, or else the expression. */
td_text td_size_text(td_dim dim);

/* In a trace, an integer expression passes through the public functions as a code: a number too large to be a size. */
int64_t td_encode_dim(td_dim dim);
/* False, leaving `dim` alone, if the number is no code. */
bool td_decode_dim(const tide_context *ctx, int64_t number, td_dim *dim);
/* Whether a caller's number is this one. A trace serves the calls that answer alike; with only symbols, no code is. */
bool td_number_turns_out(const tide_context *ctx, int64_t number, int64_t wanted);
/* A caller's number, which may be a code. */
td_text td_number_text(const tide_context *ctx, int64_t number);
/* The dim's value, which the trace then depends on. It fails in a trace that has only symbols. */
tide_status td_reveal(tide_context *ctx, td_dim dim, tide_scalar *value);

/* Checks that a caller's list has no more entries than a shape may. */
tide_status td_check_list(tide_context *ctx, const tide_list *list);
/* Checks a caller's size, and makes it a dim. */
tide_status td_size_to_dim(tide_context *ctx, const char *what, int64_t size, td_dim *dim);
/* Checks a caller's sizes, and makes them a shape. */
tide_status td_list_to_shape(tide_context *ctx, const tide_list *list, td_shape *shape);
/* Inserts a dim, if there is room for one. */
tide_status td_shape_insert(tide_context *ctx, td_shape *shape, int axis, td_dim size);
void td_shape_remove(td_shape *shape, td_axes axes);

/* The number of elements. Fails when the sizes other than 0 overflow, since strides are made of those. */
tide_status td_dims_count(tide_context *ctx, td_dims dims, td_dim *count);
/* Requires that two shapes be the same. */
bool td_shapes_equal(tide_context *ctx, td_dims a, td_dims b);
/* Replaces `shape` by its broadcast with `other`. */
tide_status td_broadcast(tide_context *ctx, td_shape *shape, td_dims other);
/* Requires that `from` broadcast to `to` and leave it as it is. */
tide_status td_require_broadcasts_to(tide_context *ctx, td_dims from, td_dims to);

/* Resolves a caller's dim among `choices` places in or around `dims`. A 0-d shape has one place. */
tide_status td_resolve_place(tide_context *ctx, td_dims dims, int choices, int64_t dim, int *axis);
/* Resolves a caller's dim; a 0-d shape has none. */
tide_status td_resolve_axis(tide_context *ctx, td_dims dims, int64_t dim, int *axis);
/* Resolves a caller's dims, or all for NULL. A 0-d shape accepts 1 and -1, which give the empty set. */
tide_status td_resolve_axes(tide_context *ctx, td_dims dims, const tide_list *list, td_axes *axes);
/* Resolves a caller's index along an axis to an offset from 0. */
tide_status td_resolve_index(tide_context *ctx, td_dims dims, int axis, int64_t index, td_dim *offset);

#endif
