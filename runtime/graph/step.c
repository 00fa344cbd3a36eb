#include "graph/step.h"

#include <string.h>

td_step *td_copy_step(td_heap *heap, const td_step *step)
{
    size_t reaches = (size_t)step->reach_count * sizeof(td_reach),
           instructions = (size_t)step->end * sizeof(td_instruction);
    td_step *copy = td_malloc(heap, sizeof *copy + reaches + instructions);
    if (!copy)
        return NULL;
    *copy = *step;
    copy->reaches = memcpy(copy + 1, step->reaches, reaches);
    copy->instructions = (td_instruction *)(copy->reaches + step->reach_count);
    if (step->end > 0)
        memcpy(copy->instructions, step->instructions, instructions);
    return copy;
}

int64_t td_step_count(const td_step *step, td_axes axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < step->rank; axis++)
        count *= td_has_axis(axes, axis) ? step->sizes[axis] : 1;
    return count;
}

/* ---- Overlap ---- */

bool td_same_reach(const td_step *step, const td_reach *a, const td_reach *b)
{
    return a->buffer == b->buffer && a->offset == b->offset &&
           memcmp(a->strides, b->strides, (size_t)step->rank * sizeof(int64_t)) == 0;
}

/* The lowest and highest offsets, leaving out the axes that move by whole periods. A period of 0 leaves out none. */
static void span_of(const td_step *step, const td_reach *reach, int64_t period, int64_t span[2])
{
    span[0] = span[1] = reach->offset;
    for (int axis = 0; axis < step->rank; axis++)
        if (period == 0 || reach->strides[axis] % period != 0)
            span[reach->strides[axis] > 0] += (step->sizes[axis] - 1) * reach->strides[axis];
}

/* Whether the two keep to different parts of every period, as the columns of a matrix do of every row. */
static bool are_apart(const td_step *step, const td_reach *a, const td_reach *b, int64_t period)
{
    int64_t x[2], y[2];
    span_of(step, a, period, x);
    span_of(step, b, period, y);
    if (period == 0)
        return x[1] < y[0] || y[1] < x[0];
    int64_t gap = ((y[0] - x[0]) % period + period) % period;
    return gap > x[1] - x[0] && gap + y[1] - y[0] < period;
}

bool td_reaches_may_meet(const td_step *step, const td_reach *a, const td_reach *b)
{
    if (a->buffer != b->buffer || a->buffer == TD_NO_BUFFER || are_apart(step, a, b, 0))
        return false;
    for (int axis = 0; axis < step->rank; axis++)
        if (a->strides[axis] > 1 && are_apart(step, a, b, a->strides[axis]))
            return false;
    return true;
}

bool td_keeps_to_slabs(const td_step *step, const td_reach *reach, int axis)
{
    int64_t stride = reach->strides[axis], period = stride * step->sizes[axis];
    if (stride <= 0)
        return false;
    int64_t within = (reach->offset % period + period) % period;
    for (int other = 0; other < step->rank; other++) {
        if (reach->strides[other] < 0)
            return false;
        within +=
            other == axis || reach->strides[other] % period == 0 ? 0 : (step->sizes[other] - 1) * reach->strides[other];
    }
    return within < stride;
}

td_tie td_tie_between(const td_step *a, const td_step *b)
{
    td_tie tie = TD_UNRELATED;
    TD_EACH_REACH (x, a)
        TD_EACH_REACH (y, b) {
            if (x->buffer != y->buffer || x->buffer == TD_NO_BUFFER)
                continue;
            if (x->is_written || y->is_written)
                return TD_ORDERED;
            tie = TD_SIBLINGS;
        }
    return tie;
}

/* ---- Dead code ---- */

void td_count_readers(const td_step *step, td_buffer *buffers, int sign)
{
    TD_EACH_REACH (reach, step)
        if (reach->is_read && reach->buffer != TD_NO_BUFFER)
            buffers[reach->buffer].readers += sign;
}

static void find_live(const td_step *step, const td_buffer *buffers, bool *live)
{
    bool needs_a_fold = false;
    for (int i = step->end - 1; i >= 0; i--) {
        const td_instruction *instruction = &step->instructions[i];
        if (instruction->code == TD_STORE) {
            const td_buffer *buffer = &buffers[step->reaches[instruction->what].buffer];
            live[i] = buffer->role != TD_TEMPORARY || buffer->readers > 0;
        }
        if (i >= step->finish && live[i] && instruction->code == TD_STORE)
            needs_a_fold = true;
        if (i + 1 == step->finish)
            for (int j = 0; j < step->finish; j++)
                needs_a_fold &= !(live[j] && step->instructions[j].code == TD_FOLD);
        if (instruction->code == TD_FOLD && needs_a_fold) { /* a finish runs only after one */
            live[i] = true;
            needs_a_fold = false;
        }
        for (int a = 0; live[i] && instruction->code >= TD_CAST && a < TIDE_MAX_ARITY; a++)
            live[instruction->arguments[a]] = true;
    }
}

static void drop_unused_reaches(td_step *step)
{
    uint8_t renumbered[UINT8_MAX];
    for (int r = 0; r < step->reach_count; r++)
        step->reaches[r].is_read = step->reaches[r].is_written = false;
    for (const td_instruction *at = step->instructions; at < step->instructions + step->end; at++)
        if (td_has_reach(at))
            *(at->code == TD_STORE ? &step->reaches[at->what].is_written : &step->reaches[at->what].is_read) = true;
    int kept = 0;
    for (int r = 0; r < step->reach_count; r++)
        if (step->reaches[r].is_read || step->reaches[r].is_written) {
            renumbered[r] = (uint8_t)kept;
            step->reaches[kept++] = step->reaches[r];
        }
    step->reach_count = kept;
    for (td_instruction *at = step->instructions; at < step->instructions + step->end; at++)
        at->what = td_has_reach(at) ? renumbered[at->what] : at->what;
}

bool td_prune(td_step *step, const td_buffer *buffers)
{
    bool live[UINT8_MAX] = {false};
    uint8_t renumbered[UINT8_MAX] = {0};
    find_live(step, buffers, live);
    int kept = 0, body = 0;
    for (int i = 0; i < step->end; i++) {
        if (!live[i])
            continue;
        td_instruction instruction = step->instructions[i];
        for (int a = 0; a < TIDE_MAX_ARITY; a++)
            instruction.arguments[a] = instruction.code >= TD_CAST ? renumbered[instruction.arguments[a]] : 0;
        renumbered[i] = (uint8_t)kept;
        step->instructions[kept++] = instruction;
        body += i < step->finish;
    }
    step->finish = body;
    step->end = kept;
    step->folded = td_step_folds(step) ? step->folded : 0;
    drop_unused_reaches(step);
    return kept > 0;
}
