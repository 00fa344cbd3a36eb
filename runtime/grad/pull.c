/* Taking the gradients of one node's results back to its inputs. */

#include "core/context.h"
#include "grad/observer.h"
#include "grad/walk.h"
#include "ops/gradient.h"
#include "ops/view.h"

/* ---- Writes. Their attributes are where the part lies. ---- */

enum { PART, REST };

static const tide_tensor *pull_written(td_chain *c, const td_pullback *p, int input)
{
    const tide_tensor *g = input == REST ? td_gradient_to_change(c, p) : p->gradients[0];
    const tide_tensor *part = TD_STEP(c, td_apply_view, &td_strided_view, g, p->attributes);
    if (input == PART) /* a view would keep the rest from being changed in place */
        return p->like[REST] ? TD_STEP(c, tide_clone, part) : part;
    TD_DO(c, tide_copy, part, (tide_value)TD_INTEGER(0));
    return g;
}

static const td_primitive WRITE = {"assignment", TD_RULE(pull_written, 0)};

/* ---- Values ---- */

static const char *name_of(const td_taped *node)
{
    if (node->kind != TD_APPLIED)
        return node->kind == TD_CUSTOM ? "a custom op" : "a view";
    const td_gradient *gradient = node->primitive->gradient;
    return gradient && gradient->name ? gradient->name(node->attributes) : node->primitive->name;
}

/* A saved input, or with a negative number a result. While the pass is recorded it has the history that it had. */
static tide_status restore(tide_context *ctx, td_taped *node, int number, tide_tensor **out)
{
    const td_saved *saved = number >= 0 ? &node->inputs[number].saved : &node->outputs[~number].saved;
    const tide_tensor *x = saved->alias;
    if (x->storage->version != saved->version)
        return td_fail(ctx, TIDE_BAD_ARGUMENT,
                       "the gradient of %s needs its %s, of %s %s, but that or another part of its storage has since "
                       "been overwritten in place; give the op a clone(), or make a new tensor instead of writing",
                       name_of(node), number >= 0 ? "input" : "result", tide_dtype_name(x->dtype),
                       td_shape_text(x).chars);
    if (ctx->tape.is_off && !node->custom) {
        *out = tide_retain(x);
        return TIDE_OK;
    }
    TD_TRY(td_alias(ctx, x, out));
    if (!ctx->tape.is_off && td_is_float(x->dtype))
        td_give_history(ctx, *out, number >= 0 ? node->inputs[number].edge : (td_edge){node, ~number});
    return TIDE_OK;
}

tide_status td_make_own(tide_context *ctx, tide_tensor **gradient)
{
    tide_tensor *g = *gradient;
    if (td_is_exclusive(g) && tide_is_contiguous(g))
        return TIDE_OK;
    TD_TRY((tide_is_contiguous(g) ? tide_clone : tide_contiguous)(ctx, g, gradient));
    tide_release(ctx, g);
    return TIDE_OK;
}

static const td_taped_output *like_of(const td_walk *w, td_link link)
{
    return &w->visits.at[link.visit].node->outputs[link.output];
}

static tide_tensor **sum_of(const td_walk *w, td_link link)
{
    return &w->sums.at[w->visits.at[link.visit].first_sum + link.output];
}

/* While kernels are captured, a new sum fuses better than one in place, and costs no more. */
static tide_status add_to_sum(tide_context *ctx, const td_walk *w, td_link link, const tide_tensor *g)
{
    tide_tensor *fitted, **sum = sum_of(w, link), *old = *sum;
    TD_TRY(td_fit_gradient(ctx, g, like_of(w, link), &fitted));
    if (!old) {
        *sum = fitted;
        return TIDE_OK;
    }
    const tide_value both[] = {TD_TENSOR(old), TD_TENSOR(fitted)};
    bool in_place = ctx->tape.is_off && !ctx->capture && td_is_exclusive(old);
    tide_status status =
        in_place ? tide_map_into(ctx, &td_ops[TD_OP_add], both, old) : tide_map(ctx, &td_ops[TD_OP_add], both, sum);
    tide_release(ctx, status == TIDE_OK && !in_place ? old : NULL);
    tide_release(ctx, fitted);
    return status;
}

/* ---- Primitives ---- */

static tide_status pull_input(tide_context *ctx, const td_walk *w, td_taped *node, td_link link, td_pullback *p,
                              int input)
{
    td_chain c = TD_CHAIN(ctx);
    unsigned needs = node->inputs[input].needs;
    for (int i = 0; i < node->input_count; i++) {
        p->inputs[i] = node->inputs[i].value;
        if ((needs & TD_NEEDS_INPUT(i)) && node->inputs[i].saved.alias)
            p->inputs[i].tensor = TD_STEP(&c, restore, node, i);
    }
    for (int i = 0; i < node->output_count; i++)
        p->results[i] = needs & TD_NEEDS_RESULT(i) ? TD_STEP(&c, restore, node, ~i) : NULL;
    const tide_tensor *g = c.status == TIDE_OK ? p->primitive->gradient->rule(&c, p, input) : NULL;
    TD_DO(&c, add_to_sum, w, link, g);
    return td_end_chain(&c, NULL, NULL);
}

static tide_status pull_primitive(tide_context *ctx, const td_walk *w, const td_visit *visit)
{
    td_taped *node = visit->node;
    const td_link *links = w->links.at + visit->first_link;
    td_pullback p = {node->primitive, node->attributes, node->input_count, node->output_count,
                     .outputs = node->outputs};
    td_strided at;
    if (node->kind != TD_APPLIED) {
        at = td_strided_like(node->kind == TD_READ ? node->outputs : td_output_at(node->inputs[PART].edge));
        p.primitive = node->kind == TD_READ ? &td_strided_view : &WRITE;
        p.attributes = &at;
    }
    if (!p.primitive->gradient)
        return td_fail(ctx, TIDE_UNAVAILABLE, "%s has no gradient; detach() its inputs", name_of(node));
    for (int i = 0; i < node->output_count; i++)
        p.gradients[i] = w->sums.at[visit->first_sum + i];
    for (int i = 0; i < node->input_count; i++)
        if (links[i].visit >= 0) {
            p.like[i] = like_of(w, links[i]);
            p.sums[i] = sum_of(w, links[i]);
        }
    for (int i = 0; i < node->input_count; i++)
        if (links[i].visit >= 0)
            TD_TRY(pull_input(ctx, w, node, links[i], &p, i));
    return TIDE_OK;
}

/* ---- Ops of the host's ---- */

static tide_status gather_values(tide_context *ctx, const td_walk *w, const td_visit *visit, tide_tensor **values)
{
    td_taped *node = visit->node;
    for (int i = 0; i < node->output_count; i++) {
        tide_tensor **sum = &w->sums.at[visit->first_sum + i];
        td_spec spec = td_spec_of_output(&node->outputs[i]);
        TD_TRY(*sum ? td_make_own(ctx, sum) : td_filled(ctx, &spec, td_integer(0), sum));
        values[i] = tide_retain(*sum);
        TD_TRY(restore(ctx, node, ~i, &values[node->output_count + i]));
    }
    for (int i = 0; i < node->input_count; i++)
        TD_TRY(restore(ctx, node, i, &values[2 * node->output_count + i]));
    return TIDE_OK;
}

static tide_status take_custom_gradient(tide_context *ctx, const td_walk *w, td_link link, const tide_tensor *g)
{
    td_dims dims = like_of(w, link)->dims;
    if (td_require_broadcasts_to(ctx, dims, td_tensor_dims(g)) != TIDE_OK)
        return td_fail(ctx, TIDE_BAD_SHAPE, "a custom gradient is %s, but the argument that it is for is %s",
                       td_shape_text(g).chars, td_dims_text(dims).chars);
    return add_to_sum(ctx, w, link, g);
}

static tide_status pull_custom(tide_context *ctx, const td_walk *w, const td_visit *visit)
{
    const td_taped *node = visit->node;
    int value_count = 2 * node->output_count + node->input_count, total = value_count + node->input_count;
    tide_tensor **values = td_calloc(ctx->heap, (size_t)total, sizeof(tide_tensor *));
    if (!values)
        return td_fail_memory(ctx);
    tide_tensor **gradients = values + value_count;
    td_custom *custom = node->custom;
    custom->owners++; /* it may spend its own node */
    tide_status status = gather_values(ctx, w, visit, values);
    if (status == TIDE_OK)
        status = custom->run(custom, (const tide_tensor *const *)values, gradients);
    td_release_custom(custom);
    for (int i = 0; status == TIDE_OK && i < node->input_count; i++)
        if (gradients[i] && w->links.at[visit->first_link + i].visit >= 0)
            status = take_custom_gradient(ctx, w, w->links.at[visit->first_link + i], gradients[i]);
    td_release_each(ctx, values, total);
    td_free(values);
    return status;
}

tide_status td_pull_back(tide_context *ctx, td_walk *w, const td_visit *visit)
{
    const td_taped *node = visit->node;
    bool has_gradient = false;
    for (int i = 0; i < node->output_count; i++)
        has_gradient |= w->sums.at[visit->first_sum + i] != NULL;
    if (!has_gradient || !visit->is_needed)
        return TIDE_OK;
    if (node->is_spent)
        return td_fail(ctx, TIDE_BAD_ARGUMENT,
                       "this is a second backward pass through %s, and the first freed what it had recorded; detach() "
                       "what is carried over from an earlier step, or give the first { retain_graph = true }",
                       name_of(node));
    td_observer *observer = ctx->capture || ctx->trace ? NULL : ctx->observer;
    const char *name = observer ? name_of(node) : NULL; /* now, since a custom gradient may spend its own node */
    td_mark start = observer ? observer->start(observer) : (td_mark){0};
    tide_status status = node->kind == TD_CUSTOM ? pull_custom(ctx, w, visit) : pull_primitive(ctx, w, visit);
    return observer ? observer->finish(observer, start, name, status) : status;
}
