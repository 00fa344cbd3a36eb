/* cat and stack, composed from an empty tensor, windows on it, and copies. */
#include "ops/create.h"
#include "ops/view.h"

/* As in PyTorch, cat passes over a part of shape [0] whatever the others are, so that a loop can start from one. */
static bool is_passed_over(const tide_tensor *part, int rank)
{
    return part->rank == 1 && rank > 1 && td_dim_turns_out(part->sizes[0], 0);
}

/* Checks that the parts agree with part `model`, along every axis but `varying` (or -1), and starts the result's spec.
 */
static tide_status check_parts(tide_context *ctx, const tide_tensor *const *parts, size_t count, size_t model,
                               int varying, td_spec *spec)
{
    tide_device device = TIDE_EVERY_DEVICE;
    *spec = td_spec_like(parts[model], TIDE_AUTO, TIDE_CPU);
    for (size_t i = 0; i < count; i++) {
        td_shape shape;
        td_shape_set(&shape, td_tensor_dims(parts[i]));
        if (varying >= 0)
            shape.at[varying] = spec->shape.at[varying];
        if (!(varying >= 0 && is_passed_over(parts[i], spec->shape.rank)) &&
            !td_shapes_equal(ctx, td_shape_dims(&shape), td_shape_dims(&spec->shape)))
            return td_fail(ctx, TIDE_BAD_SHAPE, "tensor %zu is %s and tensor %zu is %s, but %s", model + 1,
                           td_dims_text(td_tensor_dims(parts[model])).chars, i + 1,
                           td_dims_text(td_tensor_dims(parts[i])).chars,
                           varying >= 0 ? "they may differ only in the dim that is joined" : "all must have one shape");
        if (!td_goes_anywhere(parts[i]))
            TD_TRY(td_require_same_device(ctx, parts[i], &device));
        spec->dtype = td_promote(spec->dtype, parts[i]->dtype);
    }
    spec->device = device == TIDE_EVERY_DEVICE ? TIDE_CPU : device;
    return TIDE_OK;
}

static tide_status fill_parts(tide_context *ctx, const tide_tensor *whole, const tide_tensor *const *parts,
                              size_t count, int axis)
{
    td_dim offset = td_dim_of(0);
    for (size_t i = 0; i < count; i++) {
        if (is_passed_over(parts[i], whole->rank))
            continue;
        bool stacked = parts[i]->rank < whole->rank;
        td_dim length = stacked ? td_dim_of(1) : parts[i]->sizes[axis];
        tide_tensor *place;
        TD_TRY(td_window(ctx, whole, axis, offset, length, stacked, &place));
        tide_status status = tide_copy(ctx, place, td_tensor_value(parts[i]));
        tide_release(ctx, place);
        TD_TRY(status);
        td_dim_add(offset, length, &offset);
    }
    return TIDE_OK;
}

static tide_status join(tide_context *ctx, const td_spec *spec, const tide_tensor *const *parts, size_t count, int axis,
                        tide_tensor **out)
{
    tide_tensor *whole;
    TD_TRY(td_empty(ctx, spec, &whole));
    return td_deliver(ctx, fill_parts(ctx, whole, parts, count, axis), whole, out);
}

static tide_status require_parts(tide_context *ctx, size_t count)
{
    return count > 0 ? TIDE_OK : td_fail(ctx, TIDE_BAD_ARGUMENT, "the list has no tensors");
}

tide_status tide_cat(tide_context *ctx, const tide_tensor *const *parts, size_t count, int64_t dim, tide_tensor **out)
{
    TD_TRY(require_parts(ctx, count));
    size_t model = 0;
    int rank = 0;
    for (size_t i = 0; i < count; i++)
        rank = parts[i]->rank > rank ? parts[i]->rank : rank;
    while (model + 1 < count && is_passed_over(parts[model], rank))
        model++;
    if (parts[model]->rank == 0)
        return td_fail(ctx, TIDE_BAD_SHAPE, "0-d tensors have no dim to join along; use stack");
    int axis;
    td_spec spec;
    TD_TRY(td_resolve_axis(ctx, td_tensor_dims(parts[model]), dim, &axis));
    TD_TRY(check_parts(ctx, parts, count, model, axis, &spec));
    for (size_t i = model + 1; i < count; i++)
        if (!is_passed_over(parts[i], spec.shape.rank) &&
            !td_dim_add(spec.shape.at[axis], parts[i]->sizes[axis], &spec.shape.at[axis]))
            return td_fail(ctx, TIDE_BAD_SHAPE, "the result is too large: the size of dim %d overflows", axis + 1);
    return join(ctx, &spec, parts, count, axis, out);
}

tide_status tide_stack(tide_context *ctx, const tide_tensor *const *parts, size_t count, int64_t dim, tide_tensor **out)
{
    TD_TRY(require_parts(ctx, count));
    int axis;
    td_spec spec;
    TD_TRY(td_resolve_place(ctx, td_tensor_dims(parts[0]), parts[0]->rank + 1, dim, &axis));
    TD_TRY(check_parts(ctx, parts, count, 0, -1, &spec));
    TD_TRY(td_shape_insert(ctx, &spec.shape, axis, td_dim_of((int64_t)count)));
    return join(ctx, &spec, parts, count, axis, out);
}
