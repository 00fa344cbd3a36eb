/* Living in someone else's process: its floating-point mode, its forks, its threads and its cgroup. */
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#ifndef _WIN32
#include <pthread.h>
#include <sys/wait.h>
#endif

#include "check.h"
#include "core/dtype.h"
#include "core/system.h"
#include "engine.h"

enum { MANY = 1 << 20 };

static bool sums_on_threads(tide_context *ctx)
{
    tide_tensor *x = counting(ctx, (tide_list){1, {MANY}}), *sum;
    return x && tide_reduce(ctx, TIDE_SUM, x, NULL, &sum) == TIDE_OK && number_in(ctx, sum) == 0.5 * MANY * (MANY + 1);
}

static void kernels_round_to_nearest_whatever_the_host_does(tide_context *ctx)
{
    tide_tensor *ones, *sums, *largest;
    CHECK_OK(tide_set_num_threads(ctx, 3));
    CHECK_OK(tide_full(ctx, &(tide_list){1, {MANY}}, td_real(1), TIDE_FLOAT64, TIDE_CPU, &ones));
    CHECK(fesetround(FE_UPWARD) == 0);
    tide_status status =
        tide_map(ctx, tide_find_op("add"), (tide_value[]){{.tensor = ones}, {.number = td_real(1e-30)}}, &sums);
    volatile double tiny = 1e-30, hosts_sum = 1 + tiny;
    fesetround(FE_TONEAREST);
    CHECK(status == TIDE_OK && hosts_sum > 1);
    CHECK_OK(tide_reduce(ctx, TIDE_MAX, sums, NULL, &largest));
    CHECK(number_in(ctx, largest) == 1);
}

static void threads_start_on_first_need_and_end_with_their_context(tide_context *ctx)
{
    (void)ctx;
    tide_context *own;
    CHECK(threads_settle_at(0));
    CHECK_OK(tide_open(&own));
    bool lazy = tide_set_num_threads(own, 4) == TIDE_OK && counting(own, (tide_list){1, {10}}) && count_threads() == 0;
    bool started = sums_on_threads(own) && count_threads() == 3;
    tide_close(own);
    CHECK(lazy && started && threads_settle_at(0));
}

#ifndef _WIN32
/* Gives the context back if the child could use it. */
static void *use_in_a_child(void *ctx)
{
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        bool right = sums_on_threads(ctx) && count_threads() == 2;
        tide_close(ctx);
        _exit(right ? 0 : 1);
    }
    int status;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0 ? ctx : NULL;
}

/* QEMU 7 aborts when the child of any but the newest thread starts another. */
static void the_child_of_a_fork_gets_threads_of_its_own(tide_context *ctx)
{
#ifdef __SANITIZE_THREAD__
    skip_test("TSan cannot follow a thread that starts in the child of a fork");
    return;
#endif
    CHECK_OK(tide_set_num_threads(ctx, 3));
    CHECK(sums_on_threads(ctx));
    pthread_t newest;
    void *used = NULL;
    CHECK(pthread_create(&newest, NULL, use_in_a_child, ctx) == 0 && pthread_join(newest, &used) == 0 && used);
    CHECK(sums_on_threads(ctx));
}

/* Makes files, or folders where the text is NULL; reads the limits; and removes them again. */
static td_cgroup_limits limits_given(const char *const files[][2], int count)
{
    char root[] = "/tmp/tide-cgroup-XXXXXX", path[128];
    if (!mkdtemp(root))
        return (td_cgroup_limits){0};
    for (int i = 0; i < count; i++) {
        (void)snprintf(path, sizeof path, "%s/%s", root, files[i][0]);
        FILE *file = files[i][1] ? fopen(path, "w") : NULL;
        if (file) {
            (void)fputs(files[i][1], file);
            (void)fclose(file);
        } else {
            mkdir(path, 0700);
        }
    }
    (void)snprintf(path, sizeof path, "%s/membership", root);
    td_cgroup_limits limits = td_read_cgroup(path, root);
    while (count-- > 0) {
        (void)snprintf(path, sizeof path, "%s/%s", root, files[count][0]);
        (void)remove(path);
    }
    (void)remove(root);
    return limits;
}

static void the_tightest_cgroup_on_the_way_up_sets_the_limits(tide_context *ctx)
{
    (void)ctx;
    const char *const version_2[][2] = {{"membership", "0::/a/b\n"},
                                        {"a", NULL},
                                        {"a/b", NULL},
                                        {"a/memory.max", "5000\n"},
                                        {"a/b/memory.max", "max\n"},
                                        {"cpu.max", "max 100000\n"},
                                        {"a/b/cpu.max", "250000 100000\n"}};
    td_cgroup_limits limits = limits_given(version_2, 7);
    CHECK(limits.memory == 5000 && limits.cores == 3);

    const char *const version_1[][2] = {{"membership", "4:memory:/hidden\n3:cpu,cpuacct:/\n"},
                                        {"memory", NULL},
                                        {"cpu,cpuacct", NULL},
                                        {"memory/memory.limit_in_bytes", "7000\n"},
                                        {"cpu,cpuacct/cpu.cfs_quota_us", "-1\n"},
                                        {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"}};
    limits = limits_given(version_1, 6);
    CHECK(limits.memory == 7000 && limits.cores == INT64_MAX);
}
#endif

const test host_tests[] = {TEST(kernels_round_to_nearest_whatever_the_host_does),
                           TEST(threads_start_on_first_need_and_end_with_their_context),
#ifndef _WIN32
                           TEST(the_child_of_a_fork_gets_threads_of_its_own),
                           TEST(the_tightest_cgroup_on_the_way_up_sets_the_limits),
#endif
                           {0}};
