/* The kernels that a GPU has loaded. There are only as many as there are ops, dtypes and classes of layout in use. */
#include <string.h>

#include "core/context.h"
#include "cuda/compile.h"
#include "cuda/gpu.h"
#include "cuda/source.h"

typedef struct td_module {
    struct td_module *next;
    td_handle module, function;
    size_t key_size;
    char key[]; /* a td_signature or a td_routine, which differ in their first byte */
} td_module;

/* Frees the cubin, and gives the driver's result. */
static int load(const td_gpu *gpu, td_bytes cubin, td_module *loaded)
{
    int result = gpu->driver->cuModuleLoadData(&loaded->module, cubin.data);
    td_free(cubin.data);
    if (result == 0 &&
        (result = gpu->driver->cuModuleGetFunction(&loaded->function, loaded->module, "tide_kernel")) != 0)
        gpu->driver->cuModuleUnload(loaded->module);
    return result;
}

static tide_status build(const td_gpu *gpu, tide_context *ctx, const char *source, td_module *loaded)
{
    td_bytes cubin;
    td_cache_key key = td_cache_key_of(gpu->nvrtc, gpu->architecture, source);
    if (td_cache_read(ctx->heap, key, &cubin) && load(gpu, cubin, loaded) == 0)
        return TIDE_OK;
    TD_TRY(td_compile(ctx, gpu->nvrtc, gpu->architecture, source, &cubin, NULL));
    td_cache_write(key, cubin);
    return td_gpu_check(gpu, ctx, "loading a kernel", load(gpu, cubin, loaded));
}

static td_module **bucket_for(td_gpu *gpu, const void *key, size_t size)
{
    return &gpu->modules[td_hash(key, size) % TD_MODULE_BUCKETS];
}

static bool find(td_gpu *gpu, const void *key, size_t size, td_handle *function)
{
    const td_module *found = *bucket_for(gpu, key, size);
    while (found && (found->key_size != size || memcmp(found->key, key, size) != 0))
        found = found->next;
    *function = found ? found->function : NULL;
    return found != NULL;
}

/* Frees the source, which is NULL if there was no memory for it. */
static tide_status add(td_gpu *gpu, tide_context *ctx, const void *key, size_t size, char *source, td_handle *function)
{
    td_module *made = td_calloc(ctx->heap, 1, sizeof *made + size), **bucket = bucket_for(gpu, key, size);
    tide_status status = made && source ? build(gpu, ctx, source, made) : td_fail_memory(ctx);
    td_free(source);
    if (status != TIDE_OK) {
        td_free(made);
        return status;
    }
    memcpy(made->key, key, size);
    made->key_size = size;
    made->next = *bucket;
    *bucket = made;
    *function = made->function;
    return TIDE_OK;
}

tide_status td_gpu_function(td_gpu *gpu, tide_context *ctx, const td_signature *signature, td_handle *function)
{
    size_t size = td_signature_size(signature);
    return find(gpu, signature, size, function)
               ? TIDE_OK
               : add(gpu, ctx, signature, size, td_print_source(ctx, signature), function);
}

tide_status td_gpu_launch(const td_gpu *gpu, tide_context *ctx, td_handle function, int64_t blocks, unsigned rows,
                          void *parameters)
{
    if (blocks > INT32_MAX)
        return td_fail(ctx, TIDE_BAD_SHAPE, "the result is too large for one CUDA grid");
    return td_gpu_check(gpu, ctx, "launching a kernel",
                        gpu->driver->cuLaunchKernel(function, (unsigned)blocks, rows, 1, TD_BLOCK_THREADS, 1, 1, 0,
                                                    gpu->stream, &parameters, NULL));
}

tide_status td_gpu_run_routine(td_gpu *gpu, tide_context *ctx, const td_routine *routine, int64_t blocks,
                               void *parameters)
{
    td_handle function;
    if (blocks == 0)
        return TIDE_OK;
    if (!find(gpu, routine, sizeof *routine, &function))
        TD_TRY(add(gpu, ctx, routine, sizeof *routine, td_print_routine(ctx->heap, routine), &function));
    return td_gpu_launch(gpu, ctx, function, blocks, 1, parameters);
}

void td_gpu_unload_modules(td_gpu *gpu)
{
    for (int bucket = 0; bucket < TD_MODULE_BUCKETS; bucket++)
        while (gpu->modules[bucket]) {
            td_module *first = gpu->modules[bucket];
            gpu->modules[bucket] = first->next;
            gpu->driver->cuModuleUnload(first->module);
            td_free(first);
        }
}
