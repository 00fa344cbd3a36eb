/* The rows of folds.def, as data. */
#ifndef TD_FOLD_H
#define TD_FOLD_H

#include "core/dtype.h"

typedef enum td_fold {
#define FOLD(name, ...) TD_FOLD_##name,
#include "kernel/folds.def"
#undef FOLD
    TD_FOLD_COUNT
} td_fold;

/* The longest run that one call to a fold takes on the CPU, so that 16-bit integers can be summed in 32 bits. */
enum { TD_LONGEST_RUN = 32768 };

typedef enum td_state {
    TD_STATE_TOTAL,
    TD_STATE_FLOAT,
    TD_STATE_PRODUCT,
    TD_STATE_ELEMENT,
    TD_STATE_POSITION,
    TD_STATE_MOMENTS
} td_state;

static inline td_state td_fold_state(td_fold fold)
{
    static const td_state states[TD_FOLD_COUNT] = {
#define FOLD(name, state, ...) TD_STATE_##state,
#include "kernel/folds.def"
#undef FOLD
    };
    return states[fold];
}

/* The dtype in which the fold takes elements of `dtype`. */
static inline tide_dtype td_fold_input(td_fold fold, tide_dtype dtype)
{
    td_state state = td_fold_state(fold);
    if (td_is_float(dtype))
        return td_arithmetic_dtype(dtype);
    if (state == TD_STATE_FLOAT || state == TD_STATE_MOMENTS)
        return td_dtype_bytes(dtype) <= 2 ? TIDE_FLOAT32 : TIDE_FLOAT64;
    return state == TD_STATE_PRODUCT ? TIDE_INT64 : dtype;
}

/* The dtype of what the fold gives, for the dtype that it takes. */
static inline tide_dtype td_fold_output(td_fold fold, tide_dtype input)
{
    td_state state = td_fold_state(fold);
    if (state == TD_STATE_ELEMENT)
        return input;
    return td_is_float(input) && state != TD_STATE_POSITION ? TIDE_FLOAT64 : TIDE_INT64;
}

#endif
