/* Indexing along one dim, and finding the elements that are not 0. */
#include <math.h>

#include "core/layout.h"
#include "kernel/lines.h"
#include "ops/chain.h"
#include "ops/create.h"
#include "ops/operands.h"
#include "ops/select.h"

static tide_status select_along(tide_context *ctx, const tide_tensor *x, int64_t dim, bool whole_slices,
                                td_selection *s)
{
    int axis;
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank, dim, &axis));
    *s = (td_selection){((td_axes)1 << axis) & td_all_axes(x->rank), whole_slices ? axis : TD_ALONG, false, false};
    return TIDE_OK;
}

/* Among 0-d and 1-d tensors an entry picks a whole slice, which is one element, so their ranks need not agree. */
static tide_status select_elements(tide_context *ctx, const tide_tensor *x, int64_t dim, const tide_tensor *index,
                                   td_selection *s)
{
    return select_along(ctx, x, dim, x->rank + index->rank <= 1, s);
}

tide_status tide_index_select(tide_context *ctx, const tide_tensor *x, int64_t dim, const tide_tensor *index,
                              tide_tensor **out)
{
    td_selection s;
    TD_TRY(select_along(ctx, x, dim, true, &s));
    s.wraps = true;
    return td_gather(ctx, x, s, index, out);
}

tide_status tide_gather(tide_context *ctx, const tide_tensor *x, int64_t dim, const tide_tensor *index,
                        tide_tensor **out)
{
    td_selection s;
    TD_TRY(select_elements(ctx, x, dim, index, &s));
    return td_gather(ctx, x, s, index, out);
}

static tide_status require_kind(tide_context *ctx, const tide_tensor *x, tide_value source)
{
    if (source.tensor && !source.weak && td_kind(source.tensor->dtype) > td_kind(x->dtype))
        return td_fail(ctx, TIDE_BAD_DTYPE, "the source is %s, which cannot be written into %s",
                       tide_dtype_name(source.tensor->dtype), tide_dtype_name(x->dtype));
    return TIDE_OK;
}

tide_status tide_index_add(tide_context *ctx, const tide_tensor *x, int64_t dim, const tide_tensor *index,
                           tide_value source)
{
    td_selection s;
    td_shape selected;
    td_dims given = td_value_dims(source);
    TD_TRY(select_along(ctx, x, dim, true, &s));
    TD_TRY(require_kind(ctx, x, source));
    TD_TRY(td_selected_shape(ctx, td_tensor_dims(x), s, index, &selected));
    if (given.rank > 0 && !td_shapes_equal(ctx, given, td_shape_dims(&selected)))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the source is %s, but the index picks %s out of %s",
                       td_dims_text(given).chars, td_dims_text(td_shape_dims(&selected)).chars, td_shape_text(x).chars);
    return td_scatter(ctx, x, s, index, source, TD_ADD);
}

/* ---- scatter ---- */

static td_move move_for(tide_combine combine)
{
    static const td_move moves[] = {TD_PUT, TD_ADD, TD_MULTIPLY, TD_KEEP_LARGER, TD_KEEP_SMALLER, TD_ADD};
    return moves[combine];
}

/* The value that changes nothing that it is combined with. */
static tide_scalar neutral(tide_combine combine, tide_dtype dtype)
{
    tide_scalar largest = td_is_float(dtype) ? td_real(INFINITY) : tide_dtype_largest(dtype);
    if (combine == TIDE_COMBINE_MAX)
        return td_is_float(dtype) ? td_real(-INFINITY) : td_integer(-largest.integer - 1);
    return combine == TIDE_COMBINE_MIN ? largest : td_integer(combine == TIDE_COMBINE_PROD);
}

static const tide_tensor *divide_by_counts(td_chain *c, const tide_tensor *sums, td_selection s,
                                           const tide_tensor *index, bool include_self)
{
    td_spec spec = td_spec_like(sums, TIDE_INT64, sums->device);
    const tide_tensor *counts = TD_STEP(c, td_filled, &spec, td_integer(include_self));
    TD_DO(c, td_scatter, counts, s, index, (tide_value)TD_INTEGER(1), TD_ADD);
    counts = TD_MAP(c, maximum, TD_TENSOR(counts), TD_INTEGER(1));
    return td_is_float(sums->dtype) ? TD_MAP(c, div, TD_TENSOR(sums), TD_TENSOR(counts))
                                    : TD_MAP(c, floor_divide, TD_TENSOR(sums), TD_TENSOR(counts));
}

/* It works on a copy, so that a failure part of the way changes nothing. */
static tide_status scatter_in_steps(tide_context *ctx, const tide_tensor *x, td_selection s, const tide_tensor *index,
                                    tide_value source, tide_combine combine, bool include_self)
{
    TD_TRY(td_require_writable(ctx, x));
    TD_TRY(td_require_value_fits(ctx, source, x->dtype));
    td_spec spec = td_spec_like(x, td_is_float(x->dtype) ? td_working_dtype(x->dtype) : TIDE_INT64, x->device);
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *copy = TD_STEP(&c, td_empty, &spec);
    TD_DO(&c, tide_copy, copy, td_tensor_value(x));
    if (source.tensor && !td_is_float(x->dtype)) /* so that it wraps as in any other scatter */
        source.tensor = TD_STEP(&c, td_convert, source.tensor, x->dtype, source.tensor->device);
    if (!include_self)
        TD_DO(&c, td_scatter, copy, s, index, (tide_value){.number = neutral(combine, spec.dtype)}, TD_PUT);
    TD_DO(&c, td_scatter, copy, s, index, source, move_for(combine));
    if (combine == TIDE_COMBINE_MEAN && c.status == TIDE_OK)
        copy = divide_by_counts(&c, copy, s, index, include_self);
    TD_DO(&c, tide_copy, x, td_tensor_value(copy));
    return td_end_chain(&c, NULL, NULL);
}

tide_status tide_scatter(tide_context *ctx, const tide_tensor *x, int64_t dim, const tide_tensor *index,
                         tide_value source, tide_combine combine, bool include_self)
{
    td_selection s;
    if ((unsigned)combine > TIDE_COMBINE_MEAN)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%d is not a way to combine", (int)combine);
    TD_TRY(select_elements(ctx, x, dim, index, &s));
    TD_TRY(require_kind(ctx, x, source));
    if (combine == TIDE_COMBINE_MEAN || (combine != TIDE_ASSIGN && !include_self))
        return scatter_in_steps(ctx, x, s, index, source, combine, include_self);
    return td_scatter(ctx, x, s, index, source, move_for(combine));
}

/* ---- nonzero ---- */

typedef struct digit {
    td_spec spec;
    int64_t step, size;
} digit;

static tide_status lower_unravel(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    (void)ctx;
    const digit *d = node->attributes;
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&d->spec.shape));
    td_value place = td_emit_value(k, node->inputs[0], TIDE_INT64), one = td_emit_like(k, place, 1);
    place = TD_EMIT(k, sub, place, one);
    if (d->step > 1)
        place = TD_EMIT(k, floor_divide, place, td_emit_integer(k, d->step));
    if (d->size > 0)
        place = TD_EMIT(k, remainder, place, td_emit_integer(k, d->size));
    td_store_result(lowering, 0, 0, TD_EMIT(k, add, place, one));
    return TIDE_OK;
}

static const td_primitive UNRAVEL = {"unravel", td_infer_given, .lower = lower_unravel};

/* Writes the positions along one dim that row-major places have. The first dim never wraps, so its `size` may be 0. */
static tide_status unravel(tide_context *ctx, const tide_tensor *places, int64_t step, int64_t size,
                           const tide_tensor *column)
{
    digit d = {td_spec_like(places, TIDE_INT64, places->device), step, size};
    return td_apply(ctx, &(td_node){&UNRAVEL, &(tide_value)TD_TENSOR(places), 1, 1, &d}, &column, NULL);
}

tide_status tide_nonzero(tide_context *ctx, const tide_tensor *x, tide_tensor **out)
{
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *places = TD_STEP(&c, td_compact, NULL, x);
    if (x->rank == 1)
        return td_end_chain(&c, TD_STEP(&c, tide_unsqueeze, places, 2), out);
    const tide_tensor *rows =
        TD_STEP(&c, tide_empty, (&(tide_list){2, {places->count, x->rank}}), TIDE_INT64, x->device);
    int64_t step = 1;
    for (int axis = x->rank - 1; axis >= 0; step *= td_size(x, axis--)) {
        const tide_tensor *column = TD_STEP(&c, tide_select, rows, 2, axis + 1);
        TD_DO(&c, unravel, places, step, axis > 0 ? td_size(x, axis) : 0, column);
    }
    return td_end_chain(&c, rows, out);
}
