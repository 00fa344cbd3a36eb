/* Contexts that are opened with a host's allocator, cap and job system. */
#include "check.h"
#include "core/dtype.h"
#include "engine.h"

enum { SIDE = 300 };

/* The variance of a sorted product, which takes scratch memory and threads. */
static tide_status work(tide_context *ctx, double *answer)
{
    tide_tensor *x = NULL, *product = NULL, *sorted[2] = {0}, *variance = NULL;
    tide_seed(ctx, NULL, 1);
    tide_status status = tide_empty(ctx, &(tide_list){2, {SIDE, SIDE}}, TIDE_FLOAT32, TIDE_CPU, &x);
    status = status ? status : tide_fill_normal(ctx, NULL, x, 0, 1);
    status = status ? status : tide_matmul(ctx, x, x, &product);
    status = status ? status : tide_sort(ctx, product, -1, false, sorted);
    status = status ? status : tide_reduce(ctx, TIDE_VAR, sorted[0], NULL, &variance);
    *answer = status ? 0 : number_in(ctx, variance);
    tide_tensor *made[] = {x, product, sorted[0], sorted[1], variance};
    for (int i = 0; i < 5; i++)
        tide_release(ctx, made[i]);
    return status;
}

static tide_status work_with(const tide_context_options *options, double *answer, int *threads)
{
    tide_context *ctx;
    tide_status status = tide_open_with(options, &ctx);
    status = status ? status : work(ctx, answer);
    *threads = count_threads();
    tide_close(ctx);
    return status;
}

static void a_hosts_memory_and_jobs_give_the_same_bits_and_start_no_thread(tide_context *ctx)
{
    double wanted, got;
    int threads;
    CHECK_OK(tide_set_num_threads(ctx, 1));
    CHECK_OK(work(ctx, &wanted));
    CHECK(threads_settle_at(0));
    for (int has_threads = 0; has_threads < 2; has_threads++) {
        engine e = {.has_threads = has_threads};
        tide_context_options options = engine_options(&e);
        CHECK_OK(work_with(&options, &got, &threads));
        CHECK(got == wanted && e.jobs > 0 && (has_threads || threads == 0));
        CHECK(e.peak > (int64_t)sizeof(float[3][SIDE][SIDE]) && e.bytes == 0 && e.faults == 0);
    }
}

static void any_one_allocation_may_fail_and_so_may_all_that_follow(tide_context *ctx)
{
    double wanted, got;
    int threads;
    CHECK_OK(work(ctx, &wanted));
    for (int64_t refusals = 1; refusals <= 1000; refusals *= 1000) {
        engine e = {.has_refused = true};
        for (int64_t n = 1; e.has_refused; n++) {
            e = (engine){.until_refusal = n, .refusals = refusals};
            tide_context_options options = engine_options(&e);
            tide_status status = work_with(&options, &got, &threads);
            CHECK(status == TIDE_OK ? got == wanted : status == TIDE_OUT_OF_MEMORY && e.has_refused);
            CHECK(e.bytes == 0 && (e.has_refused || n > 5));
        }
    }
}

static void the_cap_holds_for_every_byte_and_the_cache_gives_way(tide_context *unused)
{
    (void)unused;
    enum { CAP = 1 << 20 };
    engine e = {0};
    tide_context_options options = engine_options(&e);
    options.memory_cap = CAP;
    tide_context *ctx;
    tide_tensor *x;
    CHECK_OK(tide_open_with(&options, &ctx));
    CHECK_FAILS(tide_empty(ctx, &(tide_list){1, {CAP}}, TIDE_UINT8, TIDE_CPU, &x), "out of memory");
    for (int64_t size = CAP / 8; size < CAP * 3 / 4; size += CAP / 16) {
        CHECK_OK(tide_empty(ctx, &(tide_list){1, {size}}, TIDE_UINT8, TIDE_CPU, &x));
        tide_release(ctx, x);
    }
    (void)tide_set_memory_limit(ctx, TIDE_CPU, INT64_MAX);
    int views = 0;
    for (tide_tensor *first = counting(ctx, (tide_list){1, {2}}); tide_select(ctx, first, 1, 1, &x) == TIDE_OK;)
        CHECK(++views < CAP);
    CHECK(strstr(tide_error(ctx), "out of memory") && e.peak <= CAP && e.peak > CAP * 9 / 10);
    tide_close(ctx);
    CHECK(e.bytes == 0);
}

static void scripts_cannot_take_more_threads_than_the_host_allows(tide_context *unused)
{
    (void)unused;
    tide_context_options options = TIDE_CONTEXT_DEFAULTS;
    options.max_threads = 2;
    tide_context *ctx;
    CHECK_OK(tide_open_with(&options, &ctx));
    CHECK(tide_get_num_threads(ctx) == 2);
    (void)tide_set_num_threads(ctx, 8);
    CHECK(tide_get_num_threads(ctx) == 2);
    tide_close(ctx);
}

static bool is_refused(tide_context_options options, const char *cause)
{
    tide_context *ctx;
    bool is = tide_open_with(&options, &ctx) == TIDE_BAD_ARGUMENT && strstr(tide_error(ctx), cause);
    tide_close(ctx);
    return is;
}

static void bad_options_are_refused_with_their_cause(tide_context *ctx)
{
    (void)ctx;
    engine e = {0};
    const size_t size = sizeof(tide_context_options);
    CHECK(is_refused((tide_context_options){0}, "TIDE_CONTEXT_DEFAULTS"));
    CHECK(is_refused((tide_context_options){size, .allocate = engine_options(&e).allocate}, "deallocate"));
    CHECK(is_refused((tide_context_options){size, .memory_cap = -1}, "memory_cap"));
    CHECK(is_refused((tide_context_options){size, .max_threads = TIDE_MAX_THREADS + 1}, "max_threads"));
}

static void a_host_that_knows_fewer_options_gets_the_defaults_of_the_rest(tide_context *ctx)
{
    tide_context_options options = TIDE_CONTEXT_DEFAULTS;
    options.struct_size = offsetof(tide_context_options, max_threads);
    options.max_threads = -7;
    tide_context *older;
    CHECK_OK(tide_open_with(&options, &older));
    CHECK(tide_get_num_threads(older) == tide_get_num_threads(ctx));
    tide_close(older);
}

static void an_op_reads_only_the_options_that_its_caller_knows(tide_context *ctx)
{
    tide_tensor *x, *sum;
    CHECK_OK(tide_full(ctx, &(tide_list){2, {2, 3}}, td_integer(1), TIDE_FLOAT32, TIDE_CPU, &x));
    tide_reduce_options options = TIDE_REDUCE_DEFAULTS;
    options.dims = &(tide_list){1, {2}};
    options.keepdim = true;
    options.struct_size = offsetof(tide_reduce_options, keepdim);
    CHECK_OK(tide_reduce(ctx, TIDE_SUM, x, &options, &sum));
    CHECK(tide_ndim(sum) == 1 && tide_numel(sum) == 2);
    tide_release(ctx, sum);
    options.struct_size = 0;
    CHECK(tide_reduce(ctx, TIDE_SUM, x, &options, &sum) == TIDE_BAD_ARGUMENT);
    CHECK(strstr(tide_error(ctx), "TIDE_REDUCE_DEFAULTS"));
    tide_release(ctx, x);
}

const test option_tests[] = {TEST(a_hosts_memory_and_jobs_give_the_same_bits_and_start_no_thread),
                             TEST(any_one_allocation_may_fail_and_so_may_all_that_follow),
                             TEST(the_cap_holds_for_every_byte_and_the_cache_gives_way),
                             TEST(scripts_cannot_take_more_threads_than_the_host_allows),
                             TEST(bad_options_are_refused_with_their_cause),
                             TEST(a_host_that_knows_fewer_options_gets_the_defaults_of_the_rest),
                             TEST(an_op_reads_only_the_options_that_its_caller_knows),
                             {0}};
