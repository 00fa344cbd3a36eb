#include "cuda/compile.h"

#include <stdio.h>

#include "core/context.h"
#include "core/environment.h"

tide_status td_choose_architecture(tide_context *ctx, const td_nvrtc *nvrtc, int capability, int *architecture)
{
    enum { MOST = 256 };
    int count = 0, known[MOST], result = nvrtc->nvrtcGetNumSupportedArchs(&count);
    count = count <= MOST ? count : 0;
    if (result == 0 && count > 0)
        result = nvrtc->nvrtcGetSupportedArchs(known);
    if (result != 0)
        return td_fail(ctx, TIDE_UNAVAILABLE, "NVRTC did not list its architectures: %s",
                       nvrtc->nvrtcGetErrorString(result));
    *architecture = 0;
    for (int i = 0; i < count; i++)
        if ((known[i] == capability || known[i] == capability / 10 * 10) && known[i] > *architecture)
            *architecture = known[i];
    if (*architecture == 0)
        return td_fail(ctx, TIDE_UNAVAILABLE,
                       "NVRTC %d.%d cannot compile for this GPU, which is sm_%d; set TIDE_NVRTC to one that can",
                       nvrtc->major, nvrtc->minor, capability);
    return TIDE_OK;
}

enum { NVRTC_OUT_OF_MEMORY = 1 };

/* Fetches the program's cubin or log. Gives NVRTC's result. */
static int fetch(td_heap *heap, td_handle program, int (*get_size)(td_handle, size_t *), int (*get)(td_handle, char *),
                 td_bytes *bytes)
{
    int result = get_size(program, &bytes->size);
    bytes->data = result == 0 ? td_calloc(heap, bytes->size + 1, 1) : NULL;
    if (result == 0)
        result = bytes->data ? get(program, bytes->data) : NVRTC_OUT_OF_MEMORY;
    if (result != 0) {
        td_free(bytes->data);
        bytes->data = NULL;
    }
    return result;
}

typedef struct compilation {
    const td_nvrtc *nvrtc;
    td_handle program;
    const char *const *options;
    int option_count, result;
} compilation;

/* NVRTC rounds the source's constants as the calling thread would. */
static void run_compiler(void *argument)
{
    compilation *c = argument;
    td_environment host = td_enter_environment();
    c->result = c->nvrtc->nvrtcCompileProgram(c->program, c->option_count, c->options);
    td_leave_environment(&host);
}

tide_status td_compile(tide_context *ctx, const td_nvrtc *nvrtc, int architecture, const char *source, td_bytes *cubin,
                       td_bytes *log)
{
    /* A cubin, since PTX would need a driver as new as the toolkit. No contraction, so results match the CPU's. */
    char target[48];
    (void)snprintf(target, sizeof target, "--gpu-architecture=sm_%d", architecture);
    const char *const options[] = {target, "--fmad=false", "--std=c++17", "--ptxas-options=-v"};
    td_handle program;
    td_bytes said = {0};
    int result = nvrtc->nvrtcCreateProgram(&program, source, "tide.cu", 0, NULL, NULL);
    if (result == 0) {
        compilation c = {nvrtc, program, options, log ? 4 : 3, 0};
        td_call_keeping_signals(run_compiler, &c);
        result = c.result;
        if (result != 0 || log)
            fetch(ctx->heap, program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog, &said);
        result = result ? result : fetch(ctx->heap, program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN, cubin);
        nvrtc->nvrtcDestroyProgram(&program);
    }
    tide_status status = TIDE_OK;
    if (result == NVRTC_OUT_OF_MEMORY)
        status = td_fail(ctx, TIDE_OUT_OF_MEMORY, "out of memory while NVRTC compiled a kernel");
    else if (result != 0)
        status = td_fail(ctx, TIDE_DEVICE_FAILED, "NVRTC could not compile a kernel for sm_%d: %s%s%s", architecture,
                         nvrtc->nvrtcGetErrorString(result), said.data && *said.data ? "\n" : "",
                         said.data ? said.data : "");
    if (status == TIDE_OK && log)
        *log = said;
    else
        td_free(said.data);
    return status;
}
