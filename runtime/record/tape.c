#include "record/tape.h"

#include <string.h>

#include "core/context.h"
#include "core/layout.h"
#include "record/transfer.h"

/* ---- Nodes ---- */

static void *take(char **cursor, const void *from, size_t bytes)
{
    void *taken = from ? memcpy(*cursor, from, bytes) : memset(*cursor, 0, bytes);
    *cursor += td_round_up(bytes, sizeof(int64_t));
    return taken;
}

tide_status td_new_node(tide_context *ctx, td_taped_kind kind, int input_count, const tide_tensor *const *outputs,
                        int output_count, size_t attribute_bytes, td_taped **out)
{
    size_t input_bytes = (size_t)input_count * sizeof(td_taped_input),
           output_bytes = (size_t)output_count * sizeof(td_taped_output),
           bytes = sizeof(td_taped) + input_bytes + output_bytes + attribute_bytes;
    for (int i = 0; i < output_count; i++) {
        /* Revoked memory has neither an offset to note nor elements to save. */
        TD_TRY(outputs[i]->storage->is_revoked ? td_refuse_reading(ctx, outputs[i]->storage) : TIDE_OK);
        bytes += 2 * (size_t)outputs[i]->rank * sizeof(int64_t);
    }
    void *block;
    TD_TRY(td_allocate(ctx, bytes, 0, &block));
    td_taped *node = *out = block;
    *node = (td_taped){NULL,
                       ctx->tape.nodes,
                       bytes,
                       1,
                       ctx->tape.sequence++,
                       kind,
                       .input_count = input_count,
                       .output_count = output_count};
    char *cursor = (char *)(node + 1);
    node->inputs = take(&cursor, NULL, input_bytes);
    node->outputs = take(&cursor, NULL, output_bytes);
    for (int i = 0; i < output_count; i++) {
        const tide_tensor *x = outputs[i];
        size_t row = (size_t)x->rank * sizeof(int64_t);
        node->outputs[i] = (td_taped_output){x->dtype, x->device, .dims = {x->rank, take(&cursor, x->sizes, row)}};
        node->outputs[i].strides = take(&cursor, x->strides, row);
        node->outputs[i].offset = (x->data - td_first_element(x->storage)) / td_dtype_bytes(x->dtype);
    }
    node->attributes = cursor;
    if (node->next)
        node->next->previous = node;
    ctx->tape.nodes = node;
    return TIDE_OK;
}

static void set_own_edge(tide_context *ctx, const tide_tensor *x, td_edge edge)
{
    tide_tensor *own = (tide_tensor *)x;
    if (x->edge.node && x->edge.node->leaf == x) { /* it was frozen, and is now computed from others */
        tide_release(ctx, x->edge.node->grad);
        x->edge.node->grad = NULL;
        x->edge.node->leaf = NULL;
    }
    td_set_edge(ctx, &own->edge, edge);
    own->writes = x->family->writes;
}

void td_give_history(tide_context *ctx, const tide_tensor *x, td_edge edge)
{
    set_own_edge(ctx, x, edge);
    td_set_edge(ctx, &x->family->whole, edge);
}

tide_status td_alias(tide_context *ctx, const tide_tensor *x, tide_tensor **out)
{
    td_placement placement;
    tide_tensor *alias;
    placement.offset = 0;
    memcpy(placement.strides, x->strides, (size_t)x->rank * sizeof(int64_t));
    TD_TRY(td_tensor_view(ctx, x, td_tensor_dims(x), &placement, &alias));
    return td_deliver(ctx, td_start_family(ctx, alias), alias, out);
}

tide_status td_save(tide_context *ctx, const tide_tensor *x, td_saved *saved)
{
    saved->version = x->storage->version;
    return td_alias(ctx, x, &saved->alias);
}

/* ---- Families ---- */

/* Makes the node for the storage of `x` as one row, once `part` has been written over `rest`. */
static tide_status write_over(tide_context *ctx, const tide_tensor *x, td_edge part, td_edge rest, td_taped **out)
{
    const td_dim count = td_dim_of((int64_t)x->storage->bytes / td_dtype_bytes(x->dtype));
    tide_tensor *row;
    td_placement placement = {(td_first_element(x->storage) - x->data) / td_dtype_bytes(x->dtype), {1}};
    TD_TRY(td_tensor_view(ctx, x, (td_dims){1, &count}, &placement, &row));
    tide_status status = td_new_node(ctx, TD_WRITTEN, 2, (const tide_tensor *[]){row}, 1, 0, out);
    tide_release(ctx, row);
    TD_TRY(status);
    (*out)->inputs[0].edge = td_retain_edge(part);
    (*out)->inputs[1].edge = td_retain_edge(rest);
    return TIDE_OK;
}

static tide_status flatten_whole(tide_context *ctx, const tide_tensor *x)
{
    td_edge *whole = &x->family->whole;
    td_taped *row;
    if (!whole->node || whole->node->kind == TD_WRITTEN)
        return TIDE_OK;
    TD_TRY(write_over(ctx, x, *whole, (td_edge){0}, &row));
    td_set_edge(ctx, whole, (td_edge){row, 0});
    td_release_node(ctx, row);
    return TIDE_OK;
}

tide_status td_edge_of(tide_context *ctx, const tide_tensor *x, td_edge *edge)
{
    bool is_tracked = td_is_tracked(x);
    if (is_tracked && td_is_stale(x)) {
        td_taped *read;
        TD_TRY(flatten_whole(ctx, x));
        TD_TRY(td_new_node(ctx, TD_READ, 1, &x, 1, 0, &read));
        read->inputs[0].edge = td_retain_edge(x->family->whole);
        set_own_edge(ctx, x, (td_edge){read, 0});
        td_release_node(ctx, read);
    }
    *edge = is_tracked ? x->edge : (td_edge){0};
    return TIDE_OK;
}

/* ---- Ops ---- */

/* What a primitive applies on its way is no part of the tape. */
static tide_status apply_unseen(tide_context *ctx, const td_node *node, const tide_tensor *const *destinations,
                                tide_tensor **out)
{
    bool was_off = ctx->tape.is_off;
    ctx->tape.is_off = true;
    tide_status status = td_apply_plainly(ctx, node, destinations, out);
    ctx->tape.is_off = was_off;
    return status;
}

static bool has_tracked_input(const td_node *node)
{
    for (int i = 0; !node->primitive->is_flat && i < node->input_count; i++)
        if (node->inputs[i].tensor && td_is_tracked(node->inputs[i].tensor))
            return true;
    return false;
}

/* An input that the op itself is about to overwrite is saved as a copy. */
static tide_status save_input(tide_context *ctx, const tide_tensor *x, const tide_tensor *const *destinations,
                              int count, td_saved *saved)
{
    for (int i = 0; destinations && i < count; i++)
        if (destinations[i]->storage == x->storage)
            return td_snapshot(ctx, x, x->device, &saved->alias);
    return td_save(ctx, x, saved);
}

static tide_status fill_node(tide_context *ctx, const td_node *node, const tide_tensor *const *results, bool in_place,
                             td_taped *taped)
{
    const td_gradient *gradient = node->primitive->gradient;
    const tide_tensor *inputs[TD_MAX_TAPED_INPUTS] = {NULL};
    unsigned needs = 0;
    taped->primitive = node->primitive;
    if (node->attributes)
        memcpy(taped->attributes, node->attributes, node->primitive->attributes.bytes);
    for (int i = 0; i < taped->input_count; i++) {
        tide_value *value = &taped->inputs[i].value;
        *value = i < node->input_count ? node->inputs[i] : td_tensor_value(results[0]);
        inputs[i] = value->tensor;
        value->tensor = NULL;
        td_edge edge = {0};
        if (inputs[i] && !node->primitive->is_flat)
            TD_TRY(td_edge_of(ctx, inputs[i], &edge));
        taped->inputs[i].edge = td_retain_edge(edge);
        if (edge.node && gradient)
            taped->inputs[i].needs = gradient->needs_for ? gradient->needs_for(node, i) : gradient->needs[i];
        needs |= taped->inputs[i].needs;
    }
    taped->sequence = ctx->tape.sequence++; /* after any node that brought an input up to date */
    for (int i = 0; i < taped->input_count; i++)
        if (inputs[i] && (needs & TD_NEEDS_INPUT(i)))
            TD_TRY(save_input(ctx, inputs[i], in_place ? results : NULL, node->result_count, &taped->inputs[i].saved));
    for (int i = 0; i < node->result_count; i++)
        if (needs & TD_NEEDS_RESULT(i))
            TD_TRY(td_save(ctx, results[i], &taped->outputs[i].saved));
    return TIDE_OK;
}

/* After a failure `*out` may still need releasing. */
static tide_status make_node(tide_context *ctx, const td_node *node, const tide_tensor *const *results, bool in_place,
                             td_taped **out)
{
    TD_TRY(td_new_node(ctx, TD_APPLIED, node->input_count + node->primitive->updates, results, node->result_count,
                       node->primitive->attributes.bytes, out));
    return fill_node(ctx, node, results, in_place, *out);
}

static tide_status tape_results(tide_context *ctx, const td_node *node, tide_tensor *const *results)
{
    const tide_tensor *x = node->inputs[0].tensor;
    bool is_view = node->primitive->place && results[0]->family == x->family;
    if (is_view && td_is_stale(x)) { /* it will be read straight from the whole, if it is read at all */
        results[0]->writes = x->writes;
        return TIDE_OK;
    }
    td_taped *taped = NULL;
    tide_status status = make_node(ctx, node, (const tide_tensor *const *)results, false, &taped);
    for (int i = 0; status == TIDE_OK && i < node->result_count; i++)
        if (is_view)
            set_own_edge(ctx, results[i], (td_edge){taped, i});
        else if (td_is_float(results[i]->dtype))
            td_give_history(ctx, results[i], (td_edge){taped, i});
    td_release_node(ctx, taped);
    return status;
}

static bool has_float(tide_tensor *const *tensors, int count)
{
    for (int i = 0; i < count; i++)
        if (td_is_float(tensors[i]->dtype))
            return true;
    return false;
}

static tide_status apply_anew(tide_context *ctx, const td_node *node, tide_tensor **out)
{
    enum td_kinship kinship = node->primitive->kinship;
    tide_tensor *made[TD_MAX_RESULTS];
    TD_TRY(apply_unseen(ctx, node, NULL, made));
    tide_status status = kinship == TD_KIN ? TIDE_OK : td_start_family(ctx, made[0]);
    bool is_taped = kinship == TD_WATCHED || (kinship == TD_KIN && !ctx->tape.is_off &&
                                              has_float(made, node->result_count) && has_tracked_input(node));
    if (status == TIDE_OK && is_taped)
        status = tape_results(ctx, node, made);
    if (kinship == TD_WATCHED && status == TIDE_OK)
        made[0]->family->is_leaf = true;
    for (int i = 0; i < node->result_count; i++)
        td_deliver(ctx, status, made[i], &out[i]);
    return status;
}

/* The family's value once result `number` is written, as a node that is the caller's, or NULL if it is that result. */
static tide_status plan_write(tide_context *ctx, const tide_tensor *const *destinations, int number, td_taped *taped,
                              td_taped **rows)
{
    const tide_tensor *x = destinations[number];
    if (td_is_all_of_storage(x))
        return TIDE_OK;
    TD_TRY(flatten_whole(ctx, x));
    bool follows = number > 0 && destinations[number - 1]->family == x->family;
    return write_over(ctx, x, (td_edge){taped, number}, follows ? (td_edge){rows[number - 1], 0} : x->family->whole,
                      &rows[number]);
}

/* All the nodes are made before the write, so that a failure changes nothing. */
static tide_status apply_in_place(tide_context *ctx, const td_node *node, const tide_tensor *const *destinations)
{
    bool is_taped = false;
    for (int i = 0; i < node->result_count; i++) {
        if (destinations[i]->family->is_leaf)
            return td_fail(ctx, TIDE_BAD_ARGUMENT,
                           "it writes in place to a tensor that gradients are taken by, or to a view of one; do that "
                           "inside tide.no_grad, or work on a clone()");
        is_taped |= destinations[i]->family->whole.node != NULL;
        /* A view that was made with the tape off still holds a part of the whole. */
        if (destinations[i]->family->whole.node && !td_is_tracked(destinations[i]))
            ((tide_tensor *)destinations[i])->writes--;
    }
    if (!(is_taped || has_tracked_input(node)) || !td_is_float(destinations[0]->dtype))
        return apply_unseen(ctx, node, destinations, NULL);
    td_taped *taped = NULL, *rows[TD_MAX_RESULTS] = {NULL};
    tide_status status = make_node(ctx, node, destinations, true, &taped);
    for (int i = 0; status == TIDE_OK && i < node->result_count; i++)
        status = plan_write(ctx, destinations, i, taped, rows);
    if (status == TIDE_OK)
        status = apply_unseen(ctx, node, destinations, NULL);
    for (int i = 0; i < node->result_count; i++) {
        const tide_tensor *x = destinations[i];
        if (status == TIDE_OK) {
            x->family->writes++;
            td_set_edge(ctx, &x->family->whole, rows[i] ? (td_edge){rows[i], 0} : (td_edge){taped, i});
            set_own_edge(ctx, x, (td_edge){taped, i});
            taped->outputs[i].saved.version = x->storage->version;
        }
        td_release_node(ctx, rows[i]);
    }
    td_release_node(ctx, taped);
    return status;
}

tide_status td_apply_on_tape(tide_context *ctx, const td_node *node, const tide_tensor *const *destinations,
                             tide_tensor **out)
{
    return destinations ? apply_in_place(ctx, node, destinations) : apply_anew(ctx, node, out);
}
