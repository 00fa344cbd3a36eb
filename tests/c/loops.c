/*
 * Every family of loops against plain C, on each instruction set that the machine runs. The Lua suites go deeper, but
 * this needs no Lua, and so also runs where the core is built for another system.
 */
#include "loops.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

tide_tensor *scattered(tide_context *ctx, tide_list shape, tide_dtype dtype, int seed, int low, int high)
{
    tide_tensor *x = NULL;
    if (tide_empty(ctx, &shape, dtype, TIDE_CPU, &x) != TIDE_OK)
        return NULL;
    low = dtype <= TIDE_UINT8 && low < 0 ? 0 : low;
    high = dtype == TIDE_BOOL ? 1 : high;
    uint32_t state = (uint32_t)seed;
    for (int64_t i = 0; i < tide_numel(x); i++) {
        state = state * 1664525 + 1013904223;
        tide_scalar value = td_integer(low + (int)(state >> 12) % (high - low + 1));
        if (tide_encode_scalar(ctx, value, dtype, (char *)tide_data(x) + i * td_dtype_bytes(dtype)) != TIDE_OK)
            return NULL;
    }
    return x;
}

double element(const tide_tensor *x, int64_t place)
{
    tide_list shape = tide_shape(x), strides = tide_strides(x);
    int64_t offset = 0;
    for (int axis = shape.count - 1; axis >= 0; place /= shape.items[axis--])
        offset += place % shape.items[axis] * strides.items[axis];
    tide_dtype dtype = tide_dtype_of(x);
    return td_as_real(tide_decode_scalar(dtype, (char *)tide_data(x) + offset * td_dtype_bytes(dtype)));
}

/* Integers wrap around. */
static double as_integer(double value, tide_dtype dtype)
{
    int64_t whole = (int64_t)value;
    return dtype == TIDE_BOOL    ? value != 0
           : dtype == TIDE_UINT8 ? (uint8_t)whole
           : dtype == TIDE_INT8  ? (int8_t)whole
           : dtype == TIDE_INT16 ? (int16_t)whole
           : dtype == TIDE_INT32 ? (int32_t)whole
                                 : (double)whole;
}

bool holds(const tide_tensor *x, int64_t place, double wanted, const char *what)
{
    static const double errors[TD_DTYPES] = {
        [TIDE_FLOAT16] = 1e-3, [TIDE_BFLOAT16] = 8e-3, [TIDE_FLOAT32] = 2e-6, [TIDE_FLOAT64] = 1e-13};
    tide_dtype dtype = tide_dtype_of(x);
    double got = element(x, place);
    wanted = td_is_float(dtype) ? wanted : as_integer(wanted, dtype);
    if (got == wanted || (isnan(got) && isnan(wanted)) ||
        (isfinite(wanted) && fabs(got - wanted) <= errors[dtype] * fmax(fabs(wanted), 1)))
        return true;
    printf("%s of %s: element %d is %.17g, not %.17g\n", what, tide_dtype_name(dtype), (int)place, got, wanted);
    return false;
}

static const char *isa;

static void the_instruction_set_is_the_one_asked_for(tide_context *ctx)
{
    CHECK(strcmp(tide_isa(ctx), isa) == 0);
#ifdef __aarch64__
    CHECK(strcmp(isa, "neon") == 0);
#endif
}

int main(void)
{
    static char setting[64];
    for (int position = 1; (isa = tide_available_isa(position)); position++) {
        (void)snprintf(setting, sizeof setting, "TIDE_ISA=%s", isa);
        putenv(setting);
        run_tests((const test[]){TEST(the_instruction_set_is_the_one_asked_for), {0}});
        run_tests(map_tests);
        run_tests(fold_tests);
        run_tests(product_tests);
    }
    return report_tests();
}
