/*
 * Several float ops in one pass, each rounded as it would be alone. A loop is bound by its loads and its store, so a
 * second op is free, and so is an operand that is one number in a machine register.
 */
#include "cpu/loops/words.h"

/* Vectors go four at a time, except under a sanitizer, which takes far too long to compile so many. */
#ifdef TD_SANITIZED
enum { IN_FOURS = false };
#else
enum { IN_FOURS = true };
#endif

/* An input is EACH, with an element for every position, or ONE. */
#define IS_ONE_EACH 0
#define IS_ONE_ONE 1

/* Taking away 0 spreads a number over a vector and keeps its sign. */
#define OPEN(name, position)                         \
    const element *name##s = in[position];           \
    const element one_##name = *name##s;             \
    const vector ones_##name = one_##name - (vector) \
    {                                                \
        0                                            \
    }
#define SCALAR(name, kind, i) name = IS_ONE_##kind ? one_##name : name##s[i]
#define VECTOR(name, kind, i) name = IS_ONE_##kind ? ones_##name : *(const vector *)(name##s + (i))

#define STEP(Type, READ, i, B, C, D, expression)                                                          \
    {                                                                                                     \
        __attribute__((unused)) const Type READ(a, EACH, i), READ(b, B, i), READ(c, C, i), READ(d, D, i); \
        *(Type *)(out + (i)) = expression;                                                                \
    }

#define COMPOUND(T, name, B, C, D, of_vectors, of_scalars)                                          \
    static void name(void *to, const void *const *in, size_t count)                                 \
    {                                                                                               \
        typedef T element;                                                                          \
        typedef T vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias)); \
        const size_t lanes = VECTOR_BYTES / sizeof(T);                                              \
        OPEN(a, 0);                                                                                 \
        OPEN(b, 1);                                                                                 \
        OPEN(c, 2);                                                                                 \
        OPEN(d, 3);                                                                                 \
        element *out = to;                                                                          \
        size_t i = 0;                                                                               \
        for (; IN_FOURS && i < count / (4 * lanes) * (4 * lanes); i += 4 * lanes) {                 \
            UNROLL                                                                                  \
            for (size_t v = 0; v < 4; v++)                                                          \
                STEP(vector, VECTOR, i + v * lanes, B, C, D, of_vectors)                            \
        }                                                                                           \
        for (; i + lanes <= count; i += lanes)                                                      \
            STEP(vector, VECTOR, i, B, C, D, of_vectors)                                            \
        for (; i < count; i++) {                                                                    \
            STEP(element, SCALAR, i, B, C, D, of_scalars)                                           \
            __asm__(""); /* keeps the compiler from making vectors of so few */                     \
        }                                                                                           \
    }

/* ---- A link, and then another ---- */

#define LINK_none(x, y) (x)
#define LINK_square(x, y) ((x) * (x))
#define LINK_add(x, y) ((x) + (y))
#define LINK_sub(x, y) ((x) - (y))
#define LINK_from(x, y) ((y) - (x))
#define LINK_mul(x, y) ((x) * (y))
#define LINK_div(x, y) ((x) / (y))
#define LINK_over(x, y) ((y) / (x))

/* clang-format off */
#define EACH_THEN(X, ...)                                                                       \
    X(__VA_ARGS__, none, EACH) X(__VA_ARGS__, square, EACH)                                     \
    X(__VA_ARGS__, add, EACH) X(__VA_ARGS__, sub, EACH) X(__VA_ARGS__, from, EACH) X(__VA_ARGS__, mul, EACH) \
    X(__VA_ARGS__, add, ONE)  X(__VA_ARGS__, sub, ONE)  X(__VA_ARGS__, from, ONE)  X(__VA_ARGS__, mul, ONE)
#define EACH_PAIR(X, T)                                                                         \
    EACH_THEN(X, T, add, EACH) EACH_THEN(X, T, sub, EACH) EACH_THEN(X, T, mul, EACH) EACH_THEN(X, T, div, EACH) \
    EACH_THEN(X, T, add, ONE)  EACH_THEN(X, T, sub, ONE)  EACH_THEN(X, T, mul, ONE)  EACH_THEN(X, T, div, ONE)  \
    EACH_THEN(X, T, from, ONE) EACH_THEN(X, T, over, ONE)
/* clang-format on */

#define ARITHMETIC(T, name, B, C, D, expression) COMPOUND(T, name, B, C, D, expression, expression)
#define PAIR(T, first, B, then, C) \
    ARITHMETIC(T, T##_##first##_##B##_##then##_##C, B, C, ONE, LINK_##then(LINK_##first(a, b), c))
#define LIST_PAIR(T, first, B, then, C) \
    .pairs[TD_LINK_##first][IS_ONE_##B][TD_LINK_##then][IS_ONE_##C] = T##_##first##_##B##_##then##_##C,

/* ---- The sum or difference of two products ---- */

#define EACH_KIND(X, ...) X(__VA_ARGS__, EACH) X(__VA_ARGS__, ONE)
#define EACH_TWO_KINDS(X, ...) EACH_KIND(X, __VA_ARGS__, EACH) EACH_KIND(X, __VA_ARGS__, ONE)
#define EACH_BLEND(X, T) EACH_TWO_KINDS(X, T, add) EACH_TWO_KINDS(X, T, sub)

#define BLEND(T, link, B, D) ARITHMETIC(T, T##_blend_##link##_##B##_##D, B, EACH, D, LINK_##link((a * b), (c * d)))
#define LIST_BLEND(T, link, B, D) \
    .blends[TD_LINK_##link == TD_LINK_sub][IS_ONE_##B][IS_ONE_##D] = T##_blend_##link##_##B##_##D,

/* ---- A choice by a comparison ---- */

#define EACH_THREE_KINDS(X, ...) EACH_TWO_KINDS(X, __VA_ARGS__, EACH) EACH_TWO_KINDS(X, __VA_ARGS__, ONE)
#define EACH_CHOICE(X, T)          \
    EACH_THREE_KINDS(X, T, eq, ==) \
    EACH_THREE_KINDS(X, T, lt, <)  \
    EACH_THREE_KINDS(X, T, le, <=) EACH_TWO_KINDS(X, T, gt, >, ONE) EACH_TWO_KINDS(X, T, ge, >=, ONE)

#define CHOICE(T, op, sign, B, C, D)                                                                       \
    COMPOUND(T, T##_##op##_##B##_##C##_##D, B, C, D, (vector)blend((words)(a sign b), (words)c, (words)d), \
             a sign b ? c : d)
#define LIST_CHOICE(T, op, sign, B, C, D) \
    .choices[TD_OP_##op - TD_OP_eq][IS_ONE_##B][IS_ONE_##C][IS_ONE_##D] = T##_##op##_##B##_##C##_##D,

#define DEFINE(T) EACH_PAIR(PAIR, T) EACH_BLEND(BLEND, T) EACH_CHOICE(CHOICE, T)
#define LIST(T) EACH_PAIR(LIST_PAIR, T) EACH_BLEND(LIST_BLEND, T) EACH_CHOICE(LIST_CHOICE, T)

DEFINE(float)
DEFINE(double)

const td_compound_loops PER_ISA(compounds)[2] = {{LIST(float)}, {LIST(double)}};
