/* What happens when cuBLAS or cuSOLVER fails, and what the back end asks of them when they do not. */
#include <math.h>
#include <stdlib.h>

#include "simulated.h"

/* Deep enough for a product to go to cuBLAS. */
enum { SIDE = 17, STEPS = 5 };

/* `count` float64 matrices with 2 on the diagonal and 1 elsewhere, whose eigenvalues are 1 but for one of SIDE + 1. */
static tide_tensor *matrices(tide_context *ctx, int64_t count)
{
    tide_tensor *here, *there = NULL;
    if (tide_empty(ctx, &(tide_list){3, {count, SIDE, SIDE}}, TIDE_FLOAT64, TIDE_CPU, &here) != TIDE_OK)
        return NULL;
    for (int64_t i = 0; i < tide_numel(here); i++)
        ((double *)tide_data(here))[i] = 1 + (i / SIDE % SIDE == i % SIDE);
    tide_to(ctx, here, TIDE_AUTO, GPU, &there);
    tide_release(ctx, here);
    return there;
}

/* Runs one op. An element of one of its results, `*got`, should be `*wanted`. */
static tide_status try_step(tide_context *ctx, const tide_tensor *a, int step, double *got, double *wanted)
{
    const struct {
        int result;
        tide_list index;
        double value;
    } answers[STEPS] = {{0, {3, {-1, 1, 1}}, SIDE + 3},
                        {0, {3, {-1, 1, 2}}, -1.0 / (SIDE + 1)},
                        {0, {3, {-1, 1, 1}}, sqrt(2)},
                        {0, {2, {-1, -1}}, SIDE + 1},
                        {1, {2, {-1, 1}}, SIDE + 1}};
    tide_tensor *made[3] = {NULL};
    tide_status status = step == 0   ? tide_matmul(ctx, a, a, made)
                         : step == 1 ? tide_inv(ctx, a, made)
                         : step == 2 ? tide_cholesky(ctx, a, false, made)
                         : step == 3 ? tide_eigh(ctx, a, false, made)
                                     : tide_svd(ctx, a, made);
    tide_scalar value = {0};
    if (status == TIDE_OK)
        status = tide_get(ctx, made[answers[step].result], &answers[step].index, &value);
    *got = value.real;
    *wanted = answers[step].value;
    for (int i = 0; i < 3; i++)
        tide_release(ctx, made[i]);
    return status;
}

/* Every op, on one matrix and on a batch. A wrong value is TIDE_BAD_ARGUMENT, which no failing call gives. */
static tide_status tour(tide_context *ctx, tide_tensor *const inputs[2])
{
    for (int i = 0; i < 2 * STEPS; i++) {
        double got, wanted;
        tide_status status = try_step(ctx, inputs[i / STEPS], i % STEPS, &got, &wanted);
        if (status != TIDE_OK || !(fabs(got - wanted) < 1e-10))
            return status != TIDE_OK ? status : TIDE_BAD_ARGUMENT;
    }
    return TIDE_OK;
}

static bool holds_only_the_inputs(tide_context *ctx)
{
    return counters().allocations == 2 && counters().context_depth == 0 &&
           tide_memory(ctx, GPU, TIDE_MEMORY_TENSORS) == 2 && tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_LIVE) == 0;
}

static void each_library_call_that_fails_is_named_and_leaks_nothing(tide_context *ctx)
{
    /* In the order of the calls, since a library that has started is not started again. */
    static const char *const cases[][2] = {
        {"cublasCreate", "out of memory on cuda:0 while running cuBLAS's start-up"},
        {"cublasSetStream", "cuBLAS's start-up"},
        {"cublasSetMathMode", "cuBLAS's start-up"},
        {"cublasGemmStridedBatchedEx", "cuda:0 failed while running cuBLAS's gemm: execution failed"},
        {"cusolverDnCreate", "out of memory on cuda:0 while running cuSOLVER's start-up"},
        {"cusolverDnSetStream", "cuSOLVER's start-up"},
        {"cusolverDnCreateSyevjInfo", "cuSOLVER's start-up"},
        {"cusolverDnCreateGesvdjInfo", "cuSOLVER's start-up"},
        {"cusolverDnDgetrf", "cuda:0 failed while running cuSOLVER's getrf: execution failed"},
        {"cusolverDnDgetrs", "cuSOLVER's getrs:"},
        {"cusolverDnDpotrf", "cuSOLVER's potrf:"},
        {"cusolverDnDsyevd", "cuSOLVER's syevd:"},
        {"cusolverDnDgesvd", "cuSOLVER's gesvd:"},
        {"cublasDgetrfBatched", "cuBLAS's getrfBatched:"},
        {"cublasDgetrsBatched", "cuBLAS's getrsBatched:"},
        {"cusolverDnDpotrfBatched", "cuSOLVER's potrfBatched:"},
        {"cusolverDnDsyevjBatched", "cuSOLVER's syevjBatched:"},
        {"cusolverDnDgesvdjBatched", "cuSOLVER's gesvdjBatched:"},
    };
    tide_tensor *inputs[] = {matrices(ctx, 1), matrices(ctx, 2)};
    CHECK(inputs[0] && inputs[1]);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        CHECK(tide_simulator_fail(cases[i][0], 1, 0));
        tide_status status = tour(ctx, inputs);
        tide_simulator_disarm();
        CHECK(status == TIDE_DEVICE_FAILED || status == TIDE_OUT_OF_MEMORY);
        CHECK(says(ctx, cases[i][1]) && holds_only_the_inputs(ctx));
    }
    CHECK_OK(tour(ctx, inputs));
    CHECK(counters().library_handles == 4);
}

static void failing_each_call_of_linear_algebra_in_turn_gives_an_error_or_the_right_result(tide_context *ctx)
{
    tide_tensor *inputs[] = {matrices(ctx, 1), matrices(ctx, 2)};
    CHECK(inputs[0] && inputs[1] && tour(ctx, inputs) == TIDE_OK);
    int refusals = 0;
    for (int i = 0; i < 2 * STEPS; i++) {
        for (int64_t nth = 1, fired = true; fired; nth++) {
            double got, wanted;
            CHECK(tide_simulator_fail("any", nth, 0));
            tide_status status = try_step(ctx, inputs[i / STEPS], i % STEPS, &got, &wanted);
            fired = tide_simulator_fired();
            tide_simulator_disarm();
            CHECK(status == TIDE_OK ? fabs(got - wanted) < 1e-10 : fired && says(ctx, "cuda:0"));
            CHECK(holds_only_the_inputs(ctx));
            refusals += status != TIDE_OK;
        }
    }
    CHECK(refusals > 50);
}

static void a_batch_that_does_not_converge_is_done_again_one_by_one(tide_context *ctx)
{
    tide_tensor *pair = matrices(ctx, 2), *inputs[] = {pair, pair};
    int64_t eighs = tide_simulator_calls("cusolverDnDsyevd"), svds = tide_simulator_calls("cusolverDnDgesvd");
    CHECK(pair && tour(ctx, inputs) == TIDE_OK && tide_simulator_calls("cusolverDnDsyevd") == eighs);
    setenv("TIDE_SIMULATOR_SWEEPS", "1", 1);
    tide_status status = tour(ctx, inputs);
    unsetenv("TIDE_SIMULATOR_SWEEPS");
    CHECK_OK(status);
    CHECK(tide_simulator_calls("cusolverDnDsyevd") == eighs + 4 &&
          tide_simulator_calls("cusolverDnDgesvd") == svds + 4);
}

static void a_batch_of_transposed_products_is_one_call_that_copies_nothing_and_does_not_wait(tide_context *ctx)
{
    tide_tensor *a = matrices(ctx, 3), *transposed, *product;
    CHECK(a && tide_transpose(ctx, a, 2, 3, &transposed) == TIDE_OK);
    tide_simulator_counters before = counters();
    int64_t calls = tide_simulator_calls("cublasGemmStridedBatchedEx");
    CHECK_OK(tide_matmul(ctx, transposed, a, &product));
    CHECK(tide_simulator_calls("cublasGemmStridedBatchedEx") == calls + 1);
    CHECK(counters().launches == before.launches && counters().synchronizations == before.synchronizations);
}

const test library_tests[] = {TEST(each_library_call_that_fails_is_named_and_leaks_nothing),
                              TEST(failing_each_call_of_linear_algebra_in_turn_gives_an_error_or_the_right_result),
                              TEST(a_batch_that_does_not_converge_is_done_again_one_by_one),
                              TEST(a_batch_of_transposed_products_is_one_call_that_copies_nothing_and_does_not_wait),
                              {0}};
