/*
 * A dim: one size, as shape rules see it. It is a plain integer, or in a trace an expression over symbols.
 *
 * It is a struct so that a rule cannot do arithmetic or comparisons on it except through this header. On expressions,
 * arithmetic builds another, and each td_dims_* question, whose "no" is always an error, becomes a constraint.
 */
#ifndef TD_DIM_H
#define TD_DIM_H

#include "core/util.h"
#include "tide.h"

#define TD_LARGEST_SIZE (((int64_t)1 << 62) - 1)
/* Sums inside a rule saturate here. The values below its negative are addresses of expressions. */
#define TD_LARGEST_PLAIN (((int64_t)3 << 61) - 1)

typedef struct td_dim {
    int64_t bits;
} td_dim;

typedef enum td_relation { TD_EQUAL, TD_UNEQUAL, TD_AT_MOST, TD_BELOW, TD_BROADCASTABLE } td_relation;

/* For the functions below, when a dim is an expression. They are in core/simplify.c and core/constraints.c. */
td_dim td_symbolic_add(td_dim a, td_dim b, int64_t b_times);
td_dim td_symbolic_mul(td_dim a, td_dim b);
td_dim td_symbolic_floor_div(td_dim a, td_dim b);
td_dim td_symbolic_extreme(td_dim a, td_dim b, bool larger);
td_dim td_symbolic_broadcast(td_dim a, td_dim b);
int64_t td_symbolic_example(td_dim dim);
bool td_symbolic_require(td_relation relation, td_dim a, td_dim b);
bool td_symbolic_decide(td_relation relation, td_dim a, td_dim b, bool unless_known);

static inline bool td_is_symbolic(td_dim dim)
{
    return __builtin_expect(dim.bits < -TD_LARGEST_PLAIN, 0);
}

static inline bool td_either_symbolic(td_dim a, td_dim b)
{
    return td_is_symbolic(a) || td_is_symbolic(b);
}

/* `size` is within TD_LARGEST_SIZE of zero. Negative values occur only inside a rule. */
static inline td_dim td_dim_of(int64_t size)
{
    return (td_dim){size};
}

/* The size at run time, or in the call being traced. For strides, kernels and messages, never for a rule's decisions.
 */
static inline int64_t td_dim_value(td_dim dim)
{
    return td_is_symbolic(dim) ? td_symbolic_example(dim) : dim.bits;
}

/* Whether the dim is known to be this size. */
static inline bool td_dim_is(td_dim dim, int64_t size)
{
    return dim.bits == size;
}

static inline td_dim td_saturated_sum(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        sum = a < 0 ? INT64_MIN : INT64_MAX;
    return (td_dim){td_max(td_min(sum, TD_LARGEST_PLAIN), -TD_LARGEST_PLAIN)};
}

/* False when the sum is too large for a size. */
static inline bool td_dim_add(td_dim a, td_dim b, td_dim *sum)
{
    *sum = td_either_symbolic(a, b) ? td_symbolic_add(a, b, 1) : td_saturated_sum(a.bits, b.bits);
    return sum->bits <= TD_LARGEST_SIZE;
}

static inline td_dim td_dim_sub(td_dim a, td_dim b)
{
    return td_either_symbolic(a, b) ? td_symbolic_add(a, b, -1) : td_saturated_sum(a.bits, -b.bits);
}

/* For sizes. False when the product is too large for one. */
static inline bool td_dim_mul(td_dim a, td_dim b, td_dim *product)
{
    int64_t plain;
    if (td_either_symbolic(a, b))
        *product = td_symbolic_mul(a, b);
    else if (__builtin_mul_overflow(a.bits, b.bits, &plain) || plain > TD_LARGEST_SIZE)
        return false;
    else
        product->bits = plain;
    return true;
}

/* For b > 0. */
static inline td_dim td_dim_floor_div(td_dim a, td_dim b)
{
    return td_either_symbolic(a, b) ? td_symbolic_floor_div(a, b) : (td_dim){a.bits / b.bits - (a.bits % b.bits < 0)};
}

static inline td_dim td_dim_min(td_dim a, td_dim b)
{
    return td_either_symbolic(a, b) ? td_symbolic_extreme(a, b, false) : (td_dim){td_min(a.bits, b.bits)};
}

static inline td_dim td_dim_max(td_dim a, td_dim b)
{
    return td_either_symbolic(a, b) ? td_symbolic_extreme(a, b, true) : (td_dim){td_max(a.bits, b.bits)};
}

/* Requires a == b. */
static inline bool td_dims_equal(tide_context *ctx, td_dim a, td_dim b)
{
    (void)ctx;
    return a.bits == b.bits || (td_either_symbolic(a, b) && td_symbolic_require(TD_EQUAL, a, b));
}

/* Requires a <= b. */
static inline bool td_dims_ordered(tide_context *ctx, td_dim a, td_dim b)
{
    (void)ctx;
    return td_either_symbolic(a, b) ? td_symbolic_require(TD_AT_MOST, a, b) : a.bits <= b.bits;
}

/* Requires that the two broadcast, and gives the result. That is not their maximum: 1 with 0 gives 0. */
static inline bool td_dims_broadcast(tide_context *ctx, td_dim a, td_dim b, td_dim *result)
{
    (void)ctx;
    *result = a.bits == 1 ? b : a;
    if (a.bits == b.bits || a.bits == 1 || b.bits == 1)
        return true;
    if (!td_either_symbolic(a, b) || !td_symbolic_require(TD_BROADCASTABLE, a, b))
        return false;
    *result = td_symbolic_broadcast(a, b);
    return true;
}

/* Questions that either answer leaves in order. A trace is kept only for the calls that answer them as its own did. */

static inline bool td_dim_turns_out(td_dim dim, int64_t size)
{
    return td_is_symbolic(dim) ? td_symbolic_decide(TD_EQUAL, dim, td_dim_of(size), false) : dim.bits == size;
}

static inline bool td_dim_is_negative(td_dim dim)
{
    return td_is_symbolic(dim) ? !td_symbolic_decide(TD_AT_MOST, td_dim_of(0), dim, true) : dim.bits < 0;
}

#endif
