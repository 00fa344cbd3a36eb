#include "cuda/backend.h"

#include <stdio.h>

#include "core/context.h"
#include "cuda/algebra.h"
#include "cuda/compile.h"
#include "cuda/library.h"

tide_status td_gpu_check(const td_gpu *gpu, tide_context *ctx, const char *doing, int result)
{
    if (result == 0)
        return TIDE_OK;
    if (result == TD_CU_OUT_OF_MEMORY)
        return td_fail(ctx, TIDE_OUT_OF_MEMORY, "out of memory on cuda:%d while %s, with %s live", gpu->ordinal, doing,
                       td_bytes_text((double)gpu->table.usage.live).chars);
    return td_fail(ctx, TIDE_DEVICE_FAILED, "cuda:%d failed while %s: %s", gpu->ordinal, doing,
                   td_driver_error(gpu->driver, result).chars);
}

/*
 * The context is current only for the length of a call, so the host's own stays as it was and any thread may call.
 * Entering gets a second try, because the callers that release things have no way to fail.
 */
static int enter(const td_gpu *gpu)
{
    return gpu->driver->cuCtxPushCurrent(gpu->context) == 0 ? 0 : gpu->driver->cuCtxPushCurrent(gpu->context);
}

tide_status td_gpu_enter(const td_gpu *gpu, tide_context *ctx, const char *doing)
{
    return td_gpu_check(gpu, ctx, doing, enter(gpu));
}

void td_gpu_leave(const td_gpu *gpu)
{
    td_handle popped;
    gpu->driver->cuCtxPopCurrent(&popped);
}

static td_address address_of(const void *block)
{
    return (uintptr_t)block;
}

/* ---- Memory ---- */

/* Blocks freed in stream order can go back to the system only once the stream has passed them. */
static int trim(const td_gpu *gpu)
{
    int result = gpu->driver->cuStreamSynchronize(gpu->stream);
    return result ? result : gpu->driver->cuMemPoolTrimTo(gpu->pool, 0);
}

tide_status td_gpu_borrow(td_gpu *gpu, tide_context *ctx, size_t bytes, td_address *block)
{
    int result = gpu->driver->cuMemAllocFromPoolAsync(block, bytes, gpu->pool, gpu->stream);
    if (result == TD_CU_OUT_OF_MEMORY && (result = trim(gpu)) == 0)
        result = gpu->driver->cuMemAllocFromPoolAsync(block, bytes, gpu->pool, gpu->stream);
    gpu->table.usage.system_allocations++;
    if (result == 0)
        return TIDE_OK;
    char doing[64];
    (void)snprintf(doing, sizeof doing, "allocating %.32s", td_bytes_text((double)bytes).chars);
    return td_gpu_check(gpu, ctx, doing, result);
}

void td_gpu_give_back(const td_gpu *gpu, td_address block)
{
    gpu->driver->cuMemFreeAsync(block, gpu->stream);
}

static tide_status allocate(td_backend *self, tide_context *ctx, size_t bytes, void **block)
{
    td_gpu *gpu = (td_gpu *)self;
    td_address address = 0;
    TD_TRY(td_gpu_enter(gpu, ctx, "allocating"));
    tide_status status = td_gpu_borrow(gpu, ctx, bytes, &address);
    td_gpu_leave(gpu);
    *block = (void *)(uintptr_t)address; /* NOLINT(performance-no-int-to-ptr): the host never follows it */
    return status;
}

static void deallocate(td_backend *self, void *block)
{
    const td_gpu *gpu = (td_gpu *)self;
    if (enter(gpu) != 0)
        return;
    td_gpu_give_back(gpu, address_of(block));
    td_gpu_leave(gpu);
}

static int64_t cached_bytes(td_backend *self)
{
    const td_gpu *gpu = (td_gpu *)self;
    uint64_t reserved = 0;
    if (enter(gpu) != 0)
        return 0;
    gpu->driver->cuMemPoolGetAttribute(gpu->pool, TD_CU_POOL_RESERVED, &reserved);
    td_gpu_leave(gpu);
    return td_max((int64_t)reserved - self->usage.live, 0);
}

static void empty_cache(td_backend *self)
{
    const td_gpu *gpu = (td_gpu *)self;
    if (enter(gpu) != 0)
        return;
    trim(gpu);
    td_gpu_leave(gpu);
}

/* It waits, since the driver does not promise to have read the host's memory by the time it returns. */
static tide_status upload(td_backend *self, tide_context *ctx, void *to, const void *from, size_t bytes)
{
    const td_gpu *gpu = (td_gpu *)self;
    int result = enter(gpu);
    if (result == 0) {
        result = gpu->driver->cuMemcpyHtoDAsync(address_of(to), from, bytes, gpu->stream);
        result = result ? result : gpu->driver->cuStreamSynchronize(gpu->stream);
        td_gpu_leave(gpu);
    }
    return td_gpu_check(gpu, ctx, "copying to it", result);
}

static tide_status download(td_backend *self, tide_context *ctx, void *to, const void *from, size_t bytes)
{
    td_gpu *gpu = (td_gpu *)self;
    TD_TRY(td_gpu_enter(gpu, ctx, "its earlier work was awaited"));
    int result = bytes > 0 ? gpu->driver->cuMemcpyDtoHAsync(to, address_of(from), bytes, gpu->stream) : 0;
    result = result ? result : gpu->driver->cuStreamSynchronize(gpu->stream);
    tide_status status = td_gpu_check(gpu, ctx, "its earlier work was awaited", result);
    return td_gpu_leave_with(gpu, status == TIDE_OK && gpu->unread_moves > 0 ? td_gpu_read_report(gpu, ctx) : status);
}

static tide_status synchronize(td_backend *self, tide_context *ctx)
{
    return download(self, ctx, NULL, NULL, 0);
}

static void wait_for_stream(td_backend *self)
{
    const td_gpu *gpu = (td_gpu *)self;
    if (enter(gpu) != 0)
        return;
    gpu->driver->cuStreamSynchronize(gpu->stream);
    td_gpu_leave(gpu);
}

/* ---- Kernels ---- */

static tide_status launch_pass(const td_gpu *gpu, tide_context *ctx, td_handle function, td_launch *launch)
{
    unsigned chunks = launch->parameters.header.merging ? 1 : (unsigned)launch->parameters.header.chunks;
    return td_gpu_launch(gpu, ctx, function, launch->blocks, chunks, &launch->parameters);
}

static tide_status run_stage(td_gpu *gpu, tide_context *ctx, const td_kernel *kernel, const td_stage *stage)
{
    td_launch launch;
    td_handle function;
    td_plan_launch(kernel, stage, &launch);
    TD_TRY(td_gpu_function(gpu, ctx, &launch.signature, &function));
    if (ctx->is_rehearsing)
        return TIDE_OK;
    if (launch.partial_bytes == 0)
        return launch_pass(gpu, ctx, function, &launch);

    td_address partials;
    TD_TRY(td_gpu_borrow(gpu, ctx, launch.partial_bytes, &partials));
    launch.parameters.header.partials = partials;
    tide_status status = launch_pass(gpu, ctx, function, &launch);
    td_plan_merge(&launch);
    if (status == TIDE_OK)
        status = launch_pass(gpu, ctx, function, &launch);
    td_gpu_give_back(gpu, partials);
    return status;
}

static tide_status run_kernel(td_backend *self, tide_context *ctx, const td_kernel *kernel)
{
    td_gpu *gpu = (td_gpu *)self;
    TD_TRY(td_gpu_enter(gpu, ctx, "launching a kernel"));
    tide_status status = TIDE_OK;
    for (int i = 0; status == TIDE_OK && i < kernel->stage_count; i++)
        if (td_stage_has_results(kernel, &kernel->stages[i]))
            status = run_stage(gpu, ctx, kernel, &kernel->stages[i]);
    td_gpu_leave(gpu);
    return status;
}

/* ---- Opening and closing ---- */

static void close_gpu(td_backend *self)
{
    td_gpu *gpu = (td_gpu *)self;
    const td_driver *driver = gpu->driver;
    bool entered = gpu->context && enter(gpu) == 0;
    if (entered && gpu->report)
        td_gpu_give_back(gpu, gpu->report);
    if (entered && gpu->stream)
        driver->cuStreamSynchronize(gpu->stream);
    td_gpu_close_algebra(gpu);
    td_gpu_unload_modules(gpu);
    if (entered && gpu->pool)
        driver->cuMemPoolDestroy(gpu->pool);
    if (entered && gpu->owns_stream)
        driver->cuStreamDestroy(gpu->stream);
    if (entered)
        td_gpu_leave(gpu);
    if (gpu->owns_context)
        driver->cuDevicePrimaryCtxRelease(gpu->device);
    td_free(gpu);
}

static tide_status describe(td_gpu *gpu, tide_context *ctx)
{
    const td_driver *driver = gpu->driver;
    int major = 0, minor = 0, has_pools = 0;
    size_t memory = 0;
    int result = driver->cuDeviceGet(&gpu->device, gpu->ordinal);
    result = result ? result : driver->cuDeviceGetName(gpu->model, sizeof gpu->model - 1, gpu->device);
    result = result ? result : driver->cuDeviceGetAttribute(&major, TD_CU_ATTRIBUTE_MAJOR, gpu->device);
    result = result ? result : driver->cuDeviceGetAttribute(&minor, TD_CU_ATTRIBUTE_MINOR, gpu->device);
    result = result ? result : driver->cuDeviceGetAttribute(&has_pools, TD_CU_ATTRIBUTE_POOLS, gpu->device);
    result = result ? result : driver->cuDeviceTotalMem(&memory, gpu->device);
    TD_TRY(td_gpu_check(gpu, ctx, "being opened", result));
    if (!has_pools)
        return td_fail(ctx, TIDE_UNAVAILABLE, "cuda:%d (%s) has no stream-ordered memory pools", gpu->ordinal,
                       gpu->model);
    gpu->table.usage.limit = (int64_t)memory;
    return td_choose_architecture(ctx, gpu->nvrtc, 10 * major + minor, &gpu->architecture);
}

static tide_status acquire(td_gpu *gpu, tide_context *ctx)
{
    const td_driver *driver = gpu->driver;
    td_handle made = NULL;
    if (!gpu->context) {
        TD_TRY(td_gpu_check(gpu, ctx, "being opened", driver->cuDevicePrimaryCtxRetain(&made, gpu->device)));
        gpu->context = made;
        gpu->owns_context = true;
    }
    TD_TRY(td_gpu_enter(gpu, ctx, "being opened"));
    int device = gpu->device, result = gpu->owns_context ? 0 : driver->cuCtxGetDevice(&device);
    if (device != gpu->device)
        return td_gpu_leave_with(
            gpu, td_fail(ctx, TIDE_BAD_DEVICE, "the host's context is not one of cuda:%d", gpu->ordinal));
    gpu->owns_stream =
        !result && !gpu->stream && (result = driver->cuStreamCreate(&made, TD_CU_STREAM_NON_BLOCKING)) == 0;
    gpu->table.stream = gpu->stream = gpu->owns_stream ? made : gpu->stream;
    td_pool_properties properties = {TD_CU_ALLOCATION_PINNED, 0, TD_CU_LOCATION_DEVICE, gpu->ordinal, {0}};
    result = result ? result : driver->cuMemPoolCreate(&made, &properties);
    gpu->pool = result ? NULL : made;
    /* By default a pool gives its free memory back at every synchronisation. */
    uint64_t keep_all = UINT64_MAX;
    result = result ? result : driver->cuMemPoolSetAttribute(gpu->pool, TD_CU_POOL_RELEASE_THRESHOLD, &keep_all);
    td_gpu_leave(gpu);
    return td_gpu_check(gpu, ctx, "being opened", result);
}

tide_status td_cuda_open(tide_context *ctx, int ordinal, void *context, void *stream)
{
    tide_status status = td_cuda_load(ctx);
    if (status != TIDE_OK) {
        td_text reason;
        (void)snprintf(reason.chars, sizeof reason.chars, "%.380s", tide_error(ctx));
        return td_fail(ctx, status, "cuda:%d is not available: %s", ordinal, reason.chars);
    }
    if (ordinal >= ctx->cuda->device_count)
        return td_fail(ctx, TIDE_BAD_DEVICE, "there is no cuda:%d: the last device is cuda:%d", ordinal,
                       ctx->cuda->device_count - 1);
    td_gpu *gpu = td_calloc(ctx->heap, 1, sizeof *gpu);
    if (!gpu)
        return td_fail_memory(ctx);
    gpu->table = (td_backend){.run = run_kernel,
                              .multiply = td_gpu_multiply,
                              .convolve = td_gpu_convolve,
                              .pool = td_gpu_pool,
                              .decompose = td_gpu_decompose,
                              .move = td_gpu_move,
                              .compact = td_gpu_compact,
                              .scan = td_gpu_scan,
                              .softmax = td_gpu_softmax,
                              .sort = td_gpu_sort,
                              .search = td_gpu_search,
                              .close = close_gpu,
                              .allocate = allocate,
                              .deallocate = deallocate,
                              .upload = upload,
                              .download = download,
                              .synchronize = synchronize,
                              .wait = wait_for_stream,
                              .cached_bytes = cached_bytes,
                              .empty_cache = empty_cache,
                              .model = gpu->model};
    gpu->driver = &ctx->cuda->driver;
    gpu->nvrtc = &ctx->cuda->nvrtc;
    gpu->ordinal = ordinal;
    gpu->context = context;
    gpu->stream = stream;
    status = describe(gpu, ctx);
    if (status == TIDE_OK)
        status = acquire(gpu, ctx);
    if (status == TIDE_OK)
        ctx->devices[TIDE_CUDA(ordinal)] = &gpu->table;
    else
        close_gpu(&gpu->table);
    return status;
}
