/*
 * The third pass: finds stages that cannot fuse, since one needs another's folds, but share axes that none folds along.
 * They run block by block along those, so what they hand on stays in cache, and need never exist whole.
 *
 * Blocks depend on shapes alone, so the bits of a result do not depend on the thread count.
 */
#include "core/context.h"
#include "graph/cut.h"

/* An index counts from a block's own start, so it must not move along a cut. */
static bool can_cut(const td_step *step, int axis)
{
    TD_EACH_REACH (reach, step)
        if (reach->buffer == TD_NO_BUFFER && reach->strides[axis] != 0)
            return false;
    return !td_has_axis(step->folded, axis);
}

/* Whether the next step's axis is the shared one: a block must find all that it reads written by the same block. */
static bool continues(const td_grouping *g, const td_shared_axis *shared, int axis)
{
    const td_step *next = g->steps[g->count];
    bool linked = false;
    for (int i = 0; i < g->count; i++)
        TD_EACH_REACH (a, g->steps[i])
            TD_EACH_REACH (b, next) {
                if (a->buffer != b->buffer || a->buffer == TD_NO_BUFFER || !(a->is_written || b->is_written))
                    continue;
                if (a->strides[shared->axes[i]] != b->strides[axis] ||
                    !td_keeps_to_slabs(g->steps[i], a, shared->axes[i]) || !td_keeps_to_slabs(next, b, axis))
                    return false;
                linked = true;
            }
    return linked;
}

static int64_t count_positions(const td_grouping *g)
{
    int64_t count = 1;
    for (int i = 0; i < g->axis_count; i++)
        count *= g->axes[i].size;
    return count;
}

/* Takes in the next step, unless too little would be left to cut along. */
static bool extend(td_grouping *g)
{
    const td_step *next = g->steps[g->count];
    if (!td_is_busy_stage(next) || next->device != g->steps[0]->device)
        return false;
    td_grouping longer = *g;
    longer.axis_count = 0;
    for (const td_shared_axis *shared = g->axes; shared < g->axes + g->axis_count; shared++)
        for (int axis = 0; axis < next->rank; axis++)
            if (td_same_size(next, axis, g->steps[0], shared->axes[0]) && can_cut(next, axis) &&
                continues(g, shared, axis)) {
                longer.axes[longer.axis_count] = *shared;
                longer.axes[longer.axis_count++].axes[g->count] = axis;
                break;
            }
    if (longer.axis_count == 0 ||
        (g->count > 1 && count_positions(&longer) < td_min(count_positions(g), 4 * (int64_t)TD_ENOUGH_BLOCKS)))
        return false;
    *g = longer;
    g->count++;
    return true;
}

static void find_uses(td_schedule *s)
{
    for (int i = 0; i < s->buffers.count; i++)
        s->buffers.at[i].first = s->buffers.at[i].last = -1;
    for (int i = 0; i < s->steps.count; i++)
        TD_EACH_REACH (reach, s->steps.at[i])
            if (reach->buffer != TD_NO_BUFFER) {
                td_buffer *buffer = &s->buffers.at[reach->buffer];
                buffer->first = buffer->first < 0 ? i : buffer->first;
                buffer->last = i;
            }
}

tide_status td_group_steps(tide_context *ctx, td_schedule *s)
{
    find_uses(s);
    for (int first = 0; first < s->steps.count;) {
        const td_step *step = s->steps.at[first];
        td_grouping g = {s->steps.at + first, 1, 0, {{0}}};
        for (int axis = 0; td_is_busy_stage(step) && axis < step->rank; axis++)
            if (can_cut(step, axis))
                g.axes[g.axis_count++] = (td_shared_axis){step->sizes[axis], {axis}};
        while (g.axis_count > 0 && g.count < TD_LONGEST_GROUP && first + g.count < s->steps.count && extend(&g))
            continue;
        td_group group = {first, g.count, .blocks = 1};
        if (g.count > 1)
            td_cut_group(&g, &group, s->buffers.at);
        if (group.cut_count == 0)
            group = (td_group){first, 1, .blocks = 1};
        if (!TD_APPEND(s->arena.heap, s->groups, group))
            return td_fail_memory(ctx);
        first += group.count;
    }
    return TIDE_OK;
}
