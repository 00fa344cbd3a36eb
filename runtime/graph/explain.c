/* A trace and one of its schedules, as text. */
#include <inttypes.h>

#include "core/device.h"
#include "graph/compiled.h"

static void put_variable(td_writer *out, const char *what, int number, const td_variable *v)
{
    td_print(out, "%s %d: %s %s %s\n", what, number, tide_dtype_name(v->dtype), td_dims_text(v->dims).chars,
             td_device_text(v->device).chars);
}

static void put_trace(td_writer *out, const td_compiled *c)
{
    const td_trace *trace = &c->trace;
    for (int i = 0; i < c->argument_count; i++)
        put_variable(out, "tensor", i + 1, &trace->variables.at[i]);
    for (int i = 0; i < c->returned_count; i++)
        put_variable(out, "result", i + 1, &trace->variables.at[c->results.at[i]]);
    for (int guards = 0; guards < 2; guards++)
        for (int i = 0; i < trace->symbols->constraints.count; i++) {
            const td_constraint *at = &trace->symbols->constraints.at[i];
            if (at->is_guard == guards)
                td_print(out, "%s: %s, by %s\n", guards ? "pinned" : "constraint", td_constraint_text(at).chars,
                         at->site);
        }
}

static void put_space(td_writer *out, const td_step *step)
{
    td_print(out, "[");
    for (int axis = 0; axis < step->rank; axis++)
        td_print(out, td_has_axis(step->folded, axis) ? "%s(%" PRId64 ")" : "%s%" PRId64, axis > 0 ? ", " : "",
                 step->sizes[axis]);
    td_print(out, "]:");
}

static void put_step(td_writer *out, const td_step *step)
{
    static const char *const folds[TD_FOLD_COUNT] = {
#define FOLD(name, ...) #name,
#include "kernel/folds.def"
#undef FOLD
    };
    if (step->call) {
        td_print(out, "%s, by %s\n", step->call->primitive->name, step->call->site);
        return;
    }
    int loads = 0, stores = 0, ops = 0;
    put_space(out, step);
    for (const td_instruction *at = step->instructions; at < step->instructions + step->end; at++) {
        loads += at->code == TD_LOAD;
        stores += at->code == TD_STORE;
        ops += at->code == TD_APPLY || at->code == TD_FOLD;
        if (at->code == TD_APPLY || at->code == TD_FOLD)
            td_print(out, at->code == TD_FOLD ? " (%s)" : " %s",
                     at->code == TD_FOLD ? folds[at->what] : td_op_of(at)->name);
    }
    td_print(out, "%s; %d in, %d out%s\n", ops > 0 ? "" : " copy", loads, stores,
             step->is_unrolled ? "; unrolled" : "");
}

static void put_blocks(td_writer *out, const td_group *group)
{
    td_print(out, "%" PRId64 " blocks, each with %s of its own", group->blocks,
             td_bytes_text((double)group->local_bytes).chars);
    for (int i = 0; i < group->cut_count; i++)
        td_print(out, "%s %" PRId64 " by %" PRId64, i == 0 ? ", cutting" : " and", group->cuts[i].size,
                 group->cuts[i].extent);
    td_print(out, "\n");
}

void td_explain(td_writer *out, const td_compiled *c, const td_schedule *s)
{
    const char *escape = td_escape_of_call(c, s);
    if (escape) {
        td_print(out, "op by op, not fused: %s\n", escape);
        return;
    }
    put_trace(out, c);
    for (int i = 0, kernels = 0; i < s->groups.count; i++) {
        const td_group *group = &s->groups.at[i];
        const td_call *call = s->steps.at[group->first]->call;
        if (call && call->primitive->has_effect)
            td_print(out, "effect: ");
        else
            td_print(out, "kernel %d: ", ++kernels);
        if (group->cut_count > 0)
            put_blocks(out, group);
        for (int j = group->first; j < group->first + group->count; j++) {
            td_print(out, "%s", group->cut_count > 0 ? "  " : "");
            put_step(out, s->steps.at[j]);
        }
    }
    for (int i = 0; i < s->workspaces.count; i++)
        td_print(out, "temporaries: %s on %s\n", td_bytes_text((double)s->workspaces.at[i].bytes).chars,
                 td_device_text(s->workspaces.at[i].device).chars);
}
