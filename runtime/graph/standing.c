/*
 * A compiled call and the real tape. The call's kernels record nothing, so it serves where the tape ends inside it; all
 * that it leaves behind are the gradients of leaves. Any other call runs op by op.
 */
#include "core/context.h"
#include "grad/reach.h"
#include "graph/compiled.h"

static bool outlives_call(const td_trace *trace, int variable)
{
    const td_variable *v = &trace->variables.at[variable];
    return v->origin == TD_MADE && td_variable_is_tracked(trace, variable) &&
           !trace->variables.at[v->lineage.family].lineage.is_spent;
}

tide_status td_list_standings(tide_context *ctx, td_compiled *c)
{
    td_trace *trace = &c->trace;
    c->returned_count = c->results.count;
    for (int v = 0, input = 0; v < trace->variables.count; v++) {
        const td_variable *variable = &trace->variables.at[v];
        const tide_tensor *grad = variable->lineage.grad;
        if (variable->origin > TD_HIDDEN)
            continue;
        c->standings[input] = (td_standing){variable, .result = -1};
        for (int owner = 0; variable->lineage.gradient_of >= 0 && owner < input; owner++)
            if (c->standings[owner].variable == &trace->variables.at[variable->lineage.gradient_of])
                c->standings[input].owner = owner;
        if (variable->lineage.has_new_grad && grad) {
            c->standings[input].result = c->results.count;
            if (!TD_APPEND(ctx->heap, c->results, grad->storage->mark))
                return td_fail_memory(ctx);
        }
        c->meets_tape |= variable->lineage.standing != 0;
        input++;
    }
    td_spread_spending(trace);
    for (int i = 0; i < c->results.count; i++)
        if (outlives_call(trace, c->results.at[i]))
            td_escape(trace, "a result requires a gradient; call it inside tide.no_grad, or compile the backward pass "
                             "with it");
    return TIDE_OK;
}

static bool stands_alike(const td_compiled *c, int input)
{
    const td_variable *v = c->standings[input].variable;
    const tide_tensor *x = c->inputs[input];
    unsigned ignored = v->lineage.has_read_grad ? 0 : TD_HAS_GRAD;
    return (td_standing_of(x) | ignored) == (v->lineage.standing | ignored) && (!v->real || v->real == x) &&
           (v->lineage.twin < 0 || c->inputs[v->lineage.twin] == x);
}

/* One leaf in two places would have two gradients in the trace. */
static bool repeats_leaf(const td_compiled *c, int input)
{
    td_taped *leaf = td_leaf_of(c->inputs[input]);
    if (!leaf || c->standings[input].variable->lineage.twin >= 0)
        return false;
    bool repeats = leaf->mark < input && c->inputs[leaf->mark] == c->inputs[input];
    leaf->mark = input;
    return repeats;
}

bool td_inputs_stand_alike(const tide_context *ctx, td_compiled *c)
{
    if (!ctx->tape.nodes)
        return !c->meets_tape;
    for (int i = 0; i < c->input_count; i++) {
        if (c->standings[i].variable->lineage.gradient_of < 0) {
            if (!stands_alike(c, i) || repeats_leaf(c, i))
                return false;
            continue;
        }
        c->inputs[i] = td_leaf_of(c->inputs[c->standings[i].owner])->grad;
        if (td_is_tracked(c->inputs[i]))
            td_escape(&c->trace, "it reads a gradient that requires a gradient");
    }
    return true;
}

/* While a job ran, the script may have told a leaf to collect no gradient. */
void td_give_gradients(tide_context *ctx, const td_compiled *c, const tide_tensor *const *inputs, tide_tensor **out)
{
    for (int i = 0; c->meets_tape && i < c->input_count; i++) {
        const td_standing *at = &c->standings[i];
        const td_lineage *lineage = &at->variable->lineage;
        if (lineage->has_new_grad && (lineage->standing & td_standing_of(inputs[i]) & TD_COLLECTS))
            td_replace_grad(ctx, td_leaf_of(inputs[i]), at->result >= 0 ? out[at->result] : NULL);
    }
    td_release_each(ctx, out + c->returned_count, c->results.count - c->returned_count);
}
