/* Other forms of a stage that give the same results, and may fuse where the stage itself does not. */
#ifndef TD_REWRITE_H
#define TD_REWRITE_H

#include "graph/draft.h"

enum { TD_SHORT_AXIS = 4 }; /* the coordinates of a point, or the channels of a pixel */

/*
 * Writes out the stage for each position of a short axis, so that the others give the vectors and a fold along it is
 * plain arithmetic. An axis of -1 takes the folds out of a stage that folds along no axis.
 */
bool td_unroll(td_draft *d, const tide_context *ctx, const td_step *step, int axis);

/*
 * Where `second` sums the squared deviations from a mean that `first` finds, it need not wait for that: for any c, the
 * sum of (x - c)^2 is the spread of x plus its count times (mean - c)^2. This gives `second` in that form.
 */
bool td_defer_centre(td_draft *d, const tide_context *ctx, const td_step *first, const td_step *second);
/* Takes the sums from the moments of the same values, so that one fold is left. */
bool td_share_moments(td_draft *d, const tide_context *ctx, const td_step *step);

#endif
