#include "compiler.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "file.h"
#include "kernel.h"
#include "toolchain.h"

uint64_t sim_toolchain(void)
{
    return SIM_TOOLCHAIN_HASH;
}

/* A sanitizer's runtime, preloaded for the program under test, would slow the compiler and report its leaks. */
static char **environment_without_preload(void)
{
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **variables = calloc(count + 1, sizeof *variables);
    for (size_t i = 0; variables && i < count; i++)
        if (strncmp(environ[i], "LD_PRELOAD=", strlen("LD_PRELOAD=")) != 0)
            variables[kept++] = environ[i];
    return variables;
}

static nvrtcResult run_compiler(char *source_path, char *object_path, const char *log_path)
{
    char *arguments[] = {SIM_COMPILE_COMMAND, source_path, "-o", object_path, NULL};
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    char **variables = environment_without_preload();
    pid_t child = 0;
    bool started = variables && posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log_path, O_WRONLY, 0) == 0 &&
                   posix_spawn(&child, arguments[0], &actions, NULL, arguments, variables) == 0;
    posix_spawn_file_actions_destroy(&actions);
    free(variables);
    if (!started)
        return sim_violation(NVRTC_ERROR_INTERNAL_ERROR, "cannot run %s", arguments[0]);
    sim_counters.host_compiles++;
    int status;
    while (waitpid(child, &status, 0) < 0)
        if (errno != EINTR)
            return sim_violation(NVRTC_ERROR_INTERNAL_ERROR, "cannot wait for %s", arguments[0]);
    return status == 0 ? NVRTC_SUCCESS : NVRTC_ERROR_COMPILATION;
}

static nvrtcResult build(const char *text, int architecture, sim_image_header **image, char **log)
{
    enum { SOURCE, OBJECT, LOG, FILES };
    sim_path paths[FILES];
    int made = 0;
    while (made < FILES && sim_write_new_file(NULL, text, made == SOURCE ? strlen(text) : 0, &paths[made]))
        made++;
    nvrtcResult result;
    size_t size;
    if (made == FILES) {
        result = run_compiler(paths[SOURCE].chars, paths[OBJECT].chars, paths[LOG].chars);
        *log = sim_read_file(paths[LOG].chars, &size);
    } else {
        result = sim_violation(NVRTC_ERROR_INTERNAL_ERROR, "cannot write %s", paths[made].chars);
    }
    if (!result) {
        char *object = sim_read_file(paths[OBJECT].chars, &size);
        *image = object ? sim_image_new(object, size, architecture, sim_toolchain()) : NULL;
        result = *image ? NVRTC_SUCCESS : NVRTC_ERROR_OUT_OF_MEMORY;
        free(object);
    }
    while (made > 0)
        unlink(paths[--made].chars);
    return result;
}

/* Finds what the real assembler would: an undefined function, or too much shared memory. */
static nvrtcResult inspect(const sim_image_header *image, char **log)
{
    sim_kernel kernel;
    const char *problem = sim_kernel_load(&kernel, image + 1, image->size);
    if (!problem) {
        if (kernel.shared_bytes > MAX_SHARED_BYTES)
            problem = "tide_kernel uses too much shared data: the limit is 49152 bytes";
        sim_kernel_unload(&kernel);
    }
    if (!problem)
        return NVRTC_SUCCESS;
    free(*log);
    *log = strdup(problem);
    return NVRTC_ERROR_COMPILATION;
}

static sim_image_header *read_cached(const char *path)
{
    size_t size;
    sim_image_header header;
    void *image = sim_read_file(path, &size);
    if (image && sim_image_check(image, size, &header))
        return image;
    free(image);
    return NULL;
}

/* Renaming shows other processes the whole file or none. A cache that cannot be written only costs time. */
static void write_cached(const char *folder, const char *path, const sim_image_header *image)
{
    sim_path draft;
    (void)snprintf(draft.chars, sizeof draft.chars, "%s/", folder);
    for (char *slash = strchr(draft.chars + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = 0;
        mkdir(draft.chars, 0777);
        *slash = '/';
    }
    if (sim_write_new_file(folder, image, sizeof *image + image->size, &draft) && rename(draft.chars, path) != 0)
        unlink(draft.chars);
}

nvrtcResult sim_compile(const char *source, const char *name, int architecture, sim_image_header **image, char **log)
{
    char *text;
    int length = asprintf(&text, "#define __CUDA_ARCH__ %d0\n%s\n#line 1 \"%.*s\"\n%s\n#line 1 \"epilogue\"\n%s",
                          architecture, SIM_PRELUDE, (int)strcspn(name, "\"\\\n"), name, source, SIM_EPILOGUE);
    if (length < 0)
        return NVRTC_ERROR_OUT_OF_MEMORY;
    const char *folder = getenv("TIDE_SIMULATOR_CACHE");
    bool cached = folder && *folder;
    sim_path path;
    if (cached)
        (void)snprintf(path.chars, sizeof path.chars, "%s/%016" PRIx64 "-%x.image", folder,
                       sim_hash(sim_toolchain(), text, (size_t)length), (unsigned)length);
    *image = cached ? read_cached(path.chars) : NULL;
    nvrtcResult result = NVRTC_SUCCESS;
    if (!*image) {
        result = build(text, architecture, image, log);
        if (*image)
            result = inspect(*image, log);
        if (result) {
            free(*image);
            *image = NULL;
        } else if (cached && *image) {
            write_cached(folder, path.chars, *image);
        }
    }
    free(text);
    return result;
}
