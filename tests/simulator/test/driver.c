/* The rules of the host interface. */
#include <pthread.h>
#include <stdio.h>

#include "harness.h"
#include "kernels.h"

static void init_comes_first(void)
{
    int count;
    BREAKS(cuDeviceGetCount(&count), CUDA_ERROR_NOT_INITIALIZED, "cuInit");
    BREAKS(cuInit(1), CUDA_ERROR_INVALID_VALUE, "flags");
    OK(cuInit(0));
    CHECK(cuDeviceGetCount(&count) == 0 && count == 2);
    BREAKS(cuDeviceGet(&count, 2), CUDA_ERROR_INVALID_DEVICE, "no device 2");
}

static void it_says_what_it_is(void)
{
    char name[64];
    const char *text;
    int major, minor;
    OK(cuInit(0));
    CHECK(cuDeviceGetName(name, sizeof name, 0) == 0 && strstr(name, "simulated"));
    CHECK(nvrtcVersion(&major, &minor) == 0 && major == 99);
    CHECK(cuGetErrorName(700, &text) == 0 && strcmp(text, "CUDA_ERROR_ILLEGAL_ADDRESS") == 0);
    CHECK(cuGetErrorString(12345, &text) == CUDA_ERROR_INVALID_VALUE && !text);
    CHECK(strcmp(nvrtcGetErrorString(6), "NVRTC_ERROR_COMPILATION") == 0);
}

static void calls_need_a_live_current_context(void)
{
    gpu g = open_gpu(0);
    CUcontext popped;
    CHECK(cuCtxPopCurrent_v2(&popped) == 0 && popped == g.context);
    BREAKS(cuStreamSynchronize(g.stream), CUDA_ERROR_INVALID_CONTEXT, "no current context");
    BREAKS(cuCtxPopCurrent_v2(NULL), CUDA_ERROR_INVALID_CONTEXT, "no current context");
    OK(cuCtxPushCurrent_v2(g.context));
    BREAKS(cuDevicePrimaryCtxRelease_v2(0), 0, "1 streams");
    BREAKS(cuStreamSynchronize(NULL), CUDA_ERROR_CONTEXT_IS_DESTROYED, "released");
    BREAKS(cuDevicePrimaryCtxRelease_v2(0), CUDA_ERROR_INVALID_CONTEXT, "not retained");
    BREAKS(cuCtxPushCurrent_v2(g.context), CUDA_ERROR_INVALID_CONTEXT, "not retained");
}

static void things_stay_with_their_device(void)
{
    gpu first = open_gpu(0);
    CUfunction function = load(kernels[POKE]);
    CUdeviceptr address = allocate(first, 4);
    gpu second = open_gpu(1);
    int value = 0;
    BREAKS(cuStreamSynchronize(first.stream), CUDA_ERROR_INVALID_HANDLE, "another context");
    BREAKS(launch(second, function, 1, 1, (parameters){0}), CUDA_ERROR_INVALID_HANDLE, "another context");
    BREAKS(cuMemAllocFromPoolAsync(&address, 4, first.pool, second.stream), CUDA_ERROR_INVALID_VALUE, "another device");
    BREAKS(cuMemcpyHtoDAsync_v2(address, &value, 4, second.stream), CUDA_ERROR_INVALID_VALUE, "another device");
    BREAKS(cuMemFreeAsync(address, second.stream), CUDA_ERROR_INVALID_VALUE, "another device");
    BREAKS(launch(second, load(kernels[POKE]), 1, 1, (parameters){.out = address}), 0, "another device");
    CHECK(cuStreamSynchronize(second.stream) == CUDA_ERROR_ILLEGAL_ADDRESS);
    OK(cuCtxPopCurrent_v2(NULL));
    OK(cuStreamSynchronize(first.stream));
}

static void stale_handles_are_refused(void)
{
    gpu g = open_gpu(0);
    char *image;
    size_t size;
    CUmodule module;
    CUfunction function;
    OK(compile(kernels[POKE], "sm_90", &image, &size));
    OK(cuModuleLoadData(&module, image));
    BREAKS(cuModuleGetFunction(&function, module, "other"), CUDA_ERROR_NOT_FOUND, "other");
    OK(cuModuleGetFunction(&function, module, "tide_kernel"));
    OK(cuModuleUnload(module));
    BREAKS(cuModuleUnload(module), CUDA_ERROR_INVALID_HANDLE, "not live");
    BREAKS(launch(g, function, 1, 1, (parameters){0}), CUDA_ERROR_INVALID_HANDLE, "not live");
    OK(cuStreamDestroy_v2(g.stream));
    BREAKS(cuStreamDestroy_v2(g.stream), CUDA_ERROR_INVALID_HANDLE, "not live");
    OK(cuMemPoolDestroy(g.pool));
    BREAKS(cuMemPoolTrimTo(g.pool, 0), CUDA_ERROR_INVALID_VALUE, "not live");
}

static void memory_is_garbage_and_barely_aligned(void)
{
    gpu g = open_gpu(0);
    for (size_t size = 4; size < 5000; size *= 3) {
        CUdeviceptr address = allocate(g, size);
        float last = 0;
        OK(cuMemcpyDtoHAsync_v2(&last, address + size - 4, 4, g.stream));
        CHECK(address % 512 == 256 && last != last);
    }
}

static void copies_and_frees_need_a_live_allocation(void)
{
    gpu g = open_gpu(0);
    char host[16] = "";
    CUdeviceptr address = allocate(g, 10);
    OK(cuMemcpyHtoDAsync_v2(address + 2, host, 8, g.stream));
    BREAKS(cuMemcpyHtoDAsync_v2(address + 2, host, 9, g.stream), CUDA_ERROR_INVALID_VALUE, "within");
    BREAKS(cuMemcpyDtoHAsync_v2(host, address - 1, 2, g.stream), CUDA_ERROR_INVALID_VALUE, "within");
    BREAKS(cuMemcpyDtoHAsync_v2(host, (uintptr_t)host, 2, g.stream), CUDA_ERROR_INVALID_VALUE, "not a device");
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    BREAKS(cuMemcpyDtoHAsync_v2((void *)address, address, 2, g.stream), CUDA_ERROR_INVALID_VALUE, "not a host");
    BREAKS(cuMemFreeAsync(address + 1, g.stream), CUDA_ERROR_INVALID_VALUE, "start");
    OK(cuMemFreeAsync(address, g.stream));
    allocate(g, 10);
    BREAKS(cuMemFreeAsync(address, g.stream), CUDA_ERROR_INVALID_VALUE, "freed");
    BREAKS(cuMemcpyDtoHAsync_v2(host, address, 1, g.stream), CUDA_ERROR_INVALID_VALUE, "freed");
    BREAKS(cuMemAllocFromPoolAsync(&address, 0, g.pool, g.stream), CUDA_ERROR_INVALID_VALUE, "size is 0");
}

static void the_host_cannot_touch_device_memory(void)
{
    gpu g = open_gpu(0);
    CUdeviceptr address = allocate(g, 4);
    OK(launch(g, load(kernels[POKE]), 1, 1, (parameters){.out = address}));
    (void)fputs("reading on the host\n", stderr);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    (void)*(volatile int *)address;
}

static uint64_t pool_attribute(gpu g, CUmemPool_attribute attribute)
{
    uint64_t value;
    OK(cuMemPoolGetAttribute(g.pool, attribute, &value));
    return value;
}

static void a_pool_keeps_memory_up_to_its_threshold(void)
{
    gpu g = open_gpu(0);
    OK(cuMemPoolSetAttribute(g.pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &(uint64_t){4 << 20}));
    CUdeviceptr address = allocate(g, 8 << 20);
    CHECK(pool_attribute(g, CU_MEMPOOL_ATTR_USED_MEM_CURRENT) == 8 << 20);
    OK(cuMemFreeAsync(address, g.stream));
    OK(cuMemPoolTrimTo(g.pool, 0));
    CHECK(pool_attribute(g, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) == 8 << 20);
    OK(cuStreamSynchronize(g.stream));
    CHECK(pool_attribute(g, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) == 4 << 20);
    OK(cuMemPoolTrimTo(g.pool, 0));
    CHECK(pool_attribute(g, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) == 0);
    address = allocate(g, 4);
    OK(cuMemPoolDestroy(g.pool));
    OK(cuMemFreeAsync(address, g.stream));
}

static void launches_have_limits(void)
{
    gpu g = open_gpu(0);
    CUfunction function = load(kernels[SHARED_SUM]);
    const struct {
        unsigned n[7];
        const char *words;
    } cases[] = {
        {{0, 1, 1, 1, 1, 1, 0}, "grid"},
        {{1U << 31, 1, 1, 1, 1, 1, 0}, "grid"},
        {{1, 65536, 1, 1, 1, 1, 0}, "grid"},
        {{1, 1, 65536, 1, 1, 1, 0}, "grid"},
        {{1, 1, 1, 1, 0, 1, 0}, "block"},
        {{1, 1, 1, 33, 32, 1, 0}, "block"},
        {{1, 1, 1, 1, 1, 65, 0}, "block"},
        {{1, 1, 1, 257, 1, 1, 0}, "launch bound"},
        {{1, 1, 1, 1, 1, 1, 49152 - 1023}, "49153 bytes"},
    };
    void *arguments[] = {&(parameters){0}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const unsigned *n = cases[i].n;
        BREAKS(cuLaunchKernel(function, n[0], n[1], n[2], n[3], n[4], n[5], n[6], g.stream, arguments, NULL),
               CUDA_ERROR_INVALID_VALUE, cases[i].words);
    }
    BREAKS(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, g.stream, NULL, NULL), CUDA_ERROR_INVALID_VALUE,
           "kernelParams");
    CHECK(counters().launches == 0);
}

static void bad_programs_do_not_compile(void)
{
    char *image;
    size_t size;
    const char *const cases[][2] = {
        {KERNEL("", "nonsense();"), "nonsense"},
        {KERNEL("__device__ int missing();", "p.out[0] = missing();"), "missing"},
        {KERNEL("#include <stdint.h>", ""), "stdint.h"},
        {KERNEL("", "__shared__ char big[49153]; p.out[0] = big[t];"), "shared data"},
        {"struct P { char bytes[4097]; }; extern \"C\" __global__ void tide_kernel(const P p) {}", "4096"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        BREAKS(compile(cases[i][0], "sm_90", &image, &size), NVRTC_ERROR_COMPILATION, cases[i][1]);
    BREAKS(compile(kernels[POKE], "sm_91", &image, &size), NVRTC_ERROR_INVALID_OPTION, "sm_91");
    nvrtcProgram program;
    OK(nvrtcCreateProgram(&program, "", NULL, 0, NULL, NULL));
    BREAKS(nvrtcCompileProgram(program, 1, (const char *[]){"-G"}), NVRTC_ERROR_INVALID_OPTION, "-G");
    BREAKS(nvrtcCompileProgram(program, 1, (const char *[]){"--gpu-architecture=sm_90"}), NVRTC_ERROR_INVALID_OPTION,
           "fmad");
    char log[256];
    CHECK(nvrtcGetProgramLog(program, log) == 0 && nvrtcGetProgramLogSize(program, &size) == 0);
    CHECK(strstr(log, "missing") && size == strlen(log) + 1);
}

static void damaged_and_foreign_images_are_refused(void)
{
    open_gpu(0);
    char *image;
    size_t size;
    CUmodule module;
    OK(compile(kernels[POKE], "sm_90", &image, &size));
    for (size_t i = 0; i < size; i += i < 64 ? 1 : 97) {
        image[i] ^= 1;
        CHECK(cuModuleLoadData(&module, image) == CUDA_ERROR_INVALID_IMAGE);
        image[i] ^= 1;
    }
    OK(cuModuleLoadData(&module, image));
    OK(compile(kernels[POKE], "sm_75", &image, &size));
    CHECK(cuModuleLoadData(&module, image) == CUDA_ERROR_NO_BINARY_FOR_GPU);
    CHECK(counters().violations == 0);
}

static void *work_on_another_thread(void *function)
{
    CUcontext context;
    CHECK(cuCtxGetCurrent(&context) == 0 && !context);
    gpu g = open_gpu(0);
    int ones[256], sum;
    for (int round = 0; round < 20; round++) {
        for (int i = 0; i < 256; i++)
            ones[i] = round;
        CUdeviceptr address = allocate(g, sizeof ones);
        OK(cuMemcpyHtoDAsync_v2(address, ones, sizeof ones, g.stream));
        OK(launch(g, function, 1, 256, (parameters){address, address, 1}));
        OK(cuMemcpyDtoHAsync_v2(&sum, address, sizeof sum, g.stream));
        CHECK(sum == 256 * round);
        OK(cuMemFreeAsync(address, g.stream));
    }
    close_gpu(g);
    return NULL;
}

static void host_threads_have_their_own_context_stacks(void)
{
    open_gpu(0);
    CUfunction function = load(kernels[SHARED_SUM]);
    pthread_t workers[3];
    for (int i = 0; i < 3; i++)
        OK(pthread_create(&workers[i], NULL, work_on_another_thread, function));
    for (int i = 0; i < 3; i++)
        OK(pthread_join(workers[i], NULL));
    CHECK(counters().launches == 60 && counters().context_depth == 1);
}

const test driver_tests[] = {
    TEST(init_comes_first),
    TEST(it_says_what_it_is),
    TEST(calls_need_a_live_current_context),
    TEST(things_stay_with_their_device),
    TEST(stale_handles_are_refused),
    TEST(memory_is_garbage_and_barely_aligned),
    TEST(copies_and_frees_need_a_live_allocation),
    TEST_WITH(the_host_cannot_touch_device_memory, NULL, "reading on the host"),
    TEST(a_pool_keeps_memory_up_to_its_threshold),
    TEST(launches_have_limits),
    TEST(bad_programs_do_not_compile),
    TEST(damaged_and_foreign_images_are_refused),
    TEST(host_threads_have_their_own_context_stacks),
    {0},
};
