#include "cuda/libraries.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/util.h"

tide_status td_bind_cuda(tide_context *ctx, void *library, const char *what, const td_symbol *symbols, int count,
                         void *table)
{
    const char *missing = td_bind_library(library, symbols, count, table);
    return missing ? td_fail(ctx, TIDE_UNAVAILABLE, "%s has no %s; Tide needs CUDA 12 or 13", what, missing) : TIDE_OK;
}

td_text td_driver_error(const td_driver *driver, int result)
{
    const char *name = NULL, *cause = NULL;
    td_text text;
    if (driver->cuGetErrorName(result, &name) == 0 && driver->cuGetErrorString(result, &cause) == 0)
        (void)snprintf(text.chars, sizeof text.chars, "%s (%s)", cause, name);
    else
        (void)snprintf(text.chars, sizeof text.chars, "error %d", result);
    return text;
}

static tide_status load_driver(tide_context *ctx, td_cuda *cuda)
{
#define X(name, suffix, parameters) {#name suffix, offsetof(td_driver, name)},
    static const td_symbol symbols[] = {TD_DRIVER_FUNCTIONS(X)};
#undef X
    const char *path = td_setting("TIDE_CUDA_DRIVER");
    void *library = td_open_library(path ? path : "libcuda.so.1");
    if (!library)
        return td_fail(ctx, TIDE_UNAVAILABLE, "no NVIDIA driver was found (%s)", dlerror());
    td_driver *driver = &cuda->driver;
    TD_TRY(td_bind_cuda(ctx, library, "the NVIDIA driver", symbols, TD_COUNT(symbols), driver));

    int version = 0, result = driver->cuInit(0);
    result = result ? result : driver->cuDriverGetVersion(&version);
    result = result ? result : driver->cuDeviceGetCount(&cuda->device_count);
    if (result == TD_CU_STUB_LIBRARY)
        return td_fail(ctx, TIDE_UNAVAILABLE, "the only NVIDIA driver found is the CUDA toolkit's stub");
    if (result == TD_CU_NO_DEVICE || (result == 0 && cuda->device_count == 0))
        return td_fail(ctx, TIDE_UNAVAILABLE, "the NVIDIA driver sees no GPU");
    if (result != 0)
        return td_fail(ctx, TIDE_UNAVAILABLE, "the NVIDIA driver did not start: %s",
                       td_driver_error(driver, result).chars);
    cuda->major = version / 1000;
    if (cuda->major < TD_OLDEST_CUDA)
        return td_fail(ctx, TIDE_UNAVAILABLE, "the NVIDIA driver is for CUDA %d, but Tide needs 12 or later",
                       cuda->major);
    cuda->device_count = (int)td_min(cuda->device_count, TD_MAX_DEVICES - 1);
    return TIDE_OK;
}

void *td_find_in_toolkit(const char *name, int version)
{
    const char *const homes[] = {td_setting("CUDA_HOME"), td_setting("CUDA_PATH"), "/usr/local/cuda"};
    char path[1024];
    (void)snprintf(path, sizeof path, "%s.so.%d", name, version);
    void *library = td_open_library(path);
    for (int i = 0; !library && i < 2 * TD_COUNT(homes); i++)
        if (homes[i / 2] && snprintf(path, sizeof path, "%s/%s/%s.so.%d", homes[i / 2], i % 2 ? "lib" : "lib64", name,
                                     version) < (int)sizeof path)
            library = td_open_library(path);
    return library;
}

/* NVRTC opens its builtins by their bare name, which fails outside the loader's path unless they are open already. */
static void open_builtins(const td_nvrtc *nvrtc)
{
    void *function;
    Dl_info home;
    char path[1024];
    memcpy(&function, &nvrtc->nvrtcVersion, sizeof function);
    const char *slash = dladdr(function, &home) ? strrchr(home.dli_fname, '/') : NULL;
    if (!slash)
        return;
    (void)snprintf(path, sizeof path, "%.*s/libnvrtc-builtins.so.%d.%d", (int)(slash - home.dli_fname), home.dli_fname,
                   nvrtc->major, nvrtc->minor);
    void *library = td_open_library(path);
    if (library)
        dlclose(library);
}

tide_status td_load_nvrtc(tide_context *ctx, int newest, td_nvrtc *nvrtc)
{
#define X(name, suffix, parameters) {#name suffix, offsetof(td_nvrtc, name)},
    static const td_symbol symbols[] = {TD_NVRTC_FUNCTIONS(X) X(nvrtcGetErrorString, "", ())};
#undef X
    const char *path = td_setting("TIDE_NVRTC");
    void *library = path ? td_open_library(path) : NULL;
    if (path && !library)
        return td_fail(ctx, TIDE_UNAVAILABLE, "TIDE_NVRTC names a library that does not load (%s)", dlerror());
    for (int major = (int)td_min(newest, TD_NEWEST_CUDA); !library && major >= TD_OLDEST_CUDA; major--)
        library = td_find_in_toolkit("libnvrtc", major);
    if (!library)
        return td_fail(ctx, TIDE_UNAVAILABLE,
                       "NVRTC, the CUDA toolkit's compiler, was not found: this driver needs libnvrtc.so.%s. "
                       "Install it, or set CUDA_HOME or TIDE_NVRTC",
                       newest > TD_OLDEST_CUDA ? "13 or 12" : "12");
    TD_TRY(td_bind_cuda(ctx, library, "NVRTC", symbols, TD_COUNT(symbols), nvrtc));
    int result = nvrtc->nvrtcVersion(&nvrtc->major, &nvrtc->minor);
    if (result != 0)
        return td_fail(ctx, TIDE_UNAVAILABLE, "NVRTC did not start: %s", nvrtc->nvrtcGetErrorString(result));
    open_builtins(nvrtc);
    return TIDE_OK;
}

tide_status td_cuda_load(tide_context *ctx)
{
    if (ctx->cuda)
        return TIDE_OK;
    td_cuda cuda;
    TD_TRY(load_driver(ctx, &cuda));
    /* A cubin loads only on a driver of its compiler's major version or later. */
    TD_TRY(td_load_nvrtc(ctx, cuda.major, &cuda.nvrtc));
    ctx->cuda = td_malloc(ctx->heap, sizeof cuda);
    if (!ctx->cuda)
        return td_fail(ctx, TIDE_OUT_OF_MEMORY, "out of memory");
    *ctx->cuda = cuda;
    return TIDE_OK;
}

tide_status tide_cuda_device_count(tide_context *ctx, int *count)
{
    TD_TRY(td_cuda_load(ctx));
    *count = ctx->cuda->device_count;
    return TIDE_OK;
}
