#include "graph/collect.h"

#include <string.h>

#include "core/context.h"

tide_status td_buffer_of(tide_context *ctx, td_schedule *s, td_storage *storage, tide_dtype dtype, int *buffer)
{
    td_buffer made = {TD_TEMPORARY, dtype, storage->device, .count = (int64_t)storage->bytes / td_dtype_bytes(dtype)};
    if (storage->mark < 0 && !TD_APPEND(s->arena.heap, s->buffers, made))
        return td_fail_memory(ctx);
    *buffer = storage->mark = storage->mark < 0 ? s->buffers.count - 1 : storage->mark;
    return TIDE_OK;
}

static tide_status start_reach(tide_context *ctx, td_schedule *s, td_storage *storage, const char *data,
                               tide_dtype dtype, td_reach *reach)
{
    *reach = (td_reach){TD_NO_BUFFER, dtype, .offset = data ? (data - TD_NOWHERE) / td_dtype_bytes(dtype) : 0};
    return data ? td_buffer_of(ctx, s, storage, dtype, &reach->buffer) : TIDE_OK;
}

tide_status td_reach_of(tide_context *ctx, td_schedule *s, const tide_tensor *x, td_reach *reach, td_shape *shape)
{
    TD_TRY(start_reach(ctx, s, x->storage, x->data, x->dtype, reach));
    memcpy(reach->strides, x->strides, (size_t)x->rank * sizeof(int64_t));
    td_shape_set(shape, td_tensor_dims(x));
    return TIDE_OK;
}

static tide_status add_step(tide_context *ctx, td_schedule *s, const td_step *step, td_steps *list)
{
    td_step *copy = TD_RESERVE(s->arena.heap, *list, 1) ? td_copy_step(s->arena.heap, step) : NULL;
    if (!copy)
        return td_fail_memory(ctx);
    list->at[list->count++] = copy;
    TD_EACH_REACH (reach, step)
        if (reach->is_written)
            s->buffers.at[reach->buffer].is_written = true;
    return TIDE_OK;
}

/* Every use of an operand gets a reach of its own, so that a body and its finish never share one. */
static tide_status capture_stage(tide_context *ctx, td_schedule *s, const td_kernel *kernel, const td_stage *stage)
{
    td_instruction instructions[TD_MAX_INSTRUCTIONS];
    td_reach reaches[TD_MAX_OPERANDS];
    td_step step = {
        .device = kernel->device, .end = stage->end - stage->first, .instructions = instructions, .reaches = reaches};
    step.finish = td_stage_folds(stage) ? stage->finish - stage->first : step.end;
    int axes[TIDE_MAX_DIMS];
    for (int axis = 0; axis < kernel->rank; axis++)
        if (kernel->sizes[axis] != 1) {
            step.folded |= (td_axes)td_has_axis(stage->folded, axis) << step.rank;
            axes[step.rank] = axis;
            step.sizes[step.rank++] = kernel->sizes[axis];
        }
    for (int i = 0; i < step.end; i++) {
        td_instruction *at = memcpy(&instructions[i], &kernel->instructions[stage->first + i], sizeof *at);
        for (int a = 0; a < TIDE_MAX_ARITY; a++)
            at->arguments[a] = at->code >= TD_CAST ? (uint8_t)(at->arguments[a] - stage->first) : 0;
        if (!td_has_reach(at))
            continue;
        const td_operand *operand = &kernel->operands[at->what];
        td_reach *reach = &reaches[at->what = (uint8_t)step.reach_count++];
        TD_TRY(start_reach(ctx, s, operand->storage, operand->data, operand->dtype, reach));
        reach->is_written = at->code == TD_STORE;
        reach->is_read = !reach->is_written;
        for (int axis = 0; axis < step.rank; axis++)
            reach->strides[axis] =
                i >= step.finish && td_has_axis(step.folded, axis) ? 0 : operand->strides[axes[axis]];
    }
    return add_step(ctx, s, &step, &s->steps);
}

static tide_status capture_kernel(td_capture *self, tide_context *ctx, const td_kernel *kernel)
{
    for (int i = 0; i < kernel->stage_count; i++)
        if (td_stage_has_results(kernel, &kernel->stages[i]))
            TD_TRY(capture_stage(ctx, ((td_collector *)self)->s, kernel, &kernel->stages[i]));
    return TIDE_OK;
}

/*
 * An effect that reads nothing computed goes first, where a check that fails has been preceded by no write. Before even
 * those go the draws that depend on no tensor, which a job takes as it starts. A check has inputs and no results.
 */
static td_steps *list_for_effect(td_collector *c, const td_step *step)
{
    bool draws = step->call->result_count > 0 || step->call->input_count == 0;
    TD_EACH_REACH (reach, step) {
        c->has_later_effect |= reach->is_read && c->s->buffers.at[reach->buffer].is_written;
        c->has_later_draw |= draws && reach->is_read && !c->s->buffers.at[reach->buffer].is_number;
    }
    return draws && !c->has_later_draw ? &c->draws : c->has_later_effect ? &c->s->steps : &c->prologue;
}

static tide_status capture_call(td_capture *self, tide_context *ctx, const td_node *node,
                                const tide_tensor *const *results)
{
    td_collector *c = (td_collector *)self;
    td_reach reaches[TD_MAX_INPUTS + TD_MAX_RESULTS + 1];
    td_call *call = td_arena_take(&c->s->arena, sizeof *call);
    const void *attributes =
        td_arena_copy(&c->s->arena, node->attributes, node->attributes ? node->primitive->attributes.bytes : 0);
    if (!call || !attributes)
        return td_fail_memory(ctx);
    *call = (td_call){node->primitive, node->attributes ? attributes : NULL, c->site, .input_count = node->input_count,
                      .result_count = node->result_count};
    td_step step = {call, .reaches = reaches};
    for (int i = 0; i < node->input_count + node->result_count; i++) {
        bool is_input = i < node->input_count;
        const tide_tensor *x = is_input ? node->inputs[i].tensor : results[i - node->input_count];
        if (is_input)
            call->inputs[i] = node->inputs[i];
        if (!x)
            continue;
        TD_TRY(td_reach_of(ctx, c->s, x, &reaches[step.reach_count], &call->shapes[step.reach_count]));
        reaches[step.reach_count].is_read = is_input;
        reaches[step.reach_count++].is_written = !is_input;
        step.device = x->device;
    }
    if (!node->primitive->has_effect)
        return add_step(ctx, c->s, &step, &c->s->steps);
    reaches[step.reach_count++] = (td_reach){TD_EFFECTS, .is_written = true};
    return add_step(ctx, c->s, &step, list_for_effect(c, &step));
}

void td_start_collecting(tide_context *ctx, td_collector *c, td_schedule *s)
{
    *c = (td_collector){{capture_kernel, capture_call}, s, .site = ""};
    ctx->capture = &c->hooks;
}

/* Moves the steps of one list to the end of another, or frees them after a failure. */
static tide_status join_lists(tide_context *ctx, td_heap *heap, td_steps *to, td_steps *from, tide_status status)
{
    if (status == TIDE_OK && !TD_RESERVE(heap, *to, from->count))
        status = td_fail_memory(ctx);
    for (int i = 0; i < from->count; i++)
        if (status == TIDE_OK)
            to->at[to->count++] = from->at[i];
        else
            td_free(from->at[i]);
    td_free(from->at);
    return status;
}

tide_status td_stop_collecting(tide_context *ctx, td_collector *c, tide_status status)
{
    ctx->capture = NULL;
    c->s->draws = c->draws.count;
    status = join_lists(ctx, c->s->arena.heap, &c->draws, &c->prologue, status);
    status = join_lists(ctx, c->s->arena.heap, &c->draws, &c->s->steps, status);
    c->s->steps = c->draws;
    return status;
}
