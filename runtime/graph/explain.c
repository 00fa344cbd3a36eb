/* A trace and one of its schedules, as text. */
#include <inttypes.h>
#include <stdarg.h>

#include "core/device.h"
#include "graph/compiled.h"

/* A failed write stays on the stream, for the caller to find. */
__attribute__((format(printf, 2, 3))) static void put(FILE *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    (void)vfprintf(out, format, arguments);
    va_end(arguments);
}

static void put_variable(FILE *out, const char *what, int number, const td_variable *v)
{
    put(out, "%s %d: %s %s %s\n", what, number, tide_dtype_name(v->dtype), td_dims_text(v->dims).chars,
        td_device_text(v->device).chars);
}

static void put_trace(FILE *out, const td_compiled *c)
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
                put(out, "%s: %s, by %s\n", guards ? "pinned" : "constraint", td_constraint_text(at).chars, at->site);
        }
}

static void put_space(FILE *out, const td_step *step)
{
    put(out, "[");
    for (int axis = 0; axis < step->rank; axis++)
        put(out, td_has_axis(step->folded, axis) ? "%s(%" PRId64 ")" : "%s%" PRId64, axis > 0 ? ", " : "",
            step->sizes[axis]);
    put(out, "]:");
}

static void put_step(FILE *out, const td_step *step)
{
    static const char *const folds[TD_FOLD_COUNT] = {
#define FOLD(name, ...) #name,
#include "kernel/folds.def"
#undef FOLD
    };
    if (step->call) {
        put(out, "%s, by %s\n", step->call->primitive->name, step->call->site);
        return;
    }
    int loads = 0, stores = 0, ops = 0;
    put_space(out, step);
    for (const td_instruction *at = step->instructions; at < step->instructions + step->end; at++) {
        loads += at->code == TD_LOAD;
        stores += at->code == TD_STORE;
        ops += at->code == TD_APPLY || at->code == TD_FOLD;
        if (at->code == TD_APPLY || at->code == TD_FOLD)
            put(out, at->code == TD_FOLD ? " (%s)" : " %s",
                at->code == TD_FOLD ? folds[at->what] : td_ops[at->what].name);
    }
    put(out, "%s; %d in, %d out%s\n", ops > 0 ? "" : " copy", loads, stores, step->is_unrolled ? "; unrolled" : "");
}

static void put_blocks(FILE *out, const td_group *group)
{
    put(out, "%" PRId64 " blocks, each with %s of its own", group->blocks,
        td_bytes_text((double)group->local_bytes).chars);
    for (int i = 0; i < group->cut_count; i++)
        put(out, "%s %" PRId64 " by %" PRId64, i == 0 ? ", cutting" : " and", group->cuts[i].size,
            group->cuts[i].extent);
    put(out, "\n");
}

void td_explain(FILE *out, const td_compiled *c, const td_schedule *s)
{
    if (c->trace.escape) {
        put(out, "op by op, not fused: %s\n", c->trace.escape);
        return;
    }
    put_trace(out, c);
    for (int i = 0, kernels = 0; i < s->groups.count; i++) {
        const td_group *group = &s->groups.at[i];
        const td_call *call = s->steps.at[group->first]->call;
        if (call && call->primitive->has_effect)
            put(out, "effect: ");
        else
            put(out, "kernel %d: ", ++kernels);
        if (group->cut_count > 0)
            put_blocks(out, group);
        for (int j = group->first; j < group->first + group->count; j++) {
            put(out, "%s", group->cut_count > 0 ? "  " : "");
            put_step(out, s->steps.at[j]);
        }
    }
    for (int i = 0; i < s->workspaces.count; i++)
        put(out, "temporaries: %s on %s\n", td_bytes_text((double)s->workspaces.at[i].bytes).chars,
            td_device_text(s->workspaces.at[i].device).chars);
}
