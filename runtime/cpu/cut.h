/* Cutting a length into parts that workers take. */
#ifndef TD_CUT_H
#define TD_CUT_H

#include "core/util.h"

/* A length in `count` parts of `size`, but for a shorter last one. */
typedef struct td_cut {
    int64_t size, count;
} td_cut;

typedef struct td_portion {
    int64_t first, size;
} td_portion;

static inline int64_t td_next_multiple(int64_t size, int64_t unit)
{
    return td_ceil_div(size, unit) * unit;
}

/* Into about `count` even parts, whose size is a multiple of `unit`. */
static inline td_cut td_cut_into(int64_t length, int64_t count, int64_t unit)
{
    if (count <= 1)
        return (td_cut){length, 1};
    int64_t size = td_next_multiple(td_ceil_div(length, count), unit);
    return (td_cut){size, td_ceil_div(length, size)};
}

/* Into even parts of no more than about `most`. */
static inline td_cut td_cut_to(int64_t length, int64_t most, int64_t unit)
{
    td_cut cut = td_cut_into(length, td_ceil_div(length, td_max(most / unit, 1) * unit), unit);
    return (td_cut){td_min(cut.size, length), cut.count};
}

/* Takes the next digit of a piece's number. */
static inline int64_t td_take_digit(int64_t *number, td_cut cut)
{
    if (cut.count == 1)
        return 0;
    int64_t part = *number % cut.count;
    *number /= cut.count;
    return part;
}

static inline td_portion td_take_portion(int64_t *number, td_cut cut, int64_t length)
{
    int64_t first = td_take_digit(number, cut) * cut.size;
    return (td_portion){first, td_min(length - first, cut.size)};
}

#endif
