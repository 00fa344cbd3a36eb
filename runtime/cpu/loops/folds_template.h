/* The loops of folds.def for one dtype, and their table. */

#if IS_FLOAT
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

#include "cpu/loops/fold_vectors.h"
#if IS_FLOAT
#include "cpu/loops/fold_moments.h"
#endif

#define COMPENSATED (IS_FLOAT && sizeof(T) == 8)
#define MAKE_TOTAL(f, ...) SIMPLE_FOLD(f, PARTIAL, WIDE, COMPENSATED, COMBINE, __VA_ARGS__)
#define MAKE_FLOAT(f, ...) IF_FLOAT(MAKE_TOTAL(f, __VA_ARGS__))
#define MAKE_PRODUCT(f, ...) IF_PRODUCT(SIMPLE_FOLD(f, WIDE, WIDE, false, COMBINE, __VA_ARGS__))
#define MAKE_ELEMENT(f, ...) SIMPLE_FOLD(f, T, T, false, CHOOSE, __VA_ARGS__)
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
