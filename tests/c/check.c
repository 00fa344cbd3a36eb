#include "check.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/dtype.h"

static int passed, failed, skipped;
static bool failing, skipping;

void check_failed(const char *file, int line, const char *condition)
{
    printf("%s:%d: %s is false\n", file, line, condition);
    failing = true;
}

void skip_test(const char *reason)
{
    printf("skipped: %s\n", reason);
    skipping = true;
}

void run_tests(const test *tests)
{
    for (; tests->name; tests++) {
        tide_context *ctx;
        skipping = false;
        failing = tide_open(&ctx) != TIDE_OK;
        if (!failing)
            tests->run(ctx);
        if (failing)
            printf("%s failed; the last error was '%s'\n", tests->name, tide_error(ctx));
        tide_close(ctx);
        *(failing ? &failed : skipping ? &skipped : &passed) += 1;
    }
}

int report_tests(void)
{
    printf("%d passed, %d failed", passed, failed);
    if (skipped > 0)
        printf(", %d skipped", skipped);
    printf("\n");
    return failed > 0 || passed == 0;
}

bool is_light_run(void)
{
    const char *light = getenv("TIDE_TEST_LIGHT");
    return light && strcmp(light, "1") == 0;
}

tide_tensor *counting(tide_context *ctx, tide_list shape)
{
    int64_t count = 1;
    for (int axis = 0; axis < shape.count; axis++)
        count *= shape.items[axis];
    tide_tensor *flat = NULL, *shaped = NULL;
    if (tide_range(ctx, td_integer(1), td_integer(count), td_integer(1), TIDE_FLOAT64, TIDE_CPU, &flat) == TIDE_OK)
        tide_reshape(ctx, flat, &shape, &shaped);
    tide_release(ctx, flat);
    return shaped;
}

double number_in(tide_context *ctx, const tide_tensor *x)
{
    tide_scalar value;
    return tide_item(ctx, x, &value) == TIDE_OK ? td_as_real(value) : (double)NAN;
}
