/*
 * The float32 elementary functions against the C library's float64 ones, over bit patterns spread across all floats.
 * usage: test_ulp [--exhaustive]      which tries all 2^32 inputs of the functions that Tide computes itself
 * With TIDE_TEST_LIGHT=1 it tries an eighth of the usual inputs.
 */
#include <stdio.h>

#include "check.h"
#include "core/half.h"

enum { BATCH = 1 << 16, SPARSE_STEP = 4099, LIGHT_STEP = 32771, PROMISED_ULP = 4 };

static bool exhaustive;
static uint64_t step;

static double ulps_between(float got, double wanted)
{
    if (isnan(wanted) || isnan(got))
        return isnan(wanted) && isnan(got) ? 0 : INFINITY;
    if (got == (float)wanted && (isinf(got) || got == 0))
        return wanted == 0 && !signbit(got) != !signbit(wanted) ? INFINITY : 0;
    int exponent = wanted == 0 ? -126 : ilogb(wanted);
    return fabs(fmax(fmin(got, 0x1p128), -0x1p128) - wanted) / ldexp(1, (exponent < -126 ? -126 : exponent) - 23);
}

static void check_function(tide_context *ctx, const char *name, double (*reference)(double))
{
    tide_tensor *x, *y;
    CHECK_OK(tide_empty(ctx, &(tide_list){1, {BATCH}}, TIDE_FLOAT32, TIDE_CPU, &x));
    CHECK_OK(tide_empty(ctx, &(tide_list){1, {BATCH}}, TIDE_FLOAT32, TIDE_CPU, &y));
    CHECK_OK(tide_set_num_threads(ctx, 1));
    float *in = tide_data(x), *out = tide_data(y), worst_input = 0;
    double worst = 0;
    for (uint64_t bits = 0; bits <= UINT32_MAX;) {
        for (int i = 0; i < BATCH; i++, bits += step)
            in[i] = td_bits_float((uint32_t)bits);
        CHECK_OK(tide_map_into(ctx, tide_find_op(name), (tide_value[]){{.tensor = x}}, y));
        for (int i = 0; i < BATCH; i++) {
            double error = ulps_between(out[i], reference(in[i]));
            worst_input = error > worst ? in[i] : worst_input;
            worst = error > worst ? error : worst;
        }
    }
    if (exhaustive || worst > PROMISED_ULP)
        printf("%s on %s: at most %.2f ULP, at %a\n", name, tide_isa(ctx), worst, worst_input);
    CHECK(worst <= PROMISED_ULP);
}

#define OWN(X) X(exp) X(log) X(tanh) X(erf)
#define SLEEFS(X) \
    X(exp2) X(expm1) X(log2) X(log10) X(log1p) X(sin) X(cos) X(tan) X(asin) X(acos) X(atan) X(sinh) X(cosh)

#define DEFINE(name)                                      \
    static void name##_is_within_4_ulp(tide_context *ctx) \
    {                                                     \
        check_function(ctx, #name, name);                 \
    }
#define LIST(name) TEST(name##_is_within_4_ulp),

OWN(DEFINE)
SLEEFS(DEFINE)

int main(int count, char **words)
{
    exhaustive = count > 1 && strcmp(words[1], "--exhaustive") == 0;
    step = exhaustive ? 1 : is_light_run() ? LIGHT_STEP : SPARSE_STEP;
    run_tests((const test[]){OWN(LIST){0}});
    if (!exhaustive)
        run_tests((const test[]){SLEEFS(LIST){0}});
    return report_tests();
}
