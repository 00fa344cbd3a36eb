/* Memory on any device, and the figures about it. */
#include "core/device.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/export.h"
#include "core/util.h"

td_text td_device_text(tide_device device)
{
    td_text text = {"cpu"};
    if (device != TIDE_CPU)
        (void)snprintf(text.chars, sizeof text.chars, "cuda:%d", device - TIDE_CUDA(0));
    return text;
}

td_text td_bytes_text(double bytes)
{
    static const char *const units[] = {"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    for (; bytes >= 1024 && unit < TD_COUNT(units) - 1; unit++)
        bytes /= 1024;
    td_text text;
    (void)snprintf(text.chars, sizeof text.chars, "%.4g %s", bytes, units[unit]);
    return text;
}

tide_status td_require_room(tide_context *ctx, tide_device device, const td_usage *usage, size_t bytes)
{
    if (bytes == 0 || (int64_t)bytes <= usage->limit - usage->live)
        return TIDE_OK;
    return td_fail(ctx, TIDE_OUT_OF_MEMORY, "out of memory on %s: %s more would pass the limit of %s, with %s live",
                   td_device_text(device).chars, td_bytes_text((double)bytes).chars,
                   td_bytes_text((double)usage->limit).chars, td_bytes_text((double)usage->live).chars);
}

tide_status td_allocate_on(tide_context *ctx, tide_device device, size_t bytes, void **block)
{
    if (device == TIDE_CPU)
        return td_allocate(ctx, bytes, bytes, block);
    td_backend *backend = ctx->devices[device];
    TD_TRY(td_require_room(ctx, device, &backend->usage, bytes));
    TD_TRY(backend->allocate(backend, ctx, bytes, block));
    td_count_live(&backend->usage, (int64_t)bytes);
    return TIDE_OK;
}

void td_deallocate_on(tide_context *ctx, tide_device device, void *block, size_t bytes)
{
    if (device == TIDE_CPU) {
        td_deallocate(&ctx->allocator, block, bytes, bytes);
        return;
    }
    td_backend *backend = ctx->devices[device];
    backend->deallocate(backend, block);
    backend->usage.live -= (int64_t)bytes;
}

static tide_status copy(tide_context *ctx, tide_device device, bool upward, void *to, const void *from, size_t bytes)
{
    td_backend *backend = ctx->devices[device];
    if (bytes > 0 && device != TIDE_CPU)
        return (upward ? backend->upload : backend->download)(backend, ctx, to, from, bytes);
    if (bytes > 0)
        memcpy(to, from, bytes);
    return TIDE_OK;
}

tide_status td_upload(tide_context *ctx, tide_device device, void *to, const void *from, size_t bytes)
{
    return copy(ctx, device, true, to, from, bytes);
}

tide_status td_download(tide_context *ctx, tide_device device, void *to, const void *from, size_t bytes)
{
    return copy(ctx, device, false, to, from, bytes);
}

/* The next open device after `*device` that `wanted` covers. Start from TIDE_EVERY_DEVICE. */
static bool next_device(const tide_context *ctx, tide_device wanted, tide_device *device)
{
    while (++*device <= ctx->last_device)
        if (ctx->devices[*device] && (wanted == TIDE_EVERY_DEVICE || wanted == *device))
            return true;
    return false;
}

static int64_t figure_of(tide_context *ctx, tide_device device, tide_memory_figure figure)
{
    const td_usage *usage = td_usage_of(ctx, device);
    switch (figure) {
    case TIDE_MEMORY_LIVE:
        return usage->live;
    case TIDE_MEMORY_PEAK:
        return usage->peak;
    case TIDE_MEMORY_CACHED:
        return device == TIDE_CPU ? ctx->allocator.cached : ctx->devices[device]->cached_bytes(ctx->devices[device]);
    case TIDE_MEMORY_LIMIT:
        return usage->limit;
    case TIDE_MEMORY_SYSTEM_ALLOCATIONS:
        return usage->system_allocations;
    case TIDE_MEMORY_TENSORS:
        return usage->tensors;
    }
    return 0;
}

int64_t tide_memory(tide_context *ctx, tide_device device, tide_memory_figure figure)
{
    int64_t total = 0;
    td_collect_exports(ctx);
    for (tide_device each = TIDE_EVERY_DEVICE; next_device(ctx, device, &each);)
        total += td_min(figure_of(ctx, each, figure), INT64_MAX - total);
    return total;
}

void tide_reset_peak(tide_context *ctx, tide_device device)
{
    for (tide_device each = TIDE_EVERY_DEVICE; next_device(ctx, device, &each);)
        td_usage_of(ctx, each)->peak = td_usage_of(ctx, each)->live;
}

void tide_empty_cache(tide_context *ctx, tide_device device)
{
    for (tide_device each = TIDE_EVERY_DEVICE; next_device(ctx, device, &each);) {
        if (each == TIDE_CPU)
            td_allocator_empty(&ctx->allocator);
        else
            ctx->devices[each]->empty_cache(ctx->devices[each]);
    }
}

tide_status tide_set_memory_limit(tide_context *ctx, tide_device device, int64_t bytes)
{
    if (bytes < 0)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the limit is %" PRId64 " bytes, but cannot be negative", bytes);
    TD_TRY(tide_open_device(ctx, device));
    int64_t cap = device == TIDE_CPU ? ctx->heap->host.memory_cap : 0;
    td_usage_of(ctx, device)->limit = cap > 0 ? td_min(bytes, cap) : bytes;
    td_allocator_keep_to_limit(&ctx->allocator);
    return TIDE_OK;
}

tide_status tide_synchronize(tide_context *ctx, tide_device device)
{
    for (tide_device each = TIDE_CPU; next_device(ctx, device, &each);)
        TD_TRY(ctx->devices[each]->synchronize(ctx->devices[each], ctx));
    return TIDE_OK;
}

static const td_backend *open_gpu(const tide_context *ctx, tide_device device)
{
    return device > TIDE_CPU && device <= ctx->last_device ? ctx->devices[device] : NULL;
}

const char *tide_device_model(const tide_context *ctx, tide_device device)
{
    return open_gpu(ctx, device) ? ctx->devices[device]->model : NULL;
}

void *tide_cuda_stream(const tide_context *ctx, tide_device device)
{
    return open_gpu(ctx, device) ? ctx->devices[device]->stream : NULL;
}
