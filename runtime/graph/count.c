#include "graph/count.h"

#include <string.h>

#include "core/context.h"
#include "graph/rewrite.h"

enum {
    FEWEST = 2,                /* the least size that neither broadcasts nor is empty */
    FREE_WORKSPACE = 16 << 20, /* bytes */
    WORKSPACE_PER_INPUT = 4
};

/* ---- In the trace ---- */

static int id_of(td_dim dim)
{
    return td_is_symbolic(dim) ? td_expression_of(dim)->id : -1;
}

static bool is_listed(const td_compiled *c, int id)
{
    for (int i = 0; i < c->counts.count; i++)
        if (c->counts.at[i] == id)
            return true;
    return false;
}

bool td_is_count(const td_compiled *c, td_dim dim)
{
    return is_listed(c, id_of(dim));
}

/* The values serve meanwhile to mark the expressions that have a dynamic number in them. */
static void mark_dynamic(td_compiled *c)
{
    for (int id = 0; id < c->expression_count; id++) {
        const td_expression *e = c->trace.symbols->expressions.at[id];
        c->values[id].integer = e->form == TD_SYMBOL && e->may_wrap;
        for (int i = 0; i < e->count; i++)
            c->values[id].integer |= td_is_symbolic(e->operands[i]) && c->values[id_of(e->operands[i])].integer;
    }
}

/* What a composed primitive or a backward pass does with views is not in the trace. A view's first dim is its start. */
static bool may_shift_with_count(const td_compiled *c, const td_entry *entry)
{
    const td_primitive *p = entry->primitive;
    if (entry->directive || (p->is_composed && !p->elementwise))
        return true;
    return p->place && p->attributes.dim_count > 0 &&
           td_is_count(c, *(const td_dim *)((const char *)entry->attributes + p->attributes.dims));
}

bool td_find_counts(tide_context *ctx, td_compiled *c)
{
    mark_dynamic(c);
    for (int v = 0; v < c->trace.variables.count; v++)
        for (int axis = 0; axis < c->trace.variables.at[v].dims.rank; axis++) {
            int id = id_of(c->trace.variables.at[v].dims.at[axis]);
            if (id >= 0 && c->values[id].integer && !is_listed(c, id) && !TD_APPEND(ctx->heap, c->counts, id))
                return false;
        }
    bool has_count = true;
    for (int i = 0; i < c->sizing.count; i++) {
        bool is_dynamic = c->values[c->sizing.at[i]].integer;
        c->has_dynamic_sizes |= is_dynamic;
        has_count &= !is_dynamic || is_listed(c, c->sizing.at[i]);
    }
    for (int i = 0; has_count && i < c->trace.entries.count; i++)
        has_count = !may_shift_with_count(c, &c->trace.entries.at[i]);
    c->counts.count = has_count ? c->counts.count : 0;
    return true;
}

int64_t td_count_of_call(const td_compiled *c)
{
    int64_t count = c->counts.count > 0 ? c->values[c->counts.at[0]].integer : -1;
    for (int i = 1; i < c->counts.count; i++)
        if (c->values[c->counts.at[i]].integer != count)
            return -1;
    return count;
}

static int64_t value_of(const td_compiled *c, td_dim dim)
{
    return td_value_of(dim, c->values).integer;
}

static bool is_broadcast(const td_compiled *c, td_dims from, td_dims to)
{
    for (int axis = 0, other = to.rank - from.rank; axis < from.rank; axis++, other++) {
        bool is_count = td_is_count(c, from.at[axis]);
        if (other < 0 ||
            ((is_count || value_of(c, from.at[axis]) != 1) &&
             (is_count != td_is_count(c, to.at[other]) || value_of(c, from.at[axis]) != value_of(c, to.at[other]))))
            return false;
    }
    return true;
}

/* The product of the sizes from `*axis` up to the next count, which it passes. */
static double next_run(const td_compiled *c, td_dims dims, int *axis)
{
    double product = 1;
    for (; *axis < dims.rank && !td_is_count(c, dims.at[*axis]); ++*axis)
        product *= (double)value_of(c, dims.at[*axis]);
    ++*axis;
    return product;
}

/* Whether a reshape leaves each element in its place along the counted axes, as [n, 6] to [n, 2, 3] does. */
static bool keeps_places(const td_compiled *c, td_dims from, td_dims to)
{
    int a = 0, b = 0;
    while (a <= from.rank && b <= to.rank)
        if (next_run(c, from, &a) != next_run(c, to, &b))
            return false;
    return a > from.rank && b > to.rank;
}

/* The most that the slices leave room for, or 0 if some view rearranges what is live. */
static int64_t find_capacity(const td_compiled *c)
{
    int64_t capacity = INT64_MAX;
    for (const td_entry *entry = c->trace.entries.at; entry < c->trace.entries.at + c->trace.entries.count; entry++) {
        const td_attributes *layout = &entry->primitive->attributes;
        if (!entry->primitive->place)
            continue;
        td_dims from = c->trace.variables.at[entry->variables[0]].dims,
                to = c->trace.variables.at[*entry->results].dims;
        if (layout->shape_end && !is_broadcast(c, from, to) && !keeps_places(c, from, to))
            return 0;
        for (int axis = 0; layout->dim_count > 0 && from.rank == to.rank && axis < from.rank; axis++)
            if (td_is_count(c, to.at[axis]) && !td_is_count(c, from.at[axis])) {
                td_dim start = *(const td_dim *)((const char *)entry->attributes + layout->dims);
                capacity = td_min(capacity, value_of(c, from.at[axis]) - value_of(c, start));
            }
    }
    return capacity == INT64_MAX ? 0 : capacity;
}

/* ---- Comparing the steps of a full pool with those of the fewest ---- */

typedef struct pair {
    td_schedule *full;
    const td_schedule *few;
    int64_t capacity;
} pair;

static bool mark_size(const pair *p, int64_t full, int64_t few, int axis, td_axes *counted)
{
    *counted |= (td_axes)(full != few) << axis;
    return full == few || (full == p->capacity && few == FEWEST);
}

/* In a temporary that grows with the count, views have been seen to in the trace, and only a flip could differ. */
static bool are_alike(const pair *p, const td_reach *a, const td_reach *b, int rank)
{
    const td_buffer *buffer = a->buffer >= 0 ? &p->full->buffers.at[a->buffer] : NULL;
    if (a->buffer != b->buffer || a->dtype != b->dtype)
        return false;
    if (!buffer || buffer->count == p->few->buffers.at[a->buffer].count)
        return a->offset == b->offset && memcmp(a->strides, b->strides, (size_t)rank * sizeof(int64_t)) == 0;
    for (int axis = 0; axis < rank; axis++)
        if (a->strides[axis] < 0)
            return false;
    return buffer->role == TD_TEMPORARY;
}

static bool mark_stage(const pair *p, td_step *a, const td_step *b)
{
    bool alike = a->rank == b->rank && a->folded == b->folded && a->finish == b->finish && a->end == b->end;
    for (int axis = 0; alike && axis < a->rank; axis++)
        alike = mark_size(p, a->sizes[axis], b->sizes[axis], axis, &a->counted);
    for (int i = 0; alike && i < a->end; i++)
        alike = td_same_instruction(&a->instructions[i], &b->instructions[i]);
    for (int r = 0; alike && r < a->reach_count; r++)
        alike = are_alike(p, &a->reaches[r], &b->reaches[r], a->rank);
    p->full->fewest = a->counted & a->folded ? FEWEST : p->full->fewest;
    return alike;
}

/* A primitive may rely on a tensor being dense, which only its outermost axis can be cut short and leave it. */
static bool mark_call(const pair *p, const td_step *a, const td_step *b)
{
    td_call *call = a->call;
    bool alike =
        call->primitive == b->call->primitive &&
        (!call->attributes || memcmp(call->attributes, b->call->attributes, call->primitive->attributes.bytes) == 0);
    for (int r = 0; alike && r < a->reach_count - call->primitive->has_effect; r++) {
        const td_shape *full = &call->shapes[r], *few = &b->call->shapes[r];
        alike = full->rank == few->rank && are_alike(p, &a->reaches[r], &b->reaches[r], full->rank);
        for (int axis = 0, is_outermost = true; alike && axis < full->rank; axis++) {
            int64_t size = td_dim_value(full->at[axis]);
            alike = mark_size(p, size, td_dim_value(few->at[axis]), axis, &call->counted[r]) &&
                    (is_outermost || !td_has_axis(call->counted[r], axis));
            is_outermost &= size == 1;
        }
    }
    return alike;
}

static bool mark_steps(const pair *p)
{
    bool alike = p->full->steps.count == p->few->steps.count && p->full->buffers.count == p->few->buffers.count;
    for (int i = 0; alike && i < p->full->steps.count; i++) {
        td_step *a = p->full->steps.at[i];
        const td_step *b = p->few->steps.at[i];
        alike = !a->call == !b->call && a->reach_count == b->reach_count &&
                (a->call ? mark_call(p, a, b) : mark_stage(p, a, b));
    }
    for (int i = 0; alike && i < p->full->outcome_count; i++) {
        const td_outcome *a = &p->full->outcomes[i], *b = &p->few->outcomes[i];
        alike = memcmp(a->shape.at, b->shape.at, (size_t)a->shape.rank * sizeof(td_dim)) == 0 &&
                are_alike(p, &a->reach, &b->reach, a->shape.rank);
    }
    return alike;
}

static tide_status capture_at(tide_context *ctx, td_compiled *c, const td_binding *binding, int64_t count,
                              td_schedule *s)
{
    int64_t given = td_count_of_call(c);
    for (int i = 0; i < c->counts.count; i++)
        c->values[c->counts.at[i]].integer = count;
    tide_status status = td_capture_steps(ctx, &c->trace, binding, c->results.at, c->results.count, s);
    for (int i = 0; i < c->counts.count; i++)
        c->values[c->counts.at[i]].integer = given;
    return status;
}

/* What an op lowers to is the same for every count if it is so at both ends. Failing at an end is only a difference. */
tide_status td_capture_full_pool(tide_context *ctx, td_compiled *c, const td_binding *binding, td_schedule *s)
{
    td_schedule few = {.arena = {.heap = s->arena.heap}};
    pair p = {s, &few, find_capacity(c)};
    if (p.capacity <= TD_SHORT_AXIS) /* fusion would unroll it */
        return TIDE_OK;
    tide_status status = capture_at(ctx, c, binding, p.capacity, s);
    if (status == TIDE_OK)
        status = capture_at(ctx, c, binding, FEWEST, &few);
    if (status == TIDE_OK && mark_steps(&p))
        s->capacity = s->count = p.capacity;
    td_empty_schedule(&few);
    return status == TIDE_OUT_OF_MEMORY ? status : TIDE_OK;
}

bool td_affords_full_pool(const td_compiled *c, const td_schedule *s)
{
    double room = FREE_WORKSPACE;
    for (int i = 0; i < c->input_count; i++)
        room += WORKSPACE_PER_INPUT * (double)c->inputs[i]->count * td_dtype_bytes(c->inputs[i]->dtype);
    for (int w = 0; w < s->workspaces.count; w++)
        room -= (double)s->workspaces.at[w].bytes;
    return room >= 0;
}

/* ---- At each call ---- */

static void resize_step(td_step *step, int64_t count)
{
    for (int r = 0; step->call && r < step->reach_count - step->call->primitive->has_effect; r++)
        if (step->call->counted[r])
            step->call->shapes[r].at[__builtin_ctz(step->call->counted[r])] = td_dim_of(count);
    for (td_axes rest = step->counted; rest; rest &= rest - 1)
        step->sizes[__builtin_ctz(rest)] = count;
    if (step->counted && step->memos)
        step->memos[0].is_ready = step->memos[1].is_ready = false;
}

bool td_set_count(td_schedule *s, int64_t count)
{
    if (count < s->fewest || count > s->capacity)
        return false;
    if (count == s->count)
        return true;
    s->count = count;
    for (int i = 0; i < s->steps.count; i++)
        resize_step(s->steps.at[i], count);
    for (td_group *group = s->groups.at; group < s->groups.at + s->groups.count; group++) {
        const td_step *step = s->steps.at[group->first];
        group->blocks = 1;
        for (int i = 0; i < group->cut_count; i++) {
            group->cuts[i].size = step->sizes[step->cuts[i]];
            group->blocks *= td_ceil_div(group->cuts[i].size, group->cuts[i].extent);
        }
    }
    return true;
}
