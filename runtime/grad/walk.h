/* The walk back over the tape. It changes nothing until td_end_walk(), so a failure leaves the tape as it was. */
#ifndef TD_WALK_H
#define TD_WALK_H

#include "core/arena.h"
#include "record/tape.h"

typedef struct td_visit {
    td_taped *node;            /* of which the walk is an owner */
    int first_link, first_sum; /* a link for each of its inputs, and a sum for each of its outputs */
    bool is_target, is_needed;
} td_visit;

/* Where an input's gradient goes. */
typedef struct td_link {
    int visit, output; /* the visit is -1 if it goes nowhere */
} td_link;

/* All zeros is an empty one. */
typedef struct td_walk {
    TD_LIST(td_visit) visits; /* the latest node first */
    TD_LIST(td_link) links;
    TD_LIST(tide_tensor *) sums;
} td_walk;

/*
 * Takes `seed` back from `root` to the nodes of the targets, or with NULL to every leaf. Each target's sum is then
 * NULL, or contiguous and shared with nothing. The pass is itself recorded unless the tape is off.
 */
tide_status td_walk_back(tide_context *ctx, td_walk *w, td_edge root, const tide_tensor *seed,
                         const tide_tensor *const *targets, int target_count);
/* The sum of a target's node, or NULL. */
tide_tensor *td_sum_for(const td_walk *w, const td_taped *node);
/* Frees the walk, and if it `spends`, the values that the nodes on its way had saved. */
void td_end_walk(tide_context *ctx, td_walk *w, bool spends);

/* One node's step, in grad/pull.c. */
tide_status td_pull_back(tide_context *ctx, td_walk *w, const td_visit *visit);
/* Replaces a gradient by a contiguous copy, unless it is contiguous and shared with nothing. */
tide_status td_make_own(tide_context *ctx, tide_tensor **gradient);

#endif
