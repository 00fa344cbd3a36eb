/* The ten dtypes, their promotion, and single numbers in them. */
#ifndef TD_DTYPE_H
#define TD_DTYPE_H

#include "core/status.h"

enum { TD_DTYPES = TIDE_FLOAT64 + 1 };

static inline tide_kind td_kind(tide_dtype dtype)
{
    return dtype >= TIDE_FLOAT16 ? TIDE_KIND_FLOAT : dtype == TIDE_BOOL ? TIDE_KIND_BOOL : TIDE_KIND_INTEGER;
}

static inline bool td_is_float(tide_dtype dtype)
{
    return td_kind(dtype) == TIDE_KIND_FLOAT;
}

static inline bool td_is_half(tide_dtype dtype)
{
    return dtype == TIDE_FLOAT16 || dtype == TIDE_BFLOAT16;
}

/* The dtype that arithmetic on `dtype` is done in. */
static inline tide_dtype td_arithmetic_dtype(tide_dtype dtype)
{
    return td_is_half(dtype) ? TIDE_FLOAT32 : dtype;
}

static inline int td_dtype_bytes(tide_dtype dtype)
{
    static const uint8_t bytes[TD_DTYPES] = {0, 1, 1, 1, 2, 4, 8, 2, 2, 4, 8};
    return bytes[dtype];
}

/* The significant bits of a float dtype. */
int td_dtype_precision(tide_dtype dtype);
/* The smallest dtype that serves both. TIDE_AUTO gives way to anything. */
tide_dtype td_promote(tide_dtype a, tide_dtype b);
/* Checks a caller's dtype, and replaces TIDE_AUTO by `usual`. */
tide_status td_choose_dtype(tide_context *ctx, tide_dtype *dtype, tide_dtype usual);

static inline tide_scalar td_integer(int64_t value)
{
    return (tide_scalar){.kind = TIDE_KIND_INTEGER, .integer = value};
}

static inline tide_scalar td_real(double value)
{
    return (tide_scalar){.kind = TIDE_KIND_FLOAT, .real = value};
}

static inline double td_as_real(tide_scalar value)
{
    return value.kind == TIDE_KIND_FLOAT ? value.real : (double)value.integer;
}

/* Whether the number is a whole one that int64 holds; if so, gives it. */
bool td_as_integer(tide_scalar value, int64_t *integer);
/* False when the dtype is an integer one that cannot hold the number. Floats round instead. */
bool td_holds(tide_dtype dtype, tide_scalar value);
/* Fails unless td_holds(). */
tide_status td_require_holds(tide_context *ctx, tide_dtype dtype, tide_scalar value);
/* Fails unless the dtype holds every integer from `low` to `high` exactly. */
tide_status td_require_counts(tide_context *ctx, tide_dtype dtype, int64_t low, int64_t high);
/* Writes a number that the dtype holds. */
void td_encode(tide_scalar value, tide_dtype dtype, void *element);
/* The number, rounded as the dtype would round it. */
tide_scalar td_round_to(tide_dtype dtype, tide_scalar value);

#endif
