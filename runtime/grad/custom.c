#include "grad/custom.h"

#include <string.h>

#include "core/context.h"
#include "grad/traced.h"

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

static tide_status tape_custom(tide_context *ctx, const td_custom_op *op, tide_tensor **out)
{
    td_taped *node;
    TD_TRY(td_new_node(ctx, TD_CUSTOM, op->input_count, op->results, op->result_count, 0, &node));
    node->custom = op->gradient;
    node->custom->owners++;
    tide_status status = fill_custom(ctx, op, node, out);
    td_release_node(ctx, node);
    return status;
}

tide_status td_attach(tide_context *ctx, const td_custom_op *op, tide_tensor **out)
{
    memset(out, 0, (size_t)op->result_count * sizeof(tide_tensor *));
    tide_status status = ctx->trace ? td_trace_custom(ctx, op, out) : tape_custom(ctx, op, out);
    if (status != TIDE_OK)
        td_release_each(ctx, out, op->result_count);
    return status;
}
