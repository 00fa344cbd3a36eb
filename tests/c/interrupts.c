/* Interrupts. Nothing here is timed: work that did not stop would take days, or finish with the wrong status. */
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "check.h"

static tide_tensor *uniform(tide_context *ctx, tide_list shape)
{
    tide_tensor *x = NULL;
    return tide_empty(ctx, &shape, TIDE_FLOAT32, TIDE_CPU, &x) == TIDE_OK &&
                   tide_fill_uniform(ctx, NULL, x, 0.5, 1.5) == TIDE_OK
               ? x
               : NULL;
}

static void a_request_fails_the_next_call_that_computes_and_only_that(tide_context *ctx)
{
    tide_tensor *x = counting(ctx, (tide_list){1, {3}}), *view, *sum;
    tide_value both[] = {{.tensor = x}, {.tensor = x}};
    tide_interrupt(ctx);
    tide_interrupt(ctx);
    CHECK_OK(tide_select(ctx, x, 1, 3, &view));
    CHECK(tide_map_into(ctx, tide_find_op("add"), both, x) == TIDE_INTERRUPTED);
    CHECK(strcmp(tide_error(ctx), "interrupted") == 0 && number_in(ctx, view) == 3);
    CHECK_OK(tide_map_into(ctx, tide_find_op("add"), both, x));
    CHECK(number_in(ctx, view) == 6);
    tide_interrupt(ctx);
    tide_clear_interrupt(ctx);
    CHECK_OK(tide_reduce(ctx, TIDE_SUM, x, NULL, &sum));
    CHECK(number_in(ctx, sum) == 12);
}

static void an_interrupted_draw_leaves_the_generator_where_it_was(tide_context *ctx)
{
    tide_tensor *x = uniform(ctx, (tide_list){1, {1000}});
    int64_t counter = tide_get_generator_state(ctx, NULL).counter;
    tide_interrupt(ctx);
    CHECK(tide_fill_normal(ctx, NULL, x, 0, 1) == TIDE_INTERRUPTED);
    CHECK(tide_get_generator_state(ctx, NULL).counter == counter);
}

#ifndef _WIN32
static tide_status sum_for_days(tide_context *ctx, const tide_tensor *row)
{
    tide_tensor *huge = NULL, *sum = NULL;
    tide_status status = tide_broadcast_to(ctx, row, &(tide_list){2, {(int64_t)1 << 42, 1000}}, &huge);
    status = status == TIDE_OK ? tide_reduce(ctx, TIDE_VAR, huge, NULL, &sum) : status;
    tide_release(ctx, huge);
    return status;
}

static tide_status pool_for_days(tide_context *ctx, const tide_tensor *row, bool by_maxima)
{
    const int64_t height = (int64_t)1 << 30;
    tide_pool_options options = TIDE_POOL_DEFAULTS(height, 500);
    tide_tensor *huge = NULL, *pooled = NULL;
    tide_status status = tide_broadcast_to(ctx, row, &(tide_list){3, {100, height, 1000}}, &huge);
    if (status == TIDE_OK)
        status = (by_maxima ? tide_max_pool2d : tide_avg_pool2d)(ctx, huge, &options, &pooled);
    tide_release(ctx, huge);
    return status;
}

static tide_context *_Atomic alarmed;

static void on_alarm(int signal)
{
    (void)signal;
    tide_interrupt(alarmed); /* NOLINT(bugprone-signal-handler,cert-msc54-cpp,cert-sig30-c): it is made to be safe */
}

static void a_signal_handler_stops_an_endless_op_on_any_number_of_threads(tide_context *ctx)
{
    const tide_tensor *row = uniform(ctx, (tide_list){1, {1000}});
    alarmed = ctx;
    CHECK(sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL) == 0);
    for (int turn = 0; turn < 6; turn++) {
        CHECK_OK(tide_set_num_threads(ctx, turn % 2 ? 3 : 1));
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 20000}, {0, 20000}}, NULL) == 0);
        tide_status status = turn < 2 ? sum_for_days(ctx, row) : pool_for_days(ctx, row, turn < 4);
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 0}, {0, 0}}, NULL) == 0);
        tide_clear_interrupt(ctx);
        CHECK(status == TIDE_INTERRUPTED && tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_TENSORS) == 1);
    }
}
#endif

/* ---- Each class of kernel, interrupted at ever later moments until it gets to the end ---- */

typedef struct operands {
    tide_tensor *row, *square, *images, *weight, *index;
} operands;

enum { MAP, FOLD, PRODUCT, CONVOLUTION, SORT, TOPK, SUM_SCAN, PRODUCT_SCAN, SOFTMAX, GATHER, CLASSES };

static tide_status run_class(tide_context *ctx, const operands *o, int which, tide_tensor **out)
{
    switch (which) {
    case MAP:
        return tide_map(ctx, tide_find_op("sin"), &(tide_value){.tensor = o->row}, out);
    case FOLD:
        return tide_reduce(ctx, TIDE_LOGSUMEXP, o->row, NULL, out);
    case PRODUCT:
        return tide_matmul(ctx, o->square, o->square, out);
    case CONVOLUTION:
        return tide_conv2d(ctx, o->images, o->weight, NULL, NULL, out);
    case SORT:
        return tide_sort(ctx, o->row, 1, false, out);
    case TOPK:
        return tide_topk(ctx, o->row, 5, 1, true, out);
    case SUM_SCAN:
        return tide_cumsum(ctx, o->row, 1, TIDE_AUTO, out);
    case PRODUCT_SCAN:
        return tide_cumprod(ctx, o->square, 1, TIDE_AUTO, out);
    case SOFTMAX:
        return tide_softmax(ctx, o->square, 2, out);
    default:
        return tide_index_select(ctx, o->row, 1, o->index, out);
    }
}

typedef struct countdown {
    tide_context *ctx;
    double seconds;
    atomic_bool has_started;
} countdown;

static void *interrupt_later(void *argument)
{
    countdown *c = argument;
    if (c->seconds > 0) {
        c->has_started = true;
        nanosleep(&(struct timespec){(time_t)c->seconds, (long)(c->seconds * 1e9) % 1000000000}, NULL);
    }
    tide_interrupt(c->ctx);
    c->has_started = true;
    return NULL;
}

static tide_status run_against_a_thread(tide_context *ctx, const operands *o, int which, double seconds,
                                        tide_tensor **out)
{
    countdown c = {ctx, seconds, false};
    pthread_t thread;
    if (pthread_create(&thread, NULL, interrupt_later, &c) != 0)
        return TIDE_UNAVAILABLE;
    while (!c.has_started)
        sched_yield();
    tide_status status = run_class(ctx, o, which, out);
    pthread_join(thread, NULL);
    tide_clear_interrupt(ctx);
    return status;
}

static void every_class_of_kernel_stops_cleanly_or_gives_the_whole_result(tide_context *ctx)
{
    operands o = {uniform(ctx, (tide_list){1, {150000}}), uniform(ctx, (tide_list){2, {200, 200}}),
                  uniform(ctx, (tide_list){4, {1, 16, 40, 40}}), uniform(ctx, (tide_list){4, {32, 16, 3, 3}}), NULL};
    CHECK_OK(tide_randperm(ctx, NULL, 150000, TIDE_AUTO, TIDE_CPU, &o.index));
    for (int turn = 0; turn < 2 * CLASSES; turn++) {
        tide_tensor *wanted[2] = {NULL}, *got[2] = {NULL};
        CHECK_OK(tide_set_num_threads(ctx, 1 + turn % 2));
        CHECK_OK(run_class(ctx, &o, turn / 2, wanted));
        int64_t live = tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_LIVE), stops = 0;
        tide_status status;
        for (; (status = run_against_a_thread(ctx, &o, turn / 2, 1e-5 * (double)(stops * stops * stops), got)) ==
               TIDE_INTERRUPTED;
             stops++)
            CHECK(!got[0] && tide_memory(ctx, TIDE_CPU, TIDE_MEMORY_LIVE) == live);
        bool equal;
        CHECK(status == TIDE_OK && stops > 0);
        CHECK(tide_equal(ctx, (tide_value){.tensor = got[0]}, (tide_value){.tensor = wanted[0]}, &equal) == TIDE_OK &&
              equal);
    }
}

int main(void)
{
    run_tests((const test[]){TEST(a_request_fails_the_next_call_that_computes_and_only_that),
                             TEST(an_interrupted_draw_leaves_the_generator_where_it_was),
                             TEST(every_class_of_kernel_stops_cleanly_or_gives_the_whole_result),
                             {0}});
#ifndef _WIN32
    run_tests((const test[]){TEST(a_signal_handler_stops_an_endless_op_on_any_number_of_threads), {0}});
#endif
    return report_tests();
}
