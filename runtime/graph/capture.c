/*
 * The first pass: applies the trace's primitives again with one call's sizes and layouts, on tensors that have no
 * memory, and keeps the kernels that they would run. So views, overlap and copies are settled by the same code as in an
 * eager call.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/context.h"
#include "graph/schedule.h"

typedef struct capturing {
    td_capture hooks;
    td_schedule *s;
    const td_trace *trace;
    const td_binding *binding;
    tide_tensor **tensors; /* by variable */
    const char *site;
    int prologue; /* the steps at the front, which are effects that wait for nothing */
    bool has_later_effect;
} capturing;

tide_status td_blame(tide_context *ctx, tide_status status, const char *site)
{
    char cause[sizeof ctx->error];
    if (status == TIDE_OK || !*site)
        return status;
    memcpy(cause, ctx->error, sizeof cause);
    return td_fail(ctx, status, "%.200s: %.1200s", site, cause);
}

/* ---- Steps ---- */

static tide_status buffer_of(tide_context *ctx, td_schedule *s, td_storage *storage, tide_dtype dtype, int *buffer)
{
    td_buffer made = {TD_TEMPORARY, dtype, storage->device, (int64_t)storage->bytes / td_dtype_bytes(dtype),
                      .first = -1};
    if (storage->mark < 0 && !TD_APPEND(s->buffers, made))
        return td_fail_memory(ctx);
    *buffer = storage->mark = storage->mark < 0 ? s->buffers.count - 1 : storage->mark;
    return TIDE_OK;
}

static tide_status start_reach(tide_context *ctx, td_schedule *s, td_storage *storage, const char *data,
                               tide_dtype dtype, td_reach *reach)
{
    *reach = (td_reach){TD_NO_BUFFER, dtype, .offset = data ? (data - TD_NOWHERE) / td_dtype_bytes(dtype) : 0};
    return data ? buffer_of(ctx, s, storage, dtype, &reach->buffer) : TIDE_OK;
}

static tide_status reach_of(tide_context *ctx, td_schedule *s, const tide_tensor *x, td_reach *reach, td_shape *shape)
{
    TD_TRY(start_reach(ctx, s, x->storage, x->data, x->dtype, reach));
    memcpy(reach->strides, x->strides, (size_t)x->rank * sizeof(int64_t));
    td_shape_set(shape, td_tensor_dims(x));
    return TIDE_OK;
}

static tide_status add_step(tide_context *ctx, td_schedule *s, const td_step *step, int place)
{
    td_step *copy = TD_RESERVE(s->steps, 1) ? td_copy_step(step) : NULL;
    if (!copy)
        return td_fail_memory(ctx);
    memmove(s->steps.at + place + 1, s->steps.at + place, (size_t)(s->steps.count++ - place) * sizeof(td_step *));
    s->steps.at[place] = copy;
    for (const td_reach *reach = step->reaches; reach < step->reaches + step->reach_count; reach++)
        if (reach->is_written)
            s->buffers.at[reach->buffer].first = place;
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
    return add_step(ctx, s, &step, s->steps.count);
}

static tide_status capture_kernel(td_capture *self, tide_context *ctx, const td_kernel *kernel)
{
    for (int i = 0; i < kernel->stage_count; i++)
        if (td_stage_has_results(kernel, &kernel->stages[i]))
            TD_TRY(capture_stage(ctx, ((capturing *)self)->s, kernel, &kernel->stages[i]));
    return TIDE_OK;
}

/* An effect that reads nothing computed goes first, where a check that fails has been preceded by no write. */
static int place_for_effect(capturing *c, const td_step *step)
{
    for (const td_reach *reach = step->reaches; reach < step->reaches + step->reach_count; reach++)
        c->has_later_effect |= reach->is_read && c->s->buffers.at[reach->buffer].first >= 0;
    return c->has_later_effect ? c->s->steps.count : c->prologue++;
}

static tide_status capture_call(td_capture *self, tide_context *ctx, const td_node *node,
                                const tide_tensor *const *results)
{
    capturing *c = (capturing *)self;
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
        TD_TRY(reach_of(ctx, c->s, x, &reaches[step.reach_count], &call->shapes[step.reach_count]));
        reaches[step.reach_count].is_read = is_input;
        reaches[step.reach_count++].is_written = !is_input;
        step.device = x->device;
    }
    if (!node->primitive->has_effect)
        return add_step(ctx, c->s, &step, c->s->steps.count);
    reaches[step.reach_count++] = (td_reach){TD_EFFECTS, .is_written = true};
    return add_step(ctx, c->s, &step, place_for_effect(c, &step));
}

/* ---- Variables ---- */

static tide_status stand_in_for_input(tide_context *ctx, capturing *c, int input, tide_tensor **inputs)
{
    const tide_tensor *real = c->binding->inputs[input], *first = c->binding->inputs[c->binding->aliases[input]];
    td_placement placement = {(real->data - first->data) / td_dtype_bytes(real->dtype), {0}};
    memcpy(placement.strides, real->strides, (size_t)real->rank * sizeof(int64_t));
    tide_tensor *origin = c->binding->aliases[input] < input ? tide_retain(inputs[c->binding->aliases[input]]) : NULL;
    tide_status status =
        origin ? TIDE_OK : td_tensor_new(ctx, &(td_spec){.dtype = real->dtype, .device = real->device}, NULL, &origin);
    int buffer;
    if (status == TIDE_OK)
        status = buffer_of(ctx, c->s, origin->storage, real->dtype, &buffer);
    if (status == TIDE_OK) {
        c->s->buffers.at[buffer].role = TD_INPUT;
        c->s->buffers.at[buffer].input = c->binding->aliases[input];
        status = td_tensor_view(ctx, origin, td_tensor_dims(real), &placement, &inputs[input]);
    }
    tide_release(ctx, origin);
    return status;
}

/* Uses of one number share a buffer, so that they are one operand. */
static tide_status stand_in_for_number(tide_context *ctx, capturing *c, const td_variable *v, tide_tensor **numbers,
                                       tide_tensor **out)
{
    tide_tensor **first = &numbers[td_expression_of(v->number)->id];
    if (*first) {
        *out = tide_retain(*first);
        return TIDE_OK;
    }
    int buffer;
    TD_TRY(td_tensor_new(ctx, &(td_spec){.dtype = v->dtype}, NULL, out));
    TD_TRY(buffer_of(ctx, c->s, (*first = *out)->storage, v->dtype, &buffer));
    c->s->buffers.at[buffer].is_number = true;
    c->s->buffers.at[buffer].number = v->number;
    return TIDE_OK;
}

/* `spare` has room for a pointer to each input and each expression. */
static tide_status make_stand_ins(tide_context *ctx, capturing *c, tide_tensor **spare)
{
    const td_trace *trace = c->trace;
    for (int v = 0, input = 0; v < trace->variables.count; v++) {
        const td_variable *variable = &trace->variables.at[v];
        if (variable->origin == TD_NUMBER) {
            TD_TRY(stand_in_for_number(ctx, c, variable, spare + trace->variables.count, &c->tensors[v]));
        } else if (variable->origin != TD_MADE) {
            TD_TRY(stand_in_for_input(ctx, c, input, spare));
            c->tensors[v] = spare[input++];
        }
    }
    return TIDE_OK;
}

static tide_status apply_entry(tide_context *ctx, capturing *c, const td_entry *entry)
{
    _Alignas(max_align_t) char attributes[TD_MOST_ATTRIBUTE_BYTES];
    tide_value inputs[TD_MAX_INPUTS];
    tide_tensor *results[TD_MAX_RESULTS];
    td_dim *dims[TD_MOST_ATTRIBUTE_DIMS];
    if (entry->attributes)
        memcpy(attributes, entry->attributes, entry->primitive->attributes.bytes);
    for (int i = td_attribute_dims(entry->primitive, entry->attributes ? attributes : NULL, dims) - 1; i >= 0; i--) {
        int64_t value = td_value_of(*dims[i], c->binding->values).integer;
        if (value < -TD_LARGEST_PLAIN || value > TD_LARGEST_SIZE)
            return td_fail(ctx, TIDE_BAD_SHAPE, "%s is too large", td_dim_text(*dims[i]).chars);
        *dims[i] = td_dim_of(value);
    }
    for (int i = 0; i < entry->input_count; i++) {
        inputs[i] = entry->inputs[i];
        inputs[i].tensor = entry->variables[i] >= 0 ? c->tensors[entry->variables[i]] : NULL;
    }
    for (int i = 0; i < entry->result_count; i++)
        results[i] = c->tensors[entry->results[i]];
    td_node node = {entry->primitive, inputs, entry->input_count, entry->result_count,
                    entry->attributes ? attributes : NULL};
    TD_TRY(td_apply(ctx, &node, entry->in_place ? (const tide_tensor *const *)results : NULL, results));
    for (int i = 0; i < entry->result_count; i++)
        c->tensors[entry->results[i]] = results[i];
    return TIDE_OK;
}

static tide_status keep_outcome(tide_context *ctx, capturing *c, int variable, tide_tensor *const *inputs,
                                td_outcome *outcome)
{
    const tide_tensor *x = c->tensors[variable];
    TD_TRY(reach_of(ctx, c->s, x, &outcome->reach, &outcome->shape));
    td_buffer *buffer = &c->s->buffers.at[outcome->reach.buffer];
    buffer->role = buffer->role == TD_INPUT ? TD_INPUT : TD_RESULT_BUFFER;
    outcome->input = buffer->role == TD_INPUT && inputs[buffer->input] == x ? buffer->input : -1;
    return TIDE_OK;
}

static tide_status capture(tide_context *ctx, capturing *c, const int *results, tide_tensor **spare)
{
    td_schedule *s = c->s;
    s->outcomes = td_arena_take(&s->arena, (size_t)s->outcome_count * sizeof(td_outcome));
    if (!s->outcomes || !TD_APPEND(s->buffers, (td_buffer){TD_INPUT, .input = -1}))
        return td_fail_memory(ctx);
    TD_TRY(make_stand_ins(ctx, c, spare));
    for (int i = 0; i < c->trace->entries.count; i++) {
        c->site = c->trace->entries.at[i].site;
        TD_TRY(td_blame(ctx, apply_entry(ctx, c, &c->trace->entries.at[i]), c->site));
    }
    for (int i = 0; i < s->outcome_count; i++)
        TD_TRY(keep_outcome(ctx, c, results[i], spare, &s->outcomes[i]));
    return TIDE_OK;
}

tide_status td_capture_steps(tide_context *ctx, const td_trace *trace, const td_binding *binding, const int *results,
                             int result_count, td_schedule *s)
{
    size_t variables = (size_t)trace->variables.count;
    capturing c = {{capture_kernel, capture_call}, s, trace, binding, .site = ""};
    c.tensors = calloc(2 * variables + (size_t)trace->symbols->expressions.count + 1, sizeof(tide_tensor *));
    if (!c.tensors)
        return td_fail_memory(ctx);
    s->outcome_count = result_count;
    ctx->capture = &c.hooks;
    tide_status status = capture(ctx, &c, results, c.tensors + variables);
    ctx->capture = NULL;
    for (size_t v = 0; v < variables; v++)
        tide_release(ctx, c.tensors[v]);
    free(c.tensors);
    return status;
}
