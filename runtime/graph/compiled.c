#include "graph/compiled.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "core/layout.h"
#include "core/pace.h"
#include "graph/count.h"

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
    c->streams = td_arena_take(&symbols->arena, (size_t)c->trace.generators.count * sizeof *c->streams);
    if (!c->inputs || !c->streams || !c->standings || !c->aliases || !c->values || !find_sizing(ctx, c) ||
        !TD_RESERVE(ctx->heap, c->key, key_length + c->sizing.count + 1))
        return td_fail_memory(ctx);
    c->expression_count = symbols->expressions.count;
    if (!td_find_counts(ctx, c) || (c->has_dynamic_sizes && !(c->recycler = td_new_recycler(ctx->heap))))
        return td_fail_memory(ctx);
    for (int v = 0, input = c->argument_count; v < c->trace.variables.count; v++)
        if (c->trace.variables.at[v].origin == TD_HIDDEN)
            c->inputs[input++] = c->trace.variables.at[v].real;
    return td_list_standings(ctx, c);
}

void td_empty_schedule(td_schedule *s)
{
    for (int i = 0; i < s->steps.count; i++)
        td_free(s->steps.at[i]);
    td_arena_free(&s->arena);
    td_free(s->buffers.at);
    td_free(s->steps.at);
    td_free(s->groups.at);
    td_free(s->workspaces.at);
}

static void drop_schedule(td_kept *kept)
{
    if (kept->schedule)
        td_empty_schedule(kept->schedule);
    td_free(kept->schedule);
    kept->schedule = NULL;
}

static void forget(td_kept *kept)
{
    drop_schedule(kept);
    td_free(kept->key);
    kept->key = NULL;
}

void td_free_compiled(tide_context *ctx, td_compiled *c)
{
    for (int i = 0; i < TD_KEPT_SCHEDULES; i++)
        forget(&c->kept[i]);
    td_free_recycler(c->recycler);
    td_free_trace(ctx, &c->trace);
    td_free(c->counts.at);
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

/* A key for `every_count` leaves the count out. */
static void make_key(td_compiled *c, bool every_count)
{
    int64_t *key = c->key.at;
    *key++ = every_count;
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
    for (int i = 0; i < c->sizing.count; i++) {
        int id = c->sizing.at[i];
        *key++ =
            every_count && td_is_count(c, td_dim_for(c->trace.symbols->expressions.at[id])) ? 0 : c->values[id].integer;
    }
    c->key.count = (int)(key - c->key.at);
}

static tide_status make_schedule(tide_context *ctx, td_compiled *c, const td_binding *binding, bool every_count,
                                 td_kept *kept)
{
    td_heap *heap = c->recycler ? &c->recycler->heap : ctx->heap;
    size_t bytes = (size_t)c->key.count * sizeof(int64_t);
    *kept = (td_kept){td_malloc(heap, bytes), td_calloc(heap, 1, sizeof(td_schedule))};
    td_schedule *s = kept->schedule;
    if (!kept->key || !s)
        return td_fail_memory(ctx);
    s->arena.heap = heap;
    memcpy(kept->key, c->key.at, bytes);
    TD_TRY(every_count ? td_capture_full_pool(ctx, c, binding, s)
                       : td_capture_steps(ctx, &c->trace, binding, c->results.at, c->results.count, s));
    if (!every_count || s->capacity > 0) {
        TD_TRY(td_fuse(ctx, s));
        TD_TRY(td_group_steps(ctx, s));
        TD_TRY(td_place_buffers(ctx, s));
    }
    for (td_workspace *w = s->workspaces.at; w < s->workspaces.at + s->workspaces.count; w++)
        w->bytes = w->device == TIDE_CPU ? td_max(w->bytes, c->least_workspace) : w->bytes;
    if (every_count && (s->capacity == 0 || !td_affords_full_pool(c, s)))
        drop_schedule(kept);
    return TIDE_OK;
}

static void put_first(td_compiled *c, int place, td_kept kept)
{
    memmove(c->kept + 1, c->kept, (size_t)place * sizeof kept);
    c->kept[0] = kept;
}

/* Leaves it first in the cache. */
static tide_status find_schedule(tide_context *ctx, td_compiled *c, const td_binding *binding, bool every_count)
{
    make_key(c, every_count);
    int place = 0;
    while (place < TD_KEPT_SCHEDULES &&
           !(c->kept[place].key && memcmp(c->kept[place].key, c->key.at, (size_t)c->key.count * sizeof(int64_t)) == 0))
        place++;
    if (place == TD_KEPT_SCHEDULES) {
        forget(&c->kept[--place]);
        tide_status status = make_schedule(ctx, c, binding, every_count, &c->kept[place]);
        if (status != TIDE_OK) {
            forget(&c->kept[place]);
            return status;
        }
    }
    put_first(c, place, c->kept[place]);
    return TIDE_OK;
}

static bool overlaps_other_storage(const td_compiled *c, int input)
{
    for (int other = 0; other < c->input_count; other++)
        if (c->aliases[other] != c->aliases[input] && td_may_overlap(c->inputs[input], c->inputs[other]))
            return true;
    return false;
}

/* A schedule knows which inputs overlap only if they have one storage. */
const char *td_escape_of_call(const td_compiled *c, const td_schedule *s)
{
    if (c->trace.escape)
        return c->trace.escape;
    bool has_loans = false;
    for (int i = 0; i < c->input_count; i++)
        has_loans |= c->inputs[i]->storage->loan != NULL;
    for (const td_buffer *b = s->buffers.at + TD_EFFECTS + 1; has_loans && b < s->buffers.at + s->buffers.count; b++)
        for (int i = b->input; b->role == TD_INPUT && b->is_written && i < c->input_count; i++)
            if (c->aliases[i] == b->input && overlaps_other_storage(c, i))
                return "it writes memory that two of its tensors wrap separately; wrap it once and take views";
    return NULL;
}

tide_status td_prepare_call(tide_context *ctx, td_compiled *c, td_schedule **schedule, td_binding *binding)
{
    *schedule = NULL;
    if (c->trace.escape)
        return TIDE_OK;
    TD_TRY(check_constraints(ctx, c));
    *binding = (td_binding){c->values, c->inputs, c->aliases};
    int64_t count = td_count_of_call(c);
    if (count >= 0)
        TD_TRY(find_schedule(ctx, c, binding, true));
    if (count < 0 || !c->kept[0].schedule || !td_set_count(c->kept[0].schedule, count))
        TD_TRY(find_schedule(ctx, c, binding, false));
    *schedule = c->kept[0].schedule;
    return TIDE_OK;
}

td_kept td_take_schedule(td_compiled *c)
{
    td_kept kept = c->kept[0];
    memmove(c->kept, c->kept + 1, (TD_KEPT_SCHEDULES - 1) * sizeof kept);
    c->kept[TD_KEPT_SCHEDULES - 1] = (td_kept){0};
    return kept;
}

void td_return_schedule(td_compiled *c, td_kept kept)
{
    forget(&c->kept[TD_KEPT_SCHEDULES - 1]);
    put_first(c, TD_KEPT_SCHEDULES - 1, kept);
}

/* ---- Calls ---- */

void td_note_generators(tide_context *ctx, const td_compiled *c)
{
    for (int i = 0; i < c->trace.generators.count; i++)
        c->streams[i] = tide_get_generator_state(ctx, c->trace.generators.at[i]);
}

void td_rewind_generators(tide_context *ctx, const td_compiled *c)
{
    for (int i = 0; i < c->trace.generators.count; i++)
        tide_set_generator_state(ctx, c->trace.generators.at[i], c->streams[i]);
}

tide_status td_run_compiled(tide_context *ctx, const td_compiled *c, td_schedule *s, const td_binding *binding,
                            tide_tensor **out, bool *begun)
{
    TD_TRY(td_check_in(ctx));
    TD_TRY(td_open_run(ctx, s, binding, out));
    *begun = true;
    bool was_off = ctx->tape.is_off;
    ctx->tape.is_off = true;
    td_note_generators(ctx, c);
    ctx->allocator.takes_larger = c->has_dynamic_sizes;
    tide_status status = td_run_groups(ctx, s, 0, s->groups.count);
    ctx->allocator.takes_larger = false;
    ctx->tape.is_off = was_off;
    td_close_run(ctx, s, true);
    if (status == TIDE_OK) {
        td_give_gradients(ctx, c, c->inputs, out);
    } else {
        td_rewind_generators(ctx, c);
        td_release_each(ctx, out, s->outcome_count);
    }
    return status;
}

/* Other counts may need schedules of their own: a cache full of those, and some that fuse less well than this one. */
static bool stock_for_other_counts(td_compiled *c, const td_schedule *s, size_t bytes)
{
    for (const td_workspace *w = s->workspaces.at; w < s->workspaces.at + s->workspaces.count; w++)
        c->least_workspace = w->device == TIDE_CPU ? w->bytes : c->least_workspace;
    size_t planning = c->recycler->taken - c->recycler->in_use;
    return td_stock_recycler(c->recycler, 2 * (TD_KEPT_SCHEDULES * bytes + planning));
}

static tide_status rehearse(tide_context *ctx, td_schedule *s, const td_binding *binding, tide_tensor **room)
{
    TD_TRY(td_open_run(ctx, s, binding, room));
    bool was_off = ctx->tape.is_off;
    ctx->tape.is_off = true;
    tide_status status = td_rehearse_groups(ctx, s);
    ctx->tape.is_off = was_off;
    td_close_run(ctx, s, false);
    td_release_each(ctx, room, s->outcome_count);
    return status;
}

tide_status td_rehearse_call(tide_context *ctx, td_compiled *c, tide_tensor **room)
{
    td_schedule *s;
    td_binding binding;
    TD_TRY(td_prepare_call(ctx, c, &s, &binding));
    if (!s)
        return TIDE_OK;
    ctx->is_rehearsing = true;
    tide_status status = rehearse(ctx, s, &binding, room);
    ctx->is_rehearsing = false;
    TD_TRY(status);
    size_t kept = 0;
    for (int i = 0; i < TD_KEPT_SCHEDULES; i++)
        kept += c->kept[i].schedule != NULL;
    bool plans_again = c->recycler && (s->capacity == 0 || s->fewest > 0);
    return !plans_again || stock_for_other_counts(c, s, c->recycler->in_use / kept) ? TIDE_OK : td_fail_memory(ctx);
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
