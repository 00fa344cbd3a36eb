/*
 * One or two of add, sub and mul on floats, in one pass. Each is rounded as it would be alone. An operand that is the
 * same over a whole tile is one short block that is read again and again, so it takes next to no cache.
 */
#include "cpu/loops/isa.h"

enum { BLOCK = 4 * VECTOR_BYTES };
_Static_assert((int)BLOCK <= (int)TD_UNIFORM_BYTES, "a uniform operand must fill a block");

#define FIRST_add(a, b) ((a) + (b))
#define FIRST_sub(a, b) ((a) - (b))
#define FIRST_mul(a, b) ((a) * (b))
#define THEN_alone(x, c) (x)
#define THEN_add(x, c) ((x) + (c))
#define THEN_sub(x, c) ((x) - (c))
#define THEN_from(x, c) ((c) - (x))
#define THEN_mul(x, c) ((x) * (c))

#define PAIR(T, first, then)                                                                                          \
    static void T##_##first##_##then(void *to, const void *const *in, unsigned uniform, size_t count)                 \
    {                                                                                                                 \
        typedef T element;                                                                                            \
        typedef T vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(T)), may_alias));                   \
        enum { LANES = VECTOR_BYTES / sizeof(T), STEP = BLOCK / sizeof(T) };                                          \
        const element *a = in[0], *b = in[1], *c = in[2];                                                             \
        const size_t steps[] = {uniform & 1 ? 0 : STEP, uniform & 2 ? 0 : STEP, uniform & 4 ? 0 : STEP};              \
        element *out = to;                                                                                            \
        for (; count >= STEP; count -= STEP, out += STEP, a += steps[0], b += steps[1], c += steps[2]) {              \
            UNROLL                                                                                                    \
            for (size_t i = 0; i < STEP; i += LANES)                                                                  \
                *(vector *)(out + i) = THEN_##then(FIRST_##first(*(const vector *)(a + i), *(const vector *)(b + i)), \
                                                   *(const vector *)(c + i));                                         \
        }                                                                                                             \
        TD_SIMD                                                                                                       \
        for (size_t i = 0; i < count; i++)                                                                            \
            out[i] = THEN_##then(FIRST_##first(a[i], b[i]), c[i]);                                                    \
    }

#define EACH_THEN(X, T, first) X(T, first, alone) X(T, first, add) X(T, first, sub) X(T, first, from) X(T, first, mul)
#define EACH_PAIR(X, T) EACH_THEN(X, T, add) EACH_THEN(X, T, sub) EACH_THEN(X, T, mul)
#define ENTRY(T, first, then) [TD_OP_##first][TD_THEN_##then] = T##_##first##_##then,

EACH_PAIR(PAIR, float)
EACH_PAIR(PAIR, double)

const td_pair_loops PER_ISA(pairs)[2] = {{EACH_PAIR(ENTRY, float)}, {EACH_PAIR(ENTRY, double)}};
