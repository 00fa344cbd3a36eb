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

/* Checks a seed, and gives it in the dtype and on the device of `root`. */
static tide_status make_seed(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed, tide_tensor **out)
{
    td_dims dims = td_tensor_dims(root);
    if (seed && !td_shapes_equal(ctx, td_tensor_dims(seed), dims))
        return td_fail(ctx, TIDE_BAD_SHAPE, "the seed is %s, but the tensor is %s", td_shape_text(seed).chars,
                       td_dims_text(dims).chars);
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

/* New sums are all made before any leaf gets one, so that running out of memory changes none. */
static tide_status collect(tide_context *ctx, const td_walk *w)
{
    const td_visit *end = w->visits.at + w->visits.count;
    for (const td_visit *visit = w->visits.at; visit < end; visit++) {
        tide_tensor **sum = &w->sums.at[visit->first_sum], *more = *sum;
        if (!more || !visit->node->leaf)
            continue;
        TD_TRY(td_add_to_grad(ctx, visit->node->grad, more, sum));
        tide_release(ctx, more);
    }
    for (const td_visit *visit = w->visits.at; visit < end; visit++)
        if (w->sums.at[visit->first_sum] && visit->node->leaf)
            td_replace_grad(ctx, visit->node, w->sums.at[visit->first_sum]);
    return TIDE_OK;
}

/* Takes a seed back to the targets, and puts their gradients in `out`; or if that is NULL, to the leaves. */
static tide_status pass_back(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed,
                             const tide_tensor *const *targets, int count, unsigned flags, tide_tensor **out)
{
    bool was_off = ctx->tape.is_off;
    ctx->tape.is_off = !(flags & TIDE_CREATE_GRAPH);
    td_chain c = TD_CHAIN(ctx);
    td_walk walk = {0};
    td_edge edge;
    seed = TD_STEP(&c, make_seed, root, seed);
    if (ctx->trace && out) {
        TD_DO(&c, td_trace_derivation, root, seed, targets, count, flags, out);
    } else if (ctx->trace) {
        TD_DO(&c, td_trace_backward, root, seed, flags);
    } else {
        TD_DO(&c, td_edge_of, root, &edge);
        TD_DO(&c, td_walk_back, &walk, edge, seed, targets, count);
        if (out)
            TD_DO(&c, take_sums, &walk, targets, count, out);
        else
            TD_DO(&c, collect, &walk);
    }
    td_end_walk(ctx, &walk, c.status == TIDE_OK && flags == 0);
    ctx->tape.is_off = was_off;
    return td_end_chain(&c, NULL, NULL);
}

tide_status td_derive(tide_context *ctx, const tide_tensor *root, const tide_tensor *seed,
                      const tide_tensor *const *targets, int count, unsigned flags, tide_tensor **out)
{
    memset(out, 0, (size_t)count * sizeof(tide_tensor *));
    tide_status status = pass_back(ctx, root, seed, targets, count, flags, out);
    if (status != TIDE_OK)
        td_release_each(ctx, out, count);
    return status;
}

tide_status tide_backward(tide_context *ctx, const tide_tensor *x, const tide_tensor *seed, unsigned flags)
{
    if (flags > (TIDE_RETAIN_GRAPH | TIDE_CREATE_GRAPH))
        return td_fail(ctx, TIDE_BAD_ARGUMENT, "%u is not a set of flags", flags);
    if (!tide_requires_grad(ctx, x))
        return td_fail(ctx, TIDE_BAD_ARGUMENT,
                       "the tensor does not depend on any that requires a gradient; call requires_grad_() on those "
                       "first, and compute it while tide.is_grad_enabled()");
    return pass_back(ctx, x, seed, NULL, 0, flags, NULL);
}
