#include "core/history.h"

#include "core/context.h"
#include "core/tensor.h"

void td_release_custom(td_custom *custom)
{
    if (custom && --custom->owners == 0)
        custom->free(custom);
}

static void release_tensor(tide_context *ctx, tide_tensor **slot) /* NOLINT(misc-no-recursion): see is_freeing */
{
    tide_tensor *x = *slot;
    *slot = NULL;
    tide_release(ctx, x);
}

void td_spend(tide_context *ctx, td_taped *node) /* NOLINT(misc-no-recursion) */
{
    node->is_spent = true;
    for (int i = 0; i < node->input_count; i++) {
        release_tensor(ctx, &node->inputs[i].saved.alias);
        td_set_edge(ctx, &node->inputs[i].edge, (td_edge){0});
    }
    for (int i = 0; i < node->output_count; i++)
        release_tensor(ctx, &node->outputs[i].saved.alias);
    td_release_custom(node->custom);
    node->custom = NULL;
}

void td_release_node(tide_context *ctx, td_taped *node) /* NOLINT(misc-no-recursion) */
{
    td_tape *tape = &ctx->tape;
    if (!node || --node->owners > 0)
        return;
    *(node->previous ? &node->previous->next : &tape->nodes) = node->next;
    if (node->next)
        node->next->previous = node->previous;
    node->next = tape->dying;
    tape->dying = node;
    if (tape->is_freeing)
        return;
    tape->is_freeing = true;
    while ((node = tape->dying)) {
        tape->dying = node->next;
        td_spend(ctx, node);
        td_deallocate(&ctx->allocator, node, node->bytes, 0);
    }
    tape->is_freeing = false;
}

void td_set_edge(tide_context *ctx, td_edge *slot, td_edge edge) /* NOLINT(misc-no-recursion) */
{
    td_taped *old = slot->node;
    *slot = td_retain_edge(edge);
    td_release_node(ctx, old);
}

static void leave_family(tide_context *ctx, const tide_tensor *x)
{
    td_family *family = x->family;
    if (--family->members > 0)
        return;
    td_set_edge(ctx, &family->whole, (td_edge){0});
    if (family != &x->storage->family)
        td_deallocate(&ctx->allocator, family, sizeof *family, 0);
}

void td_join_family(tide_context *ctx, tide_tensor *x, td_family *family)
{
    family->members++;
    leave_family(ctx, x);
    x->family = family;
    x->writes = family->writes;
}

tide_status td_start_family(tide_context *ctx, tide_tensor *x)
{
    void *block;
    TD_TRY(td_allocate(ctx, sizeof(td_family), 0, &block));
    *(td_family *)block = (td_family){0};
    td_join_family(ctx, x, block);
    return TIDE_OK;
}

/* A gradient may have a history that leads back to its leaf, so it goes with the tensor, not with the node. */
void td_drop_history(tide_context *ctx, tide_tensor *x)
{
    td_taped *node = x->edge.node;
    if (node && node->leaf == x) {
        node->leaf = NULL;
        release_tensor(ctx, &node->grad);
    }
    td_release_node(ctx, node);
    leave_family(ctx, x);
}

void td_drop_tape(tide_context *ctx)
{
    for (tide_tensor *x = ctx->tensors; x; x = x->next)
        x->edge.node = x->family->whole.node = NULL;
    for (td_taped *node; (node = ctx->tape.nodes); td_deallocate(&ctx->allocator, node, node->bytes, 0)) {
        ctx->tape.nodes = node->next;
        td_release_custom(node->custom);
    }
}
