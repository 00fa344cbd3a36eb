/* The sort primitive, and top-k and unique, which are composed from it. */
#include "ops/sort.h"

#include "core/context.h"
#include "kernel/lines.h"
#include "ops/chain.h"
#include "ops/create.h"
#include "ops/select.h"

/* Keeps `count` of the sorted positions, from `first` on. */
typedef struct ordering {
    int axis;
    td_dim first, count;
    bool descending;
} ordering;

static tide_status infer_sort(tide_context *ctx, const td_node *node, td_spec *results)
{
    const ordering *o = node->attributes;
    const tide_tensor *x = node->inputs[0].tensor;
    results[0] = td_spec_like(x, x->dtype, TIDE_CPU);
    if (x->rank > 0 ? !td_dims_ordered(ctx, o->count, x->sizes[o->axis]) : !td_dims_equal(ctx, o->count, td_dim_of(1)))
        return td_fail(ctx, TIDE_BAD_SHAPE, "cannot take %s from dim %d of %s", td_size_text(o->count).chars,
                       o->axis + 1, td_shape_text(x).chars);
    results[0].shape.at[o->axis] = o->count;
    results[1] = results[0];
    results[1].dtype = TIDE_INT64;
    return TIDE_OK;
}

static tide_status run_sort(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const ordering *o = node->attributes;
    const tide_tensor *x = node->inputs[0].tensor, *turned[2], *rooms[2];
    if (results[0]->count == 0)
        return TIDE_OK;
    int64_t length = x->rank > 0 ? td_size(x, o->axis) : 1, rows = x->count / length;
    tide_dtype dtype = td_working_dtype(x->dtype);
    if (length > UINT32_MAX)
        dtype = td_is_float(dtype) ? TIDE_FLOAT64 : TIDE_INT64;
    td_backend *backend = ctx->devices[x->device];
    td_chain c = TD_CHAIN(ctx);
    bool is_last = o->axis >= x->rank - 1;
    x = is_last ? x : TD_STEP(&c, tide_transpose, x, o->axis + 1, -1);
    x = TD_STEP(&c, td_dense, x, dtype, x->device);
    for (int i = 0; i < 2; i++) {
        turned[i] = is_last ? results[i] : TD_STEP(&c, tide_transpose, results[i], o->axis + 1, -1);
        rooms[i] = td_room_for(&c, turned[i], i == 0 ? dtype : TIDE_INT64);
    }
    if (c.status == TIDE_OK)
        c.status = backend->sort(backend, ctx,
                                 &(td_sorting){dtype, x->data, rooms[0]->data, (int64_t *)rooms[1]->data, rows, length,
                                               td_dim_value(o->first), td_dim_value(o->count), o->descending});
    for (int i = 0; i < 2; i++)
        td_fill_from_room(&c, turned[i], rooms[i]);
    return td_end_chain(&c, NULL, NULL);
}

static const tide_tensor *pull_sort(td_chain *c, const td_pullback *p, int input)
{
    td_selection along = {(td_axes)1 << ((const ordering *)p->attributes)->axis, .place = TD_ALONG};
    return p->like[input]->dims.rank == 0 ? p->gradients[0] : td_scatter_back(c, p, input, along, p->results[1]);
}

static const td_primitive SORT = {"sort", infer_sort, .run = run_sort, TD_RULE(pull_sort, TD_NEEDS_RESULT(1)),
                                  TD_SIZED(ordering, first, 2)};

tide_status td_sort_window(tide_context *ctx, const tide_tensor *x, int axis, td_dim first, td_dim count,
                           bool descending, tide_tensor **out)
{
    return td_apply(ctx,
                    &(td_node){&SORT, &(tide_value)TD_TENSOR(x), 1, 2, &(ordering){axis, first, count, descending}},
                    NULL, out);
}

tide_status tide_sort(tide_context *ctx, const tide_tensor *x, int64_t dim, bool descending, tide_tensor **out)
{
    int axis;
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank, dim, &axis));
    return td_sort_window(ctx, x, axis, td_dim_of(0), x->rank > 0 ? x->sizes[axis] : td_dim_of(1), descending, out);
}

tide_status tide_topk(tide_context *ctx, const tide_tensor *x, int64_t count, int64_t dim, bool largest,
                      tide_tensor **out)
{
    int axis;
    td_dim wanted;
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank, dim, &axis));
    TD_TRY(td_size_to_dim(ctx, "count", count, &wanted));
    return td_sort_window(ctx, x, axis, td_dim_of(0), wanted, largest, out);
}

/* ---- unique ---- */

/* Whether each element of a sorted vector differs from the one before it. */
static const tide_tensor *find_starts(td_chain *c, const tide_tensor *sorted, int64_t count)
{
    const tide_tensor *starts =
        TD_STEP(c, tide_full, (&(tide_list){1, {count}}), td_integer(1), TIDE_BOOL, sorted->device);
    const tide_tensor *rest = TD_STEP(c, tide_slice, starts, 1, 2, -1, 1);
    const tide_tensor *later = TD_STEP(c, tide_slice, sorted, 1, 2, -1, 1),
                      *earlier = TD_STEP(c, tide_slice, sorted, 1, 1, -2, 1);
    TD_DO(c, tide_map_into, &td_ops[TD_OP_ne], ((const tide_value[]){TD_TENSOR(later), TD_TENSOR(earlier)}), rest);
    return starts;
}

tide_status tide_unique(tide_context *ctx, const tide_tensor *x, tide_tensor **values, tide_tensor **inverse,
                        tide_tensor **counts)
{
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *flat = TD_STEP(&c, tide_reshape, x, (&(tide_list){1, {-1}}));
    const tide_tensor *sorted = TD_STEP(&c, tide_sort, flat, 1, false), *order = td_second_result(&c);
    const tide_tensor *starts = find_starts(&c, sorted, x->count), *found = TD_STEP(&c, td_compact, sorted, starts);
    if (inverse) {
        tide_list shape = tide_shape(x);
        const tide_tensor *groups = TD_STEP(&c, tide_cumsum, starts, 1, TIDE_AUTO),
                          *back = TD_STEP(&c, tide_empty_like, groups, TIDE_AUTO, x->device);
        TD_DO(&c, td_scatter, back, ((td_selection){.axes = 1, .distinct = true}), order, td_tensor_value(groups),
              TD_PUT);
        order = TD_STEP(&c, tide_reshape, back, &shape);
    }
    if (counts) {
        starts = TD_STEP(&c, td_compact, NULL, starts);
        starts = TD_STEP(&c, tide_pad, starts, 0, 1, 1, TIDE_PAD_CONSTANT, td_integer(x->count + 1));
        td_give(&c, TD_STEP(&c, tide_diff, starts, 1), counts);
    }
    td_give(&c, order, inverse);
    return td_end_chain(&c, found, values);
}
