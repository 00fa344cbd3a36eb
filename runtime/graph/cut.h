/* Choosing the blocks of steps that share axes, and which temporaries exist for only one block at a time. */
#ifndef TD_CUT_H
#define TD_CUT_H

#include "graph/schedule.h"

enum { TD_LONGEST_GROUP = 16, TD_ENOUGH_BLOCKS = 16 };

/* An axis that every step of a group has. */
typedef struct td_shared_axis {
    int64_t size;
    int axes[TD_LONGEST_GROUP];
} td_shared_axis;

typedef struct td_grouping {
    td_step **steps;
    int count, axis_count;
    td_shared_axis axes[TIDE_MAX_DIMS];
} td_grouping;

/* Leaves the group without cuts, and the steps' reaches as they were, if blocks would gain nothing. */
void td_cut_group(td_grouping *g, td_group *group, const td_buffer *buffers);

#endif
