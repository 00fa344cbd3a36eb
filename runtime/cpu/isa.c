/* Which build of the loops to run. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cpu/loops.h"

/* Only those that have a TD_HAS_ macro were built. */
extern const td_loops td_avx512_loops, td_avx2_loops, td_sse2_loops, td_neon_loops, td_generic_loops;

enum { MOST_BUILDS = 3 };

/* Every processor with AVX2 and FMA has F16C too, which not every compiler can ask about. */
#define RUNS_AVX2 (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))

/* Lists the builds that this machine can run, best first. */
static int list_builds(const td_loops *builds[MOST_BUILDS])
{
    int count = 0;
#ifdef TD_HAS_avx512
    if (RUNS_AVX2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        builds[count++] = &td_avx512_loops;
#endif
#ifdef TD_HAS_avx2
    if (RUNS_AVX2)
        builds[count++] = &td_avx2_loops;
#endif
#if defined(TD_HAS_sse2)
    builds[count++] = &td_sse2_loops;
#elif defined(TD_HAS_neon)
    builds[count++] = &td_neon_loops;
#elif defined(TD_HAS_generic)
    builds[count++] = &td_generic_loops;
#endif
    return count;
}

const char *tide_available_isa(int position)
{
    const td_loops *builds[MOST_BUILDS];
    int count = list_builds(builds);
    return position >= 1 && position <= count ? builds[position - 1]->name : NULL;
}

tide_status td_choose_loops(tide_context *ctx, const td_loops **loops)
{
    const td_loops *builds[MOST_BUILDS];
    const char *wanted = getenv("TIDE_ISA");
    td_text names = {""};
    for (int i = 0, count = list_builds(builds), length = 0; i < count; i++) {
        if (!wanted || !*wanted || strcmp(wanted, builds[i]->name) == 0) {
            *loops = builds[i];
            return TIDE_OK;
        }
        length += snprintf(names.chars + length, sizeof names.chars - (size_t)length, "%s%s", i > 0 ? ", " : "",
                           builds[i]->name);
    }
    if (!*names.chars)
        return td_fail(ctx, TIDE_UNAVAILABLE, "this machine runs none of the instruction sets that TIDE_ISAS named");
    return td_fail(ctx, TIDE_UNAVAILABLE, "TIDE_ISA is '%s', but this machine runs only %s", wanted, names.chars);
}
