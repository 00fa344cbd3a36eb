/* dot, outer and cross, composed from other ops. */
#include "ops/held.h"
#include "ops/matrices.h"

static tide_status require_vectors(tide_context *ctx, const tide_tensor *a, const tide_tensor *b)
{
    if (a->rank != 1 || b->rank != 1)
        return td_fail(ctx, TIDE_BAD_SHAPE, "it takes two 1-d tensors, but got %s and %s; see matmul and einsum",
                       td_shape_text(a).chars, td_shape_text(b).chars);
    return TIDE_OK;
}

tide_status tide_dot(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, tide_tensor **out)
{
    TD_TRY(require_vectors(ctx, a, b));
    return tide_matmul(ctx, a, b, out);
}

tide_status tide_outer(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, tide_tensor **out)
{
    tide_tensor *column;
    TD_TRY(require_vectors(ctx, a, b));
    TD_TRY(tide_unsqueeze(ctx, a, 2, &column));
    tide_status status = td_map_pair(ctx, TD_OP_mul, column, b, out);
    tide_release(ctx, column);
    return status;
}

/* a[i] * b[j], where `dim` counts from the end. */
static tide_status multiply_parts(tide_context *ctx, td_held *held, const tide_tensor *a, int i, const tide_tensor *b,
                                  int j, int64_t dim, tide_tensor **out)
{
    tide_tensor **left = td_hold(held), **right = td_hold(held);
    TD_TRY(tide_select(ctx, a, dim, i + 1, left));
    TD_TRY(tide_select(ctx, b, dim, j + 1, right));
    return td_map_pair(ctx, TD_OP_mul, *left, *right, out);
}

static tide_status cross_part(tide_context *ctx, td_held *held, const tide_tensor *a, const tide_tensor *b, int64_t dim,
                              int part, tide_tensor **out)
{
    int next = (part + 1) % 3, last = (part + 2) % 3;
    tide_tensor **forward = td_hold(held), **backward = td_hold(held);
    TD_TRY(multiply_parts(ctx, held, a, next, b, last, dim, forward));
    TD_TRY(multiply_parts(ctx, held, a, last, b, next, dim, backward));
    return td_map_pair(ctx, TD_OP_sub, *forward, *backward, out);
}

static tide_status cross(tide_context *ctx, td_held *held, const tide_tensor *a, const tide_tensor *b, int64_t dim,
                         tide_tensor **out)
{
    tide_dtype dtype = td_promote(a->dtype, b->dtype);
    tide_tensor **left = td_hold(held), **right = td_hold(held), **joined = td_hold(held);
    TD_TRY(tide_to(ctx, a, td_arithmetic_dtype(dtype), a->device, left));
    TD_TRY(tide_to(ctx, b, td_arithmetic_dtype(dtype), b->device, right));
    const tide_tensor *parts[3];
    for (int i = 0; i < 3; i++) {
        td_held terms = {0};
        tide_tensor **part = td_hold(held);
        TD_TRY(td_let_go(ctx, &terms, cross_part(ctx, &terms, *left, *right, dim, i, part)));
        parts[i] = *part;
    }
    TD_TRY(tide_stack(ctx, parts, 3, dim, joined));
    return tide_to(ctx, *joined, dtype, a->device, out);
}

static bool has_three(tide_context *ctx, const tide_tensor *x, int back)
{
    return back <= x->rank && td_dims_equal(ctx, x->sizes[x->rank - back], td_dim_of(3));
}

tide_status tide_cross(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, int64_t dim, tide_tensor **out)
{
    td_shape shape;
    int axis;
    tide_device device = a->device;
    td_shape_set(&shape, td_tensor_dims(a));
    TD_TRY(td_broadcast(ctx, &shape, td_tensor_dims(b)));
    TD_TRY(td_resolve_axis(ctx, td_shape_dims(&shape), dim, &axis));
    int back = shape.rank - axis;
    if (!has_three(ctx, a, back) || !has_three(ctx, b, back))
        return td_fail(ctx, TIDE_BAD_SHAPE, "dim %d must have size 3 in both %s and %s", -back, td_shape_text(a).chars,
                       td_shape_text(b).chars);
    /* A part of a 1-d tensor is 0-d, and would go to any device. */
    TD_TRY(td_require_same_device(ctx, b, &device));
    td_held held = {0};
    return td_let_go(ctx, &held, cross(ctx, &held, a, b, -back, out));
}
