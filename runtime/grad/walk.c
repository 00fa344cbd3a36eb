#include "grad/walk.h"

#include <stdlib.h>

#include "core/context.h"

/* A walk inside a custom gradient marks nodes too, so a mark counts only if the list agrees. */
static int find(const td_walk *w, const td_taped *node)
{
    return node && node->mark < w->visits.count && w->visits.at[node->mark].node == node ? node->mark : -1;
}

static tide_status meet(tide_context *ctx, td_walk *w, td_taped *node, int64_t oldest)
{
    if (!node || node->sequence < oldest || find(w, node) >= 0)
        return TIDE_OK;
    if (!TD_APPEND(ctx->heap, w->visits, (td_visit){.node = node}))
        return td_fail_memory(ctx);
    node->mark = w->visits.count - 1;
    node->owners++;
    return TIDE_OK;
}

static int latest_first(const void *a, const void *b)
{
    int64_t first = ((const td_visit *)a)->node->sequence, second = ((const td_visit *)b)->node->sequence;
    return (first < second) - (first > second);
}

/* What was recorded before the oldest target cannot lead to one. */
static tide_status discover(tide_context *ctx, td_walk *w, td_taped *root, int64_t oldest)
{
    TD_TRY(meet(ctx, w, root, oldest));
    for (int i = 0; i < w->visits.count; i++) {
        const td_taped *node = w->visits.at[i].node;
        for (int input = 0; input < node->input_count; input++)
            TD_TRY(meet(ctx, w, node->inputs[input].edge.node, oldest));
    }
    if (w->visits.count > 1)
        qsort(w->visits.at, (size_t)w->visits.count, sizeof(td_visit), latest_first);
    for (int i = 0; i < w->visits.count; i++)
        w->visits.at[i].node->mark = i;
    return TIDE_OK;
}

/* A spent node has forgotten its inputs, so it may have led to a target. */
static tide_status link_inputs(tide_context *ctx, td_walk *w, td_visit *visit)
{
    const td_taped *node = visit->node;
    if (!TD_RESERVE(ctx->heap, w->links, node->input_count) || !TD_RESERVE(ctx->heap, w->sums, node->output_count))
        return td_fail_memory(ctx);
    visit->first_link = w->links.count;
    visit->first_sum = w->sums.count;
    visit->is_needed = visit->is_target || node->is_spent;
    for (int i = 0; i < node->output_count; i++)
        w->sums.at[w->sums.count++] = NULL;
    for (int i = 0; i < node->input_count; i++) {
        int next = find(w, node->inputs[i].edge.node);
        bool is_needed = next >= 0 && w->visits.at[next].is_needed;
        w->links.at[w->links.count++] = (td_link){is_needed ? next : -1, node->inputs[i].edge.output};
        visit->is_needed |= is_needed;
    }
    return TIDE_OK;
}

static tide_status plan(tide_context *ctx, td_walk *w, td_taped *root, const tide_tensor *const *targets, int count)
{
    int64_t oldest = targets ? INT64_MAX : 0;
    for (int i = 0; targets && i < count; i++)
        if (targets[i]->edge.node)
            oldest = td_min(oldest, targets[i]->edge.node->sequence);
    TD_TRY(discover(ctx, w, root, oldest));
    for (int i = 0; targets && i < count; i++)
        if (find(w, targets[i]->edge.node) >= 0)
            w->visits.at[targets[i]->edge.node->mark].is_target = true;
    for (int i = w->visits.count - 1; i >= 0; i--) {
        td_visit *visit = &w->visits.at[i];
        visit->is_target |= !targets && visit->node->leaf && !visit->node->is_frozen;
        TD_TRY(link_inputs(ctx, w, visit));
    }
    return TIDE_OK;
}

tide_status td_walk_back(tide_context *ctx, td_walk *w, td_edge root, const tide_tensor *seed,
                         const tide_tensor *const *targets, int target_count)
{
    TD_TRY(plan(ctx, w, root.node, targets, target_count));
    if (w->visits.count == 0)
        return TIDE_OK;
    const td_visit *end = w->visits.at + w->visits.count;
    w->sums.at[w->visits.at->first_sum + root.output] = tide_retain(seed);
    for (const td_visit *visit = w->visits.at; visit < end; visit++) {
        if (visit->is_target)
            continue;
        TD_TRY(td_pull_back(ctx, w, visit));
        td_release_each(ctx, w->sums.at + visit->first_sum, visit->node->output_count);
    }
    for (const td_visit *visit = w->visits.at; visit < end; visit++) {
        visit->node->mark = (int)(visit - w->visits.at);
        if (w->sums.at[visit->first_sum])
            TD_TRY(td_make_own(ctx, &w->sums.at[visit->first_sum]));
    }
    return TIDE_OK;
}

tide_tensor *td_sum_for(const td_walk *w, const td_taped *node)
{
    int visit = find(w, node);
    return visit >= 0 ? w->sums.at[w->visits.at[visit].first_sum] : NULL;
}

static bool has_saved(const td_taped *node)
{
    bool any = false;
    for (int i = 0; i < node->input_count; i++)
        any |= node->inputs[i].needs != 0;
    return any || node->custom;
}

/* A node that holds no values stays, so that a view of a weight can serve many passes. The root goes in any case. */
void td_end_walk(tide_context *ctx, td_walk *w, bool spends)
{
    td_release_each(ctx, w->sums.at, w->sums.count);
    for (int i = 0; i < w->visits.count; i++) {
        const td_visit *visit = &w->visits.at[i];
        if (spends && visit->is_needed && !visit->is_target && (i == 0 || has_saved(visit->node)))
            td_spend(ctx, visit->node);
        td_release_node(ctx, visit->node);
    }
    td_free(w->visits.at);
    td_free(w->links.at);
    td_free(w->sums.at);
}
