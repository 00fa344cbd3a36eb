#include "kernel/nest.h"

#include "core/layout.h"

static void list_operands(const td_kernel *kernel, int first, int end, td_code code, td_nest *nest)
{
    for (int i = first; i < end; i++) {
        const td_instruction *instruction = &kernel->instructions[i];
        bool is_new = instruction->code == code;
        for (int listed = 0; is_new && listed < nest->operand_count; listed++)
            is_new = nest->operands[listed] != instruction->what;
        if (is_new)
            nest->operands[nest->operand_count++] = instruction->what;
    }
}

static void list_part(const td_kernel *kernel, int first, int end, td_nest *nest)
{
    /* Scattered writes cost more than scattered reads, so stores have the first say. */
    list_operands(kernel, first, end, TD_STORE, nest);
    list_operands(kernel, first, end, TD_LOAD, nest);
    list_operands(kernel, first, end, TD_INDEX, nest);
}

static bool counts_positions(const td_kernel *kernel, const td_stage *stage)
{
    for (int i = stage->first; i < stage->end; i++)
        if (kernel->instructions[i].code == TD_FOLD &&
            td_fold_state((td_fold)kernel->instructions[i].what) == TD_STATE_POSITION)
            return true;
    return false;
}

/* Lists the kernel's axes that are not of size 1, outermost first. */
static int sort_axes(const td_kernel *kernel, const td_stage *stage, const td_nest *nest, int *axes)
{
    const int64_t *strides[TD_MAX_OPERANDS];
    td_axes moving = 0, looped = 0;
    for (int i = 0; i < nest->body_count; i++)
        strides[i] = kernel->operands[nest->operands[i]].strides;
    for (int axis = 0; axis < kernel->rank; axis++) {
        looped |= (td_axes)(kernel->sizes[axis] != 1) << axis;
        for (int i = 0; i < nest->body_count; i++)
            moving |= (td_axes)(strides[i][axis] != 0) << axis;
    }
    /* An axis along which nothing moves goes outside, where it repeats a tile that is already in cache. */
    int count = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int axis = 0; axis < kernel->rank; axis++)
            if (td_has_axis(looped & (pass ? moving : ~moving), axis))
                axes[count++] = axis;
    td_sort_axes(axes, count, strides, nest->body_count);

    /* Positions are row-major, so the folded axes take their places in their own order. */
    if (td_stage_folds(stage) && counts_positions(kernel, stage)) {
        td_axes unplaced = stage->folded & looped;
        for (int i = 0; i < count; i++)
            if (td_has_axis(stage->folded, axes[i])) {
                axes[i] = __builtin_ctz(unplaced);
                unplaced &= unplaced - 1;
            }
    }
    return count;
}

static bool continues(const td_kernel *kernel, const td_nest *nest, int axis)
{
    int inner = nest->rank - 1;
    for (int i = 0; i < nest->operand_count; i++) {
        int operand = nest->operands[i];
        if (kernel->operands[operand].strides[axis] != nest->strides[operand][inner] * nest->sizes[inner])
            return false;
    }
    return true;
}

static void add_axis(const td_kernel *kernel, td_nest *nest, int axis, bool folded)
{
    for (int i = 0; i < nest->operand_count; i++)
        nest->strides[nest->operands[i]][nest->rank] = axis < 0 ? 0 : kernel->operands[nest->operands[i]].strides[axis];
    nest->folded |= (td_axes)folded << nest->rank;
    nest->sizes[nest->rank++] = axis < 0 ? 1 : kernel->sizes[axis];
}

void td_nest_of_stage(const td_kernel *kernel, const td_stage *stage, td_nest *nest)
{
    nest->rank = nest->operand_count = 0;
    nest->folded = 0;
    list_part(kernel, stage->first, td_stage_folds(stage) ? stage->finish : stage->end, nest);
    nest->body_count = nest->operand_count;
    list_part(kernel, stage->finish, stage->end, nest);

    int axes[TIDE_MAX_DIMS];
    for (int i = sort_axes(kernel, stage, nest, axes) - 1; i >= 0; i--) {
        bool folded = td_has_axis(stage->folded, axes[i]);
        if (nest->rank > 0 && folded == td_has_axis(nest->folded, nest->rank - 1) && continues(kernel, nest, axes[i]))
            nest->sizes[nest->rank - 1] *= kernel->sizes[axes[i]];
        else
            add_axis(kernel, nest, axes[i], folded);
    }
    if (nest->rank == 0)
        add_axis(kernel, nest, -1, false);
}

void td_reorder(int64_t *values, const int *order, int rank)
{
    int64_t old[TIDE_MAX_DIMS];
    for (int axis = 0; axis < rank; axis++)
        old[axis] = values[axis];
    for (int axis = 0; axis < rank; axis++)
        values[axis] = old[order[axis]];
}

void td_nest_reorder(td_nest *nest, const int *order)
{
    td_axes folded = 0;
    for (int axis = 0; axis < nest->rank; axis++)
        folded |= (td_axes)td_has_axis(nest->folded, order[axis]) << axis;
    nest->folded = folded;
    td_reorder(nest->sizes, order, nest->rank);
    for (int i = 0; i < nest->operand_count; i++)
        td_reorder(nest->strides[nest->operands[i]], order, nest->rank);
}

int64_t td_nest_count(const td_nest *nest, td_axes axes)
{
    int64_t count = 1;
    for (int axis = 0; axis < nest->rank; axis++)
        if (td_has_axis(axes, axis))
            count *= nest->sizes[axis];
    return count;
}

int td_fastest_axis(const td_nest *nest, int operand, td_axes axes)
{
    const int64_t *strides = nest->strides[operand];
    int fastest = -1;
    for (int axis = 0; axis < nest->rank; axis++)
        if (td_has_axis(axes, axis) && strides[axis] > 0 && (fastest < 0 || strides[axis] < strides[fastest]))
            fastest = axis;
    return fastest;
}

int td_nest_group(const td_nest *nest, td_axes inner, int *order)
{
    int count = 0;
    for (int pass = 0; pass < 2; pass++)
        for (int axis = 0; axis < nest->rank; axis++)
            if (td_has_axis(inner, axis) == (pass == 0))
                order[count++] = axis;
    return __builtin_popcount(inner & td_all_axes(nest->rank));
}
