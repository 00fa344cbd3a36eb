#include "record/trace.h"

#include <string.h>

#include "core/context.h"
#include "core/layout.h"

tide_status td_start_trace(tide_context *ctx, bool has_examples, td_trace *trace)
{
    int depth = ctx->trace ? ctx->trace->depth + 1 : 1;
    if (depth > TD_DEEPEST_TRACE)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "traces are nested more than %d deep", TD_DEEPEST_TRACE);
    *trace = (td_trace){td_symbols_new(ctx->heap, has_examples), .outer = ctx->trace, .depth = depth};
    if (!trace->symbols)
        return td_fail_memory(ctx);
    ctx->trace = trace;
    ctx->symbols = trace->symbols;
    return TIDE_OK;
}

void td_stop_trace(tide_context *ctx, td_trace *trace)
{
    while (trace->customs.count > 0)
        td_release_custom(trace->customs.at[--trace->customs.count]);
    trace->symbols->is_open = false;
    ctx->trace = trace->outer;
    ctx->symbols = trace->outer ? trace->outer->symbols : NULL;
}

void td_free_trace(tide_context *ctx, td_trace *trace)
{
    for (int i = 0; ctx && i < trace->variables.count; i++) {
        tide_release(ctx, trace->variables.at[i].real);
        tide_release(ctx, trace->variables.at[i].lineage.grad);
    }
    for (int i = 0; ctx && i < trace->generators.count; i++)
        tide_generator_free(ctx, trace->generators.at[i]);
    td_symbols_release(trace->symbols);
    td_free(trace->customs.at);
    td_free(trace->generators.at);
    td_free(trace->variables.at);
    td_free(trace->entries.at);
    *trace = (td_trace){0};
}

void td_set_site(td_trace *trace, const char *site)
{
    td_symbols *symbols = trace->symbols;
    const char *kept =
        strcmp(site, symbols->site) == 0 ? symbols->site : td_arena_copy(&symbols->arena, site, strlen(site) + 1);
    symbols->site = kept ? kept : "";
    symbols->out_of_memory |= !kept;
}

tide_status td_check_trace(tide_context *ctx, const td_trace *trace)
{
    return trace->symbols->out_of_memory ? td_fail_memory(ctx) : TIDE_OK;
}

tide_status td_trace_generator(tide_context *ctx, tide_generator *generator)
{
    if (!TD_APPEND(ctx->heap, ctx->trace->generators, generator))
        return td_fail_memory(ctx);
    generator->owners++;
    return TIDE_OK;
}

/* ---- Variables ---- */

static tide_status add_variable(tide_context *ctx, td_variable variable)
{
    td_trace *trace = ctx->trace;
    variable.root = variable.root >= 0 ? variable.root : trace->variables.count;
    variable.lineage = (td_lineage){trace->variables.count, .gradient_of = -1, .twin = -1};
    variable.dims.at =
        td_arena_copy(&trace->symbols->arena, variable.dims.at, (size_t)variable.dims.rank * sizeof(td_dim));
    return variable.dims.at && TD_APPEND(ctx->heap, trace->variables, variable) ? TIDE_OK : td_fail_memory(ctx);
}

static tide_status add_traced(tide_context *ctx, enum td_origin origin, const td_spec *spec, int root,
                              tide_tensor **out)
{
    TD_TRY(tide_open_device(ctx, spec->device));
    TD_TRY(
        add_variable(ctx, (td_variable){origin, spec->dtype, spec->device, td_shape_dims(&spec->shape), .root = root}));
    TD_TRY(td_bare_tensor(ctx, spec, out));
    (*out)->storage->trace = ctx->trace;
    (*out)->storage->mark = ctx->trace->variables.count - 1;
    return TIDE_OK;
}

tide_status td_trace_variable(tide_context *ctx, enum td_origin origin, const td_spec *spec, tide_tensor **out)
{
    return add_traced(ctx, origin, spec, -1, out);
}

/* A leaf is one variable however it is reached, since it has one gradient. Gives that, or -1. */
static int find_leaf(const td_trace *trace, const tide_tensor *real)
{
    for (int v = 0; td_leaf_of(real) && v < trace->variables.count; v++)
        if (trace->variables.at[v].lineage.example == real)
            return v;
    return -1;
}

tide_status td_trace_argument(tide_context *ctx, const td_spec *spec, const tide_tensor *real, tide_tensor **out)
{
    int twin = real ? find_leaf(ctx->trace, real) : -1;
    TD_TRY(add_traced(ctx, TD_ARGUMENT, spec, -1, out));
    int *variable = &(*out)->storage->mark;
    if (real)
        td_start_lineage(ctx->trace, *variable, real);
    ctx->trace->variables.at[*variable].lineage.twin = twin;
    *variable = twin >= 0 ? twin : *variable;
    return TIDE_OK;
}

tide_status td_trace_number(tide_context *ctx, td_dim number, tide_tensor **out)
{
    TD_TRY(
        add_traced(ctx, TD_NUMBER, &(td_spec){.dtype = td_dim_is_real(number) ? TIDE_FLOAT64 : TIDE_INT64}, -1, out));
    ctx->trace->variables.at[(*out)->storage->mark].number = number;
    return TIDE_OK;
}

tide_status td_mark_stand_in(tide_context *ctx, const tide_tensor *x, const tide_tensor *source)
{
    int variable;
    TD_TRY(td_variable_for(ctx, source, &variable));
    td_variable *variables = ctx->trace->variables.at, *copy = &variables[x->storage->mark];
    copy->stands_in = true;
    copy->source = variables[variable].root;
    copy->source_version = variables[copy->source].lineage.version;
    return TIDE_OK;
}

/* Some variables may no longer have the value that the eager tensor would. */
static void check_use(td_trace *trace, const td_variable *v)
{
    const td_variable *variables = trace->variables.at;
    if (v->lineage.is_private)
        td_escape(trace, "a tensor that a custom gradient makes is used outside it");
    for (v = &variables[v->root]; v->stands_in; v = &variables[v->source])
        if (variables[v->source].lineage.version != v->source_version)
            td_escape(trace, "it uses x[i], where i is a tensor, after a write to x; clone() it before the write");
}

tide_status td_require_own(tide_context *ctx, const tide_tensor *x)
{
    if (td_is_traced(x) && x->storage->is_revoked) /* a later trace may have the address that its own had */
        return td_refuse_reading(ctx, x->storage);
    if (td_is_traced(x) && x->storage->trace != ctx->trace)
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "the tensor belongs to an outer trace; pass a tide.spec for it");
    return TIDE_OK;
}

tide_status td_variable_for(tide_context *ctx, const tide_tensor *x, int *variable)
{
    td_trace *trace = ctx->trace;
    *variable = x->storage->mark;
    if (td_is_traced(x)) {
        TD_TRY(td_require_own(ctx, x));
        check_use(trace, &trace->variables.at[*variable]);
        return TIDE_OK;
    }
    if (*variable >= 0 && *variable < trace->variables.count && trace->variables.at[*variable].real == x)
        return TIDE_OK;
    if ((*variable = find_leaf(trace, x)) < 0) {
        TD_TRY(add_variable(ctx, (td_variable){TD_HIDDEN, x->dtype, x->device, td_tensor_dims(x), .root = -1}));
        td_start_lineage(trace, *variable = trace->variables.count - 1, x);
    }
    x->storage->mark = *variable;
    if (!trace->variables.at[*variable].real)
        trace->variables.at[*variable].real = tide_retain(x);
    return TIDE_OK;
}

/* ---- Entries ---- */

static tide_status take_inputs(tide_context *ctx, const td_node *node, td_entry *entry)
{
    size_t bytes = node->primitive->attributes.bytes;
    if (node->attributes && bytes == 0)
        return td_fail(ctx, TIDE_UNAVAILABLE, "%s cannot be part of a compiled function", node->primitive->name);
    if (node->attributes && !(entry->attributes = td_arena_copy(&ctx->symbols->arena, node->attributes, bytes)))
        return td_fail_memory(ctx);
    for (int i = 0; i < node->input_count; i++) {
        const tide_value *input = &node->inputs[i];
        entry->inputs[i] = (tide_value){NULL, input->weak, input->tensor ? td_integer(0) : input->number};
        entry->variables[i] = -1;
        if (input->tensor)
            TD_TRY(td_variable_for(ctx, input->tensor, &entry->variables[i]));
    }
    return TIDE_OK;
}

static tide_status take_destination(tide_context *ctx, const tide_tensor *x, int *variable)
{
    TD_TRY(td_variable_for(ctx, x, variable));
    const td_variable *variables = ctx->trace->variables.at;
    if (variables[variables[*variable].root].stands_in)
        return td_fail(ctx, TIDE_BAD_ARGUMENT,
                       "in a compiled function x[i] is a copy when i is a tensor, so writing to it would not change x; "
                       "assign, as in x[i] = x[i] + 1");
    return TIDE_OK;
}

tide_status td_record(tide_context *ctx, const td_node *node, const td_spec *specs,
                      const tide_tensor *const *destinations, tide_tensor **out)
{
    td_trace *trace = ctx->trace;
    td_entry entry = {node->primitive,
                      .input_count = node->input_count,
                      .result_count = node->result_count,
                      .in_place = destinations != NULL,
                      .site = trace->symbols->site,
                      .is_taped = !ctx->tape.is_off,
                      .owner = trace->owner};
    TD_TRY(td_check_trace(ctx, trace));
    TD_TRY(take_inputs(ctx, node, &entry));
    int root = node->primitive->place ? trace->variables.at[entry.variables[0]].root : -1;
    tide_tensor *made[TD_MAX_RESULTS] = {NULL};
    tide_status status = TIDE_OK;
    for (int i = 0; status == TIDE_OK && i < node->result_count; i++) {
        entry.results[i] = trace->variables.count;
        status = destinations ? take_destination(ctx, destinations[i], &entry.results[i])
                              : add_traced(ctx, TD_MADE, &specs[i], root, &made[i]);
    }
    if (status == TIDE_OK && !TD_APPEND(ctx->heap, trace->entries, entry))
        status = td_fail_memory(ctx);
    if (status == TIDE_OK)
        td_follow_entry(trace, &entry);
    for (int i = 0; !destinations && i < node->result_count; i++)
        td_deliver(ctx, status, made[i], &out[i]);
    return status;
}
