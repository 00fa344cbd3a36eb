/* A loop for each row of ops.def in each dtype that its rule allows. */
#include "cpu/loops/isa.h"
#include "cpu/loops/vector_math.h"
#include "kernel/scalar_math.h"

#define ONES (IS_BOOL ? 1 : (T)-1)
#define BITS (8 * sizeof(T))

/* T, or a bool's byte where the rule says so. */
#define TYPE_UNLESS(is_bool) __typeof__(__builtin_choose_expr(is_bool, (uint8_t)0, (T)0))

#define SCALAR_LOOP(function, arity, rule, expression)                                          \
    static void function(void *out, const void *const *in, size_t count)                        \
    {                                                                                           \
        typedef TYPE_UNLESS(TD_RULE_##rule == TD_RULE_COMPARE) Out;                             \
        typedef TYPE_UNLESS(TD_RULE_##rule == TD_RULE_WHERE) A;                                 \
        typedef TYPE_UNLESS(TD_RULE_##rule == TD_RULE_MASK) B;                                  \
        const A *as = in[0];                                                                    \
        const B *bs = in[1];                                                                    \
        const T *cs = in[2], *ds = in[3];                                                       \
        TD_SIMD                                                                                 \
        for (size_t i = 0; i < count; i++) {                                                    \
            __attribute__((unused)) A a = as[i];                                                \
            __attribute__((unused)) B b = (arity) > 1 ? bs[i] : 0;                              \
            __attribute__((unused)) T c = (arity) > 2 ? cs[i] : 0, d = (arity) > 3 ? ds[i] : 0; \
            ((Out *)out)[i] = IS_BOOL ? (Out)(expression) != 0 : (Out)(expression);             \
        }                                                                                       \
    }

/* The tail is padded to a vector, so that it gets the same arithmetic as the body. */
#define VECTOR_LOOP(function, arity, expression)                                                  \
    INLINE void PASTE(function, _, step)(char *out, const char *as, const char *bs, size_t bytes) \
    {                                                                                             \
        PER_DTYPE(vector) a = {0}, b = {0};                                                       \
        memcpy(&a, as, bytes);                                                                    \
        memcpy(&b, bs, (arity) > 1 ? bytes : 0);                                                  \
        a = (expression);                                                                         \
        memcpy(out, &a, bytes);                                                                   \
    }                                                                                             \
    static void function(void *out, const void *const *in, size_t count)                          \
    {                                                                                             \
        const char *as = in[0], *bs = in[1];                                                      \
        size_t bytes = count * sizeof(T), i = 0;                                                  \
        for (; i + VECTOR_BYTES <= bytes; i += VECTOR_BYTES)                                      \
            PASTE(function, _, step)((char *)out + i, as + i, bs + i, VECTOR_BYTES);              \
        if (i < bytes)                                                                            \
            PASTE(function, _, step)((char *)out + i, as + i, bs + i, bytes - i);                 \
    }

/* Runs `quick` into a buffer, since the output may be an input that `exact` still needs. */
#define CHECKED_LOOP(function, arity, rule, expression)                                                      \
    SCALAR_LOOP(PASTE(function, _, exact), arity, rule, expression)                                          \
    static void function(void *out, const void *const *in, size_t count)                                     \
    {                                                                                                        \
        enum { BATCH = 128 };                                                                                \
        for (size_t first = 0; first < count; first += BATCH) {                                              \
            T batch[BATCH];                                                                                  \
            const T *as = (const T *)in[0] + first, *bs = (const T *)in[1] + first;                          \
            size_t size = count - first < BATCH ? count - first : BATCH, doubtful = 0;                       \
            PASTE(function, _, quick)(batch, (const void *[TIDE_MAX_ARITY]){as, bs}, size);                  \
            for (size_t i = 0; i < size; i++)                                                                \
                doubtful += F(fabs)(batch[i]) < HIGHEST ? 0u : 1u;                                           \
            for (size_t i = 0; doubtful > 0 && i < size; i++)                                                \
                if (!isfinite(batch[i]))                                                                     \
                    PASTE(function, _, exact)(&batch[i], (const void *[TIDE_MAX_ARITY]){as + i, bs + i}, 1); \
            memcpy((T *)out + first, batch, size * sizeof(T));                                               \
        }                                                                                                    \
    }

/* A vector form expands to the macro that makes its loop, and that macro's last arguments. */
#define FORM_PLAIN MAKE_PLAIN, 0
#define FORM_QUICK(quick) MAKE_QUICK, quick
#ifdef TD_SLEEF
#define FORM_SLEEF(in32, in64) MAKE_SLEEF, in32, in64
#define FORM_SLEEF64(expression) PER_DTYPE(MAKE_SLEEF64), expression
#define FORM_QUICK_SLEEF MAKE_QUICK_SLEEF, 0
#else
#define FORM_SLEEF(...) FORM_PLAIN
#define FORM_SLEEF64(...) FORM_PLAIN
#define FORM_QUICK_SLEEF FORM_PLAIN
#endif

#define OPERANDS_1 (a)
#define OPERANDS_2 (a, b)
#define MAKE_PLAIN(name, arity, rule, expression, ...) SCALAR_LOOP(PER_DTYPE(name), arity, rule, expression)
#define MAKE_SLEEF(name, arity, rule, expression, in32, in64) \
    VECTOR_LOOP(PER_DTYPE(name), arity, PER_DTYPE(SLEEF)(name, in32, in64) OPERANDS_##arity)
#define MAKE_SLEEF64_f32 MAKE_PLAIN
#define MAKE_SLEEF64_f64(name, arity, rule, expression, vectors)  \
    VECTOR_LOOP(PASTE(PER_DTYPE(name), _, quick), arity, vectors) \
    CHECKED_LOOP(PER_DTYPE(name), arity, rule, expression)
#define MAKE_QUICK(name, arity, rule, expression, first)              \
    SCALAR_LOOP(PASTE(PER_DTYPE(name), _, quick), arity, rule, first) \
    CHECKED_LOOP(PER_DTYPE(name), arity, rule, expression)
#define MAKE_QUICK_SLEEF(name, arity, rule, expression, ...) \
    MAKE_SLEEF64_f64(name, arity, rule, expression, PER_DTYPE(SLEEF)(name, u10, u10) OPERANDS_##arity)
#define MAKE_(name, arity, rule, expression, make, ...) make(name, arity, rule, expression, __VA_ARGS__)
#define MAKE(...) MAKE_(__VA_ARGS__)

#define TEMPLATE "cpu/loops/ops_template.h"
#include "cpu/loops/each_dtype.h"

const td_loop *const PER_ISA(ops)[TD_DTYPES] = BY_DTYPE(ops);
