#include "core/loan.h"

#include <inttypes.h>

#include "core/context.h"

typedef struct td_loan {
    void (*release)(void *user); /* NULL once it has been called */
    void *user;
} td_loan;

/* So that no sum of offsets can overflow. */
static const int64_t WIDEST_SPAN = (int64_t)1 << 56;

static tide_status take_strides(tide_context *ctx, const td_spec *spec, const tide_list *given, int64_t *strides)
{
    int bytes = td_dtype_bytes(spec->dtype), rank = spec->shape.rank;
    if (given && given->count != rank)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the shape %s has %d dims, but there are %d byte strides",
                       td_dims_text(td_shape_dims(&spec->shape)).chars, rank, given->count);
    for (int axis = rank - 1; axis >= 0; axis--) {
        int64_t size = td_dim_value(spec->shape.at[axis]);
        if (!given || size <= 1) { /* some libraries give any step at all to a dim that takes none */
            int64_t inner = axis < rank - 1 ? td_max(td_dim_value(spec->shape.at[axis + 1]), 1) : 1;
            if (__builtin_mul_overflow(axis < rank - 1 ? strides[axis + 1] : 1, inner, &strides[axis]))
                strides[axis] = WIDEST_SPAN;
            continue;
        }
        if (given->items[axis] < 0 || given->items[axis] % bytes != 0)
            return td_fail(ctx, TIDE_BAD_ARGUMENT,
                           "the byte stride of dim %d is %" PRId64 ", but for %s it must be 0, %d, %d and so on",
                           axis + 1, given->items[axis], tide_dtype_name(spec->dtype), bytes, 2 * bytes);
        strides[axis] = given->items[axis] / bytes;
    }
    return TIDE_OK;
}

/* The bytes from the first element to the end of the last. */
static tide_status measure_span(tide_context *ctx, const td_spec *spec, const int64_t *strides, int64_t *span)
{
    double elements = 1;
    *span = 1;
    for (int axis = 0; axis < spec->shape.rank; axis++) {
        int64_t steps = td_max(td_dim_value(spec->shape.at[axis]) - 1, 0);
        elements += (double)td_max(steps, 1) * (double)strides[axis];
        if (elements >= (double)WIDEST_SPAN)
            return td_fail(ctx, TIDE_BAD_SHAPE, "the shape %s and its strides span more memory than any machine has",
                           td_dims_text(td_shape_dims(&spec->shape)).chars);
        *span += steps * strides[axis];
    }
    *span *= td_dtype_bytes(spec->dtype);
    return TIDE_OK;
}

static tide_status check_address(tide_context *ctx, const void *data, tide_dtype dtype, int64_t count)
{
    if (!data && count > 0)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the pointer is NULL");
    if ((uintptr_t)data % tide_dtype_size(dtype) != 0)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the first element is not aligned: %s needs a multiple of %d bytes",
                       tide_dtype_name(dtype), td_dtype_bytes(dtype));
    return TIDE_OK;
}

tide_status tide_wrap(tide_context *ctx, void *data, tide_dtype dtype, const tide_list *shape,
                      const tide_wrap_options *options, tide_tensor **out)
{
    tide_wrap_options o = TIDE_WRAP_DEFAULTS;
    TD_TRY(td_take_options(ctx, &o, options, "TIDE_WRAP_DEFAULTS"));
    TD_TRY(td_require_no_trace(ctx));
    td_spec spec = {dtype, o.device, {0}};
    td_dim count;
    int64_t strides[TIDE_MAX_DIMS] = {0}, span;
    TD_TRY(td_choose_dtype(ctx, &spec.dtype, ctx->default_dtype));
    TD_TRY(td_list_to_shape(ctx, shape, &spec.shape));
    TD_TRY(td_dims_count(ctx, td_shape_dims(&spec.shape), &count));
    TD_TRY(check_address(ctx, data, spec.dtype, td_dim_value(count)));
    TD_TRY(take_strides(ctx, &spec, o.byte_strides, strides));
    TD_TRY(measure_span(ctx, &spec, strides, &span));
    TD_TRY(tide_open_device(ctx, spec.device));

    tide_tensor *x;
    TD_TRY(td_bare_tensor(ctx, &spec, &x));
    td_storage *storage = x->storage;
    if (!(storage->loan = td_malloc(ctx->heap, sizeof(td_loan))))
        return td_deliver(ctx, td_fail_memory(ctx), x, out);
    *storage->loan = (td_loan){o.release, o.user};
    storage->is_readonly = o.readonly;
    storage->bytes = x->count > 0 ? (size_t)span : 0;
    x->data = data ? data : (char *)storage; /* no tensor that has a layout is at NULL */
    for (int axis = 0; axis < x->rank; axis++)
        x->strides[axis] = strides[axis];
    *out = x;
    return TIDE_OK;
}

static void give_back(tide_context *ctx, const td_storage *storage)
{
    td_loan loan = *storage->loan;
    storage->loan->release = NULL;
    if (storage->device != TIDE_CPU && !storage->is_revoked) /* kernels that use the memory may still be queued */
        ctx->devices[storage->device]->wait(ctx->devices[storage->device]);
    if (loan.release)
        loan.release(loan.user);
}

void td_end_loan(tide_context *ctx, td_storage *storage)
{
    give_back(ctx, storage);
    td_free(storage->loan);
}

tide_status tide_revoke(tide_context *ctx, const tide_tensor *x)
{
    td_storage *storage = x->storage;
    if (!storage->loan)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "only wrapped memory can be revoked, and this tensor's is Tide's own");
    give_back(ctx, storage);
    storage->is_revoked = true;
    /* Whatever reads elements without an op first asks whether they are contiguous, and at NULL they are not. */
    int64_t left = storage->views;
    for (tide_tensor *view = ctx->tensors; view && left > 0; view = view->next)
        if (view->storage == storage) {
            view->data = NULL;
            left--;
        }
    return TIDE_OK;
}

bool tide_is_readonly(const tide_tensor *x)
{
    return x->storage->is_readonly;
}
