/* Tensors made from nothing but sizes and numbers. */
#include <math.h>
#include <string.h>

#include "core/context.h"
#include "ops/create.h"

tide_status td_infer_given(tide_context *ctx, const td_node *node, td_spec *result)
{
    (void)ctx;
    *result = *(const td_spec *)node->attributes;
    return TIDE_OK;
}

tide_status td_infer_nothing(tide_context *ctx, const td_node *node, td_spec *result)
{
    (void)ctx, (void)node, (void)result;
    return TIDE_OK;
}

static tide_status leave_unset(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    (void)node;
    const tide_tensor *result = results[0];
    /* Even an unset bool must be 0 or 1, since the loops rely on that. */
    return result->dtype == TIDE_BOOL ? tide_copy(ctx, result, (tide_value){.number = td_integer(0)}) : TIDE_OK;
}

/* Its input, if it has one, gives only the order in memory. */
static const td_primitive EMPTY = {"empty",       td_infer_given,      .run = leave_unset, .elementwise = true,
                                   .moves = true, .is_composed = true, .is_flat = true,    TD_SHAPED(td_spec, shape)};

tide_status td_empty(tide_context *ctx, const td_spec *spec, tide_tensor **out)
{
    return td_apply(ctx, &(td_node){&EMPTY, NULL, 0, 1, spec}, NULL, out);
}

tide_status tide_empty_like(tide_context *ctx, const tide_tensor *x, tide_dtype dtype, tide_device device,
                            tide_tensor **out)
{
    TD_TRY(td_choose_dtype(ctx, &dtype, x->dtype));
    td_spec spec = td_spec_like(x, dtype, device);
    return td_apply(ctx, &(td_node){&EMPTY, &(tide_value){.tensor = x}, 1, 1, &spec}, NULL, out);
}

tide_status td_make_spec(tide_context *ctx, const tide_list *shape, tide_dtype dtype, tide_dtype usual,
                         tide_device device, td_spec *spec)
{
    spec->dtype = dtype;
    spec->device = device;
    TD_TRY(td_choose_dtype(ctx, &spec->dtype, usual));
    return td_list_to_shape(ctx, shape, &spec->shape);
}

tide_status tide_empty(tide_context *ctx, const tide_list *shape, tide_dtype dtype, tide_device device,
                       tide_tensor **out)
{
    td_spec spec;
    TD_TRY(td_make_spec(ctx, shape, dtype, ctx->default_dtype, device, &spec));
    return td_empty(ctx, &spec, out);
}

tide_status tide_from_bytes(tide_context *ctx, const void *bytes, size_t length, tide_dtype dtype,
                            const tide_list *shape, tide_tensor **out)
{
    TD_TRY(td_require_no_trace(ctx));
    TD_TRY(td_choose_dtype(ctx, &dtype, ctx->default_dtype));
    size_t size = tide_dtype_size(dtype);
    if (length % size != 0)
        return td_fail(ctx, TIDE_BAD_SHAPE, "%zu bytes are not a whole number of %s elements, which have %zu each",
                       length, tide_dtype_name(dtype), size);
    tide_tensor *flat;
    TD_TRY(tide_empty(ctx, &(tide_list){1, {(int64_t)(length / size)}}, dtype, TIDE_CPU, &flat));
    if (length > 0)
        memcpy(flat->data, bytes, length);
    for (size_t i = 0; dtype == TIDE_BOOL && i < length; i++)
        flat->data[i] = (char)(flat->data[i] != 0);
    tide_status status = tide_reshape(ctx, flat, shape ? shape : &(tide_list){1, {-1}}, out);
    tide_release(ctx, flat);
    return status;
}

/* ---- eye ---- */

static tide_status lower_eye(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    (void)ctx, (void)node;
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&lowering->specs[0].shape));
    td_value row_less_column = td_emit_index(k, (const int64_t[]){1, -1});
    td_store_result(lowering, 0, 0, TD_EMIT(k, eq, row_less_column, td_emit_like(k, row_less_column, 0)));
    return TIDE_OK;
}

static const td_primitive EYE = {"eye", td_infer_given, .lower = lower_eye, TD_SHAPED(td_spec, shape)};

tide_status tide_eye(tide_context *ctx, int64_t rows, int64_t columns, tide_dtype dtype, tide_device device,
                     tide_tensor **out)
{
    td_spec spec;
    TD_TRY(td_make_spec(ctx, &(tide_list){2, {rows, columns}}, dtype, ctx->default_dtype, device, &spec));
    return td_apply(ctx, &(td_node){&EYE, NULL, 0, 1, &spec}, NULL, out);
}

/* ---- range and linspace ---- */

typedef struct sequence {
    td_spec spec;
    tide_scalar first, step, last; /* all integers or all floats */
    td_dim moved;                  /* is added to integers: the first, when that is an expression */
    bool ends_on_last;
} sequence;

static td_value emit_steps(td_kernel *k, tide_scalar origin, tide_scalar step, td_value steps)
{
    tide_dtype dtype = td_value_dtype(k, steps);
    td_value distance = TD_EMIT(k, mul, steps, td_emit_constant(k, step, dtype));
    return TD_EMIT(k, add, distance, td_emit_constant(k, origin, dtype));
}

static tide_status lower_sequence(tide_context *ctx, const td_node *node, td_lowering *lowering)
{
    sequence own = *(const sequence *)node->attributes, *s = &own;
    int64_t count = td_dim_value(s->spec.shape.at[0]);
    if (s->step.kind != TIDE_KIND_FLOAT && count > 0) {
        s->first.integer += td_dim_value(s->moved);
        TD_TRY(td_require_holds(ctx, s->spec.dtype, s->first));
        TD_TRY(td_require_holds(
            ctx, s->spec.dtype,
            td_integer((int64_t)((uint64_t)s->first.integer + (uint64_t)(count - 1) * (uint64_t)s->step.integer))));
    }
    if (s->ends_on_last) {
        double steps = (double)td_max(count, 2) - 1, first = s->first.real, last = s->last.real;
        s->step.real = isfinite(last - first) ? (last - first) / steps : steps > 1 ? last / steps - first / steps : 0;
    }
    td_kernel *k = td_start_lowering(lowering, td_shape_dims(&s->spec.shape));
    td_value place =
        td_emit_cast(k, td_emit_index(k, NULL), s->step.kind == TIDE_KIND_FLOAT ? TIDE_FLOAT64 : TIDE_INT64);
    td_value value = emit_steps(k, s->first, s->step, place);
    if (s->ends_on_last) { /* count the second half back from the end, so that both ends are exact */
        double steps = (double)k->sizes[0] - 1;
        td_value back = emit_steps(k, s->last, s->step, TD_EMIT(k, sub, place, td_emit_like(k, place, steps)));
        value = TD_EMIT(k, where, TD_EMIT(k, le, place, td_emit_like(k, place, steps / 2)), value, back);
    }
    td_store_result(lowering, 0, 0, value);
    return TIDE_OK;
}

static const td_primitive SEQUENCE = {"sequence", td_infer_given, .lower = lower_sequence,
                                      TD_SHAPED_AND_SIZED(sequence, spec.shape, moved, 1)};

static tide_status count_integers(tide_context *ctx, sequence *s, int64_t *count)
{
    int64_t first = s->first.integer, last = s->last.integer, step = s->step.integer;
    *count = 0;
    if (step > 0 ? last < first : last > first)
        return TIDE_OK;
    uint64_t span = step > 0 ? (uint64_t)last - (uint64_t)first : (uint64_t)first - (uint64_t)last;
    uint64_t steps = span / (step > 0 ? (uint64_t)step : 0 - (uint64_t)step);
    if (steps >= (uint64_t)TD_LARGEST_SIZE)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the range is too large: its number of elements overflows");
    *count = (int64_t)steps + 1;
    return TIDE_OK;
}

/* False unless an end is the code of an expression. Then the count is a code too. */
static bool count_symbolically(tide_context *ctx, sequence *s, int64_t *count)
{
    int64_t step = s->step.integer, given[2] = {s->first.integer, s->last.integer};
    td_dim ends[2];
    for (int i = 0; i < 2; i++)
        if (!td_decode_dim(ctx, given[i], &ends[i]))
            ends[i] = td_saturated_sum(given[i], 0);
    if (!td_either_symbolic(ends[0], ends[1]))
        return false;
    td_dim span = td_dim_max(td_dim_sub(ends[step > 0], ends[step < 0]), td_dim_of(-1));
    *count = td_encode_dim(td_dim_sub(
        td_dim_floor_div(span, td_saturated_sum(td_max(step, -td_max(step, -INT64_MAX)), 0)), td_dim_of(-1)));
    s->first.integer = 0;
    s->moved = ends[0];
    return true;
}

static tide_status count_floats(tide_context *ctx, sequence *s, int64_t *count)
{
    double first = td_as_real(s->first), last = td_as_real(s->last), step = td_as_real(s->step);
    if (!isfinite(first) || !isfinite(last) || !isfinite(step))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the ends and the step must be finite, but are %g, %g and %g", first,
                       last, step);
    double steps = floor((last - first) / step);
    if (!(steps < (double)TD_LARGEST_SIZE))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the range is too large: its number of elements overflows");
    *count = steps < 0 ? 0 : (int64_t)steps + 1;
    s->first = td_real(first);
    s->step = td_real(step);
    s->last = td_real(first + steps * step);
    return TIDE_OK;
}

tide_status tide_range(tide_context *ctx, tide_scalar first, tide_scalar last, tide_scalar step, tide_dtype dtype,
                       tide_device device, tide_tensor **out)
{
    if (td_as_real(step) == 0)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the step is 0");
    bool integers = first.kind != TIDE_KIND_FLOAT && last.kind != TIDE_KIND_FLOAT && step.kind != TIDE_KIND_FLOAT;
    sequence s = {.first = first, .step = step, .last = last};
    int64_t count;
    if (!integers || !count_symbolically(ctx, &s, &count))
        TD_TRY((integers ? count_integers : count_floats)(ctx, &s, &count));
    TD_TRY(td_make_spec(ctx, &(tide_list){1, {count}}, dtype, integers ? TIDE_INT64 : ctx->default_dtype, device,
                        &s.spec));
    if (count > 0 && !integers) {
        TD_TRY(td_require_holds(ctx, s.spec.dtype, s.first));
        TD_TRY(td_require_holds(ctx, s.spec.dtype, s.last));
    }
    if (count > 2 && !integers)
        TD_TRY(td_require_holds(ctx, s.spec.dtype, td_real(s.first.real + s.step.real)));
    return td_apply(ctx, &(td_node){&SEQUENCE, NULL, 0, 1, &s}, NULL, out);
}

tide_status tide_linspace(tide_context *ctx, double first, double last, int64_t count, tide_dtype dtype,
                          tide_device device, tide_tensor **out)
{
    if (!isfinite(first) || !isfinite(last))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the ends must be finite, but are %g and %g", first, last);
    sequence s = {.first = td_real(first), .step = td_real(0), .last = td_real(last), .ends_on_last = true};
    TD_TRY(td_make_spec(ctx, &(tide_list){1, {count}}, dtype, ctx->default_dtype, device, &s.spec));
    TD_TRY(td_require_holds(ctx, s.spec.dtype, td_real(trunc(first))));
    TD_TRY(td_require_holds(ctx, s.spec.dtype, td_real(trunc(last))));
    return td_apply(ctx, &(td_node){&SEQUENCE, NULL, 0, 1, &s}, NULL, out);
}
