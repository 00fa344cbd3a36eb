#include "record/transfer.h"

#include "core/context.h"
#include "record/apply.h"

static tide_status new_like(tide_context *ctx, const tide_tensor *x, tide_device device, tide_tensor **out)
{
    td_spec spec = td_spec_like(x, x->dtype, device);
    return td_tensor_new(ctx, &spec, NULL, out);
}

static tide_status copy_within_device(tide_context *ctx, const tide_tensor *x, const tide_tensor *destination)
{
    td_kernel kernel;
    td_kernel_start(&kernel, td_tensor_dims(x), x->device);
    td_emit_store(&kernel, td_add_operand(&kernel, destination), td_emit_load(&kernel, td_add_operand(&kernel, x)));
    return td_run_kernel(ctx, &kernel);
}

/* Between two GPUs the bytes go through the host, a piece at a time. That works for any pair, and orders both. */
static tide_status copy_bytes(tide_context *ctx, const tide_tensor *x, const tide_tensor *destination)
{
    enum { PIECE = 16 << 20 };
    size_t bytes = (size_t)x->count * tide_dtype_size(x->dtype), size = bytes < PIECE ? bytes : PIECE;
    if (x->device == TIDE_CPU || bytes == 0)
        return td_upload(ctx, destination->device, destination->data, x->data, bytes);
    if (destination->device == TIDE_CPU)
        return td_download(ctx, x->device, destination->data, x->data, bytes);
    void *piece;
    TD_TRY(td_allocate(ctx, size, 0, &piece));
    tide_status status = TIDE_OK;
    for (size_t done = 0; status == TIDE_OK && done < bytes; done += size) {
        size_t part = bytes - done < size ? bytes - done : size;
        status = td_download(ctx, x->device, piece, x->data + done, part);
        if (status == TIDE_OK)
            status = td_upload(ctx, destination->device, destination->data + done, piece, part);
    }
    td_deallocate(&ctx->allocator, piece, size, 0);
    return status;
}

static tide_status run_crossing(tide_context *ctx, const td_node *node, const tide_tensor *const *results)
{
    return td_transfer(ctx, node->inputs[0].tensor, results[0]);
}

static const td_primitive CROSSING = {"transfer", .run = run_crossing};

tide_status td_transfer(tide_context *ctx, const tide_tensor *x, const tide_tensor *destination)
{
    if (x->device == destination->device)
        return copy_within_device(ctx, x, destination);
    if (ctx->capture)
        return ctx->capture->call(ctx->capture, ctx, &(td_node){&CROSSING, &(tide_value){.tensor = x}, 1, 1, NULL},
                                  &destination);
    if (tide_is_contiguous(x))
        return copy_bytes(ctx, x, destination);
    tide_tensor *dense;
    TD_TRY(new_like(ctx, x, x->device, &dense));
    tide_status status = copy_within_device(ctx, x, dense);
    if (status == TIDE_OK)
        status = copy_bytes(ctx, dense, destination);
    tide_release(ctx, dense);
    return status;
}

tide_status td_snapshot(tide_context *ctx, const tide_tensor *x, tide_device device, tide_tensor **out)
{
    tide_tensor *copy;
    TD_TRY(new_like(ctx, x, device, &copy));
    return td_deliver(ctx, td_transfer(ctx, x, copy), copy, out);
}
