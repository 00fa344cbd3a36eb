#include "grad/derive.h"

#include <string.h>

#include "core/context.h"
#include "grad/traced.h"
#include "grad/walk.h"
#include "ops/gradient.h"
#include "ops/view.h"

static bool place_same(const td_node *node, const tide_tensor *x, td_dims result, td_placement *placement)
{
    (void)node, (void)result;
    td_keep_strides(x, 0, placement);
    return true;
}

static const td_primitive DETACH = {"detach", td_infer_same, .place = place_same, .kinship = TD_DETACHED};
static const td_primitive WATCH = {"grad", td_infer_same, .place = place_same, .kinship = TD_WATCHED,
                                   .gradient = &td_same_gradient};

tide_status tide_detach(tide_context *ctx, const tide_tensor *x, tide_tensor **out)
{
    return td_apply_view(ctx, &DETACH, x, NULL, out);
}

tide_status td_watch(tide_context *ctx, const tide_tensor *x, tide_tensor **out)
{
    return td_apply_view(ctx, &WATCH, x, NULL, out);
}

tide_status td_deliver_all(tide_context *ctx, tide_status status, tide_tensor **made, int count)
{
    for (int i = 0; status != TIDE_OK && i < count; i++) {
        tide_release(ctx, made[i]);
        made[i] = NULL;
    }
    return status;
}

tide_status td_make_seed(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed, tide_tensor **out)
{
    td_dims dims = td_tensor_dims(root);
    if (seed && !td_shapes_equal(ctx, td_tensor_dims(seed), dims))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the seed is %s, but the tensor is %s",
                       td_dims_text(td_tensor_dims(seed)).chars, td_dims_text(dims).chars);
    if (seed)
        return tide_to(ctx, seed, root->dtype, root->device, out);
    for (int axis = 0; axis < dims.rank; axis++)
        if (!td_dims_equal(ctx, dims.at[axis], td_dim_of(1)))
            return td_fail(ctx, TIDE_BAD_SHAPE, "a gradient is of one number, but the result is %s; sum() it first",
                           td_dims_text(dims).chars);
    tide_list shape = tide_shape(root);
    return tide_full(ctx, &shape, td_integer(1), root->dtype, root->device, out);
}

static tide_status take_sums(tide_context *ctx, const td_walk *w, const tide_tensor *const *targets, int count,
                             tide_tensor **out)
{
    for (int i = 0; i < count; i++) {
        const tide_tensor *sum = td_sum_for(w, targets[i]->edge.node);
        td_spec spec = td_spec_like(targets[i], targets[i]->dtype, targets[i]->device);
        if (sum)
            out[i] = tide_retain(sum);
        else
            TD_TRY(td_filled(ctx, &spec, td_integer(0), &out[i]));
    }
    return TIDE_OK;
}

tide_status td_derive(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed,
                      const tide_tensor *const *targets, int count, unsigned flags, tide_tensor **out)
{
    memset(out, 0, (size_t)count * sizeof(tide_tensor *));
    bool was_off = ctx->tape.is_off;
    ctx->tape.is_off = !(flags & TIDE_CREATE_GRAPH);
    td_chain c = TD_CHAIN(ctx);
    td_walk walk = {0};
    td_edge edge;
    seed = TD_STEP(&c, td_make_seed, root, seed);
    if (ctx->trace) {
        TD_DO(&c, td_trace_derivation, root, seed, targets, count, flags, out);
    } else {
        TD_DO(&c, td_edge_of, root, &edge);
        TD_DO(&c, td_walk_back, &walk, edge, seed, targets, count);
        TD_DO(&c, take_sums, &walk, targets, count, out);
    }
    td_end_walk(ctx, &walk, c.status == TIDE_OK && flags == 0);
    ctx->tape.is_off = was_off;
    return td_deliver_all(ctx, td_end_chain(&c, NULL, NULL), out, count);
}

/* ---- Custom ops ---- */

static tide_status fill_custom(tide_context *ctx, const td_custom_op *op, td_taped *node, tide_tensor **out)
{
    for (int i = 0; i < op->input_count; i++) {
        td_edge edge;
        TD_TRY(td_edge_of(ctx, op->inputs[i], &edge));
        node->inputs[i].edge = td_retain_edge(edge);
        TD_TRY(td_save(ctx, op->inputs[i], &node->inputs[i].saved));
    }
    node->sequence = ctx->tape.sequence++;
    for (int i = 0; i < op->result_count; i++) {
        TD_TRY(td_save(ctx, op->results[i], &node->outputs[i].saved));
        TD_TRY(td_alias(ctx, op->results[i], &out[i]));
        if (td_is_float(out[i]->dtype))
            td_give_history(ctx, out[i], (td_edge){node, i});
    }
    return TIDE_OK;
}

tide_status td_attach(tide_context *ctx, const td_custom_op *op, tide_tensor **out)
{
    memset(out, 0, (size_t)op->result_count * sizeof(tide_tensor *));
    if (ctx->trace)
        return td_deliver_all(ctx, td_trace_custom(ctx, op, out), out, op->result_count);
    td_taped *node;
    TD_TRY(td_new_node(ctx, TD_CUSTOM, op->input_count, op->results, op->result_count, 0, &node));
    node->custom = op->gradient;
    node->custom->owners++;
    tide_status status = fill_custom(ctx, op, node, out);
    td_release_node(ctx, node);
    return td_deliver_all(ctx, status, out, op->result_count);
}
