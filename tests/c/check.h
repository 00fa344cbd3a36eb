/* A small harness for what Lua cannot reach. Each test gets a fresh context. */
#ifndef CHECK_H
#define CHECK_H

#include <string.h>

#include "tide.h"

typedef struct test {
    const char *name;
    void (*run)(tide_context *ctx);
} test;

/* clang-format off */
#define TEST(function) {#function, function}
/* clang-format on */

/* Fails the test and leaves its function. Closing the context frees what it made. */
#define CHECK(condition)                                  \
    do {                                                  \
        if (!(condition)) {                               \
            check_failed(__FILE__, __LINE__, #condition); \
            return;                                       \
        }                                                 \
    } while (0)

#define CHECK_OK(call) CHECK((call) == TIDE_OK)
/* The call fails, and the cause in the test's `ctx` holds some text. */
#define CHECK_FAILS(call, text) CHECK((call) != TIDE_OK && strstr(tide_error(ctx), text))

void check_failed(const char *file, int line, const char *condition);
/* Counts the test as skipped. It should then return. */
void skip_test(const char *reason);
/* Runs a list that ends with a test that has no name. */
void run_tests(const test *tests);
/* Prints the counts, and gives the exit status. */
int report_tests(void);
/* Whether TIDE_TEST_LIGHT=1 asks for only a share of each sweep. */
bool is_light_run(void);

/* A float64 tensor that counts from 1 in row-major order, or NULL. */
tide_tensor *counting(tide_context *ctx, tide_list shape);
/* The one element of a tensor, or NaN. */
double number_in(tide_context *ctx, const tide_tensor *x);

#endif
