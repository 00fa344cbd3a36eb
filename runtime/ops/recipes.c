/* Each reduction as a kernel: what is done to an element, which folds take it, and what is done to their results. */
#include <math.h>

#include "ops/operands.h"
#include "ops/reduce.h"

typedef struct recipe {
    tide_context *ctx;
    const td_reduction *how;
    td_lowering *lowering;
    td_kernel *k;
    const tide_tensor *x;
    int input;    /* the operand that is `x` */
    double count; /* of the elements behind each result */
} recipe;

static td_value load(const recipe *r)
{
    return td_emit_load(r->k, r->input);
}

/* An element as a float that holds it and the result. */
static td_value load_float(const recipe *r)
{
    tide_dtype dtype = td_promote(td_fold_input(TD_FOLD_moments, r->x->dtype), td_arithmetic_dtype(r->how->dtype));
    return td_emit_cast(r->k, load(r), dtype);
}

static void finish(const recipe *r)
{
    td_start_finish(r->k, r->how->axes);
}

static td_value fold(const recipe *r, td_fold which, td_value value)
{
    return td_emit_reduced(r->k, which, value, r->how->axes);
}

static td_value wide(const recipe *r, td_value value)
{
    return td_emit_cast(r->k, value, TIDE_FLOAT64);
}

static td_value constant(const recipe *r, double number)
{
    return td_emit_constant(r->k, td_real(number), TIDE_FLOAT64);
}

static tide_status store(const recipe *r, int number, td_value value)
{
    td_store_result(r->lowering, number, r->how->keepdim ? 0 : r->how->axes, value);
    return TIDE_OK;
}

/* Ends a stage by keeping one value per result, and starts the next, which can load it from `*operand`. */
static tide_status hand_on(const recipe *r, td_value value, int *operand)
{
    td_spec spec = {.dtype = td_value_dtype(r->k, value), .device = r->k->device};
    td_shape_set(&spec.shape, td_tensor_dims(r->x));
    td_shape_remove(&spec.shape, r->how->axes);
    const tide_tensor *kept;
    TD_TRY(td_new_temporary(r->ctx, r->lowering, &spec, &kept));
    *operand = td_add_reduced_operand(r->k, kept, r->how->axes);
    td_emit_store(r->k, *operand, value);
    td_start_stage(r->k);
    return TIDE_OK;
}

/* ---- Sums and means ---- */

/* Converts an element to the dtype asked for, unless the folds' own wider totals come to the same. */
static td_value as_term(const recipe *r, td_value element)
{
    tide_dtype from = r->x->dtype, to = r->how->dtype;
    if (!td_is_float(from) && td_is_float(to) && r->how->which != TIDE_PROD) {
        bool could_wrap = r->count * ldexp(1, 8 * td_dtype_bytes(from)) > 0x1p63;
        return could_wrap ? wide(r, element) : element;
    }
    return td_kind(from) == td_kind(to) && td_promote(from, to) == to ? element : td_emit_cast(r->k, element, to);
}

/* An element with NaN made 0; `*present` says whether it was a number. */
static td_value load_present(const recipe *r, td_value *present)
{
    td_value x = td_emit_cast(r->k, load(r), td_arithmetic_dtype(r->x->dtype));
    *present = TD_EMIT(r->k, eq, x, x);
    return TD_EMIT(r->k, where, *present, x, td_emit_like(r->k, x, 0));
}

static td_value mean_of_present(const recipe *r, bool convert)
{
    td_value present, x = load_present(r, &present);
    td_value sum = td_emit_fold(r->k, TD_FOLD_sum, convert ? as_term(r, x) : x);
    td_value count = wide(r, fold(r, TD_FOLD_sum, present));
    return TD_EMIT(r->k, div, td_emit_result(r->k, sum, 0), count);
}

/* ---- Variances ---- */

static tide_status variance(const recipe *r, bool root)
{
    td_value moments = td_emit_fold(r->k, TD_FOLD_moments, load(r));
    finish(r);
    double freedom = r->count > r->how->correction ? r->count - r->how->correction : (double)NAN;
    td_value squares = td_emit_result(r->k, moments, 0), result = TD_EMIT(r->k, div, squares, constant(r, freedom));
    store(r, 0, root ? TD_EMIT(r->k, sqrt, result) : result);
    return r->how->which == TIDE_VAR_MEAN ? store(r, 1, td_emit_result(r->k, moments, 1)) : TIDE_OK;
}

/* Two passes, the second of which also sums the deviations, to take out what rounding the mean put in. */
static tide_status variance_of_present(const recipe *r, bool root)
{
    td_kernel *k = r->k;
    int mean;
    TD_TRY(hand_on(r, mean_of_present(r, false), &mean));
    td_value x = wide(r, load(r)), present = TD_EMIT(k, eq, x, x);
    td_value deviation = TD_EMIT(k, sub, x, td_emit_load(k, mean));
    deviation = TD_EMIT(k, where, present, deviation, constant(r, 0));
    td_value sum = td_emit_fold(k, TD_FOLD_sum, deviation), squares = td_emit_fold(k, TD_FOLD_sum_squares, deviation);
    td_value count = wide(r, fold(r, TD_FOLD_sum, present));

    td_value total = td_emit_result(k, sum, 0), excess = TD_EMIT(k, mul, total, TD_EMIT(k, div, total, count));
    td_value zero = constant(r, 0);
    excess = TD_EMIT(k, where, TD_EMIT(k, isinf, excess), zero, excess); /* then so are the squares */
    td_value spread = TD_EMIT(k, relu, TD_EMIT(k, sub, td_emit_result(k, squares, 0), excess));
    td_value freedom = TD_EMIT(k, sub, count, constant(r, r->how->correction));
    td_value enough = TD_EMIT(k, gt, freedom, zero), quotient = TD_EMIT(k, div, spread, freedom);
    td_value result = TD_EMIT(k, where, enough, quotient, constant(r, NAN));
    return store(r, 0, root ? TD_EMIT(k, sqrt, result) : result);
}

/* ---- Those that scale by an extreme first, so that nothing overflows ---- */

static tide_status logsumexp(const recipe *r)
{
    td_kernel *k = r->k;
    td_value largest = fold(r, TD_FOLD_max, load_float(r));
    td_value finite = TD_EMIT(k, isfinite, largest);
    int shift;
    TD_TRY(hand_on(r, TD_EMIT(k, where, finite, largest, td_emit_like(k, largest, 0)), &shift));
    td_value x = load_float(r);
    td_value logarithm =
        TD_EMIT(k, log, fold(r, TD_FOLD_sum, TD_EMIT(k, exp, TD_EMIT(k, sub, x, td_emit_load(k, shift)))));
    return store(r, 0, TD_EMIT(k, add, logarithm, wide(r, td_emit_load(k, shift))));
}

static td_value load_size(const recipe *r)
{
    return TD_EMIT(r->k, abs, load_float(r));
}

static tide_status general_norm(const recipe *r, double p)
{
    td_kernel *k = r->k;
    td_value extreme = wide(r, fold(r, p > 0 ? TD_FOLD_max : TD_FOLD_min, load_size(r)));
    td_value finite = TD_EMIT(k, isfinite, extreme), positive = TD_EMIT(k, gt, extreme, constant(r, 0));
    td_value usable = TD_EMIT(k, logical_and, finite, positive);
    int scale;
    TD_TRY(hand_on(r, TD_EMIT(k, where, usable, extreme, constant(r, 1)), &scale));
    td_value size = wide(r, load_size(r)), scaled = TD_EMIT(k, div, size, td_emit_load(k, scale));
    td_value sum = fold(r, TD_FOLD_sum, TD_EMIT(k, pow, scaled, constant(r, p)));
    td_value root = TD_EMIT(k, pow, sum, constant(r, 1 / p));
    return store(r, 0, TD_EMIT(k, mul, root, td_emit_load(k, scale)));
}

static td_value load_truth(const recipe *r)
{
    return td_emit_cast(r->k, load(r), TIDE_BOOL);
}

static tide_status norm(const recipe *r)
{
    double p = r->how->p;
    if (p == 2 || r->count == 0)
        return store(r, 0, TD_EMIT(r->k, sqrt, fold(r, TD_FOLD_sum_squares, load(r))));
    if (p == 1)
        return store(r, 0, fold(r, TD_FOLD_sum, load_size(r)));
    if (p == 0)
        return store(r, 0, fold(r, TD_FOLD_sum, load_truth(r)));
    if (isinf(p))
        return store(r, 0, fold(r, p > 0 ? TD_FOLD_max : TD_FOLD_min, load_size(r)));
    return general_norm(r, p);
}

static tide_status position(const recipe *r, td_fold which)
{
    td_value offset = fold(r, which, load(r));
    return store(r, 0, TD_EMIT(r->k, add, offset, td_emit_like(r->k, offset, 1)));
}

static tide_status mean(const recipe *r)
{
    td_value sum = wide(r, fold(r, TD_FOLD_sum, as_term(r, load(r))));
    return store(r, 0, TD_EMIT(r->k, div, sum, constant(r, r->count)));
}

/* With one element behind each result most reductions are a map, which is several times faster. -1 for the others. */
static td_value of_one_element(const recipe *r)
{
    td_value term;
    switch (r->how->which) {
    case TIDE_SUM:
    case TIDE_MEAN:
        term = as_term(r, load(r));
        if (!td_is_float(td_value_dtype(r->k, term)))
            return term;
        term = td_emit_cast(r->k, term, td_arithmetic_dtype(td_value_dtype(r->k, term)));
        return TD_EMIT(r->k, add, term, td_emit_like(r->k, term, 0)); /* no sum is -0 */
    case TIDE_PROD:
    case TIDE_MAX:
    case TIDE_MIN:
        return as_term(r, load(r));
    case TIDE_ARGMAX:
    case TIDE_ARGMIN:
        return td_emit_constant(r->k, td_real(1), TIDE_INT64);
    case TIDE_ANY:
    case TIDE_ALL:
    case TIDE_COUNT_NONZERO:
        return load_truth(r);
    default:
        return -1;
    }
}

tide_status td_lower_reduction(tide_context *ctx, const td_reduction *how, const tide_tensor *x, td_lowering *lowering)
{
    td_kernel *k = &lowering->kernel;
    recipe own = {ctx, how, lowering, k, x, td_add_operand(k, x), 1}, *r = &own;
    for (int axis = 0; axis < x->rank; axis++)
        r->count *= td_has_axis(how->axes, axis) ? (double)td_size(x, axis) : 1;
    bool has_nan = td_is_float(x->dtype);
    td_value present, alone = r->count == 1 ? of_one_element(r) : -1;
    if (alone >= 0)
        return store(r, 0, alone);

    switch (how->which) {
    case TIDE_SUM:
        return store(r, 0, fold(r, TD_FOLD_sum, as_term(r, load(r))));
    case TIDE_NANSUM:
        return store(r, 0, fold(r, TD_FOLD_sum, as_term(r, has_nan ? load_present(r, &present) : load(r))));
    case TIDE_PROD:
        return store(r, 0, fold(r, TD_FOLD_prod, as_term(r, load(r))));
    case TIDE_MEAN:
        return mean(r);
    case TIDE_NANMEAN:
        return has_nan ? store(r, 0, mean_of_present(r, true)) : mean(r);
    case TIDE_VAR:
    case TIDE_STD:
    case TIDE_VAR_MEAN:
        return variance(r, how->which == TIDE_STD);
    case TIDE_NANVAR:
    case TIDE_NANSTD:
        return (has_nan ? variance_of_present : variance)(r, how->which == TIDE_NANSTD);
    case TIDE_MAX:
    case TIDE_MIN:
        return store(r, 0, fold(r, how->which == TIDE_MAX ? TD_FOLD_max : TD_FOLD_min, load(r)));
    case TIDE_ARGMAX:
    case TIDE_ARGMIN:
        return position(r, how->which == TIDE_ARGMAX ? TD_FOLD_argmax : TD_FOLD_argmin);
    case TIDE_ANY:
    case TIDE_ALL:
        return store(r, 0, fold(r, how->which == TIDE_ANY ? TD_FOLD_max : TD_FOLD_min, load_truth(r)));
    case TIDE_COUNT_NONZERO:
        return store(r, 0, fold(r, TD_FOLD_sum, load_truth(r)));
    case TIDE_LOGSUMEXP:
        return logsumexp(r);
    case TIDE_NORM:
        break;
    }
    return norm(r);
}
