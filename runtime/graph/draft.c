#include "graph/draft.h"

#include <string.h>

#include "cpu/backend.h"

static td_axes without_axis(td_axes axes, int axis)
{
    return (axes & td_all_axes(axis)) | (axes >> (axis + 1) << axis);
}

void td_start_draft(td_draft *d, const tide_context *ctx, const td_step *space, int dropped)
{
    d->step = (td_step){.device = space->device, .finish = -1, .instructions = d->instructions, .reaches = d->reaches};
    d->step.folded = dropped < 0 ? space->folded : without_axis(space->folded, dropped);
    d->step.counted = dropped < 0 ? space->counted : without_axis(space->counted, dropped);
    for (int axis = 0; axis < space->rank; axis++)
        if (axis != dropped)
            d->step.sizes[d->step.rank++] = space->sizes[axis];
    d->ctx = ctx;
    d->failed = false;
    d->part = d->body_reaches = d->store_count = 0;
    d->instructions[0] =
        (td_instruction){TD_CONSTANT, TIDE_INT64, 0, {0}, 0}; /* what a failed draft's values refer to */
}

static uint8_t append(td_draft *d, td_instruction instruction)
{
    d->failed |= d->step.end == TD_DRAFT_INSTRUCTIONS;
    if (d->failed)
        return 0;
    d->instructions[d->step.end] = instruction;
    return (uint8_t)d->step.end++;
}

static void end_part(td_draft *d)
{
    for (const struct td_store *store = d->stores; store < d->stores + d->store_count; store++) {
        uint8_t v = store->value;
        append(d, (td_instruction){TD_STORE, (uint8_t)d->reaches[store->reach].dtype, store->reach, {v, v, v, v}, 0});
    }
    d->store_count = 0;
}

void td_start_draft_finish(td_draft *d)
{
    end_part(d);
    d->part = d->step.finish = d->step.end;
    d->body_reaches = d->step.reach_count;
}

bool td_end_draft(td_draft *d)
{
    end_part(d);
    d->step.finish = d->step.finish < 0 ? d->step.end : d->step.finish;
    d->step.folded = td_step_folds(&d->step) ? d->step.folded : 0;
    return !d->failed;
}

/* ---- Values ---- */

uint8_t td_draft_add(td_draft *d, td_instruction instruction)
{
    if (d->failed)
        return 0;
    const td_instruction *first = &d->instructions[instruction.arguments[0]];
    bool narrows = instruction.code == TD_CAST && instruction.dtype == TIDE_FLOAT32 && first->dtype == TIDE_FLOAT64;
    if (narrows && first->code == TD_CAST && d->instructions[first->arguments[0]].dtype == TIDE_FLOAT32)
        return first->arguments[0];
    if (instruction.code == TD_FOLD && instruction.what == TD_FOLD_sum && td_is_float(instruction.dtype) &&
        td_is_square(first)) {
        instruction.what = TD_FOLD_sum_squares;
        memset(instruction.arguments, first->arguments[0], sizeof instruction.arguments);
    }
    td_cpu_fold_constant(d->ctx, d->instructions, &instruction);
    int earliest = d->part; /* the same value can only come after its arguments */
    for (int a = 0; instruction.code >= TD_CAST && a < TIDE_MAX_ARITY; a++)
        earliest = instruction.arguments[a] >= earliest ? instruction.arguments[a] + 1 : earliest;
    for (int i = d->step.end - 1; i >= earliest; i--)
        if (td_same_instruction(&d->instructions[i], &instruction))
            return (uint8_t)i;
    return append(d, instruction);
}

uint8_t td_draft_constant(td_draft *d, tide_scalar number, tide_dtype dtype)
{
    td_instruction constant = {.code = TD_CONSTANT, .dtype = (uint8_t)dtype};
    td_encode(number, dtype, &constant.constant);
    return td_draft_add(d, constant);
}

uint8_t td_draft_cast(td_draft *d, uint8_t v, tide_dtype dtype)
{
    return d->instructions[v].dtype == dtype
               ? v
               : td_draft_add(d, (td_instruction){TD_CAST, (uint8_t)dtype, 0, {v, v, v, v}, 0});
}

uint8_t td_draft_apply(td_draft *d, td_op op, uint8_t a, uint8_t b)
{
    return td_draft_add(d, (td_instruction){TD_APPLY, d->instructions[a].dtype, (uint8_t)op, {a, b, a, a}, 0});
}

/* ---- Memory ---- */

/* Points run in any order, so two reaches of which one is written must meet at the same point of one part, or not at
 * all. */
static uint8_t add_reach(td_draft *d, const td_reach *reach, bool writes)
{
    int same = -1;
    for (int r = 0; r < d->step.reach_count; r++) {
        const td_reach *other = &d->reaches[r];
        if (r >= d->body_reaches && td_same_reach(&d->step, reach, other))
            same = r;
        else if (writes || other->is_written)
            d->failed |= td_reaches_may_meet(&d->step, reach, other);
    }
    d->failed |= same < 0 && d->step.reach_count == TD_DRAFT_REACHES;
    if (d->failed)
        return 0;
    if (same < 0) {
        same = d->step.reach_count++;
        d->reaches[same] = *reach;
        d->reaches[same].is_read = d->reaches[same].is_written = false;
    }
    d->reaches[same].is_written |= writes;
    return (uint8_t)same;
}

static struct td_store *store_to(td_draft *d, uint8_t reach)
{
    struct td_store *store = d->stores;
    while (store < d->stores + d->store_count && store->reach != reach)
        store++;
    return store;
}

static uint8_t copy_reach(td_draft *d, td_instruction instruction, td_reach reach, td_slice slice)
{
    if (slice.axis >= 0) {
        reach.offset += slice.position * reach.strides[slice.axis];
        memmove(reach.strides + slice.axis, reach.strides + slice.axis + 1,
                (size_t)(d->step.rank - slice.axis) * sizeof(int64_t));
    }
    int64_t added = instruction.code == TD_INDEX ? reach.offset : 0;
    reach.offset -= added;
    instruction.what = add_reach(d, &reach, instruction.code == TD_STORE);
    struct td_store *store = store_to(d, instruction.what);
    bool is_stored = store < d->stores + d->store_count;
    if (d->failed)
        return 0;
    if (instruction.code == TD_STORE) {
        d->store_count += !is_stored;
        *store = (struct td_store){instruction.what, instruction.arguments[0]};
    }
    if (instruction.code == TD_STORE || is_stored)
        return store->value;
    d->reaches[instruction.what].is_read = true;
    uint8_t value = td_draft_add(d, instruction);
    return added == 0 ? value
                      : td_draft_apply(d, TD_OP_add, value, td_draft_constant(d, td_integer(added), TIDE_INT64));
}

void td_draft_copy(td_draft *d, const td_step *step, int first, int end, td_slice slice, uint8_t *values)
{
    d->step.is_unrolled |= step->is_unrolled || slice.axis >= 0;
    for (int i = first; i < end; i++) {
        td_instruction instruction = step->instructions[i];
        for (int a = 0; a < TIDE_MAX_ARITY; a++)
            instruction.arguments[a] = instruction.code >= TD_CAST ? values[instruction.arguments[a]] : 0;
        values[i] = td_has_reach(&instruction) ? copy_reach(d, instruction, step->reaches[instruction.what], slice)
                                               : td_draft_add(d, instruction);
    }
}
