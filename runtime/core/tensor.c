/* The life of tensors and their storage. */
#include "core/tensor.h"

#include "core/context.h"
#include "core/export.h"
#include "core/loan.h"

/* Elements up to this many bytes share the storage's block, so that a small tensor is one allocation. */
enum { INLINE_BYTES = 1024 };

static size_t header_size(int rank)
{
    return sizeof(tide_tensor) + (size_t)rank * (sizeof(td_dim) + sizeof(int64_t));
}

static void start_tensor(tide_context *ctx, tide_tensor *x, td_storage *storage, td_family *family, tide_dtype dtype,
                         td_dims dims, td_dim count)
{
    x->storage = storage;
    x->count = td_dim_value(count);
    x->owners = 1;
    x->dtype = dtype;
    x->device = storage->device;
    x->rank = dims.rank;
    x->family = family;
    x->writes = family->writes;
    x->edge.node = NULL;
    family->members++;
    x->strides = (int64_t *)(x->sizes + dims.rank);
    for (int axis = 0; axis < dims.rank; axis++)
        x->sizes[axis] = dims.at[axis];
    x->previous = NULL;
    x->next = ctx->tensors;
    if (x->next)
        x->next->previous = x;
    ctx->tensors = x;
    td_usage_of(ctx, x->device)->tensors++;
    storage->views++;
}

static tide_status new_storage(tide_context *ctx, tide_device device, int rank, size_t bytes, td_storage **out)
{
    void *elements = NULL, *block;
    size_t inline_bytes = device == TIDE_CPU && bytes <= INLINE_BYTES && !ctx->capture ? bytes : 0;
    size_t block_size = td_round_up(sizeof(td_storage) + header_size(rank), TD_CACHE_LINE) + inline_bytes;
    if (bytes > inline_bytes && !ctx->capture) {
        td_collect_exports(ctx);
        TD_TRY(td_allocate_on(ctx, device, bytes, &elements));
    }
    tide_status status = td_allocate(ctx, block_size, inline_bytes, &block);
    if (status != TIDE_OK) {
        if (elements)
            td_deallocate_on(ctx, device, elements, bytes);
        return status;
    }
    *out = block;
    **out = (td_storage){0, block_size, bytes, inline_bytes, elements, device, .mark = -1};
    return TIDE_OK;
}

tide_status td_tensor_new(tide_context *ctx, const td_spec *spec, const int *order, tide_tensor **out)
{
    td_dims dims = td_shape_dims(&spec->shape);
    td_dim count, bytes;
    TD_TRY(td_dims_count(ctx, dims, &count));
    if (!td_dim_mul(count, td_dim_of(td_dtype_bytes(spec->dtype)), &bytes))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the shape %s is too large: its size in bytes overflows",
                       td_dims_text(dims).chars);
    td_storage *storage;
    TD_TRY(new_storage(ctx, spec->device, dims.rank, (size_t)td_dim_value(bytes), &storage));

    tide_tensor *x = (tide_tensor *)(storage + 1);
    start_tensor(ctx, x, storage, &storage->family, spec->dtype, dims, count);
    x->data = storage->elements ? storage->elements
              : ctx->capture    ? TD_NOWHERE
                                : (char *)storage + storage->block_size - storage->bytes;
    int64_t stride = 1;
    for (int place = dims.rank - 1; place >= 0; place--) {
        int axis = order ? order[place] : place;
        x->strides[axis] = stride;
        stride *= td_max(td_size(x, axis), 1);
    }
    *out = x;
    return TIDE_OK;
}

tide_status td_bare_tensor(tide_context *ctx, const td_spec *spec, tide_tensor **out)
{
    td_dim count;
    td_storage *storage;
    TD_TRY(td_dims_count(ctx, td_shape_dims(&spec->shape), &count));
    TD_TRY(new_storage(ctx, spec->device, spec->shape.rank, 0, &storage));
    tide_tensor *x = *out = (tide_tensor *)(storage + 1);
    start_tensor(ctx, x, storage, &storage->family, spec->dtype, td_shape_dims(&spec->shape), count);
    x->data = NULL;
    for (int axis = 0; axis < x->rank; axis++)
        x->strides[axis] = 0;
    return TIDE_OK;
}

tide_status td_require_values(tide_context *ctx)
{
    if (ctx->trace)
        return td_fail(ctx, TIDE_UNAVAILABLE,
                       "a function that is being compiled cannot read a value; return the tensor and read it outside, "
                       "or choose with where");
    return TIDE_OK;
}

tide_status td_require_no_trace(tide_context *ctx)
{
    return ctx->trace ? td_fail(ctx, TIDE_UNAVAILABLE, "it cannot be called while a function is being traced")
                      : TIDE_OK;
}

tide_status td_tensor_view(tide_context *ctx, const tide_tensor *x, td_dims dims, const td_placement *placement,
                           tide_tensor **out)
{
    td_dim count;
    void *block;
    TD_TRY(td_dims_count(ctx, dims, &count));
    TD_TRY(td_allocate(ctx, header_size(dims.rank), 0, &block));
    tide_tensor *view = block;
    start_tensor(ctx, view, x->storage, x->family, x->dtype, dims, count);
    /* An empty view may start past the end of its storage, so it does not move. */
    view->data = view->count > 0 ? x->data + placement->offset * td_dtype_bytes(x->dtype) : x->data;
    for (int axis = 0; axis < dims.rank; axis++)
        view->strides[axis] = placement->strides[axis];
    *out = view;
    return TIDE_OK;
}

void td_release_storage(tide_context *ctx, td_storage *storage)
{
    if (--storage->views > 0)
        return;
    if (storage->elements)
        td_deallocate_on(ctx, storage->device, storage->elements, storage->bytes);
    if (storage->loan)
        td_end_loan(ctx, storage);
    td_deallocate(&ctx->allocator, storage, storage->block_size, storage->inline_bytes);
}

static void destroy(tide_context *ctx, tide_tensor *x)
{
    *(x->previous ? &x->previous->next : &ctx->tensors) = x->next;
    if (x->next)
        x->next->previous = x->previous;
    td_usage_of(ctx, x->device)->tensors--;
    if (x->edge.node || x->family->whole.node || x->family != &x->storage->family)
        td_drop_history(ctx, x);
    else
        x->family->members--;

    td_storage *storage = x->storage;
    if (x != (tide_tensor *)(storage + 1))
        td_deallocate(&ctx->allocator, x, header_size(x->rank), 0);
    td_release_storage(ctx, storage);
}

tide_tensor *tide_retain(const tide_tensor *x)
{
    tide_tensor *owned = (tide_tensor *)x;
    owned->owners++;
    return owned;
}

void tide_release(tide_context *ctx, tide_tensor *x)
{
    if (x && --x->owners == 0)
        destroy(ctx, x);
}

void td_release_each(tide_context *ctx, tide_tensor **tensors, int count)
{
    for (int i = 0; i < count; i++) {
        tide_release(ctx, tensors[i]);
        tensors[i] = NULL;
    }
}

void td_release_all(tide_context *ctx)
{
    td_drop_tape(ctx);
    while (ctx->tensors)
        destroy(ctx, ctx->tensors);
}

tide_status td_deliver(tide_context *ctx, tide_status status, tide_tensor *made, tide_tensor **out)
{
    if (status == TIDE_OK)
        *out = made;
    else
        tide_release(ctx, made);
    return status;
}
