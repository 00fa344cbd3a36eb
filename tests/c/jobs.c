/* Compiled functions and jobs from C, in a host that has its own allocator, job system and floating-point mode. */
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "core/dtype.h"
#include "engine.h"

enum { LENGTH = 40000, WORKERS = 3 };

static const tide_value WHOLE = {.number = {TIDE_KIND_INTEGER, {LENGTH}}};

/* Takes a vector and a count. It doubles that many elements in place, and gives the sorted sines of all. */
static tide_status double_and_sort(tide_context *ctx, void *user, const tide_value *arguments, tide_tensor **results)
{
    (void)user;
    int64_t count;
    tide_tensor *live = NULL, *sines = NULL, *sorted[2] = {NULL};
    tide_status status = tide_as_size(ctx, arguments[1], &count);
    status = status ? status : tide_narrow(ctx, arguments[0].tensor, 1, 1, count, &live);
    tide_value twice[] = {{.tensor = live}, {.tensor = live}};
    status = status ? status : tide_map_into(ctx, tide_find_op("add"), twice, live);
    status = status ? status : tide_map(ctx, tide_find_op("sin"), arguments, &sines);
    status = status ? status : tide_sort(ctx, sines, 1, false, sorted);
    results[0] = sorted[0];
    tide_release(ctx, sorted[1]);
    tide_release(ctx, sines);
    tide_release(ctx, live);
    return status;
}

/* Adds its argument to the tensor at `user`. */
static tide_status add_into_own(tide_context *ctx, void *user, const tide_value *arguments, tide_tensor **results)
{
    (void)results;
    return tide_map_into(ctx, tide_find_op("add"), (tide_value[]){arguments[0], {.tensor = user}}, user);
}

static tide_tensor *vector(tide_context *ctx)
{
    return counting(ctx, (tide_list){1, {LENGTH}});
}

static bool are_equal(tide_context *ctx, const tide_tensor *a, const tide_tensor *b)
{
    bool equal;
    return tide_equal(ctx, (tide_value){.tensor = a}, (tide_value){.tensor = b}, &equal) == TIDE_OK && equal;
}

static bool is_right(tide_context *ctx, const tide_tensor *got)
{
    tide_tensor *wanted;
    return double_and_sort(ctx, NULL, (tide_value[]){{.tensor = vector(ctx)}, WHOLE}, &wanted) == TIDE_OK &&
           are_equal(ctx, got, wanted);
}

static tide_job *start_on(tide_context *ctx, const tide_tensor *x, int frames)
{
    tide_compiled *f;
    tide_job *job = NULL;
    bool done = false;
    if (tide_compile(ctx, double_and_sort, NULL, 2, 1, &f) != TIDE_OK)
        return NULL;
    tide_status status = tide_compiled_start(ctx, f, (tide_value[]){{.tensor = x}, WHOLE}, &job);
    tide_compiled_free(ctx, f);
    while (status == TIDE_OK && frames-- > 0)
        status = tide_job_advance(ctx, job, 0, &done);
    return status == TIDE_OK && !done ? job : NULL;
}

static tide_status finish(tide_context *ctx, tide_job *job, double seconds, tide_tensor **result)
{
    tide_status status = TIDE_OK;
    for (bool done = false; status == TIDE_OK && !done;)
        status = tide_job_advance(ctx, job, seconds, &done);
    return status ? status : tide_job_result(ctx, job, result);
}

static void a_compiled_function_takes_any_count_and_checks_its_arguments(tide_context *ctx)
{
    tide_compiled *f;
    tide_tensor *x = counting(ctx, (tide_list){1, {6}}), *sorted;
    CHECK(tide_compile(ctx, NULL, NULL, 2, 1, &f) == TIDE_BAD_ARGUMENT);
    CHECK(tide_compile(ctx, double_and_sort, NULL, -1, 1, &f) == TIDE_BAD_ARGUMENT);
    CHECK_OK(tide_compile(ctx, double_and_sort, NULL, 2, 1, &f));
    CHECK_OK(tide_compiled_prepare(ctx, f, (tide_value[]){{.tensor = x}, {.number = td_integer(6)}}));
    for (int count = 0; count <= 3; count++)
        CHECK_OK(tide_compiled_call(ctx, f, (tide_value[]){{.tensor = x}, {.number = td_integer(count)}}, &sorted));
    const double *elements = tide_data(x);
    CHECK(elements[0] == 8 && elements[1] == 8 && elements[2] == 6 && elements[3] == 4);
    CHECK(fabs(*(double *)tide_data(sorted) - sin(5)) < 1e-15);
    CHECK(tide_compiled_call(ctx, f, (tide_value[]){{.tensor = x}, WHOLE}, &sorted) == TIDE_BAD_SHAPE);
    CHECK(tide_compiled_call(ctx, f, (tide_value[]){{.tensor = x}, {.number = td_real(1.5)}}, &sorted) ==
          TIDE_BAD_ARGUMENT);
    CHECK(tide_compiled_call(ctx, f, NULL, &sorted) == TIDE_BAD_ARGUMENT && elements[0] == 8);
}

/* Makes its result from bytes or into bytes, in the way that `user` names. */
static tide_status use_bytes(tide_context *ctx, void *user, const tide_value *arguments, tide_tensor **results)
{
    if (strcmp(user, "copy bytes") == 0)
        return tide_from_bytes(ctx, "abc", 3, TIDE_UINT8, NULL, results);
    tide_contents *contents = NULL;
    tide_status status = strcmp(user, "load or decode") == 0
                             ? tide_decode(ctx, "1,2\n", 4, TIDE_FORMAT_CSV, NULL, &contents)
                             : tide_contents_new(ctx, &contents);
    status = status ? status : tide_contents_add_tensor(ctx, contents, "", arguments[0].tensor);
    status = status ? status : tide_encode(ctx, TIDE_FORMAT_NPY, contents, NULL, results);
    tide_contents_free(ctx, contents);
    return status;
}

static void bytes_and_files_are_refused_in_a_trace(tide_context *ctx)
{
    char deeds[][16] = {"copy bytes", "load or decode", "save or encode"};
    for (size_t i = 0; i < sizeof deeds / sizeof *deeds; i++) {
        tide_compiled *f;
        tide_tensor *result;
        CHECK_OK(tide_compile(ctx, use_bytes, deeds[i], 1, 1, &f));
        CHECK_FAILS(tide_compiled_call(ctx, f, &(tide_value){.tensor = vector(ctx)}, &result), "being traced");
    }
}

/* Wrongly keeps the sines of its first argument at `user`, and adds them to every argument. */
static tide_status add_first_sines(tide_context *ctx, void *user, const tide_value *arguments, tide_tensor **results)
{
    tide_tensor **kept = user;
    tide_status status = *kept ? TIDE_OK : tide_map(ctx, tide_find_op("sin"), arguments, kept);
    return status ? status
                  : tide_map(ctx, tide_find_op("add"), (tide_value[]){arguments[0], {.tensor = *kept}}, results);
}

static void a_tensor_that_was_kept_from_one_trace_is_refused_in_the_next(tide_context *ctx)
{
    tide_tensor *kept = NULL, *result;
    for (int turn = 0; turn < 2; turn++) {
        tide_compiled *f;
        CHECK_OK(tide_compile(ctx, add_first_sines, &kept, 1, 1, &f));
        tide_status status = tide_compiled_call(ctx, f, &(tide_value){.tensor = vector(ctx)}, &result);
        CHECK(turn == 0 ? status == TIDE_OK : status != TIDE_OK && strstr(tide_error(ctx), "has ended"));
        tide_compiled_free(ctx, f);
    }
    CHECK_FAILS(tide_clone(ctx, kept, &result), "has ended");
}

static void an_interrupt_only_pauses_a_job(tide_context *ctx)
{
    tide_tensor *got;
    tide_job *job = start_on(ctx, vector(ctx), 3);
    CHECK(job && tide_job_result(ctx, job, &got) == TIDE_BAD_ARGUMENT);
    tide_interrupt(ctx);
    CHECK(finish(ctx, job, INFINITY, &got) == TIDE_INTERRUPTED);
    CHECK_OK(finish(ctx, job, INFINITY, &got));
    CHECK(is_right(ctx, got));
}

/* ---- The host's threads and modes ---- */

/* The engine gives every task a new thread, so a kernel never goes on where it paused. */
static void a_job_runs_on_the_hosts_job_system_and_keeps_its_rounding(tide_context *plain)
{
    (void)plain;
    tide_context *ctx;
    tide_tensor *got;
    engine e = {.has_threads = true};
    tide_context_options options = engine_options(&e);
    CHECK_OK(tide_open_with(&options, &ctx));
    tide_job *job = start_on(ctx, vector(ctx), 0);
    bool kept = fesetround(FE_UPWARD) == 0, done = false;
    while (job && !done && tide_job_advance(ctx, job, 0, &done) == TIDE_OK)
        kept &= fegetround() == FE_UPWARD;
    fesetround(FE_TONEAREST);
    bool right = done && e.jobs > 10 && tide_job_result(ctx, job, &got) == TIDE_OK && is_right(ctx, got);
    tide_close(ctx);
    CHECK(right && kept && e.faults == 0);
}

#ifndef _WIN32
static void a_job_keeps_the_signal_mask_of_each_frame(tide_context *ctx)
{
    tide_job *job = start_on(ctx, vector(ctx), 1);
    sigset_t one, now;
    CHECK(job && sigemptyset(&one) == 0 && sigaddset(&one, SIGUSR1) == 0);
    for (bool done = false, blocks = true; !done; blocks = !blocks) {
        CHECK(pthread_sigmask(blocks ? SIG_BLOCK : SIG_UNBLOCK, &one, NULL) == 0);
        CHECK_OK(tide_job_advance(ctx, job, 0, &done));
        CHECK(pthread_sigmask(SIG_UNBLOCK, &one, &now) == 0 && sigismember(&now, SIGUSR1) == blocks);
    }
}
#endif

/* ---- Wrapped memory. It is freed as it is revoked, so a sanitizer sees any later use. ---- */

static tide_tensor *lend(tide_context *ctx)
{
    tide_tensor *x = NULL;
    tide_wrap_options options = TIDE_WRAP_DEFAULTS;
    options.release = free;
    options.user = calloc(LENGTH, sizeof(double));
    if (tide_wrap(ctx, options.user, TIDE_FLOAT64, &(tide_list){1, {LENGTH}}, &options, &x) != TIDE_OK)
        free(options.user);
    return x;
}

static bool was_revoked(tide_context *ctx, tide_status status)
{
    return status == TIDE_BAD_ARGUMENT && strstr(tide_error(ctx), "taken back");
}

static void a_revoked_argument_or_tensor_of_its_own_is_refused(tide_context *ctx)
{
    for (int revokes_own = 0; revokes_own < 2; revokes_own++) {
        tide_tensor *own = lend(ctx);
        tide_value argument = {.tensor = lend(ctx)};
        tide_compiled *f;
        tide_job *job;
        CHECK_OK(tide_compile(ctx, add_into_own, own, 1, 0, &f));
        CHECK_OK(tide_compiled_call(ctx, f, &argument, NULL));
        CHECK_OK(tide_revoke(ctx, revokes_own ? own : argument.tensor));
        CHECK(was_revoked(ctx, tide_compiled_call(ctx, f, &argument, NULL)));
        CHECK(was_revoked(ctx, tide_compiled_prepare(ctx, f, &argument)));
        CHECK(was_revoked(ctx, tide_compiled_start(ctx, f, &argument, &job)));
        CHECK_OK(tide_compile(ctx, add_into_own, own, 1, 0, &f));
        CHECK(was_revoked(ctx, tide_compiled_call(ctx, f, &argument, NULL)));
    }
}

static void revoking_an_input_fails_a_job_wherever_it_has_paused(tide_context *ctx)
{
    CHECK_OK(tide_set_num_threads(ctx, WORKERS));
    for (int frames = 0; frames < 30; frames += 1 + frames / 4) {
        tide_tensor *x = lend(ctx), *got;
        tide_job *job = start_on(ctx, x, frames);
        CHECK(job && tide_revoke(ctx, x) == TIDE_OK);
        CHECK(was_revoked(ctx, finish(ctx, job, 0, &got)) && was_revoked(ctx, tide_job_result(ctx, job, &got)));
        tide_job_free(ctx, job);
        tide_release(ctx, x);
        CHECK(tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_TENSORS) == 0);
    }
}

static void separate_wraps_that_overlap_give_what_the_plain_function_does(tide_context *ctx)
{
    double memory[] = {1, 2, 3};
    tide_tensor *low, *high;
    tide_compiled *f;
    CHECK_OK(tide_wrap(ctx, memory, TIDE_FLOAT64, &(tide_list){1, {2}}, NULL, &low));
    CHECK_OK(tide_wrap(ctx, memory + 1, TIDE_FLOAT64, &(tide_list){1, {2}}, NULL, &high));
    CHECK_OK(tide_compile(ctx, add_into_own, high, 1, 0, &f));
    CHECK_OK(tide_compiled_call(ctx, f, &(tide_value){.tensor = low}, NULL));
    CHECK(memory[0] == 1 && memory[1] == 3 && memory[2] == 5);
}

/* ---- The host's allocator ---- */

static void closing_frees_jobs_wherever_they_have_paused(tide_context *plain)
{
    (void)plain;
    engine e = {0};
    tide_context_options options = engine_options(&e);
    tide_context *ctx;
    CHECK_OK(tide_open_with(&options, &ctx));
    bool started = true;
    for (int frames = 0; frames < 40; frames += 1 + frames / 2)
        started &= start_on(ctx, vector(ctx), frames) != NULL;
    tide_close(ctx);
    CHECK(started && e.bytes == 0);
}

static tide_status tour(tide_context *ctx, const tide_tensor *x, tide_tensor **result)
{
    tide_value arguments[] = {{.tensor = x}, WHOLE};
    tide_compiled *f = NULL;
    tide_job *job = NULL;
    tide_status status = tide_compile(ctx, double_and_sort, NULL, 2, 1, &f);
    status = status ? status : tide_compiled_prepare(ctx, f, arguments);
    status = status ? status : tide_compiled_start(ctx, f, arguments, &job);
    tide_compiled_free(ctx, f);
    status = status ? status : finish(ctx, job, 1e-3, result);
    tide_job_free(ctx, job);
    return status;
}

static void refusing_any_allocation_gives_an_error_no_leak_and_a_usable_context(tide_context *plain)
{
    tide_tensor *wanted;
    CHECK_OK(tour(plain, vector(plain), &wanted));
    int64_t errors = 0;
    for (int64_t n = 1, reached = true; reached; n++) {
        engine e = {0};
        tide_context_options options = engine_options(&e);
        tide_context *ctx;
        CHECK_OK(tide_open_with(&options, &ctx));
        tide_tensor *x = vector(ctx), *got = NULL;
        e.until_refusal = n;
        e.refusals = INT64_MAX;
        tide_status status = tour(ctx, x, &got);
        reached = e.has_refused;
        e.until_refusal = 0;
        bool good = status == TIDE_OK || (status == TIDE_OUT_OF_MEMORY && strstr(tide_error(ctx), "out of memory") &&
                                          tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_TENSORS) == 1 &&
                                          tide_copy(ctx, x, (tide_value){.tensor = vector(ctx)}) == TIDE_OK &&
                                          tour(ctx, x, &got) == TIDE_OK);
        good = good && memcmp(tide_data(got), tide_data(wanted), LENGTH * sizeof(double)) == 0;
        errors += status != TIDE_OK;
        tide_close(ctx);
        CHECK(good && e.bytes == 0);
    }
    CHECK(errors > 20);
}

int main(void)
{
    run_tests((const test[]){TEST(a_compiled_function_takes_any_count_and_checks_its_arguments),
                             TEST(bytes_and_files_are_refused_in_a_trace),
                             TEST(a_tensor_that_was_kept_from_one_trace_is_refused_in_the_next),
                             TEST(an_interrupt_only_pauses_a_job),
                             TEST(a_job_runs_on_the_hosts_job_system_and_keeps_its_rounding),
#ifndef _WIN32
                             TEST(a_job_keeps_the_signal_mask_of_each_frame),
#endif
                             TEST(a_revoked_argument_or_tensor_of_its_own_is_refused),
                             TEST(revoking_an_input_fails_a_job_wherever_it_has_paused),
                             TEST(separate_wraps_that_overlap_give_what_the_plain_function_does),
                             TEST(closing_frees_jobs_wherever_they_have_paused),
                             TEST(refusing_any_allocation_gives_an_error_no_leak_and_a_usable_context),
                             {0}});
    return report_tests();
}
