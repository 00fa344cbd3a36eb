/* What a backward pass in a trace reaches. Views and writes count for their whole family, so it may be too much. */
#ifndef TD_REACH_H
#define TD_REACH_H

#include "grad/traced.h"

/* Marks the families, as far back as the entry that watches the variable `oldest`, and gives that entry's place. */
int td_mark_reached(td_trace *trace, const td_directive *d, int oldest);
/* Whether the last pass that was marked goes through the entry. */
bool td_is_reached(const td_trace *trace, const td_entry *entry);
/* Once recording has stopped: marks what a backward pass has gone through, and what is computed from that alone. */
void td_spread_spending(td_trace *trace);

#endif
