/* Opening and closing a context and its devices. It lives above the back ends, which the core knows only by their
 * table. */

#include "core/context.h"
#include "core/system.h"
#include "core/tensor.h"
#include "cpu/backend.h"
#include "cuda/backend.h"

/* What is wrong with the options, or NULL. */
static const char *fault_in(const tide_context_options *options)
{
    return !options->allocate != !options->deallocate ? "allocate and deallocate must be given together"
           : options->memory_cap < 0                  ? "memory_cap cannot be negative"
           : options->max_threads < 0 || options->max_threads > TIDE_MAX_THREADS ? "max_threads must be from 0 to 1024"
                                                                                 : NULL;
}

static tide_context *new_context(const tide_context_options *options)
{
    td_heap *heap;
    tide_context *ctx = td_start_heap(options, sizeof *ctx, &heap);
    if (!ctx)
        return NULL;
    ctx->heap = ctx->allocator.heap = heap;
    heap->cache = &ctx->allocator;
    ctx->allocator.usage.limit = options->memory_cap > 0 ? options->memory_cap : td_system_memory();
    ctx->default_dtype = TIDE_FLOAT32;
    ctx->threads = options->max_threads > 0 ? options->max_threads : td_system_cores();
    /* As in Lua 5.4 and PyTorch, a script that sets no seed gets other numbers on each run. */
    uint64_t key = (uint64_t)(tide_clock() * 1e9) ^ (uint64_t)(uintptr_t)ctx << 16;
    ctx->generator = (tide_generator){key, 0, &ctx->generator, &ctx->generator, 1};
    return ctx;
}

tide_status tide_open_with(const tide_context_options *given, tide_context **out)
{
    const tide_context_options defaults = TIDE_CONTEXT_DEFAULTS;
    tide_context_options options = defaults;
    bool is_sized = td_overlay_options(&options, given);
    const char *fault = is_sized ? fault_in(&options) : "the options must start from TIDE_CONTEXT_DEFAULTS";
    /* With bad options, the context is only there to hold the cause. */
    tide_context *ctx = *out = new_context(fault ? &defaults : &options);
    if (!ctx)
        return TIDE_OUT_OF_MEMORY;
    return fault ? td_fail(ctx, TIDE_BAD_ARGUMENT, "%s", fault) : td_cpu_open(ctx);
}

tide_status tide_open(tide_context **out)
{
    return tide_open_with(NULL, out);
}

tide_status tide_open_device(tide_context *ctx, tide_device device)
{
    if (device < TIDE_CPU)
        return td_fail(ctx, TIDE_BAD_DEVICE, "%d is not a device", device);
    if (device <= ctx->last_device && ctx->devices[device])
        return TIDE_OK;
    TD_TRY(td_cuda_open(ctx, device - TIDE_CUDA(0)));
    ctx->last_device = device > ctx->last_device ? device : ctx->last_device;
    return TIDE_OK;
}

void tide_close(tide_context *ctx)
{
    if (!ctx)
        return;
    while (ctx->generator.next != &ctx->generator)
        tide_generator_free(ctx, ctx->generator.next);
    td_release_all(ctx);
    for (tide_device device = TIDE_CPU; device <= ctx->last_device; device++)
        if (ctx->devices[device])
            ctx->devices[device]->close(ctx->devices[device]);
    td_free(ctx->cuda);
    td_allocator_empty(&ctx->allocator);
    ctx->heap->cache = NULL;
    td_free(ctx);
}
