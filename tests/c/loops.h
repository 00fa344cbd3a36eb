/* What the tests of the loops share. Their inputs are small whole numbers, so that most results are exact. */
#ifndef LOOPS_H
#define LOOPS_H

#include <math.h>

#include "check.h"
#include "core/dtype.h"
#include "core/util.h"

/* Four of the widest vectors of bytes, and a tail. */
enum { LONG_ROW = 4 * 64 + 11 };

extern const test map_tests[], fold_tests[], product_tests[];

/* A contiguous tensor of numbers from `low` to `high` that differ with `seed`, or NULL. */
tide_tensor *scattered(tide_context *ctx, tide_list shape, tide_dtype dtype, int seed, int low, int high);
/* The element at a place in row-major order, whatever the strides. */
double element(const tide_tensor *x, int64_t place);
/* Whether that element is `wanted`, as nearly as its dtype allows. If not, it prints both under `what`. */
bool holds(const tide_tensor *x, int64_t place, double wanted, const char *what);

#endif
