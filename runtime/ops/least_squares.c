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

/* The pseudo-inverse is what this gives times `*right`: V over the singular values, and the transpose of U. */
static const tide_tensor *split_inverse(td_chain *c, const tide_tensor *a, double rcond, const tide_tensor **right)
{
    const tide_tensor *wide = TD_STEP(c, tide_to, a, TIDE_FLOAT64, a->device);
    tide_tensor *const *factors = &c->made[c->count];
    TD_STEP(c, tide_svd, wide);
    const td_node node = {&RECIPROCALS, (const tide_value[]){TD_TENSOR(factors[1]), TD_TENSOR(a)}, 2, 1, &rcond};
    const tide_tensor *reciprocals = TD_STEP(c, td_apply, &node, NULL);
    const tide_tensor *row = TD_STEP(c, tide_unsqueeze, reciprocals, -2);
    const tide_tensor *v = TD_STEP(c, tide_transpose, factors[2], -1, -2);
    *right = TD_STEP(c, tide_transpose, factors[0], -1, -2);
    return TD_MAP(c, mul, TD_TENSOR(v), TD_TENSOR(row));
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
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *right,
        *left = split_inverse(&c, node->inputs[0].tensor, *(const double *)node->attributes, &right);
    TD_DO(&c, tide_matmul_into, left, right, results[0]);
    return td_end_chain(&c, NULL, NULL);
}

static const td_primitive PINV = {
    "pinv", infer_pinv, .run = run_pinv, .is_composed = true, .gradient = &td_pinv_gradient, TD_PLAIN(double)};

/* The pseudo-inverse of `a`, times `b` unless that is NULL. It is formed whole only if it, or a gradient, is wanted. */
static tide_status apply_inverse(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, double rcond,
                                 tide_tensor **out)
{
    if (isnan(rcond))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "rcond is NaN");
    tide_dtype dtype = td_float_dtype(ctx, td_promote(a->dtype, b ? b->dtype : TIDE_AUTO));
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *x, *right;
    if (b && !tide_requires_grad(ctx, a)) {
        x = split_inverse(&c, a, rcond, &right);
        b = TD_STEP(&c, tide_matmul, right, b);
    } else {
        const td_node node = {&PINV, &(tide_value)TD_TENSOR(a), 1, 1, &rcond};
        x = TD_STEP(&c, td_apply, &node, NULL);
    }
    x = b ? TD_STEP(&c, tide_matmul, x, b) : x;
    return td_end_chain(&c, TD_STEP(&c, tide_to, x, dtype, a->device), out);
}

static tide_status fit_matrices(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, const void *rcond,
                                tide_tensor **out)
{
    td_shape batch;
    tide_device device = a->device;
    TD_TRY(td_broadcast_batches(ctx, a, b, &batch));
    TD_TRY(td_require_same_device(ctx, b, &device));
    return apply_inverse(ctx, a, b, *(const double *)rcond, out);
}

tide_status tide_lstsq(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, double rcond, tide_tensor **out)
{
    return td_with_sides(ctx, fit_matrices, a, b, &rcond, out);
}

tide_status tide_pinv(tide_context *ctx, const tide_tensor *a, double rcond, tide_tensor **out)
{
    return apply_inverse(ctx, a, NULL, rcond, out);
}
