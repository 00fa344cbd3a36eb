#include "grad/traced.h"

#include "core/context.h"
#include "grad/reach.h"
#include "ops/chain.h"

static td_variable *at(const tide_context *ctx, int variable)
{
    return &ctx->trace->variables.at[variable];
}

/* Room that lasts as long as the trace. */
static tide_status take_room(tide_context *ctx, int count, int **room)
{
    *room = td_arena_take(&ctx->symbols->arena, (size_t)(count + 1) * sizeof(int));
    return *room ? TIDE_OK : td_fail_memory(ctx);
}

static tide_status variables_for(tide_context *ctx, const tide_tensor *const *tensors, int count, int **variables)
{
    TD_TRY(take_room(ctx, count, variables));
    for (int i = 0; i < count; i++) {
        (*variables)[i] = -1;
        if (tensors[i])
            TD_TRY(td_variable_for(ctx, tensors[i], &(*variables)[i]));
    }
    return TIDE_OK;
}

/* A new variable like another, which a directive will give a value. */
static tide_status make_like(tide_context *ctx, int like, bool is_tracked, int *variable, tide_tensor **out)
{
    td_spec spec = td_spec_of_variable(at(ctx, like));
    TD_TRY(td_trace_variable(ctx, TD_MADE, &spec, out));
    *variable = (*out)->storage->mark;
    at(ctx, *variable)->lineage.is_tracked = is_tracked && td_is_float(spec.dtype);
    return TIDE_OK;
}

static tide_status direct(tide_context *ctx, const td_directive *directive)
{
    static const td_primitive DIRECTIVE = {.name = "gradient"};
    td_trace *trace = ctx->trace;
    td_entry entry = {&DIRECTIVE, .is_taped = !ctx->tape.is_off, .site = trace->symbols->site, .owner = trace->owner,
                      .directive = td_arena_copy(&trace->symbols->arena, directive, sizeof *directive)};
    trace->has_directives = true;
    return entry.directive && TD_APPEND(ctx->heap, trace->entries, entry) ? TIDE_OK : td_fail_memory(ctx);
}

/* ---- Leaves ---- */

unsigned td_traced_standing(tide_context *ctx, const tide_tensor *x)
{
    int variable;
    tide_status status = td_variable_for(ctx, x, &variable);
    ctx->symbols->out_of_memory |= status == TIDE_OUT_OF_MEMORY;
    if (status != TIDE_OK || !td_variable_is_tracked(ctx->trace, variable))
        return 0;
    return TD_TRACKED | (at(ctx, variable)->lineage.collects ? TD_COLLECTS : 0);
}

tide_status td_trace_leaf(tide_context *ctx, const tide_tensor *x, bool requires_grad)
{
    td_directive d = {TD_SET_LEAF, requires_grad, .input_count = 1};
    TD_TRY(variables_for(ctx, &x, 1, &d.inputs));
    TD_TRY(direct(ctx, &d));
    td_variable *v = at(ctx, d.inputs[0]);
    if (v->origin != TD_MADE)
        td_escape(ctx->trace, "it changes whether a tensor from outside requires a gradient");
    v->lineage.family = d.inputs[0];
    v->lineage.writes = v->lineage.family_writes;
    v->lineage.is_tracked = requires_grad;
    v->lineage.collects = true;
    return TIDE_OK;
}

/* The first time that an input's gradient is read, the trace comes to depend on whether it has one. */
static tide_status read_grad(tide_context *ctx, int variable, tide_tensor **out)
{
    td_variable *v = at(ctx, variable);
    if (v->origin != TD_MADE && !v->lineage.has_new_grad && !v->lineage.has_read_grad) {
        td_spec spec = td_spec_of_variable(v);
        tide_tensor *grad = NULL;
        if (v->lineage.standing & TD_HAS_GRAD) {
            TD_TRY(td_trace_variable(ctx, TD_HIDDEN, &spec, &grad));
            at(ctx, grad->storage->mark)->lineage.gradient_of = variable;
        }
        v = at(ctx, variable);
        v->lineage.has_read_grad = true;
        v->lineage.grad = grad;
    }
    *out = v->lineage.grad ? tide_retain(v->lineage.grad) : NULL;
    return TIDE_OK;
}

static void write_grad(tide_context *ctx, int variable, const tide_tensor *gradient)
{
    td_lineage *lineage = &at(ctx, variable)->lineage;
    tide_tensor *old = lineage->grad;
    if (ctx->trace->owner) /* it is traced once, and may run any number of times */
        td_escape(ctx->trace, "a custom gradient sets a tensor's grad");
    lineage->has_new_grad |= gradient != old || !lineage->has_read_grad;
    lineage->grad = gradient ? tide_retain(gradient) : NULL;
    tide_release(ctx, old);
}

/* Where the plain function has the leaf itself, as from contiguous(), a trace has a view of it. */
static tide_status find_grad_holder(tide_context *ctx, const tide_tensor *x, int *variable)
{
    TD_TRY(td_variable_for(ctx, x, variable));
    int first = at(ctx, *variable)->lineage.family;
    if (first != *variable && at(ctx, first)->lineage.collects)
        return td_fail(ctx, TIDE_UNAVAILABLE, "%s", td_escape(ctx->trace, "it uses the grad of a view of a leaf"));
    return TIDE_OK;
}

tide_status td_traced_grad(tide_context *ctx, const tide_tensor *x, tide_tensor **out)
{
    int variable;
    TD_TRY(find_grad_holder(ctx, x, &variable));
    return read_grad(ctx, variable, out);
}

tide_status td_set_traced_grad(tide_context *ctx, const tide_tensor *x, const tide_tensor *gradient)
{
    int variable;
    TD_TRY(find_grad_holder(ctx, x, &variable));
    if (gradient && at(ctx, variable)->origin != TD_MADE && !at(ctx, variable)->lineage.collects)
        td_escape(ctx->trace, "it gives a gradient to a tensor that has never required one");
    write_grad(ctx, variable, gradient);
    return TIDE_OK;
}

/* ---- Custom ops ---- */

uint64_t td_version_of(tide_context *ctx, const tide_tensor *x)
{
    int variable;
    if (!ctx->trace || td_variable_for(ctx, x, &variable) != TIDE_OK)
        return x->storage->version;
    return at(ctx, at(ctx, variable)->root)->lineage.version;
}

tide_status td_trace_custom(tide_context *ctx, const td_custom_op *op, tide_tensor **out)
{
    td_directive d = {TD_ATTACH, .input_count = op->input_count, .result_count = op->result_count,
                      .gradient = op->gradient};
    TD_TRY(variables_for(ctx, op->inputs, op->input_count, &d.inputs));
    TD_TRY(variables_for(ctx, op->results, op->result_count, &d.computed));
    TD_TRY(take_room(ctx, op->result_count, &d.results));
    for (int i = 0; i < op->result_count; i++) {
        TD_TRY(make_like(ctx, d.computed[i], true, &d.results[i], &out[i]));
        at(ctx, d.results[i])->root = at(ctx, d.computed[i])->root;
    }
    if (!TD_APPEND(ctx->heap, ctx->trace->customs, op->gradient))
        return td_fail_memory(ctx);
    op->gradient->owners++;
    return direct(ctx, &d);
}

static tide_status run_custom(tide_context *ctx, td_directive *d, tide_tensor **values)
{
    int outputs = 2 * d->result_count, count = outputs + d->input_count;
    TD_TRY(take_room(ctx, count, &d->values));
    for (int i = 0; i < count; i++) {
        int like = i < outputs ? d->results[i % d->result_count] : d->inputs[i - outputs];
        TD_TRY(
            make_like(ctx, like, d->is_taped && td_variable_is_tracked(ctx->trace, like), &d->values[i], &values[i]));
    }
    TD_TRY(d->gradient->run(d->gradient, (const tide_tensor *const *)values, values + count));
    return variables_for(ctx, (const tide_tensor *const *)values + count, d->input_count, &d->gradients);
}

static tide_status trace_custom_gradient(tide_context *ctx, td_directive *d)
{
    td_trace *trace = ctx->trace;
    int count = 2 * (d->result_count + d->input_count);
    tide_tensor **values = td_calloc(ctx->heap, (size_t)count, sizeof(tide_tensor *));
    if (!values)
        return td_fail_memory(ctx);
    const td_directive *outer = trace->owner;
    const char *site = trace->symbols->site;
    trace->owner = d;
    d->is_being_traced = true;
    d->is_taped = !ctx->tape.is_off;
    d->first = trace->entries.count;
    int first_variable = trace->variables.count;
    tide_status status = run_custom(ctx, d, values);
    d->end = trace->entries.count;
    for (int v = first_variable; v < trace->variables.count; v++)
        at(ctx, v)->lineage.is_private = at(ctx, v)->origin == TD_MADE;
    d->values = status == TIDE_OK ? d->values : NULL;
    trace->symbols->site = site;
    trace->owner = outer;
    d->is_being_traced = false;
    td_release_each(ctx, values, count);
    td_free(values);
    return status;
}

/* Tracing one may make another pass, so they are listed first. */
static tide_status trace_custom_gradients(tide_context *ctx, int first)
{
    const td_trace *trace = ctx->trace;
    TD_LIST(td_directive *) reached = {0};
    tide_status status = TIDE_OK;
    for (const td_entry *entry = trace->entries.at + first; entry < trace->entries.at + trace->entries.count; entry++)
        if (entry->directive && entry->directive->kind == TD_ATTACH && td_is_reached(trace, entry) &&
            !TD_APPEND(ctx->heap, reached, entry->directive))
            status = td_fail_memory(ctx);
    for (int i = 0; status == TIDE_OK && i < reached.count; i++)
        if (reached.at[i]->is_being_traced)
            status = td_fail(ctx, TIDE_UNAVAILABLE, "%s",
                             td_escape(ctx->trace, "a custom gradient starts a pass through its own op"));
        else if (!reached.at[i]->values || (!reached.at[i]->is_taped && !ctx->tape.is_off))
            status = trace_custom_gradient(ctx, reached.at[i]);
    td_free(reached.at);
    return status;
}

/* ---- Backward passes ---- */

static tide_status start_derivation(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed, unsigned flags,
                                    td_directive *d)
{
    *d = (td_directive){TD_DERIVE, .flags = flags};
    TD_TRY(td_variable_for(ctx, root, &d->start[0]));
    return td_variable_for(ctx, seed, &d->start[1]);
}

static tide_status end_derivation(tide_context *ctx, td_directive *d, tide_tensor **out)
{
    d->result_count = d->input_count;
    TD_TRY(take_room(ctx, d->result_count, &d->results));
    for (int i = 0; i < d->result_count; i++)
        TD_TRY(make_like(ctx, d->inputs[i], d->flags & TIDE_CREATE_GRAPH, &d->results[i], &out[i]));
    return direct(ctx, d);
}

tide_status td_trace_derivation(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed,
                                const tide_tensor *const *targets, int count, unsigned flags, tide_tensor **out)
{
    td_directive d;
    TD_TRY(start_derivation(ctx, root, seed, flags, &d));
    d.input_count = count;
    TD_TRY(variables_for(ctx, targets, count, &d.inputs));
    int oldest = INT32_MAX;
    for (int i = 0; i < count; i++)
        oldest = d.inputs[i] < oldest ? d.inputs[i] : oldest;
    TD_TRY(trace_custom_gradients(ctx, td_mark_reached(ctx->trace, &d, oldest)));
    return end_derivation(ctx, &d, out);
}

static tide_status find_leaves(tide_context *ctx, td_directive *d)
{
    td_trace *trace = ctx->trace;
    TD_TRY(trace_custom_gradients(ctx, td_mark_reached(trace, d, -1)));
    td_mark_reached(trace, d, -1); /* again, since a custom gradient may have passed an input over */
    TD_TRY(take_room(ctx, trace->variables.count, &d->inputs));
    for (int i = 0; i < trace->variables.count; i++) {
        td_variable *v = at(ctx, i);
        if (v->lineage.pass != trace->passes)
            continue;
        if (v->lineage.collects) {
            d->inputs[d->input_count] = i;
            d->input_count += v->lineage.is_tracked;
        } else if (v->origin == TD_MADE) {
            v->lineage.was_passed |= d->flags == 0;
        } else {
            return td_fail(ctx, TIDE_UNAVAILABLE, "%s",
                           td_escape(trace, "its backward pass goes on into what was computed outside it"));
        }
    }
    return TIDE_OK;
}

static tide_status collect(tide_context *ctx, int leaf, const tide_tensor *more)
{
    td_chain c = TD_CHAIN(ctx);
    const tide_tensor *old = TD_STEP(&c, read_grad, leaf), *sum = TD_STEP(&c, td_add_to_grad, old, more);
    if (sum)
        write_grad(ctx, leaf, sum);
    return td_end_chain(&c, NULL, NULL);
}

tide_status td_trace_backward(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed, unsigned flags)
{
    td_directive d;
    TD_TRY(start_derivation(ctx, root, seed, flags, &d));
    TD_TRY(find_leaves(ctx, &d));
    tide_tensor **gradients = td_calloc(ctx->heap, (size_t)d.input_count + 1, sizeof(tide_tensor *));
    if (!gradients)
        return td_fail_memory(ctx);
    tide_status status = end_derivation(ctx, &d, gradients);
    for (int i = 0; i < d.input_count; i++) {
        if (status == TIDE_OK)
            status = collect(ctx, d.inputs[i], gradients[i]);
        tide_release(ctx, gradients[i]);
    }
    td_free(gradients);
    return status;
}
