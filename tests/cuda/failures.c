/* What happens when the driver or the compiler fails, and what the back end asks of them when they do not. */
#include <stdio.h>

#include "core/context.h"
#include "core/dtype.h"
#include "simulated.h"
#include "simulator/abi.h"

/* The smallest matrix whose columns are summed in two passes. */
enum { ROWS = 512, COLUMNS = 17, FIRST_SUM = COLUMNS * (ROWS - 1) * (ROWS / 2) + ROWS };
enum { HOST, UPLOADED, DOUBLED, SUMS, LARGEST, HEAD, TAIL, MOVED, MOVED_TAIL, LARGEST_BACK, TAIL_BACK, MADE };

static const tide_list matrix = {2, {ROWS, COLUMNS}}, row = {1, {COLUMNS}}, first_dim = {1, {1}};

static tide_status add(tide_context *ctx, const tide_tensor *a, const tide_tensor *b, const tide_tensor *destination)
{
    return tide_map_into(ctx, tide_find_op("add"), (tide_value[]){{.tensor = a}, {.tensor = b}}, destination);
}

static tide_status sum_columns(tide_context *ctx, const tide_tensor *x, const tide_tensor *destination)
{
    tide_reduce_options down = TIDE_REDUCE_DEFAULTS;
    down.dims = &first_dim;
    return tide_reduce_into(ctx, TIDE_SUM, x, &down, &destination);
}

/* A map, a fold of two passes, one of two stages, and an op that overwrites its own operand. None of it need wait. */
static tide_status compute(tide_context *ctx, tide_tensor **made)
{
    made[HOST] = counting(ctx, matrix);
    TD_TRY(tide_to(ctx, made[HOST], TIDE_AUTO, GPU, &made[UPLOADED]));
    tide_value twice[] = {{.tensor = made[UPLOADED]}, {.number = td_real(2)}};
    TD_TRY(tide_map(ctx, tide_find_op("mul"), twice, &made[DOUBLED]));
    TD_TRY(tide_empty(ctx, &row, TIDE_FLOAT64, GPU, &made[SUMS]));
    TD_TRY(sum_columns(ctx, made[DOUBLED], made[SUMS]));
    TD_TRY(tide_reduce(ctx, TIDE_LOGSUMEXP, made[SUMS], NULL, &made[LARGEST]));
    TD_TRY(tide_narrow(ctx, made[SUMS], 1, 1, COLUMNS - 1, &made[HEAD]));
    TD_TRY(tide_narrow(ctx, made[SUMS], 1, 2, COLUMNS - 1, &made[TAIL]));
    return add(ctx, made[HEAD], made[TAIL], made[TAIL]);
}

static tide_status read_back(tide_context *ctx, tide_tensor **made)
{
    TD_TRY(tide_to(ctx, made[SUMS], TIDE_AUTO, OTHER_GPU, &made[MOVED]));
    TD_TRY(tide_narrow(ctx, made[MOVED], 1, 2, COLUMNS - 1, &made[MOVED_TAIL]));
    TD_TRY(tide_to(ctx, made[LARGEST], TIDE_AUTO, TIDE_CPU, &made[LARGEST_BACK]));
    return tide_to(ctx, made[MOVED_TAIL], TIDE_AUTO, TIDE_CPU, &made[TAIL_BACK]);
}

typedef enum outcome { RIGHT, REFUSED, WRONG } outcome;

/* Wrong means a wrong value, an error with no cause, or anything left behind. */
static outcome tour(tide_context *ctx)
{
    tide_tensor *made[MADE] = {NULL};
    tide_status status = compute(ctx, made);
    status = status == TIDE_OK ? read_back(ctx, made) : status;
    bool sound = (status == TIDE_OUT_OF_MEMORY || status == TIDE_DEVICE_FAILED || status == TIDE_UNAVAILABLE) &&
                 (says(ctx, "cuda:") || says(ctx, "NVRTC"));
    /* The sums are so far apart that their logsumexp is the largest of them. */
    if (status == TIDE_OK)
        sound = number_in(ctx, made[LARGEST_BACK]) == 2 * (FIRST_SUM + (COLUMNS - 1) * ROWS) &&
                holds_steps(ctx, made[TAIL_BACK], 4 * FIRST_SUM + 2 * ROWS, 4 * ROWS);
    for (int i = 0; i < MADE; i++)
        tide_release(ctx, made[i]);
    for (tide_device device = TIDE_CPU; device <= OTHER_GPU; device++)
        sound &= tide_memory(ctx, device, TIDE_MEMORY_LIVE) == 0 && tide_memory(ctx, device, TIDE_MEMORY_TENSORS) == 0;
    sound &= counters().allocations == 0 && counters().programs == 0 && counters().context_depth == 0;
    return !sound ? WRONG : status == TIDE_OK ? RIGHT : REFUSED;
}

static void fail_each_call_in_turn(void)
{
    int refusals = 0, recoveries = 0;
    for (int64_t nth = 1;; nth++) {
        tide_context *ctx;
        CHECK(tide_open(&ctx) == TIDE_OK && tide_simulator_fail("any", nth, 0));
        outcome first = tour(ctx), second = tide_simulator_fired() ? tour(ctx) : first;
        tide_close(ctx);
        bool fired = tide_simulator_fired();
        tide_simulator_disarm();
        if (first == WRONG || second != RIGHT || !simulator_is_clean())
            printf("when call %d fails:\n", (int)nth);
        CHECK(first != WRONG);
        CHECK(second == RIGHT);
        CHECK(simulator_is_clean());
        if (!fired)
            break;
        *(first == REFUSED ? &refusals : &recoveries) += 1;
    }
    CHECK(refusals > 30 && recoveries > 0);
}

static void failing_each_call_in_turn_gives_an_error_or_the_right_result_and_leaks_nothing(tide_context *unused)
{
    (void)unused;
    fail_each_call_in_turn();
}

static void failing_each_call_in_turn_is_as_harmless_with_kernels_on_disk(tide_context *unused)
{
    (void)unused;
    tide_context *ctx;
    use_cache("tour");
    bool filled = tide_open(&ctx) == TIDE_OK && tour(ctx) == RIGHT;
    tide_close(ctx);
    fail_each_call_in_turn();
    use_no_cache();
    CHECK(filled);
}

static void a_failure_names_its_cause_and_leaves_the_destination_unchanged(tide_context *ctx)
{
    /* In the order of the calls, since a kernel that has been loaded is not compiled again. */
    static const struct {
        const char *entry;
        int nth, code;
        tide_status status;
        const char *doing, *cause;
    } cases[] = {
        {"nvrtcCompileProgram", 1, 0, TIDE_DEVICE_FAILED, "could not compile", "NVRTC_ERROR_COMPILATION"},
        {"cuModuleLoadData", 1, CUDA_ERROR_INVALID_IMAGE, TIDE_DEVICE_FAILED, "loading", "CUDA_ERROR_INVALID_IMAGE"},
        {"cuModuleLoadData", 1, CUDA_ERROR_OUT_OF_MEMORY, TIDE_OUT_OF_MEMORY, "loading", "out of memory on cuda:0"},
        {"cuModuleGetFunction", 1, 0, TIDE_DEVICE_FAILED, "loading", "CUDA_ERROR_NOT_FOUND"},
        {"cuMemAllocFromPoolAsync", 1, CUDA_ERROR_UNKNOWN, TIDE_DEVICE_FAILED, "allocating", "CUDA_ERROR_UNKNOWN"},
        {"cuLaunchKernel", 1, 0, TIDE_DEVICE_FAILED, "launching", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"},
        {"cuLaunchKernel", 2, 0, TIDE_DEVICE_FAILED, "launching", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES"},
    };
    tide_tensor *x = counting_on_gpu(ctx, matrix), *sums = counting_on_gpu(ctx, row);
    CHECK(x && sums);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK(tide_simulator_fail(cases[i].entry, cases[i].nth, cases[i].code));
        tide_status status = sum_columns(ctx, x, sums);
        tide_simulator_disarm();
        CHECK(status == cases[i].status && says(ctx, cases[i].doing) && says(ctx, cases[i].cause));
        CHECK(holds_steps(ctx, sums, 1, 1) && counters().allocations == 2);
    }
    CHECK(sum_columns(ctx, x, sums) == TIDE_OK && holds_steps(ctx, sums, FIRST_SUM, ROWS));
}

static void a_full_card_is_out_of_memory_and_leaves_the_destination_unchanged(tide_context *ctx)
{
    tide_tensor *x = counting_on_gpu(ctx, matrix), *sums = counting_on_gpu(ctx, row), *block, *largest = NULL;
    CHECK(x && sums);
    /* With the limit lifted, it is the driver that refuses. */
    CHECK_OK(tide_set_memory_limit(ctx, GPU, INT64_MAX));
    for (int64_t bytes = GPU_BYTES; bytes > 0; bytes /= 2)
        while (tide_empty(ctx, &(tide_list){1, {bytes}}, TIDE_UINT8, GPU, &block) == TIDE_OK)
            largest = largest ? largest : block;
    CHECK(sum_columns(ctx, x, sums) == TIDE_OUT_OF_MEMORY && says(ctx, "out of memory on cuda:0 while allocating"));
    CHECK(holds_steps(ctx, sums, 1, 1));
    tide_release(ctx, largest);
    CHECK(sum_columns(ctx, x, sums) == TIDE_OK && holds_steps(ctx, sums, FIRST_SUM, ROWS));
}

static void an_allocation_that_is_refused_once_is_tried_again_after_trimming_the_pool(tide_context *ctx)
{
    int64_t trims = tide_simulator_calls("cuMemPoolTrimTo");
    CHECK(tide_simulator_fail("cuMemAllocFromPoolAsync", 1, CUDA_ERROR_OUT_OF_MEMORY));
    tide_tensor *x = counting_on_gpu(ctx, row);
    CHECK(x && tide_simulator_fired() && holds_steps(ctx, x, 1, 1));
    CHECK(tide_simulator_calls("cuMemPoolTrimTo") == trims + 1);
}

static tide_status wait_by(int way, tide_context *ctx, const tide_tensor *x)
{
    tide_scalar value;
    tide_tensor *copy;
    switch (way) {
    case 0:
        return tide_synchronize(ctx, GPU);
    case 1:
        return tide_synchronize(ctx, TIDE_EVERY_DEVICE);
    case 2:
        return tide_get(ctx, x, &first_dim, &value);
    default:
        return tide_to(ctx, x, TIDE_AUTO, way == 3 ? TIDE_CPU : OTHER_GPU, &copy);
    }
}

static void check_a_fault(tide_context *ctx, int way)
{
    tide_tensor *x = counting_on_gpu(ctx, row), *bystander;
    CHECK(x && tide_to(ctx, x, TIDE_AUTO, OTHER_GPU, &bystander) == TIDE_OK);
    tide_simulator_fault_next_kernel(0);
    CHECK_OK(add(ctx, x, x, x));
    CHECK(wait_by(way, ctx, x) == TIDE_DEVICE_FAILED && says(ctx, "cuda:0") && says(ctx, "ILLEGAL_ADDRESS"));
    CHECK(add(ctx, x, x, x) == TIDE_DEVICE_FAILED && says(ctx, "ILLEGAL_ADDRESS"));
    CHECK(add(ctx, bystander, bystander, bystander) == TIDE_OK && holds_steps(ctx, bystander, 2, 2));
}

static void a_kernel_fault_surfaces_at_the_next_wait_and_closing_afterwards_is_clean(tide_context *unused)
{
    (void)unused;
    for (int way = 0; way < 5; way++) {
        tide_context *ctx;
        CHECK_OK(tide_open(&ctx));
        check_a_fault(ctx, way);
        tide_close(ctx);
        CHECK(simulator_is_clean());
    }
}

static void closing_is_clean_after_a_fault_that_nobody_waited_for(tide_context *unused)
{
    (void)unused;
    tide_context *ctx;
    tide_tensor *made[MADE] = {NULL};
    CHECK_OK(tide_open(&ctx));
    tide_simulator_fault_next_kernel(0);
    tide_status status = compute(ctx, made);
    tide_close(ctx);
    CHECK(status == TIDE_OK && simulator_is_clean());
}

static void launching_allocating_and_releasing_do_not_wait_for_the_device(tide_context *ctx)
{
    tide_tensor *made[MADE] = {NULL};
    tide_simulator_counters before = counters();
    int64_t uploads = tide_simulator_calls("cuMemcpyHtoDAsync");
    CHECK_OK(compute(ctx, made));
    for (int i = 0; i < MADE; i++)
        tide_release(ctx, made[i]);
    CHECK(tide_simulator_calls("cuMemcpyHtoDAsync") == uploads + 1);
    before.synchronizations++; /* the one upload does wait */
    /* The map, then two launches each for the passes, the stages and the overlap. */
    CHECK(counters().launches == before.launches + 7 && counters().synchronizations == before.synchronizations);
    CHECK(tide_synchronize(ctx, GPU) == TIDE_OK && counters().synchronizations == before.synchronizations + 1);
}

static bool only_context_is(CUcontext own)
{
    CUcontext current;
    return cuCtxGetCurrent(&current) == 0 && current == own && counters().context_depth == 1;
}

static void the_hosts_own_context_stays_current(tide_context *unused)
{
    (void)unused;
    CUcontext own;
    tide_context *ctx;
    tide_tensor *made[MADE] = {NULL};
    CHECK(cuInit(0) == 0 && cuDevicePrimaryCtxRetain(&own, 1) == 0 && cuCtxPushCurrent_v2(own) == 0);
    bool kept = tide_open(&ctx) == TIDE_OK && compute(ctx, made) == TIDE_OK && only_context_is(own);
    kept = kept && read_back(ctx, made) == TIDE_OK && only_context_is(own);
    tide_empty_cache(ctx, TIDE_EVERY_DEVICE);
    kept = kept && tide_memory(ctx, GPU, TIDE_MEMORY_CACHED) >= 0 && only_context_is(own);
    tide_close(ctx);
    kept = kept && only_context_is(own);
    CHECK(cuCtxPopCurrent_v2(&own) == 0 && cuDevicePrimaryCtxRelease_v2(1) == 0);
    CHECK(kept && simulator_is_clean());
}

const test failure_tests[] = {TEST(failing_each_call_in_turn_gives_an_error_or_the_right_result_and_leaks_nothing),
                              TEST(failing_each_call_in_turn_is_as_harmless_with_kernels_on_disk),
                              TEST(a_failure_names_its_cause_and_leaves_the_destination_unchanged),
                              TEST(a_full_card_is_out_of_memory_and_leaves_the_destination_unchanged),
                              TEST(an_allocation_that_is_refused_once_is_tried_again_after_trimming_the_pool),
                              TEST(a_kernel_fault_surfaces_at_the_next_wait_and_closing_afterwards_is_clean),
                              TEST(closing_is_clean_after_a_fault_that_nobody_waited_for),
                              TEST(launching_allocating_and_releasing_do_not_wait_for_the_device),
                              TEST(the_hosts_own_context_stays_current),
                              {0}};
