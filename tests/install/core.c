/* A host of the core alone. It is both C and C++, and has names of its own that Tide also uses inside. */
#include <stdio.h>
#include <string.h>
#include <tide.h>

int td_apply = 1, td_allocate = 2;

static tide_status find_variance(tide_context *ctx, const double *values, size_t bytes, double *variance)
{
    tide_reduce_options options = TIDE_REDUCE_DEFAULTS;
    tide_tensor *x, *result;
    tide_status status = tide_from_bytes(ctx, values, bytes, TIDE_FLOAT64, NULL, &x);
    if (status == TIDE_OK)
        status = tide_reduce(ctx, TIDE_VAR, x, &options, &result);
    if (status == TIDE_OK)
        memcpy(variance, tide_data(result), sizeof *variance);
    return status;
}

int main(void)
{
    static const double values[] = {10000.5, 10000.25};
    double variance = 0;
    tide_context *ctx;
    if (tide_open(&ctx) != TIDE_OK || find_variance(ctx, values, sizeof values, &variance) != TIDE_OK)
        puts(ctx ? tide_error(ctx) : "out of memory");
    tide_close(ctx);
    return variance == 0.03125 && td_apply + td_allocate == 3 ? 0 : 1;
}
