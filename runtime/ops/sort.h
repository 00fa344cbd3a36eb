/* Sorting, for the ops that need only a part of the order. */
#ifndef TD_SORT_H
#define TD_SORT_H

#include "record/apply.h"

/* Gives the values, and their positions, at `count` places of the sorted order from offset `first` on. */
tide_status td_sort_window(tide_context *ctx, const tide_tensor *x, int axis, td_dim first, td_dim count,
                           bool descending, tide_tensor **out);

#endif
