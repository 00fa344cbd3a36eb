/* The allocator, and what happens when the system refuses it. */
#include "check.h"
#include "core/context.h"
#include "core/dtype.h"

enum { MADE = 10 };

/* One of each way in which an op takes memory: results, views, copies for overlap, temporaries and scratch. */
static tide_status tour(tide_context *ctx, tide_tensor **made)
{
    tide_reduce_options down = TIDE_REDUCE_DEFAULTS;
    down.dims = &(tide_list){1, {1}};
    TD_TRY(tide_full(ctx, &(tide_list){2, {600, 600}}, td_real(1), TIDE_FLOAT64, TIDE_CPU, &made[0]));
    TD_TRY(tide_transpose(ctx, made[0], 1, 2, &made[1]));
    TD_TRY(tide_map_into(ctx, tide_find_op("add"), (tide_value[]){{.tensor = made[0]}, {.tensor = made[1]}}, made[0]));
    TD_TRY(tide_reduce(ctx, TIDE_VAR_MEAN, made[0], &down, &made[2]));
    TD_TRY(tide_reduce(ctx, TIDE_LOGSUMEXP, made[0], &down, &made[4]));
    TD_TRY(tide_flatten(ctx, made[1], 1, -1, &made[5]));
    TD_TRY(tide_stack(ctx, (const tide_tensor *[]){made[3], made[4]}, 2, 2, &made[6]));
    TD_TRY(tide_multinomial(ctx, NULL, made[3], 5, false, &made[7]));
    TD_TRY(tide_randperm(ctx, NULL, 3000, TIDE_INT32, TIDE_CPU, &made[8]));
    return tide_reduce(ctx, TIDE_SUM, made[5], NULL, &made[9]);
}

static void refusing_each_allocation_in_turn_gives_an_error_and_leaks_nothing(tide_context *ctx)
{
    int refusals = 0;
    for (tide_status status = TIDE_OUT_OF_MEMORY; status != TIDE_OK; refusals++) {
        tide_tensor *made[MADE] = {NULL};
        tide_empty_cache(ctx, TIDE_CPU);
        ctx->allocator.failing_allocation = ctx->allocator.usage.system_allocations + refusals + 1;
        status = tour(ctx, made);
        CHECK(status == TIDE_OUT_OF_MEMORY || (status == TIDE_OK && number_in(ctx, made[9]) == 2 * 600 * 600));
        for (int i = 0; i < MADE; i++)
            tide_release(ctx, made[i]);
        CHECK(ctx->allocator.in_use == 0 && ctx->allocator.usage.live == 0 && ctx->allocator.usage.tensors == 0);
    }
    CHECK(refusals > MADE);
}

static void a_small_tensor_is_one_allocation_and_the_next_is_none(tide_context *ctx)
{
    for (int round = 0; round < 2; round++) {
        tide_tensor *x;
        CHECK_OK(tide_empty(ctx, &(tide_list){2, {4, 4}}, TIDE_FLOAT32, TIDE_CPU, &x));
        CHECK(tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_SYSTEM_ALLOCATIONS) == 1 && (uintptr_t)tide_data(x) % 64 == 0);
        tide_release(ctx, x);
    }
}

static void the_cache_stays_bounded_when_no_size_comes_twice(tide_context *ctx)
{
    for (int64_t megabytes = 1; megabytes <= 200; megabytes++) {
        tide_tensor *x;
        CHECK_OK(tide_empty(ctx, &(tide_list){1, {megabytes << 20}}, TIDE_UINT8, TIDE_CPU, &x));
        tide_release(ctx, x);
        CHECK(tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_CACHED) <= (megabytes * 5 / 4 + 65) << 20);
    }
}

const test memory_tests[] = {TEST(refusing_each_allocation_in_turn_gives_an_error_and_leaks_nothing),
                             TEST(a_small_tensor_is_one_allocation_and_the_next_is_none),
                             TEST(the_cache_stays_bounded_when_no_size_comes_twice),
                             {0}};
