/* Putting two stages over one space. */
#ifndef TD_ALIGN_H
#define TD_ALIGN_H

#include "graph/step.h"

/* A stage with reaches of its own to change. */
typedef struct td_aligned {
    td_step step;
    td_reach reaches[TD_MAX_OPERANDS];
} td_aligned;

/*
 * Copies two stages, splitting and reordering axes so that both have one space and fold along the same axes. A map that
 * has a point for each result of a fold becomes all finish. False if the spaces do not match.
 */
bool td_align(const td_step *const steps[2], bool as_finish, td_aligned *aligned);

#endif
