/*
 * The first pass: applies the trace's primitives again with one call's sizes and layouts, on tensors that have no
 * memory, and keeps the kernels that they would run. So views, overlap and copies are settled by the same code as in an
 * eager call.
 */
#include <string.h>

#include "core/context.h"
#include "graph/collect.h"
#include "graph/replay.h"

typedef struct capturing {
    td_collector collector;
    td_schedule *s;
    const td_trace *trace;
    const td_binding *binding;
    tide_tensor **tensors; /* by variable */
} capturing;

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
        status = td_buffer_of(ctx, c->s, origin->storage, real->dtype, &buffer);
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
    TD_TRY(td_buffer_of(ctx, c->s, (*first = *out)->storage, v->dtype, &buffer));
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

static tide_status keep_outcome(tide_context *ctx, capturing *c, int variable, tide_tensor *const *inputs,
                                td_outcome *outcome)
{
    const tide_tensor *x = c->tensors[variable];
    TD_TRY(td_reach_of(ctx, c->s, x, &outcome->reach, &outcome->shape));
    td_buffer *buffer = &c->s->buffers.at[outcome->reach.buffer];
    buffer->role = buffer->role == TD_INPUT ? TD_INPUT : TD_RESULT_BUFFER;
    outcome->input = buffer->role == TD_INPUT && inputs[buffer->input] == x ? buffer->input : -1;
    return TIDE_OK;
}

static void find_kin(const capturing *c, const int *results, int number, tide_tensor *const *inputs)
{
    const td_variable *variables = c->trace->variables.at;
    int family = variables[results[number]].lineage.family;
    td_outcome *outcome = &c->s->outcomes[number];
    if (!td_is_float(variables[family].dtype) || c->tensors[family]->storage != c->tensors[results[number]]->storage)
        return;
    if (variables[family].origin <= TD_HIDDEN) {
        outcome->family = TD_INPUTS_FAMILY;
        while (inputs[outcome->kin] != c->tensors[family])
            outcome->kin++;
    } else if (family != variables[family].root) {
        while (variables[results[outcome->kin]].lineage.family != family ||
               c->tensors[results[outcome->kin]]->storage != c->tensors[family]->storage)
            outcome->kin++;
        outcome->family = outcome->kin < number ? TD_OUTCOMES_FAMILY : TD_NEW_FAMILY;
    }
}

static tide_status capture(tide_context *ctx, capturing *c, const int *results, tide_tensor **spare)
{
    td_schedule *s = c->s;
    s->outcomes = td_arena_take(&s->arena, (size_t)s->outcome_count * sizeof(td_outcome));
    if (!s->outcomes || !TD_APPEND(s->arena.heap, s->buffers, (td_buffer){TD_INPUT, .input = -1}))
        return td_fail_memory(ctx);
    TD_TRY(make_stand_ins(ctx, c, spare));
    TD_TRY(td_replay_trace(&(td_replay){ctx, c->trace, c->binding->values, c->tensors, &c->collector.site}));
    for (int i = 0; i < s->outcome_count; i++) {
        TD_TRY(keep_outcome(ctx, c, results[i], spare, &s->outcomes[i]));
        find_kin(c, results, i, spare);
    }
    return TIDE_OK;
}

tide_status td_capture_steps(tide_context *ctx, const td_trace *trace, const td_binding *binding, const int *results,
                             int result_count, td_schedule *s)
{
    size_t variables = (size_t)trace->variables.count;
    capturing c = {.s = s, .trace = trace, .binding = binding};
    c.tensors =
        td_calloc(s->arena.heap, 2 * variables + (size_t)trace->symbols->expressions.count + 1, sizeof(tide_tensor *));
    if (!c.tensors)
        return td_fail_memory(ctx);
    s->outcome_count = result_count;
    td_start_collecting(ctx, &c.collector, s);
    tide_status status = td_stop_collecting(ctx, &c.collector, capture(ctx, &c, results, c.tensors + variables));
    td_release_each(ctx, c.tensors, (int)variables);
    td_free(c.tensors);
    return status;
}
