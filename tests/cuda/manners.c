/* What the real NVRTC would do to its host, were it let. It needs no GPU. */
#include <fenv.h>
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>

#include "../c/check.h"
#include "core/heap.h"
#include "cuda/compile.h"

static td_nvrtc nvrtc;
static volatile sig_atomic_t interrupts;

static tide_status compile(tide_context *ctx, td_bytes *cubin)
{
    static const char SOURCE[] =
        "__global__ void fill(float *x, double *y)"
        "{ x[0] = 0.7f / 3; x[1] = sqrtf(2.0f); x[2] = 0.70710678118654752; y[0] = exp(0.3); }";
    return td_compile(ctx, &nvrtc, 90, SOURCE, cubin, NULL);
}

static void the_hosts_rounding_changes_no_constant(tide_context *ctx)
{
    td_bytes usual, upward;
    CHECK_OK(compile(ctx, &usual));
    CHECK(fesetround(FE_UPWARD) == 0);
    tide_status status = compile(ctx, &upward);
    CHECK(fegetround() == FE_UPWARD && fesetround(FE_TONEAREST) == 0 && status == TIDE_OK);
    CHECK(usual.size == upward.size && memcmp(usual.data, upward.data, usual.size) == 0);
    td_free(usual.data);
    td_free(upward.data);
}

static void on_signal(int number, siginfo_t *details, void *unused)
{
    (void)details, (void)unused;
    if (number == SIGALRM)
        (void)raise(SIGINT);
    else
        interrupts++;
}

static void an_interrupt_reaches_the_hosts_handler_which_keeps_its_flags(tide_context *ctx)
{
    td_bytes cubin;
    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO};
    CHECK(sigaction(SIGINT, &action, NULL) == 0 && sigaction(SIGALRM, &action, NULL) == 0);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, NULL) == 0);
    tide_status status = compile(ctx, &cubin);
    CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0 && status == TIDE_OK && interrupts > 0);
    td_free(cubin.data);
    CHECK(sigaction(SIGINT, NULL, &action) == 0 && (action.sa_flags & (SA_SIGINFO | SA_RESTART)) == SA_SIGINFO);
}

int main(void)
{
    tide_context *ctx;
    bool loaded = tide_open(&ctx) == TIDE_OK && td_load_nvrtc(ctx, INT32_MAX, &nvrtc) == TIDE_OK;
    if (!loaded)
        printf("skipped: %s\n0 passed, 0 failed, 2 skipped\n", tide_error(ctx));
    tide_close(ctx);
    if (!loaded)
        return 0;
    run_tests((const test[]){TEST(the_hosts_rounding_changes_no_constant),
                             TEST(an_interrupt_reaches_the_hosts_handler_which_keeps_its_flags),
                             {0}});
    return report_tests();
}
