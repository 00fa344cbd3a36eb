/* Opening and closing a context and its devices. It lives above the back ends, which the core knows only by their
 * table. */
#include <stdlib.h>

#include "core/context.h"
#include "core/system.h"
#include "core/tensor.h"
#include "cpu/backend.h"
#include "cuda/backend.h"

tide_status tide_open(tide_context **out)
{
    tide_context *ctx = *out = calloc(1, sizeof *ctx);
    if (!ctx)
        return TIDE_OUT_OF_MEMORY;
    ctx->allocator.usage.limit = td_system_memory();
    ctx->default_dtype = TIDE_FLOAT32;
    ctx->threads = td_system_cores();
    /* As in Lua 5.4 and PyTorch, a script that sets no seed gets other numbers on each run. */
    uint64_t key = (uint64_t)(tide_clock() * 1e9) ^ (uint64_t)(uintptr_t)ctx << 16;
    ctx->generator = (tide_generator){key, 0, &ctx->generator, &ctx->generator, 1};
    return td_cpu_open(ctx);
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
    free(ctx->cuda);
    td_allocator_empty(&ctx->allocator);
    free(ctx);
}
