#include "cuda/libraries.h"

#include <stdio.h>
#include <string.h>

#include "core/context.h"
#include "core/util.h"

#ifdef _WIN32
#define DRIVER "nvcuda.dll"
#define BUILTINS "nvrtc-builtins64_%d%d.dll"
#define USUAL_HOME NULL
static const char *const FOLDERS[] = {"bin/x64", "bin"};
#else
#define DRIVER "libcuda.so.1"
#define BUILTINS "libnvrtc-builtins.so.%d.%d"
#define USUAL_HOME "/usr/local/cuda"
static const char *const FOLDERS[] = {"lib64", "lib"};
#endif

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
    void *library = td_open_library(path ? path : DRIVER);
    if (!library)
        return td_fail(ctx, TIDE_UNAVAILABLE, "no NVIDIA driver was found (%s)", td_library_error().chars);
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

td_text td_toolkit_file(const char *name, int version)
{
    td_text file;
#ifdef _WIN32
    (void)snprintf(file.chars, sizeof file.chars, "%s64_%d%s.dll", name, version,
                   strcmp(name, "nvrtc") == 0 ? "0_0" : "");
#else
    (void)snprintf(file.chars, sizeof file.chars, "lib%s.so.%d", name, version);
#endif
    return file;
}

void *td_find_in_toolkit(const char *name, int version)
{
    const char *const homes[] = {td_setting("CUDA_HOME"), td_setting("CUDA_PATH"), USUAL_HOME};
    char path[1024];
    td_text file = td_toolkit_file(name, version);
    void *library = td_open_library(file.chars);
    for (int i = 0; !library && i < 2 * TD_COUNT(homes); i++)
        if (homes[i / 2] &&
            snprintf(path, sizeof path, "%s/%s/%s", homes[i / 2], FOLDERS[i % 2], file.chars) < (int)sizeof path)
            library = td_open_library(path);
    return library;
}

/* NVRTC opens its builtins by their bare name, which fails outside the loader's path unless they are open already. */
static void open_builtins(const td_nvrtc *nvrtc)
{
    void *function;
    char folder[1024], path[sizeof folder + 64];
    memcpy(&function, &nvrtc->nvrtcVersion, sizeof function);
    if (!td_library_folder(function, folder, sizeof folder))
        return;
    (void)snprintf(path, sizeof path, "%s/" BUILTINS, folder, nvrtc->major, nvrtc->minor);
    void *library = td_open_library(path);
    if (library)
        td_close_library(library);
}

tide_status td_load_nvrtc(tide_context *ctx, int newest, td_nvrtc *nvrtc)
{
#define X(name, suffix, parameters) {#name suffix, offsetof(td_nvrtc, name)},
    static const td_symbol symbols[] = {TD_NVRTC_FUNCTIONS(X) X(nvrtcGetErrorString, "", ())};
#undef X
    const char *path = td_setting("TIDE_NVRTC");
    void *library = path ? td_open_library(path) : NULL;
    if (path && !library)
        return td_fail(ctx, TIDE_UNAVAILABLE, "TIDE_NVRTC names a library that does not load (%s)",
                       td_library_error().chars);
    for (int major = (int)td_min(newest, TD_NEWEST_CUDA); !library && major >= TD_OLDEST_CUDA; major--)
        library = td_find_in_toolkit("nvrtc", major);
    if (!library)
        return td_fail(ctx, TIDE_UNAVAILABLE,
                       "NVRTC, the CUDA toolkit's compiler, was not found: this driver needs %s%s. "
                       "Install it, or set CUDA_HOME or TIDE_NVRTC",
                       td_toolkit_file("nvrtc", (int)td_min(newest, TD_NEWEST_CUDA)).chars,
                       newest > TD_OLDEST_CUDA ? " or 12" : "");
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
        return td_fail_memory(ctx);
    *ctx->cuda = cuda;
    return TIDE_OK;
}

tide_status tide_cuda_device_count(tide_context *ctx, int *count)
{
    TD_TRY(td_cuda_load(ctx));
    *count = ctx->cuda->device_count;
    return TIDE_OK;
}
