/* Small arithmetic that every layer needs. */
#ifndef TD_UTIL_H
#define TD_UTIL_H

#include <stddef.h>
#include <stdint.h>

#define TD_COUNT(array) ((int)(sizeof(array) / sizeof((array)[0])))

enum { TD_CACHE_LINE = 64 };

static inline int64_t td_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t td_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For a >= 0 and b > 0. */
static inline int64_t td_ceil_div(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

/* For a >= 0 and b >= 0. */
static inline int64_t td_gcd(int64_t a, int64_t b)
{
    for (int64_t rest; b != 0; a = b, b = rest)
        rest = a % b;
    return a;
}

/* The least b for which 2^b >= count. */
static inline int td_bits_for(int64_t count)
{
    return count <= 1 ? 0 : 64 - __builtin_clzll((uint64_t)count - 1);
}

/* FNV-1a. */
static inline uint64_t td_hash(const void *bytes, size_t size)
{
    uint64_t hash = 0xcbf29ce484222325u;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3u;
    return hash;
}

/* `unit` is a power of two. */
static inline size_t td_round_up(size_t size, size_t unit)
{
    return (size + unit - 1) & ~(unit - 1);
}

#endif
