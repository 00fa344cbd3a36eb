/*
 * The work along one dim that is no map or fold, as a back end sees it. Every tensor here is contiguous and has
 * elements, and unless said otherwise is of a working dtype.
 */
#ifndef TD_LINES_H
#define TD_LINES_H

#include "core/dtype.h"

/* X(dtype, C type, a type in which its arithmetic wraps) */
#define TD_WORKING_DTYPES(X)         \
    X(TIDE_INT32, int32_t, uint32_t) \
    X(TIDE_INT64, int64_t, uint64_t) X(TIDE_FLOAT32, float, float) X(TIDE_FLOAT64, double, double)

/* The narrowest of those that holds every value of `dtype`. */
static inline tide_dtype td_working_dtype(tide_dtype dtype)
{
    return dtype < TIDE_INT32 ? TIDE_INT32 : td_arithmetic_dtype(dtype);
}

/* An input and a result of the shape [outer, length, inner], for a scan or a softmax. Neither takes int32. */
typedef struct td_lines {
    tide_dtype dtype;
    const char *in;
    char *out;
    int64_t outer, length, inner;
} td_lines;

/* A stable sort of each row, of which `count` elements from `first` on are wanted. */
typedef struct td_sorting {
    tide_dtype dtype; /* 64 bits wide when a row is too long for 32-bit places */
    const char *in;
    char *values;
    int64_t *places; /* from 1 */
    int64_t rows, length, first, count;
    bool descending;
} td_sorting;

/* For each row, where each of its `count` values would go among its `length` sorted ones. */
typedef struct td_search {
    tide_dtype dtype;
    const char *sorted, *values;
    int64_t *places; /* from 1 */
    int64_t rows, length, count;
    bool right; /* after its equals, rather than before them */
} td_search;

/* Keeps the `count` elements at which a mask is set. They may be of any dtype. */
typedef struct td_compaction {
    tide_dtype dtype;
    const uint8_t *mask;
    const char *in; /* NULL for their int64 places, from 1 */
    char *out;
    int64_t length, count;
} td_compaction;

#endif
