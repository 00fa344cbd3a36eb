#include "record/lineage.h"

#include "record/trace.h"

bool td_variable_is_tracked(const td_trace *trace, int variable)
{
    const td_lineage *own = &trace->variables.at[variable].lineage;
    return own->is_tracked || own->writes != trace->variables.at[own->family].lineage.family_writes;
}

void td_start_lineage(td_trace *trace, int variable, const tide_tensor *real)
{
    td_lineage *own = &trace->variables.at[variable].lineage;
    own->standing = td_standing_of(real);
    own->is_tracked = own->standing & TD_TRACKED;
    own->collects = own->standing & TD_COLLECTS;
    own->example = own->collects ? real : NULL;
}

const char *td_escape(td_trace *trace, const char *reason)
{
    trace->escape = trace->escape ? trace->escape : reason;
    return reason;
}

static void follow_write(td_trace *trace, td_variable *v, bool is_tracked)
{
    td_lineage *family = &trace->variables.at[v->lineage.family].lineage;
    if (!is_tracked && !family->is_tracked && family->family_writes == 0 && !(family->standing & TD_HAS_HISTORY))
        return;
    family->family_writes++;
    family->was_passed = false;
    family->collects &= family->is_tracked; /* a frozen leaf is one no longer */
    if (trace->variables.at[v->root].origin != TD_MADE)
        td_escape(trace, "it records a write to a tensor from outside");
}

void td_follow_entry(td_trace *trace, const td_entry *entry)
{
    const td_primitive *primitive = entry->primitive;
    bool is_tracked = false;
    for (int i = 0; entry->is_taped && !primitive->is_flat && i < entry->input_count; i++)
        is_tracked |= entry->variables[i] >= 0 && td_variable_is_tracked(trace, entry->variables[i]);
    for (int i = 0; i < entry->result_count; i++) {
        td_variable *v = &trace->variables.at[entry->results[i]];
        trace->variables.at[v->root].lineage.version += entry->in_place;
        if (!td_is_float(v->dtype) || (entry->in_place && !entry->is_taped))
            continue;
        if (entry->in_place) {
            follow_write(trace, v, is_tracked);
            continue;
        }
        if (primitive->place && primitive->kinship == TD_KIN) {
            v->lineage.family = trace->variables.at[entry->variables[0]].lineage.family;
            v->lineage.writes = trace->variables.at[v->lineage.family].lineage.family_writes;
        }
        v->lineage.is_tracked = primitive->kinship == TD_KIN ? is_tracked : primitive->kinship == TD_WATCHED;
    }
}
