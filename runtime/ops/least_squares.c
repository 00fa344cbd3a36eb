/*
 * lstsq and pinv, composed from svd so that both devices treat a matrix of low rank alike.
 *
 * They work in float64. The rounding of a float32 factorisation grows with the number of rows, and a cut-off that
 * allowed for it would, at a million rows, drop every singular value below a tenth of the largest.
 */
#include <float.h>
#include <math.h>

#include "ops/algebra_gradient.h"
#include "ops/factoring.h"

/* ---- The reciprocals of singular values, or 0 for the negligible ones. The second input is their matrix. ---- */

static tide_status infer_reciprocals(tide_context *ctx, const td_node *node, td_spec *result)
{
    (void)ctx;
    *result = td_spec_like(node->inputs[0].tensor, TIDE_FLOAT64, TIDE_CPU);
    return TIDE_OK;
}

/* The larger of what rounding the elements to float32, and factorising them, can do to a singular value. */
static double usual_rcond(const tide_tensor *a)
{
    double rows = (double)td_size(a, a->rank - 2), columns = (double)td_size(a, a->rank - 1);
    double stored = td_arithmetic_dtype(a->dtype) == TIDE_FLOAT32 ? FLT_EPSILON * sqrt(fmin(rows, columns)) : 0;
    return fmax(stored, DBL_EPSILON * fmax(rows, columns));
}

static tide_status lower_reciprocals(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    (void)ctx;
    const tide_tensor *values = node->inputs[0].tensor;
    double rcond = *(const double *)node->attributes;
    td_kernel *k = td_start_lowering(lowering, td_tensor_dims(values));
    int first = td_add_operand(k, values);
    k->operands[first].strides[k->rank - 1] = 0;
    td_value value = td_emit_load(k, td_add_operand(k, values)), largest = td_emit_load(k, first);
    td_value share = td_emit_like(k, value, rcond < 0 ? usual_rcond(node->inputs[1].tensor) : rcond);
    td_value counts = TD_EMIT(k, gt, value, TD_EMIT(k, mul, largest, share));
    td_value reciprocal = TD_EMIT(k, reciprocal, value);
    td_store_result(lowering, 0, 0, TD_EMIT(k, where, counts, reciprocal, td_emit_like(k, value, 0)));
    return TIDE_OK;
}

static const td_primitive RECIPROCALS = {"reciprocals", infer_reciprocals, .lower = lower_reciprocals,
                                         TD_PLAIN(double)};

/* ---- The ops ---- */

/* The pseudo-inverse is `*left` times `*right`: V over the singular values, and the transpose of U. */
static tide_status split_inverse(tide_context *ctx, td_held *held, const tide_tensor *a, double rcond,
                                 tide_tensor **left, tide_tensor **right)
{
    tide_tensor **wide = td_hold(held), **reciprocals = td_hold(held), **row = td_hold(held), **v = td_hold(held);
    tide_tensor *factors[3];
    TD_TRY(tide_to(ctx, a, TIDE_FLOAT64, a->device, wide));
    TD_TRY(tide_svd(ctx, *wide, factors));
    for (int i = 0; i < 3; i++)
        *td_hold(held) = factors[i];
    td_node node = {&RECIPROCALS, (tide_value[]){{.tensor = factors[1]}, {.tensor = a}}, 2, 1, &rcond};
    TD_TRY(td_apply(ctx, &node, NULL, reciprocals));
    TD_TRY(tide_unsqueeze(ctx, *reciprocals, -2, row));
    TD_TRY(tide_transpose(ctx, factors[2], -1, -2, v));
    TD_TRY(td_map_pair(ctx, TD_OP_mul, *v, *row, left));
    return tide_transpose(ctx, factors[0], -1, -2, right);
}

/* ---- pinv as a primitive, whose gradient, unlike that of svd, is finite where singular values repeat ---- */

static tide_status infer_pinv(tide_context *ctx, const td_node *node, td_spec *result)
{
    const tide_tensor *a = node->inputs[0].tensor;
    TD_TRY(td_require_matrices(ctx, a));
    *result = td_spec_like(a, TIDE_FLOAT64, TIDE_CPU);
    result->shape.at[a->rank - 2] = a->sizes[a->rank - 1];
    result->shape.at[a->rank - 1] = a->sizes[a->rank - 2];
    return TIDE_OK;
}

static tide_status run_pinv(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    td_held held = {0};
    tide_tensor **left = td_hold(&held), **right = td_hold(&held);
    tide_status status =
        split_inverse(ctx, &held, node->inputs[0].tensor, *(const double *)node->attributes, left, right);
    return td_let_go(ctx, &held, status == TIDE_OK ? tide_matmul_into(ctx, *left, *right, results[0]) : status);
}

static const td_primitive PINV = {
    "pinv", infer_pinv, .run = run_pinv, .is_composed = true, .gradient = &td_pinv_gradient, TD_PLAIN(double)};

/* The pseudo-inverse of `a`, times `b` unless that is NULL. It is formed whole only if it, or a gradient, is wanted. */
static tide_status apply_inverse(tide_context *ctx, td_held *held, const tide_tensor *a, const tide_tensor *b,
                                 double rcond, tide_tensor **out)
{
    tide_tensor **left = td_hold(held), **right = td_hold(held), **projected = td_hold(held), **x = td_hold(held);
    if (isnan(rcond))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "rcond is NaN");
    if (b && !tide_requires_grad(ctx, a)) {
        TD_TRY(split_inverse(ctx, held, a, rcond, left, right));
        TD_TRY(tide_matmul(ctx, *right, b, projected));
    } else {
        TD_TRY(td_apply(ctx, &(td_node){&PINV, &(tide_value){.tensor = a}, 1, 1, &rcond}, NULL, left));
    }
    if (b)
        TD_TRY(tide_matmul(ctx, *left, *projected ? *projected : b, x));
    return tide_to(ctx, b ? *x : *left, td_float_dtype(ctx, td_promote(a->dtype, b ? b->dtype : TIDE_AUTO)), a->device,
                   out);
}

static tide_status fit_matrices(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, const void *rcond,
                                tide_tensor **out)
{
    td_shape batch;
    tide_device device = a->device;
    TD_TRY(td_broadcast_batches(ctx, a, b, &batch));
    TD_TRY(td_require_same_device(ctx, b, &device));
    td_held held = {0};
    return td_let_go(ctx, &held, apply_inverse(ctx, &held, a, b, *(const double *)rcond, out));
}

tide_status tide_lstsq(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, double rcond, tide_tensor **out)
{
    return td_with_sides(ctx, fit_matrices, a, b, &rcond, out);
}

tide_status tide_pinv(tide_context *ctx, const tide_tensor *a, double rcond, tide_tensor **out)
{
    td_held held = {0};
    return td_let_go(ctx, &held, apply_inverse(ctx, &held, a, NULL, rcond, out));
}
