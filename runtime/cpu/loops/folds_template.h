/* The loops of folds.def for one dtype, and their table. */

/* The place of the first element that equals `wanted`, or is NaN if that is. There must be one. */
static size_t PER_DTYPE(first_equal)(const T *x, size_t count, T wanted)
{
    typedef T group __attribute__((vector_size(VECTOR_BYTES)));
    typedef uint64_t words __attribute__((vector_size(VECTOR_BYTES)));
    size_t i = 0;
    for (; !IS_NAN(wanted) && i + VECTOR_BYTES / sizeof(T) <= count; i += VECTOR_BYTES / sizeof(T)) {
        group elements;
        memcpy(&elements, x + i, VECTOR_BYTES);
        words matches = (words)(elements == wanted);
        uint64_t any = 0;
        for (int word = 0; word < VECTOR_BYTES / 8; word++)
            any |= matches[word];
        if (any)
            break;
    }
    while (x[i] != wanted && !IS_NAN(x[i]))
        i++;
    return i;
}

#if IS_FLOAT
#include "cpu/loops/fold_moments.h"
#define IF_FLOAT KEEP
#define IF_PRODUCT KEEP
#define WIDE double
#define PARTIAL double
#else
#define IF_FLOAT DROP
#define WIDE uint64_t
#define PARTIAL __typeof__(__builtin_choose_expr(sizeof(T) <= 2, (int32_t)0, (uint64_t)0))
#ifdef IS_INT64
#define IF_PRODUCT KEEP
#else
#define IF_PRODUCT DROP
#endif
#endif

#define COMPENSATED (IS_FLOAT && sizeof(T) == 8)
#define MAKE_TOTAL(f, ...) SIMPLE_FOLD(f, PARTIAL, WIDE, COMPENSATED, __VA_ARGS__)
#define MAKE_FLOAT(f, ...) IF_FLOAT(MAKE_TOTAL(f, __VA_ARGS__))
#define MAKE_PRODUCT(f, ...) IF_PRODUCT(SIMPLE_FOLD(f, WIDE, WIDE, false, __VA_ARGS__))
#define MAKE_ELEMENT(f, ...) SIMPLE_FOLD(f, T, T, false, __VA_ARGS__)
#define MAKE_POSITION(f, start, best, beats) POSITION_FOLD(f, start, PER_DTYPE(best), beats)
#define MAKE_MOMENTS(...)
#define FOLD(name, state, ...) MAKE_##state(PER_DTYPE(name), __VA_ARGS__)
#include "kernel/folds.def"
#undef FOLD

#define LOOPS(f, fields, finish) \
    {fields, PASTE(f, _, start), PASTE(f, _, across), PASTE(f, _, down), PASTE(f, _, merge), finish},
#define LIST_TOTAL(id, f) [id] = LOOPS(f, 1 + COMPENSATED, COMPENSATED ? add_back_lost : NULL)
#define LIST_FLOAT(id, f) IF_FLOAT(LIST_TOTAL(id, f))
#define LIST_PRODUCT(id, f) IF_PRODUCT(LIST_ELEMENT(id, f))
#define LIST_ELEMENT(id, f) [id] = LOOPS(f, 1, NULL)
#define LIST_POSITION(id, f) [id] = LOOPS(f, 2, NULL)
#define LIST_MOMENTS(id, f)                                                                                \
    IF_FLOAT([id] = {MOMENTS_FIELDS, start_moments, PASTE(f, _, across), PASTE(f, _, down), merge_moments, \
                     finish_moments}, )

static const td_fold_loops PER_DTYPE(folds)[TD_FOLD_COUNT] = {
#define FOLD(name, state, ...) LIST_##state(TD_FOLD_##name, PER_DTYPE(name))
#include "kernel/folds.def"
#undef FOLD
};

#undef IF_FLOAT
#undef IF_PRODUCT
#undef WIDE
#undef PARTIAL
