#include "graph/cut.h"

enum {
    CPU_BLOCK_BYTES = 192 << 10, /* for the second level of cache */
    GPU_BLOCK_BYTES = 32 << 20,  /* large enough for a launch to cost little */
    LEAST_RUN_BYTES = 4096,      /* of contiguous memory in a block, for it to be read at full speed */
    ALIGNMENT = 256
};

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
static double weigh(const td_grouping *g, const td_group *group, const td_shared_axis *shared, int64_t *stride)
{
    double most = 0, largest = 0;
    *stride = 0;
    for (int i = 0; i < g->count; i++) {
        double total = 0;
        TD_EACH_REACH (reach, g->steps[i]) {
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
static bool cut_once(td_grouping *g, td_group *group, double budget)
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
    td_shared_axis shared = g->axes[best];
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

static bool is_local(const td_grouping *g, const td_group *group, const td_buffer *buffers, int number)
{
    const td_buffer *buffer = &buffers[number];
    bool local = buffer->role == TD_TEMPORARY && !buffer->is_number && buffer->first >= group->first &&
                 buffer->last < group->first + group->count;
    for (int i = 0; i < g->count; i++)
        TD_EACH_REACH (reach, g->steps[i])
            for (int cut = 0; local && reach->buffer == number && cut < group->cut_count; cut++)
                local = td_keeps_to_slabs(g->steps[i], reach, g->steps[i]->cuts[cut]);
    return local;
}

static void make_local(const td_grouping *g, td_group *group, int buffer, int64_t bytes)
{
    int64_t count = 0;
    for (int i = 0; i < g->count; i++)
        TD_EACH_REACH (reach, g->steps[i])
            if (reach->buffer == buffer) {
                count = td_max(count, shrink(g->steps[i], reach, group));
                reach->offset += group->local_bytes / bytes;
                reach->is_local = true;
            }
    group->local_bytes += (int64_t)td_round_up((size_t)(count * bytes), ALIGNMENT);
}

/* A GPU gains from blocks only by the memory that they save. */
void td_cut_group(td_grouping *g, td_group *group, const td_buffer *buffers)
{
    bool on_cpu = g->steps[0]->device == TIDE_CPU, saves = false;
    while (cut_once(g, group, on_cpu ? CPU_BLOCK_BYTES : GPU_BLOCK_BYTES))
        continue;
    for (int pass = 0; pass < 2 && group->cut_count > 0; pass++) {
        for (int i = 0; i < g->count; i++)
            TD_EACH_REACH (reach, g->steps[i]) {
                if (!reach->is_written || reach->is_local || !is_local(g, group, buffers, reach->buffer))
                    continue;
                saves |= buffers[reach->buffer].count > GPU_BLOCK_BYTES / td_dtype_bytes(reach->dtype);
                if (pass == 1)
                    make_local(g, group, reach->buffer, td_dtype_bytes(reach->dtype));
            }
        group->cut_count = on_cpu || saves ? group->cut_count : 0;
    }
    group->is_parallel = on_cpu && group->blocks >= TD_ENOUGH_BLOCKS;
}
