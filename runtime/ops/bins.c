/* Putting values into bins: searchsorted, one_hot, bincount and histogram. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "core/context.h"
#include "kernel/lines.h"
#include "ops/chain.h"
#include "ops/create.h"
#include "ops/operands.h"
#include "ops/select.h"

/* ---- searchsorted ---- */

typedef struct searching {
    tide_dtype dtype; /* to compare in */
    bool right;
} searching;

static tide_status infer_search(tide_context *ctx, const td_node *node, td_spec *result)
{
    td_dims sorted = td_value_dims(node->inputs[0]), values = td_value_dims(node->inputs[1]);
    result->dtype = TIDE_INT64;
    td_shape_set(&result->shape, values);
    if (sorted.rank == 1 || (sorted.rank > 1 && td_shapes_equal(ctx, (td_dims){sorted.rank - 1, sorted.at},
                                                                (td_dims){values.rank - 1, values.at})))
        return TIDE_OK;
    return td_fail(
        ctx, TIDE_BAD_SHAPE,
        "the sorted tensor is %s and the values are %s, but it must be 1-d, or differ from them only in its last dim",
        td_dims_text(sorted).chars, td_dims_text(values).chars);
}

static tide_status run_search(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const searching *how = node->attributes;
    const tide_tensor *sorted = node->inputs[0].tensor, *result = results[0];
    if (sorted->count == 0 || result->count == 0)
        return tide_copy(ctx, result, (tide_value)TD_INTEGER(1));
    td_spec spec = {.dtype = td_working_dtype(how->dtype), .device = result->device};
    int64_t length = td_size(sorted, sorted->rank - 1), rows = sorted->count / length;
    td_backend *backend = ctx->devices[result->device];
    td_chain c = TD_CHAIN(ctx);
    sorted = TD_STEP(&c, td_dense, sorted, spec.dtype, spec.device);
    const tide_tensor *values = node->inputs[1].tensor;
    values = values ? values : TD_STEP(&c, td_filled, &spec, td_round_to(how->dtype, node->inputs[1].number));
    values = node->inputs[1].weak ? TD_STEP(&c, td_convert, values, how->dtype, spec.device) : values;
    values = TD_STEP(&c, td_dense, values, spec.dtype, spec.device);
    if (c.status == TIDE_OK)
        c.status = backend->search(backend, ctx,
                                   &(td_search){spec.dtype, sorted->data, values->data, (int64_t *)result->data, rows,
                                                length, result->count / rows, how->right});
    return td_end_chain(&c, NULL, NULL);
}

static const td_primitive SEARCH = {"search", infer_search, .run = run_search, TD_PLAIN(searching)};

/* Numbers are rounded to the dtype of sorted floats, so that 0.1 finds 0.1. Nothing else is, unless it must be. */
static tide_dtype dtype_to_compare(tide_dtype sorted, tide_value values)
{
    tide_dtype given = values.tensor                           ? values.tensor->dtype
                       : values.number.kind == TIDE_KIND_FLOAT ? TIDE_FLOAT64
                                                               : TIDE_INT64;
    if (!values.tensor && td_holds(sorted, values.number) && sorted != TIDE_BOOL)
        return sorted;
    if (values.weak && td_is_float(sorted))
        return sorted;
    return td_is_float(sorted) != td_is_float(given) ? TIDE_FLOAT64 : td_promote(sorted, given);
}

tide_status tide_searchsorted(tide_context *ctx, const tide_tensor *sorted, tide_value values, bool right,
                              tide_tensor **out)
{
    searching how = {dtype_to_compare(sorted->dtype, values), right};
    return td_apply(ctx, &(td_node){&SEARCH, (const tide_value[]){TD_TENSOR(sorted), values}, 2, 1, &how}, NULL, out);
}

/* ---- one_hot and bincount ---- */

static tide_status count_bins(tide_context *ctx, const tide_tensor *index, const int64_t *given, const char *what,
                              td_dim *bins)
{
    tide_scalar largest = td_integer(0);
    TD_TRY(td_require_index(ctx, index));
    if (!given && ctx->trace)
        return td_fail(ctx, TIDE_UNAVAILABLE,
                       "the shape would depend on the data, which a compiled function cannot allow; give the %s", what);
    if (!given && index->count > 0)
        TD_TRY(td_read_reduced(ctx, TIDE_MAX, index, &largest));
    return td_size_to_dim(ctx, what, given ? *given : td_max(largest.integer, 0), bins);
}

static tide_status lower_one_hot(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    const tide_tensor *index = node->inputs[0].tensor;
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&lowering->specs[0].shape));
    TD_TRY(td_check_indices(ctx, index, td_dim_of(k->sizes[index->rank]), false));
    int64_t along_last[TIDE_MAX_DIMS] = {0};
    along_last[index->rank] = 1;
    td_value wanted =
        td_emit_cast(k, td_emit_load(k, td_add_reduced_operand(k, index, (td_axes)1 << index->rank)), TIDE_INT64);
    td_value ahead = TD_EMIT(k, sub, wanted, td_emit_index(k, along_last));
    td_store_result(lowering, 0, 0, TD_EMIT(k, eq, ahead, td_emit_like(k, ahead, 1)));
    return TIDE_OK;
}

static const td_primitive ONE_HOT = {"one_hot", td_infer_given, .lower = lower_one_hot, TD_SHAPED(td_spec, shape)};

tide_status tide_one_hot(tide_context *ctx, const tide_tensor *index, const int64_t *classes, tide_dtype dtype,
                         tide_tensor **out)
{
    td_dim count;
    TD_TRY(td_choose_dtype(ctx, &dtype, TIDE_INT64));
    TD_TRY(count_bins(ctx, index, classes, "number of classes", &count));
    td_spec spec = td_spec_like(index, dtype, index->device);
    TD_TRY(td_shape_insert(ctx, &spec.shape, index->rank, count));
    return td_apply(ctx, &(td_node){&ONE_HOT, &(tide_value)TD_TENSOR(index), 1, 1, &spec}, NULL, out);
}

/* Weights are added up in float64, and as in PyTorch stay so unless they are float32. */
static tide_status add_to_bins(tide_context *ctx, const tide_tensor *index, const tide_tensor *weights, td_dim bins,
                               tide_tensor **out)
{
    if (weights && !td_shapes_equal(ctx, td_tensor_dims(weights), td_tensor_dims(index)))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the weights are %s, but must be %s", td_shape_text(weights).chars,
                       td_shape_text(index).chars);
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *sums = TD_STEP(
        &c, td_filled, (&(td_spec){weights ? TIDE_FLOAT64 : TIDE_INT64, index->device, {1, {bins}}}), td_integer(0));
    TD_DO(&c, td_scatter, sums, (td_selection){.axes = 1}, index, ((tide_value){weights, false, td_integer(1)}),
          TD_ADD);
    if (weights && weights->dtype == TIDE_FLOAT32)
        sums = TD_STEP(&c, td_convert, sums, TIDE_FLOAT32, index->device);
    return td_end_chain(&c, sums, out);
}

tide_status tide_bincount(tide_context *ctx, const tide_tensor *index, const tide_tensor *weights, const int64_t *bins,
                          tide_tensor **out)
{
    td_dim count;
    if (index->rank != 1)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the index is %s, but must be 1-d; flatten() it",
                       td_shape_text(index).chars);
    TD_TRY(count_bins(ctx, index, bins, "size", &count));
    return add_to_bins(ctx, index, weights, count, out);
}

/* ---- histogram ---- */

static tide_status range_of(tide_context *ctx, const tide_tensor *x, double range[2])
{
    TD_TRY(td_require_values(ctx));
    for (int i = 0; i < 2 && x->count > 0; i++) {
        tide_scalar end;
        TD_TRY(td_read_reduced(ctx, i == 0 ? TIDE_MIN : TIDE_MAX, x, &end));
        range[i] = td_as_real(end);
        if (!isfinite(range[i]))
            return td_fail(ctx, TIDE_BAD_ARGUMENT,
                           "some values are not finite, so the bins need a range, as in { range = { 0, 1 } }");
    }
    return TIDE_OK;
}

tide_status tide_histogram_edges(tide_context *ctx, const tide_tensor *x, int64_t bins, const double *range,
                                 tide_tensor **out)
{
    double ends[2] = {range ? range[0] : 0, range ? range[1] : 1};
    if (bins < 1 || bins >= TD_LARGEST_SIZE)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%" PRId64 " bins are too %s", bins, bins < 1 ? "few" : "many");
    if (!range)
        TD_TRY(range_of(ctx, x, ends));
    if (!(ends[0] <= ends[1]))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the range from %g to %g must be in order", ends[0], ends[1]);
    double margin = ends[0] == ends[1] ? 0.5 : 0;
    tide_dtype dtype = td_is_float(x->dtype) ? td_working_dtype(x->dtype) : TIDE_FLOAT64;
    if (dtype == TIDE_FLOAT32 && fmax(-ends[0], ends[1]) > FLT_MAX)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the range from %g to %g does not fit the float32 edges", ends[0],
                       ends[1]);
    return tide_linspace(ctx, ends[0] - margin, ends[1] + margin, bins + 1, dtype, x->device, out);
}

static tide_status run_rising(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    (void)results;
    tide_scalar all;
    TD_TRY(td_read_reduced(ctx, TIDE_ALL, node->inputs[0].tensor, &all));
    return all.integer ? TIDE_OK : td_fail(ctx, TIDE_BAD_ARGUMENT, "the edges must rise");
}

static const td_primitive RISING = {"rising", td_infer_nothing, .run = run_rising, .has_effect = true};

tide_status tide_histogram(tide_context *ctx, const tide_tensor *x, const tide_tensor *edges,
                           const tide_tensor *weights, tide_tensor **out)
{
    if (edges->rank != 1 || !td_dims_ordered(ctx, td_dim_of(2), edges->sizes[0]))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the edges are %s, but must be a list of at least 2",
                       td_shape_text(edges).chars);
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *lower = TD_STEP(&c, tide_slice, edges, 1, 1, -2, 1),
                      *upper = TD_STEP(&c, tide_slice, edges, 1, 2, -1, 1);
    const tide_tensor *rises = TD_MAP(&c, le, TD_TENSOR(lower), TD_TENSOR(upper)),
                      *last = TD_STEP(&c, tide_select, edges, 1, -1);
    TD_DO(&c, td_apply, (&(td_node){&RISING, &(tide_value)TD_TENSOR(rises), 1, 0, NULL}), NULL, NULL);
    /* The first bin is for all that lies outside, or is NaN, and is then dropped. */
    const tide_tensor *bins = TD_STEP(&c, tide_searchsorted, lower, td_tensor_value(x), true);
    const tide_tensor *inside = TD_MAP(&c, le, TD_TENSOR(x), TD_TENSOR(last));
    TD_DO(&c, tide_map_into, &td_ops[TD_OP_where],
          ((const tide_value[]){TD_TENSOR(inside), TD_TENSOR(bins), TD_INTEGER(1)}), bins);
    const tide_tensor *sums = TD_STEP(&c, add_to_bins, bins, weights, edges->sizes[0]);
    return td_end_chain(&c, TD_STEP(&c, tide_slice, sums, 1, 2, -1, 1), out);
}
