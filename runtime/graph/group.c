/*
 * The third pass: finds stages that cannot fuse, since one needs another's folds, but share axes that none folds along.
 * They run block by block along those, so what they hand on stays in cache, and need never exist whole.
 *
 * Blocks depend on shapes alone, so the bits of a result do not depend on the thread count.
 */
#include "core/context.h"
#include "graph/schedule.h"

enum {
    LONGEST_GROUP = 16,
    CPU_BLOCK_BYTES = 192 << 10, /* for the second level of cache */
    GPU_BLOCK_BYTES = 32 << 20,  /* large enough for a launch to cost little */
    LEAST_RUN_BYTES = 4096,      /* of contiguous memory in a block, for it to be read at full speed */
    ENOUGH_BLOCKS = 16,
    ALIGNMENT = 256
};

/* An axis that every step of a group has. */
typedef struct shared_axis {
    int64_t size;
    int axes[LONGEST_GROUP];
} shared_axis;

typedef struct grouping {
    td_step **steps;
    int count, axis_count;
    shared_axis axes[TIDE_MAX_DIMS];
} grouping;

#define EACH_REACH(reach, step) \
    for (td_reach * (reach) = (step)->reaches; (reach) < (step)->reaches + (step)->reach_count; (reach)++)

/* ---- Which axes are shared ---- */

/* Whether each position along the axis keeps to its own slab of the buffer, whatever the other axes do. */
static bool keeps_to_slabs(const td_step *step, const td_reach *reach, int axis)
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

/* An index counts from a block's own start, so it must not move along a cut. */
static bool can_cut(const td_step *step, int axis)
{
    EACH_REACH(reach, step)
    if (reach->buffer == TD_NO_BUFFER && reach->strides[axis] != 0)
        return false;
    return !td_has_axis(step->folded, axis);
}

/* Whether the axis of the next step is the shared one: a block must find all that it reads written by the same block.
 */
static bool continues(const grouping *g, const shared_axis *shared, int axis)
{
    const td_step *next = g->steps[g->count];
    bool linked = false;
    for (int i = 0; i < g->count; i++)
        EACH_REACH(a, g->steps[i])
    EACH_REACH(b, next)
    {
        if (a->buffer != b->buffer || a->buffer == TD_NO_BUFFER || !(a->is_written || b->is_written))
            continue;
        if (a->strides[shared->axes[i]] != b->strides[axis] || !keeps_to_slabs(g->steps[i], a, shared->axes[i]) ||
            !keeps_to_slabs(next, b, axis))
            return false;
        linked = true;
    }
    return linked;
}

static int64_t count_positions(const grouping *g)
{
    int64_t count = 1;
    for (int i = 0; i < g->axis_count; i++)
        count *= g->axes[i].size;
    return count;
}

static bool is_stage(const td_step *step)
{
    return !step->call && td_step_count(step, ~(td_axes)0) > 0;
}

/* Takes in the next step, unless too little would be left to cut along. */
static bool extend(grouping *g)
{
    const td_step *next = g->steps[g->count];
    if (!is_stage(next) || next->device != g->steps[0]->device)
        return false;
    grouping longer = *g;
    longer.axis_count = 0;
    for (const shared_axis *shared = g->axes; shared < g->axes + g->axis_count; shared++)
        for (int axis = 0; axis < next->rank; axis++)
            if (next->sizes[axis] == shared->size && can_cut(next, axis) && continues(g, shared, axis)) {
                longer.axes[longer.axis_count] = *shared;
                longer.axes[longer.axis_count++].axes[g->count] = axis;
                break;
            }
    if (longer.axis_count == 0 ||
        (g->count > 1 && count_positions(&longer) < td_min(count_positions(g), 4 * (int64_t)ENOUGH_BLOCKS)))
        return false;
    *g = longer;
    g->count++;
    return true;
}

/* ---- Cutting ---- */

/* The bytes of a reach within one block. */
static double block_bytes(const td_step *step, const td_reach *reach, const td_group *group)
{
    double bytes = reach->buffer == TD_NO_BUFFER ? 0 : td_dtype_bytes(reach->dtype);
    for (int axis = 0; axis < step->rank; axis++)
        bytes *= reach->strides[axis] != 0 ? (double)step->sizes[axis] : 1;
    for (int i = 0; i < group->cut_count; i++)
        bytes *= reach->strides[step->cuts[i]] != 0 ? (double)group->cuts[i].extent / (double)group->cuts[i].size : 1;
    return bytes;
}

/* What a block takes that a cut along the axis would shrink, and the stride in bytes of the largest part of it. */
static double weigh(const grouping *g, const td_group *group, const shared_axis *shared, int64_t *stride)
{
    double most = 0, largest = 0;
    *stride = 0;
    for (int i = 0; i < g->count; i++) {
        double total = 0;
        EACH_REACH(reach, g->steps[i])
        {
            double bytes = reach->strides[shared->axes[i]] > 0 ? block_bytes(g->steps[i], reach, group) : 0;
            total += bytes;
            *stride = bytes > largest ? reach->strides[shared->axes[i]] * td_dtype_bytes(reach->dtype) : *stride;
            largest = bytes > largest ? bytes : largest;
        }
        most = total > most ? total : most;
    }
    return most;
}

/* Cuts the outermost axis that is left. False when a further cut is of no use. */
static bool cut_once(grouping *g, td_group *group, double budget)
{
    int best = -1;
    int64_t stride, longest = 0;
    for (int i = 0; i < g->axis_count; i++)
        if (weigh(g, group, &g->axes[i], &stride) > budget && stride > longest) {
            best = i;
            longest = stride;
        }
    if (best < 0)
        return false;
    shared_axis shared = g->axes[best];
    int64_t extent = (int64_t)((double)shared.size * budget / weigh(g, group, &shared, &stride));
    extent = td_max(extent, td_ceil_div(LEAST_RUN_BYTES, stride));
    extent -= extent > 32 ? extent % 16 : 0;
    if (extent >= shared.size)
        return false;
    g->axes[best] = g->axes[--g->axis_count];
    for (int i = 0; i < g->count; i++)
        g->steps[i]->cuts[group->cut_count] = shared.axes[i];
    group->cuts[group->cut_count++] = (struct td_cut){shared.size, extent};
    group->blocks *= td_ceil_div(shared.size, extent);
    return extent == 1 && group->cut_count < TD_MOST_CUTS;
}

/* ---- Temporaries that exist for one block at a time ---- */

/* Takes the positions that are not in a block out of an offset or a stride that passes over whole periods. */
static int64_t closed_up(int64_t distance, int64_t stride, struct td_cut cut)
{
    int64_t period = stride * cut.size;
    return distance / period * stride * cut.extent + distance % period;
}

/* Gives how many elements of the buffer the block then needs. */
static int64_t shrink(const td_step *step, td_reach *reach, const td_group *group)
{
    for (int i = 0; i < group->cut_count; i++) {
        int64_t stride = reach->strides[step->cuts[i]];
        reach->offset = closed_up(reach->offset, stride, group->cuts[i]);
        for (int axis = 0; axis < step->rank; axis++)
            reach->strides[axis] = closed_up(reach->strides[axis], stride, group->cuts[i]);
    }
    int64_t end = reach->offset + 1;
    for (int axis = 0; axis < step->rank; axis++)
        end += (step->sizes[axis] - 1) * reach->strides[axis];
    for (int i = 0; i < group->cut_count; i++)
        end -= (group->cuts[i].size - group->cuts[i].extent) * reach->strides[step->cuts[i]];
    return end;
}

static bool is_local(const grouping *g, const td_group *group, const td_buffer *buffers, int number)
{
    const td_buffer *buffer = &buffers[number];
    bool local = buffer->role == TD_TEMPORARY && !buffer->is_number && buffer->first >= group->first &&
                 buffer->last < group->first + group->count;
    for (int i = 0; i < g->count; i++)
        EACH_REACH(reach, g->steps[i])
    for (int cut = 0; local && reach->buffer == number && cut < group->cut_count; cut++)
        local = keeps_to_slabs(g->steps[i], reach, g->steps[i]->cuts[cut]);
    return local;
}

static void make_local(const grouping *g, td_group *group, int buffer, int64_t bytes)
{
    int64_t count = 0;
    for (int i = 0; i < g->count; i++)
        EACH_REACH(reach, g->steps[i])
    if (reach->buffer == buffer) {
        count = td_max(count, shrink(g->steps[i], reach, group));
        reach->offset += group->local_bytes / bytes;
        reach->is_local = true;
    }
    group->local_bytes += (int64_t)td_round_up((size_t)(count * bytes), ALIGNMENT);
}

/* A GPU gains from blocks only by the memory that they save. */
static void cut(grouping *g, td_group *group, const td_buffer *buffers)
{
    bool on_cpu = g->steps[0]->device == TIDE_CPU, saves = false;
    while (cut_once(g, group, on_cpu ? CPU_BLOCK_BYTES : GPU_BLOCK_BYTES))
        continue;
    for (int pass = 0; pass < 2 && group->cut_count > 0; pass++) {
        for (int i = 0; i < g->count; i++)
            EACH_REACH(reach, g->steps[i])
            {
                if (!reach->is_written || reach->is_local || !is_local(g, group, buffers, reach->buffer))
                    continue;
                saves |= buffers[reach->buffer].count > GPU_BLOCK_BYTES / td_dtype_bytes(reach->dtype);
                if (pass == 1)
                    make_local(g, group, reach->buffer, td_dtype_bytes(reach->dtype));
            }
        group->cut_count = on_cpu || saves ? group->cut_count : 0;
    }
    group->is_parallel = on_cpu && group->blocks >= ENOUGH_BLOCKS;
}

static void find_uses(td_schedule *s)
{
    for (int i = 0; i < s->buffers.count; i++)
        s->buffers.at[i].first = s->buffers.at[i].last = -1;
    for (int i = 0; i < s->steps.count; i++)
        EACH_REACH(reach, s->steps.at[i])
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
        grouping g = {s->steps.at + first, 1, 0, {{0}}};
        for (int axis = 0; is_stage(step) && axis < step->rank; axis++)
            if (can_cut(step, axis))
                g.axes[g.axis_count++] = (shared_axis){step->sizes[axis], {axis}};
        while (g.axis_count > 0 && g.count < LONGEST_GROUP && first + g.count < s->steps.count && extend(&g))
            continue;
        td_group group = {first, g.count, .blocks = 1};
        if (g.count > 1)
            cut(&g, &group, s->buffers.at);
        if (group.cut_count == 0)
            group = (td_group){first, 1, .blocks = 1};
        if (!TD_APPEND(s->groups, group))
            return td_fail_memory(ctx);
        first += group.count;
    }
    return TIDE_OK;
}
