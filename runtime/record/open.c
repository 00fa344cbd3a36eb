/* Opening and closing a context and its devices. It lives above the back ends, which the core knows only by their
 * table. */

#include <stdatomic.h>

#include "core/context.h"
#include "core/export.h"
#include "core/pace.h"
#include "core/symbols.h"
#include "core/system.h"
#include "core/tensor.h"
#include "cpu/backend.h"
#include "cuda/backend.h"
#include "record/host_ops.h"

static tide_context *new_context(const tide_context_options *options)
{
    td_heap *heap;
    tide_context *ctx = td_start_heap(options, sizeof *ctx, &heap);
    if (!ctx)
        return NULL;
    ctx->heap = ctx->allocator.heap = heap;
    heap->cache = &ctx->allocator;
    atomic_init(&ctx->holders, 1);
    atomic_init(&ctx->collectors, 1);
    ctx->allocator.usage.limit = options->memory_cap > 0 ? options->memory_cap : td_system_memory();
    ctx->default_dtype = TIDE_FLOAT32;
    ctx->threads = options->max_threads > 0 ? options->max_threads : td_system_cores();
    /* As in Lua 5.4 and PyTorch, a script that sets no seed gets other numbers on each run. */
    uint64_t key = (uint64_t)(tide_clock() * 1e9) ^ (uint64_t)(uintptr_t)ctx << 16;
    ctx->generator = (tide_generator){key, 0, &ctx->generator, &ctx->generator, 1};
    return ctx;
}

tide_status tide_open_with(const tide_context_options *options, tide_context **out)
{
    tide_context_options o = TIDE_CONTEXT_DEFAULTS;
    const char *fault = td_fault_in_options(options);
    td_overlay_options(&o, fault ? NULL : options);
    /* With bad options, the context is only there to hold the cause. */
    tide_context *ctx = *out = new_context(&o);
    if (!ctx)
        return TIDE_OUT_OF_MEMORY;
    return fault ? td_fail(ctx, TIDE_BAD_ARGUMENT, "%s", fault) : td_cpu_open(ctx);
}

tide_status tide_open(tide_context **out)
{
    return tide_open_with(NULL, out);
}

static tide_status open_gpu(tide_context *ctx, tide_device device, void *cuda_context, void *cuda_stream)
{
    TD_TRY(td_cuda_open(ctx, device - TIDE_CUDA(0), cuda_context, cuda_stream));
    ctx->last_device = device > ctx->last_device ? device : ctx->last_device;
    return TIDE_OK;
}

tide_status tide_open_device(tide_context *ctx, tide_device device)
{
    if (device < TIDE_CPU)
        return td_fail(ctx, TIDE_BAD_DEVICE, "%d is not a device", device);
    return device <= ctx->last_device && ctx->devices[device] ? TIDE_OK : open_gpu(ctx, device, NULL, NULL);
}

tide_status tide_adopt_cuda(tide_context *ctx, tide_device device, void *cuda_context, void *cuda_stream)
{
    if (device <= TIDE_CPU)
        return td_fail(ctx, TIDE_BAD_DEVICE, "%d is not a GPU; name one with TIDE_CUDA(ordinal)", device);
    if (tide_device_model(ctx, device))
        return td_fail(ctx, TIDE_BAD_DEVICE, "%s is already in use; give it the host's context and stream first",
                       td_device_text(device).chars);
    return open_gpu(ctx, device, cuda_context, cuda_stream);
}

void tide_close(tide_context *ctx)
{
    if (!ctx)
        return;
    while (ctx->jobs)
        ctx->jobs->close(ctx, ctx->jobs);
    while (ctx->generator.next != &ctx->generator)
        tide_generator_free(ctx, ctx->generator.next);
    td_release_all(ctx);
    while (ctx->heap->symbols) /* whose owners a binding has not been able to finalize */
        td_symbols_release(ctx->heap->symbols);
    td_forget_host_ops(ctx);
    if (ctx->devices[TIDE_CPU])
        ctx->devices[TIDE_CPU]->close(ctx->devices[TIDE_CPU]);
    ctx->devices[TIDE_CPU] = NULL;
    td_leave_context_to_exports(ctx);
}
