/* dot, outer and cross, composed from other ops. */
#include "ops/chain.h"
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
    TD_TRY(require_vectors(ctx, a, b));
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *column = TD_STEP(&c, tide_unsqueeze, a, 2);
    return td_end_chain(&c, TD_MAP(&c, mul, TD_TENSOR(column), TD_TENSOR(b)), out);
}

/* a[i] * b[j], where `dim` counts from the end. */
static const tide_tensor *multiply_parts(td_chain *c, const tide_tensor *a, int i, const tide_tensor *b, int j,
                                         int64_t dim)
{
    const tide_tensor *left = TD_STEP(c, tide_select, a, dim, i + 1), *right = TD_STEP(c, tide_select, b, dim, j + 1);
    return TD_MAP(c, mul, TD_TENSOR(left), TD_TENSOR(right));
}

static tide_status cross_part(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, int64_t dim, int part,
                              tide_tensor **out)
{
    int next = (part + 1) % 3, last = (part + 2) % 3;
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *forward = multiply_parts(&c, a, next, b, last, dim);
    const tide_tensor *backward = multiply_parts(&c, a, last, b, next, dim);
    return td_end_chain(&c, TD_MAP(&c, sub, TD_TENSOR(forward), TD_TENSOR(backward)), out);
}

static tide_status cross(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, int64_t dim, tide_tensor **out)
{
    tide_dtype dtype = td_promote(a->dtype, b->dtype);
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *left = TD_STEP(&c, tide_to, a, td_arithmetic_dtype(dtype), a->device);
    const tide_tensor *right = TD_STEP(&c, tide_to, b, td_arithmetic_dtype(dtype), b->device);
    const tide_tensor *parts[3];
    for (int i = 0; i < 3; i++)
        parts[i] = TD_STEP(&c, cross_part, left, right, dim, i);
    const tide_tensor *joined = TD_STEP(&c, tide_stack, parts, 3, dim);
    return td_end_chain(&c, TD_STEP(&c, tide_to, joined, dtype, a->device), out);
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
    return cross(ctx, a, b, -back, out);
}
