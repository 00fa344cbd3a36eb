/* What kernels compute, and how they fail. */
#include <fenv.h>

#include "harness.h"
#include "kernels.h"

enum { BLOCKS = 6, INPUTS = BLOCKS * 256 };

/* Runs a kernel on the input 0, 1, 2, ... and an output of zeros. */
static void run(kernel_name name, unsigned blocks, unsigned threads, int n, int *out, size_t size)
{
    gpu g = open_gpu(0);
    int in[INPUTS];
    for (int i = 0; i < INPUTS; i++)
        in[i] = i;
    memset(out, 0, size);
    parameters p = {allocate(g, sizeof in), allocate(g, size), n};
    OK(cuMemcpyHtoDAsync_v2(p.in, in, sizeof in, g.stream));
    OK(cuMemcpyHtoDAsync_v2(p.out, out, size, g.stream));
    OK(launch(g, load(kernels[name]), blocks, threads, p));
    OK(cuMemcpyDtoHAsync_v2(out, p.out, size, g.stream));
}

static int correct_sums(kernel_name name, int n)
{
    int sums[BLOCKS], correct = 0;
    run(name, BLOCKS, 256, n, sums, sizeof sums);
    for (int block = 0; block < BLOCKS; block++)
        correct += sums[block] == block * 256 * 256 + 255 * 256 / 2;
    return correct;
}

static void every_thread_runs_once(void)
{
    gpu g = open_gpu(0);
    int out[2 * 3 * 4 * 5 * 6 * 7] = {0};
    parameters p = {.out = allocate(g, sizeof out)};
    OK(cuMemcpyHtoDAsync_v2(p.out, out, sizeof out, g.stream));
    OK(cuLaunchKernel(load(kernels[INDEX]), 2, 3, 4, 5, 6, 7, 0, g.stream, (void *[]){&p}, NULL));
    OK(cuMemcpyDtoHAsync_v2(out, p.out, sizeof out, g.stream));
    for (int i = 0; i < (int)(sizeof out / sizeof *out); i++)
        CHECK(out[i] == i + 1);
}

static void a_shared_memory_reduction_is_right(void)
{
    CHECK(correct_sums(SHARED_SUM, 1) == BLOCKS);
}

static void a_missing_barrier_shows(void)
{
    CHECK(correct_sums(SHARED_SUM, 0) == 0);
}

static void a_shuffle_reduction_is_right(void)
{
    CHECK(correct_sums(SHUFFLE_SUM, 0) == BLOCKS);
}

static void shuffles_respect_width_and_mask(void)
{
    int out[96];
    run(SHUFFLE_EDGES, 1, 32, 0, out, sizeof out);
    for (int t = 0; t < 32; t++) {
        CHECK(out[t] == (t % 8 < 5 ? t + 3 : t));
        CHECK(out[32 + t] == (t & 8 ? t - 8 : t));
        CHECK(t == 15 ? out[64 + t] > 32 : out[64 + t] == (t == 31 ? 31 : t + 1));
    }
}

static void shared_memory_is_garbage_in_every_block(void)
{
    int out[BLOCKS];
    run(SHARED_GARBAGE, BLOCKS, 1, 1, out, sizeof out);
    for (int block = 0; block < BLOCKS; block++)
        CHECK(out[block] != 0);
}

static void arithmetic_is_ieee_whatever_the_hosts_mode(void)
{
    int out[6];
    OK(fesetround(FE_UPWARD));
    run(ARITHMETIC, 1, 1, 1, out, sizeof out);
    CHECK(fegetround() == FE_UPWARD);
    CHECK(out[0] == 0x3f800000);
    CHECK(out[1] == 0 && out[2] == 0x33800000); /* Only the explicit fma keeps the product's last 2^-24. */
    CHECK(out[3] == 33 && out[4] == 0x40000000 && out[5] == 48);
}

/* The launch succeeds, the wait reports the failure, and the context stays broken until its last release. */
static void check_failure(kernel_name name, unsigned threads, int n, CUresult code, const char *words)
{
    gpu g = open_gpu(0);
    CUdeviceptr freed = allocate(g, 1024), out = allocate(g, 1024);
    OK(cuMemFreeAsync(freed, g.stream));
    CUfunction function = load(kernels[name]);
    BREAKS(launch(g, function, 1, threads, (parameters){n == 8 ? freed : 0, out, n}), 0, words);
    OK(launch(g, function, 1, threads, (parameters){0}));
    CHECK(cuStreamSynchronize(g.stream) == code);
    CHECK(launch(g, function, 1, threads, (parameters){0}) == code);
    CHECK(cuMemFreeAsync(out, g.stream) == code && counters().allocations == 0);
    OK(cuCtxPopCurrent_v2(NULL));
    OK(cuDevicePrimaryCtxRelease_v2(g.device));
}

static void bad_barriers_and_shuffles_fail(void)
{
    check_failure(MISBEHAVE, 64, 0, CUDA_ERROR_LAUNCH_FAILED, "barrier");
    check_failure(MISBEHAVE, 32, 1, CUDA_ERROR_LAUNCH_FAILED, "lane 20 has exited");
    check_failure(MISBEHAVE, 32, 2, CUDA_ERROR_LAUNCH_FAILED, "lane 5 does not take part");
    check_failure(MISBEHAVE, 32, 3, CUDA_ERROR_LAUNCH_FAILED, "its own shuffle mask");
    check_failure(MISBEHAVE, 32, 4, CUDA_ERROR_LAUNCH_FAILED, "width of 12");
    check_failure(MISBEHAVE, 40, 5, CUDA_ERROR_LAUNCH_FAILED, "lane 8 does not take part");
}

static void a_kernel_cannot_use_freed_memory(void)
{
    check_failure(MISBEHAVE, 64, 8, CUDA_ERROR_ILLEGAL_ADDRESS, "freed");
    CHECK(correct_sums(SHUFFLE_SUM, 0) == BLOCKS);
}

static void a_misaligned_load_is_caught(void)
{
    check_failure(MISBEHAVE, 1, 6, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned");
}

/* Clang does not check the alignment of a struct that is copied whole. */
#ifndef __clang__
static void a_misaligned_vector_load_is_caught(void)
{
    check_failure(MISBEHAVE, 1, 9, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned");
}

static void a_misaligned_vector_store_is_caught(void)
{
    check_failure(MISBEHAVE, 1, 10, CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned");
}
#endif

static void a_write_past_the_end_is_caught(void)
{
    check_failure(POKE, 1, 256, CUDA_ERROR_ILLEGAL_ADDRESS, "outside");
}

static void a_write_before_the_start_is_caught(void)
{
    check_failure(POKE, 1, -1, CUDA_ERROR_ILLEGAL_ADDRESS, "outside");
}

#if SIM_ASAN
static void a_shared_memory_overrun_is_caught(void)
{
    int out;
    run(MISBEHAVE, 1, 9, 7, &out, sizeof out);
}
#endif

static void an_injected_fault_is_asynchronous_and_breaks_no_rule(void)
{
    gpu g = open_gpu(0);
    parameters p = {.out = allocate(g, 4)};
    tide_simulator_fault_next_kernel(0);
    OK(launch(g, load(kernels[POKE]), 1, 1, p));
    int value;
    CHECK(cuMemcpyDtoHAsync_v2(&value, p.out, 4, g.stream) == CUDA_ERROR_ILLEGAL_ADDRESS);
    CHECK(cuStreamSynchronize(g.stream) == CUDA_ERROR_ILLEGAL_ADDRESS && counters().violations == 0);
}

const test execution_tests[] = {
    TEST(every_thread_runs_once),
    TEST(a_shared_memory_reduction_is_right),
    TEST(a_missing_barrier_shows),
    TEST(a_shuffle_reduction_is_right),
    TEST(shuffles_respect_width_and_mask),
    TEST(shared_memory_is_garbage_in_every_block),
    TEST(arithmetic_is_ieee_whatever_the_hosts_mode),
    TEST(bad_barriers_and_shuffles_fail),
    TEST(a_kernel_cannot_use_freed_memory),
    TEST_WITH(a_misaligned_load_is_caught, NULL, SIM_UBSAN ? "misaligned address" : NULL),
#ifndef __clang__
    TEST_WITH(a_misaligned_vector_load_is_caught, NULL, SIM_UBSAN ? "misaligned address" : NULL),
    TEST_WITH(a_misaligned_vector_store_is_caught, NULL, SIM_UBSAN ? "misaligned address" : NULL),
#endif
    TEST_WITH(a_write_past_the_end_is_caught, NULL, SIM_ASAN ? "AddressSanitizer" : NULL),
    TEST_WITH(a_write_before_the_start_is_caught, NULL, SIM_ASAN ? "AddressSanitizer" : NULL),
#if SIM_ASAN
    TEST_WITH(a_shared_memory_overrun_is_caught, NULL, "global-buffer-overflow"),
#endif
    TEST(an_injected_fault_is_asynchronous_and_breaks_no_rule),
    {0},
};
