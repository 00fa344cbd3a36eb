/* Applying a trace's entries again, to tensors that stand for its variables. */
#ifndef TD_REPLAY_H
#define TD_REPLAY_H

#include "record/trace.h"

typedef struct td_replay {
    tide_context *ctx;
    const td_trace *trace;
    const tide_scalar *values; /* of its expressions */
    tide_tensor **tensors;     /* by variable. The inputs and numbers are there from the start */
    const char **site;         /* is kept at that of the entry being applied */
} td_replay;

/* The caller releases the tensors, also after a failure. */
tide_status td_replay_trace(const td_replay *r);

/* Puts "site: " before the context's error. */
tide_status td_blame(tide_context *ctx, tide_status status, const char *site);

#endif
