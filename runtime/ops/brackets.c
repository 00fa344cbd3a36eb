/* Indexing by NumPy's rules: any mix of index tensors and masks becomes one index, and one gather or scatter. */
#include "ops/chain.h"
#include "ops/operands.h"
#include "ops/select.h"

/* ---- Adding a dim to an index. 0 stands for a bad one, and stays 0, so that it is never used. ---- */

static tide_status infer_extend(tide_context *ctx, const td_node *node, td_spec *result)
{
    result->dtype = TIDE_INT64;
    TD_TRY(td_require_index(ctx, node->inputs[1].tensor));
    return td_broadcast_inputs(ctx, node, &result->shape);
}

static tide_status lower_extend(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    int64_t size = td_dim_value(*(const td_dim *)node->attributes);
    TD_TRY(td_check_indices(ctx, node->inputs[1].tensor, td_dim_of(size), true));
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&lowering->specs[0].shape));
    td_value outer = td_emit_value(k, node->inputs[0], TIDE_INT64),
             index = td_emit_value(k, node->inputs[1], TIDE_INT64);
    td_value zero = td_emit_integer(k, 0), limit = td_emit_integer(k, size),
             from_end = TD_EMIT(k, add, index, td_emit_integer(k, size + 1));
    index = TD_EMIT(k, where, TD_EMIT(k, lt, index, zero), from_end, index);
    td_value positive = TD_EMIT(k, gt, TD_EMIT(k, minimum, outer, index), zero);
    td_value good = TD_EMIT(k, logical_and, positive, TD_EMIT(k, le, index, limit));
    td_value before = TD_EMIT(k, sub, TD_EMIT(k, mul, outer, limit), limit);
    td_store_result(lowering, 0, 0, TD_EMIT(k, where, good, TD_EMIT(k, add, before, index), zero));
    return TIDE_OK;
}

static const td_primitive EXTEND = {"extend_index", infer_extend, .lower = lower_extend,
                                    .attributes = {sizeof(td_dim), 0, 0, 1}};

/* `outer` is NULL before the first. */
static tide_status extend(tide_context *ctx, const tide_tensor *outer, const tide_tensor *index, td_dim size,
                          tide_tensor **out)
{
    const tide_value inputs[] = {{outer, false, td_integer(1)}, TD_TENSOR(index)};
    return td_apply(ctx, &(td_node){&EXTEND, inputs, 2, 1, &size}, NULL, out);
}

/* ---- Lining the indices up with the dims ---- */

typedef struct key {
    const tide_tensor *table; /* with a dim of size 1 for each 0-d mask */
    td_selection selection;
    bool is_placed;
    int count;
    struct entry {
        const tide_tensor *index;
        td_dim size; /* of the dims that it picks along, together */
    } entries[TIDE_MAX_DIMS];
} key;

static bool is_mask(const tide_tensor *index)
{
    return index->dtype == TIDE_BOOL;
}

static tide_status add_entry(tide_context *ctx, key *k, const tide_tensor *index, int axis, int rank)
{
    td_dims dims = {rank, k->table->sizes + axis};
    if (axis + rank > k->table->rank || (is_mask(index) && !td_shapes_equal(ctx, td_tensor_dims(index), dims)))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the %s %s does not fit %s from dim %d on",
                       is_mask(index) ? "mask" : "index", td_shape_text(index).chars,
                       td_dims_text(td_tensor_dims(k->table)).chars, axis + 1);
    tide_device device = k->table->device;
    if (!td_goes_anywhere(index) && !td_goes_anywhere(k->table))
        TD_TRY(td_require_same_device(ctx, index, &device));
    td_selection *s = &k->selection;
    int kept = axis - __builtin_popcount(s->axes);
    if (index->rank > 0) { /* a 0-d index is as an integer, and has no say in where the others' dims go */
        s->place = k->is_placed && kept != s->place ? 0 : kept;
        k->is_placed = true;
    }
    s->axes |= td_all_axes(rank) << axis;
    k->entries[k->count].index = index;
    return td_dims_count(ctx, dims, &k->entries[k->count++].size);
}

static void read_key(td_chain *c, const tide_tensor *x, const tide_tensor *const *indices, int count, key *k)
{
    *k = (key){.table = x, .selection.wraps = true};
    for (int i = 0, axis = 0; c->status == TIDE_OK && i < count; i++) {
        const tide_tensor *index = indices[i];
        if (index && is_mask(index) && index->rank == 0) {
            k->table = TD_STEP(c, tide_unsqueeze, k->table, axis + 1);
            index = td_goes_anywhere(index) ? TD_STEP(c, td_convert, index, TIDE_BOOL, x->device) : index;
            index = TD_STEP(c, tide_unsqueeze, index, 1);
        }
        int rank = index && is_mask(index) ? index->rank : 1;
        if (index)
            TD_DO(c, add_entry, k, index, axis, rank);
        axis += rank;
        if (c->status == TIDE_OK && axis > k->table->rank)
            c->status = td_fail(c->ctx, TIDE_BAD_INDEX, "there are too many indices for %s", td_shape_text(x).chars);
    }
    k->selection.distinct = k->count == 1 && is_mask(k->entries[0].index);
}

static tide_status join_indices(tide_context *ctx, const key *k, tide_tensor **out)
{
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *joined = NULL;
    for (int i = 0; i < k->count; i++) {
        const tide_tensor *index = k->entries[i].index;
        index = is_mask(index) ? TD_STEP(&c, td_compact, NULL, index) : index;
        joined = k->count == 1 ? index : TD_STEP(&c, extend, joined, index, k->entries[i].size);
    }
    return td_end_chain(&c, joined, out);
}

tide_status tide_index(tide_context *ctx, const tide_tensor *x, const tide_tensor *const *indices, int count,
                       tide_tensor **out)
{
    td_chain c = TD_CHAIN(ctx);
    key k;
    read_key(&c, x, indices, count, &k);
    if (k.count == 0)
        return td_end_chain(&c, TD_STEP(&c, tide_clone, x), out);
    if (c.status == TIDE_OK && k.selection.distinct && k.selection.axes == td_all_axes(k.table->rank) &&
        tide_is_contiguous(k.table))
        return td_end_chain(&c, TD_STEP(&c, td_compact, k.table, k.entries[0].index), out);
    const tide_tensor *index = TD_STEP(&c, join_indices, &k);
    return td_end_chain(&c, TD_STEP(&c, td_gather, k.table, k.selection, index), out);
}

/* ---- Writing ---- */

/* As in NumPy and PyTorch, a value may have more dims than its place if the extra leading ones are of size 1. */
static tide_status drop_leading_ones(tide_context *ctx, const tide_tensor *x, int rank, tide_tensor **out)
{
    tide_list leading = {0};
    for (; leading.count < x->rank - rank; leading.count++)
        leading.items[leading.count] = leading.count + 1;
    if (leading.count > 0)
        return tide_squeeze(ctx, x, &leading, out);
    *out = tide_retain(x);
    return TIDE_OK;
}

/* A value that is the same for every chosen place needs neither the places nor their count. */
static void fill_masked(td_chain *c, const key *k, tide_value source, int trailing)
{
    const tide_tensor *mask = k->entries[0].index;
    for (int i = 0; i < trailing; i++)
        mask = TD_STEP(c, tide_unsqueeze, mask, -1);
    TD_DO(c, tide_map_into, &td_ops[TD_OP_masked_fill],
          ((const tide_value[]){TD_TENSOR(k->table), TD_TENSOR(mask), source}), k->table);
}

tide_status tide_index_put(tide_context *ctx, const tide_tensor *x, const tide_tensor *const *indices, int count,
                           tide_value source)
{
    td_chain c = TD_CHAIN(ctx);
    key k;
    read_key(&c, x, indices, count, &k);
    TD_DO(&c, td_require_value_fits, source, x->dtype);
    if (source.tensor && !td_goes_anywhere(source.tensor) && source.tensor->device != x->device)
        source = td_tensor_value(TD_STEP(&c, tide_to, source.tensor, TIDE_AUTO, x->device));
    if (c.status != TIDE_OK)
        return td_end_chain(&c, NULL, NULL);

    int kept = k.table->rank - __builtin_popcount(k.selection.axes), trailing = kept - k.selection.place;
    if (k.selection.distinct && td_value_dims(source).rank <= trailing) {
        fill_masked(&c, &k, source, trailing);
        return td_end_chain(&c, NULL, NULL);
    }
    const tide_tensor *index = k.count > 0 ? TD_STEP(&c, join_indices, &k) : NULL;
    if (source.tensor)
        source.tensor = TD_STEP(&c, drop_leading_ones, source.tensor, kept + (index ? index->rank : 0));
    if (k.count > 0)
        TD_DO(&c, td_scatter, k.table, k.selection, index, source, TD_PUT);
    else
        TD_DO(&c, tide_copy, x, source);
    return td_end_chain(&c, NULL, NULL);
}
