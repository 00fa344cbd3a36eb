#include "ops/select.h"

#include "core/context.h"
#include "core/layout.h"
#include "kernel/lines.h"
#include "ops/chain.h"
#include "ops/create.h"
#include "ops/operands.h"

/* ---- Shapes ---- */

tide_status td_require_index(tide_context *ctx, const tide_tensor *index)
{
    if (td_kind(index->dtype) == TIDE_KIND_INTEGER)
        return TIDE_OK;
    return td_fail(ctx, TIDE_BAD_DTYPE, "the index is %s, but must be of integers; %s", tide_dtype_name(index->dtype),
                   index->dtype == TIDE_BOOL ? "a mask goes in brackets" : "convert it with to(\"int64\")");
}

static tide_status require_within(tide_context *ctx, td_dims index, td_dims other, td_axes except, const char *what)
{
    bool fits = index.rank == other.rank;
    for (int axis = 0; fits && axis < index.rank; axis++)
        fits = td_has_axis(except, axis) || td_dims_ordered(ctx, index.at[axis], other.at[axis]);
    if (!fits)
        return td_fail(ctx, TIDE_BAD_SHAPE,
                       "the index is %s and %s is %s, but the index must have as many dims, and be no larger in any%s",
                       td_dims_text(index).chars, what, td_dims_text(other).chars,
                       except ? " but the one that it indexes" : "");
    return TIDE_OK;
}

tide_status td_selected_shape(tide_context *ctx, td_dims table, td_selection selection, const tide_tensor *index,
                              td_shape *shape)
{
    TD_TRY(td_require_index(ctx, index));
    if (selection.place == TD_ALONG) {
        td_shape_set(shape, td_tensor_dims(index));
        return require_within(ctx, td_tensor_dims(index), table, selection.axes, "the tensor");
    }
    td_shape_set(shape, table);
    td_shape_remove(shape, selection.axes);
    for (int axis = 0; axis < index->rank; axis++)
        TD_TRY(td_shape_insert(ctx, shape, selection.place + axis, index->sizes[axis]));
    return TIDE_OK;
}

/* ---- Running ---- */

static tide_status run_moves(tide_context *ctx, tide_device device, td_moves *moves)
{
    if (td_count_moves(moves) == 0)
        return TIDE_OK;
    td_simplify_moves(moves);
    return ctx->devices[device]->move(ctx->devices[device], ctx, moves);
}

static tide_status widen_index(tide_context *ctx, const tide_tensor *index, tide_device device, tide_tensor **out)
{
    return td_convert(ctx, index, td_working_dtype(index->dtype), device, out);
}

static tide_status check_indices(tide_context *ctx, const tide_tensor *index, int64_t limit, bool wraps)
{
    tide_tensor *wide;
    TD_TRY(widen_index(ctx, index, index->device, &wide));
    td_moves moves = {TD_CHECK,           TIDE_INT32,     wide->dtype,   .index = wide->data,
                      .rank = wide->rank, .limit = limit, .wraps = wraps};
    for (int axis = 0; axis < wide->rank; axis++) {
        int64_t stride = wide->strides[axis], size = td_size(wide, axis);
        moves.axes[wide->rank - 1 - axis] =
            (td_move_axis){.size = stride == 0 ? td_min(size, 1) : size, .index = stride};
    }
    tide_status status = run_moves(ctx, wide->device, &moves);
    tide_release(ctx, wide);
    return status;
}

static void describe_parts(const tide_tensor *table, td_axes axes, td_moves *moves)
{
    moves->limit = 1;
    for (int axis = table->rank - 1; axis >= 0; axis--)
        if (td_has_axis(axes, axis)) {
            moves->parts[moves->part_count++] = (struct td_part){td_size(table, axis), table->strides[axis]};
            moves->limit *= td_size(table, axis);
        }
}

static void describe_axes(const tide_tensor *table, td_selection s, const tide_tensor *index, const tide_tensor *other,
                          td_moves *moves)
{
    bool along = s.place == TD_ALONG;
    int first = along ? 0 : s.place, kept = 0;
    moves->rank = along ? index->rank : table->rank - __builtin_popcount(s.axes) + index->rank;
    for (int axis = 0; axis < moves->rank; axis++) {
        td_move_axis *made = &moves->axes[moves->rank - 1 - axis];
        made->other = td_broadcast_stride(other, moves->rank, axis);
        if (axis >= first && axis < first + index->rank) {
            made->size = td_size(index, axis - first);
            made->index = index->strides[axis - first];
            made->table = along && !td_has_axis(s.axes, axis) ? table->strides[axis] : 0;
            continue;
        }
        while (td_has_axis(s.axes, kept))
            kept++;
        made->size = td_size(table, kept);
        made->table = table->strides[kept++];
    }
}

static tide_status move(tide_context *ctx, const tide_tensor *table, td_selection s, const tide_tensor *index,
                        const tide_tensor *other, td_move how)
{
    tide_tensor *wide;
    TD_TRY(widen_index(ctx, index, table->device, &wide));
    td_moves moves = {how,         table->dtype, wide->dtype,      table->data,
                      other->data, wide->data,   .wraps = s.wraps, .distinct = s.distinct};
    describe_parts(table, s.axes, &moves);
    describe_axes(table, s, wide, other, &moves);
    /* An index is in range or not whether or not there is anything to move. */
    tide_status status = td_count_moves(&moves) > 0 && moves.limit > 0 ? run_moves(ctx, table->device, &moves)
                                                                       : check_indices(ctx, wide, moves.limit, s.wraps);
    tide_release(ctx, wide);
    return status;
}

/* ---- check ---- */

typedef struct bounds {
    td_dim limit;
    bool wraps;
} bounds;

static tide_status run_check(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    (void)results;
    const bounds *b = node->attributes;
    return check_indices(ctx, node->inputs[0].tensor, td_dim_value(b->limit), b->wraps);
}

static const td_primitive CHECK = {"bounds", td_infer_nothing, .run = run_check, .has_effect = true,
                                   TD_SIZED(bounds, limit, 1)};

tide_status td_check_indices(tide_context *ctx, const tide_tensor *index, td_dim limit, bool wraps)
{
    return td_apply(ctx, &(td_node){&CHECK, &(tide_value)TD_TENSOR(index), 1, 0, &(bounds){limit, wraps}}, NULL, NULL);
}

/* ---- gather ---- */

static tide_status infer_gather(tide_context *ctx, const td_node *node, td_spec *result)
{
    const tide_tensor *table = node->inputs[0].tensor;
    result->dtype = table->dtype;
    return td_selected_shape(ctx, td_tensor_dims(table), *(const td_selection *)node->attributes,
                             node->inputs[1].tensor, &result->shape);
}

static tide_status run_gather(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *table = TD_STEP(&c, td_convert, node->inputs[0].tensor, results[0]->dtype, results[0]->device);
    if (node->inputs[0].tensor->count == 0) /* any index is bad, and a GPU says so only later */
        TD_DO(&c, tide_copy, results[0], (tide_value)TD_INTEGER(0));
    TD_DO(&c, move, table, *(const td_selection *)node->attributes, node->inputs[1].tensor, results[0], TD_GATHER);
    return td_end_chain(&c, NULL, NULL);
}

static const td_primitive GATHER = {"gather", infer_gather, .run = run_gather, .gradient = &td_gather_gradient,
                                    TD_PLAIN(td_selection)};

tide_status td_gather(tide_context *ctx, const tide_tensor *table, td_selection selection, const tide_tensor *index,
                      tide_tensor **out)
{
    return td_apply(ctx,
                    &(td_node){&GATHER, (const tide_value[]){TD_TENSOR(table), TD_TENSOR(index)}, 2, 1, &selection},
                    NULL, out);
}

/* ---- scatter: the table is its destination, and no input, so that it is not copied ---- */

static tide_status infer_scatter(tide_context *ctx, const td_node *node, td_spec *result)
{
    const td_scattering *s = node->attributes;
    td_dims source = td_value_dims(node->inputs[1]);
    td_shape selected;
    *result = s->table;
    TD_TRY(td_selected_shape(ctx, td_shape_dims(&s->table.shape), s->selection, node->inputs[0].tensor, &selected));
    if (s->selection.place == TD_ALONG && source.rank > 0)
        return require_within(ctx, td_shape_dims(&selected), source, 0, "the source");
    return td_require_broadcasts_to(ctx, source, td_shape_dims(&selected));
}

/* Whether some target is likely to get so many terms that a running sum in float32 would lose their digits. */
static bool piles_up(const td_scattering *s, const tide_tensor *table, const tide_tensor *index)
{
    enum { MANY_FOR_EACH = 1 << 10, MANY_IN_ALL = 1 << 20 };
    if (s->how != TD_ADD || !td_is_float(table->dtype) || s->selection.distinct)
        return false;
    int64_t targets = 1, terms = index->count;
    for (int axis = 0; axis < table->rank; axis++)
        if (td_has_axis(s->selection.axes, axis)) {
            targets *= td_size(table, axis);
            terms = s->selection.place == TD_ALONG ? td_size(index, axis) : terms;
        }
    return terms / MANY_FOR_EACH >= targets || (terms >= MANY_IN_ALL && terms > targets);
}

/* Narrow dtypes are updated in a wider copy, so that a sum of 16-bit floats is rounded once. */
static tide_status run_scatter(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const td_scattering *s = node->attributes;
    const tide_tensor *table = results[0];
    tide_value given = node->inputs[1];
    td_spec spec = {.dtype = s->how == TD_PUT ? table->dtype : td_working_dtype(table->dtype), .device = table->device};
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *source =
        given.tensor
            ? TD_STEP(&c, td_convert, given.tensor, td_is_half(table->dtype) ? spec.dtype : table->dtype, spec.device)
            : TD_STEP(&c, td_filled, &spec, given.number);
    spec.dtype = piles_up(s, table, node->inputs[0].tensor) ? TIDE_FLOAT64 : spec.dtype;
    source = TD_STEP(&c, td_convert, source, spec.dtype, spec.device);
    const tide_tensor *wide = TD_STEP(&c, td_convert, table, spec.dtype, spec.device);
    TD_DO(&c, move, wide, s->selection, node->inputs[0].tensor, source, s->how);
    td_fill_from_room(&c, table, wide);
    return td_end_chain(&c, NULL, NULL);
}

static const td_primitive SCATTER = {"scatter",
                                     infer_scatter,
                                     .run = run_scatter,
                                     .updates = true,
                                     .gradient = &td_scatter_gradient,
                                     TD_SHAPED(td_scattering, table.shape)};

tide_status td_scatter(tide_context *ctx, const tide_tensor *table, td_selection selection, const tide_tensor *index,
                       tide_value source, td_move how)
{
    TD_TRY(td_require_value_fits(ctx, source, table->dtype));
    td_scattering s = {td_spec_like(table, table->dtype, table->device), selection, how};
    return td_apply(ctx, &(td_node){&SCATTER, (const tide_value[]){TD_TENSOR(index), source}, 2, 1, &s}, &table, NULL);
}

/* ---- compact ---- */

static tide_status run_compact(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const tide_tensor *result = results[0], *x = node->input_count > 1 ? node->inputs[1].tensor : NULL;
    if (result->count == 0)
        return TIDE_OK;
    td_backend *backend = ctx->devices[result->device];
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *mask = TD_STEP(&c, td_dense, node->inputs[0].tensor, TIDE_BOOL, result->device);
    x = x ? TD_STEP(&c, td_dense, x, x->dtype, result->device) : NULL;
    if (c.status == TIDE_OK)
        c.status = backend->compact(backend, ctx,
                                    &(td_compaction){result->dtype, (const uint8_t *)mask->data, x ? x->data : NULL,
                                                     result->data, mask->count, result->count});
    return td_end_chain(&c, NULL, NULL);
}

static const td_primitive COMPACT = {"compact", td_infer_given, .run = run_compact, .gradient = &td_compact_gradient};

tide_status td_compact(tide_context *ctx, const tide_tensor *x, const tide_tensor *mask, tide_tensor **out)
{
    if (ctx->trace)
        return td_fail(ctx, TIDE_UNAVAILABLE,
                       "the shape would depend on the data, which a compiled function cannot allow; use where, or do "
                       "this outside it");
    tide_scalar count = td_integer(0);
    td_chain c = TD_CHAIN(ctx);
    mask = TD_STEP(&c, td_dense, mask, TIDE_BOOL, mask->device); /* first, so that a huge view fails at once */
    TD_DO(&c, td_read_reduced, TIDE_COUNT_NONZERO, mask, &count);
    td_spec spec = {x ? x->dtype : TIDE_INT64, TIDE_CPU, {1, {td_dim_of(count.integer)}}};
    const td_node node = {&COMPACT, (const tide_value[]){TD_TENSOR(mask), TD_TENSOR(x)}, x ? 2 : 1, 1, &spec};
    return td_end_chain(&c, TD_STEP(&c, td_apply, &node, NULL), out);
}
