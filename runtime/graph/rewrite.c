#include "graph/rewrite.h"

/* ---- Unrolling ---- */

/* Whether a fold's result is only ever rounded to float32, so that a few terms may as well be added in that. */
static bool ends_as_float32(const td_step *step, int fold)
{
    for (const td_instruction *at = step->instructions + step->finish; at < step->instructions + step->end; at++)
        for (int a = 0; at->code >= TD_CAST && a < TIDE_MAX_ARITY; a++) {
            const td_instruction *used = &step->instructions[at->arguments[a]];
            if (used->code == TD_RESULT && used->arguments[0] == fold &&
                (at->code != TD_CAST || at->dtype != TIDE_FLOAT32))
                return false;
        }
    return true;
}

static uint8_t fold_in(td_draft *d, const td_step *step, int fold, const uint8_t *total, uint8_t element)
{
    const td_instruction *at = &step->instructions[fold];
    td_fold which = (td_fold)at->what;
    bool adds = which == TD_FOLD_sum || which == TD_FOLD_sum_squares;
    if (!(adds && at->dtype == TIDE_FLOAT32 && ends_as_float32(step, fold)))
        element = td_draft_cast(d, element, td_fold_output(which, (tide_dtype)at->dtype));
    if (which == TD_FOLD_sum_squares)
        element = td_draft_apply(d, TD_OP_mul, element, element);
    td_op op = adds                    ? TD_OP_add
               : which == TD_FOLD_prod ? TD_OP_mul
               : which == TD_FOLD_max  ? TD_OP_maximum
                                       : TD_OP_minimum;
    if (total)
        return td_draft_apply(d, op, *total, element);
    /* A sum starts from 0, so it is never -0. */
    tide_dtype dtype = (tide_dtype)d->instructions[element].dtype;
    return which == TD_FOLD_sum && td_is_float(dtype)
               ? td_draft_apply(d, op, element, td_draft_constant(d, td_real(0), dtype))
               : element;
}

static bool unroll_folds(td_draft *d, const td_step *step, int axis)
{
    uint8_t values[UINT8_MAX];
    for (int64_t position = 0; position < (axis < 0 ? 1 : step->sizes[axis]); position++)
        for (int i = 0; i < step->finish; i++) {
            const td_instruction *at = &step->instructions[i];
            if (at->code != TD_FOLD)
                td_draft_copy(d, step, i, i + 1, (td_slice){axis, position}, values);
            else if (td_fold_state((td_fold)at->what) >= TD_STATE_POSITION)
                return false;
            else
                values[i] = fold_in(d, step, i, position > 0 ? &values[i] : NULL, values[at->arguments[0]]);
        }
    for (int i = step->finish; i < step->end; i++) {
        const td_instruction *at = &step->instructions[i];
        if (at->code == TD_RESULT)
            values[i] = td_draft_cast(d, values[at->arguments[0]], (tide_dtype)at->dtype);
        else
            td_draft_copy(d, step, i, i + 1, (td_slice){axis, 0}, values);
    }
    return td_end_draft(d);
}

bool td_unroll(td_draft *d, const tide_context *ctx, const td_step *step, int axis)
{
    td_start_draft(d, ctx, step, axis);
    if (axis < 0 || td_has_axis(step->folded, axis))
        return d->step.folded == 0 && unroll_folds(d, step, axis);
    uint8_t values[TD_SHORT_AXIS][UINT8_MAX];
    for (int64_t position = 0; position < step->sizes[axis]; position++)
        td_draft_copy(d, step, 0, step->finish, (td_slice){axis, position}, values[position]);
    td_start_draft_finish(d);
    for (int64_t position = 0; position < step->sizes[axis]; position++)
        td_draft_copy(d, step, step->finish, step->end, (td_slice){axis, position}, values[position]);
    return td_end_draft(d);
}

/* ---- Variances that are composed from a mean ---- */

static const td_instruction *argument(const td_step *step, const td_instruction *at, int number)
{
    return &step->instructions[at->arguments[number]];
}

static const td_instruction *before_casts(const td_step *step, const td_instruction *at)
{
    while (at->code == TD_CAST && td_is_float((tide_dtype)at->dtype) &&
           td_is_float((tide_dtype)argument(step, at, 0)->dtype))
        at = argument(step, at, 0);
    return at;
}

/* The load whose mean the stage stores in a buffer, or NULL. Only about a mean do infinities give NaN in both forms. */
static const td_instruction *averaged_into(const td_step *step, int buffer)
{
    for (const td_instruction *at = step->instructions + step->finish; at < step->instructions + step->end; at++) {
        if (at->code != TD_STORE || step->reaches[at->what].buffer != buffer)
            continue;
        const td_instruction *mean = before_casts(step, argument(step, at, 0)), *sum = argument(step, mean, 0);
        if (mean->code != TD_APPLY || mean->what != TD_OP_div || sum->code != TD_RESULT ||
            argument(step, sum, 0)->what != TD_FOLD_sum)
            return NULL;
        return argument(step, argument(step, sum, 0), 0);
    }
    return NULL;
}

static bool stands_still(const td_step *step, const td_instruction *load)
{
    for (int axis = 0; axis < step->rank; axis++)
        if (td_has_axis(step->folded, axis) && step->reaches[load->what].strides[axis] != 0)
            return false;
    return true;
}

/* The body must be two loads, their difference, and the sum of its squares. */
static const td_instruction *find_deviation(const td_step *first, const td_step *second)
{
    if (!td_step_folds(first) || !td_step_folds(second) || second->finish != 4)
        return NULL;
    const td_instruction *fold = &second->instructions[3], *gap = argument(second, fold, 0);
    if (fold->code != TD_FOLD || fold->what != TD_FOLD_sum_squares || gap->code != TD_APPLY || gap->what != TD_OP_sub)
        return NULL;
    const td_instruction *x = argument(second, gap, 0), *centre = argument(second, gap, 1);
    if (x->code != TD_LOAD || centre->code != TD_LOAD || !stands_still(second, centre))
        return NULL;
    const td_instruction *averaged = averaged_into(first, second->reaches[centre->what].buffer);
    return averaged && averaged->code == TD_LOAD &&
                   td_same_reach(first, &first->reaches[averaged->what], &second->reaches[x->what])
               ? gap
               : NULL;
}

static uint8_t add_result(td_draft *d, uint8_t fold, uint8_t output)
{
    return td_draft_add(d, (td_instruction){TD_RESULT, TIDE_FLOAT64, output, {fold, fold, fold, fold}, 0});
}

static uint8_t times_count(td_draft *d, uint8_t value)
{
    double count = (double)td_step_count(&d->step, d->step.folded);
    d->failed |= (d->step.folded & d->step.counted) != 0;
    return td_draft_apply(d, TD_OP_mul, value, td_draft_constant(d, td_real(count), TIDE_FLOAT64));
}

bool td_defer_centre(td_draft *d, const tide_context *ctx, const td_step *first, const td_step *second)
{
    const td_instruction *gap = find_deviation(first, second);
    if (!gap)
        return false;
    uint8_t values[UINT8_MAX], x = gap->arguments[0], centre = gap->arguments[1];
    td_start_draft(d, ctx, second, -1);
    td_draft_copy(d, second, x, x + 1, TD_WHOLE_SPACE, values);
    uint8_t v = values[x],
            moments = td_draft_add(d, (td_instruction){TD_FOLD, gap->dtype, TD_FOLD_moments, {v, v, v, v}, 0});
    td_start_draft_finish(d);
    td_draft_copy(d, second, centre, centre + 1, TD_WHOLE_SPACE, values);
    uint8_t mean = add_result(d, moments, 1),
            off = td_draft_apply(d, TD_OP_sub, mean, td_draft_cast(d, values[centre], TIDE_FLOAT64));
    uint8_t excess = times_count(d, td_draft_apply(d, TD_OP_mul, off, off));
    uint8_t squares = td_draft_apply(d, TD_OP_add, excess, add_result(d, moments, 0));
    for (int i = second->finish; i < second->end; i++)
        if (second->instructions[i].code == TD_RESULT)
            values[i] = squares;
        else
            td_draft_copy(d, second, i, i + 1, TD_WHOLE_SPACE, values);
    return td_end_draft(d);
}

/* The fold of the moments of what a fold sums, or -1. */
static int moments_beside(const td_step *step, const td_instruction *fold)
{
    for (int i = 0; fold->what == TD_FOLD_sum && i < step->finish; i++) {
        const td_instruction *at = &step->instructions[i];
        if (at->code == TD_FOLD && at->what == TD_FOLD_moments && at->arguments[0] == fold->arguments[0])
            return i;
    }
    return -1;
}

bool td_share_moments(td_draft *d, const tide_context *ctx, const td_step *step)
{
    uint8_t values[UINT8_MAX];
    td_start_draft(d, ctx, step, -1);
    td_draft_copy(d, step, 0, step->finish, TD_WHOLE_SPACE, values);
    td_start_draft_finish(d);
    for (int i = step->finish; i < step->end; i++) {
        const td_instruction *at = &step->instructions[i];
        int moments = at->code == TD_RESULT ? moments_beside(step, argument(step, at, 0)) : -1;
        if (moments >= 0)
            values[i] = times_count(d, add_result(d, values[moments], 1));
        else
            td_draft_copy(d, step, i, i + 1, TD_WHOLE_SPACE, values);
    }
    return td_end_draft(d);
}
