/* The kernels that a GPU has loaded. There are only as many as there are ops, dtypes and classes of layout in use. */
#include <stdlib.h>
#include <string.h>

#include "cuda/compile.h"
#include "cuda/gpu.h"
#include "cuda/source.h"

typedef struct td_module {
    struct td_module *next;
    td_handle module, function;
    td_signature signature;
} td_module;

/* Frees the cubin, and gives the driver's result. */
static int load(const td_gpu *gpu, td_bytes cubin, td_module *loaded)
{
    int result = gpu->driver->cuModuleLoadData(&loaded->module, cubin.data);
    free(cubin.data);
    if (result == 0 &&
        (result = gpu->driver->cuModuleGetFunction(&loaded->function, loaded->module, "tide_kernel")) != 0)
        gpu->driver->cuModuleUnload(loaded->module);
    return result;
}

static tide_status build(const td_gpu *gpu, tide_context *ctx, const char *source, td_module *loaded)
{
    td_bytes cubin;
    td_cache_key key = td_cache_key_of(gpu->nvrtc, gpu->architecture, source);
    if (td_cache_read(key, &cubin) && load(gpu, cubin, loaded) == 0)
        return TIDE_OK;
    TD_TRY(td_compile(ctx, gpu->nvrtc, gpu->architecture, source, &cubin, NULL));
    td_cache_write(key, cubin);
    return td_gpu_check(gpu, ctx, "loading a kernel", load(gpu, cubin, loaded));
}

tide_status td_gpu_function(td_gpu *gpu, tide_context *ctx, const td_signature *signature, td_handle *function)
{
    size_t size = td_signature_size(signature);
    td_module **bucket = &gpu->modules[td_hash(signature, size) % TD_MODULE_BUCKETS], *found = *bucket;
    while (found && memcmp(&found->signature, signature, size) != 0)
        found = found->next;
    if (!found) {
        found = calloc(1, sizeof *found);
        char *source = td_print_source(signature);
        tide_status status =
            found && source ? build(gpu, ctx, source, found) : td_fail(ctx, TIDE_OUT_OF_MEMORY, "out of memory");
        free(source);
        if (status != TIDE_OK) {
            free(found);
            return status;
        }
        memcpy(&found->signature, signature, size);
        found->next = *bucket;
        *bucket = found;
    }
    *function = found->function;
    return TIDE_OK;
}

void td_gpu_unload_modules(td_gpu *gpu)
{
    for (int bucket = 0; bucket < TD_MODULE_BUCKETS; bucket++)
        while (gpu->modules[bucket]) {
            td_module *first = gpu->modules[bucket];
            gpu->modules[bucket] = first->next;
            gpu->driver->cuModuleUnload(first->module);
            free(first);
        }
}
