/* NVRTC's entry points. */
#include <stdlib.h>
#include <string.h>

#include "call.h"
#include "compiler.h"
#include "handle.h"

/* No real NVRTC has this version, so a cache keyed by it keeps simulated cubins apart. */
enum { VERSION_MAJOR = 99, VERSION_MINOR = 0 };

static const int ARCHITECTURES[] = {75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121};

typedef struct {
    sim_object object;
    char *source, *name, *log;
    sim_image_header *image;
} sim_program;

static nvrtcResult give(void *out, const void *value, size_t size)
{
    if (!out)
        return sim_violation(NVRTC_ERROR_INVALID_INPUT, "the result pointer is null");
    if (size)
        memcpy(out, value, size);
    return NVRTC_SUCCESS;
}

static nvrtcResult get_version(int *major, int *minor)
{
    nvrtcResult error = give(major, &(int){VERSION_MAJOR}, sizeof(int));
    return error ? error : give(minor, &(int){VERSION_MINOR}, sizeof(int));
}

static sim_program *find_program(nvrtcProgram handle)
{
    sim_program *program = sim_object_find(handle, KIND_PROGRAM);
    if (!program)
        sim_violation(0, "the program is not live");
    return program;
}

static void free_program(sim_program *program)
{
    free(program->source);
    free(program->name);
    free(program->log);
    free(program->image);
    sim_object_free(&program->object);
    sim_counters.programs--;
}

static nvrtcResult create(nvrtcProgram *handle, const char *source, const char *name, bool has_headers)
{
    if (!handle)
        return sim_violation(NVRTC_ERROR_INVALID_PROGRAM, "the result pointer is null");
    if (!source || has_headers)
        return sim_violation(NVRTC_ERROR_INVALID_INPUT, "a program needs a source, and headers are not simulated");
    sim_program *program = sim_object_new(KIND_PROGRAM, NULL, sizeof *program);
    if (!program)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    sim_counters.programs++;
    program->source = strdup(source);
    program->name = strdup(name && *name ? name : "default_program");
    if (!program->source || !program->name) {
        free_program(program);
        return NVRTC_ERROR_OUT_OF_MEMORY;
    }
    *handle = sim_handle(&program->object, KIND_PROGRAM);
    return NVRTC_SUCCESS;
}

static nvrtcResult destroy(nvrtcProgram *handle)
{
    sim_program *program = find_program(handle ? *handle : NULL);
    if (!handle || !program)
        return NVRTC_ERROR_INVALID_PROGRAM;
    free_program(program);
    *handle = NULL;
    return NVRTC_SUCCESS;
}

/* Gives the supported architecture that the option names, or 0. */
static int architecture_of(const char *option)
{
    static const char prefix[] = "--gpu-architecture=sm_";
    if (strncmp(option, prefix, sizeof prefix - 1) != 0)
        return 0;
    char *end;
    long number = strtol(option + sizeof prefix - 1, &end, 10);
    for (size_t i = 0; i < SIM_COUNT(ARCHITECTURES); i++)
        if (!*end && number == ARCHITECTURES[i])
            return ARCHITECTURES[i];
    return 0;
}

static nvrtcResult refuse_option(sim_program *program, const char *problem, const char *option)
{
    program->log = strdup(problem);
    return sim_violation(NVRTC_ERROR_INVALID_OPTION, "%s: %s", problem, option);
}

static nvrtcResult compile(sim_program *program, int option_count, const char *const *options)
{
    if (!program)
        return NVRTC_ERROR_INVALID_PROGRAM;
    if (option_count < 0 || (option_count > 0 && !options))
        return sim_violation(NVRTC_ERROR_INVALID_INPUT, "the options are missing");
    free(program->log);
    free(program->image);
    program->log = NULL;
    program->image = NULL;
    int architecture = 0;
    bool contracts = true;
    for (int i = 0; i < option_count; i++) {
        const char *option = options[i] ? options[i] : "(null)";
        if (architecture_of(option))
            architecture = architecture_of(option);
        else if (strcmp(option, "--fmad=false") == 0)
            contracts = false;
        else if (strcmp(option, "--std=c++17") != 0)
            return refuse_option(program, "unknown option or unsupported architecture", option);
    }
    /* Without the first, the real NVRTC gives no cubin; without the second, it gives other bits than the simulator. */
    if (!architecture || contracts)
        return refuse_option(program, "an option is missing",
                             architecture ? "--fmad=false" : "--gpu-architecture=sm_NN");
    nvrtcResult result = sim_compile(program->source, program->name, architecture, &program->image, &program->log);
    if (result == NVRTC_ERROR_COMPILATION)
        return sim_violation(result, "%s does not compile: %s", program->name, program->log ? program->log : "");
    sim_counters.compiles += result == NVRTC_SUCCESS;
    return result;
}

static nvrtcResult get_log(const sim_program *program, bool only_size, void *out)
{
    if (!program)
        return NVRTC_ERROR_INVALID_PROGRAM;
    const char *log = program->log ? program->log : "";
    size_t size = strlen(log) + 1;
    return only_size ? give(out, &size, sizeof size) : give(out, log, size);
}

static nvrtcResult get_cubin(const sim_program *program, bool only_size, void *out)
{
    if (!program)
        return NVRTC_ERROR_INVALID_PROGRAM;
    size_t size = program->image ? sizeof *program->image + program->image->size : 0;
    return only_size ? give(out, &size, sizeof size) : give(out, program->image, size);
}

const char *nvrtcGetErrorString(nvrtcResult result)
{
    (void)SIM_CALL(nvrtcGetErrorString, 0);
    switch (result) {
#define NVRTC_RESULT(name, value) \
    case name:                    \
        return #name;
#include "constants.def"
    default:
        return "NVRTC_ERROR unknown";
    }
}

nvrtcResult nvrtcVersion(int *major, int *minor)
{
    return SIM_CALL(nvrtcVersion, get_version(major, minor));
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count)
{
    return SIM_CALL(nvrtcGetNumSupportedArchs, give(count, &(int){SIM_COUNT(ARCHITECTURES)}, sizeof(int)));
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures)
{
    return SIM_CALL(nvrtcGetSupportedArchs, give(architectures, ARCHITECTURES, sizeof ARCHITECTURES));
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *name, int header_count,
                               const char *const *headers, const char *const *header_names)
{
    (void)headers;
    (void)header_names;
    return SIM_CALL(nvrtcCreateProgram, create(program, source, name, header_count != 0));
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program)
{
    return SIM_CALL(nvrtcDestroyProgram, destroy(program));
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int option_count, const char *const *options)
{
    return SIM_CALL(nvrtcCompileProgram, compile(find_program(program), option_count, options));
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram program, size_t *size)
{
    return SIM_CALL(nvrtcGetProgramLogSize, get_log(find_program(program), true, size));
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram program, char *text)
{
    return SIM_CALL(nvrtcGetProgramLog, get_log(find_program(program), false, text));
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size)
{
    return SIM_CALL(nvrtcGetCUBINSize, get_cubin(find_program(program), true, size));
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *cubin)
{
    return SIM_CALL(nvrtcGetCUBIN, get_cubin(find_program(program), false, cubin));
}
