/* Running a schedule. All its memory is allocated before its first step, so running out of that writes nothing. */
#include <string.h>

#include "core/layout.h"
#include "cpu/backend.h"
#include "graph/replay.h"
#include "graph/schedule.h"

/* ---- Stages ---- */

/* Where a block starts, and how far it goes, along each cut. */
typedef struct block {
    int64_t starts[TD_MOST_CUTS], extents[TD_MOST_CUTS];
    char *local;
} block;

static block block_at(const td_group *group, int64_t number, char *local)
{
    block b = {.local = local};
    for (int i = group->cut_count - 1; i >= 0; i--) {
        const struct td_cut *cut = &group->cuts[i];
        int64_t count = td_ceil_div(cut->size, cut->extent);
        b.starts[i] = number % count * cut->extent;
        b.extents[i] = td_min(cut->extent, cut->size - b.starts[i]);
        number /= count;
    }
    return b;
}

static bool is_one_element(const td_step *step, const td_reach *reach)
{
    for (int axis = 0; axis < step->rank; axis++)
        if (reach->strides[axis] != 0 || step->sizes[axis] == 0)
            return false;
    return true;
}

/* One element on the CPU is read now, as a constant: a GPU could not load it, and the CPU need not for every tile. */
static void settle_constants(const tide_context *ctx, const td_step *step, td_kernel *kernel)
{
    bool any = false;
    for (td_instruction *at = kernel->instructions; at < kernel->instructions + step->end; at++) {
        if (at->code == TD_LOAD && kernel->operands[at->what].device == TIDE_CPU &&
            is_one_element(step, &step->reaches[at->what])) {
            const char *element = kernel->operands[at->what].data;
            *at = (td_instruction){.code = TD_CONSTANT, .dtype = at->dtype};
            memcpy(&at->constant, element, (size_t)td_dtype_bytes((tide_dtype)at->dtype));
            any = true;
        } else if (any) {
            td_cpu_fold_constant(ctx, kernel->instructions, at);
        }
    }
}

static void make_kernel(const td_schedule *s, const td_group *group, const td_step *step, const block *b,
                        td_kernel *kernel)
{
    size_t row = (size_t)step->rank * sizeof(int64_t);
    kernel->device = step->device;
    kernel->is_fused = true;
    kernel->blocks = group->blocks;
    kernel->rank = step->rank;
    kernel->operand_count = step->reach_count;
    kernel->instruction_count = step->end;
    kernel->stage_count = 1;
    kernel->stages[0] = (td_stage){0, step->finish, step->end, step->folded};
    memcpy(kernel->instructions, step->instructions, (size_t)step->end * sizeof(td_instruction));
    memcpy(kernel->sizes, step->sizes, row);
    bool is_clipped = false;
    for (int i = 0; i < group->cut_count; i++) {
        kernel->sizes[step->cuts[i]] = b->extents[i];
        is_clipped |= b->extents[i] < group->cuts[i].extent;
    }
    kernel->memo = step->memos ? &step->memos[is_clipped] : NULL;
    for (int r = 0; r < step->reach_count; r++) {
        const td_reach *reach = &step->reaches[r];
        td_operand *operand = &kernel->operands[r];
        int64_t offset = reach->offset;
        for (int i = 0; !reach->is_local && i < group->cut_count; i++)
            offset += b->starts[i] * reach->strides[step->cuts[i]];
        bool is_index = reach->buffer == TD_NO_BUFFER;
        operand->data =
            is_index ? NULL
                     : (reach->is_local ? b->local : s->origins[reach->buffer]) + offset * td_dtype_bytes(reach->dtype);
        operand->dtype = reach->dtype;
        operand->device = is_index ? step->device : s->buffers.at[reach->buffer].device;
        operand->is_scratch = reach->is_local;
        memcpy(operand->strides, reach->strides, row);
    }
}

typedef struct running {
    const tide_context *ctx;
    const td_schedule *s;
    const td_group *group;
} running;

static void run_blocks(const void *argument, int64_t first, int64_t end, char *scratch)
{
    const running *r = argument;
    td_kernel kernel;
    for (int64_t number = first; number < end; number++) {
        block b = block_at(r->group, number, scratch);
        for (int i = r->group->first; i < r->group->first + r->group->count; i++) {
            make_kernel(r->s, r->group, r->s->steps.at[i], &b, &kernel);
            settle_constants(r->ctx, r->s->steps.at[i], &kernel);
            td_cpu_run_alone(r->ctx, &kernel, scratch + r->group->local_bytes);
        }
    }
}

/* The first block and the last are of the only two shapes there are. */
static tide_status run_in_parallel(tide_context *ctx, const td_schedule *s, const td_group *group)
{
    td_kernel kernel;
    int64_t scratch = 0;
    for (int last = 0; last < 2; last++) {
        block b = block_at(group, last ? group->blocks - 1 : 0, TD_NOWHERE);
        for (int i = group->first; i < group->first + group->count; i++) {
            make_kernel(s, group, s->steps.at[i], &b, &kernel);
            settle_constants(ctx, s->steps.at[i], &kernel);
            scratch = td_max(scratch, (int64_t)td_cpu_run_alone(ctx, &kernel, NULL));
        }
    }
    size_t bytes = td_round_up((size_t)(group->local_bytes + scratch), TD_CACHE_LINE);
    return td_cpu_spread((td_cpu *)ctx->devices[TIDE_CPU], ctx,
                         &(td_work){run_blocks, &(running){ctx, s, group}, group->blocks, TD_PARALLEL_COST, bytes});
}

static tide_tensor *space_on(const td_schedule *s, tide_device device)
{
    int w = 0;
    while (s->workspaces.at[w].device != device)
        w++;
    return s->spaces[w];
}

static tide_status run_in_turn(tide_context *ctx, const td_schedule *s, const td_group *group)
{
    td_kernel kernel;
    char *local = group->local_bytes > 0 ? space_on(s, s->steps.at[group->first]->device)->data + group->place : NULL;
    for (int64_t number = 0; number < group->blocks; number++) {
        block b = block_at(group, number, local);
        for (int i = group->first; i < group->first + group->count; i++) {
            make_kernel(s, group, s->steps.at[i], &b, &kernel);
            settle_constants(ctx, s->steps.at[i], &kernel);
            TD_TRY(td_run_kernel(ctx, &kernel));
        }
    }
    return TIDE_OK;
}

/* ---- Calls ---- */

static tide_status view_of(tide_context *ctx, const td_schedule *s, const td_reach *reach, const td_shape *shape,
                           tide_tensor **out)
{
    td_placement placement;
    placement.offset = 0;
    memcpy(placement.strides, reach->strides, (size_t)shape->rank * sizeof(int64_t));
    TD_TRY(td_tensor_view(ctx, s->holders[reach->buffer], td_shape_dims(shape), &placement, out));
    (*out)->dtype = reach->dtype; /* a workspace is of bytes */
    (*out)->data = s->origins[reach->buffer] + ((*out)->count > 0 ? reach->offset : 0) * td_dtype_bytes(reach->dtype);
    return TIDE_OK;
}

static tide_status run_call(tide_context *ctx, const td_schedule *s, const td_step *step)
{
    const td_call *call = step->call;
    tide_tensor *views[TD_MAX_INPUTS + TD_MAX_RESULTS] = {NULL};
    tide_value inputs[TD_MAX_INPUTS];
    tide_status status = TIDE_OK;
    int count = step->reach_count - call->primitive->has_effect, next = 0;
    for (int i = 0; status == TIDE_OK && i < count; i++)
        status = view_of(ctx, s, &step->reaches[i], &call->shapes[i], &views[i]);
    for (int i = 0; i < call->input_count; i++) {
        inputs[i] = call->inputs[i];
        inputs[i].tensor = inputs[i].tensor ? views[next++] : NULL;
    }
    if (status == TIDE_OK)
        status = call->primitive->run(
            ctx, &(td_node){call->primitive, inputs, call->input_count, call->result_count, call->attributes},
            (const tide_tensor *const *)views + next);
    td_release_each(ctx, views, count);
    return td_blame(ctx, status, call->site);
}

/* ---- Groups ---- */

static tide_status run_group(tide_context *ctx, const td_schedule *s, const td_group *group)
{
    const td_step *step = s->steps.at[group->first];
    return step->call           ? run_call(ctx, s, step)
           : group->blocks == 0 ? TIDE_OK
           : group->is_parallel ? run_in_parallel(ctx, s, group)
                                : run_in_turn(ctx, s, group);
}

/* Whether it calls code that is not Tide's: a GPU's driver, or an op of the host's. */
static bool is_foreign(const td_schedule *s, const td_step *step)
{
    TD_EACH_REACH (reach, step)
        if (reach->buffer != TD_NO_BUFFER && s->buffers.at[reach->buffer].device != TIDE_CPU)
            return true;
    return step->call && step->call->primitive->is_foreign;
}

typedef struct errand {
    tide_context *ctx;
    const td_schedule *s;
    const td_group *group;
    tide_status status;
} errand;

static void run_errand(void *argument)
{
    errand *e = argument;
    e->status = run_group(e->ctx, e->s, e->group);
}

tide_status td_run_groups(tide_context *ctx, const td_schedule *s, int first, int end)
{
    errand e = {ctx, s, .status = TIDE_OK};
    for (int i = first; e.status == TIDE_OK && i < end; i++) {
        e.group = &s->groups.at[i];
        TD_TRY(td_check_in(ctx));
        if (ctx->pace && is_foreign(s, s->steps.at[e.group->first]))
            td_call_at_home(ctx, run_errand, &e);
        else
            run_errand(&e);
    }
    return e.status;
}

/* A call may do small parts of its work even in a rehearsal, so it must have only its own results to spoil. */
static bool can_rehearse(const td_schedule *s, const td_step *step)
{
    TD_EACH_REACH (reach, step)
        if (step->call && reach->is_written && s->buffers.at[reach->buffer].role == TD_INPUT)
            return false;
    return !step->call || !is_foreign(s, step);
}

/* Nothing has been computed for a step to read, so only running out of memory means anything. */
tide_status td_rehearse_groups(tide_context *ctx, const td_schedule *s)
{
    tide_status status = TIDE_OK;
    for (int i = 0; status != TIDE_OUT_OF_MEMORY && i < s->groups.count; i++)
        if (can_rehearse(s, s->steps.at[s->groups.at[i].first]))
            status = run_group(ctx, s, &s->groups.at[i]);
    return status == TIDE_OUT_OF_MEMORY ? status : TIDE_OK;
}

/* ---- Memory ---- */

static tide_status allocate(tide_context *ctx, tide_dtype dtype, tide_device device, int64_t count, tide_tensor **out)
{
    td_spec spec;
    spec.dtype = dtype;
    spec.device = device;
    spec.shape.rank = 1;
    spec.shape.at[0] = td_dim_of(count);
    return td_tensor_new(ctx, &spec, NULL, out);
}

static tide_status bind_buffers(tide_context *ctx, td_schedule *s, const td_binding *binding)
{
    for (int w = 0; w < s->workspaces.count; w++)
        TD_TRY(allocate(ctx, TIDE_UINT8, s->workspaces.at[w].device, s->workspaces.at[w].bytes, &s->spaces[w]));
    for (int i = TD_EFFECTS + 1; i < s->buffers.count; i++) {
        const td_buffer *buffer = &s->buffers.at[i];
        if (buffer->role == TD_RESULT_BUFFER)
            TD_TRY(allocate(ctx, buffer->dtype, buffer->device, buffer->count, &s->holders[i]));
        else
            s->holders[i] =
                tide_retain(buffer->role == TD_INPUT ? binding->inputs[buffer->input] : space_on(s, buffer->device));
        s->origins[i] = s->holders[i]->data + (buffer->role == TD_TEMPORARY ? td_max(buffer->place, 0) : 0);
        if (buffer->is_number)
            td_encode(td_value_of(buffer->number, binding->values), buffer->dtype, s->origins[i]);
    }
    return TIDE_OK;
}

static tide_status make_outcome(tide_context *ctx, const td_schedule *s, const td_binding *binding, tide_tensor **out,
                                int number)
{
    const td_outcome *outcome = &s->outcomes[number];
    TD_TRY(view_of(ctx, s, &outcome->reach, &outcome->shape, &out[number]));
    if (outcome->family >= TD_INPUTS_FAMILY)
        td_join_family(
            ctx, out[number],
            (outcome->family == TD_INPUTS_FAMILY ? binding->inputs[outcome->kin] : out[outcome->kin])->family);
    return outcome->family == TD_NEW_FAMILY ? td_start_family(ctx, out[number]) : TIDE_OK;
}

tide_status td_check_inputs(tide_context *ctx, const td_schedule *s)
{
    for (int i = TD_EFFECTS + 1; i < s->buffers.count; i++)
        if (s->buffers.at[i].role == TD_INPUT)
            TD_TRY(s->buffers.at[i].is_written ? td_require_writable_storage(ctx, s->holders[i]->storage)
                                               : td_require_readable(ctx, s->holders[i]));
    return TIDE_OK;
}

tide_status td_open_run(tide_context *ctx, td_schedule *s, const td_binding *binding, tide_tensor **out)
{
    tide_status status = bind_buffers(ctx, s, binding);
    if (status == TIDE_OK)
        status = td_check_inputs(ctx, s);
    for (int i = 0; i < s->outcome_count; i++) {
        const td_outcome *outcome = &s->outcomes[i];
        out[i] = outcome->input >= 0 ? tide_retain(binding->inputs[outcome->input]) : NULL;
        if (status == TIDE_OK && !out[i])
            status = make_outcome(ctx, s, binding, out, i);
    }
    if (status != TIDE_OK) {
        td_release_each(ctx, out, s->outcome_count);
        td_close_run(ctx, s, false);
    }
    return status;
}

void td_close_run(tide_context *ctx, td_schedule *s, bool has_written)
{
    for (int i = TD_EFFECTS + 1; has_written && i < s->buffers.count; i++)
        if (s->buffers.at[i].role == TD_INPUT && s->buffers.at[i].is_written)
            s->holders[i]->storage->version++;
    td_release_each(ctx, s->holders, s->buffers.count);
    td_release_each(ctx, s->spaces, s->workspaces.count);
}
