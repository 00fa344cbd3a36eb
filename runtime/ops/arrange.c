/* Copies that put the elements in other places: flip, roll, tile and pad. */
#include <inttypes.h>

#include "ops/chain.h"
#include "ops/create.h"
#include "ops/gradient.h"
#include "ops/select.h"
#include "ops/view.h"

/* ---- flip ---- */

/* A tensor's strides are never negative, but an operand's may be. */
static tide_status lower_flip(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    (void)ctx;
    const tide_tensor *x = node->inputs[0].tensor;
    td_kernel *k = td_start_lowering(lowering, td_tensor_dims(x));
    int number = td_add_operand(k, x);
    td_operand *operand = &k->operands[number];
    for (int axis = 0; axis < x->rank && x->count > 0; axis++)
        if (td_has_axis(*(const td_axes *)node->attributes, axis)) {
            operand->data += (td_size(x, axis) - 1) * operand->strides[axis] * td_dtype_bytes(x->dtype);
            operand->strides[axis] = -operand->strides[axis];
        }
    td_store_result(lowering, 0, 0, td_emit_load(k, number));
    return TIDE_OK;
}

static const td_primitive FLIP = {"flip", td_infer_same, .lower = lower_flip, .gradient = &td_own_gradient,
                                  TD_PLAIN(td_axes)};

tide_status tide_flip(tide_context *ctx, const tide_tensor *x, const tide_list *dims, tide_tensor **out)
{
    td_axes axes;
    TD_TRY(td_resolve_axes(ctx, td_tensor_dims(x), dims, &axes));
    return td_apply(ctx, &(td_node){&FLIP, &(tide_value)TD_TENSOR(x), 1, 1, &axes}, NULL, out);
}

/* ---- roll ---- */

typedef struct rolling {
    int axis;
    int64_t shift;
} rolling;

static void copy_into_window(td_chain *c, const tide_tensor *whole, int axis, td_dim offset, td_dim length,
                             tide_value source)
{
    const tide_tensor *window = TD_STEP(c, td_window, whole, axis, offset, length, false);
    TD_DO(c, tide_copy, window, source);
}

static tide_status run_roll(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    const rolling *how = node->attributes;
    const tide_tensor *x = node->inputs[0].tensor;
    if (x->count <= 1)
        return tide_copy(ctx, results[0], node->inputs[0]);
    int64_t size = td_size(x, how->axis), wrapped = (how->shift % size + size) % size;
    const td_dim starts[] = {td_dim_of(0), td_dim_of(wrapped)},
                 lengths[] = {td_dim_of(wrapped), td_dim_of(size - wrapped)};
    td_chain c = TD_CHAIN(ctx);
    for (int i = 0; i < 2; i++) {
        const tide_tensor *part =
            TD_STEP(&c, td_window, x, how->axis, i == 0 ? lengths[1] : starts[0], lengths[i], false);
        copy_into_window(&c, results[0], how->axis, starts[i], lengths[i], td_tensor_value(part));
    }
    return td_end_chain(&c, NULL, NULL);
}

static const tide_tensor *pull_roll(td_chain *c, const td_pullback *p, int input)
{
    (void)input;
    const rolling *how = p->attributes;
    const tide_tensor *g = p->gradients[0];
    return g->count <= 1 ? g : TD_STEP(c, tide_roll, g, -(how->shift % td_size(g, how->axis)), how->axis + 1);
}

static const td_primitive ROLL = {
    "roll", td_infer_same, .run = run_roll, .is_composed = true, TD_RULE(pull_roll, 0), TD_PLAIN(rolling)};

tide_status tide_roll(tide_context *ctx, const tide_tensor *x, int64_t shift, int64_t dim, tide_tensor **out)
{
    rolling how = {0, shift};
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(x), x->rank, dim, &how.axis));
    return td_apply(ctx, &(td_node){&ROLL, &(tide_value)TD_TENSOR(x), 1, 1, &how}, NULL, out);
}

/* ---- What lies beyond the ends of a dim ---- */

typedef struct border {
    td_spec spec;
    td_dim first, size; /* its offset from the dim's first position, and the dim's size */
    tide_pad_mode mode;
} border;

static tide_status lower_border(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    const border *b = node->attributes;
    int64_t size = td_dim_value(b->size), period = b->mode == TIDE_PAD_REFLECT ? td_max(2 * size - 2, 1) : size;
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&b->spec.shape));
    if (size == 0 && k->sizes[0] > 0)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the dim is empty, so only a constant can pad it");
    td_value first = td_emit_integer(k, td_dim_value(b->first)), place = TD_EMIT(k, add, first, td_emit_index(k, NULL));
    td_value end = td_emit_integer(k, period - (b->mode == TIDE_PAD_REPLICATE));
    place = b->mode == TIDE_PAD_REPLICATE ? TD_EMIT(k, minimum, TD_EMIT(k, relu, place), end)
                                          : TD_EMIT(k, remainder, place, end);
    if (b->mode == TIDE_PAD_REFLECT)
        place = TD_EMIT(k, minimum, place, TD_EMIT(k, sub, end, place));
    td_store_result(lowering, 0, 0, TD_EMIT(k, add, place, td_emit_like(k, place, 1)));
    return TIDE_OK;
}

static const td_primitive BORDER = {"border", td_infer_given, .lower = lower_border,
                                    TD_SHAPED_AND_SIZED(border, spec.shape, first, 2)};

static const tide_tensor *take_border(td_chain *c, const tide_tensor *x, int axis, td_dim first, td_dim length,
                                      tide_pad_mode mode)
{
    const tide_tensor *index =
        TD_STEP(c, td_apply,
                (&(td_node){&BORDER, NULL, 0, 1,
                            &(border){{TIDE_INT64, x->device, {1, {length}}}, first, x->sizes[axis], mode}}),
                NULL);
    return TD_STEP(c, tide_index_select, x, axis + 1, index);
}

/* ---- pad ---- */

static tide_status read_widths(tide_context *ctx, const int64_t given[2], td_dim added[2], td_dim cut[2])
{
    for (int end = 0; end < 2; end++) {
        TD_TRY(td_size_to_dim(ctx, "padding", td_max(given[end], 0), &added[end]));
        TD_TRY(td_size_to_dim(ctx, "cut", -td_max(td_min(given[end], 0), -INT64_MAX), &cut[end]));
    }
    return TIDE_OK;
}

tide_status tide_pad(tide_context *ctx, const tide_tensor *x, int64_t before, int64_t after, int64_t dim,
                     tide_pad_mode mode, tide_scalar value, tide_tensor **out)
{
    int axis;
    td_dim added[2], cut[2], starts[2] = {td_dim_of(0)};
    if ((unsigned)mode > TIDE_PAD_CIRCULAR)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%d is not a way to pad", (int)mode);
    TD_TRY(td_resolve_axis(ctx, td_tensor_dims(x), dim, &axis));
    TD_TRY(read_widths(ctx, (const int64_t[]){before, after}, added, cut));
    if (!td_dims_ordered(ctx, cut[1], td_dim_sub(x->sizes[axis], cut[0])))
        return td_fail(ctx, TIDE_BAD_SHAPE, "cannot cut %" PRId64 " and %" PRId64 " off dim %d of %s",
                       td_dim_value(cut[0]), td_dim_value(cut[1]), axis + 1, td_shape_text(x).chars);
    td_dim kept = td_dim_sub(td_dim_sub(x->sizes[axis], cut[0]), cut[1]);
    td_spec spec = td_spec_like(x, x->dtype, x->device);
    if (!td_dim_add(added[0], kept, &starts[1]) || !td_dim_add(starts[1], added[1], &spec.shape.at[axis]))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the result is too large: the size of dim %d overflows", axis + 1);

    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *whole = TD_STEP(&c, td_empty, &spec),
                      *middle = TD_STEP(&c, td_window, x, axis, cut[0], kept, false);
    copy_into_window(&c, whole, axis, added[0], kept, td_tensor_value(middle));
    const td_dim firsts[] = {td_dim_sub(td_dim_of(0), added[0]), x->sizes[axis]};
    for (int end = 0; end < 2; end++) {
        const tide_tensor *taken =
            mode == TIDE_PAD_CONSTANT ? NULL : take_border(&c, x, axis, firsts[end], added[end], mode);
        copy_into_window(&c, whole, axis, starts[end], added[end], (tide_value){taken, false, value});
    }
    return td_end_chain(&c, whole, out);
}

/* ---- tile ---- */

static tide_status repeat_along(tide_context *ctx, const tide_tensor *x, int axis, int64_t count, tide_tensor **out)
{
    td_dim copies, length;
    TD_TRY(td_size_to_dim(ctx, "count", count, &copies));
    if (!td_dim_mul(copies, x->sizes[axis], &length))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the result is too large: the size of dim %d overflows", axis + 1);
    td_chain c = TD_CHAIN(ctx);
    if (x->rank == TIDE_MAX_DIMS) /* there is no room for a dim of copies */
        return td_end_chain(&c, take_border(&c, x, axis, td_dim_of(0), length, TIDE_PAD_CIRCULAR), out);
    td_spec spec = td_spec_like(x, x->dtype, x->device);
    TD_DO(&c, td_shape_insert, &spec.shape, axis, copies);
    const tide_tensor *whole = TD_STEP(&c, td_empty, &spec), *one = TD_STEP(&c, tide_unsqueeze, x, axis + 1);
    TD_DO(&c, tide_copy, whole, td_tensor_value(one));
    return td_end_chain(&c, TD_STEP(&c, tide_flatten, whole, axis + 1, axis + 2), out);
}

tide_status tide_tile(tide_context *ctx, const tide_tensor *x, const tide_list *counts, tide_tensor **out)
{
    TD_TRY(td_check_list(ctx, counts));
    td_chain c = TD_CHAIN(ctx);
    int rank = x->rank > counts->count ? x->rank : counts->count;
    for (int own = x->rank; own < rank; own++)
        x = TD_STEP(&c, tide_unsqueeze, x, 1);
    const tide_tensor *tiled = x;
    for (int back = 1; back <= counts->count; back++)
        if (counts->items[counts->count - back] != 1)
            tiled = TD_STEP(&c, repeat_along, tiled, rank - back, counts->items[counts->count - back]);
    return td_end_chain(&c, tiled == x ? TD_STEP(&c, tide_clone, x) : tiled, out);
}
