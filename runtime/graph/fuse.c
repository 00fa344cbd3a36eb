/*
 * Fusion. Each stage in turn is merged with any recent one that shares a buffer and a space with it, if either can move
 * past the steps between. The window is bounded, and so is a stage, so the time is linear in the length of the trace.
 */
#include <string.h>

#include "core/context.h"
#include "graph/align.h"
#include "graph/cheap.h"
#include "graph/rewrite.h"
#include "graph/schedule.h"

enum { WINDOW = 16, MOST_UNROLLED = 2 }; /* of a stage's short axes, how many are tried */
enum { MANY_RECORDS = 64 };

typedef struct fusing {
    const tide_context *ctx;
    td_heap *heap;
    td_buffer *buffers;
    td_draft merged, rewritten, cheap, unrolled[2];
    td_aligned aligned[2];
    bool is_short; /* of memory. Fusing less would round differently, so that is a failure */
} fusing;

static td_step *keep_merged(fusing *f)
{
    td_step *copy = td_copy_step(f->heap, &f->merged.step);
    f->is_short |= !copy;
    return copy;
}

static bool fits_a_kernel(const td_step *step)
{
    int folds = 0;
    for (int i = 0; i < step->finish; i++)
        folds += step->instructions[i].code == TD_FOLD;
    return step->end <= TD_MAX_INSTRUCTIONS && step->reach_count <= TD_MAX_OPERANDS && folds <= TD_MAX_FOLDS;
}

/* Of two stages over one space. */
static bool join(fusing *f, td_draft *d, const td_step *a, const td_step *b)
{
    uint8_t values[2][UINT8_MAX];
    td_start_draft(d, f->ctx, a, -1);
    td_draft_copy(d, a, 0, a->finish, TD_WHOLE_SPACE, values[0]);
    td_draft_copy(d, b, 0, b->finish, TD_WHOLE_SPACE, values[1]);
    td_start_draft_finish(d);
    td_draft_copy(d, a, a->finish, a->end, TD_WHOLE_SPACE, values[0]);
    td_draft_copy(d, b, b->finish, b->end, TD_WHOLE_SPACE, values[1]);
    return td_end_draft(d);
}

static bool join_in_one_pass(fusing *f, const td_step *a, const td_step *b)
{
    if (!td_defer_centre(&f->merged, f->ctx, a, b) || !join(f, &f->rewritten, a, &f->merged.step))
        return false;
    return td_share_moments(&f->merged, f->ctx, &f->rewritten.step);
}

/* The buffers' readers are those of other steps. The result is `f->merged`, which may be empty. */
static bool merge_as_they_are(fusing *f, const td_step *const steps[2])
{
    const td_step *a = &f->aligned[0].step, *b = &f->aligned[1].step;
    for (int as_finish = 0; as_finish < 2; as_finish++) {
        if (!td_align(steps, as_finish, f->aligned) ||
            !(join(f, &f->merged, a, b) || (!as_finish && join_in_one_pass(f, a, b))))
            continue;
        td_prune(&f->merged.step, f->buffers);
        if (fits_a_kernel(&f->merged.step))
            return true;
    }
    return false;
}

/* The stage itself for form 0, and otherwise with one of its short axes unrolled, the folded and the inner first. */
__attribute__((nonnull)) static const td_step *form_of(fusing *f, int side, const td_step *step, int form)
{
    for (int pass = 0; form > 0 && pass < 2; pass++)
        for (int axis = step->rank - 1; axis >= 0; axis--)
            if (step->sizes[axis] <= TD_SHORT_AXIS && td_has_axis(step->folded, axis) == (pass == 0) && --form == 0) {
                td_step *unrolled = &f->unrolled[side].step;
                return td_unroll(&f->unrolled[side], f->ctx, step, axis) && fits_a_kernel(unrolled) ? unrolled : NULL;
            }
    return form == 0 ? step : NULL;
}

/* Siblings keep all their operands, and share none that is written. */
static bool are_too_wide(const td_step *a, const td_step *b)
{
    int operands = a->reach_count;
    TD_EACH_REACH (reach, b)
        operands += reach->is_written;
    return operands > TD_MAX_OPERANDS;
}

/* Unrolling has a cost of its own, so it is tried only where one stage feeds the other. */
static bool merge(fusing *f, const td_step *a, const td_step *b, td_tie tie)
{
    if (tie == TD_SIBLINGS && are_too_wide(a, b))
        return false;
    int forms = tie == TD_ORDERED ? 1 + MOST_UNROLLED : 1;
    const td_step *steps[2];
    /* Like forms come first: two stages that unroll the same short axis become a map, with no fold left in it. */
    for (int apart = 0; apart < forms; apart++)
        for (int i = 0; i < forms; i++) {
            steps[0] = form_of(f, 0, a, i);
            steps[1] = steps[0] ? form_of(f, 1, b, (i + apart) % forms) : NULL;
            if (steps[1] && merge_as_they_are(f, steps))
                return true;
        }
    return false;
}

static bool passes(td_step *const *steps, int moving, int first, int end)
{
    for (int i = first; i < end; i++)
        if (td_tie_between(steps[moving], steps[i]) == TD_ORDERED)
            return false;
    return true;
}

/* Merges step `*at` with an earlier one if it can, leaving `*at` at the result. */
static bool merge_back(fusing *f, td_step **steps, int *count, int *at)
{
    td_step *later = steps[*at];
    bool rises = true;
    for (int i = *at - 1; i >= 0 && i >= *at - WINDOW; i--) {
        td_step *earlier = steps[i], *merged = NULL;
        td_tie tie = td_tie_between(earlier, later);
        if (tie == TD_UNRELATED)
            continue;
        if (td_is_busy_stage(earlier) && earlier->device == later->device && (rises || passes(steps, i, i + 1, *at))) {
            td_count_readers(earlier, f->buffers, -1);
            td_count_readers(later, f->buffers, -1);
            merged = merge(f, earlier, later, tie) ? keep_merged(f) : NULL;
            td_count_readers(merged ? merged : earlier, f->buffers, 1);
            td_count_readers(later, f->buffers, !merged);
        }
        if (merged) {
            int gone = rises ? *at : i;
            steps[rises ? i : *at] = merged;
            memmove(steps + gone, steps + gone + 1, (size_t)(--*count - gone) * sizeof(td_step *));
            *at = rises ? i : *at - 1;
            td_free(earlier);
            td_free(later);
            return true;
        }
        rises &= tie != TD_ORDERED;
    }
    return false;
}

/* ---- Computing a cheap value again in each stage that reads it ---- */

static int count_reaches(const td_step *step, int buffer, bool written)
{
    int count = 0;
    TD_EACH_REACH (reach, step)
        count += reach->buffer == buffer && (written ? reach->is_written : reach->is_read);
    return count;
}

static bool changes_sources(const td_step *step, const td_step *map)
{
    TD_EACH_REACH (reach, map)
        if (reach->is_read && count_reaches(step, reach->buffer, true) > 0)
            return true;
    return false;
}

/* The reader with `f->cheap` merged into it, or NULL. The buffer must seem to have no readers, so that its store goes.
 */
static td_step *with_own_copy(fusing *f, const td_step *reader, int buffer)
{
    bool merges = td_is_busy_stage(reader) && reader->device == f->cheap.step.device &&
                  merge_as_they_are(f, (const td_step *[]){&f->cheap.step, reader});
    return merges && count_reaches(&f->merged.step, buffer, false) == 0 ? keep_merged(f) : NULL;
}

/* The first step stores `f->cheap` in the buffer. All its readers take that up, or none does. */
static bool hand_to_readers(fusing *f, td_step **steps, int count, int buffer)
{
    td_step *changed[WINDOW + 1] = {NULL};
    int readers = f->buffers[buffer].readers, left = readers;
    f->buffers[buffer].readers = 0;
    for (int i = 1; left > 0 && i < count && i <= WINDOW; i++) {
        int reads = count_reaches(steps[i], buffer, false);
        if (changes_sources(steps[i - 1], &f->cheap.step) || count_reaches(steps[i], buffer, true) > 0 ||
            (reads > 0 && !(changed[i] = with_own_copy(f, steps[i], buffer))))
            break;
        left -= reads;
    }
    f->buffers[buffer].readers = readers;
    for (int i = 1; i <= WINDOW; i++) {
        td_step *unused = changed[i];
        if (changed[i] && left == 0) {
            td_count_readers(unused = steps[i], f->buffers, -1);
            td_count_readers(steps[i] = changed[i], f->buffers, 1);
        }
        td_free(unused);
    }
    return left == 0 && readers > 0;
}

/* The stores that this leaves without readers are dead code. False if there are none. */
static bool recompute_cheap_values(fusing *f, td_step **steps, int count)
{
    bool any = false;
    for (int at = 0; at < count; at++)
        for (int i = 0; td_is_busy_stage(steps[at]) && i < steps[at]->finish; i++) {
            const td_instruction *store = &steps[at]->instructions[i];
            int buffer = store->code == TD_STORE ? steps[at]->reaches[store->what].buffer : TD_NO_BUFFER;
            if (buffer != TD_NO_BUFFER && f->buffers[buffer].role == TD_TEMPORARY &&
                count_reaches(steps[at], buffer, true) == 1 && td_isolate_cheap_store(&f->cheap, f->ctx, steps[at], i))
                any |= hand_to_readers(f, steps + at, count - at, buffer);
        }
    return any;
}

/* ---- Fields of a host's structs ---- */

/* The short axis of a long map that writes it to a few neighbouring fields of wider records, or -1. */
static int axis_of_fields(const td_step *step)
{
    if (step->call || step->device != TIDE_CPU || step->rank != 2 || td_step_folds(step))
        return -1;
    int axis = step->sizes[1] <= step->sizes[0];
    if (step->sizes[axis] > TD_SHORT_AXIS || step->sizes[!axis] < MANY_RECORDS)
        return -1;
    TD_EACH_REACH (reach, step)
        if (reach->is_written && td_dtype_bytes(reach->dtype) == 4 && reach->strides[axis] == 1 &&
            reach->strides[!axis] > step->sizes[axis])
            return axis;
    return -1;
}

/* Unrolled, they move together with the fields beside them, in one pass over the records. False if there are none. */
static bool unroll_fields(fusing *f, td_step **steps, int count)
{
    bool any = false;
    for (int i = 0; i < count; i++) {
        int axis = axis_of_fields(steps[i]);
        if (axis >= 0 && td_unroll(&f->merged, f->ctx, steps[i], axis) && fits_a_kernel(&f->merged.step)) {
            td_step *unrolled = keep_merged(f);
            td_free(unrolled ? steps[i] : NULL);
            steps[i] = unrolled ? unrolled : steps[i];
            any = true;
        }
    }
    return any;
}

/* ---- The pass ---- */

/* A fold along no axis, which a dim of size 1 leaves, is a map. */
static td_step *without_idle_folds(fusing *f, td_step *step)
{
    if (step->folded != 0 || !td_step_folds(step) || !td_unroll(&f->merged, f->ctx, step, -1))
        return step;
    td_step *map = keep_merged(f);
    td_count_readers(step, f->buffers, map ? -1 : 0);
    if (!map)
        return step;
    td_count_readers(map, f->buffers, 1);
    td_free(step);
    return map;
}

static bool is_needed(td_step *step, const td_buffer *buffers)
{
    if (!step->call)
        return td_prune(step, buffers);
    TD_EACH_REACH (reach, step)
        if (reach->is_written && (buffers[reach->buffer].role != TD_TEMPORARY || buffers[reach->buffer].readers > 0))
            return true;
    return false;
}

/* From the last step back, so that each sees only the readers that come after it. */
static void drop_dead_steps(td_schedule *s)
{
    td_step **steps = s->steps.at;
    int first = s->steps.count;
    for (int i = 0; i < s->buffers.count; i++)
        s->buffers.at[i].readers = 0;
    for (int i = s->steps.count - 1; i >= 0; i--)
        if (is_needed(steps[i], s->buffers.at))
            td_count_readers(steps[--first] = steps[i], s->buffers.at, 1);
        else
            td_free(steps[i]);
    s->steps.count -= first;
    for (int i = 0; i < s->steps.count; i++)
        steps[i] = steps[first + i];
}

static void merge_all(fusing *f, td_schedule *s)
{
    drop_dead_steps(s);
    int count = 0;
    for (int next = 0; next < s->steps.count; next++) {
        int at = count++;
        s->steps.at[at] = without_idle_folds(f, s->steps.at[next]);
        while (td_is_busy_stage(s->steps.at[at]) && merge_back(f, s->steps.at, &count, &at))
            continue;
    }
    s->steps.count = count;
    drop_dead_steps(s);
}

tide_status td_fuse(tide_context *ctx, td_schedule *s)
{
    fusing *f = td_malloc(s->arena.heap, sizeof *f);
    if (!f)
        return td_fail_memory(ctx);
    f->ctx = ctx;
    f->is_short = false;
    f->heap = s->arena.heap;
    f->buffers = s->buffers.at;
    merge_all(f, s);
    if (recompute_cheap_values(f, s->steps.at, s->steps.count))
        merge_all(f, s);
    if (unroll_fields(f, s->steps.at, s->steps.count))
        merge_all(f, s);
    bool is_short = f->is_short;
    td_free(f);
    return is_short ? td_fail_memory(ctx) : TIDE_OK;
}
