/*
 * A dim: one size, as shape rules see it.
 *
 * It is a struct so that a rule cannot do arithmetic or comparisons on it except through this header. Sizes take
 * the values up to TD_LARGEST_SIZE and leave the rest of the bits as tags, so symbolic sizes can join here alone:
 * arithmetic would build an expression, and each td_dims_* question, whose "no" is always an error, a constraint.
 */
#ifndef TD_DIM_H
#define TD_DIM_H

#include "core/util.h"
#include "tide.h"

#define TD_LARGEST_SIZE (((int64_t)1 << 62) - 1)

typedef struct td_dim {
    int64_t bits;
} td_dim;

/* `size` is within TD_LARGEST_SIZE of zero. Negative values occur only inside a rule. */
static inline td_dim td_dim_of(int64_t size)
{
    return (td_dim){size};
}

/* The size at run time. For strides, kernels and messages, never for a rule's decisions. */
static inline int64_t td_dim_value(td_dim dim)
{
    return dim.bits;
}

/* Whether the dim is known to be this size. */
static inline bool td_dim_is(td_dim dim, int64_t size)
{
    return dim.bits == size;
}

/* False when the sum is too large for a size. */
static inline bool td_dim_add(td_dim a, td_dim b, td_dim *sum)
{
    sum->bits = a.bits + b.bits;
    return sum->bits <= TD_LARGEST_SIZE;
}

static inline td_dim td_dim_sub(td_dim a, td_dim b)
{
    return (td_dim){a.bits - b.bits};
}

/* False when the product is too large for a size. */
static inline bool td_dim_mul(td_dim a, td_dim b, td_dim *product)
{
    return !__builtin_mul_overflow(a.bits, b.bits, &product->bits) && product->bits <= TD_LARGEST_SIZE;
}

/* For b > 0. */
static inline td_dim td_dim_floor_div(td_dim a, td_dim b)
{
    return (td_dim){a.bits / b.bits - (a.bits % b.bits < 0)};
}

static inline td_dim td_dim_min(td_dim a, td_dim b)
{
    return (td_dim){td_min(a.bits, b.bits)};
}

static inline td_dim td_dim_max(td_dim a, td_dim b)
{
    return (td_dim){td_max(a.bits, b.bits)};
}

/* Requires a == b. */
static inline bool td_dims_equal(tide_context *ctx, td_dim a, td_dim b)
{
    (void)ctx;
    return a.bits == b.bits;
}

/* Requires a <= b. */
static inline bool td_dims_ordered(tide_context *ctx, td_dim a, td_dim b)
{
    (void)ctx;
    return a.bits <= b.bits;
}

/* Requires that the two broadcast, and gives the result. That is not their maximum: 1 with 0 gives 0. */
static inline bool td_dims_broadcast(tide_context *ctx, td_dim a, td_dim b, td_dim *result)
{
    (void)ctx;
    *result = a.bits == 1 ? b : a;
    return a.bits == b.bits || a.bits == 1 || b.bits == 1;
}

#endif
