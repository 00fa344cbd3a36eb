/* Values that cost less to compute again than to store and load. */
#ifndef TD_CHEAP_H
#define TD_CHEAP_H

#include "graph/draft.h"

/* Makes a map that does only one of the stores in a stage's body. False unless its value is that cheap. */
bool td_isolate_cheap_store(td_draft *d, const tide_context *ctx, const td_step *step, int store);

#endif
