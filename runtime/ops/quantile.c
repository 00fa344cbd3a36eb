/* Quantiles. Only the part of the order that they fall in is sorted. */
#include <math.h>

#include "core/context.h"
#include "ops/chain.h"
#include "ops/create.h"
#include "ops/gradient.h"
#include "ops/operands.h"
#include "ops/sort.h"

/* ---- Between two neighbours. Its inputs are those, the largest element, and the fraction. ---- */

static tide_status lower_between(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    (void)ctx;
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&lowering->specs[0].shape));
    td_value in[4];
    for (int i = 0; i < 4; i++)
        in[i] = td_emit_value(k, node->inputs[i], TIDE_FLOAT64);
    /* The gap between the two is not finite if one of them is not, or if they are at opposite ends of the range. */
    td_value rest = TD_EMIT(k, sub, td_emit_like(k, in[3], 1), in[3]), lower = TD_EMIT(k, mul, in[0], rest);
    td_value weighted = TD_EMIT(k, add, lower, TD_EMIT(k, mul, in[1], in[3])),
             near = TD_EMIT(k, lerp, in[0], in[1], in[3]);
    td_value value = TD_EMIT(k, where, TD_EMIT(k, isfinite, TD_EMIT(k, sub, in[1], in[0])), near, weighted);
    value = TD_EMIT(k, where, TD_EMIT(k, eq, in[0], in[1]), in[0], value);
    td_store_result(lowering, 0, 0, TD_EMIT(k, where, TD_EMIT(k, isnan, in[2]), in[2], value));
    return TIDE_OK;
}

static const td_primitive BETWEEN = {"between", td_infer_given, .lower = lower_between};

/* Writes one row of `results` from the sorted rows, in which the quantile is at `place`, counted from 0. */
static tide_status interpolate(tide_context *ctx, const tide_tensor *sorted, const tide_tensor *largest, double place,
                               const tide_tensor *results, int64_t row)
{
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *low = TD_STEP(&c, tide_select, sorted, 2, (int64_t)floor(place) + 1);
    const tide_tensor *high = TD_STEP(&c, tide_select, sorted, 2, (int64_t)ceil(place) + 1);
    const tide_tensor *result = TD_STEP(&c, tide_select, results, 1, row + 1);
    const tide_value inputs[] = {TD_TENSOR(low), TD_TENSOR(high), TD_TENSOR(largest), TD_REAL(place - floor(place))};
    td_spec spec = {results->dtype, results->device, {1, {results->sizes[1]}}};
    TD_DO(&c, td_apply, (&(td_node){&BETWEEN, inputs, 4, 1, &spec}), &result, NULL);
    return td_end_chain(&c, NULL, NULL);
}

/* ---- quantile ---- */

typedef struct quantile {
    td_axes axes;
    bool keepdim;
    tide_dtype dtype;
} quantile;

static tide_status infer_quantile(tide_context *ctx, const td_node *node, td_spec *result)
{
    const quantile *how = node->attributes;
    td_dims q = td_value_dims(node->inputs[1]);
    if (q.rank > 1)
        return td_fail(ctx, TIDE_BAD_SHAPE, "q is %s, but must be one fraction or a list of them",
                       td_dims_text(q).chars);
    *result = td_spec_like(node->inputs[0].tensor, how->dtype, TIDE_CPU);
    for (int axis = 0; axis < result->shape.rank; axis++)
        if (td_has_axis(how->axes, axis))
            result->shape.at[axis] = td_dim_of(1);
    td_shape_remove(&result->shape, how->keepdim ? 0 : how->axes);
    return q.rank == 1 ? td_shape_insert(ctx, &result->shape, 0, q.at[0]) : TIDE_OK;
}

static tide_status span_of(tide_context *ctx, const double *fractions, int64_t count, double span[2])
{
    for (int64_t i = 0; i < count; i++) {
        if (!(fractions[i] >= 0 && fractions[i] <= 1))
            return td_fail(ctx, TIDE_BAD_ARGUMENT, "q is %g, but must be from 0 to 1",
                           isnan(fractions[i]) ? (double)NAN : fractions[i]);
        span[0] = fmin(span[0], fractions[i]);
        span[1] = fmax(span[1], fractions[i]);
    }
    return TIDE_OK;
}

static tide_status find_quantiles(tide_context *ctx, const tide_tensor *x, td_axes axes, const double *fractions,
                                  int64_t count, const tide_tensor *result)
{
    double span[2] = {1, 0};
    TD_TRY(span_of(ctx, fractions, count, span));
    if (x->count == 0 || count == 0)
        return tide_copy(ctx, result, (tide_value)TD_REAL(NAN));
    int64_t rows = result->count / count, last = x->count / rows - 1;
    int64_t first = (int64_t)floor(span[0] * (double)last), end = (int64_t)ceil(span[1] * (double)last) + 1;
    td_chain c = TD_CHAIN(ctx);
    x = TD_STEP(&c, td_as_rows, x, axes);
    const tide_tensor *sorted = TD_STEP(&c, td_sort_window, x, 1, td_dim_of(first), td_dim_of(end - first), false);
    const tide_tensor *largest = TD_STEP(&c, td_reduce_axes, TIDE_MAX, x, (td_axes)1 << 1);
    largest = TD_STEP(&c, tide_select, largest, 2, 1);
    result = TD_STEP(&c, tide_reshape, result, (&(tide_list){2, {count, rows}}));
    for (int64_t i = 0; i < count; i++)
        TD_DO(&c, interpolate, sorted, largest, fractions[i] * (double)last - (double)first, result, i);
    return td_end_chain(&c, NULL, NULL);
}

static tide_status run_quantile(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    td_axes axes = ((const quantile *)node->attributes)->axes;
    const tide_tensor *x = node->inputs[0].tensor, *q = node->inputs[1].tensor;
    if (!q)
        return find_quantiles(ctx, x, axes, &(double){td_as_real(node->inputs[1].number)}, 1, results[0]);
    td_chain c = TD_CHAIN(ctx);
    q = TD_STEP(&c, td_on_host, q);
    q = TD_STEP(&c, td_dense, q, TIDE_FLOAT64, TIDE_CPU);
    TD_DO(&c, find_quantiles, x, axes, (const double *)q->data, q->count, results[0]);
    return td_end_chain(&c, NULL, NULL);
}

/* Each quantile is a blend of two elements of its row, which are found again by sorting. */
static const tide_tensor *pull_quantile(td_chain *c, const td_pullback *p, int input)
{
    td_axes axes = ((const quantile *)p->attributes)->axes;
    const tide_tensor *x = p->inputs[0].tensor, *q = p->inputs[1].tensor, *ends[2];
    if (x->count == 0)
        return TD_STEP(c, td_constant, 0, p->like[input]->dtype);
    const tide_tensor *rows = TD_STEP(c, td_as_rows, x, axes), *sorted = TD_STEP(c, tide_sort, rows, 2, false),
                      *order = td_second_result(c);
    q = q ? q : TD_STEP(c, td_constant, td_as_real(p->inputs[1].number), TIDE_FLOAT64);
    q = TD_STEP(c, tide_to, q, TIDE_FLOAT64, x->device);
    q = TD_STEP(c, tide_flatten, q, 1, -1);
    const tide_tensor *g = TD_STEP(c, tide_reshape, p->gradients[0], (&(tide_list){2, {q->count, td_size(rows, 0)}}));
    g = TD_STEP(c, tide_transpose, g, 1, 2);
    const tide_tensor *place = TD_MAP(c, mul, TD_TENSOR(q), TD_INTEGER(td_size(rows, 1) - 1));
    const tide_tensor *low = TD_MAP(c, floor, TD_TENSOR(place)), *high = TD_MAP(c, ceil, TD_TENSOR(place));
    for (int i = 0; i < 2; i++) {
        ends[i] = TD_STEP(c, td_convert, i == 0 ? low : high, TIDE_INT64, x->device);
        ends[i] = TD_MAP(c, add, TD_TENSOR(ends[i]), TD_INTEGER(1));
        ends[i] = TD_STEP(c, tide_index_select, input == 0 ? order : sorted, 2, ends[i]);
    }
    if (input == 1) {
        const tide_tensor *rise = TD_MAP(c, sub, TD_TENSOR(ends[1]), TD_TENSOR(ends[0]));
        rise = TD_MAP(c, mul, TD_TENSOR(rise), TD_INTEGER(td_size(rows, 1) - 1));
        return TD_MAP(c, mul, TD_TENSOR(rise), TD_TENSOR(g));
    }
    const tide_tensor *fraction = TD_MAP(c, sub, TD_TENSOR(place), TD_TENSOR(low));
    const tide_tensor *upper = TD_MAP(c, mul, TD_TENSOR(g), TD_TENSOR(fraction)),
                      *lower = TD_MAP(c, sub, TD_TENSOR(g), TD_TENSOR(upper));
    const tide_tensor *sum = TD_STEP(c, tide_full, (&(tide_list){2, {td_size(rows, 0), td_size(rows, 1)}}),
                                     td_integer(0), x->dtype, x->device);
    for (int i = 0; i < 2; i++)
        TD_DO(c, tide_scatter, sum, 2, ends[i], td_tensor_value(i == 0 ? lower : upper), TIDE_COMBINE_SUM, true);
    return TD_STEP(c, td_from_rows, sum, td_tensor_dims(x), axes);
}

enum { BOTH = TD_NEEDS_INPUT(0) | TD_NEEDS_INPUT(1) };
static const td_primitive QUANTILE = {"quantile", infer_quantile, .run = run_quantile,
                                      TD_RULE(pull_quantile, BOTH, BOTH), TD_PLAIN(quantile)};

tide_status tide_quantile(tide_context *ctx, const tide_tensor *x, tide_value q, const tide_list *dims, bool keepdim,
                          tide_tensor **out)
{
    if ((q.tensor ? td_kind(q.tensor->dtype) : q.number.kind) == TIDE_KIND_BOOL)
        return td_fail(ctx, TIDE_BAD_DTYPE, "q is a boolean, but must be a fraction from 0 to 1");
    quantile how = {0, keepdim, td_is_float(x->dtype) ? x->dtype : ctx->default_dtype};
    TD_TRY(td_resolve_axes(ctx, td_tensor_dims(x), dims, &how.axes));
    return td_apply(ctx, &(td_node){&QUANTILE, (const tide_value[]){TD_TENSOR(x), q}, 2, 1, &how}, NULL, out);
}
