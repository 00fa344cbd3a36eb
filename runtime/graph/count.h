/*
 * A trace's count: a dynamic size that says how much of a pool is live. Where it decides nothing but how far loops go,
 * one schedule, planned for the full pool, serves every count. Temporaries keep the layout that they have then.
 */
#ifndef TD_COUNT_H
#define TD_COUNT_H

#include "graph/compiled.h"

/* Lists the expressions that may be the count, and notes whether any size is dynamic. False without memory. */
bool td_find_counts(tide_context *ctx, td_compiled *c);
bool td_is_count(const td_compiled *c, td_dim dim);
/* The value that they all have in this call, or -1. */
int64_t td_count_of_call(const td_compiled *c);

/*
 * Captures the call's steps for a full pool, and marks their counted axes. If the count decides more than that, it
 * leaves `s->capacity` at 0.
 */
tide_status td_capture_full_pool(tide_context *ctx, td_compiled *c, const td_binding *binding, td_schedule *s);
/* Whether a finished schedule's temporaries are in proportion to its inputs, however few of them are live. */
bool td_affords_full_pool(const td_compiled *c, const td_schedule *s);
/* Makes a schedule run for a count. False if it cannot. */
bool td_set_count(td_schedule *s, int64_t count);

#endif
