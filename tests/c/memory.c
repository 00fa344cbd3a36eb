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

static tide_status count_to(tide_context *ctx, int64_t last, tide_dtype dtype, tide_tensor **out)
{
    return tide_range(ctx, td_integer(1), td_integer(last), td_integer(1), dtype, TIDE_CPU, out);
}

static tide_status tour_rearranging(tide_context *ctx, tide_tensor **made)
{
    TD_TRY(count_to(ctx, 3, TIDE_INT16, &made[0]));
    TD_TRY(tide_pad(ctx, made[0], 1, 1, 1, TIDE_PAD_REFLECT, td_integer(0), &made[1]));
    TD_TRY(tide_tile(ctx, made[1], &(tide_list){2, {2, 2}}, &made[2]));
    TD_TRY(tide_flip(ctx, made[2], NULL, &made[3]));
    TD_TRY(tide_roll(ctx, made[3], 1, 2, &made[4]));
    TD_TRY(tide_diff(ctx, made[4], 2, &made[5]));
    TD_TRY(tide_triu(ctx, made[5], 3, &made[6]));
    TD_TRY(tide_diag(ctx, made[1], 1, &made[7]));
    TD_TRY(tide_tril(ctx, made[7], 1, &made[8]));
    return tide_reduce(ctx, TIDE_COUNT_NONZERO, made[8], NULL, &made[9]);
}

/* The diagonal of a matrix of zeros is set to 1, 2, 3, and then one other element is. */
static tide_status tour_indexing(tide_context *ctx, tide_tensor **made)
{
    TD_TRY(count_to(ctx, 3, TIDE_UINT8, &made[0]));
    TD_TRY(tide_full(ctx, &(tide_list){2, {3, 3}}, td_integer(0), TIDE_FLOAT16, TIDE_CPU, &made[1]));
    TD_TRY(tide_index_put(ctx, made[1], (const tide_tensor *[]){made[0], made[0]}, 2, (tide_value){.tensor = made[0]}));
    TD_TRY(tide_index_add(ctx, made[1], 1, made[0], (tide_value){.tensor = made[1]}));
    TD_TRY(tide_nonzero(ctx, made[1], &made[2]));
    TD_TRY(tide_gather(ctx, made[1], 2, made[2], &made[3]));
    TD_TRY(tide_to(ctx, made[1], TIDE_BOOL, TIDE_CPU, &made[4]));
    TD_TRY(tide_transpose(ctx, made[1], 1, 2, &made[5]));
    TD_TRY(tide_index(ctx, made[5], (const tide_tensor *[]){made[4]}, 1, &made[6]));
    TD_TRY(tide_index_select(ctx, made[1], 2, made[2], &made[7]));
    TD_TRY(tide_full(ctx, &(tide_list){2, {1, 1}}, td_integer(2), TIDE_INT32, TIDE_CPU, &made[8]));
    TD_TRY(tide_scatter(ctx, made[1], 2, made[8], (tide_value){.tensor = made[3]}, TIDE_COMBINE_MEAN, false));
    return tide_reduce(ctx, TIDE_COUNT_NONZERO, made[1], NULL, &made[9]);
}

static tide_status tour_ordering(tide_context *ctx, tide_tensor **made)
{
    TD_TRY(count_to(ctx, 40000, TIDE_INT32, &made[0]));
    TD_TRY(tide_unique(ctx, made[0], &made[1], &made[2], &made[3]));
    TD_TRY(tide_reshape(ctx, made[1], &(tide_list){2, {100, 400}}, &made[4]));
    TD_TRY(tide_sort(ctx, made[4], 1, true, &made[5]));
    TD_TRY(tide_topk(ctx, made[0], 5, 1, false, &made[7]));
    return tide_quantile(ctx, made[7], (tide_value){.number = td_real(0.5)}, NULL, false, &made[9]);
}

static tide_status tour_counting(tide_context *ctx, tide_tensor **made)
{
    TD_TRY(tide_full(ctx, &(tide_list){1, {70000}}, td_integer(1), TIDE_UINT8, TIDE_CPU, &made[0]));
    TD_TRY(tide_cumsum(ctx, made[0], 1, TIDE_INT32, &made[1]));
    TD_TRY(tide_histogram_edges(ctx, made[1], 7, NULL, &made[2]));
    TD_TRY(tide_histogram(ctx, made[1], made[2], made[0], &made[3]));
    TD_TRY(tide_softmax(ctx, made[1], 1, &made[4]));
    TD_TRY(tide_log_softmax(ctx, made[3], 1, &made[5]));
    TD_TRY(tide_one_hot(ctx, made[0], NULL, TIDE_AUTO, &made[6]));
    TD_TRY(tide_multinomial(ctx, NULL, made[3], 9, true, &made[7]));
    TD_TRY(tide_bincount(ctx, made[7], NULL, NULL, &made[8]));
    return tide_reduce(ctx, TIDE_SUM, made[3], NULL, &made[9]);
}

/* A 3 by 3 kernel and a 5 by 5 one, which go by different methods, and the gradients of the first. */
static tide_status tour_convolving(tide_context *ctx, tide_tensor **made)
{
    const tide_list images = {4, {4, 16, 18, 18}}, weight = {4, {16, 16, 3, 3}}, wider = {4, {16, 16, 5, 5}};
    const tide_pool_options halves = TIDE_POOL_DEFAULTS(2, 2);
    TD_TRY(tide_full(ctx, &images, td_real(1), TIDE_BFLOAT16, TIDE_CPU, &made[0]));
    TD_TRY(tide_full(ctx, &weight, td_real(1), TIDE_FLOAT32, TIDE_CPU, &made[1]));
    TD_TRY(tide_conv2d(ctx, made[0], made[1], NULL, NULL, &made[2]));
    TD_TRY(tide_conv_input_gradient(ctx, made[2], made[1], &images, NULL, &made[3]));
    TD_TRY(tide_conv_weight_gradient(ctx, made[2], made[0], &weight, NULL, &made[4]));
    TD_TRY(tide_full(ctx, &(tide_list){4, {4, 16, 14, 14}}, td_real(1), TIDE_FLOAT32, TIDE_CPU, &made[5]));
    TD_TRY(tide_conv_weight_gradient(ctx, made[5], made[3], &wider, NULL, &made[6]));
    TD_TRY(tide_avg_pool2d(ctx, made[0], &halves, &made[7]));
    TD_TRY(tide_max_pool2d(ctx, made[4], &halves, &made[8]));
    return tide_reduce(ctx, TIDE_MIN, made[8], NULL, &made[9]);
}

/* The second gradient of the sum of x and its cubes, which go through writes, is 6 x. */
static tide_status tour_gradients(tide_context *ctx, tide_tensor **made)
{
    TD_TRY(count_to(ctx, 3, TIDE_FLOAT64, &made[0]));
    TD_TRY(tide_set_requires_grad(ctx, made[0], true));
    TD_TRY(tide_map(ctx, tide_find_op("square"), (tide_value[]){{.tensor = made[0]}}, &made[1]));
    TD_TRY(tide_map_into(ctx, tide_find_op("mul"), (tide_value[]){{.tensor = made[1]}, {.tensor = made[0]}}, made[1]));
    TD_TRY(tide_cat(ctx, (const tide_tensor *[]){made[1], made[0]}, 2, 1, &made[2]));
    TD_TRY(tide_reduce(ctx, TIDE_SUM, made[2], NULL, &made[3]));
    TD_TRY(tide_backward(ctx, made[3], NULL, TIDE_CREATE_GRAPH));
    TD_TRY(tide_get_grad(ctx, made[0], &made[4]));
    TD_TRY(tide_set_grad(ctx, made[0], NULL));
    TD_TRY(tide_reduce(ctx, TIDE_SUM, made[4], NULL, &made[5]));
    TD_TRY(tide_backward(ctx, made[5], NULL, 0));
    TD_TRY(tide_get_grad(ctx, made[0], &made[6]));
    return tide_reduce(ctx, TIDE_SUM, made[6], NULL, &made[9]);
}

/* The result of the tour is in the last place of `made`. */
static void refuse_each_allocation(tide_context *ctx, tide_status (*walk)(tide_context *, tide_tensor **),
                                   double wanted)
{
    int refusals = 0;
    for (tide_status status = TIDE_OUT_OF_MEMORY; status != TIDE_OK; refusals++) {
        tide_tensor *made[MADE] = {NULL};
        tide_empty_cache(ctx, TIDE_CPU);
        ctx->allocator.failing_allocation = ctx->allocator.usage.system_allocations + refusals + 1;
        status = walk(ctx, made);
        CHECK(status == TIDE_OUT_OF_MEMORY || (status == TIDE_OK && number_in(ctx, made[MADE - 1]) == wanted));
        for (int i = 0; i < MADE; i++)
            tide_release(ctx, made[i]);
        CHECK(ctx->allocator.in_use == 0 && ctx->allocator.usage.live == 0 && ctx->allocator.usage.tensors == 0);
    }
    CHECK(refusals > MADE);
}

static void refusing_each_allocation_in_turn_gives_an_error_and_leaks_nothing(tide_context *ctx)
{
    CHECK_OK(tide_set_num_threads(ctx, 2)); /* to share a long row */
    refuse_each_allocation(ctx, tour, 2 * 600 * 600);
    refuse_each_allocation(ctx, tour_rearranging, 5);
    refuse_each_allocation(ctx, tour_indexing, 4);
    refuse_each_allocation(ctx, tour_ordering, 3);
    refuse_each_allocation(ctx, tour_counting, 70000);
    refuse_each_allocation(ctx, tour_convolving, 4 * 16 * 16 * 144);
    refuse_each_allocation(ctx, tour_gradients, 36);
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
