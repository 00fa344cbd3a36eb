#include "graph/compiled.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/context.h"

tide_status td_add_result(tide_context *ctx, td_compiled *c, const tide_tensor *x)
{
    int variable;
    TD_TRY(td_variable_for(ctx, x, &variable));
    return TD_APPEND(ctx->heap, c->results, variable) ? TIDE_OK : td_fail_memory(ctx);
}

/* Those that attributes hold. The values serve meanwhile to mark the ones that are listed. */
static bool find_sizing(const tide_context *ctx, td_compiled *c)
{
    for (const td_entry *entry = c->trace.entries.at; entry && entry < c->trace.entries.at + c->trace.entries.count;
         entry++) {
        td_dim *dims[TD_MOST_ATTRIBUTE_DIMS];
        for (int i = td_attribute_dims(entry->primitive, (void *)entry->attributes, dims) - 1; i >= 0; i--) {
            int id = td_is_symbolic(*dims[i]) ? td_expression_of(*dims[i])->id : -1;
            if (id >= 0 && c->values[id].integer++ == 0 && !TD_APPEND(ctx->heap, c->sizing, id))
                return false;
        }
    }
    return true;
}

tide_status td_finish_compiled(tide_context *ctx, td_compiled *c)
{
    td_symbols *symbols = c->trace.symbols;
    int key_length = 0;
    TD_TRY(td_check_trace(ctx, &c->trace));
    for (int v = 0; v < c->trace.variables.count; v++) {
        const td_variable *variable = &c->trace.variables.at[v];
        c->argument_count += variable->origin == TD_ARGUMENT;
        c->input_count += variable->origin <= TD_HIDDEN;
        key_length += variable->origin == TD_ARGUMENT ? 2 + 2 * variable->dims.rank
                      : variable->origin == TD_HIDDEN ? 2
                                                      : 0;
    }
    c->inputs = td_arena_take(&symbols->arena, (size_t)c->input_count * sizeof(tide_tensor *));
    c->aliases = td_arena_take(&symbols->arena, (size_t)c->input_count * sizeof(int));
    c->values = td_arena_take(&symbols->arena, (size_t)symbols->expressions.count * sizeof(tide_scalar));
    c->standings = td_arena_take(&symbols->arena, (size_t)c->input_count * sizeof(td_standing));
    if (!c->inputs || !c->standings || !c->aliases || !c->values || !find_sizing(ctx, c) ||
        !TD_RESERVE(ctx->heap, c->key, key_length + c->sizing.count + 1))
        return td_fail_memory(ctx);
    c->expression_count = symbols->expressions.count;
    for (int v = 0, input = c->argument_count; v < c->trace.variables.count; v++)
        if (c->trace.variables.at[v].origin == TD_HIDDEN)
            c->inputs[input++] = c->trace.variables.at[v].real;
    return td_list_standings(ctx, c);
}

static void forget(struct td_kept *kept)
{
    td_schedule *s = kept->schedule;
    for (int i = 0; s && i < s->steps.count; i++)
        td_free(s->steps.at[i]);
    if (s) {
        td_arena_free(&s->arena);
        td_free(s->buffers.at);
        td_free(s->steps.at);
        td_free(s->groups.at);
        td_free(s->workspaces.at);
    }
    td_free(s);
    td_free(kept->key);
    *kept = (struct td_kept){0};
}

void td_free_compiled(tide_context *ctx, td_compiled *c)
{
    for (int i = 0; i < TD_KEPT_SCHEDULES; i++)
        forget(&c->kept[i]);
    td_free_trace(ctx, &c->trace);
    td_free(c->results.at);
    td_free(c->sizing.at);
    td_free(c->key.at);
    *c = (td_compiled){0};
}

/* ---- Constraints ---- */

/* The first guard, or the first constraint, that does not hold. */
static const td_constraint *find_broken(const td_compiled *c, bool guards)
{
    const td_symbols *symbols = c->trace.symbols;
    for (int i = 0; i < symbols->constraints.count; i++) {
        const td_constraint *at = &symbols->constraints.at[i];
        if (at->is_guard == guards &&
            !td_relation_holds(at->relation, td_value_of(at->a, c->values), td_value_of(at->b, c->values)))
            return at;
    }
    return NULL;
}

bool td_serves(const tide_context *ctx, td_compiled *c, const tide_tensor *const *arguments, const tide_scalar *symbols)
{
    for (int i = 0; i < c->argument_count; i++)
        c->inputs[i] = arguments[i];
    td_evaluate(c->trace.symbols, c->expression_count, symbols, c->values);
    return !find_broken(c, true) && td_inputs_stand_alike(ctx, c);
}

/* Reads like ", A is 3", or is empty for a plain number. */
static td_text side_text(const td_compiled *c, td_dim side, const char *before)
{
    td_text text = {""};
    if (td_is_symbolic(side))
        (void)snprintf(text.chars, sizeof text.chars, "%s%.300s is %.17g", before, td_dim_text(side).chars,
                       td_as_real(td_value_of(side, c->values)));
    return text;
}

static tide_status check_constraints(tide_context *ctx, const td_compiled *c)
{
    const td_constraint *broken = find_broken(c, false);
    if (!broken)
        return TIDE_OK;
    td_text shapes = {""};
    for (int i = 0, length = 0; i < c->argument_count && length < (int)sizeof shapes.chars; i++)
        length += snprintf(shapes.chars + length, sizeof shapes.chars - (size_t)length, "%s%s",
                           i > 0 ? ", " : "; the tensors are ", td_dims_text(c->trace.variables.at[i].dims).chars);
    return td_fail(ctx, TIDE_BAD_SHAPE, "%s needs %s, but %s%s%s", broken->site, td_constraint_text(broken).chars,
                   side_text(c, broken->a, "").chars,
                   side_text(c, broken->b, td_is_symbolic(broken->a) ? " and " : "").chars, shapes.chars);
}

/* ---- Schedules ---- */

static void make_key(td_compiled *c)
{
    int64_t *key = c->key.at;
    for (int i = 0; i < c->input_count; i++) {
        const tide_tensor *x = c->inputs[i];
        int *mark = &x->storage->mark;
        *mark = c->aliases[i] =
            *mark >= 0 && *mark < i && c->inputs[*mark]->storage == x->storage && c->aliases[*mark] == *mark ? *mark
                                                                                                             : i;
        *key++ = *mark;
        *key++ = x->data - c->inputs[*mark]->data;
        for (int axis = 0; i < c->argument_count && axis < x->rank; axis++) {
            *key++ = td_size(x, axis);
            *key++ = x->strides[axis];
        }
    }
    for (int i = 0; i < c->sizing.count; i++)
        *key++ = c->values[c->sizing.at[i]].integer;
    c->key.count = (int)(key - c->key.at);
}

static tide_status make_schedule(tide_context *ctx, const td_compiled *c, const td_binding *binding,
                                 struct td_kept *kept)
{
    size_t bytes = (size_t)c->key.count * sizeof(int64_t);
    *kept = (struct td_kept){td_malloc(ctx->heap, bytes + 1), td_calloc(ctx->heap, 1, sizeof(td_schedule))};
    if (!kept->key || !kept->schedule)
        return td_fail_memory(ctx);
    kept->schedule->arena.heap = ctx->heap;
    memcpy(kept->key, c->key.at, bytes);
    TD_TRY(td_capture_steps(ctx, &c->trace, binding, c->results.at, c->results.count, kept->schedule));
    TD_TRY(td_fuse(ctx, kept->schedule));
    TD_TRY(td_group_steps(ctx, kept->schedule));
    return td_place_buffers(ctx, kept->schedule);
}

tide_status td_prepare_call(tide_context *ctx, td_compiled *c, td_schedule **schedule, td_binding *binding)
{
    TD_TRY(check_constraints(ctx, c));
    make_key(c);
    *binding = (td_binding){c->values, c->inputs, c->aliases};
    int place = 0;
    while (place < TD_KEPT_SCHEDULES &&
           !(c->kept[place].key && memcmp(c->kept[place].key, c->key.at, (size_t)c->key.count * sizeof(int64_t)) == 0))
        place++;
    if (place == TD_KEPT_SCHEDULES) {
        forget(&c->kept[--place]);
        tide_status status = make_schedule(ctx, c, binding, &c->kept[place]);
        if (status != TIDE_OK) {
            forget(&c->kept[place]);
            return status;
        }
    }
    struct td_kept found = c->kept[place];
    memmove(c->kept + 1, c->kept, (size_t)place * sizeof found);
    c->kept[0] = found;
    *schedule = found.schedule;
    return TIDE_OK;
}

int td_count_kernels(const td_schedule *s)
{
    int count = 0;
    for (int i = 0; i < s->groups.count; i++) {
        const td_call *call = s->steps.at[s->groups.at[i].first]->call;
        count += !call || !call->primitive->has_effect;
    }
    return count;
}
