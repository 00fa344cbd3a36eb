#include "grad/reach.h"

static td_lineage *family_of(const td_trace *trace, int variable)
{
    return &trace->variables.at[trace->variables.at[variable].lineage.family].lineage;
}

/* The variables that an entry takes gradients from, and those that it hands them to. */
typedef struct flow {
    const int *from, *to;
    int from_count, to_count;
} flow;

static flow flow_of(const td_entry *entry)
{
    const td_directive *d = entry->directive;
    if (!entry->is_taped || entry->primitive->is_flat || entry->primitive->kinship == TD_DETACHED)
        return (flow){0};
    if (!d)
        return (flow){entry->results, entry->variables, entry->result_count, entry->input_count};
    return d->kind == TD_DERIVE ? (flow){d->results, d->start, d->result_count, 2}
                                : (flow){d->results, d->inputs, d->result_count, d->input_count};
}

static void reach(td_trace *trace, int variable)
{
    if (variable >= 0 && td_variable_is_tracked(trace, variable))
        family_of(trace, variable)->pass = trace->passes;
}

bool td_is_reached(const td_trace *trace, const td_entry *entry)
{
    flow f = flow_of(entry);
    for (int i = 0; i < f.from_count; i++)
        if (family_of(trace, f.from[i])->pass == trace->passes)
            return true;
    return false;
}

int td_mark_reached(td_trace *trace, const td_directive *d, int oldest)
{
    int i = trace->entries.count;
    bool passes_gradients = false;
    trace->passes++;
    reach(trace, d->start[0]);
    while (i > 0) {
        const td_entry *entry = &trace->entries.at[--i];
        /* A recorded backward pass has run the custom gradients that were traced before it. */
        if (td_is_reached(trace, entry) || (passes_gradients && entry->owner != trace->owner)) {
            flow f = flow_of(entry);
            const int *given = entry->directive ? entry->directive->gradients : NULL;
            for (int input = 0; input < f.to_count; input++)
                reach(trace, given && given[input] < 0 ? -1 : f.to[input]);
            passes_gradients |= entry->directive && entry->directive->kind == TD_DERIVE;
        }
        if (entry->primitive->kinship == TD_WATCHED && entry->results[0] == oldest)
            break;
    }
    return i;
}

void td_spread_spending(td_trace *trace)
{
    for (int i = 0; trace->has_directives && i < trace->entries.count; i++) {
        const td_entry *entry = &trace->entries.at[i];
        flow f = flow_of(entry);
        bool is_live = false;
        for (int input = 0; input < f.to_count; input++)
            is_live |= f.to[input] >= 0 && td_variable_is_tracked(trace, f.to[input]) &&
                       !family_of(trace, f.to[input])->is_spent;
        for (int result = 0; entry->primitive->kinship == TD_KIN && result < f.from_count; result++) {
            td_lineage *family = family_of(trace, f.from[result]);
            bool is_new = !entry->in_place && family == &trace->variables.at[f.from[result]].lineage;
            family->is_spent = family->was_passed || (!is_live && !family->collects && (is_new || family->is_spent));
        }
    }
}
