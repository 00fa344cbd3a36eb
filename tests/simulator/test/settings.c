/* The environment variables and the functions of control.h. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "harness.h"
#include "kernels.h"

static void there_may_be_no_device(void)
{
    CHECK(cuInit(0) == CUDA_ERROR_NO_DEVICE);
}

static void memory_runs_out(void)
{
    gpu g = open_gpu(0);
    CUdeviceptr first = allocate(g, 3000), second;
    CHECK(cuMemAllocFromPoolAsync(&second, 3000, g.pool, g.stream) == CUDA_ERROR_OUT_OF_MEMORY);
    CHECK(cuMemAllocFromPoolAsync(&second, SIZE_MAX, g.pool, g.stream) == CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemFreeAsync(first, g.stream));
    allocate(g, 4096);
    CHECK(counters().violations == 0 && counters().bytes == 4096);
}

static void the_architecture_can_be_chosen(void)
{
    open_gpu(0);
    int minor;
    CHECK(cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 0) == 0 && minor == 6);
    char *image;
    size_t size;
    CUmodule module;
    OK(compile(kernels[POKE], "sm_80", &image, &size));
    OK(cuModuleLoadData(&module, image));
    OK(compile(kernels[POKE], "sm_89", &image, &size));
    CHECK(cuModuleLoadData(&module, image) == CUDA_ERROR_NO_BINARY_FOR_GPU);
}

static void the_nth_call_fails(void)
{
    gpu g = open_gpu(0);
    CUdeviceptr address = allocate(g, 4);
    CHECK(cuMemAllocFromPoolAsync(&address, 4, g.pool, g.stream) == CUDA_ERROR_OUT_OF_MEMORY);
    allocate(g, 4);
    CHECK(tide_simulator_calls("cuMemAllocFromPoolAsync") == 3 && counters().allocations == 2);
}

static void the_stub_library_can_be_imitated(void)
{
    const char *name;
    CHECK(cuInit(0) == 34 && cuInit(0) == 34 && cuGetErrorName(34, &name) == 34);
    tide_simulator_disarm();
    OK(cuInit(0));
}

static void a_failure_of_any_call_spares_releases(void)
{
    gpu g = open_gpu(0);
    CHECK(!tide_simulator_fail("cuNonsense", 1, 0) && tide_simulator_fail(NULL, 2, 801));
    OK(cuMemFreeAsync(allocate(g, 4), g.stream));
    CHECK(!tide_simulator_fired());
    CHECK(cuStreamSynchronize(g.stream) == 801 && tide_simulator_fired());
    CHECK(tide_simulator_fail("cuStreamDestroy", 1, 0));
    CHECK(cuStreamDestroy_v2(g.stream) == CUDA_ERROR_UNKNOWN && counters().streams == 0);
}

static void a_tidy_program_exits_cleanly(void)
{
    gpu g = open_gpu(0);
    CHECK(tide_simulator_fail("cuStreamSynchronize", 1, 0) && cuStreamSynchronize(g.stream) != 0);
    close_gpu(g);
}

static void a_leak_fails_the_process(void)
{
    gpu g = open_gpu(0);
    allocate(g, 12);
    close_gpu(g);
}

static void a_broken_rule_fails_the_process(void)
{
    BREAKS(cuInit(1), CUDA_ERROR_INVALID_VALUE, "flags");
}

static void a_bad_setting_fails_the_process(void)
{
    OK(cuInit(0));
}

/* Damages or removes each file in a folder. */
static void spoil(const char *path, bool remove_them)
{
    DIR *folder = opendir(path);
    CHECK(folder != NULL);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_name[0] == '.')
            continue;
        OK(remove_them ? unlinkat(dirfd(folder), entry->d_name, 0)
                       : close(openat(dirfd(folder), entry->d_name, O_WRONLY | O_TRUNC)));
    }
    if (folder)
        closedir(folder);
}

static void the_cache_saves_compiles_and_survives_damage(void)
{
    char folder[] = P_tmpdir "/tide-simulator-test-XXXXXX";
    CHECK(mkdtemp(folder) != NULL);
    OK(setenv("TIDE_SIMULATOR_CACHE", folder, 1));
    open_gpu(0);
    load(kernels[POKE]);
    load(kernels[POKE]);
    CHECK(counters().compiles == 2 && counters().host_compiles == 1);
    spoil(folder, false);
    load(kernels[POKE]);
    CHECK(counters().host_compiles == 2);
    spoil(folder, true);
    OK(rmdir(folder));
}

const test settings_tests[] = {
    TEST_WITH(there_may_be_no_device, "TIDE_SIMULATOR_DEVICES=0", NULL),
    TEST_WITH(memory_runs_out, "TIDE_SIMULATOR_MEMORY=4096", NULL),
    TEST_WITH(the_architecture_can_be_chosen, "TIDE_SIMULATOR_ARCH=86", NULL),
    TEST_WITH(the_nth_call_fails, "TIDE_SIMULATOR_FAIL=cuMemAllocFromPoolAsync:2", NULL),
    TEST_WITH(the_stub_library_can_be_imitated, "TIDE_SIMULATOR_FAIL=cuInit:1:34", NULL),
    TEST(a_failure_of_any_call_spares_releases),
    TEST_WITH(a_tidy_program_exits_cleanly, "TIDE_SIMULATOR_STRICT=1", NULL),
    TEST_WITH(a_leak_fails_the_process, "TIDE_SIMULATOR_STRICT=1", "live bytes: 12"),
    TEST_WITH(a_broken_rule_fails_the_process, "TIDE_SIMULATOR_STRICT=1", "rules broken: 1"),
    TEST_WITH(a_bad_setting_fails_the_process, "TIDE_SIMULATOR_FAIL=cuInit", "cannot use"),
    TEST(the_cache_saves_compiles_and_survives_damage),
    {0},
};
