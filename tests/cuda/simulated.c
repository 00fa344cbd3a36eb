/* Runs the CUDA back end on the simulator, whatever the environment names, with caches that nothing else uses. */
#include "simulated.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static char scratch[512];

tide_simulator_counters counters(void)
{
    tide_simulator_counters now;
    tide_simulator_read_counters(&now);
    return now;
}

bool simulator_is_clean(void)
{
    tide_simulator_counters now = counters();
    return !(now.violations || now.allocations || now.bytes || now.modules || now.programs || now.streams ||
             now.pools || now.library_handles || now.context_retains || now.context_depth);
}

bool says(const tide_context *ctx, const char *part)
{
    return strstr(tide_error(ctx), part) != NULL;
}

path scratch_path(const char *name)
{
    path made;
    (void)snprintf(made.chars, sizeof made.chars, "%s/%s", scratch, name);
    return made;
}

path use_cache(const char *name)
{
    path folder = scratch_path(name);
    setenv("TIDE_CACHE_DIR", folder.chars, 1);
    return folder;
}

void use_no_cache(void)
{
    setenv("TIDE_CACHE_DIR", "", 1);
}

tide_tensor *counting_on_gpu(tide_context *ctx, tide_list shape)
{
    tide_tensor *here = counting(ctx, shape), *there = NULL;
    if (here)
        tide_to(ctx, here, TIDE_AUTO, GPU, &there);
    tide_release(ctx, here);
    return there;
}

bool holds_steps(tide_context *ctx, const tide_tensor *x, double first, double step)
{
    tide_tensor *here = NULL;
    bool right = tide_to(ctx, x, TIDE_AUTO, TIDE_CPU, &here) == TIDE_OK;
    for (int64_t i = 0; right && i < tide_numel(here); i++)
        right = ((const double *)tide_data(here))[i] == first + (double)i * step;
    tide_release(ctx, here);
    return right;
}

static void the_tests_above_left_nothing_behind_and_broke_no_rule(tide_context *ctx)
{
    (void)ctx;
    CHECK(counters().launches > 0 && simulator_is_clean());
}

static int remove_entry(const char *name, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(name);
}

int main(void)
{
    const char *temporary = getenv("TMPDIR");
    (void)snprintf(scratch, sizeof scratch, "%s/tide-cuda-XXXXXX", temporary && *temporary ? temporary : "/tmp");
    /* Open to all, since one test reads from it as another user. */
    umask(022);
    if (!mkdtemp(scratch) || chmod(scratch, 0755) != 0) {
        perror(scratch);
        return 1;
    }
    char bytes[32];
    (void)snprintf(bytes, sizeof bytes, "%d", GPU_BYTES);
    setenv("TIDE_CUDA_DRIVER", SIMULATOR_PATH, 1);
    setenv("TIDE_NVRTC", SIMULATOR_PATH, 1);
    setenv("TIDE_SIMULATOR_CACHE", scratch_path("simulator").chars, 1);
    setenv("TIDE_SIMULATOR_DEVICES", "2", 1);
    setenv("TIDE_SIMULATOR_MEMORY", bytes, 1);
    use_no_cache();
    (void)setvbuf(stdout, NULL, _IOLBF, 0);

    run_tests(adoption_tests);
    run_tests(failure_tests);
    run_tests(library_tests);
    run_tests(cache_tests);
    run_tests((const test[]){TEST(the_tests_above_left_nothing_behind_and_broke_no_rule), {0}});
    nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return report_tests();
}
