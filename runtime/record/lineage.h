/* What a trace follows of the tape. See grad/traced.h. */
#ifndef TD_LINEAGE_H
#define TD_LINEAGE_H

#include "record/tape.h"

/* How a real tensor stands with the tape. A trace serves the calls whose tensors stand as its own did. */
enum {
    TD_TRACKED = 1,
    TD_COLLECTS = 2,    /* it is a leaf, though perhaps a frozen one */
    TD_HAS_HISTORY = 4, /* its family has, so a write to it is recorded */
    TD_HAS_GRAD = 8
};

static inline unsigned td_standing_of(const tide_tensor *x)
{
    const td_taped *leaf = td_leaf_of(x);
    return (td_is_tracked(x) ? TD_TRACKED : 0u) | (leaf ? TD_COLLECTS : 0u) |
           (x->family->whole.node ? TD_HAS_HISTORY : 0u) | (leaf && leaf->grad ? TD_HAS_GRAD : 0u);
}

/* Of one variable. */
typedef struct td_lineage {
    int family; /* the first variable of it, which has the fields that are the family's */
    int writes, family_writes;
    uint64_t version; /* of a root: its writes, recorded or not */
    int pass;         /* the last backward pass that reached the family */
    bool is_tracked, collects;
    bool is_private;           /* to a custom gradient that has been traced, and so without a value unless that runs */
    bool was_passed, is_spent; /* the family's: a pass has freed its record; or that of all it comes from */
    /* Its gradient, of which the trace is an owner. An input's counts only once it has been read or replaced. */
    tide_tensor *grad;
    bool has_read_grad, has_new_grad;
    /* Of an input. */
    unsigned standing;
    int gradient_of;            /* the input whose gradient it is, or -1 */
    int twin;                   /* the earlier argument that is the same leaf, or -1 */
    const tide_tensor *example; /* its leaf in the call being traced, to know it by */
} td_lineage;

struct td_trace;
struct td_entry;

bool td_variable_is_tracked(const struct td_trace *trace, int variable);
/* Notes how the real tensor behind an input stands. */
void td_start_lineage(struct td_trace *trace, int variable, const tide_tensor *real);
/* Notes what an entry does to its results. */
void td_follow_entry(struct td_trace *trace, const struct td_entry *entry);
/* Notes that the calls which the trace serves must run op by op, on the real tape. Gives the reason back. */
const char *td_escape(struct td_trace *trace, const char *reason);

#endif
