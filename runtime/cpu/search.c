/* Binary search without branches, for several values side by side so that their waits for memory overlap. */
#include <math.h>

#include "cpu/library.h"

enum { SIDE_BY_SIDE = 8, BATCH = 512 };

/* NaN is largest, and equal to itself. */
static int64_t place_of_nan(const td_search *s, int64_t row)
{
    int64_t low = s->right ? s->length : 0, high = s->length;
    while (low < high) {
        int64_t middle = low + (high - low) / 2, at = row * s->length + middle;
        if (s->dtype == TIDE_FLOAT32 ? isnan(((const float *)s->sorted)[at]) : isnan(((const double *)s->sorted)[at]))
            high = middle;
        else
            low = middle + 1;
    }
    return low + 1;
}

/* Whether a value that is not NaN goes after an element. */
#define PASSES_LEFT(value, element) ((element) < (value))
#define PASSES_RIGHT(value, element) ((element) <= (value))

#define SEARCH_LOOP(name, T, PASSES)                                                                              \
    static void name(const td_search *s, int64_t row, int64_t first, int64_t end)                                 \
    {                                                                                                             \
        const T *sorted = (const T *)s->sorted + row * s->length;                                                 \
        for (int64_t i = row * s->count + first, stop = row * s->count + end; i < stop; i += SIDE_BY_SIDE) {      \
            T values[SIDE_BY_SIDE];                                                                               \
            int64_t passed[SIDE_BY_SIDE] = {0};                                                                   \
            for (int j = 0; j < SIDE_BY_SIDE; j++)                                                                \
                values[j] = ((const T *)s->values)[td_min(i + j, stop - 1)];                                      \
            for (int64_t rest = s->length; rest > 1; rest -= rest / 2)                                            \
                for (int j = 0; j < SIDE_BY_SIDE; j++)                                                            \
                    passed[j] += -(int64_t)PASSES(values[j], sorted[passed[j] + rest / 2 - 1]) & rest / 2;        \
            for (int j = 0; j < SIDE_BY_SIDE && i + j < stop; j++)                                                \
                s->places[i + j] = values[j] != values[j] ? place_of_nan(s, row)                                  \
                                                          : passed[j] + PASSES(values[j], sorted[passed[j]]) + 1; \
        }                                                                                                         \
    }

#define LOOPS(dtype, T, U) SEARCH_LOOP(left_##T, T, PASSES_LEFT) SEARCH_LOOP(right_##T, T, PASSES_RIGHT)
TD_WORKING_DTYPES(LOOPS) /* NOLINT(misc-redundant-expression): a test for NaN */

static void search_batches(const void *argument, int64_t first, int64_t end, char *scratch)
{
    (void)scratch;
#define ROW(dtype, T, U) [dtype] = {left_##T, right_##T},
    static void (*const loops[TD_DTYPES][2])(const td_search *, int64_t, int64_t, int64_t) = {TD_WORKING_DTYPES(ROW)};
    const td_search *s = argument;
    for (int64_t batches = td_ceil_div(s->count, BATCH), task = first; task < end; task++) {
        int64_t start = task % batches * BATCH;
        loops[s->dtype][s->right](s, task / batches, start, td_min(start + BATCH, s->count));
    }
}

tide_status td_cpu_search(td_backend *self, tide_context *ctx, const td_search *search)
{
    int64_t cost = td_min(search->count, BATCH) * 16 * (td_bits_for(search->length) + 1);
    return td_cpu_spread((td_cpu *)self, ctx,
                         &(td_work){search_batches, search, search->rows * td_ceil_div(search->count, BATCH), cost, 0});
}
