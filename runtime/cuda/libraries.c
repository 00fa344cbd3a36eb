#include "cuda/libraries.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/context.h"
#include "core/util.h"

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13 };

typedef struct symbol {
    const char *name;
    size_t offset; /* of its field in the table */
} symbol;

/* Neither library can be unloaded safely, since both leave threads and exit handlers behind. */
static void *open_library(const char *path)
{
    return dlopen(path, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
}

static const char *setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

/* Fills a table from a library, and lets go of the library's handle. */
static tide_status bind(tide_context *ctx, void *library, const char *what, const symbol *symbols, int count,
                        void *table)
{
    tide_status status = TIDE_OK;
    for (int i = 0; status == TIDE_OK && i < count; i++) {
        void *function = dlsym(library, symbols[i].name);
        memcpy((char *)table + symbols[i].offset, &function, sizeof function);
        if (!function)
            status = td_fail(ctx, TIDE_UNAVAILABLE, "%s has no %s; Tide needs CUDA 12 or 13", what, symbols[i].name);
    }
    dlclose(library);
    return status;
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

static tide_status load_driver(tide_context *ctx, td_cuda *cuda, int *major)
{
#define X(name, suffix, parameters) {#name suffix, offsetof(td_driver, name)},
    static const symbol symbols[] = {TD_DRIVER_FUNCTIONS(X)};
#undef X
    const char *path = setting("TIDE_CUDA_DRIVER");
    void *library = open_library(path ? path : "libcuda.so.1");
    if (!library)
        return td_fail(ctx, TIDE_UNAVAILABLE, "no NVIDIA driver was found (%s)", dlerror());
    td_driver *driver = &cuda->driver;
    TD_TRY(bind(ctx, library, "the NVIDIA driver", symbols, TD_COUNT(symbols), driver));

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
    *major = version / 1000;
    if (*major < OLDEST_MAJOR)
        return td_fail(ctx, TIDE_UNAVAILABLE, "the NVIDIA driver is for CUDA %d, but Tide needs 12 or later", *major);
    cuda->device_count = (int)td_min(cuda->device_count, TD_MAX_DEVICES - 1);
    return TIDE_OK;
}

/* Looks where the loader does, and then in the toolkit's usual homes. */
static void *find_nvrtc(int major)
{
    const char *const homes[] = {setting("CUDA_HOME"), setting("CUDA_PATH"), "/usr/local/cuda"};
    char path[1024];
    (void)snprintf(path, sizeof path, "libnvrtc.so.%d", major);
    void *library = open_library(path);
    for (int i = 0; !library && i < 2 * TD_COUNT(homes); i++)
        if (homes[i / 2] && snprintf(path, sizeof path, "%s/%s/libnvrtc.so.%d", homes[i / 2], i % 2 ? "lib" : "lib64",
                                     major) < (int)sizeof path)
            library = open_library(path);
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
    void *library = open_library(path);
    if (library)
        dlclose(library);
}

tide_status td_load_nvrtc(tide_context *ctx, int newest, td_nvrtc *nvrtc)
{
#define X(name, suffix, parameters) {#name suffix, offsetof(td_nvrtc, name)},
    static const symbol symbols[] = {TD_NVRTC_FUNCTIONS(X) X(nvrtcGetErrorString, "", ())};
#undef X
    const char *path = setting("TIDE_NVRTC");
    void *library = path ? open_library(path) : NULL;
    if (path && !library)
        return td_fail(ctx, TIDE_UNAVAILABLE, "TIDE_NVRTC names a library that does not load (%s)", dlerror());
    for (int major = (int)td_min(newest, NEWEST_MAJOR); !library && major >= OLDEST_MAJOR; major--)
        library = find_nvrtc(major);
    if (!library)
        return td_fail(ctx, TIDE_UNAVAILABLE,
                       "NVRTC, the CUDA toolkit's compiler, was not found: this driver needs libnvrtc.so.%s. "
                       "Install it, or set CUDA_HOME or TIDE_NVRTC",
                       newest > OLDEST_MAJOR ? "13 or 12" : "12");
    TD_TRY(bind(ctx, library, "NVRTC", symbols, TD_COUNT(symbols), nvrtc));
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
    int major;
    TD_TRY(load_driver(ctx, &cuda, &major));
    /* A cubin loads only on a driver of its compiler's major version or later. */
    TD_TRY(td_load_nvrtc(ctx, major, &cuda.nvrtc));
    ctx->cuda = malloc(sizeof cuda);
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
