#include "harness.h"

#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CHECK_FAILED = 99 };

static int64_t violations_before;

void check(bool holds, const char *text, const char *file, int line)
{
    if (holds)
        return;
    (void)fprintf(stderr, "%s:%d: %s\n", file, line, text);
    _exit(CHECK_FAILED);
}

tide_simulator_counters counters(void)
{
    tide_simulator_counters now;
    tide_simulator_read_counters(&now);
    return now;
}

void expect_violation(void)
{
    violations_before = counters().violations;
}

bool saw_violation(const char *words)
{
    return counters().violations == violations_before + 1 && strstr(tide_simulator_last_violation(), words);
}

gpu open_gpu(int ordinal)
{
    gpu g;
    OK(cuInit(0));
    OK(cuDeviceGet(&g.device, ordinal));
    OK(cuDevicePrimaryCtxRetain(&g.context, g.device));
    OK(cuCtxPushCurrent_v2(g.context));
    OK(cuStreamCreate(&g.stream, CU_STREAM_NON_BLOCKING));
    CUmemPoolProps properties = {.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                 .location = {CU_MEM_LOCATION_TYPE_DEVICE, g.device}};
    OK(cuMemPoolCreate(&g.pool, &properties));
    return g;
}

void close_gpu(gpu g)
{
    OK(cuMemPoolDestroy(g.pool));
    OK(cuStreamDestroy_v2(g.stream));
    OK(cuCtxPopCurrent_v2(NULL));
    OK(cuDevicePrimaryCtxRelease_v2(g.device));
}

CUdeviceptr allocate(gpu g, size_t size)
{
    CUdeviceptr address;
    OK(cuMemAllocFromPoolAsync(&address, size, g.pool, g.stream));
    return address;
}

nvrtcResult compile(const char *source, const char *architecture, char **image, size_t *size)
{
    static _Thread_local char buffer[256 << 10];
    char option[64];
    (void)snprintf(option, sizeof option, "--gpu-architecture=%s", architecture);
    nvrtcProgram program;
    OK(nvrtcCreateProgram(&program, source, "test.cu", 0, NULL, NULL));
    nvrtcResult result = nvrtcCompileProgram(program, 3, (const char *[]){option, "--fmad=false", "--std=c++17"});
    OK(nvrtcGetCUBINSize(program, size));
    CHECK(*size < sizeof buffer);
    *image = buffer + 1; /* An image need not be aligned. */
    OK(nvrtcGetCUBIN(program, *image));
    OK(nvrtcDestroyProgram(&program));
    return result;
}

CUfunction load(const char *source)
{
    char *image;
    size_t size;
    CUmodule module;
    CUfunction function;
    OK(compile(source, "sm_90", &image, &size));
    OK(cuModuleLoadData(&module, image));
    OK(cuModuleGetFunction(&function, module, "tide_kernel"));
    return function;
}

CUresult launch(gpu g, CUfunction function, unsigned blocks, unsigned threads, parameters p)
{
    return cuLaunchKernel(function, blocks, 1, 1, threads, 1, 1, 0, g.stream, (void *[]){&p}, NULL);
}

static bool passes(const char *program, const test *t)
{
    FILE *log = tmpfile();
    if (!log)
        return false;
    (void)fflush(stdout);
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(log), STDERR_FILENO);
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        if (t->setting)
            putenv(t->setting);
        execlp(program, program, t->name, (char *)NULL);
        _exit(CHECK_FAILED);
    }
    int status = 0;
    bool ran = child > 0 && waitpid(child, &status, 0) == child;
    char output[8192] = "";
    ran = ran && pread(fileno(log), output, sizeof output - 1, 0) >= 0;
    (void)fclose(log);
    bool died = status != 0 && !(WIFEXITED(status) && WEXITSTATUS(status) == CHECK_FAILED);
    bool passed = ran && (t->death ? died && strstr(output, t->death) : status == 0);
    if (!passed)
        printf("FAILED %s (wait status %#x)\n%s\n", t->name, (unsigned)status, output);
    return passed;
}

int main(int argc, char **argv)
{
    const test *const suites[] = {driver_tests, execution_tests, settings_tests, NULL};
    const char *const settings[] = {"TIDE_SIMULATOR_DEVICES", "TIDE_SIMULATOR_MEMORY", "TIDE_SIMULATOR_ARCH",
                                    "TIDE_SIMULATOR_FAIL",    "TIDE_SIMULATOR_STRICT", NULL};
    for (const char *const *name = settings; argc == 1 && *name; name++)
        unsetenv(*name);
    int passed = 0, failed = 0;
    for (const test *const *suite = suites; *suite; suite++)
        for (const test *t = *suite; t->name; t++) {
            if (argc == 1) {
                ++*(passes(argv[0], t) ? &passed : &failed);
            } else if (strcmp(argv[1], t->name) == 0) {
                t->run();
                return 0;
            }
        }
    printf("%d passed, %d failed\n", passed, failed);
    return failed > 0 || passed == 0;
}
