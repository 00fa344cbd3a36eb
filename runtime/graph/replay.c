#include "graph/replay.h"

#include <string.h>

#include "core/context.h"
#include "grad/traced.h"

tide_status td_blame(tide_context *ctx, tide_status status, const char *site)
{
    char cause[sizeof ctx->error];
    if (status == TIDE_OK || !*site)
        return status;
    memcpy(cause, ctx->error, sizeof cause);
    return td_fail(ctx, status, "%.200s: %.1200s", site, cause);
}

/* The entries of a custom gradient may be applied more than once. */
static void put(const td_replay *r, const int *variables, tide_tensor *const *made, int count)
{
    for (int i = 0; i < count; i++) {
        tide_release(r->ctx, r->tensors[variables[i]]);
        r->tensors[variables[i]] = made[i];
    }
}

static tide_status apply_entry(const td_replay *r, const td_entry *entry)
{
    _Alignas(max_align_t) char attributes[TD_MOST_ATTRIBUTE_BYTES];
    tide_value inputs[TD_MAX_INPUTS];
    tide_tensor *results[TD_MAX_RESULTS];
    td_dim *dims[TD_MOST_ATTRIBUTE_DIMS];
    if (entry->attributes)
        memcpy(attributes, entry->attributes, entry->primitive->attributes.bytes);
    for (int i = td_attribute_dims(entry->primitive, entry->attributes ? attributes : NULL, dims) - 1; i >= 0; i--) {
        int64_t value = td_value_of(*dims[i], r->values).integer;
        if (value < -TD_LARGEST_PLAIN || value > TD_LARGEST_SIZE)
            return td_fail(r->ctx, TIDE_BAD_SHAPE, "%s is too large", td_dim_text(*dims[i]).chars);
        *dims[i] = td_dim_of(value);
    }
    for (int i = 0; i < entry->input_count; i++) {
        inputs[i] = entry->inputs[i];
        inputs[i].tensor = entry->variables[i] >= 0 ? r->tensors[entry->variables[i]] : NULL;
    }
    for (int i = 0; i < entry->result_count; i++)
        results[i] = r->tensors[entry->results[i]];
    td_node node = {entry->primitive, inputs, entry->input_count, entry->result_count,
                    entry->attributes ? attributes : NULL};
    TD_TRY(td_apply(r->ctx, &node, entry->in_place ? (const tide_tensor *const *)results : NULL, results));
    put(r, entry->results, results, entry->in_place ? 0 : entry->result_count);
    return TIDE_OK;
}

/* ---- Directives ---- */

static tide_status apply_entries(const td_replay *r, const td_directive *owner, int first, int end);

typedef struct traced_gradient {
    td_custom custom;
    const td_replay *r;
    const td_directive *d;
} traced_gradient;

static tide_status run_traced_gradient(td_custom *self, const tide_tensor *const *values, tide_tensor **gradients)
{
    const td_replay *r = ((traced_gradient *)self)->r;
    const td_directive *d = ((traced_gradient *)self)->d;
    if (!d->values)
        return td_fail(r->ctx, TIDE_UNAVAILABLE, "a custom gradient was not traced");
    for (int i = 0; i < 2 * d->result_count + d->input_count; i++)
        put(r, &d->values[i], (tide_tensor *[]){tide_retain(values[i])}, 1);
    TD_TRY(apply_entries(r, d, d->first, d->end));
    for (int i = 0; i < d->input_count; i++)
        gradients[i] = d->gradients[i] >= 0 ? tide_retain(r->tensors[d->gradients[i]]) : NULL;
    return TIDE_OK;
}

static void free_traced_gradient(td_custom *self)
{
    td_free(self);
}

static tide_status attach(const td_replay *r, const td_directive *d, const tide_tensor **given, tide_tensor **made)
{
    for (int i = 0; i < d->result_count; i++)
        given[d->input_count + i] = r->tensors[d->computed[i]];
    for (int i = 0; r->ctx->tape.is_off && i < d->result_count; i++)
        made[i] = tide_retain(given[d->input_count + i]);
    if (r->ctx->tape.is_off)
        return TIDE_OK;
    traced_gradient *gradient = td_malloc(r->ctx->heap, sizeof *gradient);
    if (!gradient)
        return td_fail_memory(r->ctx);
    *gradient = (traced_gradient){{1, run_traced_gradient, free_traced_gradient}, r, d};
    td_custom_op op = {&gradient->custom, given, given + d->input_count, d->input_count, d->result_count};
    tide_status status = td_attach(r->ctx, &op, made);
    td_release_custom(&gradient->custom);
    return status;
}

static tide_status carry_out(const td_replay *r, const td_directive *d)
{
    if (d->kind == TD_SET_LEAF)
        return tide_set_requires_grad(r->ctx, r->tensors[d->inputs[0]], d->flags);
    tide_tensor **room =
        td_malloc(r->ctx->heap, (size_t)(d->input_count + 2 * d->result_count + 1) * sizeof(tide_tensor *));
    if (!room)
        return td_fail_memory(r->ctx);
    const tide_tensor **given = (const tide_tensor **)room;
    tide_tensor **made = room + d->input_count + d->result_count;
    for (int i = 0; i < d->input_count; i++)
        given[i] = r->tensors[d->inputs[i]];
    unsigned flags = r->ctx->tape.is_off ? d->flags & TIDE_RETAIN_GRAPH : d->flags;
    tide_status status = d->kind == TD_ATTACH ? attach(r, d, given, made)
                                              : td_derive(r->ctx, r->tensors[d->start[0]], r->tensors[d->start[1]],
                                                          given, d->input_count, flags, made);
    put(r, d->results, made, status == TIDE_OK ? d->result_count : 0);
    td_free(room);
    return status;
}

/* Those of a custom gradient are recorded only while its pass is, or while it takes a gradient of its own. */
static tide_status apply_entries(const td_replay *r, const td_directive *owner, int first, int end)
{
    tide_context *ctx = r->ctx;
    const char *site = *r->site;
    bool was_off = ctx->tape.is_off, records = owner ? !was_off : r->trace->has_directives;
    for (int i = first; !records && owner && i < end; i++)
        records = r->trace->entries.at[i].directive != NULL;
    tide_status status = TIDE_OK;
    for (int i = first; status == TIDE_OK && i < end; i++) {
        const td_entry *entry = &r->trace->entries.at[i];
        if (entry->owner != owner)
            continue;
        *r->site = entry->site;
        ctx->tape.is_off = !(records && entry->is_taped);
        status = td_blame(ctx, entry->directive ? carry_out(r, entry->directive) : apply_entry(r, entry), entry->site);
    }
    ctx->tape.is_off = was_off;
    *r->site = site;
    return status;
}

tide_status td_replay_trace(const td_replay *r)
{
    for (int v = 0; r->trace->has_directives && v < r->trace->variables.count; v++)
        if (r->trace->variables.at[v].lineage.standing & TD_TRACKED)
            TD_TRY(tide_set_requires_grad(r->ctx, r->tensors[v], true));
    return apply_entries(r, NULL, 0, r->trace->entries.count);
}
