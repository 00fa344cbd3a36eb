#include "graph/align.h"

#include <string.h>

static td_axes moved(td_axes axes, int rank, const int *from)
{
    td_axes now = 0;
    for (int axis = 0; axis < rank; axis++)
        now |= (td_axes)(from[axis] >= 0 && td_has_axis(axes, from[axis])) << axis;
    return now;
}

/* Gives the stage a new space. `from` lists the old axis of each new one, or -1, and `steps` how far one position moves
 * it. */
static void respace(td_step *step, int rank, const int64_t *sizes, const int *from, const int64_t *steps)
{
    TD_EACH_REACH (reach, step) {
        int64_t strides[TIDE_MAX_DIMS];
        for (int axis = 0; axis < rank; axis++)
            strides[axis] = from[axis] < 0 ? 0 : reach->strides[from[axis]] * (steps ? steps[axis] : 1);
        memcpy(reach->strides, strides, (size_t)rank * sizeof *strides);
    }
    step->folded = moved(step->folded, rank, from);
    step->counted = moved(step->counted, rank, from);
    step->rank = rank;
    memcpy(step->sizes, sizes, (size_t)rank * sizeof *sizes);
}

/* ---- Splitting, for what a reshape lies between ---- */

static bool split(td_step *step, int axis, int64_t outer)
{
    if (step->rank == TIDE_MAX_DIMS || step->sizes[axis] % outer != 0 || td_has_axis(step->counted, axis))
        return false;
    int64_t sizes[TIDE_MAX_DIMS], steps[TIDE_MAX_DIMS], inner = step->sizes[axis] / outer;
    int from[TIDE_MAX_DIMS];
    for (int made = 0; made <= step->rank; made++) {
        from[made] = made - (made > axis);
        sizes[made] = made == axis ? outer : made == axis + 1 ? inner : step->sizes[from[made]];
        steps[made] = made == axis ? inner : 1;
    }
    respace(step, step->rank + 1, sizes, from, steps);
    return true;
}

/* Splits axes until the guest's sizes are those of the host's axes, or of the kept ones, in order. */
static bool refine(td_step *host, td_step *guest, bool as_finish)
{
    for (int h = 0, g = 0; g < guest->rank && h < host->rank; h++) {
        if (as_finish && td_has_axis(host->folded, h))
            continue;
        int64_t a = host->sizes[h], b = guest->sizes[g];
        if (a != b && !(a > b ? split(host, h, b) : split(guest, g, a)))
            return false;
        g++;
    }
    return true;
}

/* ---- Matching axes ---- */

/* Whether some buffer, a written one if `written`, moves alike along the two axes. */
static bool move_alike(const td_step *host, int h, const td_step *guest, int g, bool written)
{
    TD_EACH_REACH (a, host)
        TD_EACH_REACH (b, guest)
            if (a->buffer == b->buffer && a->buffer != TD_NO_BUFFER && a->strides[h] == b->strides[g] &&
                a->strides[h] != 0 && (!written || a->is_written || b->is_written))
                return true;
    return false;
}

/* Fills `from` with the guest's axis for each of the host's `axes`. What they share has most say, then their order. */
static bool match(const td_step *host, td_axes axes, const td_step *guest, int *from)
{
    td_axes left = td_all_axes(guest->rank);
    for (int h = 0; h < host->rank; h++)
        from[h] = -1;
    for (int pass = 0; pass < 3; pass++)
        for (int h = 0; h < host->rank; h++)
            for (int g = 0; td_has_axis(axes, h) && from[h] < 0 && g < guest->rank; g++) {
                bool fits = td_has_axis(left, g) && td_same_size(host, h, guest, g);
                if (fits && (pass == 2 || move_alike(host, h, guest, g, pass == 0))) {
                    from[h] = g;
                    left &= ~((td_axes)1 << g);
                }
            }
    return left == 0;
}

/* A position is counted in the order of the folded axes, so that order must stay. */
static bool folds_alike(const td_step *host, const td_step *guest, const int *from)
{
    for (int h = 0, last = -1; h < host->rank; h++) {
        bool folded = td_has_axis(host->folded, h);
        if (folded != td_has_axis(guest->folded, from[h]) || (folded && from[h] < last))
            return false;
        last = folded ? from[h] : last;
    }
    return true;
}

bool td_align(const td_step *const steps[2], bool as_finish, td_aligned *aligned)
{
    int hosting = td_step_folds(steps[1]) && !td_step_folds(steps[0]), from[TIDE_MAX_DIMS] = {0};
    td_axes axes = as_finish ? ~steps[hosting]->folded : ~(td_axes)0;
    if ((as_finish && td_step_folds(steps[0]) == td_step_folds(steps[1])) ||
        td_step_count(steps[hosting], axes) != td_step_count(steps[!hosting], ~(td_axes)0))
        return false;
    for (int i = 0; i < 2; i++) {
        aligned[i].step = *steps[i];
        aligned[i].step.reaches =
            memcpy(aligned[i].reaches, steps[i]->reaches, (size_t)steps[i]->reach_count * sizeof(td_reach));
    }
    td_step *host = &aligned[hosting].step, *guest = &aligned[!hosting].step;
    if (!match(host, axes, guest, from) &&
        !(refine(host, guest, as_finish) && match(host, as_finish ? ~host->folded : axes, guest, from)))
        return false;
    if (td_step_folds(guest) && !folds_alike(host, guest, from))
        return false;
    respace(guest, host->rank, host->sizes, from, NULL);
    guest->folded = host->folded;
    guest->counted = host->counted;
    guest->finish = as_finish ? 0 : guest->finish;
    return true;
}
