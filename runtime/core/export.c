#include "core/export.h"

#include <stdatomic.h>

#include "core/context.h"

void td_start_export(tide_context *ctx, td_export *shared, const tide_tensor *x, void *block)
{
    td_collect_exports(ctx);
    *shared = (td_export){ctx, x->storage, block, NULL};
    x->storage->views++;
    atomic_fetch_add(&ctx->holders, 1);
}

void td_collect_exports(tide_context *ctx)
{
    if (!atomic_load_explicit(&ctx->returned, memory_order_relaxed))
        return;
    for (td_export *next, *shared = atomic_exchange(&ctx->returned, NULL); shared; shared = next) {
        next = shared->next;
        td_release_storage(ctx, shared->storage);
        td_free(shared->block);
    }
}

static void let_go_of_context(tide_context *ctx)
{
    if (atomic_fetch_sub(&ctx->holders, 1) > 1)
        return;
    for (tide_device device = TIDE_CUDA(0); device <= ctx->last_device; device++)
        if (ctx->devices[device])
            ctx->devices[device]->close(ctx->devices[device]);
    td_free(ctx->cuda);
    td_allocator_empty(&ctx->allocator);
    ctx->heap->cache = NULL;
    td_free(ctx);
}

/* Exports cannot wait for the last, since one may be all that keeps another out: a tensor that came back by DLPack. */
void td_leave_context_to_exports(tide_context *ctx)
{
    for (int64_t served = 1; served > 0; served = atomic_fetch_sub(&ctx->collectors, served) - served)
        td_collect_exports(ctx);
    let_go_of_context(ctx);
}

void td_return_export(td_export *shared)
{
    tide_context *ctx = shared->ctx;
    shared->next = atomic_load(&ctx->returned);
    while (!atomic_compare_exchange_weak(&ctx->returned, &shared->next, shared))
        continue;
    if (atomic_fetch_add(&ctx->collectors, 1) == 0)
        td_leave_context_to_exports(ctx);
    else
        let_go_of_context(ctx);
}
